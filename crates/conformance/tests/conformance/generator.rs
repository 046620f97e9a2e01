//! The generator reaches all of the IR, and keeps within its limits.

use std::collections::HashSet;
use trefoil_conformance::{Case, Comparison, Limits, Target, TestFile, generate, write_test};
use trefoil_ir::{Binary, Compare, Op, Reducer, Scalar, Unary};

fn ops(case: &Case) -> impl Iterator<Item = &Op> {
    case.module.functions.values().flat_map(|f| f.walk(f.body).map(move |inst| &f[inst].op))
}

#[test]
fn a_seed_stands_for_one_case() {
    let text = |seed| write_test(&generate(seed, &Limits::default()), None);
    assert!((0..30).all(|seed| text(seed) == text(seed) && text(seed) != text(seed + 1)));
}

#[test]
fn every_operation_occurs() {
    let (mut seen, mut reducers) = (HashSet::new(), HashSet::new());
    for seed in 0..4000 {
        for op in ops(&generate(seed, &Limits { trips: 70, ..Limits::default() })) {
            match op {
                Op::Parallel(list) => reducers.extend(list.iter().copied()),
                _ => drop(seen.insert(op.clone())),
            }
        }
    }
    let reducing = || Binary::ALL.iter().filter(|op| Scalar::ALL.iter().any(|&ty| op.identity(ty).is_some()));
    let mut wanted = vec![Op::Fma, Op::Select, Op::Len, Op::Store, Op::If, Op::Loop, Op::For];
    wanted.extend(Unary::ALL.iter().copied().map(Op::Unary));
    wanted.extend(Binary::ALL.iter().copied().map(Op::Binary));
    wanted.extend(Compare::ALL.iter().copied().map(Op::Compare));
    wanted.extend(reducing().copied().map(Op::Accumulate));
    wanted.extend(Scalar::ALL.into_iter().flat_map(|ty| [Op::Load(ty), Op::Alloc(ty)]));
    wanted.extend(Scalar::ALL[1..].iter().flat_map(|&ty| [Op::Cast(ty), Op::Bitcast(ty)]));
    wanted.retain(|op| !seen.contains(op));
    assert_eq!(wanted, []);

    assert!(reducing().all(|&op| reducers.contains(&Reducer::Fold(op))));
    for beats in [Compare::Lt, Compare::Le, Compare::Gt, Compare::Ge] {
        assert!(reducers.contains(&Reducer::Best { beats, payloads: 1 }));
    }
    let with_contents: [fn(&Op) -> bool; 6] = [
        |op| matches!(op, Op::Math(_)),
        |op| matches!(op, Op::Table(_)),
        |op| matches!(op, Op::Check(..)),
        |op| matches!(op, Op::Print(_)),
        |op| matches!(op, Op::Call(_)),
        |op| matches!(op, Op::Exit(_)),
    ];
    assert_eq!(with_contents.map(|test| seen.iter().any(test)), [true; 6]);
}

#[test]
fn limits_keep_out_floats_and_long_arrays() {
    for types in [&[Scalar::Bool][..], &[Scalar::U8, Scalar::I64], &[Scalar::F32]] {
        let limits = Limits { types: types.into(), trips: 40, instructions: 60 };
        for seed in 0..200 {
            let case = generate(seed, &limits);
            trefoil_ir::verify(&case.module).unwrap();
            let text = case.module.to_string();
            for float in [Scalar::F32, Scalar::F64] {
                assert!(types.contains(&float) || !text.contains(float.name()), "{text}");
            }
            assert!(case.arguments.iter().all(|data| data.elements().len() < 5000), "seed {seed}");
        }
    }
}

#[test]
fn a_written_test_passes() {
    let mut comparison = Comparison::open(&[]).unwrap();
    for seed in 0..100 {
        let case = generate(seed, &Limits { trips: 300, ..Limits::default() }).reread().unwrap();
        let text = write_test(&case, Some(&comparison.expected(&case).unwrap()));
        let file = TestFile::read("written.tir", &text).unwrap();
        assert_eq!(file.case().arguments, case.arguments);
        assert_eq!(file.check(&mut [Target::open("interp").unwrap()]), Ok(()), "seed {seed}");
    }
}
