//! Loads and stores: whole vectors where lanes lie close together, and else gathers and scatters.

use super::{
    function::Lowering,
    gang::Regs,
    register::{Reg, Ty},
    writer::AliasClass,
};
use trefoil_ir::{InstData, Scalar, Value};

/// Lanes up to this many elements apart are reached by whole vectors and shuffles.
pub const MAX_SHUFFLED_STRIDE: i64 = 8;

/// Where the lanes of an access lie.
#[derive(Clone)]
pub enum Addresses {
    /// From the first lane's address, this many elements apart.
    Strided(Reg, i64),
    Scattered(Regs),
}

impl Lowering<'_> {
    pub fn alias_class(&self, array: Value) -> AliasClass {
        Some(self.roots.class(array).as_u32())
    }

    pub fn addresses(&mut self, access: &InstData) -> Addresses {
        let (array, index, ty) = (access.operands[0], access.operands[1], self.f.accessed_type(access));
        if self.is_interleaved(array) {
            return self.interleaved_addresses(array, index, ty);
        }
        if let Some(stride) = self.gang.shapes.access_stride(access) {
            return Addresses::Strided(
                self.out.offset(ty.into(), self.scalar(array), self.scalar(index)),
                stride,
            );
        }
        let base = self.uniform(array);
        let (arrays, indices) = (self.vectors(array), self.vectors(index));
        let part = |(array, index)| self.out.offset(ty.into(), base.unwrap_or(array), index);
        Addresses::Scattered(arrays.into_iter().zip(indices).map(part).collect())
    }

    pub fn pointers(&mut self, addresses: Addresses, ty: Scalar) -> Regs {
        match addresses {
            Addresses::Strided(first, stride) => {
                let steps = self.spread(Reg::word(0), stride);
                steps.into_iter().map(|steps| self.out.offset(ty.into(), first, steps)).collect()
            }
            Addresses::Scattered(pointers) => pointers,
        }
    }

    /// The address of a lane.
    pub fn lane_address(&mut self, first: Reg, stride: i64, ty: Ty, lane: u32) -> Reg {
        self.out.offset(ty, first, Reg::from_bits(Ty::WORD, stride.wrapping_mul(lane.into()) as u64))
    }

    pub fn load(&mut self, inst: &InstData) {
        if self.loaded_ahead.remove(&inst.results[0]) {
            return;
        }
        if let Some(byte) = self.next_byte(inst) {
            return self.bind_uniform(inst.results[0], byte);
        }
        self.flush_stores_before(inst);
        let (result, scalar, class) =
            (inst.results[0], self.f.accessed_type(inst), self.alias_class(inst.operands[0]));
        let ty = Ty::from(scalar).times(self.gang.width);
        // If a program breaks the promise of `parallel`, a check and an access must still see one value.
        let may_race = self.is_shared.is_some() && self.written.contains(&self.roots.class(inst.operands[0]));
        let settle = |this: &mut Self, loaded: Reg| if may_race { this.out.freeze(loaded) } else { loaded };
        let isa = self.out.isa;
        let takes_mask = |stride: i64| match isa.has_mask_registers() {
            true => stride >= -1,
            false => stride.abs() == 1 && isa.masks_accesses(scalar.bytes()),
        };
        if let Some(fields) = self.load_records(inst) {
            for (field, vectors) in fields {
                let vectors = vectors.into_iter().map(|vector| settle(self, vector)).collect();
                self.values.insert(field, vectors);
                self.loaded_ahead.extend((field != result).then_some(field));
            }
            return;
        }
        let vectors: Regs = match self.addresses(inst) {
            Addresses::Strided(first, 0) => {
                let loaded = self.out.load(ty.scalar(), first, class);
                let loaded = settle(self, loaded);
                return self.bind_uniform(result, loaded);
            }
            Addresses::Strided(first, stride) if stride.unsigned_abs() <= MAX_SHUFFLED_STRIDE as u64 => {
                match self.gang.mask.is_none() || takes_mask(stride) {
                    true => self.load_near(ty, first, stride, class),
                    // LLVM knows where a table or a local array ends, and may reason from that.
                    false
                        if self.f.producer(inst.operands[0]).is_some()
                            && !self.is_interleaved(inst.operands[0]) =>
                    {
                        self.gather(inst, Addresses::Strided(first, stride))
                    }
                    false => self.load_despite_mask(ty, first, stride, class),
                }
            }
            addresses => self.gather(inst, addresses),
        };
        let vectors = vectors.into_iter().map(|vector| settle(self, vector)).collect();
        self.values.insert(result, vectors);
    }

    pub fn load_near(&mut self, ty: Ty, first: Reg, stride: i64, class: AliasClass) -> Regs {
        let parts = 0..self.gang.parts;
        let part = |part: u32| match stride {
            1 | -1 => self.load_neighbours(ty, first, stride, part as usize, class),
            _ => self.load_strided(ty, first, stride, part, class),
        };
        parts.map(part).collect()
    }

    /// The lowest address of a part whose lanes are neighbours, upwards or downwards.
    fn lowest_address(&mut self, ty: Ty, first: Reg, step: i64, part: usize) -> Reg {
        let lowest_lane = part as u32 * ty.lanes + if step < 0 { ty.lanes - 1 } else { 0 };
        self.lane_address(first, step, ty, lowest_lane)
    }

    fn in_direction(&mut self, vector: Reg, step: i64) -> Reg {
        if step > 0 { vector } else { self.out.shuffle(vector, vector, (0..vector.ty.lanes).rev()) }
    }

    fn load_neighbours(&mut self, ty: Ty, first: Reg, step: i64, part: usize, class: AliasClass) -> Reg {
        let address = self.lowest_address(ty, first, step, part);
        let loaded = match self.gang.mask_of(part).map(|mask| self.in_direction(mask, step)) {
            Some(mask) => self.masked_load("masked.load", ty, address, mask, class),
            None => self.out.load(ty, address, class),
        };
        self.in_direction(loaded, step)
    }

    /// Loads one half from the lowest lane up and the other from the highest down, so that
    /// neither reaches past the array.
    fn load_strided(&mut self, ty: Ty, first: Reg, stride: i64, part: u32, class: AliasClass) -> Reg {
        let (width, step) = (ty.lanes, stride.unsigned_abs() as u32);
        if let Some(mask) = self.gang.mask_of(part as usize) {
            let address = self.lane_address(first, stride, ty, part * width);
            let lanes =
                (0..(width * step).next_multiple_of(width)).map(|at| (at % step == 0).then_some(at / step));
            let mask = self.spread_mask(mask, lanes);
            let all =
                self.masked_load("masked.load", ty.in_memory().times(mask.ty.lanes), address, mask, class);
            let stored = self.out.shuffle(all, all, (0..width).map(|lane| lane * step));
            return self.out.decode(stored, ty);
        }
        let half = ty.times(width / 2 * step);
        let low = self.lane_address(first, stride, ty, part * width + if stride < 0 { width - 1 } else { 0 });
        let overlap = step - 1;
        let high = self.out.offset(ty, low, Reg::word(half.lanes - overlap));
        let [low, high] = [low, high].map(|address| self.out.load(half.in_memory(), address, class));
        let position = |lane: u32| {
            let nth = if stride < 0 { width - 1 - lane } else { lane };
            nth * step + if nth < width / 2 { 0 } else { overlap }
        };
        let stored = self.out.shuffle(low, high, (0..width).map(position));
        self.out.decode(stored, ty)
    }

    /// A mask with these lanes of another. Those without one are off.
    pub fn spread_mask(&mut self, mask: Reg, lanes: impl Iterator<Item = Option<u32>>) -> Reg {
        // LLVM would shuffle a mask register one bit at a time.
        let bytes = self.out.resize(mask, 8, true);
        let bytes =
            self.out.shuffle(bytes, Reg::zero(bytes.ty), lanes.map(|lane| lane.unwrap_or(mask.ty.lanes)));
        self.out.compare_bits("slt", bytes, 0)
    }

    pub fn masked_load(
        &mut self,
        intrinsic: &str,
        ty: Ty,
        address: Reg,
        mask: Reg,
        class: AliasClass,
    ) -> Reg {
        let stored = ty.in_memory();
        let arguments = [address, alignment(stored), mask, Reg::zero(stored)];
        let (call, tag) =
            (self.out.declare(&stored, intrinsic, &[stored, address.ty], &arguments), self.out.tag(class));
        let stored = self.out.value(stored, format_args!("{call}{tag}"));
        self.out.decode(stored, ty)
    }

    pub fn store(&mut self, inst: &InstData) {
        self.flush_stores_before(inst);
        let (value, scalar, class) =
            (inst.operands[2], self.f.accessed_type(inst), self.alias_class(inst.operands[0]));
        let addresses = self.addresses(inst);
        if let (&Addresses::Strided(address, 0), Some(value)) = (&addresses, self.uniform(value)) {
            return self.out.store(value, address, class);
        }
        let vectors = self.vectors(value);
        match addresses {
            // No other thread sees a local array, and a blend is cheaper than a masked store.
            Addresses::Strided(first, 1) if self.is_interleaved(inst.operands[0]) => {
                for (part, vector) in vectors.into_iter().enumerate() {
                    let address = self.lowest_address(vector.ty, first, 1, part);
                    let blended = self.gang.mask_of(part).map_or(vector, |mask| {
                        let old = self.out.load(vector.ty, address, class);
                        self.out.select(mask, vector, old)
                    });
                    self.out.store(blended, address, class);
                }
            }

            Addresses::Strided(first, 1) if self.is_last_of_row() => {
                self.store_leading(first, vectors[0], class)
            }
            Addresses::Strided(first, step @ (1 | -1)) => {
                let whole = |this: &mut Self| this.store_neighbours(inst.operands[0], first, step, &vectors);
                match self.gang.mask.is_none() || self.out.isa.masks_accesses(scalar.bytes()) {
                    true => whole(self),
                    false => self.store_despite_mask(&[(first, &vectors)], step, class, whole),
                }
            }
            Addresses::Strided(first, stride @ 2..=MAX_SHUFFLED_STRIDE) => {
                self.defer_store(inst, first, stride, vectors)
            }
            addresses => self.scatter(&vectors, addresses, scalar, class),
        }
    }

    fn store_neighbours(&mut self, array: Value, first: Reg, step: i64, vectors: &[Reg]) {
        if step == 1 && self.gang.mask.is_none() {
            return self.store_run(array, first, vectors);
        }
        for (part, &vector) in vectors.iter().enumerate() {
            let address = self.lowest_address(vector.ty, first, step, part);
            let mask = self.gang.mask_of(part).map(|mask| self.in_direction(mask, step));
            let vector = self.in_direction(vector, step);
            self.store_where(vector, address, mask, self.alias_class(array));
        }
    }

    /// Stores a vector at one address, or at a vector of them.
    pub fn store_where(&mut self, vector: Reg, address: Reg, mask: Option<Reg>, class: AliasClass) {
        let Some(mask) = mask else { return self.out.store(vector, address, class) };
        let (stored, tag) = (self.out.encode(vector), self.out.tag(class));
        let intrinsic = if address.ty.is_vector() { "masked.scatter" } else { "masked.store" };
        let arguments = [stored, address, alignment(stored.ty), mask];
        let call = self.out.declare(&"void", intrinsic, &[stored.ty, address.ty], &arguments);
        self.out.effect(format_args!("{call}{tag}"));
    }
}

fn alignment(stored: Ty) -> Reg {
    Reg::from_bits(Ty::int(32), (stored.bits() / 8).into())
}
