//! Gathers the accesses to the fields of a record, and moves whole records with whole vectors.

use super::{
    access::{Addresses, MAX_SHUFFLED_STRIDE},
    function::Lowering,
    gang::Regs,
    register::{Reg, Ty},
};
use trefoil_ir::{Binary, Definition, Function, InstData, Op, Scalar, Value};

/// How many instructions after a load are searched for those of its record.
const MAX_LOOKAHEAD: usize = 64;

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
    /// If the loads that follow this one reach both ends of its record, gives the result and the lanes of each.
    pub fn load_records(&mut self, load: &InstData) -> Option<Vec<(Value, Regs)>> {
        let (f, is_shuffled) = (self.f, |stride: &i64| (2..=MAX_SHUFFLED_STRIDE).contains(stride));
        let stride =
            self.gang.shapes.access_stride(load).filter(is_shuffled).filter(|_| self.gang.mask.is_none())?;
        let (record, own) = record_and_offset(f, load);
        // Within a region, instructions are numbered in order.
        let (Definition::Result(own_inst, _), insts) = (f[load.results[0]].definition, &f[load.parent].insts)
        else {
            return None;
        };
        let later = insts[insts.binary_search(&own_inst).ok()?..].iter().map(|&inst| &f[inst]);
        let later =
            later.take(MAX_LOOKAHEAD).take_while(|inst| inst.op.is_pure() || matches!(inst.op, Op::Load(_)));
        let of_record = later
            .filter(|inst| inst.op.is_access() && !self.loaded_ahead.contains(&inst.results[0]))
            .filter_map(|inst| {
                let (other, offset) = record_and_offset(f, inst);
                (other == record && offset.abs_diff(own) < stride as u64)
                    .then_some((inst.results[0], offset - own))
            });
        let mut fields: Vec<(Value, i64)> = of_record.collect();
        let has = |offset: i64| fields.iter().any(|field| field.1 == offset);
        let lowest = (1 - stride..=0).rev().find(|&lowest| has(lowest) && has(lowest + stride - 1))?;
        fields.retain(|field| (lowest..lowest + stride).contains(&field.1));
        let Addresses::Strided(first, _) = self.addresses(load) else { return None };
        self.flush_stores();

        let (ty, class) = (Ty::from(record.2).times(self.gang.width), self.alias_class(record.0));
        let (first, all) =
            (self.lane_address(first, lowest, ty, 1), ty.in_memory().times(ty.lanes * stride as u32));
        let parts = 0..self.gang.parts;
        let load_part = |part: u32| {
            let address = self.lane_address(first, stride, ty, part * ty.lanes);
            self.out.load(all, address, class)
        };
        let parts: Regs = parts.map(load_part).collect();
        let field = |(result, offset): (Value, i64)| {
            let part = |&records: &Reg| {
                let stored = self.out.shuffle(
                    records,
                    records,
                    (0..ty.lanes).map(|lane| lane * stride as u32 + (offset - lowest) as u32),
                );
                self.out.decode(stored, ty)
            };
            (result, parts.iter().map(part).collect())
        };
        Some(fields.into_iter().map(field).collect())
    }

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
        if self.gang.mask.is_some() && !self.out.isa.has_mask_registers() {
            let fields: Vec<_> =
                group.fields.iter().map(|(_, first, vectors)| (*first, &vectors[..])).collect();
            return self.store_despite_mask(&fields, group.stride, class, |this| this.write_group(group));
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
        let mut unmasked = Vec::new();
        for part in 0..self.gang.parts {
            let fields = group.fields.iter().map(|field| self.out.encode(field.2[part as usize])).collect();
            let [low, high] = self.joined_in_two(fields);
            let records =
                self.out.shuffle(low, high, sources().map(|(lane, field)| field.unwrap_or(0) * width + lane));

            if !has_gaps && self.gang.mask.is_none() {
                unmasked.push(records);
                continue;
            }
            let active = self.active()[part as usize];
            let mask = self.spread_mask(active, sources().map(|(lane, field)| field.map(|_| lane)));
            let address = self.lane_address(first, group.stride, Ty::from(group.record.2), part * width);
            self.store_where(records, address, Some(mask), class);
        }
        if !unmasked.is_empty() {
            self.store_records(group.record.0, first, &unmasked);
        }
    }

    /// Two vectors of one length that hold all these, in order.
    fn joined_in_two(&mut self, mut vectors: Vec<Reg>) -> [Reg; 2] {
        vectors.resize(vectors.len().next_power_of_two().max(2), Reg::zero(vectors[0].ty));
        while vectors.len() > 2 {
            vectors = self.out.join_pairs(&vectors);
        }
        [vectors[0], vectors[1]]
    }
}
