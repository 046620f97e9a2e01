//! Runs bytecode on symbolic values, and so writes the IR's source form.
//!
//! A pass that misses something in the [`Shape`] adds that to the [`Needs`], and gives up. The caller makes
//! a new shape, and tries again.

mod arithmetic;
mod arrays;
mod calls;
mod channels;
mod conditions;
mod control;
mod dynamic;
mod faults;
mod homes;
mod host;
mod identity;
mod jdk;
mod joins;
mod loops;
mod nulls;
mod number;
mod objects;
mod step;
mod tables;
mod tasks;
mod text;
mod value;

pub use channels::CHANNEL;
pub use tasks::ENSEMBLE;

use crate::{
    class::{Invocation, Library, Loader, Member, Method},
    descriptor::Name,
    flow::Flow,
    output::{Call, Outputs},
    shape::{Needs, Shape},
};
use homes::{Home, Homes};
use joins::{Join, State, Target};
use std::{
    collections::{HashMap, HashSet},
    rc::Rc,
    sync::Arc,
};
use trefoil_ir::{Builder, Error, Function, Loc, Result, Scalar, Value};
use value::{Kind, Origin, Val};

/// What to lower.
pub struct Job<'a> {
    /// The function's name.
    pub name: &'a str,
    /// The method to start with.
    pub method: &'a Member,
    /// How to call it.
    pub invocation: Invocation,
    /// Its arguments, and the heap.
    pub shape: &'a Shape,
    /// Names for the inputs, or none.
    pub input_names: &'a [String],
    /// Where static fields get their values.
    pub statics: Statics,
}

/// Where static fields get their values.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Statics {
    /// From the shape, as a running JVM has them.
    Live,
    /// From the classes' initialisers, which become the start of the function.
    Computed,
}

/// A function in source form whose parameters are the shape's inputs, or none if `needs` has grown.
///
/// Each access has a check, which is right if the inputs are as the shape says. All arrays are mutable.
/// `outputs` also explains an error. This recurses deeply.
pub fn lower(
    job: &Job,
    library: &mut Library,
    loader: &mut Loader,
    needs: &mut Needs,
    outputs: &mut Outputs,
) -> Result<Option<Function>> {
    let mut lessons = Lessons::default();
    loop {
        let (needs_before, lessons_before) = (needs.clone(), lessons.count());
        let mut lowerer = Lowerer::new(job, library, loader, needs, &mut lessons);
        let outcome = lowerer.entry();
        let Lowerer { b, outputs: made, loc, .. } = lowerer;
        *outputs = made;
        match outcome {
            _ if *needs != needs_before => return Ok(None),
            _ if lessons.count() != lessons_before => {}
            Ok(results) => {
                let mut function = b.finish(&results);
                function.loc = loc;
                return Ok(Some(function));
            }
            Err(Stop::Refused(error)) => return Err(*error),
            Err(_) => return Err(Error::Internal("the heap's shape lacks what was asked of it".into())),
        }
    }
}

/// Why lowering does not go on.
enum Stop {
    /// The program never gets further on this path.
    Diverged,
    /// The needs have grown.
    Again,
    Refused(Box<Error>),
}

type Lowering<T = ()> = std::result::Result<T, Stop>;

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Refused(Box::new(error))
    }
}

/// The outcome of a path, unless it diverged.
fn reached<T>(outcome: Lowering<T>) -> Lowering<Option<T>> {
    match outcome {
        Err(Stop::Diverged) => Ok(None),
        outcome => outcome.map(Some),
    }
}

/// A loop, by its method and its first block.
type LoopId = (Member, usize);

/// What a pass finds out too late, and so leaves for the next.
#[derive(Default)]
struct Lessons {
    /// The loops that seem to count, but whose bound may change.
    uncounted: HashSet<LoopId>,
    /// The channels of the shape of which locales have both ends.
    enclosed: HashSet<usize>,
}

impl Lessons {
    fn count(&self) -> usize {
        self.uncounted.len() + self.enclosed.len()
    }
}

struct Lowerer<'a, 'l> {
    b: Builder,
    job: &'a Job<'a>,
    library: &'a mut Library,
    loader: &'a mut Loader<'l>,
    needs: &'a mut Needs,
    lessons: &'a mut Lessons,
    outputs: Outputs,
    /// The first place in the user's code.
    loc: Loc,
    inputs: Vec<Value>,

    frames: Vec<Frame>,
    state: State,
    homes: Homes,
    /// The number that each kind of reference has in tags.
    kinds: HashMap<Rc<Kind>, i32>,
    fields: HashMap<Name, Rc<[Member]>>,
    /// The cells of static fields that are [`Statics::Computed`], and the classes whose initialisers have begun.
    statics: HashMap<Member, Home>,
    initialised: HashSet<Name>,

    /// The `int`s that are known to fit narrower types.
    fitting: HashSet<(Value, Scalar)>,

