//! The methods that fill and copy arrays. Outside parallel loops they are parallel loops themselves.

use crate::{
    class::Member,
    descriptor::{Primitive, scalar, spelled},
    lower::{
        Lowerer, Lowering, Stop,
        arrays::Array,
        value::{Reference, Store, Val},
    },
    shape::Holder,
};
use trefoil_ir::{Binary, Compare, FaultKind, Op, Scalar, Value};

const OUT_OF_BOUNDS: &str = "ArrayIndexOutOfBoundsException";

impl Lowerer<'_, '_> {
    pub(super) fn bulk_method(&mut self, method: &Member, arguments: &[Val]) -> Lowering<Option<Val>> {
        use Val::{Leaf, Reference};
        let zero = self.b.literal(0i32);
        match (&*method.name, arguments) {
            (
                "arraycopy",
                &[Reference(ref source), Leaf(from), Reference(ref target), Leaf(to), Leaf(count)],
            ) => self.for_operand(source, |this, source| {
                this.for_operand(target, |this, target| {
                    this.copy_checked([source, target], [from, to], count).map(|()| None)
                })
            }),
            ("fill", [Reference(array), val]) => {
                self.for_operand(array, |this, array| this.fill(array, zero, array.length, val))
            }
            ("fill", &[Reference(ref array), Leaf(from), Leaf(to), ref val]) => {
                self.for_operand(array, |this, array| {
                    let [is_ordered, starts_inside, ends_inside] = this
                        .compute_all([from, to, array.length], |[from, to, length]| {
                            [from.le(to), from.ge(0), to.le(length)]
                        });
                    this.check(
                        FaultKind::Index,
                        is_ordered,
                        "IllegalArgumentException",
                        &["fromIndex(", ") > toIndex(", ")"],
                        &[from, to],
                    )?;
                    for (holds, index) in [(starts_inside, from), (ends_inside, to)] {
                        this.check(
                            FaultKind::Index,
                            holds,
                            OUT_OF_BOUNDS,
                            &["Array index out of range: ", ""],
                            &[index],
                        )?;
                    }
                    let count = this.binary(Binary::Sub, to, from);
                    this.fill(array, from, count, val)
                })
            }
            ("copyOf", &[Reference(ref array), Leaf(length)]) => {
                self.for_operand(array, |this, array| this.copy_of(array, zero, length))
            }
            ("copyOfRange", &[Reference(ref array), Leaf(from), Leaf(to)]) => {
                self.for_operand(array, |this, array| {
                    let length = this.binary(Binary::Sub, to, from);
                    let is_ordered = this.compare_int(Compare::Ge, length, 0);
                    this.check(
                        FaultKind::Index,
                        is_ordered,
                        "IllegalArgumentException",
                        &["", " > ", ""],
                        &[from, to],
                    )?;
                    this.copy_of(array, from, length)
                })
            }
            _ => self.unsupported_call(method),
        }
    }

    fn for_operand(
        &mut self,
        array: &Reference,
        lower: impl FnMut(&mut Self, &Array) -> Lowering<Option<Val>>,
    ) -> Lowering<Option<Val>> {
        let array = self.non_null_saying(array, None)?;
        self.for_arrays(&array, None, lower)
    }

    /// Does something for each offset in `0..count`. Cells are assigned one by one, in straight code.
    fn each_offset(
        &mut self,
        target: &Array,
        count: Value,
        is_independent: bool,
        body: impl Fn(&mut Self, Value) -> Lowering,
    ) -> Lowering {
        match (&target.store, self.b.int_constant(count)) {
            (Store::Cells(..), Some(count)) => (0..count).try_for_each(|offset| {
                let offset = self.b.int(Scalar::I32, offset);
                body(self, offset)
            }),
            (Store::Cells(..), None) => {
                self.refuse("this writes a varying part of a small array of arrays", "write a loop")
            }
            _ => self.each_index(count, is_independent, body),
        }
    }

    fn fill(&mut self, array: &Array, from: Value, count: Value, val: &Val) -> Lowering<Option<Val>> {
        self.each_offset(array, count, true, |this, offset| {
            let (val, index) = (this.storable(array, val)?, this.binary(Binary::Add, from, offset));
            this.store_element(array, index, &val)
        })?;
        Ok(None)
    }

