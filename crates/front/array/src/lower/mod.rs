//! Writes a plan as a function of the IR.

mod combine;
mod elementwise;
mod indices;
mod nests;

use crate::{
    graph::Op,
    outline::{Inquiry, Outline, Quantity},
    plan::{Extent, Index, Place, Plan, Scope, Size, plan},
};
use indexmap::IndexMap;
use std::{collections::HashMap, hash::Hash, sync::Arc};
use trefoil_ir::{Binary, Builder, Constant, Function, Loc, Region, Scalar, Source, Type, Value};

/// The file in a program's locations. Its lines are the steps.
const FILE: &str = "<expression>";

/// What a program takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Parameter {
    /// The elements that this step loads.
    Data(usize),
    /// Where the `n`th output goes.
    Output(usize),
    Quantity(Quantity, Scalar),
}

pub fn lower(outline: &Outline, inquiry: &mut Inquiry) -> (Function, Vec<Parameter>) {
    let source = Arc::new(Source { name: FILE.into(), first_line: 1, text: String::new() });
    let last = outline.steps.len() as u32;
    let mut lowering = Lowering {
        outline,
        plan: plan(outline, inquiry),
        inquiry,
        b: Builder::new("expression", Loc::new(&source, last, 0)),
        parameters: IndexMap::new(),
        arrays: HashMap::new(),
        elements: HashMap::new(),
        counters: HashMap::new(),
        indices: Known(HashMap::new()),
        extents: Known(HashMap::new()),
    };
    lowering.levels();
    (lowering.b.finish(&[]), lowering.parameters.into_keys().collect())
}

/// The step that a location in a program stands for.
pub fn step_at(loc: &Loc) -> Option<usize> {
    (loc.line as usize).checked_sub(1).filter(|_| loc.file() == FILE)
}

struct Lowering<'a, 'b> {
    outline: &'a Outline,
    inquiry: &'a mut Inquiry<'b>,
    plan: Plan,
    b: Builder,
    parameters: IndexMap<Parameter, Value>,
    /// Where each stored step lies.
    arrays: HashMap<usize, Value>,
    /// What has been computed. Each scope is written once, so nothing here goes stale.
    elements: HashMap<(usize, Place), Value>,
    counters: HashMap<(Scope, usize), Value>,
    indices: Known<Index>,
    extents: Known<Extent>,
}

/// Values that serve in the region that computed them, and in those within it.
struct Known<K>(HashMap<(Region, K), Value>);

impl<K: Copy + Eq + Hash> Known<K> {
    fn get(&self, b: &Builder, key: K) -> Option<Value> {
        b.open_regions().iter().find_map(|&region| self.0.get(&(region, key)).copied())
    }

    fn insert(&mut self, b: &Builder, key: K, value: Value) -> Value {
        self.0.insert((*b.open_regions().last().expect("the body is open"), key), value);
        value
    }
}

impl Lowering<'_, '_> {
    /// A step's element. The place's scope is the open region, unless the step has rank 0.
    fn element(&mut self, step: usize, place: &Place) -> Value {
        let home = self.plan.homes[step].clone();
        let place = home.as_ref().filter(|home| home.indices.is_empty()).unwrap_or(place);
        if let Some(&known) = self.elements.get(&(step, place.clone())) {
            return known;
        }
        let value = self.as_step(step, |this| match &home {
            Some(home) if home != place => this.load(this.arrays[&step], step, place),
            _ => this.compute(step, place),
        });
        self.elements.insert((step, place.clone()), value);
        value
    }

