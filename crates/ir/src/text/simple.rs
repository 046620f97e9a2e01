//! Parses the instructions that have no regions.

use super::{
    body::{FunctionParser, Head},
    cursor::cite,
    lexer::{Kind, Token},
    operand::{constant, is_literal},
    scope::Binding,
};
use crate::{
    Binary, Compare, FaultKind, FuncId, Math, Message, Op, Result, Scalar, Table, Type, Unary, Value, Values,
    Variable,
};
use smallvec::smallvec;
use std::sync::Arc;

impl<'a> FunctionParser<'a, '_> {
    pub(super) fn simple(&mut self, head: &mut Head<'a>) -> Result<()> {
        let (op, operands) = match head.mnemonic.text {
            "check" | "print" => self.message(head)?,
            "host" => self.host_call(head)?,
            _ => {
                let operation = self.operation(head.mnemonic)?;
                self.locate(head).map(|()| operation)?
            }
        };
        self.append(head, op, &operands, &[])
    }

    fn operation(&mut self, mnemonic: Token) -> Result<(Op, Values)> {
        Ok(match mnemonic.text {
            "powi" => {
                let base = self.value(None)?;
                self.cursor.expect(",")?;
                (Op::Math(Math::Powi), smallvec![base, self.value_of(Scalar::I32)?])
            }
            "select" => {
                let operands = self.operands(3)?;
                let mut values = self.resolve_alike(&operands[1..], None)?;
                values.insert(0, self.resolve(operands[0], Some(Scalar::Bool.into()))?);
                (Op::Select, values)
            }
            "interior" => {
                self.expect_dump(mnemonic, "compare the index with `ge` and `lt` instead")?;
                let operands = self.operands(3)?;
                (Op::Interior, self.resolve_alike(&operands, None)?)
            }
            "cast" => (Op::Cast(self.cursor.scalar()?), smallvec![self.value(None)?]),
            "bitcast" => (Op::Bitcast(self.cursor.scalar()?), smallvec![self.value(None)?]),
            "alloc" => (Op::Alloc(self.cursor.scalar()?), smallvec![self.value_of(Scalar::U64)?]),
            "table" => (Op::Table(Arc::new(self.table()?)), smallvec![]),
            "len" => (Op::Len, smallvec![self.value(None)?]),
            "load" => {
                let ty = (self.cursor.next.kind == Kind::Word).then(|| self.cursor.scalar()).transpose()?;
                let [array, index] = self.element()?;
                (Op::Load(ty.unwrap_or(self.builder.scalar(array))), smallvec![array, index])
            }
            "store" => (Op::Store, self.write()?),
            "accumulate" => (Op::Accumulate(self.cursor.one_of(Binary::ALL, Binary::name)?), self.write()?),
            "call" => {
                let (callee, params) = self.callee()?;
                self.cursor.expect("(")?;
                (Op::Call(callee), self.arguments(&params)?)
            }
            "launch" => self.launch(mnemonic)?,
            name @ ("channel" | "given" | "send" | "receive" | "close") => self.channel_operation(name)?,
            "var" => self.declaration()?,
            "get" => (Op::Get(self.variable()?), smallvec![]),
            "set" => {
                let variable = self.variable()?;
                self.cursor.expect(",")?;
                (Op::Set(variable), smallvec![self.value(Some(self.builder[variable].ty))?])
            }
            "exit" => {
                let name = self.cursor.take_kind(Kind::Name('\''), "a label, such as `'done`")?;
                let Some(Binding::Label(label)) = self.scope.get(name) else {
                    return Err(self.undefined(name));
                };
                (Op::Exit(label), smallvec![])
            }
            name => {
                let unknown = || self.cursor.error(mnemonic, format!("{} is no operation", cite(mnemonic)));
                let (op, arity) = arithmetic(name).ok_or_else(unknown)?;
                let operands = self.operands(arity)?;
                (op, self.resolve_alike(&operands, None)?)
            }
        })
    }

    fn table(&mut self) -> Result<Table> {
        let element = self.cursor.scalar()?;
        self.cursor.expect("[")?;
        let mut bytes = Vec::new();
        while self.cursor.list_goes_on("]", bytes.is_empty())? {
            if !is_literal(self.cursor.next) {
                return Err(self.cursor.unexpected("a constant"));
            }
            let literal = self.cursor.take();
            // Records of single bytes may have `bool` as their element type.
            let ty =
                if element == Scalar::Bool && literal.kind == Kind::Number { Scalar::U8 } else { element };
            bytes.extend(&constant(&self.cursor, literal, ty)?.bits().to_le_bytes()[..ty.bytes() as usize]);
        }
        Ok(Table { element, bytes })
    }

    /// `%array[%index]`
    fn element(&mut self) -> Result<[Value; 2]> {
        let array = self.value(None)?;
        self.cursor.expect("[")?;
        let index = self.value_of(Scalar::U64)?;
        self.cursor.expect("]").map(|()| [array, index])
    }

    fn write(&mut self) -> Result<Values> {
        let [array, index] = self.element()?;
        self.cursor.expect(",")?;
        Ok(smallvec![array, index, self.value_of(self.builder.scalar(array))?])
    }

    fn message(&mut self, head: &mut Head) -> Result<(Op, Values)> {
        let mut operands = Values::new();
        let mut kind = None;
        if head.mnemonic.text == "check" {
            kind = Some(self.cursor.one_of(FaultKind::ALL, FaultKind::name)?);
            operands.push(self.value_of(Scalar::Bool)?);
            self.cursor.expect(",")?;
        }
        let template = self.cursor.template()?;
        while self.cursor.eat(",") {
            operands.push(self.value(None)?);
        }
        self.locate(head)?;
        let loc = self.location("blame")?.unwrap_or_else(|| head.loc.clone());
        let message = Arc::new(Message { template, loc, other: self.location("other")?.unwrap_or_default() });
        Ok(match kind {
            Some(kind) => (Op::Check(kind, message), operands),
            None => (Op::Print(message), operands),
        })
    }

    /// A function, and the types of its parameters.
    fn callee(&mut self) -> Result<(FuncId, Vec<Type>)> {
        let name = self.cursor.take_kind(Kind::Name('@'), "a function, such as `@main`")?;
        let id = *self.context.functions.get(name.text).ok_or_else(|| self.undefined(name))?;
        let callee = &self.context.module[id];
        Ok((id, callee.types(callee.params())))
    }

    fn launch(&mut self, mnemonic: Token) -> Result<(Op, Values)> {
        self.expect_dump(mnemonic, "write `parallel` instead")?;
        let (kernel, params) = self.callee()?;
        self.cursor.expect("[")?;
        let count = self.value_of(Scalar::U64)?;
        self.cursor.expect("]")?;
        self.cursor.expect("(")?;
        let mut operands = self.arguments(params.get(1..).unwrap_or_default())?;
        operands.insert(0, count);
        Ok((Op::Launch(kernel), operands))
    }

    fn declaration(&mut self) -> Result<(Op, Values)> {
        let name = self.cursor.take_kind(Kind::Name('$'), "a variable, such as `$sum`")?;
        self.cursor.expect("=")?;
        let initial = self.value(None)?;
        let variable = self.builder.variable(self.cursor.spelling(name)?, self.builder.ty(initial));
        self.scope.define(&self.cursor, name, Binding::Variable(variable))?;
        Ok((Op::Declare(variable), smallvec![initial]))
    }

    fn variable(&mut self) -> Result<Variable> {
        let name = self.cursor.take_kind(Kind::Name('$'), "a variable, such as `$sum`")?;
        let Some(Binding::Variable(variable)) = self.scope.get(name) else {
            return Err(self.undefined(name));
        };
        Ok(variable)
    }
}

/// The operation of this name whose operands share a type, and their number.
fn arithmetic(name: &str) -> Option<(Op, usize)> {
    let binary = Binary::ALL.iter().map(|&op| (Op::Binary(op), 2));
    let compare = Compare::ALL.iter().map(|&op| (Op::Compare(op), 2));
    let unary = Unary::ALL.iter().map(|&op| (Op::Unary(op), 1));
    let math = Math::ALL.iter().map(|&op| (Op::Math(op), op.arity()));
    binary
        .chain(compare)
        .chain(unary)
        .chain(math)
        .chain([(Op::Fma, 3)])
        .find(|(op, _)| super::mnemonic(op) == name)
}
