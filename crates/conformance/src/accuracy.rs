//! Runs a math function on a device, and measures its error against the limits in `docs/math.md`.
//!
//! All numbers are `f64` here, which holds every `f32` and every exponent of `powi`.

use std::fmt;
use trefoil_ir::{Binary, Builder, Loc, Math, Module, Op, Result, Scalar, Type};
use trefoil_runtime::{Argument, ArrayRef, Device, Program};

/// One version of a math function.
#[derive(Clone, Copy)]
pub struct Subject {
    /// The function.
    pub function: Math,
    /// `f32` or `f64`.
    pub ty: Scalar,
    /// Whether it is the version of `math=fast`.
    pub fast: bool,
    /// Whether the device has NVIDIA's estimates, which it uses for fast `f32`.
    pub estimates: bool,
}

/// A subject's arguments. A function of one ignores the second.
pub type Point = [f64; 2];

/// A true result, with more bits than an `f64` has.
#[derive(Clone, Copy, Debug)]
pub struct Truth {
    /// The result, rounded towards zero.
    pub truncated: f64,
    /// What that dropped, as a share of its last place.
    pub dropped: f64,
}

impl Truth {
    /// The platform's `f64` result, which is precise enough to judge an `f32`.
    #[inline]
    pub fn of_platform(function: Math, [x, y]: Point) -> Self {
        let truncated = match function {
            Math::Sin => x.sin(),
            Math::Cos => x.cos(),
            Math::Tan => x.tan(),
            Math::Asin => x.asin(),
            Math::Acos => x.acos(),
            Math::Atan => x.atan(),
            Math::Atan2 => x.atan2(y),
            Math::Sinh => x.sinh(),
            Math::Cosh => x.cosh(),
            Math::Tanh => x.tanh(),
            Math::Asinh => x.asinh(),
            Math::Acosh => x.acosh(),
            Math::Atanh => x.atanh(),
            Math::Exp => x.exp(),
            Math::Exp2 => x.exp2(),
            Math::ExpM1 => x.exp_m1(),
            Math::Ln => x.ln(),
            Math::Log2 => x.log2(),
            Math::Log10 => x.log10(),
            Math::Ln1p => x.ln_1p(),
            // Rust's `powi` multiplies, and so is not precise.
            Math::Powf | Math::Powi => x.powf(y),
            Math::Cbrt => x.cbrt(),
            Math::Hypot => x.hypot(y),
            Math::Fmod => x % y,
            Math::Round => x.round(),
        };
        Self { truncated, dropped: 0.0 }
    }
}

impl Subject {
    /// The most [`error`](Self::error) that is allowed at this point.
    pub fn limit(self, [x, y]: Point) -> f64 {
        use Math::*;
        match self.function {
            Fmod | Round => 0.0,
            _ if !self.fast => 2.0,
            _ if self.is_estimated() => self.estimated_limit([x, y]),
            Sinh | Cosh | ExpM1 | Cbrt | Hypot => 2.0,
            Sin | Cos | Tan | Acos | Atan | Atan2 | Exp2 => 4.0,
            Asin | Asinh | Acosh | Atanh | Exp | Ln | Log2 | Ln1p => 6.0,
            Tanh | Log10 => 9.0,
            Powf => 4.0 + 6.0 * Some((y * x.abs().log2()).abs()).filter(|e| e.is_finite()).unwrap_or(0.0),
            Powi => 1.0 + y.abs(),
        }
    }

    fn is_estimated(self) -> bool {
        self.fast && self.estimates && self.ty == Scalar::F32
    }

    /// These follow from the bounds in the PTX ISA.
    fn estimated_limit(self, [x, y]: Point) -> f64 {
        /// Beyond this, a power may be off by whole octaves.
        const MEANINGFUL: f64 = (1 << 22) as f64;
        use Math::*;
        let finite = |term: f64| if term.is_finite() { term.abs() } else { 0.0 };
        match self.function {
            Exp2 => 4.0,
            Exp => 3.0 + 1.25 * finite(x),
            Tanh | Ln | Log2 | Log10 => 9.0,
            Sin | Cos => 16.0,
            Powf => Some(4.0 + 3.0 * finite(y) + 6.0 * finite(y * x.abs().log2()))
                .filter(|&limit| limit <= MEANINGFUL)
                .unwrap_or(f64::MAX),
            // The library's version, in which a division and a root may each be 2 ULP off.
            _ => 4.0 + Self { estimates: false, ..self }.limit([x, y]),
        }
    }

