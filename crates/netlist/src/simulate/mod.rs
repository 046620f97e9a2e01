//! Runs a module cycle by cycle, with no compiler. Only what has a changed argument is evaluated.
//!
//! It starts at once, so tests can run thousands of circuits. It says nothing about their text.

mod evaluate;
mod flatten;

use crate::{Gate, Module};
use evaluate::{Slot, put};
use flatten::Flat;
use std::ops::Range;

/// The state of a circuit.
pub struct Simulator {
    cells: Vec<Cell>,
    args: Vec<Slot>,
    /// Positions in `stale`.
    readers: Vec<u32>,
    values: Vec<u64>,
    /// A bit for each cell, and from the next word on for each register, that has to be worked out again.
    stale: Vec<u64>,
    /// Each register's cell, and where its next value lies.
    registers: Vec<(usize, Slot)>,
    memories: Vec<Memory>,
    ports: Vec<usize>,
    breaches: Vec<(Slot, String)>,
    scratch: Vec<u64>,
    changing: Vec<usize>,
}

struct Cell {
    gate: Gate,
    slot: Slot,
    is_narrow: bool,
    args: Range<usize>,
    readers: Range<usize>,
}

struct Memory {
    limbs: Vec<u64>,
    /// That of a word, from its start.
    word: Slot,
    write: Option<[Slot; 3]>,
    readers: Vec<u32>,
}

impl Simulator {
    /// The circuit as it is when the chip is loaded, with zeros at its inputs.
    ///
    /// # Panics
    /// If the logic has a loop.
    pub fn new(top: &Module) -> Self {
        let flat = Flat::new(top);
        let (mut values, first_register) = (Vec::new(), flat.cells.len().next_multiple_of(64));
        let mut allocate = |width: u32| {
            let slot = Slot { start: values.len() as u32, width };
            values.resize(slot.limbs().end, 0);
            slot
        };
        let slots: Vec<Slot> = flat.cells.iter().map(|cell| allocate(cell.width)).collect();
        let mut memories: Vec<_> = flat
            .memories
            .iter()
            .map(|(memory, write)| Memory::new(memory, write.map(|port| port.map(|cell| slots[cell]))))
            .collect();
        let mut readers_of = vec![Vec::new(); slots.len()];
        for (at, cell) in flat.cells.iter().enumerate() {
            cell.args.iter().for_each(|&arg| readers_of[arg].push(at as u32));
            match cell.gate {
                Gate::Constant(value) => put(value, &mut values[slots[at].limbs()]),
                Gate::Call(memory) => memories[memory as usize].readers.push(at as u32),
                _ => {}
            }
        }
        for (at, &(register, next, initial)) in flat.registers.iter().enumerate() {
            put(initial, &mut values[slots[register].limbs()]);
            readers_of[next].push((first_register + at) as u32);
        }
        let (mut cells, mut args, mut readers) = (Vec::new(), Vec::new(), Vec::new());
        for ((cell, &slot), own) in flat.cells.iter().zip(&slots).zip(readers_of) {
            cells.push(Cell {
                gate: cell.gate,
                slot,
                is_narrow: !matches!(cell.gate, Gate::Call(_))
                    && slot.width <= 64
                    && cell.args.iter().all(|&arg| slots[arg].width <= 64),
                args: args.len()..args.len() + cell.args.len(),
                readers: readers.len()..readers.len() + own.len(),
            });
            args.extend(cell.args.iter().map(|&arg| slots[arg]));
            readers.extend(own);
        }
        let registers: Vec<_> =
            flat.registers.iter().map(|&(register, next, _)| (register, slots[next])).collect();
        let stale = vec![0; (first_register + registers.len()).div_ceil(64)];
        let breaches = flat.breaches.iter().map(|&(cell, meaning)| (slots[cell], meaning.into())).collect();
        let (ports, scratch, changing) = (flat.ports, Vec::new(), Vec::new());
        let mut simulator = Self {
            cells,
            args,
            readers,
            values,
            stale,
            registers,
            memories,
            ports,
            breaches,
            scratch,
            changing,
        };
        simulator.doubt_all();
        simulator
    }

    /// Fills all registers and RAM from `noise`, as an earlier run might have left them.
    pub fn scramble(&mut self, mut noise: impl FnMut() -> u64) {
        let mut fill = |slot: Slot, limbs: &mut [u64]| {
            limbs.fill_with(&mut noise);
            limbs[limbs.len() - 1] &= slot.mask();
        };
        for &(register, _) in &self.registers {
            let slot = self.cells[register].slot;
            fill(slot, &mut self.values[slot.limbs()]);
        }
        for memory in self.memories.iter_mut().filter(|memory| memory.write.is_some()) {
            memory.limbs.chunks_mut(memory.word.limbs().len()).for_each(|limbs| fill(memory.word, limbs));
        }
        self.doubt_all();
    }

