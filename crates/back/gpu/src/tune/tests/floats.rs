use super::{ALL, Case, array, function};
use trefoil_ir::{Approximation, Binary, Builder, Constant, Math, Op, Scalar, ThreadOp, Type, Unary, Value};

/// A kernel that applies a formula to the elements of two arrays and a scalar, and overwrites the first.
fn formula(fast: bool, build: impl FnOnce(&mut Builder, [Value; 3]) -> Value) -> Case {
    let floats = Type::Array(Scalar::F32);
    let f = function(&[floats, floats, Scalar::F32.into()], |b, i, p| {
        let [x, y] = [p[0], p[1]].map(|array| b.load(Scalar::F32, array, i));
        b.fast = fast;
        let result = build(b, [x, y, p[2]]);
        b.store(p[0], i, result);
    });
    Case::new(f, ALL)
}

const SCALAR: f32 = 3.0;

/// The results are those of `truth` within this share of `max(|truth|, floor)`, and special where it is.
fn assert_close(case: &Case, points: &[[f32; 2]], [share, floor]: [f64; 2], truth: impl Fn(f64, f64) -> f64) {
    let arrays = [0, 1].map(|at| array(points.iter().map(|point| Constant::from(point[at]))));
    let memory = case.run(points.len() as u32, &arrays, &[SCALAR.into()]);
    for (&[x, y], &bytes) in points.iter().zip(memory.arrays[0].as_chunks().0) {
        let (found, truth) =
            (f64::from(f32::from_le_bytes(bytes)), f64::from(truth(x.into(), y.into()) as f32));
        let is_close = truth.is_finite() && (found - truth).abs() <= share * truth.abs().max(floor);
        assert!(
            is_close || found == truth || (found.is_nan() && truth.is_nan()),
            "{x}, {y}: {found}, not {truth}"
        );
    }
}

/// All pairs of special values, and random numbers up to `size`.
fn points(size: f32) -> Vec<[f32; 2]> {
    let special = [0.0, 1e-9, 0.5, 1.0, 2.0, 3.0, f32::INFINITY, f32::NAN].into_iter().flat_map(|x| [x, -x]);
    let mut random = fastrand::Rng::with_seed(7);
    let any = (0..300).map(|_| [(); 2].map(|()| (2.0 * random.f32() - 1.0) * size));
    special.clone().flat_map(|x| special.clone().map(move |y| [x, y])).chain(any).collect()
}

#[test]
fn functions_are_estimated_closely() {
    type Truth = fn(f64, f64) -> f64;
    let cases: [(Math, f32, [f64; 2], Truth); 9] = [
        (Math::Exp, 10.0, [1e-6, 0.0], |x, _| x.exp()),
        (Math::Exp2, 100.0, [2e-7, 0.0], |x, _| x.exp2()),
        (Math::Ln, 1e6, [3e-7, 0.0], |x, _| x.ln()),
        (Math::Log2, 1e6, [2e-7, 0.0], |x, _| x.log2()),
        (Math::Log10, 1e6, [3e-7, 0.0], |x, _| x.log10()),
        (Math::Sin, 1e5, [7e-7, 1.0], |x, _| x.sin()),
        (Math::Cos, 1e5, [7e-7, 1.0], |x, _| x.cos()),
        (Math::Tanh, 1.5, [4e-7, 0.0], |x, _| x.tanh()),
        (Math::Powf, 5.0, [1e-5, 0.0], f64::powf),
    ];
    for (function, size, error, truth) in cases {
        let case = formula(true, |b, operands| b.op(Op::Math(function), &operands[..function.arity()]));
        assert!(case.tuned.kernel.entry().inst_count() < 32, "{function:?} is not the library's");
        assert_close(&case, &points(size), error, truth);
    }
}

#[test]
fn a_division_by_roots_takes_one_estimate() {
    let case = formula(true, |b, [x, y, _]| {
        let square = b.unary(Unary::Abs, y);
        let root = b.unary(Unary::Sqrt, square);
        let cube = b.binary(Binary::Mul, square, root);
        b.binary(Binary::Div, x, cube)
    });
    let kinds = [Approximation::ReciprocalSqrt, Approximation::Sqrt, Approximation::Reciprocal];
    assert_eq!(kinds.map(|kind| case.count(ThreadOp::Approximate(kind))), [1, 0, 0]);
    assert_close(&case, &points(100.0), [1e-6, 0.0], |x, y| x / y.abs().powf(1.5));
}

#[test]
fn the_host_inverts_a_uniform_divisor() {
    let case = formula(true, |b, [x, _, scalar]| b.binary(Binary::Div, x, scalar));
    assert_eq!([Binary::Mul, Binary::Div].map(|op| case.count(Op::Binary(op))), [2, 0]);
    assert_close(&case, &points(100.0), [2e-7, 0.0], |x, _| x / f64::from(SCALAR));
}

/// `x - (x * x - y * scalar)`
fn chain(b: &mut Builder, [x, y, scalar]: [Value; 3]) -> Value {
    let products = [(x, x), (y, scalar)].map(|(first, second)| b.binary(Binary::Mul, first, second));
    let difference = b.binary(Binary::Sub, products[0], products[1]);
    b.binary(Binary::Sub, x, difference)
}

#[test]
fn sums_of_products_fuse_into_a_chain() {
    let case = formula(true, chain);
    assert_eq!([Op::Fma, Op::Binary(Binary::Sub)].map(|op| case.count(op)), [2, 0]);
    assert_close(&case, &points(2.0), [1e-6, 1.0], |x, y| x - (x * x - y * f64::from(SCALAR)));
}

#[test]
fn exact_math_keeps_its_bits() {
    let case = formula(false, |b, operands| {
        let (sum, root) = (chain(b, operands), b.unary(Unary::Sqrt, operands[1]));
        let quotient = b.binary(Binary::Div, sum, root);
        b.binary(Binary::Div, quotient, operands[2])
    });
    let arrays = [1.0, 0.37].map(|step| array((1..200).map(|nth| Constant::from(nth as f32 * step / 7.0))));
    case.compare(199, &arrays, &[SCALAR.into()]);
}
