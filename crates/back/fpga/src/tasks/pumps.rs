//! Tasks that move items between a queue on the chip and a channel on the host, in batches through memory.
//!
//! A queue holds bits, so a pump takes each scalar of an item for a `u64`.

use super::{Service, wiring::open};
use crate::platform::Memory;
use std::sync::Arc;
use trefoil_ir::{Binary, Builder, ChannelOp, Compare, End, Op, Scalar, Task, Value};

/// What a pump's queue holds. That bridges the time in which it talks to the host.
pub const QUEUE_ITEMS: u64 = 512;
/// The most items in a batch that comes in.
const MAX_INLET_ITEMS: u64 = 1 << 16;
/// A batch that goes out has what comes within so many cycles: the more, the larger the last batch was.
const OUTLET_CYCLES: [u64; 2] = [64, 4096];
/// A batch takes one part in so many of the memory at most.
const MEMORY_SHARE: u64 = 32;
const WORD: Scalar = Scalar::U64;

#[derive(Clone, Copy)]
pub struct Pump {
    pub queue: u32,
    /// Of the channel, among those that the call is given.
    pub position: u64,
    /// The one that the program has.
    pub end: End,
    fields: u64,
    /// The most items in a batch.
    batch: u64,
}

impl Pump {
    pub fn new(queue: u32, position: u64, end: End, fields: usize, memory: Memory) -> Self {
        let (fields, most) =
            (fields.max(1) as u64, if end == End::Sender { OUTLET_CYCLES[1] } else { MAX_INLET_ITEMS });
        Self {
            queue,
            position,
            end,
            fields,
            batch: (memory.bytes / MEMORY_SHARE / WORD.bytes() / fields).clamp(1, most),
        }
    }

    /// Goes before the program, in a scope around it.
    pub fn start(self, b: &mut Builder) {
        open(b, self.queue, QUEUE_ITEMS);
        let region = b.region(&[], |b, _| {
            let length = b.literal(self.batch * self.fields);
            let ring = b.op(Op::Alloc(WORD), &[length]);
            b.set_name(ring, "batch");
            if self.end == End::Sender {
                self.drain(b, ring)
            } else {
                self.fill(b, ring)
            }
            Vec::new()
        });
        let name =
            format!("channel {} {}", self.position, if self.end == End::Sender { "out" } else { "in" });
        b.push(Op::Spawn(Arc::new(Task { name, instances: 1 })), &[], &[region]);
    }

    /// Goes before the program closes its end of the queue.
    pub fn close(self, b: &mut Builder) {
        self.ask(b, if self.end == End::Sender { Service::Seal } else { Service::Close }, &[], &[]);
    }

    /// Goes after the program. The caller may go on using the channel, so no item must stay behind.
    pub fn stop(self, b: &mut Builder) {
        if self.end == End::Sender {
            self.on_queue(b, ChannelOp::Close(End::Sender), &[]);
            return;
        }
        self.ask(b, Service::StopFilling, &[], &[]);
        let none = b.literal(0_u32);
        let unused = b.repeat(&[none], |b, count| {
            let has_item = self.on_queue(b, ChannelOp::Receive(Vec::new()), &[])[0];
            let more = b.cast(Scalar::U32, has_item);
            (has_item, vec![b.binary(Binary::Add, count[0], more)])
        });
        self.ask(b, Service::GiveBack, &unused, &[]);
    }

    fn fill(self, b: &mut Builder, ring: Value) {
        b.repeat(&[], |b, _| {
            let (zero, room) = (b.literal(0_u32), b.literal(self.batch as u32));
            let count = self.exchange(b, Service::Fill, ring, room, Scalar::U32);
            let has_items = b.compare_int(Compare::Ne, count, 0);
            let goes_on = b.for_range([zero, count], &[has_items], |b, nth, _| {
                let item: Vec<_> = self.places(b, nth).into_iter().map(|at| b.load(WORD, ring, at)).collect();
                self.on_queue(b, ChannelOp::Send, &item)
            });
            (goes_on[0], Vec::new())
        });
        self.on_queue(b, ChannelOp::Close(End::Sender), &[]);
    }

    fn drain(self, b: &mut Builder, ring: Value) {
        let zero = b.literal(0_u32);
        b.repeat(&[zero], |b, last_count| {
            let cycles = b.binary_int(Binary::Shl, last_count[0], 2);
            let cycles = b.binary_int(Binary::Add, cycles, OUTLET_CYCLES[0].into());
            let cycles = b.binary_int(Binary::Min, cycles, self.batch.into());
            let count = b.for_range([zero, cycles], &[zero], |b, cycle, count| {
                let operands = [b.literal(self.queue), b.compare_int(Compare::Eq, cycle, 0)];
                let types = [vec![Scalar::Bool], vec![WORD; self.fields as usize]].concat();
                let polled = Service::Poll.call(b, Some(End::Receiver), &operands, &types);
                let keep = |b: &mut Builder| {
                    self.places(b, count[0])
                        .into_iter()
                        .zip(&polled[1..])
                        .for_each(|(at, &field)| b.store(ring, at, field));
                    Vec::new()
                };
                b.if_else(polled[0], keep, |_| Vec::new());
                let more = b.cast(Scalar::U32, polled[0]);
                vec![b.binary(Binary::Add, count[0], more)]
            })[0];
            let (is_open, has_items) = (
                self.exchange(b, Service::Drain, ring, count, Scalar::Bool),
                b.compare_int(Compare::Ne, count, 0),
            );
            (b.binary(Binary::And, is_open, has_items), vec![count])
        });
        self.on_queue(b, ChannelOp::Close(End::Receiver), &[]);
        self.ask(b, Service::EndDraining, &[], &[]);
    }

    /// The indices of an item's scalars in the ring.
    fn places(self, b: &mut Builder, nth: Value) -> Vec<Value> {
        let nth = b.cast(Scalar::U64, nth);
        let first = b.binary_int(Binary::Mul, nth, self.fields.into());
        (0..self.fields).map(|field| b.binary_int(Binary::Add, first, field.into())).collect()
    }

    /// Lends the host the start of the ring, with room for so many items.
    fn exchange(self, b: &mut Builder, service: Service, ring: Value, items: Value, result: Scalar) -> Value {
        let items = b.cast(Scalar::U64, items);
        let bytes = b.binary_int(Binary::Mul, items, (self.fields * WORD.bytes()).into());
        let operands = [ring, b.literal(0_u64), bytes, b.literal(self.fields)];
        self.ask(b, service, &operands, &[result])[0]
    }

    fn ask(self, b: &mut Builder, service: Service, operands: &[Value], results: &[Scalar]) -> Vec<Value> {
        let operands = [&[b.literal(self.position as u32)], operands].concat();
        service.call(b, Some(self.end), &operands, results).to_vec()
    }

    fn on_queue(self, b: &mut Builder, op: ChannelOp, operands: &[Value]) -> Vec<Value> {
        let operands = [&[b.literal(self.queue)], operands].concat();
        b.push(op.into(), &operands, &[]).to_vec()
    }
}
