//! What a loop's body can do without, and the conditions under which it can.

use super::guard;
use crate::analysis::Poly;
use std::collections::{BTreeSet, HashMap, HashSet};
use trefoil_ir::{Definition, Function, Inst, Op, Rewriter, Value};

/// The simpler version of the body of one parallel loop, or of several that make a box.
#[derive(Default)]
pub(crate) struct Proof {
    /// From the outside in.
    pub(super) loops: Vec<Inst>,
    /// None may be negative. Each is linear in each index.
    pub(super) conditions: BTreeSet<Poly>,
    pub(super) changes: HashMap<Inst, Change>,
    /// For an inner loop, the loads that give the same on each trip, though it branches or checks. A copy of each runs
    /// before it, and simplifying then drops the original.
    pub(super) early_loads: HashMap<Inst, Vec<Inst>>,
    /// The arrays of which the simpler version may load more than the body does.
    pub(super) loaded_idly: HashSet<Value>,
    /// Whether the simpler version can still fault.
    pub keeps_checks: bool,
    /// Whether it leaves out iterations that do not fault.
    pub has_edges: bool,
    /// The tests that it takes for edges.
    pub(super) edge_tests: Vec<Value>,
}

pub(super) enum Change {
    Drop,
    /// Of a condition, or of that of a branch.
    Truth(bool),
    /// A loop over a window counts from 0 to `trips`, which is the same in all iterations, and adds `start`. Its start
    /// differs between iterations, so it is never among the shared loops of a [`Jam`](crate::Jam).
    Window {
        start: Poly,
        trips: Poly,
    },
    /// A branch becomes selects.
    BothArms,
    /// Arithmetic in the result's type, on values that the instruction comes after.
    Number(Poly),
    /// The same operation, on operands that fit an `i32` and are not negative.
    Narrow,
}

impl Proof {
    pub fn is_useful(&self) -> bool {
        !self.changes.is_empty()
    }

    /// Whether the simpler version is without this check.
    pub fn drops(&self, check: Inst) -> bool {
        matches!(self.change(check), Some(Change::Drop))
    }

    /// Whether the interior is likely to be the whole loop. A test that only decides a check may look like
    /// an edge, but no working program reaches that.
    pub fn is_likely_whole(&self, f: &Function) -> bool {
        let body = f[self.loops[0]].regions[0];
        let mut matter: HashSet<Value> = {
            let regions = f.walk(body).flat_map(|inst| f[inst].regions.clone()).chain([body]);
            regions.flat_map(|region| f[region].yields.clone()).collect()
        };
        for inst in Vec::from_iter(f.walk(body)).into_iter().rev().map(|inst| &f[inst]) {
            let is_for_checks =
                inst.op.is_pure() && !matter.contains(&inst.results[0]) || matches!(inst.op, Op::Check(..));
            if !is_for_checks {
                matter.extend(&inst.operands);
            }
        }
        self.edge_tests.iter().all(|test| !matter.contains(test))
    }

    pub(super) fn change(&self, inst: Inst) -> Option<&Change> {
        self.changes.get(&inst)
    }

    /// Whether a value is the index of a loop over a window.
    pub(super) fn is_in_window(&self, f: &Function, value: Value) -> bool {
        let Definition::Param(region, 0) = f[value].definition else { return false };
        matches!(f[region].owner.and_then(|owner| self.change(owner)), Some(Change::Window { .. }))
    }

    pub(super) fn loads_ahead_of(&self, inst: Inst) -> &[Inst] {
        self.early_loads.get(&inst).map_or(&[], Vec::as_slice)
    }

    /// Emits the guard, and returns for each loop the start and end of the iterations that the proof holds for.
    pub fn interior(&self, rewriter: &mut Rewriter) -> Vec<[Value; 2]> {
        guard::interior(rewriter, &self.loops, &self.conditions)
    }
}
