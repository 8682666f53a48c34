//! A GPU's `multinomial`.

use super::fill::fill;
use super::math;
use crate::distribution::Rule;
use crate::error::scratch;
use crate::philox::block;
use crate::sampler::{NO_CHANCE, check_total};
use crate::strided::Strided;
use crate::values::{Reals, Values, round};
use crate::{Result, Sampler, ScalarType};

/// How a GPU samples with replacement.
///
/// It divides each row by its sum, takes running sums, and searches those for a uniform draw, all
/// in the weights' dtype. The result hangs on the order of the additions, which these numbers fix.
#[derive(Clone, Copy, Debug)]
pub struct Categorical {
    rows: u64,
    columns: u64,
    samples: u64,
}

impl Categorical {
    /// Row r takes block `r / GRID_ROWS` of the subsequences for `r % GRID_ROWS`.
    pub const GRID_ROWS: u64 = 65_535;

    /// How many sums a tree adds up.
    pub const TREE: usize = 32;
    /// The most threads that sum a row, which is as many as two levels of trees can take.
    pub const MOST_THREADS: usize = Self::TREE * Self::TREE;

    /// For `samples` draws from each of `rows` rows of `columns` weights.
    pub fn new(rows: u64, columns: u64, samples: u64) -> Self {
        Self { rows, columns, samples }
    }

    /// How many threads sum a row. Each adds every so-manyth weight; then two trees follow.
    pub fn summing_threads(&self) -> u32 {
        self.columns.clamp(1, Self::MOST_THREADS as u64).next_multiple_of(Self::TREE as u64) as u32
    }

    /// How many running sums are taken at once, by Sklansky's method, with the sum so far added to
    /// the first weight.
    pub fn scan_width(&self) -> u32 {
        let log = |count: u64| count.clamp(1, 1 << 32).next_power_of_two().ilog2();
        let half = (9 + log(self.columns)).checked_sub(log(self.rows)).map_or(9, |sum| sum / 2);
        (2 << half.clamp(4, 9)).min(1 << log(self.columns).clamp(1, 10))
    }

    /// The distance between the subsequences of one row and the next. A sample takes the first
    /// word of its block.
    pub fn row_subsequences(&self) -> u64 {
        self.samples.div_ceil(128).wrapping_mul(128)
    }

    /// How far the offset advances.
    pub fn increment(&self) -> u64 {
        4 * self.rows.div_ceil(Self::GRID_ROWS)
    }

    fn total(&self, row: Reals) -> f64 {
        let add = |a: f64, b: f64| round(row.dtype(), a + b);
        let tree = |sums: &mut [f64]| {
            for half in (0..Self::TREE.ilog2()).rev().map(|level| 1 << level) {
                (0..half).for_each(|i| sums[i] = add(sums[i], sums[i + half]));
            }
            sums[0]
        };
        let mut threads = vec![0.0; self.summing_threads() as usize];
        for (weight, thread) in row.iter().zip((0..threads.len()).cycle()) {
            threads[thread] = add(threads[thread], weight);
        }
        let mut warps = [0.0; Self::TREE];
        warps
            .iter_mut()
            .zip(threads.chunks_mut(Self::TREE))
            .for_each(|(sum, warp)| *sum = tree(warp));
        tree(&mut warps)
    }

    fn scan(&self, sums: &mut [f64], dtype: ScalarType) {
        let mut before = 0.0;
        for sums in sums.chunks_mut(self.scan_width() as usize) {
            sums[0] = round(dtype, sums[0] + before);
            for half in (0..self.scan_width().ilog2()).map(|level| 1 << level) {
                for group in sums.chunks_mut(2 * half).filter(|group| group.len() > half) {
                    let left = group[half - 1];
                    group[half..].iter_mut().for_each(|sum| *sum = round(dtype, *sum + left));
                }
            }
            before = sums[sums.len() - 1];
        }
    }
}

pub(crate) fn categorical<'a>(
    sampler: Sampler,
    rows: impl ExactSizeIterator<Item = Reals<'a>> + Clone,
    out: &mut [i64],
) -> Result<()> {
    let (columns, samples) = (rows.clone().next().map_or(0, Reals::len), out.len() / rows.len());
    let plan = Categorical::new(rows.len() as u64, columns as u64, samples as u64);
    rows.clone().enumerate().try_for_each(|(i, row)| check_total(plan.total(row), i))?;
    let mut sums = scratch::<f64>(columns)?;
    let (seed, offset) = sampler.generator.reserve(plan.increment())?;

    for ((i, row), out) in (0..).zip(rows).zip(out.chunks_mut(samples)) {
        let (dtype, total) = (row.dtype(), plan.total(row));
        let share = |at: usize| round(dtype, row.get(at) / total);
        sums.iter_mut().enumerate().for_each(|(at, sum)| *sum = share(at));
        plan.scan(&mut sums, dtype);

        let first = i % Categorical::GRID_ROWS * plan.row_subsequences();
        for (subsequence, out) in (first..).zip(out) {
            let [word, ..] = block(seed, subsequence, offset / 4 + i / Categorical::GRID_ROWS);
            let place = search(&sums, round(dtype, math::unit_f32(word).into()));
            let drawn = (1..=place.min(columns - 1)).rfind(|&at| share(at) != 0.0);
            // With none, PyTorch takes the first column, even if its weight is 0.
            *out =
                drawn.or_else(|| row.iter().position(|weight| weight != 0.0)).unwrap_or(0) as i64;
        }
    }
    Ok(())
}

/// Rounding can leave running sums out of order, so it matters which ones the search looks at.
fn search(sums: &[f64], target: f64) -> usize {
    let (mut start, mut end) = (0, sums.len());
    while start < end {
        let middle = start.midpoint(end);
        (start, end) = if sums[middle] < target { (middle + 1, end) } else { (start, middle) };
    }
    start
}

pub(crate) fn race(sampler: Sampler, weights: Reals, mut scores: Values) -> Result<()> {
    use c10_core::Element;

    let layout = Strided::flat(scores.len());
    fill(sampler, Rule::Exponential { lambd: 1.0 }, scores.reborrow(), layout)?;
    typed!(scores, scores => for (score, weight) in scores.iter_mut().zip(weights.iter()) {
        *score = if weight == 0.0 { NO_CHANCE } else { weight / score.cast::<f64>() }.cast();
    });
    Ok(())
}
