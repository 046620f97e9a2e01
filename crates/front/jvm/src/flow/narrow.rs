//! Finds the `boolean`, `byte`, `short` and `char` variables again, which bytecode holds as `int`s.
//!
//! Only in their own types are `all = all && x` and `sum += b` plain reductions.

use super::{Block, Operands, Webs};
use crate::{
    class::{Arithmetic, Instr, Literal, Method},
    descriptor::{Signature, scalar},
};
use trefoil_ir::{Binary, Scalar};

const NARROW: [Scalar; 4] = [Scalar::Bool, Scalar::I8, Scalar::I16, Scalar::U16];

/// A bit for each of [`NARROW`] that holds all values of something.
type Fits = u8;
const BOOLEAN: Fits = 1;
const ALL: Fits = 15;

fn fits(low: i128, high: i128) -> Fits {
    let holds = |ty: Scalar| Fits::from(ty.min_int() <= low && high <= ty.max_int());
    NARROW.iter().enumerate().fold(0, |bits, (bit, &ty)| bits | holds(ty) << bit)
}

fn fits_type(ty: Option<Scalar>) -> Fits {
    ty.filter(|ty| !ty.is_float()).map_or(0, |ty| fits(ty.min_int(), ty.max_int()))
}

/// The narrow types of a method's `int`s.
#[derive(Default)]
pub(crate) struct Narrow {
    /// For each variable, the type to hold it in.
    pub web_types: Vec<Scalar>,
    /// For each source of an operand, likewise.
    pub source_types: Vec<Scalar>,
    source_fits: Vec<Fits>,
}

impl Narrow {
    /// The types that hold all values of a source, unless it is a running value, which stays in its own.
    pub fn holders(&self, source: usize) -> impl Iterator<Item = Scalar> + use<> {
        let bits = self.source_fits[source];
        NARROW.into_iter().enumerate().filter(move |(bit, _)| bits >> bit & 1 != 0).map(|(_, ty)| ty)
    }
}

pub(super) fn types(method: &Method, blocks: &[Block], operands: &Operands, webs: &Webs) -> Narrow {
    let instrs = &method.code().instrs;
    let (mut of_webs, mut of_sources) = (vec![ALL; webs.variables.len()], vec![ALL; operands.of.len()]);
    let params = Signature::of(&method.id.descriptor).params;
    for (web, ty) in webs.params.iter().rev().zip(params.iter().rev()) {
        web.iter().for_each(|&web| of_webs[web] = fits_type(scalar(ty)));
    }
    let result = |descriptor| fits_type(Signature::of(descriptor).result.and_then(scalar));
    let mut is_settled = false;
    while !std::mem::replace(&mut is_settled, true) {
        for (block, entering) in blocks.iter().zip(&operands.entering) {
            let meetings = entering.iter().copied().filter(|&source| source >= instrs.len());
            for source in meetings.chain(block.instrs.clone()) {
                let of_operands =
                    operands.of[source].iter().fold(ALL, |bits, &operand| bits & of_sources[operand]);
                of_sources[source] = match instrs.get(source) {
                    None | Some(Instr::Store(_)) => of_operands,
                    Some(Instr::Load { .. }) => of_webs[webs.at[source]],
                    Some(Instr::Push(Literal::Number(number))) if number.ty() == Scalar::I32 => {
                        fits(number.as_int(), number.as_int())
                    }
                    Some(Instr::Arithmetic(Arithmetic::Plain(Binary::And | Binary::Or | Binary::Xor), _)) => {
                        of_operands
                    }
                    Some(&Instr::Convert { to, .. } | &Instr::LoadElement(Some(to))) => fits_type(Some(to)),
                    Some(Instr::InstanceOf(_)) => ALL,
                    Some(Instr::GetField(field) | Instr::GetStatic(field)) => {
                        fits_type(scalar(&field.descriptor))
                    }
                    Some(Instr::Invoke(_, callee)) => result(&callee.descriptor),
                    _ => 0,
                };
                if let Some(Instr::Store(_) | Instr::Increment(..)) = instrs.get(source) {
                    let bits = &mut of_webs[webs.at[source]];
                    is_settled &= *bits & of_sources[source] == *bits;
                    *bits &= of_sources[source];
                }
            }
        }
    }

    let truth_or_int = |bits: Fits| if bits & BOOLEAN != 0 { Scalar::Bool } else { Scalar::I32 };
    let of_variable = |(variable, &bits): (&super::Variable, &Fits)| {
        let stored = variable.stores.iter().flat_map(|&store| &operands.of[store]);
        let mut casts = stored.filter_map(|&source| match instrs.get(source) {
            Some(&Instr::Convert { to, .. }) => NARROW.iter().position(|&ty| ty == to),
            _ => None,
        });
        casts.find(|&bit| bits >> bit & 1 != 0).map_or(truth_or_int(bits), |bit| NARROW[bit])
    };
    let web_types = webs.variables.iter().zip(&of_webs).map(of_variable).collect();
    let source_types = of_sources.iter().copied().map(truth_or_int).collect();
    for block in blocks {
        for at in block.instrs.clone().filter(|&at| matches!(instrs[at], Instr::Load { .. })) {
            let web = webs.at[at];
            let is_carried = |&header: &usize| {
                webs.is_live(web, header)
                    && blocks[header].heads.as_ref().is_some_and(|found| found.assigned.contains(&web))
            };
            if block.loops.iter().any(is_carried) {
                of_sources[at] = 0;
            }
        }
    }
    Narrow { web_types, source_types, source_fits: of_sources }
}
