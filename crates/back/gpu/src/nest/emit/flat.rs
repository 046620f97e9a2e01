//! The usual kernel: each thread takes an item, or every so many of them.

use super::{Arithmetic, Emitter, Point, Source, faults::Escape, output::Output};
use crate::nest::{
    body::Body,
    layout::Layout,
    schedule::{Columns, Patch},
};
use trefoil_ir::{Binary, Value};

pub fn run<'a>(e: &mut Emitter<'a>, source: &Source<'a>, patch: Patch, persists: bool, output: &Output) {
    let flat = Flat { core: source.core, frame: source.frame, patch, output };
    let Layout { frame, first_patch, items, workers, .. } = e.layout;
    let (worker, has_frame) = (e.worker(), patch.is_jammed() || !std::ptr::eq(source.core, source.frame));
    let is_busy = e.is_below(worker, if persists { workers } else { items });
    e.when(is_busy, |e| match (persists, has_frame) {
        (true, _) => {
            if has_frame {
                e.stepping([worker, frame, workers], |e, item| e.reporting(|e| flat.in_frame(e, item)));
            }
            let patches = e.sub(items, first_patch);
            e.strided([worker, patches, workers], |e, number| e.reporting(|e| flat.patch(e, number)));
        }
        (false, true) => e.reporting(|e| flat.item(e, worker)),
        (false, false) => e.reporting(|e| flat.patch(e, worker)),
    });
}

struct Flat<'a, 'o> {
    core: &'a Body,
    frame: &'a Body,
    patch: Patch,
    output: &'o Output<'o>,
}

impl<'a> Flat<'a, '_> {
    fn item(&self, e: &mut Emitter<'a>, item: Value) {
        let is_patch = e.is_at_least(item, e.layout.first_patch);
        let in_core = |e: &mut Emitter<'a>| {
            let number = e.sub(item, e.layout.first_patch);
            self.patch(e, number);
            Vec::new()
        };
        e.choose(is_patch, in_core, |e| {
            let is_in_frame = e.is_below(item, e.layout.frame);
            e.when(is_in_frame, |e| self.in_frame(e, item));
            Vec::new()
        });
    }

    fn in_frame(&self, e: &mut Emitter<'a>, item: Value) {
        let point = frame_point(e, item);
        self.single(e, self.frame, &point);
    }

    fn single(&self, e: &mut Emitter<'a>, body: &'a Body, point: &Point) {
        let terms = e.iterate(body, point);
        self.output.take(e, &terms, point.position);
    }

    fn patch(&self, e: &mut Emitter<'a>, number: Value) {
        let patches: Vec<Value> = e.layout.axes.iter().map(|axis| axis.patches).collect();
        let place = e.digits(number, &patches);
        let one_by_one = |e: &mut Emitter<'a>, columns: Value| {
            e.times(columns, |e, column| {
                let point = self.point(e, &place, 0, column);
                self.single(e, self.core, &point);
            });
        };
        match self.patch.columns {
            Columns::Looped => {
                let (last, stretch) = (place.len() - 1, e.layout.stretch);
                let first = e.mul(place[last], stretch);
                let remaining = e.sub(e.layout.axes[last].core_count, first);
                let columns = e.lesser(remaining, stretch);
                one_by_one(e, columns);
            }
            _ if !self.patch.is_jammed() => {
                let zero = e.literal(0u32);
                let point = self.point(e, &place, 0, zero);
                self.single(e, self.core, &point);
            }
            // All its checks come before its effects, so it can start again.
            Columns::Neighbours(count) | Columns::Spread(count) if self.core.has_checks => {
                e.block(|e, done| {
                    e.escaping(Escape::Silently, |e| {
                        self.jam(e, &place, count);
                        e.exit(done);
                    });
                    let columns = e.literal(count);
                    one_by_one(e, columns);
                })
            }
            Columns::Neighbours(count) | Columns::Spread(count) => self.jam(e, &place, count),
        }
    }

    fn jam(&self, e: &mut Emitter<'a>, place: &[Value], columns: u32) {
        let point = |at: u32| {
            let column = e.literal(at % columns);
            self.point(e, place, at / columns, column)
        };
        let points: Vec<Point> = (0..self.patch.rows * columns).map(point).collect();
        for points in points.chunks((columns * self.core.patch.rows_at_once) as usize) {
            for (terms, point) in e.iterate_together(self.core, points).iter().zip(points) {
                self.output.take(e, terms, point.position);
            }
        }
    }

    /// An iteration of the patch that has this place on each axis.
    fn point(&self, e: &mut Emitter, place: &[Value], row: u32, column: Value) -> Point {
        let (mut indices, mut offsets) = (Vec::new(), Vec::new());
        for (depth, (axis, &place)) in e.layout.axes.clone().iter().zip(place).enumerate() {
            let (step, within) = match (e.layout.axes.len() - depth, self.patch.columns) {
                (1, Columns::Neighbours(count)) => (e.literal(count), column),
                (1, Columns::Spread(_)) => (e.literal(1u32), e.mul(column, axis.patches)),
                (1, Columns::Looped) => (e.layout.stretch, column),
                (2, _) => (e.literal(self.patch.rows), e.literal(row)),
                _ => (e.literal(1u32), e.literal(0u32)),
            };
            // In 64 bits it is plain which indices are neighbours.
            let [place, step, within] = [place, step, within].map(|number| e.wide(number));
            let offset = e.mul_add(place, step, within);
            indices.push(e.add(axis.core_start, offset));
            let offset = e.narrow(offset);
            offsets.push(e.add(axis.core_offset, offset));
        }
        Point { indices, ..e.point(&offsets) }
    }
}

/// The frame is a slab for each axis: what lies outside the core on that axis, and inside on all outer ones.
fn frame_point(e: &mut Emitter, item: Value) -> Point {
    let axes = e.layout.axes.clone();
    let (mut slab, mut number, mut first_item) = (e.literal(0u32), item, e.literal(0u32));
    let outside: Vec<Value> = axes.iter().map(|axis| e.sub(axis.count, axis.core_count)).collect();
    for depth in 1..axes.len() {
        let outer = axes[..depth - 1].iter().map(|axis| axis.core_count);
        let inner = axes[depth..].iter().map(|axis| axis.count);
        let size = outer.chain(inner).fold(outside[depth - 1], |size, count| e.mul(size, count));
        first_item = e.add(first_item, size);
        let (is_past, within) = (e.is_at_least(item, first_item), e.sub(item, first_item));
        let depth = e.literal(depth as u32);
        (slab, number) = (e.select(is_past, depth, slab), e.select(is_past, within, number));
    }
    let sides: Vec<[Value; 2]> =
        (0..axes.len() as u64).map(|depth| [e.is_at_least(slab, depth + 1), e.equals(slab, depth)]).collect();
    let radix = |(depth, &[is_outer, is_own]): (usize, &[Value; 2])| {
        let count = e.select(is_own, outside[depth], axes[depth].count);
        e.select(is_outer, axes[depth].core_count, count)
    };
    let radices: Vec<Value> = sides.iter().enumerate().map(radix).collect();
    let mut offsets = e.digits(number, &radices);
    for ((offset, axis), [is_outer, is_own]) in offsets.iter_mut().zip(&axes).zip(sides) {
        let is_after = e.is_at_least(*offset, axis.core_offset);
        let (skips_core, zero) = (e.binary(Binary::And, is_own, is_after), e.literal(0u32));
        let skipped = e.select(skips_core, axis.core_count, zero);
        let skipped = e.select(is_outer, axis.core_offset, skipped);
        *offset = e.add(*offset, skipped);
    }
    e.point(&offsets)
}
