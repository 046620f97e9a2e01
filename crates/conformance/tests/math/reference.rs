//! True results, from libraries that share nothing with ours.

use dashu_float::{FBig, round::mode::Zero};
use trefoil_conformance::accuracy::{Point, Truth};
use trefoil_ir::{Math, Scalar};

type Real = FBig<Zero>;

const BITS: usize = 96;

pub fn truth(function: Math, ty: Scalar, point: Point) -> Truth {
    let platform = Truth::of_platform(function, point);
    let is_ordinary = |x: f64| x.is_finite() && x != 0.0;
    // Rust's formulas for these two can overflow on the way.
    let overflowed = matches!(function, Math::Asinh | Math::Acosh) && platform.truncated.is_infinite();
    let needs_more_bits = ty == Scalar::F64
        && point[..function.arity()].iter().all(|&x| is_ordinary(x))
        && (is_ordinary(platform.truncated) || overflowed);
    needs_more_bits.then(|| precise(function, point)).flatten().map_or(platform, split)
}

/// `None` where the platform's result is exact.
fn precise(function: Math, point: Point) -> Option<Real> {
    let [x, y] = point.map(real);
    Some(match function {
        Math::Sin => x.sin(),
        Math::Cos => x.cos(),
        Math::Tan => x.tan(),
        Math::Asin => x.asin(),
        Math::Acos => x.acos(),
        Math::Atan => x.atan(),
        Math::Atan2 => x.atan2(&y),
        Math::Sinh => x.sinh(),
        Math::Cosh => x.cosh(),
        Math::Tanh => x.tanh(),
        Math::Asinh => x.asinh(),
        Math::Acosh => x.acosh(),
        Math::Atanh => x.atanh(),
        Math::Exp => x.exp(),
        Math::Exp2 => power([2.0, point[0]]),
        Math::ExpM1 => x.exp_m1(),
        Math::Ln => x.ln(),
        Math::Log2 => x.log2(),
        Math::Log10 => x.log10(),
        Math::Ln1p => x.ln_1p(),
        Math::Powf | Math::Powi => power(point),
        Math::Cbrt => x.nth_root(3),
        Math::Hypot => x.hypot(&y),
        Math::Fmod | Math::Round => return None,
    })
}

/// The library's own `powf` can take minutes to round correctly. A negative `x` comes with a whole `y`.
fn power([x, y]: Point) -> Real {
    let size = (real(x.abs()).ln() * real(y)).exp();
    if x < 0.0 && y % 2.0 != 0.0 { -size } else { size }
}

fn real(x: f64) -> Real {
    Real::try_from(x).expect("the number is finite").with_precision(BITS).value()
}

fn split(exact: Real) -> Truth {
    let truncated = exact.to_f64().value();
    let size = truncated.abs();
    let last_place = if size == f64::MAX { size - size.next_down() } else { size.next_up() - size };
    let dropped = ((exact - real(truncated)) / real(last_place)).to_f64().value().abs();
    assert!(dropped < 1.0, "{truncated:e} is not the truncated result");
    Truth { truncated, dropped }
}
