//! The types that may be elements, arguments and results of kernels.
#![allow(unsafe_code)]

use smallvec::SmallVec;
use std::{cmp::Ordering, marker::PhantomData, mem::offset_of};
use trefoil_ir::{Constant, Scalar};
use trefoil_runtime::Item;
use trefoil_rust::{Comparisons, Field, Type, Variant};

/// A type that kernels can hold in slices, take as an argument and return.
///
/// Integers to 64 bits, floats and `bool` are values, and so are arrays, tuples and options of
/// values. Derive it for your own structs and field-less enums:
///
/// ```
/// #[derive(Clone, Copy, trefoil::Value)]
/// struct Particle {
///     position: [f32; 3],
///     charge: Option<i8>,
/// }
/// ```
///
/// # Safety
///
/// Use the derive. Devices read and write host memory by the layout that it records.
#[diagnostic::on_unimplemented(
    message = "kernels cannot hold a `{Self}` here",
    label = "not a `trefoil::Value`",
    note = "use numbers to 64 bits, `bool`, and arrays, tuples and options of them",
    note = "on your own struct or field-less enum, write `#[derive(Clone, Copy, trefoil::Value)]`",
    note = "on a struct that holds borrows, write `#[kernel]`, and `Name<'_>` for its type"
)]
pub unsafe trait Value: Copy + Send + Sync + 'static {
    /// The layout on a device.
    #[doc(hidden)]
    const TYPE: &'static Type;

    /// Writes the device's form at the start of `bytes`, leaving padding as it is.
    #[doc(hidden)]
    fn pack(&self, bytes: &mut [u8]);

    /// Reads the device's form from the start of `bytes`. Any bytes give a valid value.
    #[doc(hidden)]
    fn unpack(bytes: &[u8]) -> Self;

    /// A struct's or an enum's own comparisons.
    #[doc(hidden)]
    fn comparisons() -> Comparisons {
        Comparisons::default()
    }
}

/// Writes the device's form of `values` into `bytes`, which has `T::TYPE.size` bytes for each.
pub(crate) fn pack_slice<T: Value>(values: &[T], bytes: &mut [u8]) {
    for (index, value) in values.iter().enumerate() {
        value.pack(&mut bytes[index * T::TYPE.size..]);
    }
}

/// Room for the device's form of a value that is not bulky. Most fit on the stack.
pub(crate) type Bytes = SmallVec<[u8; 64]>;

/// Shows each scalar of a value, in order.
#[inline]
pub(crate) fn each_scalar<T: Value>(value: &T, mut visit: impl FnMut(Constant)) {
    let mut bytes = Bytes::from_elem(0, T::TYPE.size);
    value.pack(&mut bytes);
    T::TYPE.each_scalar(0, &mut |scalar, offset| {
        let bits = bytes[offset..][..scalar.bytes() as usize]
            .iter()
            .rfold(0, |bits, &byte| bits << 8 | u64::from(byte));
        visit(Constant::from_bits(scalar, bits));
    });
}

/// The bits of each scalar of a value.
pub(crate) fn to_words<T: Value>(value: &T) -> Item {
    let mut words = Item::new();
    each_scalar(value, |scalar| words.push(scalar.bits()));
    words
}

/// Undoes [`to_words`], and takes no more words than that gives.
#[inline]
pub(crate) fn from_words<T: Value>(words: impl IntoIterator<Item = u64>) -> T {
    let (mut bytes, mut words) = (Bytes::from_elem(0, T::TYPE.size), words.into_iter());
    T::TYPE.each_scalar(0, &mut |scalar, offset| {
        let size = scalar.bytes() as usize;
        bytes[offset..][..size].copy_from_slice(&words.next().unwrap_or(0).to_le_bytes()[..size]);
    });
    T::unpack(&bytes)
}

/// Overwrites `values` from their form on a device.
pub(crate) fn unpack_slice<T: Value>(bytes: &[u8], values: &mut [T]) {
    for (index, value) in values.iter_mut().enumerate() {
        *value = T::unpack(&bytes[index * T::TYPE.size..]);
    }
}

macro_rules! numbers {
    ($($rust:ty as $stored:ty: $scalar:ident),*) => {$(
        // SAFETY: a number is its scalar, and all bits are valid.
        unsafe impl Value for $rust {
            const TYPE: &'static Type = &Type::scalar(Scalar::$scalar, size_of::<Self>());

            #[inline]
            fn pack(&self, bytes: &mut [u8]) {
                bytes[..size_of::<$stored>()].copy_from_slice(&(*self as $stored).to_le_bytes());
            }

            #[inline]
            fn unpack(bytes: &[u8]) -> Self {
                <$stored>::from_le_bytes(*bytes.first_chunk().expect("the bytes hold a whole value")) as Self
            }
        }
    )*};
}

numbers!(i8 as i8: I8, i16 as i16: I16, i32 as i32: I32, i64 as i64: I64, isize as i64: I64);
numbers!(u8 as u8: U8, u16 as u16: U16, u32 as u32: U32, u64 as u64: U64, usize as u64: U64);
numbers!(f32 as f32: F32, f64 as f64: F64);

