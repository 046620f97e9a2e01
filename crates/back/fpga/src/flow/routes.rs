//! Decides how a pipelined nest reaches each class of arrays. The fast routes ignore each other, so they need proof.

use super::{LineBuffer, lower::Lowering};
use foldhash::HashMap;
use indexmap::IndexMap;
use trefoil_ir::{Binary, Function, Inst, Op, Value};
use trefoil_passes::analysis::{Footprints, histograms};

/// The most pairs of a load and a store that are proved apart.
const MAX_PAIRS: usize = 256;

#[derive(Clone, Copy, PartialEq)]
pub enum Usage {
    /// It is only read. Where several loads read the same rows in turn, they share a line buffer.
    Read { line_buffer: Option<LineBuffer> },
    /// No load sees a store of the nest, and all stores stand in one loop's body.
    Streamed {
        /// Whether all loops around them are.
        is_parallel: bool,
    },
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
    pub fn new(lowering: &Lowering, nest: Inst) -> Self {
        let (&Lowering { f, ref roots, ref strides, ref footprints, .. }, depth) =
            (lowering, lowering.scopes.len() as u32 - 1);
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
            let usage = if count(|op| matches!(op, Op::Load(_))) == accesses.len() {
                Usage::Read { line_buffer: strides.share_rows(f, &accesses).then_some((nest, class)) }
            } else if let Some(&(_, op)) = combined.iter().find(|(array, _)| *array == class) {
                Usage::Combined(op)
            } else if let Some(streamed) = streamed(f, footprints, nest, &accesses) {
                streamed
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

/// The usage of an array that is written, if no load can see a store.
fn streamed(f: &Function, footprints: &Footprints, nest: Inst, accesses: &[Inst]) -> Option<Usage> {
    let (loads, stores): (Vec<_>, Vec<_>) =
        accesses.iter().copied().enumerate().partition(|&(_, inst)| matches!(f[inst].op, Op::Load(_)));
    let around: Vec<_> =
        loops_around(f, stores[0].1).take_while(|&around| around != nest).chain([nest]).collect();
    let is_parallel = around.iter().all(|&around| f[around].op.is_parallel());
    let are_together = stores
        .iter()
        .all(|&(_, inst)| f[inst].op == Op::Store && loops_around(f, inst).next() == Some(around[0]))
        && loads.iter().all(|&(_, load)| loops_around(f, load).any(|outer| outer == around[0]));

    let (may_prove, bytes) = (loads.len() * stores.len() <= MAX_PAIRS, |access: Inst| {
        i128::from(f.accessed_type(&f[access]).bytes())
    });
    let miss_in_one_iteration = |load, store| {
        let distance = footprints
            .offset(load)
            .zip(footprints.offset(store))
            .and_then(|(load, store)| (&load - &store).as_constant());
        distance.is_some_and(|distance| {
            (bytes(store)..1 << 30).contains(&distance) || (bytes(load)..1 << 30).contains(&-distance)
        })
    };

    // Iterations of parallel loops do not read what others write.
    let miss_across_iterations = |load, store| {
        around.iter().all(|&around| {
            f[around].op.is_parallel()
                || may_prove && f[around].op == Op::For && footprints.trips_are_disjoint(around, load, store)
        })
    };
    let is_blind = |&(position, load): &(usize, Inst)| {
        stores.iter().all(|&(other, store)| {
            (position < other || may_prove && miss_in_one_iteration(load, store))
                && miss_across_iterations(load, store)
        })
    };
    (are_together && loads.iter().all(is_blind)).then_some(Usage::Streamed { is_parallel })
}
