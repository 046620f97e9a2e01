//! A value of the IR as wires.

use trefoil_ir::{Constant, Scalar};
use trefoil_netlist::{Graph, Wire, bits_for, ones};
use trefoil_passes::analysis::Range;

/// The wire has the type's width, but the bits that the range leaves no choice for are wiring. So no gate computes them.
#[derive(Clone, Copy)]
pub struct Number<'g> {
    pub wire: Wire<'g>,
    pub ty: Scalar,
    /// For a float, that of its bits.
    pub range: Range,
}

impl<'g> Number<'g> {
    /// Any value of the type that the wire can hold.
    pub fn new(ty: Scalar, wire: Wire<'g>) -> Self {
        Self::within(ty, wire, Range::of_type(ty))
    }

    /// The range counts only if the type can hold it.
    pub fn within(ty: Scalar, wire: Wire<'g>, range: Range) -> Self {
        let (wire, mut range) =
            (wire.resize(ty.bits()), if range.fits(ty) { range } else { Range::of_type(ty) });
        if let Some(bits) = wire.value() {
            return Self::constant(wire.graph, Constant::from_bits(ty, bits as u64));
        }
        if wire.trimmed().width() < ty.bits() {
            let high = range.high.clamp(0, ones(wire.trimmed().width()) as i128);
            range = Range { low: range.low.clamp(0, high), high };
        }
        if range.low == range.high {
            return Self::constant(wire.graph, Constant::from_bits(ty, range.low as u64));
        }
        let narrow = wire.resize(Self::bits(range));
        Self {
            wire: if range.low < 0 { narrow.resize_signed(ty.bits()) } else { narrow.resize(ty.bits()) },
            ty,
            range,
        }
    }

    /// The number of a range that a wire of as many [bits](Self::bits) stands for.
    pub fn of_bits(ty: Scalar, wire: Wire<'g>, range: Range) -> Self {
        match range.low {
            low if low == range.high => Self::constant(wire.graph, Constant::from_bits(ty, low as u64)),
            ..0 => Self::within(ty, wire.resize_signed(ty.bits()), range),
            _ => Self::within(ty, wire, range),
        }
    }

    pub fn constant(graph: &'g Graph, constant: Constant) -> Self {
        let (ty, value) = (constant.ty(), constant.as_int());
        Self {
            wire: graph.constant(ty.bits(), constant.bits().into()),
            ty,
            range: Range { low: value, high: value },
        }
    }

    pub fn truth(wire: Wire<'g>) -> Self {
        Self::new(Scalar::Bool, wire)
    }

    /// The bits that tell the numbers of a range apart, with one for the sign if it has negative ones.
    pub fn bits(range: Range) -> u32 {
        match range.low < 0 {
            true => 1 + bits_for(range.high.max(!range.low) as u128),
            false => bits_for(range.high as u128),
        }
    }

    pub fn as_constant(self) -> Option<Constant> {
        self.wire.value().map(|bits| Constant::from_bits(self.ty, bits as u64))
    }

    /// `self` if the condition holds, else `other`.
    pub fn or_else(self, condition: Wire<'g>, other: Self) -> Self {
        match condition.value() {
            Some(holds) => [other, self][holds as usize],
            None => {
                Self::within(self.ty, condition.select(self.wire, other.wire), self.range.hull(other.range))
            }
        }
    }

    /// Set if it is below zero.
    pub fn sign(self) -> Wire<'g> {
        if self.range.low < 0 { self.wire.top() } else { self.wire.graph.truth(false) }
    }

    /// As another integer type.
    pub fn cast(self, ty: Scalar) -> Self {
        let wire = if self.ty.is_signed() { self.wire.resize_signed(ty.bits()) } else { self.wire };
        Self::within(ty, wire, self.range)
    }
}
