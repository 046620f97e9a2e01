//! The bytes that some iterations of a nest touch, once its arguments are known.
//!
//! [`Footprints`](super::Footprints) answers for all arguments, and so must give up on clamps, wraps and
//! quotients. This runs the nest on ranges of numbers instead. Its answers hold without conditions, even
//! where arithmetic wraps or iterations race, so memory that it leaves out need not exist.

mod arithmetic;
mod cover;
mod forms;
mod walk;

use super::{ByteRanges, Roots};
use smallvec::SmallVec;
use std::{collections::HashMap, ops::Range, sync::Arc};
use trefoil_ir::{Function, Inst, Op, Sketch, Value};
use walk::Walk;

/// What one access may touch of one parameter.
#[derive(Clone, Debug)]
pub struct Touch {
    /// The `Load`, `Store` or `Accumulate`.
    pub access: Inst,
    /// The parameter's position.
    pub param: usize,
    /// From the first byte to the last. It is not empty, and lies within the array.
    pub bytes: Range<u64>,
}

/// What iterations do to one parameter.
#[derive(Clone, Debug, Default)]
pub struct Usage {
    /// The bytes that must be there first: those that may be read, and those that may or may not be written.
    pub needed: ByteRanges,
    /// The bytes that may be written. Those that are not needed surely are, unless an iteration faults.
    pub written: ByteRanges,
}

impl Usage {
    /// All bytes that may be read or written.
    pub fn touched(&self) -> ByteRanges {
        &self.needed | &self.written
    }

    /// Whether no byte is.
    pub fn is_empty(&self) -> bool {
        self.needed.is_empty() && self.written.is_empty()
    }

    /// Adds what happens meanwhile.
    pub fn include(&mut self, other: &Self) {
        self.needed |= &other.needed;
        self.written |= &other.written;
    }

    /// Adds what happens afterwards.
    pub fn append(&mut self, later: &Self) {
        self.needed |= &(&later.needed - &self.written);
        self.written |= &later.written;
    }

    /// Whether the order of the two matters.
    pub fn conflicts_with(&self, other: &Self) -> bool {
        self.written.meets(&other.needed)
            || self.written.meets(&other.written)
            || self.needed.meets(&other.written)
    }
}

/// What some iterations of a nest's outermost loop do.
#[derive(Clone, Debug, Default)]
pub struct Reach {
    /// For each parameter. A scalar's is empty.
    pub usages: Vec<Usage>,
    /// The accesses that may run.
    pub touches: Vec<Touch>,
    /// Whether a check may fail.
    pub may_fault: bool,
}

/// Works out the [`Reach`] of a *nest*: a function of pure instructions and then one parallel loop.
pub struct Reaches {
    nest: Arc<Function>,
    /// The parameters that each accessed array may be.
    targets: HashMap<Value, SmallVec<[usize; 1]>>,
}

impl Reaches {
    /// Takes each parameter for an array of its own.
    pub fn new(nest: Arc<Function>) -> Self {
        let (f, roots) = (&*nest, Roots::new(&nest));
        let mut targets = HashMap::new();
        let users =
            f.walk(f.body).filter(|&inst| f[inst].op.is_access() || matches!(f[inst].op, Op::Host(_)));
        for &array in users.flat_map(|inst| &f[inst].operands).filter(|&&operand| f.ty(operand).is_array()) {
            let may_be = |param: Value| match f.params().contains(&array) {
                true => param == array,
                false => f.ty(param).is_array() && roots.class(param) == roots.class(array),
            };
            targets
                .entry(array)
                .or_insert_with(|| (0..f.params().len()).filter(|&at| may_be(f.params()[at])).collect());
        }
        Self { nest, targets }
    }

    /// For a whole call, of any function without calls. An element that it writes and then reads counts as needed.
    pub fn of_call(&self, arguments: &[Sketch]) -> Reach {
        Walk::run(self, arguments, None).0
    }

    /// For the iterations with these indices.
    pub fn of(&self, arguments: &[Sketch], indices: Range<i128>) -> Reach {
        let (mut reach, is_ragged) = Walk::run(self, arguments, Some(indices.clone()));
        // The last chunk of a slice is often shorter than the others.
        if is_ragged && indices.end - indices.start > 1 {
            let last = indices.end - 1;
            let parts =
                [indices.start..last, last..indices.end].map(|part| Walk::run(self, arguments, Some(part)).0);
            for (at, usage) in reach.usages.iter_mut().enumerate() {
                let [most, last] = parts.each_ref().map(|part| &part.usages[at]);
                usage.needed = &usage.needed & &(&most.needed | &last.needed);
                usage.written = &usage.written & &(&most.written | &last.written);
            }
        }
        reach
    }
}
