//! Joining tensors.

use crate::array::Array;
use crate::base::op::{During, Op, bail, composite, ensure};
use crate::base::shape::Dims;
use crate::tensor::{Derivatives, Primitive};
use crate::{MemoryFormat, Result, Tensor, TensorOptions, promote_types};

/// Joins tensors along dimension `dim`, in which alone their sizes may differ. Their dtypes are
/// promoted. As in PyTorch, a tensor of sizes `[0]` goes with any others.
///
/// ```
/// let x = aten::arange(4, aten::Device::CPU)?.view([2, 2])?;
/// let wide = aten::cat(&[&x, &x.flip([0])?], 1)?;
/// assert_eq!(wide.to_vec::<i64>()?, [0, 1, 2, 3, 2, 3, 0, 1]);
/// # Ok::<(), aten::Error>(())
/// ```
#[track_caller]
#[doc(alias = "concat", alias = "concatenate")]
pub fn cat(tensors: &[impl AsRef<Tensor>], dim: i64) -> Result<Tensor> {
    Op::new("cat").call(Cat(dim), Vec::from_iter(tensors.iter().map(AsRef::as_ref)))
}

/// Joins tensors of the same sizes along a new dimension, which is `dim` in the result.
#[track_caller]
pub fn stack(tensors: &[impl AsRef<Tensor>], dim: i64) -> Result<Tensor> {
    composite("stack", |op| {
        let wanted = first_of(op, tensors)?.as_ref().sizes();
        let dim = op.wrap_dim(dim, wanted.len() + 1)?;
        for (index, tensor) in tensors.iter().enumerate() {
            let got = tensor.as_ref().sizes();
            ensure!(op, got == wanted, Shape, "sizes {got:?} of tensor {index} are not {wanted:?}");
        }
        // The two ways are ATen's, and decide whether the result is channels-last.
        if dim < wanted.len() {
            let mut sizes = Dims::from_slice(wanted);
            sizes.insert(dim, tensors.len() as i64);
            return cat(tensors, dim as i64)?.view(sizes);
        }
        let slices = tensors.iter().map(|tensor| tensor.as_ref().unsqueeze(-1));
        cat(&slices.collect::<Result<Vec<_>>>()?, -1)
    })
}

/// The tensors, one after another along this dimension.
struct Cat(i64);

impl Primitive for Cat {
    type Inputs<'a> = Vec<&'a Array>;
    type Output = Array;

    fn run(&self, op: Op, arrays: Self::Inputs<'_>) -> Result<Array> {
        let first = first_of(op, &arrays)?;
        let (mut dtype, mut format) = (first.dtype(), first.suggested_format());
        for (index, array) in arrays.iter().enumerate() {
            ensure!(op, array.rank() > 0, Shape, "tensor {index} has no dimensions");
            op.check_same_device(first, array)?;
            dtype = promote_types(dtype, array.dtype()).during(op)?;
            if array.suggested_format() != format {
                format = MemoryFormat::Contiguous;
            }
        }
        let options = TensorOptions::from((dtype, first.device())).with_memory_format(format);
        let parts = || arrays.iter().enumerate().filter(|(_, array)| array.sizes() != [0]);
        let Some((_, model)) = parts().next() else { return op.empty_with(&[0], options) };

        let dim = op.wrap_dim(self.0, model.rank())?;
        let mut sizes = Dims::from_slice(model.sizes());
        sizes[dim] = 0;
        for (index, part) in parts() {
            let (wanted, got) = (model.sizes(), part.sizes());
            ensure!(
                op,
                got.len() == wanted.len()
                    && (0..got.len()).all(|d| d == dim || got[d] == wanted[d]),
                Shape,
                "sizes {got:?} of tensor {index} must equal {wanted:?} but in dimension {dim}"
            );
            let Some(sum) = sizes[dim].checked_add(got[dim]) else {
                bail!(op, Shape, "the size of dimension {dim} overflows at tensor {index}");
            };
            sizes[dim] = sum;
        }

        let (out, mut end) = (op.empty_with(&sizes, options)?, 0);
        let mut places = parts().map(|(_, &source)| {
            let length = source.sizes()[dim];
            end += length;
            (out.part(dim, end - length, length, 1), source)
        });
        match out.is_cpu() {
            true => places.try_for_each(|(part, source)| op.copy(&part, source))?,
            false => on_gpu!(op, super::batch::copy_parts(op, &out, places))?,
        }
        Ok(out)
    }

    fn derive(&self, d: &mut Derivatives<'_>) {
        let (dim, mut start) = (self.0, 0_i64);
        for input in 0..d.old() {
            let size = d.tensor(input).filter(|part| !part.is_empty()).map(|part| part.size(dim));
            let Some(Ok(length)) = size else {
                d.zero(input);
                continue;
            };
            d.of(input, [], move |grad, []| grad.narrow(dim, start, length));
            start = start.saturating_add(length);
        }
    }
}

fn first_of<T>(op: Op, tensors: &[T]) -> Result<&T> {
    ensure!(op, !tensors.is_empty(), InvalidArgument, "expected at least one tensor");
    Ok(&tensors[0])
}
