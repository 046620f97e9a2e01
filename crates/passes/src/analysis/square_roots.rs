//! Products such as `s * s.sqrt()`, whose reciprocal a processor can estimate.

use trefoil_ir::{Binary, Function, Op, Unary, Value};

/// The highest power of a square root that a product is searched for.
const MAX_ROOTS: u32 = 6;

/// `(s, n)`, if a value is `sqrt(s)` to the power `n`, and is made by `fast` instructions.
pub fn power_of_root(f: &Function, product: Value) -> Option<(Value, u32)> {
    let square = radicand(f, product, MAX_ROOTS)?;
    Some((square, roots(f, product, square, MAX_ROOTS)?))
}

fn fast_expression(f: &Function, value: Value) -> Option<(&Op, &[Value])> {
    f.expression(value).filter(|_| f.producer(value).is_some_and(|inst| inst.fast))
}

/// What stands under a square root among the factors of a product.
fn radicand(f: &Function, product: Value, depth: u32) -> Option<Value> {
    match fast_expression(f, product)? {
        (Op::Unary(Unary::Sqrt), &[square]) => Some(square),
        (Op::Binary(Binary::Mul), factors) if depth > 0 => {
            factors.iter().find_map(|&factor| radicand(f, factor, depth - 1))
        }
        _ => None,
    }
}

/// The power of `sqrt(square)` that a product is, if it is one up to `most`.
fn roots(f: &Function, product: Value, square: Value, most: u32) -> Option<u32> {
    let count = match fast_expression(f, product) {
        _ if product == square => 2,
        Some((Op::Unary(Unary::Sqrt), &[x])) if x == square => 1,
        Some((Op::Binary(Binary::Mul), &[a, b])) if most > 1 => {
            roots(f, a, square, most - 1)? + roots(f, b, square, most - 1)?
        }
        _ => return None,
    };
    (count <= most).then_some(count)
}
