//! Updates of elements that other iterations update too. Lanes that may meet take turns, and threads use atomics.

use super::{
    access::Addresses,
    arithmetic::Operands,
    function::Lowering,
    gang::Spilled,
    register::{Reg, Ty},
    writer::AliasClass,
};
use trefoil_ir::{Binary, InstData, Op, Scalar};

impl Lowering<'_> {
    pub fn accumulate(&mut self, op: Binary, inst: &InstData) {
        self.flush_stores_before(inst);
        let (array, ty) = (inst.operands[0], self.f.accessed_type(inst));
        let is_own = matches!(self.f.expression(array), Some((Op::Alloc(_), _)));
        let is_shared = self.is_shared.filter(|_| !is_own);
        let (addresses, class, after) = (self.addresses(inst), self.alias_class(array), self.out.block());
        // Neighbouring lanes have neighbouring elements, so only other threads could get in their way.
        if let (&Addresses::Strided(first, 1), None) = (&addresses, &self.gang.mask) {
            let shared = is_shared.map(|is_shared| {
                let is_alone = self.out.not(is_shared);
                self.out.when(is_alone)
            });
            for (terms, part) in self.vectors(inst.operands[2]).into_iter().zip(0..) {
                let address = self.lane_address(first, 1, terms.ty, part * self.gang.width);
                self.update(op, ty, address, terms, class);
            }
            let Some(shared) = shared else { return };
            self.out.jump(after);
            self.out.start(shared);
        }
        let mut operands = self.spill(&inst.operands[2..]);
        operands.push(match addresses {
            Addresses::Strided(first, 0) => Spilled::Linear { first, stride: 0 },
            addresses => {
                let pointers = self.pointers(addresses, ty);
                self.spill_vectors(1, &pointers)
            }
        });
        let mask = self.active();
        self.each_lane(&mask, |this, lane| {
            let &[value, address] = &this.pick(&operands, lane)[..] else { unreachable!("there are two") };
            let after = this.out.block();
            if let Some(is_shared) = is_shared {
                let alone = this.out.when(is_shared);
                this.update_atomically(op, ty, address, value);
                this.out.jump(after);
                this.out.start(alone);
            }
            this.update(op, ty, address, value, class);
            this.out.enter(after);
        });
        self.out.enter(after);
    }

    /// Combines what is at an address with a scalar or a vector.
    pub fn update(&mut self, op: Binary, ty: Scalar, address: Reg, value: Reg, class: AliasClass) {
        let old = self.out.load(value.ty, address, class);
        let new = self.out.arithmetic(op, Operands::of_type(ty), old, value);
        self.out.store(new, address, class);
    }

    fn update_atomically(&mut self, op: Binary, ty: Scalar, address: Reg, value: Reg) {
        let (out, bytes) = (&mut self.out, ty.bytes());
        if op == Binary::Add && ty.is_int() {
            out.value(value.ty, format_args!("atomicrmw add {address}, {value} monotonic"));
            return;
        }
        let (bits, after) = (Ty::int(8 * bytes as u32), out.block());
        let head = out.loop_head();
        let seen = out.value(bits, format_args!("load atomic {bits}, {address} monotonic, align {bytes}"));
        let old = out.convert("bitcast", seen, value.ty.in_memory());
        let old = out.decode(old, value.ty);
        let new = out.arithmetic(op, Operands::of_type(ty), old, value);
        let new = out.encode(new);
        let new = out.convert("bitcast", new, bits);
        let is_unchanged = out.compare("eq", new, seen);
        out.jump_if(is_unchanged, after);
        let outcome =
            out.value(bits, format_args!("cmpxchg weak {address}, {seen}, {new} monotonic monotonic"));
        let is_done = out.value(Ty::BOOL, format_args!("extractvalue {{{bits}, i1}} {}, 1", outcome.name));
        out.jump_unless(is_done, head);
        out.enter(after);
    }
}
