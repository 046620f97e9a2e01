//! Random programs on every device there is.

use crate::DEVICES;
use std::process::{Command, Output};

fn random_programs(arguments: &[&str], devices: impl IntoIterator<Item = String>) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_random_programs"));
    command.args(arguments).args(devices.into_iter().map(|name| format!("--device={name}")));
    command.output().unwrap()
}

pub fn assert_agree(count: u64, arguments: &[&str], devices: impl IntoIterator<Item = String>) {
    let seeds = format!("0..{count}");
    let Output { status, stdout, stderr } = random_programs(&[&[&*seeds], arguments].concat(), devices);
    let (stdout, stderr) = (String::from_utf8_lossy(&stdout), String::from_utf8_lossy(&stderr));
    assert!(status.success(), "{stdout}{stderr}\nTo shrink one, run `random_programs SEED --shrink`.");
    assert!(stdout.contains(&format!("{count} programs agree")), "{stdout}");
}

fn interp() -> [String; 1] {
    ["interp".into()]
}

#[test]
fn normalising_keeps_the_meaning() {
    assert_agree(2000, &[], interp());
}

#[test]
fn devices_agree_with_interp() {
    let (slow, others): (Vec<_>, Vec<_>) = DEVICES.iter().cloned().partition(|name| name == "opencl~gpu");
    assert_agree(300, &[], others.into_iter().chain(interp()));
    // PoCL takes long over these, and the simulator has run the same schedules.
    assert_agree(50, &[], slow.into_iter().chain(interp()));
}

#[test]
fn batches_keep_the_bits() {
    assert_agree(300, &[], ["simulator,batch=300", "simulator~tiny,batch=20kB"].map(String::from));
}

#[test]
fn a_small_cap_keeps_the_bits_of_all_that_can_fit() {
    for device in ["simulator,memory=16KiB", "simulator,memory=6000"] {
        let Output { status, stdout, .. } = random_programs(&["0..300"], [device.into()]);
        let stdout = String::from_utf8_lossy(&stdout);
        let agreed = stdout.split(' ').next().and_then(|count| count.parse::<u32>().ok());
        assert!(status.success() && agreed > Some(200), "{stdout}");
    }
}

/// Runs on one device of each kind. OpenCL gets fewer programs, since PoCL compiles slowly.
fn assert_agree_when_fast(types: &str) {
    let mut devices: Vec<_> = DEVICES.iter().map(|name| format!("{name},math=fast")).collect();
    devices.dedup_by_key(|name| name.split([',', '~']).next().map(String::from));
    let (slow, others): (Vec<_>, Vec<_>) = devices.into_iter().partition(|name| name.starts_with("opencl"));
    assert_agree(100, &[types], others.into_iter().chain(interp()));
    assert_agree(25, &[types], slow.into_iter().chain(interp()));
}

#[test]
fn fast_math_keeps_integers_and_checks_exact() {
    assert_agree_when_fast("--types=bool,i8,i16,i32,i64,u8,u16,u32,u64");
}

#[test]
fn fast_math_keeps_within_its_arrays() {
    assert_agree_when_fast("--types=f32,f64,i32");
}

/// A device with no memory stands in for one that goes wrong.
#[test]
fn a_failing_program_is_shrunk_and_fails_again() {
    let (folder, wrong) = (tempfile::tempdir().unwrap(), || ["interp,memory=1".to_owned()]);
    let out = format!("--out={}", folder.path().display());
    assert!(!random_programs(&["--shrink", "--max-failures=1", "--jobs=1", &out], wrong()).status.success());

    let file = folder.path().read_dir().unwrap().next().unwrap().unwrap().path();
    let text = std::fs::read_to_string(&file).unwrap();
    assert!(text.contains("alloc") && text.lines().count() < 25, "{text}");
    let replay = format!("--replay={}", file.display());
    assert!(random_programs(&[&replay], interp()).status.success());
    assert!(String::from_utf8_lossy(&random_programs(&[&replay], wrong()).stderr).contains("out of memory"));
}

#[test]
fn soft_float_stands_in_for_what_an_opencl_device_lacks() {
    if !DEVICES.iter().any(|name| name == "opencl") {
        return;
    }
    let Output { stdout, .. } = random_programs(&["0..24", "--max-failures=24"], ["opencl~soft".into()]);
    let stdout = String::from_utf8_lossy(&stdout);
    let failures: Vec<_> = stdout.lines().filter(|line| line.starts_with("seed ")).collect();
    // Soft float cannot make an update atomic, so those programs are refused.
    assert!(
        failures.len() < 8 && failures.iter().all(|line| line.contains("for atomic updates")),
        "{stdout}"
    );
    assert!(stdout.contains(&format!("{} programs agree", 24 - failures.len())), "{stdout}");
}
