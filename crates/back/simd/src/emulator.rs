//! Runs machine code one instruction after another, behind the registers of the real processor. It counts no cycles.

use crate::{
    Config,
    isa::{
        Action, INSTRUCTION_BYTES, Instr, MAX_REGISTERS, Opcode, Operand, PRIVATE_WORDS, Reach, Reg, Unit,
    },
};
use foldhash::HashMap;
use std::{collections::VecDeque, ops::Range};
use trefoil_fpga::{
    Core,
    kit::{CONTROL, DONE, IDLE, Link, Pages, Registers, START},
};
use trefoil_ir::{Error, Result};

/// How many instructions run between two looks of the host, and how many words may wait for it.
const BATCH: u32 = 1 << 16;
const MESSAGE_WORDS: usize = 512;

pub struct Emulator {
    elements: usize,
    base: u64,
    address_mask: u32,
    pages: Pages,
    offsets: Option<(Registers, u64)>,
    /// What the host has written.
    settings: HashMap<u32, u32>,
    /// Each with a word for every element, so that a scalar needs no broadcast.
    registers: Vec<Vec<u32>>,
    /// The sequencer's comes last.
    private: Vec<[u32; PRIVATE_WORDS as usize]>,
    decoded: HashMap<u32, Instr>,
    /// Unless it has halted.
    next: Option<u32>,
    is_done: bool,
    issued: u64,
    messages: VecDeque<u32>,
    reply: Option<u32>,
}

impl Emulator {
    pub fn new(config: &Config) -> Self {
        let (elements, memory) = (config.elements as usize, config.memory());
        // Anything but zeros, which a program must not count on.
        let mut registers = vec![vec![0xdead_beef; elements]; 2 * MAX_REGISTERS as usize];
        registers[Reg::ZERO.index()].fill(0);
        registers[Reg::LANE.index()] = (0..config.elements).collect();
        Self {
            elements,
            base: memory.base,
            address_mask: (memory.bytes - 1) as u32,
            pages: Pages::default(),
            offsets: None,
            settings: HashMap::default(),
            registers,
            private: vec![[0xdead_beef; PRIVATE_WORDS as usize]; elements + 1],
            decoded: HashMap::default(),
            next: None,
            is_done: false,
            issued: 0,
            messages: VecDeque::new(),
            reply: None,
        }
    }

    fn place(&self, address: u32, bytes: u32) -> u64 {
        self.base + u64::from(address & self.address_mask & !(bytes - 1))
    }

    fn load(&self, address: u32, bytes: u32) -> u64 {
        let mut word = [0; 8];
        self.pages.read(self.place(address, bytes), &mut word[..bytes as usize]);
        u64::from_le_bytes(word)
    }

    fn store(&mut self, address: u32, bytes: u32, word: u32) -> Result<()> {
        let place = self.place(address, bytes);
        if !self
            .pages
            .writable
            .iter()
            .any(|range| range.start <= place && place + u64::from(bytes) <= range.end)
        {
            return Err(Error::Internal(format!(
                "the program wrote the byte {place:#x}, which is in none of its arrays"
            )));
        }
        self.pages.write(place, &word.to_le_bytes()[..bytes as usize]);
        Ok(())
    }

    fn operands(&self, instr: &Instr, lane: usize) -> [u32; 3] {
        let of = |reg: Reg| self.registers[reg.index()][lane];
        let b = if let Operand::Reg(reg) = instr.b { of(reg) } else { instr.b.number().unwrap_or_default() };
        [of(instr.a), b, if instr.c == Reg::ZERO { instr.op.takes_mask().into() } else { of(instr.c) }]
    }

    /// Gives a register what `value` makes of each element's operands, or of the sequencer's.
    fn set(&mut self, instr: &Instr, value: impl Fn(&Self, usize, [u32; 3]) -> u32) {
        match instr.result() {
            Some(d) if d.is_vector() => (0..self.elements).for_each(|lane| {
                self.registers[d.index()][lane] = value(self, lane, self.operands(instr, lane));
            }),
            Some(d) => {
                let word = value(self, self.elements, self.operands(instr, 0));
                self.registers[d.index()].fill(word);
            }
            None => {}
        }
    }

    /// The number and operands of each element whose mask holds.
    fn active(&self, instr: &Instr) -> Vec<(usize, [u32; 3])> {
        (0..self.elements)
            .map(|lane| (lane, self.operands(instr, lane)))
            .filter(|(_, [.., c])| c & 1 == 1)
            .collect()
    }

