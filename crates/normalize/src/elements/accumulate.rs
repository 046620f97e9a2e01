//! Turns the updates that iterations may share into `Accumulate`.

use super::updates::{Update, Updates};
use crate::sharing::{Sharing, element, parallel_loops};
use std::collections::{HashMap, HashSet};
use trefoil_ir::{Function, Inst, Op, Rewrite, Rewriter};

/// The function with such updates replaced, if it has any.
///
/// Each term is accumulated by itself, so an element that is private after all is rounded just as
/// in the plain function.
pub(super) fn accumulate(sharing: &Sharing, updates: &Updates) -> Option<Function> {
    let shared: HashMap<Inst, &Update> =
        shared(sharing, updates).map(|update| (update.store, update)).collect();
    let comparisons = shared.values().filter_map(|update| update.comparison).collect();
    (!shared.is_empty())
        .then(|| Accumulator { rewriter: Rewriter::new(sharing.f), shared, comparisons }.run())
}

/// The updates whose element another iteration may update too.
pub(super) fn shared<'a>(sharing: &Sharing, updates: &'a Updates) -> impl Iterator<Item = &'a Update> {
    let f = sharing.f;
    let mut shared: HashSet<Inst> = HashSet::new();
    for (owner, accesses) in sharing.groups() {
        let is_plain =
            |access: Inst| updates.of(access).is_none() && !matches!(f[access].op, Op::Accumulate(_));
        let (plain, updating): (Vec<Inst>, Vec<Inst>) =
            accesses.iter().partition(|&&access| is_plain(access));
        let writes: Vec<Inst> =
            updating.into_iter().filter(|&access| !matches!(f[access].op, Op::Load(_))).collect();
        // An iteration that also touches the element in another way has promised to be the only one.
        let claims: HashSet<_> = plain.iter().map(|&access| (element(f, access), f[access].parent)).collect();
        let is_claimed = |write: Inst| {
            f.ancestors(f[write].parent).any(|region| claims.contains(&(element(f, write), region)))
        };
        let is_private = |write: Inst| writes.iter().all(|&other| sharing.are_disjoint(owner, write, other));
        shared.extend(writes.iter().filter(|&&write| !is_claimed(write) && !is_private(write)));
    }
    updates.by_store.values().filter(move |update| shared.contains(&update.store))
}

/// Whether a store is private to its iteration in each of the parallel loops around `inst`.
pub(super) fn is_private_around(sharing: &Sharing, inst: Inst, store: Inst) -> bool {
    let f = sharing.f;
    parallel_loops(f, f[inst].parent)
        .all(|owner| sharing.group(owner, store).is_empty() || sharing.are_disjoint(owner, store, store))
}

struct Accumulator<'a> {
    rewriter: Rewriter<'a>,
    shared: HashMap<Inst, &'a Update>,
    comparisons: HashSet<Inst>,
}

impl<'a> Rewrite<'a> for Accumulator<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.rewriter
    }

    fn inst(&mut self, inst: Inst) {
        let data = &self.rewriter.old[inst];
        if let Some(update) = self.shared.get(&inst) {
            let place = self.rewriter.values(&data.operands[..2]);
            for (op, term) in update.op.into_iter().cycle().zip(update.terms(&mut self.rewriter)) {
                self.rewriter.new.push(Op::Accumulate(op), &[place[0], place[1], term], &[]);
            }
        } else if self.comparisons.contains(&inst) {
            let always = self.rewriter.new.literal(true);
            self.rewriter.bind(data.results[0], always);
        } else {
            self.copy(inst);
        }
    }
}
