//! Merges neighbouring loads and stores into wide ones, which touch exactly the same bytes.
//!
//! Elements of one or two bytes travel in `u32` words, so an access may become wider than its array's
//! elements. The kernel's parameter then gets the wider type.

use super::{
    Demand,
    multiples::{Multiples, Proof, tidy},
    neighbours::{self, Neighbours, Row},
};
use std::collections::{HashMap, HashSet};
use trefoil_ir::{
    Binary, Builder, Compare, Function, Inst, Op, Rewrite, Rewriter, Scalar, ThreadOp, Value, Values,
};
use trefoil_passes::analysis::Roots;

/// The sizes of wide accesses, in bytes.
const SIZES: [u64; 3] = [16, 8, 4];
const WORD: Scalar = Scalar::U32;

/// The function must be simplified. Simplify afterwards.
pub fn merge(f: &Function, may_demand: bool) -> (Function, Vec<Demand>) {
    let roots = Roots::new(f);
    let mut planner =
        Planner { f, roots: &roots, multiples: Multiples::new(f, may_demand), demands: Vec::new() };
    let mut merger = Merger { rewriter: Rewriter::new(f), runs: HashMap::new(), merged: HashSet::new() };
    for run in neighbours::find(f, &roots).iter().flat_map(|group| planner.runs(group)) {
        // Within a region, instructions are numbered in order.
        let accesses = run.accesses.iter().copied();
        let moment = if f[run.accesses[0]].op == Op::Store { accesses.max() } else { accesses.min() };
        merger.merged.extend(&run.accesses);
        merger.runs.extend(moment.map(|moment| (moment, run)));
    }
    tidy(&mut planner.demands);
    (merger.run(), planner.demands)
}

/// Accesses to consecutive elements, which become one.
struct Run {
    row: Row,
    offset: i64,
    accesses: Vec<Inst>,
}

struct Planner<'a> {
    f: &'a Function,
    roots: &'a Roots,
    multiples: Multiples<'a>,
    demands: Vec<Demand>,
}

impl Planner<'_> {
    fn runs(&mut self, group: &Neighbours) -> Vec<Run> {
        let mut runs = Vec::new();
        let mut next = i64::MIN;
        for &offset in group.accesses.keys() {
            if offset >= next
                && let Some(run) = SIZES.into_iter().find_map(|bytes| self.run(group, offset, bytes))
            {
                next = offset + run.accesses.len() as i64;
                runs.push(run);
            }
        }
        runs
    }

    fn run(&mut self, group: &Neighbours, offset: i64, bytes: u64) -> Option<Run> {
        let row = group.row;
        let count =
            Some((bytes / row.ty.bytes()) as i64).filter(|&count| count > 1 && offset % count == 0)?;
        let accesses =
            (offset..offset + count).map(|at| group.accesses.get(&at).copied()).collect::<Option<_>>()?;
        let can_widen = self.f.producer(row.array).is_none() && self.roots.is_alone(row.array);
        if row.ty.bytes() < WORD.bytes() && !can_widen {
            return None;
        }
        let of_array = self.multiples.prove(row.array, bytes.ilog2())?;
        let of_base =
            row.base.map_or(Some(Proof::new()), |base| self.multiples.prove(base, count.ilog2()))?;
        self.demands.extend(of_array.into_iter().chain(of_base));
        Some(Run { row, offset, accesses })
    }
}

struct Merger<'a> {
    rewriter: Rewriter<'a>,
    /// By the access whose place each takes.
    runs: HashMap<Inst, Run>,
    merged: HashSet<Inst>,
}

impl<'a> Rewrite<'a> for Merger<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.rewriter
    }

    fn inst(&mut self, inst: Inst) {
        match self.runs.remove(&inst) {
            Some(run) if self.rewriter.old[inst].op == Op::Store => self.store(&run),
            Some(run) => self.load(&run),
            None if self.merged.contains(&inst) => {}
            None => self.copy(inst),
        }
    }
}

impl Run {
    /// How many elements travel together.
    fn per_word(&self) -> usize {
        (WORD.bytes() / self.row.ty.bytes()).max(1) as usize
    }
}

