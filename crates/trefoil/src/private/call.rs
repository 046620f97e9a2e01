//! One call of a kernel: its arguments on the way in, and its result on the way out.
//!
//! Numbers, buffers and slices that devices can use in place need no allocation.
#![allow(unsafe_code, missing_docs, clippy::new_without_default)]

use super::ChannelEnd;
use crate::{
    Buffer, BufferSlice, BufferSliceMut, Device, Element, Error, Result, Value,
    value::{Bytes, each_scalar, from_words, pack_slice, unpack_slice},
};
use smallvec::SmallVec;
use std::{any::Any, rc::Rc, sync::Arc};
use trefoil_ir::Constant;
use trefoil_runtime::{Argument, ArrayRef, Given, Program, Results};

pub struct Call<'a> {
    arguments: SmallVec<[Argument<'a>; 12]>,
    staged: Vec<Staged<'a>>,
    /// Each with the end, if that was moved into the call and so closes with it, however that ends.
    channels: Vec<(Given, Option<Box<dyn Any>>)>,
    error: Option<Error>,
}

/// A copy of host data, in the device's form.
struct Staged<'a> {
    /// Of the argument that it takes the place of.
    position: usize,
    /// Words, so that any scalar is aligned.
    words: Vec<u64>,
    size: usize,
    copy_back: Option<CopyBack<'a>>,
}

type CopyBack<'a> = Box<dyn FnOnce(&[u8]) + 'a>;

impl Staged<'_> {
    fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: the words hold at least `size` bytes, and any bytes are valid words.
        unsafe { std::slice::from_raw_parts_mut(self.words.as_mut_ptr().cast(), self.size) }
    }
}

impl<'a> Call<'a> {
    #[inline]
    pub fn new() -> Self {
        Self { arguments: SmallVec::new(), staged: Vec::new(), channels: Vec::new(), error: None }
    }

    #[inline]
    pub fn value<T: Value>(&mut self, value: T) {
        if T::TYPE.is_bulky() {
            return self.stage(&[value]);
        }
        each_scalar(&value, |scalar| self.arguments.push(Argument::Scalar(scalar)));
    }

    pub fn end<E: ChannelEnd>(&mut self, end: E) {
        self.channels.push((end.given(), Some(Box::new(end))));
    }

    pub fn lent_end<E: ChannelEnd>(&mut self, end: &'a E) {
        self.channels.push((end.given(), None));
    }

    #[inline]
    pub fn shared<T: Value>(&mut self, value: &'a T) {
        if T::TYPE.is_bulky() { self.slice(std::slice::from_ref(value)) } else { self.value(*value) }
    }

    #[inline]
    pub fn mutable<T: Value>(&mut self, value: &'a mut T) {
        self.slice_mut(std::slice::from_mut(value));
    }

    #[inline]
    pub fn slice<T: Value>(&mut self, elements: &'a (impl Elements<Element = T> + ?Sized)) {
        elements.pass(self);
    }

    #[inline]
    pub fn slice_mut<T: Value>(&mut self, elements: &'a mut (impl ElementsMut<Element = T> + ?Sized)) {
        elements.pass_mut(self);
    }

    #[inline]
    fn array(&mut self, array: ArrayRef<'a>) {
        self.arguments.push(Argument::Array(array));
    }

    #[inline]
    fn array_or_error(&mut self, array: Result<ArrayRef<'a>>) {
        match array {
            Ok(array) => self.array(array),
            Err(error) => self.error = Some(error),
        }
    }

    /// The bytes of numbers, which are never staged.
    pub(crate) fn destination(
        elements: &'a mut (impl ElementsMut<Element: Element> + ?Sized),
    ) -> Result<ArrayRef<'a>> {
        let mut call = Self::new();
        elements.pass_mut(&mut call);
        match (call.error, call.arguments.pop()) {
            (Some(error), _) => Err(error),
            (None, Some(Argument::Array(array))) if call.staged.is_empty() => Ok(array),
            _ => unreachable!("devices use numbers in place"),
        }
    }

    fn stage<T: Value>(&mut self, values: &[T]) {
        let size = values.len() * T::TYPE.size;
        let mut staged = Staged { position: self.arguments.len(), words: Vec::new(), size, copy_back: None };
        match crate::buffer::filled(0, size.div_ceil(8)) {
            Ok(words) => {
                staged.words = words;
                pack_slice(values, staged.bytes());
                self.staged.push(staged);
            }
            Err(error) => self.error = Some(error),
        }
        self.array(ArrayRef::host(&[]));
    }

    #[inline]
    pub fn run<R: Value>(&mut self, device: &Device, program: &Program) -> Result<R> {
        if R::TYPE.is_bulky() {
            self.stage(&[R::unpack(&Bytes::from_elem(0, R::TYPE.size))]);
            let result = self.staged.len().wrapping_sub(1);
            self.launch(device, program, Some(result))?;
            return Ok(R::unpack(self.staged[result].bytes()));
        }
        Ok(from_words(self.launch(device, program, None)?.into_iter().map(Constant::bits)))
    }

    /// `result` is the position of the staged copy that a bulky result goes to.
    fn launch(&mut self, device: &Device, program: &Program, result: Option<usize>) -> Result<Results> {
        if let Some(error) = self.error.take() {
            return Err(error);
        }
        self.arguments.extend(self.channels.iter().map(|(given, _)| Argument::Channel(given.clone())));
        if self.staged.is_empty() {
            return device.inner().run(program, &mut self.arguments).map_err(Error::new);
        }
        let mut arguments: Vec<Argument> = self.arguments.drain(..).collect();
        for (index, staged) in self.staged.iter_mut().enumerate() {
            let (position, is_mutable) =
                (staged.position, staged.copy_back.is_some() || result == Some(index));
            let bytes = staged.bytes();
            arguments[position] =
                Argument::Array(if is_mutable { ArrayRef::host_mut(bytes) } else { ArrayRef::host(bytes) });
        }
        let results = device.inner().run(program, &mut arguments).map_err(Error::new);
        for staged in &mut self.staged {
            if let Some(copy_back) = staged.copy_back.take() {
                copy_back(staged.bytes());
            }
        }
        results
    }
}

