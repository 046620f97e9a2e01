use super::{ALL, Case, array, function, noise};
use trefoil_ir::{Binary, Builder, Compare, Constant, Inst, Op, Scalar, Type, Value};

/// The edges of a type, and numbers of every length.
fn samples(ty: Scalar, count: usize) -> Vec<Constant> {
    let mut random = fastrand::Rng::with_seed(ty as u64);
    let edges = [0, ty.min_int(), 1 << 31, 1 << 32].into_iter().flat_map(|edge| edge - 2..edge + 3);
    let any = std::iter::repeat_with(|| i128::from(random.i64(..) >> random.u32(64 - ty.bits()..64)));
    edges.chain(any).take(count).map(|value| Constant::int(ty, value)).collect()
}

fn integer_types() -> impl Iterator<Item = Scalar> {
    Scalar::ALL.into_iter().filter(|ty| ty.is_int())
}

fn store_quotient_and_remainder(b: &mut Builder, out: Value, at: Value, [n, d]: [Value; 2]) {
    for (op, offset) in [Binary::Div, Binary::Rem].into_iter().zip(0..) {
        let (result, pair) = (b.binary(op, n, d), b.binary_int(Binary::Mul, at, 2));
        let index = b.binary_int(Binary::Add, pair, offset);
        b.store(out, index, result);
    }
}

const COUNT: usize = 60;

#[test]
fn the_host_prepares_divisions_by_a_parameter() {
    for (ty, mask) in integer_types().flat_map(|ty| [(ty, -1), (ty, i32::MAX.into())]) {
        let f = function(&[Type::Array(ty), Type::Array(ty), ty.into()], |b, i, p| {
            let n = b.load(ty, p[0], i);
            let n = b.binary_int(Binary::And, n, mask);
            store_quotient_and_remainder(b, p[1], i, [n, p[2]]);
        });
        let case = Case::new(f, ALL);
        assert_eq!(case.count(Op::Binary(Binary::Div)) + case.count(Op::Binary(Binary::Rem)), 0);
        let arrays = [array(samples(ty, COUNT)), vec![0; 16 * COUNT]];
        samples(ty, COUNT).into_iter().for_each(|d| case.compare(COUNT as u32, &arrays, &[d]));
    }
}

#[test]
fn divisions_by_constants_become_products() {
    for ty in integer_types() {
        let arrays = [array(samples(ty, COUNT)), vec![0; 16 * COUNT]];
        for d in samples(ty, 30).into_iter().chain([3, 7, 10, -8, 641].map(|d| Constant::int(ty, d))) {
            let f = function(&[Type::Array(ty); 2], |b, i, p| {
                let operands = [b.load(ty, p[0], i), b.literal(d)];
                store_quotient_and_remainder(b, p[1], i, operands);
            });
            let case = Case::new(f, ALL);
            assert_eq!([Binary::Div, Binary::Rem].map(|op| case.count(Op::Binary(op))), [0, 0]);
            case.compare(COUNT as u32, &arrays, &[]);
        }
    }
}

#[test]
fn a_threads_number_is_divided_without_a_correction() {
    let f = function(&[Type::Array(Scalar::U64), Scalar::U64.into()], |b, i, p| {
        store_quotient_and_remainder(b, p[0], i, [i, p[1]]);
    });
    let case = Case::new(f, ALL);
    assert_eq!([Op::Binary(Binary::MulHigh), Op::Select].map(|op| case.count(op)), [1, 0]);
    samples(Scalar::U64, 30).into_iter().for_each(|d| case.compare(70, &[vec![0; 70 * 16]], &[d]));
}

