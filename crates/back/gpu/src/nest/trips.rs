//! Estimates, ahead of a launch, how long the parallel loops within an iteration are.

use super::schedule::MIN_UNORDERED_TRIPS;
use trefoil_ir::{Binary, Definition, Function, Inst, Op, Rewrite, Rewriter, Value};
use trefoil_passes::ahead_of;

/// The trips assumed of a loop whose bounds are data: just enough to share it out.
const UNKNOWN_TRIPS: u64 = MIN_UNORDERED_TRIPS;

/// A function from a nest's arguments to the most trips of an inner parallel loop, if there is one.
///
/// Bounds that are arithmetic on indices, as those of a chunk or a triangle are, count as they are in
/// the middle of the loops around them.
pub fn inner_trips(nest: &Function, axes: &[Inst]) -> Option<Function> {
    let inside = nest.walk(nest[axes[axes.len() - 1]].regions[0]);
    let (mut ahead, mut most) = (ahead_of(nest, axes[0]), None);
    for inner in inside.filter(|&inst| nest[inst].op.is_parallel()) {
        let trips = match typical_bounds(&mut ahead, inner) {
            Some(bounds) => ahead.new.trip_count(bounds),
            None => ahead.new.literal(UNKNOWN_TRIPS),
        };
        most = Some(most.map_or(trips, |most| ahead.new.binary(Binary::Max, most, trips)));
    }
    Some(ahead.new.finish(&[most?]))
}

fn typical_bounds(ahead: &mut Rewriter, of_loop: Inst) -> Option<[Value; 2]> {
    let operands = &ahead.old[of_loop].operands;
    Some([typical(ahead, operands[0])?, typical(ahead, operands[1])?])
}

/// What a value is when each index behind it is in the middle of its range.
fn typical(ahead: &mut Rewriter, value: Value) -> Option<Value> {
    let old = ahead.old;
    match old[value].definition {
        _ if ahead.bound(value).is_some() => {}
        Definition::Constant(_) => {}
        Definition::Param(region, 0) => {
            let is_counted = |&owner: &Inst| matches!(old[owner].op, Op::For | Op::Parallel(_));
            let bounds = typical_bounds(ahead, old[region].owner.filter(is_counted)?)?;
            let b = &mut ahead.new;
            let trips = b.trip_count(bounds);
            let last = b.binary_int(Binary::Sub, trips, 1);
            let half = b.binary_int(Binary::Shr, last, 1);
            let half = b.cast(old.scalar(value), half);
            let middle = b.binary(Binary::Add, bounds[0], half);
            ahead.bind(value, middle);
        }
        Definition::Result(inst, _) if old[inst].op.is_pure() && !old.ty(value).is_array() => {
            old[inst].operands.iter().try_for_each(|&operand| typical(ahead, operand).map(drop))?;
            ahead.copy(inst);
        }
        _ => return None,
    }
    Some(ahead.value(value))
}
