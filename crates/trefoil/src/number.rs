//! The traits for kernels that are generic over numbers.

use crate::{
    __private::{Builtin, Number},
    Element,
};
use std::{
    fmt::{Debug, Display},
    hash::Hash,
    iter::{Product, Sum},
    ops::*,
};

/// Declares a trait, and implements it for each type by that type's own methods and constants.
macro_rules! number_trait {
    ($(#[$doc:meta])* $name:ident: [$($bounds:tt)*] for $($ty:ident)*; $constants:tt $methods:tt) => {
        number_trait!(@declare $(#[$doc])* $name [$($bounds)*] $constants $methods
            {from_f32 to_f32 __kernel_from_f32 __kernel_to_f32 f32,
             from_f64 to_f64 __kernel_from_f64 __kernel_to_f64 f64,
             from_i32 to_i32 __kernel_from_i32 __kernel_to_i32 i32,
             from_i64 to_i64 __kernel_from_i64 __kernel_to_i64 i64,
             from_u32 to_u32 __kernel_from_u32 __kernel_to_u32 u32,
             from_u64 to_u64 __kernel_from_u64 __kernel_to_u64 u64,
             from_usize to_usize __kernel_from_usize __kernel_to_usize usize}
            $($ty)*);
    };
    (@declare $(#[$doc:meta])* $name:ident [$($bounds:tt)*] $constants:tt $methods:tt $conversions:tt $($ty:ident)*) => {
        $(#[$doc])*
        pub trait $name:
            Element + Number + Default + Debug + Display + PartialOrd + Sum + Product
            + for<'a> Sum<&'a Self> + for<'a> Product<&'a Self>
            + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self> + Rem<Output = Self>
            + for<'a> Add<&'a Self, Output = Self> + for<'a> Sub<&'a Self, Output = Self>
            + for<'a> Mul<&'a Self, Output = Self> + for<'a> Div<&'a Self, Output = Self>
            + for<'a> AddAssign<&'a Self> + for<'a> SubAssign<&'a Self> + for<'a> MulAssign<&'a Self>
            + for<'a> Rem<&'a Self, Output = Self> + for<'a> DivAssign<&'a Self> + for<'a> RemAssign<&'a Self>
            + AddAssign + SubAssign + MulAssign + DivAssign + RemAssign
            + $($bounds)*
        {
            /// 0.
            const ZERO: Self;
            /// 1.
            const ONE: Self;
            number_trait!(@items $constants $methods $conversions);
        }
        $(impl $name for $ty {
            const ZERO: Self = 0 as $ty;
            const ONE: Self = 1 as $ty;
            number_trait!(@bodies $ty $constants $methods $conversions);
        })*
    };
    (@items {$($constant:ident: $constant_type:ty = $($value:ident)::+;)*}
        {$($($method:ident)* : $params:tt -> $result:ty;)*}
        {$($from:ident $to:ident $from_twin:ident $to_twin:ident $other:ty),*}) => {
        $(#[doc = concat!("The type's `", stringify!($constant), "`.")] const $constant: $constant_type;)*
        $($(number_trait!(@signature $method $params $result);)*)*
        $(
            /// `value as Self`.
            fn $from(value: $other) -> Self;
            #[doc = concat!("`self as ", stringify!($other), "`.")]
            fn $to(self) -> $other;

            // Kernels find the casts by these twins, which another trait's methods of the same names lack.
            #[doc(hidden)]
            fn $from_twin(value: $other) -> (Self, Builtin) {
                (Self::$from(value), Builtin)
            }
            #[doc(hidden)]
            fn $to_twin(self) -> ($other, Builtin) {
                (self.$to(), Builtin)
            }
        )*
    };
    (@signature $method:ident ($($param:ident: $ty:ty),*) $result:ty) => {
        #[doc = concat!("The type's own `", stringify!($method), "`.")]
        #[must_use]
        fn $method(self, $($param: $ty),*) -> $result;
    };
    (@bodies $own:ident {$($constant:ident: $constant_type:ty = $($value:ident)::+;)*}
        {$($($method:ident)* : $params:tt -> $result:ty;)*}
        {$($from:ident $to:ident $from_twin:ident $to_twin:ident $other:ty),*}) => {
        $(const $constant: $constant_type = number_trait!(@constant $own $($value)*);)*
        $($(number_trait!(@body $own $method $params $result);)*)*
        $(
            #[inline]
            fn $from(value: $other) -> Self {
                value as Self
            }

            #[inline]
            fn $to(self) -> $other {
                self as $other
            }
        )*
    };
    (@constant $own:ident consts $name:ident) => { std::$own::consts::$name };
    (@constant $own:ident $name:ident) => { $own::$name };
    (@body $own:ident $method:ident ($($param:ident: $ty:ty),*) $result:ty) => {
        #[inline]
        fn $method(self, $($param: $ty),*) -> $result {
            <$own>::$method(self, $($param),*)
        }
    };
}

number_trait! {
    /// `f32` or `f64`, for generic kernels.
    ///
    /// ```
    /// use trefoil::{Device, Float, kernel, parallel};
    ///
    /// #[kernel]
    /// fn mean<T: Float>(x: &[T]) -> T {
    ///     parallel(x).sum::<T>() / T::from_usize(x.len())
    /// }
    ///
    /// assert_eq!(mean::run::<f64>(&Device::open("interp")?, &[1.0, 2.0])?, 1.5);
    /// # Ok::<(), trefoil::Error>(())
    /// ```
    Float: [Neg<Output = Self> + From<f32> + From<i8> + From<u8> + From<i16> + From<u16> + Into<f64>] for f32 f64;
    {
        MIN: Self = MIN;
        MAX: Self = MAX;
        MIN_POSITIVE: Self = MIN_POSITIVE;
        EPSILON: Self = EPSILON;
        INFINITY: Self = INFINITY;
        NEG_INFINITY: Self = NEG_INFINITY;
        NAN: Self = NAN;
        PI: Self = consts::PI;
        TAU: Self = consts::TAU;
        E: Self = consts::E;
    }
    {
        abs signum sqrt cbrt recip floor ceil trunc round round_ties_even fract to_degrees to_radians
        exp exp2 exp_m1 ln ln_1p log2 log10 sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh: () -> Self;
        is_nan is_finite is_infinite is_normal is_sign_positive is_sign_negative: () -> bool;
        min max copysign powf log hypot atan2 rem_euclid div_euclid: (other: Self) -> Self;
        powi: (exponent: i32) -> Self;
        sin_cos: () -> (Self, Self);
        mul_add: (factor: Self, term: Self) -> Self;
        clamp: (low: Self, high: Self) -> Self;
    }
}

number_trait! {
    /// An integer type of up to 64 bits, for generic kernels. `min`, `max` and `clamp` come from [`Ord`].
    Int: [
        Ord + Hash + From<bool> + Not<Output = Self> + BitAnd<Output = Self> + BitOr<Output = Self>
        + BitXor<Output = Self> + Shl<u32, Output = Self> + Shr<u32, Output = Self>
        + BitAndAssign + BitOrAssign + BitXorAssign + ShlAssign<u32> + ShrAssign<u32>
    ] for i8 i16 i32 i64 isize u8 u16 u32 u64 usize;
    {
        MIN: Self = MIN;
        MAX: Self = MAX;
        BITS: u32 = BITS;
    }
    {
        wrapping_neg swap_bytes reverse_bits isqrt: () -> Self;
        count_ones count_zeros leading_zeros trailing_zeros ilog2: () -> u32;
        wrapping_add wrapping_sub wrapping_mul wrapping_div wrapping_rem saturating_add saturating_sub
        saturating_mul rem_euclid div_euclid: (other: Self) -> Self;
        checked_add checked_sub checked_mul checked_div checked_rem: (other: Self) -> Option<Self>;
        overflowing_add overflowing_sub overflowing_mul: (other: Self) -> (Self, bool);
        pow wrapping_pow wrapping_shl wrapping_shr rotate_left rotate_right: (count: u32) -> Self;
    }
}
