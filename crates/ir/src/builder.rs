//! Makes a function, one instruction after another.

use crate::{
    Binary, ChannelOp, Compare, Constant, Definition, FaultKind, FuncId, Function, InstData, Label, Loc,
    Message, Op, Reducer, Region, RegionData, Scalar, Template, Type, Unary, Value, ValueData, Values,
    Variable, VariableData,
};
use cranelift_entity::PrimaryMap;
use std::{collections::HashMap, ops::Deref, sync::Arc};

/// Appends instructions to the innermost open region. It neither checks nor simplifies them.
///
/// It dereferences to the function so far, for the types and definitions of values.
pub struct Builder {
    /// The place given to new instructions.
    pub loc: Loc,
    /// Whether new instructions are `fast`.
    pub fast: bool,
    function: Function,
    open: Vec<Region>,
    constants: HashMap<Constant, Value>,
}

impl Builder {
    /// Starts a function without parameters.
    pub fn new(name: impl Into<String>, loc: Loc) -> Self {
        let mut regions = PrimaryMap::new();
        let body = regions.push(RegionData::default());
        let function = Function {
            name: name.into(),
            loc: loc.clone(),
            mutable: Vec::new(),
            cold: false,
            overlapping: false,
            body,
            insts: PrimaryMap::new(),
            regions,
            values: PrimaryMap::new(),
            variables: PrimaryMap::new(),
            labels: 0,
        };
        Self { loc, fast: false, function, open: vec![body], constants: HashMap::new() }
    }

    /// Adds a parameter to the function. `mutable` is for arrays that it may write.
    pub fn param(&mut self, ty: impl Into<Type>, mutable: bool) -> Value {
        self.function.mutable.push(mutable);
        self.region_param(self.function.body, ty.into())
    }

    /// Ends the function, which returns `results`.
    pub fn finish(mut self, results: &[Value]) -> Function {
        self.end(results);
        assert!(self.open.is_empty(), "a region is still open");
        self.function
    }

    /// Opens a region inside the current one, and returns its parameters.
    pub fn begin(&mut self, params: &[Type]) -> Values {
        let region = self.function.regions.push(RegionData::default());
        self.open.push(region);
        params.iter().map(|&ty| self.region_param(region, ty)).collect()
    }

    /// Closes the current region. It has no effect until an instruction takes it.
    pub fn end(&mut self, yields: &[Value]) -> Region {
        let region = self.open.pop().expect("a region is open");
        self.function.regions[region].yields = yields.into();
        region
    }

    /// Opens a closed region again, to append to it before an instruction takes it.
    pub fn reopen(&mut self, region: Region) {
        debug_assert!(self[region].owner.is_none());
        self.open.push(region);
    }

    /// The open regions, from the function's body inwards.
    pub fn open_regions(&self) -> &[Region] {
        &self.open
    }

    /// Adds a parameter to a region that no instruction has taken yet.
    pub fn region_param(&mut self, region: Region, ty: Type) -> Value {
        let value = self.value(ty, Definition::Param(region, self[region].params.len()));
        self.function.regions[region].params.push(value);
        value
    }

    /// Appends any instruction but a call, and returns its results.
    pub fn push(&mut self, op: Op, operands: &[Value], regions: &[Region]) -> Values {
        let types = self.infer_results(&op, operands, regions);
        self.push_typed(op, operands, regions, &types)
    }

    /// Appends an instruction with results of the given types.
    pub fn push_typed(&mut self, op: Op, operands: &[Value], regions: &[Region], types: &[Type]) -> Values {
        let parent = *self.open.last().expect("a region is open");
        let inst = self.function.insts.next_key();
        let results: Values =
            types.iter().enumerate().map(|(at, &ty)| self.value(ty, Definition::Result(inst, at))).collect();
        for &region in regions {
            self.function.regions[region].owner = Some(inst);
        }
        self.function.insts.push(InstData {
            op,
            operands: operands.into(),
            regions: regions.into(),
            results: results.clone(),
            fast: self.fast,
            loc: self.loc.clone(),
            parent,
        });
        self.function.regions[parent].insts.push(inst);
        results
    }

    /// Appends an instruction that has one result and no region.
    pub fn op(&mut self, op: Op, operands: &[Value]) -> Value {
        self.push(op, operands, &[])[0]
    }

    /// Runs `build` with the open region at `depth` as the current one, so that its instructions
    /// stand before whatever will take the regions further in.
    pub fn at_depth<T>(&mut self, depth: usize, build: impl FnOnce(&mut Self) -> T) -> T {
        let inner = self.open.split_off(depth + 1);
        let built = build(self);
        self.open.extend(inner);
        built
    }

    /// Names a value, unless it is a constant or has a name.
    pub fn set_name(&mut self, value: Value, name: impl Into<Arc<str>>) {
        if self.function.constant(value).is_none() {
            self.function.values[value].name.get_or_insert_with(|| name.into());
        }
    }

    fn value(&mut self, ty: Type, definition: Definition) -> Value {
        self.function.values.push(ValueData { ty, definition, name: None })
    }

