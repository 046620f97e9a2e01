//! What each gate gives, on words that lie in one array of 64-bit limbs.

use crate::{Gate, ones};

/// Where a word lies. Bits past its width are zeros.
#[derive(Clone, Copy)]
pub struct Slot {
    pub start: u32,
    pub width: u32,
}

impl Slot {
    pub fn limbs(self) -> std::ops::Range<usize> {
        self.start as usize..(self.start + self.width.div_ceil(64)) as usize
    }

    /// The mask of its last limb.
    pub fn mask(self) -> u64 {
        u64::MAX >> (self.width.wrapping_neg() % 64)
    }
}

/// For a gate whose arguments and result are one limb each. Bits past the width may be set.
#[inline]
pub fn narrow(gate: Gate, args: &[Slot], values: &[u64]) -> u64 {
    let arg = |at: usize| values[args[at].start as usize];
    match gate {
        Gate::Slice(low) => arg(0) >> low,
        Gate::Concat => {
            args.iter().rev().fold(0, |high, part| high << part.width | values[part.start as usize])
        }
        Gate::Repeat => arg(0).wrapping_neg(),
        Gate::Not => !arg(0),
        Gate::And => arg(0) & arg(1),
        Gate::Or => arg(0) | arg(1),
        Gate::Xor => arg(0) ^ arg(1),
        Gate::Equal => (arg(0) == arg(1)).into(),
        Gate::Mux => arg(if arg(0) == 1 { 1 } else { 2 }),
        _ => arithmetic(gate, arg(0).into(), arg(1).into()) as u64,
    }
}

/// For any gate. `result` starts as zeros, and bits past the width may be set.
pub fn wide(gate: Gate, args: &[Slot], values: &[u64], result: &mut [u64]) {
    let arg = |at: usize| &values[args[at].limbs()];
    let mut each =
        |limb: &dyn Fn(usize) -> u64| result.iter_mut().enumerate().for_each(|(at, to)| *to = limb(at));
    match gate {
        Gate::Slice(low) => each(&|at| (pair(&arg(0)[(low / 64) as usize + at..]) >> (low % 64)) as u64),
        Gate::Concat => {
            let mut low = 0;
            for part in args {
                for (at, &limb) in ((low / 64) as usize..).zip(&values[part.limbs()]) {
                    put(u128::from(limb) << (low % 64), &mut result[at..]);
                }
                low += part.width;
            }
        }
        Gate::Repeat => result.fill(arg(0)[0].wrapping_neg()),
        Gate::Not => each(&|at| !arg(0)[at]),
        Gate::And => each(&|at| arg(0)[at] & arg(1)[at]),
        Gate::Or => each(&|at| arg(0)[at] | arg(1)[at]),
        Gate::Xor => each(&|at| arg(0)[at] ^ arg(1)[at]),
        Gate::Equal => result[0] = (arg(0) == arg(1)).into(),
        Gate::Mux => result.copy_from_slice(arg(if arg(0)[0] == 1 { 1 } else { 2 })),
        _ => put(arithmetic(gate, pair(arg(0)), pair(arg(1))), result),
    }
}

#[inline]
fn arithmetic(gate: Gate, a: u128, b: u128) -> u128 {
    let distance = b.min(ones(8)) as u32;
    match gate {
        Gate::Add => a.wrapping_add(b),
        Gate::Sub => a.wrapping_sub(b),
        Gate::Mul => a.wrapping_mul(b),
        Gate::Shl => a.checked_shl(distance).unwrap_or(0),
        Gate::Shr => a.checked_shr(distance).unwrap_or(0),
        Gate::Less => (a < b).into(),
        _ => unreachable!("{gate:?} is no arithmetic"),
    }
}

fn pair(limbs: &[u64]) -> u128 {
    limbs.iter().take(2).rev().fold(0, |high, &limb| high << 64 | u128::from(limb))
}

/// Sets the bits of a number in the first limbs.
pub fn put(value: u128, limbs: &mut [u64]) {
    limbs.iter_mut().zip([value as u64, (value >> 64) as u64]).for_each(|(limb, bits)| *limb |= bits);
}
