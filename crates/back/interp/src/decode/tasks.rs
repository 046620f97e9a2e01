//! Scopes, tasks, host functions and channels.

use super::{Decoder, lifetimes::Point};
use crate::code::{Concurrent, ForkData, RequestData, Service, SiteData, Step, Touch};
use std::collections::BTreeSet;
use trefoil_ir::{InstData, Op, Region, Result, Role};
use trefoil_runtime::HostCall;

impl Decoder<'_> {
    pub(super) fn concurrent(&mut self, inst: &InstData) -> Result<()> {
        let last = match &inst.op {
            Op::Scope => {
                let region = inst.regions[0];
                self.enclosed(Concurrent::OpenScope, region)?;
                self.assign(&inst.results, &self.function[region].yields);
                self.release(Point::Yielded(region));
                Concurrent::CloseScope
            }
            Op::Spawn(_) if self.function.holds_ends(inst.regions[0]) => return self.fork(inst.regions[0]),
            Op::Spawn(_) => {
                self.enclosed(Concurrent::BeginTask, inst.regions[0]).map(|()| Concurrent::EndTask)?
            }
            Op::Channel(op) => self.request(Service::Channel(op.clone()), inst),
            _ => {
                let call = HostCall::of(self.function, inst).expect("only back ends make `start`");
                let site = |(role, &array): (&Role, _)| {
                    let touch = match role {
                        Role::Read => Touch::Read,
                        Role::Write => Touch::Write,
                        Role::Value | Role::End(_) => return None,
                    };
                    let array: trefoil_ir::Value = array;
                    let array_name = self.function[array].name.clone();
                    Some(self.code.sites.push(SiteData { touch, loc: inst.loc.clone(), array_name }))
                };
                let sites = call.callee.roles.iter().zip(&inst.operands).filter_map(site).collect();
                self.request(Service::Host(call, sites), inst)
            }
        };
        self.emit(Step::Concurrent(last));
        Ok(())
    }

    fn fork(&mut self, region: Region) -> Result<()> {
        let f = self.function;
        let outer = f.uses(region).filter(|&value| f.ty(value).is_array() && !f.is_defined_in(value, region));
        let (arrays, after) = (self.registers(&Vec::from_iter(BTreeSet::from_iter(outer))), self.target());
        let fork = self.code.forks.push(ForkData { after, arrays });
        self.enclosed(Concurrent::Fork(fork), region)?;
        self.emit(Step::Concurrent(Concurrent::EndFork(fork)));
        self.place(after);
        Ok(())
    }

    /// A first step, and then a region that no exit may leave.
    fn enclosed(&mut self, first: Concurrent, region: Region) -> Result<()> {
        self.emit(Step::Concurrent(first));
        self.enclosures += 1;
        self.instructions(region)?;
        self.enclosures -= 1;
        Ok(())
    }

    fn request(&mut self, service: Service, inst: &InstData) -> Concurrent {
        let (operands, results) = (self.registers(&inst.operands), self.registers(&inst.results));
        Concurrent::Request(self.code.requests.push(RequestData {
            service,
            operands,
            results,
            loc: inst.loc.clone(),
        }))
    }
}
