//! `println!`. The lines go to the standard output, so a second process prints them.

use crate::lineup;
use std::process::Command;
use trefoil::{Value, kernel};

#[derive(Clone, Copy, Debug, Value)]
enum Phase {
    Solid,
    Liquid,
}

#[derive(Clone, Copy, Debug, Value)]
struct Sample {
    phase: Phase,
    at: (i8,),
    weights: [f32; 2],
    id: Option<Id>,
}

#[derive(Clone, Copy, Debug, Value)]
struct Id(u8);

#[kernel]
fn report(samples: &[Sample], x: f64) {
    for (i, sample) in samples.iter().enumerate() {
        println!("> {i}: {sample:?} {:?} {:.1?}", samples.get(i + 1).map(|next| &next.phase), sample.weights);
    }
    println!("> {x} {x:?} {x:e} {0:+09.3} {0:*^12.1} {{{name}}} {1:#b} {1:<4}|", -x, 5, name = x > 0.0);
    println!("> {:>5} {:?} {:?} {:X}", "text", "a\"b", 1..samples.len(), -1_i16);
}

const DEVICE: &str = "TREFOIL_TEST_PRINTER";

#[test]
fn lines_are_those_of_the_plain_function() {
    let samples = [
        Sample { phase: Phase::Solid, at: (-1,), weights: [0.5, 1e20], id: None },
        Sample { phase: Phase::Liquid, at: (2,), weights: [0.25, f32::NAN], id: Some(Id(3)) },
    ];
    match std::env::var(DEVICE).as_deref() {
        Ok("plain") => return report(&samples, 12.0),
        Ok(name) => return report::run(&lineup::open(name), &samples, 12.0).unwrap(),
        Err(_) => {}
    }
    let lines = |name| {
        let mut this_test = Command::new(std::env::current_exe().unwrap());
        this_test.args(["lines_are_those_of_the_plain_function", "--nocapture"]).env(DEVICE, name);
        let output = String::from_utf8(this_test.output().unwrap().stdout).unwrap();
        Vec::from_iter(output.lines().filter_map(|line| Some(line.split_once("> ")?.1.to_owned())))
    };
    let plain = lines("plain");
    assert_eq!(plain.len(), 4);
    lineup::names().for_each(|name| assert_eq!(lines(name), plain, "on {name}"));
}
