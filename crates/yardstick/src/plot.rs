//! The sweep as a picture: for each workload, a call's time over its size, both in logarithms.

use crate::sweep::{COLUMNS, Point};

const PANEL: [f64; 2] = [290.0, 220.0];
/// Of the axes within a panel: left, top, right and bottom.
const BOX: [f64; 4] = [52.0, 30.0, 275.0, 190.0];
const LEGEND_HEIGHT: f64 = 30.0;
const TIMES: [(f64, &str); 4] = [(1e-3, "1 µs"), (0.1, "100 µs"), (10.0, "10 ms"), (1e3, "1 s")];
const STYLES: [&str; COLUMNS] = [
    r##"stroke="#0072b2" stroke-width="2""##,
    r##"stroke="#d55e00" stroke-width="2""##,
    r##"stroke="#000" stroke-width="7" stroke-opacity="0.2""##,
];

pub fn svg(curves: &[(&str, Vec<Point>)], names: [&str; COLUMNS]) -> String {
    let (width, height) = (3.0 * PANEL[0], curves.len().div_ceil(3) as f64 * PANEL[1] + LEGEND_HEIGHT);
    let mut lines = vec![
        format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" font-family="sans-serif" font-size="11">"#
        ),
        r#"<rect width="100%" height="100%" fill="white"/>"#.into(),
    ];
    for (at, (name, points)) in curves.iter().enumerate() {
        let [x, y] = [(at % 3) as f64 * PANEL[0], (at / 3) as f64 * PANEL[1]];
        lines.push(format!(r#"<g transform="translate({x} {y})">"#));
        lines.extend(panel(name, points));
        lines.push("</g>".into());
    }
    let y = height - LEGEND_HEIGHT / 2.0;
    for (at, (name, style)) in names.iter().zip(STYLES).enumerate() {
        let x = BOX[0] + 100.0 * at as f64;
        lines.push(format!(r#"<path d="M{x} {y}h30" {style}/>{}"#, text(x + 36.0, y + 4.0, "start", name)));
    }
    lines.push(text(width - 15.0, y + 4.0, "end", "the time of a call, over its number of elements"));
    lines.join("\n") + "\n</svg>\n"
}

fn panel(name: &str, points: &[Point]) -> Vec<String> {
    let [left, top, right, bottom] = BOX;
    let x = |exponent: u32| left + (right - left) * (f64::from(exponent) - 8.0) / 20.0;
    let y = |ms: f64| bottom - (bottom - top) * (ms.log10() + 4.0) / 7.0;
    let mut lines = vec![text(left, top - 12.0, "start", name)];
    for (ms, label) in TIMES {
        let rule = format!(r##"<path d="M{left} {:.1}H{right}" stroke="#ddd"/>"##, y(ms));
        lines.push(rule + &text(left - 5.0, y(ms) + 4.0, "end", label));
    }
    lines.extend(
        (8..=28).step_by(4).map(|power| text(x(power), bottom + 15.0, "middle", &format!("2^{power}"))),
    );
    for (column, style) in STYLES.iter().enumerate().rev() {
        let corner = |point: &Point| format!("{:.1},{:.1}", x(point.exponent), y(point.ms[column]));
        let corners: Vec<String> = points.iter().map(corner).collect();
        lines.push(format!(r#"<polyline points="{}" fill="none" {style}/>"#, corners.join(" ")));
    }
    lines
}

fn text(x: f64, y: f64, anchor: &str, words: &str) -> String {
    format!(r#"<text x="{x:.1}" y="{y:.1}" text-anchor="{anchor}">{words}</text>"#)
}
