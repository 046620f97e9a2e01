//! Compiles a core's Verilog into a library, and runs that.
#![allow(unsafe_code)]

use super::model::{Model, Pin, Pins};
use crate::tool::{self, failed};
use libloading::Library;
use std::{
    ffi::{CString, c_char, c_void},
    fs,
    path::{Path, PathBuf},
    process::Command,
    sync::OnceLock,
};
use trefoil_ir::{Error, Result};
use trefoil_netlist::{Module, verilog};
use trefoil_runtime::{DiskCache, Fingerprint, info};

const REMEDY: &str =
    "the `fpga` device simulates with Verilator 5 and a C++ compiler (Debian: verilator g++)";
const WRAPPER: &str = include_str!("wrapper.cpp");
const FLAGS: [&str; 5] = ["-std=c++17", "-fPIC", "-w", "-fvisibility=hidden", "-pipe"];

/// Verilator's own code, which all cores share.
const RUNTIME: [&str; 3] = ["verilated.cpp", "verilated_threads.cpp", "verilated_vcd_c.cpp"];

pub fn version() -> Result<String> {
    static VERSION: OnceLock<Result<String>> = OnceLock::new();
    let ask = || {
        tool::run(Command::new("c++").arg("--version"), REMEDY)?;
        Ok(tool::run(Command::new("verilator").arg("--version"), REMEDY)?
            .split_whitespace()
            .take(2)
            .collect::<Vec<_>>()
            .join(" "))
    };
    VERSION.get_or_init(ask).clone()
}

pub struct Verilated {
    model: *mut c_void,
    step: unsafe extern "C" fn(*mut c_void, *mut u64),
    record: unsafe extern "C" fn(*mut c_void, *const c_char),
    free: unsafe extern "C" fn(*mut c_void),
    limbs: usize,
    _library: Library,
}

// SAFETY: the model has a context of its own, and is used by one thread at a time.
unsafe impl Send for Verilated {}

impl Verilated {
    pub fn new(core: &Module, traces: bool) -> Result<Self> {
        let folder = tempfile::tempdir().map_err(failed("make a folder in", &std::env::temp_dir()))?;
        let (build, text) =
            (Build { folder: folder.path(), traces, cache: DiskCache::from_environment() }, verilog(core));
        let path = build.cached("core.so", (&text, WRAPPER), |path| build.library(core, &text, path))?;
        let unloadable = |error: libloading::Error| {
            Error::Unavailable(format!("cannot load a simulated circuit: {error}"))
        };
        // SAFETY: the library was built from the wrapper, whose functions have these types.
        unsafe {
            let library = Library::new(path).map_err(unloadable)?;
            let new: unsafe extern "C" fn() -> *mut c_void =
                *library.get(b"model_new").map_err(unloadable)?;
            let (step, record) = (
                *library.get(b"model_step").map_err(unloadable)?,
                *library.get(b"model_record").map_err(unloadable)?,
            );
            let free = *library.get(b"model_free").map_err(unloadable)?;
            Ok(Self { model: new(), step, record, free, limbs: Pins::new(core).0.len(), _library: library })
        }
    }
}

impl Model for Verilated {
    fn step(&mut self, pins: &mut Pins) {
        assert_eq!(pins.0.len(), self.limbs);
        // SAFETY: the model lives, and touches only so many limbs.
        unsafe { (self.step)(self.model, pins.0.as_mut_ptr()) }
    }

    fn record(&mut self, waveform: Option<&Path>) -> Result<()> {
        // Verilator says nothing if it cannot write the file.
        let start = |path: &Path| {
            fs::write(path, "").and_then(|()| Ok(CString::new(path.as_os_str().as_encoded_bytes())?))
        };
        let path =
            waveform.map(|path| start(path).map_err(failed("write the waveform", path))).transpose()?;
        // SAFETY: the model lives, and the path is null or a string.
        unsafe { (self.record)(self.model, path.as_ref().map_or(std::ptr::null(), |path| path.as_ptr())) };
        Ok(())
    }
}

impl Drop for Verilated {
    fn drop(&mut self) {
        // SAFETY: the model lives, and the library is dropped after this.
        unsafe { (self.free)(self.model) }
    }
}

struct Build<'a> {
    folder: &'a Path,
    traces: bool,
    cache: Option<DiskCache>,
}

