//! Trefoil's command line, which `docs/cli.md` describes.

mod arguments;
mod array;
mod assembly;
mod npy;
mod output;
mod program;
mod synth;
mod terminal;

use arguments::{Assignments, Call};
use clap::Parser;
use program::{Entry, Loaded};
use std::{process::ExitCode, sync::Arc};
use terminal::Stdout;
use trefoil_ir::{Constant, Error, Loc, Result};

/// Runs Java methods, and functions in Trefoil's IR, on any device.
#[derive(Parser)]
#[command(name = "trefoil", version)]
enum Command {
    /// List the devices that are here, what to install for the rest, and the parts of this machine
    Devices,
    /// Run a function on numbers and .npy files, and print what it returns
    #[command(after_help = arguments::HELP)]
    Run {
        #[command(flatten)]
        entry: Entry,
        #[command(flatten)]
        assignments: Assignments,
        /// Where to run, such as `interp`, `cuda` or `cpu,threads=4,math=fast`
        #[arg(long, default_value = "auto")]
        device: String,
    },
    /// Print a function at a stage of compiling
    Compile {
        #[command(flatten)]
        entry: Entry,
        /// `ir`; `plan`; `llvm` or `asm` for the cpu device; `ptx` for cuda; `opencl` for opencl; `verilog`, `vhdl` or `report` for fpga and simd; `asm` or `listing` for simd
        #[arg(long, value_name = "STAGE", default_value = "ir")]
        emit: String,
        /// What to compile for, such as `cpu,isa=avx2` or `cuda,math=fast` [default: a device with that stage]
        #[arg(long)]
        device: Option<String>,
    },
    /// Make a circuit of a function, or the SIMD processor, and take it through Yosys and nextpnr
    Synth(synth::Synth),
}

fn main() -> ExitCode {
    let stdout = Arc::new(Stdout::default());
    let outcome = match Command::parse() {
        Command::Devices => {
            list_devices(&stdout);
            Ok(())
        }
        Command::Run { entry, assignments, device } => run(&entry, &assignments, &device, &stdout),
        Command::Compile { entry, emit, device } => compile(&entry, &emit, device.as_deref(), &stdout),
        Command::Synth(synth) => synth.run(&stdout),
    };
    match outcome.and_then(|()| stdout.status()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            terminal::tell(&error.render());
            ExitCode::FAILURE
        }
    }
}

fn list_devices(stdout: &Stdout) {
    for device in trefoil_devices::list() {
        let (state, details) = match device.status {
            Ok(details) => ("ready", details),
            Err(error) => ("missing", error.to_string()),
        };
        stdout.line(&format!("{:<8}{state:<9}{}", device.kind, device.summary));
        details.lines().for_each(|line| stdout.line(&format!("{:17}{line}", "")));
    }
    stdout.line(format!("\n{}", trefoil_devices::machine()).trim_end());
}

fn run(entry: &Entry, assignments: &Assignments, device: &str, stdout: &Arc<Stdout>) -> Result<()> {
    if entry.is_assembly() {
        return assembly::run(entry, assignments, device, stdout);
    }
    let device = trefoil_devices::open(device)?;
    let Loaded { program, java_ranks } = entry.load()?;
    let mut call = Call::new(program.function(), assignments, &java_ranks)?;
    let sink = stdout.clone();
    device.redirect_prints(Arc::new(move |line| sink.line(line)));
    let results = device.run(&program, &mut call.arguments())?;
    // All ranks have the same, and would write the same files at once.
    if device.rank().0 > 0 {
        return Ok(());
    }
    hand_over(&results, &call, stdout)
}

/// Prints the results, and writes the arrays to their files.
fn hand_over(results: &[Constant], call: &Call, stdout: &Stdout) -> Result<()> {
    results.iter().for_each(|result| stdout.line(&result.to_string()));
    stdout.status()?;
    call.save()
}

fn compile(entry: &Entry, stage: &str, device: Option<&str>, stdout: &Stdout) -> Result<()> {
    let text = match entry.is_assembly() {
        true => assembly::emit(entry, stage, device)?,
        false => {
            let device = device.unwrap_or_else(|| trefoil_devices::usual_device(stage));
            trefoil_devices::emit(device, &entry.load()?.program, stage)?
        }
    };
    stdout.line(text.trim_end());
    Ok(())
}

/// A mistake on the command line or in a file, whose place the message names.
fn mistake(message: impl Into<String>) -> Error {
    Error::invalid(&Loc::default(), message)
}
