//! Which array values may be the same array.
//!
//! Arrays come from parameters, allocations and tables, and meet in selects, branches, loops and
//! variables. Those that can meet form one class.

use std::collections::{HashMap, HashSet};
use trefoil_ir::{FuncId, Function, Inst, Module, Op, Region, Value};

/// The classes of a function's arrays. Arrays of different classes never overlap where one is written.
pub struct Roots {
    parents: HashMap<Value, Value>,
    merged: HashSet<Value>,
}

impl Roots {
    /// Analyses a function without calls that take arrays.
    pub fn new(f: &Function) -> Self {
        let arrays = f.params().iter().copied().filter(|&param| f.overlapping && f.ty(param).is_array());
        Self::joining(f, arrays.clone().zip(arrays.skip(1)))
    }

    /// Analyses a kernel, of whose arrays only those overlap that do so in the envelope.
    pub fn of_kernel(module: &Module, kernel: FuncId, envelope: &Function) -> Self {
        let f = &module[kernel];
        if !f.overlapping {
            return Self::new(f);
        }
        let (outer, mut pairs) = (Self::new(envelope), Vec::new());
        for launch in envelope.walk(envelope.body).filter(|&inst| envelope[inst].op == Op::Launch(kernel)) {
            let mut latest = HashMap::new();
            for (&param, &argument) in f.params().iter().zip(&envelope[launch].operands) {
                let earlier = f.ty(param).is_array().then(|| latest.insert(outer.class(argument), param));
                pairs.extend(earlier.flatten().map(|earlier| (earlier, param)));
            }
        }
        Self::joining(f, pairs)
    }

    fn joining(f: &Function, params: impl IntoIterator<Item = (Value, Value)>) -> Self {
        let mut roots = Self { parents: HashMap::new(), merged: HashSet::new() };
        params.into_iter().for_each(|(a, b)| roots.join(a, b));
        let mut variables = HashMap::new();
        for inst in f.walk(f.body) {
            let inst = &f[inst];
            let mut flow = |a: &[Value], b: &[Value]| {
                a.iter().zip(b).filter(|(a, _)| f.ty(**a).is_array()).for_each(|(&a, &b)| roots.join(a, b));
            };
            match inst.op {
                Op::Select => (1..3).for_each(|arm| flow(&inst.results, &inst.operands[arm..])),
                Op::If | Op::Scope => {
                    inst.regions.iter().for_each(|&arm| flow(&inst.results, &f[arm].yields))
                }
                Op::Loop | Op::For => {
                    let (body, carried) = (&f[inst.regions[0]], inst.results.len());
                    for values in [&inst.operands, &body.params, &body.yields] {
                        flow(&inst.results, &values[values.len() - carried..]);
                    }
                }
                Op::Declare(variable) => drop(variables.insert(variable, inst.operands[0])),
                Op::Set(variable) => flow(&inst.operands, &[variables[&variable]]),
                Op::Get(variable) => flow(&inst.results, &[variables[&variable]]),
                _ => {}
            }
        }
        // Each array then points straight at its class.
        let mut arrays: Vec<Value> = roots.parents.keys().copied().collect();
        arrays.sort();
        for array in arrays {
            let class = roots.class(array);
            roots.parents.insert(array, class);
        }
        roots
    }

    /// The earliest array of this one's class, which stands for the class.
    pub fn class(&self, array: Value) -> Value {
        std::iter::successors(Some(array), |array| self.parents.get(array).copied()).last().unwrap_or(array)
    }

    /// Whether no other value can be this array.
    pub fn is_alone(&self, array: Value) -> bool {
        !self.merged.contains(&array)
    }

    /// The classes that a region may write.
    pub fn written(&self, f: &Function, region: Region) -> HashSet<Value> {
        let mut classes = HashSet::new();
        for inst in f.walk(region) {
            let passed =
                if matches!(f[inst].op, Op::Call(_) | Op::Launch(_)) { &f[inst].operands[..] } else { &[] };
            let arrays =
                passed.iter().copied().filter(|&value| f.ty(value).is_array()).chain(f[inst].written());
            classes.extend(arrays.map(|array| self.class(array)));
        }
        classes
    }

    /// What may still hold an array that an allocation made on an earlier trip of a loop around it.
    pub fn rivals(&self, f: &Function, alloc: Inst) -> Vec<Value> {
        let class = self.class(f[alloc].results[0]);
        let inner = f.ancestors(f[alloc].parent).filter(|&region| region != f.body);
        inner
            .flat_map(|region| f[region].params.iter().copied())
            .filter(|&param| self.class(param) == class)
            .collect()
    }

    fn join(&mut self, a: Value, b: Value) {
        let (class_a, class_b) = (self.class(a), self.class(b));
        if class_a != class_b {
            self.merged.extend([a, b]);
            self.parents.insert(class_a.max(class_b), class_a.min(class_b));
        }
    }
}
