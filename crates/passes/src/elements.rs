//! Keeps an element in a value while a loop runs, if every trip touches it and nothing else can.
//!
//! That takes `x[i]` out of a loop over `j`, and makes `c[i] += ...` a carried sum.

use crate::analysis::Roots;
use std::collections::{HashMap, HashSet};
use trefoil_ir::{
    Builder, Compare, Constant, Function, Inst, Op, Region, Rewrite, Rewriter, Scalar, Type, Value, Values,
};

/// Moves accesses at unchanging indices out of `For` and `Loop`. The function must be in core form,
/// and simplified. Simplify afterwards.
pub fn hoist_elements(f: &Function) -> Function {
    Hoister { rewriter: Rewriter::new(f), roots: Roots::new(f) }.run()
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Element {
    array: Value,
    index: Value,
    ty: Scalar,
}

impl Element {
    fn of(f: &Function, inst: Inst) -> Option<Self> {
        let inst = &f[inst];
        matches!(inst.op, Op::Load(_) | Op::Store).then(|| Self {
            array: inst.operands[0],
            index: inst.operands[1],
            ty: f.accessed_type(inst),
        })
    }
}

struct Hoister<'a> {
    rewriter: Rewriter<'a>,
    roots: Roots,
}

impl<'a> Rewrite<'a> for Hoister<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.rewriter
    }

    fn inst(&mut self, inst: Inst) {
        let old = self.rewriter.old;
        let data = &old[inst];
        if !matches!(data.op, Op::Loop | Op::For) {
            return self.copy(inst);
        }
        let body = data.regions[0];
        let (read, updated) = self.choose(body);
        if read.is_empty() && updated.is_empty() {
            return self.copy(inst);
        }
        let mut operands = self.rewriter.values(&data.operands);
        let runs = match data.op {
            Op::For => self.rewriter.new.compare(Compare::Lt, operands[0], operands[1]),
            _ => self.rewriter.new.literal(true),
        };
        let elements = [read, updated.clone()].concat();
        let mut held: HashMap<Element, Value> =
            elements.iter().copied().zip(self.load(runs, &elements)).collect();
        operands.extend(updated.iter().map(|element| held[element]));

        let mut types = old.types(&old[body].params);
        types.extend(updated.iter().map(|element| Type::from(element.ty)));
        let params = self.rewriter.new.begin(&types);
        let (own, carried) = params.split_at(old[body].params.len());
        self.rewriter.bind_all(&old[body].params, own);
        held.extend(updated.iter().copied().zip(carried.iter().copied()));
        self.trip(body, &mut held);
        let mut yields = self.rewriter.values(&old[body].yields);
        yields.extend(updated.iter().map(|element| held[element]));
        let region = self.rewriter.new.end(&yields);

        self.rewriter.imitate(inst);
        let results = self.rewriter.new.push(data.op.clone(), &operands, &[region]);
        let (own, last) = results.split_at(data.results.len());
        self.rewriter.bind_all(&data.results, own);
        self.store(runs, &updated, last);
    }
}

impl Hoister<'_> {
    /// The elements that a loop only reads, and those that it also writes.
    fn choose(&self, body: Region) -> (Vec<Element>, Vec<Element>) {
        let f = self.rewriter.old;
        // An access is only known to be in bounds once the checks before it have passed.
        let may_stop = |op: &Op| {
            op.is_concurrent() || matches!(op, Op::Check(..) | Op::Call(_) | Op::Launch(_) | Op::Loop)
        };
        let goes_on = |&&inst: &&Inst| {
            !may_stop(&f[inst].op) && !f[inst].regions.iter().any(|&inner| f.contains(inner, may_stop))
        };
        let mut seen = HashSet::new();
        let sure = f[body].insts.iter().take_while(goes_on).filter_map(|&inst| Element::of(f, inst));
        let fixed = sure.filter(|&element| {
            !f.is_defined_in(element.array, body)
                && !f.is_defined_in(element.index, body)
                && seen.insert(element)
        });
        let written = self.roots.written(f, body);
        let (mut updated, read): (Vec<_>, Vec<_>) =
            fixed.partition(|element| written.contains(&self.roots.class(element.array)));
        let sole = self.sole_elements(body);
        updated.retain(|&element| sole[&self.roots.class(element.array)] == Some(element));
        (read, updated)
    }

    /// For each class of arrays, the one element that a body touches, if it does so in no inner region.
    fn sole_elements(&self, body: Region) -> HashMap<Value, Option<Element>> {
        let f = self.rewriter.old;
        let mut sole = HashMap::new();
        for inst in f.walk(body).filter(|&inst| !f[inst].op.is_pure()) {
            let element = Element::of(f, inst).filter(|_| f[inst].parent == body);
            for &array in f[inst].operands.iter().filter(|&&operand| f.ty(operand).is_array()) {
                let known = sole.entry(self.roots.class(array)).or_insert(element);
                *known = known.filter(|&known| Some(known) == element);
            }
        }
        sole
    }

    fn trip(&mut self, body: Region, held: &mut HashMap<Element, Value>) {
        let old = self.rewriter.old;
        for &inst in &old[body].insts {
            self.rewriter.imitate(inst);
            match Element::of(old, inst).and_then(|element| held.get_mut(&element)) {
                Some(value) if old[inst].op == Op::Store => {
                    *value = self.rewriter.value(old[inst].operands[2])
                }
                Some(value) => self.rewriter.bind(old[inst].results[0], *value),
                None => self.inst(inst),
            }
        }
    }

    /// Zeros, unless the loop runs.
    fn load(&mut self, runs: Value, elements: &[Element]) -> Values {
        let places = self.places(elements);
        self.rewriter.new.if_else(
            runs,
            |b| places.iter().map(|place| b.load(place.ty, place.array, place.index)).collect(),
            |b| places.iter().map(|place| b.literal(Constant::from_bits(place.ty, 0))).collect(),
        )
    }

    fn store(&mut self, runs: Value, elements: &[Element], values: &[Value]) {
        let places = self.places(elements);
        let store = |b: &mut Builder| {
            places.iter().zip(values).for_each(|(place, &value)| b.store(place.array, place.index, value));
            Vec::new()
        };
        self.rewriter.new.if_else(runs, store, |_| Vec::new());
    }

    /// The elements in terms of the new function.
    fn places(&mut self, elements: &[Element]) -> Vec<Element> {
        let place = |&Element { array, index, ty }| Element {
            array: self.rewriter.value(array),
            index: self.rewriter.value(index),
            ty,
        };
        elements.iter().map(place).collect()
    }
}
