//! Writes the text form. It also serves for debugging, so it does not panic on IR of the wrong shape.

use super::{
    VERSION,
    lexer::word_length,
    mnemonic,
    operand::write_constant,
    quoted::{write_string, write_template},
};
use crate::{
    Callee, ChannelOp, Constant, FuncId, Function, InstData, Label, Loc, Module, Op, Reducer, Region, Role,
    Scalar, Table, ThreadOp, Value, Variable,
};
use std::{
    collections::HashMap,
    fmt::{self, Formatter, Write},
};

/// The text of a `.tir` file. `{:#}` adds the locations.
impl fmt::Display for Module {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        writeln!(out, "version {VERSION}")?;
        // Of functions that share a name, the outermost gets it plain.
        let mut spellings = Spellings::default();
        let mut names: Vec<_> =
            self.functions.values().rev().map(|f| spellings.fresh('@', &f.name)).collect();
        names.reverse();
        let mut functions = self.functions.values().zip(&names);
        functions.try_for_each(|(function, name)| Printer::new(out, function, &names).function(name))
    }
}

/// The text of a `.tir` file that holds this function alone. `{:#}` adds the locations.
impl fmt::Display for Function {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        writeln!(out, "version {VERSION}")?;
        Printer::new(out, self, &[]).function(&Spellings::default().fresh('@', &self.name))
    }
}

/// Tells apart things that bear the same name.
#[derive(Default)]
struct Spellings<'a> {
    counts: HashMap<(char, &'a str), u32>,
}

impl<'a> Spellings<'a> {
    fn fresh(&mut self, sigil: char, name: &'a str) -> String {
        let mut spelling = String::from(sigil);
        if word_length(name) == name.len() && !name.bytes().all(|byte| byte.is_ascii_digit()) {
            spelling.push_str(name);
        } else {
            write_string(&mut spelling, name).expect("writing to a string cannot fail");
        }
        let count = self.counts.entry((sigil, name)).or_default();
        *count += 1;
        if *count > 1 { format!("{spelling}#{count}") } else { spelling }
    }
}

struct Printer<'a, 'f> {
    out: &'a mut Formatter<'f>,
    function: &'a Function,
    callees: &'a [String],
    spellings: Spellings<'a>,
    values: HashMap<Value, String>,
    variables: HashMap<Variable, String>,
    labels: HashMap<Label, usize>,
    unnamed: usize,
    depth: usize,
}

impl<'a, 'f> Printer<'a, 'f> {
    fn new(out: &'a mut Formatter<'f>, function: &'a Function, callees: &'a [String]) -> Self {
        let (spellings, values, variables, labels) = Default::default();
        Self { out, function, callees, spellings, values, variables, labels, unnamed: 0, depth: 0 }
    }

    fn text(&mut self, text: impl fmt::Display) -> fmt::Result {
        write!(self.out, "{text}")
    }

    fn new_line(&mut self) -> fmt::Result {
        write!(self.out, "\n{:1$}", "", 4 * self.depth)
    }

