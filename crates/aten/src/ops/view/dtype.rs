//! The same bytes as another dtype.

use crate::array::Array;
use crate::base::op::{Op, bail, ensure};
use crate::base::shape::Dims;
use crate::tensor::{Derivatives, Primitive};
use crate::{Result, ScalarType, Tensor};

impl Tensor {
    /// A view of the same bytes as another dtype. This is PyTorch's `view(dtype)`.
    ///
    /// If the two dtypes differ in size, the last dimension must be contiguous, and it grows or
    /// shrinks. Neither dtype may be `Bool`, whose only values are 0 and 1. The view has no history.
    ///
    /// ```
    /// use aten::ScalarType;
    ///
    /// let bits = aten::ones([2], ScalarType::Float)?.view_dtype(ScalarType::Int)?;
    /// assert_eq!(bits.to_vec::<i32>()?, [0x3f80_0000; 2]);
    /// assert_eq!(bits.view_dtype(ScalarType::Byte)?.sizes(), [8]);
    /// # Ok::<(), aten::Error>(())
    /// ```
    #[track_caller]
    #[doc(alias = "bitcast", alias = "reinterpret")]
    pub fn view_dtype(&self, dtype: ScalarType) -> Result<Tensor> {
        Op::new("view_dtype").call(ViewDtype(dtype), self)
    }
}

/// The same bytes as this dtype.
struct ViewDtype(ScalarType);

impl Primitive for ViewDtype {
    type Inputs<'a> = &'a Array;
    type Output = Array;

    fn run(&self, op: Op, input: Self::Inputs<'_>) -> Result<Array> {
        let (from, to) = (input.dtype(), self.0);
        let (old, new) = (from.element_size() as i64, to.element_size() as i64);
        let mut sizes = Dims::from_slice(input.sizes());
        let mut strides = Dims::from_slice(input.strides());
        let mut offset = input.storage_offset();
        if old != new {
            ensure!(
                op,
                strides.last() == Some(&1),
                Shape,
                "viewing {from} as {to} needs a last dimension of stride 1, got strides {strides:?}"
            );
            let last = sizes.len() - 1;
            for count in strides[..last].iter_mut().chain([&mut sizes[last], &mut offset]) {
                let bytes = count.checked_mul(old).filter(|bytes| bytes % new == 0);
                let Some(bytes) = bytes else {
                    bail!(
                        op,
                        Shape,
                        "sizes {:?}, strides {:?} and offset {} of {from} are not whole {to} elements",
                        input.sizes(),
                        input.strides(),
                        input.storage_offset()
                    );
                };
                *count = bytes / new;
            }
        }
        op.reinterpret(input, to, (sizes, strides, offset))
    }

    fn derive(&self, d: &mut Derivatives<'_>) {
        d.constant();
    }
}
