//! Random trees of tasks, with host functions, temporaries, channels and faults.
//!
//! Each task has a part of one array to itself, so there is no race. Where several faults and channels meet, it depends
//! on timing which fault counts, so a tree with channels has one faulty element at most.

use super::dice::Dice;
use crate::{Case, Data};
use std::sync::Arc;
use trefoil_ir::{Constant, Result, Scalar, text};
use trefoil_runtime::{Argument, Given, HostFunction, Program, Results};

const MAX_DEPTH: u32 = 3;
const MAX_SPAWNS: u32 = 7;

/// The names of the values that bound a part of `%data`.
type Part<'a> = [&'a str; 2];

struct Tree {
    dice: Dice,
    lines: Vec<String>,
    values: u32,
    spawns: u32,
    tasks_around: u32,
    has_channels: bool,
    /// How many more checks may fail.
    faults: u32,
}

/// The call that a seed stands for, and its program with the host functions.
#[allow(unsafe_code)]
pub fn task_tree(seed: u64, may_have_channels: bool) -> Result<(Case, Program)> {
    let mut dice = Dice::new(seed);
    let (has_channels, length) =
        (dice.percent(40) && may_have_channels, dice.pick(&[0, 7, 60, 150, 150, 400]));
    let faults = if dice.percent(60) {
        0
    } else if has_channels {
        1
    } else {
        4
    };
    let words = (0..length).map(|_| Constant::from(dice.bits() as u32)).collect();
    let mut tree =
        Tree { dice, lines: Vec::new(), values: 0, spawns: 0, tasks_around: 0, has_channels, faults };
    let [start, end] = ["add 0u64, 0", "len %data"].map(|bound| tree.value(bound));
    tree.scope([&start, &end], 0);
    tree.lines.push("print \"half time\"".into());
    tree.body([&start, &end], 0);
    let text = format!("version 1\nfn @tree(%salt: u32, %data: mut [u32]) {{\n{}\n}}", tree.lines.join("\n"));
    let module = text::parse("tree.tir", &text)?;
    let (entry, arguments) = (
        module.find("tree").expect("it was written"),
        vec![Data::Scalar(7_u32.into()), Data::Array(Scalar::U32, words)],
    );
    let case = Case { module, entry, arguments };
    // SAFETY: each slice is a part of `%data`, and the calls below suit the functions.
    let program =
        unsafe { case.program()?.with_hosts(vec![Arc::new(scramble) as HostFunction, Arc::new(relay)]) };
    Ok((case, program))
}

/// `(mut words, key, faulty length) -> (u32, u64)`
fn scramble(arguments: &mut [Argument]) -> Result<Results, String> {
    let [Argument::Array(array), Argument::Scalar(key), Argument::Scalar(faulty)] = arguments else {
        panic!("a wrong call")
    };
    let bytes = array.bytes_mut().expect("it is lent");
    if bytes.len() as u64 / 4 % 16 == faulty.bits() {
        return Err(format!("the host dislikes {} bytes", bytes.len()));
    }
    bytes.reverse();
    let sum = bytes.iter().fold(key.bits(), |sum, &byte| sum.wrapping_mul(31).wrapping_add(byte.into()));
    Ok([Constant::from(sum as u32), Constant::from(!sum)].into_iter().collect())
}

/// `(receiver, sender)`
fn relay(arguments: &mut [Argument]) -> Result<Results, String> {
    let [from, to] = &Given::among(arguments)[..] else { panic!("a wrong call") };
    while from.pipe.receive().is_some_and(|item| to.pipe.send(&[item[0] ^ 0x55])) {}
    [from, to].into_iter().for_each(Given::close);
    Ok(Results::new())
}

impl Tree {
    fn name(&mut self) -> String {
        self.values += 1;
        format!("%v{}", self.values)
    }

    fn value(&mut self, expression: &str) -> String {
        let name = self.name();
        self.lines.push(format!("{name} = {expression}"));
        name
    }

    fn block(&mut self, head: &str, inside: impl FnOnce(&mut Self)) {
        self.lines.push(format!("{head} {{"));
        inside(self);
        self.lines.push("}".into());
    }