    fn copy_of(&mut self, source: &Array, from: Value, length: Value) -> Lowering<Option<Val>> {
        let (target, zero) = (self.new_array(&source.ty, &[length])?, self.b.literal(0i32));
        let count =
            self.compute([source.length, from, length], |[all, from, length]| (all - from).min(length));
        self.copy_checked([source, &target], [from, zero], count)?;
        Ok(Some(self.array_value(target)))
    }

    /// `System.arraycopy`
    fn copy_checked(&mut self, arrays: [&Array; 2], starts: [Value; 2], count: Value) -> Lowering {
        let [source_name, target_name] =
            arrays.map(|array| Primitive::of(array.component()).map_or("object array", |own| own.keyword));
        if source_name != target_name {
            let message =
                format!("arraycopy: type mismatch: can not copy {source_name}[] into {target_name}[]");
            let never = self.b.literal(false);
            self.check(FaultKind::Assertion, never, "ArrayStoreException", &[&message], &[])?;
        }
        let middle = format!(" out of bounds for {source_name}[");
        let sides = || ["source", "destination"].into_iter().zip(arrays.into_iter().zip(starts));
        for (side, (array, start)) in sides() {
            let holds = self.compare_int(Compare::Ge, start, 0);
            self.check(
                FaultKind::Index,
                holds,
                OUT_OF_BOUNDS,
                &[&format!("arraycopy: {side} index "), &middle, "]"],
                &[start, array.length],
            )?;
        }
        let is_natural = self.compare_int(Compare::Ge, count, 0);
        self.check(
            FaultKind::Index,
            is_natural,
            OUT_OF_BOUNDS,
            &["arraycopy: length ", " is negative"],
            &[count],
        )?;
        for (side, (array, start)) in sides() {
            let [end, holds] = self.compute_all([start, count, array.length], |numbers| {
                let [start, count, length] = numbers.map(|number| number.cast(Scalar::I64));
                [start + count, (start + count).le(length)]
            });
            self.check(
                FaultKind::Index,
                holds,
                OUT_OF_BOUNDS,
                &[&format!("arraycopy: last {side} index "), &middle, "]"],
                &[end, array.length],
            )?;
        }

        let ([source, target], [from, to]) = (arrays, starts);
        let owners = arrays.map(|array| self.b.int_constant(array.owner));
        let are_apart =
            source.origins.is_disjoint(&target.origins) || matches!(owners, [Some(a), Some(b)] if a != b);
        // Within one array, a copy to the right starts at the end.
        let is_backwards =
            if are_apart { self.b.literal(false) } else { self.compare(Compare::Lt, from, to) };
        let can_fail = scalar(source.component()).is_none() && source.ty != target.ty;
        self.each_offset(target, count, are_apart && !can_fail, |this, offset| {
            let [from, to] = this.compute_all(
                [from, to, offset, count, is_backwards],
                |[from, to, offset, count, is_backwards]| {
                    let offset = is_backwards.select(count - 1 - offset, offset);
                    [from + offset, to + offset]
                },
            );
            let val = this.load_element(source, from)?;
            let val = this.storable(target, &val)?;
            this.store_element(target, to, &val)
        })
    }

    pub(super) fn clone_array(&mut self, array: &Array) -> Lowering<Val> {
        match array.store {
            Store::Numbers | Store::Table(_) => {
                let count = self.cast(Scalar::U64, array.length);
                let columns: Vec<Value> = array
                    .storage
                    .iter()
                    .map(|&column| self.b.op(Op::Alloc(self.b.scalar(column)), &[count]))
                    .collect();
                self.reads.extend(&array.origins);
                self.each_index(count, true, |this, index| {
                    let position = this.position(array, index);
                    for (&from, &to) in array.storage.iter().zip(&columns) {
                        let value = this.b.load(this.b.scalar(from), from, position);
                        this.b.store(to, index, value);
                    }
                    Ok(())
                })?;
                let copy = self.made(&array.ty, array.store.clone(), array.length, columns);
                Ok(self.array_value(copy))
            }
            Store::Cells(..) => {
                let zero = self.b.literal(0i32);
                Ok(self.copy_of(array, zero, array.length)?.expect("it has a value"))
            }
            Store::Rows(_) if array.origins.iter().all(|origin| !origin.is_made()) => {
                self.needs.stored.entry(Holder::Elements(array.ty.clone())).or_default();
                Err(Stop::Again)
            }
            _ => self.refuse(
                format!("this clones a new `{}`, which shares its rows", spelled(&array.ty)),
                "copy the elements",
            ),
        }
    }
}
