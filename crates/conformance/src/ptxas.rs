//! NVIDIA's assembler, which checks PTX where there is no GPU.

use std::{env, ffi::OsString, fs, process::Command};
use trefoil_ir::{Error, Result};

/// How many of the assembler's complaints an error repeats.
const MAX_COMPLAINTS: usize = 10;

/// The program that `TREFOIL_PTXAS` names, or else `ptxas` on the path.
pub struct Ptxas(OsString);

impl Ptxas {
    /// Makes sure that it runs.
    pub fn find() -> Result<Self> {
        let program = env::var_os("TREFOIL_PTXAS").unwrap_or("ptxas".into());
        match Command::new(&program).arg("--version").output() {
            Ok(_) => Ok(Self(program)),
            Err(error) => Err(Error::Unavailable(format!(
                "{} does not run ({error}); `pip install nvidia-cuda-nvcc-cu12`, and set TREFOIL_PTXAS",
                program.display()
            ))),
        }
    }

    /// Assembles a module as the driver's linker does, but without optimising. A warning is an error.
    pub fn check(&self, ptx: &str) -> Result<()> {
        let run = || {
            let folder = tempfile::tempdir()?;
            let source = folder.path().join("kernel.ptx");
            fs::write(&source, ptx)?;
            // Newer assemblers make no machine code for the oldest GPUs, but still check against `.target`.
            let options = ["--compile-only", "--gpu-name=sm_80", "--opt-level=0", "--warning-as-error", "-o"];
            Command::new(&self.0).args(options).arg(source.with_extension("o")).arg(&source).output()
        };
        let output = run().map_err(|error| Error::Internal(format!("ptxas does not run: {error}")))?;
        if output.status.success() {
            return Ok(());
        }
        let quote = |complaint: &str| {
            let number: usize = complaint.split_once("line ")?.1.split_once(';')?.0.parse().ok()?;
            ptx.lines().nth(number.checked_sub(1)?)
        };
        let log = String::from_utf8_lossy(&output.stderr);
        let lines =
            log.lines().take(MAX_COMPLAINTS).map(|line| format!("\n{line}{}", quote(line).unwrap_or("")));
        Err(Error::Internal(format!("ptxas ended with {}:{}", output.status, lines.collect::<String>())))
    }
}
