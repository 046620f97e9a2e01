//! From a program to a core that fits its platform.

use crate::{
    accelerator::Maker,
    area::estimate,
    assemble,
    interface::Interface,
    logic::{Operators, Timing},
    platform::{Family, Platform, Resources},
    report::report,
    tasks::{Plan, Tree},
};
use std::sync::{Arc, OnceLock};
use trefoil_envelope::Batches;
use trefoil_ir::{Error, Loc, Result};
use trefoil_netlist::{Library, identifier};
use trefoil_passes::{analysis::Reaches, prepare_with, tasks::serialize, unroll_sparingly};
use trefoil_runtime::{DeviceState, Fingerprint, Program, Spec, trace::Track, with_large_stack};

const MAX_INTERVAL: u32 = 64;

/// The share of a chip that can be filled and still routed, in percent.
const ROUTABLE: u64 = 60;

/// nextpnr has met an ECP5's clock with up to this share. That is worth an interval up to this.
const ECP5_TIMELY: (u64, u32) = (30, 16);

/// What shapes a circuit, beside its program.
#[derive(Clone, Debug)]
pub struct Options {
    /// What it must fit.
    pub platform: Platform,
    pub(crate) lanes: u32,
    /// By default the least that fits.
    interval: Option<u32>,
    pub(crate) fast_math: bool,
    /// How many tasks of each kind may wait for an accelerator.
    pub(crate) queue: u32,
    pub(crate) creates_on_host: bool,
    /// Whether each accelerator tells the host when it has worked.
    pub(crate) traces_tasks: bool,
    /// Whether a size that indices are made of may be greater than the memory has bytes.
    pub(crate) has_any_sizes: bool,
    /// Whether all calls run in batches, so that the circuit is that of a batch.
    pub(crate) is_batched: bool,
}

/// A program as hardware.
pub struct Circuit {
    /// The top module.
    pub core: Arc<trefoil_netlist::Module>,
    /// Each loop's interval and latency, the estimated area and the registers, for people.
    pub report: String,
    pub(crate) interface: Interface,
    /// What the core's register of that name holds.
    pub(crate) identity: u64,
    /// What a call needs of each array, and writes.
    pub(crate) reaches: Reaches,
    pub(crate) plan: Arc<Plan>,
    /// The names of the function and of its accelerators, by their numbers, and their lines in the trace.
    pub(crate) accelerators: (Vec<String>, OnceLock<Vec<Track>>),
    pub(crate) clock_mhz: u32,
}

/// What links and tools need to know of any core.
#[derive(Clone, Copy)]
pub struct Core<'a> {
    /// The top module.
    pub module: &'a Arc<trefoil_netlist::Module>,
    /// Its registers.
    pub interface: &'a Interface,
    /// What its register of that name holds.
    pub identity: u64,
    /// What people should know of it.
    pub report: &'a str,
}

impl Options {
    /// Those of the device that will run the circuit, unless `platform` names another.
    pub fn for_synthesis(spec: &Spec, platform: Option<&str>) -> Result<Self> {
        if spec.kind() != "fpga" {
            let message = format!("only the device `fpga` makes circuits, and `{}` does not", spec.kind());
            return Err(Error::invalid(&Loc::default(), message));
        }
        DeviceState::new(spec, &crate::device::KEYS)?;
        let options = Self::read(spec)?;
        Ok(Self { platform: platform.map_or(Ok(options.platform), Platform::find)?, ..options })
    }

    pub(crate) fn batches(&self, program: &Program) -> Result<Batches> {
        with_large_stack(|| {
            let f = serialize(program.function(), "fpga in batches")?;
            Ok(Batches::new(&prepare_with(&f, self.fast_math, unroll_sparingly).0))
        })
    }

    pub(crate) fn read(spec: &Spec) -> Result<Self> {
        Ok(Self {
            platform: Platform::find(spec.verbatim("platform")?.unwrap_or("sim"))?,
            lanes: spec.number("lanes", 1..=64)?.unwrap_or(1) as u32,
            interval: spec.number("ii", 1..=MAX_INTERVAL as usize)?.map(|interval| interval as u32),
            fast_math: spec.choice("math", &[("exact", false), ("fast", true)])?.unwrap_or(false),
            has_any_sizes: spec
                .choice("sizes", &[("small", false), ("any", true)])?
                .unwrap_or(spec.has("batch")),
            is_batched: spec.has("batch"),
            queue: spec.number("queue", 1..=1024)?.unwrap_or(16) as u32,
            creates_on_host: spec.choice("tasks", &[("chip", false), ("host", true)])?.unwrap_or(false),
            traces_tasks: false,
        })
    }
}

impl Circuit {
    /// Synthesises a program. Nothing need be installed for that.
    pub fn new(program: &Program, options: &Options) -> Result<Self> {
        if !options.is_batched {
            return Self::whole(program, options);
        }
        match &options.batches(program)?.usual_programs(program)?[..] {
            [only] => Self::whole(only, options),
            all => {
                let f = program.function();
                let message = format!("in batches, `{}` takes {} circuits, and not one", f.name, all.len());
                Err(Error::unsupported(&f.loc, message, "drop `batch`, or make a function of each loop"))
            }
        }
    }

