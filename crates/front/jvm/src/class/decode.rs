//! Turns bytecode into [`Instr`]s.

use super::{
    Arithmetic, CallSite, Code, Instr, Invocation, Literal, Member, Test,
    read::{Flaw, Reading, SYNCHRONIZED, checked, text},
};
use crate::descriptor::{Name, Signature, is_type, type_of};
use noak::reader::{
    attributes::{self, ArrayType, BootstrapMethod, RawInstruction},
    cpool::{self, ConstantPool, Index, Item, MethodKind},
};
use trefoil_ir::{Binary, Compare, Constant, Scalar};

/// How deep computed constants may nest. javac makes two levels.
const MAX_LITERAL_DEPTH: u32 = 3;
/// The most arguments of a computed constant that are read.
const MAX_COMPUTED_ARGUMENTS: usize = 4;

pub(super) struct Decoder<'p, 'a> {
    pub pool: &'p ConstantPool<'a>,
    pub bootstraps: Vec<BootstrapMethod<'a>>,
}

impl<'a> Decoder<'_, 'a> {
    /// The instructions, and the offset of each.
    pub fn code(&self, raw: &attributes::Code<'a>) -> Reading<(Code, Vec<u32>)> {
        let raw: Vec<_> = raw.raw_instructions().collect::<Result<_, _>>()?;
        let offsets: Vec<u32> = raw.iter().map(|(offset, _)| offset.as_u32()).collect();
        let mut code = Code::default();
        let mut is_target = vec![false; raw.len()];
        for (at, (_, instr)) in raw.iter().enumerate() {
            let mut target = |distance: i32| {
                let found =
                    offsets[at].checked_add_signed(distance).and_then(|to| offsets.binary_search(&to).ok());
                found.inspect(|&to| is_target[to] = true).ok_or_else(|| Flaw("a jump leads nowhere".into()))
            };
            let obstacle = match instr {
                RawInstruction::MonitorEnter | RawInstruction::MonitorExit => Some(SYNCHRONIZED),
                RawInstruction::JSr { .. } | RawInstruction::JSrW { .. } => {
                    Some(("this has subroutines, as Java had before version 7", "compile it again"))
                }
                _ => None,
            };
            code.obstacle = code.obstacle.or(obstacle.map(|(what, help)| (at, what, help)));
            code.instrs.push(match jump(instr, &mut target)? {
                Some(jump) => jump,
                None => {
                    computation(instr).or_else(|| transfer(instr)).map_or_else(|| self.linked(instr), Ok)?
                }
            });
        }
        for at in (1..raw.len()).filter(|&at| !is_target[at]) {
            if let [Instr::Order { ty, if_nan }, Instr::Branch(Test::Zero(op), target)] =
                code.instrs[at - 1..=at]
            {
                let holds = trefoil_ir::eval::compare(op, Scalar::I32)(Constant::from(if_nan).bits(), 0);
                code.instrs[at - 1] = Instr::Nop;
                code.instrs[at] = Instr::Branch(Test::Numbers { ty, op, if_nan: holds != 0 }, target);
            }
        }
        Ok((code, offsets))
    }

    /// The instructions that refer to the constant pool.
    fn linked(&self, instr: &RawInstruction<'a>) -> Reading<Instr> {
        use RawInstruction::*;
        let invoke = |how, index| Ok(Instr::Invoke(how, self.member(index, true)?));
        Ok(match *instr {
            LdC { index } | LdCW { index } | LdC2W { index } => Instr::Push(self.literal(index, 0)?),
            GetField { index } => Instr::GetField(self.member(index.as_u16(), false)?),
            PutField { index } => Instr::PutField(self.member(index.as_u16(), false)?),
            GetStatic { index } => Instr::GetStatic(self.member(index.as_u16(), false)?),
            PutStatic { index } => Instr::PutStatic(self.member(index.as_u16(), false)?),
            InvokeStatic { index } => return invoke(Invocation::Static, index.as_u16()),
            InvokeSpecial { index } => return invoke(Invocation::Special, index.as_u16()),
            InvokeVirtual { index } => return invoke(Invocation::Virtual, index.as_u16()),
            InvokeInterface { index, .. } => return invoke(Invocation::Virtual, index.as_u16()),
            InvokeDynamic { index } => Instr::Dynamic(Box::new(self.call_site(index)?)),
            New { index } => Instr::New(text(self.pool.retrieve(index)?.name)),
            CheckCast { index } => Instr::Cast(self.ty(index)?),
            InstanceOf { index } => Instr::InstanceOf(self.ty(index)?),
            ANewArray { index } => {
                Instr::NewArray { ty: format!("[{}", self.ty(index)?).into(), dimensions: 1 }
            }
            MultiANewArray { index, dimensions } => {
                let ty = self.ty(index)?;
                if dimensions == 0 || !ty.starts_with(&"[".repeat(dimensions.into())) {
                    return Err(Flaw(format!(
                        "an array of the type `{ty}` is made with {dimensions} lengths"
                    )));
                }
                Instr::NewArray { ty, dimensions }
            }
            // What is left is an obstacle, which keeps the method from being lowered.
            _ => Instr::Nop,
        })
    }

    fn ty(&self, index: Index<cpool::Class<'a>>) -> Reading<Name> {
        let ty = type_of(&text(self.pool.retrieve(index)?.name));
        if is_type(&ty) { Ok(ty) } else { Err(Flaw(format!("`{ty}` is no type"))) }
    }

    fn member(&self, index: u16, is_method: bool) -> Reading<Member> {
        let (class, name_and_type) = match self.pool.get::<Item>(Index::new(index)?)? {
            Item::FieldRef(field) => (field.class, field.name_and_type),
            Item::MethodRef(method) => (method.class, method.name_and_type),
            Item::InterfaceMethodRef(method) => (method.class, method.name_and_type),
            _ => return Err(Flaw(format!("constant {index} is no field or method"))),
        };
        let (class, named) = (self.pool.retrieve(class)?, self.pool.retrieve(name_and_type)?);
        let member =
            Member { class: text(class.name), name: text(named.name), descriptor: text(named.descriptor) };
        checked(member, is_method)
    }

    fn bootstrap(&self, position: u16) -> Reading<&BootstrapMethod<'a>> {
        self.bootstraps.get(usize::from(position)).ok_or_else(|| Flaw("a bootstrap method is missing".into()))
    }

    fn call_site(&self, index: Index<cpool::InvokeDynamic<'a>>) -> Reading<CallSite> {
        let site = self.pool.retrieve(index)?;
        let entry = self.bootstrap(site.bootstrap_method_attr)?;
        let bootstrap = self.member(self.pool.get(entry.method_ref())?.reference.as_u16(), true)?;
        let arguments =
            entry.arguments().into_iter().map(|index| self.literal(index?, 0)).collect::<Reading<_>>()?;
        let (name, descriptor) = (text(site.name_and_type.name), text(site.name_and_type.descriptor));
        Ok(CallSite { bootstrap, arguments, name, descriptor: signature(descriptor)? })
    }

    pub fn literal(&self, index: Index<Item<'a>>, depth: u32) -> Reading<Literal> {
        Ok(match self.pool.get(index)? {
            Item::Integer(number) => Literal::Number(number.value.into()),
            Item::Long(number) => Literal::Number(number.value.into()),
            Item::Float(number) => Literal::Number(number.value.into()),
            Item::Double(number) => Literal::Number(number.value.into()),
            Item::String(string) => Literal::Text(text(self.pool.retrieve(string.string)?)),
            Item::Class(_) => Literal::Class(self.ty(Index::new(index.as_u16())?)?),
            Item::MethodType(ty) => Literal::MethodType(signature(text(self.pool.retrieve(ty.descriptor)?))?),
            Item::MethodHandle(handle) => {
                let how = match handle.kind {
                    MethodKind::InvokeStatic => Invocation::Static,
                    MethodKind::InvokeSpecial | MethodKind::NewInvokeSpecial => Invocation::Special,
                    MethodKind::InvokeVirtual | MethodKind::InvokeInterface => Invocation::Virtual,
                    _ => return Ok(Literal::Field(self.member(handle.reference.as_u16(), false)?)),
                };
                Literal::Method(how, self.member(handle.reference.as_u16(), true)?)
            }
            Item::Dynamic(constant) => {
                let arguments = self.bootstrap(constant.bootstrap_method_attr)?.arguments().into_iter();
                let arguments =
                    arguments.take(if depth < MAX_LITERAL_DEPTH { MAX_COMPUTED_ARGUMENTS } else { 0 });
                Literal::Computed(
                    arguments.map(|index| self.literal(index?, depth + 1)).collect::<Reading<_>>()?,
                )
            }
            _ => return Err(Flaw(format!("constant {} cannot be loaded", index.as_u16()))),
        })
    }
}

