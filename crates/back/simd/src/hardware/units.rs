//! The pipelines whose results come late, and how late.

use super::WORD;
use crate::isa::{Reach, Unit};
use std::{fmt, rc::Rc};
use trefoil_fpga::kit::{Operator, Operators};
use trefoil_ir::{Binary, Op, Scalar, Unary};

/// About how long a transfer takes that hits the cache, beside a cycle for each element.
const TRANSFER_CYCLES: u32 = 17;

/// Those that the shared operators of circuits make.
pub struct Units {
    pub multiply: Rc<Operator>,
    /// Without floats there are none.
    pub fma: Option<Rc<Operator>>,
    pub divide: Option<Rc<Operator>>,
    pub root: Option<Rc<Operator>>,
    pub convert: Option<Rc<Operator>>,
}

/// For each of [`Unit::LATE`], its registers. It is 0 for one that is not there.
#[derive(Clone, Copy)]
pub struct Latencies([u32; Unit::LATE.len()]);

impl Units {
    pub fn new(operators: &Operators, has_floats: bool) -> Self {
        let (word, float) =
            ([0, (1 << WORD) - 1], (Scalar::F32, [Scalar::F32.min_int(), Scalar::F32.max_int()]));
        let of_floats = |op: Op, operands: &[_]| has_floats.then(|| operators.bounded(op, operands));
        Self {
            multiply: operators.bounded(Op::Binary(Binary::Mul), &[(Scalar::U64, word); 2]),
            fma: of_floats(Op::Fma, &[float; 3]),
            divide: of_floats(Op::Binary(Binary::Div), &[float; 2]),
            root: of_floats(Op::Unary(Unary::Sqrt), &[float]),
            convert: of_floats(Op::Cast(Scalar::F32), &[(Scalar::I64, [-(1 << WORD), word[1]])]),
        }
    }

    pub fn latencies(&self) -> Latencies {
        let of = |operator: &Option<Rc<Operator>>, more| {
            operator.as_ref().map_or(0, |operator| operator.latency.max(1) + more)
        };
        Latencies(Unit::LATE.map(|unit| match unit {
            Unit::Shift | Unit::Count => 1,
            Unit::Multiply => self.multiply.latency.max(1),
            Unit::Get => 2,
            Unit::Vote => 4,
            Unit::FloatCompare => self.fma.is_some().into(),
            Unit::Fma => of(&self.fma, 1),
            Unit::Divide => of(&self.divide, 0),
            Unit::Root => of(&self.root, 0),
            _ => of(&self.convert, 0),
        }))
    }
}

impl Latencies {
    /// The registers between a late unit's operands and the file that its result goes to.
    pub fn stages(&self, unit: Unit) -> Option<u32> {
        Unit::LATE.iter().position(|&late| late == unit).map(|at| self.0[at])
    }

    /// The cycles from an instruction to one that can use its result.
    pub fn of(&self, unit: Unit, elements: u32) -> u32 {
        match unit {
            Unit::Transfer(_, Reach::Sequencer) => TRANSFER_CYCLES,
            Unit::Transfer(..) => TRANSFER_CYCLES + elements,
            _ => self.stages(unit).map_or(1, |stages| stages + 2),
        }
    }

    pub fn longest(&self) -> u32 {
        self.0.into_iter().max().unwrap_or_default()
    }
}

impl fmt::Display for Latencies {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let there = Unit::LATE.into_iter().filter(|&unit| self.stages(unit) != Some(0));
        let each = there.map(|unit| format!("{} {}", format!("{unit:?}").to_lowercase(), self.of(unit, 0)));
        f.write_str(&Vec::from_iter(each).join(", "))
    }
}
