//! The methods of `Math`, `Float` and `Double` on floats.

use super::{Demands, Number, integers::order};
use trefoil_ir::{Binary, Constant, Math, Op, Scalar, Unary};

/// The function of the math library that a method of `Math` is.
pub(super) fn inexact(name: &str) -> Option<Math> {
    use Math::*;
    match name {
        "log" => Some(Ln),
        "log1p" => Some(Ln1p),
        "expm1" => Some(ExpM1),
        "pow" => Some(Powf),
        _ => [
            Sin, Cos, Tan, Asin, Acos, Atan, Atan2, Sinh, Cosh, Tanh, Asinh, Acosh, Atanh, Exp, Log10, Cbrt,
            Hypot,
        ]
        .into_iter()
        .find(|function| function.name() == name),
    }
}

/// The layout of a float type.
#[derive(Clone, Copy)]
struct Format {
    float: Scalar,
    int: Scalar,
    /// The bits after the point.
    fraction: i64,
    bias: i64,
}

impl Format {
    fn of(float: Scalar) -> Self {
        let (int, fraction, bias) =
            if float == Scalar::F32 { (Scalar::I32, 23, 127) } else { (Scalar::I64, 52, 1023) };
        Self { float, int, fraction, bias }
    }

    /// The bits, with all NaNs as one.
    fn canonical_bits(self, a: Number) -> Number {
        let nan = (2 * self.bias + 1) << self.fraction | 1 << (self.fraction - 1);
        (!a.is_nan()).select(a.bitcast(self.int), nan)
    }

    /// The exponent without its bias, in the integer type of the same size.
    fn exponent(self, a: Number) -> Number {
        (a.abs().bitcast(self.int) >> self.fraction) - self.bias
    }

    /// Two to a power at which it is a normal number.
    fn power_of_two(self, exponent: Number) -> Number {
        ((exponent.cast(self.int) + self.bias) << self.fraction).bitcast(self.float)
    }

    fn next_up(self, a: Number) -> Number {
        let bits = a.eq(0.0).select(a.like(0), a).bitcast(self.int);
        a.lt(f64::INFINITY)
            .select((bits + (bits >> (i64::from(self.int.bits()) - 1) | 1)).bitcast(self.float), a)
    }
}

pub(super) fn method<'a>(
    name: &str,
    arguments: &[Number<'a>],
    result: Scalar,
    demands: &mut Demands,
) -> Option<Number<'a>> {
    let ty = arguments[0].ty();
    match (name, arguments) {
        ("intBitsToFloat" | "longBitsToDouble", &[a]) => return Some(a.bitcast(result)),
        ("float16ToFloat", &[a]) => return Some(from_half(a)),
        _ if !ty.is_float() => return None,
        _ => {}
    }
    let format = Format::of(ty);
    Some(match (name, arguments) {
        ("abs", &[a]) => a.abs(),
        ("sqrt", &[a]) => a.unary(Unary::Sqrt),
        ("floor", &[a]) => a.unary(Unary::Floor),
        ("ceil", &[a]) => a.unary(Unary::Ceil),
        ("rint", &[a]) => a.unary(Unary::RoundEven),
        ("round", &[a]) => {
            let floor = a.unary(Unary::Floor);
            (a - floor).ge(0.5).select(floor + 1.0, floor).cast(format.int)
        }
        ("min", &[a, b]) => a.min(b),
        ("max", &[a, b]) => a.max(b),
        ("sum", &[a, b]) => a + b,
        ("fma", &[a, b, c]) => a.op(Op::Fma, &[b, c]),
        ("copySign", &[a, b]) => a.binary(Binary::CopySign, b.is_nan().select(b.like(1), b)),
        ("signum", &[a]) => a.abs().gt(0.0).select(a.like(1).binary(Binary::CopySign, a), a),
        ("clamp", &[a, low, high]) => {
            const WRONG: &str = "IllegalArgumentException";
            demands.add(!low.is_nan(), WRONG, &["min is NaN"], &[]);
            demands.add(!high.is_nan(), WRONG, &["max is NaN"], &[]);
            demands.add(compare(format, low, high).le(0), WRONG, &["", " > ", ""], &[low, high]);
            a.max(low).min(high)
        }
        ("toRadians", &[a]) => a * 0.017_453_292_519_943_295,
        ("toDegrees", &[a]) => a * 57.295_779_513_082_32,
        ("IEEEremainder", &[a, b]) => nearest_remainder(a, b),

        ("isNaN", &[a]) => a.is_nan(),
        ("isInfinite", &[a]) => a.abs().eq(f64::INFINITY),
        ("isFinite", &[a]) => a.abs().lt(f64::INFINITY),
        ("compare", &[a, b]) => compare(format, a, b),
        ("floatToRawIntBits" | "doubleToRawLongBits", &[a]) => a.bitcast(format.int),
        ("floatToIntBits" | "doubleToLongBits", &[a]) => format.canonical_bits(a),
        ("hashCode", &[a]) => {
            let bits = format.canonical_bits(a);
            if ty == Scalar::F64 { (bits ^ bits.shift_down(32)).cast(Scalar::I32) } else { bits }
        }
        ("floatToFloat16", &[a]) => to_half(a),

        ("getExponent", &[a]) => format.exponent(a).cast(Scalar::I32),
        ("nextUp", &[a]) => format.next_up(a),
        ("nextDown", &[a]) => -format.next_up(-a),
        ("nextAfter", &[a, direction]) => {
            let (wide, near) = (a.cast(Scalar::F64), direction.cast(ty));
            let stays = wide.eq(direction).select(near, a + near);
            wide.lt(direction)
                .select(format.next_up(a), wide.gt(direction).select(-format.next_up(-a), stays))
        }
        ("ulp", &[a]) => {
            let exponent = format.exponent(a).max(1 - format.bias) - format.fraction;
            let subnormal =
                (exponent.like(1) << (exponent + (format.bias + format.fraction - 1))).bitcast(ty);
            a.abs()
                .lt(f64::INFINITY)
                .select(exponent.gt(-format.bias).select(format.power_of_two(exponent), subnormal), a.abs())
        }
        ("scalb", &[a, scale]) => scaled(a, scale),
        _ => return None,
    })
}

