//! The ways from the host to a board. None has run on hardware: `docs/fpga.md` says how they are tested.

mod uart;
pub mod uio;
mod xdma;

use crate::{
    Core,
    interface::{CONTROL, IDLE},
    platform::{Connection, Platform},
};
use std::{fmt::Display, ops::Range, path::Path};
use trefoil_ir::{Error, Result};
use trefoil_runtime::DeviceState;

/// The way to a core's registers and to its memory. Each operation ends, or fails after a time-out.
pub trait Link: Send {
    /// Gets ready for a call, in which the core may write only these addresses.
    fn prepare(&mut self, _core: Core, _writable: Vec<Range<u64>>) -> Result<()> {
        Ok(())
    }

    /// Lets the core write more.
    fn permit(&mut self, _addresses: Range<u64>) {}

    fn read_register(&mut self, offset: u32) -> Result<u32>;

    fn write_register(&mut self, offset: u32, value: u32) -> Result<()>;

    fn read_memory(&mut self, address: u64, to: &mut [u8]) -> Result<()>;

    fn write_memory(&mut self, address: u64, from: &[u8]) -> Result<()>;

    fn clear_memory(&mut self, addresses: Range<u64>) -> Result<()> {
        const ZEROS: &[u8] = &[0; 1 << 16];
        let mut starts = addresses.clone().step_by(ZEROS.len());
        starts.try_for_each(|start| {
            self.write_memory(start, &ZEROS[..ZEROS.len().min((addresses.end - start) as usize)])
        })
    }

    /// Passes a little time while the core works, the more the longer it has had nothing to say.
    fn pause(&mut self, quiet_polls: u32) -> Result<()> {
        std::thread::sleep(std::time::Duration::from_micros((quiet_polls / 16).min(1000).into()));
        Ok(())
    }

    /// Ends a call. Unless the core was done, it may still be running.
    fn conclude(&mut self, _is_done: bool) {}
}

impl dyn Link + '_ {
    /// Reads a register of so many bits.
    pub fn read(&mut self, offset: u32, bits: u32) -> Result<u64> {
        (0..bits.div_ceil(32))
            .try_fold(0, |low, at| Ok(low | u64::from(self.read_register(offset + 4 * at)?) << (32 * at)))
    }

    pub fn write(&mut self, offset: u32, bits: u32, value: u64) -> Result<()> {
        (0..bits.div_ceil(32))
            .try_for_each(|at| self.write_register(offset + 4 * at, (value >> (32 * at)) as u32))
    }

    /// Fails unless the board holds this core, and that is idle. `what` is the words for the core.
    pub fn make_sure_of(&mut self, core: Core, what: impl Display, state: &DeviceState) -> Result<()> {
        let registers = core.interface.registers();
        let cause = if self.read(registers.identity, 64)? != core.identity {
            format!(
                "holds another circuit than {what} with these options; make it with `trefoil synth`, and load it"
            )
        } else if self.read_register(CONTROL)? & IDLE == 0 || self.read_register(registers.status)? as u16 > 0
        {
            "is still busy with an earlier call; reset it".into()
        } else {
            return Ok(());
        };
        Err(Error::Unavailable(format!("the board of `{}` {cause}", state.name())))
    }
}

/// The error for a status with [`BUS_ERROR`](crate::interface::BUS_ERROR).
pub fn bus_error(state: &DeviceState) -> Error {
    Error::Unavailable(format!(
        "the memory of `{}` answered with an error; check its platform's `memory`",
        state.name()
    ))
}

/// The link to a platform's board, at its usual path or another. A platform that is only simulated has none.
pub fn open(platform: &Platform, other_path: Option<&Path>) -> Result<Option<Box<dyn Link>>> {
    Ok(Some(match &platform.link {
        Connection::Sim {} => return Ok(None),
        Connection::Uart { path, baud } => Box::new(uart::Uart::open(other_path.unwrap_or(path), *baud)?),
        Connection::Xdma { path } => Box::new(xdma::Xdma::open(other_path.unwrap_or(path))?),
        Connection::Uio { path } => Box::new(uio::Uio::open(other_path.unwrap_or(path), platform.memory)?),
    }))
}

fn no_board(path: &Path, cause: impl Display) -> Error {
    Error::Unavailable(format!(
        "cannot open {}: {cause}; connect the board, name another with `path=`, or simulate it with `link=sim`",
        path.display()
    ))
}
