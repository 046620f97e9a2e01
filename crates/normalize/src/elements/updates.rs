//! Recognises `a[k] op= v` and `if v > a[k] { a[k] = v }` in parallel loops.

use crate::{
    reductions::absorbs,
    sharing::{Element, Sharing, element},
    uses::Uses,
};
use std::{
    collections::{BTreeMap, HashMap},
    iter::successors,
};
use trefoil_ir::{
    Binary, Compare, Definition, Function, Inst, Op, Region, Rewriter, Scalar, Unary, Value, Values,
};

/// The most operations between a load and its store.
const MAX_DEPTH: usize = 32;

/// A load, and a store of the same element, that together combine it with some terms. Nothing
/// else uses what is loaded.
pub(super) struct Update {
    /// None where the value that is stored [`absorbs`] the element.
    load: Option<Inst>,
    pub store: Inst,
    /// None if the store puts back what was there.
    pub op: Option<Binary>,
    /// In the order in which they are applied.
    terms: Vec<Term>,
    /// The comparison of `v` with the element, if that decides whether `v` is stored.
    pub comparison: Option<Inst>,
}

struct Term {
    /// None stands for all ones, since `!x` is `x ^ !0`.
    value: Option<Value>,
    is_subtracted: bool,
    /// The term counts only if each condition gives its answer.
    guards: Vec<(Value, bool)>,
}

/// The updates of a function.
pub(super) struct Updates {
    pub by_store: BTreeMap<Inst, Update>,
    store_of_load: HashMap<Inst, Inst>,
}

impl Updates {
    pub fn new(sharing: &Sharing) -> Self {
        let (f, mut by_store) = (sharing.f, BTreeMap::new());
        let finder = Finder { f, uses: Uses::new(f) };
        for (_, accesses) in sharing.groups() {
            let found = finder.updates_among(sharing, accesses);
            if let Some(op) = found.iter().find_map(|update| update.op) {
                let stores = accesses.iter().filter_map(|&access| absorbing_store(f, access, op));
                by_store.extend(stores.map(|update| (update.store, update)));
            }
            by_store.extend(found.into_iter().map(|update| (update.store, update)));
        }
        let store_of_load =
            by_store.values().filter_map(|update| Some((update.load?, update.store))).collect();
        let mut updates = Self { by_store, store_of_load };
        sharing.groups().for_each(|(owner, accesses)| updates.spare_readers(sharing, owner, accesses));
        updates
    }

    /// Forgets the comparisons whose element the loop may also read. One that fails writes nothing,
    /// so that is no race. As an update it would write.
    fn spare_readers(&mut self, sharing: &Sharing, owner: Inst, accesses: &[Inst]) {
        let is_read =
            |&access: &Inst| matches!(sharing.f[access].op, Op::Load(_)) && self.of(access).is_none();
        let reads: Vec<Inst> = accesses.iter().copied().filter(is_read).collect();
        for store in accesses {
            if self.by_store.get(store).is_some_and(|update| update.comparison.is_some())
                && !reads.iter().all(|&read| sharing.are_other_fields(owner, *store, read))
            {
                self.by_store.remove(store);
            }
        }
    }

    /// The update that a load or a store is part of.
    pub fn of(&self, access: Inst) -> Option<&Update> {
        self.by_store.get(self.store_of_load.get(&access).unwrap_or(&access))
    }
}

impl Update {
    /// Whether applying the terms by `op` gives the very bits that the store does. A comparison
    /// of floats takes the two zeros to be equal, and no operation does.
    pub fn is_exact(&self, f: &Function) -> bool {
        self.comparison.is_none() || !f.scalar(f[self.store].operands[2]).is_float()
    }

    /// Emits the terms, where the store stands.
    pub fn terms(&self, rewriter: &mut Rewriter) -> Values {
        let (f, Some(op)) = (rewriter.old, self.op) else { return Values::new() };
        let ty = f.accessed_type(&f[self.store]);
        let identity = rewriter.new.literal(op.identity(ty).expect("it reduces"));
        let emit = |term: &Term| {
            let mut value = match term.value {
                Some(value) => rewriter.value(value),
                None => rewriter.new.int(ty, -1),
            };
            value = rewriter.new.cast(ty, value);
            if term.is_subtracted {
                value = rewriter.new.unary(Unary::Neg, value);
            }
            if !self.is_exact(f) {
                // A NaN never wins the comparison.
                let is_number = rewriter.new.compare(Compare::Eq, value, value);
                value = rewriter.new.select(is_number, value, identity);
            }
            term.guards.iter().fold(value, |value, &(condition, holds)| {
                let condition = rewriter.value(condition);
                let [then, otherwise] = if holds { [value, identity] } else { [identity, value] };
                rewriter.new.select(condition, then, otherwise)
            })
        };
        self.terms.iter().map(emit).collect()
    }
}

