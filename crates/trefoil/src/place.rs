//! The parts of this machine.

use std::fmt;
use trefoil_runtime::PlaceKind as Inner;

/// A part of this machine: a node of a tree, whose root is [`Place::machine`].
///
/// ```
/// use trefoil::{Device, Place, PlaceKind};
///
/// for node in Place::machine().children().iter().filter(|place| place.kind() == PlaceKind::Node) {
///     println!("{} has {} threads: open `{}`", node.name(), node.cpus().len(), node.device());
/// }
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    kind: PlaceKind,
    name: String,
    device: String,
    cpus: Vec<usize>,
    bytes: u64,
    children: Vec<Self>,
}

/// What a [`Place`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum PlaceKind {
    /// The root.
    Machine,
    /// A NUMA node: memory, with the cores that are nearest to it.
    Node,
    /// A cache for data. Its name gives its level, as in `L2`.
    Cache,
    /// A core, with its hardware threads.
    Core,
    /// A GPU, or another device that is no part of the processor.
    Accelerator,
}

impl Place {
    /// The nodes, caches and cores that this process may use, and the accelerators. It loads their drivers.
    pub fn machine() -> Self {
        Self::new(trefoil_devices::machine())
    }

    fn new(
        trefoil_runtime::Place { kind, name, device, cpus, bytes, children }: trefoil_runtime::Place,
    ) -> Self {
        let kind = match kind {
            Inner::Machine => PlaceKind::Machine,
            Inner::Node => PlaceKind::Node,
            Inner::Cache(_) => PlaceKind::Cache,
            Inner::Core => PlaceKind::Core,
            Inner::Accelerator => PlaceKind::Accelerator,
        };
        Self {
            kind,
            name,
            device,
            cpus: Vec::from_iter(cpus),
            bytes,
            children: children.into_iter().map(Self::new).collect(),
        }
    }

    /// What it is.
    pub fn kind(&self) -> PlaceKind {
        self.kind
    }

    /// What people call it, such as `node 0`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The string for [`Device::open`](crate::Device::open) that keeps to it. More keys may follow, as in `,memory=1GiB`.
    pub fn device(&self) -> &str {
        &self.device
    }

    /// The system's numbers of its hardware threads, in rising order.
    pub fn cpus(&self) -> &[usize] {
        &self.cpus
    }

    /// The size of its memory or cache. It is 0 for a core, and where it is unknown.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// The places within it.
    pub fn children(&self) -> &[Self] {
        &self.children
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}
