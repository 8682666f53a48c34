//! Between tensors and Rust's own values.

use crate::array::Array;
use crate::base::op::{During, Op, ensure};
use crate::base::shape;
use crate::{Device, Element, Result, Tensor, cpu};

impl Tensor {
    /// A CPU tensor with a copy of `values`, which are in row-major order.
    #[track_caller]
    pub fn from_slice<T: Element>(values: &[T], sizes: impl AsRef<[i64]>) -> Result<Tensor> {
        let (op, sizes) = (Op::new("from_slice"), sizes.as_ref());
        check_len(op, values.len(), sizes)?;
        let array = op.empty(sizes, T::DTYPE, Device::CPU)?;
        cpu::borrow(op, [&array], [None; 0], |[out], []| out.slice().copy_from_slice(values))?;
        Ok(Tensor::from_outside(array))
    }

    /// A CPU tensor that takes over `values`, which are in row-major order, with no copy.
    #[track_caller]
    pub fn from_vec<T: Element>(values: Vec<T>, sizes: impl AsRef<[i64]>) -> Result<Tensor> {
        let sizes = sizes.as_ref();
        check_len(Op::new("from_vec"), values.len(), sizes)?;
        Ok(Tensor::from_outside(Array::from_vec(values, sizes)))
    }

    /// The elements in row-major order. `T` must be the tensor's dtype.
    ///
    /// For a GPU tensor this waits for the work that produces it, and is an error inside a capture.
    #[track_caller]
    #[doc(alias = "tolist")]
    pub fn to_vec<T: Element>(&self) -> Result<Vec<T>> {
        Op::new("to_vec").to_vec(self.array())
    }

    /// The one element of the tensor, converted to `T`. It is an error if `T` cannot hold it.
    ///
    /// For a GPU tensor this waits for the work that produces it, and is an error inside a capture.
    ///
    /// ```
    /// let total = aten::arange(5, aten::Device::CPU)?.sum()?;
    /// assert_eq!(total.item::<f64>()?, 10.0);
    /// # Ok::<(), aten::Error>(())
    /// ```
    #[track_caller]
    pub fn item<T: Element>(&self) -> Result<T> {
        let op = Op::new("item");
        op.item(self.array())?.to().during(op)
    }
}

fn check_len(op: Op, len: usize, sizes: &[i64]) -> Result<()> {
    let numel = shape::checked_numel(op, sizes)?;
    ensure!(op, numel as u64 == len as u64, Shape, "sizes {sizes:?} do not fit {len} elements");
    Ok(())
}
