//! The loops of reductions and scans.

use super::Lowering;
use crate::{
    Reduction,
    graph::{Op, Order},
    plan::{Extent, Place, Region, Scope},
};
use trefoil_ir::{Binary, Builder, Compare, Constant, Reducer, Scalar, Unary, Value};

impl Lowering<'_, '_> {
    /// Writes a loop of reductions, and notes the result of each.
    pub(super) fn reductions(&mut self, scope: Scope) {
        let Region::Reduction { order, block, .. } = *self.plan.names.region(scope) else {
            unreachable!("a reduction's input stands in its loop")
        };
        let members = self.plan.reductions[&scope].clone();
        let block = block.map(|block| self.index(block));
        let bounds = self.bounds(members[0].0, block);

        let counter = self.b.begin(&[Scalar::U64.into()])[0];
        self.counters.insert((scope, 0), counter);
        let (mut reducers, mut initial, mut terms) = (Vec::new(), Vec::new(), Vec::new());
        for (step, place) in &members {
            let Op::Reduce(_, reduction, _) = self.outline.steps[*step].op else {
                unreachable!("it reduces")
            };
            let element = self.operand(*step, place, 0);
            let b = &mut self.b;
            let ty = b.scalar(element);
            if let Some(fold) = reduction.fold(ty) {
                reducers.push(Reducer::Fold(fold));
                // The sum of nothing is +0. A block is never empty, and a scan must end it on the same bits.
                let is_total = reduction == Reduction::Sum && order != Order::Blocks;
                initial.push(if is_total { b.int(ty, 0) } else { b.identity(fold, ty) });
                terms.push(element);
            } else {
                let key = merit(b, element, reduction);
                reducers.push(Reducer::Best { beats: Compare::Gt, payloads: 1 });
                initial.extend([b.literal(false), b.int(b.scalar(key), b.scalar(key).min_int()), bounds[0]]);
                terms.extend([b.literal(true), key, counter]);
            }
        }
        let op = match order {
            Order::Tree => trefoil_ir::Op::Parallel(reducers.clone()),
            Order::Sequence | Order::Blocks => {
                terms = carry(&mut self.b, &reducers, &terms);
                trefoil_ir::Op::For
            }
        };
        let body = self.b.end(&terms);
        let results = self.b.push(op, &[&bounds[..], &initial].concat(), &[body]);
        for (member, (_, positions)) in members.into_iter().zip(Reducer::positions(&reducers)) {
            self.elements.insert(member, results[positions.end - 1]);
        }
    }

    pub(super) fn scan(&mut self, at: usize, lines: &Place) {
        let step = &self.outline.steps[at];
        let Op::Scan(axis, reduction) = step.op else { unreachable!("it scans") };
        let (fold, earlier) = (reduction.fold(step.ty).expect("it folds"), step.inputs.get(1));
        let mut shape = self.plan.extents.shape(self.outline, earlier.copied().unwrap_or(at));
        if earlier.is_none() {
            shape[axis] = Extent::UNIT;
        }
        self.each_index(lines.scope, &shape, |this| {
            let block = earlier.map(|_| this.index(lines.indices[axis]));
            let (bounds, earlier) = (this.bounds(at, block), earlier.map(|_| this.operand(at, lines, 1)));
            let (place, nothing) = (this.operand_place(at, lines, 0), this.b.identity(fold, step.ty));

            let params = this.b.begin(&[Scalar::U64.into(), step.ty.into()]);
            this.counters.insert((place.scope, 0), params[0]);
            let element = this.operand(at, lines, 0);
            let running = this.b.binary(fold, params[1], element);
            let result = earlier.map_or(running, |earlier| this.b.binary(fold, earlier, running));
            this.store(at, &place, result);
            let again = this.b.literal(true);
            let body = this.b.end(&[again, running]);
            this.b.push(trefoil_ir::Op::For, &[bounds[0], bounds[1], nothing], &[body]);
        });
    }

    /// The whole of a step's axis, or one block of it.
    fn bounds(&mut self, step: usize, block: Option<Value>) -> [Value; 2] {
        let extent = self.input_extent(step);
        let Some(block) = block else { return [self.b.literal(0_u64), extent] };
        let length = self.number(step, 0);
        let start = self.b.binary(Binary::Mul, block, length);
        let end = self.b.binary(Binary::Add, start, length);
        [start, self.b.binary(Binary::Min, end, extent)]
    }
}

/// Makes the open region a `For` loop's body, which combines the terms with carried values. Returns its yields.
fn carry(b: &mut Builder, reducers: &[Reducer], terms: &[Value]) -> Vec<Value> {
    let body = *b.open_regions().last().expect("the body is open");
    let mut yields = vec![b.literal(true)];
    for (reducer, positions) in Reducer::positions(reducers) {
        let terms = &terms[positions];
        let carried: Vec<Value> = terms.iter().map(|&term| b.region_param(body, b.ty(term))).collect();
        match reducer {
            Reducer::Fold(fold) => yields.push(b.binary(fold, carried[0], terms[0])),
            Reducer::Best { beats, .. } => {
                let wins = b.compare(beats, terms[1], carried[1]);
                yields.extend(terms.iter().zip(carried).map(|(&term, best)| b.select(wins, term, best)));
            }
        }
    }
    yields
}

/// An integer that is greatest for the element which the reduction seeks. A NaN beats all, and zeros tie.
fn merit(b: &mut Builder, element: Value, reduction: Reduction) -> Value {
    let (ty, seeks_least) = (b.scalar(element), reduction == Reduction::ArgMin);
    if !ty.is_float() {
        let number = if ty == Scalar::Bool { b.cast(Scalar::U8, element) } else { element };
        return if seeks_least { b.unary(Unary::Not, number) } else { number };
    }
    let int = if ty == Scalar::F32 { Scalar::I32 } else { Scalar::I64 };
    let bits = b.op(trefoil_ir::Op::Bitcast(int), &[element]);
    let (magnitude, is_negative) =
        (b.binary_int(Binary::And, bits, int.max_int()), b.compare_int(Compare::Lt, bits, 0));
    let negated = b.unary(Unary::Neg, magnitude);
    let ordered = if seeks_least {
        b.select(is_negative, magnitude, negated)
    } else {
        b.select(is_negative, negated, magnitude)
    };
    let infinity = Constant::float(ty, f64::INFINITY).bits();
    let (is_nan, greatest) =
        (b.compare_int(Compare::Gt, magnitude, infinity.into()), b.int(int, int.max_int()));
    b.select(is_nan, greatest, ordered)
}
