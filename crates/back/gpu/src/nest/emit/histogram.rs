//! Private histograms: a group accumulates in its shared memory, and merges that once at its end.
//!
//! It keeps up to a copy for each lane of a warp. They are interleaved, so that lanes meet in no bank.

use super::{Arithmetic, Emitter};
use crate::nest::histograms::Histogram;
use trefoil_ir::{Binary, Inst, Op, Value};

impl Emitter<'_> {
    /// Runs `build`, at whose end all threads must arrive, with copies in the place of these arrays.
    pub(super) fn with_private(
        &mut self,
        histograms: &[Histogram],
        copy_bytes: u32,
        build: impl FnOnce(&mut Self),
    ) {
        if histograms.is_empty() {
            return build(self);
        }
        for histogram in histograms {
            let (copy, bins) =
                (self.shared(histogram.element, histogram.capacity(copy_bytes)), self.bins(histogram));
            let identity = self.identity(histogram.op, histogram.element);
            let used = self.shl(bins, self.layout.copies_shift);
            self.share_out(used, |e, at| e.put(copy, at, identity));
            self.copies.insert(self.params[histogram.param], copy);
        }
        self.barrier();
        build(self);
        self.barrier();
        histograms.iter().for_each(|histogram| self.merge_copies(histogram));
    }

    /// Gives `false`, and emits nothing, if the array has no copy.
    pub(super) fn accumulate_in_copy(&mut self, inst: Inst, op: Binary) -> bool {
        let operands = self.rewriter.values(&self.rewriter.old[inst].operands);
        let Some(&copy) = self.copies.get(&operands[0]) else { return false };
        let bin = self.narrow(operands[1]);
        let slot = self.slot(bin, self.thread);
        let operands = [copy, self.wide(slot), operands[2]];
        match self.threads {
            1 => self.update(op, operands),
            _ => drop(self.push(Op::Accumulate(op), &operands, &[])),
        }
        true
    }

    fn bins(&mut self, histogram: &Histogram) -> Value {
        let original = self.params[histogram.param];
        let length = self.op(Op::Len, &[original]);
        self.narrow(length)
    }

    fn copy_count(&mut self) -> Value {
        let one = self.literal(1u32);
        self.shl(one, self.layout.copies_shift)
    }

    /// Where a bin lies in a copy, whose number wraps around.
    fn slot(&mut self, bin: Value, copy: Value) -> Value {
        let copies = self.copy_count();
        let last = self.sub(copies, 1);
        let copy = self.and(copy, last);
        self.mul_add(bin, copies, copy)
    }

    fn merge_copies(&mut self, histogram: &Histogram) {
        let (original, op) = (self.params[histogram.param], histogram.op);
        let (array, bins, copies) = (self.copies[&original], self.bins(histogram), self.copy_count());
        let identity = self.identity(op, histogram.element);
        self.fast = histogram.is_fast;
        self.share_out(bins, |e, bin| {
            let total = e.fold(copies, &[identity], |e, copy, total| {
                // Neighbouring threads start at different copies, and so in different banks.
                let copy = e.add(copy, bin);
                let slot = e.slot(bin, copy);
                let part = e.element(array, slot);
                vec![e.binary(op, total[0], part)]
            })[0];
            let [bits, identity_bits] = [total, identity].map(|value| e.word_of(value));
            let has_changed = e.differs(bits, identity_bits);
            e.when(has_changed, |e| {
                let bin = e.wide(bin);
                e.push(Op::Accumulate(op), &[original, bin, total], &[]);
            });
        });
    }
}
