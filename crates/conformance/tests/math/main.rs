//! The math functions keep their error limits, and the exact ones give the same bits on every device.
//!
//! `TREFOIL_MATH_SAMPLES` sets the number of samples for each function and type. With `--nocapture`, the
//! tests print the worst errors.

mod measure;
mod points;
mod reference;

use std::{env, sync::LazyLock};
use trefoil_conformance::{
    Target,
    accuracy::{Point, Subject, Truth, Worst},
    available_devices,
};
use trefoil_ir::{Math, Scalar};

const FLOATS: [Scalar; 2] = [Scalar::F32, Scalar::F64];

/// The reference, and then the others.
static TARGETS: LazyLock<Vec<Target>> = LazyLock::new(|| {
    let names = [vec![Target::REFERENCE.to_owned()], available_devices().unwrap()].concat();
    names.iter().map(|name| Target::open(name).unwrap()).collect()
});

/// The results on each target, which are the same unless the subject is fast.
fn results(subject: Subject, points: &[Point]) -> Vec<Vec<f64>> {
    let evaluator = subject.compile().unwrap();
    let all: Vec<_> = TARGETS.iter().map(|target| evaluator.run(target.device(), points).unwrap()).collect();
    for (Target { name, .. }, results) in TARGETS.iter().zip(&all).filter(|_| !subject.fast) {
        for ((point, first), result) in points.iter().zip(&all[0]).zip(results) {
            let is_same = result.to_bits() == first.to_bits() || (result.is_nan() && first.is_nan());
            assert!(is_same, "{subject} of {point:?} is {first:?}, but {result:?} on {name}");
        }
    }
    all
}

fn check_limits(ty: Scalar, default_samples: usize) {
    let samples = env::var("TREFOIL_MATH_SAMPLES")
        .map_or(default_samples, |text| text.parse().expect("TREFOIL_MATH_SAMPLES is a number"));
    let mut failures = Vec::new();
    for &function in Math::ALL {
        let points = points::points(function, ty, samples);
        let truths: Vec<Truth> = points.iter().map(|&point| reference::truth(function, ty, point)).collect();
        for fast in [false, true] {
            let subject = Subject { function, ty, fast, estimates: false };
            let mut worst = Worst::default();
            for (target, results) in TARGETS.iter().zip(results(subject, &points)) {
                let (subject, name) = (Subject { estimates: target.estimates(), ..subject }, &target.name);
                let mut failure = None;
                for ((&point, &truth), result) in points.iter().zip(&truths).zip(results) {
                    let error = subject.error(point, result, truth);
                    let is_within = error <= subject.limit(point);
                    if !is_within && failure.is_none() {
                        failure = Some(format!(
                            "{subject} of {point:?} is {result:?} on {name}, {error} ULP from {truth:?}"
                        ));
                    }
                    worst = worst.or(Worst { error, point });
                }
                failures.extend(failure);
            }
            println!("{subject:<18} {:>9.3} ULP at {:?}", worst.error, &worst.point[..function.arity()]);
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn f32_functions_keep_their_limits() {
    check_limits(Scalar::F32, 20_000);
}

#[test]
fn f64_functions_keep_their_limits() {
    check_limits(Scalar::F64, 2000);
}

#[test]
fn round_numbers_have_round_results() {
    use Math::*;
    let table =
        |range: std::ops::RangeInclusive<i32>, case: fn(i32) -> (Point, f64)| range.map(case).collect();
    let at = |x: f64, result: f64| vec![([x, 0.0], result)];
    let cases: [(Math, Vec<(Point, f64)>); 14] = [
        (Cos, at(0.0, 1.0)),
        (Cosh, at(0.0, 1.0)),
        (Exp, [at(0.0, 1.0), at(f64::NEG_INFINITY, 0.0)].concat()),
        (ExpM1, at(f64::NEG_INFINITY, -1.0)),
        (Tanh, [at(50.0, 1.0), at(f64::NEG_INFINITY, -1.0)].concat()),
        (Exp2, table(-149..=127, |n| ([n.into(), 0.0], 2f64.powi(n)))),
        (Log2, table(-149..=127, |n| ([2f64.powi(n), 0.0], n.into()))),
        (Log10, table(-22..=22, |n| ([10f64.powi(n), 0.0], n.into()))),
        (Cbrt, table(-255..=255, |n| ([n.pow(3).into(), 0.0], n.into()))),
        (Hypot, table(0..=500, |n| ([3 * n, -4 * n].map(f64::from), (5 * n).into()))),
        (Powf, table(0..=10, |n| ([10.0, n.into()], 10f64.powi(n)))),
        (Powf, table(-149..=127, |n| ([-2.0, n.into()], (-2f64).powi(n)))),
        (Powf, table(0..=255, |n| ([(n * n).into(), 1.5], n.pow(3).into()))),
        (Powi, table(0..=15, |n| ([-3.0, n.into()], (-3f64).powi(n)))),
    ];
    for (function, cases) in cases {
        let (points, expected): (Vec<Point>, Vec<f64>) = cases.into_iter().unzip();
        for subject in FLOATS.map(|ty| Subject { function, ty, fast: false, estimates: false }) {
            assert_eq!(results(subject, &points)[0], expected, "{subject}");
        }
    }
}
