//! The instructions that neither hold a region nor jump.

use super::Decoder;
use crate::code::{Element, NO_ARRAY, Report, ReportData, SiteData, Step, Touch};
use std::sync::Arc;
use trefoil_ir::{Compare, FaultKind, InstData, Message, Op, Value, eval};

impl Decoder<'_> {
    pub(super) fn simple(&mut self, inst: &InstData) {
        let step = self.step(inst).expect("the function is verified");
        self.emit(step);
    }

    /// The last step of the instruction. A few need others before it.
    fn step(&mut self, inst: &InstData) -> Option<Step> {
        let (operands, results) = (self.registers(&inst.operands), self.registers(&inst.results));
        let scalar = |position: usize| self.function.scalar(inst.operands[position]);
        Some(match (&inst.op, &operands[..], &results[..]) {
            (&Op::Unary(op), &[x], &[to]) => Step::Unary { function: eval::unary(op, scalar(0))?, to, x },
            (&Op::Cast(ty), &[x], &[to]) => Step::Unary { function: eval::cast(scalar(0), ty)?, to, x },
            (Op::Bitcast(_), &[from], &[to]) => Step::Copy { to, from },
            (&Op::Binary(op), &[a, b], &[to]) => {
                Step::Binary { function: eval::binary(op, scalar(0))?, to, a, b }
            }
            (&Op::Compare(op), &[a, b], &[to]) => {
                Step::Binary { function: eval::compare(op, scalar(0)), to, a, b }
            }
            (Op::Fma, &[a, b, c], &[to]) => {
                Step::Ternary { function: eval::fma(scalar(0))?, to, operands: [a, b, c] }
            }
            (Op::Select, &[condition, a, b], &[to]) => {
                let function = |condition, a, b| if condition != 0 { a } else { b };
                let select = |to| Step::Ternary { function, to, operands: [condition, a, b] };
                if !self.function.ty(inst.results[0]).is_array() {
                    return Some(select(to));
                }
                let from = self.spare(NO_ARRAY);
                self.emit(select(from));
                Step::Hold { to, from }
            }
            (Op::Interior, &[index, start, end], &[to]) => {
                let ty = scalar(0);
                let (a, b) = (
                    self.compare(Compare::Ge, ty, [index, start]),
                    self.compare(Compare::Lt, ty, [index, end]),
                );
                Step::Binary { function: |a, b| a & b, to, a, b }
            }

            (&Op::Alloc(element), &[length], &[to]) => Step::Alloc { to, element, length },
            (Op::Table(table), [], &[to]) => {
                self.code.tables.push(table.clone());
                Step::Hold { to, from: self.spare(self.code.tables.len() as u64) }
            }
            (Op::Len, &[array], &[to]) => Step::Len { to, element: scalar(0), array },
            (Op::Load(_), _, &[to]) => Step::Load { to, element: self.element(inst, Touch::Read) },
            (Op::Store, &[_, _, value], []) => {
                let touch =
                    self.function.constant(inst.operands[2]).map_or(Touch::Write, Touch::WriteConstant);
                Step::Store { element: self.element(inst, touch), value }
            }
            (&Op::Accumulate(op), &[_, _, value], []) => {
                let (function, touch) = (eval::binary(op, scalar(2))?, Touch::Accumulate(op, scalar(2)));
                Step::Accumulate { function, element: self.element(inst, touch), value }
            }

            (Op::Check(kind, message), &[condition, ..], []) => {
                Step::Check { condition, report: self.report(Some(*kind), message, &inst.operands[1..]) }
            }
            (Op::Print(message), _, []) => Step::Print(self.report(None, message, &inst.operands)),

            (&Op::Declare(variable) | &Op::Set(variable), &[from], []) => {
                let to =
                    *self.variables.entry(variable).or_insert_with(|| self.code.registers.push(NO_ARRAY));
                self.copying(to, from, inst.operands[0])
            }
            (Op::Get(variable), [], &[to]) => self.copying(to, self.variables[variable], inst.results[0]),
            _ => return None,
        })
    }

    fn element(&mut self, access: &InstData, touch: Touch) -> Element {
        let (array, index) = (access.operands[0], access.operands[1]);
        let site = SiteData { touch, loc: access.loc.clone(), array_name: self.function[array].name.clone() };
        Element {
            array: self.register(array),
            index: self.register(index),
            ty: self.function.accessed_type(access),
            site: self.code.sites.push(site),
        }
    }

    fn report(&mut self, kind: Option<FaultKind>, message: &Arc<Message>, values: &[Value]) -> Report {
        let values =
            values.iter().map(|&value| (self.register(value), self.function.scalar(value))).collect();
        self.code.reports.push(ReportData { kind, message: message.clone(), values })
    }
}
