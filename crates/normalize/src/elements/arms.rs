//! Turns `a[k] = if c { a[k] + v } else { a[k] }` into a store in each arm, which is an update there.

use crate::{sharing::Sharing, uses::Uses};
use std::collections::{HashMap, HashSet};
use trefoil_ir::{Definition, Function, Inst, Op, Region, Rewrite, Rewriter};

/// The most instructions between a branch and its store, which every arm repeats.
const MAX_BETWEEN: usize = 64;

/// The function with such stores moved, if iterations may share the element of any.
pub(super) fn sink_stores(sharing: &Sharing) -> Option<Function> {
    let f = sharing.f;
    let uses = std::cell::LazyCell::new(|| Uses::new(f));
    let (mut tails, mut moved) = (HashMap::new(), HashSet::new());
    for (owner, accesses) in sharing.groups() {
        for &store in accesses.iter().filter(|&&access| f[access].op == Op::Store) {
            if let Some(tail @ [branch, ..]) = from_branch(sharing, owner, store)
                && uses.of(f[store].operands[2]) == 1
                && loads_in_every_arm(f, *branch, store)
                && !sharing.are_disjoint(owner, store, store)
            {
                tails.insert(*branch, &tail[1..]);
                moved.insert(store);
            }
        }
    }
    (!moved.is_empty()).then(|| Sinker { rewriter: Rewriter::new(f), tails, moved }.run())
}

/// The instructions from the branch that gives a store's value to the store, if they may run twice.
fn from_branch<'a>(sharing: &Sharing<'a>, owner: Inst, store: Inst) -> Option<&'a [Inst]> {
    let f = sharing.f;
    let Definition::Result(branch, _) = f[f[store].operands[2]].definition else { return None };
    let insts = &f[f[store].parent].insts;
    let (first, last) = (insts.binary_search(&branch).ok()?, insts.binary_search(&store).ok()?);
    let is_repeatable = |&inst: &Inst| match &f[inst].op {
        Op::Load(_) => !sharing.is_written(owner, f[inst].operands[0]),
        op => op.is_pure() || matches!(op, Op::Check(..)),
    };
    let between = &insts[first + 1..last];
    (is_choice(f, branch) && between.len() <= MAX_BETWEEN && between.iter().all(is_repeatable))
        .then_some(&insts[first..=last])
}

fn is_choice(f: &Function, inst: Inst) -> bool {
    f[inst].op == Op::If && f[inst].results.len() == 1
}

/// The branch that ends an arm and gives its value, as in an `else if`.
fn final_choice(f: &Function, arm: Region) -> Option<Inst> {
    f[arm]
        .insts
        .last()
        .copied()
        .filter(|&last| is_choice(f, last) && f[last].results[..] == f[arm].yields[..])
}

fn loads_in_every_arm(f: &Function, branch: Inst, store: Inst) -> bool {
    let is_load =
        |&inst: &Inst| matches!(f[inst].op, Op::Load(_)) && f[inst].operands[0] == f[store].operands[0];
    f[branch].regions.iter().all(|&arm| match final_choice(f, arm) {
        Some(inner) => loads_in_every_arm(f, inner, store),
        None => f[arm].insts.iter().any(is_load),
    })
}

struct Sinker<'a> {
    rewriter: Rewriter<'a>,
    /// For a branch, what follows it up to and with the store.
    tails: HashMap<Inst, &'a [Inst]>,
    moved: HashSet<Inst>,
}

impl<'a> Sinker<'a> {
    fn arm(&mut self, arm: Region, tail: &'a [Inst]) -> Region {
        let old = self.rewriter.old;
        let inner = final_choice(old, arm);
        self.tails.extend(inner.map(|inner| (inner, tail)));
        self.rewriter.new.begin(&[]);
        let yields = self.splice(arm, &[]);
        if let (None, Some(&store)) = (inner, tail.last()) {
            self.rewriter.bind(old[store].operands[2], yields[0]);
            tail.iter().for_each(|&inst| self.copy(inst));
        }
        self.rewriter.new.end(&yields)
    }
}

impl<'a> Rewrite<'a> for Sinker<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.rewriter
    }

    fn inst(&mut self, inst: Inst) {
        let data = &self.rewriter.old[inst];
        if let Some(tail) = self.tails.remove(&inst) {
            let arms = [0, 1].map(|at| self.arm(data.regions[at], tail));
            let condition = self.rewriter.values(&data.operands);
            let results = self.rewriter.new.push(Op::If, &condition, &arms);
            self.rewriter.bind_all(&data.results, &results);
        } else if !self.moved.contains(&inst) {
            self.copy(inst);
        }
    }
}
