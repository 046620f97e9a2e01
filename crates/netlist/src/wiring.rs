//! Slices and concatenations. They are kept in one form, so that equal bits are seen to be equal.

use crate::{Gate, Graph, Wire, bits_for};
use std::ops::{Shl, Shr};

impl Graph {
    /// Wires side by side, the lowest first.
    pub fn concat<'g>(&'g self, wires: impl IntoIterator<Item = Wire<'g>>) -> Wire<'g> {
        let mut parts: Vec<Wire> = Vec::new();
        for part in wires.into_iter().flat_map(Wire::parts).filter(|part| part.width() > 0) {
            match parts.last().and_then(|&last| last.joined(part)) {
                Some(joined) => *parts.last_mut().expect("it was joined") = joined,
                None => parts.push(part),
            }
        }
        match parts[..] {
            [] => self.constant(0, 0),
            [part] => part,
            _ => self.add(Gate::Concat, parts.iter().map(|part| part.width()).sum(), &parts),
        }
    }
}

impl<'g> Wire<'g> {
    /// `width` bits from `low` on. Those past the end are zeros.
    pub fn slice(self, low: u32, width: u32) -> Self {
        let (graph, there) = (self.graph, self.width().saturating_sub(low).min(width));
        if there == 0 {
            return graph.constant(width, 0);
        }
        if there < width {
            return graph.concat([self.slice(low, there), graph.constant(width - there, 0)]);
        }
        match self.gate() {
            _ if width == self.width() => self,
            Gate::Constant(value) => graph.constant(width, value.checked_shr(low).unwrap_or(0)),
            Gate::Slice(first) => self.args()[0].slice(first + low, width),
            Gate::Repeat => self.args()[0].repeat(width),
            Gate::Concat => {
                let mut end = 0;
                graph.concat(self.args().into_iter().filter_map(|part| {
                    let start = end;
                    end += part.width();
                    let (from, to) = (start.max(low), end.min(low + width));
                    (from < to).then(|| part.slice(from - start, to - from))
                }))
            }
            _ => graph.add(Gate::Slice(low), width, &[self]),
        }
    }

    /// One bit.
    pub fn bit(self, position: u32) -> Self {
        self.slice(position, 1)
    }

    /// The highest bit.
    pub fn top(self) -> Self {
        self.bit(self.width().saturating_sub(1))
    }

    /// The bits from `low` on.
    pub fn above(self, low: u32) -> Self {
        self.slice(low, self.width().saturating_sub(low))
    }

    /// Cut, or extended with zeros.
    pub fn resize(self, width: u32) -> Self {
        self.slice(0, width)
    }

    /// Cut, or extended with its highest bit.
    pub fn resize_signed(self, width: u32) -> Self {
        self.then(self.top().repeat(width.saturating_sub(self.width()))).resize(width)
    }

    /// With more bits above it.
    pub fn then(self, high: Self) -> Self {
        self.graph.concat([self, high])
    }

    /// With so many zeros below it.
    pub fn raised(self, zeros: u32) -> Self {
        self.graph.constant(zeros, 0).then(self)
    }

    /// So many copies of a bit.
    pub fn repeat(self, count: u32) -> Self {
        assert_eq!(self.width(), 1);
        match self.value() {
            _ if count == 0 => self.graph.constant(0, 0),
            _ if count == 1 => self,
            Some(0) => self.graph.constant(count, 0),
            Some(_) if count <= u128::BITS => self.graph.constant(count, u128::MAX),
            _ => self.graph.add(Gate::Repeat, count, &[self]),
        }
    }

    /// Cuts it into fields of these widths, the lowest first.
    pub fn split(self, widths: impl IntoIterator<Item = u32>) -> Vec<Self> {
        let mut end = 0;
        let field = |width| {
            end += width;
            self.slice(end - width, width)
        };
        widths.into_iter().map(field).collect()
    }

    /// Cuts it into fields of one width.
    pub fn chunks(self, width: u32) -> Vec<Self> {
        self.split(vec![width; self.width().div_ceil(width) as usize])
    }

    /// Without its leading constant zeros.
    pub fn trimmed(self) -> Self {
        let top = *self.parts().last().expect("a wire has a part");
        self.resize(self.width() - top.value().map_or(0, |value| top.width() - bits_for(value)))
    }

    /// The number of its trailing constant zeros.
    pub fn low_zeros(self) -> u32 {
        let bottom = self.parts()[0];
        bottom.value().map_or(0, |value| if value == 0 { bottom.width() } else { value.trailing_zeros() })
    }

    pub(crate) fn parts(self) -> smallvec::SmallVec<[Self; 3]> {
        if self.gate() == Gate::Concat { self.args() } else { smallvec::smallvec![self] }
    }

    /// The net that a part is cut from, and where.
    pub(crate) fn origin(self) -> (Self, u32) {
        if let Gate::Slice(low) = self.gate() { (self.args()[0], low) } else { (self, 0) }
    }

    /// Two parts as one, if they continue each other.
    fn joined(self, high: Self) -> Option<Self> {
        let width = self.width() + high.width();
        if let (Some(low), Some(high)) = (self.value(), high.value()) {
            let fits = high == 0 || self.width() + bits_for(high) <= u128::BITS;
            return fits
                .then(|| self.graph.constant(width, low | high.checked_shl(self.width()).unwrap_or(0)));
        }
        let ((whole, start), (other, next)) = (self.origin(), high.origin());
        (whole.is(other) && start + self.width() == next).then(|| whole.slice(start, width))
    }
}

impl Shl<u32> for Wire<'_> {
    type Output = Self;

    fn shl(self, distance: u32) -> Self {
        self.raised(distance.min(self.width())).resize(self.width())
    }
}

impl Shr<u32> for Wire<'_> {
    type Output = Self;

    fn shr(self, distance: u32) -> Self {
        self.slice(distance, self.width())
    }
}
