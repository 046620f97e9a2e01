//! One function: its parameters and results, its calls, and the way from each operation to its writer.

use super::{
    Target,
    access::read_only_classes,
    float::seen_as_bits,
    text::{Class, Mark, Term, Text, list, packed},
};
use std::{
    collections::{HashMap, HashSet},
    fmt,
};
use trefoil_ir::{
    Binary, Compare, FuncId, Function, InstData, Label, Op, Region, Scalar, ThreadOp, Value, Variable,
};
use trefoil_passes::analysis::{Range, Ranges, Roots};
use trefoil_runtime::Kernel;

/// With so many wide loads, having them all under way matters more than having many threads.
const MANY_LOADS: usize = 12;

/// The name of a cold function.
#[derive(Clone, Copy)]
pub struct Symbol {
    pub kernel: usize,
    pub function: FuncId,
}

impl fmt::Display for Symbol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "kernel{}_{}", self.kernel, self.function)
    }
}

/// A function that is being written.
pub struct Writer<'a> {
    pub f: &'a Function,
    pub symbol: Symbol,
    pub target: Target,
    pub text: Text,
    /// The declarations that go before the function.
    pub tables: String,
    pub ranges: Ranges,
    pub roots: Roots,
    pub read_only: HashSet<Value>,
    pub seen_as_bits: HashSet<Value>,
    pub block_ends: HashMap<Label, Mark>,
    variables: HashMap<Variable, Term>,
    terms: HashMap<Value, Term>,
}

/// An operand, with what is known of it if it is an integer.
#[derive(Clone, Copy)]
pub struct Known {
    pub term: Term,
    pub range: Range,
}

impl<'a> Writer<'a> {
    pub fn new(f: &'a Function, symbol: Symbol, target: Target) -> Self {
        let roots = Roots::new(f);
        Self {
            f,
            symbol,
            target,
            text: Text::default(),
            tables: String::new(),
            ranges: Ranges::new(f),
            read_only: read_only_classes(f, &roots),
            roots,
            seen_as_bits: seen_as_bits(f),
            block_ends: HashMap::new(),
            variables: HashMap::new(),
            terms: HashMap::new(),
        }
    }

    /// The function as a kernel. Stating its threads makes the compiler leave registers for all of them.
    pub fn entry(mut self, name: &str, threads: u32) -> String {
        let (numbers, params) = self.f.params().split_at(Kernel::NUMBERS);
        for (&number, special) in numbers.iter().zip(["%ctaid.x", "%tid.x"]) {
            let term = self.text.op(Class::Word, "mov.u32", &[special]);
            self.define(&[number], &[term]);
        }
        let params = self.parameters(params);
        self.region(self.f.body);
        // While a group waits at a barrier, trip after trip, another should be there to run. Of small
        // groups two always fit.
        let f = self.f;
        let waits = |inst: &InstData| {
            inst.op.is_loop() && f.contains(inst.regions[0], |op| *op == ThreadOp::Barrier.into())
        };
        // Unless it is told that few groups will do, the compiler saves registers by making loads wait for each other.
        let wide_loads =
            f.walk(f.body).filter(|&inst| matches!(f[inst].op, Op::Thread(ThreadOp::LoadMany(..))));
        let has_many_loads = wide_loads.count() >= MANY_LOADS;
        let wants_two = threads > 128 && (has_many_loads || f.walk(f.body).any(|inst| waits(&f[inst])));
        let bounds = format!(".reqntid {threads}, 1, 1{}", if wants_two { "\n.minnctapersm 2" } else { "" });
        format!("{}\n.visible .entry {name}({params})\n{bounds}\n{}", self.tables, self.text)
    }

    /// The function as one to call.
    pub fn callee(mut self) -> String {
        let params = self.parameters(self.f.params());
        let results = self.region(self.f.body);
        for (position, &result) in results.iter().enumerate() {
            self.store_parameter(&result_slot("results", position), result);
        }
        let results = result_block("results", results.len()).map(|block| format!("({block}) "));
        format!(
            "{}\n.func {}{}({params})\n{}",
            self.tables,
            results.unwrap_or_default(),
            self.symbol,
            self.text
        )
    }

    pub fn term(&self, value: Value) -> Term {
        self.f.constant(value).map_or_else(|| self.terms[&value], Term::Immediate)
    }

    pub fn terms(&self, values: &[Value]) -> Vec<Term> {
        values.iter().map(|&value| self.term(value)).collect()
    }

    pub fn known(&self, value: Value) -> Known {
        Known { term: self.term(value), range: self.ranges.of(self.f, value) }
    }

    pub fn define(&mut self, values: &[Value], terms: &[Term]) {
        self.terms.extend(values.iter().copied().zip(terms.iter().copied()));
    }

    /// Writes a region, and returns what it yields.
    pub fn region(&mut self, region: Region) -> Vec<Term> {
        let f = self.f;
        for &inst in &f[region].insts {
            let results = self.instruction(&f[inst]);
            self.define(&f[inst].results, &results);
        }
        self.terms(&f[region].yields)
    }

    fn instruction(&mut self, inst: &InstData) -> Vec<Term> {
        match inst.op {
            Op::If => return self.branch(inst),
            Op::Loop => return self.repeat(inst),
            Op::For => return self.count(inst),
            Op::Call(function) => return self.call(Symbol { function, ..self.symbol }, inst),
            Op::Load(ty) | Op::Thread(ThreadOp::LoadOnce(ty) | ThreadOp::LoadMany(ty, _)) => {
                return self.load(ty, inst);
            }
            Op::Store | Op::Thread(ThreadOp::StoreMany) => self.store(inst),
            Op::Accumulate(op) => self.accumulate(op, inst),
            Op::Thread(ThreadOp::Barrier) => self.text.statement("bar.sync 0"),
            Op::Block(label) => self.block(label, inst),
            Op::Exit(label) => self.text.jump(self.block_ends[&label]),
            Op::Declare(variable) => {
                let register = self.text.copy(self.term(inst.operands[0]));
                self.variables.insert(variable, register);
            }
            Op::Set(variable) => self.text.assign(self.variables[&variable], self.term(inst.operands[0])),
            _ => return vec![self.expression(inst)],
        }
        Vec::new()
    }

