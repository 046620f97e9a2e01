//! Every operation on every type passes through NVIDIA's assembler, for every target.

use crate::kernel;
use std::{env, sync::Arc};
use trefoil_conformance::{Ptxas, report_skip};
use trefoil_cuda::Target;
use trefoil_ir::{
    Approximation, Binary, Builder, Compare, Constant, FuncId, Loc, Op, Scalar, Table, ThreadOp, Type, Unary,
    Value,
};
use trefoil_runtime::Kernel;

fn assemble(kernels: &[Kernel]) {
    let ptxas = match Ptxas::find() {
        Err(error) if env::var_os("CI").is_none() => {
            return report_skip("assembling PTX", &error.to_string());
        }
        found => found.unwrap(),
    };
    for target in Target::ALL {
        ptxas.check(&target.ptx(kernels)).unwrap_or_else(|error| panic!("{target:?}: {error}"));
    }
}

/// Assembles a kernel for each type. `build` gets a variable and two constants, and its results are stored.
fn for_each_type(build: impl Fn(&mut Builder, Scalar, [Value; 3]) -> Vec<Value>) {
    let kernels = Scalar::ALL.map(|ty| {
        kernel(vec![], |b, _| {
            let (out, variable) = (b.param(Type::Array(Scalar::U64), true), b.param(ty, false));
            let [high, ones] =
                [1 << (ty.bits() - 1), u64::MAX].map(|bits| b.literal(Constant::from_bits(ty, bits)));
            for (position, result) in build(b, ty, [variable, high, ones]).into_iter().enumerate() {
                let index = b.literal(8 * position as u64);
                b.store(out, index, result);
            }
        })
    });
    assemble(&kernels);
}

#[test]
fn arithmetic() {
    for_each_type(|b, ty, [x, high, ones]| {
        let unary = Unary::ALL.iter().filter(|op| op.accepts(ty)).map(|&op| (Op::Unary(op), 1));
        let binary = Binary::ALL.iter().filter(|op| op.accepts(ty)).map(|&op| (Op::Binary(op), 2));
        let compare = Compare::ALL.iter().map(|&op| (Op::Compare(op), 2));
        let mut results = Vec::new();
        for (op, arity) in unary.chain(binary).chain(compare).chain(ty.is_float().then_some((Op::Fma, 3))) {
            for (operands, fast) in
                [([x, x, x], true), ([x, ones, high], false), ([high, x, x], false), ([ones, high, x], false)]
            {
                b.fast = fast;
                results.push(b.op(op.clone(), &operands[..arity]));
            }
        }
        for condition in [b.compare(Compare::Lt, x, ones), b.literal(true)] {
            results.extend([b.select(condition, x, high), b.select(condition, ones, high)]);
        }
        results
    });
}

#[test]
fn conversions_exchanges_and_approximations() {
    for_each_type(|b, from, values| {
        let mut ops = vec![ThreadOp::Exchange(16).into()];
        for &to in &Scalar::ALL[1..] {
            ops.extend((from != Scalar::Bool || to.is_int()).then_some(Op::Cast(to)));
            ops.extend((from != Scalar::Bool && from.bytes() == to.bytes()).then_some(Op::Bitcast(to)));
        }
        if from == Scalar::F32 {
            use Approximation::*;
            let functions = [Reciprocal, ReciprocalSqrt, Sqrt, Exp2, Log2, Sin, Cos];
            ops.extend(functions.map(|function| Op::from(ThreadOp::Approximate(function))));
        }
        ops.into_iter().flat_map(|op| values.map(|x| b.op(op.clone(), &[x]))).collect()
    });
}

