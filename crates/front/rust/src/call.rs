//! Inlines kernels and closures.

use crate::{
    Shape, builtin,
    lowerer::{Exit, Flow, Kernel, Lowerer, Stop},
    syntax::{self, Access, At, Call, Expr, Fact, Kind, Label, Pattern, Site, Symbol},
    val::{Place, Val},
};
use std::{collections::BTreeSet, rc::Rc};
use trefoil_ir::{Loc, Value};

/// What the body of one call can see.
#[derive(Clone)]
pub struct Frame {
    pub kernel: Rc<Kernel>,
    pub locals: Vec<(Symbol, Place)>,
    /// The labeled expressions that are open, each with the place for its value.
    pub exits: Vec<(Label, Exit, Place)>,
    /// The kernels whose calls led here. A closure has those of the function that wrote it.
    callers: Vec<Rc<Kernel>>,
    /// The place of the call, if that stands for all places in the body.
    call_site: Option<Loc>,
}

/// A closure, and what it captured.
#[derive(Clone)]
pub struct Closure {
    syntax: &'static syntax::Closure,
    frame: Frame,
    /// The positions among the frame's locals of those that `move` gave it.
    owned: Vec<usize>,
}

impl Closure {
    /// Whether it owns a variable that a call could change.
    pub fn has_state(&self) -> bool {
        self.owned.iter().any(|&position| match &self.frame.locals[position].1 {
            Place::Value(val) => val.has_state(),
            _ => true,
        })
    }

    /// The values that it owns, but for those in variables.
    pub fn values(&self) -> impl Iterator<Item = &Val> {
        self.owned.iter().filter_map(|&position| match &self.frame.locals[position].1 {
            Place::Value(val) => Some(val),
            _ => None,
        })
    }

    /// The same closure, with each of those replaced.
    pub fn map_values(&self, mut replace: impl FnMut(Val) -> Val) -> Self {
        let mut copy = self.clone();
        for &position in &self.owned {
            if let Place::Value(val) = &mut copy.frame.locals[position].1 {
                *val = replace(val.clone());
            }
        }
        copy
    }
}

impl Frame {
    pub fn new(kernel: Rc<Kernel>, callers: Vec<Rc<Kernel>>) -> Self {
        Self { kernel, locals: Vec::new(), exits: Vec::new(), callers, call_site: None }
    }

    pub fn loc(&self, at: At) -> Loc {
        self.call_site.clone().unwrap_or_else(|| self.kernel.loc(at))
    }
}

impl Lowerer {
    /// The kernel that is called at a site, if any.
    pub fn kernel_at(&mut self, site: Site) -> Option<Rc<Kernel>> {
        let &Fact::Kernel(describe) = self.fact(site) else { return None };
        Some(self.kernels.entry(describe as usize).or_insert_with(|| Kernel::new(describe)).clone())
    }

    pub fn call(&mut self, call: &'static Call) -> Flow {
        let mut args: Vec<Val> = self.values(call.args)?;
        if let Some(kernel) = self.kernel_at(call.callee) {
            return self.inline(kernel, args);
        }
        match *self.fact(call.callee) {
            Fact::Scope => self.scope(args.remove(0)),
            Fact::Channel(item) => self.new_channel(item, args.remove(0)),
            Fact::Host(function) => self.call_host(function, args),
            Fact::Spawn | Fact::Send | Fact::Receive => self.concurrent_method(call.callee, args),
            Fact::Parallel => self.iterate(args.remove(0)).map(|items| Val::Iter(items.in_parallel())),
            Fact::PlainFunction => {
                self.refuse(format!("the plain function `{}`", call.name), "put `#[kernel]` on it")
            }
            _ => self.builtin_function(call.name, args, call.result.and_then(|site| self.maybe_type(site))),
        }
    }

