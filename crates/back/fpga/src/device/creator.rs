//! `tasks=host`: runs the function that creates tasks, on arrays in the board's memory.

use super::{call::Call, memory::Block, requests::reply};
use crate::{
    interface::Argument as Register,
    tasks::{Dispatch, Order},
};
use std::{ops::Range, sync::Arc};
use trefoil_envelope::{
    Array, Data, Datum,
    routine::{Effect, Frame, element},
};
use trefoil_ir::{Error, Result, Scalar};
use trefoil_runtime::{Reservation, Results, Slice};

/// An array in the board's memory.
#[derive(Clone)]
pub struct Remote {
    pub addresses: Range<u64>,
    element: Scalar,
    /// If the creator has made it.
    _block: Option<Arc<(Block, Reservation)>>,
}

impl Array for Remote {
    fn bytes(&self) -> u64 {
        self.addresses.end - self.addresses.start
    }

    fn element(&self) -> Scalar {
        self.element
    }
}

impl Remote {
    pub fn new(addresses: Range<u64>, element: Scalar) -> Self {
        Self { addresses, element, _block: None }
    }

    /// What a parameter's register holds for an argument.
    pub fn register(register: &Register, argument: &Datum<Self>) -> u64 {
        match (register, argument) {
            (_, Datum::Scalar(value)) => value.bits(),
            (Register::Length(_), Datum::Array(array)) => array.bytes() / array.element.bytes(),
            (_, Datum::Array(array)) => array.addresses.start,
        }
    }
}

struct Creator<'c, 'a> {
    call: &'c mut Call<'a>,
    dispatch: &'c Dispatch,
    /// What the registers of the arguments hold.
    values: Vec<u64>,
    /// The arrays that tasks may be using.
    lent: Vec<Remote>,
}

impl Call<'_> {
    /// Runs the creator, and tells the core to end. The results mean nothing if the call has failed.
    pub fn create_tasks(
        &mut self,
        dispatch: &Dispatch,
        data: Data<Remote>,
        values: Vec<u64>,
    ) -> Result<Results> {
        let (mut frame, mut creator) =
            (dispatch.creator.frame_owning(data), Creator { call: self, dispatch, values, lent: Vec::new() });
        let outcome = dispatch.creator.run(&mut frame, |effect, frame| creator.perform(effect, frame));
        // Its tasks were spawned before its own fault, so theirs come first.
        if creator.is_asked()? {
            creator.order(Order::End)?;
        }
        creator.call.serve_until(|_| false)?;
        Ok(outcome.map_or_else(
            |error| {
                self.failure.get_or_insert(error);
                Results::new()
            },
            |()| dispatch.creator.scalars(&frame).into(),
        ))
    }
}

impl Creator<'_, '_> {
    fn perform(&mut self, effect: &Effect<Remote>, frame: &mut Frame<Remote>) -> Result<()> {
        let words = |registers: &[_], frame: &Frame<Remote>| {
            Vec::from_iter(registers.iter().map(|&register| frame[register]))
        };
        match *effect {
            Effect::Alloc { to, element, length } => {
                frame.set_array(to, self.zeros(element, frame[length].saturating_mul(element.bytes()))?)
            }
            Effect::Table { to, ref table, .. } => {
                let array = self.zeros(table.element, table.bytes.len() as u64)?;
                self.write(array.addresses.start, &table.bytes)?;
                frame.set_array(to, array);
            }
            Effect::Load { to, ty, array, index } => {
                let mut bytes = vec![0; ty.bytes() as usize];
                self.read(frame.array(array).addresses.start + frame[index] * ty.bytes(), &mut bytes)?;
                frame[to] = element(&bytes, 0, ty);
            }
            Effect::Store { array, index, value, ty } => {
                let address = frame.array(array).addresses.start + frame[index] * ty.bytes();
                self.write(address, &frame[value].to_le_bytes()[..ty.bytes() as usize])?;
            }
            Effect::Fail(ref site, ref values) => return Err(site.error(words(values, frame))),
            Effect::Print(ref site, ref values) => {
                self.call.inbox.print(self.call.state, site, words(values, frame))
            }
            Effect::Host { ref call, ref operands, ref results } => {
                let address = |slice: &Slice| {
                    frame.datum(operands[slice.operand]).array().addresses.start + slice.bytes.start
                };
                let words = frame.words(operands);
                let mut copies = call.copy_in(&words, |slice, to| self.read(address(slice), to))?;
                let values = call.run(self.call.program, &words, copies.arrays(), |_| {
                    unreachable!("it has no channels")
                })?;
                copies.copy_out(|slice, from| self.write(address(slice), from))?;
                frame.set_all(results, values);
            }
            Effect::Start { ref callee, ref operands } => {
                self.start(callee.number, &Vec::from_iter(operands.iter().map(|&place| frame.datum(place))))?
            }
            Effect::Wait => {
                self.await_turn()?;
                self.order(Order::Wait)?;
                self.await_turn()?;
                self.lent.clear();
            }
            Effect::Poll => {
                self.call.board.check_time(self.call.start, self.call.program.function(), self.call.state)?
            }
            Effect::Call { .. } => unreachable!("its loops are its own"),
        }
        Ok(())
    }

    fn start(&mut self, number: u32, arguments: &[Datum<Remote>]) -> Result<()> {
        self.await_turn()?;
        let parameters = &self.dispatch.parameters[number as usize];
        for (at, (_, register)) in self.call.circuit.interface.arguments.iter().enumerate() {
            let Some(parameter) = register.parameter().filter(|parameter| parameters.contains(parameter))
            else {
                continue;
            };
            let value = Remote::register(register, &arguments[parameter - parameters.start]);
            if std::mem::replace(&mut self.values[at], value) != value {
                self.call.link.write(self.call.registers.arguments[at], register.bits(), value)?;
            }
        }
        self.lent.extend(
            arguments.iter().filter_map(Datum::as_array).filter(|array| array._block.is_some()).cloned(),
        );
        self.order(Order::Start(number))
    }

    /// Waits until the core asks for an order. It does not if a task has failed.
    fn is_asked(&mut self) -> Result<bool> {
        if !self.call.requests.wants_order {
            self.call.serve_until(|call| call.requests.wants_order)?;
        }
        Ok(self.call.requests.wants_order)
    }

    fn await_turn(&mut self) -> Result<()> {
        self.is_asked()?
            .then_some(())
            .ok_or_else(|| Error::Internal("the core has ended before its creator".into()))
    }

    fn order(&mut self, order: Order) -> Result<()> {
        self.call.requests.wants_order = false;
        self.call.reply(0, reply(&[Scalar::U32], &[order.code().into()])[0])
    }

    fn zeros(&mut self, element: Scalar, bytes: u64) -> Result<Remote> {
        let block = self.call.zeros(bytes)?;
        Ok(Remote { addresses: block.0.addresses.clone(), element, _block: Some(Arc::new(block)) })
    }

    fn read(&mut self, address: u64, to: &mut [u8]) -> Result<()> {
        self.call.state.ledger().count_to_host(to.len() as u64);
        self.call.link.read_memory(address, to)
    }

    fn write(&mut self, address: u64, from: &[u8]) -> Result<()> {
        self.call.state.ledger().count_to_device(from.len() as u64);
        self.call.link.write_memory(address, from)
    }
}
