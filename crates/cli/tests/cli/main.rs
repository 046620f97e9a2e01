//! Runs the `trefoil` binary, in a folder that starts with the examples.

mod commands;
mod examples;
mod files;
mod mistakes;
mod outputs;

use std::{fs, io::Write, path::PathBuf, process::Command, sync::OnceLock};
use tempfile::TempDir;

struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        let folder = Self(TempDir::new().unwrap());
        for example in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples")).unwrap() {
            let example = example.unwrap();
            if example.path().is_file() {
                fs::copy(example.path(), folder.0.path().join(example.file_name())).unwrap();
            }
        }
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    /// `auto` is the interpreter here, so that the tests need no LLVM.
    fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_trefoil"));
        command.args(arguments.split_whitespace()).current_dir(self.0.path());
        command.env("TREFOIL_DEVICE", "interp").env("TREFOIL_CACHE", "off");
        command
    }

    /// The standard output of a command that must succeed.
    fn succeed(&self, arguments: &str) -> String {
        let output = self.command(arguments).output().unwrap();
        assert!(output.status.success(), "{arguments}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    /// Runs a command that must fail with this in its message, and leave the folder as it was.
    fn fail(&self, arguments: &str, expected: &str) {
        let before = self.contents();
        let output = self.command(arguments).output().unwrap();
        let message = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.code() == Some(1) && message.contains(expected), "{arguments}: {message}");
        assert!(self.contents() == before, "{arguments} changed a file");
    }

    fn contents(&self) -> std::collections::BTreeMap<PathBuf, Option<Vec<u8>>> {
        let paths = fs::read_dir(self.0.path()).unwrap().map(|entry| entry.unwrap().path());
        paths.map(|path| (path.clone(), fs::read(path).ok())).collect()
    }

    /// The shape and the elements of a file.
    fn read<T: npyz::Deserialize>(&self, name: &str) -> (Vec<u64>, Vec<T>) {
        let file = npyz::NpyFile::new(fs::File::open(self.path(name)).unwrap()).unwrap();
        assert_eq!(file.order(), npyz::Order::C);
        (file.shape().into(), file.into_vec().unwrap())
    }

    fn write_floats(&self, name: &str, shape: &str, values: &[f32]) {
        self.write(name, npy("<f4", shape, values.iter().flat_map(|value| value.to_le_bytes())));
    }

    /// The command for a machine on which no driver finds a device.
    fn command_without_gpus(&self, arguments: &str) -> Command {
        let mut command = self.command(arguments);
        fs::create_dir_all(self.path("no-drivers")).unwrap();
        command.env("CUDA_VISIBLE_DEVICES", "").env("OCL_ICD_VENDORS", self.path("no-drivers"));
        command.env_remove("OCL_ICD_FILENAMES");
        command
    }

    /// Whether a kind of device is here. In CI, only `cuda` may be missing.
    fn has(&self, kind: &str) -> bool {
        static LISTING: OnceLock<String> = OnceLock::new();
        let ready = LISTING.get_or_init(|| self.succeed("devices")).contains(&format!("{kind:<8}ready"));
        assert!(ready || kind == "cuda" || std::env::var_os("CI").is_none(), "CI needs the {kind} device");
        if !ready {
            // Unlike `eprintln!`, this gets past the test harness.
            let _ = writeln!(std::io::stderr(), "skipped: the command line on `{kind}`, which is missing");
        }
        ready
    }
}

fn npy(dtype: &str, shape: &str, data: impl IntoIterator<Item = u8>) -> Vec<u8> {
    npy_with_header(&format!("{{'descr': '{dtype}', 'fortran_order': False, 'shape': {shape}, }}\n"), data)
}

fn npy_with_header(header: &str, data: impl IntoIterator<Item = u8>) -> Vec<u8> {
    let start = [b"\x93NUMPY\x01\0", &(header.len() as u16).to_le_bytes()[..], header.as_bytes()].concat();
    start.into_iter().chain(data).collect()
}
