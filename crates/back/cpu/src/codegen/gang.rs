//! The iterations that run side by side, their values, and the mask of those that are active.
//!
//! A gang is several vectors wide, so that the processor has independent work while it waits for a
//! result. Each vector is a *part*. Code runs only while some lane is active, unless that cannot matter.

use super::{
    function::Lowering,
    register::{Reg, Ty},
    writer::{Block, Variable},
};
use smallvec::SmallVec;
use std::rc::Rc;
use trefoil_ir::Value;
use trefoil_passes::analysis::{Lanes, Shape};

/// The most lanes in a gang, so that a mask fits a word.
pub const MAX_LANES: u32 = 64;

/// A vector for each part. A value that is uniform or linear is one scalar instead: its first lane.
pub type Regs = SmallVec<[Reg; 4]>;

#[derive(Clone)]
pub struct Gang {
    /// The lanes in each part. Sequential code is one part of one lane.
    pub width: u32,
    pub parts: u32,
    pub shapes: Rc<Lanes>,
    /// Nothing, if all lanes are known to be active.
    pub mask: Option<Regs>,
    /// The mask that the gang started with, if it had one, and the number of its lanes. They are the first.
    pub first_lanes: Option<(Regs, Reg)>,
    /// Where to go when a fault has stopped all the active lanes.
    pub skip: Block,
    /// The first lane that has faulted, or else the number of lanes. Those from it on are stopped.
    pub survivors: Option<Variable>,
    /// If there is one, any fault goes here at once, and no lane is ever stopped.
    pub replay: Option<Block>,
}

impl Gang {
    pub fn single(skip: Block) -> Self {
        Self {
            width: 1,
            parts: 1,
            shapes: Rc::default(),
            mask: None,
            first_lanes: None,
            skip,
            survivors: None,
            replay: None,
        }
    }

    pub fn lanes(&self) -> u32 {
        self.width * self.parts
    }

    pub fn mask_of(&self, part: usize) -> Option<Reg> {
        self.mask.as_ref().map(|mask| mask[part])
    }
}

/// A value whose lanes can be picked at run time.
#[derive(Clone, Copy)]
pub enum Spilled {
    Linear { first: Reg, stride: i64 },
    InMemory { address: Reg, ty: Ty },
}

