//! Hashes that are wide enough to stand for what they were made of.

use siphasher::sip128::{Hasher128, SipHasher13};
use std::{fmt, hash::Hash};

/// A hash of 128 bits, which is the same in every process of one build.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Fingerprint(pub(crate) u128);

impl Fingerprint {
    /// Hashes a value.
    pub fn of(value: impl Hash) -> Self {
        let mut hasher = SipHasher13::new();
        value.hash(&mut hasher);
        Self(hasher.finish128().as_u128())
    }

    /// Half of it, for a register.
    pub fn low_bits(self) -> u64 {
        self.0 as u64
    }
}

impl fmt::Display for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", self.0)
    }
}
