//! Arrays, loads and stores.

use super::{function::Writer, types};
use std::collections::HashSet;
use trefoil_ir::{Binary, Inst, InstData, Op, Region, Scalar, Table, ThreadOp, Value};

/// How far the computation of an index is followed.
const MAX_INDEX_VALUES: usize = 32;

/// What the kernel's own arrays are aligned and padded to, so that vectors and whole words fit.
const ALIGNMENT: u64 = 16;

/// An address space.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Space {
    Global,
    Local,
    Private,
    Constant,
}

impl Space {
    pub fn qualifier(self) -> &'static str {
        match self {
            Self::Global => "__global",
            Self::Local => "__local",
            Self::Private => "__private",
            Self::Constant => "__constant",
        }
    }
}

impl Writer<'_> {
    pub fn space(&self, array: Value) -> Space {
        match self.f.expression(array) {
            Some((Op::Thread(ThreadOp::Shared(_)), _)) => Space::Local,
            Some((Op::Thread(ThreadOp::Private(_)), _)) => Space::Private,
            Some((Op::Table(_), _)) => Space::Constant,
            _ => Space::Global,
        }
    }

    /// `Shared` or `Private`.
    pub fn allocate(&mut self, inst: &InstData) {
        let array = inst.results[0];
        let (space, element) = (self.space(array).qualifier(), self.f.scalar(array).unsigned());
        let length = self.f.int_constant(inst.operands[0]).expect("the length is a constant") as u64;
        let (ty, length) = (types::name(element), length.next_multiple_of(ALIGNMENT / element.bytes()));
        self.line(format_args!("{space} {ty} {array}[{length}] __attribute__((aligned({ALIGNMENT})));"));
    }

    pub fn table(&mut self, array: Value, table: &Table) {
        // Whole words suit every element type. C has no empty array.
        let mut bytes = table.bytes.clone();
        bytes.resize(bytes.len().max(1).next_multiple_of(8), 0);
        let words =
            bytes.as_chunks().0.iter().map(|&word| types::mask(Scalar::U64, u64::from_le_bytes(word)));
        let rows: Vec<String> = words.collect::<Vec<_>>().chunks(4).map(|row| row.join(", ")).collect();
        let name = format!("table{}", self.preamble.tables.len());
        self.preamble.tables.push(format!(
            "__constant ulong {name}[] __attribute__((aligned({ALIGNMENT}))) = {{\n    {}\n}};\n",
            rows.join(",\n    ")
        ));
        self.line(format_args!("__constant ulong *{array} = {name};"));
    }

    /// The element that an access touches, as an lvalue with these further qualifiers.
    pub fn element(&mut self, access: &InstData, ty: Scalar, qualifiers: &str) -> String {
        let (array, index) = (access.operands[0], self.operand(access.operands[1]));
        format!("(({}){array})[{index}]", self.pointer(array, types::stored(ty), qualifiers))
    }

    /// The type of a pointer into an array.
    fn pointer(&mut self, array: Value, pointee: &str, qualifiers: &str) -> String {
        self.preamble.accessed_types.insert(pointee.into());
        let constness = if self.is_written(array) { "" } else { "const " };
        format!("{} {constness}{qualifiers}any_{pointee} *", self.space(array).qualifier())
    }

    pub fn store(&mut self, access: &InstData, value: &str) {
        let qualifiers = if self.may_wrap_from_zero(access) { "volatile " } else { "" };
        let element = self.element(access, self.f.accessed_type(access), qualifiers);
        self.line(format_args!("{element} = {value};"));
    }

    /// Whether a store's index may count up from 0, in steps, in a type that it can overflow.
    ///
    /// Before a vectorised loop, LLVM tests whether an index wraps. Version 15 leaves the test out for
    /// such an index, and so loses stores. A volatile store keeps the loop as it is.
    fn may_wrap_from_zero(&self, store: &InstData) -> bool {
        let f = self.f;
        let is_loop = |region: &Region| f[*region].owner.is_some_and(|owner| f[owner].op != Op::If);
        let Some(body) = f.ancestors(store.parent).find(is_loop) else { return false };
        let index = f[body].owner.filter(|&owner| f[owner].op == Op::For).map(|_| f[body].params[0]);
        let (mut pending, mut seen) = (vec![store.operands[1]], HashSet::new());
        let (mut has_steps, mut is_narrow) = (false, false);
        while let Some(value) = pending.pop() {
            if f.constant(value).is_some() || !seen.insert(value) {
                continue;
            }
            is_narrow |= !f.ty(value).is_array() && f.scalar(value).bytes() < 8;
            match f.expression(value) {
                Some((op, operands)) if op.is_pure() && seen.len() < MAX_INDEX_VALUES => {
                    has_steps |= matches!(op, Op::Binary(Binary::Mul | Binary::Shl));
                    pending.extend(operands);
                }
                _ if f[body].params.contains(&value) => has_steps |= Some(value) != index,
                _ => return false,
            }
        }
        has_steps && is_narrow && self.space(store.operands[0]) == Space::Global
    }

    pub fn load_many(&mut self, id: Inst) {
        let inst = &self.f[id];
        let (ty, elements) = self.neighbours(inst, &inst.results);
        self.line(format_args!("{ty} {id} = {elements};"));
        for (at, &result) in inst.results.iter().enumerate() {
            self.define(result, format_args!("{id}.s{at}"));
        }
    }

    pub fn store_many(&mut self, inst: &InstData) {
        let (ty, elements) = self.neighbours(inst, &inst.operands[2..]);
        let values = self.operands(&inst.operands[2..]).join(", ");
        self.line(format_args!("{elements} = ({ty})({values});"));
    }

    /// The type of a vector of these values, and the one that an access touches. Unlike `vload4`, this
    /// tells the compiler that it is aligned.
    fn neighbours(&mut self, access: &InstData, values: &[Value]) -> (String, String) {
        let ty = self.f.scalar(values[0]);
        let vector = format!("{}{}", types::name(ty), values.len());
        let (pointer, first) = (self.pointer(access.operands[0], &vector, ""), self.element(access, ty, ""));
        (vector, format!("*({pointer})&{first}"))
    }
}
