//! The state of lowering, and the regions that it opens.

use crate::{
    Type,
    call::Frame,
    channel::EndVal,
    syntax::{At, Describe, Fact, HostFunction, Instance, Site},
    task::Tasks,
    val::Val,
};
use std::{collections::HashMap, rc::Rc, sync::Arc};
use trefoil_ir::{
    Builder, Error, FaultKind, Label, Loc, MAX_INSTRUCTIONS, MAX_NESTING, Op, Region, Source, Table,
    Template, Value,
};

/// The most expressions that may be lowered. Calls can multiply them without making instructions.
const MAX_STEPS: usize = 10 * MAX_INSTRUCTIONS;
/// The deepest that expressions may nest, through all calls. The compiler's stack has room for these.
const MAX_DEPTH: usize = 4096;

/// Why an expression has no value.
pub enum Stop {
    /// Control never gets past it, so the rest of its region is skipped.
    Diverged,
    Refused(Box<Error>),
}

pub type Flow<T = Val> = Result<T, Stop>;

/// An instance, ready to be inlined any number of times.
pub struct Kernel {
    pub describe: Describe,
    pub instance: Instance,
    pub sources: Vec<Arc<Source>>,
}

/// A `Block` that is open.
#[derive(Clone, Copy)]
pub struct Exit {
    label: Label,
    parallel_loops: usize,
    owners: usize,
}

pub struct Lowerer {
    pub b: Builder,
    /// The function whose body is being lowered.
    pub frame: Frame,
    /// How many loops are open, and how many of them are parallel.
    pub loops: usize,
    pub parallel_loops: usize,
    /// How many loops surround the outermost place that has grown since a loop used it.
    pub outgrown: Option<usize>,
    pub kernels: HashMap<usize, Rc<Kernel>>,
    pub tables: HashMap<Arc<Table>, Value>,
    pub tasks: Tasks,
    /// The ends of channels that are dropped when their variables go, the oldest first.
    pub owners: Vec<EndVal>,
    /// At their numbers.
    pub hosts: Vec<HostFunction>,
    steps: usize,
    depth: usize,
}

impl Kernel {
    pub fn new(describe: Describe) -> Rc<Self> {
        let instance = describe();
        let sources =
            instance.function.files.iter().map(|file| {
                Arc::new(Source { name: file.0.into(), first_line: file.1, text: file.2.into() })
            });
        Rc::new(Self { describe, sources: sources.collect(), instance })
    }

    pub fn loc(&self, At(file, line, column): At) -> Loc {
        Loc::new(&self.sources[file], line, column)
    }
}

impl Lowerer {
    pub fn new(kernel: Rc<Kernel>) -> Self {
        let function = kernel.instance.function;
        Self {
            b: Builder::new(function.name, kernel.loc(function.at)),
            frame: Frame::new(kernel, Vec::new()),
            loops: 0,
            parallel_loops: 0,
            outgrown: None,
            kernels: HashMap::new(),
            tables: HashMap::new(),
            tasks: Tasks::default(),
            owners: Vec::new(),
            hosts: Vec::new(),
            steps: 0,
            depth: 0,
        }
    }

    pub fn fact(&self, site: Site) -> &Fact {
        &self.frame.kernel.instance.facts[site]
    }

