//! Checks for null, with the messages that HotSpot gives since Java 14.

use super::{
    Lowerer, Lowering, Stop,
    value::{Kind, Reference},
};
use crate::{
    class::{Instr, Literal, Member, Method},
    descriptor::{Primitive, Signature, dotted, is_wide, spelled},
    flow::Flow,
};
use std::collections::BTreeSet;
use trefoil_ir::{FaultKind, Scalar};

/// How deep a message follows an expression.
const MAX_DEPTH: u32 = 5;

/// HotSpot takes no later slot for a parameter.
const TRACKED_SLOTS: u16 = 64;

impl Lowerer<'_, '_> {
    /// The reference, which is the current instruction's first operand, after a check that it is not null.
    pub(super) fn non_null(&mut self, reference: &Reference) -> Lowering<Reference> {
        let is_nullable = reference.choices.iter().any(|choice| *choice.kind == Kind::Null);
        let message = self.frames.last().filter(|frame| is_nullable && !frame.method.is_hidden);
        let message = message
            .and_then(|frame| Explainer { method: &frame.method, flow: &frame.flow }.message(frame.at));
        self.non_null_saying(reference, message.as_deref())
    }

    pub(super) fn non_null_saying(
        &mut self,
        reference: &Reference,
        message: Option<&str>,
    ) -> Lowering<Reference> {
        let is_there = self.is_among(reference, |choice| *choice.kind != Kind::Null);
        self.check(FaultKind::Assertion, is_there, "NullPointerException", message.as_slice(), &[])?;
        let others: Vec<_> =
            reference.choices.iter().filter(|choice| *choice.kind != Kind::Null).cloned().collect();
        if others.is_empty() { Err(Stop::Diverged) } else { Ok(self.narrowed(reference, others)) }
    }
}

struct Explainer<'a> {
    method: &'a Method,
    flow: &'a Flow,
}

impl Explainer<'_> {
    fn message(&self, at: usize) -> Option<String> {
        let elements = |ty: Option<Scalar>| match ty {
            Some(Scalar::I8) => "byte/boolean",
            _ => ty.map_or("object", |ty| Primitive::with(ty).keyword),
        };
        let action = match &self.method.code().instrs[at] {
            &Instr::LoadElement(ty) => format!("load from {} array", elements(ty)),
            &Instr::StoreElement(ty) => format!("store to {} array", elements(ty)),
            Instr::Length => "read the array length".into(),
            Instr::Throw => "throw exception".into(),
            Instr::GetField(field) => format!("read field \"{}\"", field.name),
            Instr::Invoke(_, method) => format!("invoke \"{}\"", method_name(method)),
            _ => return None,
        };
        let source = self.uncast(*self.flow.operands.of[at].first()?);
        Some(match (self.method.code().instrs.get(source), self.expression(source, at, MAX_DEPTH)) {
            (Some(Instr::Invoke(..)), Some(call)) => {
                format!("Cannot {action} because the return value of \"{call}\" is null")
            }
            (_, Some(expression)) => format!("Cannot {action} because \"{expression}\" is null"),
            (_, None) => format!("Cannot {action}"),
        })
    }

    fn uncast(&self, source: usize) -> usize {
        match self.method.code().instrs.get(source) {
            Some(Instr::Cast(_)) => self.uncast(self.flow.operands.of[source][0]),
            _ => source,
        }
    }

    /// The expression that gave an operand to the instruction `user`.
    fn expression(&self, source: usize, user: usize, depth: u32) -> Option<String> {
        let (source, depth) = (self.uncast(source), depth.checked_sub(1)?);
        let operand =
            |position: usize| self.expression(self.flow.operands.of[source][position], source, depth);
        Some(match self.method.code().instrs.get(source)? {
            &Instr::Load { slot, .. } => self.variable(slot, source, user),
            Instr::Null => "null".into(),
            Instr::Push(Literal::Number(number)) if i16::try_from(number.as_int()).is_ok() => {
                number.as_int().to_string()
            }
            Instr::LoadElement(None | Some(Scalar::I32)) => {
                let [array, index] = [0, 1].map(|position| operand(position).unwrap_or_else(|| "...".into()));
                format!("{array}[{index}]")
            }
            Instr::GetStatic(field) => format!("{}.{}", abbreviated(dotted(&field.class)), field.name),
            Instr::GetField(field) => {
                operand(0).map_or_else(|| field.name.to_string(), |object| format!("{object}.{}", field.name))
            }
            Instr::Invoke(_, method) => method_name(method),
            _ => return None,
        })
    }

    /// Whether a slot is stored on a way to an instruction that takes no jump backwards.
    fn is_stored_before(&self, slot: u16, at: usize) -> bool {
        let (blocks, instrs) = (&self.flow.blocks, &self.method.code().instrs);
        let mut pending: BTreeSet<usize> =
            blocks.iter().position(|block| block.instrs.contains(&at)).into_iter().collect();
        while let Some(number) = pending.pop_last() {
            let block = &blocks[number];
            if instrs[block.instrs.start..block.instrs.end.min(at)]
                .iter()
                .any(|instr| matches!(*instr, Instr::Store(own) if own == slot))
            {
                return true;
            }
            pending.extend(
                block
                    .predecessors
                    .iter()
                    .filter(|&&from| from < number && blocks[from].instrs.start < block.instrs.start),
            );
        }
        false
    }

    fn variable(&self, slot: u16, load: usize, user: usize) -> String {
        let code = self.method.code();
        if let Some(name) = code.name(slot, load) {
            return name.to_string();
        }
        let is_written = slot >= TRACKED_SLOTS || self.is_stored_before(slot, user);
        let slots = Signature::of(&self.method.id.descriptor)
            .params
            .into_iter()
            .scan(u16::from(!self.method.is_static), |next, ty| {
                Some(std::mem::replace(next, next.saturating_add(1 + u16::from(is_wide(ty)))))
            });
        match slots.into_iter().position(|own| own == slot) {
            None if slot == 0 && !self.method.is_static && !is_written => "this".into(),
            Some(position) if !is_written => format!("<parameter{}>", position + 1),
            _ => format!("<local{slot}>"),
        }
    }
}

fn method_name(method: &Member) -> String {
    let params: Vec<String> =
        Signature::of(&method.descriptor).params.into_iter().map(|ty| abbreviated(spelled(ty))).collect();
    format!("{}.{}({})", abbreviated(dotted(&method.class)), method.name, params.join(", "))
}

fn abbreviated(name: String) -> String {
    let is_common = |short: &&str| matches!(short.trim_end_matches("[]"), "Object" | "String");
    name.strip_prefix("java.lang.").filter(is_common).map_or_else(|| name.clone(), str::to_owned)
}
