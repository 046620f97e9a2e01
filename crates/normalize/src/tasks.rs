//! The rules for where tasks, host functions and channels may stand, and the variables that tasks assign.

use std::collections::HashMap;
use trefoil_ir::{Error, Function, Inst, Op, Result, Rewrite, Rewriter, Value, Variable};

/// The function, which has no calls, with each variable that a task assigns in an array of its own. A scope in a
/// parallel loop runs its tasks one after another.
pub(crate) fn admit_tasks(f: Function) -> Result<Function> {
    if !f.contains(f.body, Op::is_concurrent) {
        return Ok(f);
    }
    let (mut declarations, mut cells) = (HashMap::new(), HashMap::new());
    for inst in f.walk(f.body) {
        check_place(&f, inst)?;
        match f[inst].op {
            Op::Declare(variable) => _ = declarations.insert(variable, task_around(&f, inst)),
            Op::Set(variable) if declarations[&variable] != task_around(&f, inst) => {
                if f[variable].ty.is_array() {
                    let message = format!("a task makes `{}` refer to another array", f[variable].name);
                    return Err(Error::unsupported(&f[inst].loc, message, "copy the elements instead"));
                }
                cells.insert(variable, None);
            }
            _ => {}
        }
    }
    Ok(Admitter { rewriter: Rewriter::new(&f), cells }.run())
}

/// The instructions around one, from the inside out.
fn owners(f: &Function, inst: Inst) -> impl Iterator<Item = Inst> {
    f.ancestors(f[inst].parent).filter_map(|region| f[region].owner)
}

pub(crate) fn task_around(f: &Function, inst: Inst) -> Option<Inst> {
    owners(f, inst).find(|&owner| matches!(f[owner].op, Op::Spawn(_)))
}

fn is_in_parallel_loop(f: &Function, inst: Inst) -> bool {
    owners(f, inst).any(|owner| f[owner].op.is_parallel())
}

fn check_place(f: &Function, inst: Inst) -> Result<()> {
    let refuse = |message: &str, help: &str| Err(Error::unsupported(&f[inst].loc, message, help));
    match &f[inst].op {
        Op::Spawn(_) => {
            let mut around = owners(f, inst).map(|owner| &f[owner].op);
            match around.find(|op| matches!(op, Op::Scope | Op::Spawn(_) | Op::Parallel(_))) {
                Some(Op::Scope) => Ok(()),
                Some(Op::Parallel(_)) => refuse(
                    "this spawns a task in a parallel loop",
                    "drop `parallel`: the tasks run beside each other anyway",
                ),
                _ => refuse("this spawns a task outside a scope of its own", "open a scope around it"),
            }
        }
        Op::Host(callee) if is_in_parallel_loop(f, inst) => refuse(
            &format!("this calls the host function `{}` in a parallel loop", callee.name),
            "call it before or after the loop, or spawn tasks instead",
        ),
        Op::Channel(_) if is_in_parallel_loop(f, inst) => refuse(
            "this uses a channel in a parallel loop, whose iterations have no order",
            "drop `parallel`",
        ),
        Op::Start(_) => Err(Error::invalid(&f[inst].loc, "a program cannot hold `start`: write `spawn`")),
        _ => Ok(()),
    }
}

struct Admitter<'a> {
    rewriter: Rewriter<'a>,
    /// The variables that become arrays, with those once they are made.
    cells: HashMap<Variable, Option<Value>>,
}

impl<'a> Rewrite<'a> for Admitter<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.rewriter
    }

    fn inst(&mut self, inst: Inst) {
        let (old, data) = (self.rewriter.old, &self.rewriter.old[inst]);
        match data.op {
            Op::Scope | Op::Spawn(_) if is_in_parallel_loop(old, inst) => {
                let yields = self.splice(data.regions[0], &[]);
                self.rewriter.bind_all(&data.results, &yields);
            }
            Op::Declare(variable) | Op::Get(variable) | Op::Set(variable)
                if self.cells.contains_key(&variable) =>
            {
                let (operands, ty) = (self.rewriter.values(&data.operands), old[variable].ty.scalar());
                let new = &mut self.rewriter.new;
                let [zero, one] = [0_u64, 1].map(|number| new.literal(number));
                let cell = self.cells[&variable].unwrap_or_else(|| new.op(Op::Alloc(ty), &[one]));
                new.set_name(cell, old[variable].name.clone());
                self.cells.insert(variable, Some(cell));
                if let [value] = operands[..] {
                    return new.store(cell, zero, value);
                }
                let value = new.load(ty, cell, zero);
                self.rewriter.bind(data.results[0], value);
            }
            _ => self.copy(inst),
        }
    }
}
