//! Keeps local arrays out of selects, branches and loops, which a thread's own memory cannot pass through.
//!
//! Where local arrays meet each other or arguments, all local ones of that class move into one array,
//! the *arena*. What is passed around is a *handle*: a `u64` that gives a place there, or an argument.

use crate::nest::emit::Arithmetic;
use std::collections::HashMap;
use trefoil_ir::{Builder, Function, Inst, Op, Region, Rewrite, Rewriter, Scalar, Type, Value, Values};
use trefoil_passes::analysis::Roots;

pub fn separate_locals(f: &Function) -> Function {
    let (mut rewriter, roots) = (Rewriter::new(f), Roots::new(f));
    let (mut classes, mut places) = (HashMap::<Value, Class>::new(), HashMap::new());
    let (mut arenas, mut arguments) = (Vec::new(), rewriter.values(f.params()));
    for inst in f.walk(f.body).filter(|&inst| matches!(f[inst].op, Op::Alloc(_))) {
        let array = f[inst].results[0];
        if roots.is_alone(array) {
            continue;
        }
        let class = classes.entry(roots.class(array)).or_insert_with(|| {
            arenas.push(array);
            Class::default()
        });
        let length = f.constant(f[inst].operands[0]).expect("its length is a constant").bits();
        let rivals = roots.rivals(f, inst);
        let place = Place { first: class.length, length, pitch: length.max(1), rivals };
        class.length = class.length.saturating_add(place.pitch.saturating_mul(place.rivals.len() as u64 + 1));
        class.lengths.push((place.first, length));
        places.insert(inst, place);
    }
    for array in arenas {
        let class = classes.get_mut(&roots.class(array)).expect("it was entered");
        let length = rewriter.new.literal(class.length);
        class.arena = Some(rewriter.new.op(Op::Alloc(f.scalar(array)), &[length]));
        let is_member =
            |&param: &Value| roots.class(param) == roots.class(array) && f.ty(param) == f.ty(array);
        for (_, argument) in f.params().iter().zip(&mut arguments).filter(|(param, _)| is_member(param)) {
            let handle = rewriter.new.literal(class.length.wrapping_add(class.arguments.len() as u64));
            class.arguments.push((handle, std::mem::replace(argument, handle)));
        }
    }
    rewriter.bind_all(f.params(), &arguments);
    Separator { rewriter, roots, classes, places }.run()
}

#[derive(Default)]
struct Class {
    arena: Option<Value>,
    length: u64,
    /// The first handle of each allocation, and its length, in rising order.
    lengths: Vec<(u64, u64)>,
    /// Each argument after its handle. These lie past the arena's end.
    arguments: Vec<(Value, Value)>,
}

/// An allocation has one slot more than it has rivals.
struct Place {
    first: u64,
    length: u64,
    pitch: u64,
    rivals: Vec<Value>,
}

struct Separator<'a> {
    rewriter: Rewriter<'a>,
    roots: Roots,
    classes: HashMap<Value, Class>,
    places: HashMap<Inst, Place>,
}

impl<'a> Rewrite<'a> for Separator<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.rewriter
    }

    fn region(&mut self, region: Region) -> Region {
        let types = self.types(&self.rewriter.old[region].params);
        let params = self.rewriter.new.begin(&types);
        let yields = self.splice(region, &params);
        self.rewriter.new.end(&yields)
    }

    fn inst(&mut self, inst: Inst) {
        let data = &self.rewriter.old[inst];
        let operands = self.rewriter.values(&data.operands);
        let uses_array = data.op.is_access() || data.op == Op::Len;
        let results = if self.places.contains_key(&inst) {
            Values::from_slice(&[self.allocate(inst)])
        } else if uses_array && self.is_handle(data.operands[0]) {
            let class = &self.classes[&self.roots.class(data.operands[0])];
            class.dispatch(&mut self.rewriter.new, &data.op, &operands, &class.arguments)
        } else {
            let regions: Vec<Region> = data.regions.iter().map(|&region| self.region(region)).collect();
            let types = self.types(&data.results);
            self.rewriter.imitate(inst);
            self.rewriter.new.push_typed(data.op.clone(), &operands, &regions, &types)
        };
        self.rewriter.bind_all(&data.results, &results);
    }
}

impl Separator<'_> {
    fn is_handle(&self, old: Value) -> bool {
        let arena = self.classes.get(&self.roots.class(old)).and_then(|class| class.arena);
        arena.is_some_and(|arena| self.rewriter.new.ty(arena) == self.rewriter.old.ty(old))
    }

    fn types(&self, old: &[Value]) -> Vec<Type> {
        let ty = |&value: &Value| {
            if self.is_handle(value) { Scalar::U64.into() } else { self.rewriter.old.ty(value) }
        };
        old.iter().map(ty).collect()
    }

    /// Clears a slot that no rival holds.
    fn allocate(&mut self, inst: Inst) -> Value {
        let (place, array) = (&self.places[&inst], self.rewriter.old[inst].results[0]);
        let arena = self.classes[&self.roots.class(array)].arena.expect("it was made");
        let rivals = self.rewriter.values(&place.rivals);
        let b = &mut self.rewriter.new;
        let mut handle = b.literal(place.first);
        for _ in 0..rivals.len() {
            let is_held = rivals.iter().fold(b.literal(false), |is_held, &rival| {
                let is_this = b.equals(rival, handle);
                b.binary(trefoil_ir::Binary::Or, is_held, is_this)
            });
            let next = b.add(handle, place.pitch);
            handle = b.select(is_held, next, handle);
        }
        let (end, zero) = (b.add(handle, place.length), b.int(b.scalar(arena), 0));
        b.for_range([handle, end], &[], |b, index, _| {
            b.store(arena, index, zero);
            Vec::new()
        });
        handle
    }
}

impl Class {
    /// An access or a `Len` whose first operand is a handle: of one of these arguments, or else into the arena.
    fn dispatch(&self, b: &mut Builder, op: &Op, operands: &[Value], arguments: &[(Value, Value)]) -> Values {
        let (handle, arena) = (operands[0], self.arena.expect("it was made"));
        if let Some((&(own, argument), others)) = arguments.split_first() {
            let is_this = b.equals(handle, own);
            let may_write =
                b.params().iter().zip(&b.mutable).any(|(&param, &mutable)| param == argument && mutable);
            let is_allowed = may_write || matches!(op, Op::Load(_) | Op::Len);
            let direct = |b: &mut Builder| match is_allowed {
                true => b.push(op.clone(), &[&[argument], &operands[1..]].concat(), &[]).to_vec(),
                false => Vec::new(),
            };
            return b.if_else(is_this, direct, |b| self.dispatch(b, op, operands, others).to_vec());
        }
        let ty = match *op {
            Op::Len => return Values::from_slice(&[self.length_at(b, handle)]),
            Op::Load(ty) => ty,
            _ => b.scalar(operands[2]),
        };
        let index = b.mul_add(handle, b.scalar(arena).bytes() / ty.bytes(), operands[1]);
        b.push(op.clone(), &[&[arena, index], &operands[2..]].concat(), &[])
    }

    fn length_at(&self, b: &mut Builder, handle: Value) -> Value {
        self.lengths.iter().fold(b.literal(0u64), |earlier, &(first, length)| {
            let (is_from_here, length) = (b.is_at_least(handle, first), b.literal(length));
            b.select(is_from_here, length, earlier)
        })
    }
}
