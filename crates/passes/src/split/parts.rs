//! How many parts a loop is cut into, which the envelope works out as it runs.

use super::{Splitter, slices::sliced_loops};
use crate::analysis::{size, work};
use trefoil_ir::{Binary, Builder, Compare, Function, Inst, Op, Reducer, Scalar, Unary, Value};

/// The most parts for each worker, where iterations take equally long and where they may not.
const EVEN_SHARES: i128 = 8;
const UNEVEN_SHARES: i128 = 32;

/// Parts of an innermost loop are multiples of this, and so of whole vectors and cache lines.
const ALIGNMENT: u64 = 64;

/// Values of the envelope.
pub(super) struct Parts {
    /// The number of parts: at least one.
    pub count: Value,
    /// The iterations in each but the last.
    pub size: Value,
    /// How many parts share each iteration, by slicing one of `sliced`. If not 1, `size` is 1.
    pub slices: Value,
    pub sliced: Vec<Inst>,
    /// An `f64` estimate of the operations in each.
    pub work: Value,
    /// What each may take beyond what it needs.
    pub spare_bytes: Value,
}

/// Whether a loop is known to be too short for more than one part.
pub(super) fn is_tiny(f: &Function, parallel: Inst, grain: f64) -> bool {
    let (data, body) = (&f[parallel], f[parallel].regions[0]);
    let trips = f
        .int_constant(data.operands[1])
        .zip(f.int_constant(data.operands[0]))
        .map(|(end, start)| end - start);
    trips.is_some_and(|trips| trips as f64 * (size(f, body) as f64) < grain) && !f.contains(body, Op::is_loop)
}

impl Parts {
    /// Cuts up `trips` iterations. With `whole_runs`, each part is a subtree of the fixed order.
    pub fn new(splitter: &mut Splitter, parallel: Inst, trips: Value, whole_runs: bool) -> Self {
        let (old, workers) = (splitter.rewriter.old, splitter.workers);
        let body = old[parallel].regions[0];
        let work = work(&mut splitter.rewriter, &splitter.ranges, body);
        let sliced = sliced_loops(old, &splitter.roots, parallel);
        let new = &mut splitter.rewriter.new;
        let one = new.literal(1u64);
        let trips = new.binary_int(Binary::Max, trips, 1);
        let (times, per_grain) = (new.cast(Scalar::F64, trips), new.literal(1.0 / splitter.grain));
        let total = new.binary(Binary::Mul, work, times);
        let grains = new.binary(Binary::Mul, total, per_grain);
        let grains = new.cast(Scalar::U64, grains);
        let is_shared = [grains, workers].map(|number| new.compare_int(Compare::Gt, number, 1));
        let is_shared = new.binary(Binary::And, is_shared[0], is_shared[1]);

        let cut = |new: &mut Builder| {
            let shares = if is_uneven(old, parallel) { UNEVEN_SHARES } else { EVEN_SHARES };
            let most = new.binary_int(Binary::Mul, workers, shares);
            let wanted = new.binary(Binary::Min, grains, most);
            let mut size = new.divide_up(trips, wanted);
            if whole_runs {
                size = power_of_two_runs(new, size);
            } else if !old.contains(body, Op::is_parallel) {
                size = aligned(new, size, trips, workers);
            }
            let for_each_trip = if sliced.is_empty() { one } else { new.binary(Binary::Div, wanted, trips) };
            let (chunks, slices) = (new.divide_up(trips, size), new.binary(Binary::Max, for_each_trip, one));
            vec![new.binary(Binary::Mul, chunks, slices), size, slices]
        };
        let cut = new.if_else(is_shared, cut, |_| vec![one, trips, one]);
        let count = new.cast(Scalar::F64, cut[0]);
        let slices = if sliced.is_empty() { one } else { cut[2] };
        let work = new.binary(Binary::Div, total, count);
        Self { count: cut[0], size: cut[1], slices, sliced, work, spare_bytes: splitter.spare_bytes }
    }
}

fn is_uneven(f: &Function, parallel: Inst) -> bool {
    let body = f[parallel].regions[0];
    f.walk(body).map(|inst| &f[inst]).filter(|inst| inst.op.is_loop()).any(|inner| {
        let stops_early = !inner.op.is_parallel() && f.constant(f[inner.regions[0]].yields[0]).is_none();
        let bounds = &inner.operands[..inner.operands.len() - inner.results.len()];
        stops_early || bounds.iter().any(|&bound| f.is_defined_in(bound, body))
    })
}

/// Rounds down, but to one run at least.
fn power_of_two_runs(new: &mut Builder, size: Value) -> Value {
    let size = new.binary_int(Binary::Max, size, Reducer::RUN.into());
    let (top_bit, zeros) = (new.literal(1u64 << 63), new.unary(Unary::LeadingZeros, size));
    new.binary(Binary::Shr, top_bit, zeros)
}

/// Rounds up, unless that would leave workers idle.
pub(super) fn aligned(new: &mut Builder, size: Value, trips: Value, workers: Value) -> Value {
    let alignment = new.literal(ALIGNMENT);
    let units = new.divide_up(size, alignment);
    let rounded = new.binary(Binary::Mul, units, alignment);
    let one_share = new.divide_up(trips, workers);
    let most = new.binary(Binary::Max, size, one_share);
    new.binary(Binary::Min, rounded, most)
}
