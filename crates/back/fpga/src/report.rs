//! What a circuit does with each loop and why, for people.

use crate::{
    accelerator::Design,
    flow::{Action, Kind, Loop, Order, Pattern, Route, Step},
    interface::Argument,
    platform::{Platform, Resources},
    schedule::{Nest, Schedule, Scheduler, Work},
    tasks::Plan,
};
use std::fmt::Write;
use trefoil_ir::Function;

pub fn report(plan: &Plan, platform: &Platform, design: &Design, area: Resources) -> String {
    let (f, Scheduler { flow, lanes, interval, .. }) = (plan.root.function(), design.scheduler);
    let interface = &flow.interface;
    let mut lines = vec![
        format!(
            "`{}` on {} at {} MHz, with lanes={lanes} and ii={interval}",
            f.name, platform.name, platform.clock_mhz
        ),
        String::new(),
    ];
    lines.extend(contents(design, 0));
    let slow =
        |loc| format!("{loc}: the host keeps this channel, so each item is a round trip over the link");
    lines.extend(plan.outside.kept_by_host.iter().map(slow));
    let area: Vec<_> = area.named().into_iter().map(|(name, count)| format!("{count} {name}")).collect();
    let mut text = format!(
        "{}\n\nEstimated area: {}\n\nRegisters, after those of a Vitis kernel:\n",
        lines.join("\n").trim_end(),
        area.join(", ")
    );
    let registers = interface.registers();
    let mut row = |offset: u32, name: &str, meaning: &str| {
        writeln!(text, "  {offset:#05x}  {name:<16} {meaning}").expect("it is a string")
    };
    for ((name, argument), &offset) in interface.arguments.iter().zip(&registers.arguments) {
        row(
            offset,
            name,
            &match argument {
                Argument::Scalar(_, ty) => ty.to_string(),
                Argument::Size(_, limit) => format!("u64: at most {limit}"),
                Argument::Address(_) => "u64: the address".into(),
                Argument::Length(_) => "u64: the number of elements".into(),
                Argument::Table(table) => {
                    format!("u64: the address of a constant table of {} bytes", table.bytes.len())
                }
                Argument::Frames(bytes) => format!("u64: the address of {bytes} bytes for local arrays"),
                Argument::Number => unreachable!("only a task has one"),
            },
        );
    }
    (0..)
        .zip(interface.results.iter().zip(&registers.results))
        .for_each(|(at, (ty, &offset))| row(offset, &format!("result {at}"), ty.name()));
    row(
        registers.status,
        "status",
        "the words that wait in `message`; bit 30 tells of a fault, and bit 31 of an error on the bus",
    );
    row(registers.message, "message", "the next word of a print, a fault or a request");
    row(registers.reply, "reply", "u64: the answer to a request");
    row(registers.cycles, "cycles", "u64: those of the last call");
    row(registers.identity, "identity", "u64: a hash of the circuit");
    if !design.children.is_empty() {
        row(registers.asker, "asker", "the accelerator that `reply` is for");
    }
    text
}

/// The lines on a task.
pub fn task(f: &Function, instances: u32, design: &Design) -> Vec<String> {
    let head = format!("{}: task `{}`, on {instances} accelerator(s)", f.loc, f.name);
    [vec![head], contents(design, 1)].concat()
}

fn contents(design: &Design, depth: usize) -> Vec<String> {
    let mut lines = Vec::new();
    describe(design.schedule, depth, false, &mut lines);
    let tasks = design.children.iter().flatten().flat_map(|child| &child.report);
    lines.extend(tasks.map(|line| "  ".repeat(depth) + line));
    lines
}

