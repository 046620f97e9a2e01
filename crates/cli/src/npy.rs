//! NumPy's `.npy` files. `npyz` reads and writes the header, and the elements move as bytes.

use crate::{
    array::{Array, Shape},
    mistake,
};
use npyz::{DType, Endianness, NpyHeader, Order, TypeStr, WriteOptions, WriterBuilder};
use std::{
    error::Error,
    fs::File,
    io::{self, BufReader, Read, Write},
    path::Path,
};
use trefoil_ir::{Result, Scalar};

const MAGIC: &[u8] = b"\x93NUMPY";

/// The longest header, as in NumPy.
const MAX_HEADER_BYTES: u32 = 10_000;

/// Why a file cannot be read.
type Cause = Box<dyn Error>;

/// Reads a file of either order and either endianness, for the parameter `name`.
pub fn read(path: &Path, element: Scalar, name: &str) -> Result<Array> {
    let array = File::open(path).map_err(Cause::from).and_then(|file| read_file(file, element));
    array.map_err(|cause| mistake(format!("cannot read `{name}` from {}: {cause}", path.display())))
}

pub fn write(file: &mut impl Write, array: &Array) -> io::Result<()> {
    let dtype = DType::Plain(type_code(array.element));
    let options = WriteOptions::new_header_only().dtype(dtype).shape(&array.shape.0);
    options.writer(file).write_header_only()?.write_all(array.bytes())
}

fn read_file(file: File, element: Scalar) -> Result<Array, Cause> {
    let metadata = file.metadata()?;
    let mut reader = BufReader::new(file);
    let (header, header_bytes) = read_header(&mut reader)?;
    let endianness = check_type(&header.dtype(), element)?;
    let shape = Shape(header.shape().into());
    let size = shape.bytes(element)? as u64;
    let check_size = |found: u64| {
        let message = format!("the shape {shape} takes {size} bytes, but {found} follow the header");
        if found == size { Ok(()) } else { Err(message) }
    };
    // A pipe has no size to compare before the memory is taken.
    if metadata.is_file() {
        check_size(metadata.len().saturating_sub(header_bytes))?;
    }
    let mut array = Array::zeros(element, shape.clone())?;
    let found = io::copy(&mut reader.by_ref().take(size), &mut array.bytes_mut())?;
    check_size(found + reader.read(&mut [0])? as u64)?;

    if endianness == Endianness::Big {
        array.bytes_mut().chunks_exact_mut(element.bytes() as usize).for_each(<[u8]>::reverse);
    }
    if header.order() == Order::Fortran { to_c_order(&array, header.strides()) } else { Ok(array) }
}

/// The header, and the bytes that it takes. `npyz` would allocate and recurse as far as a file
/// asks, so it sees only what is small and flat.
fn read_header(reader: &mut impl Read) -> Result<(NpyHeader, u64), Cause> {
    let mut start = Vec::new();
    reader.take(12).read_to_end(&mut start)?;
    let (prefix, length) = match start.strip_prefix(MAGIC) {
        Some(&[1, _, a, b, _, _]) => (10, u16::from_le_bytes([a, b]).into()),
        Some(&[2 | 3, _, a, b, c, d]) => (12, u32::from_le_bytes([a, b, c, d])),
        Some(&[version, _, _, _, _, _]) => return Err(format!("version {version} of .npy is unknown").into()),
        Some(_) => return Err("the file ends within its header".into()),
        None if start.starts_with(b"PK") => return Err("this is a .npz archive; unzip it first".into()),
        None => return Err("this is no .npy file, as `numpy.save` writes".into()),
    };
    if length > MAX_HEADER_BYTES {
        return Err(format!("its header of {length} bytes is over the limit of {MAX_HEADER_BYTES}").into());
    }
    let total = u64::from(prefix + length);
    reader.take(total.saturating_sub(12)).read_to_end(&mut start)?;
    let text = start.get(prefix as usize..total as usize).ok_or("the file ends within its header")?;
    if text.iter().filter(|byte| b"{[(".contains(byte)).count() > 2 {
        return Err("its header describes records, not plain numbers; save each field by itself".into());
    }
    let header = NpyHeader::from_reader(&start[..]).map_err(|error| format!("malformed header: {error}"))?;
    Ok((header, total))
}

fn check_type(dtype: &DType, wanted: Scalar) -> Result<Endianness, String> {
    let has = |code: &TypeStr, scalar| {
        let other = type_code(scalar);
        (code.type_char(), code.size_field()) == (other.type_char(), other.size_field())
    };
    let found = match dtype {
        DType::Plain(code) if has(code, wanted) => return Ok(code.endianness()),
        DType::Plain(code) => Scalar::ALL.into_iter().find(|&scalar| has(code, scalar)),
        _ => None,
    };
    let (found, name) = (found.map_or_else(|| dtype.descr(), numpy_name), numpy_name(wanted));
    Err(format!("its dtype is {found}, but [{wanted}] needs {name}; convert it with `.astype(\"{name}\")`"))
}

fn numpy_name(scalar: Scalar) -> String {
    match scalar {
        Scalar::Bool => "bool".into(),
        _ if scalar.is_float() => format!("float{}", scalar.bits()),
        _ => format!("{}int{}", if scalar.is_signed() { "" } else { "u" }, scalar.bits()),
    }
}

fn type_code(scalar: Scalar) -> TypeStr {
    // NumPy's letters are the first of Rust's names.
    let (order, letter) = (if scalar.bytes() == 1 { '|' } else { '<' }, &scalar.name()[..1]);
    format!("{order}{letter}{}", scalar.bytes()).parse().expect("NumPy has every scalar type")
}

/// The array whose elements lie in `stored` at these strides.
fn to_c_order(stored: &Array, strides: &[u64]) -> Result<Array, Cause> {
    let mut array = Array::zeros(stored.element, stored.shape.clone())?;
    let size = stored.element.bytes() as usize;
    let (mut position, mut from) = (vec![0; strides.len()], 0);
    for element in array.bytes_mut().chunks_exact_mut(size) {
        element.copy_from_slice(&stored.bytes()[from as usize * size..][..size]);
        for ((at, &length), &stride) in position.iter_mut().zip(&stored.shape.0).zip(strides).rev() {
            (*at, from) = (*at + 1, from + stride);
            if *at < length {
                break;
            }
            (*at, from) = (0, from - length * stride);
        }
    }
    Ok(array)
}
