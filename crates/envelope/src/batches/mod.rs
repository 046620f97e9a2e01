//! Passes arrays through a device that cannot hold them. The host keeps them, and replays the envelope. The device gets
//! one call for each batch of a nest's iterations, with windows of the arrays.

mod stored;

use crate::{
    Data, Datum, Layout, Part, Tally, cut, ordered,
    routine::{Effect, Frame, Routine},
    the_loop,
    windows::padded,
};
use stored::Stored;
use trefoil_ir::{Constant, Error, Function, Reducer, Result, Scalar};
use trefoil_runtime::{Argument, DeviceState, Program, Results, Slice, info};

type Nest = crate::Nest<Stored>;

/// The device, during one call.
pub trait Runner {
    /// For its name, its batches' size and printing.
    fn state(&self) -> &DeviceState;

    /// The bytes that the arguments of a call may take, each rounded up to a multiple of 64.
    fn room_for(&self, program: &Program) -> Result<u64>;

    /// Runs a whole call.
    fn run(&self, program: &Program, arguments: &mut [Argument]) -> Result<Results>;

    /// Is asked now and then, and ends the call with an error.
    fn may_go_on(&self) -> Result<()>;
}

/// A program that is ready to run in batches.
pub struct Batches {
    envelope: Routine<Stored>,
    nests: Vec<Nest>,
}

/// One call.
struct Run<'r, 'a> {
    program: &'r Program,
    runner: &'r dyn Runner,
    arguments: &'r mut [Argument<'a>],
}

impl Batches {
    /// Takes a program's function without tasks and channels, after any passes. It needs a large stack.
    pub fn new(f: &Function) -> Self {
        let (envelope, nests) = cut(f);
        Self { envelope, nests }
    }

    /// For each nest, what the device gets as a rule: with one window of each array, and no array twice.
    pub fn usual_programs(&self, program: &Program) -> Result<Vec<Program>> {
        self.nests.iter().map(|nest| nest.usual_program(program)).collect()
    }

    /// Runs the program that it was made from.
    pub fn run(&self, program: &Program, runner: &dyn Runner, arguments: &mut [Argument]) -> Result<Results> {
        let f = program.function();
        let admit = |(at, argument): (usize, &Argument)| match argument {
            Argument::Scalar(value) => Some(Datum::Scalar(*value)),
            Argument::Array(array) => {
                Some(Datum::Array(Stored::argument(at, f.scalar(f.params()[at]), array)))
            }
            Argument::Channel(_) => None,
        };
        let mut frame = self.envelope.frame_owning(arguments.iter().enumerate().filter_map(admit).collect());
        let mut run = Run { program, runner, arguments };
        self.envelope.run(&mut frame, |effect, frame| run.perform(&self.nests, effect, frame))?;
        Ok(self.envelope.scalars(&frame).into())
    }
}

impl Run<'_, '_> {
    fn perform(&mut self, nests: &[Nest], effect: &Effect<Stored>, frame: &mut Frame<Stored>) -> Result<()> {
        match *effect {
            Effect::Alloc { to, element, length } => {
                frame.set_array(to, Stored::zeros(element, frame[length])?)
            }
            Effect::Table { to, ref table, .. } => frame.set_array(to, Stored::table(table)?),
            Effect::Load { to, ty, array, index } => {
                frame[to] = frame.array(array).load(self.arguments, frame[index], ty)?
            }
            Effect::Store { array, index, value, ty } => frame.array(array).store(
                self.arguments,
                frame[index],
                Constant::from_bits(ty, frame[value]),
            )?,
            Effect::Fail(ref site, ref values) => {
                return Err(site.error(values.iter().map(|&value| frame[value])));
            }
            Effect::Print(ref site, ref values) => {
                self.runner.state().print(&site.line(values.iter().map(|&value| frame[value])))
            }
            Effect::Call { callee, ref arguments, ref results, .. } => {
                let data: Data<Stored> = arguments.iter().map(|&place| frame.datum(place)).collect();
                let values = self.nest(&nests[callee.as_u32() as usize], &data)?;
                frame.set_all(results, values);
            }
            Effect::Host { ref call, ref operands, ref results } => {
                let (words, array) =
                    (frame.words(operands), |slice: &Slice| frame.datum(operands[slice.operand]));
                let mut copies = call.copy_in(&words, |slice, to| {
                    array(slice).array().read(self.arguments, slice.bytes.start, to)
                })?;
                let values =
                    call.run(self.program, &words, copies.arrays(), |_| unreachable!("it has no channels"))?;
                copies.copy_out(|slice, from| {
                    array(slice).array().write(self.arguments, slice.bytes.start, from)
                })?;
                frame.set_all(results, values);
            }
            Effect::Start { .. } | Effect::Wait => unreachable!("its tasks were serialised"),
            Effect::Poll => self.runner.may_go_on()?,
        }
        Ok(())
    }

