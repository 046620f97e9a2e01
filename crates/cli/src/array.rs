//! An array on the host, with the shape that the IR's flat arrays lack.

use std::fmt;
use trefoil_ir::Scalar;

/// The most axes, as in NumPy.
const MAX_AXES: usize = 64;

/// The length of each axis, from the slowest to the fastest.
#[derive(Clone, PartialEq)]
pub struct Shape(pub Vec<u64>);

impl Shape {
    /// Reads `480x640`, `480,640` or `(480, 640)`.
    pub fn parse(text: &str) -> Option<Self> {
        let axes = text.trim_start_matches('(').trim_end_matches([')', ',']).split(['x', ',']);
        axes.map(|length| length.trim().parse().ok()).collect::<Option<_>>().map(Self)
    }

    /// The size of an array of this shape, or why there can be none.
    pub fn bytes(&self, element: Scalar) -> Result<usize, String> {
        if self.0.len() > MAX_AXES {
            return Err(format!(
                "the shape has {} axes, which is over the limit of {MAX_AXES}",
                self.0.len()
            ));
        }
        let bytes = self.0.iter().try_fold(element.bytes(), |bytes, &length| bytes.checked_mul(length));
        let bytes = bytes.and_then(|bytes| usize::try_from(bytes).ok());
        bytes.ok_or_else(|| format!("the shape {self} is larger than any memory"))
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lengths: Vec<_> = self.0.iter().map(u64::to_string).collect();
        if lengths.is_empty() { f.write_str("()") } else { f.write_str(&lengths.join("x")) }
    }
}

/// Little-endian elements, the last axis fastest.
pub struct Array {
    pub element: Scalar,
    pub shape: Shape,
    /// Words, so that any element is aligned.
    words: Vec<u64>,
    size: usize,
}

impl Array {
    pub fn zeros(element: Scalar, shape: Shape) -> Result<Self, String> {
        let size = shape.bytes(element)?;
        let words = bytemuck::try_zeroed_vec(size.div_ceil(8)).map_err(|()| {
            format!("the shape {shape} takes {size} bytes, more than the system has to give")
        })?;
        Ok(Self { element, shape, words, size })
    }

    pub fn bytes(&self) -> &[u8] {
        &bytemuck::cast_slice(&self.words)[..self.size]
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        &mut bytemuck::cast_slice_mut(&mut self.words)[..self.size]
    }
}