    /// Gives the next instruction's address, which is its own if it has to wait.
    fn step(&mut self, address: u32) -> Result<Option<u32>> {
        let instr = match self.decoded.get(&address) {
            Some(&instr) => instr,
            None => {
                let instr = Instr::decode(self.load(address, INSTRUCTION_BYTES));
                let instr = instr
                    .ok_or_else(|| Error::Internal(format!("there is no instruction at {address:#x}")))?;
                *self.decoded.entry(address).or_insert(instr)
            }
        };
        let ([a, b, c], op, word) =
            (self.operands(&instr, 0), instr.op, |at: u32| (at % PRIVATE_WORDS) as usize);
        let offset =
            |reach, size: u32, lane: usize| if reach == Reach::Row { (lane as u32) << size } else { 0 };
        match op.unit() {
            Unit::Branch if op == Opcode::Jump || (c & 1 == 1) == (op == Opcode::If) => {
                self.issued += 1;
                return Ok(Some(b));
            }
            Unit::Branch | Unit::Transfer(Action::Sync, _) => {}
            Unit::Get => {
                self.set(&instr, |this, lane, [a, b, _]| this.private[lane][word(a.wrapping_add(b))])
            }
            Unit::Put if op == Opcode::PutEach => {
                self.active(&instr).into_iter().for_each(|(lane, [a, b, _])| self.private[lane][word(b)] = a);
            }
            Unit::Put if c & 1 == 1 => self.private[self.elements][word(b)] = a,
            Unit::Put => {}
            Unit::Vote => self.set(&instr, |this, _, _| {
                this.registers[instr.c.index()].iter().fold(0, |any, c| any | c & 1)
            }),
            Unit::Transfer(Action::Load(size), reach) => self.set(&instr, |this, lane, [a, b, c]| {
                let address = a.wrapping_add(b).wrapping_add(offset(reach, size, lane));
                if reach == Reach::Sequencer || c & 1 == 1 { this.load(address, 1 << size) as u32 } else { 0 }
            }),
            Unit::Transfer(Action::Store(size), Reach::Sequencer) => self.store(b, 1 << size, a)?,
            Unit::Transfer(Action::Store(size), reach) => {
                for (lane, [a, b, _]) in self.active(&instr) {
                    self.store(b.wrapping_add(offset(reach, size, lane)), 1 << size, a)?;
                }
            }
            Unit::Transfer(Action::Reduce, _) => {
                let fold = |total: u32, a: u32| match op {
                    Opcode::Sum => total.wrapping_add(a),
                    Opcode::Union => total | a,
                    Opcode::Parity => total ^ a,
                    Opcode::Greatest => total.max(a),
                    _ => total,
                };
                let total = self.active(&instr).into_iter().map(|(_, [a, ..])| a).reduce(fold).unwrap_or(0);
                self.set(&instr, |_, _, _| total);
            }
            Unit::Transfer(Action::Send, _) => self.messages.push_back(a),
            Unit::Transfer(Action::Receive, _) => match self.reply.take() {
                Some(reply) => self.set(&instr, |_, _, _| reply),
                None => return Ok(Some(address)),
            },
            Unit::Transfer(Action::Halt, _) => {
                (self.issued, self.reply) = (self.issued + 1, None);
                return Ok(None);
            }
            _ => self.set(&instr, |_, _, [a, b, c]| op.compute(a, b, c).expect("it computes")),
        }
        self.issued += 1;
        Ok(Some(address.wrapping_add(INSTRUCTION_BYTES)))
    }
}

impl Link for Emulator {
    fn prepare(&mut self, core: Core, writable: Vec<Range<u64>>) -> Result<()> {
        (self.offsets, self.pages.writable) = (Some((core.interface.registers(), core.identity)), writable);
        Ok(())
    }

    fn permit(&mut self, addresses: Range<u64>) {
        self.pages.writable.retain(|earlier| earlier.start != addresses.start);
        self.pages.writable.push(addresses);
    }

    fn read_register(&mut self, offset: u32) -> Result<u32> {
        let (registers, identity) = self.offsets.as_ref().expect("a call was prepared");
        let half = |first: u32, value: u64| {
            [0, 4].contains(&offset.wrapping_sub(first)).then(|| (value >> (8 * (offset - first))) as u32)
        };
        Ok(match offset {
            CONTROL => {
                DONE * u32::from(std::mem::take(&mut self.is_done)) + IDLE * u32::from(self.next.is_none())
            }
            _ if offset == registers.status => self.messages.len() as u32,
            _ if offset == registers.message => self.messages.pop_front().unwrap_or(0),
            _ => half(registers.identity, *identity).or(half(registers.results[0], self.issued)).unwrap_or(0),
        })
    }

    fn write_register(&mut self, offset: u32, value: u32) -> Result<()> {
        let (registers, _) = self.offsets.as_ref().expect("a call was prepared");
        if offset == CONTROL && value & START != 0 {
            (self.next, self.issued) = (self.settings.get(&registers.arguments[0]).copied(), 0);
            self.decoded.clear();
        } else if offset == registers.reply + 4 {
            self.reply = self.settings.get(&registers.reply).copied();
        }
        self.settings.insert(offset, value);
        Ok(())
    }

    fn read_memory(&mut self, address: u64, to: &mut [u8]) -> Result<()> {
        self.pages.read(address, to);
        Ok(())
    }

    fn write_memory(&mut self, address: u64, from: &[u8]) -> Result<()> {
        self.pages.write(address, from);
        Ok(())
    }

    fn clear_memory(&mut self, addresses: Range<u64>) -> Result<()> {
        self.pages.clear(addresses);
        Ok(())
    }

    fn pause(&mut self, _: u32) -> Result<()> {
        for _ in 0..BATCH {
            let Some(address) = self.next.filter(|_| self.messages.len() < MESSAGE_WORDS) else { break };
            let issued = self.issued;
            self.next = self.step(address)?;
            self.is_done = self.next.is_none();
            if self.issued == issued {
                break;
            }
        }
        Ok(())
    }

    fn conclude(&mut self, _: bool) {
        (self.next, self.reply) = (None, None);
        self.messages.clear();
    }
}
