//! Accesses that no single instruction makes: gathers, scatters, and masks on a processor that lacks them.
//!
//! LLVM would test each lane's mask with a branch. Here idle lanes get a harmless address instead.

use super::{
    access::Addresses,
    function::Lowering,
    gang::Regs,
    register::{Reg, Ty},
    writer::AliasClass,
};
use trefoil_ir::{Binary, Function, InstData, Op, Scalar, Value};

/// No processor gathers narrower elements than these.
pub const GATHERED_BYTES: u64 = 4;

/// No system has smaller pages.
const PAGE_BYTES: u64 = 4096;

/// How many operations deep an index is taken apart.
const MAX_DEPTH: u32 = 6;

/// The lanes of a gather's base, each in a scalar, which the gathers of its neighbours use again.
pub struct Picked {
    array: Value,
    index: Scaled,
    mask: Option<Regs>,
    lanes: Vec<Reg>,
}

/// The index `(base << shift) + offset`.
#[derive(Clone, Copy)]
struct Scaled {
    base: Value,
    shift: u32,
    offset: i64,
}

impl Scaled {
    fn of(f: &Function, index: Value, depth: u32) -> Self {
        let small = |value| f.constant(value).and_then(|constant| i16::try_from(constant.bits() as i64).ok());
        let whole = Self { base: index, shift: 0, offset: 0 };
        let Some((&Op::Binary(op), &[rest, by])) = f.expression(index).filter(|_| depth > 0) else {
            return whole;
        };
        let inner = Self::of(f, rest, depth - 1);
        match (op, small(by).map(i64::from)) {
            (Binary::Add, Some(by)) => Self { offset: inner.offset + by, ..inner },
            (Binary::Mul, Some(by @ (2 | 4 | 8))) => {
                Self { shift: inner.shift + by.ilog2(), offset: inner.offset * by, ..inner }
            }
            _ => whole,
        }
    }
}

