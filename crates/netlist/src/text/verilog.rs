//! Verilog-2005. Operands are as wide as their result, so that no rule about context comes into play.

use super::{Listing, MAX_CLEARED_ADDRESS_BITS};
use crate::{Gate, Module, Net, Source};
use cranelift_entity::SecondaryMap;
use std::fmt::{self, Formatter};

/// A module and all within it, as one file.
pub fn verilog(top: &Module) -> String {
    let modules = top.hierarchy().into_iter().rev().map(|module| Verilog(Listing::new(module)).to_string());
    let start = "// One file holds all the modules, and `interrupt` is the name that tools expect.\n\
        /* verilator lint_off DECLFILENAME */\n/* verilator lint_off SYMRSVDWORD */\n`timescale 1ns / 1ps\n";
    format!(
        "{start}`default_nettype none\n\n{}\n`default_nettype wire\n",
        modules.collect::<Vec<_>>().join("\n")
    )
}

struct Verilog<'a>(Listing<'a>);

impl fmt::Display for Verilog<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let (listing, module) = (&self.0, self.0.module);
        module.comment.lines().try_for_each(|line| writeln!(f, "// {line}"))?;
        if module.stands_apart {
            writeln!(f, "(* keep_hierarchy = \"yes\" *)")?;
        }
        write!(f, "module {} (\n    input wire {}", module.name, module.clock)?;
        for port in &module.ports {
            let direction = if port.is_output { "output" } else { "input" };
            write!(f, ",\n    {direction} wire {}{}", range(module.width(port.net)), port.name)?;
        }
        writeln!(f, "\n);")?;
        self.declarations(f)?;
        for net in listing.assigned() {
            writeln!(f, "    assign {} = {};", listing.name(net), self.expression(net))?;
        }
        for port in module.ports.iter().filter(|port| port.is_output) {
            writeln!(f, "    assign {} = {};", port.name, self.value(port.net))?;
        }
        for (name, instance) in listing.instances.iter().zip(&module.instances) {
            write!(
                f,
                "\n    {} {name} (\n        .{}({})",
                instance.module.name, instance.module.clock, module.clock
            )?;
            for (port, net) in instance.module.ports.iter().zip(instance.connections.iter().flatten()) {
                write!(f, ",\n        .{}({})", port.name, self.value(*net))?;
            }
            writeln!(f, "\n    );")?;
        }
        if listing.is_clocked() {
            self.clocked(f)?;
        }
        let unused = self.unused();
        if !unused.is_empty() {
            writeln!(f, "\n    wire unused_bits = &{{1'b0,\n        {}}};", unused.join(",\n        "))?;
        }
        writeln!(f, "endmodule")
    }
}

