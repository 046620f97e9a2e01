//! The methods of `Math` and of the boxes on integers, characters and truth values.

use super::{Demands, Number};
use trefoil_ir::{Binary, Scalar, Unary};

pub(super) fn method<'a>(
    name: &str,
    arguments: &[Number<'a>],
    result: Scalar,
    demands: &mut Demands,
) -> Option<Number<'a>> {
    // Those that take a `long` and an `int` widen it.
    let ty = arguments[0].ty();
    if ty == Scalar::Bool {
        return truth(name, arguments);
    }
    let widen =
        |n: &Number<'a>| if name == "unsignedMultiplyExact" { n.unsigned().cast(ty) } else { n.cast(ty) };
    let widened: Vec<Number> = arguments.iter().map(widen).collect();
    let number = match name.strip_suffix("Exact") {
        Some(name) => exact(name, &widened, demands),
        None => arithmetic(name, &widened, demands).or_else(|| bits(name, &widened)),
    };
    Some(number.filter(|_| result.is_int())?.cast(result))
}

fn truth<'a>(name: &str, arguments: &[Number<'a>]) -> Option<Number<'a>> {
    Some(match (name, arguments) {
        ("logicalAnd", &[a, b]) => a & b,
        ("logicalOr", &[a, b]) => a | b,
        ("logicalXor", &[a, b]) => a ^ b,
        ("compare", &[a, b]) => a.cast(Scalar::I32) - b.cast(Scalar::I32),
        ("hashCode", &[a]) => a.select(a.literal(1231), 1237),
        _ => return None,
    })
}

/// -1, 0 or 1.
pub(super) fn order<'a>(a: Number<'a>, b: Number<'a>) -> Number<'a> {
    a.gt(b).cast(Scalar::I32) - a.lt(b).cast(Scalar::I32)
}

fn arithmetic<'a>(name: &str, arguments: &[Number<'a>], demands: &mut Demands) -> Option<Number<'a>> {
    let is_narrow = arguments[0].ty().bits() < 32;
    Some(match (name, arguments) {
        ("abs", &[a]) => a.abs(),
        ("signum", &[a]) => order(a, a.like(0)),
        ("min", &[a, b]) => a.min(b),
        ("max", &[a, b]) => a.max(b),
        ("sum", &[a, b]) => a + b,
        ("clamp", &[a, low, high]) => {
            demands.add(low.le(high), "IllegalArgumentException", &["", " > ", ""], &[low, high]);
            a.max(low).min(high)
        }
        ("compare", &[a, b]) if is_narrow => a.cast(Scalar::I32) - b.cast(Scalar::I32),
        ("compare", &[a, b]) => order(a, b),
        ("compareUnsigned", &[a, b]) if is_narrow => {
            a.unsigned().cast(Scalar::I32) - b.unsigned().cast(Scalar::I32)
        }
        ("compareUnsigned", &[a, b]) => order(a.unsigned(), b.unsigned()),
        ("toUnsignedInt" | "toUnsignedLong", &[a]) => a.unsigned(),
        ("hashCode", &[a]) if a.ty() == Scalar::I64 => a ^ a.shift_down(32),
        ("hashCode", &[a]) => a,
        ("multiplyFull", &[a, b]) => a.cast(Scalar::I64) * b.cast(Scalar::I64),
        ("multiplyHigh", &[a, b]) => a.binary(Binary::MulHigh, b),
        ("unsignedMultiplyHigh", &[a, b]) => a.unsigned().binary(Binary::MulHigh, b.unsigned()),
        (_, &[a, b]) => {
            let is_inexact = || (a % b).ne(0);
            let (rounds_down, rounds_up) = (|| is_inexact() & (a ^ b).lt(0), || is_inexact() & (a ^ b).ge(0));
            let quotient = match name {
                "divide" => a / b,
                "divideUnsigned" => a.unsigned() / b.unsigned(),
                "remainderUnsigned" => a.unsigned() % b.unsigned(),
                "floorDiv" => a / b - rounds_down().cast(a.ty()),
                "ceilDiv" => a / b + rounds_up().cast(a.ty()),
                "floorMod" => rounds_down().select(a % b + b, a % b),
                "ceilMod" => rounds_up().select(a % b - b, a % b),
                _ => return None,
            };
            demands.arithmetic(b.ne(0), "/ by zero");
            quotient
        }
        _ => return None,
    })
}

