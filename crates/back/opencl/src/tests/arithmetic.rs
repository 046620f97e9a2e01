//! Every pure operation on every type, against the IR's own evaluation.

use super::*;
use trefoil_ir::{Approximation, Binary, Compare, Op, ThreadOp, Unary, eval};

fn edge_values(ty: Scalar) -> Vec<Constant> {
    let around = |powers: &[u32]| -> Vec<i128> {
        powers.iter().flat_map(|power| [-1, 0, 1].map(|step| (1 << power) + step)).collect()
    };
    let mut values: Vec<Constant> = if ty.is_float() {
        let fractions = [0.1, 0.499_999_97, 0.5, 1.5, 2.5, 127.5, 255.5, 1e-20, 1e-40, 1e30, 1e-310, 1e300];
        let whole =
            around(&[0, 7, 8, 15, 16, 23, 31, 32, 52, 63, 64]).into_iter().map(|x| Constant::int(ty, x));
        let infinity = Constant::float(ty, f64::INFINITY).bits();
        let below_powers = [31, 32, 63, 64].map(|power| Constant::int(ty, 1 << power).bits() - 1);
        // The least and greatest numbers, and a signalling NaN.
        let extremes = [1, infinity - 1, infinity, infinity + 1, Constant::float(ty, f64::NAN).bits()];
        let by_bits = extremes.into_iter().chain(below_powers).map(|bits| Constant::from_bits(ty, bits));
        let positive = fractions.map(|x| Constant::float(ty, x)).into_iter().chain(whole).chain(by_bits);
        positive.flat_map(|x| [x, Constant::from_bits(ty, x.bits() ^ 1 << (ty.bits() - 1))]).collect()
    } else {
        // Rounding the first two to f64 and then to f32 would be wrong.
        let others = [(1 << 62) + (1 << 38) + 1, (1 << 63) + (1 << 39) + 1, 0x1234_5678_9abc_def1];
        let numbers = around(&[0, 3, 4, 5, 6, 7, 15, 24, 31, 32, 53, 63]).into_iter().chain(others);
        numbers.flat_map(|x| [x, -x]).map(|x| Constant::int(ty, x)).collect()
    };
    values.sort_by_key(|x| x.bits());
    values.dedup();
    values
}

/// Each operation with its number of operands.
fn operations(ty: Scalar) -> Vec<(Op, usize)> {
    let unary = Unary::ALL.iter().filter(|op| op.accepts(ty)).map(|&op| (Op::Unary(op), 1));
    let binary = Binary::ALL.iter().filter(|op| op.accepts(ty)).map(|&op| (Op::Binary(op), 2));
    let compare = Compare::ALL.iter().map(|&op| (Op::Compare(op), 2));
    let casts =
        Scalar::ALL.into_iter().filter(|&to| eval::cast(ty, to).is_some()).map(|to| (Op::Cast(to), 1));
    let reinterprets = |&to: &Scalar| to.bytes() == ty.bytes() && ![to, ty].contains(&Scalar::Bool);
    let bitcasts = Scalar::ALL.into_iter().filter(reinterprets).map(|to| (Op::Bitcast(to), 1));
    let fma = ty.is_float().then_some((Op::Fma, 3));
    unary.chain(binary).chain(compare).chain(casts).chain(bitcasts).chain(fma).collect()
}

/// Whether an operation must keep even a NaN's bits.
fn only_moves_bits(op: &Op) -> bool {
    matches!(op, Op::Unary(Unary::Neg | Unary::Abs) | Op::Binary(Binary::CopySign) | Op::Bitcast(_))
}

