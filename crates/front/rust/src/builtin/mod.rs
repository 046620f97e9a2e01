//! The parts of the standard library that kernels may use, found by name and by the kind of receiver.
//!
//! `trefoil-macros` lists the same names, so that any other is an error when the program is built.

mod adapter;
mod ascii;
mod consumer;
mod float;
mod int;
mod iter;
mod option;
mod overflow;
mod slice;

pub use iter::Iter;

use crate::{
    ORDERING, Shape, Type,
    compare::Basis,
    lowerer::{Flow, Lowerer},
    sequence::Range,
    syntax::Access,
    val::{Group, Place, Val},
};
use trefoil_ir::{Binary, Compare, Op, Scalar, Value};

/// A call of a built-in method, without its receiver.
#[derive(Clone, Copy)]
struct Request<'a> {
    name: &'a str,
    args: &'a [Val],
    /// The type of the result, for the names that need it.
    result: Option<&'static Type>,
}

/// Whether a method takes `&mut self`.
pub fn changes_receiver(name: &str) -> bool {
    name.ends_with("_mut")
        || matches!(
            name,
            "swap"
                | "fill"
                | "reverse"
                | "copy_within"
                | "copy_from_slice"
                | "clone_from_slice"
                | "as_mut_slice"
                | "take"
                | "replace"
        )
}

impl Lowerer {
    /// A method's receiver, as it is before the arguments are evaluated.
    pub fn receiver(&mut self, name: &str, place: Place, is_named: bool) -> Flow {
        let is_reference = place.holds_reference();
        if is_reference && matches!(name, "into_iter" | "clone") {
            return self.read(&place);
        }
        let place = self.peel(place)?;
        let stays = match name {
            "into_iter" | "map" | "clone" => false,
            "take" | "replace" | "as_ref" | "as_mut" => place.holds_option(),
            _ => place.holds_sequence(),
        };
        let val = if stays { self.borrow(Access::Mutable, place) } else { self.read(&place)? };
        let is_iterator = matches!(val, Val::Iter(_) | Val::Group(Group::Range { .. }, _));
        let leaves_rest = matches!(name, "any" | "all" | "position" | "find" | "find_map" | "next");
        let advances = is_reference && !matches!(name, "contains" | "len" | "is_empty");
        if is_iterator && (advances || (is_named && leaves_rest)) {
            return self.refuse(
                format!("`{name}` on an iterator that could be used again"),
                "call it where the iterator is made",
            );
        }
        Ok(val)
    }

    /// `path(args)`.
    pub fn builtin_function(
        &mut self,
        name: &str,
        mut args: Vec<Val>,
        result: Option<&'static Type>,
    ) -> Flow {
        match (name, &args[..]) {
            ("drop", [val]) => self.owning(|this| Ok(this.discard(val.clone()))),
            ("swap", [Val::Ref(_, a), Val::Ref(_, b)]) => self.swap(a, b),
            ("replace", [Val::Ref(_, place), new]) => self.replace(place, new.clone()),
            ("take", [Val::Ref(_, place)]) => match self.read(place)? {
                Val::Scalar(old) => {
                    let zero = self.like(old, 0);
                    self.replace(place, zero.into())
                }
                Val::Option(..) => self.builtin_method(name, args.remove(0), args, result),
                _ => self.refuse("`take` on this type", "write `replace(place, Default::default())`"),
            },
            ("zip", [first, _]) => {
                let first = self.builtin_method("into_iter", first.clone(), Vec::new(), None)?;
                self.builtin_method(name, first, args.split_off(1), result)
            }
            ("min" | "max", [a @ Val::Group(..), b]) => self.min_or_max(name, a.clone(), b.clone()),
            ("from_fn", [make]) => {
                self.tabulated(result, None, |this, index| this.apply(make, vec![index.into()]))
            }
            (_, []) => self.unknown(name),
            _ => {
                let receiver = Place::Value(args.remove(0));
                let receiver = self.receiver(name, receiver, false)?;
                self.builtin_method(name, receiver, args, result)
            }
        }
    }

    pub fn builtin_method(
        &mut self,
        name: &str,
        receiver: Val,
        args: Vec<Val>,
        result: Option<&'static Type>,
    ) -> Flow {
        self.owning(|this| {
            // Other receivers may have been read through a reference.
            let is_moved = name == "into_iter" || matches!(receiver, Val::Iter(_)) && name != "len";
            let receiver = if is_moved { this.take_over(receiver) } else { receiver };
            let args: Vec<Val> = this.take_all(args);
            this.any_method(receiver, Request { name, args: &args, result })
        })
    }

