//! The processor as a netlist.
//!
//! The sequencer issues one instruction in a cycle, in order, and holds back one whose operands are not there. Its own
//! datapath runs each at once. The elements follow [`SKEW`] cycles later, so that a scalar operand can cross the chip.

mod datapath;
mod elements;
mod fetch;
mod issue;
mod transfers;
mod units;

pub use units::Latencies;

use crate::{
    Config,
    isa::{Opcode, Unit},
};
use std::sync::Arc;
use trefoil_fpga::{
    Core,
    kit::{
        Argument, Bus, Control, Interface, Master, Meaning, Message, Operators, Outcome, Ports, Timing, axi,
        estimate,
    },
};
use trefoil_ir::{Error, Loc, Result, Scalar};
use trefoil_netlist::{Builder, Library, Module, Wire, verilog};
use trefoil_runtime::Fingerprint;
use units::Units;

/// How many cycles the elements are behind the sequencer.
const SKEW: u32 = 2;
const WORD: u32 = 32;

/// One configuration as hardware.
pub struct Processor {
    module: Arc<Module>,
    interface: Interface,
    identity: u64,
    report: String,
    pub(crate) latencies: Latencies,
}

/// What all parts need to know.
struct Design<'a> {
    config: &'a Config,
    operators: &'a Operators<'a>,
    units: Units,
}

impl Design<'_> {
    /// Of a register's number.
    fn number_bits(&self) -> u32 {
        self.config.registers().ilog2()
    }

    fn has(&self, unit: Unit) -> bool {
        self.config.has_floats || !unit.is_float()
    }

    /// The address of a byte on the bus.
    fn on_bus<'m>(&self, address: Wire<'m>) -> Wire<'m> {
        let memory = self.config.memory();
        address.resize(self.config.address_bits()).resize(memory.address_bits()) + u128::from(memory.base)
    }
}

/// Whether an opcode is among those that pass a test. This is how the table becomes the decoder.
fn is<'m>(opcode: Wire<'m>, test: impl Fn(Opcode) -> bool) -> Wire<'m> {
    let m = opcode.graph;
    let truths: Vec<_> =
        (0..1 << opcode.width()).map(|code| Opcode::ALL.get(code).is_some_and(|&op| test(op))).collect();
    opcode.pick(&Vec::from_iter(truths.into_iter().map(|holds| m.truth(holds))))
}

/// The `or` of the words whose bits are set.
fn chosen<'m>(m: &'m Builder<'m>, choices: impl IntoIterator<Item = (Wire<'m>, Wire<'m>)>) -> Wire<'m> {
    m.any(choices.into_iter().map(|(is_chosen, word)| is_chosen.select(word, 0)))
}

impl Processor {
    /// Builds it. Nothing need be installed for that.
    pub fn new(config: &Config) -> Result<Self> {
        let (library, platform) = (Library::new("simd"), &config.platform);
        let operators = Operators::new(&library, Timing::of(platform));
        let design =
            Design { config, operators: &operators, units: Units::new(&operators, config.has_floats) };
        let interface = Interface {
            arguments: vec![("program".into(), Argument::Address(0))],
            // The instructions that have issued.
            results: vec![Scalar::U64],
            messages: vec![Message {
                meaning: Meaning::Allocate { element: Scalar::U8, is_lent: false },
                values: 0,
            }],
        };
        let settings = (config.elements, config.has_floats, platform.clock_mhz, platform.memory);
        let identity =
            Fingerprint::of((env!("CARGO_PKG_VERSION"), "simd", settings, Opcode::ALL.len())).low_bits();
        let module = library.module("core", |m| core(m, &design, &interface, identity));

        let (area, floats) =
            (estimate(&module, operators.timing), if config.has_floats { "hard" } else { "soft" });
        let title = format!("a processor with pes={} and floats={floats}", config.elements);
        if let Some((name, needed, there)) = area.excess(platform.resources, 100) {
            let message = format!("{title} takes about {needed} {name}, and `{}` has {there}", platform.name);
            return Err(Error::invalid(&Loc::default(), message + "; use fewer `pes`, or a larger platform"));
        }
        let area = area.named().map(|(name, count)| format!("{count} {name}")).join(", ");
        let (latencies, registers) = (design.units.latencies(), interface.registers());
        let report = format!(
            "On {} at {} MHz, {title}\nCycles until a result can be used: {latencies}\nEstimated area: {area}\n\n\
             Registers, after those of a Vitis kernel:\n  {:#05x}  the program's address\n  {:#05x}  the instructions issued\n  \
             {:#05x}  status\n  {:#05x}  message\n  {:#05x}  reply\n  {:#05x}  cycles\n  {:#05x}  identity\n",
            platform.name,
            platform.clock_mhz,
            registers.arguments[0],
            registers.results[0],
            registers.status,
            registers.message,
            registers.reply,
            registers.cycles,
            registers.identity,
        );
        Ok(Self { module, interface, identity, report, latencies })
    }

