//! Estimates of how much code a region holds, and how much work it does.

use trefoil_ir::{Binary, Builder, Function, Op, Region, Scalar, Unary, Value};

/// The trips assumed of a loop whose bounds are not known in advance.
const UNKNOWN_TRIPS: f64 = 32.0;

/// The number of instructions in a region, at any depth.
pub fn size(f: &Function, region: Region) -> usize {
    f.walk(region).count()
}

/// Emits an `f64` estimate of the operations in one run of a region. `outer` gives the new value
/// for an old one from outside the region.
pub fn work(
    f: &Function,
    region: Region,
    new: &mut Builder,
    outer: &dyn Fn(&mut Builder, Value) -> Value,
) -> Value {
    Estimator { f, top: region, outer }.region(new, region)
}

struct Estimator<'a> {
    f: &'a Function,
    top: Region,
    outer: &'a dyn Fn(&mut Builder, Value) -> Value,
}

impl Estimator<'_> {
    fn region(&self, new: &mut Builder, region: Region) -> Value {
        let f = self.f;
        let own: f64 = f[region].insts.iter().map(|&inst| weight(&f[inst].op)).sum();
        let mut total = new.literal(own + 1.0);
        for &inst in &f[region].insts {
            for &inner in &f[inst].regions {
                let mut work = self.region(new, inner);
                if f[inst].op.is_loop() {
                    let trips = self.trips(new, &f[inst].op, &f[inst].operands);
                    work = new.binary(Binary::Mul, work, trips);
                }
                total = new.binary(Binary::Add, total, work);
            }
        }
        total
    }

    fn trips(&self, new: &mut Builder, op: &Op, operands: &[Value]) -> Value {
        let is_known = |at: usize| *op != Op::Loop && !self.f.is_defined_in(operands[at], self.top);
        let mut bound = |at: usize| {
            let bound = (self.outer)(new, operands[at]);
            new.cast(Scalar::F64, bound)
        };
        let trips = match (is_known(0), is_known(1)) {
            (true, true) => [bound(1), bound(0)],
            // A triangle, as in `for j in i..n`.
            (false, true) => [bound(1), new.literal(0.0)],
            _ => return new.literal(UNKNOWN_TRIPS),
        };
        let trips = new.binary(Binary::Sub, trips[0], trips[1]);
        new.binary_int(Binary::Max, trips, 0)
    }
}

fn weight(op: &Op) -> f64 {
    match op {
        Op::Print(_) => 1000.0,
        Op::Math(_) => 24.0,
        Op::Accumulate(_) => 16.0,
        Op::Binary(Binary::Div | Binary::Rem) | Op::Unary(Unary::Sqrt) => 8.0,
        Op::Load(_) | Op::Store => 2.0,
        _ => 1.0,
    }
}
