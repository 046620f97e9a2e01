//! Local arrays: those whose indices are all constant become variables.

use crate::{sharing::parallel_loops, tasks::task_around};
use std::collections::{BTreeMap, HashMap};
use trefoil_ir::{Error, Function, Inst, InstData, Op, Result, Rewrite, Rewriter, Scalar, Value, Variable};
use trefoil_passes::analysis::Roots;

/// The most variables that one array may become.
const MAX_SLOTS: usize = 64;

/// The parts of an array that are used: their types, by their offsets in bytes.
type Slots = BTreeMap<i128, Scalar>;

/// Refuses the allocations that would need a heap in each iteration of a parallel loop.
pub(crate) fn check_allocations(f: &Function) -> Result<()> {
    let is_unsized = |data: &&InstData| {
        matches!(data.op, Op::Alloc(_))
            && f.constant(data.operands[0]).is_none()
            && parallel_loops(f, data.parent).next().is_some()
    };
    f.walk(f.body).map(|inst| &f[inst]).find(is_unsized).map_or(Ok(()), |allocation| {
        Err(Error::unsupported(
            &allocation.loc,
            "this allocates inside a parallel loop, with a length that is not a constant",
            "use an array of fixed size, or allocate before the loop and give each iteration a part",
        ))
    })
}

/// Whether a small local array has an index that unrolling might make constant.
pub(crate) fn is_indexed_by_loop(f: &Function) -> bool {
    let is_small = |array| constant_length(f, array).is_some_and(|length| length <= MAX_SLOTS as i128);
    let mut accesses = f.walk(f.body).map(|inst| &f[inst]).filter(|data| data.op.is_access());
    accesses.any(|access| is_small(access.operands[0]) && f.constant(access.operands[1]).is_none())
}

/// The function with variables for its local arrays, if any of them allow that.
pub(crate) fn split_arrays(f: &Function) -> Option<Function> {
    let mut arrays: HashMap<Value, Slots> = HashMap::new();
    for inst in f.walk(f.body) {
        let data = &f[inst];
        if matches!(data.op, Op::Alloc(_)) && constant_length(f, data.results[0]).is_some() {
            arrays.insert(data.results[0], Slots::new());
        } else if matches!(data.op, Op::Host(_)) {
            data.operands.iter().for_each(|operand| _ = arrays.remove(operand));
        } else if data.op.is_access()
            && let Some(slots) = arrays.get_mut(&data.operands[0])
            && add_slot(f, inst, slots).is_none()
        {
            arrays.remove(&data.operands[0]);
        }
    }
    if !arrays.is_empty() {
        let roots = Roots::new(f);
        arrays.retain(|&array, _| roots.is_alone(array));
    }
    (!arrays.is_empty())
        .then(|| Splitter { rewriter: Rewriter::new(f), arrays, variables: HashMap::new() }.run())
}

fn constant_length(f: &Function, array: Value) -> Option<i128> {
    let (Op::Alloc(_), &[length]) = f.expression(array)? else { return None };
    // A longer one may be more than memory holds, and that error must stay.
    f.int_constant(length).filter(|&length| length <= u16::MAX.into())
}

fn offset(f: &Function, access: &InstData) -> Option<i128> {
    Some(f.int_constant(access.operands[1])? * i128::from(f.accessed_type(access).bytes()))
}

/// Notes an access, unless a variable cannot stand in for it.
fn add_slot(f: &Function, inst: Inst, slots: &mut Slots) -> Option<()> {
    // Iterations and tasks may share an element in ways that they may not share a variable.
    let access = &f[inst];
    let mut owners = parallel_loops(f, access.parent).take(1).chain(task_around(f, inst));
    let is_shared = owners.any(|owner| !f.is_defined_in(access.operands[0], f[owner].regions[0]));
    if is_shared && !matches!(access.op, Op::Load(_)) {
        return None;
    }
    let (start, ty) = (offset(f, access)?, f.accessed_type(access));
    match slots.range(..start + i128::from(ty.bytes())).next_back() {
        Some((&at, other)) if at + i128::from(other.bytes()) > start => {
            (at == start && other.bits() == ty.bits()).then_some(())
        }
        _ => {
            slots.insert(start, ty);
            (slots.len() <= MAX_SLOTS).then_some(())
        }
    }
}

struct Splitter<'a> {
    rewriter: Rewriter<'a>,
    arrays: HashMap<Value, Slots>,
    /// By array and offset.
    variables: HashMap<(Value, i128), Variable>,
}

impl<'a> Rewrite<'a> for Splitter<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.rewriter
    }

    fn inst(&mut self, inst: Inst) {
        let old = self.rewriter.old;
        let data = &old[inst];
        if data.op.is_access() && self.arrays.contains_key(&data.operands[0]) {
            return self.access(data);
        }
        self.copy(inst);
        if let (Op::Alloc(_), &[array]) = (&data.op, &data.results[..]) {
            for (&offset, &ty) in self.arrays.get(&array).into_iter().flatten() {
                let array_name = old[array].name.as_deref().unwrap_or("array");
                let name = format!("{array_name}[{}]", offset / i128::from(ty.bytes()));
                let zero = self.rewriter.new.int(ty, 0);
                self.variables.insert((array, offset), self.rewriter.new.declare(name, zero));
            }
        }
    }
}

impl Splitter<'_> {
    fn access(&mut self, access: &InstData) {
        let old = self.rewriter.old;
        let offset = offset(old, access).expect("the index is a constant");
        let variable = self.variables[&(access.operands[0], offset)];
        let held = self.rewriter.new.get(variable);
        let held = self.reinterpret(held, old.accessed_type(access));
        let written = match access.op {
            Op::Load(_) => return self.rewriter.bind(access.results[0], held),
            Op::Accumulate(op) => {
                let term = self.rewriter.value(access.operands[2]);
                self.rewriter.new.binary(op, held, term)
            }
            _ => self.rewriter.value(access.operands[2]),
        };
        let written = self.reinterpret(written, self.rewriter.new[variable].ty.scalar());
        self.rewriter.new.set(variable, written);
    }

    fn reinterpret(&mut self, value: Value, ty: Scalar) -> Value {
        let new = &mut self.rewriter.new;
        if new.scalar(value) == ty { value } else { new.op(Op::Bitcast(ty), &[value]) }
    }
}
