//! The arguments of a host function, as Rust's values. Each method has the name of the one of
//! [`Call`](super::Call) that passes the same to a kernel.
#![allow(unsafe_code, missing_docs)]

use super::{ChannelEnd, Parameter};
use crate::{
    Value,
    value::{each_scalar, from_words, pack_slice},
};
use std::mem::ManuallyDrop;
use trefoil_runtime::{Argument, ArrayRef, Results};
use trefoil_rust::syntax::HostFunction;

pub fn host_function<R: Value>(
    name: &'static str,
    params: &'static [Parameter],
    call: fn(&mut [Argument]) -> Results,
) -> HostFunction {
    HostFunction { name, params: Parameter::inner(params), result: R::TYPE, call }
}

pub struct Incoming<'a, 'b>(std::slice::IterMut<'a, Argument<'b>>);

impl<'a, 'b> Incoming<'a, 'b> {
    pub fn new(arguments: &'a mut [Argument<'b>]) -> Self {
        Self(arguments.iter_mut())
    }

    pub fn value<T: Value>(&mut self) -> Owned<T> {
        if T::TYPE.is_bulky() {
            return Owned(Some(self.slice().get()[0]));
        }
        let bits =
            |argument: &mut Argument| if let Argument::Scalar(value) = argument { value.bits() } else { 0 };
        Owned(Some(from_words(self.0.by_ref().map(bits))))
    }

    pub fn shared<T: Value>(&mut self) -> Shared<T> {
        Shared(self.value().get())
    }

    pub fn mutable<T: Value>(&mut self) -> Mutable<'a, T> {
        Mutable(self.elements(1))
    }

    pub fn slice<T: Value>(&mut self) -> Slice<'a, T> {
        Slice(self.elements(0))
    }

    pub fn slice_mut<T: Value>(&mut self) -> SliceMut<'a, T> {
        SliceMut(self.elements(0))
    }

    pub fn end<E: ChannelEnd>(&mut self) -> Owned<E> {
        let Some(Argument::Channel(given)) = self.0.next() else { unreachable!("the kernel passes an end") };
        Owned(Some(E::over(given.pipe.clone())))
    }

    pub fn lent_end<E: ChannelEnd>(&mut self) -> LentEnd<E> {
        LentEnd(ManuallyDrop::new(self.end().get()))
    }

    pub fn answer<R: Value>(&mut self, result: R) -> Results {
        let mut results = Results::new();
        match R::TYPE.is_bulky() {
            true => *self.mutable().get() = result,
            false => each_scalar(&result, |scalar| results.push(scalar)),
        }
        results
    }

    /// `least` is the length of elements without a size.
    fn elements<T: Value>(&mut self, least: usize) -> Elements<'a, T> {
        let Some(Argument::Array(array)) = self.0.next() else { unreachable!("the kernel passes a slice") };
        let (bytes, size) = (array.bytes().expect("it lies on the host"), T::TYPE.size);
        let len = bytes.len().checked_div(size).unwrap_or(least);
        let is_usable = T::TYPE.in_place && size > 0 && bytes.as_ptr().cast::<T>().is_aligned();
        let copy = (!is_usable).then(|| (0..len).map(|index| T::unpack(&bytes[index * size..])).collect());
        Elements { array: array.reborrow(), len, copy }
    }
}

struct Elements<'a, T: Value> {
    array: ArrayRef<'a>,
    len: usize,
    /// Unless the bytes can be used as they are.
    copy: Option<Vec<T>>,
}

impl<T: Value> Elements<'_, T> {
    fn start(&mut self) -> *mut T {
        let in_place = self.array.host_address().expect("it lies on the host").as_ptr().cast();
        self.copy.as_mut().map_or(in_place, Vec::as_mut_ptr)
    }
}

impl<T: Value> Drop for Elements<'_, T> {
    fn drop(&mut self) {
        if let (Some(copy), Some(bytes)) = (&self.copy, self.array.bytes_mut()) {
            pack_slice(copy, bytes);
        }
    }
}

pub struct Owned<T>(Option<T>);
pub struct Shared<T>(T);
pub struct Mutable<'a, T: Value>(Elements<'a, T>);
pub struct Slice<'a, T: Value>(Elements<'a, T>);
pub struct SliceMut<'a, T: Value>(Elements<'a, T>);
pub struct LentEnd<E: ChannelEnd>(ManuallyDrop<E>);

impl<T> Owned<T> {
    pub fn get(&mut self) -> T {
        self.0.take().expect("an argument is passed once")
    }
}

impl<T> Shared<T> {
    pub fn get(&mut self) -> &T {
        &self.0
    }
}

impl<T: Value> Mutable<'_, T> {
    pub fn get(&mut self) -> &mut T {
        // SAFETY: a kernel lends one valid value for writing.
        unsafe { &mut *self.0.start() }
    }
}

impl<T: Value> Slice<'_, T> {
    pub fn get(&mut self) -> &[T] {
        // SAFETY: a kernel lends so many valid values.
        unsafe { std::slice::from_raw_parts(self.0.start(), self.0.len) }
    }
}

impl<T: Value> SliceMut<'_, T> {
    pub fn get(&mut self) -> &mut [T] {
        // SAFETY: a kernel lends so many valid values for writing.
        unsafe { std::slice::from_raw_parts_mut(self.0.start(), self.0.len) }
    }
}

impl<E: ChannelEnd> LentEnd<E> {
    pub fn get(&mut self) -> &mut E {
        &mut self.0
    }
}

impl<E: ChannelEnd> Drop for LentEnd<E> {
    fn drop(&mut self) {
        // It stays open, but its share in the queue must go.
        let pipe = self.0.given().pipe;
        // SAFETY: the end is forgotten, and this takes over the share that it had.
        unsafe { std::sync::Arc::decrement_strong_count(std::sync::Arc::as_ptr(&pipe)) };
    }
}
