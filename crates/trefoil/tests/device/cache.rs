use crate::{
    devices, double,
    environment::{PROBE, files_in, probe},
    process::{command, outcome},
};
use std::{ffi::OsStr, fs, path::Path, process::Stdio};
use trefoil::Result;

/// Whether a new process had to compile.
fn compiles(cache: &Path, device: &str) -> bool {
    let variables = [("TREFOIL_CACHE", cache.as_os_str()), ("TREFOIL_DEVICE", OsStr::new(device))];
    probe(&variables).unwrap().contains("LLVM is loaded")
}

#[test]
fn a_thousand_sizes_compile_once() -> Result<()> {
    let (x, mut out) = (vec![1; 1000], vec![0; 1000]);
    for device in devices("") {
        for len in 0..1000 {
            double::run(&device, &x[..len], &mut out[..len])?;
        }
        assert!(device.stats().compiles <= 1, "{device:?}");
    }
    Ok(())
}

/// The kernels of all these modules have the same name, text and place.
macro_rules! version {
    ($module:ident, $offset:literal, $weights:expr, $factor:literal) => {
        mod $module {
            const OFFSET: u32 = $offset;
            static WEIGHTS: [u32; 20] = $weights;

            #[trefoil::kernel]
            fn helper(x: u32) -> u32 {
                x * $factor
            }

            #[trefoil::kernel]
            pub fn score(position: usize) -> u32 {
                helper(WEIGHTS[position]) + OFFSET
            }
        }
    };
}

version!(original, 1, [10; 20], 2);
version!(other_constant, 5, [10; 20], 2);
version!(other_table, 1, [30; 20], 2);
version!(other_helper, 1, [10; 20], 7);

#[test]
fn a_changed_helper_constant_or_table_gets_new_code() -> Result<()> {
    for device in devices("") {
        assert_eq!(original::score::run(&device, 3)?, 21);
        assert_eq!(other_constant::score::run(&device, 3)?, 25);
        assert_eq!(other_table::score::run(&device, 3)?, 61);
        assert_eq!(other_helper::score::run(&device, 3)?, 71);
    }
    Ok(())
}

#[test]
fn an_entry_serves_later_processes_with_the_same_options_only() {
    let cache = tempfile::tempdir().unwrap();
    let cache = cache.path();
    assert!(compiles(cache, "cpu"));
    assert!(!compiles(cache, "cpu"));
    assert!(!compiles(cache, "cpu,threads=5,memory=1GiB"));
    assert!(compiles(cache, "cpu,math=fast"));
    #[cfg(target_arch = "x86_64")]
    if std::arch::is_x86_feature_detected!("avx2") {
        assert!(compiles(cache, "cpu,isa=sse2"));
    }
    assert!(!compiles(cache, "cpu"));
}

#[test]
fn an_entry_that_is_cut_short_is_rebuilt() {
    let cache = tempfile::tempdir().unwrap();
    assert!(compiles(cache.path(), "cpu"));
    let [entry] = &files_in(cache.path())[..] else { panic!("one kernel makes one entry") };
    let whole = fs::read(entry).unwrap();
    for kept in [0, whole.len() / 2] {
        fs::write(entry, &whole[..kept]).unwrap();
        assert!(compiles(cache.path(), "cpu"));
        assert!(!compiles(cache.path(), "cpu"));
    }
}

#[test]
fn processes_that_write_one_entry_at_once_leave_it_whole() {
    let cache = tempfile::tempdir().unwrap();
    let mut command = command(PROBE);
    command.env("TREFOIL_CACHE", cache.path()).stdout(Stdio::piped()).stderr(Stdio::piped());
    for writer in [(); 4].map(|()| command.spawn().unwrap()) {
        outcome(writer.wait_with_output().unwrap()).unwrap();
    }
    assert_eq!(files_in(cache.path()).len(), 1);
    assert!(!compiles(cache.path(), "cpu"));
}

#[test]
fn a_cache_that_is_off_or_cannot_be_written_only_costs_time() {
    let file = tempfile::NamedTempFile::new().unwrap();
    for cache in [Path::new("off"), file.path()].repeat(2) {
        assert!(compiles(cache, "cpu"));
    }
}
