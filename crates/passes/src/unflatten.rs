//! Turns a loop over a flat index, which its body takes apart by `/` and `%`, into rows and columns.
//!
//! The divisions go away, and lanes along a row can load whole vectors.

use crate::{ahead_of, reduce, simplify};
use trefoil_ir::{
    Binary, Builder, Compare, Function, Inst, Op, Reducer, Rewrite, Rewriter, Scalar, Unary, Value, Values,
};

/// Rows that are known to be shorter would leave most lanes idle.
const MIN_WIDTH: i128 = 16;

/// Splits innermost parallel loops from 0. The function must be simplified. Simplify afterwards.
pub fn unflatten(f: &Function) -> Function {
    Unflattener { rewriter: Rewriter::new(f), in_whole_rows: None, current: None }.run()
}

/// A [nest](crate::iteration) in which a flat axis has become two, for arguments that give whole rows.
pub struct Rectangle {
    /// Takes the nest's parameters, and returns whether the rows are whole, and long enough.
    pub fits: Function,
    /// Does what the old nest does, where that holds.
    pub nest: Function,
}

impl Rectangle {
    /// Splits the innermost of a simplified nest's axes that is flat, if one is.
    pub fn new(nest: &Function, axes: &[Inst]) -> Option<Self> {
        let is_fixed = |width: &Width| match *width {
            Width::Constant(_) => true,
            Width::Value(width) => !nest.is_defined_in(width, nest[axes[0]].regions[0]),
        };
        let with_width = |&axis: &Inst| Some((axis, width_of(nest, axis).filter(is_fixed)?));
        let (flat, width) = axes.iter().rev().find_map(with_width)?;

        let mut ahead = ahead_of(nest, axes[0]);
        let count = ahead.value(nest[flat].operands[1]);
        let width = width.value(&mut ahead, nest.scalar(nest[flat].operands[1]));
        let mut b = ahead.new;
        let rest = b.binary(Binary::Rem, count, width);
        let (is_whole, is_long) =
            (b.compare_int(Compare::Eq, rest, 0), b.compare_int(Compare::Ge, width, MIN_WIDTH));
        let fits = b.binary(Binary::And, is_whole, is_long);
        let mut unflattener =
            Unflattener { rewriter: Rewriter::new(nest), in_whole_rows: Some(flat), current: None };
        Some(Self { fits: b.finish(&[fits]), nest: simplify(&unflattener.run()) })
    }
}

struct Unflattener<'a> {
    rewriter: Rewriter<'a>,
    /// The only loop to split, if its count is known to be a multiple of a positive width.
    in_whole_rows: Option<Inst>,
    current: Option<Position>,
}

/// The old index and width, and the new values of their quotient and remainder.
#[derive(Clone, Copy)]
struct Position {
    index: Value,
    width: Width,
    quotient: Value,
    remainder: Value,
}

#[derive(Clone, Copy, PartialEq)]
enum Width {
    Constant(i128),
    Value(Value),
}

impl Width {
    fn value(self, rewriter: &mut Rewriter, ty: Scalar) -> Value {
        match self {
            Self::Constant(width) => rewriter.new.int(ty, width),
            Self::Value(width) => rewriter.value(width),
        }
    }
}

/// The width that an instruction divides the index by, and whether it gives the quotient.
fn division(f: &Function, inst: Inst, index: Value) -> Option<(Width, bool)> {
    let (&Op::Binary(op), &[dividend, by]) = (&f[inst].op, &f[inst].operands[..]) else { return None };
    let width = match (op, f.int_constant(by)) {
        _ if dividend != index || f.is_defined_in(by, f.region_of(index)) => return None,
        (Binary::Div | Binary::Rem, constant) => constant.map_or(Width::Value(by), Width::Constant),
        (Binary::Shr, Some(count)) if (0..i128::from(f.scalar(by).bits()) - 1).contains(&count) => {
            Width::Constant(1 << count)
        }
        (Binary::And, Some(mask)) if (mask + 1).count_ones() == 1 => Width::Constant(mask + 1),
        _ => return None,
    };
    let is_useful =
        !matches!(width, Width::Constant(width) if width < MIN_WIDTH || width > f.scalar(index).max_int());
    is_useful.then_some((width, matches!(op, Binary::Div | Binary::Shr)))
}

