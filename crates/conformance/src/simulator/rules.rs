//! What can be known of a kernel before it runs.
//!
//! The IR's verifier does not take the thread form. So it is shown a copy in which ordinary
//! operations, with the same rules for types and for writing, stand in for those of the thread form.

use std::collections::HashSet;
use trefoil_ir::{
    Binary, Function, Inst, InstData, Label, Module, Op, Region, Rewrite, Rewriter, Scalar, ThreadOp, Type,
    Value, Values, Variable,
};
use trefoil_runtime::{Kernel, Shape};

/// Says how a kernel breaks the rules of [`Kernel`] or the limits of `shape`, if it does.
pub fn check(kernel: &Kernel, shape: Shape) -> Result<(), String> {
    check_header(kernel, shape)?;
    let mut stand_in = Module::default();
    for f in kernel.module.functions.values() {
        ensure(f.cold != std::ptr::eq(f, kernel.entry()), "all functions but the last must be cold")?;
        check_scopes(f, f.body, &mut HashSet::new())?;
        for inst in f.walk(f.body).map(|inst| &f[inst]) {
            check_operation(f, inst, kernel.threads, shape)
                .map_err(|rule| format!("{}: {:?}: {rule}", inst.loc, inst.op))?;
        }
        stand_in.functions.push(StandIn(Rewriter::new(f)).run());
    }
    trefoil_ir::verify(&stand_in).map_err(|error| error.to_string())?;
    check_shared_bytes(kernel.entry(), shape)
}

fn ensure(holds: bool, rule: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(rule.into()) }
}

fn within(what: &str, amount: u64, limit: u32) -> Result<(), String> {
    ensure(amount <= limit.into(), &format!("it has {amount} {what}, and the limit is {limit}"))
}

fn check_header(kernel: &Kernel, shape: Shape) -> Result<(), String> {
    let f = kernel.entry();
    ensure(f.types(f.params()).starts_with(&[Scalar::U32.into(); 2]), "it must take two u32 first")?;
    ensure(f.result_types().is_empty(), "it must return nothing")?;
    ensure(kernel.threads > 0, "it has no threads")?;
    within("threads", kernel.threads.into(), shape.group_threads)?;
    within("parameters", f.params().len() as u64 - 2, shape.parameters)
}

