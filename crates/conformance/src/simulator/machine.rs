//! Runs one launch: group after group, and in each, thread after thread up to where they next meet.

use super::{
    code::{Array, Code, Element, Step},
    scratch::{Scratch, Touch},
};
use trefoil_ir::Scalar;

/// The value of one of a kernel's parameters.
#[derive(Clone, Copy)]
pub enum Argument {
    Bits(u64),
    /// A position among the launch's blocks, and the offset in bytes.
    Array(usize, u64),
}

pub struct Machine<'a> {
    code: &'a Code,
    arguments: &'a [Argument],
    blocks: Vec<&'a mut [u8]>,
    shared: Vec<Scratch>,
    /// Threads that have ended. Every value is defined before it is used, so their registers serve
    /// the next ones as they are.
    ended: Vec<Thread>,
    /// Makes each order differ from the last.
    turn: u64,
}

struct Thread {
    number: u32,
    next: usize,
    registers: Vec<u64>,
    private: Vec<Scratch>,
}

impl<'a> Machine<'a> {
    pub fn new(code: &'a Code, arguments: &'a [Argument], blocks: Vec<&'a mut [u8]>) -> Self {
        let shared = code.shared.iter().copied().map(Scratch::new).collect();
        Self { code, arguments, blocks, shared, ended: Vec::new(), turn: 0 }
    }

    pub fn launch(&mut self, groups: u32) -> Result<(), String> {
        self.scrambled(groups)
            .try_for_each(|group| self.group(group).map_err(|what| format!("in group {group}, {what}")))
    }

    /// Each number below `count` once.
    fn scrambled(&mut self, count: u32) -> impl Iterator<Item = u32> + use<> {
        // Being above any count, these have no factor in common with it.
        const PRIMES: [u64; 3] = [2_654_435_761, 2_246_822_519, 3_266_489_917];
        self.turn += 1;
        let (count, stride, first) = (u64::from(count), PRIMES[self.turn as usize % 3], self.turn * 37);
        (0..count).map(move |nth| ((first + nth * stride) % count) as u32)
    }

    fn group(&mut self, group: u32) -> Result<(), String> {
        let code = self.code;
        self.shared.iter_mut().for_each(Scratch::renew);
        let mut waiting = Vec::new();
        for number in self.scrambled(code.threads) {
            let mut thread = self.start(group, number);
            self.advance(&mut thread)?;
            let has_ended = matches!(code.steps[thread.next - 1], Step::End);
            if has_ended { &mut self.ended } else { &mut waiting }.push(thread);
        }
        if (1..code.threads as usize).contains(&waiting.len()) {
            return Err(format!("thread {} waits for threads that have ended", waiting[0].number));
        }
        waiting.sort_unstable_by_key(|thread| thread.number);
        while let Some(next) = waiting.first().map(|first| first.next) {
            if let Some(other) = waiting.iter().find(|thread| thread.next != next) {
                return Err(format!("threads 0 and {} do not meet at one barrier or exchange", other.number));
            }
            match code.steps[next - 1] {
                Step::Barrier => self.shared.iter_mut().for_each(Scratch::pass_barrier),
                Step::Exchange { bits, to, from } => (0..waiting.len()).for_each(|number| {
                    waiting[number].registers[to] = waiting[number ^ bits as usize].registers[from];
                }),
                _ => break,
            }
            self.scrambled(code.threads)
                .try_for_each(|number| self.advance(&mut waiting[number as usize]))?;
        }
        self.ended.append(&mut waiting);
        Ok(())
    }

    fn start(&mut self, group: u32, number: u32) -> Thread {
        let code = self.code;
        let mut thread = self.ended.pop().unwrap_or_else(|| {
            let mut registers = code.registers.clone();
            for (&(register, _), argument) in code.params[2..].iter().zip(self.arguments) {
                if let Argument::Bits(bits) = *argument {
                    registers[register] = bits;
                }
            }
            let private = code.private.iter().copied().map(Scratch::new).collect();
            Thread { number, next: 0, registers, private }
        });
        (thread.number, thread.next) = (number, code.start);
        thread.registers[code.params[0].0] = group.into();
        thread.registers[code.params[1].0] = number.into();
        thread.private.iter_mut().for_each(Scratch::renew);
        thread
    }

