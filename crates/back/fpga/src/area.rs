//! Estimates what a circuit takes of a chip, in a millisecond instead of a synthesiser's minutes.

use crate::{logic::Timing, platform::Resources};
use foldhash::HashMap;
use trefoil_netlist::{Gate, Module, Net, Source, Storage};

/// A memory of more words is made of blocks of RAM, each of which has so many bits and is at most so wide.
const LUT_RAM_ADDRESS_BITS: u32 = 5;
const BLOCK_BITS: u64 = 18 << 10;
const BLOCK_WIDTH: u64 = 36;
const BLOCK_KIB: u64 = 2;

impl Resources {
    fn add(&mut self, other: Self) {
        self.luts += other.luts;
        self.flip_flops += other.flip_flops;
        self.multipliers += other.multipliers;
        self.ram_kib += other.ram_kib;
    }

    pub fn named(self) -> [(&'static str, u64); 4] {
        [
            ("LUTs", self.luts),
            ("flip-flops", self.flip_flops),
            ("multipliers", self.multipliers),
            ("KiB of RAM", self.ram_kib),
        ]
    }

    /// The first of which this needs too much, how much, and how much there is. Logic may fill only so many percent.
    pub fn excess(self, available: Self, percent: u64) -> Option<(&'static str, u64, u64)> {
        let share = |count: u64| count / 100 * percent;
        let usable =
            Self { luts: share(available.luts), flip_flops: share(available.flip_flops), ..available };
        let pairs = self.named().into_iter().zip(usable.named());
        pairs
            .map(|((name, needed), (_, there))| (name, needed, there))
            .find(|(_, needed, there)| needed > there)
    }
}

pub fn estimate(top: &Module, timing: Timing) -> Resources {
    let mut areas = HashMap::<&str, Resources>::default();
    for module in top.hierarchy() {
        let mut area = Resources::default();
        module.live().into_iter().for_each(|net| area.add(of_net(module, net, timing)));
        module.instances.iter().for_each(|instance| area.add(areas[&instance.module.name[..]]));
        areas.insert(&module.name, area);
    }
    areas[&top.name[..]]
}

fn of_net(module: &Module, net: Net, timing: Timing) -> Resources {
    let (node, none) = (&module.nodes[net], Resources::default());
    let (width, arg_width) = (u64::from(node.width), |at: usize| u64::from(module.width(node.args[at])));
    // Gates that work bit by bit share tables, the more the larger those are.
    let shared = |inputs: u64| Resources { luts: inputs.div_ceil(u64::from(timing.lut_inputs - 1)), ..none };
    match (node.gate, module.source(net)) {
        (_, Some(Source::Register(register))) if register.initial.is_some() => Resources {
            flip_flops: width,
            ..shared(2 * width * register.updates.len().saturating_sub(1) as u64)
        },
        (Gate::And | Gate::Or | Gate::Xor, _) => shared(width),
        (Gate::Mux, _) => shared(3 * width),
        (Gate::Equal, _) => shared(2 * arg_width(0)),
        (Gate::Shl | Gate::Shr, _) => shared(3 * width * arg_width(1)),
        (Gate::Add | Gate::Sub | Gate::Less, _) => Resources { luts: arg_width(0), ..none },
        (Gate::Mul, _) => Resources { multipliers: 1, ..none },
        (Gate::Call(memory), _) => of_memory(&module.memories[memory as usize]),
        _ => none,
    }
}

fn of_memory(memory: &Storage) -> Resources {
    let (width, depth) = (u64::from(memory.width), 1_u64 << memory.address_bits);
    match memory.address_bits <= LUT_RAM_ADDRESS_BITS {
        true => Resources { luts: 3 * width * depth.div_ceil(16) / 2, ..Resources::default() },
        false => Resources {
            ram_kib: BLOCK_KIB * width.div_ceil(BLOCK_WIDTH).max((width * depth).div_ceil(BLOCK_BITS)),
            ..Resources::default()
        },
    }
}
