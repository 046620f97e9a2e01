//! Dissolves the hierarchy, and sorts the logic so that each cell stands after its arguments.

use crate::{Gate, Module, Net, Source, Storage};
use cranelift_entity::SecondaryMap;

/// A gate, a register or an input of the flat circuit. Arguments are positions of cells.
pub struct Cell {
    /// A `Source` keeps its value. A `Call` reads one of the flat memories.
    pub gate: Gate,
    pub width: u32,
    pub args: Vec<usize>,
}

#[derive(Default)]
pub struct Flat<'a> {
    pub cells: Vec<Cell>,
    /// Each register, its next value, and its first.
    pub registers: Vec<(usize, usize, u128)>,
    pub memories: Vec<(&'a Storage, Option<[usize; 3]>)>,
    /// The cell at each of the top's ports.
    pub ports: Vec<usize>,
    pub breaches: Vec<(usize, &'a str)>,
}

/// The gate of a cell that only stands for its argument.
const ALIAS: Gate = Gate::Source(1);

impl<'a> Flat<'a> {
    pub fn new(top: &'a Module) -> Self {
        let mut flat = Self::default();
        flat.ports = flat.place(top);
        flat.sorted()
    }

    fn push(&mut self, gate: Gate, width: u32, args: Vec<usize>) -> usize {
        self.cells.push(Cell { gate, width, args });
        self.cells.len() - 1
    }

    fn alias(&mut self, cell: usize, target: usize) {
        (self.cells[cell].gate, self.cells[cell].args) = (ALIAS, vec![target]);
    }

    /// Adds one instance, and gives the cells at its ports.
    fn place(&mut self, module: &'a Module) -> Vec<usize> {
        let live = module.needed_by(module.roots().chain(module.breaches.iter().map(|&(net, _)| net)));
        let first_memory = self.memories.len() as u32;
        let mut cells = SecondaryMap::<Net, Option<usize>>::new();
        let mut cell = |flat: &mut Self, net: Net| {
            *cells[net].get_or_insert_with(|| flat.push(Gate::Source(0), module.width(net), Vec::new()))
        };
        self.memories.extend(module.memories.iter().map(|memory| (memory, None)));
        for net in live {
            let (at, node) = (cell(self, net), &module.nodes[net]);
            let needs: Vec<_> = module.needs(net).into_iter().map(|needed| cell(self, needed)).collect();
            match (module.source(net), node.gate) {
                (Some(Source::Link(_)), _) => self.alias(at, needs[0]),
                (Some(Source::Register(register)), _) => {
                    let initial = register.initial.unwrap_or(0);
                    let next = needs.chunks(2).fold(at, |earlier, update| {
                        let reset = || self.push(Gate::Constant(initial), node.width, Vec::new());
                        let value = update.get(1).copied().unwrap_or_else(reset);
                        match self.cells[update[0]].gate {
                            Gate::Constant(1) => value,
                            _ => self.push(Gate::Mux, node.width, vec![update[0], value, earlier]),
                        }
                    });
                    self.registers.push((at, next, initial));
                }
                (Some(_), _) => {}
                (None, Gate::Call(memory)) => {
                    self.memories[(first_memory + memory) as usize].1 = needs[1..].try_into().ok();
                    (self.cells[at].gate, self.cells[at].args) =
                        (Gate::Call(first_memory + memory), vec![needs[0]]);
                }
                (None, gate) => (self.cells[at].gate, self.cells[at].args) = (gate, needs),
            }
        }
        for instance in &module.instances {
            let ports = self.place(&instance.module).into_iter().zip(&instance.module.ports);
            for ((inner, port), &outer) in ports.zip(instance.connections.iter().flatten()) {
                match (port.is_output, cell(self, outer)) {
                    (true, outer) => self.alias(outer, inner),
                    (false, outer) => self.alias(inner, outer),
                }
            }
        }
        for (net, meaning) in &module.breaches {
            let breach = cell(self, *net);
            self.breaches.push((breach, meaning));
        }
        module.ports.iter().map(|port| cell(self, port.net)).collect()
    }

    fn sorted(mut self) -> Self {
        let old = std::mem::take(&mut self.cells);
        let (mut new, mut is_open) = (vec![None::<usize>; old.len()], vec![false; old.len()]);
        let mut pending: Vec<usize> = (0..old.len()).rev().collect();
        while let Some(&at) = pending.last() {
            let cell = &old[at];
            if new[at].is_some() {
                pending.pop();
            } else if let Some(&arg) = cell.args.iter().find(|&&arg| new[arg].is_none()) {
                is_open[at] = true;
                assert!(!is_open[arg], "the logic has a loop");
                pending.push(arg);
            } else {
                let args: Vec<_> = cell.args.iter().filter_map(|&arg| new[arg]).collect();
                new[at] =
                    Some(if cell.gate == ALIAS { args[0] } else { self.push(cell.gate, cell.width, args) });
            }
        }
        let registers = self.registers.iter_mut().flat_map(|(register, next, _)| [register, next]);
        let writes = self.memories.iter_mut().flat_map(|(_, write)| write.iter_mut().flatten());
        for cell in registers
            .chain(writes)
            .chain(&mut self.ports)
            .chain(self.breaches.iter_mut().map(|(cell, _)| cell))
        {
            *cell = new[*cell].expect("all are placed");
        }
        self
    }
}
