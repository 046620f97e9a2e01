//! Takes a function and its tasks through `flow`, `schedule` and `assemble`, from the innermost task outwards.

use crate::{
    Options,
    assemble::{self, QueueEnd},
    flow::{self, lower},
    interface::{Argument, Message},
    logic::{Calculator, Operators},
    report,
    schedule::{Schedule, Scheduler},
    tasks::Tree,
};
use std::sync::Arc;
use trefoil_netlist::{Graph, Library, Module, identifier};

/// A task as hardware.
pub struct Accelerator {
    pub module: Arc<Module>,
    pub name: String,
    pub instances: u32,
    /// The bits that it reads of each scalar, address and length that it is started with.
    pub parameters: Vec<u32>,
    /// Its other arguments, which stay the same during a call.
    pub settings: Vec<(String, Argument)>,
    /// The widths of the message's number and of each value that describe its fault. It has none if it cannot fail.
    pub fault: Vec<u32>,
    /// Those that it uses of queues outside it.
    pub ends: Vec<QueueEnd>,
    /// The names of the accelerators within it, in the order of their numbers.
    pub within: Vec<String>,
    pub report: Vec<String>,
}

impl Accelerator {
    /// Those that hold the fault of any of these.
    pub fn fault_widths(all: &[Option<Self>]) -> Vec<u32> {
        (0..)
            .map_while(|at| all.iter().flatten().filter_map(|one| one.fault.get(at).copied()).max())
            .collect()
    }
}

/// A function that is ready to be assembled.
pub struct Design<'a> {
    pub scheduler: &'a Scheduler<'a, 'a>,
    pub schedule: &'a Schedule<'a, 'a>,
    /// Its tasks, at their numbers.
    pub children: &'a [Option<Accelerator>],
    /// How many tasks of each kind may wait for an accelerator.
    pub queue: u32,
    pub uses_channels: bool,
}

/// What all functions of one core share.
pub struct Maker<'a> {
    options: &'a Options,
    operators: &'a Operators<'a>,
    interval: u32,
    root: &'a Tree,
    messages: Vec<Message>,
    made: usize,
}

impl<'a> Maker<'a> {
    pub fn new(root: &'a Tree, options: &'a Options, operators: &'a Operators<'a>, interval: u32) -> Self {
        Self { options, operators, interval, root, messages: Vec::new(), made: 0 }
    }

    /// Makes the function's tasks, and gives `finish` its own design.
    pub fn design<T>(&mut self, tree: &Tree, finish: impl FnOnce(&Design) -> T) -> T {
        let children: Vec<_> =
            tree.children.iter().map(|child| Some(self.accelerator(child.as_ref()?))).collect();
        let (&mut Self { options, operators, interval, root, .. }, graph) = (&mut *self, Graph::default());
        let (memory, lanes, is_task) = (options.platform.memory, options.lanes, !std::ptr::eq(tree, root));
        let setting = flow::Setting {
            calculator: Calculator { operators, specialises: interval == 1 },
            memory,
            lanes,
            has_any_sizes: options.has_any_sizes || is_task,
            is_task,
            children: &children,
            has_channels: root.uses_channels(),
            is_timed: options.traces_tasks && root.children.iter().any(Option::is_some),
        };
        let flow = lower(&graph, &tree.module, setting, std::mem::take(&mut self.messages));
        self.messages.clone_from(&flow.interface.messages);
        let scheduler = Scheduler { flow: &flow, operators, memory, lanes, interval, stations: 0.into() };
        let (schedule, queue, uses_channels) = (&scheduler.schedule(), options.queue, tree.uses_channels());
        finish(&Design { scheduler: &scheduler, schedule, children: &children, queue, uses_channels })
    }

    fn accelerator(&mut self, tree: &Tree) -> Accelerator {
        self.made += 1;
        let (f, instances) = (tree.function(), tree.instances);
        let library =
            Library::new(&identifier(&format!("{}_task{}_{}", self.root.function().name, self.made, f.name)));
        self.design(tree, |design| {
            let (flow, mut ends) = (design.scheduler.flow, Vec::new());
            let module = library.module("accelerator", |m| {
                m.comment(&format!("The task `{}`.", f.name));
                ends = assemble::accelerator(m, design);
            });
            let arguments = flow.interface.arguments.iter().zip(&flow.argument_bits);
            let (parameters, settings): (Vec<_>, Vec<_>) =
                arguments.partition(|((_, argument), _)| argument.parameter().is_some());
            Accelerator {
                module,
                name: f.name.clone(),
                instances,
                parameters: parameters.into_iter().map(|(_, &bits)| bits).collect(),
                settings: settings.into_iter().map(|(setting, _)| setting.clone()).collect(),
                fault: flow.body.results.iter().skip(1).map(|word| word.width()).collect(),
                ends,
                within: design.names(),
                report: report::task(f, instances, design),
            }
        })
    }
}

impl Design<'_> {
    /// Of the accelerators within it, in the order of their numbers.
    pub fn names(&self) -> Vec<String> {
        let mut names = Vec::new();
        for child in self.children.iter().flatten() {
            for copy in 0..child.instances {
                let name =
                    if child.instances > 1 { format!("{} #{copy}", child.name) } else { child.name.clone() };
                names.push(name.clone());
                names.extend(child.within.iter().map(|inner| format!("{name} / {inner}")));
            }
        }
        names
    }
}