impl Lowering<'_> {
    pub fn shape(&self, value: Value) -> Shape {
        self.gang.shapes.shape(value)
    }

    /// A uniform value, or the first lane of a linear one.
    pub fn scalar(&self, value: Value) -> Reg {
        self.f.constant(value).map_or_else(|| self.values[&value][0], Reg::from)
    }

    pub fn uniform(&self, value: Value) -> Option<Reg> {
        (self.shape(value) == Shape::Uniform).then(|| self.scalar(value))
    }

    /// Any value, with all its lanes.
    pub fn vectors(&mut self, value: Value) -> Regs {
        match self.shape(value).stride() {
            Some(stride) => self.spread(self.scalar(value), stride),
            None => self.values[&value].clone(),
        }
    }

    /// The lanes `first`, `first + stride`, and so on.
    pub fn spread(&mut self, first: Reg, stride: i64) -> Regs {
        let Gang { width, parts, .. } = self.gang;
        let splat = self.out.splat(first, width);
        let part = |part: u32| {
            if stride == 0 {
                return splat;
            }
            let stride = stride as u64;
            let steps = self.out.progression(splat.ty, stride.wrapping_mul((part * width).into()), stride);
            self.out.binary("add", splat, steps)
        };
        (0..parts).map(part).collect()
    }

    /// A value in the form of another, into which it flows.
    pub fn shaped_like(&mut self, value: Value, target: Value) -> Regs {
        if self.shape(target) == Shape::Varying {
            self.vectors(value)
        } else {
            [self.scalar(value)][..].into()
        }
    }

    pub fn all_shaped_like(&mut self, values: &[Value], targets: &[Value]) -> Vec<Regs> {
        values.iter().zip(targets).map(|(&value, &target)| self.shaped_like(value, target)).collect()
    }

    pub fn bind_uniform(&mut self, value: Value, scalar: Reg) {
        let regs =
            if self.shape(value) == Shape::Varying { self.spread(scalar, 0) } else { [scalar][..].into() };
        self.values.insert(value, regs);
    }

    pub fn variables(&mut self, initial: &[Reg]) -> Vec<Variable> {
        initial.iter().map(|&reg| self.out.variable(reg)).collect()
    }

    pub fn set_all(&mut self, variables: &[Variable], regs: &[Reg]) {
        variables.iter().zip(regs).for_each(|(&variable, &reg)| self.out.set(variable, reg));
    }

    pub fn get_all(&mut self, variables: &[Variable]) -> Regs {
        variables.iter().map(|&variable| self.out.get(variable)).collect()
    }

    pub fn assign(&mut self, variables: &[Vec<Variable>], values: &[Regs]) {
        variables.iter().zip(values).for_each(|(variables, regs)| self.set_all(variables, regs));
    }

    pub fn read(&mut self, variables: &[Vec<Variable>]) -> Vec<Regs> {
        variables.iter().map(|variables| self.get_all(variables)).collect()
    }

    pub fn active(&mut self) -> Regs {
        self.gang.mask.clone().unwrap_or_else(|| self.spread(Reg::truth(true), 0))
    }

    /// The active lanes in which a condition holds.
    pub fn active_where(&mut self, condition: &[Reg]) -> Regs {
        match self.gang.mask.clone() {
            Some(mask) => mask.iter().zip(condition).map(|(&a, &b)| self.out.binary("and", a, b)).collect(),
            None => condition.into(),
        }
    }

    /// The lanes below a word.
    pub fn lanes_below(&mut self, count: Reg) -> Regs {
        let bits = (self.out.isa.vector_bytes() * 8 / self.gang.width).min(32);
        let count = self.out.resize(count, bits, false);
        let count = self.out.splat(count, self.gang.width);
        let numbers = self.spread(Reg::from_bits(Ty::int(bits), 0), 1);
        numbers.into_iter().map(|numbers| self.out.compare("slt", numbers, count)).collect()
    }

    /// `chosen` in the active lanes, and `others` in the rest.
    pub fn blend(&mut self, chosen: &[Reg], others: &[Reg]) -> Regs {
        let Some(mask) = self.gang.mask.clone() else { return chosen.into() };
        (0..mask.len()).map(|part| self.out.select(mask[part], chosen[part], others[part])).collect()
    }

    pub fn any(&mut self, mask: &[Reg]) -> Reg {
        let merged = mask.iter().copied().reduce(|a, b| self.out.binary("or", a, b));
        self.out.any(merged.expect("a gang has a part"))
    }

    /// A word with a bit for each lane.
    pub fn mask_word(&mut self, mask: &[Reg]) -> Reg {
        mask.iter().zip(0..).fold(Reg::word(0), |word, (&vector, part)| {
            let bits = self.out.mask_bits(vector);
            let bits = self.out.resize(bits, 64, false);
            let bits = self.out.binary_bits("shl", bits, part * u64::from(self.gang.width));
            self.out.binary("or", word, bits)
        })
    }

    pub fn lowest_bit(&mut self, word: Reg) -> Reg {
        self.out.intrinsic("cttz", &[word, Reg::truth(false)])
    }

    /// Runs `body` for each lane of a mask in turn, with the lane's number.
    pub fn each_lane(&mut self, mask: &[Reg], body: impl FnOnce(&mut Self, Reg)) {
        if self.gang.lanes() == 1 {
            let after = self.out.when(mask[0]);
            body(self, Reg::word(0));
            return self.out.enter(after);
        }
        let word = self.mask_word(mask);
        self.each_bit(word, body);
    }

    /// Runs `body` for the position of each bit that is set in a word, from the lowest up.
    pub fn each_bit(&mut self, word: Reg, body: impl FnOnce(&mut Self, Reg)) {
        let pending = self.out.variable(word);
        let head = self.out.loop_head();
        let word = self.out.get(pending);
        let has_more = self.out.compare_bits("ne", word, 0);
        let after = self.out.when(has_more);
        let below = self.out.binary_bits("sub", word, 1);
        let rest = self.out.binary("and", word, below);
        self.out.set(pending, rest);
        let lane = self.lowest_bit(word);
        body(self, lane);
        self.out.jump(head);
        self.out.start(after);
    }

    /// Room for all lanes of a value. Each slot is shared by the whole function.
    pub fn scratch(&mut self, slot: usize) -> Reg {
        while self.scratch.len() <= slot {
            self.scratch.push(self.out.stack(Ty::WORD, MAX_LANES.into()));
        }
        self.scratch[slot]
    }

    /// Uses the first slots of [`scratch`](Self::scratch).
    pub fn spill(&mut self, values: &[Value]) -> Vec<Spilled> {
        let spill = |(slot, &value): (usize, &Value)| {
            let regs = self.shaped_like(value, value);
            self.spill_as(slot, &regs, value)
        };
        values.iter().enumerate().map(spill).collect()
    }

    /// Spills registers that have the form of `like`.
    pub fn spill_as(&mut self, slot: usize, regs: &[Reg], like: Value) -> Spilled {
        match self.shape(like).stride() {
            Some(stride) => Spilled::Linear { first: regs[0], stride },
            None => self.spill_vectors(slot, regs),
        }
    }

    pub fn spill_vectors(&mut self, slot: usize, vectors: &[Reg]) -> Spilled {
        let address = self.scratch(slot);
        for (&vector, part) in vectors.iter().zip(0..) {
            let at = self.out.offset(vector.ty, address, Reg::word(part * self.gang.width));
            self.out.store(vector, at, None);
        }
        Spilled::InMemory { address, ty: vectors[0].ty.scalar() }
    }

    pub fn put_lane(&mut self, slot: usize, lane: Reg, scalar: Reg) {
        let address = self.scratch(slot);
        let at = self.out.offset(scalar.ty, address, lane);
        self.out.store(scalar, at, None);
    }

    /// All lanes of a slot. Some may never have been written.
    pub fn reload(&mut self, slot: usize, ty: Ty) -> Regs {
        let address = self.scratch(slot);
        let part = |part: u32| {
            let at = self.out.offset(ty, address, Reg::word(part * self.gang.width));
            let vector = self.out.load(ty.times(self.gang.width), at, None);
            self.out.freeze(vector)
        };
        (0..self.gang.parts).map(part).collect()
    }

    pub fn pick(&mut self, spilled: &[Spilled], lane: Reg) -> Vec<Reg> {
        let pick = |&spilled: &Spilled| match spilled {
            Spilled::Linear { first, stride: 0 } => first,
            Spilled::Linear { first, stride } => {
                let steps = self.out.binary_bits("mul", lane, stride as u64);
                let steps = self.out.resize(steps, first.ty.bits(), false);
                self.out.binary("add", first, steps)
            }
            Spilled::InMemory { address, ty } => {
                let at = self.out.offset(ty, address, lane);
                self.out.load(ty, at, None)
            }
        };
        spilled.iter().map(pick).collect()
    }
}
