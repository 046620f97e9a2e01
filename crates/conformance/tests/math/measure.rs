//! The measure itself, on results that are wrong by a known amount.

use crate::reference::truth;
use trefoil_conformance::accuracy::Subject;
use trefoil_ir::{Math, Scalar};

fn error(function: Math, ty: Scalar, fast: bool, x: f64, result: f64) -> f64 {
    Subject { function, ty, fast, estimates: false }.error([x, 0.0], result, truth(function, ty, [x, 0.0]))
}

#[test]
fn errors_count_last_places() {
    let exp2 = |x, result: f32| error(Math::Exp2, Scalar::F32, false, x, result.into());
    assert_eq!(exp2(0.0, 1.0 + 3.0 * f32::EPSILON), 3.0);
    assert_eq!(exp2(-149.0, f32::from_bits(5)), 4.0);
    assert_eq!(exp2(128.0, f32::INFINITY), 0.0);
    assert_eq!(exp2(127.0, f32::INFINITY), 2f64.powi(23));
    assert!(exp2(129.0, f32::MAX) > 1e6);

    // π is 1.2246e-16 above its `f64`, whose last place is 4.4409e-16.
    let acos = |result| error(Math::Acos, Scalar::F64, false, -1.0, result);
    assert!((acos(std::f64::consts::PI) - 0.2758).abs() < 1e-4);
    assert!((acos(std::f64::consts::PI.next_up()) - 0.7242).abs() < 1e-4);
}

#[test]
fn wrong_special_values_are_infinite_errors() {
    let wrong = [
        (Math::Tan, -0.0, 0.0),
        (Math::Ln, -1.0, f64::NEG_INFINITY),
        (Math::Ln, 0.0, f64::MIN),
        (Math::Ln, 1.0, 5e-324),
        (Math::Ln, 2.0, f64::NAN),
        (Math::Sin, f64::INFINITY, 0.0),
        (Math::Sin, 1e30, f64::NAN),
    ];
    for (function, x, result) in wrong {
        for fast in [false, true] {
            assert_eq!(error(function, Scalar::F64, fast, x, result), f64::INFINITY, "{function:?} of {x}");
        }
    }
}
