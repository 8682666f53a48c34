//! Sampling indices by weight.

mod categorical;
mod race;

use self::categorical::Categorical;
#[cfg(feature = "cuda")]
pub(super) use self::{categorical::gpu::CATEGORICAL, race::gpu::RACE};
use super::check_floating;
use super::generators::drawing;
use crate::array::Array;
use crate::base::op::{Op, composite, ensure};
use crate::base::shape::{self, Dims};
use crate::{Generator, RandomOptions, Result, ScalarType, Tensor};

/// The optional arguments of [`Tensor::multinomial_with`]. A `&Generator` converts to it.
#[derive(Clone, Copy, Debug, Default)]
pub struct MultinomialOptions<'a> {
    replacement: bool,
    random: RandomOptions<'a>,
}

impl<'a> MultinomialOptions<'a> {
    /// Without replacement, from the default generator.
    pub fn new() -> Self {
        Self::default()
    }

    /// Lets an index come up more than once in a row.
    #[must_use]
    pub fn with_replacement(mut self, replacement: bool) -> Self {
        self.replacement = replacement;
        self
    }

    /// See [`RandomOptions::with_generator`].
    #[must_use]
    pub fn with_generator(mut self, generator: impl Into<Option<&'a Generator>>) -> Self {
        self.random = self.random.with_generator(generator);
        self
    }
}

impl<'a> From<&'a Generator> for MultinomialOptions<'a> {
    fn from(generator: &'a Generator) -> Self {
        Self::new().with_generator(generator)
    }
}

impl Tensor {
    /// Draws `samples` different indices from each row of weights, as a `Long` tensor.
    ///
    /// The tensor is one row or a matrix. Its weights need not sum to 1. One that is negative or
    /// not finite is an error, and so is a row of zeros; on a GPU, that comes at the next
    /// synchronisation. An index of weight 0 is never drawn, unless a row has too few others
    /// for `samples` different ones: then they make up the number, after all the others.
    ///
    /// ```
    /// let weights = aten::Tensor::from_slice(&[0.0_f32, 3.0, 0.0], [3])?;
    /// assert_eq!(weights.multinomial(1)?.item::<i64>()?, 1);
    /// # Ok::<(), aten::Error>(())
    /// ```
    #[track_caller]
    pub fn multinomial(&self, samples: i64) -> Result<Tensor> {
        self.multinomial_with(samples, MultinomialOptions::new())
    }

    /// [`multinomial`](Self::multinomial) with optional arguments.
    #[track_caller]
    pub fn multinomial_with<'a>(
        &self,
        samples: i64,
        options: impl Into<MultinomialOptions<'a>>,
    ) -> Result<Tensor> {
        let how = options.into();
        composite("multinomial", |op| multinomial(op, &self.detach(), samples, how))
    }
}

fn multinomial(op: Op, weights: &Tensor, samples: i64, how: MultinomialOptions) -> Result<Tensor> {
    let rank = weights.rank();
    ensure!(op, matches!(rank, 1 | 2), Shape, "weights must have 1 or 2 dimensions, not {rank}");
    check_floating(op, "weights", weights.dtype())?;
    let columns = weights.sizes()[rank - 1];
    ensure!(op, samples > 0, InvalidArgument, "samples must be above 0, and is {samples}");
    ensure!(
        op,
        (1..=1 << 24).contains(&columns),
        Shape,
        "a row must have from 1 to 2^24 weights, not {columns}"
    );
    ensure!(
        op,
        how.replacement || samples <= columns,
        InvalidArgument,
        "samples is {samples}, and without replacement a row has only {columns} to give"
    );
    drawing(op, weights.device(), how.random, |source| {
        let mut sizes = Dims::from_slice(weights.sizes());
        sizes[rank - 1] = samples;
        shape::checked_numel(op, &sizes)?;
        if weights.is_empty() {
            return crate::empty(&sizes, (ScalarType::Long, weights.device()));
        }
        if how.replacement && samples > 1 {
            return op.call(Categorical { sizes: &sizes, source }, weights);
        }
        #[cfg(feature = "cuda")]
        if samples == 1 && race::gpu::Winners::suits(weights.array()) {
            return op.call(race::gpu::Winners { sizes: &sizes, source }, weights);
        }
        Ok(race::scores(op, weights, source)?.topk(samples)?.1)
    })
}

/// The weights, of which there are some, as a contiguous matrix.
fn rows_of(op: Op, weights: &Array) -> Result<Array> {
    op.view(&op.contiguous(weights)?, &[-1, weights.row_length() as i64])
}