    fn infer_results(
        &self,
        op: &Op,
        operands: &[Value],
        regions: &[Region],
    ) -> smallvec::SmallVec<[Type; 4]> {
        let one = |ty: Type| smallvec::smallvec![ty];
        let like = |values: &[Value]| values.iter().map(|&value| self.ty(value)).collect();
        match op {
            Op::Unary(_) | Op::Binary(_) | Op::Fma | Op::Math(_) => like(&operands[..1]),
            Op::Select => like(&operands[1..2]),
            Op::Compare(_) | Op::Interior => one(Scalar::Bool.into()),
            Op::Cast(ty) | Op::Bitcast(ty) | Op::Load(ty) => one((*ty).into()),
            Op::Alloc(element) => one(Type::Array(*element)),
            Op::Table(table) => one(Type::Array(table.element)),
            Op::Len => one(Scalar::U64.into()),
            Op::Get(variable) => one(self[*variable].ty),
            Op::If | Op::Scope => like(&self[regions[0]].yields),
            Op::Loop => like(operands),
            Op::For | Op::Parallel(_) => like(&operands[2..]),
            Op::Store | Op::Accumulate(_) | Op::Check(..) | Op::Print(_) | Op::Launch(_) => like(&[]),
            Op::Declare(_) | Op::Set(_) | Op::Block(_) | Op::Exit(_) => like(&[]),
            Op::Thread(op) => op.results(self, operands),
            Op::Spawn(_) | Op::Channel(ChannelOp::Close(_)) => like(&[]),
            Op::Start(callee) | Op::Host(callee) => callee.results.iter().map(|&ty| ty.into()).collect(),
            Op::Channel(ChannelOp::Make | ChannelOp::Given) => one(Scalar::U32.into()),
            Op::Channel(ChannelOp::Send) => one(Scalar::Bool.into()),
            Op::Channel(ChannelOp::Receive(item)) => {
                [Scalar::Bool].iter().chain(item).map(|&ty| ty.into()).collect()
            }
            Op::Call(_) => panic!("a call's results are the callee's: use `Builder::call`"),
        }
    }
}

/// Shorthands for the operations. [`Op`] says what each means.
#[allow(missing_docs)]
impl Builder {
    pub fn literal(&mut self, constant: impl Into<Constant>) -> Value {
        let constant = constant.into();
        let Self { constants, function, .. } = self;
        *constants.entry(constant).or_insert_with(|| {
            let definition = Definition::Constant(constant);
            function.values.push(ValueData { ty: constant.ty().into(), definition, name: None })
        })
    }

    pub fn int(&mut self, ty: Scalar, value: i128) -> Value {
        self.literal(Constant::int(ty, value))
    }

    /// The [identity](Binary::identity) of an operation that has one.
    pub fn identity(&mut self, op: Binary, ty: Scalar) -> Value {
        self.literal(op.identity(ty).expect("the operation can reduce"))
    }

    pub fn unary(&mut self, op: Unary, x: Value) -> Value {
        self.op(Op::Unary(op), &[x])
    }

    pub fn binary(&mut self, op: Binary, a: Value, b: Value) -> Value {
        self.op(Op::Binary(op), &[a, b])
    }

    /// With a constant of `a`'s type as the second operand.
    pub fn binary_int(&mut self, op: Binary, a: Value, b: i128) -> Value {
        let b = self.int(self.scalar(a), b);
        self.binary(op, a, b)
    }

    pub fn compare(&mut self, op: Compare, a: Value, b: Value) -> Value {
        self.op(Op::Compare(op), &[a, b])
    }

    /// With a constant of `a`'s type as the second operand.
    pub fn compare_int(&mut self, op: Compare, a: Value, b: i128) -> Value {
        let b = self.int(self.scalar(a), b);
        self.compare(op, a, b)
    }

    pub fn select(&mut self, condition: Value, a: Value, b: Value) -> Value {
        self.op(Op::Select, &[condition, a, b])
    }

    /// Gives `x` itself if it has the type already.
    pub fn cast(&mut self, ty: Scalar, x: Value) -> Value {
        if self.scalar(x) == ty { x } else { self.op(Op::Cast(ty), &[x]) }
    }

    /// The unsigned quotient, rounded up.
    pub fn divide_up(&mut self, a: Value, b: Value) -> Value {
        let [quotient, remainder] = [Binary::Div, Binary::Rem].map(|op| self.binary(op, a, b));
        let is_inexact = self.compare_int(Compare::Ne, remainder, 0);
        let extra = self.cast(self.scalar(a), is_inexact);
        self.binary(Binary::Add, quotient, extra)
    }

    /// The number of indices in `start..end`, as a `u64`.
    pub fn trip_count(&mut self, [start, end]: [Value; 2]) -> Value {
        let end = self.binary(Binary::Max, start, end);
        let difference = self.binary(Binary::Sub, end, start);
        let unsigned = self.cast(self.scalar(start).unsigned(), difference);
        self.cast(Scalar::U64, unsigned)
    }

