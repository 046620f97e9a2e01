//! Arrays and slices: their elements and ranges, and the checks on those.

use crate::{
    Shape, Type,
    lowerer::{Flow, Lowerer, Stop},
    syntax::Access,
    val::{Group, Place, Slice, Val},
};
use std::rc::Rc;
use trefoil_ir::{Binary, Compare, FaultKind, Value};

/// The elements of an array or a slice.
#[derive(Clone)]
pub enum Sequence {
    Memory(Slice),
    /// Each element on its own, and the array's type if that is a `Value`.
    List(Option<&'static Type>, Rc<[Place]>),
}

/// A range with bounds of one integer type.
#[derive(Clone, Copy)]
pub struct Range {
    pub start: Option<Value>,
    pub end: Option<Value>,
    pub closed: bool,
}

impl Range {
    /// The range that a value is, if it is one.
    pub fn of(val: &Val) -> Option<Self> {
        let Val::Group(Group::Range { start, end, closed }, bounds) = val else { return None };
        let mut bounds =
            bounds.iter().map(|bound| if let Val::Scalar(value) = bound { Some(*value) } else { None });
        let mut next = |is_present: bool| if is_present { bounds.next()?.map(Some) } else { Some(None) };
        Some(Self { start: next(*start)?, end: next(*end)?, closed: *closed })
    }
}

impl Lowerer {
    /// An array of these elements.
    pub fn array(&mut self, ty: Option<&'static Type>, elements: Rc<[Val]>) -> Flow {
        let list = Val::Group(Group::Array(ty), elements);
        match ty {
            Some(ty) if ty.is_bulky() => Ok(Val::Bulk { address: self.spill(ty, list)?, ty, unique: false }),
            _ => Ok(list),
        }
    }

    /// `[val; N]`.
    pub fn repeat(&mut self, ty: &'static Type, val: Val) -> Flow {
        let Shape::Array(_, len) = ty.shape else { unreachable!("a repetition is an array") };
        if !ty.is_bulky() {
            return self.array(Some(ty), vec![val; len].into());
        }
        let address = self.allocate_one(ty);
        let slice = self.elements(address, ty);
        self.initialize(slice, val)?;
        Ok(Val::Bulk { address, ty, unique: true })
    }

    /// A new vector of zeros.
    pub fn vector(&mut self, element: &'static Type, len: Value) -> Flow<Slice> {
        if self.parallel_loops > 0 {
            let help = "use an array of fixed size, or make one vector before the loop";
            return self.refuse("a new vector in a parallel loop", help);
        }
        let fits = self.compare_int(Compare::Le, len, i128::from(i64::MAX) / element.size.max(1) as i128);
        self.assert(fits, "capacity overflow");
        Ok(Slice { address: self.allocate(element, len), len, element, whole: None })
    }

    pub fn sequence(&mut self, place: &Place) -> Flow<Sequence> {
        Ok(match *self.peel(place.clone())?.settled() {
            Place::Slice(slice) => Sequence::Memory(slice),
            Place::Stored(address, ty @ Type { shape: Shape::Array(..), .. })
            | Place::Value(Val::Bulk { address, ty, .. }) => Sequence::Memory(self.elements(address, ty)),
            Place::Value(Val::Group(Group::Array(ty), ref elements)) => {
                Sequence::List(ty, elements.iter().cloned().map(Place::Value).collect())
            }
            Place::Group(Group::Array(ty), ref elements) => Sequence::List(ty, elements.clone()),
            Place::Choice(position, ref choices) => self.chosen_sequence(position, choices)?,
            Place::Pending(ref pending) => return pending.read_empty(self),
            _ => return self.unexpected(),
        })
    }

    fn chosen_sequence(&mut self, position: Value, choices: &[Place]) -> Flow<Sequence> {
        let sequences = choices.iter().map(|choice| self.sequence(choice)).collect::<Flow<Vec<_>>>()?;
        let lists = sequences.iter().map(|sequence| match sequence {
            Sequence::List(ty, elements) => Some((*ty, elements)),
            Sequence::Memory(_) => None,
        });
        if let Some(lists) = lists.collect::<Option<Vec<_>>>() {
            let column = |index: usize| {
                Place::Choice(position, lists.iter().map(|list| list.1[index].clone()).collect())
            };
            return Ok(Sequence::List(lists[0].0, (0..lists[0].1.len()).map(column).collect()));
        }
        let merged = self.result_slot();
        self.write(&merged, Val::reference(Access::Mutable, Place::Choice(position, choices.into())))?;
        match self.dereference(merged)? {
            Place::Slice(slice) => Ok(Sequence::Memory(slice)),
            _ => self.refuse(
                "a choice between slices of unlike arrays",
                "move the code that uses it into each branch",
            ),
        }
    }

