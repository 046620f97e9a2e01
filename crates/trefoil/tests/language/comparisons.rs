//! A comparison is the derived one or a kernel's, whichever rustc chooses, or else is refused.
#![allow(clippy::derive_ord_xor_partial_ord, reason = "such types must be refused")]

use crate::refused::assert_refused;
use std::{cmp::Ordering, ops::*};
use trefoil::{Value, kernel};

#[kernel]
fn equal<T: Copy + PartialEq>(a: T, b: T) -> bool {
    a == b
}

#[kernel]
fn less<T: Copy + PartialOrd>(a: T, b: T) -> bool {
    a.lt(&b)
}

#[kernel]
fn greatest<T: Copy + Ord>(x: &[T]) -> Option<T> {
    x.iter().copied().max()
}

#[test]
fn derives_in_any_order_and_place() {
    #[derive(Value, Ord, PartialOrd, Eq, core::cmp::PartialEq, Debug, Copy, Clone)]
    struct First(u8, i8);

    #[derive(PartialEq, Eq)]
    /// Text, with a `#[derive(..)]` in it.
    #[repr(C)] // é
    #[derive(Clone, Copy, Debug, /* é */ trefoil::Value)]
    #[cfg_attr(test, derive(PartialOrd))]
    #[derive(Ord)]
    struct Apart(u8, i8);

    macro_rules! value {
        ($(#[$attribute:meta])* $name:ident) => {
            $(#[$attribute])*
            #[derive(Clone, Copy, Debug, PartialEq, Value)]
            struct $name(u8, i8);
        };
    }
    value!(
        #[derive(Eq, PartialOrd, Ord)]
        Made
    );

    #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Value)]
    #[repr(u64)]
    enum Far {
        Near = 1,
        Away = u64::MAX,
    }

    #[kernel]
    fn all(a: First, b: Apart, c: Made, far: Far) -> (First, Ordering, Made, [bool; 3]) {
        let order = b.cmp(&Apart(1, 1));
        (a.max(First(1, 3)), order, c.clamp(Made(0, 0), Made(1, 1)), [a == a, less(b, b), Far::Near < far])
    }
    agree!(all(First(1, 2), Apart(1, 2), Made(1, 2), Far::Away));
}

#[test]
fn those_by_hand_that_differ_for_few_values() {
    // #[derive(PartialEq, PartialOrd)]
    #[derive(Clone, Copy, Value)]
    struct Angle(u32);

    impl PartialEq for Angle {
        fn eq(&self, other: &Self) -> bool {
            self.0 % 360 == other.0 % 360
        }
    }

    impl PartialOrd for Angle {
        fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
            (self.0 % 360).partial_cmp(&(other.0 % 360))
        }
    }
    assert_refused(equal::ir::<Angle>(), "`PartialEq` that is not derived", "a == b");
    assert_refused(less::ir::<Option<[Angle; 2]>>(), "`PartialOrd` that is not derived", "a.lt(&b)");

    macro_rules! counter {
        ($name:ident) => {
            #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Value)]
            struct $name(u32);
        };
    }
    counter!(Hour);

    impl Ord for Hour {
        fn cmp(&self, other: &Self) -> Ordering {
            (self.0 % 24).cmp(&(other.0 % 24))
        }
    }
    agree!(less(Hour(1), Hour(24)));
    assert_refused(greatest::ir::<Hour>(), "`Ord` that is not derived", ".max()");
}

#[test]
fn a_pattern_calls_no_comparison() {
    #[derive(Clone, Copy, Value)]
    enum Answer {
        Yes,
        No,
    }

    impl PartialEq for Answer {
        fn eq(&self, _: &Self) -> bool {
            true
        }
    }

    #[kernel]
    fn is_yes(answer: Answer) -> bool {
        matches!(answer, Answer::Yes)
    }
    agree!(is_yes(Answer::No));
}

#[test]
fn the_type_on_the_right_chooses_the_impl() {
    #[derive(Clone, Copy, PartialEq, Value)]
    struct Yards([u32; 1]);

    #[derive(Clone, Copy, PartialEq, Value)]
    struct Feet([u32; 1]);

    impl PartialEq<Feet> for Yards {
        fn eq(&self, other: &Feet) -> bool {
            self.0[0] * 3 == other.0[0]
        }
    }

    #[kernel]
    impl PartialEq<Yards> for Feet {
        fn eq(&self, other: &Yards) -> bool {
            self.0[0] == other.0[0] * 3
        }
    }

    #[kernel]
    impl Index<usize> for Feet {
        type Output = u32;

        fn index(&self, at: usize) -> &u32 {
            &self.0[at]
        }
    }

    impl Index<u8> for Feet {
        type Output = u32;

        fn index(&self, _: u8) -> &u32 {
            &9
        }
    }

    impl IndexMut<usize> for Feet {
        fn index_mut(&mut self, _: usize) -> &mut u32 {
            &mut self.0[0]
        }
    }

    #[kernel]
    fn known(a: Feet, b: Yards) -> (bool, bool, u32) {
        (a == b, a == a, a[0_usize])
    }
    agree!(known(Feet([3]), Yards([1])));

    #[kernel]
    fn plain(a: Yards, b: Feet) -> bool {
        a == b
    }
    assert_refused(plain::ir(), "`PartialEq` that is not derived", "a == b");

    #[kernel]
    fn reads(a: Feet) -> u32 {
        a[0_u8]
    }
    assert_refused(reads::ir(), "this `Index`", "a[0_u8]");

    #[kernel]
    fn writes(a: &mut Feet) {
        a[1_usize] = 2;
    }
    assert_refused(writes::ir(), "this `IndexMut`", "a[1_usize]");
}

#[test]
fn kernel_methods_named_like_those_of_derived_traits() {
    #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Value)]
    struct Cell(u8, u8);

    #[kernel]
    impl Cell {
        fn min(self, other: Self) -> Self {
            Self(self.0.min(other.0), self.1.min(other.1))
        }

        fn max(&self, other: &Self) -> Self {
            Self(self.0.max(other.0), self.1.max(other.1))
        }

        fn eq(&self, other: &Self) -> bool {
            self.0 < other.0
        }
    }

    #[kernel]
    fn choose(a: Cell, b: Cell) -> ([Cell; 4], [bool; 3]) {
        let (p, q) = (&a, &b);
        ([a.min(b), *p.min(q), a.max(b), p.max(q)], [a == b, a.eq(q), [p].iter().any(|r| r.eq(&q))])
    }
    agree!(choose(Cell(1, 5), Cell(2, 3)));
}

#[test]
fn a_path_to_the_function_of_another_trait() {
    trait Pick: Copy {
        fn min(first: Self, _: Self) -> Self {
            first
        }
    }

    impl Pick for f32 {}

    #[kernel]
    fn picks<T: Pick>(a: T, b: T) -> T {
        T::min(a, b)
    }
    assert_refused(picks::ir::<f32>(), "the plain function `min`", "T::min(a, b)");
}