    pub(crate) fn whole(program: &Program, options: &Options) -> Result<Self> {
        with_large_stack(|| {
            let plan = Arc::new(Plan::new(program, options)?);
            let attempt = |percent: u64, interval: u32| {
                let (circuit, area) = Self::build(program, &plan, options, interval);
                area.excess(options.platform.resources, percent).map_or(Ok(circuit), Err)
            };
            let least = |(percent, most)| least_that_fits(most, |interval| attempt(percent, interval));
            let outcome = match options.interval {
                // A user's own interval may fill the chip.
                Some(interval) => attempt(100, interval),
                None if options.platform.part.family == Family::Ecp5 => {
                    least(ECP5_TIMELY).or_else(|_| least((ROUTABLE, MAX_INTERVAL)))
                }
                None => least((ROUTABLE, MAX_INTERVAL)),
            };
            outcome.map_err(|(name, needed, there)| {
                let (f, platform, interval) = (program.function(), &options.platform.name, options.interval.unwrap_or(MAX_INTERVAL));
                let message =
                    format!("with ii={interval}, `{}` takes about {needed} {name}, and `{platform}` has room for {there}", f.name);
                let first = match options.interval {
                    Some(..MAX_INTERVAL) => "raise `ii`, or ".into(),
                    None if attempt(100, interval).is_ok() => {
                        format!("give an `ii`, which may fill more than {ROUTABLE}% of the logic, or ")
                    }
                    _ => String::new(),
                };
                Error::unsupported(&f.loc, message, format!("{first}use fewer `lanes` or a larger platform"))
            })
        })
    }

    fn build(program: &Program, plan: &Arc<Plan>, options: &Options, interval: u32) -> (Self, Resources) {
        let (f, Options { platform, lanes, .. }) = (plan.root.function(), options);
        let library = Library::new(&identifier(&f.name));
        let operators = Operators::new(&library, Timing::of(platform));
        // Places are left out, so that a bitstream outlives the moving of its source.
        let describe = |tree: &Tree| {
            (tree.instances, Vec::from_iter(tree.module.functions.values().map(ToString::to_string)))
        };
        let texts: Vec<_> = plan.root.all().into_iter().map(describe).collect();
        let tasks = (texts.len() > 1).then_some((options.queue, options.traces_tasks));
        let shape = (lanes, interval, options.has_any_sizes, platform.clock_mhz, platform.memory);
        let identity = Fingerprint::of((env!("CARGO_PKG_VERSION"), texts, tasks, shape)).low_bits();
        Maker::new(&plan.root, options, &operators, interval).design(&plan.root, |design| {
            let core = library.module("core", |m| {
                m.comment(&format!(
                    "`{}`, made by Trefoil for {} MHz with lanes={lanes} and ii={interval}.",
                    f.name, platform.clock_mhz
                ));
                assemble::core(m, design, identity);
            });
            let area = estimate(&core, operators.timing);
            let circuit = Self {
                core,
                report: report(plan, platform, design, area),
                interface: design.scheduler.flow.interface.clone(),
                identity,
                reaches: Reaches::new(Arc::new(program.function().clone())),
                plan: plan.clone(),
                accelerators: ([vec![f.name.clone()], design.names()].concat(), OnceLock::new()),
                clock_mhz: platform.clock_mhz,
            };
            (circuit, area)
        })
    }

    /// What links and tools need of it.
    pub fn as_core(&self) -> Core<'_> {
        Core { module: &self.core, interface: &self.interface, identity: self.identity, report: &self.report }
    }

    /// The lines of the report before those on registers.
    pub fn loops(&self) -> impl Iterator<Item = &str> {
        self.report.lines().take_while(|line| !line.starts_with("Registers")).filter(|line| !line.is_empty())
    }

    /// As one file.
    pub fn verilog(&self) -> String {
        trefoil_netlist::verilog(&self.core)
    }

    /// As one file.
    pub fn vhdl(&self) -> String {
        trefoil_netlist::vhdl(&self.core)
    }
}

/// Searches the intervals up to `most`, a power of two. If none fits, the error is that of the last.
fn least_that_fits<T, E>(
    most: u32,
    attempt: impl Fn(u32) -> std::result::Result<T, E>,
) -> std::result::Result<T, E> {
    let (mut too_small, mut interval) = (0, 1);
    let mut best = loop {
        match attempt(interval) {
            Err(_) if interval < most => (too_small, interval) = (interval, 2 * interval),
            outcome => break outcome?,
        }
    };
    while too_small + 1 < interval {
        let middle = too_small.midpoint(interval);
        match attempt(middle) {
            Ok(faster) => (best, interval) = (faster, middle),
            Err(_) => too_small = middle,
        }
    }
    Ok(best)
}
