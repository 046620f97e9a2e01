//! Turns a loop over a flat index, which its body takes apart by `/` and `%`, into rows and columns.
//!
//! The divisions go away, and lanes along a row can load whole vectors.

use crate::reduce;
use trefoil_ir::{
    Binary, Compare, Function, Inst, Op, Reducer, Rewrite, Rewriter, Scalar, Unary, Value, Values,
};

/// Rows that are known to be shorter would leave most lanes idle.
const MIN_WIDTH: i128 = 16;

/// Splits innermost parallel loops from 0. The function must be simplified. Simplify afterwards.
pub fn unflatten(f: &Function) -> Function {
    Unflattener { rewriter: Rewriter::new(f), current: None }.run()
}

struct Unflattener<'a> {
    rewriter: Rewriter<'a>,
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
    if (rounds && !data.fast)
        || f.int_constant(data.operands[0]) != Some(0)
        || f.contains(body, Op::is_parallel)
    {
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
        match &old[inst].op {
            Op::Parallel(reducers) => match width_of(old, inst) {
                Some(width) => self.nest(inst, reducers, width),
                None => self.copy(inst),
            },
            _ => self.copy(inst),
        }
    }
}

impl Unflattener<'_> {
    fn nest(&mut self, inst: Inst, reducers: &[Reducer], width: Width) {
        let old = self.rewriter.old;
        let (data, body) = (&old[inst], old[inst].regions[0]);
        let (operands, ty) = (self.rewriter.values(&data.operands), old.scalar(data.operands[0]));
        let divisor = match width {
            Width::Constant(width) => self.rewriter.new.int(ty, width),
            Width::Value(width) => self.rewriter.value(width),
        };
        let new = &mut self.rewriter.new;
        // Dividing by 0 gives what dividing by 1 does. A negative divisor negates the quotient.
        let magnitude = if ty.is_signed() { new.unary(Unary::Abs, divisor) } else { divisor };
        let magnitude = new.cast(ty.unsigned(), magnitude);
        let magnitude = new.cast(Scalar::U64, magnitude);
        let length = new.binary_int(Binary::Max, magnitude, 1);
        let (zero, count) = (operands[0], new.trip_count([operands[0], operands[1]]));
        let rows = new.divide_up(count, length);
        let rows = new.cast(ty, rows);

        let row = new.begin(&[ty.into()])[0];
        let nth = new.cast(Scalar::U64, row);
        let [first, end] = new.nth_chunk(zero, count, length, nth);
        let columns = new.binary(Binary::Sub, end, first);
        let (is_negative, negated) = (new.compare_int(Compare::Lt, divisor, 0), new.unary(Unary::Neg, row));
        let quotient = new.select(is_negative, negated, row);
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
