//! The methods of slices, arrays and vectors.

use super::{Iter, Request};
use crate::{
    Shape, Type,
    compare::Basis,
    lowerer::{Flow, Lowerer, reached},
    sequence::{Range, Sequence},
    syntax::Access,
    val::{Place, Slice, Val},
};
use trefoil_ir::{Binary, Compare, FaultKind, Value};

impl Lowerer {
    pub(super) fn slice_method(&mut self, place: &Place, request: Request) -> Flow<Option<Val>> {
        let access = if request.name.contains("_mut") { Access::Mutable } else { Access::Shared };
        let sequence = self.sequence(place)?;
        let len = self.len(&sequence);
        let name = request.name.replace("_mut", "");
        Ok(Some(match (name.as_str(), request.args) {
            ("len", []) => len.into(),
            ("is_empty", []) => self.compare_int(Compare::Eq, len, 0).into(),
            ("as_slice", []) => Val::slice(access, Slice { whole: None, ..self.slice(place)? }),
            ("to_vec", []) => self.copy_to_vector(place)?,
            ("iter", []) => Val::Iter(self.each_element(sequence, Some(access))),
            ("chunks" | "chunks_exact" | "windows", [_]) => {
                let (slice, [size]) = (self.slice(place)?, self.numbers(request)?);
                Val::Iter(self.pieces(&name, slice, size, access))
            }
            ("get", [index]) => self.get(place, index.clone(), access)?,
            ("first" | "last", []) => {
                let index = if name == "first" { self.size(0) } else { self.binary_int(Binary::Sub, len, 1) };
                self.get(place, index.into(), access)?
            }
            ("split_first" | "split_last", []) => {
                let (slice, zero, one) = (self.slice(place)?, self.size(0), self.size(1));
                let others = self.sub(len, one);
                let [index, start] = if name == "split_first" { [zero, one] } else { [others, zero] };
                let single = Val::reference(access, self.element(&Sequence::Memory(slice), index)?);
                let parts = Val::tuple([single, Val::slice(access, self.subslice(slice, start, others))]);
                Val::option(self.compare_int(Compare::Ne, len, 0), parts)
            }
            ("split_at", [_]) => {
                let (slice, [middle]) = (self.slice(place)?, self.numbers(request)?);
                let (fits, zero, rest) =
                    (self.compare(Compare::Le, middle, len), self.size(0), self.sub(len, middle));
                self.check(FaultKind::Index, fits, &["mid > len"], &[]);
                Val::tuple(
                    [[zero, middle], [middle, rest]]
                        .map(|[start, len]| Val::slice(access, self.subslice(slice, start, len))),
                )
            }
            ("contains", [wanted]) => {
                let items = self.each_element(sequence, Some(access));
                let is_wanted = |this: &mut Self, item| {
                    this.compare_structures(Basis::PartialEq, Compare::Eq, item, wanted.clone())
                };
                self.any(&items, is_wanted)?.into()
            }
            ("map", [f]) => self.tabulated(request.result, self.b.int_constant(len), |this, index| {
                let element = this.element(&sequence, index).and_then(|element| this.read(&element))?;
                this.apply(f, vec![element])
            })?,
            _ => return self.slice_update(place, &sequence, request).map(|found| found.then(Val::unit)),
        }))
    }

