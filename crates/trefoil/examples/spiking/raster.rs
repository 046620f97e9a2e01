//! The raster plot: a row for each neuron, with a mark for each of its spikes.

use crate::network::{STEPS, is_inhibitory};
use std::fmt::{self, Display, Formatter};

const WIDTH: f64 = 760.0;
const HEIGHT: f64 = 300.0;

/// As SVG. For each call it has a word of spikes for each neuron.
pub struct Raster<'a>(pub &'a [Vec<u32>]);

impl Display for Raster<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let (steps, neurons) = (self.0.len() as u32 * STEPS, self.0[0].len());
        let (across, down, base) = (WIDTH / f64::from(steps), HEIGHT / neurons as f64, HEIGHT + 20.0);
        writeln!(
            f,
            r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="-50 -10 840 360" font-family="sans-serif" font-size="13">"#
        )?;
        writeln!(f, r#"<rect x="-50" y="-10" width="840" height="360" fill="white"/>"#)?;
        writeln!(f, r#"<rect width="{WIDTH}" height="{HEIGHT}" fill="none" stroke="gray"/>"#)?;
        for (inhibits, colour, name, left) in
            [(false, "#1f5fa8", "excitatory", 0), (true, "#d2401e", "inhibitory", 80)]
        {
            write!(
                f,
                r#"<path transform="scale({across} {down})" stroke="{colour}" stroke-width="1.6" d=""#
            )?;
            for (first, words) in (0..).step_by(STEPS as usize).zip(self.0) {
                for (neuron, word) in words.iter().enumerate().filter(|&(n, _)| is_inhibitory(n) == inhibits)
                {
                    for step in (0..STEPS).filter(|step| word >> step & 1 == 1) {
                        write!(f, "M{} {neuron}v1", first + step)?;
                    }
                }
            }
            writeln!(f, r#""/><text x="{left}" y="{}" fill="{colour}">{name}</text>"#, base + 20.0)?;
        }
        writeln!(
            f,
            r#"<g text-anchor="middle"><text x="{}" y="{}">milliseconds</text>"#,
            WIDTH / 2.0,
            base + 20.0
        )?;
        for step in (0..=4).map(|quarter| quarter * steps / 4) {
            writeln!(f, r#"<text x="{}" y="{base}">{step}</text>"#, (f64::from(step) * across).round())?;
        }
        writeln!(f, r#"<text x="-{}" y="-30" transform="rotate(-90)">neuron</text>"#, HEIGHT / 2.0)?;
        writeln!(
            f,
            r#"<text x="-16" y="10">0</text><text x="-16" y="{HEIGHT}">{}</text></g></svg>"#,
            neurons - 1
        )
    }
}
