//! Computes values of a loop's body once more, outside the loop.

use std::collections::BTreeSet;
use trefoil_ir::{Definition, Function, Inst, InstData, Op, Rewrite, Rewriter, Value};

/// The most values in a recipe.
const MAX_STEPS: usize = 64;

/// The values inside a loop that some others are computed from, in order.
pub(crate) struct Recipe(BTreeSet<Value>);

impl Recipe {
    /// The recipe for `values`, if they come only from indices of loops, from values outside the
    /// loop `owner`, and from instructions that `admits`.
    pub fn new(
        f: &Function,
        owner: Inst,
        values: impl IntoIterator<Item = Value>,
        admits: impl Fn(&InstData) -> bool,
    ) -> Option<Self> {
        let (mut pending, mut steps) = (Vec::from_iter(values), BTreeSet::new());
        while let Some(value) = pending.pop() {
            if f.is_defined_in(value, f[owner].regions[0]) && steps.insert(value) {
                match f.producer(value) {
                    Some(data) => pending.extend(admits(data).then_some(&data.operands)?),
                    None => pending.push(f[counted_by(f, value)?].operands[0]),
                }
                (steps.len() <= MAX_STEPS).then_some(())?;
            }
        }
        Some(Self(steps))
    }

    /// The loops whose indices the values depend on.
    pub fn loops(&self, f: &Function) -> impl Iterator<Item = Inst> {
        self.0.iter().filter_map(|&value| counted_by(f, value))
    }

    /// Emits and binds the values. `iteration` is a loop and its index; any other is at its start.
    pub fn follow(&self, rewriter: &mut Rewriter, iteration: Option<(Inst, Value)>) {
        let f = rewriter.old;
        for &value in &self.0 {
            match (f[value].definition, counted_by(f, value), iteration) {
                (Definition::Result(inst, _), ..) => rewriter.copy(inst),
                (_, Some(owner), Some((chosen, index))) if owner == chosen => rewriter.bind(value, index),
                (_, owner, _) => {
                    let start = rewriter.value(f[owner.expect("it is an index")].operands[0]);
                    rewriter.bind(value, start);
                }
            }
        }
    }
}

/// The loop that a value is the index of.
pub(crate) fn counted_by(f: &Function, value: Value) -> Option<Inst> {
    let Definition::Param(region, 0) = f[value].definition else { return None };
    f[region].owner.filter(|&owner| f[owner].op != Op::Loop)
}
