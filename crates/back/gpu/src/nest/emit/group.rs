//! How the threads of a group pass values to each other. All of them must come to these.

use super::{Arithmetic, Emitter};
use trefoil_ir::{Builder, Scalar, ThreadOp, Value};

const WARP: u64 = ThreadOp::WARP as u64;

/// How many values of each warp the mailbox holds at a time.
const MAILBOX_VALUES: usize = 32;

/// The shared memory that schedules must leave for the mailbox.
pub const MAILBOX_BYTES: u64 = MAILBOX_VALUES as u64 * 8 * Scalar::U64.bytes();

impl Emitter<'_> {
    /// Merges the states of all threads by the tree that pairs neighbours, and gives each the result.
    pub fn across_group(
        &mut self,
        mut state: Vec<Value>,
        merge: impl Fn(&mut Builder, &[Value], &[Value]) -> Vec<Value>,
    ) -> Vec<Value> {
        let threads = u64::from(self.threads);
        let butterfly = |b: &mut Builder, state: Vec<Value>, width: u64| {
            (0..width.ilog2()).fold(state, |state, bit| {
                let exchange = |&value: &Value| b.op(ThreadOp::Exchange(1 << bit).into(), &[value]);
                let other: Vec<Value> = state.iter().map(exchange).collect();
                merge(b, &state, &other)
            })
        };
        state = butterfly(self, state, threads.min(WARP));
        if threads > WARP {
            let (thread, warps) = (self.thread, threads / WARP);
            let [lane, own_warp, warp] =
                [self.rem(thread, WARP), self.div(thread, WARP), self.rem(thread, warps)];
            let sends = self.equals(lane, 0);
            state = self.pass(&state, sends, [own_warp, warp]);
            state = butterfly(self, state, warps);
        }
        state
    }

    /// Gives every thread the values of thread 0.
    pub fn broadcast(&mut self, values: &[Value]) -> Vec<Value> {
        let (is_leader, zero) = (self.is_leader(), self.literal(0u32));
        self.pass(values, is_leader, [zero; 2])
    }

    pub fn is_leader(&mut self) -> Value {
        self.equals(self.thread, 0)
    }

    /// The threads that send put their values in the slot `to`, and all take those in the slot `from`.
    fn pass(&mut self, values: &[Value], sends: Value, [to, from]: [Value; 2]) -> Vec<Value> {
        let slots = u64::from(self.threads).div_ceil(WARP);
        let mut received = Vec::new();
        for values in values.chunks(MAILBOX_VALUES) {
            let mailbox =
                self.mailbox.unwrap_or_else(|| self.shared(Scalar::U64, MAILBOX_VALUES as u64 * slots));
            self.mailbox = Some(mailbox);
            self.when(sends, |e| {
                for (&value, row) in values.iter().zip(0..) {
                    let (index, word) = (e.add(to, row * slots), e.word_of(value));
                    e.put(mailbox, index, word);
                }
            });
            self.barrier();
            for (&value, row) in values.iter().zip(0..) {
                let (ty, index) = (self.scalar(value), self.add(from, row * slots));
                let word = self.element(mailbox, index);
                received.push(self.value_of(ty, word));
            }
            self.barrier();
        }
        received
    }
}