    /// The start and end of one chunk, when `count` indices from `start` are cut into chunks of `size`.
    /// Chunks past the last are empty.
    pub fn nth_chunk(&mut self, start: Value, count: Value, size: Value, nth: Value) -> [Value; 2] {
        let offset = self.binary(Binary::Mul, nth, size);
        let offset = self.binary(Binary::Min, offset, count);
        let remaining = self.binary(Binary::Sub, count, offset);
        let length = self.binary(Binary::Min, remaining, size);
        let [offset, length] = [offset, length].map(|number| self.cast(self.scalar(start), number));
        let first = self.binary(Binary::Add, start, offset);
        [first, self.binary(Binary::Add, first, length)]
    }

    pub fn load(&mut self, ty: Scalar, array: Value, index: Value) -> Value {
        self.op(Op::Load(ty), &[array, index])
    }

    pub fn store(&mut self, array: Value, index: Value, value: Value) {
        self.push(Op::Store, &[array, index, value], &[]);
    }

    pub fn check(&mut self, kind: FaultKind, condition: Value, template: Template, values: &[Value]) {
        let op = Op::Check(kind, self.message(template));
        self.push(op, &[&[condition], values].concat(), &[]);
    }

    pub fn print(&mut self, template: Template, values: &[Value]) {
        self.push(Op::Print(self.message(template)), values, &[]);
    }

    pub fn call(&mut self, callee: FuncId, arguments: &[Value], results: &[Type]) -> Values {
        self.push_typed(Op::Call(callee), arguments, &[], results)
    }

    /// A whole region, from what `build` makes of its parameters.
    pub fn region(
        &mut self,
        params: &[Type],
        build: impl FnOnce(&mut Self, &[Value]) -> Vec<Value>,
    ) -> Region {
        let params = self.begin(params);
        let yields = build(self, &params);
        self.end(&yields)
    }

    pub fn if_else(
        &mut self,
        condition: Value,
        then: impl FnOnce(&mut Self) -> Vec<Value>,
        otherwise: impl FnOnce(&mut Self) -> Vec<Value>,
    ) -> Values {
        let regions = [self.region(&[], |b, _| then(b)), self.region(&[], |b, _| otherwise(b))];
        self.push(Op::If, &[condition], &regions)
    }

    /// A `Loop`. `body` turns the carried values into `again` and the next ones.
    pub fn repeat(
        &mut self,
        initial: &[Value],
        body: impl FnOnce(&mut Self, &[Value]) -> (Value, Vec<Value>),
    ) -> Values {
        let region = self.region(&self.types(initial), |b, carried| {
            let (again, next) = body(b, carried);
            [vec![again], next].concat()
        });
        self.push(Op::Loop, initial, &[region])
    }

    /// A `For` that never stops early. `body` turns the index and the carried values into the next ones.
    pub fn for_range(
        &mut self,
        [start, end]: [Value; 2],
        initial: &[Value],
        body: impl FnOnce(&mut Self, Value, &[Value]) -> Vec<Value>,
    ) -> Values {
        let region = self.region(&self.types(&[&[start], initial].concat()), |b, params| {
            [vec![b.literal(true)], body(b, params[0], &params[1..])].concat()
        });
        self.push(Op::For, &[&[start, end], initial].concat(), &[region])
    }

    /// A `Parallel`. `body` turns the index into the terms.
    pub fn parallel(
        &mut self,
        [start, end]: [Value; 2],
        reducers: &[Reducer],
        initial: &[Value],
        body: impl FnOnce(&mut Self, Value) -> Vec<Value>,
    ) -> Values {
        let region = self.region(&[self.ty(start)], |b, params| body(b, params[0]));
        self.push(Op::Parallel(reducers.into()), &[&[start, end], initial].concat(), &[region])
    }

    /// A new variable, not yet declared.
    pub fn variable(&mut self, name: impl Into<Arc<str>>, ty: Type) -> Variable {
        self.function.variables.push(VariableData { ty, name: name.into() })
    }

    pub fn declare(&mut self, name: impl Into<Arc<str>>, initial: Value) -> Variable {
        let variable = self.variable(name, self.ty(initial));
        self.push(Op::Declare(variable), &[initial], &[]);
        variable
    }

    pub fn get(&mut self, variable: Variable) -> Value {
        self.op(Op::Get(variable), &[])
    }

    pub fn set(&mut self, variable: Variable, value: Value) {
        self.push(Op::Set(variable), &[value], &[]);
    }

    /// A new label, for one `Block`.
    pub fn label(&mut self) -> Label {
        self.function.labels += 1;
        Label::from_u32(self.function.labels - 1)
    }

    pub fn exit(&mut self, label: Label) {
        self.push(Op::Exit(label), &[], &[]);
    }

    fn message(&self, template: Template) -> Arc<Message> {
        Arc::new(Message { template, loc: self.loc.clone(), other: Loc::default() })
    }
}

impl Deref for Builder {
    type Target = Function;

    fn deref(&self) -> &Function {
        &self.function
    }
}
