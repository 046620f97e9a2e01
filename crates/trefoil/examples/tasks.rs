//! The benchmark of OmpSs@FPGA: one task for each block of an array, on 1 to 5 accelerators of a simulated FPGA.
//!
//! `cargo run --release --example tasks` compares tasks that the chip creates with tasks that the host creates, prints
//! the cycles, and plots them in `tasks.svg`. An argument replaces the number of tasks.

use std::{error::Error, fmt::Write};
use trefoil::{Device, kernel, scope};

/// What reading a register costs the host, in cycles: 1 µs at 200 MHz, as over PCIe.
const LINK_CYCLES: u32 = 200;
const SIZES: [usize; 6] = [16, 32, 64, 128, 256, 1000];
const FILE: &str = "tasks.svg";

type Kernel = fn(&Device, &mut [i32], i32, usize) -> trefoil::Result<()>;

/// The number of accelerators is part of the source, so each takes a copy of it.
macro_rules! on_accelerators {
    ($($count:literal),*) => {[$({
        #[kernel(instances = $count)]
        fn update(block: &mut [i32], value: i32) {
            for i in 0..block.len() {
                block[i] += value;
            }
        }

        #[kernel]
        fn update_blocked(data: &mut [i32], value: i32, size: usize) {
            scope(|tasks| {
                for block in data.chunks_mut(size) {
                    tasks.spawn(move || update(block, value));
                }
            });
        }
        (|device, data, value, size| update_blocked::run(device, data, value, size)) as Kernel
    }),*]};
}

/// Tasks with next to nothing to do, so that only their creation and dispatch take time.
#[kernel(instances = 5)]
fn look(block: &[i32], value: i32) {
    assert!(block.len() as i32 != value);
}

#[kernel]
fn look_blocked(data: &mut [i32], value: i32, size: usize) {
    scope(|tasks| {
        for block in data.chunks(size) {
            tasks.spawn(move || look(block, value));
        }
    });
}

fn main() -> Result<(), Box<dyn Error>> {
    let tasks = std::env::args()
        .nth(1)
        .map_or(Ok(10_000), |count| count.parse::<std::num::NonZero<usize>>().map(usize::from))?;
    let kernels = on_accelerators!(1, 2, 3, 4, 5);
    let [chip, host] =
        ["chip", "host"].map(|creator| Device::open(&format!("fpga,tasks={creator},latency={LINK_CYCLES}")));
    let devices = [chip?, host?];
    let measure = |kernel: Kernel, size: usize, added: i32| -> Result<[f64; 2], Box<dyn Error>> {
        let mut cycles = [0.0; 2];
        for (device, cycles) in devices.iter().zip(&mut cycles) {
            let (mut data, before) = (Vec::from_iter(0..(tasks * size) as i32), device.stats().cycles);
            kernel(device, &mut data, 7, size)?;
            if !data.into_iter().eq(added..added + (tasks * size) as i32) {
                return Err(format!("`{}` gave a wrong result", device.name()).into());
            }
            *cycles = (device.stats().cycles - before) as f64 / tasks as f64;
        }
        Ok(cycles)
    };

    println!("Cycles for each of {tasks} tasks. Reading a register takes the host {LINK_CYCLES}.\n");
    println!("accelerators  elements  made on the chip  made on the host");
    let row = |count: usize, size: &dyn std::fmt::Display, [chip, host]: [f64; 2]| {
        println!("{count:12}  {size:>8}  {chip:16.1}  {host:16.1}")
    };
    let (largest, mut by_count, mut by_size) = (SIZES[SIZES.len() - 1], Vec::new(), Vec::new());
    for (count, &kernel) in (1..).zip(&kernels) {
        by_count.push((count, measure(kernel, largest, 7)?));
        row(count, &largest, by_count[count - 1].1);
    }
    by_size.push((largest, by_count[4].1));
    for &size in SIZES.iter().rev().skip(1) {
        by_size.insert(0, (size, measure(kernels[4], size, 7)?));
        row(5, &size, by_size[0].1);
    }
    row(5, &"none", measure(look_blocked::run, 1, 0)?);
    println!(
        "\nOn the chip, five accelerators are {:.2} times as fast as one.",
        by_count[0].1[0] / by_count[4].1[0]
    );

    let panels = [
        panel(0, "accelerators, for tasks of 1,000 elements", &by_count),
        panel(1, "elements in a task, on five accelerators", &by_size),
    ];
    let head = r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 760 280" font-family="sans-serif" font-size="12" text-anchor="middle">"#;
    std::fs::write(
        FILE,
        format!("{head}\n<rect width=\"760\" height=\"280\" fill=\"white\"/>\n{}</svg>\n", panels.concat()),
    )?;
    println!("wrote {FILE}");
    Ok(())
}

/// Bars for the cycles of a task, on the chip and on the host.
fn panel(position: usize, axis: &str, groups: &[(usize, [f64; 2])]) -> String {
    let (left, pitch) = (20 + 380 * position, 340 / groups.len());
    let most = groups.iter().flat_map(|(_, cycles)| *cycles).fold(1.0, f64::max);
    let mut text = format!("<text x=\"{}\" y=\"272\">{axis}</text>\n", left + 170);
    for (side, (colour, creator)) in [("#1f77b4", "chip"), ("#d9822b", "host")].into_iter().enumerate() {
        let legend = left + 85 + 170 * side;
        _ = writeln!(
            text,
            r#"<text x="{legend}" y="16" fill="{colour}">cycles a task, made on {creator}</text>"#
        );
        for (at, (label, cycles)) in groups.iter().enumerate() {
            let (x, height) = (left + pitch * at + pitch / 2 - 26 + 26 * side, 190.0 * cycles[side] / most);
            _ = writeln!(
                text,
                r#"<rect x="{x}" y="{:.1}" width="25" height="{height:.1}" fill="{colour}"/>"#,
                235.0 - height
            );
            _ = writeln!(
                text,
                r#"<text x="{}" y="{:.1}" font-size="10">{:.0}</text>"#,
                x + 12,
                231.0 - height,
                cycles[side]
            );
            if side == 1 {
                _ = writeln!(text, r#"<text x="{x}" y="251">{label}</text>"#);
            }
        }
    }
    text
}
