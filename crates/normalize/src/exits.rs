//! Removes `Block` and `Exit`.
//!
//! Each block gets a variable that holds until an exit clears it. What follows a possible exit runs
//! only if that still holds, and so does a loop's next iteration. Most exits end one arm of a
//! branch: then what follows simply moves into the other arm. No instruction is ever duplicated.

use std::collections::{HashMap, HashSet};
use trefoil_ir::{
    Binary, Builder, Definition, Error, Function, Inst, Label, Op, Region, Result, Rewrite, Rewriter, Type,
    Value, Values, Variable,
};

/// Each exit nests the rest of its region one level deeper. After this many, nesting starts afresh.
const MAX_NESTED_EXITS: usize = 12;

/// The function without blocks, unless an exit leaves a parallel loop.
pub(crate) fn remove_exits(f: Function) -> Result<Function> {
    if !f.contains(f.body, |op| matches!(op, Op::Block(_))) {
        return Ok(f);
    }
    let mut exits = Exits::default();
    exits.find(&f, f.body)?;
    let rewriter = Rewriter::new(&f);
    Ok(Remover { rewriter, exits: &exits, staying: HashMap::new(), variables: HashMap::new() }.run())
}

/// The ways out of an instruction or a region, other than its end.
#[derive(Clone, Default)]
struct Escapes {
    /// The blocks that it may leave, each with one of the exits that do so.
    targets: Vec<(Label, Inst)>,
    /// Whether it never reaches its end.
    always: bool,
}

impl Escapes {
    fn add(&mut self, other: &Self) {
        for &(label, exit) in &other.targets {
            if !self.leaves(label) {
                self.targets.push((label, exit));
            }
        }
    }

    fn leaves(&self, block: Label) -> bool {
        self.targets.iter().any(|&(label, _)| label == block)
    }
}

/// The instructions and regions that have escapes.
#[derive(Default)]
struct Exits {
    insts: HashMap<Inst, Escapes>,
    regions: HashMap<Region, Escapes>,
}

impl Exits {
    fn find(&mut self, f: &Function, region: Region) -> Result<Escapes> {
        let mut all = Escapes::default();
        for &inst in &f[region].insts {
            let escapes = self.find_in_inst(f, inst)?;
            if !escapes.targets.is_empty() {
                all.add(&escapes);
                all.always |= escapes.always;
                self.insts.insert(inst, escapes);
            }
        }
        if !all.targets.is_empty() {
            self.regions.insert(region, all.clone());
        }
        Ok(all)
    }

    fn find_in_inst(&mut self, f: &Function, inst: Inst) -> Result<Escapes> {
        let mut escapes = Escapes { targets: Vec::new(), always: !f[inst].op.is_loop() };
        for &region in &f[inst].regions {
            let inner = self.find(f, region)?;
            escapes.add(&inner);
            escapes.always &= inner.always;
        }
        match (&f[inst].op, escapes.targets.first()) {
            (&Op::Exit(label), _) => escapes.targets.push((label, inst)),
            (&Op::Block(block), _) => {
                escapes.always &= !escapes.leaves(block);
                escapes.targets.retain(|&(label, _)| label != block);
            }
            (Op::Scope | Op::Spawn(_), Some(&(_, exit))) => {
                let message = "this leaves a scope or a task";
                return Err(Error::unsupported(&f[exit].loc, message, "leave a block inside it instead"));
            }
            (Op::Parallel(_), Some(&(_, exit))) => {
                return Err(Error::unsupported(
                    &f[exit].loc,
                    "this leaves a parallel loop, whose iterations have no order to stop in",
                    "set a flag such as `found = true` and test it after the loop, or drop `parallel`",
                ));
            }
            _ => {}
        }
        Ok(escapes)
    }

    fn always_leaves(&self, region: Region) -> bool {
        self.regions.get(&region).is_some_and(|escapes| escapes.always)
    }
}

struct Remover<'a> {
    rewriter: Rewriter<'a>,
    exits: &'a Exits,
    /// For each block, whether no exit has left it yet.
    staying: HashMap<Label, Variable>,
    variables: HashMap<Variable, Variable>,
}

