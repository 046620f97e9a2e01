//! The instruction set. Its one table serves the assembler, the hardware's decoder, the emulator and the manual.

use std::fmt;

/// The bytes of an instruction.
pub const INSTRUCTION_BYTES: u32 = 8;
/// The words of private memory that each element has, and the sequencer.
pub const PRIVATE_WORDS: u32 = 512;
/// The most registers in either file.
pub const MAX_REGISTERS: u32 = 64;

/// The lowest bit and the width of each field of an instruction. A register in `b` is the low bits of that.
pub mod field {
    pub const B: (u32, u32) = (0, 32);
    pub const IS_IMMEDIATE: (u32, u32) = (32, 1);
    pub const A: (u32, u32) = (33, 7);
    pub const C: (u32, u32) = (40, 7);
    pub const D: (u32, u32) = (47, 7);
    pub const OPCODE: (u32, u32) = (54, 7);
}

/// Twice its number, and 1 more for a vector. The compiler's virtual registers have any number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Reg(pub u32);

impl Reg {
    /// `s0`. As a mask it stands for all elements, and a result that goes there is dropped.
    pub const ZERO: Self = Self(0);
    /// `v0`, which holds each element's number.
    pub const LANE: Self = Self(1);

    pub const fn new(number: u32, is_vector: bool) -> Self {
        Self(2 * number + is_vector as u32)
    }

    pub const fn number(self) -> u32 {
        self.0 / 2
    }

    pub const fn is_vector(self) -> bool {
        self.0 % 2 == 1
    }

    pub const fn index(self) -> usize {
        self.0 as usize
    }
}

impl fmt::Display for Reg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", if self.is_vector() { 'v' } else { 's' }, self.number())
    }
}

/// A position among a program's symbols.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Label(pub u32);

/// The operand `b`, which alone may be an immediate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Operand {
    Reg(Reg),
    Number(u32),
    /// A symbol's value, and what is added to it.
    Symbol(Label, u32),
}

impl Operand {
    pub const fn reg(self) -> Option<Reg> {
        if let Self::Reg(reg) = self { Some(reg) } else { None }
    }

    pub const fn number(self) -> Option<u32> {
        if let Self::Number(number) = self { Some(number) } else { None }
    }

    pub fn is_vector(self) -> bool {
        self.reg().is_some_and(Reg::is_vector)
    }
}

impl From<Reg> for Operand {
    fn from(reg: Reg) -> Self {
        Self::Reg(reg)
    }
}

impl From<u32> for Operand {
    fn from(number: u32) -> Self {
        Self::Number(number)
    }
}

impl From<Label> for Operand {
    fn from(label: Label) -> Self {
        Self::Symbol(label, 0)
    }
}

/// The fields that it does not use hold `s0`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Instr {
    pub op: Opcode,
    pub d: Reg,
    pub a: Reg,
    pub b: Operand,
    pub c: Reg,
}

/// What carries an instruction out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    /// Its result is there for the next instruction.
    Quick,
    Shift,
    Count,
    Multiply,
    /// Reads the private memory.
    Get,
    Vote,
    FloatCompare,
    Fma,
    Divide,
    Root,
    Convert,
    /// Writes the private memory.
    Put,
    Branch,
    /// Goes through one queue in order, and takes as long as it takes.
    Transfer(Action, Reach),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// With the logarithm of its bytes.
    Load(u32),
    Store(u32),
    Reduce,
    Send,
    Receive,
    Sync,
    Halt,
}

/// Who takes part in a transfer. Elements do so one in each cycle.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    Sequencer,
    /// Each element, at the place after that of the one before.
    Row,
    /// Each element, with operands of its own.
    Elements,
}

impl Unit {
    /// Those whose results take a fixed number of cycles more, in the order of the hardware's selects.
    pub const LATE: [Self; 10] = {
        use Unit::*;
        [Shift, Count, Multiply, Get, Vote, FloatCompare, Fma, Divide, Root, Convert]
    };

