//! Values in arrays: parameters, vectors, local arrays and tables.

use crate::{
    Shape, Type,
    lowerer::{Flow, Lowerer},
    syntax::{Access, Data},
    val::{Address, Group, Place, Slice, Val},
};
use std::sync::Arc;
use trefoil_ir::{Binary, Constant, Definition, Op, Scalar, Table, Value};

/// The most elements that are copied or filled in order, without asking the device to share the work.
const SHORT: i128 = 1024;

impl Lowerer {
    pub fn start_of(&mut self, array: Value) -> Address {
        Address { array, offset: self.size(0) }
    }

    /// Zeros for `len` values of a type.
    pub fn allocate(&mut self, ty: &Type, len: Value) -> Address {
        let units = self.binary_int(Binary::Mul, len, ty.units().into());
        let array = self.b.op(Op::Alloc(ty.unit), &[units]);
        self.start_of(array)
    }

    pub fn allocate_one(&mut self, ty: &Type) -> Address {
        let one = self.size(1);
        self.allocate(ty, one)
    }

    /// A table, which stands in the function's body so that all regions see it.
    pub fn table(&mut self, element: Scalar, bytes: Vec<u8>) -> Address {
        let Self { tables, b, .. } = self;
        let entry = tables.entry(Arc::new(Table { element, bytes }));
        let array = *entry.or_insert_with_key(|table| b.at_depth(0, |b| b.op(Op::Table(table.clone()), &[])));
        self.start_of(array)
    }

