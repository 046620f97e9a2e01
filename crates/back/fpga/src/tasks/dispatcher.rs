//! `tasks=host`: the host runs the function that creates tasks. In its place, the chip has one that takes orders, and
//! whose parameters are those of all tasks. The host sets the registers of one task before it orders that.

use super::Service;
use crate::device::Remote;
use std::ops::Range;
use trefoil_envelope::routine::Routine;
use trefoil_ir::{Builder, Compare, Error, Function, Op, Result, Scalar};
use trefoil_passes::{
    simplify,
    tasks::{Outlined, outline},
};

#[derive(Clone, Copy)]
pub enum Order {
    /// Wait for all tasks, and end the call.
    End,
    /// Wait for all tasks, and then ask again.
    Wait,
    /// Start the task of this number.
    Start(u32),
}

impl Order {
    pub fn code(self) -> u32 {
        match self {
            Self::End => 0,
            Self::Wait => 1,
            Self::Start(number) => 2 + number,
        }
    }
}

/// The host's part.
pub struct Dispatch {
    pub creator: Routine<Remote>,
    /// The dispatcher's parameters for each task.
    pub parameters: Vec<Range<usize>>,
}

impl Dispatch {
    /// Also gives the chip's part. It needs a large stack.
    pub(super) fn new(f: &Function) -> Result<(Outlined, Self)> {
        let Outlined { creator, tasks } = outline(&simplify(f));
        let mut own = creator.walk(creator.body).map(|inst| &creator[inst]);
        let unfit = own.find(|inst| inst.op.is_parallel() || matches!(inst.op, Op::Accumulate(_)));
        if let Some(inst) = unfit.or(f.first_channel_use()) {
            let message = "with `tasks=host` there are no channels, and only tasks can have parallel loops";
            return Err(Error::unsupported(&inst.loc, message, "drop `tasks=host`"));
        }
        let (mut b, mut parameters) = (Builder::new(f.name.clone(), f.loc.clone()), Vec::new());
        for task in tasks.iter().map(|task| &task.function) {
            let first = b.params().len();
            for (&param, &mutable) in task.params().iter().zip(&task.mutable) {
                b.param(task.ty(param), mutable);
            }
            parameters.push(first..b.params().len());
        }
        let starts = creator
            .walk(creator.body)
            .filter_map(|inst| if let Op::Start(callee) = &creator[inst].op { Some(callee) } else { None });
        let callees: std::collections::BTreeMap<u32, _> =
            starts.map(|callee| (callee.number, callee)).collect();
        let is = |b: &mut Builder, op, code, order: Order| b.compare_int(op, code, order.code().into());
        let obey = |b: &mut Builder, _: &[_]| {
            let code = Service::NextOrder.call(b, None, &[], &[Scalar::U32])[0];
            for (&number, &callee) in &callees {
                let operands = b.params()[parameters[number as usize].clone()].to_vec();
                let is_wanted = is(b, Compare::Eq, code, Order::Start(number));
                b.if_else(
                    is_wanted,
                    |b| b.push(Op::Start(callee.clone()), &operands, &[]).to_vec(),
                    |_| Vec::new(),
                );
            }
            (is(b, Compare::Ge, code, Order::Start(0)), vec![code])
        };
        b.repeat(&[], |b, _| {
            let none = b.literal(0_u32);
            let scope = b.region(&[], |b, _| b.repeat(&[none], obey).to_vec());
            let last = b.push(Op::Scope, &[], &[scope])[0];
            (is(b, Compare::Eq, last, Order::Wait), Vec::new())
        });
        Ok((Outlined { creator: b.finish(&[]), tasks }, Self { creator: Routine::new(&creator), parameters }))
    }
}
