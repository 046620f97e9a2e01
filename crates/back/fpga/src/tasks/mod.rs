//! From a program to the functions that become accelerators.
//!
//! Each task's function is a circuit of its own, and each copy of its creator has its own copies of it. So a task
//! never waits for an accelerator that one of its ancestors holds.

mod dispatcher;
mod holders;
mod pumps;
mod service;
mod wiring;

pub use dispatcher::{Dispatch, Order};
pub use pumps::QUEUE_ITEMS;
pub use service::Service;
pub use wiring::Outside;

use crate::Options;
use trefoil_ir::{Error, Function, Module, Op, Result};
use trefoil_passes::{
    expand_math, prepare_with, simplify,
    tasks::{Outlined, TaskFunction, outline},
    unroll_sparingly,
};
use trefoil_runtime::Program;

/// Scheduling takes time with the product of these.
const MAX_INSTRUCTIONS: usize = 50_000;
const MAX_STEPS: usize = 2000;
const MAX_ACCELERATORS: u64 = 1024;

/// All that a core is made from.
pub struct Plan {
    pub root: Tree,
    pub outside: Outside,
    /// With `tasks=host`. The root is then a dispatcher.
    pub dispatch: Option<Dispatch>,
}

/// A function, and the tasks that it starts.
pub struct Tree {
    /// The cold functions, and last the function itself.
    pub module: Module,
    pub instances: u32,
    /// At their numbers, but for those that are never started.
    pub children: Vec<Option<Tree>>,
}

impl Plan {
    /// It needs a large stack.
    pub fn new(program: &Program, options: &Options) -> Result<Self> {
        let f = program.function();
        Service::check_absent(f)?;
        let (outlined, outside, dispatch) =
            if options.creates_on_host && f.contains(f.body, |op| matches!(op, Op::Spawn(_))) {
                let (outlined, dispatch) = Dispatch::new(f)?;
                (outlined, Outside::default(), Some(dispatch))
            } else {
                let (wired, outside) = wiring::wire(f, options.platform.memory)?;
                (outline(&wired), outside, None)
            };
        let root = Tree::new(outlined, 1, options.fast_math);
        let texts: Vec<_> = root.all().into_iter().map(|tree| tree.function().to_string()).collect();
        program.dump().within("fpga").write("optimized.tir", &texts.join("\n"));
        root.check_size().map(|()| Self { root, outside, dispatch })
    }
}

impl Tree {
    fn new(Outlined { creator, tasks }: Outlined, instances: u32, fast_math: bool) -> Self {
        let mut module = Module::default();
        let mut f =
            simplify(&expand_math(&prepare_with(&creator, fast_math, unroll_sparingly).0, &mut module));
        // Java infers this, and a dump of its source does not show it.
        f.mutable = f.written_params();
        let child = |(number, task): (u32, TaskFunction)| {
            let is_started =
                f.contains(f.body, |op| matches!(op, Op::Start(callee) if callee.number == number));
            let instances = if task.holds_ends && !wiring::has_all_its_channels(&task.function) {
                1
            } else {
                task.instances
            };
            is_started.then(|| Self::new(outline(&task.function), instances, fast_math))
        };
        let children = (0..).zip(tasks).map(child).collect();
        module.functions.push(f);
        Self { module, instances, children }
    }

    pub fn function(&self) -> &Function {
        self.module.functions.values().next_back().expect("it has a function")
    }

    /// It and those below it.
    pub fn all(&self) -> Vec<&Self> {
        [self].into_iter().chain(self.children.iter().flatten().flat_map(Self::all)).collect()
    }

    /// Whether it or one of its tasks does.
    pub fn uses_channels(&self) -> bool {
        self.all().iter().any(|tree| tree.function().first_channel_use().is_some())
    }

    fn accelerators(&self) -> u64 {
        let below = self
            .children
            .iter()
            .flatten()
            .map(|child| child.accelerators().saturating_mul(child.instances.into()));
        below.fold(1, u64::saturating_add)
    }

    fn check_size(&self) -> Result<()> {
        let count = |test: fn(&Op) -> bool| {
            let functions = self.all().into_iter().map(Self::function);
            functions.map(|f| f.walk(f.body).filter(|&inst| test(&f[inst].op)).count() as u64).sum()
        };
        let waits = |op: &Op| {
            op.is_access() || op.is_loop() || op.is_concurrent() || matches!(op, Op::Print(_) | Op::Alloc(_))
        };
        let counts = [
            (count(|_| true), MAX_INSTRUCTIONS as u64, "instructions"),
            (count(waits), MAX_STEPS as u64, "accesses, loops and prints"),
            (self.accelerators(), MAX_ACCELERATORS, "accelerators"),
        ];
        let Some((count, limit, what)) = counts.into_iter().find(|(count, limit, _)| count > limit) else {
            return Ok(());
        };
        let f = self.function();
        let message = format!("`{}` has {count} {what}, and a circuit may have {limit}", f.name);
        Err(Error::unsupported(&f.loc, message, "split it into several calls, or use another device"))
    }
}
