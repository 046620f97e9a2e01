//! The split into an *envelope*, the scalar control flow that the host replays, and the *nests* that
//! it calls: one for each outermost parallel loop.

mod outline;
mod stretches;
#[cfg(test)]
mod tests;

use crate::{
    call::Call,
    datum::{Datum, View},
    nest::Nest,
    routine::{Effect, Frame, Routine},
};
use smallvec::SmallVec;
use trefoil_ir::{Constant, Function, Module, Result};
use trefoil_runtime::{Kernel, Shape};

/// The nests, and last the envelope. It needs a large stack.
pub fn split(f: &Function) -> Module {
    let mut module = Module::default();
    let envelope = outline::outline(&stretches::offload_stretches(f), &mut module);
    module.functions.push(envelope);
    module
}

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
        let envelope = Routine::new(&functions.pop().expect("the envelope is last"));
        Self { envelope, callees: functions.into_iter().map(Callee::new).collect() }
    }

    /// Launches may be pending afterwards, also after an error. Their fault then comes first.
    pub fn run(&self, call: &mut Call, arguments: &[Datum]) -> Result<Vec<Constant>> {
        let mut frame = self.envelope.frame(arguments);
        self.envelope.run(&mut frame, |effect, frame| self.perform(effect, frame, call))?;
        Ok(self.envelope.scalars(&frame))
    }

    /// The kernels that it would launch for typical arguments.
    pub fn kernels(&self, shape: Shape) -> Vec<Kernel> {
        self.callees.iter().flat_map(|callee| callee.apart.kernels(shape)).collect()
    }

    fn perform(&self, effect: &Effect, frame: &mut Frame, call: &mut Call) -> Result<()> {
        match *effect {
            Effect::Alloc { to, element, length } => frame.set_array(to, call.zeros(element, frame[length])?),
            Effect::Table { to, ref table, ref on_device } => {
                let view = on_device.get().cloned().map_or_else(|| call.install(table), Ok)?;
                frame.set_array(to, on_device.get_or_init(|| view).clone());
            }
            Effect::Load { to, ty, array, index } => {
                frame[to] = call.load(frame.array(array), frame[index], ty)?
            }
            Effect::Store { array, index, value, ty } => {
                call.store(frame.array(array), frame[index], Constant::from_bits(ty, frame[value]))?;
            }
            Effect::Fail(ref site, ref values) => {
                return Err(site.error(values.iter().map(|&value| frame[value])));
            }
            Effect::Print(ref site, ref values) => {
                call.print(site, values.iter().map(|&value| frame[value]))?
            }
            Effect::Call { callee, ref arguments, ref results } => {
                let arguments: SmallVec<[Datum; 12]> =
                    arguments.iter().map(|&place| frame.datum(place)).collect();
                let values =
                    self.callees[callee.as_u32() as usize].nest_for(&arguments).run(call, &arguments)?;
                results.iter().zip(values).for_each(|(&to, value)| frame[to] = value.bits());
            }
            Effect::Poll => call.settle()?,
        }
        Ok(())
    }
}

/// Arrays that trade places in a loop could be the same for all that the compiler knows, but hardly
/// ever are. So such a nest has two versions, and the host looks.
struct Callee {
    apart: Nest,
    overlapping: Option<Nest>,
    mutable: Vec<bool>,
}

impl Callee {
    fn new(mut f: Function) -> Self {
        let overlapping = f.overlapping.then(|| Nest::new(f.clone()));
        f.overlapping = false;
        Self { mutable: f.mutable.clone(), apart: Nest::new(f), overlapping }
    }

    fn nest_for(&self, arguments: &[Datum]) -> &Nest {
        let arrays = || arguments.iter().enumerate().filter_map(|(at, datum)| Some((at, datum.as_array()?)));
        let meets_another = |(at, array): (usize, &View)| {
            self.mutable[at] && arrays().any(|(other_at, other)| other_at != at && array.overlaps(other))
        };
        self.overlapping.as_ref().filter(|_| arrays().any(meets_another)).unwrap_or(&self.apart)
    }
}
