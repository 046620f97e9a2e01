//! Arrays of any type and rank.

use super::{
    Lowerer, Lowering, Statics, Stop,
    value::{Choice, Kind, Origin, Reference, Store, Val},
};
use crate::{
    descriptor::{Name, class_name, dotted, scalar},
    shape::{Elements, Holder, Length, Span},
};
use std::{collections::BTreeSet, rc::Rc};
use trefoil_ir::{Binary, Compare, FaultKind, Op, Scalar, Value};

/// The longest array of references whose elements may be cells.
const MAX_CELLS: i128 = 64;

/// More elements than any memory holds, but few enough that their bytes can be counted.
const TOO_MANY: i64 = 1 << 58;

/// An array. Its parts are `start`, `length`, `owner` and the storage.
#[derive(Clone)]
pub(super) struct Array {
    pub ty: Name,
    pub store: Store,
    /// The position of its first element in the storage, as a `u64`.
    pub start: Value,
    /// An `i32`.
    pub length: Value,
    /// An `i32` that tells storages apart: a pool's position, or a negative number.
    pub owner: Value,
    pub storage: Vec<Value>,
    pub origins: BTreeSet<Origin>,
}

impl Array {
    pub fn of(choice: &Choice) -> Option<Self> {
        let Kind::Array(ty, store) = &*choice.kind else { return None };
        let parts: Vec<Value> = choice.parts.iter().map(Val::leaf).collect();
        let (ty, store, origins) = (ty.clone(), store.clone(), choice.origins.clone());
        Some(Self {
            ty,
            store,
            start: parts[0],
            length: parts[1],
            owner: parts[2],
            storage: parts[3..].into(),
            origins,
        })
    }

    pub fn component(&self) -> &str {
        &self.ty[1..]
    }

    /// A row that lies in the storage after this array's own part of it.
    fn row(&self, store: &Store, [start, length]: [Value; 2]) -> Self {
        let (ty, storage) = (self.component().into(), self.storage[1..].into());
        Self { ty, store: store.clone(), start, length, storage, ..self.clone() }
    }
}

impl Lowerer<'_, '_> {
    pub(super) fn array_value(&mut self, array: Array) -> Val {
        let choice = self.array_choice(array);
        self.surely(choice)
    }

    pub(super) fn array_choice(&mut self, array: Array) -> Choice {
        let parts = [array.start, array.length, array.owner].into_iter().chain(array.storage).map(Val::Leaf);
        self.choice(Kind::Array(array.ty, array.store), parts.collect(), array.origins)
    }

    /// Lets messages about races call an array by a variable's name.
    pub(super) fn name_array(&mut self, val: &Val, name: &Name) {
        if let (Some(Kind::Array(_, Store::Numbers | Store::Rows(_))), Val::Reference(reference)) =
            (val.kind(), val)
            && let Some(&Val::Leaf(data)) = reference.choices[0].parts.last()
        {
            self.b.set_name(data, name.clone());
        }
    }

    /// An array of the shape.
    pub(super) fn pooled(
        &mut self,
        pool: usize,
        start: Option<Value>,
        length: Result<Value, Length>,
    ) -> Array {
        let (mut storage, mut depth, mut bottom) = (Vec::new(), 0, pool);
        let store = loop {
            match &self.job.shape.pools[bottom].elements {
                &Elements::Rows { pool, width } => {
                    storage.push(self.inputs[width]);
                    (depth, bottom) = (depth + 1, pool);
                }
                &Elements::Numbers(data) => {
                    storage.push(self.inputs[data]);
                    break Store::Numbers;
                }
                Elements::Table { layout, columns } => {
                    storage.extend(&self.inputs[*columns..][..layout.columns(self.needs.identities).len()]);
                    break Store::Table(Rc::new(layout.clone()));
                }
            }
        };
        let length = length.unwrap_or_else(|length| match length {
            Length::Fixed(length) => self.b.literal(length),
            Length::Input(input) => self.inputs[input],
            Length::OfPool => {
                let length = self.b.op(Op::Len, &storage[..1]);
                self.compute([length], |[length]| length.min(i64::from(i32::MAX)).cast(Scalar::I32))
            }
        });
        Array {
            ty: self.job.shape.pools[pool].ty.clone(),
            store: (0..depth).fold(store, |store, _| Store::Rows(Box::new(store))),
            start: start.unwrap_or_else(|| self.b.literal(0u64)),
            length,
            owner: self.b.literal(bottom as i32),
            storage,
            origins: [Origin::Pool(bottom)].into(),
        }
    }

    /// Lowers something for the array that a reference is. An instruction gives the type of its elements.
    pub(super) fn for_arrays(
        &mut self,
        reference: &Reference,
        elements: Option<Option<Scalar>>,
        mut lower: impl FnMut(&mut Self, &Array) -> Lowering<Option<Val>>,
    ) -> Lowering<Option<Val>> {
        let reference = self.non_null(reference)?;
        let as_bytecode = |array: &Array| {
            scalar(array.component()).map(|ty| if ty == Scalar::Bool { Scalar::I8 } else { ty })
        };
        self.for_choices(&reference, |this, choice| match Array::of(choice) {
            Some(array) if elements.is_none_or(|ty| ty == as_bytecode(&array)) => lower(this, &array),
            _ => this.cannot_use(choice),
        })
    }

