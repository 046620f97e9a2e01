use super::{ALL, Assumed, Case, function, noise};
use trefoil_ir::{Binary, Builder, Compare, Function, Op, Scalar, ThreadOp, Type, Value};

const U32: Scalar = Scalar::U32;

/// `start + stride * i + offset`
fn index(b: &mut Builder, start: Value, stride: i128, i: Value, offset: i128) -> Value {
    let scaled = b.binary_int(Binary::Mul, i, stride);
    let moved = b.binary_int(Binary::Add, scaled, offset);
    b.binary(Binary::Add, start, moved)
}

/// Each thread copies `count` elements, from `offset` on.
fn copy(ty: Scalar, count: i128, offset: i128) -> Function {
    function(&[Type::Array(ty), Type::Array(ty), Scalar::U64.into()], |b, i, p| {
        for nth in 0..count {
            let [from, to] = [nth + offset, nth].map(|offset| index(b, p[2], count, i, offset));
            let value = b.load(ty, p[0], from);
            b.store(p[1], to, value);
        }
    })
}

#[test]
fn neighbours_of_every_type_merge() {
    for ty in Scalar::ALL {
        let per_access = 16 / ty.bytes();
        let case = Case::new(copy(ty, 3 * i128::from(per_access), -16), ALL);
        assert_eq!([Op::Load(ty), Op::Store, ThreadOp::StoreMany.into()].map(|op| case.count(op)), [0, 0, 3]);
        assert_eq!(case.demands(), [(0, 16), (1, 16), (2, per_access)]);
        case.compare(3, &[noise(1, 400), noise(2, 400)], &[32u64.into()]);
    }
}

#[test]
fn a_row_is_cut_where_it_is_aligned() {
    let case = Case::new(copy(U32, 8, -2), ALL);
    assert_eq!([2, 4].map(|count| case.count(ThreadOp::LoadMany(U32, count))), [2, 1]);
    case.compare(3, &[noise(1, 200), noise(2, 200)], &[4u64.into()]);
}

#[test]
fn nothing_is_demanded_unless_that_is_allowed() {
    for short_arrays in [false, true] {
        let case = Case::new(copy(U32, 4, -1), Assumed { short_arrays, aligned: false });
        assert_eq!(case.demands(), []);
        case.compare(3, &[noise(1, 200), noise(2, 200)], &[3u64.into()]);
    }
}

#[test]
fn shared_arrays_merge_without_demands() {
    let f = function(&[Type::Array(U32)], |b, i, p| {
        let (length, zero) = (b.literal(16u64), b.literal(0u64));
        let (shared, value) = (b.op(ThreadOp::Shared(U32).into(), &[length]), b.load(U32, p[0], i));
        let place = b.binary_int(Binary::Mul, i, 5);
        b.store(shared, place, value);
        let sum = (0..4).fold(value, |sum, nth| {
            let at = index(b, zero, 4, i, nth);
            let term = b.load(U32, shared, at);
            b.binary(Binary::Add, sum, term)
        });
        b.store(p[0], i, sum);
    });
    let case = Case::new(f, Assumed { short_arrays: false, aligned: false });
    assert_eq!(case.count(ThreadOp::LoadMany(U32, 4)), 1);
    case.compare(4, &[noise(1, 16)], &[]);
}

/// Two bases, which may be equal, and accesses in any order.
#[test]
fn merging_keeps_the_order_of_accesses_that_may_meet() {
    let mut merged = 0;
    for seed in 0..1000 {
        let mut random = fastrand::Rng::with_seed(seed);
        let f = function(&[Type::Array(U32), Scalar::U64.into(), Scalar::U64.into()], |b, i, p| {
            let mut sum = b.cast(U32, i);
            for _ in 0..12 {
                let at = index(b, p[1 + usize::from(random.u8(..6) == 0)], 4, i, random.i128(0..4));
                if random.bool() {
                    let term = b.load(U32, p[0], at);
                    sum = b.binary(Binary::Add, sum, term);
                } else {
                    sum = b.binary_int(Binary::Mul, sum, 3);
                    b.store(p[0], at, sum);
                }
            }
            let first = b.literal(0u64);
            b.store(p[0], first, sum);
        });
        let case = Case::new(f, ALL);
        merged += case.count(ThreadOp::StoreMany).min(case.count(ThreadOp::LoadMany(U32, 2)));
        [4u64, 8]
            .into_iter()
            .for_each(|other| case.compare(2, &[noise(seed, 64)], &[4u64.into(), other.into()]));
    }
    assert!(merged > 10);
}

#[test]
fn no_access_moves_past_an_exit() {
    let f = function(&[Type::Array(U32), Type::Array(U32)], |b, i, p| {
        let (done, zero, length) = (b.label(), b.literal(0u64), b.op(Op::Len, &[p[0]]));
        let body = b.region(&[], |b, _| {
            for nth in 0..4 {
                let at = index(b, zero, 4, i, nth);
                let is_outside = b.compare(Compare::Ge, at, length);
                let leave = |b: &mut Builder| {
                    b.exit(done);
                    vec![]
                };
                b.if_else(is_outside, leave, |_| vec![]);
                let value = b.load(U32, p[0], at);
                b.store(p[1], at, value);
            }
            vec![]
        });
        b.push(Op::Block(done), &[], &[body]);
    });
    Case::new(f, ALL).compare(3, &[noise(1, 28), noise(2, 28)], &[]);
}

#[test]
fn an_index_from_a_written_array_is_loaded_once() {
    let f = function(&[Type::Array(U32); 3], |b, i, p| {
        let [written, only_read] = [p[0], p[1]].map(|array| b.load(U32, array, i));
        let variable = b.declare("index", written);
        let held = b.get(variable);
        let sum = b.binary(Binary::Add, held, only_read);
        let (at, plain) = (b.cast(Scalar::U64, sum), b.load(U32, p[2], i));
        b.store(p[2], at, plain);
        b.store(p[0], i, sum);
    });
    let case = Case::new(f, ALL);
    assert_eq!([ThreadOp::LoadOnce(U32).into(), Op::Load(U32)].map(|op| case.count(op)), [1, 2]);
}

#[test]
fn equal_indices_share_a_load_however_they_are_written() {
    let f = function(&[Type::Array(U32), Type::Array(U32), Scalar::I32.into()], |b, i, p| {
        let row = b.cast(Scalar::I32, i);
        let next = b.binary_int(Binary::Add, row, 1);
        let [own, below] = [row, next].map(|row| b.binary(Binary::Mul, row, p[2]));
        let indices = [b.binary(Binary::Add, own, p[2]), below, own].map(|start| {
            let index = b.binary(Binary::Add, start, row);
            b.cast(Scalar::U64, index)
        });
        let [first, same, other] = indices.map(|index| b.load(U32, p[0], index));
        let product = b.binary(Binary::Mul, first, same);
        let sum = b.binary(Binary::Add, product, other);
        b.store(p[1], i, sum);
    });
    let case = Case::new(f, ALL);
    assert_eq!(case.count(Op::Load(U32)), 2);
    case.compare(5, &[noise(1, 400), noise(2, 400)], &[7i32.into()]);
}