    fn each(&mut self, kind: &str, [start, end]: Part, inside: impl FnOnce(&mut Self, &str)) {
        let index = self.name();
        self.block(&format!("{kind} {index} in {start}..{end}"), |tree| inside(tree, &index));
    }

    fn spawn(&mut self, inside: impl FnOnce(&mut Self)) {
        self.spawns += 1;
        let head = format!("spawn \"t{}\" instances {}", self.spawns, self.dice.pick(&[1, 1, 2, 3]));
        self.tasks_around += 1;
        self.block(&head, inside);
        self.tasks_around -= 1;
    }

    fn middle(&mut self, [start, end]: Part) -> String {
        let sum = self.value(&format!("add {start}, {end}"));
        self.value(&format!("shr {sum}, 1"))
    }

    /// Changes an element in a way that shows the order of all changes.
    fn update(&mut self, at: &str, term: &str) {
        let old = self.value(&format!("load %data[{at}]"));
        let scaled = self.value(&format!("mul {old}, 3"));
        let new = self.value(&format!("add {scaled}, {term}"));
        self.lines.push(format!("store %data[{at}], {new}"));
    }

    fn maybe_check(&mut self, at: &str) {
        if self.faults > 0 && self.dice.percent(40) {
            self.faults -= 1;
            let (modulus, faulty) = (if self.has_channels { 1 << 20 } else { 32 }, self.dice.below(32));
            let low = self.value(&format!("rem {at}, {modulus}"));
            let holds = self.value(&format!("ne {low}, {faulty}"));
            self.lines.push(format!("check assertion {holds}, \"check {} at {{}}\", {at}", self.values));
        }
    }

    fn body(&mut self, part: Part, depth: u32) {
        for _ in 0..self.dice.between(1, 2) {
            let nests = if depth < MAX_DEPTH && self.spawns < MAX_SPAWNS { 3 } else { 0 };
            match self.dice.weighted(&[3, 2, nests, if self.has_channels { nests } else { 0 }]) {
                0 => self.work(part),
                1 => self.call_host(part),
                2 => self.scope(part, depth),
                _ => self.pipeline(part),
            }
        }
    }

    fn work(&mut self, part: Part) {
        // A creator on the host has no parallel loops.
        let kind = if self.tasks_around > 0 && self.dice.percent(50) { "parallel" } else { "for" };
        let term = if self.dice.percent(50) { "%salt".into() } else { self.dice.below(1000).to_string() };
        self.each(kind, part, |tree, at| {
            tree.maybe_check(at);
            tree.update(at, &term);
        });
    }

    fn call_host(&mut self, [start, end]: Part) {
        let length = self.value(&format!("sub {end}, {start}"));
        let [first, bytes] = [start, &length].map(|words| self.value(&format!("mul {words}, 4")));
        let faulty = if self.faults > 0 && !self.has_channels && self.dice.percent(30) {
            self.dice.below(16)
        } else {
            16
        };
        let [low, wide] = [(); 2].map(|()| self.name());
        self.lines.push(format!(
            "{low}, {wide} = host \"scramble\" 0 (mut %data, {first}, {bytes}, %salt, {faulty}) -> (u32, u64)"
        ));
        let high = self.value(&format!("shr {wide}, 32"));
        let high = self.value(&format!("cast u32 {high}"));
        let (term, has_any) =
            (self.value(&format!("add {low}, {high}")), self.value(&format!("lt {start}, {end}")));
        self.block(&format!("if {has_any}"), |tree| tree.update(start, &term));
    }

    fn scope(&mut self, part @ [start, end]: Part, depth: u32) {
        let middle = self.middle(part);
        self.block("scope", |tree| match tree.dice.below(3) {
            0 => {
                tree.spawn(|tree| tree.body([start, &middle], depth + 1));
                if tree.dice.percent(50) {
                    tree.spawn(|tree| tree.body([&middle, end], depth + 1))
                } else {
                    tree.body([&middle, end], depth + 1)
                }
            }
            _ => tree.chunks(part, depth),
        });
    }