    /// The methods that change elements. Says whether the request is one of them.
    fn slice_update(&mut self, place: &Place, sequence: &Sequence, request: Request) -> Flow<bool> {
        match (request.name, request.args) {
            ("swap", [_, _]) => {
                let [i, j] = self.numbers(request)?;
                let (a, b) = (self.checked_element(sequence, i)?, self.checked_element(sequence, j)?);
                self.swap(&a, &b)?;
            }
            ("fill", [val]) => {
                self.slice(place).and_then(|slice| self.overwrite(slice, |_, _| Ok(val.clone())))?
            }
            ("copy_from_slice" | "clone_from_slice", [source]) => {
                let (to, from) = (self.slice(place)?, self.slice(&Place::Value(source.clone()))?);
                let matches = self.compare(Compare::Eq, to.len, from.len);
                let texts = [
                    "copy_from_slice: source slice length (",
                    ") does not match destination slice length (",
                    ")",
                ];
                match request.name {
                    "copy_from_slice" => self.check(FaultKind::Index, matches, &texts, &[from.len, to.len]),
                    _ => self.assert(matches, "destination and source slices have different lengths"),
                }
                self.copy(to, from)?;
            }
            ("copy_within", [source, start]) => {
                let Some(source) = Range::of(source) else { return self.unexpected() };
                let (slice, start) = (self.slice(place)?, self.scalar(start.clone())?);
                self.copy_within(slice, source, start)?;
            }
            ("reverse", []) => {
                let len = self.len(sequence);
                let (bounds, last) = (
                    [self.size(0), self.binary_int(Binary::Div, len, 2)],
                    self.binary_int(Binary::Sub, len, 1),
                );
                self.counted_loop(bounds, false, |this, index| {
                    let mirror = this.sub(last, index);
                    let (a, b) = (this.element(sequence, index)?, this.element(sequence, mirror)?);
                    this.swap(&a, &b).map(drop)
                })?;
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn copy_within(&mut self, slice: Slice, source: Range, start: Value) -> Flow<()> {
        let from = self.slice_range(slice, source, |this, condition, texts, values| {
            this.check(FaultKind::Index, condition, texts, values);
        });
        let (zero, room) = (self.size(0), self.sub(slice.len, from.len));
        let fits = self.compare(Compare::Le, start, room);
        self.check(FaultKind::Index, fits, &["dest is out of bounds"], &[]);
        let to = self.subslice(slice, start, from.len);
        // Where the two overlap, each element must be read before it is overwritten.
        let ascends = self.compare(Compare::Le, start, source.start.unwrap_or(zero));
        let last = self.binary_int(Binary::Sub, from.len, 1);
        self.counted_loop([zero, from.len], false, |this, step| {
            let mirror = this.sub(last, step);
            let index = this.select(ascends, step, mirror);
            let [from, to] = [from, to].map(|part| this.element(&Sequence::Memory(part), index));
            let val = this.read(&from?)?;
            this.write(&to?, val)
        })
    }

    fn get(&mut self, place: &Place, index: Val, access: Access) -> Flow {
        if let Some(range) = Range::of(&index) {
            let (slice, mut exists) = (self.slice(place)?, self.b.literal(true));
            let part =
                self.slice_range(slice, range, |this, condition, _, _| exists = this.and(exists, condition));
            return Ok(Val::option(exists, Val::slice(access, part)));
        }
        let (sequence, index) = (self.sequence(place)?, self.scalar(index)?);
        let len = self.len(&sequence);
        let element = reached(self.element(&sequence, index))?;
        Ok(Val::Option(
            self.compare(Compare::Lt, index, len),
            element.map(|element| Val::reference(access, element).into()),
        ))
    }

    pub fn copy_to_vector(&mut self, place: &Place) -> Flow {
        let source = self.slice(place)?;
        let vector = self.vector(source.element, source.len)?;
        self.copy(vector, source)?;
        Ok(Val::slice(Access::Owned, vector))
    }

    /// `chunks`, `chunks_exact` or `windows`.
    fn pieces(&mut self, name: &str, slice: Slice, size: Value, access: Access) -> Iter {
        let has_size = self.compare_int(Compare::Ne, size, 0);
        self.assert(
            has_size,
            if name == "windows" { "window size must be non-zero" } else { "chunk size must be non-zero" },
        );
        let (count, step) = match name {
            "chunks" => (self.div_ceil(slice.len, size), size),
            "chunks_exact" => (self.binary(Binary::Div, slice.len, size), size),
            _ => {
                let overlap = self.binary_int(Binary::Sub, size, 1);
                (self.excess(slice.len, overlap), self.size(1))
            }
        };
        let may_be_short = name == "chunks";
        self.counted(count, move |this, index| {
            let (start, mut len) = (this.mul(index, step), size);
            if may_be_short {
                let rest = this.sub(slice.len, start);
                len = this.binary(Binary::Min, size, rest);
            }
            Ok(Val::slice(access, this.subslice(slice, start, len)))
        })
    }

    /// An array of what `make` gives for each index in turn. Without a type, it needs a length.
    pub(super) fn tabulated(
        &mut self,
        ty: Option<&'static Type>,
        len: Option<i128>,
        mut make: impl FnMut(&mut Self, Value) -> Flow,
    ) -> Flow {
        let len = match (ty, len) {
            (Some(ty), _) if ty.is_bulky() => {
                let address = self.allocate_one(ty);
                let slice = self.elements(address, ty);
                let bounds = [self.size(0), slice.len];
                self.counted_loop(bounds, false, |this, index| {
                    let (val, element) = (make(this, index)?, this.element_address(slice, index));
                    this.store(element, slice.element, val)
                })?;
                return Ok(Val::Bulk { address, ty, unique: true });
            }
            (Some(&Type { shape: Shape::Array(_, len), .. }), _) => len,
            (_, Some(len)) => len as usize,
            _ => {
                return self
                    .refuse("`from_fn` for an array of references", "list the elements, or `map` an array");
            }
        };
        let elements = (0..len).map(|index| {
            let index = self.size(index);
            make(self, index)
        });
        let elements = elements.collect::<Flow<_>>()?;
        self.array(ty, elements)
    }
}
