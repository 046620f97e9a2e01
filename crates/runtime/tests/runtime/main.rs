//! The runtime through its interface, on a device that runs nothing.

mod arguments;
mod memory;
mod prepared;

use trefoil_ir::Result;
use trefoil_runtime::{Argument, Device, DeviceState, Program, Results, Spec};

/// Checks its arguments, and returns nothing.
struct Idle(DeviceState);

impl Idle {
    fn open(name: &str) -> Self {
        Self(DeviceState::new(&Spec::parse(name).unwrap(), &[]).unwrap())
    }
}

impl Device for Idle {
    fn state(&self) -> &DeviceState {
        &self.0
    }

    fn run(&self, program: &Program, arguments: &mut [Argument]) -> Result<Results> {
        program.check_arguments(&self.0, arguments).map(|()| Results::new())
    }
}

/// `fill(value: u32, out: mut [u32])`, with an empty body.
fn program() -> Program {
    use trefoil_ir::{Builder, Loc, Module, Scalar, Type};
    let mut builder = Builder::new("fill", Loc::default());
    builder.param(Scalar::U32, false);
    let out = builder.param(Type::Array(Scalar::U32), true);
    builder.set_name(out, "out");
    let mut module = Module::default();
    let entry = module.functions.push(builder.finish(&[]));
    Program::from_untrusted(&module, entry).unwrap()
}
