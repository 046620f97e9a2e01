//! The environment variables, each tried on a new process.

use crate::{
    double,
    process::{command, outcome},
};
use std::{
    ffi::OsStr,
    fs,
    path::{Path, PathBuf},
};
use trefoil::{Device, Result};

pub const PROBE: &str = "environment::a_kernel_runs_on_auto";

/// Other tests run this one in environments of their making, and read what it prints.
#[test]
fn a_kernel_runs_on_auto() -> Result<()> {
    let (device, mut out) = (Device::open("auto")?, [0; 2]);
    double::run(&device, &[3, 4], &mut out)?;
    assert_eq!(out, [6, 8]);
    println!("ran on `{}`", device.name());
    if fs::read_to_string("/proc/self/maps").unwrap().contains("libLLVM") {
        println!("LLVM is loaded");
    }
    Ok(())
}

pub fn probe(variables: &[(&str, &OsStr)]) -> Result<String, String> {
    outcome(
        command(PROBE)
            .env("TREFOIL_DEVICE", "auto,among=cpu")
            .envs(variables.iter().copied())
            .output()
            .unwrap(),
    )
}

/// The files in a folder, at any depth.
pub fn files_in(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files_in(&path) } else { vec![path] }).collect()
}

#[test]
fn trefoil_device_replaces_auto() {
    let with = |device: &str| probe(&[("TREFOIL_DEVICE", device.as_ref())]);
    for (device, opened) in [("interp", "interp"), ("cpu,threads=2\r\n", "cpu,threads=2")] {
        assert!(with(device).unwrap().contains(&format!("ran on `{opened}`")), "{device}");
    }
    // Where there is a GPU, it has a choice.
    for device in ["auto", ""] {
        let text = with(device).unwrap();
        assert!(text.contains("ran on `cpu`") || text.contains("ran on `auto`"), "{text}");
    }
    assert!(with("cpu,threads=x").unwrap_err().contains("TREFOIL_DEVICE `cpu,threads=x`, column 13"));
    assert!(with("cuda:99").unwrap_err().contains("Unavailable"));
}

#[test]
fn without_llvm_the_error_says_what_to_install_and_the_interpreter_works() {
    let folder = tempfile::tempdir().unwrap();
    let text = folder.path().join("libLLVM-20.so");
    fs::write(&text, "no library").unwrap();
    for path in [&folder.path().join("missing"), folder.path(), &text] {
        let llvm = ("TREFOIL_LLVM", path.as_os_str());
        let error = probe(&[llvm]).unwrap_err();
        assert!(error.contains("Unavailable") && error.contains("apt install"), "{error}");
        assert!(error.contains(path.to_str().unwrap()) && !error.contains("panicked"), "{error}");
        probe(&[llvm, ("TREFOIL_DEVICE", "interp".as_ref())]).unwrap();
    }
}

#[test]
fn a_library_that_is_not_llvm_is_refused() {
    let maps = fs::read_to_string("/proc/self/maps").unwrap();
    let libc = maps.split_whitespace().find(|word| word.contains("/libc.so")).unwrap();
    let error = probe(&[("TREFOIL_LLVM", libc.as_ref())]).unwrap_err();
    assert!(error.contains("another library") && error.contains("apt install"), "{error}");
}

#[test]
fn trefoil_dump_gets_each_stage_even_of_cached_code() {
    let (cache, dump) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let cache = ("TREFOIL_CACHE", cache.path().as_os_str());
    probe(&[cache]).unwrap();
    probe(&[cache, ("TREFOIL_DUMP", dump.path().as_os_str())]).unwrap();
    let files = files_in(dump.path());
    for stage in ["source.tir", "normalized.tir", "lowered.ll", "optimized.ll", "code.s"] {
        let file = files.iter().find(|file| file.ends_with(stage)).expect(stage);
        assert!(!fs::read(file).unwrap().is_empty(), "{stage}");
    }
}
