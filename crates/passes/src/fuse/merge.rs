//! Emits the one loop that does a group's work.

use super::{
    group::Group,
    member::{Facts, Member},
    temporaries::{Cell, Temporaries},
};
use std::collections::{BTreeSet, HashMap};
use trefoil_ir::{Inst, Op, Rewrite, Rewriter, Value, Values};

pub struct Merger<'a, 'r> {
    rewriter: &'r mut Rewriter<'a>,
    facts: &'r Facts<'a>,
    group: &'r Group,
    temporaries: &'r Temporaries,
    /// What has been stored in this iteration.
    contents: HashMap<Cell, Value>,
}

impl<'a, 'r> Merger<'a, 'r> {
    /// Binds the members' results. Their bounds are equal, and their proofs hold.
    pub fn emit(
        rewriter: &'r mut Rewriter<'a>,
        facts: &'r Facts<'a>,
        group: &'r Group,
        temporaries: &'r Temporaries,
    ) {
        Self { rewriter, facts, group, temporaries, contents: HashMap::new() }.axis(0);
    }

    fn axis(&mut self, axis: usize) {
        let (old, group) = (self.rewriter.old, self.group);
        let loops = || group.members.iter().map(|member| &old[member.axes[axis]]);
        let leader = group.leader(old, axis).axes[axis];
        let operands = old[leader].operands[..2].iter().chain(loops().flat_map(|data| &data.operands[2..]));
        let operands = self.rewriter.values(&operands.copied().collect::<Values>());

        let index = self.rewriter.new.begin(&[old.ty(old[leader].operands[0])]);
        loops().for_each(|data| self.rewriter.bind_all(&old[data.regions[0]].params, &index));
        // Each body before its inner axis, the inner axis, and then each body after it.
        let parts = |member: &Member| {
            let insts = &old[old[member.axes[axis]].regions[0]].insts;
            let inner = insts.iter().position(|inst| member.axes.get(axis + 1) == Some(inst));
            inner.map_or([&insts[..], &[]], |at| [&insts[..at], &insts[at + 1..]])
        };
        group.members.iter().for_each(|member| self.insts(parts(member)[0]));
        if axis + 1 < group.members[0].axes.len() {
            self.axis(axis + 1);
        }
        group.members.iter().for_each(|member| self.insts(parts(member)[1]));
        let terms: Values = loops().flat_map(|data| &old[data.regions[0]].yields).copied().collect();
        let terms = self.rewriter.values(&terms);
        let body = self.rewriter.new.end(&terms);

        let reducers = loops().flat_map(|data| match &data.op {
            Op::Parallel(reducers) => reducers.clone(),
            _ => unreachable!("an axis is a parallel loop"),
        });
        self.rewriter.imitate(leader);
        self.rewriter.new.loc.clone_from(&old[group.members[0].axes[axis]].loc);
        let results = self.rewriter.new.push(Op::Parallel(reducers.collect()), &operands, &[body]);
        self.rewriter.bind_all(&loops().flat_map(|data| data.results.clone()).collect::<Values>(), &results);
    }

    fn insts(&mut self, insts: &[Inst]) {
        for &inst in insts {
            self.rewriter.imitate(inst);
            self.inst(inst);
        }
    }

    fn content(&mut self, cell: Cell) -> Value {
        self.contents.get(&cell).copied().unwrap_or_else(|| self.rewriter.new.int(cell.2, 0))
    }

    /// A branch also yields the cells that it may store.
    fn branch(&mut self, inst: Inst) {
        let old = self.rewriter.old;
        let data = &old[inst];
        let stores = data.regions.iter().flat_map(|&arm| old.walk(arm)).filter(|&at| old[at].op == Op::Store);
        let cells: BTreeSet<Cell> =
            stores.filter_map(|at| self.temporaries.cells.get(&at).copied()).collect();
        let before = self.contents.clone();
        let arms = [0, 1].map(|arm| {
            self.rewriter.new.begin(&[]);
            let mut yields = self.splice(data.regions[arm], &[]);
            yields.extend(cells.iter().map(|&cell| self.content(cell)));
            self.contents.clone_from(&before);
            self.rewriter.new.end(&yields)
        });
        let condition = self.rewriter.value(data.operands[0]);
        self.rewriter.imitate(inst);
        let results = self.rewriter.new.push(Op::If, &[condition], &arms);
        let (own, stored) = results.split_at(data.results.len());
        self.rewriter.bind_all(&data.results, own);
        self.contents.extend(cells.into_iter().zip(stored.iter().copied()));
    }
}

impl<'a> Rewrite<'a> for Merger<'a, '_> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        self.rewriter
    }

    fn inst(&mut self, inst: Inst) {
        let data = &self.rewriter.old[inst];
        let mut proofs = self.group.members.iter().filter_map(|member| member.proof(self.facts));
        match (&data.op, self.temporaries.cells.get(&inst)) {
            (Op::Check(..), _) if proofs.any(|proof| proof.drops(inst)) => {}
            (Op::If, _) => self.branch(inst),
            (Op::Store, Some(&cell)) => _ = self.contents.insert(cell, self.rewriter.value(data.operands[2])),
            (_, Some(&cell)) => {
                let content = self.content(cell);
                self.rewriter.bind(data.results[0], content);
            }
            _ => self.copy(inst),
        }
    }
}
