//! Random choices that depend on the seed alone.
//!
//! The generator is SplitMix64. A library's would be free to change its stream between versions,
//! and a seed in a bug report must go on naming the same program.

pub struct Dice {
    seed: u64,
    state: u64,
}

fn scramble(mut x: u64) -> u64 {
    x = (x ^ (x >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    x = (x ^ (x >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    x ^ (x >> 31)
}

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self { seed, state: scramble(seed) }
    }

    pub fn bits(&mut self) -> u64 {
        self.state = self.state.wrapping_add(0x9e37_79b9_7f4a_7c15);
        scramble(self.state)
    }

    /// A number from `least` to `most`, both included.
    pub fn between(&mut self, least: i128, most: i128) -> i128 {
        least + i128::from(self.bits()) % (most - least + 1)
    }

    pub fn below(&mut self, bound: usize) -> usize {
        (self.bits() % bound as u64) as usize
    }

    pub fn percent(&mut self, chance: usize) -> bool {
        self.below(100) < chance
    }

    pub fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())].clone()
    }

    /// One of the items, if there are any.
    pub fn any<T>(&mut self, items: impl IntoIterator<Item = T>) -> Option<T> {
        let mut items: Vec<T> = items.into_iter().collect();
        (!items.is_empty()).then(|| items.swap_remove(self.below(items.len())))
    }

    /// A position, with a chance in proportion to its weight.
    pub fn weighted(&mut self, weights: &[usize]) -> usize {
        let mut rest = self.below(weights.iter().sum());
        let is_hit = |&weight: &usize| rest.checked_sub(weight).map(|left| rest = left).is_none();
        weights.iter().position(is_hit).expect("the number is below the sum")
    }

    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        for last in (1..items.len()).rev() {
            items.swap(last, self.below(last + 1));
        }
    }

    /// A percentile that is the same whenever this seed is asked about this option.
    pub fn fixed_percentile(&self, topic: &str, option: usize) -> usize {
        let start = scramble(self.seed) ^ option as u64;
        (topic.bytes().fold(start, |hash, byte| scramble(hash ^ u64::from(byte) << 32)) % 100) as usize
    }
}