#[test]
fn accesses_in_every_space() {
    for_each_type(|b, ty, [x, high, _]| {
        let (length, read_only) = (b.literal(9u64), b.param(Type::Array(ty), false));
        let mut results = vec![b.load(ty, read_only, length)];
        let arrays = [ThreadOp::Shared(ty), ThreadOp::Private(ty)].map(|op| b.op(op.into(), &[length]));
        for array in arrays.into_iter().chain([b.param(Type::Array(ty), true)]) {
            let index = if ty.is_float() { b.param(Scalar::U64, false) } else { b.cast(Scalar::U64, x) };
            let index = b.binary_int(Binary::Add, index, -4);
            for (value, fast) in [(x, false), (high, true)] {
                b.fast = fast;
                b.store(array, index, value);
                for &op in Binary::ALL.iter().filter(|op| op.identity(ty).is_some()) {
                    b.push(Op::Accumulate(op), &[array, index, value], &[]);
                }
                results.extend(
                    (ty == Scalar::U64).then(|| b.op(ThreadOp::FetchAdd.into(), &[array, index, value])),
                );
            }
            b.push(ThreadOp::Barrier.into(), &[], &[]);
            results.extend([b.load(ty, array, index), b.op(ThreadOp::LoadOnce(ty).into(), &[array, index])]);
            for count in
                [2, 4].into_iter().filter(|&count| ty.bytes() >= 4 && ty.bytes() * count as u64 <= 16)
            {
                results.extend(b.push(ThreadOp::LoadMany(ty, count as u8).into(), &[array, index], &[]));
                b.push(ThreadOp::StoreMany.into(), &[array, index, high, x, x, high][..2 + count], &[]);
            }
        }
        results
    });
}

#[test]
fn control_flow() {
    for_each_type(|b, ty, [x, high, ones]| {
        let arrays = [(); 2].map(|()| b.param(Type::Array(ty), false));
        let (condition, zero) = (b.compare(Compare::Gt, x, high), b.literal(0u64));
        let chosen = b.if_else(condition, |_| vec![arrays[0], x], |_| vec![arrays[1], ones]);
        let bounds = if ty.is_int() { [high, x] } else { [zero, b.param(Scalar::U64, false)] };
        let swapped =
            b.for_range(bounds, &[x, high, chosen[0], arrays[0]], |_, _, v| vec![v[1], v[0], v[3], v[2]]);
        let loaded = b.load(ty, swapped[2], zero);
        let last =
            b.repeat(&[loaded, chosen[1]], |b, v| (b.compare(Compare::Lt, v[0], v[1]), vec![v[1], v[0]]));

        let (variable, label) = (b.declare("variable", high), b.label());
        let block = b.region(&[], |b, _| {
            let leave = |b: &mut Builder| {
                b.exit(label);
                vec![]
            };
            b.if_else(condition, leave, |_| vec![]);
            b.set(variable, last[0]);
            vec![]
        });
        b.push(Op::Block(label), &[], &[block]);
        vec![swapped[0], b.get(variable)]
    });
}

#[test]
fn calls_and_tables() {
    let cold = |types: &[Scalar]| {
        let mut b = Builder::new("cold", Loc::default());
        let mut values: Vec<Value> = types.iter().map(|&ty| b.param(ty, false)).collect();
        if let Some(position) = types.iter().position(|&ty| ty == Scalar::U64) {
            let table =
                b.op(Op::Table(Arc::new(Table { element: Scalar::U64, bytes: (0..24).collect() })), &[]);
            values[position] = b.load(Scalar::U64, table, values[position]);
        }
        b.finish(&values)
    };
    let caller = kernel(vec![cold(&[]), cold(&Scalar::ALL)], |b, _| {
        let (out, index) = (b.param(Type::Array(Scalar::U64), true), b.literal(0u64));
        b.call(FuncId::from_u32(0), &[], &[]);
        let mut values: Vec<Value> = Scalar::ALL.map(|ty| b.int(ty, -1)).into();
        for _ in 0..2 {
            values = b.call(FuncId::from_u32(1), &values, &Scalar::ALL.map(Type::from)).to_vec();
        }
        values.into_iter().for_each(|value| b.store(out, index, value));
    });
    assemble(&[caller.clone(), caller]);
}
