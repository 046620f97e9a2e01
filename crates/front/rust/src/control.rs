//! Blocks, `match`, `for`, and the ways to leave them.

use crate::{
    lowerer::{Flow, Lowerer, Stop},
    syntax::{Arm, Expr, Kind, Label, Pattern, Statement},
    val::{Place, Val},
};
use trefoil_ir::Value;

/// The most arms of a `match` that nest as `if` and `else`. Any before them stand side by side.
const NESTED_ARMS: usize = 32;

impl Lowerer {
    /// Lowers with a scope for new variables.
    pub fn scoped<T>(&mut self, lower: impl FnOnce(&mut Self) -> Flow<T>) -> Flow<T> {
        let outer = self.frame.locals.len();
        let lowered = lower(self);
        self.frame.locals.truncate(outer);
        lowered
    }

    /// The same, and drops the ends that those own.
    fn owning_scope(&mut self, lower: impl FnOnce(&mut Self) -> Flow) -> Flow {
        self.scoped(|this| this.owning(lower))
    }

    pub fn statements(&mut self, statements: &'static [Statement], value: Option<&'static Expr>) -> Flow {
        self.owning_scope(|this| {
            for statement in statements {
                match statement {
                    Statement::Expr(expr) => {
                        drop(this.owning(|this| this.value(expr).map(|val| this.discard(val)))?)
                    }
                    Statement::Let(pattern, None, _) => this.declare(pattern),
                    Statement::Let(pattern, Some(value), otherwise) => {
                        this.at(value.0, |this| this.binding(pattern, value, otherwise.as_ref()))?;
                    }
                }
            }
            this.optional_value(value)
        })
    }

    fn binding(
        &mut self,
        pattern: &'static Pattern,
        value: &'static Expr,
        otherwise: Option<&'static Expr>,
    ) -> Flow<()> {
        let outer = self.owners.len();
        let (place, temporaries) = (self.scrutinee(value, [pattern])?, outer..self.owners.len());
        if let Some(otherwise) = otherwise {
            let matches = self.test(pattern, place.clone())?;
            self.if_else(matches, |_| Ok(()), |this| this.value(otherwise).map(drop))?;
        }
        self.bind(pattern, place)?;
        // A temporary that a `let` borrows lives as long as the variables.
        if !matches!(value.1, Kind::Borrow(..)) && !pattern.borrows() {
            self.end_owners(temporaries);
        }
        Ok(())
    }

    pub fn choose(&mut self, scrutinee: &'static Expr, arms: &'static [Arm]) -> Flow {
        let place = self.scrutinee(scrutinee, arms.iter().map(|arm| &arm.0))?;
        let (flat, nested) = arms.split_at(arms.len().saturating_sub(NESTED_ARMS));
        if flat.is_empty() {
            return self.nested_arms(&place, nested);
        }
        let (result, mut is_open) = (self.result_slot(), self.b.literal(true));
        for arm in flat {
            let is_taken = self.short_circuit(is_open, false, |this| this.takes(&place, arm))?;
            self.when(is_taken, |this| this.arm(&place, arm).and_then(|val| this.write(&result, val)))?;
            is_open = self.xor(is_open, is_taken);
        }
        self.when(is_open, |this| this.nested_arms(&place, nested).and_then(|val| this.write(&result, val)))?;
        self.read(&result)
    }

    fn nested_arms(&mut self, place: &Place, arms: &'static [Arm]) -> Flow {
        match arms {
            [] => Err(Stop::Diverged),
            // rustc has checked that some arm matches.
            [last] => self.arm(place, last),
            [first, rest @ ..] => {
                let is_taken = self.takes(place, first)?;
                self.branch(is_taken, |this| this.arm(place, first), |this| this.nested_arms(place, rest))
            }
        }
    }

    fn takes(&mut self, place: &Place, Arm(pattern, guard, _): &'static Arm) -> Flow<Value> {
        let matches = self.test(pattern, place.clone())?;
        let Some(guard) = guard else { return Ok(matches) };
        // Rust tries the guard on each alternative. The macro has made arms of the outermost ones.
        if pattern.binds_alternatives() {
            let construct = "a guard on variables from an inner `|`";
            return self.at(guard.0, |this| this.refuse(construct, "move the `|` to the top of the pattern"));
        }
        self.short_circuit(matches, false, |this| {
            this.scoped(|this| {
                let owners = this.owners.len();
                this.bind(pattern, place.clone())?;
                if this.owners.len() > owners {
                    let construct = "a guard on an arm that takes an end of a channel";
                    return this.at(guard.0, |this| this.refuse(construct, "test with `if` in the arm"));
                }
                this.number(guard)
            })
        })
    }

    fn arm(&mut self, place: &Place, Arm(pattern, _, body): &'static Arm) -> Flow {
        self.owning_scope(|this| this.bind(pattern, place.clone()).and_then(|()| this.value(body)))
    }

    pub fn for_loop(&mut self, pattern: &'static Pattern, items: &'static Expr, body: &'static Expr) -> Flow {
        self.owning(|this| {
            let items =
                this.value(items).map(|items| this.take_over(items)).and_then(|items| this.iterate(items))?;
            items.for_each(this, &mut |this, item| {
                let trip =
                    |this: &mut Self| this.bind(pattern, Place::Value(item)).and_then(|()| this.value(body));
                this.owning_scope(trip).map(drop)
            })?;
            Ok(Val::unit())
        })
    }

    pub fn labeled(&mut self, label: Label, body: &'static Expr) -> Flow {
        let result = self.result_slot();
        self.block(|this, exit| {
            this.frame.exits.push((label, exit, result.clone()));
            let val = this.value(body);
            this.frame.exits.pop();
            this.write(&result, val?)
        })?;
        self.read(&result)
    }

    pub fn leave<T>(&mut self, label: Label, val: Val) -> Flow<T> {
        let found = self.frame.exits.iter().rfind(|exit| exit.0 == label);
        let (_, exit, result) = found.cloned().expect("rustc has resolved the label");
        self.write(&result, val)?;
        self.exit(exit)
    }

    /// `option?`
    pub fn attempt(&mut self, option: &'static Expr, label: Label) -> Flow {
        let option = Place::Value(self.value(option)?);
        let ((is_some, payload), none) = (self.option_parts(&option)?, self.none());
        self.if_else(is_some, |_| Ok(()), |this| this.leave(label, none))?;
        self.read(&payload.ok_or(Stop::Diverged)?)
    }
}
