//! How long gates take on a family of chips, in picoseconds and with their routes.

use crate::platform::{Family, Platform};
use trefoil_netlist::{Gate, Wire};

#[derive(Clone, Copy, Debug)]
pub struct Timing {
    /// What a cycle leaves for logic.
    pub budget: u32,
    /// One level of look-up tables.
    pub lut: u32,
    pub lut_inputs: u32,
    /// One bit of a carry chain.
    carry: u32,
    multiplier: u32,
    /// The unsigned factors that one multiplier takes.
    pub factor_bits: [u32; 2],
    /// Whether the way to a multiplier, and the way back, each take a cycle of their own.
    pub has_far_multipliers: bool,
}

impl Timing {
    pub fn of(platform: &Platform) -> Self {
        let period = 1_000_000 / platform.clock_mhz;
        let budget = |register: u32, lut: u32| period.saturating_sub(register).max(lut);
        match platform.part.family {
            Family::Ecp5 => Self {
                budget: budget(3700, 1100),
                lut: 1100,
                lut_inputs: 4,
                carry: 45,
                multiplier: 6500,
                factor_bits: [18, 18],
                has_far_multipliers: true,
            },
            Family::UltraScalePlus => Self {
                budget: budget(900, 450),
                lut: 450,
                lut_inputs: 6,
                carry: 8,
                multiplier: 2800,
                factor_bits: [26, 17],
                has_far_multipliers: false,
            },
        }
    }

    /// When the output of a queue is there.
    pub fn queue(self) -> u32 {
        self.budget.min(3 * self.lut)
    }

    /// Of a gate that is no call. Small gates share a table with their neighbours, and so take part of a level.
    pub fn delay(self, wire: Wire) -> u32 {
        let (args, percent) = (wire.args(), |share: u32| self.lut * share / 100);
        match wire.gate() {
            Gate::And | Gate::Or | Gate::Xor => percent(45),
            Gate::Mux => percent(if wire.width() > 8 { 100 } else { 70 }),
            Gate::Add | Gate::Sub | Gate::Less if args[0].width() <= 3 => self.lut,
            Gate::Add | Gate::Sub | Gate::Less => percent(170) + self.carry * args[0].width(),
            Gate::Equal => {
                let inputs = args[0].width() * if args[1].value().is_some() { 1 } else { 2 };
                percent((f64::from(inputs).log(self.lut_inputs.into()) * 100.0) as u32)
            }
            Gate::Shl | Gate::Shr => percent(40 + 70 * args[1].width()),
            Gate::Mul => self.multiplier,
            _ => 0,
        }
    }
}
