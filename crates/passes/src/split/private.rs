//! Private histograms: a part accumulates into a copy of its own, and merges it once at its end.

use super::{kernel::Kernel, parts::Parts};
use crate::analysis::histograms;
use trefoil_ir::{Binary, Builder, Compare, Inst, Op, Scalar, Value};

/// The longest array that is copied, in bytes.
const MAX_BYTES: u64 = 1 << 20;

/// A copy pays if the part does this many operations for each element, to clear and merge it.
const WORK_PER_ELEMENT: f64 = 64.0;

/// One array's copy. Whether it is used is settled as the program runs.
pub(super) struct PrivateCopy {
    /// The array in the old function. All else is about the kernel.
    pub original: Value,
    op: Binary,
    shared: Value,
    private: Value,
    /// Zero if the copy is not used.
    length: Value,
    pub is_used: Value,
}

impl PrivateCopy {
    /// Makes a copy, full of the identity, of each array that the loop only accumulates into.
    pub fn start_all(kernel: &mut Kernel, parallel: Inst, parts: &Parts) -> Vec<Self> {
        let histograms = histograms(kernel.rewriter.old, kernel.roots, parallel);
        let envelope = &mut kernel.envelope.new;
        let share = envelope.binary_int(Binary::Div, parts.spare_bytes, histograms.len().max(1) as i128);
        let room = envelope.binary_int(Binary::Min, share, MAX_BYTES.into());
        histograms.into_iter().map(|(array, op)| Self::start(kernel, array, op, parts, room)).collect()
    }

    fn start(kernel: &mut Kernel, original: Value, op: Binary, parts: &Parts, room: Value) -> Self {
        let ty = kernel.rewriter.old.scalar(original);
        let (array, envelope) = (kernel.envelope.value(original), &mut kernel.envelope.new);
        let length = envelope.op(Op::Len, &[array]);
        let (elements, price) = (envelope.cast(Scalar::F64, length), envelope.literal(WORK_PER_ELEMENT));
        let cost = envelope.binary(Binary::Mul, elements, price);
        let is_cheap = envelope.compare(Compare::Le, cost, parts.work);
        let longest = envelope.binary_int(Binary::Div, room, ty.bytes().into());
        let is_small = envelope.compare(Compare::Le, length, longest);
        let pays = envelope.binary(Binary::And, is_cheap, is_small);
        let zero = envelope.literal(0u64);
        let length = envelope.select(pays, length, zero);

        let length = kernel.take(length, false);
        let (shared, new) = (kernel.rewriter.value(original), &mut kernel.rewriter.new);
        let (zero, identity) = (new.literal(0u64), new.identity(op, ty));
        let private = new.op(Op::Alloc(ty), &[length]);
        if new.constant(identity).is_some_and(|identity| identity.bits() != 0) {
            new.for_range([zero, length], &[], |new, index, _| {
                new.store(private, index, identity);
                Vec::new()
            });
        }
        Self { original, op, shared, private, length, is_used: new.compare_int(Compare::Ne, length, 0) }
    }

    pub fn accumulate(&self, new: &mut Builder, index: Value, value: Value) {
        let into = |array| {
            move |new: &mut Builder| new.push(Op::Accumulate(self.op), &[array, index, value], &[]).to_vec()
        };
        new.if_else(self.is_used, into(self.private), into(self.shared));
    }

    pub fn merge(&self, new: &mut Builder) {
        let (ty, zero) = (new.scalar(self.private), new.literal(0u64));
        let identity = new.identity(self.op, ty);
        new.for_range([zero, self.length], &[], |new, index, _| {
            let value = new.load(ty, self.private, index);
            let [bits, untouched] = [value, identity].map(|value| match ty.is_float() {
                true => new.op(Op::Bitcast(ty.unsigned()), &[value]),
                false => value,
            });
            let is_touched = new.compare(Compare::Ne, bits, untouched);
            let add = |new: &mut Builder| {
                new.push(Op::Accumulate(self.op), &[self.shared, index, value], &[]).to_vec()
            };
            new.if_else(is_touched, add, |_| Vec::new()).to_vec()
        });
    }
}
