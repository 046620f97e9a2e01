//! Modules and functions: arenas of instructions, regions and values.

use crate::{Constant, Loc, Op, Reducer, Scalar, Type};
use cranelift_entity::{PrimaryMap, entity_impl};
use smallvec::SmallVec;
use std::{ops::Index, sync::Arc};

macro_rules! handles {
    ($($(#[$doc:meta])* $name:ident $prefix:literal;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name(u32);
        entity_impl!($name, $prefix);
    )*};
}

handles! {
    /// A function of a module.
    FuncId "fn";
    /// An instruction of a function.
    Inst "inst";
    /// A region of a function.
    Region "region";
    /// A value of a function. Apart from constants, each is numbered after all that it is computed from.
    Value "v";
    /// A mutable variable of the source form.
    Variable "var";
    /// The name of a block of the source form.
    Label "label";
}

/// A short list of values.
pub type Values = SmallVec<[Value; 4]>;

/// Functions that may call each other.
#[derive(Clone, Debug, Default, Hash)]
pub struct Module {
    /// Callees stand before their callers, so nothing recurses.
    pub functions: PrimaryMap<FuncId, Function>,
}

impl Module {
    /// The function with this name.
    pub fn find(&self, name: &str) -> Option<FuncId> {
        self.functions.iter().find(|(_, function)| function.name == name).map(|(id, _)| id)
    }
}

impl Index<FuncId> for Module {
    type Output = Function;

    fn index(&self, id: FuncId) -> &Function {
        &self.functions[id]
    }
}

/// A function, made by a [`Builder`](crate::Builder). Passes make new ones instead of editing.
#[derive(Clone, Debug, Hash)]
pub struct Function {
    /// The name, which may be any text.
    pub name: String,
    /// Where it is defined.
    pub loc: Loc,
    /// For each parameter, whether it is an array that may be written. When a call from the host
    /// starts, such an array overlaps no other.
    pub mutable: Vec<bool>,
    /// Rarely reached, and so called instead of inlined. It takes and returns scalars, and has no
    /// effect: no check, print, parallel loop or allocation.
    pub cold: bool,
    /// Whether array parameters may overlap after all. Only the split makes such functions.
    pub overlapping: bool,
    /// Its parameters are the function's, and it yields the results.
    pub body: Region,
    pub(crate) insts: PrimaryMap<Inst, InstData>,
    pub(crate) regions: PrimaryMap<Region, RegionData>,
    pub(crate) values: PrimaryMap<Value, ValueData>,
    pub(crate) variables: PrimaryMap<Variable, VariableData>,
    pub(crate) labels: u32,
}

/// An instruction.
#[derive(Clone, Debug, Hash)]
pub struct InstData {
    /// What it does.
    pub op: Op,
    /// The values that it uses.
    pub operands: Values,
    /// The regions that it runs.
    pub regions: SmallVec<[Region; 2]>,
    /// The values that it defines.
    pub results: Values,
    /// Whether the rules of `math=fast` apply to it.
    pub fast: bool,
    /// The source that it came from.
    pub loc: Loc,
    /// The region that it stands in.
    pub parent: Region,
}

/// A sequence of instructions, which may use the values defined before it in enclosing regions.
#[derive(Clone, Debug, Default, Hash)]
pub struct RegionData {
    /// The values that the owner supplies.
    pub params: Values,
    /// The instructions, in order.
    pub insts: Vec<Inst>,
    /// The values that go back to the owner.
    pub yields: Values,
    /// The instruction that runs it. A function's body has none.
    pub owner: Option<Inst>,
}

/// A value.
#[derive(Clone, Debug, Hash)]
pub struct ValueData {
    /// Its type.
    pub ty: Type,
    /// Where it comes from.
    pub definition: Definition,
    /// What the user calls it. Names need not be unique.
    pub name: Option<Arc<str>>,
}

/// Where a value comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Definition {
    /// A constant, usable anywhere. Equal constants are one value.
    Constant(Constant),
    /// A region's parameter at this position.
    Param(Region, usize),
    /// An instruction's result at this position.
    Result(Inst, usize),
}

/// A variable of the source form.
#[derive(Clone, Debug, Hash)]
pub struct VariableData {
    /// The type of its values.
    pub ty: Type,
    /// What the user calls it, such as `sum` or `best.index`.
    pub name: Arc<str>,
}

impl Function {
    /// The parameters.
    pub fn params(&self) -> &[Value] {
        &self[self.body].params
    }

    /// The types of the results.
    pub fn result_types(&self) -> Vec<Type> {
        self.types(&self[self.body].yields)
    }

    /// A value's type.
    pub fn ty(&self, value: Value) -> Type {
        self[value].ty
    }

    /// The types of several values.
    pub fn types(&self, values: &[Value]) -> Vec<Type> {
        values.iter().map(|&value| self.ty(value)).collect()
    }

