//! Makes modules. Whatever has no bits is left out, so that a block needs no special case for it.

use crate::{
    Gate, Graph, Instance, Module, Net, Operand, Port, Register, Source, Storage, Wire, bits_for, ones,
};
use cranelift_entity::SecondaryMap;
use std::{
    cell::{Cell, RefCell},
    collections::HashMap,
    ops::Deref,
    sync::Arc,
};

/// The port of a module that leaves its reset to the one around it.
const RESET: &str = "rst";

/// The modules of one design.
pub struct Library {
    prefix: String,
    modules: RefCell<HashMap<String, Arc<Module>>>,
}

impl Library {
    /// All names of modules start with the identifier `prefix`, so that several designs can share a project.
    pub fn new(prefix: &str) -> Self {
        Self { prefix: prefix.into(), modules: RefCell::default() }
    }

    /// The module of this name, which `build` makes the first time.
    pub fn module(&self, name: &str, build: impl FnOnce(&Builder)) -> Arc<Module> {
        if let Some(module) = self.modules.borrow().get(name) {
            return module.clone();
        }
        let builder = Builder {
            graph: Graph::default(),
            library: self,
            reset: Cell::new(None),
            parts: RefCell::default(),
        };
        build(&builder);
        let Parts {
            comment, stands_apart, clock, ports, names, sources, memories, instances, breaches, ..
        } = builder.parts.into_inner();
        let module = Arc::new(Module {
            name: format!("{}_{name}", self.prefix),
            comment,
            stands_apart,
            clock: clock.unwrap_or("clk"),
            ports,
            nodes: builder.graph.into_nodes(),
            names,
            sources,
            memories,
            instances,
            breaches,
        });
        self.modules.borrow_mut().insert(name.into(), module.clone());
        module
    }
}

/// A module being made. It dereferences to its logic.
pub struct Builder<'l> {
    graph: Graph,
    /// Where the modules within it come from.
    pub library: &'l Library,
    reset: Cell<Option<Net>>,
    parts: RefCell<Parts>,
}

#[derive(Default)]
struct Parts {
    comment: String,
    stands_apart: bool,
    clock: Option<&'static str>,
    scope: String,
    ports: Vec<Port>,
    names: SecondaryMap<Net, Option<String>>,
    sources: Vec<Source>,
    memories: Vec<Storage>,
    instances: Vec<Instance>,
    breaches: Vec<(Net, String)>,
}

impl Deref for Builder<'_> {
    type Target = Graph;

    fn deref(&self) -> &Graph {
        &self.graph
    }
}

