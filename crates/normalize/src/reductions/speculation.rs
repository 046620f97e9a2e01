//! Clears the way for a running best whose payload may fault: `if d < best { label = labels[i] }`.
//!
//! The plain loop makes that check only when it adopts, which a parallel one cannot know. But if the
//! check holds in every iteration, nobody can tell. So that is tested first, and chooses between
//! the parallel loop without the check, and the plain loop.

use super::{Cells, Taint};
use crate::{
    recipe::{Recipe, counted_by},
    sequential::Sequential,
};
use std::collections::{HashMap, HashSet};
use trefoil_ir::{Binary, Compare, Function, Inst, Op, Reducer, Rewrite, Rewriter, Value};

/// How to tell before a loop that a check holds throughout.
enum Proof {
    /// The check is `index < limit`, for a loop with this end.
    Below { end: Value, limit: Value },
    /// By computing its condition for each iteration.
    Probe(Recipe, Value),
}

/// The function with two versions of each loop that has such checks, if it has any.
pub(crate) fn version_loops(f: &Function) -> Option<Function> {
    let cells = Cells::new(f);
    let (mut proofs, mut proven) = (HashMap::<Inst, Vec<Proof>>::new(), HashSet::new());
    for owner in f.walk(f.body).filter(|&inst| !cells.of_loop(inst).is_empty() && f[inst].results.is_empty())
    {
        let body = f[owner].regions[0];
        let is_branch = |inst: &Inst| f[*inst].op == Op::If;
        if !f.walk(body).any(|inst| is_branch(&inst)) {
            continue;
        }
        let taint = Taint::new(&cells, body, cells.of_loop(owner).iter().filter_map(|cell| cell.current));
        for check in f.walk(body).filter(|&inst| matches!(f[inst].op, Op::Check(..))) {
            let around = f.ancestors(f[check].parent).filter_map(|region| f[region].owner);
            if around.filter(is_branch).any(|branch| taint.has(f[branch].operands[0]))
                && let Some(proof) = prove(f, owner, f[check].operands[0])
                && proven.insert(check)
            {
                proofs.entry(owner).or_default().push(proof);
            }
        }
    }
    (!proofs.is_empty()).then(|| Versioner { rewriter: Rewriter::new(f), proofs, proven }.run())
}

fn prove(f: &Function, owner: Inst, condition: Value) -> Option<Proof> {
    let is_outer = |value| !f.is_defined_in(value, f[owner].regions[0]);
    if let Some((Op::Compare(Compare::Lt), &[index, limit])) = f.expression(condition)
        && let Some(end) = counted_by(f, index).map(|counter| f[counter].operands[1])
        && !is_outer(index)
        && is_outer(end)
        && is_outer(limit)
    {
        return Some(Proof::Below { end, limit });
    }
    let recipe = Recipe::new(f, owner, [condition], |data| data.op.is_pure())?;
    let has_no_inner_index = recipe.loops(f).all(|counter| counter == owner);
    has_no_inner_index.then_some(Proof::Probe(recipe, condition))
}

struct Versioner<'a> {
    rewriter: Rewriter<'a>,
    proofs: HashMap<Inst, Vec<Proof>>,
    proven: HashSet<Inst>,
}

impl<'a> Rewrite<'a> for Versioner<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.rewriter
    }

    fn inst(&mut self, inst: Inst) {
        if self.proven.contains(&inst) {
            return;
        }
        let Some(proofs) = self.proofs.remove(&inst) else { return self.copy(inst) };
        let mut all_hold = self.rewriter.new.literal(true);
        for proof in &proofs {
            let holds = self.test(inst, proof);
            all_hold = self.rewriter.new.binary(Binary::And, all_hold, holds);
        }
        self.rewriter.new.begin(&[]);
        self.copy(inst);
        let unchecked = self.rewriter.new.end(&[]);
        self.rewriter.new.begin(&[]);
        Sequential::new(&mut self.rewriter, |_| true).inst(inst);
        let plain = self.rewriter.new.end(&[]);
        self.rewriter.new.push(Op::If, &[all_hold], &[unchecked, plain]);
    }
}

impl Versioner<'_> {
    fn test(&mut self, owner: Inst, proof: &Proof) -> Value {
        let (f, rewriter) = (self.rewriter.old, &mut self.rewriter);
        match *proof {
            Proof::Below { end, limit } => {
                let compared = rewriter.values(&[end, limit]);
                rewriter.new.op(Op::Compare(Compare::Le), &compared)
            }
            Proof::Probe(ref recipe, condition) if recipe.loops(f).next().is_none() => {
                recipe.follow(rewriter, None);
                rewriter.value(condition)
            }
            Proof::Probe(ref recipe, condition) => {
                let mut operands = rewriter.values(&f[owner].operands);
                operands.push(rewriter.new.literal(true));
                let index = rewriter.new.begin(&[f.ty(f[owner].operands[0])])[0];
                recipe.follow(rewriter, Some((owner, index)));
                let holds = rewriter.value(condition);
                let body = rewriter.new.end(&[holds]);
                rewriter.new.push(Op::Parallel(vec![Reducer::Fold(Binary::And)]), &operands, &[body])[0]
            }
        }
    }
}
