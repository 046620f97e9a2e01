//! Each pass keeps a program's meaning, and does to its shape what it is there for.

mod fusion;
mod loops;
mod meaning;
mod scalar;
mod windows;

use trefoil_ir::{Function, Inst, Op, Region, text};
use trefoil_runtime::Program;

/// The one function of a text, with a check on each access, normalised.
fn function(source: &str) -> Function {
    let module = text::parse("test.tir", &format!("version 1\n{source}")).unwrap();
    let entry = module.functions.keys().next_back().unwrap();
    Program::from_untrusted(&module, entry).unwrap().function().clone()
}

fn all(f: &Function, region: Region, test: impl Fn(&Op) -> bool) -> Vec<Inst> {
    f.walk(region).filter(|&inst| test(&f[inst].op)).collect()
}

fn count(f: &Function, region: Region, test: impl Fn(&Op) -> bool) -> usize {
    all(f, region, test).len()
}

fn is_check(op: &Op) -> bool {
    matches!(op, Op::Check(..))
}

fn is_load(op: &Op) -> bool {
    matches!(op, Op::Load(_))
}
