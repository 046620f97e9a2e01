//! Turns a function into steps. Each value has one place, and regions become jumps.

use super::{Effect, Local, Place, Register, Routine, Slot, Step};
use crate::{
    Array,
    locals::{host_arrays, local_bytes},
    segments::last_uses,
};
use std::{
    collections::HashMap,
    sync::{Arc, OnceLock},
};
use trefoil_ir::{Binary, Compare, Function, Inst, InstData, Module, Op, Region, Table, Type, Value, eval};
use trefoil_runtime::{HostCall, Site};

/// The target of a jump that is yet to [land](Decoder::land).
const AHEAD: usize = usize::MAX;

pub(super) fn decode<A: Array>(f: &Function) -> Routine<A> {
    Decoder::function(f, None, &mut HashMap::new())
}

/// The functions of the math library that have been decoded, by address.
type Decoded<A> = HashMap<*const Function, Arc<Routine<A>>>;

struct Decoder<'a, A> {
    f: &'a Function,
    /// The module of `f`, if it is one of the math library.
    library: Option<&'static Module>,
    decoded: &'a mut Decoded<A>,
    routine: Routine<A>,
    places: HashMap<Value, Place>,
    locals: HashMap<Value, Local>,
    tables: HashMap<&'a Table, Arc<OnceLock<A>>>,
}

impl<'a, A: Array> Decoder<'a, A> {
    fn function(
        f: &'a Function,
        library: Option<&'static Module>,
        decoded: &'a mut Decoded<A>,
    ) -> Routine<A> {
        let routine = Routine { steps: vec![], registers: vec![], slots: 0, params: vec![], results: vec![] };
        let (places, locals, tables) = Default::default();
        let mut decoder = Self { f, library, decoded, routine, places, locals, tables };
        decoder.place_locals();
        decoder.routine.params = decoder.places(f.params());
        decoder.instructions(f.body, &[]);
        decoder.routine.results = decoder.places(&f[f.body].yields);
        decoder.routine
    }

    fn place_locals(&mut self) {
        let (f, arrays) = (self.f, host_arrays(self.f));
        for inst in f.walk(f.body) {
            let Some(bytes) = local_bytes(f, inst).filter(|_| arrays.contains(&f[inst].results[0])) else {
                continue;
            };
            let local = Local { first: self.routine.registers.len() as u32, bytes: bytes as u32 };
            self.routine.registers.resize(local.registers().end, 0);
            self.locals.insert(f[inst].results[0], local);
        }
    }

    /// Releases each of the region's arrays after its last use, and so the `inherited` ones from outside.
    /// Returns those that it yields.
    fn instructions(&mut self, region: Region, inherited: &[Value]) -> Vec<Value> {
        let (f, last_use) = (self.f, last_uses(self.f, region));
        let insts = &f[region].insts;
        // Only a function that calls nests gains by letting go of its arguments.
        let owns_params = region != f.body || f.contains(region, |op| matches!(op, Op::Call(_)));
        let params =
            f[region].params.iter().filter(|_| owns_params).chain(inherited).map(|&param| (param, 0));
        let results =
            insts.iter().zip(0..).flat_map(|(&inst, at)| f[inst].results.iter().map(move |&v| (v, at)));
        let mut ending = HashMap::<usize, Vec<Value>>::new();
        for (array, defined_at) in params.chain(results).filter(|&(value, _)| f.ty(value).is_array()) {
            ending.entry(last_use.get(&array).copied().unwrap_or(defined_at)).or_default().push(array);
        }
        for (at, &inst) in insts.iter().enumerate() {
            let (made, earlier): (Vec<_>, Vec<_>) =
                ending.remove(&at).into_iter().flatten().partition(|array| f[inst].results.contains(array));
            self.instruction(inst, &earlier).expect("the function is verified, and in core form");
            self.release(&[earlier, made].concat());
        }
        ending.remove(&insts.len()).unwrap_or_default()
    }

