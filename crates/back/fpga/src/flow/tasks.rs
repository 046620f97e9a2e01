//! Scopes, tasks, queues and requests to the host, as steps.

use super::{
    Action, Body, Joint,
    lower::{Lowering, Resource},
    routes::loops_around,
};
use crate::{
    accelerator::Accelerator,
    interface::{Argument, MESSAGE_BITS, Meaning, reply_places},
    logic::Number,
    tasks::Service,
};
use foldhash::HashSet;
use trefoil_ir::{Callee, ChannelOp, End, Function, Inst, Op, Region, Role, Scalar};
use trefoil_netlist::Wire;
use trefoil_runtime::HostCall;

const CLOCK_BITS: u32 = 48;

/// Whether a loop with this body must end each trip before it starts the next. A task reads memory, so what was stored
/// must be there before it starts.
pub fn needs_solo(f: &Function, body: Region) -> bool {
    f.contains(body, |op| *op == Op::Scope || Service::is_slow(op))
        || f.contains(body, |op| matches!(op, Op::Start(_)))
            && f.contains(body, |op| matches!(op, Op::Store | Op::Accumulate(_)))
}

/// Whether these steps only use ends of queues, each its own. Nobody can then tell if one runs ahead of the others.
pub fn keep_their_own_order(body: &Body, steps: &[usize]) -> bool {
    let mut seen = HashSet::default();
    steps.iter().all(|&step| matches!(body.steps[step].action, Action::Joint(joint @ (Joint::Use(..) | Joint::Abort)) if seen.insert(joint)))
}

