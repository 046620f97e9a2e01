//! Turns the updates that iterations may share into `Accumulate`.
//!
//! That is far slower than a load and a store. So where the sizes decide whether anything is
//! shared, the loop keeps both versions, and a test of its [`Grid`] chooses.

use super::{
    grid::Grid,
    updates::{Update, Updates},
};
use crate::sharing::{Sharing, element, parallel_loops};
use std::collections::{HashMap, HashSet};
use trefoil_ir::{Binary, Function, Inst, Op, Rewrite, Rewriter};

/// The function with such updates replaced, if it has any.
///
/// Each term is accumulated by itself, so an element that is private after all is rounded just as
/// in the plain function.
pub(super) fn accumulate(sharing: &Sharing, updates: &Updates) -> Option<Function> {
    let Shared { stores, grids } = Shared::new(sharing, updates);
    let comparisons = stores.values().filter_map(|update| Some((update.comparison?, update.store))).collect();
    let rewriter = Rewriter::new(sharing.f);
    (!stores.is_empty()).then(|| Accumulator { rewriter, stores, comparisons, grids, private: None }.run())
}

/// The updates whose element another iteration may update too.
pub(super) struct Shared<'a> {
    pub stores: HashMap<Inst, &'a Update>,
    /// For a nest of loops, the stores that are private if their grid is distinct.
    grids: HashMap<Inst, Vec<(Grid, Vec<Inst>)>>,
}

impl<'a> Shared<'a> {
    pub fn new(sharing: &Sharing, updates: &'a Updates) -> Self {
        let f = sharing.f;
        let mut shared = Self { stores: HashMap::new(), grids: HashMap::new() };
        for (owner, accesses) in sharing.groups() {
            let is_plain =
                |access: Inst| updates.of(access).is_none() && !matches!(f[access].op, Op::Accumulate(_));
            let (plain, mut writes): (Vec<Inst>, Vec<Inst>) =
                accesses.iter().partition(|&&access| is_plain(access));
            writes.retain(|&access| !matches!(f[access].op, Op::Load(_)));

            // An iteration that also touches the element in another way has promised to be the only one.
            let claims: HashSet<_> =
                plain.iter().map(|&access| (element(f, access), f[access].parent)).collect();
            let is_private = |write: Inst| {
                f.ancestors(f[write].parent).any(|region| claims.contains(&(element(f, write), region)))
                    || writes.iter().all(|&other| sharing.are_disjoint(owner, write, other))
            };
            let is_new = |write: &Inst| !shared.stores.contains_key(write) && !is_private(*write);
            let found: Vec<Inst> = writes.iter().copied().filter(is_new).collect();
            shared
                .stores
                .extend(found.iter().filter_map(|store| Some((*store, updates.by_store.get(store)?))));
            if found.iter().any(|store| shared.stores.contains_key(store))
                && let Some(grid) = Grid::new(sharing, owner, &writes)
            {
                shared.grids.entry(owner).or_default().push((grid, found));
            }
        }
        shared
    }
}

/// Whether a store is private to its iteration in each of the parallel loops around `inst`.
pub(super) fn is_private_around(sharing: &Sharing, inst: Inst, store: Inst) -> bool {
    let f = sharing.f;
    parallel_loops(f, f[inst].parent).all(|owner| {
        !sharing.is_written(owner, f[store].operands[0]) || sharing.are_disjoint(owner, store, store)
    })
}

struct Accumulator<'a> {
    rewriter: Rewriter<'a>,
    stores: HashMap<Inst, &'a Update>,
    /// The stores that comparisons decide.
    comparisons: HashMap<Inst, Inst>,
    grids: HashMap<Inst, Vec<(Grid, Vec<Inst>)>>,
    /// In a version of a loop, the stores that are private there. Versions do not nest.
    private: Option<HashSet<Inst>>,
}

impl<'a> Rewrite<'a> for Accumulator<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.rewriter
    }

    fn inst(&mut self, inst: Inst) {
        let data = &self.rewriter.old[inst];
        let is_shared = |store: Inst| self.private.as_ref().is_none_or(|private| !private.contains(&store));
        if let Some(update) = self.stores.get(&inst).filter(|_| is_shared(inst)) {
            let place = self.rewriter.values(&data.operands[..2]);
            for (op, term) in update.op.into_iter().cycle().zip(update.terms(&mut self.rewriter)) {
                self.rewriter.new.push(Op::Accumulate(op), &[place[0], place[1], term], &[]);
            }
        } else if self.comparisons.get(&inst).is_some_and(|&store| is_shared(store)) {
            let always = self.rewriter.new.literal(true);
            self.rewriter.bind(data.results[0], always);
        } else if let Some(grids) = self.grids.remove(&inst).filter(|_| self.private.is_none()) {
            self.in_two_versions(inst, grids);
        } else {
            self.copy(inst);
        }
    }
}

impl Accumulator<'_> {
    fn in_two_versions(&mut self, nest: Inst, grids: Vec<(Grid, Vec<Inst>)>) {
        let results = &self.rewriter.old[nest].results;
        let (mut all_distinct, mut private) = (self.rewriter.new.literal(true), HashSet::new());
        self.rewriter.new.fast = false;
        for (grid, stores) in grids {
            let is_distinct = grid.is_distinct(&mut self.rewriter);
            all_distinct = self.rewriter.new.binary(Binary::And, all_distinct, is_distinct);
            private.extend(stores);
        }
        let arms = [private, HashSet::new()].map(|private| {
            self.private = Some(private);
            self.rewriter.new.begin(&[]);
            self.copy(nest);
            let yields = self.rewriter.values(results);
            self.rewriter.new.end(&yields)
        });
        self.private = None;
        let chosen = self.rewriter.new.push(Op::If, &[all_distinct], &arms);
        self.rewriter.bind_all(results, &chosen);
    }
}
