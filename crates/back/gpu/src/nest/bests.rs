//! Makes an inner loop tell whether it has found a running best, so that it can become an axis.
//!
//! Where ties lose, an inner loop that finds nothing may hand on its initial key as a term, since that
//! beats nothing. But once the loops are one, each iteration's term must say whether it is taken.

use trefoil_ir::{Compare, Function, Inst, Op, Reducer, Rewrite, Rewriter};

pub fn track_inner_bests(f: Function) -> Function {
    let has_any = f.walk(f.body).any(|inst| !untracked(&f, inst).is_empty());
    if has_any { Tracker(Rewriter::new(&f)).run() } else { f }
}

/// If a parallel loop ends one like it, the first positions of the bests that it hands on as always taken.
fn untracked(f: &Function, inner: Inst) -> Vec<usize> {
    let (body, data) = (&f[f[inner].parent], &f[inner]);
    let outer = body.owner.filter(|&outer| f[outer].op == data.op && body.insts.last() == Some(&inner));
    let (Some(outer), Op::Parallel(reducers)) = (outer, &data.op) else { return Vec::new() };
    let is_untracked = |(reducer, at): &(Reducer, std::ops::Range<usize>)| {
        let (taken, rest) = (at.start, at.start + 1..at.end);
        matches!(reducer, Reducer::Best { beats: Compare::Lt | Compare::Gt, .. })
            && f.constant(body.yields[taken]) == Some(true.into())
            && !body.yields.contains(&data.results[taken])
            && data.operands[2..][rest.start] == f[outer].operands[2..][rest.start]
            && body.yields[rest.clone()] == data.results[rest]
    };
    Reducer::positions(reducers).filter(is_untracked).map(|(_, at)| at.start).collect()
}

struct Tracker<'a>(Rewriter<'a>);

impl<'a> Rewrite<'a> for Tracker<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.0
    }

    fn inst(&mut self, inst: Inst) {
        let (old, data) = (self.0.old, &self.0.old[inst]);
        if !data.op.is_parallel() {
            return self.copy(inst);
        }
        let (body, mut operands) = (data.regions[0], self.0.values(&data.operands));
        for at in untracked(old, inst) {
            operands[2 + at] = self.0.new.literal(false);
        }
        let index = self.0.new.begin(&old.types(&old[body].params));
        let mut terms = self.splice(body, &index);
        if let Some(&inner) = old[body].insts.last() {
            for at in untracked(old, inner) {
                terms[at] = self.0.value(old[inner].results[at]);
            }
        }
        let body = self.0.new.end(&terms);
        self.0.imitate(inst);
        let results = self.0.new.push(data.op.clone(), &operands, &[body]);
        self.0.bind_all(&data.results, &results);
    }
}