    /// Where a constant lives.
    pub fn constant(&mut self, data: &Data) -> Place {
        match *data {
            Data::Value(ty, ref bytes) if ty.is_bulky() => {
                Place::Stored(self.table(ty.unit, bytes.clone()), ty)
            }
            Data::Value(ty, ref bytes) => Place::Value(assemble(ty, 0, &mut |scalar, offset| {
                let bytes = &bytes[offset..][..scalar.bytes() as usize];
                let bits = bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte));
                self.b.literal(Constant::from_bits(scalar, bits))
            })),
            Data::Slice(element, len, ref bytes) => {
                let address = self.table(element.unit, bytes.clone());
                Place::Slice(Slice { address, len: self.size(len), element, whole: None })
            }
            Data::List(ref items) => {
                Place::Group(Group::Array(None), items.iter().map(|item| self.constant(item)).collect())
            }
            Data::Reference(ref data) => Place::Value(Val::reference(Access::Shared, self.constant(data))),
        }
    }

    /// A table that holds `val`, if all of it is constant.
    pub fn tabulate(&mut self, ty: &Type, val: &Val) -> Option<Address> {
        let mut scalars = Vec::new();
        self.flatten(ty, Some(val), &mut scalars)?;
        let constants: Option<Vec<_>> = scalars.iter().map(|&scalar| self.b.constant(scalar)).collect();
        let mut constants = constants?.into_iter();
        let mut bytes = vec![0; ty.size];
        ty.each_scalar(0, &mut |scalar, offset| {
            let (bits, size) = (constants.next().map_or(0, Constant::bits), scalar.bytes() as usize);
            bytes[offset..][..size].copy_from_slice(&bits.to_le_bytes()[..size]);
        });
        Some(self.table(ty.unit, bytes))
    }

    /// Memory that holds `val`, for reading.
    pub fn spill(&mut self, ty: &'static Type, val: Val) -> Flow<Address> {
        if let Some(table) = self.tabulate(ty, &val) {
            return Ok(table);
        }
        let address = self.allocate_one(ty);
        self.store(address, ty, val)?;
        Ok(address)
    }

    /// The address of something of the type `unit`, `bytes` into a value of the type `outer`.
    pub fn inside(&mut self, address: Address, outer: &Type, bytes: usize, unit: Scalar) -> Address {
        let scaled = self.binary_int(Binary::Mul, address.offset, (outer.unit.bytes() / unit.bytes()).into());
        Address {
            offset: self.binary_int(Binary::Add, scaled, (bytes as u64 / unit.bytes()).into()),
            ..address
        }
    }

    /// The address of the element at `index`, which is not checked.
    pub fn element_address(&mut self, slice: Slice, index: Value) -> Address {
        let units = self.binary_int(Binary::Mul, index, slice.element.units().into());
        Address { offset: self.add(slice.address.offset, units), ..slice.address }
    }

    /// The elements of an array in memory.
    pub fn elements(&mut self, address: Address, ty: &'static Type) -> Slice {
        let Shape::Array(element, len) = ty.shape else { unreachable!("only arrays have elements") };
        Slice { address, len: self.size(len), element, whole: Some(ty) }
    }

    /// The address and the type of a field, or of an option's payload.
    pub fn part(&mut self, address: Address, ty: &Type, position: usize) -> (Address, &'static Type) {
        let (part, bytes) = match ty.shape {
            Shape::Record(_, fields) => (fields[position].ty, ty.offset(position)),
            Shape::Array(element, _) => (element, position * element.size),
            Shape::Option(payload) => (payload, payload.align()),
            Shape::Scalar | Shape::Enum(_) => unreachable!("scalars have no parts"),
        };
        (self.inside(address, ty, bytes, part.unit), part)
    }

    pub fn load_scalar(&mut self, address: Address, outer: &Type, bytes: usize, scalar: Scalar) -> Value {
        let Address { array, offset } = self.inside(address, outer, bytes, scalar);
        self.b.load(scalar, array, offset)
    }

    fn store_scalar(&mut self, address: Address, outer: &Type, bytes: usize, value: Value) {
        let Address { array, offset } = self.inside(address, outer, bytes, self.b.scalar(value));
        self.b.store(array, offset, value);
    }

    pub fn load(&mut self, address: Address, ty: &'static Type) -> Flow {
        let mut load_part = |position| {
            let (address, part) = self.part(address, ty, position);
            self.load(address, part)
        };
        Ok(match ty.shape {
            Shape::Record(_, fields) if ty.is_bulky() => {
                Val::Group(Group::of_record(ty), (0..fields.len()).map(load_part).collect::<Flow<_>>()?)
            }
            Shape::Option(_) if ty.is_bulky() => {
                let payload = load_part(0)?;
                Val::option(self.load_scalar(address, ty, 0, Scalar::Bool), payload)
            }
            _ if ty.is_bulky() && self.is_read_only(address.array) => {
                Val::Bulk { address, ty, unique: false }
            }
            _ if ty.is_bulky() => {
                let copy = self.allocate_one(ty);
                self.store(copy, ty, Val::Bulk { address, ty, unique: false })?;
                Val::Bulk { address: copy, ty, unique: true }
            }
            _ => assemble(ty, 0, &mut |scalar, bytes| self.load_scalar(address, ty, bytes, scalar)),
        })
    }

    pub fn store(&mut self, address: Address, ty: &'static Type, val: Val) -> Flow<()> {
        let parts = match self.referent(val)? {
            Val::Scalar(value) | Val::Enum(_, value) => {
                self.store_scalar(address, ty, 0, value);
                return Ok(());
            }
            Val::Bulk { address: source, .. } => {
                let [to, from] = [address, source].map(|address| self.elements(address, ty));
                return self.copy(to, from);
            }
            Val::Option(is_some, payload) => {
                self.store_scalar(address, ty, 0, is_some);
                payload.as_deref().cloned().into_iter().collect()
            }
            Val::Group(_, parts) => parts,
            _ => return self.unexpected(),
        };
        parts.iter().enumerate().try_for_each(|(position, val)| {
            let (address, part) = self.part(address, ty, position);
            self.store(address, part, val.clone())
        })
    }

    /// Copies between slices of one length that do not overlap.
    pub fn copy(&mut self, to: Slice, from: Slice) -> Flow<()> {
        self.overwrite(to, |this, index| {
            let address = this.element_address(from, index);
            match from.element.shape {
                // The store follows at once, so it needs no copy in between.
                Shape::Array(..) if from.element.is_bulky() => {
                    Ok(Val::Bulk { address, ty: from.element, unique: false })
                }
                _ => this.load(address, from.element),
            }
        })
    }

    /// Fills new memory, which holds zeros.
    pub fn initialize(&mut self, slice: Slice, val: Val) -> Flow<()> {
        let mut scalars = Vec::new();
        let is_zero = self.flatten(slice.element, Some(&val), &mut scalars).is_some()
            && scalars
                .iter()
                .all(|&scalar| self.b.constant(scalar).is_some_and(|constant| constant.bits() == 0));
        if is_zero { Ok(()) } else { self.overwrite(slice, |_, _| Ok(val.clone())) }
    }

    /// Stores in each element what `source` makes of its index, in any order.
    pub fn overwrite(&mut self, slice: Slice, mut source: impl FnMut(&mut Self, Value) -> Flow) -> Flow<()> {
        let is_short = self.b.int_constant(slice.len).is_some_and(|len| len <= SHORT);
        let bounds = [self.size(0), slice.len];
        self.counted_loop(bounds, !is_short && self.parallel_loops == 0, |this, index| {
            let (val, address) = (source(this, index)?, this.element_address(slice, index));
            this.store(address, slice.element, val)
        })
    }

    /// Appends a value's scalars, in the order of [`Type::each_scalar`]. A missing value gives zeros.
    /// Fails if some of it is in memory.
    pub fn flatten(&mut self, ty: &Type, val: Option<&Val>, scalars: &mut Vec<Value>) -> Option<()> {
        match (val, ty.shape) {
            (None, _) => ty.each_scalar(0, &mut |scalar, _| scalars.push(self.b.int(scalar, 0))),
            (Some(&(Val::Scalar(value) | Val::Enum(_, value))), _) => scalars.push(value),
            (Some(Val::Option(is_some, payload)), Shape::Option(inner)) => {
                scalars.push(*is_some);
                self.flatten(inner, payload.as_deref(), scalars)?;
            }
            (Some(Val::Group(_, parts)), Shape::Record(_, fields)) => {
                parts
                    .iter()
                    .zip(fields)
                    .try_for_each(|(part, field)| self.flatten(field.ty, Some(part), scalars))?;
            }
            (Some(Val::Group(_, parts)), Shape::Array(element, _)) => {
                parts.iter().try_for_each(|part| self.flatten(element, Some(part), scalars))?;
            }
            _ => return None,
        }
        Some(())
    }

    fn is_read_only(&self, array: Value) -> bool {
        match self.b[array].definition {
            Definition::Param(region, position) => region == self.b.body && !self.b.mutable[position],
            _ => matches!(self.b.expression(array), Some((Op::Table(_), _))),
        }
    }
}

/// A value that is not bulky, from what `scalar` gives for each type and offset.
pub fn assemble(ty: &'static Type, offset: usize, scalar: &mut impl FnMut(Scalar, usize) -> Value) -> Val {
    match ty.shape {
        Shape::Scalar => Val::Scalar(scalar(ty.unit, offset)),
        Shape::Enum(_) => Val::Enum(ty, scalar(ty.unit, offset)),
        Shape::Record(_, fields) => {
            let parts = fields
                .iter()
                .enumerate()
                .map(|(at, field)| assemble(field.ty, offset + ty.offset(at), scalar));
            Val::Group(Group::of_record(ty), parts.collect())
        }
        Shape::Array(element, len) => {
            let parts = (0..len).map(|index| assemble(element, offset + index * element.size, scalar));
            Val::Group(Group::Array(Some(ty)), parts.collect())
        }
        Shape::Option(payload) => {
            Val::option(scalar(Scalar::Bool, offset), assemble(payload, offset + payload.align(), scalar))
        }
    }
}