/// Either operand may be the one that stays the same while a loop runs.
#[test]
fn divisions_in_loops_keep_their_results() {
    for (ty, fixes_divisor) in integer_types().flat_map(|ty| [(ty, false), (ty, true)]) {
        let f = function(&[Type::Array(ty), Type::Array(ty)], |b, i, p| {
            let (fixed, bounds) = (b.load(ty, p[0], i), [b.literal(0u64), b.literal(COUNT as u64)]);
            b.for_range(bounds, &[], |b, j, _| {
                let (varying, row) = (b.load(ty, p[0], j), b.binary_int(Binary::Mul, i, COUNT as i128));
                let at = b.binary(Binary::Add, row, j);
                store_quotient_and_remainder(
                    b,
                    p[1],
                    at,
                    if fixes_divisor { [varying, fixed] } else { [fixed, varying] },
                );
                vec![]
            });
        });
        Case::new(f, ALL).compare(
            COUNT as u32,
            &[array(samples(ty, COUNT)), vec![0; 16 * COUNT * COUNT]],
            &[],
        );
    }
}

#[test]
fn estimated_quotients_are_right_at_their_limit() {
    let ty = Scalar::U32;
    let f = function(&[Type::Array(ty), Type::Array(ty)], |b, i, p| {
        let n = b.load(ty, p[0], i);
        let least = b.binary_int(Binary::Shr, n, 21);
        let bounds = [b.literal(0u32), b.literal(40u32)];
        let sum = b.for_range(bounds, &[n], |b, step, sum| {
            let d = b.binary(Binary::Add, least, step);
            let parts = [Binary::Div, Binary::Rem].map(|op| b.binary(op, n, d));
            let both = b.binary(Binary::Xor, parts[0], parts[1]);
            vec![b.binary(Binary::Add, sum[0], both)]
        });
        b.store(p[1], i, sum[0]);
    });
    let case = Case::new(f, ALL);
    assert!(case.count(Op::Fma) > 0);
    case.compare(500, &[noise(1, 2000), vec![0; 2000]], &[]);
}

#[test]
fn masked_products_are_computed_and_converted_in_32_bits() {
    let f = function(&[Type::Array(Scalar::F32), Scalar::U64.into()], |b, i, p| {
        let (k, n) = (b.binary(Binary::Add, p[1], i), b.op(Op::Len, &[p[0]]));
        let (zero, nothing, mask) = (b.literal(0u64), b.literal(0f32), b.binary_int(Binary::Sub, n, 1));
        let sum = b.for_range([zero, n], &[nothing], |b, t, sum| {
            let product = b.binary(Binary::Mul, k, t);
            let bits = b.binary(Binary::And, product, mask);
            let term = b.cast(Scalar::F32, bits);
            vec![b.binary(Binary::Add, sum[0], term)]
        });
        b.store(p[0], i, sum[0]);
    });
    let case = Case::new(f, ALL);
    let kernel = case.tuned.kernel.entry();
    let takes_wide =
        |inst: Inst| kernel[inst].operands.iter().any(|&value| kernel.ty(value) == Scalar::U64.into());
    let wide = kernel.walk(kernel.body).filter(|&inst| takes_wide(inst)).map(|inst| &kernel[inst].op);
    assert_eq!(Vec::from_iter(wide), [&Op::Store]);
    [0, 77, u64::MAX - 3].into_iter().for_each(|start| case.compare(9, &[vec![0; 4 * 29]], &[start.into()]));
}

#[test]
fn a_match_of_small_constants_is_a_shift() {
    for key_type in integer_types() {
        let f = function(&[Type::Array(key_type), Type::Array(Scalar::I8)], |b, i, p| {
            let (key, otherwise) = (b.load(key_type, p[0], i), b.literal(-7i8));
            let shift = if key_type.is_signed() { -3 } else { 1 };
            let result =
                [(4, 9), (0, -1), (2, 0), (0, 5)].into_iter().fold(otherwise, |rest, (case, result)| {
                    let (is_case, result) =
                        (b.compare_int(Compare::Eq, key, case + shift), b.int(Scalar::I8, result));
                    b.select(is_case, result, rest)
                });
            b.store(p[1], i, result);
        });
        let case = Case::new(f, ALL);
        assert_eq!(case.count(Op::Select), 0);
        let keys = (-10..10).map(|key| Constant::int(key_type, key)).chain(samples(key_type, 40));
        case.compare(60, &[array(keys), vec![0; 60]], &[]);
    }
}
