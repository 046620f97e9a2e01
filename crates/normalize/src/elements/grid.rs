//! Tests at run time that updates are private, where that depends on sizes.
//!
//! `c[i * pitch + j] += ..`, for `j` in `0..n`, is a reduction only if `pitch < n`. The offsets of
//! such an access form a grid, with an axis for each loop. Its points are all different if a step
//! along each axis clears all that the finer axes span.

use crate::{
    recipe::counted_by,
    sharing::{Sharing, parallel_loops},
};
use trefoil_ir::{Binary, Compare, Inst, Op, Rewriter, Scalar, Unary, Value};
use trefoil_passes::analysis::{Atom, Poly};

const MAX_AXES: usize = 6;

/// The bytes that some stores write in a nest of loops.
pub(super) struct Grid {
    axes: Vec<Axis>,
    /// The size of a point, which may be several fields.
    bytes: i128,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Axis {
    /// The bytes from one point to the next.
    stride: Poly,
    /// No fewer than the points.
    trips: Poly,
    /// The loop, if it is parallel.
    parallel: Option<Inst>,
}

impl Grid {
    /// The grid on which all these stores lie, if each parallel loop from `nest` inwards is an axis.
    pub fn new(sharing: &Sharing, nest: Inst, stores: &[Inst]) -> Option<Self> {
        let (axes, origin) = axes(sharing, nest, *stores.first()?)?;
        let (mut first, mut end) = (0, 0);
        for &store in stores {
            let (own_axes, own_origin) =
                sharing.may_compare().then(|| self::axes(sharing, nest, store))??;
            let at = (&own_origin - &origin).as_constant().filter(|_| own_axes == axes)?;
            (first, end) = (at.min(first), (at + sharing.bytes(store)).max(end));
        }
        let overlaps = axes.windows(2).any(|pair| pair[0].stride == pair[1].stride);
        (!overlaps).then_some(Self { axes, bytes: end - first })
    }

    /// Emits whether the points are all different. It counts in `f64`, which cannot wrap, and is
    /// exact for any grid that fits in memory.
    pub fn is_distinct(&self, rewriter: &mut Rewriter) -> Value {
        let [zero, bytes] = [0, self.bytes].map(|number| rewriter.new.int(Scalar::F64, number));
        let measure = |axis: &Axis| {
            let [stride, steps] =
                [&axis.stride, &(axis.trips.clone() + -1)].map(|poly| evaluate(rewriter, poly));
            let b = &mut rewriter.new;
            let (stride, steps) = (b.unary(Unary::Abs, stride), b.binary(Binary::Max, steps, zero));
            (stride, b.binary(Binary::Mul, stride, steps))
        };
        let axes: Vec<(Value, Value)> = self.axes.iter().map(measure).collect();
        let b = &mut rewriter.new;
        let mut is_distinct = b.literal(true);
        for (at, &(stride, _)) in axes.iter().enumerate() {
            let mut within = bytes;
            for &(other_stride, span) in axes[..at].iter().chain(&axes[at + 1..]) {
                let is_finer = b.compare(Compare::Le, other_stride, stride);
                let span = b.select(is_finer, span, zero);
                within = b.binary(Binary::Add, within, span);
            }
            let clears = b.compare(Compare::Le, within, stride);
            is_distinct = b.binary(Binary::And, is_distinct, clears);
        }
        is_distinct
    }
}

/// The sorted axes of an access, and its offset where all its loops start.
fn axes(sharing: &Sharing, nest: Inst, access: Inst) -> Option<(Vec<Axis>, Poly)> {
    let (f, footprints) = (sharing.f, &sharing.footprints);
    let (mut axes, mut origin) = (Vec::new(), footprints.offset(access)?);
    while let Some(index) = last_varying(sharing, nest, &origin) {
        let owner = counted_by(f, index).filter(|_| axes.len() < MAX_AXES)?;
        let (stride, rest) = origin.split(index);
        if last_varying(sharing, nest, &stride).is_some() {
            return None;
        }
        let start = footprints.poly(f[owner].operands[0]);
        let trips = ends(sharing, owner).find_map(|end| upper_bound(sharing, nest, &end - &start))?;
        origin = &rest + &stride.times(&start)?;
        axes.push(Axis { stride, trips, parallel: matches!(f[owner].op, Op::Parallel(_)).then_some(owner) });
    }
    axes.sort();
    let mut loops = parallel_loops(f, f[access].parent).take_while(|&owner| owner <= nest);
    loops.all(|owner| axes.iter().any(|axis| axis.parallel == Some(owner))).then_some((axes, origin))
}

/// What a loop's index stays below. A tile's own end comes before the end of the whole.
fn ends(sharing: &Sharing, owner: Inst) -> impl Iterator<Item = Poly> {
    let end = sharing.f[owner].operands[1];
    let mut ends = match sharing.f.expression(end) {
        Some((Op::Binary(Binary::Min), both)) => both.to_vec(),
        _ => vec![end],
    };
    ends.sort();
    ends.into_iter().rev().map(|end| sharing.footprints.poly(end))
}

/// A bound in which nothing varies, found by moving each loop's index to one of its ends.
fn upper_bound(sharing: &Sharing, nest: Inst, mut poly: Poly) -> Option<Poly> {
    while let Some(index) = last_varying(sharing, nest, &poly) {
        let (owner, (factor, rest)) = (counted_by(sharing.f, index)?, poly.split(index));
        let [start, end] = [0, 1].map(|at| sharing.footprints.poly(sharing.f[owner].operands[at]));
        let extreme = if factor.as_constant()? > 0 { end + -1 } else { start };
        poly = &rest + &factor.times(&extreme)?;
    }
    Some(poly)
}

fn last_varying(sharing: &Sharing, nest: Inst, poly: &Poly) -> Option<Value> {
    poly.values().filter(|&value| sharing.f.is_defined_in(value, sharing.f[nest].regions[0])).max()
}

fn evaluate(rewriter: &mut Rewriter, poly: &Poly) -> Value {
    let mut sum = rewriter.new.literal(-0f64);
    for (atoms, factor) in poly.terms() {
        let mut product = rewriter.new.int(Scalar::F64, factor);
        for atom in atoms {
            let &Atom::Value(value) = atom else { unreachable!("only bounds hold other atoms") };
            let value = rewriter.value(value);
            let value = rewriter.new.cast(Scalar::F64, value);
            product = rewriter.new.binary(Binary::Mul, product, value);
        }
        sum = rewriter.new.binary(Binary::Add, sum, product);
    }
    sum
}
