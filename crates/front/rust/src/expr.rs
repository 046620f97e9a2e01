//! Expressions, in the order in which Rust evaluates them.

use crate::{
    Shape,
    lowerer::{Flow, Lowerer},
    memory::assemble,
    sequence::Range,
    syntax::{Access, At, Binary, Expr, Fact, Kind, Name, Pattern, Site},
    val::{Group, Place, Val},
};
use std::rc::Rc;
use trefoil_ir::{FaultKind, Value};

impl Lowerer {
    pub fn value(&mut self, expr: &'static Expr) -> Flow {
        self.at(expr.0, |this| this.evaluate(expr))
    }

    pub fn number(&mut self, expr: &'static Expr) -> Flow<Value> {
        self.at(expr.0, |this| this.evaluate(expr).and_then(|val| this.scalar(val)))
    }

    pub fn values<C: FromIterator<Val>>(&mut self, exprs: &'static [Expr]) -> Flow<C> {
        exprs.iter().map(|expr| self.value(expr)).collect()
    }

    /// The same, for the parts of a new value, which takes their ends.
    fn moved_values<C: FromIterator<Val>>(&mut self, exprs: &'static [Expr]) -> Flow<C> {
        exprs.iter().map(|expr| self.value(expr).map(|val| self.take_over(val))).collect()
    }

    /// The place that an expression names, or a temporary with its value.
    pub fn place(&mut self, expr: &'static Expr, access: Access) -> Flow<Place> {
        self.at(expr.0, |this| this.locate(expr, access))
    }

    pub fn local(&self, name: Name) -> Place {
        let symbol = self.frame.kernel.instance.symbols[name];
        let found = self.frame.locals.iter().rfind(|local| local.0 == symbol);
        found.expect("rustc has resolved the name").1.clone()
    }

    pub fn constant_at(&mut self, site: Site) -> Place {
        let kernel = self.frame.kernel.clone();
        let Fact::Constant(data) = &kernel.instance.facts[site] else {
            unreachable!("the site is a constant's")
        };
        self.constant(data)
    }

    fn locate(&mut self, expr: &'static Expr, access: Access) -> Flow<Place> {
        match expr.1 {
            Kind::Local(name) => Ok(self.local(name)),
            Kind::Constant(site) if access == Access::Shared => Ok(self.constant_at(site)),
            Kind::Deref(reference) => self.place(reference, access).and_then(|place| self.dereference(place)),
            Kind::Field(base, name) => {
                let base = self.place(base, access).and_then(|base| self.peel(base))?;
                self.field(&base, name)
            }
            Kind::Index(sites, base, index, bracket) => self.index(sites, base, index, bracket, access),
            _ => match self.evaluate(expr)? {
                val if access == Access::Shared || matches!(val, Val::Ref(..)) => Ok(Place::Value(val)),
                val => self.variable("temporary", val),
            },
        }
    }

