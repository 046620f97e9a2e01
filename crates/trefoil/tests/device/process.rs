//! Runs a test of this binary in a process of its own, whose environment and memory no other test shares.

use std::{
    env,
    process::{Command, Output},
};

/// The command that runs the test with this full name, and no other.
pub fn command(test: &str) -> Command {
    let mut command = Command::new(env::current_exe().unwrap());
    // With more threads, the harness would go on allocating beside the test.
    command.args([test, "--exact", "--nocapture", "--test-threads=1"]);
    for variable in ["TREFOIL_DEVICE", "TREFOIL_DUMP", "TREFOIL_LOG", "TREFOIL_TRACE"] {
        command.env_remove(variable);
    }
    command
}

/// What a test printed, if it passed. Otherwise that is the error.
pub fn outcome(output: Output) -> Result<String, String> {
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(text.contains("running 1 test"), "{text}");
    if output.status.success() { Ok(text) } else { Err(text) }
}

/// Does `work` in a process that runs only `test`, which is the caller.
pub fn alone(test: &str, work: impl FnOnce()) {
    const MARKER: &str = "TREFOIL_TEST_IS_ALONE";
    if env::var_os(MARKER).is_some() {
        work();
    } else if let Err(text) = outcome(command(test).env(MARKER, "1").output().unwrap()) {
        panic!("{text}");
    }
}
