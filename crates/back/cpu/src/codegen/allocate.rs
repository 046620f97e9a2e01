//! Local and temporary arrays.
//!
//! In a gang, the lanes' copies of a local array are interleaved element by element. So when all
//! lanes use one index, they load a whole vector.

use super::{
    access::Addresses,
    function::{Lowering, Service},
    gang::MAX_LANES,
    register::{Reg, Ty},
};
use std::collections::{HashMap, HashSet};
use trefoil_ir::{Function, Inst, Op, Region, Scalar, Value};
use trefoil_passes::analysis::Roots;

/// The most that one function's arrays, and its reductions, take of a thread's stack.
const STACK_BYTES: u64 = 64 << 10;
pub const REDUCTION_STACK_BYTES: u64 = 24 << 10;

/// The allocations that live on the stack, with their size and, once it is made, their address.
pub struct StackArrays(HashMap<Inst, (u64, Option<Reg>)>);

impl StackArrays {
    /// An array that meets no other cannot outlive the next run of its allocation, so they share a place.
    /// One that a task gets may.
    pub fn new(f: &Function, roots: &Roots) -> Self {
        let (mut arrays, mut room) = (HashMap::new(), STACK_BYTES);
        let starts = f.walk(f.body).filter(|&inst| matches!(f[inst].op, Op::Start(_)));
        let lent: HashSet<Value> = starts.flat_map(|inst| f[inst].operands.clone()).collect();
        let is_private = |array: Value| roots.is_alone(array) && !lent.contains(&array);
        for inst in f.walk(f.body) {
            let mut owners = f.ancestors(f[inst].parent).filter_map(|region| f[region].owner);
            let Some(bytes) = constant_bytes(f, inst).filter(|_| is_private(f[inst].results[0])) else {
                continue;
            };
            let parallel = owners.find(|&owner| f[owner].op.is_parallel());
            let has_lanes =
                parallel.is_some_and(|parallel| !f.contains(f[parallel].regions[0], Op::is_parallel));
            let lanes = if has_lanes { MAX_LANES } else { 1 };
            let bytes = bytes.saturating_mul(lanes.into());
            if let Some(rest) = room.checked_sub(bytes) {
                room = rest;
                arrays.insert(inst, (bytes, None));
            }
        }
        Self(arrays)
    }
}

/// The size of an allocation of constant length.
pub fn constant_bytes(f: &Function, inst: Inst) -> Option<u64> {
    let Op::Alloc(element) = f[inst].op else { return None };
    Some(f.constant(f[inst].operands[0])?.bits().saturating_mul(element.bytes()))
}

impl Lowering<'_> {
    pub fn allocate(&mut self, inst: Inst) {
        let (array, length) = (self.f[inst].results[0], self.scalar(self.f[inst].operands[0]));
        let size = Reg::word(self.f.scalar(array).bytes() * u64::from(self.gang.lanes()));
        let address = if let Some((bytes, address)) = self.stack_arrays.0.get_mut(&inst) {
            let address = *address.get_or_insert_with(|| self.out.stack(Ty::int(8), *bytes));
            let arguments =
                [address, Reg::zero(Ty::int(8)), self.out.binary("mul", length, size), Reg::truth(false)];
            let call = self.out.declare(&"void", "memset", &[Ty::POINTER, Ty::WORD], &arguments);
            self.out.effect(format_args!("{call}"));
            address
        } else {
            self.on_heap(length, size)
        };
        self.values.insert(array, [address][..].into());
    }

    fn on_heap(&mut self, length: Reg, size: Reg) -> Reg {
        let address = self.ask(Service::Allocate, Ty::POINTER, &[length, size]);
        let has_failed = self.out.compare("eq", address, Reg::zero(Ty::POINTER));
        self.out.jump_if(has_failed, self.stop);
        address
    }

    /// Room for a reduction's state. If the stack has no more, `mark` says what to release later.
    pub fn reduction_space(&mut self, ty: Scalar, length: u64, mark: &mut Option<Reg>) -> Reg {
        if let Some(rest) = self.reduction_room.checked_sub((length * ty.bytes()).next_multiple_of(64)) {
            self.reduction_room = rest;
            return self.out.stack(ty.into(), length);
        }
        mark.get_or_insert_with(|| self.ask(Service::Mark, Ty::WORD, &[]));
        self.on_heap(Reg::word(length), Reg::word(ty.bytes()))
    }

    /// Before a loop: how much is allocated, if its body allocates more.
    pub fn mark(&mut self, body: Region) -> Option<Reg> {
        let is_on_heap =
            |inst: Inst| matches!(self.f[inst].op, Op::Alloc(_)) && !self.stack_arrays.0.contains_key(&inst);
        self.f.walk(body).any(is_on_heap).then(|| self.ask(Service::Mark, Ty::WORD, &[]))
    }

    /// After a trip: frees what the loop has allocated, except what it carries on.
    pub fn release(&mut self, mark: Option<Reg>, carried: &[Value]) {
        let Some(mark) = mark else { return };
        let arrays = carried.iter().filter(|&&value| self.f.ty(value).is_array());
        let kept: Vec<Reg> = arrays.filter_map(|&array| self.uniform(array)).collect();
        let arguments = [mark, self.words(&kept), Reg::word(kept.len())];
        self.tell(Service::Release, &arguments);
    }

    pub fn is_interleaved(&self, array: Value) -> bool {
        self.uniform(array).is_none() && matches!(self.f.expression(array), Some((Op::Alloc(_), _)))
    }

    /// An access may be narrower than the elements, which are what is interleaved.
    pub fn interleaved_addresses(&mut self, array: Value, index: Value, ty: Scalar) -> Addresses {
        let (base, per_element) = (self.scalar(array), self.f.scalar(array).bytes() / ty.bytes());
        let first_lane = |this: &mut Self, index: Reg| {
            let within = this.out.binary_bits("and", index, per_element - 1);
            let element = this.out.binary("sub", index, within);
            let row = this.out.binary_bits("mul", element, this.gang.lanes().into());
            this.out.binary("add", row, within)
        };
        if let Some(index) = self.uniform(index) {
            let first = first_lane(self, index);
            return Addresses::Strided(self.out.offset(ty.into(), base, first), per_element as i64);
        }
        let (indices, lanes) = (self.vectors(index), self.spread(Reg::word(0), per_element as i64));
        let part = |(index, lane): (Reg, Reg)| {
            let first = first_lane(self, index);
            let own = self.out.binary("add", first, lane);
            self.out.offset(ty.into(), base, own)
        };
        Addresses::Scattered(indices.into_iter().zip(lanes).map(part).collect())
    }
}