/// The product, and whether it fits.
fn product<'a>(a: Number<'a>, b: Number<'a>) -> [Number<'a>; 2] {
    let (low, high) = (a * b, a.binary(Binary::MulHigh, b));
    [low, if a.ty().is_signed() { high.eq(low >> i64::from(a.ty().bits() - 1)) } else { high.eq(0) }]
}

fn power<'a>(base: Number<'a>, exponent: Number<'a>) -> [Number<'a>; 2] {
    exponent.fold(31, [base.like(1), base.literal(true)], |step, [power, fits]| {
        let [square, square_fits] = product(power, power);
        let [next, next_fits] =
            product(square, (exponent >> (step.like(30) - step) & 1).ne(0).select(base, 1));
        [next, fits & square_fits & next_fits]
    })
}

/// The methods whose names end in `Exact`.
fn exact<'a>(name: &str, arguments: &[Number<'a>], demands: &mut Demands) -> Option<Number<'a>> {
    let ty = arguments[0].ty();
    let (least, is_long) = (arguments[0].like(ty.min_int()), ty == Scalar::I64);
    let mut message = if is_long { "long overflow" } else { "integer overflow" };
    let [result, fits] = match (name, arguments) {
        ("add", &[a, b]) => [a + b, ((a ^ (a + b)) & (b ^ (a + b))).ge(0)],
        ("subtract", &[a, b]) => [a - b, ((a ^ b) & (a ^ (a - b))).ge(0)],
        ("multiply", &[a, b]) => product(a, b),
        ("increment", &[a]) => [a + 1, a.ne(!least)],
        ("decrement", &[a]) => [a - 1, a.ne(least)],
        ("negate", &[a]) => [-a, a.ne(least)],
        ("toInt", &[a]) => {
            message = "integer overflow";
            [a, a.cast(Scalar::I32).cast(ty).eq(a)]
        }
        ("abs", &[a]) => {
            message = match is_long {
                true => "Overflow to represent absolute value of Long.MIN_VALUE",
                false => "Overflow to represent absolute value of Integer.MIN_VALUE",
            };
            [a.abs(), a.ne(least)]
        }
        ("divide" | "floorDiv" | "ceilDiv", &[a, b]) => {
            [arithmetic(name, arguments, demands)?, a.ne(least) | b.ne(-1)]
        }
        ("pow" | "unsignedPow" | "unsignedMultiply", &[a, b]) => {
            if name != "pow" {
                message = if is_long { "unsigned long overflow" } else { "unsigned integer overflow" };
            }
            if name == "unsignedMultiply" {
                product(a.unsigned(), b.unsigned())
            } else {
                demands.arithmetic(b.ge(0), "negative exponent");
                power(if name == "pow" { a } else { a.unsigned() }, b)
            }
        }
        _ => return None,
    };
    demands.arithmetic(fits, message);
    Some(result)
}

fn bits<'a>(name: &str, arguments: &[Number<'a>]) -> Option<Number<'a>> {
    let width = arguments[0].ty().bits();
    // Exchanges neighbouring groups of bits, from groups of the given size up to halves.
    let mirrored = |a: Number<'a>, least: u32| {
        (least.ilog2()..width.ilog2()).fold(a.unsigned(), |a, level| {
            let (size, mask) = (1i64 << level, a.like((u64::MAX / ((1u64 << (1 << level)) + 1)).into()));
            (a & mask) << size | (a >> size) & mask
        })
    };
    Some(match (name, arguments) {
        ("bitCount", &[a]) => a.unary(Unary::CountOnes),
        ("numberOfLeadingZeros", &[a]) => a.unary(Unary::LeadingZeros),
        ("numberOfTrailingZeros", &[a]) => a.unary(Unary::TrailingZeros),
        ("highestOneBit", &[a]) => a & a.like(a.ty().min_int()).shift_down(a.unary(Unary::LeadingZeros)),
        ("lowestOneBit", &[a]) => a & -a,
        ("rotateLeft", &[a, count]) => a << count | a.shift_down(-count),
        ("rotateRight", &[a, count]) => a.shift_down(count) | a << -count,
        ("reverse", &[a]) => mirrored(a, 1),
        ("reverseBytes", &[a]) => mirrored(a, 8),
        ("compress" | "expand", &[a, mask]) => {
            let [result, _] = a.fold(width, [a.like(0); 2], |place, [result, taken]| {
                let (from, to) = if name == "compress" { (place, taken) } else { (taken, place) };
                let is_set = mask >> place & 1;
                [result | (a >> from & is_set) << to, taken + is_set]
            });
            result
        }
        _ => return None,
    })
}
