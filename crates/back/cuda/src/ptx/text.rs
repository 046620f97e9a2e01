//! Registers, labels and lines of PTX.
//!
//! A `bool` lives in a predicate. Other values live in untyped registers of 32 or 64 bits, and an
//! integer of 8 or 16 bits is always extended by its own sign.

use std::fmt::{self, Display, Write};
use trefoil_ir::{Constant, Scalar};

/// A kind of register.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Class {
    Predicate,
    Word,
    Wide,
}

impl Class {
    const ALL: [Self; 3] = [Self::Predicate, Self::Word, Self::Wide];

    fn prefix(self) -> &'static str {
        ["%p", "%r", "%rd"][self as usize]
    }
}

impl From<Scalar> for Class {
    fn from(ty: Scalar) -> Self {
        match ty.bits() {
            1 => Self::Predicate,
            64 => Self::Wide,
            _ => Self::Word,
        }
    }
}

impl Display for Class {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["pred", "b32", "b64"][*self as usize])
    }
}

/// An operand of an instruction.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Term {
    Register(Class, u32),
    Immediate(Constant),
}

impl Term {
    pub fn class(self) -> Class {
        match self {
            Self::Register(class, _) => class,
            Self::Immediate(constant) => constant.ty().into(),
        }
    }

    /// For an instruction that works on bits, where a float must be spelled as an integer.
    pub fn untyped(self) -> Self {
        match self {
            Self::Immediate(x) if x.ty().is_float() => {
                Constant::from_bits(x.ty().unsigned(), x.bits()).into()
            }
            _ => self,
        }
    }
}

impl<T: Into<Constant>> From<T> for Term {
    fn from(constant: T) -> Self {
        Self::Immediate(constant.into())
    }
}

impl Display for Term {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Register(class, number) => write!(f, "{}{number}", class.prefix()),
            Self::Immediate(constant) => match constant.ty() {
                Scalar::Bool => f.write_str(if constant.bits() == 0 { "%false" } else { "%true" }),
                Scalar::F32 => write!(f, "0f{:08X}", constant.bits()),
                Scalar::F64 => write!(f, "0d{:016X}", constant.bits()),
                _ => write!(f, "{}", constant.as_int()),
            },
        }
    }
}

/// A constant as a register or a parameter holds it. One of 32 bits takes the lower half.
pub fn register_bits(constant: Constant) -> u64 {
    constant.as_int() as u64
}

/// The type of the instructions that compute with this one.
pub fn computed(ty: Scalar) -> &'static str {
    match ty {
        Scalar::I8 | Scalar::I16 | Scalar::I32 => "s32",
        Scalar::Bool | Scalar::U8 | Scalar::U16 | Scalar::U32 => "u32",
        _ => stored(ty),
    }
}

/// The type of the instructions that load this one.
pub fn stored(ty: Scalar) -> &'static str {
    ["u8", "s8", "s16", "s32", "s64", "u8", "u16", "u32", "u64", "f32", "f64"][ty as usize]
}

/// The terms with commas between them.
pub fn list(terms: impl IntoIterator<Item = impl Display>) -> String {
    terms.into_iter().map(|term| term.to_string()).collect::<Vec<_>>().join(", ")
}

/// A place to branch to.
#[derive(Clone, Copy)]
pub struct Mark(u32);

/// The body of one function.
#[derive(Default)]
pub struct Text {
    lines: String,
    registers: [u32; 3],
    marks: u32,
}

impl Text {
    pub fn register(&mut self, class: impl Into<Class>) -> Term {
        let class = class.into();
        self.registers[class as usize] += 1;
        Term::Register(class, self.registers[class as usize] - 1)
    }

    pub fn statement(&mut self, statement: impl Display) {
        self.line(format_args!("\t{statement};"));
    }

    pub fn line(&mut self, line: impl Display) {
        let _ = writeln!(self.lines, "{line}");
    }

    /// An instruction with its result in a new register.
    pub fn op(&mut self, class: impl Into<Class>, name: impl Display, operands: &[impl Display]) -> Term {
        let result = self.register(class);
        self.statement(format_args!("{name} {result}, {}", list(operands)));
        result
    }