    pub fn method_call(&mut self, call: &'static Call) -> Flow {
        let [receiver, args @ ..] = call.args else { unreachable!("a method has a receiver") };
        if let Some(kernel) = self.kernel_at(call.callee) {
            let receiver = match kernel.instance.function.params[0] {
                // `into` calls `from`, whose parameter is no `self`.
                _ if call.name == "into" => self.value(receiver)?,
                Pattern::Coerce(access, _) => {
                    self.place(receiver, access).map(|place| self.borrow(access, place))?
                }
                _ => self.value(receiver).and_then(|val| self.referent(val))?,
            };
            let args = [vec![receiver], self.values(args)?].concat();
            return self.inline(kernel, args);
        }
        if matches!(self.fact(call.callee), Fact::Spawn | Fact::Send | Fact::Receive) {
            return self.values(call.args).and_then(|args| self.concurrent_method(call.callee, args));
        }
        if let ("unwrap" | "expect", Kind::Call(inner) | Kind::Method(inner)) = (call.name, &receiver.1)
            && let ("try_from" | "try_into", Some(site)) = (inner.name, inner.result)
        {
            let error = if matches!(self.type_at(site).shape, Shape::Scalar) { "Int" } else { "Slice" };
            let result = Place::Value(self.value(receiver)?);
            let text = match self.values::<Vec<_>>(args)?[..] {
                [] => "called `Result::unwrap()` on an `Err` value",
                [Val::Text(text)] => text,
                _ => return self.unexpected(),
            };
            let (is_ok, payload) = self.option_parts(&result)?;
            self.assert(is_ok, &format!("{text}: TryFrom{error}Error(())"));
            return self.read(&payload.ok_or(Stop::Diverged)?);
        }
        let access = if builtin::changes_receiver(call.name) { Access::Mutable } else { Access::Shared };
        let place = self.place(receiver, access)?;
        let is_named =
            matches!(receiver.1, Kind::Local(_) | Kind::Field(..) | Kind::Deref(_) | Kind::Index(..));
        let receiver = self.receiver(call.name, place, is_named)?;
        if matches!(self.fact(call.callee), Fact::OtherReceiver) {
            self.check_bound(call.name, &receiver)?;
        }
        let args = self.values(args)?;
        self.builtin_method(call.name, receiver, args, call.result.and_then(|site| self.maybe_type(site)))
    }

    /// A method of a scope or of an end.
    fn concurrent_method(&mut self, site: Site, mut args: Vec<Val>) -> Flow {
        let receiver = args.remove(0);
        match self.fact(site) {
            Fact::Spawn => self.spawn(receiver, args.remove(0)),
            Fact::Send => self.send(receiver, args.remove(0)),
            _ => self
                .end(receiver)
                .map(|end| self.receive(end))
                .map(|(has_come, item)| Val::option(has_come, item)),
        }
    }

    pub fn inline(&mut self, kernel: Rc<Kernel>, args: Vec<Val>) -> Flow {
        let function = kernel.instance.function;
        self.tasks.note(function);
        let callers = [&self.frame.callers[..], std::slice::from_ref(&self.frame.kernel)].concat();
        if callers.iter().any(|caller| std::ptr::fn_addr_eq(caller.describe, kernel.describe)) {
            let construct = format!("recursion, which this call of `{}` is", function.name);
            return self.refuse(construct, "use a loop, with an array for a stack if it needs one");
        }
        let call_site = function.tracks_caller.then(|| self.b.loc.clone());
        self.enter(Frame { call_site, ..Frame::new(kernel, callers) }, function.params, args, &function.body)
    }

    /// Lowers a body in another frame.
    pub fn enter(
        &mut self,
        frame: Frame,
        params: &'static [Pattern],
        args: Vec<Val>,
        body: &'static Expr,
    ) -> Flow {
        let was_fast = self.b.fast;
        self.b.fast |= frame.kernel.instance.function.fast_math;
        let caller = std::mem::replace(&mut self.frame, frame);
        let result = self.owning(|this| {
            // An argument is the callee's even if no variable takes it.
            let args: Vec<Val> = this.take_all(args);
            params.iter().zip(args).try_for_each(|(param, arg)| this.bind(param, Place::Value(arg)))?;
            this.value(body)
        });
        (self.frame, self.b.fast) = (caller, was_fast);
        result
    }

