//! A kernel as a flat list of steps on registers.
//!
//! Functions do not recurse, so each value of each function has one register. It holds a scalar's
//! bits, or an array's position in [`Code::arrays`].

use std::{collections::HashMap, sync::Arc};
use trefoil_ir::{
    Approximation, Binary, Compare, Function, InstData, Label, Op, Region, Scalar, Table, ThreadOp, Type,
    Value, Variable,
    eval::{self, BinaryFn, TernaryFn, UnaryFn},
};
use trefoil_runtime::{Kernel, Resource};

pub type Register = usize;

/// A position in [`Code::targets`].
pub type Target = usize;

#[derive(Default)]
pub struct Code {
    pub name: String,
    pub threads: u32,
    pub steps: Vec<Step>,
    /// The first step of the kernel.
    pub start: usize,
    /// The step that each target stands for.
    pub targets: Vec<usize>,
    /// What the registers hold at the start.
    pub registers: Vec<u64>,
    /// All parameters, the first two too.
    pub params: Vec<(Register, Type)>,
    pub arrays: Vec<Array>,
    /// The bytes in each `Shared` array.
    pub shared: Vec<usize>,
    /// The bytes in each `Private` array.
    pub private: Vec<usize>,
}

impl Resource for Code {}

pub enum Array {
    /// The position among the launch's operands.
    Operand(usize),
    Shared(usize),
    Private(usize),
    Table(Arc<Table>),
}

#[derive(Clone, Copy)]
#[rustfmt::skip]
pub enum Step {
    Unary { function: UnaryFn, to: Register, x: Register },
    Binary { function: BinaryFn, to: Register, a: Register, b: Register },
    Ternary { function: TernaryFn, to: Register, operands: [Register; 3] },
    Copy { to: Register, from: Register },

    Load { to: Register, element: Element, once: bool },
    Store { element: Element, value: Register },
    /// `to` gets what the element held.
    Accumulate { function: BinaryFn, to: Register, element: Element, value: Register },
    /// Demands that the element lies at a multiple of this many bytes.
    Aligned(Element, u64),

    Jump(Target),
    JumpIf(Register, Target),
    JumpUnless(Register, Target),
    /// `link` gets the step to go on at.
    Call { start: usize, link: Register },
    Return { link: Register },

    Barrier,
    Exchange { bits: u32, to: Register, from: Register },
    End,
}

/// The element at `index + neighbour`.
#[derive(Clone, Copy)]
pub struct Element {
    pub array: Register,
    pub index: Register,
    pub neighbour: u8,
    pub ty: Scalar,
}

/// How to call a function.
struct Callee {
    start: usize,
    link: Register,
    params: Vec<Register>,
    results: Vec<Register>,
}

impl Code {
    /// Decodes a kernel that keeps the [rules](super::rules).
    pub fn new(kernel: &Kernel) -> Self {
        let entry = kernel.entry();
        let mut code = Self { name: entry.name.clone(), threads: kernel.threads, ..Self::default() };
        let mut callees = Vec::new();
        for f in kernel.module.functions.values() {
            let (first_register, variables, ends) = (code.registers.len(), HashMap::new(), HashMap::new());
            let decoder = Decoder { code: &mut code, f, callees: &callees, first_register, variables, ends };
            callees.push(decoder.function());
        }
        let callee = callees.pop().expect("a kernel has a function");
        code.start = callee.start;
        code.params = callee.params.into_iter().zip(entry.types(entry.params())).collect();
        for position in 2..code.params.len() {
            if let (register, Type::Array(_)) = code.params[position] {
                code.define_array(register, Array::Operand(position - 2));
            }
        }
        code
    }

    fn define_array(&mut self, register: Register, array: Array) {
        self.registers[register] = self.arrays.len() as u64;
        self.arrays.push(array);
    }
}

struct Decoder<'a> {
    code: &'a mut Code,
    f: &'a Function,
    callees: &'a [Callee],
    first_register: Register,
    variables: HashMap<Variable, Register>,
    ends: HashMap<Label, Target>,
}

