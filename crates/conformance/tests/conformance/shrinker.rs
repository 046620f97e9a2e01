//! The shrinker and the observer, on mistakes that are made on purpose.

use trefoil_conformance::{Case, Limits, Outcome, TestFile, generate, shrink};
use trefoil_ir::{Binary, Function, Inst, Module, Op, Rewrite, Rewriter};
use trefoil_runtime::{Argument, Results};

/// A pass that turns `max` into `min`.
struct Miscompile<'a>(Rewriter<'a>);

impl<'a> Rewrite<'a> for Miscompile<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.0
    }

    fn inst(&mut self, inst: Inst) {
        let data = &self.0.old[inst];
        if data.op != Op::Binary(Binary::Max) {
            return self.copy(inst);
        }
        let operands = self.0.values(&data.operands);
        let wrong = self.0.new.op(Op::Binary(Binary::Min), &operands);
        self.0.bind(data.results[0], wrong);
    }
}

fn is_miscompiled(case: &Case) -> bool {
    let run = |module: Module| {
        let module = trefoil_normalize::guard_accesses(&module);
        Outcome::observe(case, |arguments, print| {
            trefoil_interp::run_plain(&module, case.entry, arguments, print)
        })
    };
    let functions = case.module.functions.values().map(|f| Miscompile(Rewriter::new(f)).run()).collect();
    run(Module { functions }).difference(&run(case.module.clone()), case).is_some()
}

fn size(case: &Case) -> usize {
    case.module.functions.values().map(Function::inst_count).sum()
}

/// Nothing here would end an endless loop, so loops must be short by their bounds alone.
fn is_brief(case: &Case) -> bool {
    case.module.functions.values().all(|f| {
        f.walk(f.body).filter(|&inst| f[inst].op.is_loop()).all(|inst| {
            let bounds = || f[inst].operands[..2].iter().map(|&bound| f.int_constant(bound));
            f[inst].op != Op::Loop && bounds().all(|bound| bound.is_some_and(|bound| bound.abs() < 100))
        })
    })
}

#[test]
fn little_is_left_but_the_mistake() {
    let cases = (0..).map(|seed| generate(seed, &Limits { trips: 70, ..Limits::default() }));
    let fails = |case: &Case| is_brief(case) && is_miscompiled(case);
    for case in cases.filter(|case| size(case) > 40 && fails(case)).take(10) {
        let small = shrink(case, fails);
        assert!(fails(&small));
        assert!(size(&small) <= 10, "{}", small.module);
    }
}

#[test]
fn a_malformed_bool_is_noticed() {
    let file = TestFile::read("f.tir", "version 1 fn @f(%x: mut [bool]) {}\n//! run @f([true])").unwrap();
    let outcome = Outcome::observe(file.case(), |arguments, _| {
        let Argument::Array(array) = &mut arguments[0] else { panic!("it is an array") };
        array.bytes_mut().unwrap()[0] = 2;
        Ok(Results::new())
    });
    assert!(outcome.results.unwrap_err().to_string().contains("%x holds a byte that is no bool"));
}
