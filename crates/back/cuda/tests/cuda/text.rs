//! Choices of instruction that decide speed or meaning, and that the assembler would accept either way.

use crate::kernel;
use trefoil_ir::{Binary, Builder, Op, Scalar, Type, Unary, Value};

fn ptx(build: impl FnOnce(&mut Builder, Value)) -> String {
    trefoil_cuda::ptx(&[kernel(vec![], build)])
}

#[test]
fn only_fast_arithmetic_may_fuse_or_flush() {
    let [exact, fast] = [false, true].map(|fast| {
        ptx(|b, _| {
            b.fast = fast;
            let (x, array, index) =
                (b.param(Scalar::F32, false), b.param(Type::Array(Scalar::F32), true), b.literal(0u64));
            let y = [Binary::Mul, Binary::Add, Binary::Sub, Binary::Div]
                .into_iter()
                .fold(x, |y, op| b.binary(op, x, y));
            let root = b.unary(Unary::Sqrt, y);
            b.push(Op::Accumulate(Binary::Add), &[array, index, root], &[]);
        })
    });
    for name in ["mul.rn", "add.rn", "sub.rn", "div.rn", "sqrt.rn", "atom.global.cas"] {
        assert!(exact.contains(name) && !fast.contains(name), "{name}");
    }
    assert!(!exact.contains("ftz"));
}

#[test]
fn a_negation_whose_bits_are_seen_only_flips_the_sign() {
    let [stored, multiplied] = [false, true].map(|multiplies| {
        ptx(|b, _| {
            let (x, array, index) =
                (b.param(Scalar::F32, false), b.param(Type::Array(Scalar::F32), true), b.literal(0u64));
            let negated = b.unary(Unary::Neg, x);
            let result = if multiplies { b.binary(Binary::Mul, negated, x) } else { negated };
            b.store(array, index, result);
        })
    });
    assert!(stored.contains("xor.b32") && !stored.contains("neg.f32"));
    assert!(multiplied.contains("neg.f32"));
}

#[test]
fn an_array_that_may_be_written_is_read_coherently() {
    for (meets_output, overlapping, coherent) in
        [(false, false, false), (true, false, true), (false, true, true)]
    {
        let mut kernel = kernel(vec![], |b, _| {
            let [input, output] = [false, true].map(|mutable| b.param(Type::Array(Scalar::U8), mutable));
            let (condition, index) = (b.param(Scalar::Bool, false), b.literal(0u64));
            let array = if meets_output { b.select(condition, input, output) } else { input };
            b.load(Scalar::U8, array, index);
        });
        kernel.module.functions.values_mut().for_each(|f| f.overlapping = overlapping);
        assert_eq!(!trefoil_cuda::ptx(&[kernel]).contains("ld.global.nc"), coherent);
    }
}

#[test]
fn constants_become_offsets_unless_their_sum_may_wrap() {
    let [unbounded, bounded] = [-1, 0xffff].map(|mask| {
        ptx(|b, _| {
            let (array, x) = (b.param(Type::Array(Scalar::F32), false), b.param(Scalar::I32, false));
            let x = b.binary_int(Binary::And, x, mask);
            let narrow = b.binary_int(Binary::Add, x, 100);
            let wide = b.cast(Scalar::U64, narrow);
            let index = b.binary_int(Binary::Add, wide, -3);
            b.load(Scalar::F32, array, index);
        })
    });
    assert!(unbounded.contains("mul.wide.s32") && unbounded.contains("+-12]"), "{unbounded}");
    assert!(bounded.contains("mul.wide.s32") && bounded.contains("+388]"), "{bounded}");
}

#[test]
fn a_division_has_only_the_guards_that_it_needs() {
    for (mask, guards) in [(-1, 2), (0xff, 1)] {
        let text = ptx(|b, _| {
            let [x, y] = [(); 2].map(|()| b.param(Scalar::I32, false));
            let y = b.binary_int(Binary::And, y, mask);
            b.binary(Binary::Div, x, y);
            b.binary_int(Binary::Rem, x, 7);
        });
        assert_eq!(text.matches("selp").count(), guards);
    }
}