    fn list<T>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        mut write: impl FnMut(&mut Self, T) -> fmt::Result,
    ) -> fmt::Result {
        items.into_iter().enumerate().try_for_each(|(at, item)| {
            self.text(if at > 0 { ", " } else { "" })?;
            write(self, item)
        })
    }

    fn value(&mut self, value: Value) -> fmt::Result {
        if let Some(constant) = self.function.constant(value) {
            return write_constant(self.out, constant, true);
        }
        let spelling = self.values.entry(value).or_insert_with(|| match &self.function[value].name {
            Some(name) => self.spellings.fresh('%', name),
            None => {
                self.unnamed += 1;
                format!("%{}", self.unnamed - 1)
            }
        });
        self.out.write_str(spelling)
    }

    /// Writes `before` and then the values, unless there are none.
    fn values(&mut self, before: &str, values: &[Value]) -> fmt::Result {
        self.text(if values.is_empty() { "" } else { before })?;
        self.list(values, |printer, &value| printer.value(value))
    }

    fn variable(&mut self, variable: Variable) -> fmt::Result {
        let fresh = || self.spellings.fresh('$', &self.function[variable].name);
        write!(self.out, " {}", self.variables.entry(variable).or_insert_with(fresh))
    }

    fn callee(&mut self, callee: FuncId) -> fmt::Result {
        match self.callees.get(callee.as_u32() as usize) {
            Some(name) => write!(self.out, " {name}"),
            None => write!(self.out, " @{callee}"),
        }
    }

    fn location(&mut self, keyword: &str, loc: &Loc, name_file: bool) -> fmt::Result {
        if !self.out.alternate() {
            return Ok(());
        }
        write!(self.out, " {keyword} ")?;
        if loc.source.is_none() {
            return self.text("none");
        }
        if name_file || self.function.loc.source.is_none() || loc.file() != self.function.loc.file() {
            write_string(self.out, loc.file())?;
            self.text(":")?;
        }
        if loc.column == 0 { self.text(loc.line) } else { write!(self.out, "{}:{}", loc.line, loc.column) }
    }

    fn function(&mut self, name: &str) -> fmt::Result {
        let function = self.function;
        self.text(if function.cold { "\ncold " } else { "\n" })?;
        self.text(if function.overlapping { "overlapping " } else { "" })?;
        write!(self.out, "fn {name}(")?;
        self.list(function.params().iter().zip(&function.mutable), |printer, (&param, &mutable)| {
            printer.value(param)?;
            write!(printer.out, ": {}{}", if mutable { "mut " } else { "" }, function.ty(param))
        })?;
        let results = function.result_types();
        self.text(if results.is_empty() { ")" } else { ") -> " })?;
        self.list(results, Self::text)?;
        self.location("at", &function.loc, true)?;
        self.region(function.body, None)?;
        self.text("\n")
    }

    fn region(&mut self, region: Region, owner: Option<&Op>) -> fmt::Result {
        let function = self.function;
        self.text(" {")?;
        self.depth += 1;
        for &inst in &function[region].insts {
            let inst = &function[inst];
            self.head(inst)?;
            for (at, &inner) in inst.regions.iter().enumerate() {
                if at == 0 || !function[inner].insts.is_empty() || !function[inner].yields.is_empty() {
                    self.text(if at > 0 { " else" } else { "" })?;
                    self.region(inner, Some(&inst.op))?;
                }
            }
        }
        self.yields(&function[region].yields, owner)?;
        self.depth -= 1;
        self.new_line()?;
        self.text("}")
    }

    fn yields(&mut self, yields: &[Value], owner: Option<&Op>) -> fmt::Result {
        let (mut again, next) = split(yields, matches!(owner, Some(Op::Loop | Op::For)).into());
        if owner == Some(&Op::For)
            && again.iter().all(|&again| self.function.constant(again) == Some(true.into()))
        {
            again = &[];
        }
        if !again.is_empty() || !next.is_empty() {
            self.new_line()?;
            self.text(if owner.is_some() { "yield" } else { "return" })?;
        }
        self.values(" ", next)?;
        self.values(" while ", again)
    }

    /// An instruction without its regions.
    fn head(&mut self, inst: &InstData) -> fmt::Result {
        self.new_line()?;
        self.values("", &inst.results)?;
        self.text(if inst.results.is_empty() { "" } else { " = " })?;
        self.text(if inst.fast { "fast " } else { "" })?;
        self.text(mnemonic(&inst.op))?;
        self.operands(inst)?;
        self.location("at", &inst.loc, false)?;
        if let Op::Check(_, message) | Op::Print(message) = &inst.op {
            if message.loc != inst.loc {
                self.location("blame", &message.loc, false)?;
            }
            if message.other.source.is_some() {
                self.location("other", &message.other, false)?;
            }
        }
        Ok(())
    }

    fn operands(&mut self, inst: &InstData) -> fmt::Result {
        let operands = &inst.operands[..];
        let (first, rest) = split(operands, 1);
        match &inst.op {
            Op::Cast(ty) | Op::Bitcast(ty) | Op::Alloc(ty) => self.values(&format!(" {ty} "), operands),
            Op::Thread(
                ThreadOp::Shared(ty)
                | ThreadOp::Private(ty)
                | ThreadOp::LoadOnce(ty)
                | ThreadOp::LoadMany(ty, _),
            ) => self.values(&format!(" {ty} "), operands),
            Op::Thread(ThreadOp::Exchange(bits)) => self.values(&format!(" {bits} "), operands),
            Op::Table(table) => self.table(table),
            Op::Load(ty) if first.iter().all(|&array| self.function.scalar(array) == *ty) => {
                self.access(" ", operands)
            }
            Op::Load(ty) => self.access(&format!(" {ty} "), operands),
            Op::Store => self.access(" ", operands),
            Op::Accumulate(op) => self.access(&format!(" {} ", op.name()), operands),
            Op::Check(kind, message) => {
                self.values(&format!(" {} ", kind.name()), first)?;
                self.text(", ")?;
                write_template(self.out, &message.template)?;
                self.values(", ", rest)
            }
            Op::Print(message) => {
                self.text(" ")?;
                write_template(self.out, &message.template)?;
                self.values(", ", operands)
            }
            Op::Loop | Op::For | Op::Parallel(_) => self.loop_operands(inst),
            &Op::Call(callee) => self.callee(callee).and_then(|()| self.enclosed("(", operands, ")")),
            &Op::Launch(kernel) => {
                self.callee(kernel)?;
                self.enclosed("[", first, "]")?;
                self.enclosed("(", rest, ")")
            }
            Op::Spawn(task) => {
                self.text(" ")?;
                write_string(self.out, &task.name)?;
                if task.instances == 1 { Ok(()) } else { write!(self.out, " instances {}", task.instances) }
            }
            Op::Start(callee) | Op::Host(callee) => self.foreign_call(callee, operands),
            Op::Channel(ChannelOp::Receive(item)) => {
                self.scalars(" ", item).and_then(|()| self.values(" ", operands))
            }
            Op::Channel(ChannelOp::Close(end)) => self.values(&format!(" {} ", end.name()), operands),
            &Op::Declare(variable) => self.variable(variable).and_then(|()| self.values(" = ", operands)),
            &Op::Get(variable) | &Op::Set(variable) => {
                self.variable(variable).and_then(|()| self.values(", ", operands))
            }
            &Op::Block(label) | &Op::Exit(label) => {
                let count = self.labels.len();
                write!(self.out, " 'block{}", self.labels.entry(label).or_insert(count))
            }
            _ => self.values(" ", operands),
        }
    }

    fn foreign_call(&mut self, callee: &Callee, operands: &[Value]) -> fmt::Result {
        self.text(" ")?;
        write_string(self.out, &callee.name)?;
        write!(self.out, " {} (", callee.number)?;
        self.list(callee.roles.iter().zip(operands), |printer, (role, &operand)| {
            match role {
                Role::Value | Role::Read => {}
                Role::Write => printer.text("mut ")?,
                Role::End(end) => write!(printer.out, "{} ", end.name())?,
            }
            printer.value(operand)
        })?;
        self.text(")")?;
        if callee.results.is_empty() { Ok(()) } else { self.scalars(" -> ", &callee.results) }
    }

    fn scalars(&mut self, before: &str, types: &[Scalar]) -> fmt::Result {
        write!(self.out, "{before}(")?;
        self.list(types, Self::text)?;
        self.text(")")
    }

    fn enclosed(&mut self, open: &str, values: &[Value], close: &str) -> fmt::Result {
        self.text(open)?;
        self.values("", values)?;
        self.text(close)
    }

    fn access(&mut self, before: &str, operands: &[Value]) -> fmt::Result {
        let (array, rest) = split(operands, 1);
        let (index, value) = split(rest, 1);
        self.values(before, array)?;
        self.enclosed("[", index, "]")?;
        self.values(", ", value)
    }

    fn loop_operands(&mut self, inst: &InstData) -> fmt::Result {
        let function = self.function;
        let counted = usize::from(inst.op != Op::Loop);
        let (index, carried) =
            split(inst.regions.first().map_or(&[], |&body| &function[body].params), counted);
        let (start, rest) = split(&inst.operands, counted);
        let (end, mut initial) = split(rest, counted);
        self.values(" ", index)?;
        self.values(" in ", start)?;
        self.values("..", end)?;
        if initial.is_empty() {
            return Ok(());
        }
        self.text(" (")?;
        if let Op::Parallel(reducers) = &inst.op {
            self.list(reducers, |printer, reducer| {
                let own;
                (own, initial) = split(initial, reducer.width());
                match reducer {
                    Reducer::Fold(op) => printer.values(&format!("{} ", op.name()), own),
                    Reducer::Best { beats, .. } => {
                        printer.enclosed(&format!("best {} (", beats.name()), own, ")")
                    }
                }
            })?;
        } else {
            self.list(carried.iter().zip(initial), |printer, (&param, &initial)| {
                printer.value(param).and_then(|()| printer.values(" = ", &[initial]))
            })?;
        }
        self.text(")")
    }

    fn table(&mut self, table: &Table) -> fmt::Result {
        const PER_LINE: usize = 8;
        write!(self.out, " {} [", table.element)?;
        let elements = table.bytes.chunks(table.element.bytes() as usize);
        let long = elements.len() > PER_LINE;
        for (at, bytes) in elements.enumerate() {
            self.text(if at > 0 { "," } else { "" })?;
            if long && at % PER_LINE == 0 {
                self.new_line()?;
                self.text("    ")?;
            } else if at > 0 {
                self.text(" ")?;
            }
            let bits = bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
            let ty = if table.element == Scalar::Bool && bits > 1 { Scalar::U8 } else { table.element };
            write_constant(self.out, Constant::from_bits(ty, bits), false)?;
        }
        if long {
            self.new_line()?;
        }
        self.out.write_char(']')
    }
}

/// The first `count` values, or as many as there are, and the rest.
fn split(values: &[Value], count: usize) -> (&[Value], &[Value]) {
    values.split_at(count.min(values.len()))
}
