//! `trefoil run` and `trefoil compile` on assembly for the `simd` device.

use crate::{
    arguments::{Assignments, Call},
    mistake,
    program::Entry,
    terminal::Stdout,
};
use std::sync::Arc;
use trefoil_ir::Result;
use trefoil_runtime::{Device, Spec};
use trefoil_simd::{Assembly, Config, Simd};

/// A bare `auto` has only one choice here.
fn spec(entry: &Entry, device: &str) -> Result<Spec> {
    let spec = Spec::parse(if device == "auto" { "simd" } else { device })?;
    match spec.kind() {
        "simd" => Ok(spec),
        other => Err(mistake(format!(
            "{} is assembly for `simd`, which `{other}` cannot take",
            entry.file.display()
        ))),
    }
}

fn read(entry: &Entry, config: &Config) -> Result<Assembly> {
    let assembly = Assembly::read(&entry.file, config)?;
    match assembly.signature().name {
        name if name == entry.function => Ok(assembly),
        name => Err(mistake(format!("{} holds `{name}`, not `{}`", entry.file.display(), entry.function))),
    }
}

pub fn run(entry: &Entry, assignments: &Assignments, device: &str, stdout: &Arc<Stdout>) -> Result<()> {
    let device = Simd::open(&spec(entry, device)?)?;
    let assembly = read(entry, device.config())?;
    let (signature, sink) = (assembly.signature(), stdout.clone());
    let mut call = Call::new(&signature, assignments, &[])?;
    device.redirect_prints(Arc::new(move |line| sink.line(line)));
    let results = device.run_assembly(&assembly, &mut call.arguments())?;
    crate::hand_over(&results, &call, stdout)
}

pub fn emit(entry: &Entry, stage: &str, device: Option<&str>) -> Result<String> {
    let assembly = read(entry, &Config::read(&spec(entry, device.unwrap_or("simd"))?, None)?.0)?;
    match stage {
        "asm" => Ok(assembly.to_string()),
        "listing" => Ok(assembly.listing()),
        _ => Err(mistake(format!("assembly has no stage `{stage}`; use `--emit asm` or `--emit listing`"))),
    }
}
