//! The function that the host calls.

use crate::{
    Type,
    lowerer::{Flow, Kernel, Lowerer, Stop, reached},
    memory::assemble,
    syntax::{Access, Describe, HostFunction},
    val::{Place, Slice, Val},
};
use trefoil_ir::{Binary, ChannelOp, End, Function, Op, Result, Value};

/// A parameter of a kernel that the host calls, or of a host function.
#[derive(Clone, Copy)]
pub struct Parameter {
    /// How it is passed.
    pub passing: Passing,
    /// The type of the value, of the slice's elements, or of the channel's items.
    pub ty: &'static Type,
}

/// How an argument is passed.
#[derive(Clone, Copy)]
pub enum Passing {
    /// `T`: as its scalars, or in an array if it is [bulky](Type::is_bulky).
    Value,
    /// `&T`, which is passed as `T` is, or `&mut T`, which is an array of one.
    Reference(Access),
    /// `&[T]` or `&mut [T]`: an array.
    Slice(Access),
    /// `Sender<T>` or `Receiver<T>`: a channel.
    End {
        /// Which of the two.
        end: End,
        /// Whether it is behind a reference, and so stays open.
        is_lent: bool,
    },
}

/// A kernel with all its callees inlined, in the IR's source form, and the host functions that it calls.
///
/// The function returns the scalars of the result, or writes a bulky one to a last parameter.
pub fn lower(
    describe: Describe,
    params: &[Parameter],
    result: &'static Type,
) -> Result<(Function, Vec<HostFunction>)> {
    let mut lowerer = Lowerer::new(Kernel::new(describe));
    let mut results = Vec::new();
    match reached(lowerer.entry(params, result)) {
        Err(Stop::Refused(error)) => return Err(*error),
        _ if result.is_bulky() => {}
        outcome => {
            let flattened = lowerer.flatten(result, outcome.ok().flatten().as_ref(), &mut results);
            flattened.expect("a value that is not bulky is all scalars");
        }
    }
    Ok((lowerer.b.finish(&results), lowerer.hosts))
}

impl Lowerer {
    fn entry(&mut self, params: &[Parameter], result: &'static Type) -> Flow {
        let function = self.frame.kernel.instance.function;
        let named = params.iter().zip(function.params);
        let args =
            named.map(|(param, pattern)| self.parameter(param, pattern.name())).collect::<Flow<_>>()?;
        let output = result.is_bulky().then(|| self.array_parameter(result, true, Some("result")));
        let val = self.enter(self.frame.clone(), function.params, args, &function.body)?;
        let val = self.referent(val)?;
        if let Some(array) = output {
            let address = self.start_of(array);
            self.store(address, result, val.clone())?;
        }
        Ok(val)
    }

    fn parameter(&mut self, &Parameter { passing, ty }: &Parameter, name: Option<&str>) -> Flow {
        let is_mutable =
            matches!(passing, Passing::Reference(Access::Mutable) | Passing::Slice(Access::Mutable));
        let place = match passing {
            Passing::End { end, is_lent } => {
                // Only parameters have owners so far.
                let [position, capacity] = [self.owners.len(), 0].map(|number| self.size(number));
                let parts =
                    [self.b.op(ChannelOp::Given.into(), &[position, capacity]), self.b.literal(!is_lent)];
                let owner = Val::End(self.new_owner(end, ty, parts));
                return Ok(if is_lent { owner.borrowed() } else { owner });
            }
            Passing::Slice(_) if ty.size == 0 => {
                return self.refuse("a slice of elements without a size", "pass its length instead");
            }
            Passing::Slice(_) => {
                let array = self.array_parameter(ty, is_mutable, name);
                let mut len = self.b.op(Op::Len, &[array]);
                if ty.units() > 1 {
                    len = self.binary_int(Binary::Div, len, ty.units().into());
                }
                Place::Slice(Slice { address: self.start_of(array), len, element: ty, whole: None })
            }
            _ if is_mutable || ty.is_bulky() => {
                let array = self.array_parameter(ty, is_mutable, name);
                Place::Stored(self.start_of(array), ty)
            }
            _ => Place::Value(assemble(ty, 0, &mut |scalar, _| self.b.param(scalar, false))),
        };
        match passing {
            Passing::Value | Passing::End { .. } => self.read(&place),
            Passing::Reference(access) | Passing::Slice(access) => Ok(Val::reference(access, place)),
        }
    }

    fn array_parameter(&mut self, ty: &Type, is_mutable: bool, name: Option<&str>) -> Value {
        let array = self.b.param(trefoil_ir::Type::Array(ty.unit), is_mutable);
        if let Some(name) = name {
            self.b.set_name(array, name);
        }
        array
    }
}
