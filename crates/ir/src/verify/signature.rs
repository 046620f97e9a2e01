//! The types that each operation takes and gives.

use crate::{
    Binary, Callee, ChannelOp, Compare, Function, InstData, MAX_NESTING, Math, Op, Piece, Reducer, Role,
    Scalar, Task, Template, Type, Value, text::mnemonic,
};
use smallvec::{SmallVec, smallvec};

type Types = SmallVec<[Type; 4]>;
type Checked<T = ()> = Result<T, String>;

const BOOL: Type = Type::Scalar(Scalar::Bool);
const CHANNEL: Type = Type::Scalar(Scalar::U32);
const U64: Type = Type::Scalar(Scalar::U64);

/// An instruction whose operands, yields and variable are known to be in scope.
pub(super) struct Signature<'a> {
    pub function: &'a Function,
    pub inst: &'a InstData,
    pub callee: Option<&'a Function>,
}

impl Signature<'_> {
    pub(super) fn verify(&self) -> Checked {
        let regions = match self.inst.op {
            Op::If => 2,
            Op::Loop | Op::For | Op::Parallel(_) | Op::Block(_) | Op::Scope | Op::Spawn(_) => 1,
            _ => 0,
        };
        if self.inst.regions.len() != regions {
            return Err(format!("`{}` has {} regions, not {regions}", self.name(), self.inst.regions.len()));
        }
        self.expect("give", &self.inst.results, &self.results()?)
    }

    /// Checks the operands and regions, and finds what the results must be.
    fn results(&self) -> Checked<Types> {
        let one = |ty: Scalar| smallvec![ty.into()];
        let none = Types::new();
        Ok(match &self.inst.op {
            Op::Unary(op) => one(self.uniform(1, |ty| op.accepts(ty))?),
            Op::Binary(op) => one(self.uniform(2, |ty| op.accepts(ty))?),
            Op::Compare(_) => self.uniform(2, |_| true).map(|_| one(Scalar::Bool))?,
            Op::Interior => self.uniform(3, Scalar::is_int).map(|_| one(Scalar::Bool))?,
            Op::Fma => one(self.uniform(3, Scalar::is_float)?),
            Op::Math(Math::Powi) => {
                let ty = self.scalar(0, Scalar::is_float)?;
                self.takes(&[ty.into(), Scalar::I32.into()], one(ty))?
            }
            Op::Math(op) => one(self.uniform(op.arity(), Scalar::is_float)?),
            Op::Select => {
                let ty = self.operand(1)?;
                self.takes(&[BOOL, ty, ty], smallvec![ty])?
            }
            &Op::Cast(to) => one(self.conversion(to, |from| from != Scalar::Bool || to.is_int())?),
            &Op::Bitcast(to) => {
                one(self.conversion(to, |from| from != Scalar::Bool && from.bytes() == to.bytes())?)
            }

            &Op::Alloc(element) => self.takes(&[U64], smallvec![Type::Array(element)])?,
            Op::Table(table) => {
                if !(table.bytes.len() as u64).is_multiple_of(table.element.bytes()) {
                    return Err("the table ends in the middle of an element".into());
                }
                self.takes(&[], smallvec![Type::Array(table.element)])?
            }
            Op::Len => self.takes(&[self.array()?], one(Scalar::U64))?,
            &Op::Load(ty) => self.takes(&[self.accessed_as(ty)?, U64], one(ty))?,
            Op::Store => self.write().map(|()| none)?,
            &Op::Accumulate(op) => {
                self.write()?;
                reduces(op, self.scalar(2, |_| true)?).map(|()| none)?
            }

            Op::Check(_, message) => {
                if self.operand(0)? != BOOL {
                    return Err(format!("the condition of `check` must be bool, not {}", self.operand(0)?));
                }
                self.message(&message.template, &self.inst.operands[1..]).map(|()| none)?
            }
            Op::Print(message) => self.message(&message.template, &self.inst.operands).map(|()| none)?,

            Op::If => {
                let yields = self.types(&self.function[self.inst.regions[0]].yields);
                self.region(0, &[], &yields)?;
                self.region(1, &[], &yields)?;
                self.takes(&[BOOL], yields)?
            }
            Op::Loop => {
                let carried = self.types(&self.inst.operands);
                self.region(0, &carried, &prepend(BOOL, &carried)).map(|()| carried)?
            }
            Op::For => {
                let (index, carried) = self.range()?;
                self.region(0, &prepend(index, &carried), &prepend(BOOL, &carried)).map(|()| carried)?
            }
            Op::Parallel(reducers) => {
                let (index, terms) = self.range()?;
                verify_reducers(reducers, &terms)?;
                self.region(0, &[index], &terms).map(|()| terms)?
            }
            Op::Call(_) | Op::Launch(_) => self.call()?,
            Op::Thread(_) => return Err(format!("`{}` belongs to the thread form", self.name())),

            Op::Scope => {
                let yields = self.types(&self.function[self.inst.regions[0]].yields);
                self.region(0, &[], &yields).and_then(|()| self.takes(&[], yields))?
            }
            Op::Spawn(task) if !(1..=Task::MAX_INSTANCES).contains(&task.instances) => {
                return Err(format!("a task has from 1 to {} instances", Task::MAX_INSTANCES));
            }
            Op::Spawn(_) => self.region(0, &[], &[]).and_then(|()| self.takes(&[], none))?,
            Op::Start(callee) => self.foreign_call(callee, false)?,
            Op::Host(callee) => self.foreign_call(callee, true)?,
            Op::Channel(op) => self.channel(op)?,
            &Op::Declare(variable) | &Op::Set(variable) => self.takes(&[self.function[variable].ty], none)?,
            &Op::Get(variable) => self.takes(&[], smallvec![self.function[variable].ty])?,
            Op::Block(_) => self.region(0, &[], &[]).and_then(|()| self.takes(&[], none))?,
            Op::Exit(_) => self.takes(&[], none)?,
        })
    }

    fn name(&self) -> &str {
        self.callee.map_or(mnemonic(&self.inst.op), |callee| &callee.name)
    }

    fn types(&self, values: &[Value]) -> Types {
        values.iter().map(|&value| self.function.ty(value)).collect()
    }

    fn expect(&self, verb: &str, values: &[Value], expected: &[Type]) -> Checked {
        let found = self.types(values);
        if found[..] == *expected {
            return Ok(());
        }
        Err(format!(
            "`{}` must {verb} {} here, not {}",
            self.name(),
            list_types(expected),
            list_types(&found)
        ))
    }

    fn takes(&self, operands: &[Type], results: Types) -> Checked<Types> {
        self.expect("take", &self.inst.operands, operands).map(|()| results)
    }

    fn region(&self, position: usize, params: &[Type], yields: &[Type]) -> Checked {
        let region = &self.function[self.inst.regions[position]];
        self.expect("pass its region", &region.params, params)?;
        self.expect("yield", &region.yields, yields)
    }

    fn operand(&self, position: usize) -> Checked<Type> {
        let operand = self.inst.operands.get(position);
        operand
            .map(|&value| self.function.ty(value))
            .ok_or_else(|| format!("`{}` lacks an operand", self.name()))
    }

    fn scalar(&self, position: usize, accepts: impl Fn(Scalar) -> bool) -> Checked<Scalar> {
        match self.operand(position)? {
            Type::Scalar(ty) if accepts(ty) => Ok(ty),
            ty => Err(format!("`{}` is not defined on {ty}", self.name())),
        }
    }

    /// The one type of all `count` operands.
    fn uniform(&self, count: usize, accepts: impl Fn(Scalar) -> bool) -> Checked<Scalar> {
        let ty = self.scalar(0, accepts)?;
        self.expect("take", &self.inst.operands, &[ty.into(); 3][..count]).map(|()| ty)
    }

    fn conversion(&self, to: Scalar, accepts: impl Fn(Scalar) -> bool) -> Checked<Scalar> {
        let from = self.uniform(1, |_| true)?;
        if to != Scalar::Bool && accepts(from) {
            return Ok(to);
        }
        Err(format!("there is no `{}` from {from} to {to}", self.name()))
    }

    fn array(&self) -> Checked<Type> {
        let ty = self.operand(0)?;
        if ty.is_array() { Ok(ty) } else { Err(format!("`{}` takes an array, not {ty}", self.name())) }
    }

    fn accessed_as(&self, ty: Scalar) -> Checked<Type> {
        let array = self.array()?;
        if ty.bytes() > array.scalar().bytes() {
            return Err(format!("`{}` of {ty} is wider than the elements of {array}", self.name()));
        }
        Ok(array)
    }

    fn write(&self) -> Checked {
        let ty = self.scalar(2, |_| true)?;
        self.expect("take", &self.inst.operands, &[self.accessed_as(ty)?, U64, ty.into()])
    }

    /// The types of a counted loop's index and of its initial values.
    fn range(&self) -> Checked<(Type, Types)> {
        let (start, end) = (self.operand(0)?, self.operand(1)?);
        if start != end || start.is_array() || !start.scalar().is_int() {
            return Err(format!("the bounds of a loop must be of one integer type, not {start} and {end}"));
        }
        Ok((start, self.types(&self.inst.operands[2..])))
    }

    fn call(&self) -> Checked<Types> {
        let callee = self.callee.ok_or("the callee is missing")?;
        let (params, results) = (callee.types(callee.params()), callee.result_types());
        if matches!(self.inst.op, Op::Launch(_)) && (params.first() != Some(&U64) || !results.is_empty()) {
            return Err(format!("the kernel `{}` must take a u64 first, and return nothing", callee.name));
        }
        self.takes(&params, results.into())
    }

    fn foreign_call(&self, callee: &Callee, takes_slices: bool) -> Checked<Types> {
        let (name, types) = (&callee.name, self.types(&self.inst.operands));
        let suits = |(at, role): (usize, &Role)| match role {
            Role::Value => !types[at].is_array(),
            Role::Read | Role::Write => {
                types[at].is_array() && (!takes_slices || types[at + 1..].starts_with(&[U64; 2]))
            }
            Role::End(_) => types[at] == CHANNEL,
        };
        if callee.roles.len() != types.len() || !callee.roles.iter().enumerate().all(suits) {
            return Err(format!("each array for `{name}` needs two u64 after it, and each end is a u32"));
        }
        Ok(callee.results.iter().map(|&ty| ty.into()).collect())
    }

    fn channel(&self, op: &ChannelOp) -> Checked<Types> {
        let operands = &self.inst.operands;
        match op {
            ChannelOp::Make => self.takes(&[U64], smallvec![CHANNEL]),
            ChannelOp::Given if operands.iter().any(|&operand| self.function.constant(operand).is_none()) => {
                Err("`given` takes constants".into())
            }
            ChannelOp::Given => self.takes(&[U64; 2], smallvec![CHANNEL]),
            ChannelOp::Send => {
                let item = (1..operands.len()).map(|at| self.scalar(at, |_| true).map(Type::from));
                self.takes(&prepend(CHANNEL, &item.collect::<Checked<Types>>()?), smallvec![BOOL])
            }
            ChannelOp::Receive(item) => {
                self.takes(&[CHANNEL], prepend(BOOL, &item.iter().map(|&ty| ty.into()).collect::<Types>()))
            }
            ChannelOp::Close(_) => self.takes(&[CHANNEL], Types::new()),
        }
    }

    fn message(&self, template: &Template, values: &[Value]) -> Checked {
        let types = self.types(values);
        if types.iter().any(|ty| ty.is_array()) {
            return Err(format!("`{}` cannot show an array", self.name()));
        }
        verify_holes(template, &types, 0)
    }
}

