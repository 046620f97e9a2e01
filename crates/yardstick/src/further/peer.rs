//! Compiles `loops.c` with the system's compiler, and calls its functions.
#![allow(unsafe_code)]

use crate::Failure;
use libloading::Library;
use std::{fs, mem::ManuallyDrop, process::Command};

const WORDS: usize = 6;

/// OpenMP's threads never end, so the library is never unloaded.
pub struct Peer(ManuallyDrop<Library>);

impl Peer {
    pub fn compile() -> Result<Self, Failure> {
        let folder = tempfile::tempdir()?;
        fs::write(folder.path().join("loops.c"), include_str!("loops.c"))?;
        let widest: &[&str] = if cfg!(target_arch = "x86_64") { &["-mprefer-vector-width=512"] } else { &[] };
        // Linking with `-ffast-math` would make this whole process flush subnormals.
        let steps = [
            [&["-O3", "-march=native", "-ffast-math", "-fopenmp", "-fPIC", "-c", "loops.c"], widest].concat(),
            vec!["-shared", "-fopenmp", "loops.o", "-o", "loops.so", "-lm"],
        ];
        for arguments in steps {
            let status = Command::new("cc").args(&arguments).current_dir(folder.path()).status();
            if !status.map_err(|error| format!("cannot run `cc`: {error}"))?.success() {
                return Err(format!("`cc {}` failed", arguments.join(" ")).into());
            }
        }
        // SAFETY: it was just built from that source, which runs nothing as it loads.
        Ok(Self(ManuallyDrop::new(unsafe { Library::new(folder.path().join("loops.so")) }?)))
    }

    /// # Safety
    /// The words are that function's arguments, and its arrays are as long as its sizes say.
    pub unsafe fn call(&self, name: &str, words: &[usize]) -> Result<(), Failure> {
        type Function = unsafe extern "C" fn(usize, usize, usize, usize, usize, usize);
        let [a, b, c, d, e, f]: [usize; WORDS] =
            std::array::from_fn(|at| words.get(at).copied().unwrap_or(0));
        // SAFETY: the caller's promise. So few words go in registers, where spare ones do no harm.
        unsafe { self.0.get::<Function>(name.as_bytes())?(a, b, c, d, e, f) };
        Ok(())
    }
}
