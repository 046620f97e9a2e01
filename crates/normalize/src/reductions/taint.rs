//! Which values of a loop's body depend on the running values of its reductions.

use super::Cells;
use std::collections::HashMap;
use trefoil_ir::{Function, Inst, InstData, Op, Reducer, Region, Value};

/// For each dependent value, the sources that it depends on. A payload depends on itself and its
/// key, and no valid value on more, so two are kept.
pub(crate) struct Taint(HashMap<Value, (Value, Option<Value>)>);

impl Taint {
    /// Follows `sources` through one iteration of a loop with this body.
    pub fn new(cells: &Cells, body: Region, sources: impl IntoIterator<Item = Value>) -> Self {
        let dependents = dependents(cells, body);
        let mut taint = HashMap::new();
        for source in sources {
            let mut pending = vec![source];
            while let Some(value) = pending.pop() {
                match taint.get_mut(&value) {
                    None => drop(taint.insert(value, (source, None))),
                    Some((first, second @ None)) if *first != source => *second = Some(source),
                    Some(_) => continue,
                }
                pending.extend(dependents.get(&value).into_iter().flatten());
            }
        }
        Self(taint)
    }

    /// Whether a value depends on any source.
    pub fn has(&self, value: Value) -> bool {
        self.0.contains_key(&value)
    }

    /// The sources that a value depends on.
    pub fn sources(&self, value: Value) -> impl Iterator<Item = Value> + use<> {
        self.0.get(&value).copied().into_iter().flat_map(|(first, second)| [Some(first), second]).flatten()
    }

    /// The values that depend on this source alone.
    pub fn only_of(&self, source: Value) -> impl Iterator<Item = Value> {
        self.0.iter().filter(move |&(_, &sources)| sources == (source, None)).map(|(&value, _)| value)
    }

    /// The first instruction whose effect would depend on a source, and the value to blame.
    pub fn first_effect(&self, cells: &Cells, body: Region) -> Option<(Inst, Value)> {
        let f = cells.f;
        let is_harmless = |op: &Op| op.is_pure() || matches!(op, Op::Load(_) | Op::If | Op::For);
        f.walk(body).find_map(|inst| {
            let data = &f[inst];
            let deciding = match data.op {
                ref op if op.is_pure() || op.is_source_form() => &[],
                Op::Loop => &[][..],
                Op::For | Op::Parallel(_) => &data.operands[..2],
                _ => &data.operands,
            };
            let again = matches!(data.op, Op::Loop | Op::For).then(|| f[data.regions[0]].yields[0]);
            let value = deciding.iter().copied().chain(again).find(|&value| self.has(value))?;
            if data.op != Op::If {
                return Some((inst, value));
            }
            // Such a branch is taken more often than in the plain loop, which must not show.
            let mut inner = data.regions.iter().flat_map(|&arm| f.walk(arm));
            Some((inner.find(|&inner| !is_harmless(&f[inner].op))?, value))
        })
    }
}

/// For each value, those that are computed from it within one run of the body.
fn dependents(cells: &Cells, body: Region) -> HashMap<Value, Vec<Value>> {
    let f = cells.f;
    let mut dependents: HashMap<Value, Vec<Value>> = HashMap::new();
    for data in f.walk(body).map(|inst| &f[inst]) {
        let params = data.regions.iter().flat_map(|&region| &f[region].params);
        for &value in params.chain(&data.results) {
            let mut follows = |inputs: &[Value]| {
                inputs.iter().for_each(|&input| dependents.entry(input).or_default().push(value));
            };
            if let Some(carried) = cells.carried(value) {
                if f[carried.owner].regions.first() != Some(&body) {
                    follows(&[carried.initial, carried.next]);
                }
            } else if let Some(choice) = cells.choice(value) {
                follows(&[choice.condition, choice.then, choice.otherwise]);
            } else if let Some(at) = data.results.iter().position(|&result| result == value) {
                follows(&inputs(f, data, at));
            }
        }
    }
    dependents
}

fn inputs(f: &Function, data: &InstData, result: usize) -> Vec<Value> {
    let Op::Parallel(reducers) = &data.op else { return data.operands.to_vec() };
    let mut groups = Reducer::positions(reducers).map(|(_, positions)| positions);
    let group = groups.find(|positions| positions.contains(&result)).expect("each result has a reducer");
    [&data.operands[2..][group.clone()], &f[data.regions[0]].yields[group]].concat()
}