    /// Nothing after it uses the arrays that are `ending`.
    fn instruction(&mut self, inst: Inst, ending: &[Value]) -> Option<()> {
        let (f, data) = (self.f, &self.f[inst]);
        let InstData { operands, results, .. } = data;
        match data.op {
            Op::If => self.branch(data, |this, arm| this.region_into(data.regions[arm], results, ending)),
            Op::Call(callee) if self.library.is_none() => {
                let (arguments, results) = (self.places(operands), self.registers(results));
                let last_uses = ending.iter().map(|&array| self.place(array).slot()).collect();
                self.emit(Effect::Call { callee, arguments, results, last_uses });
            }
            Op::Select if f.ty(results[0]).is_array() => {
                self.branch(data, |this, arm| this.assign(results, &operands[1 + arm..]));
            }
            Op::Loop | Op::For => self.repeat(data),
            Op::Table(_) => {}
            Op::Scope => {
                self.region_into(data.regions[0], results, &[]);
                self.emit(Effect::Wait);
            }
            Op::Start(ref callee) => {
                let operands = self.places(operands);
                self.emit(Effect::Start { callee: callee.clone(), operands });
            }
            Op::Host(_) => {
                let (operands, results) = (self.places(operands), self.registers(results));
                self.emit(Effect::Host { call: HostCall::of(f, data)?, operands, results });
            }
            Op::Check(..) => {
                let (holds, values) = (self.register(operands[0]), self.registers(&operands[1..]));
                self.emit(Step::JumpUnless(holds, self.here() + 2));
                self.emit(Step::Jump(self.here() + 2));
                self.emit(Effect::Fail(Site::of(f, inst)?, values));
            }
            Op::Print(_) => {
                let values = self.registers(operands);
                self.emit(Effect::Print(Site::of(f, inst)?, values));
            }
            _ => {
                let step = self
                    .with_local(data)
                    .or_else(|| self.with_arrays(data))
                    .or_else(|| self.arithmetic(data))?;
                self.emit(step);
            }
        }
        Some(())
    }

    fn with_local(&mut self, inst: &InstData) -> Option<Step<A>> {
        let array = *self.locals.get(if inst.op.is_access() {
            &inst.operands[0]
        } else {
            inst.results.first()?
        })?;
        Some(match (&inst.op, &inst.operands[..]) {
            (&Op::Load(ty), &[_, index]) => {
                Step::Get { to: self.register(inst.results[0]), ty, array, index: self.register(index) }
            }
            (Op::Store, &[_, index, value]) => {
                let ty = self.f.scalar(value);
                Step::Put { array, index: self.register(index), value: self.register(value), ty }
            }
            (Op::Alloc(_), _) => Step::Clear(array),
            _ => return None,
        })
    }

    fn with_arrays(&mut self, inst: &InstData) -> Option<Step<A>> {
        Some(match (&inst.op, &inst.operands[..], &inst.results[..]) {
            (&Op::Alloc(element), &[length], &[to]) => {
                Effect::Alloc { to: self.slot(to), element, length: self.register(length) }.into()
            }
            (Op::Len, &[array], &[to]) => Step::Len { to: self.register(to), array: self.slot(array) },
            (&Op::Load(ty), &[array, index], &[to]) => {
                let (to, index) = (self.register(to), self.register(index));
                match self.f.expression(array) {
                    Some((Op::Table(table), _)) => Step::Lookup { to, ty, table: table.clone(), index },
                    _ => Effect::Load { to, ty, array: self.slot(array), index }.into(),
                }
            }
            (Op::Store, &[array, index, value], []) => {
                let (array, index, ty) = (self.slot(array), self.register(index), self.f.scalar(value));
                Effect::Store { array, index, value: self.register(value), ty }.into()
            }
            _ => return None,
        })
    }

