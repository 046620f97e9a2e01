//! The shapes that make the definitions fast in vector code. The conformance crate tests their results.

use std::collections::HashSet;
use trefoil_ir::{
    Binary, Builder, Constant, Function, Loc, Math, Module, Op, Rewrite, Rewriter, Scalar, Unary, verify,
};
use trefoil_math::definition;
use trefoil_passes::{simplify, unroll};

const FLOATS: [Scalar; 2] = [Scalar::F32, Scalar::F64];

fn definitions() -> impl Iterator<Item = (Math, Scalar, &'static Module)> {
    let variants = Math::ALL.iter().flat_map(|&function| FLOATS.map(|ty| (function, ty)));
    variants
        .flat_map(|(function, ty)| [false, true].map(|fast| (function, ty, definition(function, ty, fast))))
}

fn entry(module: &Module) -> &Function {
    module.functions.values().next_back().unwrap()
}

fn operations(function: &Function) -> Vec<Op> {
    function.walk(function.body).map(|inst| function[inst].op.clone()).collect()
}

/// The operations that remain of applying `functions` to one variable, and to `exponent` if there is one.
fn optimised(functions: &[Math], ty: Scalar, fast: bool, exponent: Option<Constant>) -> Vec<Op> {
    let mut caller = Builder::new("caller", Loc::default());
    let mut arguments = vec![caller.param(ty, false)];
    arguments.extend(exponent.map(|exponent| caller.literal(exponent)));
    let callees: Vec<_> = functions.iter().map(|&function| entry(definition(function, ty, fast))).collect();
    let mut rewriter = Rewriter::into_builder(callees[0], caller);
    let results: Vec<_> =
        callees.iter().flat_map(|callee| rewriter.splice_function(callee, &arguments)).collect();
    operations(&simplify(&unroll(&simplify(&rewriter.new.finish(&results)))))
}

#[test]
fn definitions_are_valid_and_their_names_unique() {
    let mut names = HashSet::new();
    for (_, ty, module) in definitions() {
        verify(module).unwrap();
        assert_eq!(entry(module).result_types(), [ty.into()]);
        for function in module.functions.values() {
            assert!(names.insert(&function.name), "{} is defined twice", function.name);
            assert_eq!(function.cold, function.name != entry(module).name, "{}", function.name);
        }
    }
}

#[test]
fn main_paths_branch_only_to_cold_functions() {
    for (_, _, module) in definitions().filter(|(function, ..)| !matches!(function, Math::Powf | Math::Powi))
    {
        let mut others = operations(entry(module));
        others.retain(|op| !op.is_pure() || matches!(op, Op::Table(_) | Op::Math(_)));
        assert!(matches!(others[..], [] | [Op::If, Op::Call(_)]), "{} has {others:?}", entry(module).name);
    }
}

#[test]
fn main_paths_of_f32_stay_in_32_bits() {
    for (_, _, module) in definitions().filter(|&(_, ty, _)| ty == Scalar::F32) {
        let function = entry(module);
        assert!(
            function.uses(function.body).all(|value| function.scalar(value).bits() <= 32),
            "{}",
            function.name
        );
    }
}

#[test]
fn sine_and_cosine_share_their_work() {
    for fast in [false, true] {
        let count = |functions| optimised(functions, Scalar::F32, fast, None).len();
        let (alone, both) = (count(&[Math::Sin]), count(&[Math::Sin, Math::Cos]));
        assert!(both <= alone + 9, "the cosine turns {alone} operations into {both}");
    }
}

#[test]
fn constant_exponents_leave_the_fewest_products() {
    const MUL: Op = Op::Binary(Binary::Mul);
    const DIV: Op = Op::Binary(Binary::Div);
    for ty in FLOATS {
        let powi = |fast, n: i32| optimised(&[Math::Powi], ty, fast, Some(n.into()));
        for (n, products) in [(0, 0), (1, 0), (2, 1), (3, 2), (4, 2)] {
            assert_eq!(powi(false, n), vec![MUL; products]);
            assert_eq!(powi(true, n), vec![MUL; products]);
        }
        assert_eq!(powi(false, -1), [DIV]);
        assert_eq!(powi(false, -2), [DIV, MUL]);
        assert_eq!(powi(true, 5), [MUL; 3]);
        assert_eq!(powi(true, 256), [MUL; 8]);
        assert_eq!(powi(true, -6), [MUL, MUL, MUL, DIV]);

        let powf = |fast, y: f64| optimised(&[Math::Powf], ty, fast, Some(Constant::float(ty, y)));
        assert_eq!(powf(false, 2.0), [Op::Unary(Unary::Abs), MUL]);
        for (fast, y) in [(false, 0.5), (true, 1.5), (true, -0.5), (true, 3.0)] {
            assert!(!powf(fast, y).contains(&Op::Fma), "the power {y} takes a polynomial");
        }
    }
}

#[test]
fn constant_exponents_leave_no_branch_or_loop() {
    for ty in FLOATS {
        let whole = [-33, -3, 5, 12, 32, 33].map(|n| (Math::Powi, Constant::from(n)));
        let real = [0.5, 2.0, 2.2].map(|y| (Math::Powf, Constant::float(ty, y)));
        for &(function, exponent) in whole.iter().chain(&real) {
            for fast in [false, true] {
                let operations = optimised(&[function], ty, fast, Some(exponent));
                assert!(operations.iter().all(Op::is_pure), "the power {exponent} leaves {operations:?}");
            }
        }
    }
}