    /// The error of a result in ULP. It is infinite for a wrong NaN, infinity, zero or sign.
    #[inline]
    pub fn error(self, point: Point, result: f64, truth: Truth) -> f64 {
        let is_right = |right| if right { 0.0 } else { f64::INFINITY };
        let (size, true_size) = (result.abs(), truth.truncated.abs());
        let same_sign = result.is_sign_negative() == truth.truncated.is_sign_negative();
        let Limits { epsilon, least_normal, greatest, fast_angles } = self.limits();

        if self.fast {
            let is_subnormal = |x: &f64| *x != 0.0 && x.abs() < least_normal;
            let is_flushed = size == 0.0 && same_sign && true_size < 2.0 * least_normal;
            if is_flushed || point.iter().any(is_subnormal) {
                return 0.0;
            }
            let is_logarithm = matches!(self.function, Math::Ln | Math::Log2 | Math::Log10);
            if self.is_estimated() && is_logarithm && (0.5..2.0).contains(&point[0]) {
                return is_right(!result.is_nan()).max((result - truth.truncated).abs() / (epsilon / 2.0));
            }
            if matches!(self.function, Math::Sin | Math::Cos) && point[0].is_finite() {
                let distance =
                    if point[0].abs() <= fast_angles { (result - truth.truncated).abs() } else { 0.0 };
                return is_right(size <= 1.0).max(distance / (epsilon / 2.0));
            }
        }
        if result.is_nan() || true_size.is_nan() {
            return is_right(result.is_nan() && true_size.is_nan());
        }
        if !same_sign || (true_size == 0.0 && truth.dropped == 0.0) || true_size.is_infinite() {
            return is_right(same_sign && size == true_size);
        }
        if size.is_infinite() && true_size > greatest {
            return 0.0;
        }
        // Infinity counts as the number after the greatest.
        let beyond = if size.is_infinite() { 1.0 } else { 0.0 };
        let octave = f64::from_bits(true_size.to_bits() & f64::INFINITY.to_bits());
        let last_place = octave.max(least_normal) * epsilon;
        ((size.min(greatest) - true_size) / last_place + beyond - truth.dropped).abs()
    }

    /// A program that applies the function to many points.
    pub fn compile(self) -> Result<Evaluator> {
        let mut b = Builder::new(self.function.name(), Loc::default());
        let [points, results] = [false, true].map(|mutable| b.param(Type::Array(Scalar::F64), mutable));
        let bounds = [b.literal(0u64), b.op(Op::Len, &[results])];
        b.parallel(bounds, &[], &[], |b, index| {
            let types = [self.ty, if self.function == Math::Powi { Scalar::I32 } else { self.ty }];
            let first = b.binary_int(Binary::Mul, index, 2);
            let load = |(at, &ty)| {
                let index = b.binary_int(Binary::Add, first, at);
                let argument = b.load(Scalar::F64, points, index);
                b.cast(ty, argument)
            };
            let arguments: Vec<_> = (0..).zip(&types[..self.function.arity()]).map(load).collect();
            b.fast = self.fast;
            let result = b.op(Op::Math(self.function), &arguments);
            b.fast = false;
            let result = b.cast(Scalar::F64, result);
            b.store(results, index, result);
            Vec::new()
        });
        let mut module = Module::default();
        let entry = module.functions.push(b.finish(&[]));
        Program::from_untrusted(&module, entry).map(Evaluator)
    }

    #[inline]
    fn limits(self) -> Limits {
        if self.ty == Scalar::F32 {
            let [epsilon, least_normal, greatest] =
                [f32::EPSILON, f32::MIN_POSITIVE, f32::MAX].map(f64::from);
            Limits { epsilon, least_normal, greatest, fast_angles: 1e5 }
        } else {
            Limits {
                epsilon: f64::EPSILON,
                least_normal: f64::MIN_POSITIVE,
                greatest: f64::MAX,
                fast_angles: 1e12,
            }
        }
    }
}

struct Limits {
    epsilon: f64,
    least_normal: f64,
    greatest: f64,
    /// Up to here, the fast sine and cosine have a small absolute error.
    fast_angles: f64,
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{}{}::{}", if self.fast { "fast " } else { "" }, self.ty, self.function.name()))
    }
}

/// Applies one [`Subject`].
pub struct Evaluator(Program);

impl Evaluator {
    /// The result at each point.
    pub fn run(&self, device: &dyn Device, points: &[Point]) -> Result<Vec<f64>> {
        let mut results = vec![0.0; points.len()];
        let input = ArrayRef::host(bytemuck::cast_slice(points));
        let output = ArrayRef::host_mut(bytemuck::cast_slice_mut(&mut results));
        device.run(&self.0, &mut [input, output].map(Argument::Array))?;
        Ok(results)
    }
}

/// The greatest error so far, and where it was.
#[derive(Clone, Copy, Default)]
pub struct Worst {
    /// In ULP.
    pub error: f64,
    /// The arguments.
    pub point: Point,
}

impl Worst {
    /// The worse of the two, or the first of equals.
    #[inline]
    pub fn or(self, other: Self) -> Self {
        if other.error > self.error { other } else { self }
    }
}
