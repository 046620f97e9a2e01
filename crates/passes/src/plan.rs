//! A function's plan, for people: its allocations, copies and launches, and what each must wait for.

use crate::{
    Fusion,
    analysis::{Roots, write_targets},
};
use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    fmt::Display,
};
use trefoil_ir::{Function, Inst, Op, Region, Value};

/// Steps, by their numbers.
type Steps = BTreeSet<usize>;

/// The text of the plan for a [prepared](crate::prepare()) function. With `copies`, the device has its own memory.
pub fn plan_text(f: &Function, fusions: &[Fusion], copies: bool) -> String {
    let mut printer = Printer {
        f,
        roots: Roots::new(f),
        fusions,
        text: format!("plan of `{}` at {}\n", f.name, f.loc),
        depth: 0,
        steps: 0,
        order: HashMap::new(),
        origins: HashMap::new(),
    };
    let insts = &f[f.body].insts;
    let uses: Vec<Uses> = insts.iter().map(|&inst| printer.uses(inst)).collect();
    // For each class: its first use, its last write, and whether it is read.
    let mut spans = BTreeMap::<Value, (usize, Option<usize>, bool)>::new();
    for (at, uses) in uses.iter().enumerate().filter(|_| copies) {
        uses.read.keys().for_each(|&class| spans.entry(class).or_insert((at, None, false)).2 = true);
        uses.written.keys().for_each(|&class| spans.entry(class).or_insert((at, None, false)).1 = Some(at));
    }
    let (mut copied_in, mut copied_out) = (HashMap::<_, Vec<_>>::new(), HashMap::<_, Vec<_>>::new());
    for (&param, &is_mutable) in f.params().iter().zip(&f.mutable) {
        let Some(&(first_use, last_write, is_read)) = spans.get(&printer.roots.class(param)) else {
            continue;
        };
        copied_in.entry(first_use).or_default().push((param, is_read));
        copied_out.entry(last_write.filter(|_| is_mutable)).or_default().push(param);
    }
    for (at, &inst) in insts.iter().enumerate() {
        copied_in
            .get(&at)
            .into_iter()
            .flatten()
            .for_each(|&(array, is_read)| printer.copy_in(array, is_read));
        printer.inst(inst);
        copied_out.get(&Some(at)).into_iter().flatten().for_each(|&array| printer.copy_out(array));
    }
    printer.text
}

/// The classes of arrays that an instruction touches, each with the values that name it there.
#[derive(Default)]
struct Uses {
    read: BTreeMap<Value, BTreeSet<Value>>,
    written: BTreeMap<Value, BTreeSet<Value>>,
}

/// What has happened to a class of arrays so far.
#[derive(Clone, Default)]
struct Order {
    writers: Steps,
    /// Since those.
    readers: Steps,
}

struct Printer<'a> {
    f: &'a Function,
    roots: Roots,
    fusions: &'a [Fusion],
    text: String,
    depth: usize,
    steps: usize,
    order: HashMap<Value, Order>,
    /// The steps that a scalar comes from.
    origins: HashMap<Value, Steps>,
}