    /// The last step of an operation on scalars. One needs others before it.
    fn arithmetic(&mut self, inst: &InstData) -> Option<Step<A>> {
        let (f, operands, results) = (self.f, self.registers(&inst.operands), self.registers(&inst.results));
        let ty = || f.scalar(inst.operands[0]);
        Some(match (&inst.op, &operands[..], &results[..]) {
            (&Op::Unary(op), &[x], &[to]) => Step::Unary { function: eval::unary(op, ty())?, to, x },
            (&Op::Cast(target), &[x], &[to]) => Step::Unary { function: eval::cast(ty(), target)?, to, x },
            (Op::Bitcast(_), &[from], &[to]) => Step::Copy { to, from },
            (&Op::Binary(op), &[a, b], &[to]) => Step::Binary { function: eval::binary(op, ty())?, to, a, b },
            (&Op::Compare(op), &[a, b], &[to]) => {
                Step::Binary { function: eval::compare(op, ty()), to, a, b }
            }
            (Op::Fma, &[a, b, c], &[to]) => {
                Step::Ternary { function: eval::fma(ty())?, to, operands: [a, b, c] }
            }
            (Op::Select, &[condition, a, b], &[to]) => {
                let function = |condition, a, b| if condition != 0 { a } else { b };
                Step::Ternary { function, to, operands: [condition, a, b] }
            }
            (Op::Interior, &[index, start, end], &[to]) => {
                let [a, b] = [(Compare::Ge, start), (Compare::Lt, end)].map(|(op, b)| {
                    let to = self.spare(0);
                    self.emit(Step::Binary { function: eval::compare(op, ty()), to, a: index, b });
                    to
                });
                Step::Binary { function: |a, b| a & b, to, a, b }
            }
            (&Op::Math(function), ..) => {
                let library = trefoil_math::definition(function, ty(), inst.fast);
                self.library_call(library, library.functions.values().next_back()?, operands, results)
            }
            (&Op::Call(callee), ..) => {
                self.library_call(self.library?, &self.library?[callee], operands, results)
            }
            _ => return None,
        })
    }

    fn library_call(
        &mut self,
        library: &'static Module,
        callee: &'static Function,
        arguments: Vec<Register>,
        results: Vec<Register>,
    ) -> Step<A> {
        let key = std::ptr::from_ref(callee);
        if !self.decoded.contains_key(&key) {
            let routine = Decoder::function(callee, Some(library), self.decoded);
            self.decoded.insert(key, Arc::new(routine));
        }
        Step::Library {
            routine: self.decoded[&key].clone(),
            arguments: arguments.into(),
            results: results.into(),
        }
    }

    /// Runs arm 0 if the instruction's first operand holds, else arm 1.
    fn branch(&mut self, inst: &InstData, mut arm: impl FnMut(&mut Self, usize)) {
        let condition = self.register(inst.operands[0]);
        let otherwise = self.emit(Step::JumpUnless(condition, AHEAD));
        arm(self, 0);
        let done = self.emit(Step::Jump(AHEAD));
        self.land(otherwise);
        arm(self, 1);
        self.land(done);
    }

    /// Carried values pass through the results, so one may be the next value of another.
    fn repeat(&mut self, inst: &InstData) {
        let InstData { operands, results, .. } = inst;
        let (f, body) = (self.f, &self.f[inst.regions[0]]);
        let index = (inst.op == Op::For).then(|| body.params[0]);
        self.assign(results, &operands[operands.len() - results.len()..]);
        self.assign(index.as_slice(), operands);

        let (start, mut exits) = (self.here(), Vec::new());
        if let Some(index) = index {
            let function = eval::compare(Compare::Lt, f.scalar(index));
            let (to, a, b) = (self.spare(0), self.register(index), self.register(operands[1]));
            self.emit(Step::Binary { function, to, a, b });
            exits.push(self.emit(Step::JumpUnless(to, AHEAD)));
        }
        self.assign(&body.params[body.params.len() - results.len()..], results);
        self.release(results);
        self.region_into(inst.regions[0], results, &[]);
        let again = self.register(body.yields[0]);
        exits.push(self.emit(Step::JumpUnless(again, AHEAD)));
        if let Some(index) = index {
            let function = eval::binary(Binary::Add, f.scalar(index)).expect("an index is an integer");
            let (index, one) = (self.register(index), self.spare(1));
            self.emit(Step::Binary { function, to: index, a: index, b: one });
        }
        self.emit(Step::Repeat(start));
        exits.into_iter().for_each(|exit| self.land(exit));
    }

