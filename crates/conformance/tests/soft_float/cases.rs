//! Operands that are hard for floats: all combinations of special values, and then seeded random ones.

use fastrand::Rng;
use trefoil_ir::{Constant, Scalar};

pub struct Cases {
    ty: Scalar,
    arity: usize,
    specials: Vec<u64>,
    made: usize,
    random: Rng,
}

impl Cases {
    pub fn new(ty: Scalar, arity: usize) -> Self {
        let sign = 1 << (ty.bits() - 1);
        let mut specials = vec![0, 1, 2, sign - 1];
        if ty.is_float() {
            let [one, half, infinity] = [1.0, 0.5, f64::INFINITY].map(|x| Constant::float(ty, x).bits());
            specials.extend(
                [one - half, half, one, infinity].iter().flat_map(|&bits| [bits - 1, bits, bits + 1]),
            );
        }
        specials.extend(specials.clone().iter().map(|bits| bits | sign));
        Self { ty, arity, specials, made: 0, random: Rng::with_seed(u64::from(ty.bits()) + arity as u64) }
    }

    pub fn next_row(&mut self) -> [u64; 3] {
        let (nth, count) = (self.made, self.specials.len());
        self.made += 1;
        if nth < count.pow(self.arity as u32) {
            return [nth, nth / count, nth / count / count].map(|digit| self.specials[digit % count]);
        }
        if !self.ty.is_float() {
            return [
                self.pattern(self.ty.bits()) >> self.random.u32(..self.ty.bits())
                    ^ self.pattern(1).wrapping_neg(),
                0,
                0,
            ];
        }
        let a = self.float();
        let b = if self.random.bool() { self.near(a) } else { self.float() };
        let value = |bits| Constant::from_bits(self.ty, bits).as_float();
        let product = Constant::float(self.ty, value(a) * value(b)).bits();
        [a, b, if self.random.u8(..4) > 0 { self.near(product) } else { self.float() }]
    }

    fn fraction_bits(&self) -> u32 {
        if self.ty == Scalar::F32 { 23 } else { 52 }
    }

    /// Its exponent is any, or near one at which products, quotients or casts change their kind.
    fn float(&mut self) -> u64 {
        let (fraction, greatest) =
            (self.fraction_bits(), (1_i64 << (self.ty.bits() - 1 - self.fraction_bits())) - 1);
        let bias = greatest / 2;
        let centres = [
            0,
            0,
            bias / 2,
            bias - 140,
            bias,
            bias,
            bias + 30,
            bias + 60,
            bias + 127,
            bias * 3 / 2,
            greatest,
        ];
        let exponent = match self.random.u8(..4) {
            0 => self.random.i64(0..=greatest),
            _ => self.random.choice(centres).unwrap() + (self.random.i64(-32..32) >> self.random.u32(..6)),
        };
        let bits =
            self.pattern(fraction) >> (self.random.u32(..fraction) * u32::from(self.random.u8(..4) == 0));
        self.pattern(1) << (self.ty.bits() - 1) | (exponent.clamp(0, greatest) as u64) << fraction | bits
    }

    /// A number that cancels this one, or overlaps some of its bits.
    fn near(&mut self, bits: u64) -> u64 {
        let fraction = self.fraction_bits();
        let (changed, reach) = (self.random.u32(..=fraction), 2 * i64::from(fraction) + 8);
        let octaves =
            if self.random.bool() { self.random.i64(-reach..reach) >> self.random.u32(..6) } else { 0 };
        (bits ^ self.pattern(changed) ^ self.pattern(1) << (self.ty.bits() - 1))
            .wrapping_add_signed(octaves << fraction)
    }

    /// So many bits: random ones, or a few long runs, which make ties and long carries.
    fn pattern(&mut self, count: u32) -> u64 {
        let runs =
            (0..self.random.u8(1..5)).fold(0, |bits, _| bits ^ u64::MAX << self.random.u32(..=count.min(63)));
        let bits = if self.random.u8(..3) == 0 { self.random.u64(..) } else { runs };
        bits & ((1_u128 << count) - 1) as u64
    }
}
