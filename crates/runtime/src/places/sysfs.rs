//! Reads the nodes, caches and cores that Linux lists. What it does not list is left out.

use super::{Place, PlaceKind, parse_list, spelled};
use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
};

/// The machine under `root`, as far as it has the `allowed` threads.
pub fn read(root: &Path, allowed: BTreeSet<usize>) -> Place {
    let among_allowed = |path: PathBuf| Some(&parse_list(&text(path)?, ',')? & &allowed);
    let mut nodes = Vec::new();
    for number in text(root.join("node/online")).and_then(|list| parse_list(&list, ',')).unwrap_or_default() {
        let folder = root.join(format!("node/node{number}"));
        let cpus = among_allowed(folder.join("cpulist")).unwrap_or_default();
        nodes.push(node(number, cpus, text(folder.join("meminfo")).and_then(|info| total_bytes(&info))));
    }
    if nodes.is_empty() {
        nodes.push(node(
            0,
            allowed.clone(),
            text("/proc/meminfo".into()).and_then(|info| total_bytes(&info)),
        ));
    }

    let (mut caches, mut cores) = (BTreeMap::new(), BTreeSet::new());
    for &cpu in &allowed {
        let folder = root.join(format!("cpu/cpu{cpu}"));
        cores.insert(among_allowed(folder.join("topology/thread_siblings_list")).unwrap_or([cpu].into()));
        for index in
            (0..).map(|at| folder.join(format!("cache/index{at}"))).take_while(|index| index.is_dir())
        {
            let level = text(index.join("level")).and_then(|level| level.parse::<u32>().ok());
            let kib = text(index.join("size")).and_then(|size| size.strip_suffix('K')?.parse::<u64>().ok());
            if let (Some(level), Some(cpus)) = (level, among_allowed(index.join("shared_cpu_list")))
                && text(index.join("type")).is_some_and(|kind| kind != "Instruction")
            {
                // A cache may serve several nodes, and then stands under each.
                for part in nodes.iter().map(|node| &node.cpus & &cpus).filter(|part| !part.is_empty()) {
                    caches.insert((Reverse(level), part), kib.unwrap_or(0) << 10);
                }
            }
        }
    }

    let bytes = nodes.iter().map(|node| node.bytes).sum();
    let mut machine = Place {
        device: "cpu".into(),
        children: nodes,
        ..place(PlaceKind::Machine, "machine".into(), allowed, bytes)
    };
    for ((Reverse(level), cpus), bytes) in caches {
        machine.adopt(place(PlaceKind::Cache(level), format!("L{level}"), cpus, bytes));
    }
    for (number, cpus) in cores.into_iter().enumerate() {
        machine.adopt(place(PlaceKind::Core, format!("core {number}"), cpus, 0));
    }
    machine
}

fn place(kind: PlaceKind, name: String, cpus: BTreeSet<usize>, bytes: u64) -> Place {
    Place { kind, name, device: format!("cpu,cores={}", spelled(&cpus)), cpus, bytes, children: Vec::new() }
}

fn node(number: usize, cpus: BTreeSet<usize>, bytes: Option<u64>) -> Place {
    Place {
        device: format!("cpu,node={number}"),
        ..place(PlaceKind::Node, format!("node {number}"), cpus, bytes.unwrap_or(0))
    }
}

fn text(path: PathBuf) -> Option<String> {
    fs::read_to_string(path).ok().map(|text| text.trim().into())
}

fn total_bytes(meminfo: &str) -> Option<u64> {
    Some(meminfo.split_once("MemTotal:")?.1.split_whitespace().next()?.parse::<u64>().ok()? << 10)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Two nodes of two cores, each with the threads `n` and `n + 4`.
    fn two_sockets() -> tempfile::TempDir {
        let root = tempfile::tempdir().unwrap();
        let write = |path: String, text: String| {
            let path = root.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text + "\n").unwrap();
        };
        write("node/online".into(), "0-1".into());
        let of_node =
            |node: usize| format!("{}-{},{}-{}", 2 * node, 2 * node + 1, 2 * node + 4, 2 * node + 5);
        for node in 0..2 {
            write(format!("node/node{node}/cpulist"), of_node(node));
            write(format!("node/node{node}/meminfo"), format!("Node {node} MemTotal:   8388608 kB"));
        }
        for cpu in 0..8 {
            let siblings = format!("{},{}", cpu % 4, cpu % 4 + 4);
            write(format!("cpu/cpu{cpu}/topology/thread_siblings_list"), siblings.clone());
            let caches = [
                (1, "Data", "48K", siblings.clone()),
                (1, "Instruction", "32K", siblings),
                (3, "Unified", "2048K", of_node(cpu % 4 / 2)),
            ];
            for (at, (level, kind, size, shared)) in caches.into_iter().enumerate() {
                for (file, text) in [
                    ("level", level.to_string()),
                    ("type", kind.into()),
                    ("size", size.into()),
                    ("shared_cpu_list", shared),
                ] {
                    write(format!("cpu/cpu{cpu}/cache/index{at}/{file}"), text);
                }
            }
        }
        root
    }

    #[test]
    fn caches_and_cores_stand_under_their_nodes() {
        let expected = "\
machine (16.0 GiB): cpu
  node 0 (8.0 GiB): cpu,node=0
    L3 (2.0 MiB): cpu,cores=0-1+4-5
      L1 (48 KiB), core 0: cpu,cores=0+4
      L1 (48 KiB), core 1: cpu,cores=1+5
  node 1 (8.0 GiB): cpu,node=1
    L3 (2.0 MiB), L1 (48 KiB), core 2: cpu,cores=2
";
        assert_eq!(read(two_sockets().path(), [0, 1, 2, 4, 5].into()).to_string(), expected);
    }

    #[test]
    fn a_machine_that_lists_nothing_has_one_node_of_plain_cores() {
        let machine = read(tempfile::tempdir().unwrap().path(), [0, 3].into());
        let cores = Vec::from_iter(machine.children[0].children.iter().map(|core| &*core.device));
        assert_eq!((machine.children.len(), cores), (1, vec!["cpu,cores=0", "cpu,cores=3"]));
    }
}
