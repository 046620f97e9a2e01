//! Walks the IR, and makes gates and steps of it.

use super::{
    Action, Body, Flow, Sources, Step,
    faults::{Fault, Place},
    narrow::narrow,
    routes::Routes,
    sizes::parts_of_indices,
    stores::Store,
    strides::Strides,
    windows::Window,
};
use crate::{
    accelerator::Accelerator,
    interface::{Argument, Interface, MESSAGE_BITS, Meaning, Message},
    logic::{Calculator, Number, leaves},
    platform::Memory,
};
use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;
use trefoil_ir::{Constant, Function, Inst, Loc, Module, Op, Region, Scalar, Type, Value};
use trefoil_netlist::{Graph, Net, Wire};
use trefoil_passes::analysis::{Footprints, Range, Ranges, Roots};
use trefoil_runtime::Site;

/// A scalar, or an array's address and length.
pub type Datum<'g> = Vec<Number<'g>>;

/// What shapes a function's flow.
#[derive(Clone, Copy)]
pub struct Setting<'a> {
    pub calculator: Calculator<'a>,
    pub memory: Memory,
    pub lanes: u32,
    pub has_any_sizes: bool,
    /// The results of a task are its [outcome](Lowering::outcome).
    pub is_task: bool,
    /// Its own tasks, at their numbers.
    pub children: &'a [Option<Accelerator>],
    /// Whether any function of the core has.
    pub has_channels: bool,
    /// Whether it tells the host when it has worked.
    pub is_timed: bool,
}

pub struct Lowering<'a, 'g> {
    /// The function being read, which is a cold one while its call is.
    pub f: &'a Function,
    module: &'a Module,
    pub roots: Roots,
    /// The classes that are written or made at all.
    pub written: HashSet<Value>,
    pub strides: Strides,
    pub footprints: Footprints<'a>,
    pub memory: Memory,
    pub lanes: u32,
    pub calculator: Calculator<'a>,
    pub graph: &'g Graph,
    pub sources: Sources<'g>,
    values: HashMap<Value, Datum<'g>>,
    names: HashMap<Net, String>,
    /// The open bodies, from the function's inwards.
    pub scopes: Vec<Scope<'g>>,
    /// Those of the pipelined nest that is open, if any is.
    pub routes: Option<Routes>,
    /// The address of each local array in the frame of the current item.
    pub locals: HashMap<Inst, Wire<'g>>,
    pub interface: Interface,
    arguments: Vec<Wire<'g>>,
    /// For each message that may end the call, where its number and its values are then.
    pub endings: Vec<Vec<Place<'g>>>,
    pub children: &'a [Option<Accelerator>],
    pub has_channels: bool,
    /// The IR's open scopes, each with the requests for the arrays that it lends to tasks.
    pub levels: Vec<(Inst, Vec<usize>)>,
    /// That of the accelerator.
    pub own_number: Wire<'g>,
    pub loc: Loc,
}

/// What steps may share, so that their order matters.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Resource {
    /// The arrays of one class.
    Arrays(Value),
    /// Prints, tasks and channels: all that others can see at once.
    Console,
}

/// The steps of a body that use a resource.
#[derive(Default)]
pub struct Users {
    pub steps: Vec<usize>,
    /// The position among them of the last that changes it.
    pub writer: Option<usize>,
}

pub struct Scope<'g> {
    pub body: Body<'g>,
    /// Whether the program comes this way, unless it has met a fault in this body.
    pub path: Wire<'g>,
    pub fault: Fault<'g>,
    /// Whether an earlier iteration has ended the loop. A sweep starts trips before it knows.
    pub is_surplus: Wire<'g>,
    pub is_first: Wire<'g>,
    /// Whether each item is the iteration after the one before.
    pub is_sweep: bool,
    /// The IR's loops around it.
    pub loops: u32,
    pub users: IndexMap<Resource, Users>,
    /// The streamed stores of each class, which become steps when the body ends.
    pub stores: IndexMap<Value, Vec<Store<'g>>>,
    /// The window that each load is part of.
    pub windows: HashMap<Inst, usize>,
    pub open_windows: Vec<Window<'g>>,
}

