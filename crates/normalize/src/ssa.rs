//! Turns variables into values, which branches yield and loops carry.
//!
//! A parallel loop carries nothing. So where it assigns an outer variable, that stays as a *cell*,
//! which [`reductions`](crate::reductions) removes later. A cell is only ever used in this way:
//!
//! ```text
//! declare cell = initial
//! parallel { current = get cell; ...; set cell = next }
//! result = get cell
//! ```

use std::collections::{BTreeMap, HashMap};
use trefoil_ir::{Function, Inst, Op, Region, Rewrite, Rewriter, Value, Values, Variable};

/// The function, which has no blocks, without any variables but cells.
pub(crate) fn promote_variables(f: &Function) -> Function {
    let mut assignments = HashMap::new();
    find_assignments(f, f.body, &mut assignments);
    Promoter { rewriter: Rewriter::new(f), assignments, values: HashMap::new() }.run()
}

/// The outer variables that some code assigns, each with the first instruction that does so.
type Assignments = BTreeMap<Variable, Inst>;

fn find_assignments(f: &Function, region: Region, of_insts: &mut HashMap<Inst, Assignments>) -> Assignments {
    let mut all = Assignments::new();
    for &inst in f[region].insts.iter().rev() {
        match f[inst].op {
            Op::Set(variable) => drop(all.insert(variable, inst)),
            Op::Declare(variable) => drop(all.remove(&variable)),
            _ if f[inst].regions.is_empty() => {}
            _ => {
                let regions = f[inst].regions.iter().rev();
                let inner: Assignments =
                    regions.flat_map(|&region| find_assignments(f, region, of_insts)).collect();
                all.extend(&inner);
                of_insts.insert(inst, inner);
            }
        }
    }
    all
}

struct Promoter<'a> {
    rewriter: Rewriter<'a>,
    assignments: HashMap<Inst, Assignments>,
    /// What each variable holds at this point.
    values: HashMap<Variable, Value>,
}

impl<'a> Rewrite<'a> for Promoter<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.rewriter
    }

    fn inst(&mut self, inst: Inst) {
        let data = &self.rewriter.old[inst];
        match data.op {
            Op::Declare(variable) | Op::Set(variable) => {
                let value = self.rewriter.value(data.operands[0]);
                self.assign(&[variable], &[value]);
            }
            Op::Get(variable) => self.rewriter.bind(data.results[0], self.values[&variable]),
            Op::If | Op::Scope | Op::Loop | Op::For | Op::Parallel(_) => {
                let assignments = self.assignments.remove(&inst).expect("each instruction is copied once");
                let variables: Vec<Variable> = assignments.keys().copied().collect();
                match data.op {
                    Op::Parallel(_) => self.parallel(inst, &variables, &assignments),
                    _ => self.sequential(inst, &variables),
                }
            }
            _ => self.copy(inst),
        }
    }
}

impl Promoter<'_> {
    /// A branch, a scope or a loop, with one more result for each variable.
    fn sequential(&mut self, inst: Inst, variables: &[Variable]) {
        let old = self.rewriter.old;
        let data = &old[inst];
        let before = self.read(variables);
        let carried = if data.op.is_loop() { &before[..] } else { &[] };
        let mut is_changed = vec![false; variables.len()];
        let mut regions = Vec::new();
        for &region in &data.regions {
            let types = [old.types(&old[region].params), self.rewriter.new.types(carried)].concat();
            let params = self.rewriter.new.begin(&types);
            let (params, added) = params.split_at(old[region].params.len());
            let first = if data.op.is_loop() { added } else { &before };
            self.assign(variables, first);
            let yields = self.splice(region, params);
            let last = self.read(variables);
            (0..variables.len()).for_each(|at| is_changed[at] |= first[at] != last[at]);
            regions.push(self.rewriter.new.end(&[yields, last].concat()));
        }
        let operands = [&self.rewriter.values(&data.operands), carried].concat();
        self.rewriter.imitate(inst);
        let results = self.rewriter.new.push(data.op.clone(), &operands, &regions);
        let (results, added) = results.split_at(data.results.len());
        self.rewriter.bind_all(&data.results, results);
        // Assigning a whole record also assigns the fields that stay as they are.
        for (at, &variable) in variables.iter().enumerate() {
            self.assign(&[variable], &[if is_changed[at] { added[at] } else { before[at] }]);
        }
    }

    /// A parallel loop, with a cell for each variable.
    fn parallel(&mut self, inst: Inst, variables: &[Variable], assignments: &Assignments) {
        let old = self.rewriter.old;
        let (data, body) = (&old[inst], old[inst].regions[0]);
        let before = self.read(variables);
        let new = &mut self.rewriter.new;
        let declare =
            |(&variable, &initial): (&Variable, &Value)| new.declare(old[variable].name.clone(), initial);
        let cells: Vec<Variable> = variables.iter().zip(&before).map(declare).collect();

        let params = new.begin(&old.types(&old[body].params));
        let first: Values = cells.iter().map(|&cell| new.get(cell)).collect();
        self.assign(variables, &first);
        let terms = self.splice(body, &params);
        let last = self.read(variables);
        let changed = || (0..variables.len()).filter(|&at| first[at] != last[at]);
        for at in changed() {
            self.rewriter.imitate(assignments[&variables[at]]);
            self.rewriter.new.set(cells[at], last[at]);
        }
        let region = self.rewriter.new.end(&terms);

        let operands = self.rewriter.values(&data.operands);
        self.rewriter.imitate(inst);
        let results = self.rewriter.new.push(data.op.clone(), &operands, &[region]);
        self.rewriter.bind_all(&data.results, &results);
        let mut after = before;
        changed().for_each(|at| after[at] = self.rewriter.new.get(cells[at]));
        self.assign(variables, &after);
    }

    fn read(&self, variables: &[Variable]) -> Values {
        variables.iter().map(|variable| self.values[variable]).collect()
    }

    fn assign(&mut self, variables: &[Variable], values: &[Value]) {
        for (&variable, &value) in variables.iter().zip(values) {
            self.rewriter.new.set_name(value, self.rewriter.old[variable].name.clone());
            self.values.insert(variable, value);
        }
    }
}
