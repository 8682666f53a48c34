//! To and from the arrays of the `ndarray` crate.

use ndarray::{ArrayBase, ArrayD, Data, Dimension};

use crate::base::op::composite;
use crate::{Element, ErrorKind, Result, Tensor};

impl Tensor {
    /// A contiguous CPU tensor with the elements of an array or a view, whatever its strides. An
    /// owned array in row-major order gives up its memory, with no copy.
    ///
    /// ```
    /// use aten::{Tensor, ndarray::array};
    ///
    /// let x = Tensor::from_ndarray(array![[1.0_f32, 2.0], [3.0, 4.0]])?;
    /// assert_eq!(x.t()?.to_ndarray::<f32>()?, array![[1.0, 3.0], [2.0, 4.0]].into_dyn());
    /// # Ok::<(), aten::Error>(())
    /// ```
    #[track_caller]
    pub fn from_ndarray<T: Element>(
        array: ArrayBase<impl Data<Elem = T>, impl Dimension>,
    ) -> Result<Tensor> {
        composite("from_ndarray", |op| {
            let (sizes, len) = (crate::dims(array.shape()), array.len());
            if !array.is_standard_layout() {
                let mut values = op.reserve(len)?;
                values.extend(array.iter().copied());
                return Tensor::from_vec(values, sizes);
            }
            // What was sliced in place still has its old memory.
            let (mut values, offset) = array.into_owned().into_raw_vec_and_offset();
            values.drain(..offset.unwrap_or(0));
            values.truncate(len);
            Tensor::from_vec(values, sizes)
        })
    }

    /// A copy of the elements, from any device, in row-major order. `T` must be the tensor's dtype.
    #[track_caller]
    pub fn to_ndarray<T: Element>(&self) -> Result<ArrayD<T>> {
        composite("to_ndarray", |op| {
            let sizes = Vec::from_iter(self.sizes().iter().map(|&size| size as usize));
            ArrayD::from_shape_vec(sizes, self.to_vec()?)
                .map_err(|why| op.error(ErrorKind::Shape, why))
        })
    }
}