    /// Runs a region, and takes the last of its yields as `results`.
    fn region_into(&mut self, region: Region, results: &[Value], inherited: &[Value]) {
        let (yielded_arrays, yields) = (self.instructions(region, inherited), &self.f[region].yields);
        self.assign(results, &yields[yields.len() - results.len()..]);
        self.release(&yielded_arrays);
    }

    /// Copies in pairs. No value is on both sides.
    fn assign(&mut self, to: &[Value], from: &[Value]) {
        for (&to, &from) in to.iter().zip(from) {
            let step = match self.operand(to) {
                Place::Scalar(to, _) => Step::Copy { to, from: self.register(from) },
                Place::Array(to) => Step::Share { to, from: self.slot(from) },
            };
            self.emit(step);
        }
    }

    fn release(&mut self, values: &[Value]) {
        for &value in values {
            if let Place::Array(slot) = self.place(value) {
                self.emit(Step::Release(slot));
            }
        }
    }

    fn place(&mut self, value: Value) -> Place {
        if let Some(&place) = self.places.get(&value) {
            return place;
        }
        let place = match self.f.ty(value) {
            Type::Scalar(ty) => Place::Scalar(self.spare(self.f.constant(value).map_or(0, |c| c.bits())), ty),
            Type::Array(_) => {
                self.routine.slots += 1;
                Place::Array(Slot(self.routine.slots as u32 - 1))
            }
        };
        self.places.insert(value, place);
        place
    }

    /// A value's place, for the next step. A table goes to the device only where it is needed there.
    fn operand(&mut self, value: Value) -> Place {
        let place = self.place(value);
        if let Some((Op::Table(table), _)) = self.f.expression(value) {
            let on_device = self.tables.entry(table).or_default().clone();
            self.emit(Effect::Table { to: place.slot(), table: table.clone(), on_device });
        }
        place
    }

    fn places(&mut self, values: &[Value]) -> Vec<Place> {
        values.iter().map(|&value| self.operand(value)).collect()
    }

    fn slot(&mut self, array: Value) -> Slot {
        self.operand(array).slot()
    }

    fn register(&mut self, scalar: Value) -> Register {
        self.place(scalar).register()
    }

    fn registers(&mut self, scalars: &[Value]) -> Vec<Register> {
        scalars.iter().map(|&scalar| self.register(scalar)).collect()
    }

    /// A new register, which starts with these bits.
    fn spare(&mut self, bits: u64) -> Register {
        self.routine.registers.push(bits);
        Register(self.routine.registers.len() as u32 - 1)
    }

    fn here(&self) -> usize {
        self.routine.steps.len()
    }

    /// Returns the step's position.
    fn emit(&mut self, step: impl Into<Step<A>>) -> usize {
        self.routine.steps.push(step.into());
        self.here() - 1
    }

    /// Makes the jump at this position lead to the next step.
    fn land(&mut self, jump: usize) {
        let here = self.here();
        if let Step::Jump(target) | Step::JumpUnless(_, target) = &mut self.routine.steps[jump] {
            *target = here;
        }
    }
}

impl<A> From<Effect<A>> for Step<A> {
    fn from(effect: Effect<A>) -> Self {
        Self::Effect(Box::new(effect))
    }
}
