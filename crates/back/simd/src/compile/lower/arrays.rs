//! Tables, and the arrays that a function makes.
//!
//! Small ones of a parallel loop are in the elements' private memory. Others of a constant length are part of the program's
//! data, and the host makes the rest.

use super::{Area, LANE, Lowering, Number, ZERO};
use crate::{
    assembly::{Datum, Message, words},
    isa::{Label, Opcode, Operand, PRIVATE_WORDS},
};
use foldhash::{HashMap, HashSet};
use std::sync::Arc;
use trefoil_ir::{Function, Inst, Op, Scalar, Table, Value};
use trefoil_passes::analysis::Roots;

/// Arrays leave the rest of the private memory to spills.
const PRIVATE_LIMIT: u64 = PRIVATE_WORDS as u64 * 3 / 4;
/// A larger array of sequential code takes memory only once it is made.
const MAX_FIXED_BYTES: u64 = 16 << 10;

pub struct Arrays {
    /// Each with its first word.
    private: HashMap<Value, u32>,
    pub private_words: u32,
    tables: HashMap<Arc<Table>, Label>,
}

impl Arrays {
    /// The first `reserved` words of the private memory have another use.
    pub fn new(f: &Function, roots: &Roots, reserved: u32) -> Self {
        let insts = |region| f.walk(region).map(|inst| &f[inst]);
        let is_viewed = |inst: &&trefoil_ir::InstData| {
            inst.op.is_access() && f.accessed_type(inst) != f.scalar(inst.operands[0])
        };
        let viewed = HashSet::from_iter(insts(f.body).filter(is_viewed).map(|access| access.operands[0]));
        let mut arrays =
            Self { private: HashMap::default(), private_words: reserved, tables: HashMap::default() };
        for parallel in insts(f.body).filter(|inst| inst.op.is_parallel()) {
            let mut end = reserved;
            for (inst, &array) in
                insts(parallel.regions[0]).filter_map(|inst| Some(inst).zip(inst.results.first()))
            {
                if let Op::Alloc(ty) = inst.op
                    && let Some(size) = f
                        .constant(inst.operands[0])
                        .map(|length| length.bits().saturating_mul(words(ty) as u64))
                    && size.saturating_add(end.into()) <= PRIVATE_LIMIT
                    && roots.is_alone(array)
                    && !viewed.contains(&array)
                {
                    arrays.private.insert(array, end);
                    end += size as u32;
                }
            }
            arrays.private_words = arrays.private_words.max(end);
        }
        arrays
    }

    pub fn is_private(&self, array: Value) -> bool {
        self.private.contains_key(&array)
    }
}

fn array_at(address: Operand, length: Operand) -> Number {
    Number { ty: Scalar::U64, low: address, high: length }
}

impl Lowering<'_> {
    pub(super) fn table(&mut self, array: Value, table: &Arc<Table>) {
        let label = *self.arrays.tables.entry(table.clone()).or_insert_with(|| {
            let label = self.code.label(self.f[array].name.as_deref().unwrap_or("table"));
            // As integers, so that the text keeps every bit.
            self.code.define(label, Datum::Bytes(table.element.unsigned(), table.bytes.clone()));
            label
        });
        self.bind(
            array,
            array_at(label.into(), ((table.bytes.len() as u64 / table.element.bytes()) as u32).into()),
        );
    }

    pub(super) fn allocate(&mut self, inst: Inst) {
        let (f, array, length) = (self.f, self.f[inst].results[0], self.first(self.f[inst].operands[0]));
        let bytes = f
            .constant(f[inst].operands[0])
            .map(|length| length.bits().saturating_mul(f.scalar(array).bytes()));
        let rivals = Vec::from_iter(self.roots.rivals(f, inst).into_iter().map(|rival| self.all(rival).low));
        let address = match (self.arrays.private.get(&array), bytes) {
            (Some(&first), Some(bytes)) => {
                let size = (bytes / f.scalar(array).bytes()) as u32 * words(f.scalar(array)) as u32;
                for word in first..first + size {
                    self.code.effect(
                        Opcode::PutEach,
                        [ZERO, word.into(), self.gang.mask],
                        Area::Arrays(array),
                    );
                }
                first.into()
            }
            (_, Some(bytes)) if self.gang.is_parallel || bytes <= MAX_FIXED_BYTES => {
                self.in_data(inst, bytes, &rivals)
            }
            _ => {
                let request = Message::Allocate(f.scalar(array), rivals.len() as u32);
                self.ask("allocate", request, [length.low, length.high].into_iter().chain(rivals))
            }
        };
        self.bind(array, array_at(address, length.low));
    }

    /// It has a place more than there are rivals, which may hold the arrays of earlier trips.
    fn in_data(&mut self, inst: Inst, bytes: u64, rivals: &[Operand]) -> Operand {
        let (f, array, elements) = (self.f, self.f[inst].results[0], self.target.config.elements);
        let (size, owners) =
            (bytes.clamp(1, 1 << 32).next_multiple_of(8), if self.gang.is_parallel { elements } else { 1 });
        let (label, all_places) =
            (self.code.label(f[array].name.as_deref().unwrap_or("array")), size * (rivals.len() as u64 + 1));
        self.code.define(label, Datum::Zeros(all_places.saturating_mul(owners.into())));
        let (size, area) = (size as u32, Area::Arrays(self.roots.class(array)));
        let own =
            if self.gang.is_parallel { self.code.op(Opcode::Mul, LANE, all_places as u32) } else { ZERO };
        let first = self.code.op(Opcode::Add, own, label);
        let address = (1..=rivals.len() as u32).fold(first, |chosen, nth| {
            let place = self.code.op(Opcode::Add, first, nth.wrapping_mul(size));
            let is_free = rivals.iter().fold(super::ONE, |is_free, &rival| {
                let differs = self.code.op(Opcode::Ne, rival, place);
                self.code.both(is_free, differs)
            });
            self.code.select(is_free, place, chosen)
        });
        if self.gang.is_parallel {
            self.count_up(size, 4, |this, offset| {
                let word = this.code.op(Opcode::Add, address, offset);
                this.code.effect(Opcode::Scatter32, [ZERO, word, this.gang.mask], area);
            });
        } else if f
            .ancestors(f[inst].parent)
            .filter_map(|region| f[region].owner)
            .any(|owner| f[owner].op.is_loop())
        {
            self.count_up(size, 4 * elements, |this, offset| {
                let (row, left) = (
                    this.code.op(Opcode::Add, address, offset),
                    this.code.op(Opcode::Sub, size.into(), offset),
                );
                let words = this.code.op(Opcode::Shr, left, 2);
                let mask = this.code.op(Opcode::LtU, LANE, words);
                this.code.effect(Opcode::StoreRow32, [ZERO, row, mask], area);
            });
        }
        address
    }
}