    /// A loop that spawns a task for each chunk, or for some.
    fn chunks(&mut self, [start, end]: Part, depth: u32) {
        let size = self.dice.pick(&[1, 3, 8, 20, 50]).max(if depth == 0 { 3 } else { 1 });
        let length = self.value(&format!("sub {end}, {start}"));
        let padded = self.value(&format!("add {length}, {}", size - 1));
        let count = self.value(&format!("div {padded}, {size}"));
        self.each("for", ["0", &count], |tree, chunk| {
            let offset = tree.value(&format!("mul {chunk}, {size}"));
            let first = tree.value(&format!("add {start}, {offset}"));
            let next = tree.value(&format!("add {first}, {size}"));
            let last = tree.value(&format!("min {next}, {end}"));
            let part = [&first[..], &last];
            tree.maybe_check(&first);
            match tree.dice.below(5) {
                0 => {
                    let word = tree.value(&format!("load %data[{first}]"));
                    let is_large = tree.value(&format!("gt {word}, 1000000000"));
                    tree.block(&format!("if {is_large}"), |tree| {
                        tree.spawn(|tree| tree.body(part, depth + 1))
                    });
                }
                1 => {
                    let (note, term) = (tree.value("alloc u32 70"), tree.value(&format!("cast u32 {chunk}")));
                    let place = tree.value(&format!("rem {chunk}, 70"));
                    tree.lines.push(format!("store {note}[{place}], {term}"));
                    tree.spawn(|tree| {
                        tree.body(part, depth + 1);
                        let term = tree.value(&format!("load {note}[{place}]"));
                        tree.update(&first, &term);
                    });
                }
                _ => tree.spawn(|tree| tree.body(part, depth + 1)),
            }
        });
    }

    /// One half's elements go through channels into the other half, which may take fewer than there are.
    fn pipeline(&mut self, part @ [start, end]: Part) {
        let middle = self.middle(part);
        let channel = |tree: &mut Self| {
            let capacity = if tree.dice.percent(15) {
                tree.value("cast u64 %salt")
            } else {
                tree.dice.pick(&[0, 1, 3, 40]).to_string()
            };
            tree.value(&format!("channel {capacity}"))
        };
        let mut last = channel(self);
        self.block("scope", |tree| {
            tree.spawn(|tree| {
                tree.each("for", [&middle, end], |tree, at| {
                    tree.maybe_check(at);
                    let word = tree.value(&format!("load %data[{at}]"));
                    tree.value(&format!("send {last}, {word}"));
                });
                tree.lines.push(format!("close sender {last}"));
            });
            for _ in 0..tree.dice.below(3) {
                let next = channel(tree);
                tree.spawn(|tree| tree.stage(&last, &next));
                last = next;
            }
            let consume = |tree: &mut Self| {
                tree.each("for", [start, &middle], |tree, at| {
                    let [has_item, item] = tree.receive(&last);
                    tree.maybe_check(at);
                    tree.block(&format!("if {has_item}"), |tree| tree.update(at, &item));
                });
                tree.lines.push(format!("close receiver {last}"));
            };
            if tree.dice.percent(50) { tree.spawn(consume) } else { consume(tree) }
        });
    }

    fn receive(&mut self, channel: &str) -> [String; 2] {
        let [has_item, item] = [(); 2].map(|()| self.name());
        self.lines.push(format!("{has_item}, {item} = receive (u32) {channel}"));
        [has_item, item]
    }

    /// Passes some of the items on.
    fn stage(&mut self, from: &str, to: &str) {
        if self.dice.percent(25) {
            return self.lines.push(format!("host \"relay\" 1 (receiver {from}, sender {to})"));
        }
        self.block("loop", |tree| {
            let [has_item, item] = tree.receive(from);
            let is_large = tree.value(&format!("gt {item}, 500000000"));
            let passes = tree.value(&format!("and {has_item}, {is_large}"));
            tree.block(&format!("if {passes}"), |tree| _ = tree.value(&format!("send {to}, {item}")));
            tree.lines.push(format!("yield while {has_item}"));
        });
        self.lines.extend([format!("close receiver {from}"), format!("close sender {to}")]);
    }
}