    pub fn closure(&mut self, syntax: &'static syntax::Closure) -> Flow {
        let frame = Frame { exits: Vec::new(), call_site: None, ..self.frame.clone() };
        let symbols = &frame.kernel.instance.symbols;
        let owned = syntax
            .moved
            .iter()
            .filter(|&&(name, own)| own.iter().all(|&own| symbols[own] != symbols[name]))
            .filter_map(|&(name, _)| frame.locals.iter().rposition(|local| local.0 == symbols[name]));
        let owned = Vec::from_iter(BTreeSet::from_iter(owned));
        let closure = Closure { syntax, frame, owned };
        // Rust would move only the fields that it mentions.
        if closure.values().any(|val| matches!(val, Val::Group(..)) && val.has_end()) {
            return self.refuse("ends in a tuple that a `move` closure captures", "give each a `let`");
        }
        self.capture(&closure, false).map(|closure| self.take_over(closure))
    }

    /// The closure with copies of the variables that it owns.
    fn capture(&mut self, closure: &Closure, clones: bool) -> Flow {
        let mut copy = closure.clone();
        for &position in &closure.owned {
            let place = &mut copy.frame.locals[position].1;
            *place = match place.settled() {
                Place::Pending(_) => continue,
                Place::Value(val) => Place::Value(self.duplicate(val.clone(), clones)?),
                _ => {
                    let val = self.read(place).and_then(|val| self.duplicate(val, clones))?;
                    self.variable("captured", val)?
                }
            };
        }
        Ok(Val::Closure(copy.into()))
    }

    /// A value that is copied or, if `clones`, cloned. It shares neither the state of a closure nor the
    /// elements of a cloned vector with the original.
    pub fn duplicate(&mut self, val: Val, clones: bool) -> Flow {
        Ok(match val {
            Val::Closure(closure) if clones || closure.has_state() => self.capture(&closure, clones)?,
            Val::Iter(items) if clones && items.has_state => {
                let construct = "a clone of an iterator whose closure owns a `mut` variable";
                return self.refuse(construct, "make the iterator again");
            }
            Val::Ref(Access::Owned, elements) if clones => self.copy_to_vector(&elements)?,
            Val::Group(group, parts) => Val::Group(
                group,
                parts.iter().map(|part| self.duplicate(part.clone(), clones)).collect::<Flow<_>>()?,
            ),
            // A vector may be read only if it exists.
            Val::Option(is_some, Some(payload)) if clones && payload.has_vector() => self.branch(
                is_some,
                |this| this.duplicate((*payload).clone(), clones).map(|payload| this.some(payload)),
                |this| Ok(this.none()),
            )?,
            Val::Option(is_some, Some(payload)) => {
                Val::option(is_some, self.duplicate((*payload).clone(), clones)?)
            }
            val => val,
        })
    }

    pub fn apply(&mut self, closure: &Val, args: Vec<Val>) -> Flow {
        let Val::Closure(closure) = self.referent(closure.clone())? else { return self.unexpected() };
        self.enter(closure.frame.clone(), closure.syntax.params, args, &closure.syntax.body)
    }

    /// Calls a closure for the only time, and drops the ends that it owns.
    pub fn consume(&mut self, closure: Val, args: Vec<Val>) -> Flow {
        self.owning(|this| {
            let closure = this.take_over(closure);
            this.apply(&closure, args)
        })
    }

    /// Calls a closure that gives a `bool`.
    pub fn holds(&mut self, predicate: &Val, arg: Val) -> Flow<Value> {
        self.apply(predicate, vec![arg]).and_then(|answer| self.scalar(answer))
    }
}
