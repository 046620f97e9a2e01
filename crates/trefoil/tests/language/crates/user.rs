#![deny(warnings)]

use library::{Line, total};
use trefoil::{Device, kernel};

#[kernel]
fn both(x: &[f32]) -> f32 {
    let line = Line(2.0, 1.0);
    total(line, x) + line.at(x[0])
}

fn main() -> trefoil::Result<()> {
    let device = Device::open("interp")?;
    print!("{} {}", both::run(&device, &[1.0, 2.0, 3.0])?, total::run(&device, Line(1.0, 0.5), &[1.0, 2.0])?);
    Ok(())
}