    pub fn is_float(self) -> bool {
        matches!(self, Self::FloatCompare | Self::Fma | Self::Divide | Self::Root | Self::Convert)
    }

    /// Whether it uses the chain through the elements, which serves one instruction at a time.
    pub fn uses_chain(self) -> bool {
        matches!(self, Self::Transfer(_, Reach::Row | Reach::Elements))
    }
}

/// A row of the table.
pub struct Definition {
    pub mnemonic: &'static str,
    /// The fields in the order of the text. `s` or `v` before one demands that file, and `m` is `c` as a mask that may be
    /// left out. Unless a field says otherwise, a vector may only be read for a vector.
    pub operands: &'static [&'static str],
    pub unit: Unit,
    #[cfg_attr(not(test), expect(dead_code, reason = "a test writes the manual"))]
    pub meaning: &'static str,
}

macro_rules! instructions {
    ($($opcode:ident $mnemonic:literal [$($operand:ident)*] $unit:expr, $meaning:literal;)*) => {
        /// Its position is its code, so a new one goes last.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Opcode { $($opcode,)* }

        impl Opcode {
            pub const ALL: &[Self] = &[$(Self::$opcode),*];

            pub const fn definition(self) -> &'static Definition {
                use {Action::*, Reach::*, Unit::*};
                const TABLE: &[Definition] = &[$(
                    Definition { mnemonic: $mnemonic, operands: &[$(stringify!($operand)),*], unit: $unit, meaning: $meaning }
                ),*];
                &TABLE[self as usize]
            }
        }
    };
}