#[test]
fn each_operation_gives_the_result_of_the_ir() {
    let Some(driver) = driver() else { return };
    for ty in Scalar::ALL {
        let values = edge_values(ty);
        let nth = |n: usize| values[n % values.len()];
        let rows: Vec<[Constant; 3]> =
            (0..values.len().pow(2)).map(|n| [nth(n), nth(n / values.len()), nth(n / 7)]).collect();

        // Literals take part too, since their types choose among C's overloads.
        let (mut b, row, _) = begin();
        let (input, output) = (array(&mut b), array(&mut b));
        let loaded = [0, 1, 2].map(|column| {
            let index = word_index(&mut b, ty, row, 3, column);
            b.load(ty, input, index)
        });
        let (least, minus_one) = (b.int(ty, ty.min_int()), b.int(ty, -1));
        let mut results = Vec::new();
        for (op, arity) in operations(ty) {
            for operands in [loaded, [least, loaded[1], loaded[2]], [loaded[0], minus_one, least]] {
                results.push(b.op(op.clone(), &operands[..arity]));
            }
        }
        store_row(&mut b, output, row, &results);
        let kernel = finish(b, 1);

        let mut input: Vec<u64> = rows.iter().flatten().map(|x| x.bits()).collect();
        let mut output = vec![0; rows.len() * results.len()];
        run(&*driver, &kernel, rows.len() as u32, &mut [&mut input, &mut output], &[]);
        let f = kernel.entry();
        for (row, found) in rows.iter().zip(output.chunks(results.len())) {
            let value = |&x: &Value| {
                f.constant(x).unwrap_or_else(|| row[loaded.iter().position(|&y| y == x).unwrap()])
            };
            for (&result, &bits) in results.iter().zip(found) {
                let (op, operands) = f.expression(result).unwrap();
                let operands: Vec<Constant> = operands.iter().map(value).collect();
                let expected = eval::pure(op, &operands).unwrap();
                let is_right =
                    if only_moves_bits(op) { bits == expected.bits() } else { agrees(bits, expected) };
                assert!(is_right, "{op:?} of {operands:x?} gave {bits:x}, not {expected:x?}");
            }
        }
    }
}

#[test]
fn literals_and_parameters_keep_their_bits() {
    let Some(driver) = driver() else { return };
    let literals: Vec<Constant> = Scalar::ALL.into_iter().flat_map(edge_values).collect();
    let scalars = Scalar::ALL.map(|ty| Constant::int(ty, -3));
    let (mut b, row, _) = begin();
    let output = array(&mut b);
    let mut values: Vec<Value> = scalars.iter().map(|x| b.param(x.ty(), false)).collect();
    values.extend(literals.iter().map(|&x| b.literal(x)));
    store_row(&mut b, output, row, &values);
    let mut output = vec![0; values.len()];
    run(&*driver, &finish(b, 1), 1, &mut [&mut output], &scalars);
    assert_eq!(output, scalars.iter().chain(&literals).map(|x| x.bits()).collect::<Vec<_>>());
}

#[test]
fn products_are_not_fused_and_estimates_are_close() {
    use Approximation::*;
    let Some(driver) = driver() else { return };
    let x = 1.0 + 1.0 / 8192.0f32;
    let estimates = [
        (Reciprocal, x.recip()),
        (ReciprocalSqrt, x.sqrt().recip()),
        (Sqrt, x.sqrt()),
        (Exp2, x.exp2()),
        (Log2, x.log2()),
        (Sin, x.sin()),
        (Cos, x.cos()),
    ];
    let (mut b, row, _) = begin();
    let (output, param) = (array(&mut b), b.param(Scalar::F32, false));
    let square = b.binary(Binary::Mul, param, param);
    let mut values = vec![b.binary_int(Binary::Sub, square, 1)];
    values.extend(estimates.map(|(function, _)| b.op(ThreadOp::Approximate(function).into(), &[param])));
    store_row(&mut b, output, row, &values);
    let mut output = vec![0; values.len()];
    run(&*driver, &finish(b, 1), 1, &mut [&mut output], &[x.into()]);

    let found: Vec<f32> = output.iter().map(|&bits| f32::from_bits(bits as u32)).collect();
    assert_ne!(x * x - 1.0, x.mul_add(x, -1.0));
    assert_eq!(found[0], x * x - 1.0);
    for ((function, expected), found) in estimates.iter().zip(&found[1..]) {
        assert!((found - expected).abs() < 1e-5, "{function:?} gave {found}");
    }
}