    /// Batches are as large as fit. Their sizes are powers of two, which makes them subtrees of the fixed order.
    fn nest(&mut self, nest: &Nest, data: &[Datum<Stored>]) -> Result<Vec<Constant>> {
        let (all, initial) = nest.start(data);
        if all.is_empty() {
            return Ok(initial);
        }
        let room = self.runner.room_for(&nest.usual_program(self.program)?)?;
        let wanted = self.runner.state().batch_bytes().unwrap_or(room).min(room);
        let term_bytes = ordered(nest.function()).count() as u64 * Scalar::U64.bytes();
        let (mut tally, mut start, mut batches) =
            (Tally::new(nest.function(), all.clone(), initial), all.start, 0_u64);
        let mut size = ((all.end - all.start) as u128).next_power_of_two() as i128;
        while start < all.end {
            self.runner.may_go_on()?;
            let indices = |size: i128| start..all.end.min(start + size);
            let may_part = Layout::new(nest, data, &nest.reach(data, indices(1)), false).bytes() > wanted / 2;
            let layout = |size: i128| Layout::new(nest, data, &nest.reach(data, indices(size)), may_part);
            let bytes = |size: i128| {
                let stores_terms = size < Reducer::RUN.into() && indices(size) != all;
                layout(size).bytes()
                    + if stores_terms && term_bytes > 0 { padded(size as u64 * term_bytes) } else { 0 }
            };
            let least = bytes(1);
            if least > room {
                return Err(self.refusal(nest, &layout(1), least, room));
            }
            // What all iterations need is copied for each batch, so the batches must not be too many.
            let target = wanted.max(2 * least).min(room);
            size <<= u32::from(start > all.start && (start - all.start) % (2 * size) == 0);
            while bytes(size) > target {
                size /= 2;
            }
            let windows = layout(size);
            tally.run(indices(size), |part| self.part(nest, data, &windows, part))?;
            (start, batches) = (start + size, batches + 1);
        }
        info!("{}: {batches} batch(es)", the_loop(nest.function()).loc);
        Ok(tally.finish())
    }

    fn part(
        &mut self,
        nest: &Nest,
        data: &[Datum<Stored>],
        layout: &Layout<Stored>,
        part: Part,
    ) -> Result<Vec<Constant>> {
        let mut blocks: Vec<_> = layout.arrays.iter().map(|own| own.array.lock()).collect();
        let (mut lent, mut windows) = (stored::lend(self.arguments), Vec::new());
        for (array, block) in layout.arrays.iter().zip(&mut blocks) {
            let (mut rest, mut passed) = (block.borrow(&mut lent), 0);
            for window in &array.windows {
                let held;
                (held, rest) = rest.split_at((window.end - passed) as usize);
                windows.push(held.split_at((window.start - passed) as usize).1);
                passed = window.end;
            }
        }
        let call = |program: &Program, arguments: &mut [Argument]| self.runner.run(program, arguments);
        nest.run(self.program, data, layout, windows.into_iter(), part, call)
    }

    fn refusal(&self, nest: &Nest, layout: &Layout<Stored>, bytes: u64, room: u64) -> Error {
        let (f, largest) = (nest.function(), layout.arrays.iter().max_by_key(|array| array.bytes()));
        let name = largest.and_then(|array| f[f.params()[array.param]].name.as_deref());
        let what = if nest.is_sequential() { "the sequential code" } else { "one iteration of the loop" };
        let reason = format!(
            "{what} at {} may touch so much, most of it in {}, and `{}` has room for {room} bytes",
            the_loop(f).loc,
            name.map_or("an array".into(), |name| format!("`{name}`")),
            self.runner.state().name(),
        );
        Error::OutOfMemory { bytes, reason }
    }
}
