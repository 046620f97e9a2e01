//! The frame of every pass: copy a function, and change some instructions on the way.

use crate::{Builder, Function, Inst, Label, Op, Region, Value, Values, Variable};
use std::collections::HashMap;

/// A function being copied, and what its values have become.
///
/// A region may be copied many times. Each copy binds its values anew.
pub struct Rewriter<'a> {
    /// The function being read.
    pub old: &'a Function,
    /// The function being made.
    pub new: Builder,
    bindings: Bindings,
}

/// What the values, variables and labels of the old function have become.
#[derive(Clone, Default)]
pub struct Bindings {
    values: Vec<Option<Value>>,
    variables: HashMap<Variable, Variable>,
    labels: HashMap<Label, Label>,
}

impl<'a> Rewriter<'a> {
    /// Starts a function with the name and parameters of `old`.
    pub fn new(old: &'a Function) -> Self {
        let mut rewriter = Self::into_builder(old, Builder::new(old.name.clone(), old.loc.clone()));
        for (&param, &mutable) in old.params().iter().zip(&old.mutable) {
            let new = rewriter.new.param(old.ty(param), mutable);
            rewriter.bind(param, new);
        }
        rewriter
    }

    /// Copies into any function, with nothing bound yet.
    pub fn into_builder(old: &'a Function, new: Builder) -> Self {
        Self { old, new, bindings: Bindings::default() }
    }

    /// What an old value has become.
    pub fn value(&mut self, old: Value) -> Value {
        match self.old.constant(old) {
            Some(constant) => self.new.literal(constant),
            None => self.bound(old).unwrap_or_else(|| panic!("{old} is used before it is bound")),
        }
    }

    /// What several old values have become.
    pub fn values(&mut self, old: &[Value]) -> Values {
        old.iter().map(|&value| self.value(value)).collect()
    }

    /// What an old value was last bound to.
    pub fn bound(&self, old: Value) -> Option<Value> {
        self.bindings.values.get(old.as_u32() as usize).copied().flatten()
    }

    /// Says what an old value has become, and passes its name on.
    pub fn bind(&mut self, old: Value, new: Value) {
        self.bindings.values.resize(self.old.value_count(), None);
        self.bindings.values[old.as_u32() as usize] = Some(new);
        if let Some(name) = &self.old[old].name {
            self.new.set_name(new, name.clone());
        }
    }

    /// Binds old values to new ones, in pairs.
    pub fn bind_all(&mut self, old: &[Value], new: &[Value]) {
        assert_eq!(old.len(), new.len());
        old.iter().zip(new).for_each(|(&old, &new)| self.bind(old, new));
    }

    /// All bindings, for a pass that makes several copies side by side.
    pub fn bindings(&mut self) -> &mut Bindings {
        &mut self.bindings
    }

    /// Gives new instructions the place and the math mode of an old one.
    pub fn imitate(&mut self, inst: Inst) {
        self.new.loc.clone_from(&self.old[inst].loc);
        self.new.fast = self.old[inst].fast;
    }

    /// The operation with its variable or label renamed for the new function.
    fn op(&mut self, op: &Op) -> Op {
        let Bindings { variables, labels, .. } = &mut self.bindings;
        match *op {
            Op::Declare(old) => {
                let new = self.new.variable(self.old[old].name.clone(), self.old[old].ty);
                variables.insert(old, new);
                Op::Declare(new)
            }
            Op::Get(old) => Op::Get(variables[&old]),
            Op::Set(old) => Op::Set(variables[&old]),
            Op::Block(old) => {
                let new = self.new.label();
                labels.insert(old, new);
                Op::Block(new)
            }
            Op::Exit(old) => Op::Exit(labels[&old]),
            _ => op.clone(),
        }
    }
}

/// A pass. It overrides [`inst`](Self::inst), and calls [`copy`](Self::copy) for what it leaves alone.
pub trait Rewrite<'a>: Sized {
    /// The state of the copy.
    fn rewriter(&mut self) -> &mut Rewriter<'a>;

    /// Emits whatever replaces an old instruction, and binds its results.
    fn inst(&mut self, inst: Inst) {
        self.copy(inst);
    }

    /// Emits an old instruction as it is, with its regions rewritten.
    fn copy(&mut self, inst: Inst) {
        let old = self.rewriter().old;
        let data = &old[inst];
        let op = self.rewriter().op(&data.op);
        let operands = self.rewriter().values(&data.operands);
        let regions: Vec<Region> = data.regions.iter().map(|&region| self.region(region)).collect();
        let rewriter = self.rewriter();
        rewriter.imitate(inst);
        let results = rewriter.new.push_typed(op, &operands, &regions, &old.types(&data.results));
        rewriter.bind_all(&data.results, &results);
    }

    /// Rewrites an old region as a new one.
    fn region(&mut self, region: Region) -> Region {
        let old = self.rewriter().old;
        let params = self.rewriter().new.begin(&old.types(&old[region].params));
        let yields = self.splice(region, &params);
        self.rewriter().new.end(&yields)
    }

    /// Rewrites an old region's instructions into the current region, and returns what it yields.
    fn splice(&mut self, region: Region, arguments: &[Value]) -> Values {
        let old = self.rewriter().old;
        self.rewriter().bind_all(&old[region].params, arguments);
        for &inst in &old[region].insts {
            self.rewriter().imitate(inst);
            self.inst(inst);
        }
        self.rewriter().values(&old[region].yields)
    }

    /// Rewrites another function's body into the current region, and returns its results.
    fn splice_function(&mut self, callee: &'a Function, arguments: &[Value]) -> Values {
        let rewriter = self.rewriter();
        let caller = std::mem::replace(&mut rewriter.old, callee);
        let bindings = std::mem::take(&mut rewriter.bindings);
        let results = self.splice(callee.body, arguments);
        let rewriter = self.rewriter();
        (rewriter.old, rewriter.bindings) = (caller, bindings);
        results
    }

    /// Rewrites the whole function, whose parameters are bound, and returns the new one.
    fn run(&mut self) -> Function {
        let old = self.rewriter().old;
        let params = self.rewriter().values(old.params());
        let results = self.splice(old.body, &params);
        let spent = Builder::new("", old.loc.clone());
        let mut function = std::mem::replace(&mut self.rewriter().new, spent).finish(&results);
        (function.cold, function.overlapping) = (old.cold, old.overlapping);
        function
    }
}

impl<'a> Rewrite<'a> for Rewriter<'a> {
    fn rewriter(&mut self) -> &mut Self {
        self
    }
}
