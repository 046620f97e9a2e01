//! What only lowering can find is an error from `run`, with its source line and what to write instead.

use crate::harness::DEVICES;
use trefoil::{Error, Value, kernel, parallel};

#[track_caller]
pub fn assert_refused<T: std::fmt::Debug>(result: trefoil::Result<T>, construct: &str, source: &str) {
    let Err(error @ Error::Unsupported { .. }) = &result else { panic!("got {result:?}") };
    let text = error.to_string();
    assert!(text.contains(construct) && text.contains(source) && text.contains("help"), "{text}");
    assert!(text.contains(std::panic::Location::caller().file()), "{text}");
}

#[test]
fn recursion_through_another_kernel() {
    #[kernel]
    fn even(n: u32) -> bool {
        n == 0 || odd(n - 1)
    }

    #[kernel]
    fn odd(n: u32) -> bool {
        n != 0 && even(n - 1)
    }
    assert_refused(even::run(&DEVICES[0], 4), "recursion", "(n - 1)");
    assert_refused(odd::ir(), "recursion", "(n - 1)");
}

#[test]
fn what_a_parallel_loop_cannot_hold() {
    #[kernel]
    fn scratch(n: usize) -> usize {
        vec![0; n].len()
    }

    #[kernel]
    fn allocates(n: usize) -> usize {
        parallel(0..n).map(scratch).sum()
    }
    assert_refused(allocates::ir(), "vector in a parallel loop", "vec![0; n]");

    #[kernel]
    fn leaves(x: &[u8]) {
        let items = parallel(x);
        for &item in items {
            if item > 0 {
                break;
            }
        }
    }
    assert_refused(leaves::ir(), "way out of a parallel loop", "break");

    #[kernel]
    fn numbers(x: &[u8]) -> usize {
        parallel(x).filter(|&&v| v > 0).enumerate().map(|(i, _)| i).sum()
    }
    assert_refused(numbers::ir(), "`enumerate` in a parallel loop", ".enumerate()");
}

#[test]
fn methods_and_comparisons_that_are_no_kernels() {
    #[derive(Clone, Copy, Value)]
    struct Near(f32);

    impl PartialEq for Near {
        fn eq(&self, other: &Self) -> bool {
            (self.0 - other.0).abs() < 0.01
        }
    }

    #[kernel]
    fn compares(a: Near, b: Near) -> bool {
        Some(a) == Some(b)
    }
    assert_refused(compares::ir(), "`PartialEq` that is not derived", "Some(a) == Some(b)");

    fn min(a: u8, _: u8) -> u8 {
        a
    }

    #[kernel]
    fn least(a: u8) -> u8 {
        min(a, 1)
    }
    assert_refused(least::ir(), "the plain function `min`", "min(a, 1)");
}

#[test]
fn comparisons_of_generic_structs_that_are_written_by_hand() {
    #[derive(Clone, Copy, Value)]
    struct Keyed<K, V>(K, V);

    impl<K: PartialEq, V> PartialEq for Keyed<K, V> {
        fn eq(&self, other: &Self) -> bool {
            self.0 == other.0
        }
    }

    impl PartialOrd for Keyed<u8, u8> {
        fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
            other.0.partial_cmp(&self.0)
        }
    }

    #[kernel]
    fn equal(a: Keyed<u8, f64>, b: Keyed<u8, f64>) -> bool {
        a == b
    }
    assert_refused(equal::ir(), "`PartialEq` that is not derived", "a == b");

    #[kernel]
    fn less(a: Keyed<u8, u8>, b: Keyed<u8, u8>) -> bool {
        a < b
    }
    assert_refused(less::ir(), "`PartialOrd` that is not derived", "a < b");
}

#[test]
fn methods_that_other_traits_give_to_numbers() {
    trait Odd: Copy {
        fn abs(self) -> Self {
            self
        }
    }

    impl Odd for u32 {}
    impl Odd for f32 {}

    #[kernel]
    fn unsigned(x: u32) -> u32 {
        x.abs()
    }
    assert_refused(unsigned::ir(), "`abs` from another trait", "x.abs()");

    #[kernel]
    fn bounded<T: Odd + Value>(x: T) -> T {
        x.abs()
    }
    assert_refused(bounded::ir::<f32>(), "`abs` from another trait", "x.abs()");
}

#[test]
fn an_option_goes_by_its_own_name() {
    #[kernel]
    fn carries(x: &[u8], out: &mut [u8]) {
        let mut previous = None;
        for i in parallel(0..x.len()) {
            out[i] = previous.unwrap_or(0);
            previous = Some(x[i]);
        }
    }
    assert_refused(carries::ir(), "`previous`", "previous");
}

#[test]
fn an_iterator_that_is_used_twice() {
    #[kernel]
    fn rest(x: &[u8]) -> usize {
        let mut items = x.iter();
        items.next();
        items.count()
    }
    assert_refused(rest::ir(), "could be used again", "items.next()");

    #[kernel]
    fn element() -> (Option<u8>, Option<u8>) {
        let mut ranges = [0..3, 5..8];
        (ranges[0].next(), ranges[0].next())
    }
    assert_refused(element::ir(), "could be used again", "ranges[0].next()");

    #[kernel]
    fn by_path(x: &[u8]) -> usize {
        let mut items = x.iter();
        Iterator::next(&mut items);
        items.count()
    }
    assert_refused(by_path::ir(), "could be used again", "Iterator::next");
}

#[test]
fn a_guard_that_rust_would_try_twice() {
    #[kernel]
    fn positive(pair: Option<(i8, i8)>) -> bool {
        matches!(pair, Some((v, 1..) | (_, v)) if v > 0)
    }
    assert_refused(positive::ir(), "an inner `|`", "v > 0");
}

#[test]
fn calls_that_multiply_beyond_the_limit() {
    macro_rules! tower {
        ($top:ident) => {
            #[kernel]
            fn $top(x: u32) -> u32 {
                x ^ x >> 1
            }
        };
        ($top:ident $next:ident $($rest:ident)*) => {
            #[kernel]
            fn $top(x: u32) -> u32 {
                $next($next($next($next($next($next($next($next(x))))))))
            }
            tower!($next $($rest)*);
        };
    }
    tower!(a b c d e f g h i j k l);
    assert_refused(a::ir(), "200000 instructions", "x");
}