instructions! {
    Halt "halt" [] Transfer(Halt, Sequencer), "does a `sync`, and ends the call";
    Mov "mov" [d b] Quick, "`b`";
    Add "add" [d a b] Quick, "`a + b`";
    Sub "sub" [d a b] Quick, "`a - b`";
    And "and" [d a b] Quick, "`a & b`";
    AndNot "andn" [d a b] Quick, "`a & ~b`";
    Or "or" [d a b] Quick, "the bits of either";
    Xor "xor" [d a b] Quick, "`a ^ b`";
    Select "select" [d c a b] Quick, "`a` if `c` holds, else `b`";
    Unless "unless" [d c a b] Quick, "`b` if `c` holds, else `a`";
    Eq "eq" [d a b] Quick, "1 if `a = b`, else 0";
    Ne "ne" [d a b] Quick, "`a ≠ b`";
    Lt "lt" [d a b] Quick, "`a < b`, with signs";
    Le "le" [d a b] Quick, "`a ≤ b`, with signs";
    Gt "gt" [d a b] Quick, "`a > b`, with signs";
    Ge "ge" [d a b] Quick, "`a ≥ b`, with signs";
    LtU "ltu" [d a b] Quick, "`a < b`, without signs";
    LeU "leu" [d a b] Quick, "`a ≤ b`, without signs";
    GtU "gtu" [d a b] Quick, "`a > b`, without signs";
    GeU "geu" [d a b] Quick, "`a ≥ b`, without signs";
    Shl "shl" [d a b] Shift, "`a` shifted left by `b` modulo 32";
    Shr "shr" [d a b] Shift, "shifted right, with zeros";
    Sar "sar" [d a b] Shift, "shifted right, with its sign";
    Clz "clz" [d a] Count, "the leading zeros of `a`, up to 32";
    Mul "mul" [d a b] Multiply, "the low word of `a × b`";
    MulHigh "mulhu" [d a b] Multiply, "the high word of `a × b`, without signs";
    FAdd "fadd" [d a b] Fma, "`a + b`, as `f32`";
    FSub "fsub" [d a b] Fma, "`a - b`";
    FMul "fmul" [d a b] Fma, "`a × b`";
    FMulAdd "fma" [d a b c] Fma, "`a × b + c`, rounded once";
    FDiv "fdiv" [d a b] Divide, "`a / b`";
    FSqrt "fsqrt" [d a] Root, "the square root of `a`";
    FEq "feq" [d a b] FloatCompare, "`a = b`, which no NaN is";
    FLt "flt" [d a b] FloatCompare, "`a < b`";
    FLe "fle" [d a b] FloatCompare, "`a ≤ b`";
    FromSigned "itof" [d a] Convert, "the `f32` nearest to the `i32` `a`";
    FromUnsigned "utof" [d a] Convert, "the `f32` nearest to the `u32` `a`";
    Get "get" [d a b] Get, "the word `a + b` of the private memory that belongs to `d`";
    Put "put" [sa sb sm] Put, "writes `a` to the sequencer's private word `b`";
    PutEach "vput" [a b m] Put, "writes `a` to each element's private word `b`";
    Load8 "load8" [sd sa sb] Transfer(Load(0), Sequencer), "the byte at the address `a + b`";
    Load16 "load16" [sd sa sb] Transfer(Load(1), Sequencer), "16 bits from there";
    Load32 "load32" [sd sa sb] Transfer(Load(2), Sequencer), "32 bits from there";
    Store8 "store8" [sa sb] Transfer(Store(0), Sequencer), "writes the low byte of `a` to the address `b`";
    Store16 "store16" [sa sb] Transfer(Store(1), Sequencer), "16 bits";
    Store32 "store32" [sa sb] Transfer(Store(2), Sequencer), "32 bits";
    LoadRow8 "loadrow8" [vd sa sb m] Transfer(Load(0), Row), "bytes that follow each other from `a + b`, one for each element";
    LoadRow16 "loadrow16" [vd sa sb m] Transfer(Load(1), Row), "16 bits each";
    LoadRow32 "loadrow32" [vd sa sb m] Transfer(Load(2), Row), "32 bits each";
    StoreRow8 "storerow8" [a sb m] Transfer(Store(0), Row), "writes the elements' bytes of `a` in a row from `b`";
    StoreRow16 "storerow16" [a sb m] Transfer(Store(1), Row), "16 bits each";
    StoreRow32 "storerow32" [a sb m] Transfer(Store(2), Row), "32 bits each";
    Gather8 "gather8" [vd a b m] Transfer(Load(0), Elements), "the byte at each element's own `a + b`";
    Gather16 "gather16" [vd a b m] Transfer(Load(1), Elements), "16 bits each";
    Gather32 "gather32" [vd a b m] Transfer(Load(2), Elements), "32 bits each";
    Scatter8 "scatter8" [a b m] Transfer(Store(0), Elements), "writes each element's byte of `a` to its own `b`, in their order";
    Scatter16 "scatter16" [a b m] Transfer(Store(1), Elements), "16 bits each";
    Scatter32 "scatter32" [a b m] Transfer(Store(2), Elements), "32 bits each";
    Any "any" [sd vc] Vote, "1 if `c` holds in any element, else 0";
    First "first" [sd va m] Transfer(Reduce, Elements), "`a` of the first element";
    Sum "sum" [sd va m] Transfer(Reduce, Elements), "the sum of `a` over the elements";
    Union "union" [sd va m] Transfer(Reduce, Elements), "the bits that any has";
    Parity "parity" [sd va m] Transfer(Reduce, Elements), "the `xor` of all";
    Greatest "maxu" [sd va m] Transfer(Reduce, Elements), "the greatest, without signs";
    Jump "jump" [target] Branch, "goes on at the target, which is an address or a scalar";
    If "if" [sc target] Branch, "does so if `c` holds";
    IfNot "ifnot" [sc target] Branch, "does so unless `c` holds";
    Send "send" [sa] Transfer(Send, Sequencer), "gives the host the next word of a message";
    Receive "receive" [sd] Transfer(Receive, Sequencer), "waits for the host's reply";
    Sync "sync" [] Transfer(Sync, Sequencer), "writes the cache back and empties it, so that the host may use the memory";
}

impl Opcode {
    pub const fn unit(self) -> Unit {
        self.definition().unit
    }

    /// The transfer that does this.
    pub fn transfer(action: Action, reach: Reach) -> Self {
        *Self::ALL
            .iter()
            .find(|op| op.unit() == Unit::Transfer(action, reach))
            .expect("the table has all sizes")
    }