    /// Drives the input at this position. Bits past its width must be zeros.
    pub fn set(&mut self, port: usize, limbs: &[u64]) {
        self.store(self.ports[port], limbs);
    }

    /// The value at a port, as of the last [`settle`](Self::settle) or [`tick`](Self::tick).
    pub fn get(&self, port: usize) -> &[u64] {
        &self.values[self.cells[self.ports[port]].slot.limbs()]
    }

    /// What holds now, of all that was said [never](crate::Builder::never) to.
    pub fn breach(&self) -> Option<&str> {
        self.breaches
            .iter()
            .find(|(slot, _)| self.values[slot.start as usize] == 1)
            .map(|(_, meaning)| &meaning[..])
    }

    /// Lets the logic follow the inputs.
    pub fn settle(&mut self) {
        for word in 0..self.cells.len().div_ceil(64) {
            while let Some(at) = self.take_stale(word) {
                self.evaluate(at);
            }
        }
    }

    /// One rising edge of the clock.
    pub fn tick(&mut self) {
        self.settle();
        for memory in &mut self.memories {
            if let Some([_, address, word]) =
                memory.write.filter(|[condition, ..]| self.values[condition.start as usize] == 1)
            {
                let (old, new) = (memory.at(self.values[address.start as usize]), &self.values[word.limbs()]);
                if old.iter().ne(new) {
                    old.copy_from_slice(new);
                    memory.readers.iter().for_each(|&reader| mark(&mut self.stale, reader));
                }
            }
        }
        let (first, mut next) = (self.cells.len().div_ceil(64), std::mem::take(&mut self.scratch));
        let mut changing = std::mem::take(&mut self.changing);
        next.clear();
        for word in first..self.stale.len() {
            while let Some(at) = self.take_stale(word) {
                let (register, value) = self.registers[at - first * 64];
                next.extend(self.values[value.limbs()].iter().copied());
                changing.push(register);
            }
        }
        let mut rest = &next[..];
        for register in changing.drain(..) {
            let limbs;
            (limbs, rest) = rest.split_at(self.cells[register].slot.limbs().len());
            self.store(register, limbs);
        }
        (self.scratch, self.changing) = (next, changing);
        self.settle();
    }

    fn doubt_all(&mut self) {
        let gates = self.cells.iter().enumerate().filter(|(_, cell)| !cell.args.is_empty()).map(|(at, _)| at);
        let registers = (self.cells.len().next_multiple_of(64)..).take(self.registers.len());
        gates.chain(registers).for_each(|at| mark(&mut self.stale, at as u32));
        self.settle();
    }

    #[inline]
    fn take_stale(&mut self, word: usize) -> Option<usize> {
        let bits = self.stale[word];
        self.stale[word] &= bits.wrapping_sub(1);
        (bits != 0).then(|| word * 64 + bits.trailing_zeros() as usize)
    }

    #[inline]
    fn evaluate(&mut self, at: usize) {
        let cell = &self.cells[at];
        let args = &self.args[cell.args.clone()];
        if cell.is_narrow {
            return self.store(at, &[evaluate::narrow(cell.gate, args, &self.values) & cell.slot.mask()]);
        }
        let mut result = std::mem::take(&mut self.scratch);
        result.clear();
        result.resize(cell.slot.limbs().len(), 0);
        match cell.gate {
            Gate::Call(memory) => {
                result.copy_from_slice(self.memories[memory as usize].at(self.values[args[0].start as usize]))
            }
            gate => evaluate::wide(gate, args, &self.values, &mut result),
        }
        *result.last_mut().expect("a gate has bits") &= cell.slot.mask();
        self.store(at, &result);
        self.scratch = result;
    }

    #[inline(always)]
    fn store(&mut self, at: usize, limbs: &[u64]) {
        let (cell, mut differences) = (&self.cells[at], 0);
        for (old, &new) in self.values[cell.slot.start as usize..].iter_mut().zip(limbs) {
            differences |= std::mem::replace(old, new) ^ new;
        }
        if differences != 0 {
            self.readers[cell.readers.clone()].iter().for_each(|&reader| mark(&mut self.stale, reader));
        }
    }
}

#[inline(always)]
fn mark(stale: &mut [u64], at: u32) {
    stale[at as usize / 64] |= 1 << (at % 64);
}

impl Memory {
    fn new(storage: &crate::Storage, write: Option<[Slot; 3]>) -> Self {
        let word = Slot { start: 0, width: storage.width };
        let mut memory = Self {
            limbs: vec![0; word.limbs().len() << storage.address_bits],
            word,
            write,
            readers: Vec::new(),
        };
        (0..).zip(&storage.contents).for_each(|(address, &value)| put(value, memory.at(address)));
        memory
    }

    fn at(&mut self, address: u64) -> &mut [u64] {
        let length = self.word.limbs().len();
        &mut self.limbs[address as usize * length..][..length]
    }
}
