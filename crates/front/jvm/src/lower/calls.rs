//! Calls, which are all inlined.

use super::{
    CHANNEL, Frame, Lowerer, Lowering,
    tasks::{ENSEMBLE, TASKS},
    value::{Choice, Kind, Origin, Val},
};
use crate::{
    class::{Invocation, Member, Method, is_in_jdk},
    descriptor::{Signature, dotted, scalar, simple},
};
use std::{rc::Rc, sync::Arc};
use trefoil_ir::MAX_NESTING;

/// The one package of the JDK whose code is inlined, for the likes of `andThen`.
const FUNCTIONS: &str = "java/util/function/";

impl Lowerer<'_, '_> {
    pub(super) fn invoke(
        &mut self,
        how: Invocation,
        method: &Member,
        mut arguments: Vec<Val>,
    ) -> Lowering<Option<Val>> {
        if &*method.class == "trefoil/Device" {
            let message = format!("this calls `Device.{}` inside a program", method.name);
            return self.refuse(message, "call the plain method, which then runs on the same device");
        }
        let params = Signature::of(&method.descriptor).params;
        for (argument, ty) in arguments.iter_mut().rev().zip(params.iter().rev()) {
            *argument = self.typed(argument.clone(), scalar(ty))?;
        }
        match (&*method.class, &*method.name) {
            (TASKS, _) | (ENSEMBLE, "within") => return self.task_method(method, &arguments).map(|()| None),
            (CHANNEL, _) => return self.channel_method(method, &arguments),
            _ => {}
        }
        match how {
            Invocation::Static => match self.inlinable(method)? {
                Some(found) if found.is_static => {
                    self.prepare_class(&found.id.class)?;
                    self.inline(&found, arguments)
                }
                _ => self.jdk_static_method(method, &arguments),
            },
            Invocation::Special if &*method.name == "<init>" => {
                self.construct(method, arguments).map(|()| None)
            }
            Invocation::Special | Invocation::Virtual => {
                let receiver = self.as_reference(&arguments[0])?;
                let receiver = self.non_null(&receiver)?;
                let target = |this: &mut Self, choice: &Choice| {
                    let found = if how == Invocation::Special {
                        this.inlinable(method)?
                    } else {
                        this.overriding(choice, method)?
                    };
                    Ok(found.map(Callee).ok_or(choice.number))
                };
                self.for_groups(&receiver, target, |this, callee, receiver| {
                    let mut arguments = arguments.clone();
                    let choice = receiver.choices[0].clone();
                    arguments[0] = Val::Reference(Rc::new(receiver));
                    match callee {
                        Ok(Callee(found)) if !found.is_static => this.inline(&found, arguments),
                        _ => this.jdk_method(method, &choice, &arguments),
                    }
                })
            }
        }
    }

    /// The method that the named class has or inherits, if its code is to be inlined.
    fn inlinable(&mut self, method: &Member) -> Lowering<Option<Arc<Method>>> {
        if is_in_jdk(&method.class) && !method.class.starts_with(FUNCTIONS) {
            return Ok(None);
        }
        Ok(self.ask(|library, loader| library.resolve(loader, method))?.filter(is_inlined))
    }

    /// The method that a receiver runs, if its code is to be inlined.
    fn overriding(&mut self, receiver: &Choice, method: &Member) -> Lowering<Option<Arc<Method>>> {
        let Some(class) = self.class_of(receiver) else { return Ok(None) };
        Ok(self.ask(|library, loader| library.select(loader, &class, method))?.filter(is_inlined))
    }

    fn construct(&mut self, constructor: &Member, arguments: Vec<Val>) -> Lowering {
        let unbuilt = arguments[0].clone();
        let Some(&Kind::Unbuilt(ref class, first)) = unbuilt.kind() else {
            return self.malformed("an object is constructed twice");
        };
        let is_delegated = self.frames.last().is_some_and(|Frame { method, arguments, .. }| {
            &*method.id.name == "<init>" && arguments[0].kind() == unbuilt.kind()
        });
        let built = if &**class == "java/lang/StringBuilder" {
            self.new_text_builder(&arguments[1..])?
        } else if self.is_exception(class)? {
            let exception = self.choice(
                Kind::Exception(constructor.clone(), self.trace()),
                arguments[1..].into(),
                Some(Origin::MadeOnce),
            );
            self.surely(exception)
        } else {
            match self.inlinable(constructor)? {
                Some(found) => drop(self.inline(&found, arguments)?),
                None => self.jdk_constructor(constructor, &arguments)?,
            }
            if is_delegated {
                return Ok(());
            }
            let cells = (0..self.fields_of(class)?.len()).map(|position| first.after(position));
            let fields = cells.clone().map(|cell| self.cell(cell)).collect::<Lowering<_>>()?;
            cells.for_each(|cell| drop(self.state.cells.remove(&cell)));
            self.object(class, fields)?
        };
        self.replace_unbuilt(&unbuilt, &built);
        Ok(())
    }