    /// Whether its `c` is a mask.
    pub fn takes_mask(self) -> bool {
        self.definition().operands.iter().any(|operand| operand.ends_with('m'))
    }

    /// The result of one that only computes.
    pub fn compute(self, a: u32, b: u32, c: u32) -> Option<u32> {
        use Opcode::*;
        let ([x, y, z], [p, q]) = ([a, b, c].map(f32::from_bits), [a, b].map(u32::cast_signed));
        Some(match self {
            Mov => b,
            Add => a.wrapping_add(b),
            Sub => a.wrapping_sub(b),
            And => a & b,
            AndNot => a & !b,
            Or => a | b,
            Xor => a ^ b,
            Select => [b, a][c as usize & 1],
            Unless => [a, b][c as usize & 1],
            Eq => (a == b).into(),
            Ne => (a != b).into(),
            Lt => (p < q).into(),
            Le => (p <= q).into(),
            Gt => (p > q).into(),
            Ge => (p >= q).into(),
            LtU => (a < b).into(),
            LeU => (a <= b).into(),
            GtU => (a > b).into(),
            GeU => (a >= b).into(),
            Shl => a.wrapping_shl(b),
            Shr => a.wrapping_shr(b),
            Sar => p.wrapping_shr(b).cast_unsigned(),
            Clz => a.leading_zeros(),
            Mul => a.wrapping_mul(b),
            MulHigh => ((u64::from(a) * u64::from(b)) >> 32) as u32,
            FAdd => (x + y).to_bits(),
            FSub => (x - y).to_bits(),
            FMul => (x * y).to_bits(),
            FMulAdd => x.mul_add(y, z).to_bits(),
            FDiv => (x / y).to_bits(),
            FSqrt => x.sqrt().to_bits(),
            FEq => (x == y).into(),
            FLt => (x < y).into(),
            FLe => (x <= y).into(),
            FromSigned => (p as f32).to_bits(),
            FromUnsigned => (a as f32).to_bits(),
            _ => return None,
        })
    }
}

impl Instr {
    /// One that uses no field.
    pub const fn new(op: Opcode) -> Self {
        Self { op, d: Reg::ZERO, a: Reg::ZERO, b: Operand::Reg(Reg::ZERO), c: Reg::ZERO }
    }

    /// The registers that it reads, but for `s0` and `v0`.
    pub fn sources(&self) -> impl Iterator<Item = Reg> + use<> {
        [Some(self.a), self.b.reg(), Some(self.c)].into_iter().flatten().filter(|reg| reg.number() > 0)
    }

    /// The register that it writes, if any.
    pub fn result(&self) -> Option<Reg> {
        (self.d.number() > 0).then_some(self.d)
    }

    /// `value` gives that of a symbol.
    pub fn encode(&self, value: impl Fn(Label) -> u32) -> u64 {
        let (b, is_immediate) = match self.b {
            Operand::Reg(reg) => (reg.0, 0),
            Operand::Number(number) => (number, 1),
            Operand::Symbol(label, offset) => (value(label).wrapping_add(offset), 1),
        };
        let fields = [
            (field::B, b),
            (field::IS_IMMEDIATE, is_immediate),
            (field::A, self.a.0),
            (field::C, self.c.0),
            (field::D, self.d.0),
            (field::OPCODE, self.op as u32),
        ];
        fields.into_iter().map(|((low, _), bits)| u64::from(bits) << low).sum()
    }

    pub fn decode(word: u64) -> Option<Self> {
        let get = |(low, width): (u32, u32)| (word >> low & ((1 << width) - 1)) as u32;
        let b = if get(field::IS_IMMEDIATE) == 1 {
            get(field::B).into()
        } else {
            Reg(get((0, field::A.1))).into()
        };
        let [d, a, c] = [field::D, field::A, field::C].map(|place| Reg(get(place)));
        Some(Self { op: *Opcode::ALL.get(get(field::OPCODE) as usize)?, d, a, b, c })
    }
}
