//! The class of a lambda or a method reference, much as the JVM makes it: a field for each captured value,
//! and a method that passes those on with its own arguments.

use super::{Class, Code, Declared, Instr, Invocation, Member, Method, OBJECT, Reach};
use crate::descriptor::{Name, Primitive, Signature, class_of, is_wide, promoted, type_of};
use std::sync::{Arc, OnceLock};

/// What `LambdaMetafactory` is told.
pub struct Lambda {
    /// The name to give its class.
    pub name: Name,
    /// The interface and its method.
    pub implements: Member,
    /// That method's descriptor with the type arguments filled in.
    pub instantiated: Name,
    /// Further descriptors that it answers to.
    pub bridges: Vec<Name>,
    /// Further interfaces.
    pub markers: Vec<Name>,
    /// The method that it calls, or the constructor.
    pub target: Member,
    /// How.
    pub invocation: Invocation,
    /// The types of the captured values.
    pub captured: Vec<Name>,
}

impl Lambda {
    /// The name that OpenJDK gives the field of a captured value.
    pub fn field_name(position: usize) -> String {
        format!("arg${}", position + 1)
    }

    pub(super) fn class(&self) -> Class {
        let field = |(position, ty): (usize, &Name)| {
            Declared::component(Member::new(&self.name, &Self::field_name(position), ty))
        };
        let fields: Vec<Declared> = self.captured.iter().enumerate().map(field).collect();
        let descriptors = [&self.implements.descriptor].into_iter().chain(&self.bridges);
        Class {
            name: self.name.clone(),
            parent: Some(OBJECT.into()),
            interfaces: [&self.implements.class].into_iter().chain(&self.markers).cloned().collect(),
            methods: descriptors.map(|descriptor| Arc::new(self.method(descriptor, &fields))).collect(),
            fields,
            is_known: true,
        }
    }

    fn method(&self, descriptor: &str, fields: &[Declared]) -> Method {
        let [own, instantiated, target] =
            [descriptor, &self.instantiated, &self.target.descriptor].map(Signature::of);
        let owner = type_of(&self.target.class);
        let constructs = &*self.target.name == "<init>";
        let receiver = (self.invocation != Invocation::Static && !constructs).then_some(&*owner);

        let mut instrs = Vec::new();
        if constructs {
            instrs.extend([Instr::New(self.target.class.clone()), Instr::Duplicate { slots: 1, under: 0 }]);
        }
        for field in fields {
            instrs.extend([Instr::Load { slot: 0, is_wide: false }, Instr::GetField(field.id.clone())]);
        }
        let wanted = receiver.into_iter().chain(target.params).skip(fields.len());
        let mut slot = 1u16;
        for ((&given, &known), wanted) in own.params.iter().zip(&instantiated.params).zip(wanted) {
            instrs.push(Instr::Load { slot, is_wide: is_wide(given) });
            slot = slot.saturating_add(1 + u16::from(is_wide(given)));
            convert(&mut instrs, given, known);
            convert(&mut instrs, known, wanted);
        }
        instrs.push(Instr::Invoke(self.invocation, self.target.clone()));
        if let (Some(given), Some(wanted)) =
            (if constructs { Some(&*owner) } else { target.result }, own.result)
        {
            convert(&mut instrs, given, wanted);
        }
        instrs.push(Instr::Return { has_value: own.result.is_some() });
        Method {
            id: Member::new(&self.name, &self.implements.name, descriptor),
            is_static: false,
            is_synthetic: true,
            param_names: vec![None; own.params.len()],
            reach: Reach::Everywhere,
            code: Some(Code { instrs, ..Code::default() }),
            file: None,
            is_hidden: true,
            marks: Default::default(),
            flow: OnceLock::new(),
        }
    }
}

/// Widens, boxes, unboxes or casts the value on top of the stack.
fn convert(instrs: &mut Vec<Instr>, from: &str, to: &str) {
    let boxed_by = |ty| class_of(ty).and_then(Primitive::boxed_by);
    match (Primitive::of(from), Primitive::of(to)) {
        _ if from == to => {}
        (Some(from), Some(to)) => instrs.push(Instr::Convert { from: promoted(from.scalar), to: to.scalar }),
        (Some(primitive), None) => {
            let Primitive { descriptor, boxed, .. } = boxed_by(to).unwrap_or(primitive);
            convert(instrs, from, descriptor);
            let method = Member::new(boxed, "valueOf", &format!("({descriptor})L{boxed};"));
            instrs.push(Instr::Invoke(Invocation::Static, method));
        }
        (None, Some(primitive)) => {
            let Primitive { descriptor, boxed, keyword, .. } = boxed_by(from).unwrap_or(primitive);
            let method = Member::new(boxed, &format!("{keyword}Value"), &format!("(){descriptor}"));
            instrs.extend([Instr::Cast(type_of(boxed)), Instr::Invoke(Invocation::Virtual, method)]);
            convert(instrs, descriptor, to);
        }
        (None, None) => instrs.push(Instr::Cast(to.into())),
    }
}
