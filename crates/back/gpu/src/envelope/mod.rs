//! Replays an *envelope* on the host, which calls a *nest* for each outermost parallel loop.

mod callee;
mod independence;
mod variant;

pub use callee::{Callee, Sketches};
pub use variant::Variant;

use crate::{
    datum::{Data, Routine, View},
    residence::Run,
};
use trefoil_envelope::{
    routine::{Effect, Frame},
    split,
};
use trefoil_ir::{Constant, Error, Function, Module, Result};
use trefoil_runtime::{Kernel, Shape, Slice};

/// A function that is ready to run on one device.
pub struct Plan {
    envelope: Routine,
    callees: Vec<Callee>,
}

impl Plan {
    /// Plans a normalised function. It needs a large stack.
    pub fn new(f: &Function) -> Self {
        Self::from_split(split(f))
    }

    pub fn from_split(module: Module) -> Self {
        let mut functions: Vec<Function> = module.functions.into_iter().map(|(_, f)| f).collect();
        let envelope = functions.pop().expect("the envelope is last");
        let independent = independence::before_independent(&envelope, &functions);
        let callees =
            functions.into_iter().zip(independent).map(|(f, is_independent)| Callee::new(f, is_independent));
        Self { envelope: Routine::new(&envelope), callees: callees.collect() }
    }

    /// Nests may be pending afterwards, also after an error, until the run finishes.
    pub fn run<'r>(&'r self, run: &mut Run<'r, '_>, arguments: Data) -> Result<Vec<Constant>> {
        let mut frame = self.envelope.frame_owning(arguments);
        self.envelope.run(&mut frame, |effect, frame| self.perform(effect, frame, run))?;
        Ok(self.envelope.scalars(&frame))
    }

    /// The kernels that it would launch for typical arguments.
    pub fn kernels(&self, shape: Shape) -> Vec<Kernel> {
        self.callees.iter().flat_map(|callee| callee.kernels(shape)).collect()
    }

    fn perform<'r>(
        &'r self,
        effect: &Effect<View>,
        frame: &mut Frame<View>,
        run: &mut Run<'r, '_>,
    ) -> Result<()> {
        match *effect {
            Effect::Alloc { to, element, length } => frame.set_array(to, run.zeros(element, frame[length])?),
            Effect::Table { to, ref table, ref on_device } => {
                let view = on_device.get().cloned().map_or_else(|| run.call.install(table), Ok)?;
                frame.set_array(to, on_device.get_or_init(|| view).clone());
            }
            Effect::Load { to, ty, array, index } => {
                frame[to] = run.load(frame.array(array), frame[index], ty)?
            }
            Effect::Store { array, index, value, ty } => {
                run.store(frame.array(array), frame[index], Constant::from_bits(ty, frame[value]))?;
            }
            Effect::Fail(ref site, ref values) => {
                return Err(site.error(values.iter().map(|&value| frame[value])));
            }
            Effect::Print(ref site, ref values) => {
                run.settle()?;
                run.call.print(&site.line(values.iter().map(|&value| frame[value])));
            }
            Effect::Call { callee, ref arguments, ref results, ref last_uses } => {
                let arguments = arguments.iter().map(|&place| frame.datum(place)).collect();
                last_uses.iter().for_each(|&slot| frame.release(slot));
                let values = run.launch(&self.callees[callee.as_u32() as usize], arguments)?;
                frame.set_all(results, values);
            }
            // Its loops have most likely shown all their kernels by now, and might never end.
            Effect::Poll | Effect::Host { .. } if run.call.is_rehearsal() => {
                return Err(Error::Internal("the rehearsal ends".into()));
            }
            Effect::Poll => run.settle()?,
            Effect::Host { ref call, ref operands, ref results } => {
                run.settle()?;
                let (words, array) =
                    (frame.words(operands), |slice: &Slice| frame.datum(operands[slice.operand]));
                let mut copies = call
                    .copy_in(&words, |slice, to| run.read(array(slice).array(), slice.bytes.clone(), to))?;
                let values = call.run(
                    run.program.expect("only a whole call has host functions"),
                    &words,
                    copies.arrays(),
                    |_| unreachable!("it has no channels"),
                )?;
                copies.copy_out(|slice, from| run.write(array(slice).array(), slice.bytes.clone(), from))?;
                frame.set_all(results, values);
            }
            Effect::Start { .. } | Effect::Wait => unreachable!("its tasks were serialised"),
        }
        Ok(())
    }
}