    fn expression(&mut self, inst: &InstData) -> Term {
        let x = self.terms(&inst.operands);
        let ty = self.f.scalar(*inst.operands.first().unwrap_or(&inst.results[0]));
        match inst.op {
            Op::Unary(op) if ty.is_float() => self.float_unary(op, inst),
            Op::Unary(op) => self.integer_unary(op, ty, x[0]),
            Op::Binary(op) => self.binary(op, ty, inst.fast, [0, 1].map(|at| self.known(inst.operands[at]))),
            Op::Compare(op) => self.compare(op, ty, x[0], x[1]),
            Op::Fma => self.text.arithmetic("fma.rn", ty, &x),
            Op::Select => self.text.select(x[0], x[1], x[2]),
            Op::Cast(to) => self.cast(ty, to, self.known(inst.operands[0])),
            Op::Bitcast(to) => self.bitcast(to, x[0]),
            Op::Get(variable) => self.text.copy(self.variables[&variable]),
            Op::Table(ref table) => self.table(table, inst.results[0]),
            Op::Thread(ThreadOp::Shared(_) | ThreadOp::Private(_)) => self.declare_array(inst),
            Op::Thread(ThreadOp::Exchange(bits)) => self.exchange(ty, x[0], bits),
            Op::Thread(ThreadOp::FetchAdd) => self.fetch_add(inst),
            Op::Thread(ThreadOp::Approximate(function)) => self.approximate(function, x[0]),
            ref op => unreachable!("a kernel has no {op:?}"),
        }
    }

    pub fn binary(&mut self, op: Binary, ty: Scalar, fast: bool, [a, b]: [Known; 2]) -> Term {
        if ty.is_float() {
            self.float_binary(op, ty, fast, a.term, b.term)
        } else {
            self.integer_binary(op, ty, a, b)
        }
    }

    fn compare(&mut self, op: Compare, ty: Scalar, a: Term, b: Term) -> Term {
        let [a, b] = [a, b].map(|x| if ty == Scalar::Bool { self.text.pack(x) } else { x });
        self.text.test(if op == Compare::Ne && ty.is_float() { "neu" } else { op.name() }, ty, a, b)
    }

    fn exchange(&mut self, ty: Scalar, x: Term, bits: u32) -> Term {
        let shuffle = |text: &mut Text, word| {
            text.bitwise("shfl.sync.bfly", &[word, bits.into(), (ThreadOp::WARP - 1).into(), u32::MAX.into()])
        };
        let x = self.text.pack(x);
        if x.class() == Class::Word {
            let word = shuffle(&mut self.text, x);
            return self.text.unpack(ty, word);
        }
        let halves = [(); 2].map(|()| self.text.register(Class::Word));
        self.text.statement(format_args!("mov.b64 {{{}}}, {x}", list(halves)));
        let halves = halves.map(|half| shuffle(&mut self.text, half));
        self.text.op(Class::Wide, "mov.b64", &[format!("{{{}}}", list(halves))])
    }

    /// Loads the parameters, and returns their declarations.
    fn parameters(&mut self, params: &[Value]) -> String {
        list(params.iter().enumerate().map(|(position, &param)| {
            let is_array = self.f.ty(param).is_array();
            let ty = if is_array { Scalar::U64 } else { self.f.scalar(param) };
            let term = self.load_parameter(&format!("param{position}"), ty);
            let term = if is_array { self.text.arithmetic("cvta.to.global", ty, &[term]) } else { term };
            self.define(&[param], &[term]);
            format!(".param .{} param{position}", packed(ty))
        }))
    }

    fn call(&mut self, callee: Symbol, inst: &InstData) -> Vec<Term> {
        self.text.line("\t{");
        let arguments = list(inst.operands.iter().enumerate().map(|(position, &operand)| {
            let name = format!("argument{position}");
            self.text.statement(format_args!(".param .{} {name}", packed(self.f.scalar(operand))));
            self.store_parameter(&name, self.term(operand));
            name
        }));
        let block = result_block("returned", inst.results.len());
        block.iter().for_each(|block| self.text.statement(block));
        let returned = if block.is_some() { "(returned), " } else { "" };
        self.text.statement(format_args!("call {returned}{callee}, ({arguments})"));
        let results = (inst.results.iter().enumerate())
            .map(|(position, &result)| {
                self.load_parameter(&result_slot("returned", position), self.f.scalar(result))
            })
            .collect();
        self.text.line("\t}");
        results
    }

    fn load_parameter(&mut self, place: &str, ty: Scalar) -> Term {
        let bits = self.text.op(packed(ty), format_args!("ld.param.{}", packed(ty)), &[format!("[{place}]")]);
        self.text.unpack(ty, bits)
    }

    fn store_parameter(&mut self, place: &str, x: Term) {
        let bits = self.text.pack(x);
        self.text.statement(format_args!("st.param.{} [{place}], {bits}", bits.class()));
    }
}

/// The calling convention allows one result, so all go in one block, 8 bytes apart.
fn result_block(name: &str, results: usize) -> Option<String> {
    (results > 0).then(|| format!(".param .align 8 .b8 {name}[{}]", 8 * results))
}

fn result_slot(block: &str, position: usize) -> String {
    format!("{block}+{}", 8 * position)
}
