//! The AXI4-Lite slave, with the registers of a Vitis kernel and those that [`Interface`] adds.

use super::Stream;
use crate::interface::{self, AUTO_RESTART, Argument, Interface, Meaning, Message, START};
use trefoil_netlist::{Builder, Wire, bits_for};

/// The words of messages that may wait for the host.
const MESSAGE_WORDS: u32 = 512;

const PREFIX: &str = "s_axi_control";

/// One cycle's accesses.
struct Slave<'m> {
    m: &'m Builder<'m>,
    writes: Wire<'m>,
    write_address: Wire<'m>,
    datum: Wire<'m>,
    strobes: Wire<'m>,
    reads: Wire<'m>,
    read_address: Wire<'m>,
    /// A link.
    answer: Wire<'m>,
    /// Each word that can be read, with its offset.
    words: Vec<(u32, Wire<'m>)>,
}

pub struct Control<'m> {
    slave: Slave<'m>,
    pub arguments: Vec<Wire<'m>>,
    pub reply: Reply<'m>,
}

/// The host's answer to a request. Its word is there from the cycle after it arrives.
#[derive(Clone, Copy)]
pub struct Reply<'m> {
    pub arrives: Wire<'m>,
    /// The number of the accelerator that it is for.
    pub asker: Wire<'m>,
    pub word: Wire<'m>,
}

/// What the rest of the core tells the control.
pub struct Outcome<'m> {
    /// The results, when the call has ended.
    pub ends: Stream<'m>,
    pub messages: Stream<'m>,
    pub has_bus_error: Wire<'m>,
    pub is_aborted: Wire<'m>,
    pub identity: u64,
}

impl<'m> Slave<'m> {
    fn new(m: &'m Builder<'m>, address_bits: u32) -> Self {
        let input = |name: &str, width| m.input(&format!("{PREFIX}_{name}"), width);
        let output = |name: &str, wire| m.output(&format!("{PREFIX}_{name}"), wire);
        let channel = |name: &str, fields: &[(&str, u32)]| {
            let fields = fields.iter().map(|&(field, width)| input(field, width)).collect();
            let stream = Stream::new(m, name, input(&format!("{name}valid"), 1), fields);
            output(&format!("{name}ready"), stream.ready);
            stream.queued(name, 1)
        };
        // Each request waits in its queue until the host has taken the response.
        let respond = |name: &str, request: Stream<'m>| {
            let (is_answered, is_served) =
                (m.state(&format!("{name}_valid"), 1, 0), m.state(&format!("{name}_served"), 1, 0));
            let is_taken = is_answered & input(&format!("{name}ready"), 1);
            m.update(is_served, m.truth(true), request.valid & !is_served & !is_answered);
            m.update(is_answered, is_served | is_taken, is_served);
            output(&format!("{name}resp"), m.constant(2, 0));
            output(&format!("{name}valid"), is_answered);
            request.accept(is_taken);
            is_served
        };
        let write = Stream::join(vec![
            channel("aw", &[("awaddr", address_bits)]),
            channel("w", &[("wdata", 32), ("wstrb", 4)]),
        ]);
        let [write_address, datum, strobes] = write.parts();
        let writes = respond("b", write);
        let read = channel("ar", &[("araddr", address_bits)]);
        let (read_address, reads, answer) = (read.fields[0], respond("r", read), m.link("answer", 32));
        output("rdata", m.hold("read_word", reads, answer));
        Self { m, writes, write_address, datum, strobes, reads, read_address, answer, words: Vec::new() }
    }

    fn writes_byte(&self, offset: u32) -> Wire<'m> {
        self.writes & self.write_address.above(2).eq(u128::from(offset / 4)) & self.strobes.bit(offset % 4)
    }

    fn reads_word(&self, offset: u32) -> Wire<'m> {
        self.reads & self.read_address.above(2).eq(u128::from(offset / 4))
    }

    fn show(&mut self, offset: u32, value: Wire<'m>) {
        self.words.extend((offset..).step_by(4).zip(value.chunks(32)));
    }

    /// A register that the host writes and reads.
    fn setting(&mut self, name: &str, offset: u32, width: u32) -> Wire<'m> {
        let byte = |at: u32| {
            let datum = self.datum.slice(8 * (at % 4), (width - 8 * at).min(8));
            self.m.flag(&format!("{name}_byte{at}"), self.writes_byte(offset + at), datum)
        };
        let value = self.m.concat((0..width.div_ceil(8)).map(byte));
        self.show(offset, value);
        self.m.named(name, value)
    }
}

