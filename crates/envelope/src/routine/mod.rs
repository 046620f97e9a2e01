//! Functions that the host evaluates: envelopes, guards and prologues.
//!
//! A function is decoded once, into a flat list of steps on registers, and replayed without recursion.
//! Arithmetic is that of [`trefoil_ir::eval`] and the math library, so the bits are those of any device.

mod decode;
#[cfg(test)]
mod tests;

use crate::{Array, Data, Datum};
use smallvec::{SmallVec, smallvec};
use std::{
    borrow::Cow,
    convert::Infallible,
    sync::{Arc, OnceLock},
};
use trefoil_ir::{
    Callee, Constant, FuncId, Function, Scalar, Table,
    eval::{BinaryFn, TernaryFn, UnaryFn},
};
use trefoil_runtime::{HostCall, Site};

/// The trips of loops between two [`Effect::Poll`]s.
const POLL_TRIPS: u32 = 1024;

/// Holds the bits of a scalar.
#[derive(Clone, Copy)]
pub struct Register(u32);

/// Holds an array.
#[derive(Clone, Copy)]
pub struct Slot(u32);

/// Where a value is kept.
#[derive(Clone, Copy)]
pub enum Place {
    /// A scalar, and its type.
    Scalar(Register, Scalar),
    /// An array.
    Array(Slot),
}

/// A small array that lies in a row of registers.
#[derive(Clone, Copy)]
struct Local {
    first: u32,
    bytes: u32,
}

impl Local {
    fn registers(self) -> std::ops::Range<usize> {
        self.first as usize..(self.first + self.bytes.div_ceil(8)) as usize
    }

    /// The register that holds an element, and the element's bits in it.
    fn locate(self, index: u64, ty: Scalar) -> Option<(Register, u64)> {
        let offset = (index < u64::from(self.bytes) / ty.bytes()).then(|| index * ty.bytes())?;
        Some((
            Register(self.first + offset as u32 / 8),
            u64::MAX >> (64 - 8 * ty.bytes()) << (offset % 8 * 8),
        ))
    }
}

enum Step<A> {
    Unary {
        function: UnaryFn,
        to: Register,
        x: Register,
    },
    Binary {
        function: BinaryFn,
        to: Register,
        a: Register,
        b: Register,
    },
    Ternary {
        function: TernaryFn,
        to: Register,
        operands: [Register; 3],
    },
    Copy {
        to: Register,
        from: Register,
    },
    /// Runs a function of the math library.
    Library {
        routine: Arc<Routine<A>>,
        arguments: Box<[Register]>,
        results: Box<[Register]>,
    },

    Share {
        to: Slot,
        from: Slot,
    },
    Release(Slot),
    Len {
        to: Register,
        array: Slot,
    },
    Lookup {
        to: Register,
        ty: Scalar,
        table: Arc<Table>,
        index: Register,
    },

    Clear(Local),
    Get {
        to: Register,
        ty: Scalar,
        array: Local,
        index: Register,
    },
    Put {
        array: Local,
        index: Register,
        value: Register,
        ty: Scalar,
    },
    Jump(usize),
    JumpUnless(Register, usize),
    /// Starts a loop's next trip.
    Repeat(usize),
    Effect(Box<Effect<A>>),
}

/// A step that needs the device, or ends the call.
#[allow(missing_docs)]
pub enum Effect<A> {
    Alloc {
        to: Slot,
        element: Scalar,
        length: Register,
    },
    /// `on_device` is for whoever runs the routine.
    Table {
        to: Slot,
        table: Arc<Table>,
        on_device: Arc<OnceLock<A>>,
    },
    Load {
        to: Register,
        ty: Scalar,
        array: Slot,
        index: Register,
    },
    Store {
        array: Slot,
        index: Register,
        value: Register,
        ty: Scalar,
    },
    /// A check has failed.
    Fail(Site, Vec<Register>),
    Print(Site, Vec<Register>),
    Host {
        call: HostCall,
        operands: Vec<Place>,
        results: Vec<Register>,
    },
    /// A task of the innermost scope.
    Start {
        callee: Arc<Callee>,
        operands: Vec<Place>,
    },
    /// A scope ends.
    Wait,
    Call {
        callee: FuncId,
        arguments: Vec<Place>,
        results: Vec<Register>,
        /// The arrays that the routine has no more use for.
        last_uses: Vec<Slot>,
    },
    /// Asks for a fault that the host has not seen. It comes now and then while loops run, which might
    /// never end after one, and where only one can explain an index beyond an array of the host's.
    Poll,
}

