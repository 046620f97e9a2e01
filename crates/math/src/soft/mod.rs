//! Soft float: the IR's operations on floats, as integer arithmetic with the same results.
//!
//! The definitions have no branch, so each is a pipeline in a circuit. Their masks say how wide each value is.

mod arithmetic;
mod convert;
mod long;
mod order;
mod parts;

use crate::expr::{self, Expr};
use parts::Float;
use trefoil_ir::{Binary, Function, Op, Scalar, Unary};

/// The definition of an operation whose first operand has the type `ty`, if it computes with floats.
///
/// It takes and returns what the operation does, but only casts the bits of floats. Math functions are
/// [defined](crate::definition) by these operations, and have none.
pub fn soft_float(op: &Op, ty: Scalar) -> Option<Function> {
    let (name, arity) = match *op {
        Op::Cast(to) if to != ty && (to.is_float() || ty.is_float()) => (to.name(), 1),
        _ if !ty.is_float() => return None,
        Op::Unary(op) => (op.name(), 1),
        Op::Binary(op) => (op.name(), 2),
        Op::Compare(op) => (op.name(), 2),
        Op::Fma => ("fma", 3),
        _ => return None,
    };
    let module = expr::module(format!("{name}.{ty}.soft"), &vec![ty; arity], |operands| body(op, operands));
    module.functions.into_iter().next().map(|(_, function)| function)
}

fn body<'a>(op: &Op, operands: &[Expr<'a>]) -> Expr<'a> {
    if let (&Op::Cast(to), true) = (op, operands[0].ty().is_int()) {
        return convert::from_integer(operands[0], to);
    }
    let floats: Vec<Float> = operands.iter().map(|&operand| Float::new(operand)).collect();
    let (a, b) = (floats[0], floats[floats.len().min(2) - 1]);
    match *op {
        Op::Cast(to) if to.is_int() => convert::to_integer(a, to),
        Op::Cast(to) => convert::to_other_format(a, to),
        Op::Unary(Unary::Neg) => a.with_sign(!a.is_negative),
        Op::Unary(Unary::Abs) => a.magnitude.float(),
        Op::Unary(Unary::Sqrt) => arithmetic::square_root(a),
        Op::Unary(rounding) => convert::to_whole_number(a, rounding),
        Op::Binary(Binary::Add) => arithmetic::add(a, b),
        Op::Binary(Binary::Sub) => arithmetic::add(a, Float { is_negative: !b.is_negative, ..b }),
        Op::Binary(Binary::Mul) => arithmetic::multiply(a, b),
        Op::Binary(Binary::Div) => arithmetic::divide(a, b),
        Op::Binary(Binary::CopySign) => a.with_sign(b.is_negative),
        Op::Binary(extreme) => order::extreme(extreme, a, b),
        Op::Compare(compare) => order::compare(compare, a, b),
        _ => arithmetic::multiply_add(a, b, floats[2]),
    }
}