fn check_shared_bytes(f: &Function, shape: Shape) -> Result<(), String> {
    let bytes = |inst: &InstData| match inst.op {
        Op::Thread(ThreadOp::Shared(element)) => {
            Some((f.constant(inst.operands[0])?.bits() * element.bytes()).next_multiple_of(16))
        }
        _ => None,
    };
    let total = f[f.body].insts.iter().filter_map(|&inst| bytes(&f[inst])).sum();
    within("shared bytes", total, shape.shared_bytes)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Name {
    Value(Value),
    Variable(Variable),
    Label(Label),
}

/// Only a function whose names are in scope can be copied.
fn check_scopes(f: &Function, region: Region, visible: &mut HashSet<Name>) -> Result<(), String> {
    let look_up = |name: Name, visible: &HashSet<Name>| match name {
        Name::Value(value) if f.constant(value).is_some() => Ok(()),
        _ if visible.contains(&name) => Ok(()),
        _ => Err(format!("{name:?} is used before its definition, or outside its region")),
    };
    let mut own: Vec<Name> = f[region].params.iter().copied().map(Name::Value).collect();
    if let Some(Op::Block(label)) = f[region].owner.map(|owner| &f[owner].op) {
        own.push(Name::Label(*label));
    }
    visible.extend(&own);
    for inst in f[region].insts.iter().map(|&inst| &f[inst]) {
        let known = own.len();
        inst.operands.iter().try_for_each(|&value| look_up(Name::Value(value), visible))?;
        match inst.op {
            Op::Declare(variable) => own.push(Name::Variable(variable)),
            Op::Get(variable) | Op::Set(variable) => look_up(Name::Variable(variable), visible)?,
            Op::Exit(label) => look_up(Name::Label(label), visible)?,
            _ => inst.regions.iter().try_for_each(|&inner| check_scopes(f, inner, visible))?,
        }
        own.extend(inst.results.iter().copied().map(Name::Value));
        visible.extend(&own[known..]);
    }
    f[region].yields.iter().try_for_each(|&value| look_up(Name::Value(value), visible))?;
    for name in &own {
        visible.remove(name);
    }
    Ok(())
}

fn check_operation(f: &Function, inst: &InstData, threads: u32, shape: Shape) -> Result<(), String> {
    use {Op::*, ThreadOp::*};
    let is_access =
        inst.op.is_access() || matches!(inst.op, Thread(LoadOnce(_) | LoadMany(..) | StoreMany | FetchAdd));
    let yields = inst.regions.iter().flat_map(|&region| &f[region].yields);
    let mut passed_on = inst.operands.iter().skip(is_access.into()).chain(yields);
    let is_local =
        |&value: &Value| matches!(f.expression(value), Some((Table(_) | Thread(Shared(_) | Private(_)), _)));
    ensure(!passed_on.any(is_local), "only array parameters may be passed on")?;

    match inst.op {
        Math(_) | Interior | Alloc(_) | Len | Check(..) | Print(_) | Parallel(_) | Launch(_) => {
            Err("a kernel cannot have this operation".into())
        }
        Table(_) => ensure(f.cold, "only a cold function has a table"),
        Declare(variable) => ensure(!f[variable].ty.is_array(), "variables are scalars"),
        Thread(Approximate(_)) if !shape.approximates => Err("this device does not approximate".into()),
        Thread(op) if f.cold && !matches!(op, Approximate(_)) => Err("it is in a cold function".into()),
        Thread(op) => check_thread_operation(f, inst, op, threads),
        _ => Ok(()),
    }
}

/// The rules that an operation's stand-in lacks.
fn check_thread_operation(f: &Function, inst: &InstData, op: ThreadOp, threads: u32) -> Result<(), String> {
    use ThreadOp::*;
    const U64: Type = Type::Scalar(Scalar::U64);
    let neighbours = |ty: Scalar, count: usize| {
        ensure(
            matches!((ty.bytes(), count), (4, 2 | 4) | (8, 2)),
            "it moves 2 or 4 words, in 16 bytes at most",
        )
    };
    match (op, &f.types(&inst.operands)[..]) {
        (Shared(_) | Private(_), &[U64]) => {
            ensure(inst.parent == f.body, "it must stand in the outermost region")?;
            ensure(f.int_constant(inst.operands[0]) > Some(0), "its length must be a constant above zero")
        }
        (Exchange(bits), [Type::Scalar(_)]) => {
            let is_paired = bits < ThreadOp::WARP && (0..threads).all(|thread| thread ^ bits < threads);
            ensure(is_paired, "each thread needs a partner in its warp")
        }
        (LoadMany(ty, count), [_, _]) => neighbours(ty, count.into()),
        (StoreMany, [_, _, values @ ..])
            if values.first().is_some_and(|ty| values.iter().all(|t| t == ty)) =>
        {
            neighbours(values[0].scalar(), values.len())
        }
        (Barrier, []) | (LoadOnce(_), [_, _]) | (FetchAdd, [_, _, U64]) => Ok(()),
        (Approximate(_), [Type::Scalar(Scalar::F32)]) => Ok(()),
        (_, types) => Err(format!("it cannot take {types:?}")),
    }
}

struct StandIn<'a>(Rewriter<'a>);

impl<'a> Rewrite<'a> for StandIn<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.0
    }

    fn inst(&mut self, inst: Inst) {
        let data = &self.0.old[inst];
        let Op::Thread(op) = data.op else { return self.copy(inst) };
        let operands = self.0.values(&data.operands);
        let b = &mut self.0.new;
        let results: Values = match op {
            ThreadOp::Shared(element) | ThreadOp::Private(element) => {
                b.push(Op::Alloc(element), &operands, &[])
            }
            ThreadOp::Barrier => Values::new(),
            ThreadOp::Exchange(_) | ThreadOp::Approximate(_) => operands,
            ThreadOp::LoadOnce(ty) => b.push(Op::Load(ty), &operands, &[]),
            ThreadOp::LoadMany(ty, count) => (0..count).map(|_| b.op(Op::Load(ty), &operands)).collect(),
            ThreadOp::StoreMany => b.push(Op::Store, &operands[..3], &[]),
            ThreadOp::FetchAdd => {
                b.push(Op::Accumulate(Binary::Add), &operands, &[]);
                b.push(Op::Load(Scalar::U64), &operands[..2], &[])
            }
        };
        self.0.bind_all(&data.results, &results);
    }
}
