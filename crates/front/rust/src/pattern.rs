//! Tests values against patterns, and binds their variables.

use crate::{
    compare::Basis,
    lowerer::{Flow, Lowerer, Stop},
    sequence::Sequence,
    syntax::{Access, Bound, Compare, Mode, Name, Pattern},
    val::{Group, Place, Val},
};
use trefoil_ir::{Binary, Value};

/// A place under a pattern, and the kind of reference through which the pattern reached it, if any.
#[derive(Clone)]
struct Subject(Place, Option<Access>);

impl Pattern {
    /// The patterns directly inside this one.
    fn children(&self) -> Vec<&'static Self> {
        match *self {
            Self::Bind(.., inner) | Self::Deref(inner) | Self::Coerce(_, inner) | Self::Some(inner) => {
                vec![inner]
            }
            Self::Or(cases) => cases.iter().collect(),
            Self::Tuple(before, after) => before.iter().chain(after).collect(),
            Self::Struct(fields) => fields.iter().map(|field| &field.1).collect(),
            Self::Slice(before, rest, after) => before.iter().chain(rest).chain(after).collect(),
            Self::Wild | Self::Assign(_) | Self::Equal(_) | Self::Range(..) | Self::None => Vec::new(),
        }
    }

    fn contains(&self, test: fn(&Self) -> bool) -> bool {
        test(self) || self.children().into_iter().any(|child| child.contains(test))
    }

    pub(crate) fn borrows(&self) -> bool {
        self.contains(|pattern| matches!(pattern, Self::Bind(_, _, Mode::Reference(_), _)))
    }

    pub(crate) fn borrows_mutably(&self) -> bool {
        self.contains(|pattern| matches!(pattern, Self::Bind(_, _, Mode::Reference(Access::Mutable), _)))
    }

    /// Whether its variables could take their values from several places.
    pub(crate) fn binds_alternatives(&self) -> bool {
        self.contains(|pattern| matches!(pattern, Self::Or(_)) && pattern.binds())
    }

    fn binds(&self) -> bool {
        self.contains(|pattern| matches!(pattern, Self::Bind(..) | Self::Assign(_)))
    }

    fn count_variables(&self) -> usize {
        let own = usize::from(matches!(self, Self::Bind(..)));
        own + self.children().into_iter().map(Self::count_variables).sum::<usize>()
    }

    fn may_fail(&self) -> bool {
        self.contains(|pattern| {
            matches!(pattern, Self::Equal(_) | Self::Range(..) | Self::Slice(..) | Self::Some(_) | Self::None)
        })
    }

    /// The spelling of the variable, if the pattern is just one.
    pub(crate) fn name(&self) -> Option<&'static str> {
        match *self {
            Self::Bind(_, spelling, ..) => Some(spelling),
            Self::Coerce(_, inner) => inner.name(),
            _ => None,
        }
    }
}

impl Lowerer {
    /// Whether the place matches.
    pub fn test(&mut self, pattern: &'static Pattern, place: Place) -> Flow<Value> {
        let mut matches = self.b.literal(true);
        if !pattern.may_fail() {
            return Ok(matches);
        }
        match *pattern {
            Pattern::Equal(bound) => return self.against(Compare::Eq, &place, bound),
            Pattern::Range(start, end, closed) => {
                let limits = [(Compare::Ge, start), (if closed { Compare::Le } else { Compare::Lt }, end)];
                for (op, bound) in limits.into_iter().filter_map(|(op, bound)| Some((op, bound?))) {
                    let holds = self.against(op, &place, bound)?;
                    matches = self.and(matches, holds);
                }
            }
            Pattern::Or(cases) => {
                matches = self.b.literal(false);
                for case in cases {
                    let holds = self.test(case, place.clone())?;
                    matches = self.or(matches, holds);
                }
                return Ok(matches);
            }
            Pattern::Some(_) | Pattern::None => {
                let option = self.peel(place.clone())?;
                let (is_some, _) = self.option_parts(&option)?;
                matches = if matches!(pattern, Pattern::None) { self.not(is_some) } else { is_some };
            }
            Pattern::Slice(before, rest, after) => {
                let len = self.sequence(&place).map(|sequence| self.len(&sequence))?;
                let op = if rest.is_some() { Compare::Ge } else { Compare::Eq };
                matches = self.compare_int(op, len, (before.len() + after.len()) as i128);
            }
            _ => {}
        }
        if !pattern.children().into_iter().any(Pattern::may_fail) {
            return Ok(matches);
        }
        // The parts may be read only if they exist.
        self.short_circuit(matches, false, |this| {
            let mut all = this.b.literal(true);
            for (pattern, Subject(part, _)) in this.parts(pattern, Subject(place, None))? {
                let holds = this.test(pattern, part)?;
                all = this.and(all, holds);
            }
            Ok(all)
        })
    }