    pub(super) fn new_array(&mut self, ty: &Name, lengths: &[Value]) -> Lowering<Array> {
        for &length in lengths {
            let is_natural = self.compare_int(Compare::Ge, length, 0);
            self.check(FaultKind::Index, is_natural, "NegativeArraySizeException", &["", ""], &[length])?;
        }
        let count = self.cast(Scalar::U64, lengths[0]);
        let is_small = self.b.int_constant(count).filter(|&count| lengths.len() == 1 && count <= MAX_CELLS);
        let (store, storage) = match is_small.filter(|_| self.holds_arrays(ty)) {
            Some(count) => {
                let (first, null) = (self.homes.next(), self.plain(Kind::Null));
                (0..count).for_each(|at| _ = self.new_cell(format!("element {at}").into(), null.clone()));
                (Store::Cells(first, count as usize), Vec::new())
            }
            None => self.allocate(ty, count, &lengths[1..])?,
        };
        Ok(self.made(ty, store, lengths[0], storage))
    }

    /// A new array that is all of this storage.
    pub(super) fn made(&mut self, ty: &Name, store: Store, length: Value, storage: Vec<Value>) -> Array {
        self.arrays_made += 1;
        let origins = [if self.open_loops > 0 { Origin::MadeInLoop } else { Origin::MadeOnce }].into();
        let (start, owner) = (self.b.literal(0u64), self.b.literal(-self.arrays_made));
        Array { ty: ty.clone(), store, start, length, owner, storage, origins }
    }

    /// Storage for `count` elements of arrays of this type, whose rows have these lengths.
    fn allocate(&mut self, ty: &str, count: Value, lengths: &[Value]) -> Lowering<(Store, Vec<Value>)> {
        let Some((&width, lengths)) = lengths.split_first() else {
            return Ok(match scalar(&ty[1..]) {
                Some(element) => (Store::Numbers, vec![self.b.op(Op::Alloc(element), &[count])]),
                None => {
                    let layout = self.layout_for(ty)?;
                    let columns = layout.columns(self.needs.identities).into_iter();
                    let columns = columns.map(|column| self.b.op(Op::Alloc(column), &[count])).collect();
                    (Store::Table(Rc::new(layout)), columns)
                }
            });
        };
        let total = self.compute([count, width], |[count, width]| {
            let width = width.cast(Scalar::U64);
            count.binary(Binary::MulHigh, width).eq(0).select(count * width, TOO_MANY).min(TOO_MANY)
        });
        let (store, storage) = self.allocate(&ty[1..], total, lengths)?;
        if !self.needs.stored.contains_key(&Holder::Elements(ty.into())) {
            return Ok((Store::Rows(Box::new(store)), [vec![width], storage].concat()));
        }
        let spans = self.b.op(Op::Alloc(Scalar::U64), &[count]);
        let fits = self.compare_int(Compare::Le, total, Span::MAX_POOL.into());
        self.require(fits, "an array whose rows are replaced has over 2^32 elements")?;
        self.each_index(count, true, |this, row| {
            let start = this.compute([row, width], |[row, width]| row * width.cast(Scalar::U64));
            let span = this.span(start, width);
            this.b.store(spans, row, span);
            Ok(())
        })?;
        Ok((Store::Spans(Box::new(store)), [vec![spans], storage].concat()))
    }

    /// A loop over `0..count`, whose body assigns no cell.
    pub(super) fn each_index(
        &mut self,
        count: Value,
        is_independent: bool,
        body: impl FnOnce(&mut Self, Value) -> Lowering,
    ) -> Lowering {
        let is_parallel = is_independent && self.parallel_depth == 0;
        let index = self.b.begin(&[self.b.ty(count)])[0];
        super::reached(body(self, index))?;
        let yields = Vec::from_iter((!is_parallel).then(|| self.b.literal(true)));
        let (region, zero) = (self.b.end(&yields), self.b.int(self.b.scalar(count), 0));
        self.b.push(if is_parallel { Op::Parallel(Vec::new()) } else { Op::For }, &[zero, count], &[region]);
        Ok(())
    }

    pub(super) fn span(&mut self, start: Value, length: Value) -> Value {
        self.compute([start, length], |[start, length]| {
            (start + 1) << i64::from(Span::LENGTH_BITS) | length.cast(Scalar::U64)
        })
    }

    /// The start and length in a [`Span`].
    pub(super) fn unspan(&mut self, span: Value) -> [Value; 2] {
        self.compute_all([span], |[span]| {
            [(span >> i64::from(Span::LENGTH_BITS)) - 1, (span & i64::from(i32::MAX)).cast(Scalar::I32)]
        })
    }

