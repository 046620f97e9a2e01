//! Arrays, addresses, loads and stores. An array's register holds its address in its own space.

use super::{
    function::Writer,
    text::{Class, Term, computed, list, packed, stored},
};
use std::{collections::HashSet, fmt};
use trefoil_ir::{Binary, Function, InstData, Op, Scalar, Table, ThreadOp, Value};
use trefoil_passes::analysis::Roots;

/// The largest constant offset that a machine instruction holds.
const MAX_OFFSET: i128 = (1 << 23) - 1;
/// How many additions of constants an index is searched for, which keeps the time linear.
const MAX_ADDENDS: usize = 4;

/// A kind of memory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Space {
    Global,
    Shared,
    Local,
}

impl Space {
    /// The type of an address.
    pub fn pointer(self) -> Scalar {
        if self == Self::Global { Scalar::U64 } else { Scalar::U32 }
    }
}

impl fmt::Display for Space {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["global", "shared", "local"][*self as usize])
    }
}

/// Where an element lies.
#[derive(Clone, Copy)]
pub struct Place {
    pub space: Space,
    pub base: Term,
    pub offset: i128,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.offset == 0 {
            write!(f, "[{}]", self.base)
        } else {
            write!(f, "[{}+{}]", self.base, self.offset)
        }
    }
}

