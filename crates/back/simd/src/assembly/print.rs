//! Writes assembly, and disassembles what was linked.

use super::{Assembly, Datum, Line, Message, VERSION};
use crate::isa::{INSTRUCTION_BYTES, Instr, Label, Operand, Reg, Unit};
use std::{
    collections::BTreeMap,
    fmt::{self, Write},
};
use trefoil_ir::{Constant, Loc, Template, text::quote};

/// How many numbers a line of data has.
const ROW: usize = 8;

fn string(text: &str) -> String {
    quote(&Template::interleaved(&[text]))
}

fn place(word: &str, loc: &Loc) -> String {
    loc.source.as_ref().map_or(String::new(), |source| {
        format!(" {word} {} {} {}", string(&source.name), loc.line, loc.column)
    })
}

impl Assembly {
    fn operand(&self, operand: Operand) -> String {
        match operand {
            Operand::Reg(reg) => reg.to_string(),
            Operand::Number(number) if number.cast_signed().unsigned_abs() <= 4096 => {
                number.cast_signed().to_string()
            }
            Operand::Number(number) => format!("{number:#x}"),
            Operand::Symbol(label, 0) => self.symbol(label).into(),
            Operand::Symbol(label, offset) => format!("{}{:+}", self.symbol(label), offset.cast_signed()),
        }
    }

    fn instruction(&self, instr: &Instr) -> String {
        let definition = instr.op.definition();
        let operand = |spec: &&str| match spec.as_bytes()[spec.len() - 1] {
            b'd' => Some(instr.d.to_string()),
            b'a' => Some(instr.a.to_string()),
            b'm' if instr.c == Reg::ZERO => None,
            b'c' | b'm' => Some(instr.c.to_string()),
            _ => Some(match instr.b {
                // A decimal number would read back as a float of that value.
                Operand::Number(bits) if instr.op.unit().is_float() => format!("{bits:#x}"),
                b => self.operand(b),
            }),
        };
        let operands = Vec::from_iter(definition.operands.iter().filter_map(operand)).join(", ");
        format!("{:<11}{operands}", definition.mnemonic).trim_end().into()
    }

    /// Where everything lies if the program is at address 0, with its machine code and what that means.
    pub fn listing(&self) -> String {
        let (image, mut text) = (self.link_code(0), String::new());
        let in_code = self
            .code
            .iter()
            .filter_map(|line| if let &Line::Label(label) = line { Some(label) } else { None });
        let targets: BTreeMap<u32, Label> = in_code.map(|label| (image.value(label), label)).collect();
        for (bytes, address) in
            image.bytes.as_chunks().0.iter().zip((0..).step_by(INSTRUCTION_BYTES as usize))
        {
            let word = u64::from_le_bytes(*bytes);
            let mut instr = Instr::decode(word).expect("it was encoded");
            let target =
                instr.b.number().filter(|_| instr.op.unit() == Unit::Branch).and_then(|to| targets.get(&to));
            instr.b = target.map_or(instr.b, |&label| label.into());
            targets
                .get(&address)
                .into_iter()
                .for_each(|&label| _ = writeln!(text, "{:28}{}:", "", self.symbol(label)));
            _ = writeln!(text, "{address:08x}  {word:016x}      {}", self.instruction(&instr));
        }
        let slots =
            self.parameters.iter().map(|param| param.label).chain(self.results.iter().map(|result| result.0));
        let data = self
            .data
            .iter()
            .filter_map(|datum| if let &Datum::Label(label) = datum { Some(label) } else { None });
        for label in slots.chain(data) {
            _ = writeln!(text, "{:08x}{:20}{}:", image.value(label), "", self.symbol(label));
        }
        text + &format!("{:08x}\n", self.bytes())
    }

    fn write_message(&self, f: &mut fmt::Formatter<'_>, name: &str, message: &Message) -> fmt::Result {
        match message {
            Message::Site(site) => {
                let head = site
                    .kind
                    .map_or(format!(".print {name}"), |kind| format!(".fault {name} {}", kind.name()));
                let types: String = site.types.iter().map(|ty| format!(" {ty}")).collect();
                let places = place("at", &site.message.loc) + &place("other", &site.message.other);
                writeln!(f, "{head} {}{types}{places}", quote(&site.message.template))
            }
            Message::Allocate(element, kept) => writeln!(f, ".allocate {name} {element} {kept}"),
            Message::Host(call) => writeln!(f, ".host {name} {}", string(&call.callee.name)),
        }
    }

    fn write_datum(&self, f: &mut fmt::Formatter<'_>, datum: &Datum) -> fmt::Result {
        match datum {
            &Datum::Label(label) => writeln!(f, "{}:", self.symbol(label)),
            Datum::Align(bytes) => writeln!(f, "    .align {bytes}"),
            Datum::Zeros(bytes) => writeln!(f, "    .zero {bytes}"),
            &Datum::Address(label, added) => {
                writeln!(f, "    .u32 {}", self.operand(Operand::Symbol(label, added)))
            }
            Datum::Bytes(ty, bytes) => bytes.chunks(ROW * ty.bytes() as usize).try_for_each(|row| {
                let number = |bytes: &[u8]| {
                    let bits = bytes.iter().rev().fold(0, |high, &byte| high << 8 | u64::from(byte));
                    Constant::from_bits(*ty, bits).to_string()
                };
                writeln!(
                    f,
                    "    .{ty} {}",
                    Vec::from_iter(row.chunks(ty.bytes() as usize).map(number)).join(", ")
                )
            }),
        }
    }
}

/// It reads back as the same program, unless that calls host functions.
impl fmt::Display for Assembly {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, ".version {VERSION}\n.function {}", string(&self.name))?;
        self.elements.iter().try_for_each(|count| writeln!(f, ".elements {count}"))?;
        for param in &self.parameters {
            let (name, mark) = (self.symbol(param.label), if param.is_mutable { "mut " } else { "" });
            writeln!(f, ".parameter {name} {mark}{}", param.ty)?;
        }
        self.results
            .iter()
            .try_for_each(|&(label, ty)| writeln!(f, ".result {} {ty}", self.symbol(label)))?;
        self.constants
            .iter()
            .try_for_each(|&(label, value)| writeln!(f, ".set {} {value}", self.symbol(label)))?;
        self.messages
            .iter()
            .try_for_each(|(label, message)| self.write_message(f, self.symbol(*label), message))?;
        writeln!(f, "\n.code")?;
        self.code.iter().try_for_each(|line| match line {
            &Line::Label(label) => writeln!(f, "{}:", self.symbol(label)),
            Line::Instr(instr) => writeln!(f, "    {}", self.instruction(instr)),
        })?;
        if !self.data.is_empty() {
            writeln!(f, "\n.data")?;
        }
        self.data.iter().try_for_each(|datum| self.write_datum(f, datum))
    }
}
