//! A whole design for a board that has nothing but a serial port: a core, memory on the chip, and a bridge to the host.

mod bridge;
mod ram;
mod serial;

pub use bridge::Command;

use crate::platform::Platform;
use std::sync::Arc;
use trefoil_netlist::{Library, Module};

/// Its ports are `clk`, `is_locked`, `uart_receive` and `uart_transmit`. It is held in reset unless the second is set.
pub fn board(core: &Arc<Module>, platform: &Platform, baud: u32) -> Arc<Module> {
    Library::new(core.name.trim_end_matches("_core")).module("board", |m| {
        m.comment("The core, its memory, and the bridge that gives a host both over a serial line.");
        let reset = !m.delay("was_locked", m.delay("is_locked_now", m.input("is_locked", 1)));
        m.clock("clk", reset);
        let (part, cycles_per_bit) =
            (m.instance("the_core", core.clone()), (platform.clock_mhz * 1_000_000 + baud / 2) / baud);
        let received =
            m.within("receiver", || serial::receive(m, m.input("uart_receive", 1), cycles_per_bit));
        let byte_read = m.link("byte_read", 8);
        let bridge = m.within("bridge", || bridge::bridge(received, &part, byte_read));
        m.output(
            "uart_transmit",
            m.within("transmitter", || serial::transmit(bridge.replies, cycles_per_bit)),
        );
        let is_running = m.delay("core_runs", !(reset | bridge.resets));
        part.set("ap_rst_n", is_running);
        m.assign(byte_read, ram::ram(&part, platform.memory, is_running, bridge.access));
    })
}
