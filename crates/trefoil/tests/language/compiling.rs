//! What only a crate of its own can show: compile errors, and kernels that cross crates.
//!
//! These call rustc on the library that Cargo has built. Snapshots of its messages would hold for
//! one version of Rust only, so each line that must fail says after `//~` what its error must contain.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

fn source(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/language").join(name)
}

/// Compiles a file into `out`, and returns the diagnostics.
fn rustc(name: &str, out: &Path, options: &[&str]) -> String {
    let built = env::current_exe().unwrap().with_file_name("");
    let libraries = fs::read_dir(&built).unwrap().map(|entry| entry.unwrap().path()).filter(|path| {
        let name = path.file_name().unwrap().to_string_lossy();
        name.starts_with("libtrefoil-") && name.ends_with(".rlib")
    });
    let trefoil = libraries.max_by_key(|path| path.metadata().unwrap().modified().unwrap()).unwrap();
    let mut command = Command::new(env::var_os("RUSTC").unwrap_or("rustc".into()));
    command.arg(source(name)).args(options).arg("--extern").arg(format!("trefoil={}", trefoil.display()));
    command.arg("-L").arg(built).arg("-L").arg(out).arg("--out-dir").arg(out);
    String::from_utf8(command.output().unwrap().stderr).unwrap()
}

#[test]
fn errors_stand_at_the_construct_and_say_what_to_write() {
    for name in ["invalid/syntax.rs", "invalid/types.rs", "invalid/impostors.rs"] {
        let output = rustc(name, tempfile::tempdir().unwrap().path(), &["--edition=2024", "--emit=metadata"]);
        // Each error with the line that it names first. The quoted source would hold the expected text.
        let errors = output.split("\nerror").filter_map(|error| {
            let line: usize = error.split_once(".rs:")?.1.split_once(':')?.0.parse().ok()?;
            Some((line, String::from_iter(error.lines().filter(|text| !text.contains("//~")))))
        });
        let (errors, text) = (Vec::from_iter(errors), fs::read_to_string(source(name)).unwrap());
        for (number, line) in (1..).zip(text.lines()) {
            let mut here = errors.iter().filter(|error| error.0 == number);
            let is_right = match line.split_once("//~ ") {
                Some((_, expected)) => here.any(|error| error.1.contains(expected)),
                None => here.next().is_none(),
            };
            assert!(is_right, "at {name}:{number}, in:\n{output}");
        }
    }
}

#[test]
fn kernels_call_those_of_another_crate() {
    let out = tempfile::tempdir().unwrap();
    assert_eq!(rustc("crates/library.rs", out.path(), &["--edition=2021", "--crate-type=lib"]), "");
    assert_eq!(rustc("crates/user.rs", out.path(), &["--edition=2024", "--extern", "library"]), "");
    assert_eq!(Command::new(out.path().join("user")).output().unwrap().stdout, b"15 2.5");
}
