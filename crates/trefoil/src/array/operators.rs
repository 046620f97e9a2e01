//! Rust's operators on arrays, references to them and scalars. An array has those that its elements have.

use super::{Array, Element};
use crate::Int;
use std::ops::*;
use trefoil_array::{Expr, Function};
use trefoil_ir::{Binary, Unary};

impl<T: Element> Array<T> {
    #[track_caller]
    fn unary(&self, op: Unary) -> Self {
        self.then(|expr, origin| Expr::apply(origin, Function::Unary(op), &[expr]))
    }

    #[track_caller]
    fn binary(&self, op: Binary, other: &Self) -> Self {
        Self::from_all([&self.expr, &other.expr], |both, origin| {
            Expr::apply(origin, Function::Binary(op), both)
        })
    }
}

macro_rules! unary {
    ($($trait:ident $method:ident for $array:ty;)*) => {$(
        impl<T: Element + $trait> $trait for $array {
            type Output = Array<T>;

            #[track_caller]
            fn $method(self) -> Array<T> {
                self.unary(Unary::$trait)
            }
        }
    )*};
}

unary! {
    Neg neg for Array<T>;
    Neg neg for &Array<T>;
    Not not for Array<T>;
    Not not for &Array<T>;
}

macro_rules! binary {
    ($($op:ident: $trait:ident $method:ident, $assign:ident $assign_method:ident, $bound:ident $scalars:tt;)*) => {$(
        binary!(@array $op $trait $method $bound Array<T>);
        binary!(@array $op $trait $method $bound &Array<T>);
        binary!(@scalars $op $trait $method $scalars);

        impl<T: Element + $bound, R: Into<Array<T>>> $assign<R> for Array<T> {
            #[track_caller]
            fn $assign_method(&mut self, other: R) {
                *self = self.binary(Binary::$op, &other.into());
            }
        }
    )*};
    (@array $op:ident $trait:ident $method:ident $bound:ident $array:ty) => {
        impl<T: Element + $bound, R: Into<Array<T>>> $trait<R> for $array {
            type Output = Array<T>;

            #[track_caller]
            fn $method(self, other: R) -> Array<T> {
                self.binary(Binary::$op, &other.into())
            }
        }
    };
    (@scalars $op:ident $trait:ident $method:ident [$($other:ident)*]) => {
        binary!(@each $op $trait $method i8 i16 i32 i64 isize u8 u16 u32 u64 usize $($other)*);
    };
    (@each $op:ident $trait:ident $method:ident $($scalar:ident)*) => {$(
        binary!(@scalar $op $trait $method $scalar Array<$scalar>);
        binary!(@scalar $op $trait $method $scalar &Array<$scalar>);
    )*};
    (@scalar $op:ident $trait:ident $method:ident $scalar:ident $array:ty) => {
        impl $trait<$array> for $scalar {
            type Output = Array<$scalar>;

            #[track_caller]
            fn $method(self, array: $array) -> Array<$scalar> {
                Array::from(self).binary(Binary::$op, &array)
            }
        }
    };
}

binary! {
    Add: Add add, AddAssign add_assign, Add [f32 f64];
    Sub: Sub sub, SubAssign sub_assign, Sub [f32 f64];
    Mul: Mul mul, MulAssign mul_assign, Mul [f32 f64];
    Div: Div div, DivAssign div_assign, Div [f32 f64];
    Rem: Rem rem, RemAssign rem_assign, Rem [f32 f64];
    And: BitAnd bitand, BitAndAssign bitand_assign, BitAnd [bool];
    Or: BitOr bitor, BitOrAssign bitor_assign, BitOr [bool];
    Xor: BitXor bitxor, BitXorAssign bitxor_assign, BitXor [bool];
    Shl: Shl shl, ShlAssign shl_assign, Int [];
    Shr: Shr shr, ShrAssign shr_assign, Int [];
}
