//! What the branches around a check may protect it from. Hoisting such a check would be right, but its guard would
//! likely fail, and take the gain of all the others with it.

use crate::analysis::{Bounds, Poly};
use std::collections::BTreeSet;
use trefoil_ir::{Binary, Compare, Definition, Function, Inst, Op, Region, Scalar, Unary, Value};

/// How far a condition is taken apart into `&` and `|`.
pub(super) const MAX_LOGIC_DEPTH: u32 = 6;

#[derive(Clone, Default)]
pub(super) struct Caveats {
    /// A branch depends on an argument, as in `if has_bias`.
    everything: bool,
    /// The values that branches compare.
    tested: Vec<Value>,
}

/// The branches in one region.
pub(super) struct Branches<'a> {
    pub f: &'a Function,
    pub bounds: &'a Bounds<'a>,
    pub scope: Region,
}

impl Caveats {
    pub fn protect(&self, needs: &BTreeSet<Poly>) -> bool {
        self.everything || needs.iter().flat_map(Poly::values).any(|value| self.tested.contains(&value))
    }
}

impl Branches<'_> {
    /// Adds those of the arm in which a condition `holds`, or does not. A test for an edge brings none.
    pub fn add_caveats(&self, caveats: &mut Caveats, condition: Value, holds: bool, depth: u32) {
        let f = self.f;
        if self.bounds.edge(condition).is_some() {
            return;
        }
        caveats.everything |= !f.is_defined_in(condition, self.scope);
        let Some(inst) = f.producer(condition).filter(|_| !caveats.everything) else { return };
        let is_variable = |operand: &Value| f.constant(*operand).is_none();
        match inst.op {
            // That `i` is not `j` keeps neither in bounds.
            Op::Compare(op @ (Compare::Eq | Compare::Ne))
                if holds == (op == Compare::Ne) && inst.operands.iter().all(is_variable) => {}
            Op::Compare(_) if f.scalar(inst.operands[0]).is_int() => {
                for &operand in &inst.operands {
                    let poly = self.bounds.exact(operand).poly;
                    caveats.tested.extend(poly.values().filter(|&value| f.is_defined_in(value, self.scope)));
                }
            }
            Op::Binary(_) | Op::Unary(Unary::Not) | Op::If if depth > 0 => {
                let yields = inst.regions.iter().flat_map(|&arm| &f[arm].yields);
                let is_condition = |&part: &&Value| f.ty(*part) == Scalar::Bool.into() && is_variable(part);
                for &part in inst.operands.iter().chain(yields).filter(is_condition).take(3) {
                    self.add_caveats(caveats, part, holds != (inst.op == Op::Unary(Unary::Not)), depth - 1);
                }
            }
            _ => {}
        }
    }
}

/// The comparisons and the logic, outside a region and in order, that its branches depend on.
pub(super) fn outer_conditions(f: &Function, scope: Region) -> Vec<Inst> {
    let branches = f.walk(scope).filter(|&inst| f[inst].op == Op::If);
    let mut layer: BTreeSet<Value> = branches.map(|inst| f[inst].operands[0]).collect();
    let mut found = BTreeSet::new();
    for _ in 0..MAX_LOGIC_DEPTH {
        for condition in std::mem::take(&mut layer) {
            let Definition::Result(inst, _) = f[condition].definition else { continue };
            match f[inst].op {
                Op::Binary(Binary::And | Binary::Or) | Op::Unary(Unary::Not) => {
                    layer.extend(&f[inst].operands)
                }
                Op::Compare(_) => {}
                _ => continue,
            }
            found.extend((!f.is_defined_in(condition, scope)).then_some(inst));
        }
    }
    found.into_iter().collect()
}
