//! Arrays.

use super::{Env, Local, Object};
use crate::failure::{Failure, Outcome};
use jni_sys::JNI_ABORT;
use std::{ffi::c_void, ptr::null_mut, sync::OnceLock};
use trefoil_ir::Scalar;
use trefoil_runtime::{HostBlock, Storage};

/// The elements of a primitive array, in place.
///
/// While it lives, this thread must not use the JNI but to pin other arrays, and the JVM may be unable to
/// collect garbage.
pub struct Pinned<'a> {
    env: Env,
    array: &'a Object,
    start: *mut c_void,
    size: usize,
    is_written: bool,
}

impl Env {
    pub fn length(self, array: &Object) -> i32 {
        jni!(self, GetArrayLength, array.raw())
    }

    /// An element that is within the array.
    pub fn element(self, array: &Object, index: i32) -> Outcome<Option<Local>> {
        self.checked(self.local(jni!(self, GetObjectArrayElement, array.raw(), index)))
    }

    pub fn set_element(self, array: &Object, index: i32, element: Option<&Object>) -> Outcome<()> {
        jni!(self, SetObjectArrayElement, array.raw(), index, element.map_or(null_mut(), Object::raw));
        self.checked(())
    }

    /// An array of this class's objects.
    pub fn array_of(
        self,
        class: &Object,
        elements: impl ExactSizeIterator<Item = Outcome<Option<Local>>>,
    ) -> Outcome<Local> {
        let array = self.made(jni!(self, NewObjectArray, elements.len() as i32, class.raw(), null_mut()))?;
        (0..)
            .zip(elements)
            .try_for_each(|(index, element)| self.set_element(&array, index, element?.as_deref()))?;
        Ok(array)
    }

    pub fn longs(self, numbers: &[u64]) -> Outcome<Local> {
        self.array_from(Scalar::I64, bytemuck::cast_slice(numbers))
    }

    /// The elements of a `long[]`.
    pub fn words(self, array: &Object) -> Outcome<Vec<u64>> {
        let mut words = vec![0_u64; self.length(array) as usize];
        jni!(self, GetLongArrayRegion, array.raw(), 0, words.len() as i32, words.as_mut_ptr().cast());
        self.checked(words)
    }

    /// A new array with these aligned elements.
    pub fn array_from(self, ty: Scalar, elements: &[u8]) -> Outcome<Local> {
        let count = (elements.len() as u64 / ty.bytes()) as i32;
        let array = self.made(match ty {
            Scalar::Bool => jni!(self, NewBooleanArray, count),
            Scalar::I8 | Scalar::U8 => jni!(self, NewByteArray, count),
            Scalar::I16 => jni!(self, NewShortArray, count),
            Scalar::U16 => jni!(self, NewCharArray, count),
            Scalar::I32 | Scalar::U32 => jni!(self, NewIntArray, count),
            Scalar::I64 | Scalar::U64 => jni!(self, NewLongArray, count),
            Scalar::F32 => jni!(self, NewFloatArray, count),
            Scalar::F64 => jni!(self, NewDoubleArray, count),
        })?;
        self.set_region(&array, ty, 0, elements).map(|()| array)
    }

    /// A `ByteBuffer` over a block, which must outlive it.
    pub fn direct_buffer(self, block: &HostBlock) -> Outcome<Local> {
        let (start, size) = (block.start().as_ptr().cast(), block.size() as i64);
        // SAFETY: the environment is this thread's, and the block has so many bytes.
        self.made(unsafe { ((**self.0).v1_4.NewDirectByteBuffer)(self.0, start, size) })
    }

    /// Pins a primitive array that has `size` bytes.
    pub fn pin(self, array: &Object, size: usize) -> Outcome<Pinned<'_>> {
        let start = jni!(self, GetPrimitiveArrayCritical, array.raw(), null_mut());
        if start.is_null() {
            return Err(Failure::Unpinned(size as u64));
        }
        Ok(Pinned { env: self, array, start, size, is_written: false })
    }

    /// Whether pinning gives the array itself. With `-Xcheck:jni` it gives a copy, all of which is written back.
    pub fn pins_in_place(self) -> Outcome<bool> {
        static ANSWER: OnceLock<bool> = OnceLock::new();
        if let Some(&answer) = ANSWER.get() {
            return Ok(answer);
        }
        let array = self.longs(&[0])?;
        let (first, second) = (self.pin(&array, 8)?, self.pin(&array, 8)?);
        Ok(*ANSWER.get_or_init(|| first.start == second.start))
    }

    /// Writes aligned elements of the array's type, which fit from `first` on.
    pub fn set_region(self, array: &Object, ty: Scalar, first: i32, elements: &[u8]) -> Outcome<()> {
        let (array, count, from) =
            (array.raw(), (elements.len() as u64 / ty.bytes()) as i32, elements.as_ptr());
        match ty {
            Scalar::Bool => jni!(self, SetBooleanArrayRegion, array, first, count, from.cast()),
            Scalar::I8 | Scalar::U8 => jni!(self, SetByteArrayRegion, array, first, count, from.cast()),
            Scalar::I16 => jni!(self, SetShortArrayRegion, array, first, count, from.cast()),
            Scalar::U16 => jni!(self, SetCharArrayRegion, array, first, count, from.cast()),
            Scalar::I32 | Scalar::U32 => jni!(self, SetIntArrayRegion, array, first, count, from.cast()),
            Scalar::I64 | Scalar::U64 => jni!(self, SetLongArrayRegion, array, first, count, from.cast()),
            Scalar::F32 => jni!(self, SetFloatArrayRegion, array, first, count, from.cast()),
            Scalar::F64 => jni!(self, SetDoubleArrayRegion, array, first, count, from.cast()),
        }
        self.checked(())
    }

    /// Drops the exception that a failure to pin has left, once nothing is pinned.
    pub fn forget_exception(self) {
        jni!(self, ExceptionClear);
    }
}

impl Pinned<'_> {
    pub fn bytes(&self) -> &[u8] {
        // SAFETY: the array has so many bytes, and stays in place. If other threads write them meanwhile, that
        // is a race in Java too, and any bytes are valid.
        unsafe { std::slice::from_raw_parts(self.start.cast(), self.size) }
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        self.is_written = true;
        // SAFETY: as above.
        unsafe { std::slice::from_raw_parts_mut(self.start.cast(), self.size) }
    }
}

impl Drop for Pinned<'_> {
    fn drop(&mut self) {
        jni!(
            self.env,
            ReleasePrimitiveArrayCritical,
            self.array.raw(),
            self.start,
            if self.is_written { 0 } else { JNI_ABORT }
        );
    }
}