    fn check_index(&mut self, array: &Array, index: Value) -> Lowering {
        let [is_natural, is_below] =
            [self.compare_int(Compare::Ge, index, 0), self.compare(Compare::Lt, index, array.length)];
        let is_inside = self.binary(Binary::And, is_natural, is_below);
        let texts = ["Index ", " out of bounds for length ", ""];
        self.check(
            FaultKind::Index,
            is_inside,
            "ArrayIndexOutOfBoundsException",
            &texts,
            &[index, array.length],
        )
    }

    pub(super) fn position(&mut self, array: &Array, index: Value) -> Value {
        let index = self.cast(Scalar::U64, index);
        self.binary(Binary::Add, array.start, index)
    }

    pub(super) fn load_checked(&mut self, array: &Array, index: Value) -> Lowering<Val> {
        self.check_index(array, index)?;
        self.load_element(array, index)
    }

    pub(super) fn load_element(&mut self, array: &Array, index: Value) -> Lowering<Val> {
        let position = self.position(array, index);
        if !matches!(array.store, Store::Rows(_)) {
            self.reads.extend(&array.origins);
        }
        let row = match &array.store {
            Store::Numbers => {
                return Ok(Val::Leaf(self.b.load(
                    self.b.scalar(array.storage[0]),
                    array.storage[0],
                    position,
                )));
            }
            Store::Table(layout) => {
                let is_written = array.origins.iter().any(|origin| origin.is_made())
                    || self.needs.stored.contains_key(&Holder::Elements(array.ty.clone()));
                return self.gather(layout, &array.storage, position, is_written);
            }
            &Store::Cells(first, count) => {
                let cases = self.cell_cases(index, count);
                let val = self.first_of(cases, |this, at| this.cell(first.after(at)).map(Some))?;
                return Ok(val.expect("each case has a value"));
            }
            Store::Rows(store) => {
                let width = array.storage[0];
                let start =
                    self.compute([position, width], |[position, width]| position * width.cast(Scalar::U64));
                array.row(store, [start, width])
            }
            Store::Spans(store) => {
                let span = self.b.load(Scalar::U64, array.storage[0], position);
                array.row(store, self.unspan(span))
            }
        };
        Ok(self.array_value(row))
    }

    fn cell_cases(&mut self, index: Value, count: usize) -> Vec<(Value, usize)> {
        let cases: Vec<_> =
            (0..count).map(|at| (self.compare_int(Compare::Eq, index, at as i128), at)).collect();
        cases.into_iter().filter(|&(holds, _)| self.b.int_constant(holds) != Some(0)).collect()
    }

    pub(super) fn store_checked(&mut self, array: &Array, index: Value, val: &Val) -> Lowering {
        self.check_index(array, index)?;
        let val = self.storable(array, val)?;
        self.store_element(array, index, &val)
    }

    /// The value as an element of the array, or else an `ArrayStoreException`.
    pub(super) fn storable(&mut self, array: &Array, val: &Val) -> Lowering<Val> {
        self.may_keep(val)?;
        let val = self.typed(val.clone(), scalar(array.component()))?;
        let Val::Reference(reference) = &val else { return Ok(val) };
        self.restrict(reference, array.component(), |this, holds, ty| {
            this.check(FaultKind::Assertion, holds, "ArrayStoreException", &[&dotted(class_name(ty))], &[])
        })
    }

    pub(super) fn store_element(&mut self, array: &Array, index: Value, val: &Val) -> Lowering {
        let position = self.position(array, index);
        self.writes.extend(&array.origins);
        let holder = Holder::Elements(array.ty.clone());
        match &array.store {
            Store::Numbers => self.b.store(array.storage[0], position, val.leaf()),
            &Store::Cells(first, count) => {
                let cases = self.cell_cases(index, count);
                self.first_of(cases, |this, at| {
                    this.set_cell(first.after(at), val.clone());
                    Ok(None)
                })?;
            }
            Store::Rows(_)
                if self.job.statics == Statics::Computed
                    && array.origins.iter().any(|origin| !origin.is_made()) =>
            {
                return self.refuse(
                    "this replaces a row of an argument, which is one block of memory here",
                    "copy the elements, or call it from Java",
                );
            }
            Store::Rows(_) => {
                self.needs.stored.entry(holder).or_default();
                return Err(Stop::Again);
            }
            Store::Spans(_) => {
                let reference = self.as_reference(val)?;
                let own_row =
                    |row: &Array| row.storage == array.storage[1..] && *row.ty == *array.component();
                let Some(row) = Array::of(&reference.choices[0])
                    .filter(|row| reference.choices.len() == 1 && own_row(row))
                else {
                    return self.refuse(
                        "this replaces a row of a new array of several dimensions by something other than its rows",
                        "copy the elements, as with `System.arraycopy`",
                    );
                };
                let span = self.span(row.start, row.length);
                self.b.store(array.storage[0], position, span);
            }
            Store::Table(layout) => {
                let is_outside = array.origins.iter().any(|origin| !origin.is_made());
                self.announce(holder, val, is_outside)?;
                self.scatter(layout, &array.storage, position, val)?;
            }
        }
        Ok(())
    }
}
