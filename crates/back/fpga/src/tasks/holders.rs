//! Tasks that hold ends of channels all run at once, so each needs an accelerator, and a `Spawn`, to itself.

use std::collections::HashMap;
use trefoil_ir::{Error, Function, Inst, Op, Result, Task};
use trefoil_passes::{simplify, unroll_these};

/// Unrolls the loops that spawn several of them into one scope.
pub fn spread(f: &Function) -> Result<Function> {
    let mut f = simplify(f);
    // Bounds may become constants once the loops further out are unrolled.
    loop {
        let holders: Vec<Inst> = f
            .walk(f.body)
            .filter(|&inst| matches!(f[inst].op, Op::Spawn(_)) && f.holds_ends(f[inst].regions[0]))
            .collect();
        let (mut chosen, mut count) = (HashMap::new(), 0);
        for &holder in &holders {
            let owners = f.ancestors(f[holder].parent).filter_map(|region| f[region].owner);
            let outermost = owners
                .take_while(|&owner| f[owner].op != Op::Scope)
                .filter(|&owner| f[owner].op.is_loop())
                .last();
            let Some(repeater) = outermost else {
                count += 1;
                continue;
            };
            let bound = |at: usize| f.int_constant(f[repeater].operands[at]);
            let bounds = f.runs_every_trip(&f[repeater]).then(|| Some(bound(0)?..bound(1)?)).flatten();
            count += bounds.as_ref().map_or(0, |bounds| (bounds.end - bounds.start).max(0));
            let Some(bounds) = bounds.filter(|_| count <= Task::MAX_INSTANCES.into()) else {
                let message = format!(
                    "each task that holds an end of a channel needs a circuit of its own, so there may be {} at most",
                    Task::MAX_INSTANCES
                );
                return Err(Error::unsupported(
                    &f[holder].loc,
                    message,
                    "give the loop around it a small constant number of trips",
                ));
            };
            chosen.insert(repeater, bounds);
        }
        if chosen.is_empty() {
            return Ok(f);
        }
        f = simplify(&unroll_these(&f, chosen));
    }
}