    pub(super) fn inline(&mut self, method: &Arc<Method>, arguments: Vec<Val>) -> Lowering<Option<Val>> {
        let name = || format!("`{}.{}`", simple(&method.id.class), method.spelled());
        if let Some(may_write) = method.marks.host {
            return self.call_host(method, may_write, &arguments);
        }
        self.note_in_task(method)?;
        if method.code.is_none() {
            return self
                .refuse(format!("this calls {}, which is native or abstract", name()), "write it in Java");
        }
        // A method may well call itself on a part of its receiver, or with another lambda.
        let repeats = |frame: &Frame| {
            Arc::ptr_eq(&frame.method, method)
                && frame.arguments.iter().zip(&arguments).all(|(a, b)| a.is_like(b))
        };
        if self.frames.iter().any(repeats) {
            return self.refuse(format!("{} calls itself", name()), "write the recursion as a loop");
        }
        if self.frames.len() >= MAX_NESTING {
            return self.refuse(format!("calls nest more than {MAX_NESTING} deep"), "write them as a loop");
        }
        let flow = method.flow().inspect_err(|error| self.trace_into(method, error))?;
        let depth = self.depth();
        let home = |variable: &crate::flow::Variable| {
            let name = variable.name.clone().unwrap_or_else(|| format!("<local{}>", variable.slot).into());
            self.homes.add(depth, name)
        };
        let homes = flow.webs.variables.iter().map(home).collect();
        let (locals, stack) = (std::mem::take(&mut self.state.locals), std::mem::take(&mut self.state.stack));
        let loc = self.b.loc.clone();
        self.frames.push(Frame {
            method: method.clone(),
            flow: flow.clone(),
            at: 0,
            arguments: arguments.clone(),
            homes,
            joins: Vec::new(),
        });

        self.locate(0);
        let mut params = flow.webs.params.iter().zip(arguments).filter_map(|(&web, val)| Some((web?, val)));
        let outcome = params.try_for_each(|(web, val)| self.assign(web, val)).and_then(|()| self.body());
        self.frames.pop();
        (self.state.locals, self.state.stack) = (locals, stack);
        if !self.frames.iter().all(|frame| frame.method.is_hidden) {
            self.b.loc = loc;
        }
        outcome
    }

    /// Notes the calls that lead to an error in a method that is about to be entered.
    fn trace_into(&mut self, method: &Method, error: &trefoil_ir::Error) {
        if let trefoil_ir::Error::Unsupported { loc, .. } | trefoil_ir::Error::Invalid { loc, .. } = error {
            let trace = [vec![method.call(loc.line)], self.trace()].concat();
            self.outputs.traces.insert(loc.clone(), trace);
        }
    }

    pub(super) fn unsupported_call<T>(&mut self, method: &Member) -> Lowering<T> {
        let (class, call) = (dotted(&method.class), method.spelled_call());
        let help = match (&*class, &*method.name) {
            ("java.io.PrintStream", "println") => "print the characters one by one, or join them with `+`",
            ("java.io.PrintStream" | "java.lang.IO", _) => "print whole lines, with `System.out.println`",
            ("java.lang.StrictMath", _) => "call `Math`, whose functions give the same bits on every device",
            ("java.lang.Math", "random") | ("java.util.Random", _) => {
                "fill an array before the call, or hash the index"
            }
            ("java.lang.String", "charAt" | "toCharArray") => "make a `char[]` of it before the call",
            ("java.lang.String", _) => "strings serve for messages alone: join them with `+`",
            _ if is_in_jdk(&method.class) => {
                "of the JDK, programs may call the numeric methods and a few for arrays"
            }
            _ => "it is missing from that class, or inherited from the JDK",
        };
        self.refuse(format!("this calls `{}.{call}`", simple(&method.class)), help)
    }
}

fn is_inlined(method: &Arc<Method>) -> bool {
    !is_in_jdk(&method.id.class) || method.id.class.starts_with(FUNCTIONS)
}

struct Callee(Arc<Method>);

impl PartialEq for Callee {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}