    fn compute(&mut self, at: usize, place: &Place) -> Value {
        let step = &self.outline.steps[at];
        match step.op {
            Op::Load => {
                let data = self.parameter(Parameter::Data(at), Type::Array(step.ty));
                self.load(data, at, place)
            }
            Op::Scalar => self.argument(Quantity::Number(at, 0), step.ty),
            Op::Range => self.index(place.indices[0]),
            Op::Apply(function) => {
                let operands: Vec<Value> =
                    (0..step.inputs.len()).map(|nth| self.operand(at, place, nth)).collect();
                elementwise::apply(&mut self.b, function, &operands)
            }
            Op::Cast => {
                let operand = self.operand(at, place, 0);
                elementwise::cast(&mut self.b, step.ty, operand)
            }
            Op::Power => {
                let (base, exponent) = (self.operand(at, place, 0), self.number(at, 0));
                elementwise::power(&mut self.b, base, exponent)
            }
            Op::Move(axis, _) | Op::Concat(axis) if step.inputs.len() == 2 => {
                let is_first = self.is_in_first_input(at, axis, place);
                let arms = [0, 1].map(|nth| {
                    self.b.begin(&[]);
                    let value = self.operand(at, place, nth);
                    self.b.end(&[value])
                });
                self.b.push(trefoil_ir::Op::If, &[is_first], &arms)[0]
            }
            Op::Axes(_) | Op::Reshape(_) | Op::Move(..) | Op::Concat(_) => self.operand(at, place, 0),
            Op::Gather(axis) => {
                // A position is checked even if the element does not depend on it.
                let position = self.operand_place(at, place, 0).indices[axis];
                self.index(position);
                self.operand(at, place, 0)
            }
            Op::Reduce(..) => {
                self.reductions(self.operand_place(at, place, 0).scope);
                self.elements[&(at, place.clone())]
            }
            Op::Scan(..) => unreachable!("a scan has loops of its own"),
        }
    }

    fn operand(&mut self, step: usize, place: &Place, nth: usize) -> Value {
        self.element(self.outline.steps[step].inputs[nth], &self.operand_place(step, place, nth))
    }

    fn operand_place(&self, step: usize, place: &Place, nth: usize) -> Place {
        self.plan.operands[&(step, place.clone())][nth].clone()
    }

    /// Gives new instructions the step's location.
    fn as_step<T>(&mut self, step: usize, write: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.b.loc.line, step as u32 + 1);
        let written = write(self);
        self.b.loc.line = outer;
        written
    }

    fn load(&mut self, array: Value, step: usize, place: &Place) -> Value {
        let position = self.position(step, place);
        self.b.load(self.outline.steps[step].ty, array, position)
    }

    fn extent(&mut self, extent: Extent) -> Value {
        if let Some(known) = self.extents.get(&self.b, extent) {
            return known;
        }
        let value = match self.plan.extents.size(self.outline, self.inquiry, extent) {
            Size::Constant(value) => self.b.literal(value),
            Size::Given(quantity) => self.argument(quantity, Scalar::U64),
            Size::Padded(inner, step) => {
                let parts = [self.extent(inner), self.number(step, 0), self.number(step, 2)];
                parts.into_iter().reduce(|a, b| self.b.binary(Binary::Add, a, b)).expect("there are three")
            }
            Size::Cropped(outer, less) => {
                let outer = self.extent(outer);
                self.b.binary_int(Binary::Sub, outer, less.into())
            }
        };
        self.extents.insert(&self.b, extent, value)
    }

    /// One of a step's numbers.
    fn number(&mut self, step: usize, nth: usize) -> Value {
        let quantity = Quantity::Number(step, nth);
        match self.inquiry.constant(quantity) {
            Some(value) => self.b.literal(Constant::from(value)),
            None => self.argument(quantity, Scalar::U64),
        }
    }

    fn argument(&mut self, quantity: Quantity, ty: Scalar) -> Value {
        self.parameter(Parameter::Quantity(quantity, ty), ty.into())
    }

    fn parameter(&mut self, parameter: Parameter, ty: Type) -> Value {
        *self.parameters.entry(parameter).or_insert_with(|| {
            let value = self.b.param(ty, matches!(parameter, Parameter::Output(_)));
            let name = match parameter {
                Parameter::Data(step) => format!("input{}", step + 1),
                Parameter::Output(nth) => format!("result{}", nth + 1),
                Parameter::Quantity(Quantity::Extent(step, axis), _) => format!("extent{}.{axis}", step + 1),
                Parameter::Quantity(Quantity::Number(step, nth), _) => format!("number{}.{nth}", step + 1),
            };
            self.b.set_name(value, name);
            value
        })
    }
}
