//! Sums and extremes as the compiler takes them.

use crate::Result;
use crate::array::{Array, Axis, Walk};
use crate::gpu::Launcher;
use crate::ir::{Combine, Extent, Id, Kind, LONGEST_ROW, Loop};
use crate::ops::reduce::plan::Plan;

/// The fewest rows, and the fewest columns, for which sums down the columns are made in parts.
const LEAST_SIDE: i64 = 32;
/// The fewest rows in such a part.
const PART: i64 = 16;

impl Plan<'_> {
    fn is_by_rows(&self) -> bool {
        self.reduced.inner().steps[0] <= 1 || self.kept.len() == 1
    }

    /// A loop whose rows have `length` of the elements of a result, and the value of each row.
    fn rows(&self, length: i64, combine: Combine) -> (Loop, Id) {
        let mut body = Loop::of_rows((self.kept.len() * self.reduced.len()) as i64, length);
        let [result, within] = body.position().div_mod(self.reduced.len() as i64);
        let index = result.in_walk(&self.kept, 0, 1) + within.in_walk(&self.reduced, 0, 1);
        let element = body.load(self.input, index, self.accumulator());
        let value = body.push(Kind::Reduce(combine), self.accumulator(), &[element]);
        (body, value)
    }

    /// The whole reduction, if a block can hold the elements of a result and read them well. `divisor`
    /// is for a mean.
    pub(super) fn describe(&self, combine: Combine, divisor: f64) -> Option<Loop> {
        let (length, values) = (self.reduced.len() as i64, self.values?);
        let is_small = length <= 512 && self.input.numel() <= 1 << 22;
        let fits = (2..=LONGEST_ROW).contains(&length) && (self.is_by_rows() || is_small);
        (fits && self.indices.is_none()).then(|| {
            let (mut body, mut value) = self.rows(length, combine);
            if divisor > 1.0 {
                let divisor = body.constant(divisor, self.accumulator());
                value = body.formula("$0 / $1", &[value, divisor]);
            }
            let index = body.position().quotient(length).in_walk(&self.kept, 1, 1);
            body.store(values, index, value, Extent::Row);
            body
        })
    }

    /// Captures the first stage of a sum that is long or runs down columns, so that it can join the work
    /// that makes its terms. It gives the partial sums, and the walks of a plan that adds those up.
    pub(super) fn first_stage(&self, gpu: &Launcher) -> Result<Option<(Array, Walk<2>, Walk<1>)>> {
        let (results, length) = (self.kept.len() as i64, self.reduced.len() as i64);
        let room = |sizes: [i64; 2]| gpu.op().empty(&sizes, self.accumulator(), gpu.device());
        let run = [4096, 2048, 1024, 512].into_iter().find(|run| length % run == 0);
        let (body, partial, kept, reduced) = match (self.kept.axes(), run) {
            ([Axis { steps: [1, 1], .. }], _)
                if length >= LEAST_SIDE && (LEAST_SIDE..=LONGEST_ROW).contains(&results) =>
            {
                let parts = (length / PART).min(i64::from(gpu.properties().multiprocessors()));
                let (mut body, partial) =
                    (Loop::of_rows(length * results, results), room([parts, results])?);
                let [row, column] = body.position().div_mod(results);
                let index = row.in_walk(&self.reduced, 0, 1) + column.clone();
                let term = body.load(self.input, index, self.accumulator());
                body.store(&partial, column, term, Extent::Columns { parts, step: results });
                (
                    body,
                    partial,
                    self.kept.clone(),
                    Axis { size: parts as usize, steps: [results as usize] },
                )
            }
            (axes, Some(run)) if length > LONGEST_ROW && self.is_by_rows() => {
                let (parts, (mut body, sum)) =
                    ((length / run) as usize, self.rows(run, Combine::Sum));
                let (partial, mut step) = (room([results, parts as i64])?, parts);
                body.store(&partial, body.position().quotient(run), sum, Extent::Row);
                let packed = axes.iter().map(|&Axis { size, steps: [_, out] }| {
                    step *= size;
                    Axis { size, steps: [step / size, out] }
                });
                (body, partial, Walk::new(packed), Axis { size: parts, steps: [1] })
            }
            _ => return Ok(None),
        };
        gpu.promise(body, [&partial], [self.input])?;
        Ok(Some((partial, kept, Walk::new([reduced]))))
    }
}
