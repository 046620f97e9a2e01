//! A UART with eight bits, no parity and one stop bit.

use crate::blocks::Stream;
use trefoil_netlist::{Builder, Wire, bits_for};

/// The bits of a frame: the start, a byte and the stop.
const FRAME: u32 = 10;

/// Each byte that comes in. There is no way to hold the sender back, so the reader must keep up.
pub fn receive<'m>(m: &'m Builder<'m>, line: Wire<'m>, cycles_per_bit: u32) -> Stream<'m> {
    let (always, is_low) = (m.truth(true), m.delay("is_low", m.delay("was_low", !line)));
    let (left, timer) =
        (m.state("bits_left", bits_for(FRAME), 0), m.register("timer", bits_for(cycles_per_bit)));
    let (is_idle, byte) = (left.eq(0), m.register("byte", 8));
    // Each bit is read in its middle.
    let samples = !is_idle & timer.eq(0);
    m.update(
        timer,
        always,
        is_idle.select(
            u128::from(cycles_per_bit / 2 - 1),
            samples.select(u128::from(cycles_per_bit - 1), timer - 1),
        ),
    );
    m.update(left, is_idle & is_low, u128::from(FRAME));
    m.update(left, samples, (left.eq(u128::from(FRAME)) & !is_low).select(0, left - 1));
    m.update(byte, samples, byte.above(1).then(!is_low));
    Stream::pushed(m, "bytes", 16, samples & left.eq(1) & !is_low, vec![byte])
}

pub fn transmit(bytes: Stream, cycles_per_bit: u32) -> Wire {
    let (m, byte) = (bytes.m, bytes.fields[0]);
    // The frame is kept inverted, so that the line idles high.
    let (frame, left) = (m.state("frame", FRAME - 1, 0), m.state("bits_left", bits_for(FRAME), 0));
    let (timer, starts) = (m.register("timer", bits_for(cycles_per_bit)), bytes.accept(left.eq(0)));
    let shifts = left.ne(0) & timer.eq(0);
    m.update(timer, m.truth(true), (left.eq(0) | shifts).select(u128::from(cycles_per_bit - 1), timer - 1));
    m.update(frame, starts | shifts, starts.select(m.truth(true).then(!byte), frame.above(1)));
    m.update(left, starts | shifts, starts.select(u128::from(FRAME), left - 1));
    !frame.bit(0)
}
