//! Finds writes to arrays that may be read-only.
//!
//! Values and variables that hold arrays are the nodes of a graph, with an edge wherever one is
//! copied to another. Whatever a table or a parameter without `mut` can reach may be read-only.

use crate::{Error, Function, InstData, Loc, Op, Result, Value, Variable};
use std::collections::{HashMap, HashSet, hash_map::Entry};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Holder {
    Value(Value),
    Variable(Variable),
}

pub(super) struct ArrayFlow<'a> {
    function: &'a Function,
    copies: HashMap<Holder, Vec<Holder>>,
    read_only: Vec<Value>,
    /// The arrays that are written, directly or by a callee.
    writes: Vec<(Value, &'a Loc, Option<&'a Function>)>,
}

impl<'a> ArrayFlow<'a> {
    pub(super) fn new(function: &'a Function) -> Self {
        let params = function.params().iter().zip(&function.mutable);
        let read_only = params.filter(|&(_, &mutable)| !mutable).map(|(&param, _)| param).collect();
        Self { function, copies: HashMap::new(), read_only, writes: Vec::new() }
    }

    /// Records what an instruction, whose signature is right, does with arrays.
    pub(super) fn note(&mut self, inst: &'a InstData, callee: Option<&'a Function>) {
        let function = self.function;
        let InstData { operands, results, regions, loc, .. } = inst;
        match inst.op {
            Op::Table(_) => self.read_only.push(results[0]),
            Op::Store | Op::Accumulate(_) | Op::Start(_) | Op::Host(_) => {
                self.writes.extend(inst.written().map(|array| (array, loc, None)))
            }
            Op::Select => {
                self.copy_all(&operands[1..2], results);
                self.copy_all(&operands[2..], results);
            }
            Op::If | Op::Scope => {
                regions.iter().for_each(|&region| self.copy_all(&function[region].yields, results))
            }
            Op::Loop | Op::For => {
                let body = &function[regions[0]];
                let initial = &operands[operands.len() - results.len()..];
                let carried = &body.params[body.params.len() - results.len()..];
                self.copy_all(initial, carried);
                self.copy_all(&body.yields[1..], carried);
                self.copy_all(&body.yields[1..], results);
                if inst.op == Op::For {
                    self.copy_all(initial, results);
                }
            }
            Op::Declare(variable) | Op::Set(variable) if function[variable].ty.is_array() => {
                self.copy(Holder::Value(operands[0]), Holder::Variable(variable));
            }
            Op::Get(variable) if function[variable].ty.is_array() => {
                self.copy(Holder::Variable(variable), Holder::Value(results[0]));
            }
            _ => {}
        }
        if let Some(called) = callee {
            // From the back, since a launch has a count where its kernel has a part.
            let arguments = operands.iter().rev().zip(called.mutable.iter().rev());
            self.writes
                .extend(arguments.filter(|&(_, &mutable)| mutable).map(|(&array, _)| (array, loc, callee)));
        }
    }

    fn copy_all(&mut self, from: &[Value], to: &[Value]) {
        for (&from, &to) in from.iter().zip(to) {
            if self.function.ty(from).is_array() {
                self.copy(Holder::Value(from), Holder::Value(to));
            }
        }
    }

    fn copy(&mut self, from: Holder, to: Holder) {
        self.copies.entry(from).or_default().push(to);
    }

    pub(super) fn verify(&self) -> Result<()> {
        let mut origins = HashMap::new();
        let mut pending: Vec<_> =
            self.read_only.iter().map(|&origin| (Holder::Value(origin), origin)).collect();
        while let Some((holder, origin)) = pending.pop() {
            if let Entry::Vacant(entry) = origins.entry(holder) {
                entry.insert(origin);
                pending.extend(self.copies.get(&holder).into_iter().flatten().map(|&copy| (copy, origin)));
            }
        }
        self.writes.iter().try_for_each(|&(array, loc, callee)| match origins.get(&Holder::Value(array)) {
            Some(&origin) => Err(Error::invalid(loc, self.explain(array, origin, callee))),
            None => Ok(()),
        })
    }

    /// For each parameter, whether a write can reach it.
    fn written_params(&self) -> Vec<bool> {
        let mut sources: HashMap<Holder, Vec<Holder>> = HashMap::new();
        for (&from, copies) in &self.copies {
            copies.iter().for_each(|&to| sources.entry(to).or_default().push(from));
        }
        let mut pending: Vec<Holder> = self.writes.iter().map(|&(array, ..)| Holder::Value(array)).collect();
        let mut written = HashSet::new();
        while let Some(holder) = pending.pop() {
            if written.insert(holder) {
                pending.extend(sources.get(&holder).into_iter().flatten());
            }
        }
        self.function.params().iter().map(|&param| written.contains(&Holder::Value(param))).collect()
    }

    fn explain(&self, array: Value, origin: Value, callee: Option<&Function>) -> String {
        let writer = callee.map_or("this".into(), |callee| format!("`{}`", callee.name));
        let writes = if array == origin && callee.is_none() { "writes" } else { "may write" };
        let target = match (self.function.producer(origin), &self.function[origin].name) {
            (Some(_), _) => "a table, which is read-only".into(),
            (None, Some(name)) => format!("the parameter `{name}`, which is not `mut`"),
            (None, None) => "a parameter that is not `mut`".into(),
        };
        format!("{writer} {writes} to {target}")
    }
}

impl Function {
    /// For each parameter of a verified function without calls, whether it is an array that may be written.
    pub fn written_params(&self) -> Vec<bool> {
        let mut flow = ArrayFlow::new(self);
        self.walk(self.body).for_each(|inst| flow.note(&self[inst], None));
        flow.written_params()
    }
}
