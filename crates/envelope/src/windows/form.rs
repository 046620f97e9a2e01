//! A nest as a function of its own, for some of its iterations and on windows of its arrays.

use crate::{the_loop, with_stored_terms};
use std::collections::HashMap;
use trefoil_ir::{Binary, Builder, Function, Inst, Op, Reducer, Rewrite, Rewriter, Scalar, Value, Values};
use trefoil_passes::reduce::combine;

/// The function takes the nest's parameters, with its length for each array; each window, and the byte of its array that
/// it starts at; the loop's bounds and initial values; and what [`with_stored_terms`] adds.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Form {
    /// For each window, the parameters whose array it shows.
    pub windows: Vec<Vec<usize>>,
    /// The accesses that go to another than their array's first window.
    pub redirected: Vec<(Inst, usize)>,
    pub stores_terms: bool,
}

/// For each parameter, whether it is passed on, so that an access cannot tell which array it has.
pub fn pinned(nest: &Function) -> Vec<bool> {
    let mut other_uses = HashMap::<Value, i64>::new();
    nest.uses(nest.body).for_each(|value| *other_uses.entry(value).or_default() += 1);
    for data in
        nest.walk(nest.body).map(|inst| &nest[inst]).filter(|data| data.op.is_access() || data.op == Op::Len)
    {
        *other_uses.entry(data.operands[0]).or_default() -= 1;
    }
    nest.params().iter().map(|param| other_uses.get(param).is_some_and(|&count| count > 0)).collect()
}

/// Whether its loop has just one iteration, as that round sequential code has.
pub fn is_sequential(nest: &Function) -> bool {
    let [start, end] = [0, 1].map(|at| nest.int_constant(the_loop(nest).operands[at]));
    start.is_some_and(|start| end == Some(start + 1))
}

impl Form {
    pub fn usual(nest: &Function) -> Self {
        let arrays = (0..nest.params().len()).filter(|&at| nest.ty(nest.params()[at]).is_array());
        Self { windows: arrays.map(|at| vec![at]).collect(), ..Self::default() }
    }

    /// It needs a large stack.
    pub fn apply(&self, nest: &Function) -> Function {
        let mut rewriter = Rewriter::into_builder(nest, Builder::new(nest.name.clone(), nest.loc.clone()));
        let (mut lengths, mut firsts) = (HashMap::new(), HashMap::new());
        let number = |b: &mut Builder, of: Value, suffix: &str| {
            let value = b.param(Scalar::U64, false);
            b.set_name(value, format!("{}_{suffix}", nest[of].name.as_deref().unwrap_or("array")));
            value
        };
        for &param in nest.params() {
            if nest.ty(param).is_array() {
                lengths.insert(param, number(&mut rewriter.new, param, "total"));
            } else {
                let value = rewriter.new.param(nest.ty(param), false);
                rewriter.bind(param, value);
            }
        }
        let mut windows = Vec::new();
        for params in &self.windows {
            let (leader, mutable) = (nest.params()[params[0]], params.iter().any(|&at| nest.mutable[at]));
            let array = rewriter.new.param(nest.ty(leader), mutable);
            nest[leader].name.iter().for_each(|name| rewriter.new.set_name(array, name.clone()));
            for param in params.iter().map(|&at| nest.params()[at]) {
                firsts.entry(param).or_insert_with(|| {
                    rewriter.bind(param, array);
                    windows.len()
                });
            }
            windows.push([array, number(&mut rewriter.new, leader, "start")]);
        }
        let operands = the_loop(nest)
            .operands
            .iter()
            .map(|&operand| rewriter.new.param(nest.ty(operand), false))
            .collect();
        let redirected = self.redirected.iter().copied().collect();
        let mut cutter = Cutter { rewriter, lengths, windows, firsts, redirected, operands };
        let params: Values = nest.params().iter().map(|&param| cutter.rewriter.value(param)).collect();
        let results = cutter.splice(nest.body, &params);
        let function = cutter.rewriter.new.finish(&results);
        if self.stores_terms { with_stored_terms(&function) } else { function }
    }
}

struct Cutter<'a> {
    rewriter: Rewriter<'a>,
    lengths: HashMap<Value, Value>,
    /// Each with its first byte.
    windows: Vec<[Value; 2]>,
    firsts: HashMap<Value, usize>,
    redirected: HashMap<Inst, usize>,
    /// Of the loop.
    operands: Values,
}

impl<'a> Rewrite<'a> for Cutter<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.rewriter
    }

    fn inst(&mut self, inst: Inst) {
        let (old, data) = (self.rewriter.old, &self.rewriter.old[inst]);
        let results = match data.operands.first().and_then(|array| self.firsts.get(array)) {
            Some(_) if data.op == Op::Len => Values::from_iter([self.lengths[&data.operands[0]]]),
            Some(first) if data.op.is_access() => {
                let [array, start] = self.windows[*self.redirected.get(&inst).unwrap_or(first)];
                let (mut operands, b) = (self.rewriter.values(&data.operands), &mut self.rewriter.new);
                let skipped =
                    b.binary_int(Binary::Shr, start, old.accessed_type(data).bytes().ilog2().into());
                (operands[0], operands[1]) = (array, b.binary(Binary::Sub, operands[1], skipped));
                b.push(data.op.clone(), &operands, &[])
            }
            // The device does better if it knows that nothing runs beside it.
            _ if std::ptr::eq(data, the_loop(old)) && is_sequential(old) => {
                let index = self.rewriter.value(data.operands[0]);
                let (terms, initial) = (self.splice(data.regions[0], &[index]), &self.operands[2..]);
                let Op::Parallel(reducers) = &data.op else {
                    unreachable!("a nest ends with a parallel loop")
                };
                Reducer::positions(reducers)
                    .flat_map(|(reducer, at)| {
                        combine(&mut self.rewriter.new, reducer, &initial[at.clone()], &terms[at])
                    })
                    .collect()
            }
            _ if std::ptr::eq(data, the_loop(old)) => {
                let body = self.region(data.regions[0]);
                self.rewriter.imitate(inst);
                self.rewriter.new.push(data.op.clone(), &self.operands, &[body])
            }
            _ => return self.copy(inst),
        };
        self.rewriter.bind_all(&data.results, &results);
    }
}
