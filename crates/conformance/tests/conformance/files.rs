//! The files under `programs/`, and their directives.

use crate::targets;
use std::{fs, path::Path};
use trefoil_conformance::{Target, TestFile};

fn entries(folder: &str) -> Vec<String> {
    let entries = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(folder)).unwrap();
    let mut names: Vec<String> =
        entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.retain(|name| !name.starts_with('.'));
    names.sort();
    names
}

fn check(name: &str, text: &str, targets: &mut [Target]) -> Result<(), String> {
    TestFile::read(name, text).map_err(|error| format!("{error}\n"))?.check(targets)
}

/// The name and the text of each file in a folder.
fn files(folder: &str) -> Vec<(String, String)> {
    let names = entries(folder).into_iter().map(|name| format!("{folder}/{name}"));
    let read = |name: &str| fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(name)).unwrap();
    names.map(|name| (name.clone(), read(&name))).collect()
}

pub fn all() -> impl Iterator<Item = (String, String)> {
    entries("programs").into_iter().flat_map(|folder| files(&format!("programs/{folder}")))
}

fn check_folder(folder: &str) {
    let (mut targets, mut report) = (targets(), String::new());
    for (name, text) in files(folder) {
        // If compiled code crashes, the last of these lines names the file.
        println!("{name}");
        report.extend(check(&name, &text, &mut targets).err());
    }
    assert!(report.is_empty(), "\n{report}");
}

macro_rules! folders {
    ($($folder:ident)*) => {
        $(#[test]
        fn $folder() {
            check_folder(concat!("programs/", stringify!($folder)));
        })*

        #[test]
        fn every_folder_has_a_test() {
            assert_eq!(entries("programs"), [$(stringify!($folder)),*]);
        }
    };
}

folders!(control faults memory operations pitfalls prints reductions);

const PROGRAM: &str = "version 1
fn @f(%i: u64, %out: mut [f32]) -> u64 {
    print \"at {}\", %i
    store %out[%i], -0.0
    return %i
}
";

fn on_interp(directives: &[&str]) -> Result<(), String> {
    let text = directives.iter().fold(PROGRAM.to_owned(), |text, line| format!("{text}//! {line}\n"));
    check("test.tir", &text, &mut [Target::open("interp").unwrap()])
}

#[test]
fn a_wrong_expectation_fails() {
    let (run, leaves, prints) = ("run @f(1, [5; 2]) -> 1", "leaves %out = [5, -0.0]", "prints \"at 1\"");
    assert_eq!(on_interp(&[run, leaves, prints]), Ok(()));
    let (bad_run, fails) = ("run @f(1, [])", "fails index at `store`");
    assert_eq!(on_interp(&[bad_run, prints, fails]), Ok(()));
    for (directives, complaint) in [
        (&["run @f(1, [5; 2]) -> 2", leaves, prints][..], "expected 2, found 1"),
        (&["run @f(1, [5; 2])", leaves, prints], "the length of the results"),
        (&[run, "leaves %out = [5, 0]", prints], "%out at 1"),
        (&[run, prints], "expected 5.0, found -0.0"),
        (&[run, leaves], "found `at 1`"),
        (&[run, prints, fails], "but the call returned"),
        (&[bad_run, prints], "unexpected error"),
        (&[bad_run, fails], "found `at 1`"),
        (&[bad_run, prints, "fails division"], "found index"),
        (&[bad_run, prints, "fails index at `print`"], "found index at `store"),
        (&[bad_run, prints, "fails index: index out of bounds"], "the len is 0"),
    ] {
        let report = on_interp(directives).unwrap_err();
        assert!(report.starts_with("test.tir:7: on interp: ") && report.contains(complaint), "{report}");
    }
}

#[test]
fn a_malformed_directive_is_refused() {
    for (directives, complaint) in [
        (&[][..], "test.tir:1: a test needs"),
        (&["prints \"x\""], "test.tir:7: the first directive"),
        (&["run @g()"], "no function @g"),
        (&["run @f(1)"], "expected 2 values"),
        (&["run @f(-1, [])"], "`-1` is no u64"),
        (&["run @f(1, [0; 99999999999])"], "must leave the array"),
        (&["run @f(1, [])", "leaves %x = []"], "no parameter %x"),
        (&["run @f(1, [])", "fials index"], "test.tir:8: expected `run`"),
    ] {
        let report = on_interp(directives).unwrap_err();
        assert!(report.contains(complaint), "{report}");
    }
}
