//! Runs a loop in order if it keeps a running best with payloads at an index that varies:
//! `if depth < nearest[k] { nearest[k] = depth; owner[k] = i }`.
//!
//! That is a reduction, but no one operation changes both elements, so it cannot be accumulated.

use super::updates::keeps_winner;
use crate::{
    sequential::Sequential,
    sharing::{Sharing, element},
};
use std::collections::HashSet;
use trefoil_ir::{Binary, Function, Inst, Op, Rewrite, Rewriter, Value};

/// The most parts of a condition that are searched for the comparison.
const MAX_CONJUNCTS: usize = 16;

/// The function with such loops as `For`, if it has any. It has no cells.
pub(crate) fn order_contests(sharing: &Sharing) -> Option<Function> {
    let f = sharing.f;
    let loops: HashSet<Inst> = sharing
        .groups()
        .filter(|&(owner, accesses)| {
            let &[load, store] = accesses else { return false };
            f[owner].results.is_empty()
                && is_contest(f, load, store)
                && !sharing.are_disjoint(owner, store, store)
        })
        .map(|(owner, _)| owner)
        .collect();
    (!loops.is_empty()).then(|| Sequential::new(&mut Rewriter::new(f), |inst| loops.contains(&inst)).run())
}

fn is_contest(f: &Function, load: Inst, store: Inst) -> bool {
    let Some(branch) = f[f[store].parent].owner.filter(|&branch| f[branch].op == Op::If) else {
        return false;
    };
    if !matches!((&f[load].op, &f[store].op), (Op::Load(_), Op::Store))
        || element(f, load) != element(f, store)
    {
        return false;
    }
    let pair = [f[store].operands[2], f[load].results[0]];
    conjuncts(f, f[branch].operands[0]).any(|part| keeps_winner(f, part, pair).is_some())
}

fn conjuncts(f: &Function, condition: Value) -> impl Iterator<Item = Value> {
    let mut pending = vec![condition];
    let parts = std::iter::from_fn(move || {
        let part = pending.pop()?;
        if let Some((Op::Binary(Binary::And), both)) = f.expression(part) {
            pending.extend(both);
        }
        Some(part)
    });
    parts.take(MAX_CONJUNCTS)
}