    /// An instruction on numbers of this type, whose result has that type too.
    pub fn arithmetic(&mut self, name: impl Display, ty: Scalar, operands: &[Term]) -> Term {
        self.op(ty, format_args!("{name}.{}", computed(ty)), operands)
    }

    /// An instruction on bits or predicates, whose result is like its first operand.
    pub fn bitwise(&mut self, name: &str, operands: &[Term]) -> Term {
        let class = operands[0].class();
        let operands: Vec<Term> = operands.iter().map(|term| term.untyped()).collect();
        self.op(class, format_args!("{name}.{class}"), &operands)
    }

    pub fn test(&mut self, relation: &str, ty: Scalar, a: Term, b: Term) -> Term {
        self.op(Class::Predicate, format_args!("setp.{relation}.{}", computed(ty)), &[a, b])
    }

    pub fn select(&mut self, condition: Term, a: Term, b: Term) -> Term {
        if a.class() != Class::Predicate {
            return self.bitwise("selp", &[a, b, condition]);
        }
        let opposite = self.bitwise("not", &[condition]);
        let arms = [self.bitwise("and", &[condition, a]), self.bitwise("and", &[opposite, b])];
        self.bitwise("or", &arms)
    }

    /// A new register that starts with this value.
    pub fn copy(&mut self, from: Term) -> Term {
        self.bitwise("mov", &[from])
    }

    pub fn assign(&mut self, to: Term, from: Term) {
        self.statement(format_args!("mov.{} {to}, {}", to.class(), from.untyped()));
    }

    /// A value as memory, parameters and shuffles take it: a `bool` becomes 0 or 1.
    pub fn pack(&mut self, x: Term) -> Term {
        if x.class() == Class::Predicate { self.select(x, 1u32.into(), 0u32.into()) } else { x.untyped() }
    }

    /// The inverse of `pack`. Anything but 0 is `true`.
    pub fn unpack(&mut self, ty: Scalar, x: Term) -> Term {
        if ty == Scalar::Bool { self.test("ne", ty, x, 0u32.into()) } else { x }
    }

    /// The lower 32 bits of an integer.
    pub fn low_word(&mut self, x: Term) -> Term {
        if x.class() == Class::Wide { self.op(Class::Word, "cvt.u32.u64", &[x]) } else { x }
    }

    /// Extends the bits that belong to an integer of this type over the rest of its register.
    pub fn wrap(&mut self, ty: Scalar, x: Term) -> Term {
        if ty.bits() >= 32 {
            x
        } else {
            self.op(ty, format_args!("cvt.{}.{}", computed(ty), stored(ty)), &[x])
        }
    }

    pub fn mark(&mut self) -> Mark {
        self.marks += 1;
        Mark(self.marks)
    }

    pub fn place(&mut self, Mark(mark): Mark) {
        self.line(format_args!("L{mark}:"));
    }

    pub fn jump(&mut self, Mark(mark): Mark) {
        self.statement(format_args!("bra L{mark}"));
    }

    pub fn jump_if(&mut self, condition: Term, Mark(mark): Mark) {
        self.statement(format_args!("@{condition} bra L{mark}"));
    }

    pub fn jump_unless(&mut self, condition: Term, Mark(mark): Mark) {
        self.statement(format_args!("@!{condition} bra L{mark}"));
    }

    /// Keeps the loop that starts here from being unrolled.
    pub fn keep_rolled(&mut self) {
        self.statement(".pragma \"nounroll\"");
    }
}

impl Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{{")?;
        for (class, count) in Class::ALL.into_iter().zip(self.registers).filter(|&(_, count)| count > 0) {
            writeln!(f, "\t.reg .{class} {}<{count}>;", class.prefix())?;
        }
        writeln!(f, "\t.reg .pred %false, %true;\n\tmov.pred %false, 0;\n\tmov.pred %true, -1;")?;
        writeln!(f, "{}\tret;\n}}", self.lines)
    }
}

/// The class of a [packed](Text::pack) value.
pub fn packed(ty: Scalar) -> Class {
    ty.unsigned().into()
}