// SAFETY: devices store a `bool` as 0 or 1.
unsafe impl Value for bool {
    const TYPE: &'static Type = &Type::scalar(Scalar::Bool, 1);

    #[inline]
    fn pack(&self, bytes: &mut [u8]) {
        bytes[0] = u8::from(*self);
    }

    #[inline]
    fn unpack(bytes: &[u8]) -> Self {
        bytes[0] != 0
    }
}

// SAFETY: an array is its elements, with nothing between them.
unsafe impl<T: Value, const N: usize> Value for [T; N] {
    const TYPE: &'static Type = &Type::array(T::TYPE, N);

    fn pack(&self, bytes: &mut [u8]) {
        pack_slice(self, bytes);
    }

    fn unpack(bytes: &[u8]) -> Self {
        std::array::from_fn(|index| T::unpack(&bytes[index * T::TYPE.size..]))
    }
}

// SAFETY: an option is never used in place.
unsafe impl<T: Value> Value for Option<T> {
    const TYPE: &'static Type = &Type::option(T::TYPE);

    fn pack(&self, bytes: &mut [u8]) {
        bytes[0] = u8::from(self.is_some());
        let payload = &mut bytes[T::TYPE.align()..][..T::TYPE.size];
        match self {
            Some(value) => value.pack(payload),
            None => payload.fill(0),
        }
    }

    fn unpack(bytes: &[u8]) -> Self {
        (bytes[0] != 0).then(|| T::unpack(&bytes[T::TYPE.align()..]))
    }
}

// SAFETY: it is never used in place.
unsafe impl Value for Ordering {
    const TYPE: &'static Type = &trefoil_rust::ORDERING;

    fn pack(&self, bytes: &mut [u8]) {
        bytes[0] = (*self as i8 + 1) as u8;
    }

    fn unpack(bytes: &[u8]) -> Self {
        bytes[0].cmp(&1)
    }
}

// SAFETY: it has no bytes.
unsafe impl<T: Send + Sync + 'static> Value for PhantomData<T> {
    const TYPE: &'static Type = &Type::record("PhantomData", &[], 0, 1);

    fn pack(&self, _: &mut [u8]) {}

    fn unpack(_: &[u8]) -> Self {
        Self
    }
}

macro_rules! tuples {
    ($(($($name:ident $position:tt)*))*) => {$(
        // SAFETY: the offsets are the compiler's own.
        #[allow(unused_variables, clippy::unused_unit)]
        unsafe impl<$($name: Value),*> Value for ($($name,)*) {
            const TYPE: &'static Type = &Type::record(
                "",
                const { &[$(Field { name: stringify!($position), host_offset: offset_of!(Self, $position), ty: $name::TYPE }),*] },
                size_of::<Self>(),
                align_of::<Self>(),
            );

            fn pack(&self, bytes: &mut [u8]) {
                $(self.$position.pack(&mut bytes[const { Self::TYPE.offset($position) }..]);)*
            }

            fn unpack(bytes: &[u8]) -> Self {
                ($($name::unpack(&bytes[const { Self::TYPE.offset($position) }..]),)*)
            }
        }
    )*};
}

tuples! {
    ()
    (A 0)
    (A 0 B 1)
    (A 0 B 1 C 2)
    (A 0 B 1 C 2 D 3)
    (A 0 B 1 C 2 D 3 E 4)
    (A 0 B 1 C 2 D 3 E 4 F 5)
    (A 0 B 1 C 2 D 3 E 4 F 5 G 6)
    (A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7)
    (A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8)
    (A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8 J 9)
    (A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8 J 9 K 10)
    (A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8 J 9 K 10 L 11)
}

/// The type of a field-less enum, given all its `values` in the order of its `variants`.
///
/// Rust does not promise how it stores such an enum, so this looks.
///
/// # Safety
///
/// `T` has no padding, or `may_have_padding` is set.
pub const unsafe fn enumeration<T>(
    variants: &'static [Variant],
    values: &[T],
    may_have_padding: bool,
) -> Type {
    let mut stored_as_position = !may_have_padding && size_of::<T>() <= 8;
    let mut byte = 0;
    while stored_as_position && byte < size_of_val(values) {
        // SAFETY: the byte lies within `values`, and is no padding.
        let found = unsafe { *values.as_ptr().cast::<u8>().add(byte) };
        stored_as_position = found == ((byte / size_of::<T>()) as u64).to_le_bytes()[byte % size_of::<T>()];
        byte += 1;
    }
    Type::enumeration(variants, size_of::<T>(), stored_as_position)
}

/// Writes an enum as the `position` of its variant.
pub fn pack_variant<T: Value>(position: u64, bytes: &mut [u8]) {
    bytes[..T::TYPE.size].copy_from_slice(&position.to_le_bytes()[..T::TYPE.size]);
}

/// Reads what [`pack_variant`] wrote.
pub fn unpack_variant<T: Value>(bytes: &[u8]) -> u64 {
    let mut position = [0; 8];
    position[..T::TYPE.size].copy_from_slice(&bytes[..T::TYPE.size]);
    u64::from_le_bytes(position)
}
