//! More tests from the calls of a function on scalars.
//!
//! A compiler has three ways to do arithmetic: on one value, on the lanes of a vector, and on
//! constants. A directive tests the first. The calls made here test the others on the same numbers.

use super::{Audience, Run};
use crate::{Case, Data, Outcome};
use trefoil_ir::{Builder, Constant, Function, Loc, Op, Type, Value};

/// The rows are repeated to this length, which fills several groups of vectors and a part of one.
const MIN_ITERATIONS: usize = 131;

/// The calls that follow from those of a file.
pub fn derive(runs: &[Run]) -> Vec<Run> {
    let is_arithmetic = |run: &&Run| {
        let takes_scalars = run.case.arguments.iter().all(|data| data.scalar().is_some());
        let returns = run.failure.is_none() && run.expected.lines.is_empty() && !run.results().is_empty();
        let function = run.case.function();
        let allocates = function.contains(function.body, |op| matches!(op, Op::Alloc(_)));
        takes_scalars && returns && !allocates && !run.once && run.audience == Audience::All
    };
    let rows: Vec<&Run> = runs.iter().filter(is_arithmetic).collect();
    let tables = rows.chunk_by(|a, b| a.case.entry == b.case.entry);
    tables.flat_map(|rows| [in_lanes(rows), on_constants(rows)]).collect()
}

/// A parallel loop that makes one call in each iteration.
fn in_lanes(rows: &[&Run]) -> Run {
    let (callee, count) = (rows[0].case.function(), rows.len().max(MIN_ITERATIONS));
    let column = |ty: Type, cell: &dyn Fn(&Run) -> Constant| {
        Data::Array(ty.scalar(), rows.iter().cycle().take(count).map(|row| cell(row)).collect())
    };
    let mut b = Builder::new("in lanes", Loc::default());
    let (mut inputs, mut outputs, mut before, mut after) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for (at, ty) in callee.types(callee.params()).into_iter().enumerate() {
        inputs.push(b.param(Type::Array(ty.scalar()), false));
        before.push(column(ty, &|row| row.case.arguments[at].scalar().expect("it takes scalars")));
    }
    after.clone_from(&before);
    for (at, ty) in callee.result_types().into_iter().enumerate() {
        outputs.push(b.param(Type::Array(ty.scalar()), true));
        b.set_name(outputs[at], format!("result{at}"));
        before.push(column(ty, &|row| Constant::from_bits(ty.scalar(), !row.results()[at].bits())));
        after.push(column(ty, &|row| row.results()[at]));
    }
    let bounds = [b.literal(0u64), b.op(Op::Len, &outputs[..1])];
    b.parallel(bounds, &[], &[], |b, index| {
        let arguments: Vec<Value> =
            inputs.iter().map(|&input| b.load(b.scalar(input), input, index)).collect();
        let results = b.call(rows[0].case.entry, &arguments, &callee.result_types());
        outputs.iter().zip(results).for_each(|(&output, result)| b.store(output, index, result));
        Vec::new()
    });
    let expected = Outcome { results: Ok(Vec::new()), arguments: after, lines: Vec::new() };
    wrapped(rows[0], ", with the calls from here on as iterations", b.finish(&[]), before, expected)
}

/// A function that makes all the calls, on constants, and returns all their results.
fn on_constants(rows: &[&Run]) -> Run {
    let mut b = Builder::new("on constants", Loc::default());
    let mut results = Vec::new();
    for Run { case, .. } in rows {
        let arguments: Vec<Value> =
            case.arguments.iter().filter_map(Data::scalar).map(|x| b.literal(x)).collect();
        results.extend(b.call(case.entry, &arguments, &case.function().result_types()));
    }
    let wanted = rows.iter().flat_map(|row| row.results()).copied().collect();
    let expected = Outcome { results: Ok(wanted), arguments: Vec::new(), lines: Vec::new() };
    wrapped(rows[0], ", with the calls from here on as constants", b.finish(&results), Vec::new(), expected)
}

fn wrapped(
    first: &Run,
    form: &'static str,
    caller: Function,
    arguments: Vec<Data>,
    expected: Outcome,
) -> Run {
    let mut module = first.case.module.clone();
    let entry = module.functions.push(caller);
    Run { form, case: Case { module, entry, arguments }, expected, ..first.clone() }
}