    /// What links and tools need of it.
    pub fn as_core(&self) -> Core<'_> {
        Core {
            module: &self.module,
            interface: &self.interface,
            identity: self.identity,
            report: &self.report,
        }
    }

    /// As one file.
    pub fn verilog(&self) -> String {
        verilog(&self.module)
    }
}

fn core<'m>(m: &'m Builder<'m>, design: &Design, interface: &Interface, identity: u64) {
    let (config, always) = (design.config, m.truth(true));
    m.comment(&format!(
        "Trefoil's SIMD processor with {} elements, for {} MHz.",
        config.elements, config.platform.clock_mhz
    ));
    let reset = m.register("ap_rst", 1);
    m.update(reset, always, !m.input("ap_rst_n", 1));
    m.clock("ap_clk", reset);
    let (control, starts, memory) =
        (Control::new(m, interface, false), m.link("call_starts", 1), config.memory());
    let mut master = Master::new(m, "gmem0".into(), memory);

    let part = |name: &str, build: &dyn Fn(&Builder)| m.instance(name, m.library.module(name, build));
    let fetch = part("fetch", &|m| fetch::build(m, design));
    let sequencer = part("sequencer", &|m| issue::build(m, design));
    let array = part("elements", &|m| elements::build(m, design));
    let transfers = part("transfers", &|m| transfers::build(m, design));
    let started = m.flag("has_started", always, starts);
    fetch.set("starts", started);
    fetch.set("first_address", control.arguments[0]);
    sequencer.set("starts", started);
    sequencer.feed("next", &["word"], fetch.drain("next", &["word"]));
    for (from, to, names) in [
        (&sequencer, &fetch, &["jumps", "target", "stops"][..]),
        (&sequencer, &array, &elements::FROM_SEQUENCER),
        (&array, &sequencer, &["any_holds"]),
        (&sequencer, &transfers, &transfers::COMMAND),
        (&transfers, &sequencer, &["has_room", "frees_chain"]),
        (&transfers, &array, &elements::FROM_TRANSFERS),
        (&array, &transfers, &elements::TO_TRANSFERS),
    ] {
        names.iter().for_each(|name| to.set(name, from.get(name)));
    }
    sequencer.feed("answer", &["register", "word"], transfers.drain("answer", &["register", "word"]));

    let fill = master.read(fetch.drain("line", &["address", "length"]));
    fetch.set("fill_valid", fill.valid);
    fetch.set("fill_word", fill.word);
    transfers::connect(&transfers, design, &mut master, control.reply);
    let has_failed = axi(master.finish().expect("it reads"), "gmem0", memory);
    let others = (1..memory.ports)
        .map(|at| axi(Bus::shared(m, Vec::new(), memory.width), &format!("gmem{at}"), memory));
    let has_bus_error = m.flag("bus_failed", always, m.any(others.chain([has_failed])));

    let ends = transfers.drain("end", &[]).when(fetch.get("is_idle")).with(vec![sequencer.get("issued")]);
    let messages = transfers.drain("message", &["word"]);
    let outcome = Outcome { ends, messages, has_bus_error, is_aborted: m.truth(false), identity };
    m.assign(starts, control.finish(interface, outcome));
}
