//! The device: its settings, and the way of a call from program to result.

use crate::{
    compiler::Compiler,
    executable::Executable,
    frame::Host,
    isa::Isa,
    llvm::{Api, LibraryFile},
    target::Target,
};
use trefoil_ir::{Error, Result, Sketch};
use trefoil_runtime::{
    Argument, Device, DeviceState, DiskCache, Memory, Prepared, Program, Results, Spec, info, log, trace,
};

const MAX_THREADS: usize = 1024;

/// All cores of the host, and their vector units.
pub struct Cpu {
    host: Host,
    compiler: Compiler,
    cache: Option<DiskCache>,
    executables: Prepared<Executable>,
}

impl Cpu {
    /// Opens the device. That finds LLVM, but neither loads it nor starts a thread.
    pub fn open(spec: &Spec) -> Result<Self> {
        spec.allow_one_device()?;
        if spec.has("node") {
            return Err(Error::Unavailable(
                "`node` is not supported yet; to keep to one NUMA node, start the program under `numactl`"
                    .into(),
            ));
        }
        let state = DeviceState::new(spec, &["threads", "isa"])?;
        let cores = || std::thread::available_parallelism().map_or(1, |cores| cores.get().min(MAX_THREADS));
        let threads = spec.number("threads", 1..=MAX_THREADS)?.unwrap_or_else(cores);
        let isa = spec.choice("isa", &Isa::ALL.map(|isa| (isa.name(), isa)))?.or_else(Isa::detect);
        let isa = isa.ok_or_else(|| {
            Error::Unavailable("the cpu device needs an x86-64 or AArch64 processor; use `interp`".into())
        })?;
        Ok(Self {
            compiler: Compiler {
                target: Target::new(isa),
                shaped_for: isa,
                fast_math: state.fast_math(),
                llvm: LibraryFile::find()?,
            },
            host: Host::new(state, threads),
            cache: DiskCache::from_environment(),
            executables: Prepared::default(),
        })
    }

    /// The same device with another disk cache than the environment's, or with none.
    pub fn with_cache(self, cache: Option<DiskCache>) -> Self {
        Self { cache, ..self }
    }

    /// The same device, but handing LLVM the code that it would write for another instruction set.
    /// So any processor can test all but LLVM's choice of instructions for that one.
    pub fn shaped_for(mut self, isa: Isa) -> Self {
        self.compiler.shaped_for = isa;
        self
    }

    #[cold]
    fn prepare(&self, program: &Program) -> Result<Executable> {
        let isa = self.compiler.target.isa;
        if !isa.runs_here() {
            let here: Vec<_> = Isa::ALL.into_iter().filter(|isa| isa.runs_here()).map(Isa::name).collect();
            let (isa, here) = (isa.name(), here.join(", "));
            return Err(Error::Unavailable(format!("this processor cannot run isa={isa}; it has {here}")));
        }
        let (name, device) = (&program.function().name, self.state().name());
        if log::is_on() {
            self.compiler
                .explain(program)?
                .iter()
                .for_each(|remark| info!("`{name}` for {device}: {remark}"));
        }
        let _span = trace::span("compile", format_args!("compile {name} for {device}"));
        let executable = Executable::load(program, &self.compiler.object(program, self.cache.as_ref())?)?;
        self.state().ledger().count_compile();
        Ok(executable)
    }
}

impl Device for Cpu {
    fn state(&self) -> &DeviceState {
        &self.host.state
    }

    fn run(&self, program: &Program, arguments: &mut [Argument]) -> Result<Results> {
        program.check_arguments(self.state(), arguments)?;
        self.executables.get_or_make(program, || self.prepare(program))?.run(&self.host, arguments)
    }

    fn rehearse(&self, program: &Program, _: &[Sketch]) -> Result<()> {
        self.executables.get_or_make(program, || self.prepare(program)).map(drop)
    }

    fn allocate(&self, bytes: u64) -> Result<Memory> {
        let (block, reservation) = self.host.heap.allocate(bytes, &self.host.pool)?;
        Ok(Memory::new(block, reservation))
    }

    fn emit(&self, program: &Program, stage: &str) -> Result<String> {
        match stage {
            "ir" => Ok(program.function().to_string()),
            "plan" => self.compiler.plan(program),
            "llvm" => self.compiler.llvm_text(program),
            "asm" => self.compiler.assembly(program),
            _ => Err(self.state().unknown_stage(stage, &["ir", "plan", "llvm", "asm"])),
        }
    }

    fn describe(&self) -> Result<String> {
        let Compiler { target, llvm, .. } = &self.compiler;
        let (threads, isa, version) = (self.host.pool.threads(), target.isa.name(), Api::load(llvm)?.version);
        Ok(format!("cpu,threads={threads},isa={isa} with LLVM {version} ({})", llvm.path.display()))
    }
}
