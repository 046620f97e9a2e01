//! The JVM's instructions, without their many spellings.

use crate::descriptor::{Name, Signature, is_wide};
use trefoil_ir::{Binary, Compare, Constant, Scalar};

/// A field or a method of a class.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Member {
    /// The class's internal name.
    pub class: Name,
    /// The member's name.
    pub name: Name,
    /// Its type or signature.
    pub descriptor: Name,
}

impl Member {
    /// The member with these parts.
    pub fn new(class: &str, name: &str, descriptor: &str) -> Self {
        Self { class: class.into(), name: name.into(), descriptor: descriptor.into() }
    }
}

/// How a call finds its method.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Invocation {
    /// It has no receiver.
    Static,
    /// By the named class: a constructor, a private method, or one of `super`.
    Special,
    /// By the receiver's class.
    Virtual,
}

/// An entry of the constant pool.
#[derive(Clone, Debug)]
pub(crate) enum Literal {
    Number(Constant),
    Text(Name),
    /// A class, by its type.
    Class(Name),
    MethodType(Name),
    Method(Invocation, Member),
    Field(Member),
    /// A constant that a bootstrap method computes from these arguments.
    Computed(Vec<Literal>),
}

/// An `invokedynamic`.
#[derive(Clone, Debug)]
pub(crate) struct CallSite {
    pub bootstrap: Member,
    pub arguments: Vec<Literal>,
    pub name: Name,
    pub descriptor: Name,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Arithmetic {
    Plain(Binary),
    /// `>>>`
    ShiftUnsigned,
}

/// When a branch is taken.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Test {
    /// An `int` against 0.
    Zero(Compare),
    /// Two numbers. If either is a NaN, the outcome is `if_nan`.
    Numbers { ty: Scalar, op: Compare, if_nan: bool },
    /// Whether a reference is null, or is not.
    Null(bool),
    /// Whether two references are the same, or are not.
    Same(bool),
}

#[derive(Clone, Debug)]
pub(crate) enum Instr {
    Nop,
    Push(Literal),
    Null,
    Load {
        slot: u16,
        is_wide: bool,
    },
    Store(u16),
    Increment(u16, i32),
    /// Drops so many slots.
    Pop(u8),
    /// Copies the top slots, and puts the copy beneath so many more.
    Duplicate {
        slots: u8,
        under: u8,
    },
    Swap,

    Arithmetic(Arithmetic, Scalar),
    Negate(Scalar),
    Convert {
        from: Scalar,
        to: Scalar,
    },
    /// -1, 0 or 1, and `if_nan` for a NaN. Where a branch follows, the two become one.
    Order {
        ty: Scalar,
        if_nan: i32,
    },

    /// With the elements' type, or none for references. `I8` stands for `boolean` too.
    LoadElement(Option<Scalar>),
    StoreElement(Option<Scalar>),
    Length,
    NewArray {
        ty: Name,
        dimensions: u8,
    },

    New(Name),
    GetField(Member),
    PutField(Member),
    GetStatic(Member),
    PutStatic(Member),
    /// With a type.
    Cast(Name),
    InstanceOf(Name),
    Invoke(Invocation, Member),
    Dynamic(Box<CallSite>),

    Branch(Test, usize),
    Goto(usize),
    Switch {
        cases: Vec<(i32, usize)>,
        default: usize,
    },
    Return {
        has_value: bool,
    },
    Throw,
}

impl Instr {
    /// Where it may jump to, or none if it is no jump.
    pub fn targets(&self, at: usize) -> Option<Vec<usize>> {
        Some(match self {
            &Self::Branch(_, target) => vec![at + 1, target],
            &Self::Goto(target) => vec![target],
            Self::Switch { cases, default } => cases.iter().map(|case| case.1).chain([*default]).collect(),
            Self::Return { .. } | Self::Throw => Vec::new(),
            _ => return None,
        })
    }

    /// How many values it takes, and whether it gives one: a wide one, or not. This does not hold for
    /// those that [`shuffle`](Self::shuffle).
    pub fn arity(&self) -> (usize, Option<bool>) {
        let number = |ty: &Scalar| Some(ty.bytes() == 8);
        let call = |descriptor: &str, receivers: usize| {
            let Signature { params, result } = Signature::of(descriptor);
            (receivers + params.len(), result.map(is_wide))
        };
        match self {
            Self::Nop | Self::Increment(..) | Self::Goto(_) => (0, None),
            Self::Pop(_) | Self::Duplicate { .. } | Self::Swap => (0, None),
            Self::Push(Literal::Number(constant)) => (0, number(&constant.ty())),
            Self::Push(_) | Self::Null | Self::New(_) => (0, Some(false)),
            Self::Load { is_wide, .. } => (0, Some(*is_wide)),
            Self::Store(_) | Self::PutStatic(_) | Self::Switch { .. } | Self::Throw => (1, None),
            Self::Arithmetic(_, ty) => (2, number(ty)),
            Self::Negate(ty) | Self::Convert { to: ty, .. } => (1, number(ty)),
            Self::Order { .. } => (2, Some(false)),
            Self::LoadElement(ty) => (2, ty.as_ref().map_or(Some(false), number)),
            Self::StoreElement(_) => (3, None),
            Self::Length | Self::Cast(_) | Self::InstanceOf(_) => (1, Some(false)),
            Self::NewArray { dimensions, .. } => ((*dimensions).into(), Some(false)),
            Self::GetField(field) => (1, Some(is_wide(&field.descriptor))),
            Self::GetStatic(field) => (0, Some(is_wide(&field.descriptor))),
            Self::PutField(_) | Self::Branch(Test::Numbers { .. } | Test::Same(_), _) => (2, None),
            Self::Branch(..) => (1, None),
            Self::Invoke(how, method) => call(&method.descriptor, usize::from(*how != Invocation::Static)),
            Self::Dynamic(site) => call(&site.descriptor, 0),
            Self::Return { has_value } => (usize::from(*has_value), None),
        }
    }

    /// Carries out an instruction that only rearranges the stack, and leaves others alone. It fails if the
    /// stack is too short, or a wide value would be torn.
    pub fn shuffle<T: Clone>(&self, stack: &mut Vec<T>, is_wide: impl Fn(&T) -> bool) -> Option<()> {
        let below = |stack: &[T], mut end: usize, mut slots: u8| {
            while slots > 0 {
                end = end.checked_sub(1)?;
                slots = slots.checked_sub(1 + u8::from(is_wide(&stack[end])))?;
            }
            Some(end)
        };
        let top = stack.len();
        match *self {
            Self::Pop(slots) => stack.truncate(below(stack, top, slots)?),
            Self::Duplicate { slots, under } => {
                let copied = below(stack, top, slots)?;
                let place = below(stack, copied, under)?;
                let copies = stack[copied..].to_vec();
                stack.splice(place..place, copies);
            }
            Self::Swap => {
                let second = below(stack, below(stack, top, 1)?, 1)?;
                stack.swap(second, top - 1);
            }
            _ => {}
        }
        Some(())
    }
}