    fn evaluate(&mut self, expr: &'static Expr) -> Flow {
        Ok(match expr.1 {
            Kind::Local(_) | Kind::Constant(_) | Kind::Deref(_) | Kind::Field(..) | Kind::Index(..) => {
                let place = self.locate(expr, Access::Shared)?;
                self.read(&place).and_then(|val| self.duplicate(val, false))?
            }
            Kind::Literal(literal, site) => self.literal(literal, self.type_at(site).unit).into(),
            Kind::Text(text) => Val::Text(text),
            Kind::Unary(op, site, operand) => match (self.kernel_at(site), self.value(operand)?) {
                (Some(kernel), operand) => self.inline(kernel, vec![operand])?,
                (None, operand) => self.scalar(operand).map(|x| self.unary(op, x))?.into(),
            },
            Kind::Binary(op, site, a, b) => match self.kernel_at(site) {
                Some(kernel) => {
                    let operands = vec![self.value(a)?, self.value(b)?];
                    self.inline(kernel, operands)?
                }
                None => {
                    let (a, b) = (self.number(a)?, self.number(b)?);
                    self.operator(op, a, b).into()
                }
            },
            Kind::Update(op, sites, place, operand) => self.update(op, sites, place, operand)?,
            Kind::Compare(op, site, a, b) => {
                let (a, b) = (self.operand(a)?, self.operand(b)?);
                self.comparison(op, site, a, b)?.into()
            }
            Kind::And(a, b) | Kind::Or(a, b) => {
                let a = self.number(a)?;
                self.short_circuit(a, matches!(expr.1, Kind::Or(..)), |this| this.number(b))?.into()
            }
            Kind::Assign(pattern, value) => {
                let val = self.value(value)?;
                self.bind(pattern, Place::Value(val))?;
                Val::unit()
            }
            Kind::Cast(operand, site) => {
                self.value(operand).and_then(|val| self.convert(val, self.type_at(site)))?
            }
            Kind::Borrow(access, place) => {
                self.place(place, access).map(|place| self.borrow(access, place))?
            }
            Kind::Tuple(fields) => Val::Group(Group::Tuple, self.moved_values(fields)?),
            Kind::Array(site, elements) => self
                .moved_values(elements)
                .and_then(|elements| self.array(self.maybe_type(site), elements))?,
            Kind::Repeat(site, element) => {
                self.value(element).and_then(|val| self.repeat(self.type_at(site), val))?
            }
            Kind::Vector(site, element, len) => {
                let (val, len) = (self.value(element)?, self.number(len)?);
                let slice = self.vector(self.type_at(site), len)?;
                self.initialize(slice, val)?;
                Val::slice(Access::Owned, slice)
            }
            Kind::Struct(site, fields, base) => self.record(site, fields, base)?,
            Kind::Some(payload) => self.value(payload).map(|payload| self.some(payload))?,
            Kind::None(site) => match self.maybe_type(site) {
                Some(ty) => self.zero(ty),
                None => self.none(),
            },
            Kind::Range(start, end, closed) => {
                let bounds = start.into_iter().chain(end).map(|bound| self.number(bound).map(Val::Scalar));
                let group = Group::Range { start: start.is_some(), end: end.is_some(), closed };
                Val::Group(group, bounds.collect::<Flow<_>>()?)
            }
            Kind::Call(call) => self.call(call)?,
            Kind::Method(call) => self.method_call(call)?,
            Kind::Apply(closure, args) => {
                let closure = self.place(closure, Access::Shared).and_then(|place| self.read(&place))?;
                let args = self.values(args)?;
                self.apply(&closure, args)?
            }
            Kind::Closure(closure) => self.closure(closure)?,
            Kind::Block(statements, value) => self.statements(statements, value)?,
            Kind::If(condition, then, otherwise) => {
                let condition = self.number(condition)?;
                self.branch(condition, |this| this.value(then), |this| this.optional_value(otherwise))?
            }
            Kind::Match(scrutinee, arms) => self.choose(scrutinee, arms)?,
            Kind::Loop(body) => self.endless_loop(|this| this.value(body).map(drop))?,
            Kind::For(pattern, items, body) => self.for_loop(pattern, items, body)?,
            Kind::Labeled(label, body) => self.labeled(label, body)?,
            Kind::Exit(label, value) => self.optional_value(value).and_then(|val| self.leave(label, val))?,
            Kind::Try(option, label) => self.attempt(option, label)?,
            Kind::Assert(condition, ref message) => self.assertion(condition, message)?,
            Kind::AssertCompare(op, site, a, b, ref message) => {
                self.compared_assertion(op, site, a, b, message)?
            }
            Kind::Panic(ref message) => self.panic(message)?,
            Kind::Print(ref message) => self.print(message)?,
        })
    }

    pub fn optional_value(&mut self, expr: Option<&'static Expr>) -> Flow {
        expr.map_or_else(|| Ok(Val::unit()), |expr| self.value(expr))
    }

    /// The value of a side of a comparison. Elements stay where they are.
    pub fn operand(&mut self, expr: &'static Expr) -> Flow {
        self.at(expr.0, |this| {
            let place = this.locate(expr, Access::Shared).and_then(|place| this.peel(place))?;
            if place.holds_sequence() { Ok(this.borrow(Access::Shared, place)) } else { this.read(&place) }
        })
    }

    pub fn borrow(&self, access: Access, place: Place) -> Val {
        match place {
            Place::Value(val) => Val::reference(access, Place::Value(val.shared())),
            place => Val::reference(access, place),
        }
    }

    pub fn some(&mut self, payload: Val) -> Val {
        Val::option(self.b.literal(true), payload)
    }

    pub fn none(&mut self) -> Val {
        Val::Option(self.b.literal(false), None)
    }

