//! The interpreter runs random programs after each pass, and finds what it found before.

use std::collections::HashSet;
use trefoil_conformance::{Case, Limits, Outcome, generate};
use trefoil_ir::{Function, Module, Scalar, verify};
use trefoil_passes::*;
use trefoil_runtime::Argument;

/// Even a tiny product then has several blocks, bands and panels.
const SMALL_BLOCKS: Blocking = Blocking { rows: 2, row_bytes: 8, cache_bytes: 32, min_terms: [1, 1] };

/// Runs `f` as the last function of `module`. An envelope takes a number of workers.
fn outcome(case: &Case, f: &Function, module: &Module, workers: Option<u64>) -> Outcome {
    let mut module = module.clone();
    let entry = module.functions.push(f.clone());
    verify(&module).unwrap_or_else(|error| panic!("{error}\n{module}"));
    Outcome::observe(case, |arguments, print| {
        let own =
            arguments.iter_mut().map(|argument| std::mem::replace(argument, Argument::Scalar(false.into())));
        let added = workers.into_iter().flat_map(|workers| [workers, u64::MAX]);
        let mut all: Vec<Argument> = own.chain(added.map(|word| Argument::Scalar(word.into()))).collect();
        trefoil_interp::run(&module, entry, &mut all, print)
    })
}

fn seeds() -> u64 {
    std::env::var("TREFOIL_TEST_SEEDS").map_or(250, |count| count.parse().unwrap())
}

#[test]
fn programs_give_the_same_bits_with_and_without_fusion() {
    let (mut fused, mut needless) = (0, 0);
    for seed in 0..8 * seeds() {
        let case = generate(seed, &Limits { trips: 1200, ..Limits::default() });
        let program = case.program().unwrap();
        let (f, fusions) = prepare(program.function(), false);
        if !fusions.is_empty() {
            let [found, expected] =
                [&f, program.function()].map(|f| outcome(&case, f, &Module::default(), None));
            assert_eq!(found.difference(&expected, &case), None, "seed {seed}");
            fused += 1;
            needless += u64::from(fusions.iter().any(|fusion| !fusion.needless.is_empty()));
        }
    }
    assert!(
        fused > seeds() / 4 && needless > seeds() / 10,
        "{fused} were fused, {needless} without a temporary"
    );
}

#[test]
fn passes_keep_results_faults_and_prints() {
    type Pass = fn(&Function, &mut Module) -> Function;
    let passes: [(&str, Pass); 14] = [
        ("unroll", |f, _| unroll_with_inner_parallel(f)),
        ("separate_carried", |f, _| separate_carried(f)),
        ("fuse", |f, _| fuse(f).0),
        ("unflatten", |f, _| unflatten(f)),
        ("pack", |f, _| pack(f, SMALL_BLOCKS).unwrap_or(f.clone())),
        ("widen", |f, _| widen_unless_short(f)),
        ("tile", |f, _| tile(f, 3).unwrap_or(f.clone())),
        ("hoist_checks", |f, _| hoist_checks(f)),
        ("hoist_elements", |f, _| hoist_elements(f)),
        ("shorten", |f, _| shorten(f).unwrap_or(f.clone())),
        ("share_sums", |f, _| share_sums(f, Scalar::I64).unwrap_or(f.clone())),
        ("hasten", |f, _| hasten(f)),
        ("expand_math", expand_math),
        // So fine a grain cuts even small loops into many parts.
        ("split", |f, module| split(f, module, 1.0)),
    ];
    let mut idle = HashSet::from(passes.map(|(name, _)| name));
    for seed in 0..seeds() {
        let case = generate(seed, &Limits::default());
        let (mut f, mut module) = (case.program().unwrap().function().clone(), Module::default());
        let expected = outcome(&case, &f, &module, None);
        for (name, pass) in passes {
            let before = f.to_string();
            f = simplify(&pass(&f, &mut module));
            if f.to_string() != before {
                idle.remove(name);
                let found = outcome(&case, &f, &module, (name == "split").then_some(1 + seed % 4));
                assert_eq!(found.difference(&expected, &case), None, "seed {seed}, after {name}");
            }
        }
    }
    assert!(idle.is_empty(), "no program was changed by {idle:?}");
}
