//! Chooses what becomes of each operation: gates where it stands, or an *operator*, which is a pipeline of its own.
//!
//! Float arithmetic, integer division and tables are operators. So the text names them, each is scheduled once, and
//! several operations can share one.

use super::{Logic, Number, Pace, Timing, integer};
use foldhash::HashMap;
use indexmap::IndexMap;
use std::{cell::RefCell, rc::Rc, sync::Arc};
use trefoil_ir::{Binary, Compare, Constant, Function, Op, Scalar, Table, Unary, eval};
use trefoil_netlist::{Builder, Graph, Library, Module, Wire, bits_for};
use trefoil_passes::analysis::Range;

/// A module that takes operands `in_0` and so on in every cycle, and gives `result` so many cycles later.
pub struct Operator {
    pub name: String,
    pub module: Arc<Module>,
    pub latency: u32,
    width: u32,
}

impl Operator {
    /// Adds an instance, and gives its result.
    pub fn place<'m>(&self, m: &'m Builder, operands: &[Wire<'m>]) -> Wire<'m> {
        let part = m.instance(&self.name, self.module.clone());
        operands.iter().enumerate().for_each(|(at, &operand)| part.set(&format!("in_{at}"), operand));
        part.get("result")
    }
}

/// An operation, and the type and bounds of each operand.
type Key = (Op, Vec<(Scalar, [i128; 2])>);

/// The operators of a design. A [`Gate::Call`](trefoil_netlist::Gate::Call) has the number of one.
pub struct Operators<'l> {
    pub library: &'l Library,
    pub timing: Timing,
    made: RefCell<IndexMap<Key, Rc<Operator>>>,
    soft: RefCell<HashMap<(Op, Scalar), Rc<Function>>>,
}

impl<'l> Operators<'l> {
    pub fn new(library: &'l Library, timing: Timing) -> Self {
        Self { library, timing, made: RefCell::default(), soft: RefCell::default() }
    }

    pub fn get(&self, number: u32) -> Rc<Operator> {
        self.made.borrow()[number as usize].clone()
    }

    /// The operator for any two values of a type.
    pub fn combining(&self, op: Binary, ty: Scalar) -> Rc<Operator> {
        self.get(self.find((Op::Binary(op), vec![(ty, [ty.min_int(), ty.max_int()]); 2])))
    }

    /// The operator for operands of these types, each within its bounds.
    pub fn bounded(&self, op: Op, operands: &[(Scalar, [i128; 2])]) -> Rc<Operator> {
        self.get(self.find((op, operands.into())))
    }

    fn find(&self, key: Key) -> u32 {
        let known = self.made.borrow().get_index_of(&key);
        known.unwrap_or_else(|| {
            let operator =
                if let Op::Table(table) = &key.0 { self.make_table(table) } else { self.make(&key) };
            self.made.borrow_mut().insert_full(key, Rc::new(operator)).0
        }) as u32
    }

    fn make(&self, (op, operands): &Key) -> Operator {
        let graph = Graph::default();
        let operand = |(at, &(ty, [low, high])): (u32, &(Scalar, [i128; 2]))| {
            let range = Range { low, high };
            let input = graph.source(at, if low == high { 0 } else { Number::bits(range) });
            (input, Number::of_bits(ty, input, range))
        };
        let (inputs, numbers): (Vec<_>, Vec<_>) = (0..).zip(operands).map(operand).unzip();
        let result = Calculator { operators: self, specialises: true }.gates(op, &numbers);
        let timetable = Logic::cone(result.wire).timetable(self, Pace::Operator);

        let is_general = operands.iter().all(|&(ty, bounds)| bounds == [ty.min_int(), ty.max_int()]);
        let name = format!("{}_{}", operands[0].0, verb(op));
        let unique = if is_general { name.clone() } else { format!("{name}_{}", self.made.borrow().len()) };
        let module = self.library.module(&unique, |m| {
            let described = numbers
                .iter()
                .map(|number| number.as_constant().map_or(number.ty.to_string(), |x| x.to_string()));
            let (described, latency) = (described.collect::<Vec<_>>().join(", "), timetable.latency);
            m.comment(&format!("{}({described}), in {latency} cycles.", verb(op)));
            let port = |(at, input): (usize, &Wire)| (input.net, m.input(&format!("in_{at}"), input.width()));
            let inputs = inputs.iter().enumerate().map(port).collect();
            m.output(
                "result",
                timetable.build(m, self, &inputs, m.truth(true), &HashMap::default()).outputs[0],
            );
        });
        Operator { name, module, latency: timetable.latency, width: result.ty.bits() }
    }

    fn make_table(&self, table: &Table) -> Operator {
        let word = |bytes: &[u8]| bytes.iter().rev().fold(0, |high, &byte| high << 8 | u128::from(byte));
        let words: Vec<_> = table.bytes.chunks_exact(table.element.bytes() as usize).map(word).collect();
        let width = table.element.bytes() as u32 * 8;
        let module = self.library.module(&format!("table_{}", self.made.borrow().len()), |m| {
            m.comment("A constant table, read in 2 cycles.");
            let index = m.input("in_0", bits_for(words.len().max(2) as u64 - 1));
            m.output(
                "result",
                m.delay(
                    "late_word",
                    m.table("table_words", width, words).read("early_word", m.truth(true), index),
                ),
            );
        });
        Operator { name: "table".into(), module, latency: 2, width }
    }

    fn soft_float(&self, op: &Op, ty: Scalar) -> Rc<Function> {
        let define = || Rc::new(trefoil_math::soft_float(op, ty).expect("it computes with floats"));
        self.soft.borrow_mut().entry((op.clone(), ty)).or_insert_with(define).clone()
    }
}

