//! Gives a variable to each element that all iterations update by one operation.
//!
//! The variable starts from the identity, and one update after the loop brings it into the element.
//! So the order is that of any reduction, and an outer loop sees just another update.

use super::updates::{Update, Updates};
use crate::{
    races::race_check,
    recipe::Recipe,
    reductions::refused_loops,
    sharing::{Element, Sharing, array_name, element},
    tidy,
};
use std::collections::{BTreeMap, HashMap, HashSet};
use trefoil_ir::{
    Binary, Compare, Function, Inst, InstData, Op, Rewrite, Rewriter, Scalar, Template, Value, Variable,
};

/// The most checks that one total may add to its loop.
const MAX_DOUBTFUL_LOADS: usize = 8;

/// An element that a loop reduces.
struct Total<'a> {
    element: Element,
    op: Binary,
    updates: Vec<&'a Update>,
    /// For the array and the index, which may be loaded inside the loop.
    place: Recipe,
    /// Loads that may or may not be of this element. A check makes sure that they are not.
    doubtful_loads: Vec<Inst>,
}

/// The tidied function with variables for such elements, if it has any.
pub(super) fn promote(sharing: &Sharing, updates: &Updates) -> Option<Function> {
    let f = sharing.f;
    let mut totals: HashMap<Inst, Vec<Total>> = HashMap::new();
    let mut taken = HashSet::new();
    for (owner, accesses) in sharing.groups() {
        let mut by_element: BTreeMap<Element, Vec<&Update>> = BTreeMap::new();
        for update in accesses.iter().filter_map(|store| updates.by_store.get(store)) {
            if !taken.contains(&update.store) {
                by_element.entry(element(f, update.store)).or_default().push(update);
            }
        }
        // By operation and type, the accesses whose order against such an update matters.
        let mut rivals = HashMap::new();
        for (own @ (.., ty), own_updates) in by_element {
            let Some(op) = own_updates.iter().find_map(|update| update.op) else { continue };
            let commutes = |access: Inst| {
                let agrees = |update: &Update| update.op.is_none_or(|own| own == op) && update.is_exact(f);
                element(f, access).2 == ty
                    && updates.of(access).map_or(f[access].op == Op::Accumulate(op), agrees)
            };
            let rivals: &Vec<Inst> = rivals
                .entry((op, ty))
                .or_insert_with(|| accesses.iter().copied().filter(|&a| !commutes(a)).collect());
            if let Some(total) = Total::new(sharing, owner, (own, op), own_updates, rivals) {
                taken.extend(total.updates.iter().map(|update| update.store));
                totals.entry(owner).or_default().push(total);
            }
        }
    }
    if totals.is_empty() {
        return None;
    }
    let promoted =
        tidy(&Promoter { rewriter: Rewriter::new(f), totals: &totals, steps: HashMap::new() }.run());
    // A term such as `& 0` can leave nothing to recognise. It is an integer, so accumulating is as good.
    (refused_loops(&promoted).len() <= refused_loops(f).len()).then_some(promoted)
}

impl<'a> Total<'a> {
    /// The total, if the element is the same in all iterations and none of `rivals` touches it.
    fn new(
        sharing: &Sharing,
        owner: Inst,
        (own @ (array, index, ty), op): (Element, Binary),
        updates: Vec<&'a Update>,
        rivals: &[Inst],
    ) -> Option<Self> {
        let (f, first) = (sharing.f, updates[0].store);
        let is_steady = |data: &InstData| match data.op {
            Op::Load(_) => !sharing.is_written(owner, data.operands[0]),
            ref op => op.is_pure(),
        };
        let place = Recipe::new(f, owner, [array, index], is_steady)
            .filter(|place| place.loops(f).next().is_none())?;

        // If every iteration updates the element, a load of it is a race. The exception is a loop
        // of one iteration, and there a load that comes first gets the right value anyway.
        let body = f[owner].regions[0];
        let always_updates =
            updates.iter().all(|update| f[update.store].parent == body) && !f.is_defined_in(index, body);
        let checkable = |rival: Inst| {
            let is_load = f[rival].op == Op::Load(ty) && f[rival].operands[0] == array;
            (always_updates && is_load && rival < first && element(f, rival) != own).then_some(rival)
        };
        let doubtful = rivals.iter().copied().filter(|&rival| !sharing.misses(owner, first, rival));
        let doubtful_loads =
            doubtful.take(MAX_DOUBTFUL_LOADS + 1).map(checkable).collect::<Option<Vec<_>>>()?;
        (doubtful_loads.len() <= MAX_DOUBTFUL_LOADS).then_some(Self {
            element: own,
            op,
            updates,
            place,
            doubtful_loads,
        })
    }
}

