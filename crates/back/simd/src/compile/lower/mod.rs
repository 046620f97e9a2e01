//! From the IR to steps.
//!
//! Sequential code is the sequencer's. A parallel loop runs a *gang* of iterations at a time, one in each element, and there
//! the lanes analysis says what the sequencer can still do alone. All elements compute; a mask only holds back their effects.

mod access;
mod arrays;
mod branch;
mod gang;
mod messages;
mod repeat;

use super::{
    Target,
    code::{Code, LANE, ONE, ZERO},
    integers::Number,
    step::Area,
};
use crate::{
    Assembly,
    assembly::Parameter,
    isa::{Label, Opcode, Operand},
};
use foldhash::HashSet;
use gang::Gang;
use trefoil_ir::{Binary, Compare, Error, Function, Inst, InstData, Op, Region, Result, Scalar, Value};
use trefoil_passes::analysis::{Ranges, Roots, Shape};

/// The most steps. Soft float makes hundreds of one operation.
const MAX_STEPS: usize = 1 << 22;

/// What a value of the IR has become.
#[derive(Clone, Copy)]
struct Forms {
    /// With each element's own.
    all: Number,
    /// The first element's, in scalars. It means nothing for a varying value.
    first: Number,
}

impl From<Number> for Forms {
    fn from(number: Number) -> Self {
        Self { all: number, first: number }
    }
}

struct Lowering<'a> {
    f: &'a Function,
    target: &'a Target<'a>,
    ranges: Ranges,
    roots: Roots,
    code: Code,
    values: Vec<Option<Forms>>,
    gang: Gang,
    /// The instructions that were lowered ahead of their loop.
    hoisted: HashSet<Inst>,
    arrays: arrays::Arrays,
    messages: messages::Messages,
    rows: gang::Rows,
}

/// Also gives how many words of the elements' private memory it uses.
pub fn lower(f: &Function, target: &Target) -> Result<(Code, u32)> {
    let elements = Some(target.config.elements);
    let assembly = Assembly { name: f.name.clone(), loc: f.loc.clone(), elements, ..Assembly::default() };
    let (mut code, roots) = (Code::new(assembly, target.config.has_floats), Roots::new(f));
    code.choose_routines(f);
    let names = f.params().iter().map(|&param| f[param].name.as_deref().unwrap_or("parameter"));
    let slots = Vec::from_iter(names.map(|name| code.label(name)));
    let (messages, rows) = (messages::Messages::new(f, &mut code)?, gang::Rows::new(&mut code));
    let mut lowering = Lowering {
        f,
        target,
        ranges: Ranges::new(f),
        arrays: arrays::Arrays::new(f, &roots, messages.record_words),
        roots,
        code,
        values: vec![None; f.value_count()],
        gang: Gang::sequencer(),
        hoisted: HashSet::default(),
        messages,
        rows,
    };
    lowering.function(&slots);
    if lowering.code.steps.len() > MAX_STEPS {
        let message = format!("`{}` takes more than the limit of {MAX_STEPS} instructions on `simd`", f.name);
        return Err(Error::unsupported(
            &f.loc,
            message,
            "use loops in place of copies, or `f32` with `floats=hard`",
        ));
    }
    Ok((lowering.code, lowering.arrays.private_words))
}