struct Finder<'a> {
    f: &'a Function,
    uses: Uses,
}

/// How a value follows from a loaded element.
#[derive(Default)]
struct Derivation {
    op: Option<Binary>,
    terms: Vec<Term>,
    uses_of_load: usize,
}

impl Derivation {
    fn followed_by(mut self, later: Self) -> Option<Self> {
        if self.op.zip(later.op).is_some_and(|(a, b)| a != b) {
            return None;
        }
        self.terms.extend(later.terms);
        Some(Self { op: self.op.or(later.op), uses_of_load: self.uses_of_load + later.uses_of_load, ..self })
    }

    fn guarded(mut self, condition: Value, holds: bool) -> Self {
        self.terms.iter_mut().for_each(|term| term.guards.push((condition, holds)));
        self
    }
}

impl Finder<'_> {
    /// The updates among a loop's accesses of one class of arrays.
    fn updates_among(&self, sharing: &Sharing, accesses: &[Inst]) -> Vec<Update> {
        let f = self.f;
        let is_load = |access: Inst| matches!(f[access].op, Op::Load(_));
        let mut last_loads: HashMap<Element, usize> = HashMap::new();
        let mut updates = Vec::new();
        for (at, &access) in accesses.iter().enumerate() {
            if is_load(access) {
                last_loads.insert(element(f, access), at);
            } else if let Some(load_at) = last_loads.remove(&element(f, access))
                && f[access].op == Op::Store
                && let Some(update) = self.update(accesses[load_at], access)
                && accesses[load_at..at]
                    .iter()
                    .all(|&other| is_load(other) || sharing.are_neighbours(access, other))
            {
                updates.push(update);
            }
        }
        updates
    }

    fn update(&self, load: Inst, store: Inst) -> Option<Update> {
        let f = self.f;
        // With a loop between them, the store might run twice for one load.
        let is_arm = |region: Region| f[region].owner.is_some_and(|owner| f[owner].op == Op::If);
        let mut around = f.ancestors(f[store].parent);
        if around.find(|&region| region == f[load].parent || !is_arm(region)) != Some(f[load].parent) {
            return None;
        }
        let (loaded, stored) = (f[load].results[0], f[store].operands[2]);
        match self.derive(stored, loaded, MAX_DEPTH) {
            Some(Derivation { op, terms, uses_of_load }) if uses_of_load == self.uses.of(loaded) => {
                Some(Update { load: Some(load), store, op, terms, comparison: None })
            }
            _ => self.challenge(load, store),
        }
    }

    fn derive(&self, value: Value, loaded: Value, depth: usize) -> Option<Derivation> {
        let f = self.f;
        if value == loaded {
            return Some(Derivation { uses_of_load: 1, ..Derivation::default() });
        }
        // With one use each, the steps form a tree, and no term depends on the element.
        let depth = depth.checked_sub(1).filter(|_| value > loaded && self.uses.of(value) == 1)?;
        let ty = f.scalar(loaded);
        let step = |op: Binary, running, term, is_subtracted| {
            let terms = vec![Term { value: term, is_subtracted, guards: Vec::new() }];
            let is_narrowable = f.scalar(value) == ty || !matches!(op, Binary::Min | Binary::Max);
            op.identity(ty).filter(|_| is_narrowable)?;
            self.derive(running, loaded, depth)?.followed_by(Derivation {
                op: Some(op),
                terms,
                uses_of_load: 0,
            })
        };
        match f.expression(value)? {
            (Op::Binary(Binary::Sub), &[a, b]) => step(Binary::Add, a, Some(b), true),
            (&Op::Binary(op), &[a, b]) => step(op, a, Some(b), false).or_else(|| step(op, b, Some(a), false)),
            (Op::Unary(Unary::Not), &[x]) => step(Binary::Xor, x, None, false),
            (&Op::Cast(to), &[x]) if ty.is_int() && to.is_int() && to.bits() >= ty.bits() => {
                self.derive(x, loaded, depth)
            }
            (Op::Select, &[condition, a, b]) => {
                let then = self.derive(a, loaded, depth)?.guarded(condition, true);
                then.followed_by(self.derive(b, loaded, depth)?.guarded(condition, false))
            }
            _ => None,
        }
    }

    /// `if v > a[k] { a[k] = v }`, or the same as a select.
    fn challenge(&self, load: Inst, store: Inst) -> Option<Update> {
        let f = self.f;
        let (loaded, stored) = (f[load].results[0], f[store].operands[2]);
        let (conditions, candidate, guards, uses_of_load) = match f.expression(stored) {
            Some((Op::Select, &[condition, candidate, kept]))
                if kept == loaded && self.uses.of(stored) == 1 =>
            {
                (vec![condition], candidate, vec![(condition, true)], 2)
            }
            _ => {
                let branches = successors(branch_only_for(f, store), |&inner| branch_only_for(f, inner));
                (branches.map(|branch| f[branch].operands[0]).collect(), stored, Vec::new(), 1)
            }
        };
        let (comparison, op) = conditions
            .into_iter()
            .find_map(|condition| self.comparison(condition, [candidate, loaded], MAX_DEPTH))?;
        let terms = vec![Term { value: Some(candidate), is_subtracted: false, guards }];
        (self.uses.of(loaded) == uses_of_load).then_some(Update {
            load: Some(load),
            store,
            op: Some(op),
            terms,
            comparison: Some(comparison),
        })
    }

    /// Among the parts of a conjunction, the comparison of these two, and the operation that keeps its winner.
    fn comparison(&self, condition: Value, pair: [Value; 2], depth: usize) -> Option<(Inst, Binary)> {
        let depth = depth.checked_sub(1).filter(|_| self.uses.of(condition) == 1)?;
        let Definition::Result(inst, _) = self.f[condition].definition else { return None };
        match self.f.expression(condition)? {
            (Op::Binary(Binary::And), parts) => {
                parts.iter().find_map(|&part| self.comparison(part, pair, depth))
            }
            _ => Some((inst, keeps_winner(self.f, condition, pair)?)),
        }
    }
}

