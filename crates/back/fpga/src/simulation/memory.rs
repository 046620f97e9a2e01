//! Memory behind an AXI4 slave, which also holds its master to the protocol.

use super::{
    bench::Stalls,
    model::{Pin, Pins},
};
use crate::platform::Memory;
use std::{
    collections::{BTreeMap, VecDeque},
    ops::Range,
};
use trefoil_netlist::Module;

/// No burst may cross the end of one.
const PAGE: u64 = 4096;

/// The bursts that a port takes in before it has answered them.
const MAX_BURSTS: usize = 64;

/// Only the pages that were written take room. All others hold zeros.
#[derive(Default)]
pub struct Pages {
    pages: BTreeMap<u64, Box<[u8; PAGE as usize]>>,
    /// What the core may write.
    pub writable: Vec<Range<u64>>,
}

impl Pages {
    pub fn read(&self, mut address: u64, mut to: &mut [u8]) {
        while !to.is_empty() {
            let (part, offset);
            offset = (address % PAGE) as usize;
            (part, to) = to.split_at_mut(to.len().min(PAGE as usize - offset));
            part.copy_from_slice(
                &self.pages.get(&(address / PAGE)).map_or(&[0; PAGE as usize], |page| &**page)[offset..]
                    [..part.len()],
            );
            address += part.len() as u64;
        }
    }

    pub fn write(&mut self, mut address: u64, mut from: &[u8]) {
        while !from.is_empty() {
            let (part, offset);
            offset = (address % PAGE) as usize;
            (part, from) = from.split_at(from.len().min(PAGE as usize - offset));
            self.pages.entry(address / PAGE).or_insert_with(|| Box::new([0; PAGE as usize]))[offset..]
                [..part.len()]
                .copy_from_slice(part);
            address += part.len() as u64;
        }
    }

    pub fn clear(&mut self, addresses: Range<u64>) {
        for (number, page) in self.pages.range_mut(addresses.start / PAGE..=addresses.end / PAGE) {
            let [from, to] = [addresses.start, addresses.end]
                .map(|address| address.saturating_sub(number * PAGE).min(PAGE) as usize);
            page[from..to].fill(0);
        }
    }
}

/// A channel that the core drives.
struct Incoming {
    valid: Pin,
    ready: Pin,
    payload: Vec<Pin>,
    /// What it offered in the last cycle, if that was not taken.
    offered: Option<Vec<u64>>,
}

/// An address, and the limbs of a word, of its strobes and of its last bit.
type Beat = (u64, Vec<u64>);

struct Burst {
    address: u64,
    beats: u64,
    /// The cycle from which it may be answered.
    due: u64,
}

pub struct Slave {
    memory: Memory,
    /// The channels AR, AW and W.
    incoming: [Incoming; 3],
    /// `rvalid`, `rready`, `rdata`, `rlast`, `bvalid` and `bready`.
    outgoing: [Pin; 6],
    reads: VecDeque<Burst>,
    writes: VecDeque<Burst>,
    /// The words, strobes and last bits that wait for their address.
    beats: VecDeque<Vec<u64>>,
    /// The words of a write reach memory only as it is answered, the latest that the protocol allows.
    written: VecDeque<(u64, Vec<Beat>)>,
    /// Whether what it offers on R and on B has not been taken.
    offers: [bool; 2],
}

impl Incoming {
    /// What moves at the next edge.
    fn take(&mut self, pins: &mut Pins, is_ready: bool) -> Result<Option<Vec<u64>>, String> {
        pins.set(self.ready, is_ready);
        let offer = pins
            .is_set(self.valid)
            .then(|| self.payload.iter().flat_map(|&pin| pins.limbs(pin).to_vec()).collect());
        if self.offered.take().is_some_and(|earlier| offer.as_ref() != Some(&earlier)) {
            return Err("changed what it offered before that was taken".into());
        }
        Ok(if is_ready { offer } else { std::mem::replace(&mut self.offered, offer) })
    }
}

impl Slave {
    pub fn new(core: &Module, prefix: &str, memory: Memory) -> Self {
        let pin = |name: &str| Pin::named(core, &format!("{prefix}_{name}"));
        let channel = |name: &str, payload: &[&str]| {
            let [valid, ready] = ["valid", "ready"].map(|signal| pin(&format!("{name}{signal}")));
            Incoming {
                valid,
                ready,
                payload: payload.iter().map(|signal| pin(&format!("{name}{signal}"))).collect(),
                offered: None,
            }
        };
        let address = ["addr", "len", "size", "burst"];
        Self {
            memory,
            incoming: [
                channel("ar", &address),
                channel("aw", &address),
                channel("w", &["data", "strb", "last"]),
            ],
            outgoing: ["rvalid", "rready", "rdata", "rlast", "bvalid", "bready"].map(pin),
            reads: VecDeque::new(),
            writes: VecDeque::new(),
            beats: VecDeque::new(),
            written: VecDeque::new(),
            offers: [false; 2],
        }
    }