impl Lowering<'_> {
    fn function(&mut self, slots: &[Label]) {
        let f = self.f;
        for ((&param, &is_mutable), &label) in f.params().iter().zip(&f.mutable).zip(slots) {
            self.code.assembly.parameters.push(Parameter { label, ty: f.ty(param), is_mutable });
            let is_short = !self.target.is_general && !f.ty(param).is_array() && f.scalar(param).is_int();
            let number = self.load_at(self.held_as(param), label.into(), Area::Slots);
            self.bind(param, if is_short { Number { high: ZERO, ..number } } else { number });
        }
        self.region(f.body);
        for &result in &f[f.body].yields {
            let label = self.code.label("result");
            self.code.assembly.results.push((label, f.scalar(result)));
            self.store_at(label.into(), self.all(result), Area::Slots);
        }
        self.code.effect(Opcode::Halt, [ZERO; 3], Area::Nowhere);
        self.write_report();
        self.rows.define(&mut self.code);
    }

    fn region(&mut self, region: Region) {
        for &inst in &self.f[region].insts {
            if self.code.steps.len() > MAX_STEPS {
                self.f[inst]
                    .results
                    .iter()
                    .for_each(|&result| self.bind(result, Number::word(self.held_as(result), ZERO)));
            } else if !self.hoisted.contains(&inst) {
                self.inst(inst);
            }
        }
    }

    fn inst(&mut self, inst: Inst) {
        let data = &self.f[inst];
        match &data.op {
            Op::If => self.branch(inst),
            Op::Loop | Op::For => self.sequential_loop(inst),
            Op::Parallel(reducers) => self.parallel_loop(data, reducers),
            Op::Interior => self.interior(data),
            Op::Alloc(_) => self.allocate(inst),
            Op::Table(table) => self.table(data.results[0], table),
            Op::Load(_) => self.load(data),
            Op::Store => self.store(data),
            &Op::Accumulate(op) => self.accumulate(op, data),
            Op::Check(..) => self.check(inst),
            Op::Print(_) => self.print(inst),
            Op::Host(_) => self.call_host(data),
            _ => self.compute(data),
        }
    }

    /// Both forms of a linear value are computed, and the one that nothing uses is removed later.
    fn compute(&mut self, inst: &InstData) {
        let result = inst.results[0];
        let in_form = |this: &mut Self, form: fn(&Self, Value) -> Number| {
            let operands: smallvec::SmallVec<[Number; 3]> =
                inst.operands.iter().map(|&operand| form(this, operand)).collect();
            match inst.op {
                Op::Len => Number::word(Scalar::U64, operands[0].high),
                _ if this.f.ty(result).is_array() => this.code.compute(&inst.op, &operands),
                _ => this.code.compute(&inst.op, &operands).within(|| this.ranges.of(this.f, result)),
            }
        };
        let forms = match self.shape(result) {
            Shape::Uniform => in_form(self, Self::first).into(),
            Shape::Varying => in_form(self, Self::all).into(),
            Shape::Linear(_) => Forms { all: in_form(self, Self::all), first: in_form(self, Self::first) },
        };
        self.bind(result, forms);
    }

    /// It holds for a whole gang, or for none of it.
    fn interior(&mut self, inst: &InstData) {
        let [index, start, end] = [0, 1, 2].map(|at| self.all(inst.operands[at]));
        let (has_begun, has_not_ended) =
            (self.code.compare(Compare::Ge, index, start), self.code.compare(Compare::Lt, index, end));
        let mut is_inside = self.code.both(has_begun, has_not_ended);
        if is_inside.is_vector() {
            let outside = self.code.op(Opcode::AndNot, self.gang.mask, is_inside);
            let has_outsider = self.code.any(outside);
            is_inside = self.code.op(Opcode::Xor, has_outsider, ONE);
        }
        self.bind(inst.results[0], Number::truth(is_inside));
    }

    fn shape(&self, value: Value) -> Shape {
        self.gang.shapes.shape(value)
    }

    /// The type of a value's [`Number`].
    fn held_as(&self, value: Value) -> Scalar {
        if self.f.ty(value).is_array() { Scalar::U64 } else { self.f.scalar(value) }
    }

    fn bind(&mut self, value: Value, forms: impl Into<Forms>) {
        self.values[value.as_u32() as usize] = Some(forms.into());
    }

    fn forms(&self, value: Value) -> Forms {
        let bound = || self.values[value.as_u32() as usize].expect("a value is lowered before its uses");
        self.f.constant(value).map_or_else(bound, |constant| Number::from(constant).into())
    }

    fn all(&self, value: Value) -> Number {
        self.forms(value).all
    }

    fn first(&self, value: Value) -> Number {
        self.forms(value).first
    }

    /// A variable for a value that several flow into. It is a vector only if that varies.
    fn variable_for(&mut self, value: Value) -> Number {
        self.code.variable(self.held_as(value), self.shape(value) == Shape::Varying, true)
    }

    /// The registers of variables, each with its word of the values.
    fn flows(
        variables: &[Number],
        values: impl IntoIterator<Item = Forms>,
    ) -> Vec<(crate::isa::Reg, Operand)> {
        let flow = |(variable, forms): (&Number, Forms)| {
            variable.taking(if variable.is_vector() { forms.all } else { forms.first })
        };
        variables.iter().zip(values).flat_map(flow).collect()
    }

    fn all_forms(&self, values: &[Value]) -> Vec<Forms> {
        values.iter().map(|&value| self.forms(value)).collect()
    }

    /// What the variable that was made for a value stands for.
    fn read(&mut self, variable: Number, value: Value) -> Forms {
        let Shape::Linear(stride) = self.shape(value) else { return variable.into() };
        let lane = self.code.cast(variable.ty, Number::word(Scalar::U32, LANE));
        let offset = self.code.binary(Binary::Mul, lane, Number::int(variable.ty, stride.into()));
        Forms { all: self.code.binary(Binary::Add, variable, offset), first: variable }
    }

    /// For code that may be skipped or repeated.
    fn scoped<T>(&mut self, lower: impl FnOnce(&mut Self) -> T) -> T {
        let (scope, gang) = (self.code.open_scope(), self.gang.clone());
        let lowered = lower(self);
        self.code.close_scope(scope);
        self.gang = gang;
        lowered
    }

    /// Runs what `lower` makes only if a scalar holds.
    fn when(&mut self, condition: Operand, lower: impl FnOnce(&mut Self)) {
        let after = self.code.label("after");
        self.code.jump_when(condition, false, after);
        self.scoped(lower);
        self.code.place(after);
    }

    /// Runs it for 0, `step`, and so on below `end`, which is above 0.
    fn count_up(&mut self, end: u32, step: u32, lower: impl FnOnce(&mut Self, Operand)) {
        let (counter, head) = (self.code.copy(ZERO, false), self.code.label("count"));
        self.code.place(head);
        self.scoped(|this| {
            lower(this, counter.into());
            let next = this.code.op(Opcode::Add, counter.into(), step);
            let again = this.code.op(Opcode::LtU, next, end);
            this.code.assign_and_repeat(vec![(counter, next)], again, head);
        });
    }
}
