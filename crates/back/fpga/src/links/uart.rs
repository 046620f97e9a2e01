//! A serial line to the bridge of a design from `trefoil synth`.

use super::{Link, no_board};
use crate::{Core, board::Command};
use serialport::{ClearBuffer, SerialPort};
use std::{io, ops::Range, path::Path, time::Duration};
use trefoil_ir::{Error, Result};

/// The most bytes of one command.
const CHUNK: usize = 1024;

/// How long the line may be silent, beyond what a command takes. That is longer than the bridge waits for the rest of one.
const PATIENCE: Duration = Duration::from_secs(3);

pub struct Uart {
    port: Box<dyn SerialPort>,
    name: String,
}

impl Uart {
    pub fn open(path: &Path, baud: u32) -> Result<Self> {
        let (name, longest) =
            (path.to_string_lossy().into_owned(), Duration::from_secs(10 * CHUNK as u64) / baud);
        let port = serialport::new(&name, baud)
            .timeout(PATIENCE + longest)
            .open()
            .map_err(|error| no_board(path, error))?;
        Ok(Self { port, name })
    }

    /// One of `outgoing` and `incoming` is empty.
    fn command(
        &mut self,
        command: Command,
        address: u64,
        outgoing: &[u8],
        incoming: &mut [u8],
    ) -> Result<()> {
        let count = (outgoing.len() + incoming.len()) as u16;
        let (frame, mut sum) = (
            [&[command as u8][..], &(address as u32).to_le_bytes(), &count.to_le_bytes(), outgoing].concat(),
            [0],
        );
        let outcome = self
            .port
            .write_all(&frame)
            .and_then(|()| self.port.read_exact(incoming))
            .and_then(|()| self.port.read_exact(&mut sum));
        let cause = match outcome {
            Ok(())
                if frame.iter().chain(&*incoming).fold(0_u8, |sum, &byte| sum.wrapping_add(byte))
                    == sum[0] =>
            {
                return Ok(());
            }
            Ok(()) => "garbled a command; check the baud rate".into(),
            Err(error) if error.kind() == io::ErrorKind::TimedOut => {
                "does not answer; load a bitstream from `trefoil synth`".into()
            }
            Err(error) => format!("failed: {error}"),
        };
        Err(Error::Unavailable(format!("the board at {} {cause}", self.name)))
    }
}

impl Link for Uart {
    fn prepare(&mut self, _: Core, _: Vec<Range<u64>>) -> Result<()> {
        // An earlier process may have left the core running, and an answer unread.
        let _ = self.port.clear(ClearBuffer::Input);
        self.command(Command::Reset, 0, &[], &mut [])
    }

    fn read_register(&mut self, offset: u32) -> Result<u32> {
        let mut bytes = [0; 4];
        self.command(Command::ReadRegister, offset.into(), &[], &mut bytes)
            .map(|()| u32::from_le_bytes(bytes))
    }

    fn write_register(&mut self, offset: u32, value: u32) -> Result<()> {
        self.command(Command::WriteRegister, offset.into(), &value.to_le_bytes(), &mut [])
    }

    fn read_memory(&mut self, address: u64, to: &mut [u8]) -> Result<()> {
        (address..)
            .step_by(CHUNK)
            .zip(to.chunks_mut(CHUNK))
            .try_for_each(|(address, chunk)| self.command(Command::ReadMemory, address, &[], chunk))
    }

    fn write_memory(&mut self, address: u64, from: &[u8]) -> Result<()> {
        (address..)
            .step_by(CHUNK)
            .zip(from.chunks(CHUNK))
            .try_for_each(|(address, chunk)| self.command(Command::WriteMemory, address, chunk, &mut []))
    }

    fn conclude(&mut self, is_done: bool) {
        if !is_done {
            // The call has failed already, and says why.
            let _ = self.command(Command::Reset, 0, &[], &mut []);
        }
    }
}
