//! The MT19937 engine.

use core::{convert::Infallible, fmt};

use rand_core::{SeedableRng, TryRng, utils};

use crate::simd::vectorize;

pub(crate) const WORDS: usize = 624;
const MIDDLE: usize = 397;

/// The Mersenne Twister of Matsumoto and Nishimura (1998), which PyTorch uses on the CPU. It is
/// not for cryptography.
///
/// ```
/// use philox::{Mt19937, rand_core::Rng};
///
/// let mut engine = Mt19937::new(5489);
/// engine.skip(9999);
/// assert_eq!(engine.next_u32(), 4_123_659_995); // as the C++ standard requires
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct Mt19937 {
    pub(crate) state: [u32; WORDS],
    /// The part of `state` that has yet to be returned. It is `0..0` until the first twist.
    pub(crate) next: usize,
    pub(crate) end: usize,
}

impl Mt19937 {
    /// The engine that C++'s `std::mt19937(seed)` is.
    pub fn new(seed: u32) -> Self {
        let mut state = [seed; WORDS];
        for i in 1..WORDS {
            let last = state[i - 1];
            state[i] = (last ^ last >> 30).wrapping_mul(1_812_433_253).wrapping_add(i as u32);
        }
        Self { state, next: 0, end: 0 }
    }

    /// Fills `words` with the next words, many at a time.
    pub fn fill(&mut self, mut words: &mut [u32]) {
        while !words.is_empty() {
            let ready = self.ready();
            let len = words.len().min(ready.len());
            let (head, rest) = words.split_at_mut(len);
            vectorize(
                #[inline(always)]
                move || {
                    for (word, &raw) in head.iter_mut().zip(ready) {
                        *word = temper(raw);
                    }
                },
            );
            self.next += len;
            words = rest;
        }
    }

    /// Passes over `words` words, which is several times quicker than drawing them.
    pub fn skip(&mut self, mut words: usize) {
        while words > 0 {
            let len = words.min(self.ready().len());
            self.next += len;
            words -= len;
        }
    }

    #[inline]
    pub(crate) fn word(&mut self) -> u32 {
        let raw = self.ready()[0];
        self.next += 1;
        temper(raw)
    }

    /// At least one word that is yet to be tempered and returned.
    #[inline]
    fn ready(&mut self) -> &[u32] {
        if self.next == self.end {
            twist(&mut self.state);
            (self.next, self.end) = (0, WORDS);
        }
        &self.state[self.next..self.end]
    }
}

#[inline(never)]
fn twist(state: &mut [u32; WORDS]) {
    #[inline(always)]
    fn mix(this: u32, next: u32, far: u32) -> u32 {
        let joined = this & 0x8000_0000 | next & 0x7FFF_FFFF;
        far ^ joined >> 1 ^ (next & 1).wrapping_neg() & 0x9908_B0DF
    }

    vectorize(
        #[inline(always)]
        move || {
            for i in 0..WORDS - MIDDLE {
                state[i] = mix(state[i], state[i + 1], state[i + MIDDLE]);
            }
            for i in WORDS - MIDDLE..WORDS - 1 {
                state[i] = mix(state[i], state[i + 1], state[i + MIDDLE - WORDS]);
            }
            state[WORDS - 1] = mix(state[WORDS - 1], state[0], state[MIDDLE - 1]);
        },
    );
}

#[inline(always)]
fn temper(mut word: u32) -> u32 {
    word ^= word >> 11;
    word ^= word << 7 & 0x9D2C_5680;
    word ^= word << 15 & 0xEFC6_0000;
    word ^ word >> 18
}

/// Wider values take their low word first.
impl TryRng for Mt19937 {
    type Error = Infallible;

    #[inline]
    fn try_next_u32(&mut self) -> Result<u32, Infallible> {
        Ok(self.word())
    }

    #[inline]
    fn try_next_u64(&mut self) -> Result<u64, Infallible> {
        utils::next_u64_via_u32(self)
    }

    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), Infallible> {
        utils::fill_bytes_via_next_word(bytes, || self.try_next_u32())
    }
}

impl SeedableRng for Mt19937 {
    type Seed = [u8; 4];

    fn from_seed(seed: [u8; 4]) -> Self {
        Self::new(u32::from_le_bytes(seed))
    }

    /// Only the low 32 bits count, as with `torch.manual_seed`.
    fn seed_from_u64(seed: u64) -> Self {
        Self::new(seed as u32)
    }
}

impl fmt::Debug for Mt19937 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Mt19937").field("next", &self.next).finish_non_exhaustive()
    }
}