/// `has_one_thread` says that all its items belong to one run of its loop.
fn describe(schedule: &Schedule, depth: usize, has_one_thread: bool, lines: &mut Vec<String>) {
    let (indent, mut open_channels) = ("  ".repeat(depth), 0);
    for station in &schedule.stations {
        match &station.work {
            Work::Accesses(steps) => {
                lines.extend(steps.iter().map(|step| format!("{indent}{}: {}", step.loc, route(step))))
            }
            Work::Take(_) => open_channels += 1,
            Work::Give(_) => open_channels -= 1,
            Work::Nest(nest) => {
                // Between the ends of a channel there is one item of each thread.
                let threads = if has_one_thread && open_channels > 0 { 1 } else { nest.threads };
                let text = match &nest.step.action {
                    Action::Loop(inner) => pace(inner, nest, threads, station.room),
                    _ => "the lanes take turns at this:".into(),
                };
                lines.push(format!("{indent}{}: {text}", nest.step.loc));
                describe(&nest.schedule, depth + 1, threads == 1, lines);
            }
            _ => {}
        }
    }
}

fn pace(inner: &Loop, nest: &Nest, threads: u32, room: u32) -> String {
    let (kind, schedule) = (if inner.is_parallel { "parallel loop" } else { "loop" }, &nest.schedule);
    if inner.kind == Kind::Solo {
        return "loop whose iterations run one after another, since they hold parallel loops, make arrays or wait for others"
            .into();
    }
    let mut limits = Vec::new();
    for (cycles, channel) in schedule.recurrences() {
        let cause = channel.map_or("knowing whether it goes on", |channel| &channel.name);
        limits.push((cycles.div_ceil(threads), format!("waiting {cycles} cycles for {cause}")));
    }
    let (mut coherent, mut words) = (0, 0);
    for station in &schedule.stations {
        match &station.work {
            Work::Logic(timetable) => limits.push((timetable.interval(), "sharing operators (`ii`)".into())),
            Work::Step(step @ Step { action: Action::Message, .. }, _) => {
                words += step.inputs.len() as u32 - 1
            }
            Work::Accesses(steps) => {
                let is_coherent = |step: &&&Step| matches!(&step.action, Action::Access(access) if matches!(access.route, Route::Coherent { .. }));
                coherent += steps.iter().filter(is_coherent).count() as u32;
            }
            _ => {}
        }
    }
    limits.push((coherent, format!("{coherent} access(es) to the coherent cache")));
    limits.push((words, "the words that it prints".into()));
    let (interval, cause) =
        limits.into_iter().filter(|&(cycles, _)| cycles > 1).max().unwrap_or((1, String::new()));
    let mut text = format!("{kind}, interval {interval}, latency {}", schedule.latency());
    if interval > 1 {
        text += &format!(", limited by {cause}");
    }
    if threads > 1 {
        text += &format!("; interleaves {threads} outer iterations, and keeps the order of {room}");
    }
    if schedule.stations.iter().any(|station| matches!(station.work, Work::Nest(_))) {
        text += "; what is inside it sets the pace";
    }
    text
}

fn route(step: &Step) -> String {
    let Action::Access(access) = &step.action else { unreachable!("it is an access") };
    let (array, sites) = (&access.array, access.types.len());
    match access.route {
        Route::Cached { pattern, line_buffer, .. } => {
            let way = match pattern {
                Pattern::Stream => "in long bursts",
                Pattern::Reused => "in long bursts, into a copy on the chip",
                Pattern::Scattered => "in short bursts, through a cache",
            };
            let window = if sites > 1 { format!(", as a sliding window of {sites}") } else { String::new() };
            format!(
                "reads `{array}` {way}{window}{}",
                if line_buffer.is_some() { ", from a line buffer" } else { "" }
            )
        }
        Route::Streamed(Order::Forwards) => format!("writes `{array}` in bursts"),
        Route::Streamed(Order::Backwards) => format!("writes `{array}` backwards, in bursts"),
        Route::Streamed(Order::Across) => {
            format!("writes `{array}` across its rows, in words gathered on the chip")
        }
        Route::Combined { entries, .. } => format!("updates `{array}` in a table of {entries} on the chip"),
        Route::Coherent { .. } => format!("reaches `{array}` through the coherent cache"),
    }
}
