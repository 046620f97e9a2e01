//! Makes a random program and its arguments from a seed.
//!
//! Programs are valid, end, and have one right outcome, all by construction:
//!
//! - Every loop has a bound that the generator knows (`ranges`).
//! - Memory is reached through views, which a parallel loop splits, shares or hides much as Rust's
//!   borrows would (`views`), so nothing races.
//! - Values are made on demand, and what is left over when a region ends is stored or mixed into
//!   what it yields, so a wrong value shows.
//!
//! Each seed switches off a share of the constructs. A program with everything in it would never be
//! simple enough for an optimiser's fast paths.

mod accesses;
mod chains;
mod conditions;
mod control;
mod data;
mod dice;
mod hazards;
mod index;
mod long_loops;
mod parallel;
mod ranges;
mod scalars;
mod shapes;
mod source_form;
mod subscripts;
mod trees;
mod views;

pub use trees::task_tree;

use crate::{Case, Data};
use dice::Dice;
use index::Index;
use ranges::Axis;
use source_form::Reduction;
use std::collections::HashSet;
use trefoil_ir::{
    Builder, Constant, Label, Loc, Module, Region, Rewrite, Rewriter, Scalar, Type, Value, Variable,
};
use views::View;

/// What a program may ask of a device.
#[derive(Clone, Debug)]
pub struct Limits {
    /// The types of data, at least one. Indices, sizes and conditions may still have any integer
    /// type or `bool`, but a float type that is not listed never occurs.
    pub types: Vec<Scalar>,
    /// About how many times an instruction may run. Arrays are about as long.
    pub trips: u32,
    /// About how many instructions a program may have.
    pub instructions: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { types: Scalar::ALL.into(), trips: 70_000, instructions: 120 }
    }
}

/// The program and the arguments that `seed` stands for, on any machine.
///
/// The program may use the source form, and counts on the checks that IR from a file gets.
pub fn generate(seed: u64, limits: &Limits) -> Case {
    let mut generator = Generator::new(seed, limits);
    generator.statement();
    while generator.b.inst_count() < generator.max_insts / 2 {
        generator.statement();
    }
    let Generator { b, scope, mut module, arguments, .. } = generator;
    // The copy leaves behind the regions that became functions.
    let entry = module.functions.push(Rewriter::new(&b.finish(&scope.unused)).run());
    Case { module, entry, arguments }
}

/// The deepest that statements nest.
const MAX_DEPTH: usize = 5;

/// How often an instruction may run, each with a weight. Long programs are few, since they are slow
/// to interpret, but only they are split over threads.
const TRIPS: [(i128, usize); 6] = [(70, 4), (300, 8), (1200, 8), (4500, 8), (21_000, 4), (70_000, 1)];

struct Generator {
    b: Builder,
    dice: Dice,
    /// The functions that the entry calls.
    module: Module,
    arguments: Vec<Data>,
    scope: Scope,
    /// Scalar parameters that hold data.
    uniforms: Vec<Value>,
    /// Scalar parameters that hold sizes.
    sizes: Vec<Index>,
    /// Read-only parameters, in full.
    inputs: Vec<View>,
    /// Writable parameters, in full. Parallel loops see them only through their scope.
    outputs: Vec<View>,
    /// The array values that may be written.
    writable: HashSet<Value>,
    /// The types that may occur.
    types: Vec<Scalar>,
    /// The types that this program mostly computes in.
    palette: Vec<Scalar>,
    /// The percentage of constructs that this program may use.
    variety: usize,
    /// No statement starts after this many instructions.
    max_insts: usize,
    /// The most times that an instruction runs.
    max_trips: i128,
    /// The greatest index for which an input or a histogram is made.
    max_index: i128,
    /// How many more functions of the math library to call. They are slow to compile.
    math_calls: usize,
    /// Whether checks may fail.
    faulty: bool,
}

/// What code at the current place may use. A region starts with a copy of its parent's.
#[derive(Clone, Default)]
struct Scope {
    values: Vec<Value>,
    /// The values of this region that have reached no output yet.
    unused: Vec<Value>,
    views: Vec<View>,
    /// The enclosing loops, from the outside in.
    axes: Vec<Axis>,
    /// Variables that may be read, and whether each may be assigned.
    variables: Vec<(Variable, bool)>,
    reductions: Vec<Reduction>,
    labels: Vec<Label>,
    /// The number of enclosing regions.
    depth: usize,
    /// How many more levels the current expression may have.
    height: usize,
}

/// A weight, and a way to make something that gives `None` where it does not apply.
type Choice<A, T> = (usize, fn(&mut Generator, A) -> Option<T>);

impl Generator {
    fn new(seed: u64, limits: &Limits) -> Self {
        let mut dice = Dice::new(seed);
        let mut palette = [&Scalar::ALL[..], &[Scalar::F32, Scalar::F32, Scalar::F64, Scalar::I32]].concat();
        palette.retain(|ty| limits.types.contains(ty));
        dice.shuffle(&mut palette);
        palette.truncate(dice.pick(&[1, 2, 2, 3, 4, 15]));
        Self {
            b: Builder::new("main", Loc::default()),
            module: Module::default(),
            arguments: Vec::new(),
            scope: Scope { height: 2, ..Scope::default() },
            uniforms: Vec::new(),
            sizes: Vec::new(),
            inputs: Vec::new(),
            outputs: Vec::new(),
            writable: HashSet::new(),
            types: limits.types.clone(),
            palette,
            variety: dice.pick(&[25, 40, 55, 70, 100]),
            max_insts: dice.pick(&[16, 30, 50, 80, 120]) * limits.instructions / 120,
            max_trips: TRIPS[dice.weighted(&TRIPS.map(|(_, weight)| weight))].0.min(limits.trips.into()),
            max_index: limits.trips.max(1).into(),
            math_calls: dice.pick(&[0, 0, 0, 0, 1, 2]),
            faulty: dice.percent(40),
            dice,
        }
    }

