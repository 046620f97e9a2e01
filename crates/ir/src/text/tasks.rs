//! Parses what is particular to tasks, host functions and channels.

use super::{
    body::{FunctionParser, Head},
    lexer::Kind,
};
use crate::{Callee, ChannelOp, End, Op, Result, Role, Scalar, Task, Values};
use smallvec::smallvec;
use std::sync::Arc;

impl FunctionParser<'_, '_> {
    /// What follows `spawn`.
    pub(super) fn task(&mut self) -> Result<Op> {
        let name = if self.cursor.next.kind == Kind::String { self.cursor.string()? } else { "task".into() };
        let instances =
            if self.cursor.eat("instances") { self.cursor.count("a number of instances")? } else { 1 };
        Ok(Op::Spawn(Arc::new(Task { name, instances })))
    }

    /// What follows `host`.
    pub(super) fn host_call(&mut self, head: &mut Head) -> Result<(Op, Values)> {
        let (name, number) = (self.cursor.string()?, self.cursor.count("the host function's number")?);
        let (mut roles, mut operands) = (Vec::new(), Values::new());
        self.cursor.expect("(")?;
        while self.cursor.list_goes_on(")", operands.is_empty())? {
            let end = End::ALL.into_iter().find(|end| self.cursor.eat(end.name()));
            let (is_written, operand) =
                (end.is_none() && self.cursor.eat("mut"), self.value_of(Scalar::U64)?);
            roles.push(match end {
                Some(end) => Role::End(end),
                None if is_written => Role::Write,
                None if self.builder.ty(operand).is_array() => Role::Read,
                None => Role::Value,
            });
            operands.push(operand);
        }
        let results = if self.cursor.eat("->") { self.scalars()? } else { Vec::new() };
        self.locate(head)?;
        Ok((Op::Host(Arc::new(Callee { name, number, roles, results, loc: head.loc.clone() })), operands))
    }

    /// What follows the name of an operation on a channel.
    pub(super) fn channel_operation(&mut self, name: &str) -> Result<(Op, Values)> {
        let op = match name {
            "channel" => return Ok((ChannelOp::Make.into(), smallvec![self.value_of(Scalar::U64)?])),
            "given" => {
                let operands = self.operands(2)?;
                return Ok((
                    ChannelOp::Given.into(),
                    self.resolve_alike(&operands, Some(Scalar::U64.into()))?,
                ));
            }
            "send" => ChannelOp::Send,
            "receive" => ChannelOp::Receive(self.scalars()?),
            _ => ChannelOp::Close(self.cursor.one_of(&End::ALL, End::name)?),
        };
        let mut operands: Values = smallvec![self.value(None)?];
        while op == ChannelOp::Send && self.cursor.eat(",") {
            operands.push(self.value(None)?);
        }
        Ok((op.into(), operands))
    }

    /// Types in parentheses.
    fn scalars(&mut self) -> Result<Vec<Scalar>> {
        let mut types = Vec::new();
        self.cursor.expect("(")?;
        while self.cursor.list_goes_on(")", types.is_empty())? {
            types.push(self.cursor.scalar()?);
        }
        Ok(types)
    }
}
