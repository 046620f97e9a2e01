//! A `Shared` or `Private` array, which remembers who touched each byte.

use std::ops::Range;

/// What an access does, as far as races are concerned.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Touch {
    #[default]
    Read,
    /// A read that allows for a write meanwhile.
    ReadOnce,
    Write,
    Accumulate,
}

pub struct Scratch {
    pub bytes: Vec<u8>,
    marks: Vec<Mark>,
    /// Grows with each barrier and each new owner, so that no mark is ever erased.
    epoch: u64,
    /// The present owner's first epoch.
    born: u64,
}

/// What was done to a byte in the last epoch that touched it. Its first touch is always a write.
#[derive(Clone, Copy, Default)]
struct Mark {
    epoch: u64,
    thread: u32,
    /// `Write` also stands for a mixture.
    touch: Touch,
}

const SEVERAL_THREADS: u32 = u32::MAX;

impl Scratch {
    pub fn new(bytes: usize) -> Self {
        Self { bytes: vec![0; bytes], marks: vec![Mark::default(); bytes], epoch: 1, born: 1 }
    }

    /// Hands the array to another group or thread, for which it holds nothing.
    pub fn renew(&mut self) {
        self.pass_barrier();
        self.born = self.epoch;
    }

    pub fn pass_barrier(&mut self) {
        self.epoch += 1;
    }

    /// Notes an access, or says what is wrong with it.
    #[inline]
    pub fn note(&mut self, place: Range<usize>, thread: u32, touch: Touch) -> Result<(), &'static str> {
        for mark in &mut self.marks[place] {
            if mark.epoch < self.born && touch != Touch::Write {
                return Err("reads what was never written");
            } else if touch == Touch::ReadOnce {
                continue;
            } else if mark.epoch < self.epoch {
                *mark = Mark { epoch: self.epoch, thread, touch };
            } else if mark.thread == thread {
                mark.touch = if mark.touch == touch { touch } else { Touch::Write };
            } else if mark.touch == touch && touch != Touch::Write {
                mark.thread = SEVERAL_THREADS;
            } else {
                return Err("meets another thread's, with no barrier between");
            }
        }
        Ok(())
    }
}