    /// Makes something in one of the ways that this seed allows. The first must always apply.
    fn one_of<A: Copy, T>(&mut self, topic: &str, argument: A, choices: &[Choice<A, T>]) -> T {
        let allowed = |option| option == 0 || self.dice.fixed_percentile(topic, option) < self.variety;
        let mut weights: Vec<usize> =
            choices.iter().enumerate().map(|(at, choice)| if allowed(at) { choice.0 } else { 0 }).collect();
        loop {
            let chosen = self.dice.weighted(&weights);
            match choices[chosen].1(self, argument) {
                Some(made) => return made,
                None => weights[chosen] = 0,
            }
        }
    }

    fn allows(&self, topic: &str) -> bool {
        self.dice.fixed_percentile(topic, 0) < self.variety
    }

    fn has_room(&self) -> bool {
        self.b.inst_count() < self.max_insts
    }

    fn may_nest(&self) -> bool {
        self.has_room() && self.scope.depth < MAX_DEPTH
    }

    fn any_type(&mut self) -> Scalar {
        self.dice.pick(&self.palette)
    }

    fn any_types(&mut self, least: usize, most: usize) -> Vec<Scalar> {
        (0..least + self.dice.below(most - least + 1)).map(|_| self.any_type()).collect()
    }

    /// A type that passes the test, as `i32` must. It is from the palette if that has one.
    fn type_where(&mut self, test: impl Fn(Scalar) -> bool) -> Scalar {
        let favoured = self.dice.any(self.palette.iter().copied().filter(|&ty| test(ty)));
        favoured.or_else(|| self.allowed_type(test)).unwrap_or(Scalar::I32)
    }

    /// Any type within the limits that passes the test.
    fn allowed_type(&mut self, test: impl Fn(Scalar) -> bool) -> Option<Scalar> {
        self.dice.any(self.types.iter().copied().filter(|&ty| test(ty)))
    }

    fn parameter(&mut self, prefix: &str, data: Data, mutable: bool) -> Value {
        let value = self.b.param(data.ty(), mutable);
        self.b.set_name(value, format!("{prefix}{}", self.arguments.len()));
        self.arguments.push(data);
        if mutable {
            self.writable.insert(value);
        }
        value
    }

    fn scalar_parameter(&mut self, prefix: &str, constant: Constant) -> Value {
        self.parameter(prefix, Data::Scalar(constant), false)
    }

    /// Makes values available, and sees to it that they reach an output.
    fn offer(&mut self, values: &[Value]) {
        self.scope.values.extend(values);
        self.scope.unused.extend(values);
    }

    /// A region with a scope of its own. `build` turns its parameters into what it yields.
    fn region(&mut self, params: &[Type], build: impl FnOnce(&mut Self, &[Value]) -> Vec<Value>) -> Region {
        let outer = self.scope.clone();
        self.scope.unused.clear();
        self.scope.depth += 1;
        let params = self.b.begin(params);
        self.scope.values.extend(params.iter().filter(|&&param| !self.b.ty(param).is_array()));
        let yields = build(self, &params);
        self.settle(&mut []);
        self.scope = outer;
        self.b.end(&yields)
    }

    /// Mixes each unused value into one of `carriers`, or stores it.
    fn settle(&mut self, carriers: &mut [Value]) {
        while let Some(value) = self.scope.unused.pop() {
            if !carriers.is_empty() && self.dice.percent(70) {
                let at = self.dice.below(carriers.len());
                carriers[at] = self.mix(carriers[at], value);
            } else {
                self.output(value);
            }
        }
    }

    /// New values of these types, which take up the unused ones.
    fn results(&mut self, types: &[Scalar]) -> Vec<Value> {
        let mut results: Vec<Value> = types.iter().map(|&ty| self.value(ty)).collect();
        self.settle(&mut results);
        results
    }

    fn statements(&mut self, least: usize, most: usize) {
        for made in 0..least + self.dice.below(most - least + 1) {
            if made < least || self.has_room() {
                self.statement();
            }
        }
    }

    fn statement(&mut self) {
        self.scope.height = 1 + self.dice.below(3);
        // Most of the compiler's work is on parallel loops, so most code belongs inside one.
        if self.parallel_depth() == 0 && self.dice.percent(55) && self.parallel_statement().is_some() {
            return;
        }
        if self.faulty && self.dice.percent(15) {
            return self.doubtful_check();
        }
        self.one_of(
            "statement",
            (),
            &[
                (8, |g, ()| g.store()),
                (3, |g, ()| g.computation()),
                (3, |g, ()| g.update_in_place()),
                (3, |g, ()| g.shared_update()),
                (1, |g, ()| g.store_field()),
                (1, |g, ()| g.store_to_either()),
                (1, |g, ()| g.reinterpret()),
                (2, |g, ()| g.choose_array()),
                (2, |g, ()| g.temporary()),
                (6, |g, ()| g.branch()),
                (6, |g, ()| g.counted_loop()),
                (3, |g, ()| g.open_loop()),
                (6, |g, ()| g.sequential_map()),
                (5, |g, ()| g.parallel_statement()),
                (2, |g, ()| g.sure_check()),
                (1, |g, ()| g.print()),
                (1, |g, ()| g.call()),
                (6, |g, ()| g.source_statement()),
                (1, |g, ()| g.swapping_loop()),
            ],
        );
    }
}
