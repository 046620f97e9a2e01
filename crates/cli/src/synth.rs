//! `trefoil synth`.

use crate::{mistake, program::Entry, terminal::Stdout};
use clap::{Args, ValueEnum};
use indicatif::{ProgressBar, ProgressStyle};
use std::{path::PathBuf, time::Duration};
use trefoil_fpga::{Circuit, Core, Goal, Options, Platform, Synthesis};
use trefoil_ir::Result;
use trefoil_runtime::Spec;
use trefoil_simd::{Config, Processor};

#[derive(Args)]
pub struct Synth {
    /// A .tir, .class or .jar file. The processor of `--device simd` takes none
    #[arg(requires = "function")]
    file: Option<PathBuf>,
    /// The name of a function in it
    function: Option<String>,
    /// More folders and jars that hold classes, separated by `:`
    #[arg(long, value_name = "PATH", value_delimiter = ':')]
    class_path: Vec<PathBuf>,
    /// `ulx3s-85f`, `zcu102`, `alveo-u250`, `sim` or a TOML file [default: that of the device]
    #[arg(long)]
    platform: Option<String>,
    /// The folder for all files
    #[arg(long, value_name = "FOLDER")]
    out: PathBuf,
    /// What will run it, such as `fpga,lanes=4,ii=2` or `simd,pes=16`
    #[arg(long, default_value = "fpga")]
    device: String,
    /// The last thing to make
    #[arg(long, default_value = "bitstream")]
    until: Until,
    /// For the placer. If the clock is just missed, the next three are tried
    #[arg(long, default_value_t = 1)]
    seed: u32,
    /// Add no checks. For a source.tir from TREFOIL_DUMP, this gives the circuit that its program expects
    #[arg(long)]
    as_is: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Until {
    /// Verilog, VHDL, the report and the scripts
    Hdl,
    /// Yosys's count of the core's cells
    Area,
    /// For the ECP5; for other chips this is the same as `area`
    Bitstream,
}

impl Synth {
    pub fn run(&self, stdout: &Stdout) -> Result<()> {
        let (spec, platform) = (Spec::parse(&self.device)?, self.platform.as_deref());
        match (self.file.clone().zip(self.function.clone()), spec.kind()) {
            (None, "simd") => {
                let (config, _) = Config::read(&spec, platform)?;
                self.synthesise(Processor::new(&config)?.as_core(), &config.platform, stdout)
            }
            (Some(_), "simd") => Err(mistake("the processor of `simd` runs any function, so name none")),
            (None, _) => {
                Err(mistake("name a file and a function in it, or make the processor with `--device simd`"))
            }
            (Some((file, function)), _) => {
                let options = Options::for_synthesis(&spec, platform)?;
                let entry = Entry { file, function, class_path: self.class_path.clone() };
                let circuit = Circuit::new(
                    &if self.as_is { entry.load_as_is()? } else { entry.load()?.program },
                    &options,
                )?;
                circuit.loops().for_each(|line| stdout.line(line));
                self.synthesise(circuit.as_core(), &options.platform, stdout)
            }
        }
    }

    fn synthesise(&self, core: Core, platform: &Platform, stdout: &Stdout) -> Result<()> {
        let style = ProgressStyle::with_template("{spinner} {elapsed:>3} {prefix}: {wide_msg}")
            .expect("the template is sound");
        let spinner = ProgressBar::new_spinner().with_style(style);
        spinner.enable_steady_tick(Duration::from_millis(200));
        let progress = |step: &str, line: &str| {
            // Without a terminal there is no spinner, and each step gets a line.
            if spinner.prefix() != step && spinner.is_hidden() {
                stdout.line(&format!("{step}..."));
            }
            spinner.set_prefix(step.to_owned());
            spinner.set_message(line.trim().to_owned());
        };
        let goal = [Goal::Hdl, Goal::Area, Goal::Bitstream][self.until as usize];
        let outcome =
            Synthesis { core, platform, folder: &self.out, goal, seed: self.seed, progress: &progress }.run();
        spinner.finish_and_clear();
        outcome.map(|lines| lines.iter().for_each(|line| stdout.line(line)))
    }
}
