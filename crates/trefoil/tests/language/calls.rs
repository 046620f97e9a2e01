//! How a call finds its callee.

use crate::harness::floats;
use trefoil::{kernel, parallel as in_any_order};

mod library {
    pub mod inner {
        const SECRET: f32 = 3.0;

        #[trefoil::kernel]
        fn private(x: f32) -> f32 {
            x * SECRET
        }

        #[trefoil::kernel]
        pub fn triple(x: f32) -> f32 {
            self::private(x)
        }
    }

    /// Not what `std::cmp::max` does.
    #[trefoil::kernel]
    pub fn max(a: i32, b: i32) -> i32 {
        a + b
    }
}

#[test]
fn paths_imports_and_renames() {
    use library::inner::triple as thrice;

    #[kernel]
    fn apply(x: &mut [f32]) {
        use crate::calls::library::inner::*;
        for v in in_any_order(&mut *x) {
            *v = thrice(*v) + library::inner::triple(1.0);
        }
        x[0] = trefoil::parallel(0..4).map(|i| i as f32).map(triple).sum();
    }
    agree!(apply(&mut x); x = floats(5));
}

#[test]
fn a_kernel_may_have_the_name_of_a_standard_function() {
    use library::max;
    use std::cmp::{self, min};

    #[kernel]
    fn both(a: i32, b: i32) -> [i32; 5] {
        [max(a, b), cmp::max(a, b), min(a, b), core::cmp::min(a, 0), Ord::max(a, b)]
    }
    agree!(both(3, 4));
}

#[test]
fn a_type_alias_has_the_functions_of_its_number() {
    type Real = f64;

    #[kernel]
    fn root(n: u8) -> Real {
        Real::sqrt(Real::from(n)) + <Real>::max(1.0, Real::MIN_POSITIVE) + Real::from_bits(1 << 62)
    }
    agree!(root(2));
}

#[test]
fn a_callee_that_never_returns() {
    #[kernel]
    fn give_up(code: u8) -> ! {
        panic!("gave up with {code}")
    }

    #[kernel]
    fn halve(n: u8) -> u8 {
        if n.is_multiple_of(2) { n / 2 } else { give_up(n) }
    }
    agree!(halve(4));
    faults!(halve(5));
}

#[test]
fn fast_math_covers_a_function_and_its_callees() {
    #[kernel]
    fn product(x: f32) -> f32 {
        x * x
    }

    #[derive(Clone, Copy, trefoil::Value)]
    struct Side(f32);

    #[kernel]
    impl Side {
        #[kernel(fast_math)]
        fn area(self) -> f32 {
            product(self.0)
        }
    }

    #[kernel(fast_math)]
    fn fast(x: f32) -> f32 {
        x - 3.0
    }

    #[kernel]
    fn exact(x: f32) -> f32 {
        Side(x).area() + fast(x)
    }
    let text = exact::ir().unwrap();
    let is_fast = |op: &str| text.lines().find(|line| line.contains(op)).unwrap().contains("fast");
    assert!(is_fast("mul") && is_fast("sub") && !is_fast("add"), "{text}");
    assert!(!product::ir().unwrap().contains("fast"));
}

#[test]
fn a_copy_of_a_closure_has_its_own_state() {
    #[kernel]
    fn twice(mut f: impl FnMut(u32) -> u32) -> u32 {
        f(1) + f(1)
    }

    #[kernel]
    fn counts(mut total: u32) -> [u32; 7] {
        let mut first = move |step: u32| {
            total += step;
            total
        };
        let mut second = first;
        [first(1), second(2), twice(first), (0..3).map(first).sum(), twice(&mut first), first(0), second(0)]
    }
    agree!(counts(10));

    #[kernel]
    fn clones(mut total: u32) -> u32 {
        let running = (0..3).map(move |step| {
            total += step;
            total
        });
        running.clone().sum::<u32>() + running.sum::<u32>()
    }
    crate::refused::assert_refused(clones::ir(), "a clone of an iterator", "running.clone()");
}
