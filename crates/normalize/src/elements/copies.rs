//! Keeps an element in a variable for the length of a loop, if it is a reduction that needs the
//! element's value, such as a running best or its payload.
//!
//! Whether it is one is decided as for any variable. If not, it stays in memory: it may be private
//! to one iteration, as in `if i == 0 { a[0] = f(a[0]) }`.

use super::accumulate::is_private_around;
use crate::{
    guard::is_inside,
    reductions::{Cells, Taint, refused_loops, version_loops},
    sharing::{Element, Sharing, element},
    tidy,
};
use std::collections::{BTreeMap, HashMap, HashSet};
use trefoil_ir::{Binary, Builder, Compare, Function, Inst, Loc, Op, Rewrite, Rewriter, Variable};

/// The accesses of each element of a loop.
type Elements = BTreeMap<Element, Vec<Inst>>;

/// The tidied function with variables for such elements, if it has any.
pub(super) fn promote(sharing: &Sharing) -> Option<Function> {
    let f = sharing.f;
    let mut candidates: BTreeMap<Inst, Elements> = BTreeMap::new();
    for (owner, accesses) in sharing.groups() {
        candidates.entry(owner).or_default().extend(fixed_elements(sharing, owner, accesses));
    }
    candidates.retain(|_, elements| !elements.is_empty());
    let cells = Cells::new(f);
    candidates.iter_mut().for_each(|(&owner, elements)| keep_reductions(&cells, owner, elements));
    loop {
        let chosen = outermost(&candidates);
        if chosen.is_empty() {
            return None;
        }
        let promoted =
            tidy(&Promoter { rewriter: Rewriter::new(f), chosen, variables: HashMap::new() }.run());
        let promoted = version_loops(&promoted).map_or(promoted, |versioned| tidy(&versioned));
        // Places are what the loops of the two functions have in common.
        let refused: HashSet<&Loc> =
            refused_loops(&promoted).into_iter().map(|inst| &promoted[inst].loc).collect();
        let count = candidates.len();
        let is_refused = |inst: Inst| matches!(f[inst].op, Op::Parallel(_)) && refused.contains(&f[inst].loc);
        candidates.retain(|&owner, _| !is_refused(owner) && !f.walk(f[owner].regions[0]).any(is_refused));
        if candidates.len() == count {
            return Some(promoted);
        }
    }
}

/// The written elements that are the same in all iterations, and that no other access can reach.
fn fixed_elements(sharing: &Sharing, owner: Inst, accesses: &[Inst]) -> Elements {
    let f = sharing.f;
    let is_fixed =
        |access: Inst| f[access].operands[..2].iter().all(|&v| !f.is_defined_in(v, f[owner].regions[0]));
    let mut elements = Elements::new();
    for &access in accesses.iter().filter(|&&access| is_fixed(access)) {
        elements.entry(element(f, access)).or_default().push(access);
    }
    elements.retain(|&own, own_accesses| {
        let Some(&store) = own_accesses.iter().find(|&&access| f[access].op == Op::Store) else {
            return false;
        };
        let is_apart = |&other: &Inst| match element(f, other) == own {
            true => !matches!(f[other].op, Op::Accumulate(_)),
            false => sharing.misses(owner, store, other),
        };
        accesses.iter().all(is_apart) && is_private_around(sharing, owner, store)
    });
    elements
}

/// Keeps the elements that are read, and those whose stores depend on a running value.
fn keep_reductions(cells: &Cells, owner: Inst, elements: &mut Elements) {
    let f = cells.f;
    let loaded = elements.values().flatten().filter_map(|&access| f[access].results.first().copied());
    let current = cells.of_loop(owner).iter().filter_map(|cell| cell.current);
    let taint = Taint::new(cells, f[owner].regions[0], loaded.chain(current));
    let is_running = |&access: &Inst| {
        let mut around = f.ancestors(f[access].parent).filter_map(|region| f[region].owner);
        f[access].op != Op::Store
            || around.any(|branch| f[branch].op == Op::If && taint.has(f[branch].operands[0]))
    };
    elements.retain(|_, accesses| accesses.iter().any(is_running));
}

/// Each element with the outermost loop that could hold it.
fn outermost(candidates: &BTreeMap<Inst, Elements>) -> HashMap<Inst, Vec<(Element, &[Inst])>> {
    let mut chosen: HashMap<Inst, Vec<_>> = HashMap::new();
    let mut taken = HashSet::new();
    for (&owner, elements) in candidates.iter().rev() {
        for (&element, accesses) in elements {
            if !taken.contains(&accesses[0]) {
                taken.extend(accesses.iter().copied());
                chosen.entry(owner).or_default().push((element, &accesses[..]));
            }
        }
    }
    chosen
}

/// The variables of one element.
#[derive(Clone, Copy)]
struct Held {
    value: Variable,
    is_written: Variable,
}

struct Promoter<'a> {
    rewriter: Rewriter<'a>,
    chosen: HashMap<Inst, Vec<(Element, &'a [Inst])>>,
    /// By access.
    variables: HashMap<Inst, Held>,
}

impl<'a> Rewrite<'a> for Promoter<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.rewriter
    }

    fn inst(&mut self, inst: Inst) {
        let data = &self.rewriter.old[inst];
        match self.variables.get(&inst) {
            Some(held) if data.op == Op::Store => {
                let (value, always) =
                    (self.rewriter.value(data.operands[2]), self.rewriter.new.literal(true));
                self.rewriter.new.set(held.value, value);
                self.rewriter.new.set(held.is_written, always);
            }
            Some(held) => {
                let value = self.rewriter.new.get(held.value);
                self.rewriter.bind(data.results[0], value);
            }
            None => {
                let elements = self.chosen.remove(&inst).unwrap_or_default();
                elements.iter().for_each(|&(element, accesses)| self.read(inst, element, accesses));
                self.copy(inst);
                elements.iter().for_each(|&(element, accesses)| self.write_back(element, accesses));
            }
        }
    }
}

impl Promoter<'_> {
    fn read(&mut self, owner: Inst, (array, index, ty): Element, accesses: &[Inst]) {
        let old = self.rewriter.old;
        let [array, index, start, end] = [array, index, old[owner].operands[0], old[owner].operands[1]]
            .map(|value| self.rewriter.value(value));
        self.rewriter.imitate(accesses[0]);
        let b = &mut self.rewriter.new;
        // The checks of the index stay in the loop, and fault there if an iteration gets so far.
        let (exists, runs) = (is_inside(b, array, index, ty).0, b.compare(Compare::Lt, start, end));
        let is_needed = b.binary(Binary::And, exists, runs);
        let initial = b.if_else(is_needed, |b| vec![b.load(ty, array, index)], |b| vec![b.int(ty, 0)])[0];
        let no = b.literal(false);
        let held = Held { value: b.declare("element", initial), is_written: b.declare("is_written", no) };
        self.variables.extend(accesses.iter().map(|&access| (access, held)));
    }

    fn write_back(&mut self, (array, index, _): Element, accesses: &[Inst]) {
        let (held, place) = (self.variables[&accesses[0]], self.rewriter.values(&[array, index]));
        self.rewriter.imitate(accesses[accesses.len() - 1]);
        let b = &mut self.rewriter.new;
        let (is_written, value) = (b.get(held.is_written), b.get(held.value));
        let store = |b: &mut Builder| {
            b.store(place[0], place[1], value);
            Vec::new()
        };
        b.if_else(is_written, store, |_| Vec::new());
    }
}
