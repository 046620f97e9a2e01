//! The two float formats, so that one definition can serve both.

use trefoil_ir::Scalar;

/// The layout of `f32` or `f64`.
#[derive(Clone, Copy)]
pub struct Format {
    /// The type.
    pub float: Scalar,
    /// The signed integer type of the same size.
    pub int: Scalar,
    /// The stored bits of the significand.
    pub fraction_bits: i64,
    /// The stored exponent of 1, which is also the greatest true exponent.
    pub bias: i64,
}

impl Format {
    pub fn of(float: Scalar) -> Self {
        match float {
            Scalar::F32 => Self { float, int: Scalar::I32, fraction_bits: 23, bias: 127 },
            Scalar::F64 => Self { float, int: Scalar::I64, fraction_bits: 52, bias: 1023 },
            _ => panic!("the math library has no functions on {float}"),
        }
    }

    pub fn as_wide_as(int: Scalar) -> Self {
        Self::of(if int.bytes() == 4 { Scalar::F32 } else { Scalar::F64 })
    }

    pub fn is_single(self) -> bool {
        self.float == Scalar::F32
    }

    pub fn width(self) -> i64 {
        self.float.bits().into()
    }

    /// The bits of the significand, with the implied one.
    pub fn precision(self) -> i64 {
        self.fraction_bits + 1
    }

    pub fn fraction_mask(self) -> i64 {
        (1 << self.fraction_bits) - 1
    }

    pub fn sign_mask(self) -> i64 {
        -1 << (self.width() - 1)
    }

    /// The least normal number.
    pub fn min_normal(self) -> f64 {
        two_to(1 - self.bias)
    }

    /// The representation of `value`, rounded to this format.
    pub fn bits_of(self, value: f64) -> i64 {
        trefoil_ir::Constant::float(self.float, value).bits() as i64
    }
}

/// `2^exponent`, which must be a normal `f64`.
pub fn two_to(exponent: i64) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

/// A list of constants for each format: a polynomial's coefficients, or the parts of a sum.
pub struct Numbers {
    pub single: &'static [f32],
    pub double: &'static [f64],
}

impl Numbers {
    pub fn get(&self, format: Format) -> Vec<f64> {
        if format.is_single() {
            self.single.iter().map(|&number| number.into()).collect()
        } else {
            self.double.into()
        }
    }
}
