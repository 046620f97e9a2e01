//! Tests of the PTX writer that need no GPU.

mod assembles;
mod text;

use trefoil_ir::{Builder, Function, Loc, Module, Scalar, Value};
use trefoil_runtime::Kernel;

/// A kernel after these cold functions. `build` gets the thread's number, and adds its own parameters.
fn kernel(cold: Vec<Function>, build: impl FnOnce(&mut Builder, Value)) -> Kernel {
    let mut b = Builder::new("a name with \"anything\" in it; é", Loc::default());
    let [_, thread] = [(); 2].map(|()| b.param(Scalar::U32, false));
    build(&mut b, thread);
    let functions = cold.into_iter().chain([b.finish(&[])]).collect();
    Kernel { module: Module { functions }, threads: 256 }
}