impl Lowering<'_> {
    pub fn gather(&mut self, access: &InstData, addresses: Addresses) -> Regs {
        let (array, scalar) = (access.operands[0], self.f.accessed_type(access));
        let (ty, class) = (Ty::from(scalar).times(self.gang.width), self.alias_class(array));
        if let Some(start) = self.uniform(array).filter(|_| !self.out.isa.has_mask_registers()) {
            let addresses = self.lane_addresses(access, start);
            let part = |addresses: &[Reg]| {
                let stored = ty.in_memory();
                let lanes: Vec<Reg> =
                    addresses.iter().map(|&at| self.out.load(stored.scalar(), at, class)).collect();
                let stored = self.out.vector_from(&lanes);
                let stored = self.out.freeze(stored);
                self.out.decode(stored, ty)
            };
            return addresses.chunks(ty.lanes as usize).map(part).collect();
        }
        let lanes = self.harmless_pointers(addresses, scalar);
        lanes.into_iter().map(|(pointers, mask)| self.gather_vector(ty, pointers, mask, class)).collect()
    }

    /// A narrow element comes with the aligned word around it, which lies on the same page.
    fn gather_vector(&mut self, ty: Ty, pointers: Reg, mask: Reg, class: AliasClass) -> Reg {
        let stored = ty.in_memory();
        if u64::from(stored.bits()) >= 8 * GATHERED_BYTES || !self.out.isa.has_mask_registers() {
            return self.masked_load("masked.gather", ty, pointers, mask, class);
        }
        let addresses = self.out.convert("ptrtoint", pointers, Ty::WORD);
        let aligned = self.out.binary_bits("and", addresses, !(GATHERED_BYTES - 1));
        let aligned = self.out.convert("inttoptr", aligned, Ty::POINTER);
        let words = self.masked_load("masked.gather", ty.of(Ty::int(32)), aligned, mask, class);
        let low = self.out.resize(addresses, 32, false);
        let distance = self.out.binary_bits("shl", low, 3);
        let distance = self.out.binary_bits("and", distance, 8 * (GATHERED_BYTES - 1));
        let shifted = self.out.binary("lshr", words, distance);
        let stored = self.out.resize(shifted, stored.bits(), false);
        self.out.decode(stored, ty)
    }

    pub fn scatter(&mut self, vectors: &[Reg], addresses: Addresses, ty: Scalar, class: AliasClass) {
        for (&vector, (pointers, mask)) in vectors.iter().zip(self.harmless_pointers(addresses, ty)) {
            self.store_where(vector, pointers, Some(mask), class);
        }
    }

    /// For each part, its pointers and the mask that they still need.
    fn harmless_pointers(&mut self, addresses: Addresses, ty: Scalar) -> Vec<(Reg, Reg)> {
        let pointers = self.pointers(addresses, ty);
        if self.gang.mask.is_none() || self.out.isa.has_mask_registers() {
            return pointers.into_iter().zip(self.active()).collect();
        }
        let spare = self.out.variable(Reg::word(0)).address();
        let (spare, all) = (self.spread(spare, 0), self.spread(Reg::truth(true), 0));
        self.blend(&pointers, &spare).into_iter().zip(all).collect()
    }

    /// An address for each lane, which lies in the array also if the lane is idle.
    fn lane_addresses(&mut self, access: &InstData, start: Reg) -> Vec<Reg> {
        let (array, index, ty) =
            (access.operands[0], access.operands[1], Ty::from(self.f.accessed_type(access)));
        if self.gang.mask.is_none()
            && let Some([first, stride]) = self.as_progression(index, MAX_DEPTH)
        {
            let mut next = self.out.offset(ty, start, first);
            let advance = |_| {
                let after = self.out.offset(ty, next, stride);
                std::mem::replace(&mut next, after)
            };
            return (0..self.gang.lanes()).map(advance).collect();
        }
        let index = Scaled::of(self.f, index, MAX_DEPTH);
        // What an idle lane reads then lies no further into the array than what an active one does.
        let serves = |known: &&Picked| {
            (known.array, known.index.base, known.index.shift) == (array, index.base, index.shift)
                && known.index.offset <= index.offset
                && known.mask == self.gang.mask
        };
        let lanes = self.picked.iter().find(serves).map(|known| known.lanes.clone()).unwrap_or_else(|| {
            let lanes = self.pick_all(index);
            self.picked.push(Picked { array, index, mask: self.gang.mask.clone(), lanes: lanes.clone() });
            lanes
        });
        let start = self.out.offset(ty, start, Reg::from_bits(Ty::WORD, index.offset as u64));
        let address = |lane: Reg| {
            let scaled = self.out.binary_bits("shl", lane, index.shift.into());
            self.out.offset(ty, start, scaled)
        };
        lanes.into_iter().map(address).collect()
    }

    /// The lanes of a base. Idle ones get that of the least index which it can give.
    fn pick_all(&mut self, index: Scaled) -> Vec<Reg> {
        let (f, idle) = (self.f, -(index.offset >> index.shift));
        let source = match f.expression(index.base) {
            Some((Op::Cast(_), &[narrow])) if f.scalar(narrow).is_int() && idle == 0 => narrow,
            _ => index.base,
        };
        let ty = f.scalar(source);
        let (own, idle) = (self.vectors(source), self.spread(Reg::from_bits(ty.into(), idle as u64), 0));
        let vectors = self.blend(&own, &idle);
        // A load is cheaper than taking a lane out of a vector, which LLVM would turn a plain one into.
        self.spill_vectors(0, &vectors);
        let (slot, stored) = (self.scratch(0), Ty::from(ty));
        let pick = |lane: u32| {
            let at = self.out.offset(stored, slot, Reg::word(lane));
            let lane = self.out.value(stored, format_args!("load volatile {stored}, {at}"));
            self.out.resize(lane, 64, ty.is_signed())
        };
        (0..self.gang.lanes()).map(pick).collect()
    }

    /// The first lane of a 64-bit value and the step to the next, also where only the call knows that step.
    fn as_progression(&mut self, value: Value, depth: u32) -> Option<[Reg; 2]> {
        if let Some(stride) = self.shape(value).stride() {
            return Some([self.scalar(value), Reg::from_bits(Ty::WORD, stride as u64)]);
        }
        let depth = depth.checked_sub(1)?;
        match self.f.expression(value)? {
            (Op::Cast(_), &[same]) if matches!(self.f.scalar(same), Scalar::I64 | Scalar::U64) => {
                self.as_progression(same, depth)
            }
            (&Op::Binary(op @ (Binary::Add | Binary::Sub)), &[a, b]) => {
                let (a, b) = (self.as_progression(a, depth)?, self.as_progression(b, depth)?);
                Some([0, 1].map(|at| self.out.binary(op.name(), a[at], b[at])))
            }
            (Op::Binary(Binary::Mul), &[a, b]) => {
                let (rest, factor) = [(a, b), (b, a)]
                    .into_iter()
                    .find_map(|(rest, factor)| Some((rest, self.uniform(factor)?)))?;
                Some(self.as_progression(rest, depth)?.map(|part| self.out.binary("mul", part, factor)))
            }
            _ => None,
        }
    }

    /// For lanes that lie close together. If they all lie on one page with an active one, the mask is needless.
    pub fn load_despite_mask(&mut self, ty: Ty, first: Reg, stride: i64, class: AliasClass) -> Regs {
        let (last, bytes) = (self.gang.lanes() - 1, u64::from(ty.in_memory().bits() / 8));
        let span = (u64::from(last) * stride.unsigned_abs() + 1) * bytes;
        let lowest = self.lane_address(first, stride, ty, if stride < 0 { last } else { 0 });
        let lowest = self.out.convert("ptrtoint", lowest, Ty::WORD);
        let within = self.out.binary_bits("and", lowest, PAGE_BYTES - 1);
        let crosses = self.out.compare_bits("ugt", within, PAGE_BYTES - span);
        let mask = self.active();
        let is_used = self.any(&mask);
        let is_idle = self.out.not(is_used);
        let needs_mask = self.out.binary("or", crosses, is_idle);

        let results = self.variables(&vec![Reg::zero(self.out.vector_of(ty.scalar(), ty.lanes)); mask.len()]);
        let (after, whole) = (self.out.block(), self.out.when_rarely(needs_mask));
        self.each_lane(&mask, |this, lane| {
            let steps = this.out.binary_bits("mul", lane, stride as u64);
            let address = this.out.offset(ty, first, steps);
            let loaded = this.out.load(ty.scalar(), address, class);
            this.put_lane(0, lane, loaded);
        });
        let vectors = self.reload(0, ty.scalar());
        self.set_all(&results, &vectors);
        self.out.jump(after);

        self.out.start(whole);
        let vectors = self.unmasked(|this| this.load_near(ty, first, stride, class));
        let vectors: Regs = vectors.into_iter().map(|vector| self.out.freeze(vector)).collect();
        self.set_all(&results, &vectors);
        self.out.enter(after);
        self.get_all(&results)
    }

    /// Runs `whole` if all lanes are active. Else each active one stores its fields, each of which has its first address.
    pub fn store_despite_mask(
        &mut self,
        fields: &[(Reg, &[Reg])],
        stride: i64,
        class: AliasClass,
        whole: impl FnOnce(&mut Self),
    ) {
        let mask = self.active();
        let idle: Regs = mask.iter().map(|&part| self.out.not(part)).collect();
        let has_idle = self.any(&idle);
        let (after, all_active) = (self.out.block(), self.out.when(has_idle));
        let spilled: Vec<_> =
            fields.iter().enumerate().map(|(slot, field)| self.spill_vectors(slot, field.1)).collect();
        self.each_lane(&mask, |this, lane| {
            let steps = this.out.binary_bits("mul", lane, stride as u64);
            for (field, value) in fields.iter().zip(this.pick(&spilled, lane)) {
                let address = this.out.offset(value.ty, field.0, steps);
                this.out.store(value, address, class);
            }
        });
        self.out.jump(after);
        self.out.start(all_active);
        self.unmasked(whole);
        self.out.enter(after);
    }

    /// Whether the active lanes are the first of one vector, on a processor that is slow to mask a store, or cannot.
    pub fn is_last_of_row(&self) -> bool {
        let is_first_mask =
            self.gang.first_lanes.as_ref().is_some_and(|(mask, _)| Some(mask) == self.gang.mask.as_ref());
        is_first_mask && self.gang.parts == 1 && !self.out.isa.has_mask_registers()
    }

    /// Stores those lanes in a piece for each bit of their number.
    pub fn store_leading(&mut self, first: Reg, vector: Reg, class: AliasClass) {
        let count = self.gang.first_lanes.as_ref().expect("the gang started with a mask").1;
        let (stored, slot) = (self.out.encode(vector), self.scratch(0));
        self.out.store(stored, slot, None);
        for lanes in (0..=stored.ty.lanes.ilog2()).rev().map(|bit| 1 << bit) {
            let bit = self.out.binary_bits("and", count, lanes.into());
            let has_piece = self.out.compare_bits("ne", bit, 0);
            let after = self.out.when(has_piece);
            let done = self.out.binary_bits("and", count, !u64::from(2 * lanes - 1));
            let [from, to] = [slot, first].map(|start| self.out.offset(stored.ty, start, done));
            let piece = self.out.load(stored.ty.times(lanes), from, None);
            self.out.store(piece, to, class);
            self.out.enter(after);
        }
    }

    fn unmasked<T>(&mut self, lower: impl FnOnce(&mut Self) -> T) -> T {
        let mask = self.gang.mask.take();
        let lowered = lower(self);
        self.gang.mask = mask;
        lowered
    }
}
