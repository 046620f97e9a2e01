//! Decides how a pipelined nest reaches each class of arrays. The fast routes ignore each other, so they need proof.

use super::{LineBuffer, strides::Strides};
use foldhash::HashMap;
use indexmap::IndexMap;
use trefoil_ir::{Binary, Function, Inst, Op, Value};
use trefoil_passes::analysis::{Roots, histograms};

#[derive(Clone, Copy, PartialEq)]
pub enum Usage {
    /// It is only read. Where several loads read the same rows in turn, they share a line buffer.
    Read { line_buffer: Option<LineBuffer> },
    /// No load sees a store of the nest, and all stores stand in one loop's body.
    Streamed,
    /// It is only updated, by this operation and in any order.
    Combined(Binary),
    /// Anything else. Iterations that update one element must meet in one cache.
    Coherent { is_shared: bool },
}

pub struct Routes {
    /// Of the body that the nest stands in.
    pub depth: u32,
    pub usages: HashMap<Value, Usage>,
}

impl Routes {
    pub fn new(f: &Function, roots: &Roots, strides: &Strides, nest: Inst, depth: u32) -> Self {
        let mut classes = IndexMap::<Value, Vec<Inst>>::new();
        // The nests of cold functions are not those that `roots` knows, and only read tables.
        for inst in f.walk(f[nest].regions[0]).filter(|_| !f.cold) {
            match f[inst].op {
                Op::Alloc(_) => classes.entry(roots.class(f[inst].results[0])).or_default().push(inst),
                ref op if op.is_access() => {
                    classes.entry(roots.class(f[inst].operands[0])).or_default().push(inst)
                }
                _ => {}
            }
        }
        let combined = if f[nest].op.is_parallel() { histograms(f, roots, nest) } else { Vec::new() };
        let usage = |(class, accesses): (Value, Vec<Inst>)| {
            let count = |test: fn(&Op) -> bool| accesses.iter().filter(|&&inst| test(&f[inst].op)).count();
            let (loads, stores) = (count(|op| matches!(op, Op::Load(_))), count(|op| *op == Op::Store));
            let usage = if loads == accesses.len() {
                Usage::Read { line_buffer: strides.share_rows(f, &accesses).then_some((nest, class)) }
            } else if let Some(&(_, op)) = combined.iter().find(|(array, _)| *array == class) {
                Usage::Combined(op)
            } else if loads + stores == accesses.len() && can_stream(f, nest, accesses.split_at(loads)) {
                Usage::Streamed
            } else {
                Usage::Coherent { is_shared: count(|op| matches!(op, Op::Accumulate(_))) > 0 }
            };
            (class, usage)
        };
        Self { depth, usages: classes.into_iter().map(usage).collect() }
    }
}

/// The loops around an instruction, from the inside out.
pub fn loops_around(f: &Function, inst: Inst) -> impl Iterator<Item = Inst> {
    f.ancestors(f[inst].parent).filter_map(|region| f[region].owner).filter(|&owner| f[owner].op.is_loop())
}

/// `earlier` has as many of the accesses as are loads.
fn can_stream(f: &Function, nest: Inst, (earlier, later): (&[Inst], &[Inst])) -> bool {
    let owner = loops_around(f, later[0]).next();
    let are_together =
        later.iter().all(|&inst| f[inst].op == Op::Store && loops_around(f, inst).next() == owner);
    // Iterations of parallel loops do not read what others write, and one iteration's loads come before its stores.
    let is_within = |inst: &Inst| loops_around(f, *inst).any(|around| Some(around) == owner);
    let around = || loops_around(f, later[0]).take_while(|&around| around != nest).chain([nest]);
    are_together
        && (earlier.is_empty()
            || around().all(|around| f[around].op.is_parallel()) && earlier.iter().all(is_within))
}
