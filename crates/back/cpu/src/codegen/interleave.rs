//! Gathers the stores to the fields of a record, and writes whole records with whole vectors.

use super::{
    access::Addresses,
    function::Lowering,
    gang::Regs,
    register::{Reg, Ty},
};
use trefoil_ir::{Binary, Function, InstData, Op, Scalar, Value};

/// Stores that are still to be written. Their indices differ by less than their common stride.
pub struct StoreGroup {
    record: Record,
    stride: i64,
    /// Each store's constant offset, its first lane's address, and its lanes.
    fields: Vec<(i64, Reg, Regs)>,
}

/// An array, an index without its added constant, and the type accessed.
pub type Record = (Value, Value, Scalar);

pub fn record_and_offset(f: &Function, access: &InstData) -> (Record, i64) {
    let index = access.operands[1];
    let (base, offset) = match f.expression(index) {
        Some((Op::Binary(Binary::Add), &[base, offset])) => {
            f.int_constant(offset).map_or((index, 0), |offset| (base, offset as i64))
        }
        _ => (index, 0),
    };
    ((access.operands[0], base, f.accessed_type(access)), offset)
}

impl StoreGroup {
    fn has_room_for(&self, record: Record, offset: i64) -> bool {
        let is_near = |other: i64| (1..self.stride as u64).contains(&other.abs_diff(offset));
        self.record == record && self.fields.iter().all(|&(other, ..)| is_near(other))
    }
}

impl Lowering<'_> {
    /// Writes the stores that an access might see, or overwrite.
    pub fn flush_stores_before(&mut self, access: &InstData) {
        let (record, offset) = record_and_offset(self.f, access);
        let class = self.roots.class(record.0);
        let (due, later) = std::mem::take(&mut self.store_groups).into_iter().partition(|group| {
            self.roots.class(group.record.0) == class && !group.has_room_for(record, offset)
        });
        self.store_groups = later;
        Vec::into_iter(due).for_each(|group| self.write_group(&group));
    }

    pub fn flush_stores(&mut self) {
        std::mem::take(&mut self.store_groups).iter().for_each(|group| self.write_group(group));
    }

    pub fn defer_store(&mut self, store: &InstData, first: Reg, stride: i64, vectors: Regs) {
        let (record, offset) = record_and_offset(self.f, store);
        let alone = StoreGroup { record, stride, fields: vec![(offset, first, vectors)] };
        // In a local array, the next index is not the next address.
        if self.is_interleaved(record.0) {
            return self.write_group(&alone);
        }
        match self.store_groups.iter_mut().find(|group| group.record == record && group.stride == stride) {
            Some(group) => group.fields.extend(alone.fields),
            None => self.store_groups.push(alone),
        }
    }

    fn write_group(&mut self, group: &StoreGroup) {
        let (width, stride) = (self.gang.width, group.stride as u32);
        let (has_gaps, class) = (group.fields.len() < stride as usize, self.alias_class(group.record.0));
        if has_gaps && !self.out.isa.has_mask_registers() {
            for (_, first, vectors) in &group.fields {
                self.scatter(vectors, Addresses::Strided(*first, group.stride), group.record.2, class);
            }
            return;
        }
        let &(lowest, first, _) =
            group.fields.iter().min_by_key(|field| field.0).expect("a group has a store");
        // For each element written, its lane and the field that it comes from.
        let sources = || {
            (0..stride * width).map(|at| {
                let field = group.fields.iter().position(|field| field.0 - lowest == i64::from(at % stride));
                (at / stride, field.map(|field| field as u32))
            })
        };
        for part in 0..self.gang.parts {
            let fields = group.fields.iter().map(|field| self.out.encode(field.2[part as usize])).collect();
            let [low, high] = self.joined_in_two(fields);
            let records =
                self.out.shuffle(low, high, sources().map(|(lane, field)| field.unwrap_or(0) * width + lane));

            let mask = (has_gaps || self.gang.mask.is_some()).then(|| {
                let active = self.active()[part as usize];
                self.spread_mask(active, sources().map(|(lane, field)| field.map(|_| lane)))
            });
            let address = self.lane_address(first, group.stride, Ty::from(group.record.2), part * width);
            self.store_where(records, address, mask, class);
        }
    }

    /// Two vectors of one length that hold all these, in order.
    fn joined_in_two(&mut self, mut vectors: Vec<Reg>) -> [Reg; 2] {
        vectors.resize(vectors.len().next_power_of_two().max(2), Reg::zero(vectors[0].ty));
        while vectors.len() > 2 {
            vectors = vectors
                .chunks(2)
                .map(|pair| self.out.shuffle(pair[0], pair[1], 0..2 * pair[0].ty.lanes))
                .collect();
        }
        [vectors[0], vectors[1]]
    }
}