impl Printer<'_> {
    fn uses(&self, inst: Inst) -> Uses {
        let (f, mut uses) = (self.f, Uses::default());
        let all = f[inst].regions.iter().flat_map(|&region| f.walk(region)).chain([inst]);
        let is_local = |array: Value| f[inst].op.is_parallel() && f.is_defined_in(array, f[inst].regions[0]);
        let mut note = |array: Value, op: &Op| {
            let lists = [(&mut uses.read, *op != Op::Store), (&mut uses.written, !matches!(op, Op::Load(_)))];
            for (list, _) in lists.into_iter().filter(|&(_, applies)| applies) {
                list.entry(self.roots.class(array)).or_default().insert(array);
            }
        };
        if matches!(f[inst].op, Op::Host(_)) {
            let arrays = f[inst].operands.iter().filter(|&&operand| f.ty(operand).is_array());
            arrays.for_each(|&array| note(array, &Op::Load(f.scalar(array))));
            f[inst].written().for_each(|array| note(array, &Op::Store));
        }
        for access in all.map(|inst| &f[inst]).filter(|inst| inst.op.is_access()) {
            let array = access.operands[0];
            if !is_local(array) {
                note(array, &access.op);
            } else if !is_local(self.roots.class(array)) && matches!(access.op, Op::Load(_)) {
                note(self.roots.class(array), &access.op);
            }
        }
        if f[inst].op.is_parallel() {
            let targets = write_targets(f, f[inst].regions[0]);
            targets.into_iter().filter(|&array| !is_local(array)).for_each(|array| note(array, &Op::Store));
        }
        uses
    }

    fn name(&self, array: Value) -> String {
        let f = self.f;
        match (f[array].name.as_ref().or(f[self.roots.class(array)].name.as_ref()), f.producer(array)) {
            (Some(name), _) => format!("`{name}`"),
            (None, Some(inst)) => format!("the array of line {}", inst.loc.line),
            (None, None) => format!("array {}", array.as_u32()),
        }
    }

    fn line(&mut self, number: impl Display, text: impl Display) {
        self.text += &format!("{number:>4}  {:indent$}{text}\n", "", indent = 4 * self.depth);
    }

    fn step(&mut self, text: &str, uses: &Uses, mut after: Steps) -> usize {
        self.steps += 1;
        for class in uses.read.keys().filter(|class| !uses.written.contains_key(class)) {
            let order = self.order.entry(*class).or_default();
            after.extend(&order.writers);
            order.readers.insert(self.steps);
        }
        for &class in uses.written.keys() {
            let order = Order { writers: [self.steps].into(), readers: Steps::new() };
            let Order { writers, readers } = self.order.insert(class, order).unwrap_or_default();
            after.extend(writers.into_iter().chain(readers));
        }
        let after: Vec<String> = after.iter().map(usize::to_string).collect();
        let after = if after.is_empty() { String::new() } else { format!("; after {}", after.join(", ")) };
        self.line(self.steps, format_args!("{text}{after}"));
        self.steps
    }

    /// A step that sets an array up, but leaves the others of its class as they are.
    fn provide(&mut self, text: &str, array: Value, after: Steps) {
        let step = self.step(text, &Uses::default(), after);
        self.order.entry(self.roots.class(array)).or_default().writers.insert(step);
    }

    fn copy_in(&mut self, array: Value, is_read: bool) {
        let part = if is_read { "what is needed of" } else { "any gaps between the stores to" };
        self.provide(&format!("copy in {part} {}", self.name(array)), array, Steps::new());
    }

    fn copy_out(&mut self, array: Value) {
        let uses = Uses { read: [(self.roots.class(array), BTreeSet::new())].into(), ..Uses::default() };
        self.step(&format!("copy out what was written of {}", self.name(array)), &uses, Steps::new());
    }

    fn origins_of(&self, inst: Inst) -> Steps {
        let data = &self.f[inst];
        let values = data.regions.iter().flat_map(|&region| self.f.uses(region)).chain(data.operands.clone());
        values.filter_map(|value| self.origins.get(&value)).flatten().copied().collect()
    }

    fn region(&mut self, heading: impl Display, region: Region) {
        self.line("", heading);
        self.depth += 1;
        self.f[region].insts.iter().for_each(|&inst| self.inst(inst));
        self.depth -= 1;
    }

    fn inst(&mut self, inst: Inst) {
        let (f, data) = (self.f, &self.f[inst]);
        let (loc, is_step) =
            (&data.loc, |op: &Op| op.is_parallel() || op.is_concurrent() || matches!(op, Op::Alloc(_)));
        let origins = match data.op {
            Op::Alloc(element) => {
                let text = format!("allocate {} of {element} at {loc}", self.name(data.results[0]));
                return self.provide(&text, data.results[0], self.origins_of(inst));
            }
            Op::Parallel(_) => self.work(inst, "launch the loop"),
            Op::If if data.regions.iter().any(|&arm| f.contains(arm, is_step)) => self.branch(inst),
            Op::For | Op::Loop if f.contains(data.regions[0], is_step) => {
                self.region(format_args!("repeat, by the loop at {loc}:"), data.regions[0]);
                self.origins_of(inst)
            }
            Op::Print(_) => self.work(inst, "print"),
            Op::Host(ref callee) => self.work(inst, &format!("call `{}` on the host", callee.name)),
            Op::Channel(_) => self.work(inst, "use a channel"),
            Op::Scope => {
                self.region(
                    format_args!("in the scope at {loc}, which waits for its tasks:"),
                    data.regions[0],
                );
                self.origins_of(inst)
            }
            Op::Spawn(ref task) => self.work(inst, &format!("spawn `{}`", task.name)),
            _ if data.op.is_access() => self.work(inst, "access one element"),
            _ if data
                .regions
                .iter()
                .any(|&inner| f.contains(inner, |op| op.is_access() || matches!(op, Op::Print(_)))) =>
            {
                self.work(inst, "run the sequential code")
            }
            _ => self.origins_of(inst),
        };
        let scalars = data.results.iter().filter(|&&result| !f.ty(result).is_array());
        self.origins.extend(scalars.map(|&result| (result, origins.clone())));
    }

    fn work(&mut self, inst: Inst, action: &str) -> Steps {
        let (data, uses) = (&self.f[inst], self.uses(inst));
        let mut text = format!("{action} at {}", data.loc);
        let names = |arrays: &BTreeMap<Value, BTreeSet<Value>>| {
            let names: BTreeSet<String> = arrays.values().flatten().map(|&array| self.name(array)).collect();
            Vec::from_iter(names).join(", ")
        };
        for (verb, arrays) in [("reads", &uses.read), ("writes", &uses.written)] {
            text.extend((!arrays.is_empty()).then(|| format!("; {verb} {}", names(arrays))));
        }
        text.extend((data.op.is_parallel() && !data.results.is_empty()).then_some("; reduces"));
        [self.step(&text, &uses, self.origins_of(inst))].into()
    }

    fn branch(&mut self, inst: Inst) -> Steps {
        let (f, data, before) = (self.f, &self.f[inst], self.order.clone());
        let holds_fused = |fusion: &&Fusion| {
            fusion.loops[0] == data.loc
                && f[data.regions[0]].insts.iter().any(|&inst| f[inst].op.is_parallel())
        };
        let heading = match self.fusions.iter().find(holds_fused) {
            Some(fusion) => format!("if their lengths agree, {fusion}:"),
            None => format!("if, by the test at {}:", data.loc),
        };
        self.region(heading, data.regions[0]);
        let after_first = std::mem::replace(&mut self.order, before);
        if !f[data.regions[1]].insts.is_empty() {
            self.region("else:", data.regions[1]);
        }
        for (class, Order { writers, readers }) in after_first {
            let order = self.order.entry(class).or_default();
            order.writers.extend(writers);
            order.readers.extend(readers);
        }
        self.origins_of(inst)
    }
}