fn signature(descriptor: Name) -> Reading<Name> {
    match Signature::parse(&descriptor) {
        Some(_) => Ok(descriptor),
        None => Err(Flaw(format!("`{descriptor}` is no method's descriptor"))),
    }
}

fn jump(instr: &RawInstruction, target: &mut impl FnMut(i32) -> Reading<usize>) -> Reading<Option<Instr>> {
    use {Compare::*, RawInstruction::*};
    let ints = |op| Test::Numbers { ty: Scalar::I32, op, if_nan: false };
    let mut switch = |pairs: Vec<(i32, i32)>, default| {
        let cases =
            pairs.into_iter().map(|(key, offset)| Ok((key, target(offset)?))).collect::<Reading<_>>()?;
        Ok(Some(Instr::Switch { cases, default: target(default)? }))
    };
    let (test, offset) = match *instr {
        IfEq { offset } => (Test::Zero(Eq), offset),
        IfNe { offset } => (Test::Zero(Ne), offset),
        IfLt { offset } => (Test::Zero(Lt), offset),
        IfLe { offset } => (Test::Zero(Le), offset),
        IfGt { offset } => (Test::Zero(Gt), offset),
        IfGe { offset } => (Test::Zero(Ge), offset),
        IfICmpEq { offset } => (ints(Eq), offset),
        IfICmpNe { offset } => (ints(Ne), offset),
        IfICmpLt { offset } => (ints(Lt), offset),
        IfICmpLe { offset } => (ints(Le), offset),
        IfICmpGt { offset } => (ints(Gt), offset),
        IfICmpGe { offset } => (ints(Ge), offset),
        IfNull { offset } => (Test::Null(true), offset),
        IfNonNull { offset } => (Test::Null(false), offset),
        IfACmpEq { offset } => (Test::Same(true), offset),
        IfACmpNe { offset } => (Test::Same(false), offset),
        Goto { offset } => return Ok(Some(Instr::Goto(target(offset.into())?))),
        GotoW { offset } => return Ok(Some(Instr::Goto(target(offset)?))),
        LookupSwitch(ref table) => {
            return switch(
                table.pairs().map(|pair| (pair.key(), pair.offset())).collect(),
                table.default_offset(),
            );
        }
        TableSwitch(ref table) => {
            // The pairs alone do not end if the last key is the greatest `int`.
            let pairs = (table.low()..=table.high()).zip(table.pairs());
            return switch(pairs.map(|(key, pair)| (key, pair.offset())).collect(), table.default_offset());
        }
        Return => return Ok(Some(Instr::Return { has_value: false })),
        IReturn | LReturn | FReturn | DReturn | AReturn => {
            return Ok(Some(Instr::Return { has_value: true }));
        }
        AThrow => return Ok(Some(Instr::Throw)),
        _ => return Ok(None),
    };
    Ok(Some(Instr::Branch(test, target(offset.into())?)))
}

