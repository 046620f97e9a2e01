//! A kernel's arrays are bare addresses. So where arrays meet, their lengths must travel beside them.

use super::has;
use std::collections::HashMap;
use trefoil_ir::{Function, Inst, InstData, Op, Region, Rewrite, Rewriter, Scalar, ThreadOp, Value, Values};

/// The same function, but asking only for the lengths of its parameters. Simplify afterwards.
pub fn carry(f: &Function) -> Option<Function> {
    let is_indirect = |inst: &InstData| inst.op == Op::Len && !f.params().contains(&inst.operands[0]);
    has(f, is_indirect).then(|| Carrier { rewriter: Rewriter::new(f), lengths: HashMap::new() }.run())
}

struct Carrier<'a> {
    rewriter: Rewriter<'a>,
    /// For the arrays of the new function that are not its parameters.
    lengths: HashMap<Value, Value>,
}

impl<'a> Rewrite<'a> for Carrier<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.rewriter
    }

    fn inst(&mut self, inst: Inst) {
        let old = self.rewriter.old;
        let data = &old[inst];
        if data.op != Op::Len && !data.results.iter().any(|&result| old.ty(result).is_array()) {
            return self.copy(inst);
        }
        let operands = self.rewriter.values(&data.operands);
        let results = match data.op {
            Op::Len => Values::from_slice(&[self.length(operands[0])]),
            Op::Select => {
                let [a, b] = [operands[1], operands[2]].map(|array| self.length(array));
                let array = self.rewriter.new.op(Op::Select, &operands);
                let length = self.rewriter.new.select(operands[0], a, b);
                self.take_lengths(&[array, length], 1)
            }
            Op::Thread(ThreadOp::Shared(_) | ThreadOp::Private(_)) => {
                let array = self.rewriter.new.op(data.op.clone(), &operands);
                self.take_lengths(&[array, operands[0]], 1)
            }
            Op::If | Op::Loop | Op::For => {
                let operands = self.with_lengths(operands);
                let regions: Vec<Region> = data.regions.iter().map(|&region| self.widened(region)).collect();
                self.rewriter.imitate(inst);
                let results = self.rewriter.new.push(data.op.clone(), &operands, &regions);
                self.take_lengths(&results, data.results.len())
            }
            _ => return self.copy(inst),
        };
        self.rewriter.bind_all(&data.results, &results);
    }
}

impl Carrier<'_> {
    fn length(&mut self, array: Value) -> Value {
        self.lengths.get(&array).copied().unwrap_or_else(|| self.rewriter.new.op(Op::Len, &[array]))
    }

    /// The values, and then the lengths of the arrays among them.
    fn with_lengths(&mut self, mut values: Values) -> Values {
        for value in values.clone() {
            if self.rewriter.new.ty(value).is_array() {
                values.push(self.length(value));
            }
        }
        values
    }

    /// Undoes [`with_lengths`](Self::with_lengths), and notes them.
    fn take_lengths(&mut self, values: &[Value], count: usize) -> Values {
        let (values, lengths) = values.split_at(count);
        let arrays = values.iter().copied().filter(|&value| self.rewriter.new.ty(value).is_array());
        self.lengths.extend(arrays.zip(lengths.iter().copied()));
        values.into()
    }

    fn widened(&mut self, region: Region) -> Region {
        let old = self.rewriter.old;
        let mut types = old.types(&old[region].params);
        let (count, arrays) = (types.len(), types.iter().filter(|ty| ty.is_array()).count());
        types.resize(count + arrays, Scalar::U64.into());
        let params = self.rewriter.new.begin(&types);
        let arguments = self.take_lengths(&params, count);
        let yields = self.splice(region, &arguments);
        let yields = self.with_lengths(yields);
        self.rewriter.new.end(&yields)
    }
}
