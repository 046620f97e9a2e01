//! What shapes a processor.

use crate::isa::MAX_REGISTERS;
use trefoil_fpga::{
    Platform,
    kit::{Family, Memory, Way},
};
use trefoil_ir::Result;
use trefoil_runtime::{DeviceState, Spec};

const DEFAULT_ELEMENTS: usize = 16;
const MAX_ELEMENTS: usize = 1024;
const MAX_ECP5_MHZ: u32 = 80;

/// One configuration of the processor.
#[derive(Clone, Debug)]
pub struct Config {
    /// What it must fit.
    pub platform: Platform,
    pub(crate) elements: u32,
    pub(crate) has_floats: bool,
}

impl Config {
    /// That of a device string, on another platform if one is named.
    pub fn read(spec: &Spec, platform: Option<&str>) -> Result<(Self, DeviceState)> {
        spec.allow_one_device()?;
        let state =
            DeviceState::new(spec, &[&["platform", "pes", "floats", "batch"][..], &Way::KEYS].concat())?;
        let mut platform = Platform::find(platform.or(spec.verbatim("platform")?).unwrap_or("sim"))?;
        if platform.part.family == Family::Ecp5 {
            // A circuit's pipelines are cut to fit the clock. An addition and its forwarding cannot be.
            platform.clock_mhz = platform.clock_mhz.min(MAX_ECP5_MHZ);
        }
        let elements = spec.number("pes", 1..=MAX_ELEMENTS)?.unwrap_or(DEFAULT_ELEMENTS) as u32;
        let has_floats = spec.choice("floats", &[("hard", true), ("soft", false)])?;
        let has_floats = has_floats.unwrap_or(platform.part.family != Family::Ecp5);
        Ok((Self { platform, elements, has_floats }, state))
    }

    /// Those of either file. The long pipelines of floats need more to keep them busy.
    pub(crate) fn registers(&self) -> u32 {
        if self.has_floats { MAX_REGISTERS } else { MAX_REGISTERS / 2 }
    }

    /// The part of the platform's memory that programs reach. Addresses wrap around in it, so any load is harmless.
    pub(crate) fn memory(&self) -> Memory {
        Memory { bytes: 1 << self.address_bits(), ..self.platform.memory }
    }

    pub(crate) fn address_bits(&self) -> u32 {
        self.platform.memory.bytes.ilog2().min(u32::BITS)
    }
}
