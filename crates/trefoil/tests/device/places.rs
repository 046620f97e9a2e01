//! The machine's tree, and devices that keep to a part of it.

use crate::{LARGE, double, process::alone};
use std::fs;
use trefoil::{Device, Error, Place, PlaceKind, kernel};

fn all(place: &Place) -> Vec<&Place> {
    [place].into_iter().chain(place.children().iter().flat_map(all)).collect()
}

fn allowed(status: &str) -> &str {
    status.lines().find_map(|line| line.strip_prefix("Cpus_allowed_list:")).unwrap().trim()
}

#[test]
fn each_place_holds_its_children_and_names_a_device() {
    let machine = Place::machine();
    let cores = all(&machine).into_iter().filter(|place| place.kind() == PlaceKind::Core);
    let mut cpus: Vec<usize> = cores.flat_map(|core| core.cpus().to_vec()).collect();
    cpus.sort_unstable();
    assert!(!cpus.is_empty() && cpus == machine.cpus());
    for place in all(&machine).into_iter().filter(|place| !place.cpus().is_empty()) {
        assert!(
            place.children().iter().flat_map(Place::cpus).all(|cpu| place.cpus().contains(cpu)),
            "{place}"
        );
        Device::open(place.device()).unwrap();
    }
}

#[trefoil::host]
fn only_cpu() -> Option<usize> {
    allowed(&fs::read_to_string("/proc/thread-self/status").unwrap()).parse().ok()
}

#[kernel]
fn where_it_runs() -> Option<usize> {
    only_cpu()
}

#[test]
fn the_caller_and_the_workers_keep_to_their_cores() {
    alone("places::the_caller_and_the_workers_keep_to_their_cores", || {
        let own = || allowed(&fs::read_to_string("/proc/thread-self/status").unwrap()).to_owned();
        let (cpu, before) = (*Place::machine().cpus().last().unwrap(), own());
        let device = Device::open(&format!("cpu,cores={cpu},threads=3")).unwrap();
        let threads = || fs::read_dir("/proc/self/task").unwrap().map(|entry| entry.unwrap().path());
        let earlier: Vec<_> = threads().collect();
        assert_eq!(where_it_runs::run(&device).unwrap(), Some(cpu));
        double::run(&device, &vec![1; 10 * LARGE], &mut vec![0; 10 * LARGE]).unwrap();
        let statuses = threads()
            .filter(|thread| !earlier.contains(thread))
            .flat_map(|thread| fs::read_to_string(thread.join("status")));
        assert_eq!(statuses.filter(|status| allowed(status) == cpu.to_string()).count(), 2);
        assert_eq!(own(), before);
    });
}

#[test]
fn memory_comes_from_the_node_and_stays_under_the_cap() {
    alone("places::memory_comes_from_the_node_and_stays_under_the_cap", || {
        let machine = Place::machine();
        let node = machine.children().iter().find(|place| !place.cpus().is_empty()).unwrap();
        let device = Device::open(&format!("{},memory=10MB", node.device())).unwrap();
        let _buffer = device.upload(&vec![1_u8; 6_000_000]).unwrap();
        assert!(matches!(device.zeros::<u8>(6_000_000), Err(Error::OutOfMemory { .. })));
        let policy = node.device().replace("cpu,node=", " bind:");
        match fs::read_to_string("/proc/self/numa_maps") {
            Ok(maps) if maps.contains(&policy) => {}
            // A container may forbid it, which only matters where there is a choice.
            _ if machine.children().iter().filter(|place| place.kind() == PlaceKind::Node).count() == 1 => {
                trefoil_conformance::report_skip(
                    "the binding of memory",
                    "this system has one node, and shows no policy",
                );
            }
            maps => panic!("no{policy} in {maps:?}"),
        }
    });
}