/// Lowers the last function of a module, which calls only cold ones. Its messages follow those that there are.
pub fn lower<'a, 'g>(
    graph: &'g Graph,
    module: &'a Module,
    setting: Setting<'a>,
    messages: Vec<Message>,
) -> Flow<'g> {
    let Setting { calculator, memory, lanes, has_any_sizes, children, has_channels, .. } = setting;
    let f = module.functions.values().next_back().expect("a module has an entry");
    let (roots, ranges) = (Roots::new(f), Ranges::new(f));
    let made = f
        .walk(f.body)
        .filter(|&inst| matches!(f[inst].op, Op::Alloc(_)))
        .map(|inst| roots.class(f[inst].results[0]));
    let mut lowering = Lowering {
        f,
        module,
        written: made.chain(roots.written(f, f.body)).collect(),
        roots,
        strides: Strides::new(f),
        footprints: Footprints::new(f, &ranges),
        memory,
        lanes,
        calculator,
        graph,
        sources: Sources { graph, depths: Vec::new(), of_nets: Default::default() },
        values: HashMap::default(),
        names: HashMap::default(),
        scopes: vec![Scope::new(graph.truth(true), graph.truth(true), false, 0)],
        routes: None,
        locals: HashMap::default(),
        interface: Interface {
            results: f.result_types().iter().map(|ty| ty.scalar()).collect(),
            messages,
            arguments: Vec::new(),
        },
        arguments: Vec::new(),
        endings: Vec::new(),
        children,
        has_channels,
        levels: Vec::new(),
        own_number: graph.constant(0, 0),
        loc: f.loc.clone(),
    };
    let sizes = if has_any_sizes { HashSet::default() } else { parts_of_indices(f) };
    let parameters = f
        .params()
        .iter()
        .enumerate()
        .map(|(at, param)| lowering.parameter(at, sizes.contains(param)))
        .collect();
    if setting.is_task {
        lowering.own_number = lowering.argument("number".into(), Argument::Number);
    }
    let (settings, start) = (lowering.settings(), setting.is_timed.then(|| lowering.clock()));
    let mut results: Vec<_> =
        lowering.region(f.body, parameters).iter().map(|result| result[0].wire).collect();
    lowering.abort();
    lowering.sync();
    start.into_iter().for_each(|start| lowering.report_work(start));
    match setting.is_task {
        true => results = lowering.outcome(),
        false => lowering.report_fault(),
    }
    let Lowering { mut scopes, arguments, sources, names, interface, own_number: number, .. } = lowering;
    let body = Body { results, ..scopes.remove(0).body };
    narrow(Flow { body, arguments, argument_bits: Vec::new(), number, settings, sources, names, interface })
}

impl<'g> Scope<'g> {
    pub fn new(path: Wire<'g>, is_first: Wire<'g>, is_sweep: bool, loops: u32) -> Self {
        Self {
            body: Body::default(),
            path,
            fault: Fault::none(path.graph),
            is_surplus: path.graph.truth(false),
            is_first,
            is_sweep,
            loops,
            users: IndexMap::new(),
            stores: IndexMap::new(),
            windows: HashMap::default(),
            open_windows: Vec::new(),
        }
    }
}

