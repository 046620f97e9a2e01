//! Independent nests that run beside each other, on queues of their own.
//!
//! That pays only for a nest that leaves most of the device idle for long, since the host must wait
//! before and after it. It has no results, faults or prints, so nothing shows when it ran.

use crate::{
    call::Call,
    datum::{Data, Datum, View},
    envelope::Callee,
};
use trefoil_ir::{Constant, Result};

const MAX_ASIDE: usize = 7;

#[derive(Default)]
pub struct Asides<'r, 'a>(Vec<Aside<'r, 'a>>);

struct Aside<'r, 'a> {
    /// It comes first, so that it is waited for before the arrays are let go.
    call: Call<'a>,
    callee: &'r Callee,
    arguments: Data,
}

impl<'r, 'a> Asides<'r, 'a> {
    /// Runs a nest whose arrays are all on the device, after those that it depends on.
    pub fn run(
        &mut self,
        call: &mut Call<'a>,
        callee: &'r Callee,
        arguments: &[Datum],
    ) -> Result<Vec<Constant>> {
        for mut aside in self.0.extract_if(.., |aside| aside.conflicts_with(callee, arguments)) {
            call.join(&mut aside.call)?;
        }
        if self.0.len() == MAX_ASIDE || call.is_rehearsal() || !callee.suits_an_aside(call.shape(), arguments)
        {
            return callee.run(call, arguments);
        }
        call.wait()?;
        let mut aside = Aside { call: call.beside()?, callee, arguments: arguments.into() };
        callee.run(&mut aside.call, arguments)?;
        aside.call.submit()?;
        self.0.push(aside);
        Ok(Vec::new())
    }

    /// Waits for them all.
    pub fn join(&mut self, call: &mut Call<'a>) -> Result<()> {
        self.0.drain(..).try_for_each(|mut aside| call.join(&mut aside.call))
    }
}

impl Aside<'_, '_> {
    fn conflicts_with(&self, callee: &Callee, arguments: &[Datum]) -> bool {
        arrays(self.callee, &self.arguments).any(|(own, writes)| {
            arrays(callee, arguments)
                .any(|(other, other_writes)| (writes || other_writes) && own.overlaps(other))
        })
    }
}

/// Each with whether the nest may write it.
fn arrays<'v>(callee: &'v Callee, arguments: &'v [Datum]) -> impl Iterator<Item = (&'v View, bool)> {
    let pairs = arguments.iter().zip(&callee.function().mutable);
    pairs.filter_map(|(argument, &writes)| Some((argument.as_array()?, writes)))
}
