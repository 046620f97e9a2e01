//! Steps through a parallel loop in order, each time with the widest gang that fits.

use super::{
    arithmetic::Operands,
    function::Lowering,
    gang::Gang,
    reduce::Reductions,
    register::{Reg, Ty},
    schedule::{Schedule, Step},
    writer::{Block, Variable},
};
use trefoil_ir::{Binary, Inst, InstData, Reducer};

/// A loop being lowered. Iterations are numbered from 0, in words.
struct Progress<'a> {
    inst: &'a InstData,
    schedule: Schedule,
    reductions: Reductions,
    /// The number of the next iteration.
    next: Variable,
    interior: [Reg; 2],
    mark: Option<Reg>,
    replay: Option<Block>,
}

impl Lowering<'_> {
    pub fn parallel(&mut self, inst: Inst, reducers: &[Reducer]) {
        let data = &self.f[inst];
        let schedule = Schedule::new(self.f, &self.ranges, &self.roots, self.out.isa, inst);
        let count = self.number_of(data, self.scalar(data.operands[1]));
        let interior = match schedule.interior_test {
            Some(test) => [1, 2].map(|end| self.number_of(data, self.scalar(self.f[test].operands[end]))),
            None => [Reg::word(0), count],
        };
        let widest = schedule.widest();
        let reductions = self.start_reductions(data, reducers, widest.width, widest.width * widest.parts);
        let (next, runs) = (self.out.variable(Reg::word(0)), self.out.variable(Reg::word(0)));
        let (mark, replay) =
            (self.mark(data.regions[0]), schedule.replayed.is_some().then(|| self.out.block()));
        let progress = Progress { inst: data, schedule, reductions, next, interior, mark, replay };

        let outer_repeats = self.repeats;
        self.repeats = outer_repeats.map(|repeats| self.out.binary("mul", repeats, count));
        self.stream = self
            .repeats
            .and_then(|total| self.find_stream(data.regions[0], &progress.schedule.shapes, count, total));

        let next_run = self.out.loop_head();
        let mut run_end = count;
        if progress.reductions.has_runs {
            let first = self.out.get(next);
            let boundary = self.boundary_after(first, Reducer::RUN);
            run_end = self.out.intrinsic("umin", &[count, boundary]);
        }
        self.start_run(&progress.reductions);
        let done = progress.schedule.few.map(|few| self.one_by_one_up_to(&progress, few, count));
        match progress.schedule.is_one_gang {
            true => self.step(&progress, widest, true, None),
            false => self.steps(&progress, run_end),
        }
        done.into_iter().for_each(|done| self.out.enter(done));
        (self.repeats, self.stream) = (outer_repeats, None);
        let run = self.out.get(runs);
        self.finish_run(&progress.reductions);
        if progress.reductions.has_runs {
            let has_more = self.out.compare("ult", run_end, count);
            let done = self.out.when(has_more);
            self.keep_run(&progress.reductions, run);
            let kept = self.out.binary_bits("add", run, 1);
            self.out.set(runs, kept);
            self.out.jump(next_run);
            self.out.start(done);
        }
        self.finish_reductions(&progress.reductions, data, run);
    }

    /// The number of the iteration with this index, or 0 for one before the start.
    fn number_of(&mut self, inst: &InstData, index: Reg) -> Reg {
        let (start, known) =
            (self.scalar(inst.operands[0]), Operands::of_type(self.f.scalar(inst.operands[0])));
        let index = self.out.arithmetic(Binary::Max, known, index, start);
        let distance = self.out.binary("sub", index, start);
        self.out.resize(distance, 64, false)
    }

    /// The next multiple of a power of two.
    fn boundary_after(&mut self, number: Reg, multiple: u64) -> Reg {
        let last = self.out.binary_bits("or", number, multiple - 1);
        self.out.binary_bits("add", last, 1)
    }

    /// Runs all iterations if they are few, and then jumps to the block that it returns.
    fn one_by_one_up_to(&mut self, progress: &Progress, few: u64, count: Reg) -> Block {
        let (is_short, done) = (self.out.compare_bits("ule", count, few), self.out.block());
        let many = self.out.when(is_short);
        let head = self.out.loop_head();
        let number = self.out.get(progress.next);
        let has_more = self.out.compare("ult", number, count);
        self.out.jump_unless(has_more, done);
        self.step(progress, Step::SCALAR, false, None);
        self.out.jump(head);
        self.out.start(many);
        done
    }

    /// Runs the iterations up to `end`.
    fn steps(&mut self, progress: &Progress, end: Reg) {
        let Schedule { full, single, partial, general, .. } = progress.schedule;
        let head = self.out.loop_head();
        let number = self.out.get(progress.next);
        let has_more = self.out.compare("ult", number, end);
        let done = self.out.when(has_more);
        let interior_end = self.out.intrinsic("umin", &[end, progress.interior[1]]);
        let bounds = [
            self.out.compare("uge", number, progress.interior[0]),
            self.out.compare("ult", number, interior_end),
        ];
        let is_interior = self.out.binary("and", bounds[0], bounds[1]);

        for full in [full, single].into_iter().flatten() {
            let mut stop = interior_end;
            if progress.reductions.is_ordered {
                let row_end = self.boundary_after(number, Reducer::COLUMNS);
                stop = self.out.intrinsic("umin", &[stop, row_end]);
            }
            let fits = |this: &mut Self| {
                let number = this.out.get(progress.next);
                let room = this.out.binary("sub", stop, number);
                this.out.compare_bits("uge", room, full.iterations().into())
            };
            let misalignment = self.out.binary_bits("and", number, (full.width - 1).into());
            let tests = [self.out.compare_bits("eq", misalignment, 0), fits(self)];
            let runs_full = tests.into_iter().fold(is_interior, |a, b| self.out.binary("and", a, b));
            let narrower = self.out.when(runs_full);
            let again = self.out.loop_head();
            self.bytes_ahead.clone_from(&progress.schedule.leading_bytes);
            (0..full.copies).for_each(|_| self.step(progress, full, true, None));
            self.bytes_ahead.clear();
            let fits = fits(self);
            self.out.jump_if(fits, again);
            self.out.jump(head);
            self.out.start(narrower);
        }
        if let Some(partial) = partial {
            let outside = self.out.when(is_interior);
            self.step(progress, partial, true, Some(interior_end));
            self.out.jump(head);
            self.out.start(outside);
        }
        self.step(progress, general, false, Some(end));
        self.out.jump(head);
        if let Some(replay) = progress.replay {
            self.out.start(replay);
            self.replay(progress, end);
            self.out.jump(self.stop);
        }
        self.out.start(done);
    }

    /// Looks for the fault of a gang that has given up. Only a race can hide it, and then the function stops without one.
    fn replay(&mut self, progress: &Progress, end: Reg) {
        let first = self.out.get(progress.next);
        let last = self.out.binary_bits("add", first, progress.schedule.widest().iterations().into());
        let last = self.out.intrinsic("umin", &[last, end]);
        let head = self.out.loop_head();
        let number = self.out.get(progress.next);
        self.bind_index(progress, number);
        (self.interior_test, self.only) = (None, progress.schedule.replayed.clone());
        self.region(progress.inst.regions[0]);
        self.only = None;
        self.release(progress.mark, &[]);
        let next = self.out.binary_bits("add", number, 1);
        self.out.set(progress.next, next);
        let has_more = self.out.compare("ult", next, last);
        self.out.jump_if(has_more, head);
    }

    fn bind_index(&mut self, progress: &Progress, number: Reg) {
        let start = self.scalar(progress.inst.operands[0]);
        let distance = self.out.resize(number, start.ty.bits(), false);
        let index = self.out.binary("add", start, distance);
        self.values.insert(self.f[progress.inst.regions[0]].params[0], [index][..].into());
        let ty = self.f.scalar(progress.inst.operands[0]);
        self.widened_index = (start.ty != Ty::WORD).then(|| {
            let start = self.out.resize(start, 64, ty.is_signed());
            (ty, [index, self.out.binary("add", start, number)])
        });
    }

    /// Runs one gang. If it is given an `end`, it stops there, or at a multiple of its width.
    fn step(&mut self, progress: &Progress, step: Step, is_interior: bool, end: Option<Reg>) {
        let body = progress.inst.regions[0];
        let outer = self.gang.clone();
        self.interior_test = progress.schedule.interior_test.filter(|_| is_interior);
        let number = self.out.get(progress.next);
        let mut next = self.out.binary_bits("add", number, (step.width * step.parts).into());
        if step.width > 1 {
            let survivors = Some(self.out.variable(Reg::word(step.width * step.parts)));
            let shapes = progress.schedule.shapes.clone();
            self.gang = Gang {
                width: step.width,
                parts: step.parts,
                shapes,
                mask: None,
                first_lanes: None,
                skip: self.stop,
                survivors,
                replay: progress.replay,
            };
            if let Some(end) = end {
                let boundary = self.boundary_after(number, step.width.into());
                next = self.out.intrinsic("umin", &[end, boundary]);
                let active = self.out.binary("sub", next, number);
                let mask = self.lanes_below(active);
                (self.gang.mask, self.gang.first_lanes) = (Some(mask.clone()), Some((mask, active)));
            }
        }
        self.bind_index(progress, number);
        let mask = self.gang.mask.clone();

        self.region(body);
        if step.width > 1 {
            let has_failed = self.has_failed();
            self.out.jump_if(has_failed, self.stop);
        }
        self.gang.mask = mask;
        self.add_terms(&progress.reductions, &self.f[body].yields, number);
        self.release(progress.mark, &[]);
        self.out.set(progress.next, next);
        self.gang = outer;
    }
}
