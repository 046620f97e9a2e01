//! Replaces every call by a copy of its callee.

use trefoil_ir::{
    Error, FuncId, Function, Inst, MAX_INSTRUCTIONS, MAX_NESTING, Module, Op, Region, Result, Rewrite,
    Rewriter,
};

/// The entry with all its callees copied in, unless that would pass the limits.
pub(crate) fn inline(module: &Module, entry: FuncId) -> Result<Function> {
    check_call_tree(module, entry)?;
    let f = Inliner { module, rewriter: Rewriter::new(&module[entry]), inherits_fast: false }.run();
    let launch = f.walk(f.body).find(|&inst| matches!(f[inst].op, Op::Launch(_)));
    match launch {
        Some(launch) => {
            Err(Error::invalid(&f[launch].loc, "a program cannot hold `launch`: write `parallel`"))
        }
        None => Ok(f),
    }
}

/// What a region comes to once inlined. A call counts as an instruction and as a level, so that
/// these also bound the time and the stack that inlining takes.
#[derive(Clone, Copy, Default)]
struct Extent {
    instructions: usize,
    nesting: usize,
}

/// Measures without copying, since a few lines of source can stand for an exponential call tree.
fn check_call_tree(module: &Module, entry: FuncId) -> Result<()> {
    let mut callees = Vec::new();
    for f in module.functions.values().take(entry.as_u32() as usize) {
        callees.push(measure(f, f.body, &callees));
    }
    check_extent(&module[entry], &callees)
}

/// Refuses a function without calls that has grown beyond the limits.
pub(crate) fn check_limits(f: &Function) -> Result<()> {
    check_extent(f, &[])
}

fn check_extent(f: &Function, callees: &[Extent]) -> Result<()> {
    let (Function { name, loc, .. }, extent) = (f, measure(f, f.body, callees));
    if extent.instructions > MAX_INSTRUCTIONS {
        let message = format!("`{name}` and its callees come to more than {MAX_INSTRUCTIONS} instructions");
        return Err(Error::unsupported(
            loc,
            message,
            "every call is inlined, so put repeated calls in a loop",
        ));
    }
    if extent.nesting > MAX_NESTING {
        let message = format!("`{name}` nests calls, loops and branches more than {MAX_NESTING} deep");
        return Err(Error::unsupported(loc, message, "write them one after another"));
    }
    Ok(())
}

fn measure(f: &Function, region: Region, callees: &[Extent]) -> Extent {
    let mut total = Extent::default();
    for &inst in &f[region].insts {
        total.instructions = total.instructions.saturating_add(1);
        let callee =
            if let Op::Call(callee) = f[inst].op { Some(callees[callee.as_u32() as usize]) } else { None };
        for inner in f[inst].regions.iter().map(|&inner| measure(f, inner, callees)).chain(callee) {
            total.instructions = total.instructions.saturating_add(inner.instructions);
            total.nesting = total.nesting.max(inner.nesting + 1);
        }
    }
    total
}

struct Inliner<'a> {
    module: &'a Module,
    rewriter: Rewriter<'a>,
    /// Whether a call on the way here is `fast`, which makes all of its callee so.
    inherits_fast: bool,
}

impl<'a> Rewrite<'a> for Inliner<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.rewriter
    }

    fn inst(&mut self, inst: Inst) {
        let data = &self.rewriter.old[inst];
        if data.op.is_source_form() {
            return self.copy(inst);
        }
        let operands = self.rewriter.values(&data.operands);
        let is_fast = self.inherits_fast || data.fast;
        let results = if let Op::Call(callee) = data.op {
            let of_caller = std::mem::replace(&mut self.inherits_fast, is_fast);
            let results = self.splice_function(&self.module[callee], &operands);
            self.inherits_fast = of_caller;
            results
        } else {
            let regions: Vec<Region> = data.regions.iter().map(|&region| self.region(region)).collect();
            self.rewriter.imitate(inst);
            self.rewriter.new.fast = is_fast;
            self.rewriter.new.push(data.op.clone(), &operands, &regions)
        };
        self.rewriter.bind_all(&data.results, &results);
    }
}