    fn against(&mut self, op: Compare, place: &Place, bound: Bound) -> Flow<Value> {
        let subject = Val::reference(Access::Shared, place.clone());
        match bound {
            Bound::Literal(literal) => {
                let subject = self.scalar(subject)?;
                let bound = self.literal(literal, self.b.scalar(subject));
                Ok(self.compare(op, subject, bound))
            }
            Bound::Constant(site) => {
                let bound = Val::reference(Access::Shared, self.constant_at(site));
                self.compare_structures(Basis::Pattern, op, subject, bound)
            }
        }
    }

    /// Brings the variables of a pattern that matches into scope, and carries out its assignments.
    pub fn bind(&mut self, pattern: &'static Pattern, place: Place) -> Flow<()> {
        self.bind_subject(pattern, Subject(place, None))
    }

    /// `let pattern;`
    pub fn declare(&mut self, pattern: &'static Pattern) {
        if let Pattern::Bind(name, spelling, ..) = *pattern {
            self.introduce(name, self.uninitialized(spelling));
        }
        pattern.children().into_iter().for_each(|child| self.declare(child));
    }

    pub fn introduce(&mut self, name: Name, place: Place) {
        self.frame.locals.push((self.frame.kernel.instance.symbols[name], place));
    }

    fn bind_subject(&mut self, pattern: &'static Pattern, subject: Subject) -> Flow<()> {
        match *pattern {
            _ if !pattern.binds() => return Ok(()),
            Pattern::Assign(target) => {
                let (val, place) = (self.read(&subject.0)?, self.place(target, Access::Mutable)?);
                return self.at(target.0, |this| this.write(&place, val));
            }
            Pattern::Or(cases) => return self.bind_alternatives(cases, subject),
            Pattern::Bind(name, spelling, mode, inner) => {
                let val = match (mode, subject.1) {
                    (Mode::Reference(access), _) | (Mode::Plain, Some(access)) => {
                        self.borrow(access, subject.0.clone())
                    }
                    _ if inner.binds() => self.read(&subject.0)?.shared(),
                    _ => self.read(&subject.0).and_then(|val| self.duplicate(val, false))?,
                };
                let val = self.take_over(val);
                self.name(&val, spelling);
                let place = match mode {
                    Mode::Mutable => self.variable(spelling, val)?,
                    _ => Place::Value(val.shared()),
                };
                self.introduce(name, place);
            }
            _ => {}
        }
        self.parts(pattern, subject)?
            .into_iter()
            .try_for_each(|(pattern, part)| self.bind_subject(pattern, part))
    }

    fn name(&mut self, val: &Val, spelling: &str) {
        match val {
            Val::Scalar(value) | Val::Enum(_, value) => self.b.set_name(*value, spelling),
            Val::Ref(_, place) => {
                if let Place::Slice(slice) = **place {
                    self.b.set_name(slice.address.array, spelling);
                }
            }
            _ => {}
        }
    }