/// Nothing implements it. It explains the `run` of a kernel that the host cannot call.
#[diagnostic::on_unimplemented(
    message = "only other kernels can call this one",
    label = "it cannot run on a device by itself",
    note = "`run` takes values, references to them and slices, and returns a value",
    note = "call it from a kernel that has no closure, iterator, range, vector or nested borrow in its signature"
)]
pub trait Runnable {}

/// What `run` takes a reference to where the kernel takes a `&[T]`.
#[diagnostic::on_unimplemented(
    message = "`run` cannot take a reference to `{Self}` as a slice",
    note = "pass a reference to a slice, a `Vec`, an array, a `Buffer` or a range of one"
)]
pub trait Elements {
    type Element: Value;

    fn pass<'a>(&'a self, call: &mut Call<'a>);
}

/// The same for a `&mut [T]`.
#[diagnostic::on_unimplemented(
    message = "`run` cannot take a reference to `{Self}` as a mutable slice",
    note = "pass a `&mut` reference to a slice, a `Vec`, an array, a `Buffer` or a `slice_mut` of one"
)]
pub trait ElementsMut: Elements {
    fn pass_mut<'a>(&'a mut self, call: &mut Call<'a>);
}

impl<T: Value> Elements for [T] {
    type Element = T;

    #[inline]
    fn pass<'a>(&'a self, call: &mut Call<'a>) {
        // SAFETY: values are plain data, and devices leave their padding alone.
        if T::TYPE.in_place { call.array(unsafe { ArrayRef::typed(self) }) } else { call.stage(self) }
    }
}

impl<T: Value> ElementsMut for [T] {
    #[inline]
    fn pass_mut<'a>(&'a mut self, call: &mut Call<'a>) {
        if T::TYPE.in_place {
            // SAFETY: as above, and a kernel stores only valid values of each field.
            return call.array(unsafe { ArrayRef::typed_mut(self) });
        }
        call.stage(self);
        if let Some(staged) = call.staged.last_mut().filter(|_| call.error.is_none()) {
            staged.copy_back = Some(Box::new(|bytes| unpack_slice(bytes, self)));
        }
    }
}

/// Implements the traits for a type, by what its `self` is passed as.
macro_rules! elements {
    ($([$($generics:tt)*] $ty:ty: $element:ty, |$this:ident, $call:ident| $pass:expr $(, $pass_mut:expr)?;)*) => {$(
        impl<$($generics)*> Elements for $ty {
            type Element = $element;

            #[inline]
            fn pass<'a>(&'a self, $call: &mut Call<'a>) {
                let $this = self;
                $pass
            }
        }
        elements!(@mutable [$($generics)*] $ty, $this, $call $(, $pass_mut)?);
    )*};
    (@mutable $generics:tt $ty:ty, $this:ident, $call:ident) => {};
    (@mutable [$($generics:tt)*] $ty:ty, $this:ident, $call:ident, $pass:expr) => {
        impl<$($generics)*> ElementsMut for $ty {
            #[inline]
            fn pass_mut<'a>(&'a mut self, $call: &mut Call<'a>) {
                let $this = self;
                $pass
            }
        }
    };
}

elements! {
    [T: Value, const N: usize] [T; N]: T, |array, call| array[..].pass(call), array[..].pass_mut(call);
    [T: Value] Vec<T>: T, |vector, call| vector[..].pass(call), vector[..].pass_mut(call);
    [T: Value] Buffer<T>: T, |buffer, call| call.array(buffer.array()), call.array_or_error(buffer.array_mut());
    [T: Value] BufferSliceMut<'_, T>: T, |range, call| call.array(range.array()), call.array_or_error(range.array_mut());
    [T: Value] BufferSlice<'_, T>: T, |range, call| call.array(range.array());
    [E: ElementsMut + ?Sized] &mut E: E::Element, |inner, call| E::pass(inner, call), E::pass_mut(inner, call);
    [E: ElementsMut + ?Sized] Box<E>: E::Element, |inner, call| E::pass(inner, call), E::pass_mut(inner, call);
    [E: Elements + ?Sized] &E: E::Element, |inner, call| E::pass(inner, call);
    [E: Elements + ?Sized] Arc<E>: E::Element, |inner, call| E::pass(inner, call);
    [E: Elements + ?Sized] Rc<E>: E::Element, |inner, call| E::pass(inner, call);
}
