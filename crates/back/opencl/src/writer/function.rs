//! One function: its signature, its variables, and the choice of a statement for each instruction.

use super::{Dialect, Preamble, arithmetic, types};
use std::{
    collections::HashSet,
    fmt::{Display, Write},
};
use trefoil_ir::{Binary, Compare, FuncId, Function, Inst, InstData, Op, ThreadOp, Type, Value};
use trefoil_passes::analysis::Roots;
use trefoil_runtime::Kernel;

/// Deeper regions are indented no further, which keeps the text linear in the function's size.
const MAX_INDENT: usize = 16;

pub(super) struct Writer<'a> {
    pub f: &'a Function,
    pub threads: u32,
    pub dialect: Dialect,
    pub preamble: &'a mut Preamble,
    /// The kernel's position in the program.
    position: usize,
    roots: Roots,
    written: HashSet<Value>,
    text: String,
    depth: usize,
}

impl<'a> Writer<'a> {
    pub fn new(
        f: &'a Function,
        position: usize,
        threads: u32,
        dialect: Dialect,
        preamble: &'a mut Preamble,
    ) -> Self {
        let roots = Roots::new(f);
        let written = roots.written(f, f.body);
        Self { f, threads, dialect, preamble, position, roots, written, text: String::new(), depth: 0 }
    }

    /// The function as the kernel.
    pub fn entry(mut self, name: &str) -> String {
        let f = self.f;
        let (ids, params) = f.params().split_at(Kernel::NUMBERS);
        // Compilers move accesses through a `restrict` pointer across barriers.
        let writes_alone = !f.overlapping && !f.contains(f.body, |op| *op == ThreadOp::Barrier.into());
        let declarations = params.iter().map(|&param| match f.ty(param) {
            Type::Scalar(ty) => format!("\n    {} {param}", types::stored(ty)),
            Type::Array(_) => {
                let restrict = if writes_alone || !self.is_written(param) { "restrict " } else { "" };
                format!("\n    {}{restrict}{param}_buffer, ulong {param}_offset", self.type_prefix(param))
            }
        });
        let declarations = parameter_list(declarations.collect(), ",");
        let threads = self.threads;
        self.line(format_args!("__kernel __attribute__((reqd_work_group_size({threads}, 1, 1)))"));
        self.braces(format_args!("void {name}({declarations})"), |w| {
            w.declare_exchange();
            w.define(ids[0], "get_group_id(0)");
            w.define(ids[1], "get_local_id(0)");
            for &array in params.iter().filter(|&&param| f.ty(param).is_array()) {
                w.define(array, format_args!("{array}_buffer + {array}_offset"));
            }
            w.instructions(f.body);
        });
        self.text
    }

    /// The function as one that the kernel calls. It returns a structure.
    pub fn cold(mut self, id: FuncId) -> String {
        let f = self.f;
        let results = &f[f.body].yields;
        if results.is_empty() {
            return self.text;
        }
        let name = self.cold_name(id);
        let field = |(at, &result)| format!("{}r{at}; ", self.type_prefix(result));
        let fields: String = results.iter().enumerate().map(field).collect();
        self.line(format_args!("typedef struct {{ {fields}}} {name}_results;"));
        let params = f.params().iter().map(|&param| format!("{}{param}", self.type_prefix(param)));
        let params = parameter_list(params.collect(), ", ");
        self.braces(format_args!("__attribute__((noinline)) {name}_results {name}({params})"), |w| {
            w.instructions(f.body);
            let results = w.operands(results).join(", ");
            w.line(format_args!("{name}_results results = {{{results}}};"));
            w.line("return results;");
        });
        self.text
    }

