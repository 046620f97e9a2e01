//! The instructions that do not jump.

use super::{
    Lowerer, Lowering,
    value::{Kind, Reference, Val},
};
use crate::{
    class::{Instr, Literal},
    flow::Web,
};
use std::{ops::Range, rc::Rc};
use trefoil_ir::{Binary, MAX_INSTRUCTIONS, Scalar, Unary, Value};

/// The most bytecode instructions that one pass runs. Loops may be lowered more than once.
const MAX_STEPS: usize = 10 * MAX_INSTRUCTIONS;

impl Lowerer<'_, '_> {
    pub(super) fn run(&mut self, instrs: Range<usize>) -> Lowering {
        let method = self.frame().method.clone();
        self.steps += instrs.len() + 1;
        for at in instrs {
            self.locate(at);
            if self.steps.max(4 * self.b.inst_count()) > MAX_STEPS {
                let message = format!("the program comes to more than {MAX_INSTRUCTIONS} instructions");
                return self.refuse(message, "every call is inlined, so put repeated calls in a loop");
            }
            let result = self.step(at, &method.code().instrs[at])?;
            self.state.stack.extend(result);
        }
        Ok(())
    }

    fn step(&mut self, at: usize, instr: &Instr) -> Lowering<Option<Val>> {
        let web = self.frame().flow.webs.at[at];
        let number = |value| Ok(Some(Val::Leaf(value)));
        match instr {
            Instr::Nop => Ok(None),
            Instr::Push(literal) => self.literal(literal).map(Some),
            Instr::Null => Ok(Some(self.plain(Kind::Null))),
            Instr::Load { .. } => self.local(web).map(Some),
            Instr::Store(_) => self.pop().and_then(|val| self.assign(web, val)).map(|()| None),
            &Instr::Increment(_, amount) => {
                let (before, amount) = (self.local(web)?, self.b.literal(amount));
                let before = self.number(self.as_leaf(&before)?, Scalar::I32)?;
                let after = self.binary(Binary::Add, before, amount);
                self.assign(web, Val::Leaf(after)).map(|()| None)
            }
            Instr::Pop(_) | Instr::Duplicate { .. } | Instr::Swap => {
                if let (Instr::Duplicate { .. }, Some(top)) = (instr, self.state.stack.last().cloned()) {
                    self.may_copy(&top)?;
                }
                let is_wide =
                    |val: &Val| matches!(*val, Val::Leaf(value) if self.b.scalar(value).bytes() == 8);
                match instr.shuffle(&mut self.state.stack, is_wide) {
                    Some(()) => Ok(None),
                    None => self.malformed("an operand is missing"),
                }
            }

            &Instr::Arithmetic(op, ty) => number(self.arithmetic(op, ty)?),
            &Instr::Order { ty, if_nan } => number(self.order(ty, if_nan)?),
            &Instr::Negate(ty) => {
                let operand = self.pop_number(ty)?;
                number(self.unary(Unary::Neg, operand))
            }
            &Instr::Convert { from, to } => {
                let operand = self.pop_number(from)?;
                number(self.convert(operand, to))
            }

            &Instr::LoadElement(ty) => {
                let (index, array) = (self.pop_number(Scalar::I32)?, self.pop_reference()?);
                self.for_arrays(&array, Some(ty), |this, array| this.load_checked(array, index).map(Some))
            }
            &Instr::StoreElement(ty) => {
                let (val, index, array) = (self.pop()?, self.pop_number(Scalar::I32)?, self.pop_reference()?);
                self.for_arrays(&array, Some(ty), |this, array| {
                    this.store_checked(array, index, &val).map(|()| None)
                })
            }
            Instr::Length => {
                let array = self.pop_reference()?;
                self.for_arrays(&array, None, |_, array| number(array.length))
            }
            Instr::NewArray { ty, dimensions } => {
                let lengths = self.pop_several((*dimensions).into())?.into_iter();
                let lengths = lengths.map(|length| self.number(self.as_leaf(&length)?, Scalar::I32));
                let lengths = lengths.collect::<Lowering<Vec<_>>>()?;
                let array = self.new_array(ty, &lengths)?;
                Ok(Some(self.array_value(array)))
            }

            Instr::New(class) => self.new_object(class).map(Some),
            Instr::GetField(field) => {
                self.pop_reference().and_then(|object| self.get_field(&object, field)).map(Some)
            }
            Instr::PutField(field) => {
                let (val, object) = (self.pop()?, self.pop()?);
                self.put_field(&object, field, val).map(|()| None)
            }
            Instr::GetStatic(field) => self.get_static(field).map(Some),
            Instr::PutStatic(field) => self.pop().and_then(|val| self.put_static(field, val)).map(|()| None),
            Instr::Cast(ty) => {
                self.pop_reference().and_then(|reference| self.check_cast(&reference, ty)).map(Some)
            }
            Instr::InstanceOf(ty) => {
                let reference = self.pop_reference()?;
                number(self.is_instance(&reference, ty)?)
            }
            Instr::Invoke(how, method) => {
                self.note_narrow_operands(at);
                let arguments = self.pop_several(instr.arity().0)?;
                self.invoke(*how, method, arguments)
            }
            Instr::Dynamic(site) => {
                let arguments = self.pop_several(instr.arity().0)?;
                self.call_site(site, arguments).map(Some)
            }
            Instr::Branch(..)
            | Instr::Goto(_)
            | Instr::Switch { .. }
            | Instr::Return { .. }
            | Instr::Throw => {
                unreachable!("a jump ends its block")
            }
        }
    }

