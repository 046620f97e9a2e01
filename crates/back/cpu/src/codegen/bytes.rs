//! A loop without lanes runs several iterations in a row. Their bytes come in one load, which leaves the others to a table.

use super::{
    function::Lowering,
    register::{Reg, Ty},
};
use std::collections::BTreeMap;
use trefoil_ir::{Function, InstData, Op, Region, Scalar, Value};
use trefoil_passes::analysis::{Lanes, Roots};

/// The iterations in a row.
pub const COPIES: u32 = 8;

/// By the result of each such load, the bytes that later iterations have yet to take.
pub type BytesAhead = BTreeMap<Value, Option<Reg>>;

/// The loads of neighbouring bytes that each iteration starts with, before anything that could stop it.
pub fn leading_bytes(f: &Function, roots: &Roots, shapes: &Lanes, iteration: Region) -> BytesAhead {
    let written = roots.written(f, iteration);
    let insts = f[iteration].insts.iter().map(|&inst| &f[inst]);
    let leading = insts.take_while(|inst| inst.op.is_pure() || matches!(inst.op, Op::Load(_)));
    let suits = |load: &&InstData| {
        matches!(load.op, Op::Load(Scalar::U8 | Scalar::I8))
            && shapes.access_stride(load) == Some(1)
            && !written.contains(&roots.class(load.operands[0]))
    };
    leading.filter(suits).map(|load| (load.results[0], None)).collect()
}

impl Lowering<'_> {
    /// Nothing, unless it is such a load.
    pub fn next_byte(&mut self, load: &InstData) -> Option<Reg> {
        let word = (*self.bytes_ahead.get(&load.results[0])?).unwrap_or_else(|| {
            let (array, index) = (load.operands[0], load.operands[1]);
            let (first, class) = (
                self.out.offset(Ty::int(8), self.scalar(array), self.scalar(index)),
                self.alias_class(array),
            );
            let bytes = self.out.load(Ty::int(8).times(COPIES), first, class);
            let bytes = self.out.freeze(bytes);
            let ty = Ty::int(8 * COPIES);
            self.out.value(ty, format_args!("bitcast {bytes} to {ty}"))
        });
        let rest = self.out.binary_bits("lshr", word, 8);
        self.bytes_ahead.insert(load.results[0], Some(rest));
        Some(self.out.resize(word, 8, false))
    }
}
