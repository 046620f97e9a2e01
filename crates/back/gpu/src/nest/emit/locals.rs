//! The arrays that an iteration allocates. Small ones are the thread's own, and large ones lie in its
//! part of the launch's scratch array.

use super::{Arithmetic, Emitter};
use crate::nest::body::{Body, local_bytes};
use std::collections::HashMap;
use trefoil_ir::{Inst, Op, Scalar, Value};

#[derive(Default)]
pub struct Locals {
    /// By the value that stands for the array in the kernel.
    arrays: HashMap<Value, Local>,
    /// The bytes of the thread's scratch that the iteration has taken, if it uses scratch.
    scratch_taken: Option<u64>,
}

#[derive(Clone, Copy)]
struct Local {
    length: u64,
    /// If so, the value is its first byte there.
    is_in_scratch: bool,
}

impl Emitter<'_> {
    /// Comes before each iteration.
    pub(super) fn place_locals(&mut self, body: &Body) {
        self.locals.scratch_taken = (body.scratch_bytes > 0).then_some(0);
    }

    pub(super) fn lower_alloc(&mut self, inst: Inst) {
        let old = self.rewriter.old;
        let (data, element) = (&old[inst], old.scalar(old[inst].results[0]));
        let length = old.constant(data.operands[0]).expect("its length is a constant").bits();
        let bytes = local_bytes(old, data);
        let value = if let Some(taken) = self.locals.scratch_taken {
            self.locals.scratch_taken = Some(taken + bytes);
            let worker = self.worker();
            let worker = self.wide(worker);
            let first_byte = self.mul_add(worker, self.layout.scratch_bytes, taken);
            let first_word = self.div(first_byte, Scalar::U64.bytes());
            self.clear(self.scratch, first_word, bytes / Scalar::U64.bytes());
            first_byte
        } else {
            let (array, first) = (self.private(element, length), self.literal(0u64));
            self.clear(array, first, length);
            array
        };
        let is_in_scratch = self.locals.scratch_taken.is_some();
        self.locals.arrays.insert(value, Local { length, is_in_scratch });
        self.rewriter.bind(data.results[0], value);
    }

    fn clear(&mut self, array: Value, first: Value, length: u64) {
        let ty = self.scalar(array);
        let (zero, length) = (self.int(ty, 0), self.literal(length));
        self.times(length, |e, at| {
            let index = e.add(first, at);
            e.store(array, index, zero);
        });
    }

    pub(super) fn lower_len(&mut self, inst: Inst) {
        let data = &self.rewriter.old[inst];
        let array = self.rewriter.value(data.operands[0]);
        let length = match self.locals.arrays.get(&array) {
            Some(&Local { length, .. }) => self.literal(length),
            None => self.op(Op::Len, &[array]),
        };
        self.rewriter.bind(data.results[0], length);
    }

    pub(super) fn lower_access(&mut self, inst: Inst) {
        let old = self.rewriter.old;
        let (data, ty) = (&old[inst], old.accessed_type(&old[inst]));
        let mut operands = self.rewriter.values(&data.operands);
        let local = self.locals.arrays.get(&operands[0]).copied();
        if local.is_some_and(|local| local.is_in_scratch) {
            let first = self.div(operands[0], ty.bytes());
            (operands[0], operands[1]) = (self.scratch, self.add(first, operands[1]));
        }
        match data.op {
            Op::Accumulate(op) if local.is_some() => self.update(op, [0, 1, 2].map(|at| operands[at])),
            _ => {
                let results = self.push(data.op.clone(), &operands, &[]);
                self.rewriter.bind_all(&data.results, &results);
            }
        }
    }

    /// An `Accumulate` into an element that no other thread touches.
    pub(super) fn update(&mut self, op: trefoil_ir::Binary, [array, index, term]: [Value; 3]) {
        let ty = self.scalar(term);
        let element = self.load(ty, array, index);
        let combined = self.binary(op, element, term);
        self.store(array, index, combined);
    }
}