impl Builder<'_> {
    /// Adds a line to the module's comment.
    pub fn comment(&self, line: &str) {
        self.parts.borrow_mut().comment += &(line.replace(|c: char| !(' '..='~').contains(&c), "?") + "\n");
    }

    /// Asks synthesis not to merge this module with what is around it. Else equal registers of all its instances become one.
    pub fn stand_apart(&self) {
        self.parts.borrow_mut().stands_apart = true;
    }

    /// Names the clock's port, and gives the condition that resets this module and those within.
    pub fn clock(&self, name: &'static str, reset: Wire) {
        self.parts.borrow_mut().clock = Some(name);
        self.reset.set(Some(reset.net));
    }

    /// Puts `name` before the names of all that `build` makes.
    pub fn within<T>(&self, name: &str, build: impl FnOnce() -> T) -> T {
        let scope = self.scoped(name) + "_";
        let outer = std::mem::replace(&mut self.parts.borrow_mut().scope, scope);
        let built = build();
        self.parts.borrow_mut().scope = outer;
        built
    }

    /// Names a wire, unless it has a name.
    pub fn named<'m>(&'m self, name: &str, wire: Wire<'m>) -> Wire<'m> {
        if wire.value().is_none() {
            let name = self.scoped(name);
            self.parts.borrow_mut().names[wire.net].get_or_insert(name);
        }
        wire
    }

    /// Adds an input.
    pub fn input(&self, name: &str, width: u32) -> Wire<'_> {
        let position = self.parts.borrow().ports.len();
        let wire = self.add_source(name, width, Source::Input(position));
        self.add_port(name, false, wire);
        wire
    }

    /// Adds an output.
    pub fn output(&self, name: &str, value: Wire) {
        self.add_port(name, true, value);
    }

    /// A wire that gets its value later, by [`assign`](Self::assign).
    pub fn link(&self, name: &str, width: u32) -> Wire<'_> {
        self.add_source(name, width, Source::Link(None))
    }

    /// Gives a link its value.
    pub fn assign<'m>(&'m self, link: Wire<'m>, value: impl Operand<'m>) {
        let value = value.into_wire(self).resize(link.width()).net;
        self.change(link, |source| match source {
            Source::Link(target @ None) => *target = Some(value),
            other => panic!("{other:?} cannot be assigned"),
        });
    }

    /// A register for data, which a reset leaves alone.
    pub fn register(&self, name: &str, width: u32) -> Wire<'_> {
        self.add_source(
            name,
            width,
            Source::Register(Register { initial: Some(0), updates: Vec::new(), reset: None }),
        )
    }

    /// A register for control, which a reset sets to `initial`.
    pub fn state(&self, name: &str, width: u32, initial: u128) -> Wire<'_> {
        let (initial, reset) = (Some(initial & ones(width)), Some(self.reset().net));
        self.add_source(name, width, Source::Register(Register { initial, updates: Vec::new(), reset }))
    }

    /// Gives a register a value, cut to its width, in the cycles in which the condition holds. Later updates prevail.
    pub fn update<'m>(&'m self, register: Wire<'m>, condition: Wire<'m>, value: impl Operand<'m>) {
        assert_eq!(condition.width(), 1);
        let update = [condition.net, value.into_wire(self).resize(register.width()).net];
        if condition.value() != Some(0) {
            self.change(register, |source| match source {
                Source::Register(register) => register.updates.push(update),
                other => panic!("{other:?} cannot be updated"),
            });
        }
    }

    /// What `value` was when the condition last held.
    pub fn hold<'m>(&'m self, name: &str, condition: Wire<'m>, value: Wire<'m>) -> Wire<'m> {
        if value.value().is_some() {
            return value;
        }
        let register = self.register(name, value.width());
        self.update(register, condition, value);
        register
    }

    /// What `value` was in the last cycle.
    pub fn delay<'m>(&'m self, name: &str, value: Wire<'m>) -> Wire<'m> {
        self.hold(name, self.truth(true), value)
    }

    /// What `value` was so many cycles ago.
    pub fn delay_by<'m>(&'m self, name: &str, value: Wire<'m>, cycles: u32) -> Wire<'m> {
        (0..cycles).fold(value, |earlier, _| self.delay(name, earlier))
    }

    /// As [`hold`](Self::hold), but zero after a reset.
    pub fn flag<'m>(&'m self, name: &str, condition: Wire<'m>, value: Wire<'m>) -> Wire<'m> {
        let register = self.state(name, value.width(), 0);
        self.update(register, condition, value);
        register
    }

    /// How often the condition has held, modulo the width.
    pub fn counter<'m>(&'m self, name: &str, width: u32, condition: Wire<'m>) -> Wire<'m> {
        let register = self.state(name, width, 0);
        self.update(register, condition, register + 1);
        register
    }

    /// States that a bit is never set, for the simulator to check.
    pub fn never(&self, bit: Wire, meaning: &str) {
        let meaning = self.scoped(meaning);
        self.parts.borrow_mut().breaches.push((bit.net, meaning));
    }

    /// Adds a RAM of at least `depth` words.
    pub fn memory(&self, name: &str, width: u32, depth: u64) -> Memory<'_> {
        let address_bits = bits_for(depth.max(2) - 1);
        let storage =
            Storage { name: self.scoped(name), width, address_bits, contents: Vec::new(), write: None };
        let memories = &mut self.parts.borrow_mut().memories;
        memories.push(storage);
        Memory { builder: self, number: memories.len() - 1, width, address_bits }
    }

    /// Adds a ROM.
    pub fn table(&self, name: &str, width: u32, contents: Vec<u128>) -> Memory<'_> {
        let memory = self.memory(name, width, contents.len() as u64);
        self.parts.borrow_mut().memories[memory.number].contents = contents;
        memory
    }

    /// Places a module within this one. It gets this one's clock and reset.
    pub fn instance(&self, name: &str, module: Arc<Module>) -> Part<'_> {
        let (connections, name) = (vec![None; module.ports.len()], self.scoped(name));
        let number = self.parts.borrow().instances.len();
        self.parts.borrow_mut().instances.push(Instance {
            name: name.clone(),
            module: module.clone(),
            connections,
        });
        for (at, port) in module.ports.iter().enumerate().filter(|(_, port)| port.is_output) {
            let output = self.add_source("", module.width(port.net), Source::Output(number, at)).net;
            let parts = &mut *self.parts.borrow_mut();
            parts.names[output] = Some(format!("{name}_{}", port.name));
            parts.instances[number].connections[at] = Some(output);
        }
        let part = Part { builder: self, number, module };
        if part.module.port(RESET).is_some() {
            part.set(RESET, self.reset());
        }
        part
    }

    fn reset(&self) -> Wire<'_> {
        let reset = self.reset.get().unwrap_or_else(|| self.input(RESET, 1).net);
        self.reset.set(Some(reset));
        self.wire(reset)
    }

    fn scoped(&self, name: &str) -> String {
        self.parts.borrow().scope.clone() + name
    }

    fn add_port(&self, name: &str, is_output: bool, wire: Wire) {
        if wire.width() > 0 {
            self.parts.borrow_mut().ports.push(Port { name: name.into(), is_output, net: wire.net });
        }
    }

    fn add_source(&self, name: &str, width: u32, source: Source) -> Wire<'_> {
        let number = self.parts.borrow().sources.len();
        self.parts.borrow_mut().sources.push(source);
        self.named(name, self.source(number as u32, width))
    }

    fn change(&self, wire: Wire, change: impl FnOnce(&mut Source)) {
        match wire.gate() {
            Gate::Source(number) => change(&mut self.parts.borrow_mut().sources[number as usize]),
            _ => assert_eq!(wire.width(), 0, "only a link or a register takes a value"),
        }
    }
}

