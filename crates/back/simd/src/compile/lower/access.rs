//! Loads and stores.

use super::{Area, Lowering, Number, ZERO};
use crate::isa::{Action, Opcode, Operand, Reach};
use trefoil_ir::{Binary, InstData, Op, Scalar};

/// Where an access goes: to the sum of two words.
#[derive(Clone, Copy)]
struct Place {
    parts: [Operand; 2],
    /// Nothing, for the elements' private memory, whose addresses count words.
    reach: Option<Reach>,
    area: Area,
}

impl Lowering<'_> {
    fn place(&mut self, access: &InstData, is_store: bool) -> Place {
        let ([array, index], ty) = ([0, 1].map(|at| access.operands[at]), self.f.accessed_type(access));
        let (is_private, area) = (self.arrays.is_private(array), Area::Arrays(self.roots.class(array)));
        let reach = match self.gang.shapes.access_stride(access) {
            Some(0) if !(is_store && self.gang.is_parallel) => Reach::Sequencer,
            Some(1) if ty.bytes() <= 4 => Reach::Row,
            _ => Reach::Elements,
        };
        let [base, index] = [array, index]
            .map(|value| if reach == Reach::Elements { self.all(value) } else { self.first(value) }.low);
        let size = if is_private { crate::assembly::words(ty) as u32 } else { ty.bytes() as u32 };
        Place {
            parts: [self.code.op(Opcode::Mul, index, size), base],
            reach: (!is_private).then_some(reach),
            area,
        }
    }

    /// The place of each word of a value.
    fn word_places(&mut self, ty: Scalar, place: Place) -> Vec<[Operand; 2]> {
        let ([offset, base], step) = (place.parts, if place.reach.is_some() { 4 } else { 1 });
        let word = |nth: usize| match (offset, self.code.op(Opcode::Add, base, nth as u32 * step)) {
            (offset @ Operand::Reg(_), base) => [offset, base],
            (offset, base @ Operand::Reg(_)) => [base, offset],
            (offset, base) => [ZERO, self.code.op(Opcode::Add, base, offset)],
        };
        (0..crate::assembly::words(ty)).map(word).collect()
    }

    fn read_place(&mut self, ty: Scalar, place: Place) -> Number {
        let op = place
            .reach
            .map_or(Opcode::Get, |reach| Opcode::transfer(Action::Load(ty.bytes().min(4).ilog2()), reach));
        let (mask, is_vector) =
            (if op.takes_mask() { self.gang.mask } else { ZERO }, place.reach != Some(Reach::Sequencer));
        let places = self.word_places(ty, place).into_iter();
        let words =
            Vec::from_iter(places.map(|[a, b]| self.code.fetch(op, is_vector, [a, b, mask], place.area)));
        match (ty, &words[..]) {
            (_, &[low, high]) => Number { ty, low, high },
            (Scalar::Bool, _) => Number::truth(self.code.op(Opcode::Ne, words[0], ZERO)),
            _ if ty.is_signed() => self.code.wrapped(ty, words[0]),
            _ => Number::word(ty, words[0]),
        }
    }

    fn write_place(&mut self, place: Place, value: Number) {
        let op = place.reach.map_or(Opcode::PutEach, |reach| {
            Opcode::transfer(Action::Store(value.ty.bytes().min(4).ilog2()), reach)
        });
        let mask = if op.takes_mask() { self.gang.mask } else { ZERO };
        for ([a, b], word) in self.word_places(value.ty, place).into_iter().zip(value.words()) {
            let address = self.code.op(Opcode::Add, a, b);
            self.code.effect(op, [word, address, mask], place.area);
        }
    }

    /// By the sequencer.
    pub(super) fn load_at(&mut self, ty: Scalar, address: Operand, area: Area) -> Number {
        self.read_place(ty, Place { parts: [ZERO, address], reach: Some(Reach::Sequencer), area })
    }

    pub(super) fn store_at(&mut self, address: Operand, value: Number, area: Area) {
        self.write_place(Place { parts: [ZERO, address], reach: Some(Reach::Sequencer), area }, value);
    }

    pub(super) fn load(&mut self, inst: &InstData) {
        let place = self.place(inst, false);
        let loaded = self.read_place(self.f.accessed_type(inst), place);
        self.bind(inst.results[0], loaded);
    }

    pub(super) fn store(&mut self, inst: &InstData) {
        let place = self.place(inst, true);
        self.write_place(place, self.all(inst.operands[2]));
    }

    pub(super) fn accumulate(&mut self, op: Binary, inst: &InstData) {
        let (place, term) = (self.place(inst, true), self.all(inst.operands[2]));
        let update = |this: &mut Self, place: Place, term: Number| {
            let old = this.read_place(term.ty, place);
            let new = this.code.compute(&Op::Binary(op), &[old, term]);
            this.write_place(place, new);
        };
        // Only these may meet at one place.
        if place.reach != Some(Reach::Elements) {
            return update(self, place, term);
        }
        let address = Number::word(Scalar::U32, self.code.op(Opcode::Add, place.parts[0], place.parts[1]));
        self.each_element(self.gang.mask, &[address, term], |this, own| {
            update(this, Place { parts: [ZERO, own[0].low], reach: Some(Reach::Sequencer), ..place }, own[1]);
        });
    }
}
