//! Runs each task where it is spawned, which is right for all that use no channel.

use crate::analysis::Roots;
use trefoil_ir::{Error, Function, Inst, Op, Region, Result, Rewrite, Rewriter};

/// So few tasks gain more by their own parallel loops than by running beside each other.
const FEW_TASKS: i128 = 8;

/// The function without scopes and tasks. A loop that only spawns becomes a parallel one. `device` is named if that
/// cannot be, because of a channel.
pub fn serialize(f: &Function, device: &str) -> Result<Function> {
    if let Some(inst) = f.first_channel_use() {
        let message = format!("`{device}` has no channels, since it cannot run tasks beside each other");
        return Err(Error::unsupported(
            &inst.loc,
            message,
            "run this on `cpu` or `fpga`, or pass the items in an array",
        ));
    }
    if !f.contains(f.body, |op| *op == Op::Scope) {
        return Ok(f.clone());
    }
    Ok(Serializer { rewriter: Rewriter::new(f), roots: Some(Roots::new(f)), is_chosen: &|_| true }.run())
}

/// The function without the chosen scopes and tasks.
pub fn serialize_where(f: &Function, is_chosen: &dyn Fn(Inst) -> bool) -> Function {
    Serializer { rewriter: Rewriter::new(f), roots: None, is_chosen }.run()
}

struct Serializer<'a> {
    rewriter: Rewriter<'a>,
    /// Without these, loops stay as they are.
    roots: Option<Roots>,
    is_chosen: &'a dyn Fn(Inst) -> bool,
}

impl<'a> Rewrite<'a> for Serializer<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.rewriter
    }

    fn inst(&mut self, inst: Inst) {
        let (old, data) = (self.rewriter.old, &self.rewriter.old[inst]);
        if matches!(data.op, Op::Scope | Op::Spawn(_)) && (self.is_chosen)(inst) {
            let yields = self.splice(data.regions[0], &[]);
            return self.rewriter.bind_all(&data.results, &yields);
        }
        if !self.roots.as_ref().is_some_and(|roots| only_spawns(old, roots, inst)) {
            return self.copy(inst);
        }
        let (bounds, body) = (self.rewriter.values(&data.operands), data.regions[0]);
        let index = self.rewriter.new.begin(&old.types(&old[body].params));
        self.splice(body, &index);
        let region = self.rewriter.new.end(&[]);
        self.rewriter.imitate(inst);
        self.rewriter.new.push(Op::Parallel(Vec::new()), &bounds, &[region]);
    }
}

/// Whether an instruction is a loop whose trips are as independent as the tasks that they spawn.
fn only_spawns(f: &Function, roots: &Roots, inst: Inst) -> bool {
    let data = &f[inst];
    if !f.runs_every_trip(data) || !data.results.is_empty() {
        return false;
    }
    let (body, bounds) = (data.regions[0], [0, 1].map(|at| f.int_constant(data.operands[at])));
    let suits_an_iteration = |inner: Inst| match f[inner].op {
        Op::Host(_) => false,
        Op::Alloc(_) => f.constant(f[inner].operands[0]).is_some(),
        _ => true,
    };
    f.contains(body, |op| matches!(op, Op::Spawn(_)))
        && !matches!(bounds, [Some(start), Some(end)] if end - start <= FEW_TASKS)
        && f.walk(body).all(suits_an_iteration)
        && leaves_no_trace(f, body, &|array| roots.written(f, body).contains(&roots.class(array)))
}

/// Whether a creator's own code has no effect, and reads nothing that its tasks may write.
fn leaves_no_trace(f: &Function, region: Region, is_written: &dyn Fn(trefoil_ir::Value) -> bool) -> bool {
    f[region].insts.iter().map(|&inst| &f[inst]).all(|inst| match inst.op {
        Op::Spawn(_) | Op::Check(..) => true,
        Op::Load(_) => !is_written(inst.operands[0]),
        Op::If | Op::For => inst.regions.iter().all(|&inner| leaves_no_trace(f, inner, is_written)),
        ref op => op.is_pure(),
    })
}
