//! One call, as one rank takes part in it.
#![allow(unsafe_code)]

use crate::{
    array::{Spread, View},
    device::{Buffer, Mpi, comparable},
    group::Group,
    letter::{self, Number, converted},
    lock,
};
use serde::{Serialize, de::DeserializeOwned};
use std::{
    any::Any,
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
};
use trefoil_envelope::{
    Array, Data, Datum, Nest, cut,
    routine::{Effect, Frame, Place, Routine, element},
};
use trefoil_ir::{ChannelOp, Constant, Error, Function, Op, Result};
use trefoil_passes::{analysis::ByteRanges, prepare_with, tasks::serialize, unroll_sparingly};
use trefoil_runtime::{Argument, Device, HostCall, Program, Results, Slice, info};

/// How a program runs.
pub enum Plan {
    Spread {
        envelope: Routine<View>,
        nests: Vec<Nest<View>>,
    },
    /// Its tasks talk through channels, so they run beside each other on one device.
    OnFirstRank,
}

impl Plan {
    /// It needs a large stack.
    pub fn new(f: &Function, fast_math: bool) -> Result<Self> {
        let given = f.walk(f.body).find(|&inst| f[inst].op == Op::Channel(ChannelOp::Given));
        if let Some(inst) = given {
            return Err(Error::unsupported(
                &f[inst].loc,
                "an end of a channel belongs to one rank, so a call on `mpi` cannot take it",
                "run this on that rank's own device, with an end from `Device::channel_between`",
            ));
        }
        if let Some(inst) = f.first_channel_use() {
            info!("{}: `{}` runs on rank 0 alone, since its tasks share channels", inst.loc, f.name);
            return Ok(Self::OnFirstRank);
        }
        let (envelope, nests) = cut(&prepare_with(&serialize(f, "mpi")?, fast_math, unroll_sparingly).0);
        Ok(Self::Spread { envelope, nests })
    }
}

pub struct Call<'c> {
    device: &'c Mpi,
    pub program: &'c Program,
    /// Of a print's sink. It goes on once the other ranks know.
    panic: Option<Box<dyn Any + Send>>,
}

impl<'c> Call<'c> {
    /// The caller has the group's turn.
    pub fn run(
        device: &'c Mpi,
        program: &'c Program,
        plan: &Plan,
        arguments: &mut [Argument],
    ) -> Result<Results> {
        let (mut call, f) = (Self { device, program, panic: None }, program.function());
        let data: Data<View> = arguments
            .iter()
            .zip(f.params())
            .map(|(argument, &param)| call.admit(argument, f.scalar(param)))
            .collect();
        let outcome = match plan {
            Plan::Spread { envelope, nests } => {
                let mut frame = envelope.frame(&data);
                let end = envelope.run(&mut frame, |effect, frame| call.perform(nests, effect, frame));
                end.map(|()| envelope.scalars(&frame))
            }
            Plan::OnFirstRank => call.on_first_rank(&data),
        };
        // Also after a fault, so that the arguments of the next call are equal.
        let group = call.group();
        for view in data.iter().filter_map(Datum::as_array).filter(|view| view.array.is_on_host()) {
            view.array.fetch(group, (0..group.ranks).map(|rank| (rank, view.bytes.clone().into())))?;
        }
        let last_words = group.agree(Ok(()));
        if let Some(panic) = call.panic.take() {
            resume_unwind(panic);
        }
        Ok(outcome.and_then(|results| last_words.map(|_| results))?.into())
    }

