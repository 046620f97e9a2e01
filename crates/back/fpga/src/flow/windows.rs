//! Sliding windows: where a load reads what its neighbour read in the iteration before, a register passes that on.
//!
//! The circuit compares the addresses. Where they differ, as at the start of a row, the load takes its turn at the port
//! that the window's loads share.

use super::{lower::Lowering, routes::Usage};
use foldhash::{HashMap, HashSet};
use trefoil_ir::{Inst, Op, Region, Value};
use trefoil_netlist::Wire;

/// Loads of one type from one array. Each but the last may take its value from the next.
pub struct Window<'g> {
    loads: Vec<Inst>,
    /// For each that was reached: its enable and address, and the sources for what it loads.
    sites: HashMap<Inst, [Wire<'g>; 2]>,
    loaded: Vec<Wire<'g>>,
    /// For each but the last: the sources for the next one's enable, address and value in the iteration before.
    neighbours: Vec<[Wire<'g>; 3]>,
    values: Vec<Option<Wire<'g>>>,
}

impl<'g> Lowering<'_, 'g> {
    /// Plans the windows among the loads that stand in a region itself.
    pub fn find_windows(&mut self, region: Region) {
        if !self.scope().is_sweep || self.f.cold {
            return;
        }
        // The loads of a window wait for each other, so nothing that one of them needs may depend on another.
        let (f, mut run, mut loaded) = (self.f, Vec::new(), HashSet::<Value>::default());
        for &inst in &f[region].insts {
            let data = &f[inst];
            let is_dependent = data.operands.iter().any(|operand| loaded.contains(operand));
            if !data.regions.is_empty() || is_dependent && !data.op.is_pure() {
                self.link_loads(std::mem::take(&mut run));
                loaded.clear();
            }
            let is_member = matches!(data.op, Op::Load(_))
                && !self.is_on_chip(data.operands[0])
                && matches!(self.usage(inst), Usage::Read { .. });
            run.extend(is_member.then_some(inst));
            if is_member || is_dependent {
                loaded.extend(&data.results);
            }
        }
        self.link_loads(run);
    }

    fn link_loads(&mut self, loads: Vec<Inst>) {
        let (f, depth) = (self.f, self.scope().loops);
        let key = |load: Inst, sample| {
            (f[load].operands[0], f.accessed_type(&f[load]), self.strides.offset(f, load, sample))
        };
        let mut unclaimed: HashMap<_, _> = loads.iter().map(|&load| (key(load, 0), load)).collect();
        let moving = loads.iter().filter(|&&load| key(load, depth) != key(load, 0));
        let sources: HashMap<_, _> =
            moving.filter_map(|&load| Some((load, unclaimed.remove(&key(load, depth))?))).collect();
        let givers: HashSet<_> = sources.values().collect();
        for &first in loads.iter().filter(|load| sources.contains_key(load) && !givers.contains(load)) {
            let loads: Vec<_> =
                std::iter::successors(Some(first), |load| sources.get(load).copied()).collect();
            let (bits, address_bits) =
                (8 * f.accessed_type(&f[first]).bytes() as u32, self.memory.address_bits());
            let loaded = loads.iter().map(|_| self.source(bits)).collect();
            let neighbours =
                loads[1..].iter().map(|_| [1, address_bits, bits].map(|width| self.source(width))).collect();
            let scope = self.scope();
            scope.windows.extend(loads.iter().map(|&load| (load, scope.open_windows.len())));
            scope.open_windows.push(Window {
                values: vec![None; loads.len()],
                loads,
                sites: HashMap::default(),
                loaded,
                neighbours,
            });
        }
    }

    /// The bytes that a load gives, if it is part of a window. The last to be reached makes the step.
    pub fn load_in_window(&mut self, load: Inst, address: Wire<'g>) -> Option<Wire<'g>> {
        let (enable, scope) = (self.may_load(load), self.scope());
        let (is_first, window) = (scope.is_first, &mut scope.open_windows[*scope.windows.get(&load)?]);
        let at = window.loads.iter().position(|&member| member == load).expect("it is a member");
        let (is_passed, value) = match window.neighbours.get(at) {
            Some(&[was_enabled, earlier, value]) => {
                let is_passed = !is_first
                    & was_enabled
                    & address.above(address.low_zeros()).eq(earlier.above(address.low_zeros()));
                (is_passed, is_passed.select(value, window.loaded[at]))
            }
            None => (enable.graph.truth(false), window.loaded[at]),
        };
        window.sites.insert(load, [enable & !is_passed, address]);
        window.values[at] = Some(value);
        let passed_on = at.checked_sub(1).map(|before| window.neighbours[before]);
        let is_whole = window.values.iter().all(Option::is_some);
        let step = is_whole.then(|| {
            (window.loads.iter().map(|load| window.sites[load]).collect::<Vec<_>>(), window.loaded.clone())
        });
        passed_on
            .into_iter()
            .flatten()
            .zip([enable, address, value])
            .for_each(|(previous, next)| self.carry(previous, next));
        if let Some((sites, loaded)) = step {
            self.issue_loads(load, &sites, loaded);
        }
        Some(value)
    }
}
