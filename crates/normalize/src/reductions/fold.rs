//! Recognises a cell that is only combined with other values by one operation, or only set to one value.

use super::{Cell, Reduction, infer::Inference, refusal::Flaw};
use std::collections::HashSet;
use trefoil_ir::{Binary, Constant, Definition, Function, Inst, Op, Reducer, Scalar, Unary, Value};

/// All that may happen to a cell in one iteration.
#[derive(Default)]
struct Updates {
    /// The operation, and an instruction that applies it.
    op: Option<(Binary, Inst)>,
    /// The value that may replace the running one, and the instruction that chooses it.
    stored: Option<(Value, Inst)>,
}

impl Inference<'_> {
    /// Walks from the cell's next value back to its current one, along every path.
    pub(super) fn fold(&self, cell: Cell) -> Result<Option<Reduction>, Flaw> {
        let f = self.cells.f;
        let mut updates = Updates::default();
        let (mut pending, mut seen) = (vec![(cell.next, cell.assignment)], HashSet::new());
        while let Some((value, user)) = pending.pop() {
            if Some(value) == cell.current || !seen.insert(value) {
                continue;
            }
            if !self.taint.has(value) {
                if let Some(either) = self.alternatives(cell, value) {
                    pending.extend(either.map(|value| (value, user)));
                } else if updates.stored.replace((value, user)).is_some() {
                    return Err(Flaw::Overwritten(user));
                }
            } else if let Some(carried) = self.cells.carried(value) {
                if carried.owner == cell.owner {
                    return Err(Flaw::Reads(user, value));
                }
                pending.extend([(carried.initial, user), (carried.next, cell.assignment)]);
            } else if let Definition::Result(inst, at) = f[value].definition {
                let (op, earlier) = self.step(cell, inst, at)?;
                pending.extend(earlier.into_iter().map(|earlier| (earlier, inst)));
                if let Some(op) = op
                    && let Some((other, later)) = updates.op.replace((op, inst))
                    && other != op
                {
                    return Err(Flaw::Mixed(later, [op, other]));
                }
            }
        }
        self.conclude(cell, &updates)
    }

    /// The two values that one inside the loop may be, if it is only passed on.
    fn alternatives(&self, cell: Cell, value: Value) -> Option<[Value; 2]> {
        let f = self.cells.f;
        let carried = self.cells.carried(value).map(|carried| [carried.initial, carried.next]);
        let chosen = self.cells.choice(value).map(|choice| [choice.then, choice.otherwise]);
        carried.or(chosen).filter(|_| f.is_defined_in(value, f[cell.owner].regions[0]))
    }

    /// The operation by which a result follows from earlier running values, and those values.
    fn step(&self, cell: Cell, inst: Inst, at: usize) -> Result<(Option<Binary>, Vec<Value>), Flaw> {
        let f = self.cells.f;
        let (data, ty) = (&f[inst], f.scalar(cell.next));
        let (result, is_running) = (data.results[at], |value| self.taint.has(value));
        if let Some(choice) = self.cells.choice(result) {
            let is = |arm: Value, truth| arm == choice.condition || f.int_constant(arm) == Some(truth);
            let is_bool = ty == Scalar::Bool;
            return match (choice.then, choice.otherwise) {
                (then, otherwise) if !is_running(choice.condition) => Ok((None, vec![then, otherwise])),
                // `found || term` and `all && term`.
                (then, term) if is_bool && is(then, 1) && !is_running(term) => {
                    Ok((Some(Binary::Or), vec![choice.condition]))
                }
                (term, otherwise) if is_bool && is(otherwise, 0) && !is_running(term) => {
                    Ok((Some(Binary::And), vec![choice.condition]))
                }
                _ => Err(Flaw::Decides(inst, choice.condition)),
            };
        }
        // The low bits of a wider sum, product or mask are those of the narrow one.
        let keeps_type = f.scalar(result) == ty;
        let reduces = |op: Binary| {
            op.identity(ty).is_some() && (keeps_type || !matches!(op, Binary::Min | Binary::Max))
        };
        let (op, earlier) = match (&data.op, &data.operands[..]) {
            (Op::Binary(_), &[a, b]) if is_running(a) && is_running(b) => {
                let is_own = |value| self.taint.sources(value).all(|source| Some(source) == cell.current);
                return Err(Flaw::Reads(inst, if is_own(a) { b } else { a }));
            }
            (Op::Binary(Binary::Sub), &[a, _]) if is_running(a) => (Some(Binary::Add), a),
            (&Op::Binary(op), &[a, b]) if reduces(op) => (Some(op), if is_running(a) { a } else { b }),
            (Op::Unary(Unary::Not), &[x]) => (Some(Binary::Xor), x),
            (&Op::Cast(to), &[x])
                if [ty, to, f.scalar(x)].iter().all(|t| t.is_int() && t.bits() >= ty.bits()) =>
            {
                (None, x)
            }
            (Op::Parallel(reducers), [_, _, initial @ ..]) if !is_running(f[data.regions[0]].yields[at]) => {
                match Reducer::positions(reducers).find(|(_, positions)| positions.contains(&at)) {
                    Some((Reducer::Fold(op), _)) if reduces(op) => (Some(op), initial[at]),
                    _ => return Err(Flaw::Operation(inst)),
                }
            }
            _ => return Err(Flaw::Operation(inst)),
        };
        Ok((op, vec![earlier]))
    }

    fn conclude(&self, cell: Cell, updates: &Updates) -> Result<Option<Reduction>, Flaw> {
        let f = self.cells.f;
        let op = updates.op.map(|(op, _)| op);
        let Some((stored, user)) = updates.stored else { return Ok(op.map(|op| Reduction::Fold(cell, op))) };
        let is_fixed = !f.is_defined_in(stored, f[cell.owner].regions[0])
            && f.ty(stored) == f.ty(cell.next)
            && !f.ty(stored).is_array();
        match op {
            Some(op) if absorbs(f, stored, op) => Ok(Some(Reduction::Fold(cell, op))),
            Some(_) => Err(Flaw::Overwritten(user)),
            None if is_fixed => Ok(Some(Reduction::Store(cell, stored))),
            None => Err(Flaw::Overwritten(cell.assignment)),
        }
    }
}

/// Whether the operation gives this value whatever it is combined with. Storing it is then an
/// update like any other: `found = true` is `found |= true`.
pub(crate) fn absorbs(f: &Function, value: Value, op: Binary) -> bool {
    let ty = f.scalar(value);
    let absorbing = match op {
        Binary::And | Binary::Mul => 0,
        Binary::Or => -1,
        Binary::Min => ty.min_int(),
        Binary::Max => ty.max_int(),
        _ => return false,
    };
    !ty.is_float() && op.accepts(ty) && f.constant(value) == Some(Constant::int(ty, absorbing))
}
