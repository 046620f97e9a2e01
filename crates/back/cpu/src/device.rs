//! The device: its settings, and the way of a call from program to result.

use crate::{
    compiler::Compiler,
    executable::Executable,
    frame::Host,
    isa::Isa,
    llvm::{Api, LibraryFile},
    target::Target,
    tasks::{Request, Script},
};
use trefoil_ir::{Error, Op, Result, Sketch};
use trefoil_passes::tasks::{Outlined, outline};
use trefoil_runtime::{
    Argument, Binding, Device, DeviceState, DiskCache, Memory, Prepared, Program, Results, Spec, info, log,
    trace, with_large_stack,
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
        let state = DeviceState::new(spec, &[&["threads", "isa"], &Binding::KEYS[..]].concat())?;
        let binding = Binding::read(spec)?;
        let cores = || {
            let all = std::thread::available_parallelism().map_or(1, |cores| cores.get().min(MAX_THREADS));
            binding.as_ref().map_or(all, |binding| binding.count().min(MAX_THREADS))
        };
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
            host: Host::new(state, threads, binding),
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
        let executable = self.compile(program)?;
        self.state().ledger().count_compile();
        Ok(executable)
    }

    fn compile(&self, whole: &Program) -> Result<Executable> {
        let (program, tasks) = &parts(whole)?;
        let (f, compile) =
            (whole.function(), |(task, holds_ends): &(Program, bool)| Ok((self.compile(task)?, *holds_ends)));
        let script = f.contains(f.body, Op::is_concurrent).then_some(Script {
            requests: Request::all(program.function()),
            tasks: tasks.iter().map(compile).collect::<Result<_>>()?,
            uses_channels: f.first_channel_use().is_some(),
        });
        let (name, device) = (&f.name, self.state().name());
        if log::is_on() {
            self.compiler
                .explain(program)?
                .iter()
                .for_each(|remark| info!("`{name}` for {device}: {remark}"));
        }
        let _span = trace::span("compile", format_args!("compile {name} for {device}"));
        Executable::load(program, &self.compiler.object(program, self.cache.as_ref())?, script)
    }

    /// A text for the program, and one for each of its tasks.
    fn texts(&self, whole: &Program, text: fn(&Compiler, &Program) -> Result<String>) -> Result<String> {
        let (program, tasks) = parts(whole)?;
        let of_tasks = tasks.iter().map(|(task, _)| self.texts(task, text));
        [text(&self.compiler, &program)].into_iter().chain(of_tasks).collect()
    }
}

/// The program without its tasks, and each of those with whether it holds ends.
#[allow(unsafe_code)]
fn parts(program: &Program) -> Result<(Program, Vec<(Program, bool)>)> {
    let f = program.function();
    if !f.contains(f.body, |op| matches!(op, Op::Spawn(_))) {
        return Ok((program.clone(), Vec::new()));
    }
    let Outlined { creator, tasks } = with_large_stack(|| Ok(outline(f)))?;
    // SAFETY: the creator gets the program's arguments, and a task what the creator passes it.
    let derived = |function| unsafe { program.derived(function) };
    Ok((derived(creator), tasks.into_iter().map(|task| (derived(task.function), task.holds_ends)).collect()))
}

impl Device for Cpu {
    fn state(&self) -> &DeviceState {
        &self.host.state
    }

    fn run(&self, program: &Program, arguments: &mut [Argument]) -> Result<Results> {
        program.check_arguments(self.state(), arguments)?;
        self.executables.get_or_make(program, || self.prepare(program))?.run(&self.host, program, arguments)
    }

    fn rehearse(&self, program: &Program, _: &[Sketch]) -> Result<()> {
        self.executables.get_or_make(program, || self.prepare(program)).map(drop)
    }

    fn allocate(&self, bytes: u64) -> Result<Memory> {
        let _bound = self.host.enter()?;
        let (block, reservation) = self.host.heap.allocate(bytes, &self.host.pool)?;
        Ok(Memory::new(block, reservation))
    }

    fn emit(&self, program: &Program, stage: &str) -> Result<String> {
        match stage {
            "ir" => Ok(program.function().to_string()),
            "plan" => self.compiler.plan(program),
            "llvm" => self.texts(program, Compiler::llvm_text),
            "asm" => self.texts(program, Compiler::assembly),
            _ => Err(self.state().unknown_stage(stage, &["ir", "plan", "llvm", "asm"])),
        }
    }

    fn describe(&self) -> Result<String> {
        let Compiler { target, llvm, .. } = &self.compiler;
        let (threads, isa, version) = (self.host.pool.threads(), target.isa.name(), Api::load(llvm)?.version);
        Ok(format!("cpu,threads={threads},isa={isa} with LLVM {version} ({})", llvm.path.display()))
    }
}
