//! Calls of methods that are marked `@Host`.

use super::{
    CHANNEL, Lowerer, Lowering,
    arrays::Array,
    value::{Choice, Kind, Origin, Val},
};
use crate::{
    class::Method,
    descriptor::{Signature, class_of, scalar, type_of},
    output::{HostMethod, Passed},
};
use std::sync::Arc;
use trefoil_ir::{Callee, End, Op, Role, Scalar, Unary, Value};

impl Lowerer<'_, '_> {
    pub(super) fn call_host(
        &mut self,
        method: &Method,
        may_write: bool,
        arguments: &[Val],
    ) -> Lowering<Option<Val>> {
        let Signature { params, result } = Signature::of(&method.id.descriptor);
        let owner = type_of(&method.id.class);
        let types = (!method.is_static).then_some(&*owner).into_iter().chain(params);
        // The first place is for the call's number.
        let mut operands = vec![self.b.literal(0u64)];
        let (mut passed, mut lent, mut arrays) = (Vec::new(), Vec::<(Role, Value)>::new(), Vec::new());
        for (ty, argument) in types.zip(arguments) {
            passed.push(if let Some(element) = ty.strip_prefix('[').and_then(scalar) {
                let choice = self.one_choice(method, argument)?;
                let Some(array) = Array::of(&choice) else { return self.cannot_use(&choice) };
                lent.extend(self.lend(&array, may_write, &arrays)?);
                arrays.push(array);
                Passed::Array(element)
            } else if class_of(ty) == Some(CHANNEL) {
                let choice = self.one_choice(method, argument)?;
                let [(item, sender), (_, receiver)] =
                    [self.end_of(&choice, End::Sender)?, self.end_of(&choice, End::Receiver)?];
                lent.extend([(Role::End(End::Sender), sender), (Role::End(End::Receiver), receiver)]);
                Passed::Channel(item)
            } else if ty.starts_with('[') {
                let message = format!("the host method `{}` takes an array of references", method.spelled());
                return self.refuse(message, "pass arrays of primitives, such as its rows");
            } else {
                if holds_array(argument) {
                    let message =
                        format!("the host method `{}` gets an array as or in an object", method.spelled());
                    return self.refuse(message, "give it a parameter of the array's own type");
                }
                Passed::Value(self.output(argument, &mut operands)?)
            });
        }
        let results = result.map(|ty| self.primitives_of(ty)).transpose()?.unwrap_or_default();
        let roles =
            vec![Role::Value; operands.len()].into_iter().chain(lent.iter().map(|&(role, _)| role)).collect();
        operands[0] = *self.call_number.get_or_insert_with(|| self.b.param(Scalar::U64, false));
        operands.extend(lent.iter().map(|&(_, operand)| operand));
        let (name, number) = (method.id.name.to_string(), self.outputs.hosts.len() as u32);
        let callee = Callee { name, number, roles, results: results.clone(), loc: self.b.loc.clone() };
        self.outputs.hosts.push(HostMethod {
            method: method.id.clone(),
            is_static: method.is_static,
            arguments: passed,
            results,
        });
        self.writes.push(Origin::Print);
        let mut values = self.b.push(Op::Host(Arc::new(callee)), &operands, &[]).into_iter();
        result.map(|ty| self.put_together(ty, &mut values)).transpose()
    }

    fn one_choice(&mut self, method: &Method, argument: &Val) -> Lowering<Choice> {
        let reference = self.as_reference(argument)?;
        let message = format!("the host method `{}` gets null for an array or a channel", method.spelled());
        match &self.non_null_saying(&reference, Some(&message))?.choices[..] {
            [only] => Ok(only.clone()),
            _ => {
                let message =
                    format!("an argument of the host method `{}` may be of several kinds", method.spelled());
                self.refuse(message, "call it in each branch")
            }
        }
    }

    fn lend(&mut self, array: &Array, may_write: bool, earlier: &[Array]) -> Lowering<[(Role, Value); 3]> {
        for other in earlier.iter().filter(|_| may_write) {
            let are_same = self.are_same_arrays(array, other)?;
            let differ = self.unary(Unary::Not, are_same);
            self.require(differ, "a host method that may write gets one array twice; pass it once")?;
        }
        (if may_write { &mut self.writes } else { &mut self.reads }).extend(&array.origins);
        let size = self.b.scalar(array.storage[0]).bytes() as i64;
        let [start, bytes] = self.compute_all([array.start, array.length], |[start, length]| {
            [start * size, length.cast(Scalar::U64) * size]
        });
        // An empty row may start beyond its pool.
        let start = self.compute([start, bytes], |[start, bytes]| bytes.eq(0).select(bytes, start));
        Ok([
            (if may_write { Role::Write } else { Role::Read }, array.storage[0]),
            (Role::Value, start),
            (Role::Value, bytes),
        ])
    }
}

/// Whether a value may be an array, or an object that the program has made with one.
fn holds_array(val: &Val) -> bool {
    let Val::Reference(reference) = val else { return false };
    reference.choices.iter().any(|choice| match *choice.kind {
        Kind::Array(..) => true,
        Kind::Object(_) => choice.may_be_made() && choice.parts.iter().any(holds_array),
        _ => false,
    })
}
