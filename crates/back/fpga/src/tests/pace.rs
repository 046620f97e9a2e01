//! Pipelines stay full. Cycles are counted, not timed, so they are the same on any machine.

use super::{assert_right, call, circuit, program, simulated};
use crate::{Platform, simulation::recording::Recording};
use trefoil_ir::Error;
use trefoil_runtime::Device;

#[track_caller]
fn steps_per_cycle(device: &str, name: &str, size: u64, steps: u64) -> f64 {
    let device = simulated(device);
    assert!(assert_right(&device, &program(name), size, 1 << 15).results.is_ok());
    steps as f64 / device.stats().cycles as f64
}

#[test]
fn each_kind_of_loop_starts_a_trip_in_most_cycles() {
    let (flat, square) = (1 << 14, 128);
    for (name, size, steps) in [
        ("scale", flat, flat),
        ("reverse", flat, flat),
        ("mirror", flat, flat),
        ("turn", square, flat),
        ("chase", 200, 200 * 80),
        ("planes", flat, flat),
        ("pairs", flat, flat),
        ("running_sum", flat, flat),
        ("compact", flat, flat),
        ("search", flat, flat),
        ("rounds", flat / 2, 8 * flat),
        ("gather", flat, flat),
        ("total", flat, flat),
        ("histogram", flat, flat),
        ("transpose", square, flat),
        ("row_sums", square, flat),
        ("stencil", square, flat),
        ("uneven", 1000, 16_500),
    ] {
        let rate = steps_per_cycle("fpga", name, size, steps);
        assert!((0.85..1.05).contains(&rate), "{name}: {rate}");
    }
}

#[test]
fn trips_that_were_started_in_vain_neither_store_nor_fault() {
    let (device, search) = (simulated("fpga,stalls=random"), program("search"));
    let faults: Vec<_> =
        (0..40).map(|size| assert_right(&device, &search, size, 32).results.is_err()).collect();
    assert!(!faults[20] && faults[39]);
}

#[test]
fn lanes_multiply_the_rate() {
    for (name, size, steps) in
        [("scale", 1 << 15, 1 << 15), ("total", 1 << 15, 1 << 15), ("uneven", 2000, 33_000)]
    {
        let rate = steps_per_cycle("fpga,lanes=4", name, size, steps);
        assert!(rate > 3.0, "{name}: {rate}");
    }
}

#[test]
fn an_interval_shares_operators() {
    let adders =
        |device| circuit(device, &program("stencil")).verilog().matches("    stencil_f32_add").count();
    assert_eq!((adders("fpga"), adders("fpga,ii=3")), (9, 3));
    assert!((0.3..0.34).contains(&steps_per_cycle("fpga,ii=3", "stencil", 64, 64 * 64)));
}

/// For a call on 128 x 128 elements, the cycles in which each of these signals of the master is set.
fn traffic<const N: usize>(name: &str, size: u64, signals: [&str; N]) -> [usize; N] {
    let (program, recording, memory) =
        (program(name), Recording::default(), Platform::find("sim").unwrap().memory);
    let circuit = circuit("fpga", &program);
    let device = simulated("fpga").over(recording.board(&circuit, memory, None));
    assert_right(&device, &program, size, 128 * 128);
    signals.map(|signal| {
        recording
            .of(&circuit.core, &format!("m_axi_gmem0_{signal}"))
            .iter()
            .filter(|level| level[0] == 1)
            .count()
    })
}

const WORDS: usize = 128 * 128 * 4 / 64;

#[test]
fn a_stencil_reads_each_element_once() {
    assert_eq!(traffic("stencil", 128, ["rvalid"]), [WORDS]);
}

#[test]
fn walks_in_either_direction_make_whole_bursts() {
    for name in ["scale", "reverse", "mirror"] {
        let counts = traffic(name, 128 * 128, ["arvalid", "rvalid", "awvalid", "wvalid"]);
        assert_eq!(counts, [WORDS / 4, WORDS, WORDS / 4, WORDS], "{name}");
    }
}

#[test]
fn a_transpose_moves_each_word_once() {
    for name in ["transpose", "turn"] {
        assert_eq!(traffic(name, 128, ["rvalid", "wvalid"]), [WORDS; 2], "{name}");
    }
}

#[test]
fn only_what_is_needed_is_copied() {
    let device = simulated("fpga");
    assert_right(&device, &program("scale"), 100, 1000);
    assert_eq!((device.stats().bytes_to_device, device.stats().bytes_to_host), (400, 400));
}

#[test]
fn a_fault_ends_a_loop_of_any_length() {
    for device in ["fpga", "fpga,lanes=3"] {
        let outcome = assert_right(&simulated(device), &program("scale"), u64::MAX, 2000);
        assert!(matches!(outcome.results, Err(Error::Fault { .. })));
        assert!(assert_right(&simulated(device), &program("doomed"), 0, 1).results.is_err());
    }
}

#[test]
fn a_call_that_takes_too_long_leaves_the_device_working() {
    let text = "version 1 fn @spin(%n: u64, %x: [f32], %out: mut [f32]) -> u64 {
        %last = for %i in 0..%n (%hash = 1u64) { %next = mul %hash, 3  yield %next }
        return %last
    }";
    let (device, spin) = (
        simulated("fpga,timeout=1"),
        trefoil_runtime::Program::parse("spin.tir", text.as_bytes(), "spin").unwrap(),
    );
    assert!(call(&device, &spin, u64::MAX, 1).results.unwrap_err().to_string().contains("raise `timeout`"));
    assert_right(&device, &spin, 0, 1);
}