/// A decoded function, whose arrays are `A`s.
pub struct Routine<A> {
    steps: Vec<Step<A>>,
    /// What the registers hold at the start.
    registers: Vec<u64>,
    slots: usize,
    params: Vec<Place>,
    results: Vec<Place>,
}

impl<A: Array> Routine<A> {
    /// Decodes a function in core form, without `Parallel`, `Accumulate`, `Spawn` and channels. It needs a large stack.
    pub fn new(f: &Function) -> Self {
        decode::decode(f)
    }

    /// The results of a function that has no [`Effect`].
    pub fn evaluate(&self, arguments: &[Datum<A>]) -> Vec<Datum<A>> {
        let mut frame = self.frame(arguments);
        self.run_pure(&mut frame);
        self.results.iter().map(|&place| frame.datum(place)).collect()
    }

    /// The state at the start of a run.
    #[inline]
    pub fn frame<'a>(&self, arguments: impl IntoIterator<Item = &'a Datum<A>>) -> Frame<'a, A> {
        self.frame_of(arguments.into_iter().map(Cow::Borrowed))
    }

    /// The same, but each array's handle is dropped after its last use.
    pub fn frame_owning(&self, arguments: Data<A>) -> Frame<'static, A>
    where
        A: 'static,
    {
        self.frame_of(arguments.into_iter().map(Cow::Owned))
    }

    #[inline]
    fn frame_of<'a>(&self, mut arguments: impl Iterator<Item = Cow<'a, Datum<A>>>) -> Frame<'a, A> {
        let mut frame = Frame { registers: self.registers[..].into(), slots: smallvec![None; self.slots] };
        for &param in &self.params {
            match (param, arguments.next().expect("each parameter has an argument")) {
                (Place::Scalar(register, _), argument) => frame[register] = argument.scalar().bits(),
                (Place::Array(slot), Cow::Owned(Datum::Array(array))) => frame.set_array(slot, array),
                (Place::Array(slot), Cow::Borrowed(Datum::Array(array))) => {
                    *frame.slot(slot) = Some(Cow::Borrowed(array))
                }
                (Place::Array(_), _) => panic!("a scalar stands for an array"),
            }
        }
        frame
    }

    /// Runs a function that has no [`Effect`].
    pub fn run_pure(&self, frame: &mut Frame<A>) {
        let Ok(()) = self.run(frame, |effect, _| match effect {
            Effect::Poll => Ok::<_, Infallible>(()),
            _ => panic!("the function has an effect"),
        });
    }

    /// Runs to the end, or until `perform` gives an error.
    pub fn run<E>(
        &self,
        frame: &mut Frame<A>,
        mut perform: impl FnMut(&Effect<A>, &mut Frame<A>) -> Result<(), E>,
    ) -> Result<(), E> {
        let (mut next, mut trips) = (0, 0u32);
        while let Some(step) = self.steps.get(next) {
            next += 1;
            match *step {
                Step::Unary { function, to, x } => frame[to] = function(frame[x]),
                Step::Binary { function, to, a, b } => frame[to] = function(frame[a], frame[b]),
                Step::Ternary { function, to, operands: [a, b, c] } => {
                    frame[to] = function(frame[a], frame[b], frame[c]);
                }
                Step::Copy { to, from } => frame[to] = frame[from],
                Step::Library { ref routine, ref arguments, ref results } => {
                    routine.call(frame, arguments, results)
                }

                Step::Share { to, from } => *frame.slot(to) = frame.slot(from).clone(),
                Step::Release(slot) => frame.release(slot),
                Step::Len { to, array } => {
                    let array = frame.array(array);
                    frame[to] = array.bytes() >> array.element().bytes().trailing_zeros()
                }
                Step::Lookup { to, ty, ref table, index } => {
                    if frame[index] >= table.bytes.len() as u64 / ty.bytes() {
                        perform(&Effect::Poll, frame)?;
                    }
                    frame[to] = element(&table.bytes, frame[index], ty)
                }

                Step::Clear(array) => frame.registers[array.registers()].fill(0),
                Step::Get { to, ty, array, index } => match array.locate(frame[index], ty) {
                    Some((word, bits)) => {
                        frame[to] =
                            element(&((frame[word] & bits) >> bits.trailing_zeros()).to_le_bytes(), 0, ty);
                    }
                    None => perform(&Effect::Poll, frame)?,
                },
                Step::Put { array, index, value, ty } => match array.locate(frame[index], ty) {
                    Some((word, bits)) => {
                        frame[word] = frame[word] & !bits | frame[value] << bits.trailing_zeros() & bits;
                    }
                    None => perform(&Effect::Poll, frame)?,
                },
                Step::Jump(target) => next = target,
                Step::JumpUnless(condition, target) if frame[condition] == 0 => next = target,
                Step::JumpUnless(..) => {}
                Step::Repeat(target) => {
                    (next, trips) = (target, (trips + 1) % POLL_TRIPS);
                    if trips == 0 {
                        perform(&Effect::Poll, frame)?;
                    }
                }
                Step::Effect(ref effect) => perform(effect, frame)?,
            }
        }
        Ok(())
    }

    /// Where the results are once it has run.
    pub fn results(&self) -> &[Place] {
        &self.results
    }

    /// The results of a finished run, which are all scalars.
    pub fn scalars(&self, frame: &Frame<A>) -> Vec<Constant> {
        self.results.iter().map(|&place| frame.datum(place).scalar()).collect()
    }

    #[inline(never)]
    fn call(&self, caller: &mut Frame<A>, arguments: &[Register], results: &[Register]) {
        let mut frame = Frame { registers: self.registers[..].into(), slots: smallvec![None; self.slots] };
        self.params.iter().zip(arguments).for_each(|(to, &from)| frame[to.register()] = caller[from]);
        self.run_pure(&mut frame);
        results.iter().zip(&self.results).for_each(|(&to, from)| caller[to] = frame[from.register()]);
    }
}

