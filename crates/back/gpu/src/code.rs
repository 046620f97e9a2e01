//! A kernel, with all that the host needs to launch it.

use crate::{
    datum::{Datum, Routine, View},
    report::{Legend, Reports},
    tune::{Assumed, Demand, Tuned, tune},
};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use trefoil_ir::{Builder, Error, Function, Result, Rewrite, Rewriter, Scalar, Type, Value};
use trefoil_runtime::{Driver, Dump, Fingerprint, Handle, Kernel, Shape, trace, with_large_stack};

pub struct Code {
    kernel: Kernel,
    /// From the hidden arguments and the caller's to the kernel's operands.
    prologue: Routine,
    /// By position among the caller's arguments.
    demands: Vec<Demand>,
    /// For each of the caller's arguments, whether the kernel may write it.
    mutable: Vec<bool>,
    legend: Option<Arc<Legend>>,
    max_operands: usize,
    packs_scalars: bool,
    handle: OnceLock<Handle>,
    compiling: Mutex<()>,
}

impl Code {
    /// Tunes a function that [`Reports::begin`] started. It needs a large stack.
    pub fn new(f: &Function, threads: u32, reports: Reports, shape: Shape, assumed: Assumed) -> Self {
        let Tuned { mut kernel, prologue, demands } = tune(f, threads, shape, assumed);
        let max_operands = shape.parameters as usize;
        let packs_scalars = kernel.params().len() > max_operands;
        if packs_scalars {
            let entry = kernel.module.functions.values_mut().next_back().expect("a kernel has a function");
            *entry = pack_scalars(entry);
        }
        let of_argument =
            |demand: Demand| Some(Demand { param: demand.param.checked_sub(Reports::PARAMETERS)?, ..demand });
        Self {
            kernel,
            prologue: Routine::new(&prologue),
            demands: demands.into_iter().filter_map(of_argument).collect(),
            mutable: f.mutable[Reports::PARAMETERS..].to_vec(),
            legend: reports.finish(),
            max_operands,
            packs_scalars,
            handle: OnceLock::new(),
            compiling: Mutex::default(),
        }
    }

    /// Whether the arguments are as aligned as the kernel assumes.
    pub fn accepts(&self, arguments: &[Datum]) -> bool {
        self.demands.iter().all(|demand| match &arguments[demand.param] {
            Datum::Scalar(value) => value.bits().is_multiple_of(demand.multiple),
            Datum::Array(view) => view.address().offset.is_multiple_of(demand.multiple),
        })
    }

    pub fn kernel(&self) -> &Kernel {
        &self.kernel
    }

    pub fn prologue(&self) -> &Routine {
        &self.prologue
    }

    /// What its reports mean, if it can fault or print.
    pub fn legend(&self) -> Option<&Arc<Legend>> {
        self.legend.as_ref()
    }

    /// Whether the kernel takes the prologue's arrays, and then one array with a `u64` for each scalar.
    pub fn packs_scalars(&self) -> bool {
        self.packs_scalars
    }

    /// The arguments that the kernel may write.
    pub fn written<'a>(&self, arguments: &'a [Datum]) -> impl Iterator<Item = &'a View> {
        arguments.iter().zip(&self.mutable).filter(|&(_, &mutable)| mutable).map(|(array, _)| array.array())
    }

    /// The driver's code. Of the threads that ask first, one compiles while the others wait. A failure
    /// is not kept.
    #[inline]
    pub fn compiled(&self, driver: &dyn Driver, dump: &Dump) -> Result<&Handle> {
        self.handle.get().map_or_else(|| self.compile(driver, dump), Ok)
    }

    #[cold]
    fn compile(&self, driver: &dyn Driver, dump: &Dump) -> Result<&Handle> {
        let _compiling = self.compiling.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(handle) = self.handle.get() {
            return Ok(handle);
        }
        let (entry, limit) = (self.kernel.entry(), self.max_operands);
        if self.kernel.params().len() > limit {
            let message =
                format!("this loop uses more arrays than the {limit} that a kernel of this device takes");
            return Err(Error::unsupported(
                &entry.loc,
                message,
                "split the loop, or join some of the arrays",
            ));
        }
        let _span = trace::span("compile", format_args!("compile {}", entry.name));
        let handle = with_large_stack(|| {
            if !dump.is_on() {
                return driver.compile(&self.kernel, dump);
            }
            let dump =
                dump.within(&format!("{:.8}-{}", Fingerprint::of(&self.kernel).to_string(), entry.name));
            dump.write("kernel.tir", &self.kernel.module);
            driver.compile(&self.kernel, &dump)
        })?;
        Ok(self.handle.get_or_init(|| handle))
    }
}

/// The same kernel, but loading its scalars from one more array.
fn pack_scalars(f: &Function) -> Function {
    let mut b = Builder::new(f.name.clone(), f.loc.clone());
    let keep = |(at, &param): (usize, &Value)| {
        (at < Kernel::NUMBERS || f.ty(param).is_array()).then(|| b.param(f.ty(param), f.mutable[at]))
    };
    let kept: Vec<Option<Value>> = f.params().iter().enumerate().map(keep).collect();
    let (packed, mut offset) = (b.param(Type::Array(Scalar::U64), false), 0);
    let mut unpack = |ty: Scalar| {
        let index = b.literal(offset / ty.bytes());
        offset += Scalar::U64.bytes();
        b.load(ty, packed, index)
    };
    let argument = |(kept, &param): (Option<Value>, _)| kept.unwrap_or_else(|| unpack(f.scalar(param)));
    let arguments: Vec<Value> = kept.into_iter().zip(f.params()).map(argument).collect();
    let mut rewriter = Rewriter::into_builder(f, b);
    rewriter.bind_all(f.params(), &arguments);
    rewriter.run()
}