fn verb(op: &Op) -> String {
    match op {
        Op::Unary(op) => op.name().into(),
        Op::Binary(op) => op.name().into(),
        Op::Cast(ty) => format!("to_{ty}"),
        _ => "fma".into(),
    }
}

/// Applies the IR's pure operations to [`Number`]s.
#[derive(Clone, Copy)]
pub struct Calculator<'o> {
    pub operators: &'o Operators<'o>,
    /// Whether an operator is built around its constant operands. That makes it smaller, but fewer can share it.
    pub specialises: bool,
}

impl Calculator<'_> {
    pub fn apply<'g>(self, op: &Op, operands: &[Number<'g>]) -> Number<'g> {
        let (graph, ty) = (operands[0].wire.graph, operands[0].ty);
        let constants: Option<Vec<_>> = operands.iter().map(|operand| operand.as_constant()).collect();
        if let Some(result) = constants.and_then(|constants| eval::pure(op, &constants)) {
            return Number::constant(graph, result);
        }
        let (ty, range) = match *op {
            Op::Binary(Binary::Sub) if ty.is_float() => {
                return self.binary(
                    Binary::Add,
                    operands[0],
                    self.apply(&Op::Unary(Unary::Neg), &operands[1..]),
                );
            }
            Op::Binary(Binary::Mul) | Op::Fma
                if ty.is_float()
                    && operands[0].as_constant().is_some()
                    && operands[1].as_constant().is_none() =>
            {
                return self.apply(op, &[&[operands[1], operands[0]], &operands[2..]].concat());
            }
            Op::Binary(op @ (Binary::Div | Binary::Rem))
                if ty.is_int() && !operands[1].wire.value().is_some_and(u128::is_power_of_two) =>
            {
                (ty, integer::result_range(op, operands[0], operands[1]))
            }
            Op::Cast(to) if to != ty && (to.is_float() || ty.is_float()) => (to, Range::of_type(to)),
            Op::Unary(Unary::Neg | Unary::Abs) => return self.gates(op, operands),
            Op::Unary(_) | Op::Fma | Op::Binary(Binary::Add | Binary::Mul | Binary::Div) if ty.is_float() => {
                (ty, Range::of_type(ty))
            }
            _ => return self.gates(op, operands),
        };
        let bounds = |operand: &Number| match operand.ty.is_float()
            && !(self.specialises && operand.range.width() == 0)
        {
            true => Range::of_type(operand.ty),
            false => operand.range,
        };
        let shapes = operands.iter().map(|operand| (operand.ty, [bounds(operand).low, bounds(operand).high]));
        let number = self.operators.find((op.clone(), shapes.collect()));
        let cut = |operand: &Number<'g>| {
            operand.wire.resize(if bounds(operand).width() == 0 { 0 } else { Number::bits(bounds(operand)) })
        };
        let args: Vec<_> = operands.iter().map(cut).collect();
        Number::within(ty, graph.call(number, ty.bits(), &args), range)
    }

    pub fn binary<'g>(self, op: Binary, a: Number<'g>, b: Number<'g>) -> Number<'g> {
        self.apply(&Op::Binary(op), &[a, b])
    }

    /// With a constant of `a`'s type as the second operand.
    pub fn binary_int<'g>(self, op: Binary, a: Number<'g>, b: i128) -> Number<'g> {
        self.binary(op, a, Number::constant(a.wire.graph, Constant::int(a.ty, b)))
    }

    pub fn compare<'g>(self, op: Compare, a: Number<'g>, b: Number<'g>) -> Wire<'g> {
        self.apply(&Op::Compare(op), &[a, b]).wire
    }

    /// The bytes of an element of a table, when that is read as one of `ty`.
    pub fn look_up<'g>(self, table: &Table, ty: Scalar, index: Wire<'g>) -> Wire<'g> {
        let length = table.bytes.len() as u64 / ty.bytes();
        let number =
            self.operators.find((Op::Table(Arc::new(Table { element: ty, ..table.clone() })), Vec::new()));
        index.graph.call(
            number,
            self.operators.get(number).width,
            &[index.resize(bits_for(length.max(2) - 1))],
        )
    }

    /// The operation without any operator.
    pub fn gates<'g>(self, op: &Op, operands: &[Number<'g>]) -> Number<'g> {
        let a = operands[0];
        match *op {
            Op::Select => operands[1].or_else(a.wire, operands[2]),
            Op::Bitcast(ty) => Number::new(ty, a.wire),
            Op::Cast(ty) if ty == a.ty => a,
            Op::Cast(ty) if ty.is_float() => self.inline(&self.operators.soft_float(op, a.ty), operands),
            _ if a.ty.is_float() => self.inline(&self.operators.soft_float(op, a.ty), operands),
            Op::Cast(ty) => a.cast(ty),
            Op::Unary(op) => integer::unary(op, a),
            Op::Binary(op) => integer::binary(op, a, operands[1], self.operators.timing),
            Op::Compare(op) => Number::truth(integer::compare(op, a, operands[1])),
            _ => unreachable!("{op:?} is no arithmetic"),
        }
    }

    fn inline<'g>(self, f: &Function, arguments: &[Number<'g>]) -> Number<'g> {
        let mut values: HashMap<_, _> = f.params().iter().copied().zip(arguments.iter().copied()).collect();
        let value = |values: &HashMap<_, _>, value| {
            f.constant(value).map_or_else(
                || values[&value],
                |constant| Number::constant(arguments[0].wire.graph, constant),
            )
        };
        for inst in f[f.body].insts.iter().map(|&inst| &f[inst]) {
            let operands: Vec<_> = inst.operands.iter().map(|&operand| value(&values, operand)).collect();
            values.insert(inst.results[0], self.gates(&inst.op, &operands));
        }
        value(&values, f[f.body].yields[0])
    }
}