    /// The elements in memory. Those that are not there yet cannot be written, since a `mut` array always is.
    pub fn slice(&mut self, place: &Place) -> Flow<Slice> {
        match self.sequence(place)? {
            Sequence::Memory(slice) => Ok(slice),
            Sequence::List(Some(ty), elements) => {
                let array = self.read(&Place::Group(Group::Array(Some(ty)), elements))?;
                let address = self.spill(ty, array)?;
                Ok(self.elements(address, ty))
            }
            Sequence::List(None, _) => self.refuse("a slice of this array", "index the whole array instead"),
        }
    }

    pub fn len(&mut self, sequence: &Sequence) -> Value {
        match sequence {
            Sequence::Memory(slice) => slice.len,
            Sequence::List(_, elements) => self.size(elements.len()),
        }
    }

    /// The element at `index`, which is not checked.
    pub fn element(&mut self, sequence: &Sequence, index: Value) -> Flow<Place> {
        let slice = match (sequence, self.b.int_constant(index)) {
            (Sequence::Memory(slice), _) => *slice,
            (Sequence::List(_, elements), Some(index)) => {
                return elements.get(index as usize).cloned().ok_or(Stop::Diverged);
            }
            (Sequence::List(_, elements), None) if elements.is_empty() => return Err(Stop::Diverged),
            (Sequence::List(ty, elements), None) => {
                let vals = elements
                    .iter()
                    .map(|place| if let Place::Value(val) = place { Some(val.clone()) } else { None });
                let constant = match (*ty, vals.collect::<Option<_>>()) {
                    (Some(ty), Some(vals)) => {
                        self.tabulate(ty, &Val::Group(Group::Array(None), vals)).zip(Some(ty))
                    }
                    _ => None,
                };
                let Some((table, ty)) = constant else { return Ok(Place::Choice(index, elements.clone())) };
                self.elements(table, ty)
            }
        };
        Ok(Place::Stored(self.element_address(slice, index), slice.element))
    }

    pub fn checked_element(&mut self, sequence: &Sequence, index: Value) -> Flow<Place> {
        let len = self.len(sequence);
        let is_inside = self.compare(Compare::Lt, index, len);
        let texts = ["index out of bounds: the len is ", " but the index is ", ""];
        self.check(FaultKind::Index, is_inside, &texts, &[len, index]);
        self.element(sequence, index)
    }

    /// `len` elements from `start`, which are not checked.
    pub fn subslice(&mut self, slice: Slice, start: Value, len: Value) -> Slice {
        Slice { address: self.element_address(slice, start), len, element: slice.element, whole: None }
    }

    /// `slice[range]`. Each condition for it to exist goes to `require`, with the message and its values.
    pub fn slice_range(
        &mut self,
        slice: Slice,
        range: Range,
        mut require: impl FnMut(&mut Self, Value, &[&str], &[Value]),
    ) -> Slice {
        const OUT_OF_RANGE: &str = " out of range for slice of length ";
        if let Some(start) = range.start {
            let fits = self.compare(Compare::Le, start, slice.len);
            require(self, fits, &["range start index ", OUT_OF_RANGE, ""], &[start, slice.len]);
        }
        let mut end = slice.len;
        if let Some(given) = range.end {
            let fits = self.compare(if range.closed { Compare::Lt } else { Compare::Le }, given, slice.len);
            require(self, fits, &["range end index ", OUT_OF_RANGE, ""], &[given, slice.len]);
            end = self.binary_int(Binary::Add, given, range.closed.into());
        }
        if let (Some(start), Some(_)) = (range.start, range.end) {
            let is_ordered = self.compare(Compare::Le, start, end);
            require(self, is_ordered, &["slice index starts at ", " but ends at ", ""], &[start, end]);
        }
        let start = range.start.unwrap_or_else(|| self.size(0));
        let len = self.sub(end, start);
        self.subslice(slice, start, len)
    }
}
