//! Finds the loads, and the stores, that differ by constant offsets and may happen at one moment.

use std::collections::{BTreeMap, HashMap, HashSet};
use trefoil_ir::{Binary, Function, Inst, InstData, Op, Region, Scalar, ThreadOp, Value};
use trefoil_passes::analysis::Roots;

/// The elements of one type that lie at constant offsets from one index.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Row {
    pub array: Value,
    /// None for constant indices.
    pub base: Option<Value>,
    pub ty: Scalar,
}

/// Loads of which each may move up to an earlier one, or stores of which each may move down to a later one.
pub struct Neighbours {
    pub row: Row,
    /// By offset.
    pub accesses: BTreeMap<i64, Inst>,
}

/// All such groups of a simplified function.
pub fn find(f: &Function, roots: &Roots) -> Vec<Neighbours> {
    let inner = f.walk(f.body).flat_map(|inst| f[inst].regions.iter().copied());
    inner.chain([f.body]).flat_map(|region| in_region(f, roots, region)).collect()
}

fn in_region(f: &Function, roots: &Roots, region: Region) -> Vec<Neighbours> {
    let mut groups = Vec::new();
    let mut classes = HashMap::<Value, Open>::new();
    for &inst in &f[region].insts {
        let data = &f[inst];
        match data.op {
            Op::Load(_) | Op::Store => {
                let open = classes.entry(roots.class(data.operands[0])).or_default();
                let (row, offset) = place(f, data);
                let group = match data.op {
                    Op::Store => open.store(row, offset, &groups),
                    _ => open.load(row, offset, &groups),
                };
                if group == groups.len() {
                    groups.push(Neighbours { row, accesses: BTreeMap::new() });
                }
                groups[group].accesses.insert(offset, inst);
            }
            Op::Accumulate(_) | Op::Thread(ThreadOp::LoadOnce(_) | ThreadOp::FetchAdd) => {
                classes.remove(&roots.class(data.operands[0]));
            }
            _ if is_transparent(&data.op)
                && !data.regions.iter().any(|&arm| f.contains(arm, |op| !is_transparent(op))) => {}
            _ => classes.clear(),
        }
    }
    groups.retain(|group| group.accesses.len() > 1);
    groups
}

/// Whether an operation itself touches no array, and surely goes on to the next.
fn is_transparent(op: &Op) -> bool {
    op.is_pure() || matches!(op, Op::If | Op::Call(_) | Op::Declare(_) | Op::Get(_) | Op::Set(_))
}

fn place(f: &Function, access: &InstData) -> (Row, i64) {
    let index = access.operands[1];
    let constant = |value| f.int_constant(value).and_then(|bits| i32::try_from(bits as i64).ok());
    let (base, offset) = match (f.expression(index), constant(index)) {
        (_, Some(offset)) => (None, offset),
        (Some((Op::Binary(Binary::Add), &[base, addend])), _) => {
            constant(addend).map_or((Some(index), 0), |offset| (Some(base), offset))
        }
        _ => (Some(index), 0),
    };
    (Row { array: access.operands[0], base, ty: f.accessed_type(access) }, offset.into())
}

/// The groups of one class of arrays that may still grow, by position. The methods choose a group for an
/// access, and name the position after the last for a new one.
#[derive(Default)]
struct Open {
    /// With the offsets whose stores may come after the group's first load.
    loads: HashMap<Row, (usize, HashSet<i64>)>,
    stores: Option<usize>,
}

impl Open {
    fn load(&mut self, row: Row, offset: i64, groups: &[Neighbours]) -> usize {
        self.stores = self.stores.filter(|&stores| groups[stores].has_room_for(row, offset));
        match self.loads.get(&row) {
            Some((loads, written))
                if !written.contains(&offset) && groups[*loads].has_room_for(row, offset) =>
            {
                *loads
            }
            _ => {
                let unfinished = self.stores.iter().flat_map(|&stores| groups[stores].accesses.keys());
                self.loads.insert(row, (groups.len(), unfinished.copied().collect()));
                groups.len()
            }
        }
    }

    fn store(&mut self, row: Row, offset: i64, groups: &[Neighbours]) -> usize {
        self.loads.retain(|other, _| *other == row);
        self.loads.values_mut().for_each(|(_, written)| _ = written.insert(offset));
        let stores = self.stores.filter(|&stores| groups[stores].has_room_for(row, offset));
        *self.stores.insert(stores.unwrap_or(groups.len()))
    }
}

impl Neighbours {
    /// Whether this element is surely none of the group's.
    fn has_room_for(&self, row: Row, offset: i64) -> bool {
        self.row == row && !self.accesses.contains_key(&offset)
    }
}
