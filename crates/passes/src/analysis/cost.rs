//! Estimates of how much code a region holds, and how much work it does.

use super::Ranges;
use trefoil_ir::{Binary, Function, InstData, Op, Region, Rewriter, Scalar, Unary, Value};

/// The trips assumed of a loop whose bounds are not known in advance.
pub(super) const UNKNOWN_TRIPS: i128 = 128;

/// The number of instructions in a region, at any depth, but for free ones.
pub fn size(f: &Function, region: Region) -> usize {
    f.walk(region).filter(|&inst| !is_free(f, &f[inst])).count()
}

/// Whether an instruction makes no code, since it only changes an integer's signedness.
pub fn is_free(f: &Function, inst: &InstData) -> bool {
    let Op::Cast(to) = inst.op else { return false };
    let from = f.scalar(inst.operands[0]);
    from.is_int() && to.is_int() && from.bits() == to.bits()
}

/// Emits an `f64` estimate of the operations in one run of an old region, ahead of that region.
pub fn work(rewriter: &mut Rewriter, ranges: &Ranges, region: Region) -> Value {
    Estimator { rewriter, ranges, top: region }.region(region)
}

struct Estimator<'a, 'r> {
    rewriter: &'r mut Rewriter<'a>,
    ranges: &'r Ranges,
    top: Region,
}

impl Estimator<'_, '_> {
    fn region(&mut self, region: Region) -> Value {
        let f = self.rewriter.old;
        let own: f64 = f[region].insts.iter().map(|&inst| weight(&f[inst].op)).sum();
        let mut total = self.rewriter.new.literal(own + 1.0);
        for inst in f[region].insts.iter().map(|&inst| &f[inst]) {
            let (op, a, b) = match inst.regions[..] {
                [then, otherwise] => (Binary::Max, self.region(then), self.region(otherwise)),
                [body] => (Binary::Mul, self.region(body), self.trips(inst)),
                _ => continue,
            };
            let work = self.rewriter.new.binary(op, a, b);
            total = self.rewriter.new.binary(Binary::Add, total, work);
        }
        total
    }

    fn trips(&mut self, of_loop: &InstData) -> Value {
        let f = self.rewriter.old;
        let (&[start, end, ..], Op::For | Op::Parallel(_)) = (&of_loop.operands[..], &of_loop.op) else {
            return self.rewriter.new.int(Scalar::F64, UNKNOWN_TRIPS);
        };
        if f.is_defined_in(end, self.top) {
            let most = self.ranges.of(f, end).high - self.ranges.of(f, start).low;
            return self.rewriter.new.int(Scalar::F64, most.clamp(0, UNKNOWN_TRIPS));
        }
        // A triangle, as in `for j in i..n`, counts in full.
        let start = match f.is_defined_in(start, self.top) {
            true => self.rewriter.new.int(f.scalar(start), 0),
            false => self.rewriter.value(start),
        };
        let end = self.rewriter.value(end);
        let trips = self.rewriter.new.trip_count([start, end]);
        self.rewriter.new.cast(Scalar::F64, trips)
    }
}

pub(super) fn weight(op: &Op) -> f64 {
    match op {
        Op::Print(_) => 1000.0,
        Op::Math(_) => 24.0,
        Op::Accumulate(_) => 16.0,
        Op::Binary(Binary::Div | Binary::Rem) | Op::Unary(Unary::Sqrt) => 8.0,
        Op::Load(_) | Op::Store => 2.0,
        _ => 1.0,
    }
}
