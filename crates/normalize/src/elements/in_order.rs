//! Runs a loop in order if it keeps a running best with payloads at an index that varies:
//! `if depth < nearest[k] { nearest[k] = depth; owner[k] = i }`.
//!
//! That is a reduction, but no one operation changes both elements, so it cannot be accumulated.

use super::updates::{Updates, keeps_winner};
use crate::{
    sequential::Sequential,
    sharing::{Sharing, element},
};
use std::collections::HashSet;
use trefoil_ir::{Binary, Definition, Function, Inst, Op, Rewrite, Rewriter, Value};

/// The most parts of a condition that are searched for the comparison.
const MAX_CONJUNCTS: usize = 16;

/// The function with such loops as `For`, if it has any.
pub(super) fn order_contests(sharing: &Sharing, updates: &Updates) -> Option<Function> {
    let f = sharing.f;
    let mut loops = HashSet::new();
    for (owner, accesses) in sharing.groups() {
        let (loads, writes): (Vec<Inst>, Vec<Inst>) =
            accesses.iter().partition(|&&access| matches!(f[access].op, Op::Load(_)));
        let is_open_contest = |&store: &Inst| {
            let mut rivals = loads.iter().filter(|&&load| !sharing.are_other_fields(owner, store, load));
            matches!((rivals.next(), rivals.next()), (Some(&load), None) if is_contest(f, load, store))
                && updates.of(store).is_none()
                && !sharing.are_disjoint(owner, store, store)
        };
        let is_conditional =
            |store: &&Inst| f[f[**store].parent].owner.is_some_and(|branch| f[branch].op == Op::If);
        if writes.iter().filter(is_conditional).any(is_open_contest) {
            loops.insert(owner);
        }
    }
    (!loops.is_empty()).then(|| Sequential::new(&mut Rewriter::new(f), |inst| loops.contains(&inst)).run())
}

fn is_contest(f: &Function, load: Inst, store: Inst) -> bool {
    let pair = [f[store].operands[2], f[load].results[0]];
    let around =
        f.ancestors(f[store].parent).map_while(|arm| f[arm].owner.filter(|&owner| f[owner].op == Op::If));
    let mut tests = around.flat_map(|branch| conjuncts(f, f[branch].operands[0]));
    f[store].op == Op::Store
        && element(f, load) == element(f, store)
        && tests.any(|test| keeps_winner(f, test, pair).is_some())
}

fn conjuncts(f: &Function, condition: Value) -> impl Iterator<Item = Value> {
    let mut pending = vec![condition];
    let parts = std::iter::from_fn(move || {
        let part = pending.pop()?;
        if let Some((Op::Binary(Binary::And), both)) = f.expression(part) {
            pending.extend(both);
        } else if let Definition::Result(branch, at) = f[part].definition
            && f[branch].op == Op::If
            && f.int_constant(f[f[branch].regions[1]].yields[at]) == Some(0)
        {
            // An `&&` whose right side may fault.
            pending.push(f[branch].operands[0]);
        }
        Some(part)
    });
    parts.take(MAX_CONJUNCTS)
}
