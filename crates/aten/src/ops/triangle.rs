//! The triangles of matrices.

use crate::cpu::{self, GRAIN, Locks, Shared};
#[cfg(feature = "cuda")]
use crate::cuda::{Kernels, Offsets, blocks};
use crate::iter::{Axis, Walk};
use crate::op::{Op, ensure};
use crate::{MemoryFormat, Result, Tensor, shape};

#[cfg(feature = "cuda")]
pub(super) static TRIANGLE: Kernels =
    Kernels::new("triangle.hip", include_str!("../cuda/kernels/triangle.hip"), &["clear"])
        .with_dtypes(crate::dispatch::BITS);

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
        Op::new("tril").keep_band(self, false, i64::MIN, diagonal)
    }

    /// [`tril`](Self::tril) in place.
    #[track_caller]
    pub fn tril_(&self, diagonal: i64) -> Result<&Self> {
        Op::new("tril_").keep_band(self, true, i64::MIN, diagonal).and(Ok(self))
    }

    /// Like [`tril`](Self::tril), with zeros below the diagonal.
    #[track_caller]
    pub fn triu(&self, diagonal: i64) -> Result<Tensor> {
        Op::new("triu").keep_band(self, false, diagonal, i64::MAX)
    }

    /// [`triu`](Self::triu) in place.
    #[track_caller]
    pub fn triu_(&self, diagonal: i64) -> Result<&Self> {
        Op::new("triu_").keep_band(self, true, diagonal, i64::MAX).and(Ok(self))
    }
}

impl Op {
    /// Clears the elements whose column less their row is not from `low` to `high`.
    fn keep_band(self, tensor: &Tensor, in_place: bool, low: i64, high: i64) -> Result<Tensor> {
        let rank = tensor.rank();
        ensure!(self, rank >= 2, Shape, "expected matrices, got sizes {:?}", tensor.sizes());
        let out = match in_place {
            true => self.check_writable(tensor).map(|()| tensor.clone())?,
            false => self.deep_clone(tensor, MemoryFormat::Contiguous)?,
        };
        if out.is_empty() {
            return Ok(out);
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
            true => self.clear_on_cpu(&out, &walk, low, high)?,
            false => on_gpu!(self, self.clear_on_gpu(&out, &walk, low, high))?,
        }
        Ok(out)
    }

    fn clear_on_cpu(self, out: &Tensor, walk: &Walk<3>, low: i64, high: i64) -> Result<()> {
        let locks = Locks::new(self, &[out], &[])?;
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

    #[cfg(feature = "cuda")]
    fn clear_on_gpu(self, out: &Tensor, walk: &Walk<3>, low: i64, high: i64) -> Result<()> {
        let (gpu, word) = (self.launcher(out.device())?, out.as_bits().dtype());
        let kernel = gpu.kernel(&TRIANGLE, "clear", word)?;
        let words = (out.element_size() / word.element_size()) as i32;
        let mut launch = gpu.launch(kernel, blocks(walk.len(), 1024), 256);
        launch.writes(out).arg(words).arg(walk.len() as u64).arg(low).arg(high);
        // SAFETY: the walk stays inside the tensor.
        unsafe { launch.arg(Offsets::new(walk)).run() }
    }
}
