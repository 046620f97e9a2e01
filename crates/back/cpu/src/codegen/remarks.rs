//! What became of each innermost parallel loop, in sentences for the log.

use super::schedule::{Schedule, interior_of};
use crate::isa::Isa;
use std::collections::HashSet;
use trefoil_ir::{Function, Inst, Module, Op};
use trefoil_passes::analysis::{Ranges, kept_checks};

/// For a module that is ready to be lowered.
pub fn remarks(module: &Module, isa: Isa) -> Vec<String> {
    let (mut remarks, mut seen) = (Vec::new(), HashSet::new());
    for (id, f) in module.functions.iter().filter(|(_, f)| !f.cold) {
        let (ranges, roots) = (Ranges::new(f), super::roots(module, id));
        let is_innermost =
            |&inst: &Inst| f[inst].op.is_parallel() && !f.contains(f[inst].regions[0], Op::is_parallel);
        let all = f.walk(f.body).filter(is_innermost);
        let all = all.map(|inst| remark(f, inst, &Schedule::new(f, &ranges, &roots, isa, inst)));
        // Passes copy loops.
        remarks.extend(all.filter(|remark| seen.insert(remark.clone())));
    }
    remarks
}

fn remark(f: &Function, parallel: Inst, schedule: &Schedule) -> String {
    let (body, widest) = (f[parallel].regions[0], schedule.widest());
    let lanes = match schedule.why_scalar {
        Some(reason) => format!("is not vectorised, since {reason}"),
        None => format!("is vectorised, {} x {} lanes at a time", widest.parts, widest.width),
    };
    let interior = interior_of(f, body, schedule.interior_test);
    format!("the loop at {} {lanes}, and {}", f[parallel].loc, kept_checks(f, interior))
}
