//! Finds the nests that could run beside the next.

use super::Sketches;
use std::{
    collections::{BTreeSet, HashMap},
    sync::{Mutex, PoisonError},
};
use trefoil_ir::{Function, InstData, Op, Sketch, Value};
use trefoil_passes::analysis::{Roots, Workload};
use trefoil_runtime::Shape;

/// So many operations in a row take a thread several times as long as the host's waits around an aside.
const LONG_DEPTH: f64 = 30_000.0;

/// Estimates recurse on the caller's stack.
const MAX_NESTING: usize = 32;

/// What a nest that may run aside keeps, to tell quickly whether it should.
pub struct Candidacy {
    steering: BTreeSet<usize>,
    last_verdict: Mutex<Option<(Sketches, bool)>>,
}

impl Candidacy {
    /// There is none if the nest's threads cannot take long, or if anything would show when it ran.
    pub fn new(f: &Function) -> Option<Self> {
        let qualifies = f[f.body].yields.is_empty()
            && f.contains(f.body, |op| matches!(op, Op::For | Op::Loop))
            // Memory is the main queue's to ask for, since that may have to wait for other calls.
            && !f.contains(f.body, |op| matches!(op, Op::Print(_) | Op::Alloc(_)))
            && f.walk(f.body).all(|inst| f.ancestors(f[inst].parent).nth(MAX_NESTING).is_none());
        qualifies.then(|| Self { steering: Workload::steering_params(f), last_verdict: Mutex::default() })
    }

    pub fn is_narrow_and_long(&self, f: &Function, shape: Shape, sketches: &[Sketch]) -> bool {
        let matters = |&(at, sketch): &(usize, &Sketch)| {
            matches!(sketch, Sketch::Array(_)) || self.steering.contains(&at)
        };
        let key: Sketches = sketches.iter().enumerate().filter(matters).map(|(_, &sketch)| sketch).collect();
        let mut last = self.last_verdict.lock().unwrap_or_else(PoisonError::into_inner);
        last.take_if(|(known, _)| *known != key);
        let judge = || {
            let Workload { operations, depth, .. } = Workload::new(f, sketches);
            depth >= LONG_DEPTH && operations / depth <= f64::from(shape.units * shape.unit_threads / 4)
        };
        last.get_or_insert_with(|| (key, judge())).1
    }
}

/// For each nest, whether another follows it at once, and neither writes what the other touches.
pub fn before_independent(envelope: &Function, nests: &[Function]) -> Vec<bool> {
    let (f, roots, mut verdicts) = (envelope, Roots::new(envelope), vec![false; nests.len()]);
    let nest_of =
        |inst: &InstData| if let Op::Call(id) = inst.op { Some(id.as_u32() as usize) } else { None };
    // Each class of arrays, with whether it is written.
    let classes = |call: &InstData, nest: usize| {
        let mut classes = HashMap::<Value, bool>::new();
        for (&array, &writes) in
            call.operands.iter().zip(&nests[nest].mutable).filter(|(x, _)| f.ty(**x).is_array())
        {
            *classes.entry(roots.class(array)).or_default() |= writes;
        }
        classes
    };
    for region in f.walk(f.body).flat_map(|inst| f[inst].regions.clone()).chain([f.body]) {
        let matters =
            |inst: &&InstData| !inst.op.is_pure() && !matches!(inst.op, Op::Check(..) | Op::Alloc(_));
        let steps: Vec<&InstData> = f[region].insts.iter().map(|&inst| &f[inst]).filter(matters).collect();
        for pair in steps.windows(2) {
            let (Some(first), Some(second)) = (nest_of(pair[0]), nest_of(pair[1])) else { continue };
            let later = classes(pair[1], second);
            let conflicts =
                |(class, writes): (Value, bool)| later.get(&class).is_some_and(|&too| writes || too);
            verdicts[first] = !classes(pair[0], first).into_iter().any(conflicts);
        }
    }
    verdicts
}
