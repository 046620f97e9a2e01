//! Reads a function from a file.

mod class_path;
mod java;

use crate::mistake;
use clap::Args;
use std::path::{Path, PathBuf};
use trefoil_ir::Result;
use trefoil_runtime::{Program, listed};

/// Where a function is.
#[derive(Args)]
pub struct Entry {
    /// A .tir, .class or .jar file, or a .s file of assembly for `simd`
    pub file: PathBuf,
    /// The name of a function in it. A static method is `blur`, `Filters.blur` or `Filters.blur(int,float[])`
    pub function: String,
    /// More folders and jars that hold classes, separated by `:`
    #[arg(long, value_name = "PATH", value_delimiter = ':')]
    pub class_path: Vec<PathBuf>,
}

pub struct Loaded {
    pub program: Program,
    /// For each parameter of a Java method, its dimensions.
    pub java_ranks: Vec<usize>,
}

impl Entry {
    pub fn load(&self) -> Result<Loaded> {
        let name = self.file.display();
        if has_extension(&self.file, "class") || has_extension(&self.file, "jar") {
            java::load(self)
        } else if has_extension(&self.file, "java") {
            Err(mistake(format!(
                "{name} is source code; compile it with `javac -g`, and give the .class file"
            )))
        } else if self.is_assembly() {
            Err(mistake(format!("{name} is assembly, which only runs on `simd`")))
        } else if !self.class_path.is_empty() {
            Err(mistake(format!("`--class-path` is for .class and .jar files, which {name} is not")))
        } else {
            Ok(Loaded { program: Program::read(&self.file, &self.function)?, java_ranks: Vec::new() })
        }
    }

    pub fn is_assembly(&self) -> bool {
        has_extension(&self.file, "s") || has_extension(&self.file, "asm")
    }

    /// A function of a .tir file without more checks, for making a circuit of it.
    #[allow(unsafe_code)]
    pub fn load_as_is(&self) -> Result<Program> {
        let (module, entry) = trefoil_runtime::read_module(&self.file, &self.function)?;
        // SAFETY: `synth` does not run it.
        unsafe { Program::from_trusted(&module, entry) }
    }
}

fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|own| own.eq_ignore_ascii_case(extension))
}