impl Writer<'_> {
    pub fn declare_array(&mut self, inst: &InstData) -> Term {
        let array = inst.results[0];
        let length = self.f.int_constant(inst.operands[0]).expect("the length is a constant") as u128;
        // Atomics on narrow elements touch whole words.
        let bytes = (length * u128::from(self.f.scalar(array).bytes())).next_multiple_of(4);
        let space = self.space(array);
        self.text.statement(format_args!(".{space} .align 16 .b8 {space}_{array}[{bytes}]"));
        let pointer = space.pointer();
        self.text.op(pointer, format_args!("mov.{}", computed(pointer)), &[format!("{space}_{array}")])
    }

    /// Tables lie in global memory, as constant memory serves one address of a warp at a time.
    pub fn table(&mut self, table: &Table, array: Value) -> Term {
        let name = format!("{}_table_{array}", self.symbol);
        let bytes = if table.bytes.is_empty() { &[0] } else { &table.bytes[..] };
        self.tables += &format!("\n.global .align 16 .b8 {name}[{}] = {{{}}};\n", bytes.len(), list(bytes));
        self.text.op(Class::Wide, "mov.u64", &[name])
    }

    pub fn load(&mut self, ty: Scalar, inst: &InstData) -> Vec<Term> {
        let place = self.place(ty, inst);
        let space = place.space;
        let name = if inst.op == ThreadOp::LoadOnce(ty).into() && space != Space::Local {
            format!("ld.volatile.{space}")
        } else if self.read_only.contains(&self.roots.class(inst.operands[0])) {
            "ld.global.nc".into()
        } else {
            format!("ld.{space}")
        };
        self.read(&name, place, ty, inst.results.len())
    }

    pub fn store(&mut self, inst: &InstData) {
        let ty = self.f.scalar(inst.operands[2]);
        let place = self.place(ty, inst);
        self.write(place, ty, &self.terms(&inst.operands[2..]));
    }

    pub fn read(&mut self, name: &str, place: Place, ty: Scalar, count: usize) -> Vec<Term> {
        let registers: Vec<Term> = (0..count).map(|_| self.text.register(packed(ty))).collect();
        let (shape, operand) = vector(&registers);
        self.text.statement(format_args!("{name}{shape}.{} {operand}, {place}", stored(ty)));
        registers.into_iter().map(|register| self.text.unpack(ty, register)).collect()
    }

    pub fn write(&mut self, place: Place, ty: Scalar, values: &[Term]) {
        let values: Vec<Term> = values.iter().map(|&value| self.text.pack(value)).collect();
        let (shape, operand) = vector(&values);
        self.text.statement(format_args!("st.{}{shape}.b{} {place}, {operand}", place.space, 8 * ty.bytes()));
    }

    /// The element that an access touches. Accesses whose indices differ by constants get equal bases.
    pub fn place(&mut self, ty: Scalar, inst: &InstData) -> Place {
        let (array, size) = (self.term(inst.operands[0]), ty.bytes() as u32);
        let space = self.space(inst.operands[0]);
        let (index, offset) = self.split_index(inst.operands[1], size.into(), space);
        let Some(index) = index else { return Place { space, base: array, offset } };
        let (index_type, index) = (self.f.scalar(index), self.term(index));
        let base = if space != Space::Global {
            let index = self.text.low_word(index);
            self.text.arithmetic("mad.lo", Scalar::U32, &[index, size.into(), array])
        } else {
            // The compiler makes one instruction of this pair, but two of `mad.wide`.
            let width = if index.class() == Class::Wide { "lo" } else { "wide" };
            let name = format!("mul.{width}.{}", computed(index_type));
            let bytes = self.text.op(Class::Wide, name, &[index, size.into()]);
            self.text.arithmetic("add", Scalar::U64, &[array, bytes])
        };
        Place { space, base, offset }
    }

    /// An index as an integer of any type, unless it is constant, and an offset in bytes.
    fn split_index(&self, index: Value, size: i128, space: Space) -> (Option<Value>, i128) {
        let f = self.f;
        if let Some(constant) = f.int_constant(index).filter(|constant| constant * size <= MAX_OFFSET) {
            return (None, constant * size);
        }
        let (index, offset) = self.without_addends(index, 0, size, space);
        let (index, offset) = match f.expression(index) {
            Some((Op::Cast(_), &[narrow])) if f.scalar(narrow).is_int() => {
                self.without_addends(narrow, offset, size, space)
            }
            _ => (index, offset),
        };
        (Some(index), offset)
    }

    /// Moves the constants that are added to an index into the offset.
    fn without_addends(&self, mut index: Value, mut offset: i128, size: i128, space: Space) -> (Value, i128) {
        let (f, ty) = (self.f, self.f.scalar(index));
        // A sum that is as wide as an address wraps as the address does.
        let may_wrap = ty.bits() >= space.pointer().bits();
        for _ in 0..MAX_ADDENDS {
            let Some((&Op::Binary(op @ (Binary::Add | Binary::Sub)), &[rest, addend])) = f.expression(index)
            else {
                break;
            };
            let Some(mut addend) = f.int_constant(addend) else { break };
            if may_wrap && addend > ty.max_int() / 2 && !ty.is_signed() {
                addend -= 1 << ty.bits();
            }
            let addend = if op == Binary::Sub { -addend } else { addend };
            let range = self.ranges.of(f, rest);
            let is_exact = ty.min_int() <= range.low + addend && range.high + addend <= ty.max_int();
            if !(may_wrap || is_exact) || (offset + addend * size).abs() > MAX_OFFSET {
                break;
            }
            (index, offset) = (rest, offset + addend * size);
        }
        (index, offset)
    }

    fn space(&self, array: Value) -> Space {
        match self.f.expression(array) {
            Some((Op::Thread(ThreadOp::Shared(_)), _)) => Space::Shared,
            Some((Op::Thread(ThreadOp::Private(_)), _)) => Space::Local,
            _ => Space::Global,
        }
    }
}

/// The suffix and the operand of an access to these neighbours.
fn vector(terms: &[Term]) -> (String, String) {
    match terms {
        [only] => (String::new(), only.to_string()),
        _ => (format!(".v{}", terms.len()), format!("{{{}}}", list(terms))),
    }
}

/// The classes of global arrays that nothing writes while the kernel runs.
pub fn read_only_classes(f: &Function, roots: &Roots) -> HashSet<Value> {
    let params = || f.params().iter().zip(&f.mutable).filter(|&(&param, _)| f.ty(param).is_array());
    let mut written = roots.written(f, f.body);
    written.extend(
        params().filter(|&(_, &mutable)| mutable || f.overlapping).map(|(&param, _)| roots.class(param)),
    );
    let tables =
        f.walk(f.body).filter(|&inst| matches!(f[inst].op, Op::Table(_))).map(|inst| f[inst].results[0]);
    let arrays = params().map(|(&param, _)| param).chain(tables);
    arrays.map(|array| roots.class(array)).filter(|class| !written.contains(class)).collect()
}
