//! Check hoisting and edge splitting.
//!
//! Before an innermost parallel loop, a guard works out the *interior*: the iterations that can fail
//! none of the hoisted checks, and in which no clamp or test for an edge bites. Those run a version
//! of the body without them. The rest run the body as it was, so a guard never reports anything.

mod caveats;
mod edges;
mod foregone;
mod guard;
mod halo;
mod iteration;
mod loads;
mod proof;
mod prover;
mod unchecked;

pub use iteration::{Interior, ahead_of, iteration};
pub(crate) use proof::Proof;
pub(crate) use unchecked::Unchecked;

use crate::analysis::{Footprints, Ranges, size};
use trefoil_ir::{Function, Inst, Op, Rewrite, Rewriter};

/// A larger body is not worth compiling twice.
const MAX_BODY: usize = 3000;

/// Gives parallel loops an unchecked interior. The function must be simplified. Simplify afterwards.
pub fn hoist_checks(f: &Function) -> Function {
    let ranges = Ranges::new(f);
    Hoister { rewriter: Rewriter::new(f), ranges: &ranges, footprints: &Footprints::new(f, &ranges) }.run()
}

struct Hoister<'a> {
    rewriter: Rewriter<'a>,
    ranges: &'a Ranges,
    footprints: &'a Footprints<'a>,
}

impl<'a> Rewrite<'a> for Hoister<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.rewriter
    }

    fn inst(&mut self, inst: Inst) {
        let old = self.rewriter.old;
        let data = &old[inst];
        let is_candidate = data.op.is_parallel()
            && !old.contains(data.regions[0], Op::is_parallel)
            && size(old, data.regions[0]) <= MAX_BODY;
        let proof = is_candidate.then(|| Proof::new(old, self.ranges, self.footprints, &[inst]));
        let Some(proof) = proof.filter(Proof::is_useful) else { return self.copy(inst) };

        let (body, rewriter) = (data.regions[0], &mut self.rewriter);
        let operands = rewriter.values(&data.operands);
        let [start, end] = proof.interior(rewriter)[0];
        let index = rewriter.new.begin(&old.types(&old[body].params));
        let is_interior = rewriter.new.op(Op::Interior, &[index[0], start, end]);
        let versions = [true, false].map(|is_unchecked| {
            rewriter.new.begin(&[]);
            let terms = match is_unchecked {
                true => Unchecked { rewriter, proof: &proof }.splice(body, &index),
                false => rewriter.splice(body, &index),
            };
            rewriter.new.end(&terms)
        });
        rewriter.imitate(inst);
        let terms = rewriter.new.push(Op::If, &[is_interior], &versions);
        let body = rewriter.new.end(&terms);
        let results = rewriter.new.push(data.op.clone(), &operands, &[body]);
        rewriter.bind_all(&data.results, &results);
    }
}