/// The width of a loop that uses its row, and either its column or a costly division.
fn width_of(f: &Function, parallel: Inst) -> Option<Width> {
    let (data, body) = (&f[parallel], f[parallel].regions[0]);
    let rounds = f.has_rounding_reduction(data);
    if (rounds && !data.fast) || f.int_constant(data.operands[0]) != Some(0) {
        return None;
    }
    let divisions: Vec<_> = f.walk(body).filter_map(|inst| division(f, inst, f[body].params[0])).collect();
    let &(width, _) = divisions.iter().find(|&&(_, is_quotient)| is_quotient)?;
    (matches!(width, Width::Value(_)) || divisions.contains(&(width, false))).then_some(width)
}

impl<'a> Rewrite<'a> for Unflattener<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.rewriter
    }

    fn inst(&mut self, inst: Inst) {
        let old = self.rewriter.old;
        if let Some(position) = self.current
            && let Some((width, is_quotient)) = division(old, inst, position.index)
            && width == position.width
        {
            let value = if is_quotient { position.quotient } else { position.remainder };
            return self.rewriter.bind(old[inst].results[0], value);
        }
        let is_innermost = || !old.contains(old[inst].regions[0], Op::is_parallel);
        match &old[inst].op {
            Op::Parallel(reducers) if self.in_whole_rows.map_or_else(is_innermost, |flat| flat == inst) => {
                match width_of(old, inst) {
                    Some(width) => self.nest(inst, reducers, width),
                    None => self.copy(inst),
                }
            }
            _ => self.copy(inst),
        }
    }
}

impl Unflattener<'_> {
    fn nest(&mut self, inst: Inst, reducers: &[Reducer], width: Width) {
        let old = self.rewriter.old;
        let (data, body) = (&old[inst], old[inst].regions[0]);
        let (operands, ty) = (self.rewriter.values(&data.operands), old.scalar(data.operands[0]));
        let (zero, divisor) = (operands[0], width.value(&mut self.rewriter, ty));
        let new = &mut self.rewriter.new;
        let begin_row = if self.in_whole_rows.is_some() { begin_whole_row } else { begin_any_row };
        let Row { rows, first, columns, quotient } = begin_row(new, [zero, operands[1]], divisor);
        let neutral = Reducer::positions(reducers)
            .flat_map(|(reducer, at)| reduce::neutral(new, reducer, &operands[2..][at]));
        let inner_operands: Values = [zero, columns].into_iter().chain(neutral).collect();

        let remainder = new.begin(&[ty.into()])[0];
        let index = new.binary(Binary::Add, first, remainder);
        self.current = Some(Position { index: old[body].params[0], width, quotient, remainder });
        let terms = self.splice(body, &[index]);
        self.current = None;
        self.rewriter.imitate(inst);
        let new = &mut self.rewriter.new;
        let inner = new.end(&terms);
        let terms = new.push(data.op.clone(), &inner_operands, &[inner]);
        let outer = new.end(&terms);
        let results = new.push(data.op.clone(), &[&[zero, rows], &operands[2..]].concat(), &[outer]);
        self.rewriter.bind_all(&data.results, &results);
    }
}

/// The body of a loop over rows, which has been begun.
struct Row {
    /// How many there are.
    rows: Value,
    /// The flat index of its first column.
    first: Value,
    columns: Value,
    quotient: Value,
}

fn begin_whole_row(b: &mut Builder, [_, end]: [Value; 2], divisor: Value) -> Row {
    let rows = b.binary(Binary::Div, end, divisor);
    let row = b.begin(&[b.ty(end)])[0];
    Row { rows, first: b.binary(Binary::Mul, row, divisor), columns: divisor, quotient: row }
}

fn begin_any_row(b: &mut Builder, [zero, end]: [Value; 2], divisor: Value) -> Row {
    let ty = b.scalar(end);
    // Dividing by 0 gives what dividing by 1 does. A negative divisor negates the quotient.
    let magnitude = if ty.is_signed() { b.unary(Unary::Abs, divisor) } else { divisor };
    let magnitude = b.cast(ty.unsigned(), magnitude);
    let magnitude = b.cast(Scalar::U64, magnitude);
    let length = b.binary_int(Binary::Max, magnitude, 1);
    let count = b.trip_count([zero, end]);
    let rows = b.divide_up(count, length);
    let rows = b.cast(ty, rows);

    let row = b.begin(&[ty.into()])[0];
    let nth = b.cast(Scalar::U64, row);
    let [first, end] = b.nth_chunk(zero, count, length, nth);
    let columns = b.binary(Binary::Sub, end, first);
    let (is_negative, negated) = (b.compare_int(Compare::Lt, divisor, 0), b.unary(Unary::Neg, row));
    Row { rows, first, columns, quotient: b.select(is_negative, negated, row) }
}
