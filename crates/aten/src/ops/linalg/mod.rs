//! Linear algebra on batches of matrices, as in PyTorch's `torch.linalg`.
//!
//! The last two dimensions of a tensor are a matrix, and the others are a batch. The norms that need no
//! singular values, [`matrix_exp`] and powers that are not negative are always there, and stay on the
//! tensor's device. All else needs the `linalg` feature, and these rules hold for it:
//!
//! - It takes float32, float64, complex64 and complex128. It computes in double precision, and rounds each
//!   result once. So do its gradients.
//! - It computes on the CPU. A GPU's tensors are copied there and back, so the call waits for the GPU, and
//!   is an error in a capture.
//! - A matrix that is singular, indefinite or not finite, where that matters, is an error that names its
//!   place in the batch. The functions that end in `_ex` return an `info` for each matrix instead.
//!
//! For products, see [`einsum`](crate::einsum), [`multi_dot`](crate::multi_dot) and the methods of
//! [`Tensor`], such as `vecdot`, `cross`, `vander` and `vector_norm`.

/// A struct of optional arguments: `Name { setter(field: Type) = default; .. }`.
macro_rules! options {
    ($(#[$doc:meta])+ $name:ident {
        $($(#[$about:meta])+ $setter:ident($field:ident: $type:ty) = $default:expr;)+
    }) => {
        $(#[$doc])+
        #[derive(Clone, Copy, Debug)]
        pub struct $name {
            $($field: $type,)+
        }

        impl $name {
            /// PyTorch's defaults.
            pub fn new() -> Self {
                Self { $($field: $default,)+ }
            }

            $(
                $(#[$about])+
                #[must_use]
                pub fn $setter(mut self, $field: impl Into<$type>) -> Self {
                    self.$field = $field.into();
                    self
                }
            )+
        }

        impl Default for $name {
            fn default() -> Self {
                Self::new()
            }
        }
    };
}

#[cfg(feature = "linalg")]
mod factor;
mod norm;
mod power;

#[cfg(feature = "linalg")]
pub use self::factor::*;
pub use self::norm::{NormOptions, Order, matrix_norm, matrix_norm_with, norm, norm_with};
pub use self::power::{matrix_exp, matrix_power};
use crate::base::op::{Op, bail, ensure};
use crate::{EyeOptions, Result, Tensor};

#[cfg(feature = "cuda")]
pub(super) static KERNELS: &[&crate::gpu::Kernels] = &[];

/// The sizes of the batch, and the numbers of rows and columns.
fn matrices(op: Op, tensor: &Tensor) -> Result<(&[i64], i64, i64)> {
    match tensor.sizes() {
        [batch @ .., rows, columns] => Ok((batch, *rows, *columns)),
        sizes => bail!(op, Shape, "expected matrices, got sizes {sizes:?}"),
    }
}

/// The size of square matrices.
fn square(op: Op, tensor: &Tensor) -> Result<i64> {
    let (_, rows, columns) = matrices(op, tensor)?;
    ensure!(op, rows == columns, Shape, "expected square matrices, got sizes {:?}", tensor.sizes());
    Ok(rows)
}

/// One matrix with ones on its diagonal, and with the dtype and the device of `like`.
fn identity(rows: i64, columns: i64, like: &Tensor) -> Result<Tensor> {
    crate::eye_with(rows, like.options(), EyeOptions::new().with_columns(columns))
}

/// Stands in for the factorisations that the other functions need for some arguments.
#[cfg(not(feature = "linalg"))]
mod factor {
    use crate::base::op::{Op, bail};
    use crate::{Result, Tensor};

    pub(super) use self::{missing as inv, missing as svdvals};

    pub(super) fn missing(_: &Tensor) -> Result<Tensor> {
        bail!(Op::new("linalg"), Unsupported, "aten was built without the `linalg` feature")
    }
}