    /// Writes an instruction that has no region.
    pub fn statement(&mut self, id: Inst) {
        let inst = &self.f[id];
        let x = self.operands(&inst.operands);
        let ty = || self.f.scalar(inst.operands[0]);
        let expression = match inst.op {
            // These order zeros and treat NaNs as the IR does, in one instruction.
            Op::Binary(op @ (Binary::Min | Binary::Max))
                if ty().is_float() && self.dialect == Dialect::Nvidia =>
            {
                let (op, ty, result, a, b) = (op.name(), ty(), inst.results[0], &x[0], &x[1]);
                let class = types::register_class(ty);
                self.declare(result);
                return self.line(format_args!(
                    r#"__asm__("{op}.{ty} %0, %1, %2;" : "={class}"({result}) : "{class}"({a}), "{class}"({b}));"#
                ));
            }
            Op::Unary(op) => arithmetic::unary(op, ty(), &x[0], inst.fast),
            Op::Binary(op) => arithmetic::binary(op, ty(), &x[0], &x[1]),
            Op::Compare(op) => {
                let is_zero = |at: usize| {
                    self.f
                        .constant(inst.operands[at])
                        .is_some_and(|c| c.ty().is_float() && c.as_float() == 0.0)
                };
                match (op, is_zero(0), is_zero(1)) {
                    (Compare::Lt | Compare::Gt, false, true) if !inst.fast => {
                        arithmetic::has_sign(ty(), &x[0], op == Compare::Lt)
                    }
                    (Compare::Lt | Compare::Gt, true, false) if !inst.fast => {
                        arithmetic::has_sign(ty(), &x[1], op == Compare::Gt)
                    }
                    _ => arithmetic::compare(op, &x[0], &x[1]),
                }
            }
            Op::Fma => format!("fma({})", x.join(", ")),
            Op::Select => format!("{} ? {} : {}", x[0], x[1], x[2]),
            Op::Cast(to) => arithmetic::cast(ty(), to, &x[0]),
            Op::Bitcast(to) => format!("as_{}({})", types::name(to), x[0]),
            Op::Thread(ThreadOp::Approximate(function)) => arithmetic::approximate(function, &x[0]),

            Op::Table(ref table) => return self.table(inst.results[0], table),
            Op::Thread(ThreadOp::Shared(_) | ThreadOp::Private(_)) => return self.allocate(inst),
            Op::Load(ty) => self.element(inst, ty, ""),
            Op::Thread(ThreadOp::LoadOnce(ty)) => self.element(inst, ty, "volatile "),
            Op::Thread(ThreadOp::LoadMany(..)) => return self.load_many(id),
            Op::Store => return self.store(inst, &x[2]),
            Op::Thread(ThreadOp::StoreMany) => return self.store_many(inst),
            Op::Accumulate(op) => return self.accumulate(inst, op),
            Op::Thread(ThreadOp::FetchAdd) => return self.fetch_add(inst),
            Op::Thread(ThreadOp::Barrier) => return self.barrier(),
            Op::Thread(ThreadOp::Exchange(bits)) => return self.exchange(inst, bits),

            Op::Call(callee) => return self.call(id, inst, callee),
            Op::Declare(variable) => {
                return self.line(format_args!("{} {variable} = {};", types::name(ty()), x[0]));
            }
            Op::Get(variable) => variable.to_string(),
            Op::Set(variable) => return self.line(format_args!("{variable} = {};", x[0])),
            Op::Exit(label) => return self.line(format_args!("goto {label};")),
            ref op => unreachable!("{op:?} is no statement of a kernel"),
        };
        self.define(inst.results[0], expression);
    }

    fn cold_name(&self, id: FuncId) -> String {
        format!("k{}_{id}", self.position)
    }

    fn call(&mut self, id: Inst, inst: &InstData, callee: FuncId) {
        // A cold function has no effect, and C has no empty structure.
        if !inst.results.is_empty() {
            let (callee, arguments) = (self.cold_name(callee), self.operands(&inst.operands).join(", "));
            self.line(format_args!("{callee}_results {id} = {callee}({arguments});"));
        }
        for (at, &result) in inst.results.iter().enumerate() {
            self.define(result, format_args!("{id}.r{at}"));
        }
    }

    /// A value's variable or literal.
    pub fn operand(&self, value: Value) -> String {
        self.f.constant(value).map_or_else(|| value.to_string(), types::literal)
    }

    pub fn operands(&self, values: &[Value]) -> Vec<String> {
        values.iter().map(|&value| self.operand(value)).collect()
    }

    /// Starts a value's variable, which is assigned later.
    pub fn declare(&mut self, value: Value) {
        let ty = self.type_prefix(value);
        self.line(format_args!("{ty}{value};"));
    }

    pub fn define(&mut self, value: Value, expression: impl Display) {
        let ty = self.type_prefix(value);
        self.line(format_args!("{ty}{value} = {expression};"));
    }

    /// What stands before a value's name in its declaration. Arrays that are values are global.
    fn type_prefix(&self, value: Value) -> String {
        match self.f.ty(value) {
            Type::Scalar(ty) => format!("{} ", types::name(ty)),
            Type::Array(_) if self.is_written(value) => "__global uchar *".into(),
            Type::Array(_) => "__global const uchar *".into(),
        }
    }

    /// Whether the function may write this array, under any name.
    pub fn is_written(&self, array: Value) -> bool {
        self.written.contains(&self.roots.class(array))
    }

    pub fn line(&mut self, line: impl Display) {
        let indent = 4 * self.depth.min(MAX_INDENT);
        writeln!(self.text, "{:indent$}{line}", "").expect("a string takes any text");
    }

    pub fn indented(&mut self, write: impl FnOnce(&mut Self)) {
        self.depth += 1;
        write(self);
        self.depth -= 1;
    }

    /// A compound statement after `head`.
    pub fn braces(&mut self, head: impl Display, write: impl FnOnce(&mut Self)) {
        self.line(format!("{head} {{").trim_start());
        self.indented(write);
        self.line("}");
    }
}

fn parameter_list(declarations: Vec<String>, separator: &str) -> String {
    if declarations.is_empty() { "void".into() } else { declarations.join(separator) }
}
