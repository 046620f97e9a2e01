//! Random loops that use shared state in any way at all, most of them near a reduction.
//!
//! Many are refused or race. But whatever runs must give the plain function's answer, and a loop
//! that keeps its promise must run.

use crate::program::{array, compile, scalar};
use trefoil_ir::Error;

const SEEDS: u64 = 1500;

/// Writes the body of a loop. Integers make the order of a reduction invisible.
struct Writer {
    state: u64,
    names: usize,
    /// The variables and elements that it may use.
    places: Vec<&'static str>,
    text: String,
}

impl Writer {
    fn below(&mut self, limit: usize) -> usize {
        self.state =
            self.state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.state >> 33) as usize % limit
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    fn name(&mut self) -> String {
        self.names += 1;
        format!("%t{}", self.names)
    }

    fn define(&mut self, expression: &str) -> String {
        let name = self.name();
        self.text += &format!("{name} = {expression}\n");
        name
    }

    fn read(&mut self, place: &str) -> String {
        self.define(&format!("{} {place}", if place.starts_with('$') { "get" } else { "load" }))
    }

    fn write(&mut self, place: &str, value: &str) {
        self.text += &format!("{} {place}, {value}\n", if place.starts_with('$') { "set" } else { "store" });
    }

    fn place(&mut self) -> &'static str {
        self.pick(&self.places.clone())
    }

    fn term(&mut self) -> String {
        match self.below(12) {
            0 => {
                let place = self.place();
                self.read(place)
            }
            1 => self.read("%x[%k]"),
            _ => self.pick(&["%v", "%v", "%v", "%i", "%k", "%m", "0u64", "2u64"]).into(),
        }
    }

    fn nested(&mut self, head: &str, body: impl FnOnce(&mut Self)) {
        self.text += &format!("{head} {{\n");
        body(self);
        self.text += "}\n";
    }

    fn statements(&mut self, depth: usize, op: &str, beats: &str) {
        for _ in 0..=self.below(2) {
            let op = if self.below(10) == 0 { self.pick(&["add", "sub", "max", "or"]) } else { op };
            let beats = if self.below(10) == 0 { self.pick(&["gt", "ge", "lt", "eq"]) } else { beats };
            let (place, term) = (self.place(), self.term());
            match self.below(if depth == 0 { 6 } else { 9 }) {
                0..=2 => {
                    let old = self.read(place);
                    let new = self.define(&format!("{op} {old}, {term}"));
                    self.write(place, &new);
                }
                3 | 4 => self.challenge(&term, beats),
                5 if self.below(3) == 0 => self.write(place, &term),
                5 => {}
                6 => {
                    let condition = self.define(&format!("gt {term}, 1u64"));
                    self.nested(&format!("if {condition}"), |w| w.statements(depth - 1, op, beats));
                }
                _ => {
                    let head = format!("{} {} in 0..%k", self.pick(&["for", "parallel"]), self.name());
                    self.nested(&head, |w| w.statements(depth - 1, op, beats));
                }
            }
        }
    }

    fn challenge(&mut self, term: &str, beats: &str) {
        let (key, payload) = (self.places[0], self.place());
        let old = self.read(key);
        let mut condition = self.define(&format!("{beats} {term}, {old}"));
        if self.below(4) == 0 {
            let logic = self.pick(&["and", "and", "and", "or"]);
            condition = self.define(&format!("{logic} {condition}, %late"));
        }
        self.nested(&format!("if {condition}"), |w| {
            if w.below(12) > 0 {
                w.write(key, term);
            }
            if payload != key {
                let value = w.term();
                w.write(payload, &value);
            }
        });
    }
}

/// A function, and whether it uses variables.
fn random_function(seed: u64) -> (String, bool) {
    let mut w = Writer {
        state: seed.wrapping_mul(0x9e37_79b9_7f4a_7c15),
        names: 0,
        places: Vec::new(),
        text: String::new(),
    };
    for _ in 0..=w.below(3) {
        let place = w.pick(&[
            "$a", "$b", "$a", "$b", "%p[0]", "%p[1]", "%p[%m]", "%p[%k]", "%p[%i]", "%q[%m]", "%q[%k]",
        ]);
        w.places.push(place);
    }
    let (op, beats) =
        (w.pick(&["add", "mul", "min", "max", "and", "xor"]), w.pick(&["gt", "ge", "lt", "le"]));
    w.statements(2, op, beats);
    let function = format!(
        "fn @f(%x: [u64], %keys: [u64], %m: u64, %p: mut [u64], %q: mut [u64]) -> u64, u64 {{
            %n = len %x  var $a = %m  var $b = 2u64
            parallel %i in 0..%n {{ %v = load %x[%i]  %k = load %keys[%i]  %late = gt %i, 0\n{} }}
            %a = get $a  %b = get $b  return %a, %b
        }}",
        w.text
    );
    (function, w.places.iter().any(|place| place.starts_with('$')))
}

#[test]
fn whatever_runs_gives_the_plain_answer() {
    let (mut refused, mut raced, mut ran) = (0, 0, 0);
    for seed in 0..SEEDS {
        let (function, has_variables) = random_function(seed);
        let Ok(program) = compile(&function) else {
            assert!(has_variables, "refused {function}");
            refused += 1;
            continue;
        };
        for (x, keys) in
            [([2u64, 3, 3, 1], [1u64, 2, 1, 0]), ([3, 0, 2, 0], [3, 0, 1, 2]), ([1, 1, 5, 2], [0, 0, 2, 9])]
        {
            for (n, m) in [(1, 0u64), (2, 1), (4, 0), (4, 2), (3, 7)] {
                let x = array(x[..n].iter().copied());
                let inputs = [x, array(keys), scalar(m), array([2u64, 1, 3, 2]), array([1u64, 4, 2])];
                match (program.run(&inputs), program.run_plain(&inputs)) {
                    (Err(Error::Race { .. }), plain) => {
                        assert!(
                            plain.is_err() || program.has_race(&inputs) || program.mixes_operations(),
                            "no race for {inputs:?} in {function}"
                        );
                        raced += 1;
                    }
                    (core, plain) => {
                        assert_eq!(core, plain, "for {inputs:?} in {function}\n{}", program.core());
                        ran += 1;
                    }
                }
            }
        }
    }
    assert!(refused > SEEDS / 20 && raced > SEEDS / 2 && ran > SEEDS * 5, "{refused}, {raced}, {ran}");
}
