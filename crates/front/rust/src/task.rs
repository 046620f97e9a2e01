//! `scope` and `spawn`.

use crate::{
    channel::EndVal,
    lowerer::{Flow, Lowerer, reached},
    syntax::Function,
    val::Val,
};
use std::sync::Arc;
use trefoil_ir::{Op, Task};

/// The scopes and tasks that are open.
#[derive(Default)]
pub struct Tasks {
    /// The number of the innermost scope, and how many there have been.
    scope: usize,
    scopes: usize,
    open: Vec<OpenTask>,
}

pub struct OpenTask {
    /// Of its region.
    depth: usize,
    /// The kernel that it is named after: the first with the most instances.
    kernel: Option<&'static Function>,
    /// The creator's owners whose ends it moves, each with its own.
    adopted: Vec<(EndVal, EndVal)>,
}

impl Tasks {
    /// That of the innermost task's region.
    pub fn depth(&self) -> Option<usize> {
        self.open.last().map(|task| task.depth)
    }

    pub fn adopted(&self, outer: &EndVal) -> Option<EndVal> {
        self.open.last()?.adopted.iter().find(|(known, _)| known.is(outer)).map(|&(_, own)| own)
    }

    /// Steps out of the innermost task, to act for its creator.
    pub fn leave(&mut self) -> OpenTask {
        self.open.pop().expect("a task is open")
    }

    pub fn reenter(&mut self, mut task: OpenTask, adopted: (EndVal, EndVal)) {
        task.adopted.push(adopted);
        self.open.push(task);
    }

    /// Takes note of a call.
    pub fn note(&mut self, kernel: &'static Function) {
        if let Some(task) = self
            .open
            .last_mut()
            .filter(|task| task.kernel.is_none_or(|known| known.instances < kernel.instances))
        {
            task.kernel = Some(kernel);
        }
    }
}

impl Lowerer {
    /// `scope(body)`
    pub fn scope(&mut self, body: Val) -> Flow {
        self.tasks.scopes += 1;
        let (number, result) = (self.tasks.scopes, self.result_slot());
        let outer = std::mem::replace(&mut self.tasks.scope, number);
        self.b.begin(&[]);
        let outcome =
            self.consume(body, vec![Val::Scope(number).borrowed()]).and_then(|val| self.write(&result, val));
        self.tasks.scope = outer;
        let (region, _) = self.end_region(outcome, &[])?;
        self.b.push(Op::Scope, &[], &[region]);
        self.read(&result)
    }

    /// `scope.spawn(body)`
    pub fn spawn(&mut self, scope: Val, body: Val) -> Flow {
        if !matches!(self.referent(scope)?, Val::Scope(number) if number == self.tasks.scope) {
            return self
                .refuse("an outer scope inside another one", "spawn this before the inner scope, or in it");
        }
        self.b.begin(&[]);
        self.tasks.open.push(OpenTask { depth: self.region_depth(), kernel: None, adopted: Vec::new() });
        // The variables that the closure owns are the task's own, and not its creator's.
        let outcome = reached(self.duplicate(body, false).and_then(|body| self.consume(body, Vec::new())));
        let OpenTask { kernel, adopted, .. } = self.tasks.leave();
        adopted.into_iter().rev().for_each(|(_, own)| self.close(own));
        let (region, _) = self.end_region(outcome.map(drop), &[])?;
        let name = kernel.map_or_else(
            || format!("{}_task", self.frame.kernel.instance.function.name),
            |kernel| kernel.name.into(),
        );
        let task = Task { name, instances: kernel.map_or(1, |kernel| kernel.instances) };
        self.b.push(Op::Spawn(Arc::new(task)), &[], &[region]);
        Ok(Val::unit())
    }
}