    /// Drives the core's inputs for the cycle `now`, and acts on what moves at its end. An error is the core's breach.
    pub fn cycle(
        &mut self,
        now: u64,
        pins: &mut Pins,
        pages: &mut Pages,
        stalls: &mut Stalls,
    ) -> Result<(), String> {
        self.answer(now, pins, pages, stalls)?;
        let due = now + u64::from(self.memory.latency);
        for (channel, bursts) in self.incoming.iter_mut().zip([&mut self.reads, &mut self.writes]) {
            if let Some(offer) = channel.take(pins, bursts.len() < MAX_BURSTS && stalls.passes())? {
                bursts.push_back(burst(self.memory, &offer, due)?);
            }
        }
        self.beats.extend(self.incoming[2].take(pins, self.beats.len() < MAX_BURSTS && stalls.passes())?);
        if let Some(Burst { address, beats, .. }) =
            take_first_if(&mut self.writes, |burst| burst.beats <= self.beats.len() as u64)
        {
            let words: Vec<_> = (address..)
                .step_by(self.memory.word_bytes() as usize)
                .zip(self.beats.drain(..beats as usize))
                .collect();
            if words.iter().position(|(_, word)| word[word.len() - 1] == 1) != Some(words.len() - 1) {
                return Err(format!("marked another beat than the last of its burst at {address:#x}"));
            }
            self.written.push_back((due, words));
        }
        Ok(())
    }

    fn answer(
        &mut self,
        now: u64,
        pins: &mut Pins,
        pages: &mut Pages,
        stalls: &mut Stalls,
    ) -> Result<(), String> {
        let ([rvalid, rready, rdata, rlast, bvalid, bready], word_bytes) =
            (self.outgoing, self.memory.word_bytes() as usize);
        if !self.offers[0]
            && let Some(burst) = self.reads.front_mut().filter(|burst| burst.due <= now && stalls.passes())
        {
            let mut word = vec![0; word_bytes];
            pages.read(burst.address, &mut word);
            pins.limbs(rdata)
                .iter_mut()
                .zip(word.as_chunks().0)
                .for_each(|(limb, &bytes)| *limb = u64::from_le_bytes(bytes));
            (burst.address, burst.beats, self.offers[0]) =
                (burst.address + word_bytes as u64, burst.beats - 1, true);
            pins.set(rlast, take_first_if(&mut self.reads, |burst| burst.beats == 0).is_some());
        }
        if !self.offers[1]
            && let Some((_, words)) =
                take_first_if(&mut self.written, |(due, _)| *due <= now && stalls.passes())
        {
            self.offers[1] = true;
            words
                .into_iter()
                .try_for_each(|(address, limbs)| store(pages, address, limbs.split_at(word_bytes / 8)))?;
        }
        for (offers, (valid, ready)) in self.offers.iter_mut().zip([(rvalid, rready), (bvalid, bready)]) {
            pins.set(valid, *offers);
            *offers &= !pins.is_set(ready);
        }
        Ok(())
    }
}

fn take_first_if<T>(queue: &mut VecDeque<T>, test: impl FnOnce(&T) -> bool) -> Option<T> {
    queue.front().is_some_and(test).then(|| queue.pop_front())?
}

fn burst(memory: Memory, offer: &[u64], due: u64) -> Result<Burst, String> {
    let (address, beats, word_bytes) = (offer[0], offer[1] + 1, u64::from(memory.word_bytes()));
    let is_plain = 1 << offer[2] == word_bytes && offer[3] == 1 && address % word_bytes == 0;
    let is_within = (memory.base..memory.base + memory.bytes).contains(&address)
        && address % PAGE + beats * word_bytes <= PAGE;
    (is_plain && is_within)
        .then_some(Burst { address, beats, due })
        .ok_or(format!("asked for a wrong burst of {beats} at {address:#x}"))
}

fn store(pages: &mut Pages, address: u64, (word, strobes): (&[u64], &[u64])) -> Result<(), String> {
    let bytes: Vec<_> = word.iter().flat_map(|limb| limb.to_le_bytes()).enumerate().collect();
    let is_set = |at: usize| strobes[at / 64] >> (at % 64) & 1 == 1;
    for run in bytes.chunk_by(|a, b| is_set(a.0) == is_set(b.0)).filter(|run| is_set(run[0].0)) {
        let start = address + run[0].0 as u64;
        let is_writable = |byte: u64| pages.writable.iter().any(|range| range.contains(&byte));
        if let Some(stray) = (start..).take(run.len()).find(|&byte| !is_writable(byte)) {
            return Err(format!("wrote the byte {stray:#x}, which is in none of its arrays"));
        }
        pages.write(start, &run.iter().map(|&(_, byte)| byte).collect::<Vec<_>>());
    }
    Ok(())
}