impl Build<'_> {
    /// A file in the folder, from the disk cache or else from `make`.
    fn cached(
        &self,
        name: &str,
        sources: impl std::hash::Hash,
        make: impl FnOnce(&Path) -> Result<()>,
    ) -> Result<PathBuf> {
        let (path, key) = (
            self.folder.join(name),
            Fingerprint::of((name, sources, version()?, FLAGS, self.traces, std::env::consts::ARCH)),
        );
        match self.cache.as_ref().and_then(|cache| cache.load(key)) {
            Some(contents) => fs::write(&path, contents).map_err(failed("write", &path))?,
            None => {
                make(&path)?;
                if let (Some(cache), Ok(contents)) = (&self.cache, fs::read(&path)) {
                    cache.store(key, &contents);
                }
            }
        }
        Ok(path)
    }

    /// Compiles files as one, so that their headers are read once.
    fn compile(&self, include: &Path, files: &[String], level: &str, object: &Path) -> Result<()> {
        let source = object.with_extension("cpp");
        fs::write(&source, files.iter().map(|file| format!("#include \"{file}\"\n")).collect::<String>())
            .map_err(failed("write", &source))?;
        let mut command = Command::new("c++");
        command.args(FLAGS).arg(level).arg(format!("-DVM_TRACE={}", u8::from(self.traces)));
        for folder in [include, &include.join("vltstd"), self.folder] {
            command.arg("-I").arg(folder);
        }
        tool::run(command.arg("-c").arg(source).arg("-o").arg(object), REMEDY).map(drop)
    }

    fn library(&self, core: &Module, text: &str, library: &Path) -> Result<()> {
        info!("compiling `{}` for Verilator", core.name);
        let include = Path::new(
            tool::run(Command::new("verilator").args(["--getenv", "VERILATOR_ROOT"]), REMEDY)?.trim(),
        )
        .join("include");
        let runtime: Vec<_> =
            RUNTIME[..2 + usize::from(self.traces)].iter().map(|&file| file.into()).collect();
        let objects = std::thread::scope(|scope| {
            let runtime = scope.spawn(|| {
                self.cached("runtime.o", &include, |object| self.compile(&include, &runtime, "-O0", object))
            });
            let compile = |(name, files, level): (&str, Vec<String>, &'static str)| {
                let (object, include) = (self.folder.join(name), &include);
                scope.spawn(move || self.compile(include, &files, level, &object).map(|()| object))
            };
            let [slow, fast] = self.verilate(core, text)?;
            let threads = [("slow.o", slow, "-O0"), ("fast.o", fast, "-O1")].map(compile);
            threads
                .into_iter()
                .chain([runtime])
                .map(|thread| thread.join().expect("compiling does not panic"))
                .collect::<Result<Vec<_>>>()
        })?;
        tool::run(
            Command::new("c++").args(["-shared", "-pthread", "-s"]).args(objects).arg("-o").arg(library),
            REMEDY,
        )
        .map(drop)
    }

    /// The files of C++ that run once, and those that run in each cycle.
    fn verilate(&self, core: &Module, text: &str) -> Result<[Vec<String>; 2]> {
        for (name, contents) in [("core.v", text), ("wrapper.cpp", WRAPPER), ("ports.h", &port_macros(core))]
        {
            fs::write(self.folder.join(name), contents).map_err(failed("write in", self.folder))?;
        }
        let mut command = Command::new("verilator");
        command.current_dir(self.folder).args([
            "--cc",
            "core.v",
            "--prefix",
            "Vcore",
            "--Mdir",
            ".",
            "--top-module",
            &core.name,
        ]);
        command.args([
            "-Wno-fatal",
            "-Wno-lint",
            "-Wno-style",
            "--x-assign",
            "fast",
            "--x-initial",
            "fast",
            "--unroll-count",
            "1",
            "-fno-expand",
        ]);
        tool::run(
            command.args(["--output-split-cfuncs", "400"]).args(self.traces.then_some("--trace")),
            REMEDY,
        )?;
        let entries = fs::read_dir(self.folder).map_err(failed("read", self.folder))?;
        let names = entries.filter_map(|entry| entry.ok()?.file_name().into_string().ok());
        let sources = names
            .filter(|name| name.starts_with("Vcore") && name.ends_with(".cpp"))
            .chain(["wrapper.cpp".into()]);
        let (slow, fast) = sources.partition(|name: &String| {
            name.ends_with("__Slow.cpp") || name.contains("__Syms") || name.contains("__Trace")
        });
        Ok([slow, fast])
    }
}

fn port_macros(core: &Module) -> String {
    let copies = |is_output: bool| {
        // Verilator renames `interrupt`, and the host polls.
        let ports = core
            .ports
            .iter()
            .zip(Pin::all(core))
            .filter(|(port, _)| port.is_output == is_output && port.name != "interrupt");
        let copy = |(port, pin): (&trefoil_netlist::Port, Pin)| {
            let (own, other) = (format!("&core.{}", port.name), format!("pins + {}", pin.start));
            let [to, from] = if is_output { [other, own] } else { [own, other] };
            format!(" std::memcpy({to}, {from}, sizeof core.{});", port.name)
        };
        ports.map(copy).collect::<String>()
    };
    format!(
        "#define CLOCK {}\n#define INPUTS{}\n#define OUTPUTS{}\n",
        core.clock,
        copies(false),
        copies(true)
    )
}
