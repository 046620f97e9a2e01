//! A finished circuit.

use crate::{Gate, Net, Node};
use cranelift_entity::{PrimaryMap, SecondaryMap};
use std::{collections::HashSet, sync::Arc};

/// Logic with its ports and state. A [`Gate::Source`] is one of `sources`, and a [`Gate::Call`] reads one of `memories`.
#[derive(Debug)]
pub struct Module {
    /// An identifier that no other module of the design has.
    pub name: String,
    /// What it is for, in lines.
    pub comment: String,
    /// Whether synthesis should keep its boundary, and so each instance its own registers.
    pub stands_apart: bool,
    /// The name of the clock's port, which it has if it has any state.
    pub clock: &'static str,
    /// The inputs and outputs.
    pub ports: Vec<Port>,
    /// The logic. Some of it may be dead.
    pub nodes: PrimaryMap<Net, Node>,
    /// What people should call some nets. These need be neither unique nor identifiers.
    pub names: SecondaryMap<Net, Option<String>>,
    /// The values that logic starts from.
    pub sources: Vec<Source>,
    /// The arrays.
    pub memories: Vec<Storage>,
    /// The modules within.
    pub instances: Vec<Instance>,
    /// Bits that are never set once it has been reset, and what each would mean. Only the simulator sees them.
    pub breaches: Vec<(Net, String)>,
}

/// An input or an output, of at least one bit.
#[derive(Clone, Debug)]
pub struct Port {
    /// An identifier.
    pub name: String,
    /// Whether the module drives it.
    pub is_output: bool,
    /// Its value.
    pub net: Net,
}

/// A value that is not computed from others in the same cycle and module.
#[derive(Clone, Debug)]
pub enum Source {
    /// The port at this position.
    Input(usize),
    /// A value of the last cycle.
    Register(Register),
    /// Another net, which may be built later.
    Link(Option<Net>),
    /// An instance's output, by their positions.
    Output(usize, usize),
}

/// A word that changes at the clock's rising edge.
#[derive(Clone, Debug)]
pub struct Register {
    /// Its value when the chip is loaded. The output of a block of RAM has none.
    pub initial: Option<u128>,
    /// Conditions and values. The last whose condition holds counts.
    pub updates: Vec<[Net; 2]>,
    /// A condition that restores the initial value, whatever the updates say.
    pub reset: Option<Net>,
}

/// An array of words. A read gives what it held before the clock's edge.
#[derive(Clone, Debug)]
pub struct Storage {
    /// What people should call it.
    pub name: String,
    /// The bits of a word.
    pub width: u32,
    /// The bits of an address, at least one. Every address has a word.
    pub address_bits: u32,
    /// The first words of one that is never written. All others are zeros.
    pub contents: Vec<u128>,
    /// Its one way in: a condition, an address and a word.
    pub write: Option<[Net; 3]>,
}

/// A module within another.
#[derive(Clone, Debug)]
pub struct Instance {
    /// What people should call it.
    pub name: String,
    /// What it is.
    pub module: Arc<Module>,
    /// The outer net at each of its ports.
    pub connections: Vec<Option<Net>>,
}

impl Module {
    /// The bits of a net.
    pub fn width(&self, net: Net) -> u32 {
        self.nodes[net].width
    }

    /// The position of a port.
    pub fn port(&self, name: &str) -> Option<usize> {
        self.ports.iter().position(|port| port.name == name)
    }

    /// What a net is, if it is a source.
    pub fn source(&self, net: Net) -> Option<&Source> {
        if let Gate::Source(at) = self.nodes[net].gate { Some(&self.sources[at as usize]) } else { None }
    }

    /// This module and all within it, each once, and after those that it holds.
    pub fn hierarchy(&self) -> Vec<&Self> {
        fn visit<'a>(module: &'a Module, seen: &mut HashSet<&'a str>, order: &mut Vec<&'a Module>) {
            if seen.insert(&module.name) {
                module.instances.iter().for_each(|instance| visit(&instance.module, seen, order));
                order.push(module);
            }
        }
        let mut order = Vec::new();
        visit(self, &mut HashSet::new(), &mut order);
        order
    }

    /// The nets that one needs, in this cycle or an earlier one, apart from what it takes of instances.
    pub fn needs(&self, net: Net) -> Vec<Net> {
        match (self.source(net), &self.nodes[net]) {
            (Some(Source::Link(target)), _) => {
                vec![target.unwrap_or_else(|| panic!("{:?} in {} has no value", self.names[net], self.name))]
            }
            (Some(Source::Register(register)), _) => {
                register.updates.iter().flatten().copied().chain(register.reset).collect()
            }
            (_, Node { gate: Gate::Call(memory), args, .. }) => args
                .iter()
                .copied()
                .chain(self.memories[*memory as usize].write.into_iter().flatten())
                .collect(),
            (_, node) => node.args.to_vec(),
        }
    }

    /// The nets that outputs and instances take.
    pub fn roots(&self) -> impl Iterator<Item = Net> {
        let inputs = self.instances.iter().flat_map(|instance| {
            let pairs = instance.module.ports.iter().zip(&instance.connections);
            pairs.filter(|(port, _)| !port.is_output).map(|(port, net)| {
                net.unwrap_or_else(|| panic!("{}.{} in {} has no value", instance.name, port.name, self.name))
            })
        });
        self.ports.iter().filter(|port| port.is_output).map(|port| port.net).chain(inputs)
    }

    /// The nets that matter to the roots, in order.
    pub fn live(&self) -> Vec<Net> {
        self.needed_by(self.roots())
    }

    pub(crate) fn needed_by(&self, roots: impl Iterator<Item = Net>) -> Vec<Net> {
        let (mut is_live, mut pending) = (SecondaryMap::<Net, bool>::new(), Vec::from_iter(roots));
        while let Some(net) = pending.pop() {
            if !std::mem::replace(&mut is_live[net], true) {
                pending.extend(self.needs(net));
            }
        }
        self.nodes.keys().filter(|&net| is_live[net]).collect()
    }
}