/// A RAM or ROM of the module being made.
#[derive(Clone, Copy)]
pub struct Memory<'m> {
    builder: &'m Builder<'m>,
    number: usize,
    width: u32,
    address_bits: u32,
}

impl<'m> Memory<'m> {
    /// Connects the one way in.
    pub fn write(self, condition: Wire<'m>, address: Wire<'m>, word: Wire<'m>) {
        let port =
            [condition, address.resize(self.address_bits), word.resize(self.width)].map(|wire| wire.net);
        assert!(self.builder.parts.borrow_mut().memories[self.number].write.replace(port).is_none());
    }

    /// The word at an address, in the same cycle. That makes the memory one of LUTs.
    pub fn peek(self, address: Wire<'m>) -> Wire<'m> {
        self.builder.call(self.number as u32, self.width, &[address.resize(self.address_bits)])
    }

    /// The word at the address when the condition last held. That suits a block of RAM.
    pub fn read(self, name: &str, condition: Wire<'m>, address: Wire<'m>) -> Wire<'m> {
        let register = Register { initial: None, updates: Vec::new(), reset: None };
        let word = self.builder.add_source(name, self.width, Source::Register(register));
        self.builder.update(word, condition, self.peek(address));
        word
    }
}

/// An instance in the module being made.
#[derive(Clone)]
pub struct Part<'m> {
    /// The module around it.
    pub builder: &'m Builder<'m>,
    number: usize,
    module: Arc<Module>,
}

impl<'m> Part<'m> {
    /// Connects an input, to a value that is cut or extended to fit.
    pub fn set(&self, port: &str, value: Wire<'m>) {
        match self.module.port(port) {
            Some(at) => {
                let value = value.resize(self.module.width(self.module.ports[at].net)).net;
                let connections = &mut self.builder.parts.borrow_mut().instances[self.number].connections;
                assert!(connections[at].replace(value).is_none(), "`{port}` is driven twice");
            }
            None => assert_eq!(value.width(), 0, "{} has no input `{port}`", self.module.name),
        }
    }

    /// An output. One that the module lacks has no bits.
    pub fn get(&self, port: &str) -> Wire<'m> {
        let at = self.module.port(port).filter(|&at| self.module.ports[at].is_output);
        let net = at.and_then(|at| self.builder.parts.borrow().instances[self.number].connections[at]);
        net.map_or(self.builder.constant(0, 0), |net| self.builder.wire(net))
    }
}
