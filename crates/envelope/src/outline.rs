//! Makes a function of each outermost parallel loop, and leaves a call in its place.

use std::collections::{BTreeSet, HashMap};
use trefoil_ir::{Builder, Definition, Function, Inst, Module, Op, Rewrite, Rewriter, Value, Values};
use trefoil_passes::analysis::{Roots, write_targets};

/// How far back a nest repeats the arithmetic behind the integers that it uses. Its analyses can
/// then tell how they are related, as `n - 1` is to `n`.
const RECOMPUTED_DEPTH: usize = 6;

/// Adds the nests to `module`, and returns the envelope.
pub fn outline(f: &Function, module: &mut Module) -> Function {
    Outliner { rewriter: Rewriter::new(f), roots: Roots::new(f), module }.run()
}

struct Outliner<'a> {
    rewriter: Rewriter<'a>,
    roots: Roots,
    module: &'a mut Module,
}

impl<'a> Rewrite<'a> for Outliner<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.rewriter
    }

    fn inst(&mut self, inst: Inst) {
        let old = self.rewriter.old;
        if !old[inst].op.is_parallel() {
            return self.copy(inst);
        }
        let (nest, arguments) = self.nest(inst);
        let callee = self.module.functions.push(nest);
        let results = self.rewriter.new.call(callee, &arguments, &old.types(&old[inst].results));
        self.rewriter.bind_all(&old[inst].results, &results);
    }
}

impl Outliner<'_> {
    /// The nest's function, and the envelope's values for its parameters.
    fn nest(&mut self, parallel: Inst) -> (Function, Values) {
        let (old, data) = (self.rewriter.old, &self.rewriter.old[parallel]);
        let name = format!("{}.nest{}", old.name, self.module.functions.len());
        let mut nest = WithoutTables(Rewriter::into_builder(old, Builder::new(name, data.loc.clone())));
        let (captured, recomputed) = inputs(old, parallel);
        let written = write_targets(old, data.regions[0]);

        let mut arguments = self.rewriter.values(&captured);
        for &value in &captured {
            let param = nest.0.new.param(old.ty(value), written.contains(&value));
            nest.0.bind(value, param);
        }
        let mut tables = HashMap::new();
        for inst in old.walk(data.regions[0]).map(|inst| &old[inst]) {
            let (Op::Table(table), &[array]) = (&inst.op, &inst.results[..]) else { continue };
            let param = *tables.entry(table).or_insert_with(|| {
                arguments.push(self.rewriter.new.op(inst.op.clone(), &[]));
                nest.0.new.param(old.ty(array), false)
            });
            nest.0.bind(array, param);
        }
        recomputed.into_iter().chain([parallel]).for_each(|inst| nest.copy(inst));

        let results = nest.0.values(&data.results);
        let mut function = nest.0.new.finish(&results);
        let mut members = HashMap::<Value, usize>::new();
        captured.iter().for_each(|&value| *members.entry(self.roots.class(value)).or_default() += 1);
        function.overlapping =
            captured.iter().any(|value| written.contains(value) && members[&self.roots.class(*value)] > 1);
        (function, arguments)
    }
}

/// The values that a loop takes from outside, and the instructions that it repeats, in order.
fn inputs(f: &Function, parallel: Inst) -> (Vec<Value>, BTreeSet<Inst>) {
    let body = f[parallel].regions[0];
    let mut frontier: Vec<Value> = f.uses(body).filter(|&value| !f.is_defined_in(value, body)).collect();
    frontier.extend_from_slice(&f[parallel].operands);
    let (mut used, mut recomputed) = (BTreeSet::from_iter(frontier.iter().copied()), BTreeSet::new());
    for _ in 0..RECOMPUTED_DEPTH {
        let producers = frontier.iter().filter_map(|&value| integer_arithmetic(f, value));
        frontier = producers
            .filter(|&inst| recomputed.insert(inst))
            .flat_map(|inst| f[inst].operands.clone())
            .collect();
        used.extend(&frontier);
    }
    let is_captured = |value: &Value| match f[*value].definition {
        Definition::Constant(_) => false,
        Definition::Param(..) => true,
        Definition::Result(inst, _) => !recomputed.contains(&inst),
    };
    (used.into_iter().filter(is_captured).collect(), recomputed)
}

/// The instruction behind an integer or a `bool`, if it is pure and takes no float.
fn integer_arithmetic(f: &Function, value: Value) -> Option<Inst> {
    let Definition::Result(inst, _) = f[value].definition else { return None };
    let is_integer = |&value: &Value| !f.ty(value).is_array() && !f.scalar(value).is_float();
    let data = &f[inst];
    (data.op == Op::Len || data.op.is_pure() && is_integer(&value) && data.operands.iter().all(is_integer))
        .then_some(inst)
}

/// Copies all but the tables, which are bound already.
struct WithoutTables<'a>(Rewriter<'a>);

impl<'a> Rewrite<'a> for WithoutTables<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.0
    }

    fn inst(&mut self, inst: Inst) {
        if !matches!(self.0.old[inst].op, Op::Table(_)) {
            self.copy(inst);
        }
    }
}
