//! A hundred neurons on the SIMD processor, with one element and with a hundred. It needs Verilator.
//!
//! ```sh
//! cargo run --release --example neurons
//! ```

use trefoil::{Device, kernel, parallel};

const NEURONS: usize = 100;
const STEPS: u32 = 1000;
const THRESHOLD: i32 = 1 << 16;

/// How many times slower than its host an element of the Ubichip is.
const UBICHIP_SLOWDOWN: f64 = 6.0;

/// Leaky neurons that integrate a noisy input, fire, and then rest.
#[kernel]
fn update(input: &[i32], potential: &mut [i32], spikes: &mut [u32], steps: u32) {
    for i in parallel(0..input.len()) {
        let (mut level, mut fired, mut resting, mut noise) = (potential[i], 0, 0, i as u32);
        for _ in 0..steps {
            noise = noise.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
            if resting > 0 {
                resting -= 1;
            } else {
                level += input[i] + (noise >> 22) as i32 - (level >> 5);
            }
            if level >= THRESHOLD {
                (level, fired, resting) = (0, fired + 1, 3);
            }
        }
        (potential[i], spikes[i]) = (level, fired);
    }
}

fn main() -> trefoil::Result<()> {
    let input = Vec::from_iter((0..NEURONS as i32).map(|neuron| 1000 + 40 * neuron));
    let mut expected = ([0; NEURONS], [0; NEURONS]);
    update(&input, &mut expected.0, &mut expected.1, STEPS);
    println!("{NEURONS} neurons fire {} times in {STEPS} steps.", expected.1.iter().sum::<u32>());
    let mut cycles = Vec::new();
    for elements in [1, NEURONS] {
        let device = Device::open(&format!("simd,pes={elements},floats=soft"))?;
        let mut found = ([0; NEURONS], [0; NEURONS]);
        update::run(&device, &input, &mut found.0, &mut found.1, STEPS)?;
        assert_eq!(found, expected);
        println!("pes={elements} takes {} cycles.", device.stats().cycles);
        cycles.push(device.stats().cycles as f64);
    }
    let gain = cycles[0] / cycles[1];
    println!("That is {gain:.1} times as fast.");
    println!(
        "Against a host as fast as {UBICHIP_SLOWDOWN} elements it would be {:.2}; JubiTool's model gives {:.2}.",
        gain / UBICHIP_SLOWDOWN,
        NEURONS as f64 / UBICHIP_SLOWDOWN
    );
    Ok(())
}