    fn any_method(&mut self, receiver: Val, request @ Request { name, result, .. }: Request) -> Flow {
        let place = self.peel(Place::Value(receiver.clone()))?;
        if let ("try_from" | "try_into", Some(to)) = (name, result) {
            return self.try_convert(receiver, to);
        }
        if let Some(val) = self.conversion(&receiver, request)? {
            return Ok(val);
        }
        let found = match receiver {
            Val::Scalar(x) if is_of_other_numbers(name, self.b.scalar(x)) => return self.foreign(name),
            Val::End(_) if name == "iter" => Some(Val::Iter(self.iterate(receiver.clone().borrowed())?)),
            _ if name == "into_iter" => Some(Val::Iter(self.iterate(receiver.clone())?)),
            _ if place.holds_sequence() => self.slice_method(&place, request)?,
            _ if place.holds_option() => self.option_method(&place, request)?,
            Val::Scalar(x) if self.b.scalar(x).is_float() => self.float_method(x, request)?,
            Val::Scalar(x) if self.b.scalar(x).is_int() => self.int_method(x, request)?,
            Val::Scalar(x) => self.bool_method(x, request)?,
            Val::Enum(ty, position) if is_ordering(ty) => self.ordering_method(position, request)?,
            Val::Iter(_) | Val::Group(Group::Range { .. }, _) => {
                self.iterator_method(receiver.clone(), request)?
            }
            _ => None,
        };
        found.map_or_else(|| self.common_method(receiver, request), Ok)
    }

    /// For a receiver that rustc does not know as a number. If it is one here, its type is a parameter,
    /// and the method comes from a bound. Of those, only the standard traits are built in.
    pub fn check_bound(&self, name: &str, receiver: &Val) -> Flow<()> {
        let &Val::Scalar(x) = receiver else { return Ok(()) };
        match name {
            "clone" | "eq" | "ne" | "lt" | "le" | "gt" | "ge" | "partial_cmp" | "try_into" => Ok(()),
            "cmp" | "min" | "max" | "clamp" if !self.b.scalar(x).is_float() => Ok(()),
            _ => self.foreign(name),
        }
    }

    fn foreign<T>(&self, name: &str) -> Flow<T> {
        let help = "write it as a `#[kernel]` function; on a type parameter, require `trefoil::Float` or `trefoil::Int`";
        self.refuse(format!("`{name}` from another trait on a number"), help)
    }

    fn unknown<T>(&self, name: &str) -> Flow<T> {
        let help = "put `#[kernel]` on its `impl` if it is yours, or else write it as a `#[kernel]` function";
        self.refuse(format!("`{name}` on this type"), help)
    }

    fn swap(&mut self, a: &Place, b: &Place) -> Flow {
        let second = self.vacate(b)?;
        let first = self.replace(a, second)?;
        self.write(b, first)?;
        Ok(Val::unit())
    }

    fn replace(&mut self, place: &Place, new: Val) -> Flow {
        let old = self.vacate(place)?;
        self.write(place, new)?;
        Ok(old)
    }

    /// The arguments, which are `N` numbers.
    fn numbers<const N: usize>(&mut self, request: Request) -> Flow<[Value; N]> {
        let numbers = request.args.iter().map(|arg| self.scalar(arg.clone())).collect::<Flow<Vec<_>>>()?;
        numbers.try_into().or_else(|_| self.unknown(request.name))
    }

    /// The functions that make a number of another type.
    fn conversion(&mut self, from: &Val, Request { name, result, .. }: Request) -> Flow<Option<Val>> {
        let Some(to) = result.filter(|to| matches!(to.shape, Shape::Scalar)).map(|to| to.unit) else {
            return Ok(None);
        };
        let is_cast = matches!(name, "from" | "into")
            || name.split_once('_').is_some_and(|(_, ty)| ty.starts_with(['f', 'i', 'u']) && ty != "fn");
        let converted = match (name, from) {
            ("from_bits", &Val::Scalar(bits)) => self.op(Op::Bitcast(to), &[bits]),
            ("from_le", &Val::Scalar(x)) => x,
            ("from_be", &Val::Scalar(x)) => self.swap_bytes(x),
            ("from_le_bytes" | "from_ne_bytes", _) => self.join_bytes(from, to, false)?,
            ("from_be_bytes", _) => self.join_bytes(from, to, true)?,
            (_, &Val::Scalar(x)) if is_cast => self.cast(to, x),
            _ => return Ok(None),
        };
        Ok(Some(converted.into()))
    }

