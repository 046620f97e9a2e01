//! Writes what is known about a launch into the function, as masks that change no value.
//!
//! Every later pass then finds those bounds in its ranges.

use super::SHORT_BYTES;
use trefoil_ir::{Binary, Function, Inst, Op, Rewrite, Rewriter, Scalar, Value};
use trefoil_runtime::Kernel;

/// The most groups and the most threads of one launch.
const MAX_GROUPS: u64 = 1 << 30;
const MAX_THREADS: u64 = 1 << 31;

/// The bits that the numbers of the group and of the thread may have.
fn masks(threads: u32) -> [i128; Kernel::NUMBERS] {
    let threads = u64::from(threads);
    [MAX_GROUPS.min(MAX_THREADS / threads), threads].map(|count| i128::from(count.next_power_of_two()) - 1)
}

/// Masks the numbers, and the lengths of short arrays. The function must be simplified.
pub fn state(f: &Function, threads: u32, short_arrays: bool) -> Function {
    let mut stater = Stater { rewriter: Rewriter::new(f), short_arrays, ends: Vec::new() };
    for (&param, mask) in f.params().iter().zip(masks(threads)) {
        let number = stater.rewriter.value(param);
        let masked = stater.rewriter.new.binary_int(Binary::And, number, mask);
        stater.rewriter.bind(param, masked);
    }
    stater.run()
}

struct Stater<'a> {
    rewriter: Rewriter<'a>,
    short_arrays: bool,
    /// Where the enclosing loops of unsigned indices end. None of these is zero while its loop runs.
    ends: Vec<Value>,
}

impl<'a> Rewrite<'a> for Stater<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.rewriter
    }

    fn inst(&mut self, inst: Inst) {
        let old = self.rewriter.old;
        let data = &old[inst];
        match data.op {
            Op::Len if self.short_arrays => {
                let array = self.rewriter.value(data.operands[0]);
                let b = &mut self.rewriter.new;
                let length = b.op(Op::Len, &[array]);
                let short = b.cast(Scalar::U32, length);
                let short =
                    b.binary_int(Binary::And, short, (SHORT_BYTES / b.scalar(array).bytes() - 1).into());
                let length = b.cast(Scalar::U64, short);
                self.rewriter.bind(data.results[0], length);
            }
            Op::For if !old.scalar(data.operands[1]).is_signed() => {
                self.ends.push(data.operands[1]);
                self.copy(inst);
                self.ends.pop();
            }
            Op::Binary(op @ (Binary::And | Binary::Min)) => {
                let [a, b] = [0, 1].map(|at| self.without_wrapping(data.operands[at]));
                let result = self.rewriter.new.binary(op, a, b);
                self.rewriter.bind(data.results[0], result);
            }
            _ => self.copy(inst),
        }
    }
}

impl Stater<'_> {
    /// Inside a loop up to `n`, `n - 1` is `min(n - 1, n)`, which has the bounds of `n`.
    fn without_wrapping(&mut self, value: Value) -> Value {
        let (old, new) = (self.rewriter.old, self.rewriter.value(value));
        match old.expression(value) {
            Some((Op::Binary(Binary::Add), &[end, addend]))
                if self.ends.contains(&end)
                    && old.int_constant(addend) == Some(old.scalar(end).max_int()) =>
            {
                let end = self.rewriter.value(end);
                self.rewriter.new.binary(Binary::Min, new, end)
            }
            _ => new,
        }
    }
}

/// Removes the masks from the numbers again, where they would cost an instruction.
pub fn forget(f: &Function, threads: u32) -> Function {
    Forgetter { rewriter: Rewriter::new(f), masks: masks(threads) }.run()
}

struct Forgetter<'a> {
    rewriter: Rewriter<'a>,
    masks: [i128; Kernel::NUMBERS],
}

impl<'a> Rewrite<'a> for Forgetter<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.rewriter
    }

    fn inst(&mut self, inst: Inst) {
        let old = self.rewriter.old;
        let data = &old[inst];
        let is_idle = |(&number, mask): (&Value, i128)| {
            data.operands[0] == number && old.int_constant(data.operands[1]).is_some_and(|m| m & mask == mask)
        };
        if data.op != Op::Binary(Binary::And) || !old.params().iter().zip(self.masks).any(is_idle) {
            return self.copy(inst);
        }
        let number = self.rewriter.value(data.operands[0]);
        self.rewriter.bind(data.results[0], number);
    }
}
