//! Calls of `#[host]` functions. They take and give values as a kernel does from the host.

use crate::{
    Parameter, Passing, Type,
    lowerer::{Flow, Lowerer},
    memory::assemble,
    syntax::{Access, HostFunction},
    val::{Address, Place, Val},
};
use std::sync::Arc;
use trefoil_ir::{Binary, Callee, Op, Role, Value};

#[derive(Default)]
struct Operands {
    values: Vec<Value>,
    roles: Vec<Role>,
    /// The places that were lent through copies in memory.
    copies: Vec<(Place, Address, &'static Type)>,
}

impl Lowerer {
    pub fn call_host(&mut self, function: HostFunction, args: Vec<Val>) -> Flow {
        let (mut operands, result) = (Operands::default(), function.result);
        function.params.iter().zip(args).try_for_each(|(param, arg)| self.pass(param, arg, &mut operands))?;
        let (output, mut results) = (result.is_bulky().then(|| self.allocate_one(result)), Vec::new());
        match output {
            Some(address) => self.lend(Role::Write, address, result, None, &mut operands),
            None => result.each_scalar(0, &mut |scalar, _| results.push(scalar)),
        }
        let known = self.hosts.iter().position(|known| std::ptr::fn_addr_eq(known.call, function.call));
        let number = known.unwrap_or(self.hosts.len()) as u32;
        self.hosts.extend(known.is_none().then_some(function));
        let Operands { values, roles, copies } = operands;
        let callee = Callee { name: function.name.into(), number, roles, results, loc: self.b.loc.clone() };
        let mut results = self.b.push(Op::Host(Arc::new(callee)), &values, &[]).into_iter();
        for (place, address, ty) in copies {
            self.load(address, ty).and_then(|val| self.write(&place, val))?;
        }
        match output {
            Some(address) => self.load(address, result),
            None => Ok(assemble(result, 0, &mut |_, _| results.next().expect("each scalar has a result"))),
        }
    }

    fn pass(
        &mut self,
        &Parameter { passing, ty }: &Parameter,
        arg: Val,
        operands: &mut Operands,
    ) -> Flow<()> {
        match passing {
            Passing::End { is_lent, .. } => {
                let owner = self.end(arg)?;
                operands.values.push(if is_lent { self.channel_of(owner) } else { self.move_out(owner)[0] });
                operands.roles.push(Role::End(owner.end));
            }
            Passing::Slice(_) if ty.size == 0 => {
                return self.refuse("a slice of elements without a size", "pass its length instead");
            }
            Passing::Slice(access) => {
                let slice = self.slice(&Place::Value(arg))?;
                let role = if access == Access::Mutable { Role::Write } else { Role::Read };
                self.lend(role, slice.address, ty, Some(slice.len), operands);
            }
            Passing::Reference(Access::Mutable) => {
                let (place, address) = (self.peel(Place::Value(arg))?, self.allocate_one(ty));
                self.read(&place).and_then(|val| self.store(address, ty, val))?;
                self.lend(Role::Write, address, ty, None, operands);
                operands.copies.push((place, address, ty));
            }
            _ if ty.is_bulky() => {
                let address = self.referent(arg).and_then(|val| self.spill(ty, val))?;
                self.lend(Role::Read, address, ty, None, operands);
            }
            _ => {
                let val = self.referent(arg)?;
                self.flatten(ty, Some(&val), &mut operands.values)
                    .expect("a value that is not bulky is all scalars");
                operands.roles.resize(operands.values.len(), Role::Value);
            }
        }
        Ok(())
    }

    /// Passes so many values in memory, or one.
    fn lend(&mut self, role: Role, address: Address, ty: &Type, len: Option<Value>, operands: &mut Operands) {
        let len = len.unwrap_or_else(|| self.size(1));
        let start = self.binary_int(Binary::Mul, address.offset, ty.unit.bytes().into());
        operands.values.extend([address.array, start, self.binary_int(Binary::Mul, len, ty.size as i128)]);
        operands.roles.extend([role, Role::Value, Role::Value]);
    }
}