/// Constants and arithmetic.
#[rustfmt::skip]
fn computation(instr: &RawInstruction) -> Option<Instr> {
    use {Binary::*, RawInstruction::*, Scalar::*};
    let number = |ty, value: i32| Instr::Push(Literal::Number(Constant::int(ty, value.into())));
    let op = |op, ty| Instr::Arithmetic(Arithmetic::Plain(op), ty);
    let convert = |from, to| Instr::Convert { from, to };
    let order = |ty, if_nan| Instr::Order { ty, if_nan };
    Some(match *instr {
        AConstNull => Instr::Null,
        IConstM1 => number(I32, -1), IConst0 => number(I32, 0), IConst1 => number(I32, 1), IConst2 => number(I32, 2),
        IConst3 => number(I32, 3), IConst4 => number(I32, 4), IConst5 => number(I32, 5),
        BIPush { value } => number(I32, value.into()), SIPush { value } => number(I32, value.into()),
        LConst0 => number(I64, 0), LConst1 => number(I64, 1), DConst0 => number(F64, 0), DConst1 => number(F64, 1),
        FConst0 => number(F32, 0), FConst1 => number(F32, 1), FConst2 => number(F32, 2),

        IAdd => op(Add, I32), LAdd => op(Add, I64), FAdd => op(Add, F32), DAdd => op(Add, F64),
        ISub => op(Sub, I32), LSub => op(Sub, I64), FSub => op(Sub, F32), DSub => op(Sub, F64),
        IMul => op(Mul, I32), LMul => op(Mul, I64), FMul => op(Mul, F32), DMul => op(Mul, F64),
        IDiv => op(Div, I32), LDiv => op(Div, I64), FDiv => op(Div, F32), DDiv => op(Div, F64),
        IRem => op(Rem, I32), LRem => op(Rem, I64), FRem => op(Rem, F32), DRem => op(Rem, F64),
        IAnd => op(And, I32), LAnd => op(And, I64), IOr => op(Or, I32), LOr => op(Or, I64),
        IXor => op(Xor, I32), LXor => op(Xor, I64),
        IShL => op(Shl, I32), LShL => op(Shl, I64), IShR => op(Shr, I32), LShR => op(Shr, I64),
        IUShR => Instr::Arithmetic(Arithmetic::ShiftUnsigned, I32),
        LUShR => Instr::Arithmetic(Arithmetic::ShiftUnsigned, I64),
        INeg => Instr::Negate(I32), LNeg => Instr::Negate(I64), FNeg => Instr::Negate(F32), DNeg => Instr::Negate(F64),

        I2B => convert(I32, I8), I2C => convert(I32, U16), I2S => convert(I32, I16),
        I2L => convert(I32, I64), I2F => convert(I32, F32), I2D => convert(I32, F64),
        L2I => convert(I64, I32), L2F => convert(I64, F32), L2D => convert(I64, F64),
        F2I => convert(F32, I32), F2L => convert(F32, I64), F2D => convert(F32, F64),
        D2I => convert(F64, I32), D2L => convert(F64, I64), D2F => convert(F64, F32),
        LCmp => order(I64, 0), FCmpL => order(F32, -1), FCmpG => order(F32, 1),
        DCmpL => order(F64, -1), DCmpG => order(F64, 1),
        _ => return None,
    })
}

