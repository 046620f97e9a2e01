//! Reads what the core says during a call, and acts on it.

use super::call::{Call, Held};
use crate::interface::{self, MESSAGE_BITS, Meaning};
use trefoil_ir::{Error, Loc, Result};
use trefoil_runtime::trace::Track;

impl Call<'_> {
    /// Acts on each message that has come whole, and on the requests that are open. Says whether anything has happened.
    pub fn serve(&mut self) -> Result<bool> {
        let (status, has_words) = self.inbox.collect(self.link, &self.registers)?;
        if status & interface::BUS_ERROR != 0 {
            self.failure = Some(crate::links::bus_error(self.state));
        }
        while let Some(first) = self.inbox.head() {
            let (number, asker) = (first as usize % (1 << MESSAGE_BITS), first >> MESSAGE_BITS);
            let unknown =
                || Error::Internal(format!("the core sent the message {number}, which it does not have"));
            let count = self.circuit.interface.messages.get(number).ok_or_else(unknown)?.values;
            let Some(words) = self.inbox.take(2 * count) else { break };
            self.act(
                number,
                asker,
                words.chunks(2).map(|pair| u64::from(pair[0]) | u64::from(pair[1]) << 32).collect(),
            )?;
        }
        if status & interface::ABORTED != 0 {
            self.requests.abort();
        }
        let replies = self.requests.advance(self.link);
        replies.iter().try_for_each(|&(asker, word)| self.reply(asker, word))?;
        Ok(has_words || !replies.is_empty())
    }

    fn act(&mut self, number: usize, asker: u32, values: Vec<u64>) -> Result<()> {
        match &self.circuit.interface.messages[number].meaning {
            Meaning::Site(site) if site.kind.is_some() => _ = self.failure.get_or_insert(site.error(values)),
            Meaning::Site(site) => self.inbox.print(self.state, site, values),
            &Meaning::Allocate { element, is_lent } => {
                let maker = Some((number, asker));
                self.held.retain(|held| {
                    held.maker != maker || held.is_lent || values[1..].contains(&held.block.0.addresses.start)
                });
                let made = self.zeros(values[0].saturating_mul(element.bytes()));
                let reply = made.as_ref().map_or(interface::REFUSAL, |(block, _)| block.addresses.start);
                match made {
                    Ok(block) => self.held.push(Held { block, maker, is_lent }),
                    Err(error) => self.failure = Some(error),
                }
                self.reply(asker, reply)?;
            }
            Meaning::Return(requests) => {
                let is_returned = |held: &&mut Held| {
                    held.maker.is_some_and(|(request, own)| own == asker && requests.contains(&request))
                };
                self.held.iter_mut().filter(is_returned).for_each(|held| held.is_lent = false);
            }
            Meaning::Host(call) => self.requests.open(asker, call.clone(), values),
            Meaning::RestOfReply => {
                let word = self.requests.rest_of_reply(asker);
                self.reply(asker, word)?;
            }
            Meaning::HostFault => _ = self.failure.get_or_insert(self.requests.fault(values[0])),
            Meaning::Worked => self.work.push((asker as usize, values[0]..values[1])),
            Meaning::TooLarge(name) => {
                let message = format!("`{name}` is larger than the circuit on `{}` takes", self.state.name());
                let help = "make it, and open the device, with `sizes=any`";
                self.failure = Some(Error::unsupported(&Loc::default(), message, help));
            }
            Meaning::Refused => {}
        }
        Ok(())
    }

    pub fn reply(&mut self, asker: u32, word: u64) -> Result<()> {
        if self.circuit.accelerators.0.len() > 1 && self.requests.last_asker.replace(asker) != Some(asker) {
            self.link.write(self.registers.asker, 32, asker.into())?;
        }
        self.link.write(self.registers.reply, 64, word)
    }

    /// Gives each accelerator a line of the trace, on which time passes by the circuit's clock.
    pub fn trace_work(&self) {
        let Some(first) = self.work.iter().map(|(_, cycles)| cycles.start).min() else { return };
        let (names, tracks) = &self.circuit.accelerators;
        let tracks = tracks.get_or_init(|| {
            names.iter().map(|name| Track::new(format_args!("{}: {name}", self.state.name()))).collect()
        });
        let seconds = |cycle: u64| (cycle - first) as f64 / (f64::from(self.circuit.clock_mhz) * 1e6);
        for (accelerator, cycles) in &self.work {
            tracks[*accelerator].add(
                "task",
                &names[*accelerator],
                self.start,
                seconds(cycles.start)..seconds(cycles.end),
            );
        }
    }
}
