//! The `simd` device.

mod call;

use crate::{Assembly, Config, Processor, compile, emulator::Emulator};
use call::{Call, Job};
use std::{
    sync::{
        Arc, Mutex, OnceLock, PoisonError,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Instant,
};
use trefoil_envelope::{Batches, Runner};
use trefoil_fpga::kit::{Board, Buffer, Way, padded};
use trefoil_ir::{Error, Function, Loc, Result, Sketch};
use trefoil_passes::{analysis::Reaches, prepare_with, tasks::serialize, unroll_sparingly};
use trefoil_runtime::{
    Argument, Device, DeviceState, Memory, Prepared, Program, Results, Spec, Stats, info, log::Seconds,
    trace, with_large_stack,
};

/// The stages that [`Device::emit`] knows.
const STAGES: [&str; 6] = ["ir", "asm", "listing", "verilog", "vhdl", "report"];

/// One processor, which loads a program for each call.
pub struct Simd {
    state: DeviceState,
    config: Config,
    processor: Processor,
    place: Box<dyn Fn() -> Result<String> + Send + Sync>,
    board: Arc<Board>,
    programs: Prepared<Compiled>,
    batches: Prepared<Batches>,
    instructions: AtomicU64,
    /// A call holds this from when it looks how much room there is.
    turn: Mutex<()>,
}

struct Compiled {
    reaches: Reaches,
    /// For calls whose integers of 64 bits are all below 2^32, and for any.
    assemblies: [OnceLock<Result<Assembly>>; 2],
}

impl Simd {
    /// Builds the processor, and opens the link to its board. A simulator is not needed until a call.
    pub fn open(spec: &Spec) -> Result<Self> {
        let (config, state) = Config::read(spec, None)?;
        let links = [("sim", false), ("netlist", false), ("emulator", true)];
        let is_emulated = spec.choice("link", &links)?.unwrap_or(false);
        if let Some(key) =
            ["stalls", "latency", "waveform"].into_iter().find(|key| is_emulated && spec.has(key))
        {
            return Err(Error::invalid(
                &Loc::default(),
                format!("`link=emulator` has no cycles, and so no `{key}`"),
            ));
        }
        let way = if is_emulated {
            Way::through(spec, Emulator::new(&config))
        } else {
            Way::open(spec, &config.platform)
        }?;
        let (memory, describe) = (config.memory(), way.describer());
        Ok(Self {
            processor: with_large_stack(|| Processor::new(&config))?,
            place: Box::new(move || if is_emulated { Ok("in the emulator".into()) } else { describe() }),
            board: way.into_board(memory, 5 * u64::from(memory.word_bytes() * memory.burst_words())),
            state,
            config,
            programs: Prepared::default(),
            batches: Prepared::default(),
            instructions: AtomicU64::new(0),
            turn: Mutex::default(),
        })
    }

    /// What assembly must be read for.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// Runs a program as it is written. Nothing checks its accesses, which only reach the device's memory.
    pub fn run_assembly(&self, assembly: &Assembly, arguments: &mut [Argument]) -> Result<Results> {
        let mut module = trefoil_ir::Module::default();
        let entry = module.functions.push(assembly.signature());
        let program = Program::from_untrusted(&module, entry)?;
        program.check_arguments(&self.state, arguments)?;
        let _turn = self.turn.lock().unwrap_or_else(PoisonError::into_inner);
        let outcome = Call::run(self, Job { program: &program, assembly, usages: None }, arguments);
        // What a simulator catches is a defect of Trefoil only if Trefoil wrote the program.
        outcome.map_err(|error| match error {
            Error::Internal(cause) => {
                Error::invalid(&assembly.loc, format!("`{}` was stopped: {cause}", assembly.name))
            }
            other => other,
        })
    }

    fn compiled<'a>(&'a self, program: &'a Program) -> Result<&'a Compiled> {
        let make = || Compiled {
            reaches: Reaches::new(Arc::new(program.function().clone())),
            assemblies: Default::default(),
        };
        self.programs.get_or_make(program, || Ok(make()))
    }

    fn assembly<'a>(&'a self, program: &'a Program, is_general: bool) -> Result<&'a Assembly> {
        let make = || {
            let (f, start) = (program.function(), Instant::now());
            let _span = trace::span("compile", format_args!("{}", f.name));
            let assembly = self.compile(f, is_general)?;
            self.state.ledger().count_compile();
            info!("compiled `{}` for simd in {}", f.name, Seconds(start.elapsed().as_secs_f64()));
            program.dump().within("simd").write(if is_general { "general.s" } else { "code.s" }, &assembly);
            Ok(assembly)
        };
        self.compiled(program)?.assemblies[usize::from(is_general)]
            .get_or_init(make)
            .as_ref()
            .map_err(Error::clone)
    }

    fn compile(&self, f: &Function, is_general: bool) -> Result<Assembly> {
        let (latencies, fast_math) = (self.processor.latencies, self.state.fast_math());
        with_large_stack(|| {
            compile::compile(f, &compile::Target { config: &self.config, latencies, fast_math, is_general })
        })
    }

    fn run_whole(&self, program: &Program, arguments: &mut [Argument]) -> Result<Results> {
        let sketches = Argument::sketches(arguments);
        let assembly = self.assembly(program, compile::needs_general(&sketches))?;
        let usages = self.compiled(program)?.reaches.of_call(&sketches).usages;
        Call::run(self, Job { program, assembly, usages: Some(usages) }, arguments)
    }
}

struct Batched<'a>(&'a Simd, &'a Program, Instant);

impl Runner for Batched<'_> {
    fn state(&self) -> &DeviceState {
        &self.0.state
    }

    fn room_for(&self, program: &Program) -> Result<u64> {
        // A batch may be another variant of it, and large blocks take a little more.
        let room = self.0.room().saturating_sub(2 * padded(self.0.assembly(program, false)?.bytes()));
        Ok(room - room / 8)
    }

    fn run(&self, program: &Program, arguments: &mut [Argument]) -> Result<Results> {
        self.0.run_whole(program, arguments)
    }

    fn may_go_on(&self) -> Result<()> {
        self.0.board.check_time(self.2, self.1.function(), &self.0.state)
    }
}

