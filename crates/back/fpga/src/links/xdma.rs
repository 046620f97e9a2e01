//! PCIe, through the files of AMD's XDMA driver. A position in each is an address, and the driver has its own time-out.

use super::{Link, no_board};
use crate::tool::failed;
use std::{
    fs::File,
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
};
use trefoil_ir::Result;

pub struct Xdma {
    /// Such as `/dev/xdma0`.
    prefix: PathBuf,
    /// The bridge's AXI4-Lite master, which must reach the core at 0.
    registers: File,
    to_card: File,
    from_card: File,
}

impl Xdma {
    pub fn open(prefix: &Path) -> Result<Self> {
        let open = |suffix: &str, reads, writes| {
            let mut path = prefix.as_os_str().to_owned();
            path.push(suffix);
            File::options()
                .read(reads)
                .write(writes)
                .open(&path)
                .map_err(|error| no_board(path.as_ref(), error))
        };
        Ok(Self {
            prefix: prefix.into(),
            registers: open("_user", true, true)?,
            to_card: open("_h2c_0", false, true)?,
            from_card: open("_c2h_0", true, false)?,
        })
    }
}

impl Link for Xdma {
    fn read_register(&mut self, offset: u32) -> Result<u32> {
        let mut bytes = [0; 4];
        self.registers
            .read_exact_at(&mut bytes, offset.into())
            .map_err(failed("read a register of", &self.prefix))?;
        Ok(u32::from_le_bytes(bytes))
    }

    fn write_register(&mut self, offset: u32, value: u32) -> Result<()> {
        self.registers
            .write_all_at(&value.to_le_bytes(), offset.into())
            .map_err(failed("write a register of", &self.prefix))
    }

    fn read_memory(&mut self, address: u64, to: &mut [u8]) -> Result<()> {
        self.from_card.read_exact_at(to, address).map_err(failed("read the memory of", &self.prefix))
    }

    fn write_memory(&mut self, address: u64, from: &[u8]) -> Result<()> {
        self.to_card.write_all_at(from, address).map_err(failed("write the memory of", &self.prefix))
    }
}
