//! Lending the elements of a CPU tensor as a slice.

use std::fmt;
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;

use super::Tensor;
use crate::array::storage::Loan;
use crate::base::op::{Op, ensure};
use crate::{Element, Result};

/// The elements of a tensor, from [`Tensor::as_slice`]. It derefs to a slice.
pub struct Elements<'a, T> {
    slice: NonNull<[T]>,
    _loan: Loan<'a>,
}

/// The elements of a tensor, from [`Tensor::as_mut_slice`]. It derefs to a mutable slice.
pub struct ElementsMut<'a, T>(Elements<'a, T>);

impl Tensor {
    /// Lends the elements of a contiguous CPU tensor, with no copy. `T` must be its dtype.
    ///
    /// As with a `RefCell`, an op that would write to the tensor's storage during the loan is an
    /// error, through any view and on any thread. Nothing waits for a loan to end.
    ///
    /// ```
    /// let x = aten::arange(4, aten::Device::CPU)?;
    /// let elements = x.as_slice::<i64>()?;
    /// assert_eq!(elements[1..], [1, 2, 3]);
    /// assert!(x.add_(1).is_err());
    /// drop(elements);
    /// x.add_(1)?;
    /// # Ok::<(), aten::Error>(())
    /// ```
    #[track_caller]
    pub fn as_slice<T: Element>(&self) -> Result<Elements<'_, T>> {
        self.lend(Op::new("as_slice"), false)
    }

    /// Like [`as_slice`](Self::as_slice), for writing. Any other use of the storage during the loan is
    /// an error. Autograd cannot follow such writes, so a tensor that requires a gradient is lent only
    /// inside [`no_grad`](crate::no_grad).
    #[track_caller]
    pub fn as_mut_slice<T: Element>(&self) -> Result<ElementsMut<'_, T>> {
        let (op, tracked) = (Op::new("as_mut_slice"), self.is_tracked());
        ensure!(op, !tracked, Autograd, "the tensor requires a gradient; write to it in `no_grad`");
        self.lend(op, true).map(ElementsMut)
    }

    fn lend<T: Element>(&self, op: Op, write: bool) -> Result<Elements<'_, T>> {
        let (wanted, dtype) = (T::DTYPE, self.dtype());
        ensure!(op, wanted == dtype, Dtype, "expected a tensor of {wanted}, got one of {dtype}");
        let (sizes, strides) = (self.sizes(), self.strides());
        ensure!(
            op,
            self.is_contiguous(),
            Shape,
            "sizes {sizes:?} with strides {strides:?} are not one slice; call `contiguous` first"
        );
        let loan = self.array().storage().lend(op, write)?;
        if write {
            self.array().storage().note_write(op);
        }
        let first = loan.base().wrapping_add(self.array().byte_range().start).cast();
        let first = NonNull::new(first).filter(|_| !self.is_empty()).unwrap_or(NonNull::dangling());
        Ok(Elements {
            slice: NonNull::slice_from_raw_parts(first, self.numel() as usize),
            _loan: loan,
        })
    }
}

impl<T> Deref for Elements<'_, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: these are the tensor's elements, which are aligned and valid (Note [Valid bools]).
        // The loan keeps writers away.
        unsafe { self.slice.as_ref() }
    }
}

impl<T> Deref for ElementsMut<'_, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<T> DerefMut for ElementsMut<'_, T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as for reading, and this loan keeps readers away too.
        unsafe { self.0.slice.as_mut() }
    }
}

impl<T: fmt::Debug> fmt::Debug for Elements<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}

impl<T: fmt::Debug> fmt::Debug for ElementsMut<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}
