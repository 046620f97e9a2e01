use super::{ALL, Case, function, noise};
use trefoil_ir::{Binary, Builder, Compare, Constant, Op, Scalar, ThreadOp, Type};

const U32: Scalar = Scalar::U32;

#[test]
fn the_kernel_takes_only_what_the_host_has_worked_out() {
    let f = function(&[Type::Array(U32), Type::Array(U32), U32.into()], |b, i, p| {
        let length = b.op(Op::Len, &[p[1]]);
        let length = b.cast(U32, length);
        let value = b.binary(Binary::Rem, length, p[2]);
        b.store(p[0], i, value);
    });
    let case = Case::new(f, ALL);
    let kernel = case.tuned.kernel.entry();
    assert_eq!(kernel.types(&kernel.params()[2..]), [Type::Array(U32), U32.into()]);
    case.compare(2, &[vec![0; 8], vec![0; 44]], &[4u32.into()]);
}

#[test]
fn lengths_follow_their_arrays() {
    let f = function(&[Type::Array(Scalar::U64); 2], |b, i, p| {
        let zero = b.literal(0u64);
        let swapped = b.for_range([zero, i], p, |_, _, pair| vec![pair[1], pair[0]]);
        let is_early = b.compare_int(Compare::Lt, i, 2);
        let chosen = b.select(is_early, swapped[0], swapped[1]);
        let length = b.op(Op::Len, &[chosen]);
        b.store(chosen, i, length);
    });
    let case = Case::new(f, ALL);
    assert_eq!(case.count(Op::Len), 0);
    case.compare(4, &[vec![0; 32], vec![0; 56]], &[]);
}

#[test]
fn unrolled_loops_take_every_trip_once() {
    for ty in [Scalar::I8, Scalar::U8, Scalar::I32, Scalar::U64] {
        let f = function(&[Type::Array(Scalar::U64), ty.into(), ty.into()], |b, i, p| {
            let hash = b.for_range([p[1], p[2]], &[i], |b, index, hash| {
                let (shifted, term) = (b.binary_int(Binary::Mul, hash[0], 31), b.cast(Scalar::U64, index));
                vec![b.binary(Binary::Xor, shifted, term)]
            });
            b.store(p[0], i, hash[0]);
        });
        let case = Case::new(f, ALL);
        assert_eq!([Op::For, Op::Binary(Binary::Xor)].map(|op| case.count(op)), [3, 16 + 4 + 1]);
        let (least, most) = (ty.min_int(), ty.max_int());
        for bounds in [[0, 0], [9, 3], [1, 8], [3, 19], [most - 21, most], [least, least + 200]] {
            case.compare(1, &[vec![0; 8]], &bounds.map(|bound| Constant::int(ty, bound)));
        }
    }
}

#[test]
fn a_loop_over_an_array_loads_several_elements_at_once() {
    let f = function(&[Type::Array(U32); 2], |b, i, p| {
        let (bounds, zero) = ([b.literal(0u64), b.op(Op::Len, &[p[0]])], b.literal(0u32));
        let sum = b.for_range(bounds, &[zero], |b, j, sum| {
            let term = b.load(U32, p[0], j);
            vec![b.binary(Binary::Add, sum[0], term)]
        });
        b.store(p[1], i, sum[0]);
    });
    let case = Case::new(f, ALL);
    assert_eq!(case.count(ThreadOp::LoadMany(U32, 4)), 4 + 1);
    case.compare(1, &[noise(1, 4 * 21), vec![0; 4]], &[]);
}

#[test]
fn a_while_loop_leaves_at_its_test() {
    let f = function(&[Type::Array(U32); 2], |b, i, p| {
        let zero = b.literal(0u32);
        let last = b.repeat(&[i, zero], |b, carried| {
            let goes_on = b.compare_int(Compare::Lt, carried[1], 1 << 30);
            let step = |b: &mut Builder| {
                let term = b.load(U32, p[0], carried[0]);
                let term = b.binary_int(Binary::Shr, term, 4);
                vec![b.binary_int(Binary::Add, carried[0], 1), b.binary(Binary::Add, carried[1], term)]
            };
            (goes_on, b.if_else(goes_on, step, |_| carried.into()).to_vec())
        });
        b.store(p[1], i, last[1]);
    });
    let case = Case::new(f, ALL);
    let kernel = case.tuned.kernel.entry();
    let repeat = kernel.walk(kernel.body).find(|&inst| kernel[inst].op == Op::Loop).unwrap();
    assert_eq!(kernel.int_constant(kernel[kernel[repeat].regions[0]].yields[0]), Some(1));
    case.compare(8, &[noise(1, 400), vec![0; 32]], &[]);
}

#[test]
fn a_loop_with_a_limit_counts_once_in_a_round() {
    let f = function(&[Type::Array(U32), Scalar::I8.into(), Scalar::I8.into()], |b, i, p| {
        let seed = b.load(U32, p[0], i);
        let last = b.repeat(&[seed, p[1]], |b, carried| {
            let (is_below, is_large) =
                (b.compare(Compare::Lt, carried[1], p[2]), b.compare_int(Compare::Gt, carried[0], 1 << 28));
            let goes_on = b.binary(Binary::And, is_below, is_large);
            let next =
                [b.binary_int(Binary::Mul, carried[0], 77_777), b.binary_int(Binary::Add, carried[1], 1)];
            (goes_on, (0..2).map(|at| b.select(goes_on, next[at], carried[at])).collect())
        });
        let steps = b.cast(U32, last[1]);
        let both = b.binary(Binary::Xor, last[0], steps);
        b.store(p[0], i, both);
    });
    let case = Case::new(f, ALL);
    assert_eq!([Op::Loop, Op::For].map(|op| case.count(op)), [0, 3]);
    for bounds in [[0i8, 0], [5, -5], [-3, 9], [100, 127], [-128, 127]] {
        case.compare(50, &[noise(1, 200)], &bounds.map(Constant::from));
    }
}