impl<'a> Rewrite<'a> for Remover<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.rewriter
    }

    fn inst(&mut self, inst: Inst) {
        let old = self.rewriter.old;
        let data = &old[inst];
        self.rewriter.imitate(inst);
        match data.op {
            Op::Block(label) => {
                let stays = self.rewriter.new.literal(true);
                self.staying.insert(label, self.rewriter.new.declare("stays", stays));
                self.splice(data.regions[0], &[]);
            }
            Op::Exit(label) => self.set_staying(label, false),
            Op::Declare(variable) | Op::Set(variable) => {
                let value = self.rewriter.value(data.operands[0]);
                match self.variables.get(&variable) {
                    Some(&declared) => self.rewriter.new.set(declared, value),
                    None => self.declare(variable, value),
                }
            }
            Op::Get(variable) => {
                let value = self.rewriter.new.get(self.variables[&variable]);
                self.rewriter.bind(data.results[0], value);
            }
            _ => self.copy(inst),
        }
    }

    fn splice(&mut self, region: Region, arguments: &[Value]) -> Values {
        let old = self.rewriter.old;
        let repeats = old[region].owner.is_some_and(|owner| old[owner].op.is_loop());
        let ends_loop = self.exits.regions.get(&region).filter(|_| repeats);
        // An iteration starts only if none has exited. Saying so spares the loop from carrying that.
        for &(label, _) in ends_loop.iter().flat_map(|escapes| &escapes.targets) {
            self.set_staying(label, true);
        }
        self.rewriter.bind_all(&old[region].params, arguments);
        self.in_stretches(region);
        let mut yields = self.rewriter.values(&old[region].yields);
        if let Some(escapes) = ends_loop {
            yields[0] = self.and_stays(yields[0], escapes);
        }
        yields
    }
}

