//! Trefoil's reference interpreter. Internal: depend on `trefoil` instead.
//!
//! It defines what the IR means. Iterations of a parallel loop run in order, so the first fault is
//! the plain function's, while `races` makes sure that no other order would have mattered.

mod code;
mod decode;
mod heap;
mod lineage;
mod machine;
mod races;

use code::{Code, Routine};
use decode::decode;
use machine::Machine;
use std::sync::Arc;
use trefoil_ir::{FuncId, Module, Result};
use trefoil_runtime::{Argument, Device, DeviceState, Prepared, Program, Results, Spec};

/// The `interp` device.
pub struct Interpreter {
    state: DeviceState,
    code: Prepared<(Code, Routine)>,
}

impl Interpreter {
    /// Opens the device, which has no keys of its own.
    pub fn open(spec: &Spec) -> Result<Self> {
        spec.allow_one_device()?;
        Ok(Self { state: DeviceState::new(spec, &[])?, code: Prepared::default() })
    }
}

impl Device for Interpreter {
    fn state(&self) -> &DeviceState {
        &self.state
    }

    fn run(&self, program: &Program, arguments: &mut [Argument]) -> Result<Results> {
        program.check_arguments(&self.state, arguments)?;
        let (function, ledger) = (program.function(), self.state.ledger());
        let (code, entry) = self.code.get_or_make(program, || {
            decode(std::slice::from_ref(function), self.state.fast_math()).inspect(|_| ledger.count_compile())
        })?;
        ledger.count_launches(1);
        Machine::new(code, ledger, true, Some(program), arguments).call(
            function,
            entry,
            arguments,
            &mut |line| self.state.print(line),
        )
    }
}

/// Runs a function of a verified module as it stands, at any stage of compiling, and finds its races.
///
/// Nothing is added to the module, so an access outside its array is an `Error::Internal`.
pub fn run(
    module: &Module,
    entry: FuncId,
    arguments: &mut [Argument],
    mut print: impl FnMut(&str),
) -> Result<Results> {
    run_module(module, entry, arguments, &mut print, true)
}

/// As [`run`], but the iterations of a parallel loop may depend on each other, as in the plain
/// function. This suits the source form, whose reductions are still ordinary updates.
pub fn run_plain(
    module: &Module,
    entry: FuncId,
    arguments: &mut [Argument],
    mut print: impl FnMut(&str),
) -> Result<Results> {
    run_module(module, entry, arguments, &mut print, false)
}

fn run_module(
    module: &Module,
    entry: FuncId,
    arguments: &mut [Argument],
    print: &mut dyn FnMut(&str),
    finds_races: bool,
) -> Result<Results> {
    let (code, routine) = decode(&module.functions.values().as_slice()[..=entry.as_u32() as usize], false)?;
    Machine::new(&code, &Arc::default(), finds_races, None, arguments).call(
        &module[entry],
        &routine,
        arguments,
        print,
    )
}