impl<'g> Lowering<'_, 'g> {
    fn joint(
        &mut self,
        joint: Joint,
        inputs: Vec<Wire<'g>>,
        widths: impl IntoIterator<Item = u32>,
    ) -> Vec<Wire<'g>> {
        let outputs: Vec<_> = widths.into_iter().map(|width| self.source(width)).collect();
        self.step(Action::Joint(joint), inputs, outputs.clone(), &[(Resource::Console, true)]);
        outputs
    }

    /// Takes the settings of all tasks over as arguments, and gives them.
    pub fn settings(&mut self) -> Vec<Vec<Wire<'g>>> {
        let children = self.children;
        let of_child = |child: &Option<Accelerator>| {
            let Some(child) = child else { return Vec::new() };
            let take = |(_, setting): &(String, Argument)| {
                let position = self.interface.arguments.len();
                match *setting {
                    Argument::Number => self.own_number,
                    Argument::Frames(bytes) => self.argument(
                        format!("frames{position}"),
                        Argument::Frames(bytes.saturating_mul(child.instances.into())),
                    ),
                    _ => self.argument(format!("table{position}"), setting.clone()),
                }
            };
            child.settings.iter().map(take).collect()
        };
        children.iter().map(of_child).collect()
    }

    pub fn task_scope(&mut self, inst: Inst) -> Vec<Number<'g>> {
        let level = self.levels.len();
        self.levels.push((inst, Vec::new()));
        let results = self.region(self.f[inst].regions[0], Vec::new()).concat();
        let (_, lent) = self.levels.pop().expect("it was opened");
        // The caches forget, since tasks write behind their backs.
        self.sync();
        let (has_failed, widths) = (self.scope().fault.happened, Accelerator::fault_widths(self.children));
        let may_fail = !widths.is_empty();
        let outputs =
            self.joint(Joint::Wait(level), vec![has_failed], [may_fail.into()].into_iter().chain(widths));
        if may_fail {
            self.inherit(outputs[0], &outputs[1..]);
        }
        if !lent.is_empty() {
            let path = self.scope().path;
            self.send_message(path, Meaning::Return(lent), &[], 0);
        }
        results
    }

    /// The outermost level whose tasks may still use one array from an `Alloc` while that makes the next.
    pub fn lender(&self, alloc: Inst) -> Option<usize> {
        let (f, class) = (self.f, self.roots.class(self.f[alloc].results[0]));
        let borrows = |scope: Inst, inst: Inst| {
            let mut owners = f.ancestors(f[inst].parent).filter_map(|region| f[region].owner);
            matches!(f[inst].op, Op::Start(_))
                && f[inst]
                    .operands
                    .iter()
                    .any(|&operand| f.ty(operand).is_array() && self.roots.class(operand) == class)
                && owners.find(|&owner| f[owner].op == Op::Scope) == Some(scope)
        };
        self.levels
            .iter()
            .position(|&(scope, _)| f.walk(f[scope].regions[0]).any(|inst| borrows(scope, inst)))
    }

    pub fn start(&mut self, callee: &Callee, operands: &[Number<'g>]) -> Vec<Number<'g>> {
        if self.routes.is_none() {
            self.sync();
        }
        let task = callee.number as usize;
        let child = self.children[task].as_ref().expect("a task that is started was made");
        let parameters =
            operands.iter().zip(&child.parameters).map(|(operand, &bits)| operand.wire.resize(bits));
        let (inputs, may_fail) =
            ([self.enable()].into_iter().chain(parameters).collect(), !child.fault.is_empty());
        let has_failed =
            self.joint(Joint::Start { task, level: self.levels.len() - 1 }, inputs, [may_fail.into()])[0];
        // The end of the scope puts the task's fault in the place of this one.
        self.fail_unless(!has_failed.resize(1), Meaning::Refused, &[]);
        Vec::new()
    }

    /// Closes all channels if this body has failed.
    pub fn abort(&mut self) {
        let has_failed = self.scope().fault.happened;
        if self.has_channels && has_failed.value() != Some(0) {
            self.joint(Joint::Abort, vec![has_failed], []);
        }
    }

    pub fn channel(&mut self, inst: Inst, op: &ChannelOp) -> Vec<Number<'g>> {
        let (f, data, waits) = (self.f, &self.f[inst], self.graph.truth(true));
        let mut enable = self.enable();
        match *op {
            ChannelOp::Send => self.use_queue(
                inst,
                End::Sender,
                [vec![enable, waits], self.wires(&data.operands[1..])].concat(),
            ),
            ChannelOp::Receive(_) => {
                // A surplus trip takes no item that anybody wants if the loop only ends by a fault, or with the last item.
                let may_guess = |around: Inst| {
                    f.runs_every_trip(&f[around]) || f[f[around].regions[0]].yields[0] == data.results[0]
                };
                if loops_around(f, inst).next().is_some_and(may_guess) {
                    enable = self.scope().path & !self.scope().fault.happened;
                }
                self.use_queue(inst, End::Receiver, vec![enable, waits])
            }
            ChannelOp::Close(end) => {
                self.joint(Joint::Close(self.constant_operand(inst, 0), end), vec![enable], []);
                Vec::new()
            }
            ChannelOp::Make | ChannelOp::Given => unreachable!("the channels were wired"),
        }
    }

    pub fn host(&mut self, inst: Inst, callee: &Callee) -> Vec<Number<'g>> {
        let (data, enable) = (&self.f[inst], self.enable());
        let operands = self.wires(&data.operands);
        match Service::of(callee) {
            Some(Service::Poll) => return self.use_queue(inst, End::Receiver, vec![enable, operands[1]]),
            Some(Service::Open) => {
                let [queue, capacity] = [0, 1].map(|at| self.constant_operand(inst, at));
                self.joint(Joint::Open { queue, capacity }, vec![enable], []);
                return Vec::new();
            }
            _ if callee.roles.iter().any(|role| matches!(role, Role::Read | Role::Write)) => self.sync(),
            _ => {}
        }
        let call = HostCall::of(self.f, data).expect("it calls the host");
        let (mut words, (places, count)) = (
            vec![self.send_message(enable, Meaning::Host(call), &operands, 64)],
            reply_places(&callee.results),
        );
        self.fail_unless(
            !words[0].bit(0),
            Meaning::HostFault,
            &[Number::new(Scalar::U32, words[0].slice(1, 32))],
        );
        for _ in 1..count {
            let enable = self.enable();
            words.push(self.send_message(enable, Meaning::RestOfReply, &[], 64));
        }
        callee
            .results
            .iter()
            .zip(places)
            .map(|(&ty, (word, low))| Number::new(ty, words[word].slice(low, ty.bits())))
            .collect()
    }

    pub fn clock(&mut self) -> Wire<'g> {
        self.joint(Joint::Clock, Vec::new(), [CLOCK_BITS])[0]
    }

    pub fn report_work(&mut self, start: Wire<'g>) {
        let end = self.clock();
        self.send_message(self.graph.truth(true), Meaning::Worked, &[start, end], 0);
    }

    fn send_message(
        &mut self,
        enable: Wire<'g>,
        meaning: Meaning,
        values: &[Wire<'g>],
        reply_bits: u32,
    ) -> Wire<'g> {
        let number = self.graph.constant(MESSAGE_BITS, self.announce(meaning, values.len()) as u128);
        self.tell(enable, number, values.iter().copied(), reply_bits)
    }

    fn use_queue(&mut self, inst: Inst, end: End, inputs: Vec<Wire<'g>>) -> Vec<Number<'g>> {
        let types: Vec<_> = self.f[inst].results.iter().map(|&result| self.f.scalar(result)).collect();
        let outputs = self.joint(
            Joint::Use(self.constant_operand(inst, 0), end),
            inputs,
            types.iter().map(|ty| ty.bits()),
        );
        types.into_iter().zip(outputs).map(|(ty, output)| Number::new(ty, output)).collect()
    }

    /// The bits of scalars, and the addresses of arrays.
    fn wires(&self, values: &[trefoil_ir::Value]) -> Vec<Wire<'g>> {
        values.iter().map(|&value| self.number(value).wire).collect()
    }

    fn constant_operand(&self, inst: Inst, at: usize) -> u32 {
        self.f.int_constant(self.f[inst].operands[at]).expect("wiring made it a constant") as u32
    }
}