impl<'a, 'g> Lowering<'a, 'g> {
    pub fn scope(&mut self) -> &mut Scope<'g> {
        self.scopes.last_mut().expect("the function's body is open")
    }

    /// Whether the current instruction runs.
    pub fn enable(&mut self) -> Wire<'g> {
        self.scope().path & !self.scope().fault.happened & !self.scope().is_surplus
    }

    /// A new source of the current body.
    pub fn source(&mut self, width: u32) -> Wire<'g> {
        self.sources.add(self.scopes.len() as u32 - 1, width)
    }

    /// The same, for any number in a range.
    pub fn unknown(&mut self, ty: Scalar, range: Range) -> (Wire<'g>, Number<'g>) {
        let source = self.source(Number::bits(range));
        (source, Number::of_bits(ty, source, range))
    }

    /// The types and ranges of the numbers that stand for any value of a type.
    pub fn shape(&self, ty: Type) -> Vec<(Scalar, Range)> {
        let up_to = |high: u64| (Scalar::U64, Range { low: 0, high: high.into() });
        match ty {
            Type::Scalar(ty) => vec![(ty, Range::of_type(ty))],
            Type::Array(element) => {
                vec![up_to((1 << self.memory.address_bits()) - 1), up_to(self.memory.bytes / element.bytes())]
            }
        }
    }

    pub fn int(&self, ty: Scalar, value: i128) -> Number<'g> {
        Number::constant(self.graph, Constant::int(ty, value))
    }

    /// Adds a register that the host sets.
    pub fn argument(&mut self, name: String, argument: Argument) -> Wire<'g> {
        let source = self.sources.add(0, argument.bits());
        self.names.insert(source.net, name.clone());
        self.interface.arguments.push((name, argument));
        self.arguments.push(source);
        source
    }

    fn parameter(&mut self, at: usize, is_size: bool) -> Datum<'g> {
        let param = self.f.params()[at];
        let name = self.f[param].name.as_deref().map_or_else(|| format!("arg{at}"), String::from);
        let wires = match self.f.ty(param) {
            Type::Scalar(Scalar::U64) if is_size => {
                let limit = (2 * self.memory.bytes).next_power_of_two() - 1;
                let size = self.argument(name.clone(), Argument::Size(at, limit));
                self.fail_unless(size.le(u128::from(limit)), Meaning::TooLarge(name), &[]);
                return vec![Number::within(Scalar::U64, size, Range { low: 0, high: limit.into() })];
            }
            Type::Scalar(ty) => vec![self.argument(name, Argument::Scalar(at, ty))],
            Type::Array(_) => {
                vec![
                    self.argument(name.clone(), Argument::Address(at)),
                    self.argument(name + "_len", Argument::Length(at)),
                ]
            }
        };
        self.shape(self.f.ty(param))
            .into_iter()
            .zip(wires)
            .map(|((ty, range), wire)| Number::within(ty, wire, range))
            .collect()
    }

    pub fn datum(&self, value: Value) -> Datum<'g> {
        self.f.constant(value).map_or_else(
            || self.values[&value].clone(),
            |constant| vec![Number::constant(self.graph, constant)],
        )
    }

    pub fn number(&self, value: Value) -> Number<'g> {
        self.datum(value)[0]
    }

    /// The numbers of several values, one after another.
    pub fn numbers(&self, values: &[Value]) -> Vec<Number<'g>> {
        values.iter().flat_map(|&value| self.datum(value)).collect()
    }

    /// Undoes [`numbers`](Self::numbers).
    pub fn data(&self, values: &[Value], numbers: Vec<Number<'g>>) -> Vec<Datum<'g>> {
        let mut numbers = numbers.into_iter();
        values
            .iter()
            .map(|&value| numbers.by_ref().take(1 + usize::from(self.f.ty(value).is_array())).collect())
            .collect()
    }

    fn bind(&mut self, values: &[Value], data: Vec<Datum<'g>>) {
        for (&value, datum) in values.iter().zip(data) {
            if let (Some(name), Some(leaf)) = (&self.f[value].name, leaves(datum[0].wire).first()) {
                self.names.entry(leaf.net).or_insert_with(|| name.to_string());
            }
            self.values.insert(value, datum);
        }
    }

    /// Names a source, for the report and the text.
    pub fn name(&mut self, source: Wire, name: &str) {
        self.names.insert(source.net, name.into());
    }

    pub fn region(&mut self, region: Region, arguments: Vec<Datum<'g>>) -> Vec<Datum<'g>> {
        let f = self.f;
        self.bind(&f[region].params, arguments);
        self.find_windows(region);
        for &inst in &f[region].insts {
            // The math library has no places of its own.
            if f[inst].loc.source.is_some() {
                self.loc = f[inst].loc.clone();
            }
            let results = self.inst(inst);
            self.bind(&f[inst].results, results);
        }
        f[region].yields.iter().map(|&value| self.datum(value)).collect()
    }

    fn inst(&mut self, inst: Inst) -> Vec<Datum<'g>> {
        let data = &self.f[inst];
        let operands = self.numbers(&data.operands);
        let numbers = match data.op {
            Op::Len => vec![operands[1]],
            Op::Select => {
                choose(operands[0].wire, self.datum(data.operands[1]), self.datum(data.operands[2]))
            }
            Op::Table(ref table) => self.table(inst, table),
            Op::Alloc(element) => self.allocate(inst, element, operands[0]),
            Op::Load(_) | Op::Store | Op::Accumulate(_) => self.access(inst),
            Op::Check(..) => {
                self.fail_unless(operands[0].wire, self.site(inst), &operands[1..]);
                Vec::new()
            }
            Op::Print(_) => {
                let (enable, message) = (self.enable(), self.announce(self.site(inst), operands.len()));
                self.tell(
                    enable,
                    self.graph.constant(32, message as u128),
                    operands.iter().map(|value| value.wire),
                    0,
                );
                Vec::new()
            }
            Op::Scope => self.task_scope(inst),
            Op::Start(ref callee) => self.start(callee, &operands),
            Op::Host(ref callee) => self.host(inst, callee),
            Op::Channel(ref op) => self.channel(inst, op),
            Op::If => self.branch(inst, operands[0].wire),
            Op::Loop | Op::For => self.sequential(inst),
            Op::Parallel(ref reducers) => self.parallel(inst, reducers),
            Op::Call(callee) => {
                let (callee, caller) = (&self.module[callee], self.f);
                let values = std::mem::take(&mut self.values);
                self.f = callee;
                let results =
                    self.region(callee.body, operands.into_iter().map(|operand| vec![operand]).collect());
                (self.f, self.values) = (caller, values);
                results.concat()
            }
            // Sharing is for pipelines: what runs once is as small as it can be.
            _ => vec![
                Calculator {
                    specialises: self.calculator.specialises || self.routes.is_none(),
                    ..self.calculator
                }
                .apply(&data.op, &operands),
            ],
        };
        self.data(&data.results, numbers)
    }

    fn branch(&mut self, inst: Inst, condition: Wire<'g>) -> Vec<Number<'g>> {
        let path = self.scope().path;
        let [then, otherwise] = [(0, condition), (1, !condition)].map(|(arm, is_taken)| {
            self.scope().path = path & is_taken;
            self.region(self.f[inst].regions[arm], Vec::new()).concat()
        });
        self.scope().path = path;
        choose(condition, then, otherwise)
    }

    fn site(&self, inst: Inst) -> Meaning {
        Meaning::Site(Site::of(self.f, inst).expect("it is a check or a print"))
    }

    /// Gives a message its number.
    pub fn announce(&mut self, meaning: Meaning, values: usize) -> usize {
        self.interface.messages.push(Message { meaning, values });
        self.interface.messages.len() - 1
    }

    /// Sends a message, and gives so many bits of its reply.
    pub fn tell(
        &mut self,
        enable: Wire<'g>,
        number: Wire<'g>,
        values: impl Iterator<Item = Wire<'g>>,
        reply_bits: u32,
    ) -> Wire<'g> {
        let words = values.flat_map(|value| value.resize(64).chunks(32));
        let (inputs, reply) = (
            [enable, number.resize(MESSAGE_BITS).then(self.own_number).resize(32)]
                .into_iter()
                .chain(words)
                .collect(),
            self.source(reply_bits),
        );
        self.step(Action::Message, inputs, vec![reply], &[(Resource::Console, true)]);
        reply
    }

    pub fn sync(&mut self) {
        self.step(Action::Sync, Vec::new(), Vec::new(), &[]);
    }

    /// Adds a step that uses these resources, and says of each whether it changes it.
    pub fn step(
        &mut self,
        action: Action<'g>,
        inputs: Vec<Wire<'g>>,
        outputs: Vec<Wire<'g>>,
        uses: &[(Resource, bool)],
    ) -> usize {
        let (loc, is_solo) = (self.loc.clone(), self.routes.is_none());
        let scope = self.scope();
        let position = scope.body.steps.len();
        let mut after = Vec::from_iter(position.checked_sub(1).filter(|_| is_solo));
        for &(resource, changes) in uses {
            let users = scope.users.entry(resource).or_default();
            match changes {
                true => after.extend(&users.steps[users.writer.replace(users.steps.len()).unwrap_or(0)..]),
                false => after.extend(users.writer.map(|writer| users.steps[writer])),
            }
            users.steps.push(position);
        }
        scope.body.steps.push(Step { action, inputs, outputs, after, loc });
        position
    }
}

pub fn choose<'g>(condition: Wire<'g>, then: Vec<Number<'g>>, otherwise: Vec<Number<'g>>) -> Vec<Number<'g>> {
    then.into_iter().zip(otherwise).map(|(then, otherwise)| then.or_else(condition, otherwise)).collect()
}
