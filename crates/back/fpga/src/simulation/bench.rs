//! Clocks a core, serves its masters, and is the host at its AXI4-Lite slave.

use super::{
    memory::{Pages, Slave},
    model::{Model, Pin, Pins},
};
use crate::platform::Memory;
use fastrand::Rng;
use trefoil_ir::{Error, Result};
use trefoil_netlist::Module;

/// How long a reset lasts, and how long a board would then idle at least. Caches clear their tags meanwhile.
const RESET_CYCLES: u32 = 4;
const IDLE_CYCLES: u32 = 1100;

/// An access to a register that takes longer has failed.
const PATIENCE: u32 = 10_000;

/// Decides which channels move in a cycle. Its temper changes, so that both long stalls and full speed occur.
pub struct Stalls {
    noise: Option<Rng>,
    /// Of 16.
    chance: u8,
}

impl Stalls {
    pub fn passes(&mut self) -> bool {
        let Some(noise) = &mut self.noise else { return true };
        if noise.u16(..600) == 0 {
            self.chance = [0, 2, 8, 8, 15][noise.usize(..5)];
        }
        noise.u8(..16) >= self.chance
    }
}

pub struct Bench {
    pub model: Box<dyn Model>,
    pins: Pins,
    slaves: Vec<Slave>,
    stalls: Stalls,
    now: u64,
    /// The valid and the ready of AW, W, B, AR and R.
    handshakes: [[Pin; 2]; 5],
    /// `awaddr`, `wdata`, `araddr` and `rdata`.
    payloads: [Pin; 4],
}

impl Bench {
    /// Resets the core. With a seed, all channels stall at random.
    pub fn new(core: &Module, mut model: Box<dyn Model>, memory: Memory, seed: Option<u64>) -> Result<Self> {
        let (mut pins, pin) =
            (Pins::new(core), |name: &str| Pin::named(core, &format!("s_axi_control_{name}")));
        (0..RESET_CYCLES).for_each(|_| model.step(&mut pins));
        pins.set(Pin::named(core, "ap_rst_n"), true);
        pins.set(pin("wstrb"), 0xf_u8);
        let mut bench = Self {
            model,
            pins,
            slaves: (0..memory.ports)
                .map(|at| Slave::new(core, &format!("m_axi_gmem{at}"), memory))
                .collect(),
            stalls: Stalls { noise: seed.map(Rng::with_seed), chance: 8 },
            now: 0,
            handshakes: ["aw", "w", "b", "ar", "r"]
                .map(|channel| ["valid", "ready"].map(|signal| pin(&format!("{channel}{signal}")))),
            payloads: ["awaddr", "wdata", "araddr", "rdata"].map(pin),
        };
        // A hostile host does not wait.
        (0..if seed.is_some() { 1 } else { IDLE_CYCLES })
            .try_for_each(|_| bench.cycle(&mut Pages::default()))?;
        Ok(bench)
    }

    pub fn cycle(&mut self, pages: &mut Pages) -> Result<()> {
        for slave in &mut self.slaves {
            let breach = |breach| Error::Internal(format!("in cycle {}, the circuit {breach}", self.now));
            slave.cycle(self.now, &mut self.pins, pages, &mut self.stalls).map_err(breach)?;
        }
        self.model.step(&mut self.pins);
        self.now += 1;
        Ok(())
    }

    pub fn read(&mut self, offset: u32, pages: &mut Pages) -> Result<u32> {
        self.pins.set(self.payloads[2], offset);
        self.transact(&[self.handshakes[3]], self.handshakes[4], pages)
    }

    pub fn write(&mut self, offset: u32, value: u32, pages: &mut Pages) -> Result<()> {
        self.pins.set(self.payloads[0], offset);
        self.pins.set(self.payloads[1], value);
        self.transact(&[self.handshakes[0], self.handshakes[1]], self.handshakes[2], pages).map(drop)
    }

    /// Offers each request until it is taken, and gives what `rdata` holds as the response is.
    fn transact(
        &mut self,
        requests: &[[Pin; 2]],
        [is_answered, takes_answer]: [Pin; 2],
        pages: &mut Pages,
    ) -> Result<u32> {
        let mut open = requests.to_vec();
        for _ in 0..PATIENCE {
            for &[valid, _] in &open {
                self.pins.set(valid, self.pins.is_set(valid) || self.stalls.passes());
            }
            self.pins.set(takes_answer, self.stalls.passes());
            let (ends, datum) = (
                self.pins.is_set(is_answered) && self.pins.is_set(takes_answer),
                self.pins.get(self.payloads[3]),
            );
            let taken: Vec<_> =
                open.extract_if(.., |pair| pair.iter().all(|&pin| self.pins.is_set(pin))).collect();
            self.cycle(pages)?;
            taken.into_iter().for_each(|[valid, _]| self.pins.set(valid, false));
            if ends && open.is_empty() {
                return Ok(datum as u32);
            }
        }
        Err(Error::Internal(format!("the circuit did not answer at its registers for {PATIENCE} cycles")))
    }
}
