//! Decides what reduction each cell of one parallel loop is.

use super::{Best, Cell, Cells, Reduction, Taint, refusal::Flaw};
use std::collections::{BTreeMap, HashMap};
use trefoil_ir::{Compare, Inst, Result, Value};

pub(super) struct Inference<'a> {
    pub cells: &'a Cells<'a>,
    pub taint: Taint,
    /// The loop's cells, by their current values.
    pub by_current: HashMap<Value, Cell>,
}

/// The reductions of a parallel loop. A cell that is in none never changes.
pub(super) fn infer(cells: &Cells, owner: Inst) -> Result<Vec<Reduction>> {
    let body = cells.f[owner].regions[0];
    let changing: Vec<Cell> =
        cells.of_loop(owner).iter().copied().filter(|cell| cell.current != Some(cell.next)).collect();
    if changing.is_empty() {
        return Ok(Vec::new());
    }
    let inference = Inference {
        cells,
        taint: Taint::new(cells, body, changing.iter().filter_map(|cell| cell.current)),
        by_current: changing.iter().filter_map(|&cell| Some((cell.current?, cell))).collect(),
    };
    let in_terms = cells.f[body].yields.iter().find(|&&term| inference.taint.has(term));
    match inference.taint.first_effect(cells, body).or(in_terms.map(|&term| (owner, term))) {
        Some((effect, value)) => Err(inference.refuse_effect(effect, value)),
        None => inference.classify(&changing),
    }
}

impl Inference<'_> {
    fn classify(&self, cells: &[Cell]) -> Result<Vec<Reduction>> {
        // A cell that depends on another can only be its payload.
        let mut payloads: BTreeMap<Value, Vec<Cell>> = BTreeMap::new();
        let mut independent = Vec::new();
        for &cell in cells {
            match self.taint.sources(cell.next).find(|&source| Some(source) != cell.current) {
                Some(key) => payloads.entry(key).or_default().push(cell),
                None => independent.push(cell),
            }
        }
        let mut reductions = Vec::new();
        for cell in independent {
            let payloads = cell.current.and_then(|current| payloads.remove(&current)).unwrap_or_default();
            match self.fold(cell) {
                Ok(reduction) if payloads.is_empty() => reductions.extend(reduction),
                fold => reductions.push(self.best(cell, payloads, fold.err())?),
            }
        }
        match payloads.first_key_value() {
            Some((&key, followers)) => Err(self.refuse_follower(followers[0], key)),
            None => Ok(reductions),
        }
    }

    /// `flaw` is why the key is no fold.
    fn best(&self, key: Cell, payloads: Vec<Cell>, flaw: Option<Flaw>) -> Result<Reduction> {
        let mut beats = None;
        if self.follows(key, key, &mut beats).is_none()
            && let Some(flaw) = flaw
        {
            return Err(self.refuse(key, flaw));
        }
        let current = key.current.expect("a key is read");
        if let Some(&stray) = payloads.iter().find(|&&cell| self.follows(key, cell, &mut beats).is_none()) {
            return Err(self.refuse_follower(stray, current));
        }
        let beats = beats.expect("without a comparison, the cell is a fold and has no payloads");
        let f = self.cells.f;
        let ties_show = matches!(beats, Compare::Le | Compare::Ge)
            && (f.scalar(current).is_float() || !payloads.is_empty());
        let is_key = |&value: &Value| ties_show && f.ty(value) == f.ty(current);
        let tracked = self.taint.only_of(current).filter(is_key).collect();
        if let Some(&array) = payloads.iter().find(|cell| f.ty(cell.next).is_array()) {
            return Err(self.refuse(array, Flaw::Overwritten(array.assignment)));
        }
        Ok(Reduction::Best(Best { beats, key, payloads, tracked }))
    }
}