impl Place {
    fn register(self) -> Register {
        let Self::Scalar(register, _) = self else { panic!("an array has no register") };
        register
    }

    fn slot(self) -> Slot {
        let Self::Array(slot) = self else { panic!("a scalar has no slot") };
        slot
    }
}

/// The bits of the element at `index`, as `Load` reads it.
pub fn element(bytes: &[u8], index: u64, ty: Scalar) -> u64 {
    let (size, mut word) = (ty.bytes() as usize, [0; 8]);
    word[..size].copy_from_slice(&bytes[index as usize * size..][..size]);
    if ty == Scalar::Bool { (word[0] != 0).into() } else { u64::from_le_bytes(word) }
}

/// The values of one run. It may borrow the arguments.
pub struct Frame<'a, A: Clone> {
    registers: SmallVec<[u64; 64]>,
    slots: SmallVec<[Option<Cow<'a, A>>; 8]>,
}

impl<'a, A: Array> Frame<'a, A> {
    /// The array in a slot.
    pub fn array(&self, slot: Slot) -> &A {
        self.slots[slot.0 as usize].as_ref().expect("an array is kept until its last use")
    }

    /// Fills a slot.
    pub fn set_array(&mut self, slot: Slot, array: A) {
        *self.slot(slot) = Some(Cow::Owned(array));
    }

    /// Empties a slot.
    pub fn release(&mut self, slot: Slot) {
        *self.slot(slot) = None;
    }

    /// The bits in some places. An array has zeros.
    pub fn words(&self, places: &[Place]) -> Vec<u64> {
        places
            .iter()
            .map(|&place| if let Place::Scalar(register, _) = place { self[register] } else { 0 })
            .collect()
    }

    /// Sets registers to the bits of some values.
    pub fn set_all(&mut self, registers: &[Register], values: impl IntoIterator<Item = Constant>) {
        registers.iter().zip(values).for_each(|(&to, value)| self[to] = value.bits());
    }

    /// The value in a place.
    pub fn datum(&self, place: Place) -> Datum<A> {
        match place {
            Place::Scalar(register, ty) => Constant::from_bits(ty, self[register]).into(),
            Place::Array(slot) => Datum::Array(self.array(slot).clone()),
        }
    }

    fn slot(&mut self, slot: Slot) -> &mut Option<Cow<'a, A>> {
        &mut self.slots[slot.0 as usize]
    }
}

impl<A: Clone> std::ops::Index<Register> for Frame<'_, A> {
    type Output = u64;

    fn index(&self, register: Register) -> &u64 {
        &self.registers[register.0 as usize]
    }
}

impl<A: Clone> std::ops::IndexMut<Register> for Frame<'_, A> {
    fn index_mut(&mut self, register: Register) -> &mut u64 {
        &mut self.registers[register.0 as usize]
    }
}
