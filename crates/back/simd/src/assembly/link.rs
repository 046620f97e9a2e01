//! Lays a program out in memory: its code, then its parameters and results, and then its data.

use super::{Assembly, Datum, Line, SLOT_BYTES};
use crate::isa::{INSTRUCTION_BYTES, Label};

/// A program at an address.
pub struct Image {
    pub address: u32,
    /// Zeros follow these.
    pub bytes: Vec<u8>,
    values: Vec<u32>,
}

impl Image {
    pub fn value(&self, label: Label) -> u32 {
        self.values[label.0 as usize]
    }

    /// Sets the slot of a parameter.
    pub fn fill(&mut self, slot: Label, bits: u64) {
        let start = (self.value(slot) - self.address) as usize;
        self.bytes[start..][..SLOT_BYTES as usize].copy_from_slice(&bits.to_le_bytes());
    }
}

impl Assembly {
    /// Tells `place` each label's offset, and gives that of each datum, and last the end.
    fn lay_out(&self, mut place: impl FnMut(Label, u64)) -> Vec<u64> {
        let mut end = 0_u64;
        for line in &self.code {
            match *line {
                Line::Label(label) => place(label, end),
                Line::Instr(_) => end += u64::from(INSTRUCTION_BYTES),
            }
        }
        // Zeros are a `halt`, for a program that runs off its end.
        end += u64::from(INSTRUCTION_BYTES);
        for label in
            self.parameters.iter().map(|param| param.label).chain(self.results.iter().map(|result| result.0))
        {
            place(label, end);
            end += u64::from(SLOT_BYTES);
        }
        let mut offsets = Vec::new();
        for datum in &self.data {
            offsets.push(end);
            end = end.saturating_add(match datum {
                &Datum::Label(label) => {
                    place(label, end);
                    0
                }
                &Datum::Align(bytes) => end.wrapping_neg() % u64::from(bytes),
                Datum::Bytes(_, bytes) => bytes.len() as u64,
                Datum::Address(..) => 4,
                &Datum::Zeros(bytes) => bytes,
            });
        }
        offsets.push(end);
        offsets
    }

    /// The memory that it takes.
    pub(crate) fn bytes(&self) -> u64 {
        self.lay_out(|_, _| {})[self.data.len()]
    }

    /// Leaves out all that follows the code, which may be more than any memory holds.
    pub(crate) fn link_code(&self, address: u32) -> Image {
        let mut values = vec![0; self.symbols.len()];
        self.lay_out(|label, offset| values[label.0 as usize] = address.wrapping_add(offset as u32));
        let numbers = self.messages.iter().zip(1..).map(|((label, _), number)| (*label, number));
        self.constants
            .iter()
            .copied()
            .chain(numbers)
            .for_each(|(label, value)| values[label.0 as usize] = value);

        let mut bytes = Vec::new();
        for line in &self.code {
            if let Line::Instr(instr) = line {
                bytes.extend(instr.encode(|label| values[label.0 as usize]).to_le_bytes());
            }
        }
        Image { address, bytes, values }
    }

    /// The address is a multiple of 64, and the program fits there.
    pub(crate) fn link(&self, address: u32) -> Image {
        let (Image { mut bytes, values, .. }, offsets) = (self.link_code(address), self.lay_out(|_, _| {}));
        bytes.resize(offsets[0] as usize, 0);
        for (datum, &offset) in self.data.iter().zip(&offsets) {
            let word;
            let contents = match datum {
                Datum::Bytes(_, contents) => &contents[..],
                &Datum::Address(label, added) => {
                    word = values[label.0 as usize].wrapping_add(added).to_le_bytes();
                    &word
                }
                _ => continue,
            };
            bytes.resize(offset as usize, 0);
            bytes.extend(contents);
        }
        Image { address, bytes, values }
    }
}
