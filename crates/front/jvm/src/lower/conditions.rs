//! The conditions of branches.

use super::{
    Lowerer, Lowering,
    value::{Kind, Val},
};
use crate::{
    class::{Instr, Test},
    flow::Condition,
};
use trefoil_ir::{Compare, Scalar, Unary, Value};

impl Lowerer<'_, '_> {
    /// The value that the branch at an instruction decides by, with the rest of the condition that it starts.
    /// Gives the blocks to go to if that holds, and if not.
    pub(super) fn decide(
        &mut self,
        at: usize,
        condition: Option<&Condition>,
    ) -> Lowering<(Value, [usize; 2])> {
        let (method, flow) = (self.frame().method.clone(), self.frame().flow.clone());
        let Some(([first, second], targets)) =
            condition.and_then(|whole| Some((whole.parts.as_deref()?, whole.targets)))
        else {
            let Instr::Branch(test, target) = method.code().instrs[at] else {
                unreachable!("conditions are of branches")
            };
            self.locate(at);
            self.note_narrow_operands(at);
            let (holds, jumps_if) = self.condition(test)?;
            return Ok((
                holds,
                if jumps_if { [target, at + 1] } else { [at + 1, target] }.map(|to| flow.block_at[to]),
            ));
        };
        let (holds, arms) = self.decide(at, Some(first))?;
        let stack = self.state.stack.clone();
        let cases = match self.b.int_constant(holds) {
            Some(truth) => vec![(holds, arms[usize::from(truth == 0)])],
            None => arms.map(|arm| (holds, arm)).into(),
        };
        let outcome = self.first_of(cases, |this, arm| {
            if arm != second.start {
                return Ok(Some(Val::Leaf(this.b.literal(arm == targets[0]))));
            }
            let instrs = &flow.blocks[arm].instrs;
            this.run(instrs.start..instrs.end - 1)?;
            let (holds, arms) = this.decide(instrs.end - 1, Some(second))?;
            Ok(Some(Val::Leaf(if arms == targets { holds } else { this.unary(Unary::Not, holds) })))
        })?;
        // A second part that never ends may have left operands.
        self.state.stack = stack;
        self.locate(at);
        Ok((outcome.expect("each case has a value").leaf(), targets))
    }

    /// A branch's condition as the source likely has it, and the value for which the branch is taken.
    fn condition(&mut self, test: Test) -> Lowering<(Value, bool)> {
        Ok(match test {
            Test::Zero(op) => {
                let operand = self.pop_leaf()?;
                if self.b.scalar(operand) == Scalar::Bool && matches!(op, Compare::Eq | Compare::Ne) {
                    return Ok((operand, op == Compare::Ne));
                }
                let pair = [self.number(operand, Scalar::I32)?, self.b.literal(0i32)];
                let [operand, zero] = self.narrowest(pair);
                (self.compare(op.negated(), operand, zero), false)
            }
            Test::Numbers { ty, op, if_nan } => {
                let (b, a) = (self.pop_number(ty)?, self.pop_number(ty)?);
                let [a, b] = self.narrowest([a, b]);
                // With a NaN, only `Ne` holds.
                match ty.is_float() && if_nan == (op == Compare::Ne) {
                    true => (self.compare(op, a, b), true),
                    false => (self.compare(op.negated(), a, b), false),
                }
            }
            Test::Null(jumps_if) => {
                let reference = self.pop_reference()?;
                (self.is_among(&reference, |choice| *choice.kind == Kind::Null), jumps_if)
            }
            Test::Same(jumps_if) => {
                let (b, a) = (self.pop_reference()?, self.pop_reference()?);
                (self.are_same(&a, &b)?, jumps_if)
            }
        })
    }
}
