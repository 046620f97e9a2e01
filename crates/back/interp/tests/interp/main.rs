//! Tests of the interpreter, on IR text.

mod control;
mod device;
mod races;
mod reductions;

use trefoil_ir::{Constant, Module, Result, text};
use trefoil_runtime::{Argument, ArrayRef};

fn parse(functions: &str) -> Module {
    let module = text::parse_dump("t.tir", &format!("version 1 {functions}"));
    module.unwrap_or_else(|error| panic!("{}", error.render()))
}

/// Runs `@main` with one array, and gives its results.
fn run_on(functions: &str, array: &mut [u8]) -> Result<Vec<Constant>> {
    let module = parse(functions);
    let arguments = &mut [Argument::Array(ArrayRef::host_mut(array))];
    trefoil_interp::run(&module, module.find("main").unwrap(), arguments, |_| {})
        .map(|results| results.to_vec())
}

/// Runs `@main` without arguments, and gives the lines that it prints.
fn printed(functions: &str) -> Vec<String> {
    let (module, mut lines) = (parse(functions), Vec::new());
    trefoil_interp::run(&module, module.find("main").unwrap(), &mut [], |line| lines.push(line.to_owned()))
        .unwrap();
    lines
}

/// Seeded numbers below a bound.
struct Random(u64);

impl Random {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) as usize % bound
    }
}
