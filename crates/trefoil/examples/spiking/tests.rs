use super::*;
use trefoil_conformance::{open_device, usual_devices};

/// The spikes of all calls, and the weights at the end.
fn on(device: &str, neurons: usize, calls: u32) -> (Vec<u32>, Vec<i32>) {
    let (device, mut all) = (Device::__from_back_end(open_device(device).unwrap()), Vec::new());
    let weights = run_network(&device, neurons, calls, |spikes| all.extend(spikes)).unwrap();
    (all, weights)
}

fn plainly(count: usize, calls: u32) -> (Vec<u32>, Vec<i32>) {
    let Wiring { sources, mut weights } = Wiring::random(count);
    let (mut neurons, mut traces) = (vec![Neuron::default(); count], vec![0; count]);
    let (mut spikes, mut all) = (vec![0; count], Vec::new());
    for call in 0..calls {
        simulate(call * STEPS, &sources, &mut weights, &mut neurons, &mut traces, &mut spikes);
        all.extend(&spikes);
    }
    (all, weights)
}

#[test]
fn all_devices_give_the_spikes_and_weights_of_the_plain_function() {
    let expected = plainly(30, 2);
    assert!(expected.0.iter().filter(|&&word| word != 0).count() > 10);
    assert!(expected.1 != Wiring::random(30).weights, "the synapses should learn");
    let hardware = ["fpga,link=netlist", "simd,link=emulator"].map(String::from);
    for name in usual_devices().unwrap().iter().chain(&hardware) {
        assert!(on(name, 30, 2) == expected, "on {name}");
    }
}

#[test]
fn threads_and_ranks_share_a_large_network() {
    let expected = plainly(5000, 2);
    for name in ["cpu,threads=3", "mpi~3"] {
        assert!(on(name, 5000, 2) == expected, "on {name}");
    }
}

#[test]
fn the_plot_has_a_mark_for_each_spike() {
    let plot = raster::Raster(&[vec![0b101, 0, 0, 0, 0b10], vec![0, 1, 0, 0, 0]]).to_string();
    assert!(plot.contains(r#"d="M0 0v1M2 0v1M32 1v1""#) && plot.contains(r#"d="M1 4v1""#), "{plot}");
}