    pub fn group(&self) -> &'c Group {
        &self.device.group
    }

    fn admit(&self, argument: &Argument, element: trefoil_ir::Scalar) -> Datum<View> {
        let array = match argument {
            Argument::Scalar(value) => return Datum::Scalar(*value),
            Argument::Array(array) => array,
            Argument::Channel(_) => unreachable!("the arguments suit the parameters"),
        };
        let size = array.size() as u64;
        Datum::Array(match Buffer::of(array) {
            Some((buffer, start)) => {
                View { array: buffer.array.clone(), bytes: start..start + size, element }
            }
            None => {
                let start = array.host_address().expect("an array is a buffer or on the host");
                // SAFETY: the call borrows the bytes, and the program writes only those that are mutable.
                View::all_of(unsafe { Spread::on_host(self.group(), start, size) }, element)
            }
        })
    }

    /// Does work on this rank's own device, which may print.
    pub fn locally<T>(&mut self, work: impl FnOnce(&dyn Device) -> Result<T>) -> Result<T> {
        catch_unwind(AssertUnwindSafe(|| work(&*self.device.own))).unwrap_or_else(|panic| {
            self.panic.get_or_insert(panic);
            Err(Error::Unavailable("the call has panicked".into()))
        })
    }

    fn print(&mut self, line: &str) {
        let state = self.device.state();
        let printed = self.locally(|_| {
            state.print(line);
            Ok(())
        });
        self.group().note(printed);
    }

    /// Ends work that each rank has done on `f`. The first prints the lines of all, up to the rank that has failed.
    pub fn conclude<T: Serialize + DeserializeOwned>(
        &mut self,
        f: &Function,
        outcome: Result<T>,
    ) -> Result<Vec<T>> {
        let (group, mut is_wanted) = (self.group(), outcome.is_ok());
        if f.contains(f.body, |op| matches!(op, Op::Print(_))) {
            if group.rank > 0 {
                group.send(0, letter::write(&(std::mem::take(&mut *lock(&self.device.lines)), is_wanted)));
            }
            for from in (1..group.ranks).filter(|_| group.rank == 0) {
                let (lines, has_ended_well): (Vec<String>, bool) = letter::read(&group.receive(from)?)?;
                lines.iter().filter(|_| is_wanted).for_each(|line| self.print(line));
                is_wanted &= has_ended_well;
            }
        }
        group.agree(outcome)
    }

    fn perform(
        &mut self,
        nests: &[Nest<View>],
        effect: &Effect<View>,
        frame: &mut Frame<View>,
    ) -> Result<()> {
        let group = self.group();
        match *effect {
            Effect::Alloc { to, element, length } => {
                let array =
                    Spread::zeros(group, &self.device.own, frame[length].saturating_mul(element.bytes()))?;
                frame.set_array(to, View::all_of(array, element));
            }
            Effect::Table { to, ref table, .. } => {
                let array = Spread::table(group, table);
                group.agree(array.as_ref().map(drop).map_err(Error::clone))?;
                frame.set_array(to, View::all_of(array?, table.element));
            }
            Effect::Load { to, ty, array, index } => {
                let (view, start, mut word) = (frame.array(array), frame[index] * ty.bytes(), [0; 8]);
                let bytes = view.place(start..start + ty.bytes());
                view.array.read(group, 0..group.ranks, bytes, &mut word[..ty.bytes() as usize])?;
                frame[to] = element(&word, 0, ty);
                // A rank that has failed to read, or has another host array, must not go another way than the others.
                let all = group.agree(Ok(comparable(Constant::from_bits(ty, frame[to]))))?;
                if let Some(odd) = all.iter().position(|&other| other != all[0]) {
                    let message = format!(
                        "all ranks must pass equal arguments on `mpi`, but an array on rank {odd} differs from that on rank 0"
                    );
                    return Err(Error::invalid(&self.program.function().loc, message));
                }
            }
            Effect::Store { array, index, value, ty } => {
                let (view, word) = (frame.array(array), frame[value].to_le_bytes());
                view.array.write(
                    group,
                    view.bytes.start + frame[index] * ty.bytes(),
                    &word[..ty.bytes() as usize],
                );
            }
            Effect::Fail(ref site, ref values) => {
                return Err(site.error(values.iter().map(|&value| frame[value])));
            }
            Effect::Print(ref site, ref values) if group.rank == 0 => {
                self.print(&site.line(values.iter().map(|&value| frame[value])));
            }
            Effect::Call { callee, ref arguments, ref results, .. } => {
                let data: Data<View> = arguments.iter().map(|&place| frame.datum(place)).collect();
                let values = self.nest(&nests[callee.as_u32() as usize], &data)?;
                frame.set_all(results, values);
            }
            Effect::Host { ref call, ref operands, ref results } => {
                let values = self.host(call, operands, frame)?;
                frame.set_all(results, values);
            }
            Effect::Start { .. } | Effect::Wait => unreachable!("its tasks were serialised"),
            Effect::Print(..) | Effect::Poll => {}
        }
        Ok(())
    }

    /// The first rank calls it on copies, and tells the others what it has written.
    fn host(&mut self, call: &HostCall, operands: &[Place], frame: &Frame<View>) -> Result<Vec<Constant>> {
        let (group, words) = (self.group(), frame.words(operands));
        let view = |slice: &Slice| frame.datum(operands[slice.operand]).array().clone();
        let mut copies = call.copy_in(&words, |_, _| Ok(()));
        group.agree(copies.as_ref().map(drop).map_err(Error::clone))?;
        let copies = copies.as_mut().map_err(|error| error.clone())?;
        for (slice, mut copy) in call.slices(&words).zip(copies.arrays()) {
            let view = view(&slice);
            view.array.read(
                group,
                0..1,
                view.place(slice.bytes),
                copy.bytes_mut().expect("it is on the host"),
            )?;
        }
        let outcome = match group.rank {
            0 => call.run(self.program, &words, copies.arrays(), |_| unreachable!("it has no channels")),
            _ => Ok(Results::new()),
        };
        let results = group.agree(outcome.map(converted::<_, Number>))?.swap_remove(0);
        for (slice, copy) in call.slices(&words).zip(copies.arrays()).filter(|(slice, _)| slice.is_written) {
            let (view, own) = (view(&slice), copy.bytes().expect("it is on the host"));
            let start = view.place(slice.bytes).start;
            if group.rank == 0 {
                (1..group.ranks).for_each(|to| group.send(to, own.to_vec()));
                view.array.write(group, start, own);
            } else {
                view.array.write(group, start, &group.receive(0)?);
            }
        }
        Ok(converted(results))
    }

    fn on_first_rank(&mut self, data: &[Datum<View>]) -> Result<Vec<Constant>> {
        let (group, program) = (self.group(), self.program);
        let views = || data.iter().filter_map(Datum::as_array);
        group.agree(
            views().filter(|_| group.rank == 0).try_for_each(|view| view.array.make_room(view.bytes.clone())),
        )?;
        views().try_for_each(|view| view.array.fetch(group, [(0, view.bytes.clone().into())]))?;
        let outcome = self.locally(|device| {
            if group.rank > 0 {
                return Ok(Vec::new());
            }
            let held =
                data.iter().map(|datum| datum.as_array().map(|view| view.array.held(view.bytes.clone())));
            let held = Vec::from_iter(held);
            let arguments =
                data.iter().zip(&held).zip(&program.function().mutable).map(|((datum, held), &mutable)| {
                    // SAFETY: each stands for an argument that has these rights.
                    held.as_ref().map_or_else(
                        || Argument::Scalar(datum.scalar()),
                        |held| Argument::Array(unsafe { held.borrow(mutable) }),
                    )
                });
            device.run(program, &mut Vec::from_iter(arguments)).map(converted::<_, Number>)
        });
        let written = data.iter().zip(&program.function().mutable).filter(|(_, mutable)| **mutable);
        for view in written.filter_map(|(datum, _)| datum.as_array()).filter(|view| view.bytes() > 0) {
            view.array.directory().note_write(0, &ByteRanges::from(view.bytes.clone()));
        }
        Ok(converted(group.agree(outcome)?.swap_remove(0)))
    }
}