impl Decoder<'_> {
    fn function(mut self) -> Callee {
        let f = self.f;
        let constants = (0..f.value_count() as u32).map(|value| f.constant(Value::from_u32(value)));
        self.code.registers.extend(constants.map(|constant| constant.map_or(0, |constant| constant.bits())));
        let (start, link) = (self.code.steps.len(), self.spare(0));
        self.region(f.body);
        self.emit(if f.cold { Step::Return { link } } else { Step::End });
        Callee { start, link, params: self.registers(f.params()), results: self.registers(&f[f.body].yields) }
    }

    fn region(&mut self, region: Region) {
        let f = self.f;
        f[region].insts.iter().for_each(|&inst| self.inst(&f[inst]).expect("the kernel keeps the rules"));
    }

    fn inst(&mut self, inst: &InstData) -> Option<()> {
        let f = self.f;
        let (operands, results) = (self.registers(&inst.operands), self.registers(&inst.results));
        let scalar = |position: usize| f.scalar(inst.operands[position]);
        let element = |ty, neighbour| Element { array: operands[0], index: operands[1], neighbour, ty };
        match (&inst.op, &operands[..], &results[..]) {
            (&Op::Unary(op), &[x], &[to]) => self.unary(eval::unary(op, scalar(0))?, to, x),
            (&Op::Cast(ty), &[x], &[to]) => self.unary(eval::cast(scalar(0), ty)?, to, x),
            (Op::Bitcast(_), _, _) => self.copy(&results, &operands),
            (&Op::Binary(op), &[a, b], &[to]) => self.binary(eval::binary(op, scalar(0))?, to, a, b),
            (&Op::Compare(op), &[a, b], &[to]) => self.binary(eval::compare(op, scalar(0)), to, a, b),
            (Op::Fma, &[a, b, c], &[to]) => {
                self.emit(Step::Ternary { function: eval::fma(scalar(0))?, to, operands: [a, b, c] });
            }
            (Op::Select, &[condition, a, b], &[to]) => {
                let function = |condition, a, b| if condition != 0 { a } else { b };
                self.emit(Step::Ternary { function, to, operands: [condition, a, b] });
            }
            (&Op::Thread(ThreadOp::Approximate(what)), &[x], &[to]) => self.unary(approximate(what), to, x),

            (Op::Table(table), _, &[to]) => self.code.define_array(to, Array::Table(table.clone())),
            (&Op::Thread(ThreadOp::Shared(ty)), &[length], &[to]) => {
                self.code.define_array(to, Array::Shared(self.code.shared.len()));
                self.code.shared.push((self.code.registers[length] * ty.bytes()) as usize);
            }
            (&Op::Thread(ThreadOp::Private(ty)), &[length], &[to]) => {
                self.code.define_array(to, Array::Private(self.code.private.len()));
                self.code.private.push((self.code.registers[length] * ty.bytes()) as usize);
            }
            (&Op::Load(ty) | &Op::Thread(ThreadOp::LoadOnce(ty)), _, &[to]) => {
                self.emit(Step::Load { to, element: element(ty, 0), once: inst.op != Op::Load(ty) });
            }
            (&Op::Thread(ThreadOp::LoadMany(ty, count)), _, _) => {
                self.emit(Step::Aligned(element(ty, 0), ty.bytes() * u64::from(count)));
                for (&to, neighbour) in results.iter().zip(0..) {
                    self.emit(Step::Load { to, element: element(ty, neighbour), once: false });
                }
            }
            (Op::Store | Op::Thread(ThreadOp::StoreMany), [_, _, values @ ..], _) => {
                if values.len() > 1 {
                    self.emit(Step::Aligned(element(scalar(2), 0), scalar(2).bytes() * values.len() as u64));
                }
                for (&value, neighbour) in values.iter().zip(0..) {
                    self.emit(Step::Store { element: element(scalar(2), neighbour), value });
                }
            }
            (&Op::Accumulate(op), &[_, _, value], _) => {
                let (function, to) = (eval::binary(op, scalar(2))?, self.spare(0));
                self.emit(Step::Accumulate { function, to, element: element(scalar(2), 0), value });
            }
            (Op::Thread(ThreadOp::FetchAdd), &[_, _, value], &[to]) => {
                let function = u64::wrapping_add;
                self.emit(Step::Accumulate { function, to, element: element(Scalar::U64, 0), value });
            }

            (Op::Thread(ThreadOp::Barrier), _, _) => self.emit(Step::Barrier),
            (&Op::Thread(ThreadOp::Exchange(bits)), &[from], &[to]) => {
                self.emit(Step::Exchange { bits, to, from });
            }

            (Op::If, &[condition], _) => self.branch(inst, condition, &results),
            (Op::Loop | Op::For, _, _) => self.repeat(inst, &operands, &results)?,
            (Op::Call(callee), _, _) => {
                let callee = &self.callees[callee.as_u32() as usize];
                self.copy(&callee.params, &operands);
                self.emit(Step::Call { start: callee.start, link: callee.link });
                self.copy(&results, &callee.results);
            }
            (&Op::Declare(variable), _, _) => {
                let to = self.spare(0);
                self.variables.insert(variable, to);
                self.copy(&[to], &operands);
            }
            (Op::Set(variable), _, _) => self.copy(&[self.variables[variable]], &operands),
            (Op::Get(variable), _, _) => self.copy(&results, &[self.variables[variable]]),
            (&Op::Block(label), _, _) => {
                let end = self.target();
                self.ends.insert(label, end);
                self.region(inst.regions[0]);
                self.place(end);
            }
            (Op::Exit(label), _, _) => self.emit(Step::Jump(self.ends[label])),
            _ => return None,
        }
        Some(())
    }

    fn branch(&mut self, inst: &InstData, condition: Register, results: &[Register]) {
        let (otherwise, done) = (self.target(), self.target());
        self.emit(Step::JumpUnless(condition, otherwise));
        for (&region, end) in inst.regions.iter().zip([otherwise, done]) {
            self.region(region);
            self.copy(results, &self.registers(&self.f[region].yields));
            if end != done {
                self.emit(Step::Jump(done));
            }
            self.place(end);
        }
    }

    /// Carried values pass through the results, so one may be the next value of another.
    fn repeat(&mut self, inst: &InstData, operands: &[Register], results: &[Register]) -> Option<()> {
        let body = &self.f[inst.regions[0]];
        let (params, yields) = (self.registers(&body.params), self.registers(&body.yields));
        let index = (inst.op == Op::For).then(|| (params[0], self.f.scalar(body.params[0])));
        let (top, done) = (self.target(), self.target());
        self.copy(results, &operands[operands.len() - results.len()..]);
        if let Some((index, _)) = index {
            self.copy(&[index], operands);
        }
        self.place(top);
        if let Some((index, ty)) = index {
            let is_within = self.spare(0);
            self.binary(eval::compare(Compare::Lt, ty), is_within, index, operands[1]);
            self.emit(Step::JumpUnless(is_within, done));
        }
        self.copy(&params[params.len() - results.len()..], results);
        self.region(inst.regions[0]);
        self.copy(results, &yields[1..]);
        if let Some((index, ty)) = index {
            let one = self.spare(1);
            self.binary(eval::binary(Binary::Add, ty)?, index, index, one);
        }
        self.emit(Step::JumpIf(yields[0], top));
        self.place(done);
        Some(())
    }

    fn registers(&self, values: &[Value]) -> Vec<Register> {
        values.iter().map(|value| self.first_register + value.as_u32() as usize).collect()
    }

    fn spare(&mut self, bits: u64) -> Register {
        self.code.registers.push(bits);
        self.code.registers.len() - 1
    }

    fn target(&mut self) -> Target {
        self.code.targets.push(0);
        self.code.targets.len() - 1
    }

    fn place(&mut self, target: Target) {
        self.code.targets[target] = self.code.steps.len();
    }

    fn emit(&mut self, step: Step) {
        self.code.steps.push(step);
    }

    fn unary(&mut self, function: UnaryFn, to: Register, x: Register) {
        self.emit(Step::Unary { function, to, x });
    }

    fn binary(&mut self, function: BinaryFn, to: Register, a: Register, b: Register) {
        self.emit(Step::Binary { function, to, a, b });
    }

    fn copy(&mut self, to: &[Register], from: &[Register]) {
        self.code.steps.extend(to.iter().zip(from).map(|(&to, &from)| Step::Copy { to, from }));
    }
}

/// As good as the host's function, except that subnormals are flushed on the way in and out.
fn approximate(what: Approximation) -> UnaryFn {
    fn flushed(bits: u64, function: fn(f32) -> f32) -> u64 {
        let flush = |x: f32| if x.is_subnormal() { 0f32.copysign(x) } else { x };
        flush(function(flush(f32::from_bits(bits as u32)))).to_bits().into()
    }
    match what {
        Approximation::Reciprocal => |x| flushed(x, f32::recip),
        Approximation::ReciprocalSqrt => |x| flushed(x, |x| x.sqrt().recip()),
        Approximation::Sqrt => |x| flushed(x, f32::sqrt),
        Approximation::Exp2 => |x| flushed(x, f32::exp2),
        Approximation::Log2 => |x| flushed(x, f32::log2),
        Approximation::Sin => |x| flushed(x, f32::sin),
        Approximation::Cos => |x| flushed(x, f32::cos),
    }
}