    pub(super) fn literal(&mut self, literal: &Literal) -> Lowering<Val> {
        match literal {
            &Literal::Number(constant) => Ok(Val::Leaf(self.b.literal(constant))),
            Literal::Text(text) => Ok(self.constant_text(text)),
            Literal::Class(ty) => Ok(self.plain(Kind::Class(ty.clone()))),
            _ => self.refuse("this loads a method handle or a computed constant", "call the method itself"),
        }
    }

    pub(super) fn local(&self, web: Web) -> Lowering<Val> {
        match self.state.locals.get(&web) {
            Some(val @ (Val::Leaf(_) | Val::Reference(_))) => Ok(val.clone()),
            _ => self.malformed("a variable has no one type"),
        }
    }

    pub(super) fn assign(&mut self, web: Web, val: Val) -> Lowering {
        let flow = self.frame().flow.clone();
        let variable = &flow.webs.variables[web];
        self.may_copy(&val)?;
        let val = self.held_as(val, flow.narrow.web_types[web])?;
        if let Some(name) = &variable.name {
            self.name_array(&val, name);
        }
        if !variable.stores.is_empty() {
            self.write_home(self.frame().homes[web], &val);
        }
        self.state.locals.insert(web, val);
        Ok(())
    }

    pub(super) fn pop(&mut self) -> Lowering<Val> {
        self.state.stack.pop().map_or_else(|| self.malformed("an operand is missing"), Ok)
    }

    fn pop_several(&mut self, count: usize) -> Lowering<Vec<Val>> {
        match self.state.stack.len().checked_sub(count) {
            Some(rest) => Ok(self.state.stack.split_off(rest)),
            None => self.malformed("an operand is missing"),
        }
    }

    pub(super) fn pop_leaf(&mut self) -> Lowering<Value> {
        let val = self.pop()?;
        self.as_leaf(&val)
    }

    pub(super) fn pop_number(&mut self, ty: Scalar) -> Lowering<Value> {
        let value = self.pop_leaf()?;
        self.number(value, ty)
    }

    pub(super) fn pop_reference(&mut self) -> Lowering<Rc<Reference>> {
        let val = self.pop()?;
        self.as_reference(&val)
    }
}
