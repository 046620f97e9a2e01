//! New arrays. Those of a parallel loop's iteration lie in a *frame* that it holds meanwhile. The host makes the others.

use super::{
    Action, Effect,
    lower::{Datum, Lowering, Resource},
    routes::loops_around,
};
use crate::{
    interface::{Argument, Meaning},
    logic::Number,
};
use trefoil_ir::{Inst, Op, Scalar};
use trefoil_netlist::{Wire, bits_for};

/// The most iterations of one loop that hold frames at once, in each lane.
const MAX_FRAMES: u64 = 16;

/// Local arrays are cleared in words of this type.
const WORD: Scalar = Scalar::U64;

impl<'g> Lowering<'_, 'g> {
    /// Lowers an iteration of a parallel loop, with a frame for the arrays that it makes.
    pub fn with_frame<T>(&mut self, parallel: Inst, iteration: impl FnOnce(&mut Self) -> T) -> T {
        let f = self.f;
        let is_own = |&inst: &Inst| {
            matches!(f[inst].op, Op::Alloc(_))
                && loops_around(f, inst).find(|&around| f[around].op.is_parallel()) == Some(parallel)
        };
        let (mut offsets, mut end) = (Vec::new(), 0_u64);
        for alloc in f.walk(f[parallel].regions[0]).filter(is_own) {
            offsets.push((alloc, end));
            // Each array that an earlier trip may still hold needs a place too.
            end = end.saturating_add(
                self.pitch(alloc).saturating_mul(self.roots.rivals(f, alloc).len() as u64 + 1),
            );
        }
        if offsets.is_empty() {
            return iteration(self);
        }
        let size = end.min(1 << 56).next_power_of_two();
        let frames = (u64::from(self.memory.cache_bytes) / size).clamp(1, MAX_FRAMES);
        let number_bits = frames.ilog2() + bits_for(self.lanes - 1);
        let argument = Argument::Frames(size.saturating_mul(1 << number_bits));
        let (start, number) = (
            self.argument(format!("frames{}", self.interface.arguments.len()), argument),
            self.source(number_bits),
        );
        let acquire = self.step(Action::Acquire(frames as u32), Vec::new(), vec![number], &[]);
        for (alloc, offset) in offsets {
            let address =
                (start + number.raised(size.ilog2())).resize(self.memory.address_bits()) + u128::from(offset);
            self.locals.insert(alloc, address.resize(self.memory.address_bits()));
            let class = Resource::Arrays(self.roots.class(f[alloc].results[0]));
            let users = self.scope().users.entry(class).or_default();
            (users.steps, users.writer) = (vec![acquire], Some(0));
        }
        let lowered = iteration(self);
        let release = self.step(Action::Release(acquire), Vec::new(), Vec::new(), &[]);
        self.scope().body.steps[release].after.extend(0..release);
        lowered
    }

    /// The bytes that a local array takes in its frame.
    fn pitch(&self, alloc: Inst) -> u64 {
        let length = self.f.constant(self.f[alloc].operands[0]).expect("its length is a constant").bits();
        length
            .saturating_mul(self.f.scalar(self.f[alloc].results[0]).bytes())
            .clamp(1, 1 << 56)
            .next_multiple_of(WORD.bytes())
    }

    pub fn allocate(&mut self, alloc: Inst, element: Scalar, length: Number<'g>) -> Datum<'g> {
        let rivals: Vec<Wire> =
            self.roots.rivals(self.f, alloc).into_iter().map(|rival| self.number(rival).wire).collect();
        let Some(&first) = self.locals.get(&alloc) else {
            return self.ask_host(alloc, element, length, rivals);
        };
        let (pitch, class) = (self.pitch(alloc), self.roots.class(self.f[alloc].results[0]));
        let address = rivals.iter().fold(first, |address, _| {
            let is_held = self.graph.any(rivals.iter().map(|&rival| rival.eq(address)));
            is_held.select((address + u128::from(pitch)).resize(address.width()), address)
        });
        self.for_each(pitch / WORD.bytes(), |this, index| {
            this.write(
                class,
                Effect::Store,
                (this.address(address, index.wire, WORD), index.range.high + 1),
                this.int(WORD, 0),
            );
        });
        vec![Number::new(Scalar::U64, address), length]
    }

    fn ask_host(
        &mut self,
        alloc: Inst,
        element: Scalar,
        length: Number<'g>,
        rivals: Vec<Wire<'g>>,
    ) -> Datum<'g> {
        // The host may give out memory of which a cache still has older contents.
        self.sync();
        let lender = self.lender(alloc);
        let meaning = Meaning::Allocate { element, is_lent: lender.is_some() };
        let (enable, message) = (self.enable(), self.announce(meaning, 1 + rivals.len()));
        lender.into_iter().for_each(|level| self.levels[level].1.push(message));
        let (number, values) =
            (self.graph.constant(32, message as u128), [length.wire].into_iter().chain(rivals));
        let reply = self.tell(enable, number, values, self.memory.address_bits());
        self.fail_unless(!reply.bit(0), Meaning::Refused, &[]);
        let (_, range) = self.shape(trefoil_ir::Type::Array(element))[1];
        vec![
            Number::new(Scalar::U64, reply),
            if length.as_constant().is_some() {
                length
            } else {
                Number::within(Scalar::U64, length.wire, range)
            },
        ]
    }
}
