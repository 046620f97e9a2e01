//! Constants and the contents of arrays.

use super::dice::Dice;
use trefoil_ir::{Constant, Scalar};

/// A kind of contents.
#[derive(Clone, Copy, PartialEq)]
pub enum Flavour {
    /// Integers of any size, and finite floats whose sums round.
    Plain,
    /// Whole numbers near zero, whose sums are exact.
    Small,
    /// Plain values among those at which operations have special cases.
    Edgy,
    /// Few distinct values, among them both zeros and NaN.
    Tied,
    /// Factors whose long products neither vanish nor overflow.
    Factor,
}

impl Dice {
    pub fn flavour(&mut self) -> Flavour {
        use Flavour::*;
        self.pick(&[Plain, Plain, Small, Small, Edgy, Edgy, Edgy, Tied])
    }

    pub fn constant(&mut self, ty: Scalar, flavour: Flavour) -> Constant {
        match flavour {
            _ if ty == Scalar::Bool => self.percent(50).into(),
            Flavour::Small => Constant::int(ty, self.between(if ty.min_int() < 0 { -6 } else { 0 }, 12)),
            Flavour::Edgy if self.percent(50) => self.edge(ty),
            Flavour::Tied if ty.is_float() => {
                Constant::float(ty, self.pick(&[-1.0, -1.0, -0.0, 0.0, 2.0, 2.0, f64::NAN]))
            }
            Flavour::Tied => Constant::int(ty, self.between(-1, 2)),
            Flavour::Factor if ty.is_float() => Constant::float(ty, 1.0 + self.fraction() / 64.0),
            Flavour::Factor => Constant::from_bits(ty, self.bits() | 1),
            _ if ty.is_float() => Constant::float(ty, self.fraction() * self.pick(&[0.01, 1.0, 4.0, 300.0])),
            _ => Constant::from_bits(ty, self.bits()),
        }
    }

    pub fn elements(&mut self, ty: Scalar, len: i128, flavour: Flavour) -> Vec<Constant> {
        (0..len).map(|_| self.constant(ty, flavour)).collect()
    }

    /// A number between -1 and 1.
    fn fraction(&mut self) -> f64 {
        self.bits() as i64 as f64 / i64::MAX as f64
    }

    fn edge(&mut self, ty: Scalar) -> Constant {
        if !ty.is_float() {
            let bits = i128::from(ty.bits());
            let power = 1 << self.between(1, bits - 1);
            let near = self.pick(&[0, 0, 0, ty.min_int(), ty.max_int(), bits, power, -power]);
            return Constant::int(ty, near + self.pick(&[-1, 0, 0, 1]));
        }
        let [tiny, normal, huge] = match ty {
            Scalar::F32 => [f32::from_bits(1), f32::MIN_POSITIVE, f32::MAX].map(f64::from),
            _ => [f64::from_bits(1), f64::MIN_POSITIVE, f64::MAX],
        };
        // Where casts saturate, and where floats stop having a fraction.
        let power = (1u128 << self.pick(&[7, 8, 15, 16, 23, 24, 31, 32, 52, 53, 63, 64])) as f64;
        let special = [0.0, 0.0, f64::INFINITY, f64::NAN, tiny, normal, huge];
        let magnitude = if self.percent(50) {
            Constant::float(ty, self.pick(&special))
        } else {
            let round = Constant::float(ty, self.pick(&[0.5, 1.0, 1.5, 2.0, 2.5, power, power, power]));
            Constant::from_bits(ty, round.bits().wrapping_add_signed(self.pick(&[-1, 0, 0, 1])))
        };
        Constant::from_bits(ty, magnitude.bits() | u64::from(self.percent(40)) << (ty.bits() - 1))
    }
}