impl<'m> Control<'m> {
    pub fn new(m: &'m Builder<'m>, interface: &Interface, has_tasks: bool) -> Self {
        let registers = interface.registers();
        let mut slave = m.within("control", || Slave::new(m, bits_for(registers.end - 1).max(12)));
        let settings = interface.arguments.iter().zip(registers.arguments);
        let arguments = settings
            .map(|((name, argument), offset)| slave.setting(&format!("arg_{name}"), offset, argument.bits()))
            .collect();
        let asks = |message: &Message| matches!(message.meaning, Meaning::Allocate { .. } | Meaning::Host(_));
        let reply = match interface.messages.iter().any(asks) {
            true => Reply {
                arrives: slave.writes_byte(registers.reply + 7),
                asker: if has_tasks {
                    slave.setting("host_asker", registers.asker, Argument::Number.bits())
                } else {
                    m.constant(0, 0)
                },
                word: slave.setting("host_reply", registers.reply, 64),
            },
            false => Reply { arrives: m.truth(false), asker: m.constant(0, 0), word: m.constant(0, 0) },
        };
        Self { slave, arguments, reply }
    }

    /// Makes the rest of the registers, and `interrupt`. It gives the cycles in which a call starts.
    pub fn finish(
        self,
        interface: &Interface,
        Outcome { ends, messages, has_bus_error, is_aborted, identity }: Outcome<'m>,
    ) -> Wire<'m> {
        let (mut slave, registers) = (self.slave, interface.registers());
        let (m, always, datum) = (slave.m, slave.m.truth(true), slave.datum);
        let [start, is_running, done, has_failed] =
            ["ap_start", "is_running", "ap_done", "bus_error"].map(|name| m.state(name, 1, 0));
        let (starts, is_set) = (start & !is_running, slave.writes_byte(interface::CONTROL));
        let restarts = m.flag("auto_restart", is_set, datum.bit(AUTO_RESTART.ilog2()));
        let (results, ends) = (ends.fields.clone(), ends.accept(always));
        m.update(start, ends, restarts);
        m.update(start, is_set & datum.bit(START.ilog2()), 1);
        m.update(is_running, starts | ends, starts);
        m.update(done, ends | slave.reads_word(interface::CONTROL), ends);
        m.update(has_failed, starts | has_bus_error, has_bus_error);
        // The core takes new arguments only when it is done, so `ap_ready` is `ap_done`.
        slave.show(
            interface::CONTROL,
            m.concat([start, done, !(start | is_running), done, m.constant(3, 0), restarts]),
        );
        registers
            .results
            .iter()
            .zip(results)
            .for_each(|(&offset, result)| slave.show(offset, m.hold("call_result", ends, result)));
        let cycles = m.register("call_cycles", 48);
        m.update(cycles, starts | is_running, is_running.select(cycles + 1, 1));
        slave.show(registers.cycles, cycles);
        slave.show(registers.identity, m.constant(64, identity.into()));

        // A word is counted once it has surely reached the end of its queue.
        let pushed = crate::logic::delayed_flags(m, "message_pushed", messages.moves(), 3).top();
        let (count, messages) = (
            m.state("message_count", bits_for(MESSAGE_WORDS), 0),
            messages.queued("messages", MESSAGE_WORDS),
        );
        slave.show(registers.message, messages.valid.select(messages.fields[0], 0));
        let popped = messages.accept(slave.reads_word(registers.message));
        m.update(count, pushed ^ popped, pushed.select(count + 1, count - 1));
        slave.show(
            registers.status,
            count.resize(interface::ABORTED.ilog2()).then(is_aborted).then(has_failed),
        );

        let is_enabled = slave.setting("global_interrupt_enable", interface::GLOBAL_INTERRUPT_ENABLE, 1);
        let (enables, status) = (
            slave.setting("interrupt_enable", interface::INTERRUPT_ENABLE, 3),
            m.state("interrupt_status", 3, 0),
        );
        let toggled = slave.writes_byte(interface::INTERRUPT_STATUS).select(datum.resize(3), 0);
        m.update(status, always, (status ^ toggled) | enables & m.concat([ends, ends, count.ne(0)]));
        slave.show(interface::INTERRUPT_STATUS, status);
        m.output("interrupt", m.flag("interrupt_line", always, is_enabled & status.ne(0)));

        let is_read =
            |offset: u32| m.delay("is_addressed", slave.read_address.above(2).eq(u128::from(offset / 4)));
        m.assign(
            slave.answer,
            m.any(slave.words.iter().map(|&(offset, word)| is_read(offset).select(word, 0))),
        );
        starts
    }
}
