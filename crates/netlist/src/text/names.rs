//! Identifiers that are legal in Verilog, SystemVerilog and VHDL alike.

use crate::Module;
use std::collections::{HashMap, HashSet};

const MAX_LENGTH: usize = 60;

/// The keywords and predefined names that have an underscore. A name without one always gets a number.
const RESERVED: &str = "accept_on always_comb always_ff always_latch assume_guarantee bit_of first_match ignore_bins \
    illegal_bins join_any join_none keep_hierarchy pulsestyle_ondetect pulsestyle_onevent reject_on restrict_guarantee rising_edge \
    s_always s_eventually s_nexttime s_until s_until_with shift_left shift_right std_logic std_logic_vector \
    sync_accept_on sync_reject_on to_integer until_with unused_bits wait_order";

/// Any text as lower-case words with single underscores between them, which starts with a letter.
pub fn identifier(text: &str) -> String {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let mut name = words.collect::<Vec<_>>().join("_").to_ascii_lowercase();
    if !name.starts_with(|c: char| c.is_ascii_alphabetic()) {
        name.insert(0, 'v');
    }
    name.truncate(MAX_LENGTH);
    name.trim_end_matches('_').into()
}

/// The names that one module uses.
pub struct Names {
    taken: HashSet<String>,
    numbers: HashMap<String, u32>,
}

impl Names {
    pub fn new(module: &Module) -> Self {
        let ports = module.ports.iter().map(|port| &port.name[..]);
        let modules = module.instances.iter().map(|instance| &instance.module.name[..]);
        let taken = RESERVED.split(' ').chain(ports).chain(modules).chain([module.clock, &module.name]);
        Self { taken: taken.map(str::to_ascii_lowercase).collect(), numbers: HashMap::new() }
    }

    /// A new name that is like the hint.
    pub fn claim(&mut self, hint: &str) -> String {
        let base = identifier(hint);
        let mut name = base.clone();
        while !name.contains('_') || !self.taken.insert(name.clone()) {
            let number = self.numbers.entry(base.clone()).or_default();
            *number += 1;
            name = format!("{base}_{number}");
        }
        name
    }
}
