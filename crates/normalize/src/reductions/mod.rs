//! Turns the cells of parallel loops into reducers.
//!
//! The hard part is to show that a cell is a reduction at all. After that, the body stays as it is:
//! each iteration starts the cell from a neutral value, and what it makes of that is its term.

mod best;
mod cells;
mod fold;
mod infer;
mod refusal;
mod speculation;
mod taint;

use crate::shadow::Shadows;
use cells::Cell;
pub(crate) use cells::Cells;
pub(crate) use fold::absorbs;
pub(crate) use speculation::version_loops;
use std::collections::HashMap;
pub(crate) use taint::Taint;
use trefoil_ir::{
    Binary, Builder, Compare, Function, Inst, Op, Reducer, Result, Rewrite, Rewriter, Scalar, Value, Values,
    Variable,
};

/// The simplified function with reducers for its cells, unless one is no reduction.
pub(crate) fn infer_reductions(f: Function) -> Result<Function> {
    if !f.contains(f.body, Op::is_source_form) {
        return Ok(f);
    }
    let cells = Cells::new(&f);
    // From the inside out, since the innermost loop gives the clearest refusal.
    let mut loops: Vec<Inst> = f.walk(f.body).filter(|&inst| !cells.of_loop(inst).is_empty()).collect();
    loops.sort();
    let mut pass = Reduce {
        rewriter: Rewriter::new(&f),
        reductions: HashMap::new(),
        tracked: HashMap::new(),
        adopted: HashMap::new(),
        contents: HashMap::new(),
        adopted_by_loop: HashMap::new(),
    };
    for owner in loops {
        let reductions = infer::infer(&cells, owner)?;
        for reduction in &reductions {
            if let Reduction::Best(best) = reduction {
                pass.tracked.extend(best.tracked.iter().map(|&value| (value, best.beats)));
            }
        }
        pass.reductions.insert(owner, reductions);
    }
    Ok(pass.run())
}

/// The parallel loops with a cell that is no reduction.
pub(crate) fn refused_loops(f: &Function) -> Vec<Inst> {
    let cells = Cells::new(f);
    f.walk(f.body)
        .filter(|&inst| !cells.of_loop(inst).is_empty() && infer::infer(&cells, inst).is_err())
        .collect()
}

enum Reduction {
    Fold(Cell, Binary),
    /// The cell is only ever set to this value, from outside the loop.
    Store(Cell, Value),
    Best(Best),
}

/// A running best. Each iteration starts from the values before the loop, so it adopts all that
/// the plain loop would, and perhaps more, which the reducer then turns down.
struct Best {
    beats: Compare,
    key: Cell,
    payloads: Vec<Cell>,
    /// The key's running values, if an iteration must say whether it adopted anything. That is so
    /// where a tie wins, since the values before the loop would then win again.
    tracked: Vec<Value>,
}

impl Best {
    fn cells(&self) -> impl Iterator<Item = &Cell> {
        std::iter::once(&self.key).chain(&self.payloads)
    }
}

struct Reduce<'a> {
    rewriter: Rewriter<'a>,
    reductions: HashMap<Inst, Vec<Reduction>>,
    /// The running keys that have a shadow, with the comparison that replaces them.
    tracked: HashMap<Value, Compare>,
    /// The shadows: whether the iteration has adopted anything so far.
    adopted: HashMap<Value, Value>,
    /// What each cell holds at this point, and for a key, its shadow.
    contents: HashMap<Variable, Value>,
    adopted_by_loop: HashMap<Variable, Value>,
}

impl<'a> Rewrite<'a> for Reduce<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.rewriter
    }

    fn inst(&mut self, inst: Inst) {
        let data = &self.rewriter.old[inst];
        match data.op {
            Op::Declare(variable) => {
                self.contents.insert(variable, self.rewriter.value(data.operands[0]));
                let adopted = self.shadow(data.operands[0]);
                self.adopted_by_loop.insert(variable, adopted);
            }
            Op::Get(variable) => {
                self.rewriter.bind(data.results[0], self.contents[&variable]);
                if self.is_shadowed(data.results[0]) {
                    self.bind_shadow(data.results[0], self.adopted_by_loop[&variable]);
                }
            }
            Op::Set(_) => {}
            Op::Parallel(ref reducers) => self.parallel(inst, reducers.clone()),
            Op::Binary(Binary::Min | Binary::Max) if self.is_shadowed(data.results[0]) => {
                let at = usize::from(self.is_shadowed(data.operands[0]));
                let (candidate, incumbent) = (data.operands[at], data.operands[1 - at]);
                let (compared, earlier) =
                    (self.rewriter.values(&[candidate, incumbent]), self.shadow(incumbent));
                let wins = self.rewriter.new.op(Op::Compare(self.tracked[&data.results[0]]), &compared);
                let adopted = self.rewriter.new.binary(Binary::Or, earlier, wins);
                self.bind_shadow(data.results[0], adopted);
                self.copy(inst);
            }
            _ => self.copy_with_shadows(inst),
        }
    }
}

