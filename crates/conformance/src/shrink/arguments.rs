//! Changes that make the arguments smaller or quicker to read.

use super::smaller_numbers;
use crate::{Case, Data, test_file::notation};
use std::ops::Range;
use trefoil_ir::Constant;

pub enum Change {
    /// Cuts every array to this length at most, and lowers every greater integer to it. Sizes
    /// often have to agree, so that none can shrink alone.
    Limit(usize),
    Scalar(usize, Constant),
    Truncate(usize, usize),
    /// Sets some elements of an array to a number.
    Fill(usize, Range<usize>, i128),
}

pub fn all(case: &Case) -> Vec<Change> {
    let shorter = |len: usize| smaller_numbers(len as i128).into_iter().map(|len| len as usize);
    let longest = case.arguments.iter().map(|data| data.elements().len()).max().unwrap_or(0);
    let mut changes: Vec<Change> = shorter(longest).map(Change::Limit).collect();
    for (at, data) in case.arguments.iter().enumerate() {
        let len = data.elements().len();
        changes.extend(data.scalar().into_iter().flat_map(simpler).map(|value| Change::Scalar(at, value)));
        changes.extend(shorter(len).map(|len| Change::Truncate(at, len)));
        let spelt = notation::write(data).len();
        let mut widths = vec![len, len.div_ceil(2), len.div_ceil(8)];
        widths.dedup();
        for width in widths.into_iter().filter(|&width| width > 0) {
            let parts = (0..len).step_by(width).map(|start| start..len.min(start + width));
            let fills = parts.flat_map(|part| [0, 1].map(|number| (part.clone(), number)));
            let helpful =
                fills.filter(|(part, number)| notation::write(&filled(data, part, *number)).len() < spelt);
            changes.extend(helpful.map(|(part, number)| Change::Fill(at, part, number)));
        }
    }
    changes
}

/// Constants that are simpler than this one.
pub fn simpler(value: Constant) -> Vec<Constant> {
    let ty = value.ty();
    if !ty.is_float() {
        return smaller_numbers(value.as_int()).into_iter().map(|number| Constant::int(ty, number)).collect();
    }
    [0, 1].map(|number| Constant::int(ty, number)).into_iter().take_while(|&simple| simple != value).collect()
}

fn filled(data: &Data, part: &Range<usize>, number: i128) -> Data {
    let (ty, mut elements) = (data.ty().scalar(), data.elements().to_vec());
    elements[part.clone()].fill(Constant::int(ty, number));
    Data::Array(ty, elements)
}

fn limit(data: &mut Data, most: usize) {
    match data {
        Data::Array(_, elements) => elements.truncate(most),
        Data::Scalar(value) if value.ty().is_int() => {
            *value = Constant::int(value.ty(), value.as_int().min(most as i128));
        }
        Data::Scalar(_) => {}
    }
}

impl Change {
    pub fn apply(&self, case: &Case) -> Case {
        let mut case = case.clone();
        match *self {
            Self::Limit(most) => case.arguments.iter_mut().for_each(|data| limit(data, most)),
            Self::Scalar(at, value) => case.arguments[at] = Data::Scalar(value),
            Self::Truncate(at, len) => limit(&mut case.arguments[at], len),
            Self::Fill(at, ref part, number) => {
                case.arguments[at] = filled(&case.arguments[at], part, number)
            }
        }
        case
    }
}
