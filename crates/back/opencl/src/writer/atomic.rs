//! Updates of elements that other threads update too.

use super::{Dialect, access::Space, arithmetic, function::Writer, types};
use trefoil_ir::{Binary, InstData, Scalar};

/// NVIDIA's atomic sum of `f32` flushes subnormals. With a term of at least this size, a subnormal
/// element is rounded away in any case, and the sum is either 0 or normal.
const UNFLUSHED_TERM: &str = "0x1p-100f";

impl Writer<'_> {
    pub fn accumulate(&mut self, inst: &InstData, op: Binary) {
        let (ty, space) = (self.f.accessed_type(inst), self.space(inst.operands[0]));
        let adds_in_ptx = self.dialect == Dialect::Nvidia && space == Space::Global && op == Binary::Add;
        match ty {
            _ if space == Space::Private => self.braces("", |w| {
                let element = w.element(inst, ty, "");
                w.combine(inst, op, &element);
                w.store(inst, "next");
            }),
            Scalar::I32 | Scalar::U32 | Scalar::I64 | Scalar::U64 if op != Binary::Mul => {
                let call = self.atomic_call(inst, op);
                self.line(format_args!("{call};"));
            }
            Scalar::F32 if adds_in_ptx && !inst.fast => {
                let term = self.operand(inst.operands[2]);
                self.braces(format_args!("if (fabs({term}) >= {UNFLUSHED_TERM})"), |w| w.add_in_ptx(inst));
                self.braces("else", |w| w.compare_and_swap(inst, op));
            }
            Scalar::F32 | Scalar::F64 if adds_in_ptx => self.add_in_ptx(inst),
            _ => self.braces("", |w| w.compare_and_swap(inst, op)),
        }
    }

    pub fn fetch_add(&mut self, inst: &InstData) {
        let result = inst.results[0];
        if self.space(inst.operands[0]) == Space::Private {
            let element = self.element(inst, Scalar::U64, "");
            self.define(result, element);
            self.accumulate(inst, Binary::Add);
        } else {
            let call = self.atomic_call(inst, Binary::Add);
            self.define(result, call);
        }
    }

    /// The built-in functions are named as the IR's operations are.
    fn atomic_call(&mut self, inst: &InstData, op: Binary) -> String {
        let ty = self.f.accessed_type(inst);
        let (element, term) = (self.element(inst, ty, "volatile "), self.operand(inst.operands[2]));
        format!("{}_{}(&{element}, {term})", atomic_prefix(ty), op.name())
    }

    fn add_in_ptx(&mut self, inst: &InstData) {
        let ty = self.f.accessed_type(inst);
        let (element, term) = (self.element(inst, ty, ""), self.operand(inst.operands[2]));
        let class = types::register_class(ty);
        self.line(format_args!(
            r#"__asm__ volatile("red.global.add.{ty} [%0], %1;" :: "l"(&{element}), "{class}"({term}) : "memory");"#
        ));
    }

    /// Defines `next` as an element's value after the update.
    fn combine(&mut self, inst: &InstData, op: Binary, element: &str) {
        let ty = self.f.accessed_type(inst);
        let next = arithmetic::binary(op, ty, "old", &self.operand(inst.operands[2]));
        self.line(format_args!("{} old = {element}, next = {next};", types::name(ty)));
    }

    /// Replaces the aligned word that holds the element, until no other thread has come between.
    fn compare_and_swap(&mut self, inst: &InstData, op: Binary) {
        let ty = self.f.accessed_type(inst);
        let (space, word) = (self.space(inst.operands[0]).qualifier(), types::name(types::word(ty)));
        let (element, next) = (self.element(inst, ty, ""), types::to_bits(ty, "next"));
        let (address, old, wanted) = if ty.bytes() < 4 {
            self.line(format_args!("uint byte = (size_t)&{element} & 3, shift = 8 * byte;"));
            let field = types::mask(ty, ty.unsigned().max_int() as u64);
            let wanted = format!("(expected & ~({field} << shift)) | ({next} << shift)");
            (format!("(({space} uchar *)&{element} - byte)"), "expected >> shift", wanted)
        } else {
            (format!("&{element}"), "expected", next)
        };
        self.preamble.accessed_types.insert(word.into());
        self.line(format_args!(
            "{space} volatile any_{word} *word = ({space} volatile any_{word} *){address};"
        ));
        self.line(format_args!("{word} seen = *word, expected;"));
        self.braces("do", |w| {
            w.line("expected = seen;");
            w.combine(inst, op, &types::from_bits(ty, old));
            w.line(format_args!("{word} wanted = {wanted};"));
            let prefix = atomic_prefix(ty);
            w.line(format_args!("if (wanted != expected) seen = {prefix}_cmpxchg(word, expected, wanted);"));
        });
        self.line("while (seen != expected);");
    }
}

fn atomic_prefix(ty: Scalar) -> &'static str {
    if ty.bytes() == 8 { "atom" } else { "atomic" }
}
