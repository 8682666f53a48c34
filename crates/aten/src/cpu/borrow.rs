//! Lending the elements of CPU tensors to a kernel.
//!
//! Note [Lock order]
//!
//! An op locks all its storages at once, each one once, by increasing address, and takes no other
//! storage's lock until it has let them go. So two ops never wait for each other. It follows that
//! a kernel must not call an op: make inputs contiguous and allocate outputs first.
//! `pointwise::try_short` alone keeps no order, since it gives up where it would have to wait.

use std::{ptr, slice};

use smallvec::SmallVec;

use crate::array::Array;
use crate::array::storage::{HostGuard, Storage};
use crate::base::op::{Op, ensure};
use crate::{Element, Result, ScalarType};

/// Locks the tensors, and lends their elements to `kernel`. See Note [Lock order].
///
/// Each slice runs from a tensor's first element to its last, so it is indexed by the tensor's
/// strides, and is exactly the elements if the tensor is contiguous. An input may be an `Option`:
/// `None` gives an empty slice. An output that overlaps another of the tensors is an error.
pub(crate) fn borrow<'a, const W: usize, const R: usize, T>(
    op: Op,
    outputs: [&'a Array; W],
    inputs: [impl Into<Option<&'a Array>>; R],
    kernel: impl for<'k> FnOnce([Output<'k>; W], [Input<'k>; R]) -> T,
) -> Result<T> {
    let inputs = inputs.map(Into::into);
    for (i, output) in outputs.iter().enumerate() {
        let mut others = outputs[..i].iter().chain(inputs.iter().flatten());
        let distinct = !others.any(|other| output.overlaps(other));
        ensure!(op, distinct, Overlap, "an output shares memory with another argument");
    }
    let locks = Locks::new(op, &outputs, &inputs)?;
    let outputs = outputs.map(|tensor| Output {
        // SAFETY: the range is initialised and inside a storage that is locked for writing until
        // `kernel` returns, and no other slice lent here overlaps it.
        bytes: unsafe { slice::from_raw_parts_mut(locks.first(tensor), tensor.byte_range().len()) },
        dtype: tensor.dtype(),
    });
    let inputs = inputs.map(|tensor| Input {
        // SAFETY: as above, with a lock that is at least for reading.
        bytes: tensor.map_or(&[], |tensor| unsafe {
            slice::from_raw_parts(locks.first(tensor), tensor.byte_range().len())
        }),
        dtype: tensor.map(Array::dtype),
    });
    Ok(kernel(outputs, inputs))
}

/// The elements of a tensor that a kernel reads.
#[derive(Clone, Copy)]
pub(crate) struct Input<'a> {
    bytes: &'a [u8],
    dtype: Option<ScalarType>,
}

impl<'a> Input<'a> {
    /// Panics unless `T` is the tensor's dtype.
    pub(crate) fn slice<T: Element>(self) -> &'a [T] {
        assert_eq!(self.dtype.unwrap_or(T::DTYPE), T::DTYPE);
        if self.bytes.is_empty() {
            return &[];
        }
        // SAFETY: storage is aligned for its dtype, and holds valid values (Note [Valid bools]).
        unsafe {
            slice::from_raw_parts(self.bytes.as_ptr().cast(), self.bytes.len() / size_of::<T>())
        }
    }

    pub(crate) fn bytes(self) -> &'a [u8] {
        self.bytes
    }
}

/// The elements of a tensor that a kernel writes, and may read.
pub(crate) struct Output<'a> {
    bytes: &'a mut [u8],
    dtype: ScalarType,
}

impl<'a> Output<'a> {
    /// Panics unless `T` is the tensor's dtype.
    pub(crate) fn slice<T: Element>(self) -> &'a mut [T] {
        assert_eq!(self.dtype, T::DTYPE);
        let len = self.bytes.len() / size_of::<T>();
        // SAFETY: storage is aligned for its dtype, and holds valid values (Note [Valid bools]).
        unsafe { slice::from_raw_parts_mut(self.bytes.as_mut_ptr().cast(), len) }
    }

    /// Panics for bools, which must stay valid.
    pub(crate) fn bytes(self) -> &'a mut [u8] {
        assert_ne!(self.dtype, ScalarType::Bool);
        self.bytes
    }
}

/// The locks of one op, for kernels that work on raw pointers because their tensors may overlap.
pub(crate) struct Locks<'a>(SmallVec<[(&'a Storage, HostGuard<'a>); 4]>);

impl<'a> Locks<'a> {
    /// See Note [Lock order].
    pub(crate) fn new(op: Op, outputs: &[&'a Array], inputs: &[Option<&'a Array>]) -> Result<Self> {
        let address = |storage: &Storage| ptr::from_ref(storage).addr();
        let storages = outputs.iter().chain(inputs.iter().flatten()).map(|tensor| tensor.storage());
        let mut locks = Self(SmallVec::new());
        let mut last = 0;
        while let Some(next) =
            storages.clone().filter(|s| address(s) > last).min_by_key(|s| address(s))
        {
            let write = outputs.iter().any(|output| ptr::eq(output.storage(), next));
            locks.0.push((next, next.lock(op, write)?));
            last = address(next);
        }
        Ok(locks)
    }

    /// The address of the first element of `tensor`, whose storage must be among the locked ones.
    #[inline]
    pub(crate) fn first(&self, tensor: &Array) -> *mut u8 {
        let held = self.0.iter().find(|(storage, _)| ptr::eq(*storage, &**tensor.storage()));
        let (_, guard) = held.expect("the tensor is locked");
        if tensor.is_empty() {
            return ptr::dangling_mut::<u128>().cast();
        }
        guard.base.wrapping_add(tensor.storage_offset() as usize * tensor.element_size())
    }
}