    /// The methods of `Clone`, `PartialEq`, `PartialOrd` and `Ord`.
    fn common_method(&mut self, receiver: Val, Request { name, args, .. }: Request) -> Flow {
        let comparison = Compare::ALL.iter().find(|op| op.name() == name);
        Ok(match (name, args, comparison) {
            ("clone", [], _) => self.clone_of(receiver)?,
            (_, [other], Some(&op)) => {
                self.compare_structures(Basis::of(op), op, receiver, other.clone())?.into()
            }
            ("cmp", [other], _) => self.order(Basis::Ord, receiver, other.clone())?.1,
            ("partial_cmp", [other], _) => self
                .order(Basis::PartialOrd, receiver, other.clone())
                .map(|(is_ordered, ordering)| Val::option(is_ordered, ordering))?,
            ("min" | "max", [other], _) => self.min_or_max(name, receiver, other.clone())?,
            ("clamp", [low, high], _) => {
                let is_ordered =
                    self.compare_structures(Basis::Ord, Compare::Le, low.clone(), high.clone())?;
                self.assert(is_ordered, "assertion failed: min <= max");
                let at_least_low = self.min_or_max("max", low.clone(), receiver)?;
                self.min_or_max("min", at_least_low, high.clone())?
            }
            _ => return self.unknown(name),
        })
    }

    fn min_or_max(&mut self, name: &str, first: Val, second: Val) -> Flow {
        let second_is_less =
            self.compare_structures(Basis::Ord, Compare::Lt, second.clone(), first.clone())?;
        let [a, b] = if name == "min" { [second, first] } else { [first, second] };
        self.branch(second_is_less, |_| Ok(a), |_| Ok(b))
    }

    fn clone_of(&mut self, val: Val) -> Flow {
        let place = self.peel(Place::Value(val.clone()))?;
        match (&val, &place) {
            (Val::Ref(..), Place::Slice(crate::val::Slice { whole: None, .. })) => {
                self.copy_to_vector(&place)
            }
            _ => self.referent(val).and_then(|val| self.duplicate(val, true)),
        }
    }

    fn bool_method(&mut self, condition: Value, Request { name, args, .. }: Request) -> Flow<Option<Val>> {
        Ok(Some(match (name, args) {
            ("then_some", [payload]) => Val::option(condition, payload.clone()),
            ("then", [make]) => self.branch(
                condition,
                |this| this.apply(make, Vec::new()).map(|payload| this.some(payload)),
                |this| Ok(this.none()),
            )?,
            _ => return Ok(None),
        }))
    }

    fn ordering_method(&mut self, position: Value, Request { name, args, .. }: Request) -> Flow<Option<Val>> {
        let ordering = Val::Enum(&ORDERING, position);
        let test = Compare::ALL.iter().find(|op| name.strip_prefix("is_") == Some(op.name()));
        Ok(Some(match (name, args, test) {
            (_, [], Some(&op)) => self.ordering_is(op, ordering)?.into(),
            ("reverse", [], _) => {
                let last = self.like(position, 2);
                Val::Enum(&ORDERING, self.binary(Binary::Sub, last, position))
            }
            ("then" | "then_with", [next], _) => {
                let is_equal = self.ordering_is(Compare::Eq, ordering.clone())?;
                let next = |this: &mut Self| {
                    if name == "then" { Ok(next.clone()) } else { this.apply(next, Vec::new()) }
                };
                self.branch(is_equal, next, |_| Ok(ordering))?
            }
            _ => return Ok(None),
        }))
    }

    fn iterator_method(&mut self, receiver: Val, request: Request) -> Flow<Option<Val>> {
        if let Some(range) = Range::of(&receiver)
            && let Some(val) = self.range_method(range, request)?
        {
            return Ok(Some(val));
        }
        if request.name == "clone" {
            return self.duplicate(receiver, true).map(Some);
        }
        let items = self.iterate(receiver)?;
        match self.adapter(items.clone(), request)? {
            Some(adapted) => {
                let has_state = items.has_state || request.args.iter().any(Val::has_state);
                let ends = items.ends.into_iter().chain(request.args.iter().flat_map(Val::ends)).collect();
                Ok(Some(Val::Iter(Iter { has_state, ends, ..adapted })))
            }
            None => self.consumer(&items, request),
        }
    }
}

/// Whether the standard library lacks this method for `ty`, so that it must be another trait's.
fn is_of_other_numbers(name: &str, ty: Scalar) -> bool {
    let ends_in = |endings: &[&str]| endings.iter().any(|ending| name.ends_with(ending));
    let signed =
        ["abs", "signum", "is_positive", "is_negative", "_unsigned", "checked_isqrt", "saturating_neg"];
    let unsigned = ["div_ceil", "multiple_of", "power_of_two", "_signed"];
    match name.strip_prefix("saturating_") {
        Some("rem" | "shl" | "shr" | "div_euclid" | "rem_euclid") => true,
        _ if name.contains("ascii") => ty != Scalar::U8,
        _ if ty.is_float() => name == "cmp",
        _ => ends_in(if ty.is_signed() { &unsigned } else { &signed }),
    }
}

fn is_ordering(ty: &Type) -> bool {
    matches!((ty.shape, ORDERING.shape), (Shape::Enum(a), Shape::Enum(b)) if std::ptr::eq(a, b))
}
