//! Places the accelerators of a function's tasks, and their manager.

use super::{Inputs, joints::Joints};
use crate::{
    accelerator::{Accelerator, Design},
    blocks::{
        Ports, Stream,
        interconnect::Bus,
        manager::{Manager, Shape},
    },
    interface::Argument,
};
use trefoil_netlist::{Part, Wire, identifier};

/// `settings` are what those of each task count from. The accelerators' messages and buses join the function's own.
pub fn build<'m>(
    design: &Design,
    inputs: &Inputs<'m>,
    settings: &[Vec<Wire<'m>>],
    joints: &mut Joints<'m>,
    messages: &mut Vec<Stream<'m>>,
    buses: &mut [Vec<Bus<'m>>],
) {
    let (m, Some(manager)) = (joints.m, manager(design, joints)) else { return };
    let (widths, mut number, mut placed) = (Accelerator::fault_widths(design.children), 1, 0);
    for (task, child) in
        design.children.iter().enumerate().filter_map(|(task, child)| Some((task, child.as_ref()?)))
    {
        let starts =
            joints.starts.extract_if(.., |(own, _)| *own == task).map(|(_, starts)| starts).collect();
        manager.feed(task, Stream::any(m, starts, 2));
        for copy in 0..child.instances {
            let part =
                m.instance(&identifier(&format!("task{task}_{}_{copy}", child.name)), child.module.clone());
            let (starts, parameters) = manager.launch(task, copy);
            let reply = [
                ("reply_arrives", inputs.reply.arrives),
                ("reply_asker", inputs.reply.asker),
                ("reply_word", inputs.reply.word),
            ];
            let own = [("starts", starts), ("parameters", parameters), ("is_aborted", inputs.is_aborted)];
            own.into_iter().chain(reply).for_each(|(port, wire)| part.set(port, wire));
            for ((name, setting), base) in child.settings.iter().zip(&settings[task]) {
                let offset = match *setting {
                    Argument::Number => number,
                    Argument::Frames(bytes) => bytes.wrapping_mul(copy.into()),
                    _ => 0,
                };
                part.set(&format!("setting_{name}"), base.resize(setting.bits()) + u128::from(offset));
            }
            manager.collect(task, copy, outcomes(&part, child, &widths));
            let said = part.drain("message", &["word", "goes_on"]);
            match said.fields[0].width() {
                0 => _ = said.accept(m.truth(false)),
                _ => messages.push(said),
            }
            joints.aborts.push(part.get("aborts"));
            child.ends.iter().for_each(|end| joints.ports.entry(end.key).or_default().push(end.of(&part)));
            // Each starts with its first port, so they are turned to spread the load.
            for at in 0..buses.len() {
                buses[(at + placed) % buses.len()].extend(Bus::of(
                    &part,
                    &format!("bus{at}"),
                    design.scheduler.memory.width,
                ));
            }
            (number, placed) = (number + 1 + child.within.len() as u64, placed + 1);
        }
    }
}

/// Makes it, if there is a task, and connects the stations that wait.
fn manager<'m>(design: &Design, joints: &mut Joints<'m>) -> Option<Manager<'m>> {
    let kind = |child: &Option<Accelerator>| {
        child.as_ref().map_or((0, 0), |child| (child.instances, child.parameters.iter().sum()))
    };
    let kinds = design.children.iter().map(kind).collect();
    let (m, shape) = (
        joints.m,
        Shape { levels: joints.levels.len(), depth: design.queue, kinds, outcome_bits: joints.outcome_bits },
    );
    let (manager, mut failed) =
        (design.children.iter().any(Option::is_some).then(|| Manager::new(m, &shape)), Vec::new());
    for (at, level) in joints.levels.drain(..).enumerate() {
        let idle = (m.truth(true), m.constant(0, 0));
        let (is_done, outcome) =
            manager.as_ref().map_or(idle, |manager| manager.level(at, m.any(level.taken)));
        m.assign(level.is_done, is_done);
        m.assign(level.outcome, outcome);
        failed.push(outcome.resize(2).eq(1));
    }
    m.assign(joints.has_failed_task, m.any(failed));
    manager
}

/// An accelerator's outcomes, with each word of a fault as wide as the manager keeps it.
fn outcomes<'m>(part: &Part<'m>, child: &Accelerator, widths: &[u32]) -> Stream<'m> {
    let ends = part.drain("end", &["outcome"]);
    let own = ends.fields[0].resize(2 + child.fault.iter().sum::<u32>());
    let words = own
        .above(2)
        .split(child.fault.iter().copied())
        .into_iter()
        .zip(widths)
        .map(|(word, &width)| word.resize(width));
    let outcome = part.builder.concat([own.resize(2)].into_iter().chain(words));
    ends.with(vec![if widths.is_empty() { outcome.resize(0) } else { outcome }])
}
