//! Branches, loops and closures. Every way to leave early becomes an `Exit` from a `Labeled`.

use crate::{
    body::{Translator, by_reference, optional},
    function::ends_in,
    pattern::Refutability::{Irrefutable, Refutable},
    refuse,
};
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote};
use syn::{Arm, BinOp, Block, Expr, ExprClosure, ExprIf, Ident, Label, Lifetime, Pat, Result};

/// Something that `break`, `continue` or `return` can leave.
pub struct Target {
    kind: TargetKind,
    name: Option<Ident>,
    /// Given at the first use.
    label: Option<usize>,
}

impl Target {
    fn is_named(&self, name: &Option<Lifetime>) -> bool {
        self.name.as_ref() == name.as_ref().map(|name| &name.ident)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum TargetKind {
    Function,
    Block,
    Loop,
    Iteration { parallel: bool },
}

impl Translator {
    pub fn control(&mut self, span: Span, expr: &mut Expr) -> Result<TokenStream> {
        let kind = match expr {
            Expr::Block(block) => {
                return self
                    .target(span, TargetKind::Block, &block.label, |this| this.block(&mut block.block));
            }
            Expr::If(branch) => return self.branch(span, branch),
            Expr::Match(choice) => {
                let scrutinee = self.expr(&mut choice.expr)?;
                let arms = choice.arms.iter_mut().map(|arm| self.arm(arm)).collect::<Result<Vec<_>>>()?;
                quote!(Match(&#scrutinee, &[#(#arms),*]))
            }
            Expr::Loop(repetition) => {
                return self.target(span, TargetKind::Loop, &repetition.label, |this| {
                    let body = this.iteration(&repetition.label, false, &mut repetition.body)?;
                    Ok(this.node(span, quote!(Loop(&#body))))
                });
            }
            Expr::While(repetition) => {
                return self.target(span, TargetKind::Loop, &repetition.label, |this| {
                    let label = this.label_of(this.targets.len() - 1);
                    let exit = this.node(span, quote!(Exit(#label, None)));
                    let body = this.conditional(span, &mut repetition.cond, Some(exit), |this| {
                        this.iteration(&repetition.label, false, &mut repetition.body)
                    })?;
                    Ok(this.node(span, quote!(Loop(&#body))))
                });
            }
            Expr::ForLoop(repetition) => {
                let parallel = is_parallel(&repetition.expr);
                let items = self.expr(&mut repetition.expr)?;
                return self.target(span, TargetKind::Loop, &repetition.label, |this| {
                    let pattern = this.pattern(&mut repetition.pat, Irrefutable)?;
                    let body = this.iteration(&repetition.label, parallel, &mut repetition.body)?;
                    Ok(this.node(span, quote!(For(&#pattern, &#items, &#body))))
                });
            }
            Expr::Break(exit) => {
                let label = self.leave(exit.break_token, |target| match &exit.label {
                    Some(_) => {
                        target.is_named(&exit.label) && !matches!(target.kind, TargetKind::Iteration { .. })
                    }
                    None => target.kind == TargetKind::Loop,
                })?;
                let value = by_reference(exit.expr.as_mut().map(|value| self.expr(value)).transpose()?);
                quote!(Exit(#label, #value))
            }
            Expr::Continue(exit) => {
                let label = self.leave(exit.continue_token, |target| {
                    matches!(target.kind, TargetKind::Iteration { .. })
                        && (exit.label.is_none() || target.is_named(&exit.label))
                })?;
                quote!(Exit(#label, None))
            }
            Expr::Return(exit) => {
                let label = self.leave(exit.return_token, |target| target.kind == TargetKind::Function)?;
                let value = by_reference(exit.expr.as_mut().map(|value| self.expr(value)).transpose()?);
                quote!(Exit(#label, #value))
            }
            Expr::Try(attempt) => {
                let label =
                    self.leave(attempt.question_token, |target| target.kind == TargetKind::Function)?;
                let option = self.expr(&mut attempt.expr)?;
                quote!(Try(&#option, #label))
            }
            Expr::Closure(closure) => self.closure(span, closure)?,
            Expr::Unsafe(block) => {
                return refuse(block.unsafe_token, "`unsafe`", "use safe indexing and casts");
            }
            Expr::RawAddr(_) => return refuse(expr, "raw pointers", "use a reference or an index"),
            _ => return refuse(expr, "this kind of expression", "compute it on the host, and pass it in"),
        };
        Ok(self.node(span, kind))
    }

    /// The body of a function or closure.
    pub fn returning(
        &mut self,
        span: Span,
        body: impl FnOnce(&mut Self) -> Result<TokenStream>,
    ) -> Result<TokenStream> {
        self.target(span, TargetKind::Function, &None, body)
    }

    /// Whether what is being translated stands in the body of a `for` over `parallel(..)`.
    pub fn in_parallel_loop(&self) -> bool {
        self.targets.iter().any(|target| target.kind == TargetKind::Iteration { parallel: true })
    }

    fn iteration(&mut self, name: &Option<Label>, parallel: bool, body: &mut Block) -> Result<TokenStream> {
        let span = body.brace_token.span.open();
        self.target(span, TargetKind::Iteration { parallel }, name, |this| this.block(body))
    }

    fn target(
        &mut self,
        span: Span,
        kind: TargetKind,
        name: &Option<Label>,
        body: impl FnOnce(&mut Self) -> Result<TokenStream>,
    ) -> Result<TokenStream> {
        self.targets.push(Target {
            kind,
            name: name.as_ref().map(|label| label.name.ident.clone()),
            label: None,
        });
        let body = self.scoped(body)?;
        Ok(match self.targets.pop().and_then(|target| target.label) {
            Some(label) => self.node(span, quote!(Labeled(#label, &#body))),
            None => body,
        })
    }

    /// The label of the innermost target that passes the test.
    fn leave(&mut self, keyword: impl ToTokens, test: impl Fn(&Target) -> bool) -> Result<usize> {
        // Without a target, rustc reports the function itself.
        let Some(depth) = self.targets.iter().rposition(test) else { return Ok(0) };
        if self.targets[depth + 1..]
            .iter()
            .any(|target| target.kind == TargetKind::Iteration { parallel: true })
        {
            let construct = format!("`{}` to leave a parallel loop", keyword.to_token_stream());
            return refuse(keyword, &construct, "set a flag such as `found = true`, or drop `parallel`");
        }
        Ok(self.label_of(depth))
    }

    fn label_of(&mut self, depth: usize) -> usize {
        *self.targets[depth].label.get_or_insert_with(|| {
            self.labels += 1;
            self.labels
        })
    }

    fn branch(&mut self, span: Span, branch: &mut ExprIf) -> Result<TokenStream> {
        let otherwise = branch.else_branch.as_mut().map(|(_, otherwise)| self.expr(otherwise)).transpose()?;
        self.conditional(span, &mut branch.cond, otherwise, |this| this.block(&mut branch.then_branch))
    }

    /// `if condition { then } else { otherwise }`, where the condition may hold `let`.
    fn conditional(
        &mut self,
        span: Span,
        condition: &mut Expr,
        otherwise: Option<TokenStream>,
        then: impl FnOnce(&mut Self) -> Result<TokenStream>,
    ) -> Result<TokenStream> {
        self.scoped(|this| {
            let mut tests = Vec::new();
            this.tests(condition, &mut tests)?;
            let then = then(this)?;
            if let ([_, _, ..], Some(otherwise)) = (&tests[..], &otherwise) {
                // Any test may fail, and there is one `else`: 'done: { if a { if b { break 'done then } } else }
                this.labels += 1;
                let label = this.labels;
                let exit = this.node(span, quote!(Exit(#label, Some(&#then))));
                let nest = tests.into_iter().rfold(exit, |then, test| this.test(span, test, then, None));
                let block = this.node(span, quote!(Block(&[Statement::Expr(#nest)], Some(&#otherwise))));
                return Ok(this.node(span, quote!(Labeled(#label, &#block))));
            }
            Ok(tests.into_iter().rfold(then, |then, test| this.test(span, test, then, otherwise.clone())))
        })
    }

    /// Splits a chain of `&&` at each `let`, into values and the patterns that they must match.
    fn tests(
        &mut self,
        condition: &mut Expr,
        tests: &mut Vec<(TokenStream, Option<TokenStream>)>,
    ) -> Result<()> {
        match (has_let(condition), condition) {
            (true, Expr::Binary(both)) => {
                self.tests(&mut both.left, tests)?;
                self.tests(&mut both.right, tests)?;
            }
            (_, Expr::Let(test)) => {
                tests.push((self.expr(&mut test.expr)?, Some(self.pattern(&mut test.pat, Refutable)?)));
            }
            (_, condition) => tests.push((self.expr(condition)?, None)),
        }
        Ok(())
    }

    fn test(
        &mut self,
        span: Span,
        (value, pattern): (TokenStream, Option<TokenStream>),
        then: TokenStream,
        otherwise: Option<TokenStream>,
    ) -> TokenStream {
        let Some(pattern) = pattern else {
            let otherwise = by_reference(otherwise);
            return self.node(span, quote!(If(&#value, &#then, #otherwise)));
        };
        let otherwise = otherwise.unwrap_or_else(|| self.node(span, quote!(Tuple(&[]))));
        self.node(
            span,
            quote!(Match(&#value, &[Arm(#pattern, None, #then), Arm(Pattern::Wild, None, #otherwise)])),
        )
    }

    /// One `Arm`, or one for each alternative of a guarded pattern, since each gets its try at the guard.
    fn arm(&mut self, arm: &mut Arm) -> Result<TokenStream> {
        self.scoped(|this| {
            let (pattern, guard) = match &mut arm.pat {
                Pat::Guard(guarded) => (&mut *guarded.pat, Some(&mut *guarded.guard)),
                pattern => (pattern, None),
            };
            let patterns = match pattern {
                Pat::Or(or) if guard.is_some() => or.cases.iter_mut().collect(),
                pattern => vec![pattern],
            };
            let patterns = patterns.into_iter().map(|pattern| this.pattern(pattern, Refutable));
            let patterns = patterns.collect::<Result<Vec<_>>>()?;
            let guard = optional(guard.map(|guard| this.expr(guard)).transpose()?);
            let body = this.expr(&mut arm.body)?;
            arm.comma.get_or_insert_default();
            Ok(quote!(#(Arm(#patterns, #guard, #body)),*))
        })
    }

    fn closure(&mut self, span: Span, closure: &mut ExprClosure) -> Result<TokenStream> {
        if let Some(keyword) = closure.asyncness {
            return refuse(keyword, "`async`", "make it a plain closure");
        }
        let (first_name, mut params) = (self.names.len(), Vec::new());
        let body = self.returning(span, |this| {
            for input in &mut closure.inputs {
                params.push(this.pattern(input, Irrefutable)?);
            }
            this.expr(&mut closure.body)
        })?;
        let shadow = &closure.body;
        *closure.body = Expr::Verbatim(quote!({ __trefoil::never(); (#shadow) }));
        let moved = (first_name..self.names.len()).filter_map(|name| {
            let (outer, own): (Vec<usize>, Vec<_>) =
                self.namesakes[name].iter().partition(|&&local| local < first_name);
            (closure.capture.is_some() && !outer.is_empty()).then(|| quote!((#name, &[#(#own),*])))
        });
        Ok(quote!(Closure(&Closure { moved: &[#(#moved),*], params: &[#(#params),*], body: #body })))
    }
}

fn has_let(condition: &Expr) -> bool {
    match condition {
        Expr::Binary(both) => {
            matches!(both.op, BinOp::And(_)) && (has_let(&both.left) || has_let(&both.right))
        }
        _ => matches!(condition, Expr::Let(_)),
    }
}

/// Whether an iterator is plainly a parallel one. Lowering finds the others.
fn is_parallel(items: &Expr) -> bool {
    match items {
        Expr::Paren(paren) => is_parallel(&paren.expr),
        Expr::MethodCall(call) => is_parallel(&call.receiver),
        Expr::Call(call) => matches!(&*call.func, Expr::Path(path) if ends_in(&path.path, "parallel")),
        _ => false,
    }
}