impl Device for Simd {
    fn state(&self) -> &DeviceState {
        &self.state
    }

    fn run(&self, program: &Program, arguments: &mut [Argument]) -> Result<Results> {
        program.check_arguments(&self.state, arguments)?;
        let _turn = self.turn.lock().unwrap_or_else(PoisonError::into_inner);
        let on_host = |argument: &Argument| {
            if let Argument::Array(array) = argument { array.bytes().map(<[u8]>::len) } else { None }
        };
        let bytes: u64 = arguments.iter().filter_map(on_host).map(|bytes| padded(bytes as u64)).sum();
        if self.state.batch_bytes().is_none()
            && bytes <= Batched(self, program, Instant::now()).room_for(program)?
        {
            return self.run_whole(program, arguments);
        }
        let make = || {
            let f = serialize(program.function(), "simd")?;
            Ok(Batches::new(&prepare_with(&f, self.state.fast_math(), unroll_sparingly).0))
        };
        let batches = self.batches.get_or_make(program, || with_large_stack(make))?;
        batches.run(program, &Batched(self, program, Instant::now()), arguments)
    }

    fn rehearse(&self, program: &Program, arguments: &[Sketch]) -> Result<()> {
        self.assembly(program, compile::needs_general(arguments)).map(drop)
    }

    fn allocate(&self, bytes: u64) -> Result<Memory> {
        let (block, reservation) = self.board.allocate(self.state.ledger(), bytes)?;
        Ok(Memory::new(Buffer::zeroed(block)?, reservation))
    }

    fn room(&self) -> u64 {
        self.board.free_bytes().min(self.state.ledger().headroom().unwrap_or(u64::MAX))
    }

    fn emit(&self, program: &Program, stage: &str) -> Result<String> {
        let core = self.processor.as_core();
        match stage {
            "ir" => Ok(program.function().to_string()),
            // It must be right for any arguments.
            "asm" => Ok(self.compile(program.function(), true)?.to_string()),
            "listing" => Ok(self.compile(program.function(), true)?.listing()),
            "verilog" => Ok(self.processor.verilog()),
            "vhdl" => Ok(trefoil_netlist::vhdl(core.module)),
            "report" => Ok(core.report.into()),
            _ => Err(self.state.unknown_stage(stage, &STAGES)),
        }
    }

    fn describe(&self) -> Result<String> {
        let (Config { platform, elements, .. }, place) = (&self.config, (self.place)()?);
        Ok(format!(
            "{}: {elements} elements on the platform `{}` at {} MHz, {place}",
            self.state.name(),
            platform.name,
            platform.clock_mhz
        ))
    }

    fn stats(&self) -> Stats {
        Stats { instructions: self.instructions.load(Relaxed), ..self.state.ledger().stats() }
    }
}
