//! Emits the steps of a reduction as plain IR, for the passes that take a parallel loop apart.

use trefoil_ir::{Binary, Builder, Op, Reducer, Value};

/// Combines running values with the later values of the same positions.
pub fn combine(b: &mut Builder, reducer: Reducer, running: &[Value], later: &[Value]) -> Vec<Value> {
    match reducer {
        Reducer::Fold(op) => vec![b.binary(op, running[0], later[0])],
        Reducer::Best { beats, .. } => {
            let is_better = b.op(Op::Compare(beats), &[later[1], running[1]]);
            let adopts = b.binary(Binary::And, later[0], is_better);
            running.iter().zip(later).map(|(&running, &later)| b.select(adopts, later, running)).collect()
        }
    }
}

/// The initial values for reducing a part of the terms, so that the parts can be combined later.
pub fn neutral(b: &mut Builder, reducer: Reducer, initial: &[Value]) -> Vec<Value> {
    match reducer {
        Reducer::Fold(op) => {
            vec![b.identity(op, b.scalar(initial[0]))]
        }
        Reducer::Best { .. } => [&[b.literal(false)], &initial[1..]].concat(),
    }
}

/// Combines values, of which there is at least one, by the tree that pairs neighbours.
pub fn tree(b: &mut Builder, op: Binary, mut values: Vec<Value>) -> Value {
    while values.len() > 1 {
        values = values
            .chunks(2)
            .map(|pair| pair.get(1).map_or(pair[0], |&right| b.binary(op, pair[0], right)))
            .collect();
    }
    values[0]
}

/// Combines the first `count` elements of an array, of which there is at least one, by the tree
/// that pairs neighbours. It works in place.
pub fn tree_in_array(b: &mut Builder, op: Binary, array: Value, count: Value) -> Value {
    let (ty, zero) = (b.scalar(array), b.literal(0u64));
    let identity = b.identity(op, ty);
    b.repeat(&[count], |b, carried| {
        let rounded_up = b.binary_int(Binary::Add, carried[0], 1);
        let pairs = b.binary_int(Binary::Shr, rounded_up, 1);
        b.for_range([zero, pairs], &[], |b, pair, _| {
            let left_at = b.binary_int(Binary::Mul, pair, 2);
            let right_at = b.binary_int(Binary::Add, left_at, 1);
            let has_right = b.compare(trefoil_ir::Compare::Lt, right_at, carried[0]);
            let right = b.if_else(has_right, |b| vec![b.load(ty, array, right_at)], |_| vec![identity]);
            let left = b.load(ty, array, left_at);
            let both = b.binary(op, left, right[0]);
            b.store(array, pair, both);
            vec![]
        });
        (b.compare_int(trefoil_ir::Compare::Gt, pairs, 1), vec![pairs])
    });
    b.load(ty, array, zero)
}
