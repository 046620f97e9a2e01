//! VHDL-2008. Every signal is `unsigned`, but for the top's ports, which have the types that tools expect.

use super::Listing;
use crate::{Gate, Module, Net, Port, Source};
use std::fmt::{self, Formatter};

const LIBRARIES: &str = "library ieee;\nuse ieee.std_logic_1164.all;\nuse ieee.numeric_std.all;\n";

/// A module and all within it, as one file.
pub fn vhdl(top: &Module) -> String {
    let package = format!("{}_logic", top.name);
    let mut text = format!("{LIBRARIES}\n{}", include_str!("logic.vhd").replace("PACKAGE", &package));
    for module in top.hierarchy() {
        let entity = Vhdl { listing: Listing::new(module), is_top: std::ptr::eq(module, top) };
        text += &format!("\n{LIBRARIES}use work.{package}.all;\n\n{entity}");
    }
    text
}

struct Vhdl<'a> {
    listing: Listing<'a>,
    is_top: bool,
}

impl fmt::Display for Vhdl<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let (listing, module) = (&self.listing, self.listing.module);
        module.comment.lines().try_for_each(|line| writeln!(f, "-- {line}"))?;
        write!(f, "entity {} is\n    port (\n        {} : in std_logic", module.name, module.clock)?;
        for port in &module.ports {
            let direction = if port.is_output { "out" } else { "in" };
            write!(f, ";\n        {} : {direction} {}", port.name, self.port_type(port))?;
        }
        writeln!(f, "\n    );\nend entity;\n\narchitecture rtl of {} is", module.name)?;
        if module.stands_apart {
            writeln!(f, "    attribute keep_hierarchy : string;")?;
            writeln!(f, "    attribute keep_hierarchy of rtl : architecture is \"yes\";")?;
        }
        self.declarations(f)?;
        writeln!(f, "begin")?;
        for net in listing.assigned() {
            writeln!(f, "    {} <= {};", listing.name(net), self.expression(net))?;
        }
        for port in module.ports.iter().filter(|port| port.is_output) {
            let (name, value) = (&port.name, self.value(port.net));
            match (self.is_top, module.width(port.net)) {
                (false, _) => writeln!(f, "    {name} <= {value};")?,
                (true, 1) => writeln!(f, "    {name} <= level({value});")?,
                (true, _) => writeln!(f, "    {name} <= std_logic_vector({value});")?,
            }
        }
        for (name, instance) in listing.instances.iter().zip(&module.instances) {
            let inner = &instance.module;
            write!(
                f,
                "\n    {name} : entity work.{} port map (\n        {} => {}",
                inner.name, inner.clock, module.clock
            )?;
            for (port, net) in inner.ports.iter().zip(instance.connections.iter().flatten()) {
                write!(f, ",\n        {} => {}", port.name, self.value(*net))?;
            }
            writeln!(f, "\n    );")?;
        }
        if listing.is_clocked() {
            self.clocked(f)?;
        }
        writeln!(f, "end architecture;")
    }
}

