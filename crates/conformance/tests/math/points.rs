//! Where to test: the hard cases, and seeded samples.

use fastrand::Rng;
use std::f64::consts::{FRAC_1_SQRT_2, FRAC_PI_2, FRAC_PI_4, LN_2, PI, SQRT_2};
use trefoil_conformance::accuracy::Point;
use trefoil_ir::{Constant, Math, Scalar};

/// The hard cases of a function, and that many samples.
pub fn points(function: Math, ty: Scalar, samples: usize) -> Vec<Point> {
    let format = Format::of(ty);
    let mut points = match function {
        Math::Powi => {
            let exponents = [0, 1, 2, 3, 4, 5, 31, 32, 33, 1000, (1 << 24) + 1, i32::MAX].map(f64::from);
            pairs(&format.special_values(), &[&both_signs(exponents)[..], &[i32::MIN.into()]].concat())
        }
        _ if function.arity() == 2 => pairs(&format.special_values(), &format.special_values()),
        _ => pairs(&[format.special_values(), format.edges()].concat(), &[0.0]),
    };
    let mut sampler = Sampler { random: Rng::with_seed(function as u64), format, edges: format.edges() };
    points.extend((0..samples).map(|_| sampler.point(function)));
    points
}

fn pairs(xs: &[f64], ys: &[f64]) -> Vec<Point> {
    xs.iter().flat_map(|&x| ys.iter().map(move |&y| [x, y])).collect()
}

fn both_signs(sizes: impl IntoIterator<Item = f64>) -> Vec<f64> {
    sizes.into_iter().flat_map(|size| [size, -size]).collect()
}

#[derive(Clone, Copy)]
struct Format {
    ty: Scalar,
    /// The bits of the significand.
    precision: f64,
    /// Two to this power overflows.
    range: f64,
}

impl Format {
    fn of(ty: Scalar) -> Self {
        let (precision, range) = if ty == Scalar::F32 { (24.0, 128.0) } else { (53.0, 1024.0) };
        Self { ty, precision, range }
    }

    fn round(self, x: f64) -> f64 {
        Constant::float(self.ty, x).as_float()
    }

    /// The number that many places further from zero.
    fn step(self, x: f64, places: i64) -> f64 {
        Constant::from_bits(self.ty, Constant::float(self.ty, x).bits().wrapping_add_signed(places))
            .as_float()
    }

    fn special_values(self) -> Vec<f64> {
        let (least, greatest) = (self.step(0.0, 1), self.step(f64::INFINITY, -1));
        let greatest_odd = self.precision.exp2() - 1.0;
        let small = [0.0, least, (2.0 - self.range).exp2(), 0.5, self.step(1.0, -1), 1.0, self.step(1.0, 1)];
        let large = [1.5, 2.0, 3.0, 4.0, greatest_odd, greatest, f64::INFINITY, f64::NAN];
        both_signs(small.into_iter().chain(large))
    }

    /// The numbers around those where a result leaves the range, or a method is likely to change.
    fn edges(self) -> Vec<f64> {
        let Self { precision, range, .. } = self;
        let octaves = [0.5, 1.5, precision, range - 2.0, range - 1.0, range, range + 1.0];
        let vanishing = [range + precision - 3.0, range + precision - 2.0];
        let exponents = octaves.into_iter().chain(vanishing).flat_map(|e| [e, e * LN_2]);
        let powers = [2.0 - range, -precision - 1.0, 14.0, 17.0, 28.0, 30.0, precision - 1.0, range - 1.0];
        let plain = [0.25, 0.5, FRAC_1_SQRT_2, 0.75, 1.0, SQRT_2, 2.5, FRAC_PI_4, FRAC_PI_2, PI, 1e22];
        // Of all numbers of each type, these come closest to a multiple of π/2.
        let angles = [16367173.0 * 72f64.exp2(), 6381956970095103.0 * 797f64.exp2()];
        let centres = exponents.chain(powers.map(f64::exp2)).chain(plain).chain(angles);
        both_signs(centres.flat_map(|centre| (-2..=2).map(move |places| self.step(centre, places))))
    }
}

struct Sampler {
    random: Rng,
    format: Format,
    edges: Vec<f64>,
}

impl Sampler {
    fn point(&mut self, function: Math) -> Point {
        let (x, y) = (self.number(), self.number());
        // The logarithm of a power that is neither zero nor infinite, or only just.
        let octaves = self.up_to(self.format.range + self.format.precision);
        let point = match (function, self.random.u8(..3)) {
            _ if function.arity() == 1 => [x, 0.0],
            (Math::Powi, 0) => return [x, ((octaves / x.abs().log2()) as i32).into()],
            (Math::Powi, _) => {
                let n = f64::from(self.random.i32(-40..=40));
                [(octaves / n).exp2().copysign(x), n]
            }
            (Math::Powf, 0) => [x, self.up_to(10.0).round() / 2.0],
            (Math::Powf, 1) => [x.abs(), octaves / x.abs().log2()],
            (_, 0) => [x, x * self.up_to(4.0)],
            _ => [x, y],
        };
        point.map(|x| self.format.round(x))
    }

    fn number(&mut self) -> f64 {
        let Format { ty, precision, range } = self.format;
        let x = match self.random.u8(..8) {
            0 => Constant::from_bits(ty, self.random.u64(..)).as_float(),
            1 => self.up_to(1.0),
            2 => self.up_to(4.0),
            3 => self.up_to(range + precision),
            4 => self.up_to(32.0).exp2(),
            5 => 1.0 + self.up_to(1.0) * (-self.random.f64() * precision).exp2(),
            6 => self.edges[self.random.usize(..self.edges.len())] * (1.0 + self.up_to(1.0).powi(9)),
            _ => (self.random.f64() * 32.0).exp2().round() * FRAC_PI_2,
        };
        self.format.round(if self.random.bool() { x } else { -x })
    }

    /// Evenly in `-size..size`.
    fn up_to(&mut self, size: f64) -> f64 {
        (self.random.f64() * 2.0 - 1.0) * size
    }
}