    /// Each variable takes its value from the first case that matches.
    fn bind_alternatives(&mut self, cases: &'static [Pattern], subject: Subject) -> Flow<()> {
        let (outer, mut merged) = (self.frame.locals.len(), Vec::new());
        let slots: Vec<_> =
            (0..cases[0].count_variables()).map(|_| self.uninitialized("alternative")).collect();
        for case in cases.iter().rev() {
            let matches = self.test(case, subject.0.clone())?;
            self.when(matches, |this| {
                this.bind_subject(case, subject.clone())?;
                for (symbol, place) in this.frame.locals.split_off(outer) {
                    if !merged.contains(&symbol) {
                        merged.push(symbol);
                    }
                    let slot = &slots[merged.iter().take_while(|&&known| known != symbol).count()];
                    this.read(&place).and_then(|val| this.write(slot, val))?;
                }
                Ok(())
            })?;
        }
        if merged.is_empty() {
            return Err(Stop::Diverged);
        }
        self.frame.locals.extend(merged.into_iter().zip(slots));
        Ok(())
    }

    /// The inner patterns, each with what it applies to.
    fn parts(
        &mut self,
        pattern: &'static Pattern,
        subject: Subject,
    ) -> Flow<Vec<(&'static Pattern, Subject)>> {
        let Subject(mut place, mut through) = subject;
        match *pattern {
            Pattern::Bind(.., inner) => return Ok(vec![(inner, Subject(place, through))]),
            Pattern::Deref(inner) => return Ok(vec![(inner, Subject(self.dereference(place)?, None))]),
            Pattern::Coerce(access, inner) => {
                let target = self.peel(place)?;
                return Ok(vec![(inner, Subject(Place::Value(Val::reference(access, target)), None))]);
            }
            _ => {}
        }
        while place.holds_reference() {
            let Val::Ref(access, target) = self.read(&place)? else { return self.unexpected() };
            (place, through) =
                ((*target).clone(), Some(through.filter(|&outer| outer == Access::Shared).unwrap_or(access)));
        }
        let places: Vec<Place> = match *pattern {
            Pattern::Some(_) => vec![self.option_parts(&place)?.1.ok_or(Stop::Diverged)?],
            Pattern::Struct(fields) => {
                fields.iter().map(|field| self.field(&place, field.0)).collect::<Flow<_>>()?
            }
            Pattern::Tuple(before, after) => {
                let count = self.group_of(&place)?.1;
                let positions = (0..before.len()).chain(count - after.len()..count);
                positions.map(|position| self.field_at(&place, position)).collect::<Flow<_>>()?
            }
            Pattern::Slice(before, rest, after) => {
                let by_value =
                    through.is_none() && !matches!(rest, Some(Pattern::Bind(_, _, Mode::Reference(_), _)));
                self.slice_parts(&place, [before.len(), after.len()], rest, by_value)?
            }
            _ => Vec::new(),
        };
        Ok(pattern
            .children()
            .into_iter()
            .zip(places)
            .map(|(inner, part)| (inner, Subject(part, through)))
            .collect())
    }

    fn slice_parts(
        &mut self,
        place: &Place,
        [before, after]: [usize; 2],
        rest: Option<&Pattern>,
        by_value: bool,
    ) -> Flow<Vec<Place>> {
        let sequence = self.sequence(place)?;
        let len = self.len(&sequence);
        let tail = self.binary_int(Binary::Sub, len, after as i128);
        let mut parts = Vec::new();
        for (start, count) in [(self.size(0), before), (tail, after)] {
            for position in 0..count {
                let index = self.binary_int(Binary::Add, start, position as i128);
                parts.push(self.element(&sequence, index)?);
            }
        }
        let Some(rest) = rest else { return Ok(parts) };
        let middle = match self.b.int_constant(tail) {
            _ if !rest.binds() => Place::Value(Val::unit()),
            Some(end) if by_value || matches!(sequence, Sequence::List(None, _)) => {
                let elements = (before..end as usize).map(|index| {
                    let index = self.size(index);
                    self.check_limits().and_then(|()| self.element(&sequence, index))
                });
                Place::Group(Group::Array(None), elements.collect::<Flow<_>>()?)
            }
            None if by_value => {
                return self.refuse("a copy of the rest of this array", "match on a reference to it");
            }
            _ => {
                let (slice, start) = (self.slice(place)?, self.size(before));
                let len = self.sub(tail, start);
                Place::Slice(self.subslice(slice, start, len))
            }
        };
        parts.insert(before, middle);
        Ok(parts)
    }
}