    /// The depth of the innermost parallel loop's body, or 0.
    parallel_depth: usize,
    open_loops: usize,
    tasks: tasks::Tasks,
    /// The channels of the shape that have been used, and the parameter for host functions.
    given: HashMap<usize, Value>,
    call_number: Option<Value>,
    /// What the code so far may read and write, in order.
    reads: Vec<Origin>,
    writes: Vec<Origin>,
    arrays_made: i32,
    steps: usize,
}

/// A call that is being inlined.
struct Frame {
    method: Arc<Method>,
    flow: Arc<Flow>,
    /// The current instruction.
    at: usize,
    arguments: Vec<Val>,
    /// For each variable.
    homes: Vec<Home>,
    /// The open labelled regions, from the outside in.
    joins: Vec<(Target, Join)>,
}

impl<'a, 'l> Lowerer<'a, 'l> {
    fn new(
        job: &'a Job<'a>,
        library: &'a mut Library,
        loader: &'a mut Loader<'l>,
        needs: &'a mut Needs,
        lessons: &'a mut Lessons,
    ) -> Self {
        let mut b = Builder::new(job.name, Loc::default());
        let inputs: Vec<Value> = job.shape.inputs.iter().map(|&ty| b.param(ty, ty.is_array())).collect();
        inputs.iter().zip(job.input_names).for_each(|(&input, name)| b.set_name(input, name.as_str()));
        Self {
            b,
            job,
            library,
            loader,
            needs,
            lessons,
            outputs: Outputs { ends: vec![[false; 2]; job.shape.channels.len()], ..Outputs::default() },
            loc: Loc::default(),
            inputs,
            frames: Vec::new(),
            state: State::default(),
            homes: Homes::default(),
            kinds: HashMap::new(),
            fields: HashMap::new(),
            statics: HashMap::new(),
            initialised: HashSet::new(),
            fitting: HashSet::new(),
            parallel_depth: 0,
            open_loops: 0,
            tasks: Default::default(),
            given: HashMap::new(),
            call_number: None,
            reads: Vec::new(),
            writes: Vec::new(),
            arrays_made: 0,
            steps: 0,
        }
    }

    /// Lowers the whole program, and returns the function's results.
    fn entry(&mut self) -> Lowering<Vec<Value>> {
        let job = self.job;
        let run = |this: &mut Self| {
            if job.statics == Statics::Computed {
                this.run_initialisers()?;
            }
            let arguments = job.shape.arguments.iter().map(|held| this.held(held)).collect();
            this.invoke(job.invocation, job.method, arguments)
        };
        let mut results = Vec::new();
        if let Some(result) = reached(run(self))?.flatten() {
            self.outputs.result = Some(self.output(&result, &mut results)?);
        }
        Ok(results)
    }

    fn frame(&self) -> &Frame {
        self.frames.last().expect("a method is being lowered")
    }

    fn frame_mut(&mut self) -> &mut Frame {
        self.frames.last_mut().expect("a method is being lowered")
    }

    /// The position of the current region among the open ones.
    fn depth(&self) -> usize {
        self.b.open_regions().len() - 1
    }

    /// Makes an instruction of the current method the place of what comes next.
    fn locate(&mut self, at: usize) {
        self.frame_mut().at = at;
        let method = &self.frame().method;
        let class = &method.id.class;
        if method.is_hidden || crate::class::is_in_jdk(class) || class.starts_with(ENSEMBLE) {
            return;
        }
        let loc = method.loc(at);
        if loc != self.b.loc {
            if !self.outputs.traces.contains_key(&loc) {
                self.outputs.traces.insert(loc.clone(), self.trace());
            }
            if self.loc.source.is_none() {
                self.loc = loc.clone();
            }
            self.b.loc = loc;
        }
    }

    fn trace(&self) -> Vec<Call> {
        let call = |Frame { method, at, .. }: &Frame| method.call(method.line(*at));
        self.frames.iter().rev().filter(|frame| !frame.method.is_hidden).map(call).collect()
    }

    fn refuse<T>(&mut self, message: impl Into<String>, help: impl Into<String>) -> Lowering<T> {
        if !self.frames.is_empty() {
            self.outputs.traces.insert(self.b.loc.clone(), self.trace());
        }
        Err(Error::unsupported(&self.b.loc, message, help).into())
    }

    fn malformed<T>(&self, cause: &str) -> Lowering<T> {
        let error = match self.frames.last() {
            Some(frame) => frame.method.malformed(frame.at, cause),
            None => Error::invalid(&self.b.loc, cause),
        };
        Err(error.into())
    }

    /// Asks the library. An error without a place gets the current one.
    fn ask<T>(&mut self, question: impl FnOnce(&mut Library, &mut Loader) -> Result<T>) -> Lowering<T> {
        question(self.library, self.loader).map_err(|mut error| {
            if let Error::Unsupported { loc, .. } | Error::Invalid { loc, .. } = &mut error
                && loc.source.is_none()
            {
                loc.clone_from(&self.b.loc);
            }
            error.into()
        })
    }
}
