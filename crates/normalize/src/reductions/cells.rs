//! The cells of a function, and the ways in which values are passed on unchanged.

use std::collections::HashMap;
use trefoil_ir::{Definition, Function, Inst, Op, Unary, Value, Variable};

/// An outer variable that a parallel loop assigns, as [`ssa`](crate::ssa) leaves it.
#[derive(Clone, Copy)]
pub(crate) struct Cell {
    pub variable: Variable,
    /// The parallel loop.
    pub owner: Inst,
    /// The value when an iteration starts, unless nothing reads it.
    pub current: Option<Value>,
    /// The value when an iteration ends.
    pub next: Value,
    /// The instruction that has the place of the first assignment.
    pub assignment: Inst,
}

/// A value that a loop of any kind carries.
pub(super) struct Carried {
    pub owner: Inst,
    pub initial: Value,
    pub next: Value,
    /// Whether this is the value after the loop, not the one at the start of an iteration.
    pub is_result: bool,
}

/// A value that is one of two others.
#[derive(Clone, Copy)]
pub(super) struct Choice {
    pub condition: Value,
    pub then: Value,
    pub otherwise: Value,
}

/// The cells of a function.
pub(crate) struct Cells<'a> {
    pub f: &'a Function,
    by_variable: HashMap<Variable, Cell>,
    by_loop: HashMap<Inst, Vec<Cell>>,
    /// Also of the variables that no loop assigns any more, since simplifying has removed it.
    initial: HashMap<Variable, Value>,
}

impl<'a> Cells<'a> {
    pub fn new(f: &'a Function) -> Self {
        let mut cells =
            Self { f, by_variable: HashMap::new(), by_loop: HashMap::new(), initial: HashMap::new() };
        let mut last_read = HashMap::new();
        for inst in f.walk(f.body) {
            let data = &f[inst];
            match data.op {
                Op::Declare(variable) => drop(cells.initial.insert(variable, data.operands[0])),
                Op::Get(variable) => drop(last_read.insert(variable, data.results[0])),
                Op::Set(variable) => {
                    let cell = Cell {
                        variable,
                        owner: f[data.parent].owner.expect("only parallel loops assign cells"),
                        current: last_read.get(&variable).copied(),
                        next: data.operands[0],
                        assignment: inst,
                    };
                    cells.by_variable.insert(variable, cell);
                    cells.by_loop.entry(cell.owner).or_default().push(cell);
                }
                _ => {}
            }
        }
        cells
    }

    /// The cells that a loop assigns.
    pub fn of_loop(&self, owner: Inst) -> &[Cell] {
        self.by_loop.get(&owner).map_or(&[], Vec::as_slice)
    }

    /// The values that reading a variable may give.
    pub fn contents(&self, variable: Variable) -> [Value; 2] {
        let initial = self.initial[&variable];
        [initial, self.by_variable.get(&variable).map_or(initial, |cell| cell.next)]
    }

    pub(super) fn carried(&self, value: Value) -> Option<Carried> {
        let f = self.f;
        let (owner, from_end, is_result) = match f[value].definition {
            Definition::Constant(_) => return None,
            Definition::Param(region, at) => (f[region].owner?, f[region].params.len() - at, false),
            Definition::Result(inst, at) => (inst, f[inst].results.len() - at, true),
        };
        let data = &f[owner];
        match data.op {
            Op::Get(variable) => {
                let [initial, next] = self.contents(variable);
                let owner = self.by_variable.get(&variable).map_or(owner, |cell| cell.owner);
                Some(Carried { owner, initial, next, is_result: f[data.parent].owner != Some(owner) })
            }
            Op::Loop | Op::For if from_end <= data.results.len() => {
                let entry = |values: &[Value]| values[values.len() - from_end];
                let next = entry(&f[data.regions[0]].yields);
                Some(Carried { owner, initial: entry(&data.operands), next, is_result })
            }
            _ => None,
        }
    }

    /// Sees a select and the result of a branch alike.
    pub(super) fn choice(&self, value: Value) -> Option<Choice> {
        let f = self.f;
        let Definition::Result(inst, at) = f[value].definition else { return None };
        let data = &f[inst];
        let [then, otherwise] = match data.op {
            Op::Select => [data.operands[1], data.operands[2]],
            Op::If => [0, 1].map(|arm| f[data.regions[arm]].yields[at]),
            _ => return None,
        };
        Some(match f.expression(data.operands[0]) {
            Some((Op::Unary(Unary::Not), &[condition])) => {
                Choice { condition, then: otherwise, otherwise: then }
            }
            _ => Choice { condition: data.operands[0], then, otherwise },
        })
    }
}
