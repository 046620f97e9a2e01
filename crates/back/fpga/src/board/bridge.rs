//! Carries out the host's commands.
//!
//! A command is its byte, an address of four bytes and a count of two, the low ones first. So many bytes then go in or
//! come out. Last, the bridge sends the sum of all bytes of the command in both directions.

use super::ram::{self, Access};
use crate::blocks::{Stream, machine::next_states};
use trefoil_netlist::{Part, Wire};

/// A command whose bytes stop for 2 to the power of this many cycles is dropped.
const PATIENCE_BITS: u32 = 26;
const HEADER_BYTES: u32 = 7;

/// The first byte of a command.
#[derive(Clone, Copy)]
pub enum Command {
    ReadMemory = 0xa0,
    WriteMemory = 0xa1,
    ReadRegister = 0xa2,
    WriteRegister = 0xa3,
    /// Of the core. The memory keeps its contents.
    Reset = 0xa4,
}

#[derive(Clone, Copy)]
enum State {
    Header,
    Begin,
    Ask,
    Await,
    Next,
    Receive,
    Fetch,
    Send,
    Sum,
}

impl From<State> for usize {
    fn from(state: State) -> Self {
        state as Self
    }
}

pub struct Bridge<'m> {
    pub replies: Stream<'m>,
    pub access: Access<'m>,
    pub resets: Wire<'m>,
}

pub fn bridge<'m>(received: Stream<'m>, core: &Part<'m>, byte_read: Wire<'m>) -> Bridge<'m> {
    use State::*;
    let (m, always, byte) = (received.m, received.m.truth(true), received.fields[0]);
    let states = m.state("state", Sum as u32 + 1, 1 << Header as u32);
    let is = |state: State| states.bit(state as u32);
    let [command, address, count, word, sum] =
        [("command", 8), ("address", 32), ("count", 16), ("word", 32), ("sum", 8)]
            .map(|(name, width)| m.register(name, width));
    let (writes, is_register, is_reset) = (command.bit(0), command.bit(1), command.bit(2));
    let (arrives, got) = (received.accept(is(Header) | is(Receive)), m.state("header_bytes", 3, 0));
    let is_last_of_header = arrives & got.eq(u128::from(HEADER_BYTES - 1));
    let shifted = m.concat([address, count, byte]).split([8, 32, 16]);
    [command, address, count]
        .into_iter()
        .zip(shifted)
        .for_each(|(register, next)| m.update(register, is(Header) & arrives, next));
    m.update(got, is(Header) & arrives, is_last_of_header.select(0, got + 1));

    let reply = is(Sum).select(sum, is_register.select(word.resize(8), byte_read));
    let replies = Stream::new(m, "reply", is(Send) | is(Sum), vec![reply]);
    let passes = is(Receive) & arrives | is(Send) & replies.ready;
    m.update(sum, arrives, (is(Header) & got.eq(0)).select(0, sum) + byte);
    m.update(sum, is(Send) & replies.ready, sum + reply);
    m.update(count, passes, count - 1);
    m.update(address, passes & !is_register, address + 1);
    m.update(word, passes, word.above(8).then(byte));

    let (set, get) = (
        |name: &str, wire| core.set(&format!("s_axi_control_{name}"), wire),
        |name: &str| core.get(&format!("s_axi_control_{name}")),
    );
    for (channel, is_used) in [("aw", writes), ("w", writes), ("ar", !writes)] {
        let is_offered = m.state(&format!("{channel}_valid"), 1, 0);
        m.update(is_offered, is(Ask) | get(&format!("{channel}ready")), is(Ask) & is_used);
        set(&format!("{channel}valid"), is_offered);
    }
    for (name, wire) in [
        ("awaddr", address),
        ("araddr", address),
        ("wdata", word),
        ("wstrb", m.constant(4, 0xf)),
        ("bready", always),
        ("rready", always),
    ] {
        set(name, wire);
    }
    m.update(word, get("rvalid"), get("rdata"));

    let (silence, waited) = (m.register("silence", PATIENCE_BITS + 1), m.register("fetch_cycles", 3));
    m.update(silence, always, (arrives | !(is(Header) | is(Receive)) | silence.top()).select(0, silence + 1));
    m.update(got, silence.top(), 0);
    m.update(waited, always, is(Fetch).select(waited + 1, 0));
    let (is_known, is_answered) =
        (command.above(3).eq(Command::Reset as u128 >> 3), get("bvalid") | get("rvalid"));
    let transitions: [&[(Wire, State)]; Sum as usize + 1] = [
        &[(is_last_of_header, Begin)],
        &[(!is_known, Header), (is_register & !writes, Ask), (always, Next)],
        &[(always, Await)],
        &[(is_answered & writes, Sum), (is_answered, Next)],
        &[(count.eq(0) & is_register & writes, Ask), (count.eq(0), Sum), (writes, Receive), (always, Fetch)],
        &[(arrives, Next), (silence.top(), Header)],
        &[(waited.eq(u128::from(ram::BYTE_CYCLES)), Send)],
        &[(replies.ready, Next)],
        &[(replies.ready, Header)],
    ];
    m.update(states, always, next_states(states, &transitions));
    let access = Access {
        reads: (is(Fetch) | is(Send)) & !is_register,
        writes: is(Receive) & arrives & !is_register,
        address,
        byte,
    };
    Bridge { replies, access, resets: (is(Begin) | is(Next) | is(Sum)) & is_known & is_reset }
}