    /// A scalar's type, or an array's element type.
    pub fn scalar(&self, value: Value) -> Scalar {
        self.ty(value).scalar()
    }

    /// The constant that a value is, if it is one.
    pub fn constant(&self, value: Value) -> Option<Constant> {
        match self[value].definition {
            Definition::Constant(constant) => Some(constant),
            _ => None,
        }
    }

    /// The number that a value is, if it is a constant integer or `bool`.
    pub fn int_constant(&self, value: Value) -> Option<i128> {
        self.constant(value).filter(|constant| !constant.ty().is_float()).map(Constant::as_int)
    }

    /// The instruction that a value is a result of.
    pub fn producer(&self, value: Value) -> Option<&InstData> {
        match self[value].definition {
            Definition::Result(inst, _) => Some(&self[inst]),
            _ => None,
        }
    }

    /// The operation and operands that a value is a result of, for matching patterns.
    pub fn expression(&self, value: Value) -> Option<(&Op, &[Value])> {
        self.producer(value).map(|inst| (&inst.op, &inst.operands[..]))
    }

    /// The type of the element that a `Load`, `Store` or `Accumulate` touches.
    pub fn accessed_type(&self, access: &InstData) -> Scalar {
        if let Op::Load(ty) = access.op { ty } else { self.scalar(access.operands[2]) }
    }

    /// Whether an instruction is a `For` that never stops early.
    pub fn runs_every_trip(&self, inst: &InstData) -> bool {
        inst.op == Op::For && self.int_constant(self[inst.regions[0]].yields[0]) == Some(1)
    }

    /// Whether an instruction is a `Parallel` with a reduction whose order of terms matters.
    pub fn has_rounding_reduction(&self, inst: &InstData) -> bool {
        let Op::Parallel(reducers) = &inst.op else { return false };
        Reducer::positions(reducers).any(|(reducer, at)| reducer.rounds(self.scalar(inst.results[at.start])))
    }

    /// The region that a value is defined in. For a constant that is the body.
    pub fn region_of(&self, value: Value) -> Region {
        match self[value].definition {
            Definition::Constant(_) => self.body,
            Definition::Param(region, _) => region,
            Definition::Result(inst, _) => self[inst].parent,
        }
    }

    /// The region and those around it, from the inside out. All must be finished.
    pub fn ancestors(&self, region: Region) -> impl Iterator<Item = Region> {
        std::iter::successors(Some(region), |&region| self[region].owner.map(|owner| self[owner].parent))
    }

    /// Whether a value is defined in this region, at any depth.
    pub fn is_defined_in(&self, value: Value, region: Region) -> bool {
        self.ancestors(self.region_of(value)).any(|ancestor| ancestor == region)
    }

    /// The instructions in a region, at any depth, each before those in its own regions.
    pub fn walk(&self, region: Region) -> impl Iterator<Item = Inst> {
        let mut stack = vec![self[region].insts.iter()];
        std::iter::from_fn(move || {
            loop {
                if let Some(&inst) = stack.last_mut()?.next() {
                    stack.extend(self[inst].regions.iter().rev().map(|&region| self[region].insts.iter()));
                    return Some(inst);
                }
                stack.pop();
            }
        })
    }

    /// Whether any operation in a region, at any depth, passes the test.
    pub fn contains(&self, region: Region, test: impl Fn(&Op) -> bool) -> bool {
        self.walk(region).any(|inst| test(&self[inst].op))
    }

    /// Every use of a value in a region, at any depth, as an operand or a yield.
    pub fn uses(&self, region: Region) -> impl Iterator<Item = Value> {
        let of_inst = |inst: Inst| {
            let yields = self[inst].regions.iter().flat_map(|&region| &self[region].yields);
            self[inst].operands.iter().chain(yields)
        };
        self.walk(region).flat_map(of_inst).chain(&self[region].yields).copied()
    }

    /// Puts every instruction under the rules of `math=fast`.
    pub fn make_fast(&mut self) {
        self.insts.values_mut().for_each(|inst| inst.fast = true);
    }

    /// The number of instructions made.
    pub fn inst_count(&self) -> usize {
        self.insts.len()
    }

    /// The number of values made. Their indices lie below it.
    pub fn value_count(&self) -> usize {
        self.values.len()
    }
}

macro_rules! index_arenas {
    ($($handle:ty => $arena:ident: $data:ty;)*) => {$(
        impl Index<$handle> for Function {
            type Output = $data;

            fn index(&self, handle: $handle) -> &$data {
                &self.$arena[handle]
            }
        }
    )*};
}

index_arenas! {
    Inst => insts: InstData;
    Region => regions: RegionData;
    Value => values: ValueData;
    Variable => variables: VariableData;
}
