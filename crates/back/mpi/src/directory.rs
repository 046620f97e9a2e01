//! Which ranks have the right bytes of an array. All ranks keep the same record.

use std::ops::Range;
use trefoil_passes::analysis::ByteRanges;

pub struct Directory {
    /// The other bytes are as they were at the start, and so right everywhere.
    written: ByteRanges,
    /// For each rank. Together they make up `written`.
    right: Vec<ByteRanges>,
}

/// Bytes that one rank sends to another.
#[derive(Debug, PartialEq, Eq)]
pub struct Move {
    pub from: usize,
    pub to: usize,
    pub bytes: Range<u64>,
}

impl Directory {
    pub fn new(ranks: usize) -> Self {
        Self { written: ByteRanges::default(), right: vec![ByteRanges::default(); ranks] }
    }

    pub fn written(&self) -> &ByteRanges {
        &self.written
    }

    pub fn right_on(&self, rank: usize) -> &ByteRanges {
        &self.right[rank]
    }

    /// What must move for a rank to have these bytes. The ranks after it are asked first, which spreads the load.
    pub fn moves(&self, to: usize, bytes: &ByteRanges) -> Vec<Move> {
        let (mut missing, mut moves) = (&(bytes & &self.written) - &self.right[to], Vec::new());
        for from in (to + 1..self.right.len()).chain(0..to) {
            if missing.is_empty() {
                break;
            }
            let there = &missing & &self.right[from];
            moves.extend(there.iter().map(|bytes| Move { from, to, bytes }));
            missing -= &there;
        }
        moves
    }

    pub fn note_move(&mut self, done: &Move) {
        self.right[done.to].insert(done.bytes.clone());
    }

    /// Each rank has written the same values to these bytes, which include all that it had right of any of them.
    pub fn note_copies(&mut self, copies: &[ByteRanges]) {
        for (right, bytes) in self.right.iter_mut().zip(copies) {
            *right |= bytes;
            self.written |= bytes;
        }
    }

    /// One rank has changed these bytes.
    pub fn note_write(&mut self, rank: usize, bytes: &ByteRanges) {
        self.right.iter_mut().for_each(|right| *right -= bytes);
        self.right[rank] |= bytes;
        self.written |= bytes;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_another_rank_has_written_moves_and_only_once() {
        let mut directory = Directory::new(3);
        directory.note_write(0, &(0..10).into());
        directory.note_write(1, &(10..20).into());
        let moves = directory.moves(1, &(8..22).into());
        assert_eq!(moves, [Move { from: 0, to: 1, bytes: 8..10 }]);
        directory.note_move(&moves[0]);
        assert_eq!(directory.moves(1, &(8..22).into()), []);
        directory.note_write(2, &(9..11).into());
        assert_eq!(directory.moves(1, &(8..22).into()), [Move { from: 2, to: 1, bytes: 9..11 }]);
    }
}