impl<'a> Shadows<'a> for Reduce<'a> {
    const TYPE: Scalar = Scalar::Bool;

    fn is_shadowed(&self, old: Value) -> bool {
        self.tracked.contains_key(&old)
    }

    /// Any other value that takes the place of a running key is a candidate, and so adopted.
    fn shadow(&mut self, old: Value) -> Value {
        self.adopted.get(&old).copied().unwrap_or_else(|| self.rewriter.new.literal(true))
    }

    fn bind_shadow(&mut self, old: Value, adopted: Value) {
        self.adopted.insert(old, adopted);
    }
}

impl Reduce<'_> {
    fn parallel(&mut self, inst: Inst, mut reducers: Vec<Reducer>) {
        let old = self.rewriter.old;
        let (data, body) = (&old[inst], old[inst].regions[0]);
        let reductions = self.reductions.remove(&inst).unwrap_or_default();
        let mut operands = self.rewriter.values(&data.operands);
        reducers.extend(reductions.iter().map(|reduction| self.start(reduction, &mut operands)));

        let params = self.rewriter.new.begin(&old.types(&old[body].params));
        let mut terms = self.splice(body, &params);
        reductions.iter().for_each(|reduction| terms.extend(self.terms(reduction)));
        let region = self.rewriter.new.end(&terms);

        self.rewriter.imitate(inst);
        let results = self.rewriter.new.push(Op::Parallel(reducers), &operands, &[region]);
        let (stated, inferred) = results.split_at(data.results.len());
        self.rewriter.bind_all(&data.results, stated);
        let mut inferred = inferred.iter().copied();
        for reduction in &reductions {
            self.finish(reduction, || inferred.next().expect("each position has a result"));
        }
    }

    /// Adds the initial values, and sets the cells to what an iteration starts from.
    fn start(&mut self, reduction: &Reduction, initial: &mut Values) -> Reducer {
        let new = &mut self.rewriter.new;
        let no = new.literal(false);
        match *reduction {
            Reduction::Fold(cell, op) => {
                let identity = op.identity(new.scalar(self.contents[&cell.variable])).expect("it reduces");
                initial.extend(self.contents.insert(cell.variable, new.literal(identity)));
                Reducer::Fold(op)
            }
            Reduction::Store(..) => {
                initial.push(no);
                Reducer::Fold(Binary::Or)
            }
            Reduction::Best(ref best) => {
                initial.extend(self.adopted_by_loop.insert(best.key.variable, no));
                initial.extend(best.cells().map(|cell| self.contents[&cell.variable]));
                Reducer::Best { beats: best.beats, payloads: best.payloads.len() }
            }
        }
    }

    fn terms(&mut self, reduction: &Reduction) -> Values {
        match *reduction {
            Reduction::Fold(cell, _) => self.rewriter.values(&[cell.next]),
            Reduction::Store(cell, stored) => {
                let [next, stored] = [cell.next, stored].map(|value| self.rewriter.value(value));
                Values::from_slice(&[have_same_bits(&mut self.rewriter.new, next, stored)])
            }
            Reduction::Best(ref best) => {
                // After one plain adoption, the term need not hold the old values, only say so.
                let old = self.rewriter.old;
                let adoption = |cell: &Cell| match old.expression(cell.next)? {
                    (Op::Select, &[condition, adopted, previous]) if Some(previous) == cell.current => {
                        Some((condition, adopted))
                    }
                    _ => None,
                };
                let condition = best.cells().find_map(adoption).map(|(condition, _)| condition);
                let mut taken = self.shadow(best.key.next);
                if let Some(condition) = condition {
                    let condition = self.rewriter.value(condition);
                    taken = self.rewriter.new.binary(Binary::And, condition, taken);
                }
                let term = |cell: &Cell| match adoption(cell) {
                    Some((own, adopted)) if Some(own) == condition => adopted,
                    _ => cell.next,
                };
                std::iter::once(taken)
                    .chain(best.cells().map(|cell| self.rewriter.value(term(cell))))
                    .collect()
            }
        }
    }

    /// Sets the cells from the loop's results, which `result` gives in turn.
    fn finish(&mut self, reduction: &Reduction, mut result: impl FnMut() -> Value) {
        match *reduction {
            Reduction::Fold(cell, _) => drop(self.contents.insert(cell.variable, result())),
            Reduction::Store(cell, stored) => {
                let stored = self.rewriter.value(stored);
                let last = self.rewriter.new.select(result(), stored, self.contents[&cell.variable]);
                self.contents.insert(cell.variable, last);
            }
            Reduction::Best(ref best) => {
                self.adopted_by_loop.insert(best.key.variable, result());
                self.contents.extend(best.cells().map(|cell| (cell.variable, result())));
            }
        }
    }
}

fn have_same_bits(b: &mut Builder, first: Value, second: Value) -> Value {
    let ty = b.scalar(first);
    let [first, second] = [first, second]
        .map(|value| if ty.is_float() { b.op(Op::Bitcast(ty.unsigned()), &[value]) } else { value });
    b.compare(Compare::Eq, first, second)
}