impl Remover<'_> {
    /// Emits a region as stretches that stand side by side, each with few enough exits to nest.
    fn in_stretches(&mut self, region: Region) {
        let (old, exits) = (self.rewriter.old, self.exits);
        let (insts, yields) = (&old[region].insts, &old[region].yields);
        let mut count = 0;
        let ends_stretch = |inst: &Inst| {
            let may_exit = exits.insts.contains_key(inst);
            count += usize::from(may_exit);
            may_exit && count % MAX_NESTED_EXITS == 0
        };
        let stretches: Vec<&[Inst]> = insts.split_inclusive(ends_stretch).collect();
        if stretches.len() <= 1 {
            return self.sequence(insts, yields);
        }

        let mut crossing: HashSet<Value> = yields.iter().copied().collect();
        for &stretch in &stretches {
            for data in stretch.iter().map(|&inst| &old[inst]) {
                let inner_uses = data.regions.iter().flat_map(|&inner| old.uses(inner));
                let uses = data.operands.iter().copied().chain(inner_uses);
                crossing.extend(uses.filter(|&value| !is_result_of(old, stretch, value)));
                if let Op::Declare(variable) = data.op {
                    let unset = placeholder(&mut self.rewriter.new, old[variable].ty);
                    self.declare(variable, unset);
                }
            }
        }
        let mut earlier = Escapes::default();
        for stretch in stretches {
            let results = stretch.iter().flat_map(|&inst| &old[inst].results);
            let outputs: Values = results.copied().filter(|result| crossing.contains(result)).collect();
            self.unless_left(Some(&earlier), stretch, &outputs);
            stretch.iter().filter_map(|inst| exits.insts.get(inst)).for_each(|escapes| earlier.add(escapes));
        }
    }

    /// Emits instructions, each to run only if none before it exits. Of their results, only
    /// `outputs` may be used afterwards.
    fn sequence(&mut self, insts: &[Inst], outputs: &[Value]) {
        let (old, exits) = (self.rewriter.old, self.exits);
        let plain = insts.iter().take_while(|inst| !exits.insts.contains_key(inst)).count();
        insts[..plain].iter().for_each(|&inst| self.inst(inst));
        let Some((&inst, rest)) = insts[plain..].split_first() else { return };
        let (data, escapes) = (&old[inst], &exits.insts[&inst]);
        let outputs = results_among(old, &insts[plain..], outputs);

        if escapes.always {
            self.inst(inst);
            let unset = self.placeholders(&outputs);
            self.rewriter.bind_all(&outputs, &unset);
        } else if data.op == Op::If && data.regions.iter().any(|&arm| exits.always_leaves(arm)) {
            let arms = [data.regions[0], data.regions[1]].map(|arm| {
                self.rewriter.new.begin(&[]);
                let yields = self.splice(arm, &[]);
                let yields = if exits.always_leaves(arm) {
                    self.placeholders(&outputs)
                } else {
                    self.rewriter.bind_all(&data.results, &yields);
                    self.unless_left(exits.regions.get(&arm), rest, &outputs);
                    self.rewriter.values(&outputs)
                };
                self.rewriter.new.end(&yields)
            });
            let condition = self.rewriter.value(data.operands[0]);
            self.rewriter.imitate(inst);
            let results = self.rewriter.new.push(Op::If, &[condition], &arms);
            self.rewriter.bind_all(&outputs, &results);
        } else {
            self.inst(inst);
            self.unless_left(Some(escapes), rest, &outputs);
        }
    }

    /// As [`sequence`](Self::sequence), for instructions that these escapes skip.
    fn unless_left(&mut self, escapes: Option<&Escapes>, insts: &[Inst], outputs: &[Value]) {
        let Some(escapes) = escapes.filter(|escapes| !escapes.targets.is_empty() && !insts.is_empty()) else {
            return self.sequence(insts, outputs);
        };
        let outputs = results_among(self.rewriter.old, insts, outputs);
        let always = self.rewriter.new.literal(true);
        let stays = self.and_stays(always, escapes);
        let arms = [true, false].map(|runs| {
            self.rewriter.new.begin(&[]);
            let yields = if runs {
                self.sequence(insts, &outputs);
                self.rewriter.values(&outputs)
            } else {
                self.placeholders(&outputs)
            };
            self.rewriter.new.end(&yields)
        });
        let results = self.rewriter.new.push(Op::If, &[stays], &arms);
        self.rewriter.bind_all(&outputs, &results);
    }

    /// Whether the condition holds, and none of the escapes was taken.
    fn and_stays(&mut self, condition: Value, escapes: &Escapes) -> Value {
        escapes.targets.iter().fold(condition, |condition, (label, _)| {
            let stays = self.rewriter.new.get(self.staying[label]);
            self.rewriter.new.binary(Binary::And, condition, stays)
        })
    }

    fn set_staying(&mut self, label: Label, stays: bool) {
        let stays = self.rewriter.new.literal(stays);
        self.rewriter.new.set(self.staying[&label], stays);
    }

    fn declare(&mut self, variable: Variable, initial: Value) {
        let name = self.rewriter.old[variable].name.clone();
        self.variables.insert(variable, self.rewriter.new.declare(name, initial));
    }

    fn placeholders(&mut self, old: &[Value]) -> Values {
        old.iter().map(|&value| placeholder(&mut self.rewriter.new, self.rewriter.old.ty(value))).collect()
    }
}

/// A value for a path on which it is never used.
fn placeholder(b: &mut Builder, ty: Type) -> Value {
    match ty {
        Type::Scalar(scalar) => b.int(scalar, 0),
        Type::Array(element) => {
            let empty = b.literal(0u64);
            b.op(Op::Alloc(element), &[empty])
        }
    }
}

fn results_among(f: &Function, insts: &[Inst], values: &[Value]) -> Values {
    values.iter().copied().filter(|&value| is_result_of(f, insts, value)).collect()
}

fn is_result_of(f: &Function, insts: &[Inst], value: Value) -> bool {
    // The instructions of a region stand in the order of their numbers.
    matches!(f[value].definition, Definition::Result(inst, _) if insts.binary_search(&inst).is_ok())
}
