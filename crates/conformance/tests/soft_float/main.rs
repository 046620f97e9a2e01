//! Soft float against Berkeley SoftFloat, whose bindings build on x86-64 alone.
//!
//! `TREFOIL_SOFT_FLOAT_CASES` is the number of cases for each operation.
#![cfg(target_arch = "x86_64")]

mod cases;
mod reference;

use cases::Cases;
use trefoil_conformance::{open_device, usual_devices};
use trefoil_ir::{Binary, Builder, Compare, Constant, Loc, Module, Op, Scalar, Type, Unary, eval};
use trefoil_passes::soften_floats;
use trefoil_runtime::{Argument, ArrayRef, Program};

const BATCH: usize = 100_000;

/// Each operation that has an operand or a result of this type, with the types of its operands.
fn operations(float: Scalar) -> Vec<(Op, Vec<Scalar>)> {
    let unary = Unary::ALL.iter().filter(|op| op.accepts(float)).map(|&op| (Op::Unary(op), 1));
    let binary = Binary::ALL.iter().filter(|op| op.accepts(float)).map(|&op| (Op::Binary(op), 2));
    let compare = Compare::ALL.iter().map(|&op| (Op::Compare(op), 2));
    let others = Scalar::ALL.into_iter().filter(|&other| other != float && other != Scalar::Bool);
    let from_float = unary
        .chain(binary)
        .chain(compare)
        .chain([(Op::Fma, 3)])
        .chain(others.clone().map(|to| (Op::Cast(to), 1)));
    let to_float = others.filter(|from| from.is_int()).map(|from| (Op::Cast(float), vec![from]));
    from_float.map(|(op, arity)| (op, vec![float; arity])).chain(to_float).collect()
}

/// A program that applies the operation to each row of three words, and the type of its results.
fn soft_program(op: &Op, types: &[Scalar]) -> (Program, Scalar) {
    let mut b = Builder::new("soft", Loc::default());
    let [rows, results] = [false, true].map(|mutable| b.param(Type::Array(Scalar::U64), mutable));
    let (bounds, mut ty) = ([b.literal(0_u64), b.op(Op::Len, &[results])], Scalar::Bool);
    b.parallel(bounds, &[], &[], |b, row| {
        let start = b.binary_int(Binary::Mul, row, 3);
        let load = |(column, &ty): (i128, &Scalar)| {
            let index = b.binary_int(Binary::Add, start, column);
            let word = b.load(Scalar::U64, rows, index);
            let bits = b.cast(ty.unsigned(), word);
            if ty.is_float() { b.op(Op::Bitcast(ty), &[bits]) } else { b.cast(ty, bits) }
        };
        let operands: Vec<_> = (0..).zip(types).map(load).collect();
        let result = b.op(op.clone(), &operands);
        ty = b.scalar(result);
        let bits = if ty.is_float() { b.op(Op::Bitcast(ty.unsigned()), &[result]) } else { result };
        let word = b.cast(Scalar::U64, bits);
        b.store(results, row, word);
        Vec::new()
    });
    let mut module = Module::default();
    let entry = module.functions.push(soften_floats(&b.finish(&[]), |_| true));
    let program = Program::from_untrusted(&module, entry).unwrap();
    let f = program.function();
    for inst in
        f.walk(f.body).map(|inst| &f[inst]).filter(|inst| !matches!(inst.op, Op::Bitcast(_) | Op::Select))
    {
        assert!(!inst.operands.iter().chain(&inst.results).any(|&value| f.scalar(value).is_float()), "{f}");
    }
    (program, ty)
}

fn agree(a: Constant, b: Constant, op: &Op) -> bool {
    let only_moves_bits = matches!(op, Op::Unary(Unary::Neg | Unary::Abs) | Op::Binary(Binary::CopySign));
    a == b || !only_moves_bits && a.ty().is_float() && a.as_float().is_nan() && b.as_float().is_nan()
}

fn check(float: Scalar) {
    let count = std::env::var("TREFOIL_SOFT_FLOAT_CASES").map_or(BATCH, |count| count.parse().unwrap());
    let cpu = usual_devices().unwrap().into_iter().find(|name| name.starts_with("cpu"));
    let device = open_device(cpu.as_deref().unwrap_or("interp")).unwrap();
    for (op, types) in operations(float) {
        let ((program, ty), mut cases) = (soft_program(&op, &types), Cases::new(types[0], types.len()));
        for _ in 0..count.div_ceil(BATCH) {
            let (rows, mut results) =
                (Vec::from_iter((0..BATCH).map(|_| cases.next_row())), vec![0_u64; BATCH]);
            let arrays = [
                ArrayRef::host(bytemuck::cast_slice(&rows)),
                ArrayRef::host_mut(bytemuck::cast_slice_mut(&mut results)),
            ];
            device.run(&program, &mut arrays.map(Argument::Array)).unwrap();
            for (row, bits) in rows.iter().zip(results) {
                let operands = &row.map(|bits| Constant::from_bits(types[0], bits))[..types.len()];
                let found = Constant::from_bits(ty, bits);
                // The IR's own evaluation also stands for the operations that SoftFloat lacks.
                for wanted in reference::berkeley(&op, operands).into_iter().chain(eval::pure(&op, operands))
                {
                    assert!(
                        agree(found, wanted, &op),
                        "{op:?} of {operands:x?} gave {found:x?}, not {wanted:x?}"
                    );
                }
            }
        }
    }
}

#[test]
fn singles_agree() {
    check(Scalar::F32);
}

#[test]
fn doubles_agree() {
    check(Scalar::F64);
}