impl Verilog<'_> {
    fn declarations(&self, f: &mut Formatter) -> fmt::Result {
        let (listing, module) = (&self.0, self.0.module);
        for &net in &listing.declared {
            let (width, name) = (module.width(net), listing.name(net));
            match module.source(net) {
                Some(Source::Register(register)) => {
                    let initial = register.initial.map(|value| format!(" = {}", constant(width, value)));
                    writeln!(f, "    reg {}{name}{};", range(width), initial.unwrap_or_default())?;
                }
                _ => writeln!(f, "    wire {}{name};", range(width))?,
            }
        }
        for (name, memory) in listing.memories() {
            let (depth, filled) = (1_u64 << memory.address_bits, memory.contents.len() as u64);
            writeln!(f, "    reg {}{name} [0:{}];", range(memory.width), depth - 1)?;
            if memory.address_bits > MAX_CLEARED_ADDRESS_BITS && filled == 0 {
                continue;
            }
            writeln!(f, "    initial begin : {name}__contents")?;
            if filled < depth {
                let zero = constant(memory.width, 0);
                writeln!(f, "        integer at;")?;
                writeln!(f, "        for (at = {filled}; at < {depth}; at = at + 1) {name}[at] = {zero};")?;
            }
            for (at, &word) in memory.contents.iter().enumerate() {
                writeln!(f, "        {name}[{at}] = {};", constant(memory.width, word))?;
            }
            writeln!(f, "    end")?;
        }
        writeln!(f)
    }

    fn clocked(&self, f: &mut Formatter) -> fmt::Result {
        let (listing, module) = (&self.0, self.0.module);
        writeln!(f, "\n    always @(posedge {}) begin", module.clock)?;
        let mut assign = |condition: Net, target: &str, value: String| match listing.is_always(condition) {
            true => writeln!(f, "        {target} <= {value};"),
            false => writeln!(f, "        if ({}) {target} <= {value};", self.value(condition)),
        };
        for (net, register) in listing.registers() {
            for &[condition, value] in &register.updates {
                assign(condition, listing.name(net), self.value(value))?;
            }
            if let (Some(reset), Some(initial)) = (register.reset, register.initial) {
                assign(reset, listing.name(net), constant(module.width(net), initial))?;
            }
        }
        for (name, memory) in listing.memories() {
            if let Some([condition, address, word]) = memory.write {
                assign(condition, &format!("{name}[{}]", self.value(address)), self.value(word))?;
            }
        }
        writeln!(f, "    end")
    }

    /// The names of which some bits are never read. Linters expect them to go into a wire that says so.
    fn unused(&self) -> Vec<&str> {
        let (listing, module) = (&self.0, self.0.module);
        let mut read = SecondaryMap::<Net, Vec<(u32, u32)>>::new();
        module.roots().for_each(|net| read[net].push((0, module.width(net))));
        for &net in &listing.live {
            for needed in module.needs(net) {
                read[needed].push(match module.nodes[net].gate {
                    Gate::Slice(low) => (low, low + module.width(net)),
                    _ => (0, module.width(needed)),
                });
            }
        }
        let mut is_whole = |net: Net| {
            read[net].sort();
            read[net].iter().fold(0, |end, &(low, high)| if low <= end { end.max(high) } else { end })
                == module.width(net)
        };
        let names = listing.names.iter().filter_map(|(net, name)| name.as_deref().filter(|_| !is_whole(net)));
        names.chain((!listing.is_clocked() && module.instances.is_empty()).then_some(module.clock)).collect()
    }

    fn value(&self, net: Net) -> String {
        self.0.names[net].clone().unwrap_or_else(|| self.expression(net))
    }

    fn operand(&self, net: Net) -> String {
        let gate = self.0.module.nodes[net].gate;
        match self.0.names[net].is_some() || gate.is_wiring() || matches!(gate, Gate::Call(_) | Gate::Not) {
            true => self.value(net),
            false => format!("({})", self.expression(net)),
        }
    }

    fn expression(&self, net: Net) -> String {
        let (module, node) = (self.0.module, &self.0.module.nodes[net]);
        let (width, arg) = (node.width, |at: usize| self.operand(node.args[at]));
        let infix = |sign: &str| format!("{} {sign} {}", arg(0), arg(1));
        match node.gate {
            Gate::Constant(value) => constant(width, value),
            Gate::Source(_) => self.value(module.needs(net)[0]),
            Gate::Call(memory) => {
                format!("{}[{}]", self.0.memories[memory as usize].as_deref().expect("it is read"), arg(0))
            }
            Gate::Slice(low) if width == 1 => format!("{}[{low}]", arg(0)),
            Gate::Slice(low) => format!("{}[{}:{low}]", arg(0), low + width - 1),
            Gate::Concat => {
                format!(
                    "{{{}}}",
                    node.args.iter().rev().map(|&part| self.value(part)).collect::<Vec<_>>().join(", ")
                )
            }
            Gate::Repeat => format!("{{{width}{{{}}}}}", arg(0)),
            Gate::Not => format!("~{}", arg(0)),
            Gate::And => infix("&"),
            Gate::Or => infix("|"),
            Gate::Xor => infix("^"),
            Gate::Add => infix("+"),
            Gate::Sub => infix("-"),
            Gate::Mul => {
                let factor = |at: usize| match width - module.width(node.args[at]) {
                    0 => arg(at),
                    zeros => format!("{{{}, {}}}", constant(zeros, 0), arg(at)),
                };
                format!("{} * {}", factor(0), factor(1))
            }
            Gate::Shl => infix("<<"),
            Gate::Shr => infix(">>"),
            Gate::Equal => infix("=="),
            Gate::Less => infix("<"),
            Gate::Mux => format!("{} ? {} : {}", arg(0), arg(1), arg(2)),
        }
    }
}

fn range(width: u32) -> String {
    if width == 1 { String::new() } else { format!("[{}:0] ", width - 1) }
}

fn constant(width: u32, value: u128) -> String {
    match (width, value) {
        (1, _) => format!("1'b{value}"),
        (_, 0..256) => format!("{width}'d{value}"),
        _ => format!("{width}'h{value:x}"),
    }
}
