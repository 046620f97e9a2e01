//! Runs a case in every way there is, and finds the first that disagrees.
//!
//! `interp` sees a program only after it was normalised and simplified, as every device does, so
//! comparing devices cannot show a mistake in those steps. The plain function does: the program as
//! it is written, one iteration after another.

use crate::{Case, Difference, Outcome, Target};
use std::collections::HashMap;
use trefoil_ir::{Binary, Error, Function, Inst, Op, Result};

/// How a comparison ended.
#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    /// All returned the same.
    Returned,
    /// All met the same fault.
    Faulted,
    /// A device found no way to fit it under its cap, and the others agreed.
    TooLarge,
    /// A step went wrong.
    Failed {
        /// `text`, `plain`, `normalize` or a device string.
        step: String,
        /// What it did wrong.
        difference: Difference,
    },
}

/// Compares `interp` with the plain function, and other devices with `interp`.
pub struct Comparison {
    reference: Target,
    targets: Vec<Target>,
}

impl Comparison {
    /// Opens `interp` and these devices.
    pub fn open(devices: &[String]) -> Result<Self> {
        let others = devices.iter().filter(|&name| name != Target::REFERENCE);
        let targets = others.map(|name| Target::open(name)).collect::<Result<_>>()?;
        Ok(Self { reference: Target::open(Target::REFERENCE)?, targets })
    }

    /// Runs a case that is free of races. `announce` hears of each step before it starts, so that
    /// a crash can be put down to it.
    pub fn run(&mut self, case: &Case, mut announce: impl FnMut(&str)) -> Verdict {
        let mut current = String::new();
        let verdict = self.steps(case, &mut |step| {
            announce(step);
            step.clone_into(&mut current);
        });
        verdict.unwrap_or_else(|difference| Verdict::Failed { step: current, difference })
    }

    /// What a case should do, as far as anything here can tell.
    pub fn expected(&mut self, case: &Case) -> Result<Outcome> {
        run_plain(case).map_or_else(|| Ok(self.reference.run(&case.program()?, case)), Ok)
    }

    fn steps(&mut self, case: &Case, start: &mut dyn FnMut(&str)) -> Result<Verdict, Difference> {
        let unexpected = |error| Difference::unexpected(&error);
        start("text");
        let case = &case.reread().map_err(unexpected)?;
        start("plain");
        let plain = run_plain(case);
        start("normalize");
        let program = case.program().map_err(unexpected)?;

        start(&self.reference.name);
        let expected = self.reference.run(&program, case);
        let mut verdict = match &expected.results {
            Ok(_) => Verdict::Returned,
            Err(Error::Fault { .. }) => Verdict::Faulted,
            Err(error) => return Err(Difference::unexpected(error)),
        };
        plain.and_then(|plain| expected.difference(&plain, case)).map_or(Ok(()), Err)?;
        for target in &mut self.targets {
            start(&target.name);
            let outcome = target.run(&program, case);
            // Under `math=fast` anything may depend on a float, but the call must still end well.
            let is_free = target.device().state().fast_math() && has_floats(program.function());
            if target.streams_under_a_cap() && matches!(outcome.results, Err(Error::OutOfMemory { .. })) {
                verdict = Verdict::TooLarge;
            } else if !(is_free && matches!(outcome.results, Ok(_) | Err(Error::Fault { .. }))) {
                outcome.difference(&expected, case).map_or(Ok(()), Err)?;
            }
        }
        Ok(verdict)
    }
}

fn has_floats(function: &Function) -> bool {
    function.uses(function.body).any(|value| function.scalar(value).is_float())
}

/// What the plain function does, unless devices may round otherwise.
fn run_plain(case: &Case) -> Option<Outcome> {
    if case.module.functions.values().any(reduces_float_variable) {
        return None;
    }
    let module = trefoil_normalize::guard_accesses(&case.module);
    Some(Outcome::observe(case, |arguments, print| {
        trefoil_interp::run_plain(&module, case.entry, arguments, print)
    }))
}

/// Whether a parallel loop adds to or multiplies a float variable from outside it.
fn reduces_float_variable(function: &Function) -> bool {
    let parallel_depth = |inst: Inst| {
        let owners = function.ancestors(function[inst].parent).filter_map(|region| function[region].owner);
        owners.filter(|&owner| matches!(function[owner].op, Op::Parallel(_))).count()
    };
    let rounds = |value| {
        let op = function.expression(value).map(|(op, _)| op);
        function.scalar(value).is_float()
            && matches!(op, Some(Op::Binary(Binary::Add | Binary::Sub | Binary::Mul)))
    };
    let mut declared_at = HashMap::new();
    function.walk(function.body).any(|inst| match function[inst].op {
        Op::Declare(variable) => {
            declared_at.insert(variable, parallel_depth(inst));
            false
        }
        Op::Set(variable) => {
            declared_at[&variable] < parallel_depth(inst) && rounds(function[inst].operands[0])
        }
        _ => false,
    })
}
