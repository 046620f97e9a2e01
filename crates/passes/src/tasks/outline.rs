//! Makes a function of each task, and leaves a `Start` in its place.

use crate::analysis::{Roots, write_targets};
use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};
use trefoil_ir::{
    Builder, Callee, Function, Inst, Op, Region, Rewrite, Rewriter, Role, Scalar, Task, Value, Values,
};

/// A function without `Spawn`, and the tasks that it starts.
pub struct Outlined {
    /// It keeps its scopes.
    pub creator: Function,
    /// At their numbers. Tasks that do the same are one, unless they hold ends of channels.
    pub tasks: Vec<TaskFunction>,
}

/// A task, which may spawn others in turn.
pub struct TaskFunction {
    /// It takes what the task captures, and never asks for the length of an array.
    pub function: Function,
    /// How many copies of it a circuit has.
    pub instances: u32,
    /// Whether it must run beside all others.
    pub holds_ends: bool,
}

/// Takes a normalised function, or that of a task.
pub fn outline(f: &Function) -> Outlined {
    let mut outliner = Outliner {
        rewriter: Rewriter::new(f),
        roots: Roots::new(f),
        tasks: Vec::new(),
        numbers: HashMap::new(),
    };
    Outlined { creator: outliner.run(), tasks: outliner.tasks }
}

struct Outliner<'a> {
    rewriter: Rewriter<'a>,
    roots: Roots,
    tasks: Vec<TaskFunction>,
    /// By the text of each task.
    numbers: HashMap<(Arc<Task>, String), usize>,
}

impl<'a> Rewrite<'a> for Outliner<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.rewriter
    }

    fn inst(&mut self, inst: Inst) {
        let (old, data) = (self.rewriter.old, &self.rewriter.old[inst]);
        let Op::Spawn(task) = &data.op else { return self.copy(inst) };
        let (mut function, captures) = self.function(&task.name, data.regions[0]);
        let role = |(&param, &mutable): (&Value, &bool)| match function.ty(param).is_array() {
            true if mutable => Role::Write,
            true => Role::Read,
            false => Role::Value,
        };
        let roles = function.params().iter().zip(&function.mutable).map(role).collect();
        let (holds_ends, next) = (old.holds_ends(data.regions[0]), self.tasks.len());
        let text = || (task.clone(), format!("{function:#}"));
        let number = if holds_ends { next } else { *self.numbers.entry(text()).or_insert(next) };
        if number == next {
            function.loc = data.loc.clone();
            self.tasks.push(TaskFunction { function, instances: task.instances, holds_ends });
        }
        let (name, loc) = (task.name.clone(), data.loc.clone());
        let callee = Callee { name, number: number as u32, roles, results: Vec::new(), loc };
        self.rewriter.imitate(inst);
        self.rewriter.new.push(Op::Start(Arc::new(callee)), &captures, &[]);
    }
}

impl Outliner<'_> {
    /// The function of a task's region, and the creator's values for its parameters.
    fn function(&mut self, name: &str, region: Region) -> (Function, Values) {
        let old = self.rewriter.old;
        let mut task = WithoutLengths(Rewriter::into_builder(old, Builder::new(name, Default::default())));
        let (written, mut seen, mut captures) = (write_targets(old, region), HashSet::new(), Values::new());
        let is_outer = |value: Value| old.constant(value).is_none() && !old.is_defined_in(value, region);
        let outer: Vec<Value> =
            old.uses(region).filter(|&value| is_outer(value) && seen.insert(value)).collect();
        for &value in &outer {
            match old.producer(value).filter(|producer| matches!(producer.op, Op::Table(_))) {
                Some(table) => {
                    let own = task.0.new.op(table.op.clone(), &[]);
                    task.0.bind(value, own);
                }
                None => {
                    let param = task.0.new.param(old.ty(value), written.contains(&value));
                    task.0.bind(value, param);
                    captures.push(self.rewriter.value(value));
                }
            }
        }
        for length in old.walk(region).map(|inst| &old[inst]).filter(|inst| inst.op == Op::Len) {
            let (array, param) =
                (self.rewriter.value(length.operands[0]), task.0.new.param(Scalar::U64, false));
            task.0.bind(length.results[0], param);
            captures.push(self.rewriter.new.op(Op::Len, &[array]));
        }
        task.splice(region, &[]);
        let mut function = task.0.new.finish(&[]);
        let shares_class =
            |a: Value| outer.iter().any(|&b| a != b && self.roots.class(a) == self.roots.class(b));
        function.overlapping = outer.iter().any(|&value| written.contains(&value) && shares_class(value));
        (function, captures)
    }
}

/// Copies all but the lengths, which are bound already. A normalised function takes only those of its parameters.
struct WithoutLengths<'a>(Rewriter<'a>);

impl<'a> Rewrite<'a> for WithoutLengths<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.0
    }

    fn inst(&mut self, inst: Inst) {
        if self.0.old[inst].op != Op::Len {
            self.copy(inst);
        }
    }
}
