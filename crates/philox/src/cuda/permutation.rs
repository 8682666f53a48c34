//! A GPU's `randperm`: sort by random keys, then shuffle the ties.

use super::Transform;
use super::fill::fill;
use crate::distribution::{Integers, Rule};
use crate::error::scratch;
use crate::strided::Strided;
use crate::values::Values;
use crate::{Philox4x32, Result, Sampler, ScalarType};

impl Transform {
    /// The `i64` keys of a permutation of `count` elements, which is their stable ascending order.
    ///
    /// Each run of equal keys is then shuffled from its end, with words from the subsequence of its
    /// first place. That advances the offset by a further `count`.
    #[doc(hidden)]
    pub fn permutation_keys(count: u64) -> Self {
        // So many bits that nine times in ten there is no tie.
        let n = count as f64;
        let bits = libm::log2(n - (6.0 * n * n + 1.0) / (12.0 * libm::log(0.9))).ceil() as u32;
        let range = if bits <= 32 { u32::MAX.into() } else { u64::MAX };
        let (base, mask) = if bits >= 64 { (i64::MIN, -1) } else { (0, !(-1 << bits)) };
        let rule = Rule::Integer(Integers { base, range, mask, wide: true });
        Self { rule, dtype: ScalarType::Long }
    }
}

pub(crate) fn permutation(sampler: Sampler, out: &mut [i64]) -> Result<()> {
    let count = out.len();
    let mut pairs = scratch::<(i64, i64)>(count)?;
    let keys = Transform::permutation_keys(count as u64).rule;
    fill(sampler, keys, Values::new(out), Strided::flat(count))?;
    let (seed, offset) = sampler.generator.reserve(count as u64)?;

    pairs.iter_mut().zip(out.iter().copied().zip(0..)).for_each(|(pair, new)| *pair = new);
    pairs.sort_unstable();
    let mut start = 0;
    for ties in pairs.chunk_by_mut(|a, b| a.0 == b.0) {
        if ties.len() > 1 {
            let mut engine = Philox4x32::new(seed, start, offset);
            (1..ties.len()).rev().for_each(|i| ties.swap(i, engine.word() as usize % (i + 1)));
        }
        start += ties.len() as u64;
    }
    out.iter_mut().zip(pairs).for_each(|(out, (_, index))| *out = index);
    Ok(())
}