/// The total order, with -0 below +0 and NaN above all.
fn compare<'a>(format: Format, a: Number<'a>, b: Number<'a>) -> Number<'a> {
    let [a, b] = [a, b].map(|number| {
        let bits = format.canonical_bits(number);
        bits ^ (bits >> (i64::from(format.int.bits()) - 1)).shift_down(1)
    });
    order(a, b)
}

/// `a * 2^scale`, rounded once.
fn scaled<'a>(a: Number<'a>, scale: Number<'a>) -> Number<'a> {
    let double = Format::of(Scalar::F64);
    if a.ty() == Scalar::F32 {
        return (a.cast(Scalar::F64) * double.power_of_two(scale.max(-300).min(300))).cast(Scalar::F32);
    }
    // The odd part comes first. After a product that rounds, a full step leaves nothing.
    const STEP: i64 = 512;
    let scale = scale.max(-5 * STEP).min(5 * STEP);
    let (steps, full) =
        ((scale / STEP).abs(), double.power_of_two(scale.lt(0).select(scale.like((-STEP).into()), STEP)));
    (0..5).fold(a * double.power_of_two(scale % STEP), |product, step| {
        steps.gt(step).select(product * full, product)
    })
}

/// What is left of `a` after the nearest multiple of `b`, of two the even one.
fn nearest_remainder<'a>(a: Number<'a>, b: Number<'a>) -> Number<'a> {
    let divisor = b.abs();
    // If the double of the divisor overflows, the remainder is `a` itself, as it should be.
    let rest = a.math(Math::Fmod, &[divisor + divisor]).abs();
    let is_tiny = divisor.lt(2.0 * f64::MIN_POSITIVE);
    let halves =
        |rest: Number<'a>| [is_tiny.select(rest + rest, rest), is_tiny.select(divisor, divisor * 0.5)];
    let ([first, half], once) = (halves(rest), rest - divisor);
    let rest = first.gt(half).select(halves(once)[0].ge(half).select(once - divisor, once), rest);
    a.bitcast(Scalar::I64).lt(0).select(-rest, rest)
}

fn from_half(half: Number) -> Number {
    let bits = half.cast(Scalar::I32);
    let moved = (bits & 0x7fff) << 13;
    let finite = moved.bitcast(Scalar::F32) * 2f64.powi(112);
    let magnitude = (bits & 0x7c00).eq(0x7c00).select((moved | 0x7f80_0000).bitcast(Scalar::F32), finite);
    bits.lt(0).select(-magnitude, magnitude)
}

fn to_half(a: Number) -> Number {
    let (bits, magnitude) = (a.bitcast(Scalar::I32), a.abs().bitcast(Scalar::I32));
    let normal = (magnitude - (112 << 23) + 0xfff + (magnitude >> 13 & 1)) >> 13;
    let subnormal = (a.abs() * 2f64.powi(24)).unary(Unary::RoundEven).cast(Scalar::I32);
    let finite = a.abs().lt(2f64.powi(-14)).select(subnormal, normal.min(0x7c00));
    let half = a.is_nan().select(a.literal(Constant::from(0x7e00i32)), finite);
    (half | bits >> 16 & 0x8000).cast(Scalar::I16)
}