    /// The value whose bytes are all zero.
    pub fn zero(&mut self, ty: &'static crate::Type) -> Val {
        if !ty.is_bulky() {
            return assemble(ty, 0, &mut |scalar, _| self.b.int(scalar, 0));
        }
        match ty.shape {
            Shape::Record(_, fields) => {
                Val::Group(Group::of_record(ty), fields.iter().map(|field| self.zero(field.ty)).collect())
            }
            Shape::Option(payload) => Val::option(self.b.literal(false), self.zero(payload)),
            _ => Val::Bulk { address: self.allocate_one(ty), ty, unique: true },
        }
    }

    fn update(
        &mut self,
        op: Binary,
        [site, evaluation]: [Site; 2],
        place: &'static Expr,
        operand: &'static Expr,
    ) -> Flow {
        if let Some(kernel) = self.kernel_at(site) {
            let place = self.place(place, Access::Mutable)?;
            let operands = vec![Val::reference(Access::Mutable, place), self.value(operand)?];
            return self.inline(kernel, operands);
        }
        // Where rustc sees numbers, the right side comes first.
        let early =
            matches!(self.fact(evaluation), Fact::Builtin).then(|| self.number(operand)).transpose()?;
        let place = self.place(place, Access::Mutable).and_then(|place| self.peel(place))?;
        let operand = early.map_or_else(|| self.number(operand), Ok)?;
        let old = self.read(&place).and_then(|old| self.scalar(old))?;
        let new = self.operator(op, old, operand);
        self.write(&place, new.into())?;
        Ok(Val::unit())
    }

    fn index(
        &mut self,
        sites: [Site; 2],
        base: &'static Expr,
        index: &'static Expr,
        bracket: At,
        access: Access,
    ) -> Flow<Place> {
        let base = self.place(base, access).and_then(|base| self.peel(base))?;
        let index = self.value(index)?;
        let [shared, mutable] = sites.map(|site| self.kernel_at(site));
        if let Some(kernel) = if access == Access::Mutable { mutable } else { shared } {
            let reference =
                self.at(bracket, |this| this.inline(kernel, vec![Val::reference(access, base), index]))?;
            return self.dereference(Place::Value(reference));
        }
        if !base.holds_sequence() {
            let name = if access == Access::Mutable { "IndexMut" } else { "Index" };
            return self.refuse(format!("this `{name}`"), "put `#[kernel]` on its `impl`");
        }
        let Some(range) = Range::of(&index) else {
            let (sequence, index) = (self.sequence(&base)?, self.scalar(index)?);
            return self.checked_element(&sequence, index);
        };
        let slice = self.slice(&base)?;
        self.at(bracket, |this| {
            Ok(Place::Slice(this.slice_range(slice, range, |this, condition, texts, values| {
                this.check(FaultKind::Index, condition, texts, values);
            })))
        })
    }

    fn record(&mut self, site: Site, given: &'static [(&str, Expr)], base: Option<&'static Expr>) -> Flow {
        let ty = self.type_at(site);
        let Shape::Record(_, fields) = ty.shape else {
            return self.refuse("a variant with fields", "use a struct, or an `Option`");
        };
        let vals =
            given.iter().map(|(name, expr)| Ok((*name, self.value(expr)?))).collect::<Flow<Vec<_>>>()?;
        let base = base.map(|base| self.place(base, Access::Shared)).transpose()?;
        let parts = fields.iter().enumerate().map(|(position, field)| {
            match (vals.iter().find(|(name, _)| *name == field.name), &base) {
                (Some((_, val)), _) => Ok(val.clone()),
                (None, Some(base)) => self.field_at(base, position).and_then(|field| self.read(&field)),
                (None, None) => unreachable!("rustc has checked that no field is missing"),
            }
        });
        Ok(Val::Group(Group::Struct(ty), parts.collect::<Flow<Rc<_>>>()?))
    }

    /// The place that a pattern is matched against.
    pub fn scrutinee(
        &mut self,
        expr: &'static Expr,
        patterns: impl IntoIterator<Item = &'static Pattern>,
    ) -> Flow<Place> {
        let borrows = patterns.into_iter().any(Pattern::borrows_mutably);
        self.place(expr, if borrows { Access::Mutable } else { Access::Shared })
    }
}
