//! Atomic updates: one instruction where the hardware has the right one, else a compare-and-swap loop.

use super::{
    Target,
    access::{Place, Space},
    function::{Known, Writer},
    text::{Class, Term, computed, packed},
};
use trefoil_ir::{Binary, Constant, InstData, Scalar};
use trefoil_passes::analysis::Range;

/// 2^-100. The atomic addition of `f32` in global memory flushes subnormals. With a term this large, a
/// subnormal element is lost in the rounding anyway, and no sum is subnormal.
const SAFE_FROM_FLUSHING: f32 = f32::from_bits((127 - 100) << 23);

/// What to do to an element.
#[derive(Clone, Copy)]
struct Update {
    op: Binary,
    ty: Scalar,
    value: Known,
}

impl Writer<'_> {
    pub fn accumulate(&mut self, op: Binary, inst: &InstData) {
        let ty = self.f.scalar(inst.operands[2]);
        let (place, update) = (self.place(ty, inst), Update { op, ty, value: self.known(inst.operands[2]) });
        let is_native = match ty {
            Scalar::F32 => op == Binary::Add,
            Scalar::F64 => op == Binary::Add && self.target >= Target::Pascal,
            _ => op != Binary::Mul && ty.bits() >= 32,
        };
        if place.space == Space::Local {
            self.update_alone(place, update);
        } else if !is_native {
            self.update_by_swapping(place, update);
        } else if ty == Scalar::F32 && place.space == Space::Global && !inst.fast {
            self.add_without_flushing(place, update);
        } else {
            self.update_natively(place, update);
        }
    }

    pub fn fetch_add(&mut self, inst: &InstData) -> Term {
        let (ty, value) = (Scalar::U64, self.known(inst.operands[2]));
        let place = self.place(ty, inst);
        if place.space == Space::Local {
            return self.update_alone(place, Update { op: Binary::Add, ty, value });
        }
        self.text.op(ty, format_args!("atom.{}.add.u64", place.space), &[format!("{place}, {}", value.term)])
    }

    /// Returns what the element held.
    fn update_alone(&mut self, place: Place, update: Update) -> Term {
        let old = self.read("ld.local", place, update.ty, 1)[0];
        let new = self.apply(update, old);
        self.write(place, update.ty, &[new]);
        old
    }

    fn update_natively(&mut self, place: Place, Update { op, ty, value }: Update) {
        let suffix = match op {
            Binary::And | Binary::Or | Binary::Xor => packed(ty).to_string(),
            Binary::Add if ty.is_int() => computed(ty.unsigned()).into(),
            _ => computed(ty).into(),
        };
        self.text.statement(format_args!(
            "red.{}.{}.{suffix} {place}, {}",
            place.space,
            op.name(),
            value.term
        ));
    }

    fn add_without_flushing(&mut self, place: Place, update: Update) {
        let [tiny, done] = [self.text.mark(), self.text.mark()];
        let magnitude = self.text.arithmetic("abs", update.ty, &[update.value.term]);
        let is_tiny = self.text.test("lt", update.ty, magnitude, SAFE_FROM_FLUSHING.into());
        self.text.jump_if(is_tiny, tiny);
        self.update_natively(place, update);
        self.text.jump(done);
        self.text.place(tiny);
        self.update_by_swapping(place, update);
        self.text.place(done);
    }

    /// An update that changes nothing, as most of a minimum's do, costs only a load.
    fn update_by_swapping(&mut self, place: Place, update: Update) {
        let (ty, space, class) = (update.ty, place.space, packed(update.ty));
        let (place, field) = if ty.bytes() < 4 { self.containing_word(place, ty) } else { (place, None) };
        let [retry, done] = [self.text.mark(), self.text.mark()];
        let seen = self.text.op(class, format_args!("ld.volatile.{space}.{class}"), &[place]);

        self.text.place(retry);
        self.text.keep_rolled();
        let old = self.text.copy(seen);
        let new = match field {
            None => self.apply(update, old),
            Some([position, width]) => {
                let element =
                    self.text.op(class, format_args!("bfe.{}", computed(ty)), &[old, position, width]);
                let element = self.text.unpack(ty, element);
                let element = self.apply(update, element);
                let element = self.text.pack(element);
                self.text.bitwise("bfi", &[element, old, position, width])
            }
        };
        let is_unchanged = self.text.test("eq", ty.unsigned(), new, old);
        self.text.jump_if(is_unchanged, done);
        self.text.statement(format_args!("atom.{space}.cas.{class} {seen}, {place}, {old}, {new}"));
        let was_overtaken = self.text.test("ne", ty.unsigned(), seen, old);
        self.text.jump_if(was_overtaken, retry);
        self.text.place(done);
    }

    /// The aligned word around a narrow element, and the position and number of the element's bits in it.
    fn containing_word(&mut self, place: Place, ty: Scalar) -> (Place, Option<[Term; 2]>) {
        let pointer = place.space.pointer();
        let int = |value| Term::from(Constant::int(pointer, value));
        let address = self.text.arithmetic("add", pointer, &[place.base, int(place.offset)]);
        let base = self.text.bitwise("and", &[address, int(!3)]);
        let low = self.text.low_word(address);
        let byte = self.text.bitwise("and", &[low, 3u32.into()]);
        let position = self.text.op(Class::Word, "shl.b32", &[byte, 3u32.into()]);
        (Place { base, offset: 0, ..place }, Some([position, (8 * ty.bytes() as u32).into()]))
    }

    fn apply(&mut self, Update { op, ty, value }: Update, element: Term) -> Term {
        self.binary(op, ty, false, [Known { term: element, range: Range::of_type(ty) }, value])
    }
}
