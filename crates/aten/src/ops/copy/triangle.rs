//! The triangles of matrices.

use crate::array::{Array, Axis, Walk};
use crate::base::op::{Op, ensure};
use crate::base::shape;
use crate::cpu::{self, GRAIN, Locks, Shared};
use crate::tensor::{Derivatives, Out, Primitive};
use crate::{MemoryFormat, Result, Tensor};

impl Tensor {
    /// A contiguous copy with zeros above a diagonal of the last two dimensions. Diagonal 0 is the
    /// main one, and positive ones are above it.
    ///
    /// ```
    /// let mask = aten::ones([2, 2], aten::ScalarType::Bool)?.tril(0)?;
    /// assert_eq!(mask.to_vec::<bool>()?, [true, false, true, true]);
    /// # Ok::<(), aten::Error>(())
    /// ```
    #[track_caller]
    pub fn tril(&self, diagonal: i64) -> Result<Tensor> {
        Op::new("tril").call(CopyBand(KeepBand { low: i64::MIN, high: diagonal }), self)
    }

    /// [`tril`](Self::tril) in place.
    #[track_caller]
    pub fn tril_(&self, diagonal: i64) -> Result<&Self> {
        Op::new("tril_").call(KeepBand { low: i64::MIN, high: diagonal }, Out(self)).and(Ok(self))
    }

    /// Like [`tril`](Self::tril), with zeros below the diagonal.
    #[track_caller]
    pub fn triu(&self, diagonal: i64) -> Result<Tensor> {
        Op::new("triu").call(CopyBand(KeepBand { low: diagonal, high: i64::MAX }), self)
    }

    /// [`triu`](Self::triu) in place.
    #[track_caller]
    pub fn triu_(&self, diagonal: i64) -> Result<&Self> {
        Op::new("triu_").call(KeepBand { low: diagonal, high: i64::MAX }, Out(self)).and(Ok(self))
    }
}

/// Clears the elements outside the diagonals from `low` to `high`.
#[derive(Clone, Copy)]
struct KeepBand {
    low: i64,
    high: i64,
}

impl Primitive for KeepBand {
    type Inputs<'a> = Out<&'a Array>;
    type Output = ();

    fn run(&self, op: Op, Out(out): Self::Inputs<'_>) -> Result<()> {
        self.apply(op, out, None)
    }

    fn derive(&self, d: &mut Derivatives<'_>) {
        let band = *self;
        d.of(d.old(), [], move |grad, []| band.of(grad));
    }
}

/// [`KeepBand`] of a contiguous copy.
struct CopyBand(KeepBand);

impl Primitive for CopyBand {
    type Inputs<'a> = &'a Array;
    type Output = Array;

    fn run(&self, op: Op, input: Self::Inputs<'_>) -> Result<Array> {
        let at_once = input.is_cuda() && input.is_contiguous();
        let out = match at_once {
            true => op.empty(input.sizes(), input.dtype(), input.device())?,
            false => op.deep_clone(input, MemoryFormat::Contiguous)?,
        };
        self.0.apply(op, &out, at_once.then_some(input)).and(Ok(out))
    }

    fn derive(&self, d: &mut Derivatives<'_>) {
        let band = self.0;
        d.of(0, [], move |grad, []| band.of(grad));
    }
}

impl KeepBand {
    fn of(self, x: &Tensor) -> Result<Tensor> {
        if self.low == i64::MIN { x.tril(self.high) } else { x.triu(self.low) }
    }

    /// Only a GPU takes a `source` for the band.
    #[cfg_attr(not(feature = "cuda"), expect(unused_variables))]
    fn apply(&self, op: Op, out: &Array, source: Option<&Array>) -> Result<()> {
        let rank = out.rank();
        ensure!(op, rank >= 2, Shape, "expected matrices, got sizes {:?}", out.sizes());
        op.check_writable(out)?;
        if out.is_empty() {
            return Ok(());
        }
        // The row and the column are counted as if they were operands.
        let moving =
            shape::by_stride(out.strides()).into_iter().filter(|&dim| out.sizes()[dim] > 1);
        let walk = Walk::new(moving.map(|dim| {
            let step = out.strides()[dim] as usize * out.element_size();
            let steps = [step, (dim == rank - 2).into(), (dim == rank - 1).into()];
            Axis { size: out.sizes()[dim] as usize, steps }
        }));
        match out.is_cpu() {
            true => self.clear_on_cpu(op, out, &walk),
            false => on_gpu!(op, super::band::keep(op, out, source, &walk, [self.low, self.high])),
        }
    }

    fn clear_on_cpu(&self, op: Op, out: &Array, walk: &Walk<3>) -> Result<()> {
        let Self { low, high } = *self;
        let locks = Locks::new(op, &[out], &[])?;
        let (base, width) = (Shared(locks.first(out)), out.element_size());
        let [step, down, along] = walk.inner().steps;
        let clear_run = |[at, row, column]: [usize; 3], len: usize| {
            // The number of the diagonal changes by 1, -1 or 0 from one element to the next.
            let [first, low, high] = [column as i64 - row as i64, low, high].map(i128::from);
            let kept = match (down, along) {
                (0, 0) if (low..=high).contains(&first) => return,
                (0, 0) => [0, 0],
                (0, _) => [low - first, high - first + 1],
                _ => [first - high, first - low + 1],
            };
            let [start, end] = kept.map(|index| index.clamp(0, len as i128) as usize);
            for range in [0..start, end..len] {
                let chunk = if step == width { range.len().max(1) } else { 1 };
                for index in range.step_by(chunk) {
                    // SAFETY: the run is in the locked tensor and is this thread's alone, and zero
                    // bytes are valid for every dtype.
                    unsafe { base.at(at + index * step).write_bytes(0, chunk * width) };
                }
            }
        };
        cpu::parallel_for(walk.len(), 4 * GRAIN, |positions| {
            walk.for_each_run(positions, clear_run)
        });
        Ok(())
    }
}