/// The branch around an instruction, if all that it decides is whether that one runs.
fn branch_only_for(f: &Function, inst: Inst) -> Option<Inst> {
    let arm = f[inst].parent;
    let branch = f[arm].owner.filter(|&owner| f[owner].op == Op::If && f[owner].results.is_empty())?;
    let decides_no_more = f[f[branch].regions[1]].insts.is_empty()
        && f[arm].insts.iter().all(|&other| other == inst || f[other].op.is_pure());
    decides_no_more.then_some(branch)
}

fn absorbing_store(f: &Function, store: Inst, op: Binary) -> Option<Update> {
    let value =
        *f[store].operands.get(2).filter(|&&value| f[store].op == Op::Store && absorbs(f, value, op))?;
    let terms = vec![Term { value: Some(value), is_subtracted: false, guards: Vec::new() }];
    Some(Update { load: None, store, op: Some(op), terms, comparison: None })
}

/// If `condition` asks whether a candidate beats an incumbent, the operation that gives the winner.
/// An incumbent NaN is never beaten.
pub(super) fn keeps_winner(
    f: &Function,
    condition: Value,
    [candidate, incumbent]: [Value; 2],
) -> Option<Binary> {
    let beats = match f.expression(condition)? {
        (&Op::Compare(op), compared) if compared == [candidate, incumbent] => op,
        (&Op::Compare(op), compared) if compared == [incumbent, candidate] => op.swapped(),
        _ => return None,
    };
    let ty = Some(f.scalar(candidate)).filter(|&ty| ty != Scalar::Bool)?;
    match beats {
        Compare::Gt | Compare::Ge => Some(if ty.is_float() { Binary::MaxNan } else { Binary::Max }),
        Compare::Lt | Compare::Le => Some(if ty.is_float() { Binary::MinNan } else { Binary::Min }),
        Compare::Eq | Compare::Ne => None,
    }
}
