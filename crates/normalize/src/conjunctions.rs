//! Turns `if a && b { .. }` into `if a { if b { .. } }`, where the body loads what `b` has loaded.
//!
//! Only then can the simplifier see that `if mask[i] && x[i] > best { best = x[i] }` adopts the
//! very value that it compares.

use crate::{sharing::parallel_loops, uses::Uses};
use std::collections::{HashMap, HashSet};
use trefoil_ir::{Function, Inst, Op, Region, Rewrite, Rewriter, Value};

/// The function with such branches nested, if its parallel loops have any. It is not yet simplified.
pub(crate) fn nest(f: &Function) -> Option<Function> {
    let mut conjunctions = HashMap::new();
    for branch in f.walk(f.body).filter(|&inst| f[inst].op == Op::If) {
        let insts = &f[f[branch].parent].insts;
        let before = insts.partition_point(|&inst| inst < branch).checked_sub(1);
        if let Some(conjunction) =
            before.map(|at| insts[at]).filter(|&before| is_tested_by(f, before, branch))
        {
            conjunctions.insert(conjunction, branch);
        }
    }
    if !conjunctions.is_empty() {
        let uses = Uses::new(f);
        conjunctions.retain(|&conjunction, _| uses.of(f[conjunction].results[0]) == 1);
        // Of a chain, only the last link matters.
        let links: HashSet<Inst> = conjunctions.keys().copied().collect();
        conjunctions.retain(|_, branch| !links.contains(branch));
    }
    let moved = conjunctions.values().copied().collect();
    (!conjunctions.is_empty()).then(|| Nester { rewriter: Rewriter::new(f), conjunctions, moved }.run())
}

fn is_tested_by(f: &Function, conjunction: Inst, branch: Inst) -> bool {
    let (first, second) = (&f[conjunction], &f[branch]);
    let has_no_else = |inst: Inst| f[f[inst].regions[1]].insts.is_empty();
    first.op == Op::If
        && first.results[..] == second.operands[..]
        && has_no_else(conjunction)
        && has_no_else(branch)
        && f.int_constant(f[first.regions[1]].yields[0]) == Some(0)
        && parallel_loops(f, second.parent).next().is_some()
        && !loaded_arrays(f, first.regions[0]).is_disjoint(&loaded_arrays(f, second.regions[0]))
}

fn loaded_arrays(f: &Function, region: Region) -> HashSet<Value> {
    let loads = f[region].insts.iter().filter(|&&inst| matches!(f[inst].op, Op::Load(_)));
    loads.map(|&load| f[load].operands[0]).collect()
}

struct Nester<'a> {
    rewriter: Rewriter<'a>,
    /// Each `a && b` with the branch that tests it.
    conjunctions: HashMap<Inst, Inst>,
    moved: HashSet<Inst>,
}

impl<'a> Rewrite<'a> for Nester<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.rewriter
    }

    fn inst(&mut self, inst: Inst) {
        let old = self.rewriter.old;
        let Some(&branch) = self.conjunctions.get(&inst) else {
            return if !self.moved.contains(&inst) {
                self.copy(inst)
            };
        };
        self.rewriter.new.begin(&[]);
        let second = self.splice(old[inst].regions[0], &[]);
        self.rewriter.bind_all(&old[inst].results, &second);
        self.copy(branch);
        let yields = self.rewriter.values(&old[branch].results);
        let arms = [self.rewriter.new.end(&yields), self.region(old[branch].regions[1])];
        let first = self.rewriter.values(&old[inst].operands);
        let results = self.rewriter.new.push(Op::If, &first, &arms);
        self.rewriter.bind_all(&old[branch].results, &results);
    }
}