/// Local variables, the stack and arrays.
#[rustfmt::skip]
fn transfer(instr: &RawInstruction) -> Option<Instr> {
    use {RawInstruction::*, Scalar::*};
    let [narrow, wide] = [false, true].map(|is_wide| move |slot| Instr::Load { slot, is_wide });
    let duplicate = |slots, under| Instr::Duplicate { slots, under };
    let (load, store) = (|ty| Instr::LoadElement(Some(ty)), |ty| Instr::StoreElement(Some(ty)));
    Some(match *instr {
        ILoad { index } | FLoad { index } | ALoad { index } => narrow(index.into()),
        ILoadW { index } | FLoadW { index } | ALoadW { index } => narrow(index),
        ILoad0 | FLoad0 | ALoad0 => narrow(0), ILoad1 | FLoad1 | ALoad1 => narrow(1),
        ILoad2 | FLoad2 | ALoad2 => narrow(2), ILoad3 | FLoad3 | ALoad3 => narrow(3),
        LLoad { index } | DLoad { index } => wide(index.into()), LLoadW { index } | DLoadW { index } => wide(index),
        LLoad0 | DLoad0 => wide(0), LLoad1 | DLoad1 => wide(1), LLoad2 | DLoad2 => wide(2), LLoad3 | DLoad3 => wide(3),
        IStore { index } | LStore { index } | FStore { index } | DStore { index } | AStore { index } => {
            Instr::Store(index.into())
        }
        IStoreW { index } | LStoreW { index } | FStoreW { index } | DStoreW { index } | AStoreW { index } => {
            Instr::Store(index)
        }
        IStore0 | LStore0 | FStore0 | DStore0 | AStore0 => Instr::Store(0),
        IStore1 | LStore1 | FStore1 | DStore1 | AStore1 => Instr::Store(1),
        IStore2 | LStore2 | FStore2 | DStore2 | AStore2 => Instr::Store(2),
        IStore3 | LStore3 | FStore3 | DStore3 | AStore3 => Instr::Store(3),
        IInc { index, value } => Instr::Increment(index.into(), value.into()),
        IIncW { index, value } => Instr::Increment(index, value.into()),

        Pop => Instr::Pop(1), Pop2 => Instr::Pop(2), Swap => Instr::Swap,
        Dup => duplicate(1, 0), DupX1 => duplicate(1, 1), DupX2 => duplicate(1, 2),
        Dup2 => duplicate(2, 0), Dup2X1 => duplicate(2, 1), Dup2X2 => duplicate(2, 2),

        BALoad => load(I8), CALoad => load(U16), SALoad => load(I16), IALoad => load(I32),
        LALoad => load(I64), FALoad => load(F32), DALoad => load(F64), AALoad => Instr::LoadElement(None),
        BAStore => store(I8), CAStore => store(U16), SAStore => store(I16), IAStore => store(I32),
        LAStore => store(I64), FAStore => store(F32), DAStore => store(F64), AAStore => Instr::StoreElement(None),
        ArrayLength => Instr::Length,
        NewArray { ref atype } => {
            let ty = match atype {
                ArrayType::Boolean => "[Z", ArrayType::Byte => "[B", ArrayType::Char => "[C", ArrayType::Short => "[S",
                ArrayType::Int => "[I", ArrayType::Long => "[J", ArrayType::Float => "[F", ArrayType::Double => "[D",
            };
            Instr::NewArray { ty: ty.into(), dimensions: 1 }
        }
        _ => return None,
    })
}
