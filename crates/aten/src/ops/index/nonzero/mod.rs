//! nonzero and masked_select, whose sizes depend on the data.

#[cfg(feature = "cuda")]
pub(super) mod gpu;

use smallvec::smallvec;

use crate::array::Array;
use crate::base::op::{Op, composite, ensure};
use crate::base::shape;
use crate::cpu::{self, GRAIN, parallel_chunks};
use crate::tensor::{Derivatives, Primitive};
use crate::{Result, ScalarType, Tensor};

impl Tensor {
    /// The indices of the elements that are not zero, in row-major order: an int64 matrix with a
    /// row for each such element and a column for each dimension.
    ///
    /// On a GPU this waits for the count, and is an error inside a capture.
    ///
    /// ```
    /// let x = aten::Tensor::from_slice(&[0, 5, 7, 0], [2, 2])?;
    /// assert_eq!(x.nonzero()?.to_vec::<i64>()?, [0, 1, 1, 0]);
    /// # Ok::<(), aten::Error>(())
    /// ```
    #[track_caller]
    #[doc(alias = "argwhere")]
    pub fn nonzero(&self) -> Result<Tensor> {
        composite("nonzero", |op| {
            let mask = self.to(ScalarType::Bool)?.contiguous()?;
            let ends = match mask.is_cpu() || mask.is_empty() {
                true => None,
                false => {
                    let counts = op.call(CountSegments, &mask)?;
                    Some(if counts.numel() > 1 { counts.cumsum(0)? } else { counts })
                }
            };
            op.call(Locate, (&mask, ends.as_ref()))
        })
    }

    /// A vector of the elements where the `Bool` tensor `mask` is true. The two broadcast.
    ///
    /// On a GPU this waits for the count, and is an error inside a capture.
    #[track_caller]
    pub fn masked_select(&self, mask: &Tensor) -> Result<Tensor> {
        composite("masked_select", |op| {
            let dtype = mask.dtype();
            ensure!(op, dtype == ScalarType::Bool, Dtype, "expected a bool mask, got {dtype}");
            op.check_same_device(self.array(), mask.array())?;
            let sizes = shape::broadcast(op, self.sizes(), mask.sizes())?;
            let numel = shape::checked_numel(op, &sizes)?;
            let flat = |tensor: &Tensor| tensor.expand(&sizes)?.reshape([numel]);
            let places = flat(mask)?.nonzero()?.select(1, 0)?;
            flat(self)?.index_select(0, &places)
        })
    }
}

/// The number of true elements in each segment of a contiguous mask on a GPU, which has elements.
struct CountSegments;

impl Primitive for CountSegments {
    type Inputs<'a> = &'a Array;
    type Output = Array;

    #[cfg_attr(not(feature = "cuda"), expect(unused_variables))]
    fn run(&self, op: Op, mask: Self::Inputs<'_>) -> Result<Array> {
        on_gpu!(op, gpu::count(op, mask))
    }

    fn derive(&self, d: &mut Derivatives<'_>) {
        d.constant();
    }
}

/// The indices of the true elements of a contiguous mask. As in ATen, each column is contiguous. A
/// mask that [`CountSegments`] takes comes with the running sums of its counts.
struct Locate;

impl Primitive for Locate {
    type Inputs<'a> = (&'a Array, Option<&'a Array>);
    type Output = Array;

    #[cfg_attr(not(feature = "cuda"), expect(unused_variables))]
    fn run(&self, op: Op, (mask, ends): Self::Inputs<'_>) -> Result<Array> {
        let rank = mask.rank() as i64;
        let columns = match ends {
            Some(ends) => on_gpu!(op, gpu::columns(op, mask, ends))?,
            None if mask.is_empty() => op.empty(&[rank, 0], ScalarType::Long, mask.device())?,
            None => on_cpu(op, mask)?,
        };
        let count = columns.sizes()[1];
        Ok(columns.restride(smallvec![count, rank], smallvec![1, count], 0))
    }

    fn derive(&self, d: &mut Derivatives<'_>) {
        d.constant();
    }
}

/// The `[rank, count]` indices of a contiguous mask with elements.
fn on_cpu(op: Op, mask: &Array) -> Result<Array> {
    let (count, columns) = cpu::borrow(op, [], [mask], |[], [elements]| -> Result<_> {
        let pieces: Vec<_> = elements.slice::<bool>().chunks(GRAIN).collect();
        let mut counts = vec![0; pieces.len()];
        parallel_chunks(&mut counts, 1, 4, |piece, count| {
            count[0] = pieces[piece].iter().map(|&x| u32::from(x)).sum::<u32>() as usize;
        });
        let count: usize = counts.iter().sum();
        let mut columns = op.reserve(count * mask.rank())?;
        columns.resize(count * mask.rank(), 0);

        // Each piece of the mask gets its stretch of every column.
        let mut shares: Vec<Vec<&mut [i64]>> = pieces.iter().map(|_| Vec::new()).collect();
        for mut column in columns.chunks_mut(count.max(1)) {
            for (share, &count) in shares.iter_mut().zip(&counts) {
                share.extend(column.split_off_mut(..count));
            }
        }
        parallel_chunks(&mut shares, 1, 1, |piece, share| {
            locate(pieces[piece], piece * GRAIN, mask.sizes(), &mut share[0]);
        });
        Ok((count, columns))
    })??;
    Ok(Array::from_vec(columns, &[mask.rank() as i64, count as i64]))
}

/// Fills in the indices of the true elements of `piece`, which starts at position `first`.
fn locate(piece: &[bool], first: usize, sizes: &[i64], columns: &mut [&mut [i64]]) {
    let Some((outermost, inner)) = columns.split_first_mut() else { return };
    // Storing every position, and keeping only some, leaves the processor no branch to guess.
    let mut found = 0;
    for (position, &picked) in (first as i64..).zip(piece) {
        let Some(slot) = outermost.get_mut(found) else { break };
        *slot = position;
        found += usize::from(picked);
    }
    for (column, &size) in inner.iter_mut().zip(&sizes[1..]).rev() {
        for (index, rest) in column.iter_mut().zip(outermost.iter_mut()) {
            (*rest, *index) = (*rest / size, *rest % size);
        }
    }
}