    /// Runs a thread until it has passed a barrier, an exchange or its end.
    fn advance(&mut self, thread: &mut Thread) -> Result<(), String> {
        let Code { steps, targets, .. } = self.code;
        let mut next = thread.next;
        loop {
            let step = &steps[next];
            next += 1;
            let registers = &mut thread.registers;
            match *step {
                Step::Unary { function, to, x } => registers[to] = function(registers[x]),
                Step::Binary { function, to, a, b } => registers[to] = function(registers[a], registers[b]),
                Step::Ternary { function, to, operands: [a, b, c] } => {
                    registers[to] = function(registers[a], registers[b], registers[c]);
                }
                Step::Copy { to, from } => registers[to] = registers[from],

                Step::Load { to, element, once } => {
                    let touch = if once { Touch::ReadOnce } else { Touch::Read };
                    thread.registers[to] = self.access(thread, element, touch, |_| None)?;
                }
                Step::Store { element, value } => {
                    let value = registers[value];
                    self.access(thread, element, Touch::Write, |_| Some(value))?;
                }
                Step::Accumulate { function, to, element, value } => {
                    let value = registers[value];
                    let update = |old| Some(function(old, value));
                    thread.registers[to] = self.access(thread, element, Touch::Accumulate, update)?;
                }
                Step::Aligned(element, multiple) => {
                    if !self.offset(thread, element).is_multiple_of(multiple) {
                        let what = format!("is not aligned to {multiple} bytes");
                        return Err(self.blame(thread, element, &what));
                    }
                }

                Step::Jump(target) => next = targets[target],
                Step::JumpIf(condition, target) if registers[condition] != 0 => next = targets[target],
                Step::JumpUnless(condition, target) if registers[condition] == 0 => next = targets[target],
                Step::JumpIf(..) | Step::JumpUnless(..) => {}
                Step::Call { start, link } => registers[link] = std::mem::replace(&mut next, start) as u64,
                Step::Return { link } => next = registers[link] as usize,

                Step::Barrier | Step::Exchange { .. } | Step::End => {
                    thread.next = next;
                    return Ok(());
                }
            }
        }
    }

    #[inline(always)]
    fn array(&self, thread: &Thread, element: Element) -> &'a Array {
        &self.code.arrays[thread.registers[element.array] as usize]
    }

    /// The position and offset of an operand that is an array.
    #[inline(always)]
    fn address(&self, operand: usize) -> (usize, u64) {
        let Argument::Array(block, offset) = self.arguments[operand] else { unreachable!("it was checked") };
        (block, offset)
    }

    /// Where an element lies in its block, or in an array that is no parameter.
    #[inline(always)]
    fn offset(&self, thread: &Thread, element: Element) -> u64 {
        let start =
            if let Array::Operand(at) = *self.array(thread, element) { self.address(at).1 } else { 0 };
        let index = thread.registers[element.index].saturating_add(element.neighbour.into());
        index.saturating_mul(element.ty.bytes()).checked_add_signed(start as i64).unwrap_or(u64::MAX)
    }

    /// Gives what an element held, and replaces that by whatever `update` makes of it.
    #[inline(always)]
    fn access(
        &mut self,
        thread: &mut Thread,
        element: Element,
        touch: Touch,
        update: impl FnOnce(u64) -> Option<u64>,
    ) -> Result<u64, String> {
        const OUTSIDE: &str = "lies outside its memory";
        let (number, offset) = (thread.number, self.offset(thread, element) as usize);
        let place = offset..offset.saturating_add(element.ty.bytes() as usize);
        let apply = |bytes: &mut [u8]| {
            let bytes = bytes.get_mut(place.clone()).ok_or(OUTSIDE)?;
            let old = read(bytes, element.ty);
            if let Some(new) = update(old) {
                bytes.copy_from_slice(&new.to_le_bytes()[..bytes.len()]);
            }
            Ok(old)
        };
        let note = |scratch: &mut Scratch, old| scratch.note(place.clone(), number, touch).map(|()| old);
        let old = match *self.array(thread, element) {
            Array::Operand(at) => {
                let block = self.address(at).0;
                apply(self.blocks[block])
            }
            Array::Shared(at) => {
                apply(&mut self.shared[at].bytes).and_then(|old| note(&mut self.shared[at], old))
            }
            Array::Private(at) => {
                apply(&mut thread.private[at].bytes).and_then(|old| note(&mut thread.private[at], old))
            }
            Array::Table(ref table) => {
                table.bytes.get(place.clone()).map(|bytes| read(bytes, element.ty)).ok_or(OUTSIDE)
            }
        };
        old.map_err(|what| self.blame(thread, element, what))
    }

    #[cold]
    fn blame(&self, thread: &Thread, element: Element, what: &str) -> String {
        let array = match self.array(thread, element) {
            Array::Operand(at) => format!("parameter {}", at + 2),
            Array::Shared(at) => format!("shared array {at}"),
            Array::Private(at) => format!("private array {at}"),
            Array::Table(_) => "a table".into(),
        };
        let index = thread.registers[element.index].wrapping_add(element.neighbour.into());
        format!("thread {}'s access to the {} at index {index} of {array} {what}", thread.number, element.ty)
    }
}

#[inline(always)]
fn read(bytes: &[u8], ty: Scalar) -> u64 {
    let bits = bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
    if ty == Scalar::Bool { (bits != 0).into() } else { bits }
}
