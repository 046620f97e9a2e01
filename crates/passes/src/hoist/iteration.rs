//! One iteration of a box of parallel loops as a function, for back ends that lay the loops out themselves.
//!
//! These take a *nest*: a function of pure instructions and then one parallel loop, whose results it
//! returns. Its *axes* are that loop and some inside it, each the last act of the one around it, with
//! bounds from outside them all. An inner axis passes its results on as the terms of the outer one.

use super::{Proof, Unchecked};
use crate::{
    analysis::{Footprints, Ranges},
    simplify,
};
use trefoil_ir::{Function, Inst, Region, Rewrite, Rewriter, Values};

/// What a nest's iterations come to where no hoisted check fails and no edge test bites.
pub struct Interior {
    /// Takes the nest's parameters, and returns the start and end of the interior on each axis.
    pub guard: Function,
    /// As [`iteration`], for the interior alone.
    pub iteration: Function,
    /// Whether the interior is likely to leave out iterations that do not fault.
    pub has_edges: bool,
    /// The parameters of which it may load, within their lengths, what the nest would not.
    pub loaded_idly: Vec<usize>,
}

impl Interior {
    /// Analyses a simplified nest. There is none if it would be no simpler.
    pub fn new(nest: &Function, axes: &[Inst]) -> Option<Self> {
        let ranges = Ranges::new(nest);
        let proof = Some(Proof::new(nest, &ranges, &Footprints::new(nest, &ranges), axes))
            .filter(Proof::is_useful)?;
        let mut ahead = ahead_of(nest, axes[0]);
        let bounds = proof.interior(&mut ahead).concat();
        let mut rewriter = Rewriter::new(nest);
        let terms = flatten(&mut Unchecked { rewriter: &mut rewriter, proof: &proof }, nest.body, axes);
        Some(Self {
            guard: simplify(&ahead.new.finish(&bounds)),
            iteration: finish(rewriter, &terms),
            has_edges: proof.has_edges,
            loaded_idly: (0..nest.params().len())
                .filter(|&at| proof.loaded_idly.contains(&nest.params()[at]))
                .collect(),
        })
    }
}

/// A function that takes a nest's parameters and an index for each axis, and returns that iteration's terms.
pub fn iteration(nest: &Function, axes: &[Inst]) -> Function {
    let mut rewriter = Rewriter::new(nest);
    let terms = flatten(&mut rewriter, nest.body, axes);
    finish(rewriter, &terms)
}

/// A copy of a nest as far as its loop, for working something out before that runs.
pub fn ahead_of(nest: &Function, outermost: Inst) -> Rewriter<'_> {
    let mut rewriter = Rewriter::new(nest);
    nest[nest.body].insts.iter().take_while(|&&inst| inst != outermost).for_each(|&inst| rewriter.copy(inst));
    rewriter
}

fn flatten<'a>(pass: &mut impl Rewrite<'a>, region: Region, axes: &[Inst]) -> Values {
    let old = pass.rewriter().old;
    for &inst in &old[region].insts {
        pass.rewriter().imitate(inst);
        if axes.first() != Some(&inst) {
            pass.inst(inst);
            continue;
        }
        let body = old[inst].regions[0];
        let index = pass.rewriter().new.param(old.ty(old[body].params[0]), false);
        pass.rewriter().bind(old[body].params[0], index);
        let terms = flatten(pass, body, &axes[1..]);
        pass.rewriter().bind_all(&old[inst].results, &terms);
    }
    pass.rewriter().values(&old[region].yields)
}

fn finish(rewriter: Rewriter, terms: &Values) -> Function {
    let mut function = rewriter.new.finish(terms);
    function.overlapping = rewriter.old.overlapping;
    simplify(&function)
}
