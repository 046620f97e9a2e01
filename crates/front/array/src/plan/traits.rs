//! What a plan needs to know of each step, from the steps behind it.

use crate::{graph::Op, outline::Outline};

/// This many cheap operations on one array cost less than storing their result.
const MAX_SLIGHT: usize = 3;

#[derive(Clone, Copy)]
pub struct Traits {
    /// The most reductions on a path from a source to here.
    pub depth: usize,
    /// If it is only a few cheap operations on a source, how many.
    pub slight: Option<usize>,
    /// How many steps are repeated with this one, wherever it is needed.
    pub bulk: u64,
}

pub fn traits(outline: &Outline) -> Vec<Traits> {
    let mut all: Vec<Traits> = Vec::new();
    for step in &outline.steps {
        let mut arrays = step.inputs.clone();
        arrays.retain(|input| outline.steps[*input].rank > 0);
        arrays.dedup();
        let behind = arrays.iter().try_fold(0, |most, &input| Some(all[input].slight?.max(most)));
        let is_cheap = step.op == Op::Cast || matches!(step.op, Op::Apply(function) if function.is_cheap());
        let slight = match step.op {
            _ if step.op.is_source() || step.op.is_view() => behind,
            _ if is_cheap && arrays.len() == 1 => {
                behind.map(|count| count + 1).filter(|&count| count <= MAX_SLIGHT)
            }
            _ => None,
        };
        let bulk = match slight.is_some() || step.op.is_view() {
            true => arrays.iter().fold(1, |sum: u64, &input| sum.saturating_add(all[input].bulk)),
            false => 1,
        };
        let depth = step.inputs.iter().map(|&input| all[input].depth).max().unwrap_or(0);
        all.push(Traits { depth: depth + usize::from(matches!(step.op, Op::Reduce(..))), slight, bulk });
    }
    all
}