fn prepend(first: Type, rest: &[Type]) -> Types {
    std::iter::once(first).chain(rest.iter().copied()).collect()
}

/// Types for a message.
pub(crate) fn list_types(types: &[Type]) -> String {
    match types {
        [] => "nothing".into(),
        [ty] => ty.to_string(),
        _ => format!("({})", types.iter().map(Type::to_string).collect::<Vec<_>>().join(", ")),
    }
}

fn reduces(op: Binary, ty: Scalar) -> Checked {
    op.identity(ty).map(|_| ()).ok_or_else(|| format!("`{}` cannot reduce {ty}", op.name()))
}

fn verify_reducers(reducers: &[Reducer], terms: &[Type]) -> Checked {
    let width = reducers.iter().fold(0, |width: usize, reducer| width.saturating_add(reducer.width()));
    if width != terms.len() {
        return Err(format!("the reducers take {width} values, but the loop has {}", terms.len()));
    }
    if terms.iter().any(|ty| ty.is_array()) {
        return Err("an array cannot leave a parallel loop".into());
    }
    Reducer::positions(reducers).try_for_each(|(reducer, positions)| match reducer {
        Reducer::Fold(op) => reduces(op, terms[positions.start].scalar()),
        Reducer::Best { beats: Compare::Eq | Compare::Ne, .. } => Err("`best` takes lt, le, gt or ge".into()),
        Reducer::Best { .. } if terms[positions.start] != BOOL => {
            Err("the first value of `best` must be a bool, which says whether the term is taken".into())
        }
        Reducer::Best { .. } => Ok(()),
    })
}

