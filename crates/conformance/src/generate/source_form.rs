//! Variables, blocks and exits, and the reductions that the normaliser infers from them.

use super::Generator;
use trefoil_ir::{Binary, Compare, Op, Scalar, Unary, Variable};

/// Variables that an enclosing parallel loop may only update, and in this way.
#[derive(Clone, Copy)]
pub enum Reduction {
    Fold(Variable, Binary),
    Best { key: Variable, position: Variable, beats: Compare },
}

impl Generator {
    pub(super) fn source_statement(&mut self) -> Option<()> {
        self.one_of(
            "source form",
            (),
            &[
                (3, |g, ()| g.variable()),
                (6, |g, ()| {
                    let &(variable, _) =
                        g.dice.any(g.scope.variables.iter().filter(|variable| variable.1))?;
                    g.assign(variable);
                    Some(())
                }),
                (3, |g, ()| g.block()),
                (8, |g, ()| g.conditional_exit()),
                (8, |g, ()| {
                    let &reduction = g.dice.any(&g.scope.reductions)?;
                    g.reduce(reduction);
                    Some(())
                }),
                (1, |g, ()| g.inferred_histogram()),
            ],
        );
        Some(())
    }

    /// Declares a variable, and assigns it in a branch or a loop that has exits.
    fn variable(&mut self) -> Option<()> {
        let ty = self.any_type();
        let initial = self.operand(ty);
        let variable = self.b.declare("x", initial);
        self.scope.variables.push((variable, true));
        let body = move |g: &mut Self| {
            g.conditional_exit();
            g.assign(variable);
            g.statements(0, 2);
        };
        match self.dice.below(3) {
            _ if !self.may_nest() => self.assign(variable),
            0 => {
                let condition = self.condition();
                self.when(condition, body);
            }
            1 => self.labelled(body),
            _ => self.labelled(|g| {
                let limit = g.sequential_limit();
                let span = g.span(limit);
                g.for_over(&span, &[], |g, _, _| {
                    g.labelled(body);
                    (g.b.literal(true), Vec::new())
                });
            }),
        }
        let last = self.b.get(variable);
        self.offer(&[last]);
        Some(())
    }

    fn assign(&mut self, variable: Variable) {
        let old = self.b.get(variable);
        let new = self.combined_with(old);
        self.b.set(variable, new);
    }

    fn labelled(&mut self, build: impl FnOnce(&mut Self)) {
        let label = self.b.label();
        let region = self.region(&[], |g, _| {
            g.scope.labels.push(label);
            build(g);
            Vec::new()
        });
        self.b.push(Op::Block(label), &[], &[region]);
    }

    fn block(&mut self) -> Option<()> {
        self.may_nest().then(|| {
            self.labelled(|g| {
                g.statements(0, 1);
                g.conditional_exit();
                g.statements(1, 2);
            });
        })
    }

    fn conditional_exit(&mut self) -> Option<()> {
        let &label = self.dice.any(&self.scope.labels)?;
        let condition = if self.dice.percent(50) {
            self.condition()
        } else {
            let stays = self.mostly_true(5);
            self.b.unary(Unary::Not, stays)
        };
        self.when(condition, |g| {
            g.statements(0, 1);
            g.settle(&mut []);
            g.b.exit(label);
        });
        Some(())
    }

    pub(super) fn inferred_reduction(&mut self) -> Option<()> {
        let (span, ty) = (self.parallel_span(), self.any_type());
        let (reduction, variables) = if ty != Scalar::Bool && self.dice.percent(30) {
            let (initial, nowhere) = (self.uniform(ty), self.b.literal(-1i64));
            let (key, position) = (self.b.declare("best", initial), self.b.declare("position", nowhere));
            (Reduction::Best { key, position, beats: self.ordering() }, vec![key, position])
        } else {
            let op = self.reducing_op(ty);
            let initial = self.starting_value(op, ty);
            let total = self.b.declare("total", initial);
            (Reduction::Fold(total, op), vec![total])
        };
        self.for_each(&span, |g, _| {
            g.scope.reductions.push(reduction);
            g.statements(0, 1);
            g.reduce_somewhere(reduction);
        });
        for variable in variables {
            let result = self.b.get(variable);
            self.offer(&[result]);
            self.scope.variables.push((variable, true));
        }
        Some(())
    }

    /// Updates the reduction here, under a condition, or in an inner loop.
    fn reduce_somewhere(&mut self, reduction: Reduction) {
        match self.dice.below(8) {
            0 | 1 if self.may_nest() => {
                let condition = self.condition();
                self.when(condition, |g| g.reduce_somewhere(reduction));
            }
            2 if self.may_nest() => {
                let limit = self.sequential_limit();
                let span = self.span(limit);
                self.for_over(&span, &[], |g, _, _| {
                    g.reduce_somewhere(reduction);
                    (g.b.literal(true), Vec::new())
                });
            }
            3 if self.may_go_parallel() => {
                let span = self.parallel_span();
                self.for_each(&span, |g, _| g.reduce_somewhere(reduction));
            }
            _ => self.reduce(reduction),
        }
    }

    fn reduce(&mut self, reduction: Reduction) {
        match reduction {
            Reduction::Fold(total, op) => {
                let term = self.term(op, self.b[total].ty.scalar());
                let old = self.b.get(total);
                let new = match self.dice.below(4) {
                    0 if op == Binary::Add => self.b.binary(Binary::Sub, old, term),
                    1 => self.b.binary(op, term, old),
                    _ => self.b.binary(op, old, term),
                };
                self.b.set(total, new);
            }
            Reduction::Best { key, position, beats } => {
                let candidate = self.key(self.b[key].ty.scalar());
                let here = self.grid(self.scope.axes.clone()).0.emit(&mut self.b, Scalar::I64);
                let best = self.b.get(key);
                let is_better = self.b.compare(beats, candidate, best);
                self.when(is_better, |g| {
                    g.b.set(key, candidate);
                    g.b.set(position, here);
                });
            }
        }
    }
}