impl Merger<'_> {
    fn load(&mut self, run: &Run) {
        let (old, place, ty, per_word) = (self.rewriter.old, self.place(run), run.row.ty, run.per_word());
        let b = &mut self.rewriter.new;
        let moved = if per_word > 1 { WORD } else { ty };
        let words = match run.accesses.len() / per_word {
            1 => b.push(Op::Load(moved), &place, &[]),
            count => b.push(ThreadOp::LoadMany(moved, count as u8).into(), &place, &[]),
        };
        for (nth, &access) in run.accesses.iter().enumerate() {
            let word = words[nth / per_word];
            let element =
                if per_word > 1 { unpack(&mut self.rewriter.new, ty, word, nth % per_word) } else { word };
            self.rewriter.bind(old[access].results[0], element);
        }
    }

    fn store(&mut self, run: &Run) {
        let (old, place) = (self.rewriter.old, self.place(run));
        let elements: Values =
            run.accesses.iter().map(|&access| self.rewriter.value(old[access].operands[2])).collect();
        let b = &mut self.rewriter.new;
        let words: Values = elements.chunks(run.per_word()).map(|elements| pack(b, elements)).collect();
        let op = if words.len() > 1 { ThreadOp::StoreMany.into() } else { Op::Store };
        b.push(op, &[&place, &words[..]].concat(), &[]);
    }

    /// The array, and the index in units of what travels.
    fn place(&mut self, run: &Run) -> [Value; 2] {
        let old = self.rewriter.old;
        let shift = run.per_word().ilog2();
        let base = match run.row.base {
            None => self.rewriter.new.literal(0u64),
            Some(base) => {
                // A base may be negative, so it keeps the sign that it was extended by.
                let (base, ty) = match old.expression(base) {
                    Some((Op::Cast(_), &[narrow])) if old.scalar(narrow).is_int() => {
                        (narrow, old.scalar(narrow))
                    }
                    _ => (base, Scalar::I64),
                };
                let base = self.rewriter.value(base);
                let b = &mut self.rewriter.new;
                let base = b.cast(if ty == Scalar::U64 { Scalar::I64 } else { ty }, base);
                let words = b.binary_int(Binary::Shr, base, shift.into());
                b.cast(Scalar::U64, words)
            }
        };
        let index = self.rewriter.new.binary_int(Binary::Add, base, (run.offset >> shift).into());
        [self.rewriter.value(run.row.array), index]
    }
}

fn unpack(b: &mut Builder, ty: Scalar, word: Value, nth: usize) -> Value {
    let bits = b.binary_int(Binary::Shr, word, (nth as u64 * ty.bytes() * 8).into());
    if ty != Scalar::Bool {
        return b.cast(ty, bits);
    }
    let byte = b.cast(Scalar::U8, bits);
    b.compare_int(Compare::Ne, byte, 0)
}

fn pack(b: &mut Builder, elements: &[Value]) -> Value {
    if let &[only] = elements {
        return only;
    }
    let zero = b.int(WORD, 0);
    elements.iter().zip(0..).fold(zero, |word, (&element, nth)| {
        let ty = b.scalar(element);
        let bits = b.cast(ty.unsigned(), element);
        let bits = b.cast(WORD, bits);
        // A multiply-add is one instruction, where a shift and an `or` are two.
        let placed = b.binary_int(Binary::Mul, bits, 1 << (nth * ty.bytes() * 8));
        b.binary(Binary::Add, word, placed)
    })
}

/// The arrays that are accessed in words, though their elements are narrower.
pub fn widened(f: &Function) -> HashMap<Value, Scalar> {
    let accessed = f.walk(f.body).map(|inst| &f[inst]).filter_map(|inst| match inst.op {
        Op::Load(ty) | Op::Thread(ThreadOp::LoadMany(ty, _)) => Some((inst.operands[0], ty)),
        Op::Store | Op::Thread(ThreadOp::StoreMany) => Some((inst.operands[0], f.scalar(inst.operands[2]))),
        _ => None,
    });
    accessed.filter(|&(array, ty)| ty.bytes() > f.scalar(array).bytes()).collect()
}