/// What an instruction in the loop has to do with a total.
#[derive(Clone, Copy)]
enum Step<'a> {
    Update { update: &'a Update, op: Binary, total: Variable, touched: Option<Variable> },
    Comparison,
    DoubtfulLoad { store: Inst, is_alone: Value },
}

struct Promoter<'a> {
    rewriter: Rewriter<'a>,
    totals: &'a HashMap<Inst, Vec<Total<'a>>>,
    steps: HashMap<Inst, Vec<Step<'a>>>,
}

impl<'a> Rewrite<'a> for Promoter<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.rewriter
    }

    fn inst(&mut self, inst: Inst) {
        let old = self.rewriter.old;
        for step in self.steps.remove(&inst).unwrap_or_default() {
            match step {
                Step::Update { update, op, total, touched } => {
                    return self.update(update, op, total, touched);
                }
                Step::Comparison => {
                    let always = self.rewriter.new.literal(true);
                    return self.rewriter.bind(old[inst].results[0], always);
                }
                Step::DoubtfulLoad { store, is_alone } => self.check_misses(inst, store, is_alone),
            }
        }
        let totals = self.totals.get(&inst).map_or(&[][..], Vec::as_slice);
        let variables: Vec<_> = totals.iter().map(|total| self.declare(inst, total)).collect();
        self.copy(inst);
        totals.iter().zip(variables).for_each(|(total, variables)| self.write_back(total, variables));
    }
}

impl<'a> Promoter<'a> {
    /// Declares the total, and whether the loop touches the element at all.
    fn declare(&mut self, owner: Inst, of: &Total<'a>) -> [Variable; 2] {
        let old = self.rewriter.old;
        let bounds = self.rewriter.values(&old[owner].operands[..2]);
        let b = &mut self.rewriter.new;
        let identity = b.literal(of.op.identity(of.element.2).expect("it reduces"));
        let total = b.declare("total", identity);
        let runs = b.compare(Compare::Lt, bounds[0], bounds[1]);
        let always_touches =
            of.updates.iter().any(|update| old[update.store].parent == old[owner].regions[0]);
        let known = if always_touches { runs } else { b.literal(false) };
        // Setting a `bool` would cut it off from its running value, which hides the reduction.
        let known = b.cast(Scalar::U32, known);
        let touched = b.declare("touched", known);

        let second = b.binary_int(Binary::Add, bounds[0], 1);
        let is_alone = b.compare(Compare::Eq, second, bounds[1]);
        let mut add = |inst: Inst, step: Step<'a>| self.steps.entry(inst).or_default().push(step);
        for &update in &of.updates {
            let touched = (!always_touches).then_some(touched);
            add(update.store, Step::Update { update, op: of.op, total, touched });
            update.comparison.into_iter().for_each(|comparison| add(comparison, Step::Comparison));
        }
        for &load in &of.doubtful_loads {
            add(load, Step::DoubtfulLoad { store: of.updates[0].store, is_alone });
        }
        [total, touched]
    }

    fn update(&mut self, update: &Update, op: Binary, total: Variable, touched: Option<Variable>) {
        let terms = update.terms(&mut self.rewriter);
        let b = &mut self.rewriter.new;
        let running = b.get(total);
        let next = terms.into_iter().fold(running, |running, term| b.binary(op, running, term));
        b.set(total, next);
        if let Some(touched) = touched {
            let before = b.get(touched);
            let after = b.binary_int(Binary::Or, before, 1);
            b.set(touched, after);
        }
    }

    fn check_misses(&mut self, load: Inst, store: Inst, is_alone: Value) {
        let old = self.rewriter.old;
        let indices = self.rewriter.values(&[old[load].operands[1], old[store].operands[1]]);
        let b = &mut self.rewriter.new;
        let misses = b.compare(Compare::Ne, indices[0], indices[1]);
        let is_allowed = b.binary(Binary::Or, misses, is_alone);
        let name = array_name(old, old[store].operands[0]);
        let text =
            format!("all iterations of a parallel loop update an element of {name}, and one also reads it");
        b.push(race_check(old, Template::interleaved(&[&text]), store, load), &[is_allowed], &[]);
    }

    fn write_back(&mut self, of: &Total, [total, touched]: [Variable; 2]) {
        let (array, index, ty) = of.element;
        let touched = self.rewriter.new.get(touched);
        let touched = self.rewriter.new.compare_int(Compare::Ne, touched, 0);
        self.rewriter.new.begin(&[]);
        of.place.follow(&mut self.rewriter, None);
        self.rewriter.imitate(of.updates[0].store);
        let place = self.rewriter.values(&[array, index]);
        let b = &mut self.rewriter.new;
        let (initial, total) = (b.load(ty, place[0], place[1]), b.get(total));
        let result = b.binary(of.op, initial, total);
        b.store(place[0], place[1], result);
        let arms = [b.end(&[]), b.region(&[], |_, _| Vec::new())];
        b.push(Op::If, &[touched], &arms);
    }
}