    /// The type at a site, if it is a `Value`.
    pub fn maybe_type(&self, site: Site) -> Option<&'static Type> {
        if let Fact::Type(ty) = self.fact(site) { Some(ty) } else { None }
    }

    pub fn type_at(&self, site: Site) -> &'static Type {
        self.maybe_type(site).expect("rustc has checked that the type is a `Value`")
    }

    /// Refuses the construct that is being lowered.
    pub fn refuse<T>(&self, construct: impl AsRef<str>, help: &str) -> Flow<T> {
        let message = format!("a kernel cannot use {}", construct.as_ref());
        Err(Stop::Refused(Error::unsupported(&self.b.loc, message, help).into()))
    }

    /// Refuses a value that passed rustc's checks through a trait that kernels do not know.
    pub fn unexpected<T>(&self) -> Flow<T> {
        self.refuse("a value of this type here", "convert it by hand, or with a method in a `#[kernel] impl`")
    }

    /// Lowers something that stands at `at`, within the limits on size.
    pub fn at<T>(&mut self, at: At, lower: impl FnOnce(&mut Self) -> Flow<T>) -> Flow<T> {
        let outer = std::mem::replace(&mut self.b.loc, self.frame.loc(at));
        (self.steps, self.depth) = (self.steps + 1, self.depth + 1);
        let lowered = self.check_limits().and_then(|()| lower(self));
        (self.b.loc, self.depth) = (outer, self.depth - 1);
        lowered
    }

    pub fn check_limits(&self) -> Flow<()> {
        if self.b.inst_count() > MAX_INSTRUCTIONS || self.steps > MAX_STEPS {
            let size = format!(
                "more than {MAX_INSTRUCTIONS} instructions or {MAX_STEPS} expressions, with its callees"
            );
            return self.refuse(size, "use loops, or split it into kernels that run one by one");
        }
        if self.region_depth() > MAX_NESTING || self.depth > MAX_DEPTH {
            let nesting = format!("branches and loops {MAX_NESTING} deep, or expressions {MAX_DEPTH} deep");
            return self.refuse(nesting, "flatten the code");
        }
        Ok(())
    }

    /// The depth of the current region, for [`Builder::at_depth`].
    pub fn region_depth(&self) -> usize {
        self.b.open_regions().len() - 1
    }

    /// Closes the current region, whose contents were lowered with this outcome. Says if its end is reached.
    pub fn end_region(&mut self, outcome: Flow<()>, yields: &[Value]) -> Flow<(Region, bool)> {
        let region = self.b.end(yields);
        Ok((region, reached(outcome)?.is_some()))
    }

    /// Runs one of two pieces of code, which give no value.
    pub fn if_else(
        &mut self,
        condition: Value,
        then: impl FnOnce(&mut Self) -> Flow<()>,
        otherwise: impl FnOnce(&mut Self) -> Flow<()>,
    ) -> Flow<()> {
        if let Some(holds) = self.truth(condition) {
            return if holds { then(self) } else { otherwise(self) };
        }
        self.b.begin(&[]);
        let outcome = then(self);
        let (then, then_ends) = self.end_region(outcome, &[])?;
        self.b.begin(&[]);
        let outcome = otherwise(self);
        let (otherwise, otherwise_ends) = self.end_region(outcome, &[])?;
        self.b.push(Op::If, &[condition], &[then, otherwise]);
        if then_ends || otherwise_ends { Ok(()) } else { Err(Stop::Diverged) }
    }

    pub fn when(&mut self, condition: Value, then: impl FnOnce(&mut Self) -> Flow<()>) -> Flow<()> {
        self.if_else(condition, then, |_| Ok(()))
    }

    /// The value of one of two pieces of code.
    pub fn branch(
        &mut self,
        condition: Value,
        then: impl FnOnce(&mut Self) -> Flow,
        otherwise: impl FnOnce(&mut Self) -> Flow,
    ) -> Flow {
        if let Some(holds) = self.truth(condition) {
            return if holds { then(self) } else { otherwise(self) };
        }
        let result = self.result_slot();
        self.if_else(
            condition,
            |this| then(this).and_then(|val| this.write(&result, val)),
            |this| otherwise(this).and_then(|val| this.write(&result, val)),
        )?;
        self.read(&result)
    }

    /// `a && b`, or `a || b` if `decisive` is true: the second operand runs unless the first is `decisive`.
    pub fn short_circuit(
        &mut self,
        first: Value,
        decisive: bool,
        second: impl FnOnce(&mut Self) -> Flow<Value>,
    ) -> Flow<Value> {
        if let Some(holds) = self.truth(first) {
            return if holds == decisive { Ok(first) } else { second(self) };
        }
        let decided = self.b.literal(decisive);
        self.b.begin(&[]);
        let second = reached(second(self))?.unwrap_or(decided);
        let mut regions = [self.b.end(&[second]), self.b.region(&[], |_, _| vec![decided])];
        if decisive {
            regions.reverse();
        }
        Ok(self.b.push(Op::If, &[first], &regions)[0])
    }

    /// A `Block`, which `body` may leave early.
    pub fn block(&mut self, body: impl FnOnce(&mut Self, Exit) -> Flow<()>) -> Flow<()> {
        let exit =
            Exit { label: self.b.label(), parallel_loops: self.parallel_loops, owners: self.owners.len() };
        self.b.begin(&[]);
        let outcome = body(self, exit);
        let (region, _) = self.end_region(outcome, &[])?;
        self.b.push(Op::Block(exit.label), &[], &[region]);
        Ok(())
    }

    pub fn exit<T>(&mut self, exit: Exit) -> Flow<T> {
        if exit.parallel_loops != self.parallel_loops {
            return self.refuse(
                "an early way out of a parallel loop",
                "set a flag such as `found = true`, or drop `parallel`",
            );
        }
        self.drop_owners(exit.owners..self.owners.len());
        self.b.exit(exit.label);
        Err(Stop::Diverged)
    }

    /// A `For` or a `Parallel` over `start..end`.
    pub fn counted_loop(
        &mut self,
        [start, end]: [Value; 2],
        parallel: bool,
        mut body: impl FnMut(&mut Self, Value) -> Flow<()>,
    ) -> Flow<()> {
        let region = self.loop_body(&[self.b.ty(start)], parallel, |this, index| body(this, index[0]))?;
        self.b.push(if parallel { Op::Parallel(Vec::new()) } else { Op::For }, &[start, end], &[region]);
        Ok(())
    }

    /// A `Loop` that only an exit ends.
    pub fn endless_loop<T>(&mut self, mut body: impl FnMut(&mut Self) -> Flow<()>) -> Flow<T> {
        let region = self.loop_body(&[], false, |this, _| body(this))?;
        self.b.push(Op::Loop, &[], &[region]);
        Err(Stop::Diverged)
    }

    /// If a place from outside grows after the body has read it, the next iteration would find more
    /// there than was read. Then the body is dropped, and lowered again.
    fn loop_body(
        &mut self,
        params: &[trefoil_ir::Type],
        parallel: bool,
        mut body: impl FnMut(&mut Self, &[Value]) -> Flow<()>,
    ) -> Flow<Region> {
        let outer = (self.loops, self.parallel_loops);
        let again = Vec::from_iter((!parallel).then(|| self.b.literal(true)));
        loop {
            let params = self.b.begin(params);
            (self.loops, self.parallel_loops) = (outer.0 + 1, outer.1 + usize::from(parallel));
            let outcome = body(self, &params);
            (self.loops, self.parallel_loops) = outer;
            let (region, _) = self.end_region(outcome, &again)?;
            if self.outgrown.take_if(|loops| *loops == outer.0).is_none() {
                return Ok(region);
            }
        }
    }

    /// Faults unless the condition holds. The message has the values between its texts.
    pub fn check(&mut self, kind: FaultKind, condition: Value, texts: &[&str], values: &[Value]) {
        if self.truth(condition) != Some(true) {
            self.b.check(kind, condition, Template::interleaved(texts), values);
        }
    }

    pub fn assert(&mut self, condition: Value, text: &str) {
        self.check(FaultKind::Assertion, condition, &[text], &[]);
    }
}

/// The value of something that need not have one, or its refusal.
pub fn reached<T>(outcome: Flow<T>) -> Flow<Option<T>> {
    match outcome {
        Err(Stop::Diverged) => Ok(None),
        outcome => outcome.map(Some),
    }
}