impl Template {
    /// Says why its holes do not fit values of these types, if they do not.
    pub fn check(&self, values: &[Scalar]) -> Result<(), String> {
        verify_holes(self, &Vec::from_iter(values.iter().map(|&ty| ty.into())), 0)
    }
}

fn verify_holes(template: &Template, values: &[Type], depth: usize) -> Checked {
    if depth > MAX_NESTING {
        return Err(format!("the text's alternatives nest deeper than the limit of {MAX_NESTING}"));
    }
    let hole = |position: usize| {
        let missing =
            || format!("the text has a hole for value {position}, but is given {}", list_types(values));
        values.get(position).map(|ty| ty.scalar()).ok_or_else(missing)
    };
    template.0.iter().try_for_each(|piece| match piece {
        Piece::Text(_) => Ok(()),
        Piece::Value(position, format) => match hole(*position)? {
            ty if format.style.accepts(ty) => Ok(()),
            ty => Err(format!("{ty} cannot be printed as {:?}", format.style)),
        },
        Piece::Choice(position, _) if hole(*position)?.is_float() => {
            Err("a float cannot select an alternative of the text".into())
        }
        Piece::Choice(_, choices) => {
            choices.iter().try_for_each(|choice| verify_holes(choice, values, depth + 1))
        }
    })
}