impl Vhdl<'_> {
    fn port_type(&self, port: &Port) -> String {
        match (self.is_top, self.listing.module.width(port.net)) {
            (false, width) => word(width),
            (true, 1) => "std_logic".into(),
            (true, width) => format!("std_logic_vector({} downto 0)", width - 1),
        }
    }

    fn declarations(&self, f: &mut Formatter) -> fmt::Result {
        let (listing, module) = (&self.listing, self.listing.module);
        for &net in &listing.declared {
            let initial = match module.source(net) {
                Some(Source::Register(register)) => register.initial,
                _ => None,
            };
            let initial = initial.map(|value| format!(" := {}", literal(module.width(net), value)));
            writeln!(
                f,
                "    signal {} : {}{};",
                listing.name(net),
                word(module.width(net)),
                initial.unwrap_or_default()
            )?;
        }
        for (name, memory) in listing.memories() {
            let class = if memory.write.is_some() { "signal" } else { "constant" };
            let (last, bits) = ((1_u64 << memory.address_bits) - 1, memory.width - 1);
            write!(f, "    {class} {name} : words(0 to {last})({bits} downto 0) := (")?;
            for (at, &word) in memory.contents.iter().enumerate() {
                write!(f, "\n        {at} => {}, ", literal(memory.width, word))?;
            }
            writeln!(f, "others => {});", literal(memory.width, 0))?;
        }
        Ok(())
    }

    fn clocked(&self, f: &mut Formatter) -> fmt::Result {
        let (listing, module) = (&self.listing, self.listing.module);
        writeln!(f, "\n    process ({0}) begin\n        if rising_edge({0}) then", module.clock)?;
        let mut assign = |condition: Net, target: &str, value: String| match listing.is_always(condition) {
            true => writeln!(f, "            {target} <= {value};"),
            false => writeln!(
                f,
                "            if holds({}) then {target} <= {value}; end if;",
                self.value(condition)
            ),
        };
        for (net, register) in listing.registers() {
            for &[condition, value] in &register.updates {
                assign(condition, listing.name(net), self.value(value))?;
            }
            if let (Some(reset), Some(initial)) = (register.reset, register.initial) {
                assign(reset, listing.name(net), literal(module.width(net), initial))?;
            }
        }
        for (name, memory) in listing.memories() {
            if let Some([condition, address, word]) = memory.write {
                assign(condition, &format!("{name}(to_integer({}))", self.value(address)), self.value(word))?;
            }
        }
        writeln!(f, "        end if;\n    end process;")
    }

    fn value(&self, net: Net) -> String {
        let module = self.listing.module;
        match (&self.listing.names[net], module.source(net)) {
            (Some(name), Some(Source::Input(_))) if self.is_top && module.width(net) == 1 => {
                format!("bit_of({name})")
            }
            (Some(name), Some(Source::Input(_))) if self.is_top => format!("unsigned({name})"),
            (Some(name), _) => name.clone(),
            (None, _) => self.expression(net),
        }
    }

    fn operand(&self, net: Net) -> String {
        use Gate::*;
        let has_operator =
            matches!(self.listing.module.nodes[net].gate, Concat | Not | And | Or | Xor | Add | Sub);
        if has_operator && self.listing.names[net].is_none() {
            format!("({})", self.value(net))
        } else {
            self.value(net)
        }
    }

    fn expression(&self, net: Net) -> String {
        let (module, node) = (self.listing.module, &self.listing.module.nodes[net]);
        let (width, arg) = (node.width, |at: usize| self.value(node.args[at]));
        let infix =
            |sign: &str| format!("{} {sign} {}", self.operand(node.args[0]), self.operand(node.args[1]));
        match node.gate {
            Gate::Constant(value) => format!("unsigned'({})", literal(width, value)),
            Gate::Source(_) => self.value(module.needs(net)[0]),
            Gate::Call(memory) => {
                let name = self.listing.memories[memory as usize].as_deref().expect("it is read");
                format!("{name}(to_integer({}))", arg(0))
            }
            Gate::Slice(low) => {
                let part = format!("{}({} downto {low})", self.listing.name(node.args[0]), low + width - 1);
                let is_port = self.is_top && matches!(module.source(node.args[0]), Some(Source::Input(_)));
                if is_port { format!("unsigned({part})") } else { part }
            }
            Gate::Concat => {
                let parts: Vec<_> = node.args.iter().rev().map(|&part| self.operand(part)).collect();
                format!("unsigned'({})", parts.join(" & "))
            }
            Gate::Repeat => format!("copies({}, {width})", arg(0)),
            Gate::Not => format!("not {}", self.operand(node.args[0])),
            Gate::And => infix("and"),
            Gate::Or => infix("or"),
            Gate::Xor => infix("xor"),
            Gate::Add => infix("+"),
            Gate::Sub => infix("-"),
            Gate::Mul => format!("resize({}, {width})", infix("*")),
            Gate::Shl => format!("shift_left({}, to_integer({}))", arg(0), arg(1)),
            Gate::Shr => format!("shift_right({}, to_integer({}))", arg(0), arg(1)),
            Gate::Equal => format!("bit_of({})", infix("=")),
            Gate::Less => format!("bit_of({})", infix("<")),
            Gate::Mux => format!("choose({}, {}, {})", arg(0), arg(1), arg(2)),
        }
    }
}

fn word(width: u32) -> String {
    format!("unsigned({} downto 0)", width - 1)
}

fn literal(width: u32, value: u128) -> String {
    if width == 1 { format!("\"{value}\"") } else { format!("{width}x\"{value:x}\"") }
}
