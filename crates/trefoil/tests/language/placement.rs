//! A kernel may stand wherever a function may.

use trefoil::{Device, kernel};

#[test]
fn shadows_the_test_that_holds_it() {
    #[kernel]
    fn shadows_the_test_that_holds_it() -> u8 {
        7
    }

    #[kernel]
    fn caller() -> u8 {
        #[kernel]
        fn inner(x: u8) -> u8 {
            x + 1
        }
        inner(shadows_the_test_that_holds_it())
    }
    agree!(caller());
}

#[test]
fn macros_keep_their_grouping_and_their_hygiene() {
    macro_rules! define {
        ($name:ident, $ty:ty, $theirs:ident, $offset:expr, $first:stmt, $body:block) => {
            #[kernel]
            fn $name($theirs: $ty) -> $ty {
                const DOUBLED: $ty = $offset * 2;
                $first
                let x = $theirs * 10;
                let scaled = $offset * x + DOUBLED;
                assert!($offset * 2 == DOUBLED);
                <$ty>::max(scaled, $body) + x + $theirs
            }
        };
    }
    define!(tangled, i64, x, 1 + 2, let y: i64 = 1, { x - y });
    agree!(tangled(4));
    assert_eq!(tangled(4), 170);
}

#[test]
#[allow(non_snake_case)]
fn any_name_will_do() {
    #[kernel]
    const fn r#loop(device: u8, call: u8, N: u8, r#type: u8, größe: u8) -> u8 {
        let (function, symbols, witness_0, argument_0) = (device, call, N, r#type);
        function + symbols * witness_0 - argument_0 + größe
    }
    agree!(r#loop(1, 2, 3, 4, 5));
}

#[test]
fn a_kernel_in_a_generic_function_or_behind_a_condition() {
    fn outer<T>() -> u8 {
        #[kernel]
        #[cfg(any())]
        fn pick() -> u8 {
            1
        }

        /// Attributes stay with the function.
        #[kernel]
        #[inline]
        #[must_use]
        pub(crate) fn pick() -> u8 {
            if cfg!(test) { 2 } else { 3 }
        }
        pick::run(&Device::open("interp").unwrap()).unwrap() + size_of::<T>() as u8
    }
    assert_eq!(outer::<u8>(), 3);
}

#[test]
fn threads_may_race_to_the_first_call() {
    #[kernel]
    fn same<T: Copy>(x: T) -> T {
        x
    }
    let device = Device::open("interp").unwrap();
    std::thread::scope(|scope| {
        for i in 0..4 {
            let device = &device;
            scope.spawn(move || assert_eq!(same::run(device, i as u8).unwrap(), i as u8));
            scope.spawn(move || assert_eq!(same::run(device, [i; 2]).unwrap(), [i; 2]));
        }
    });
}
