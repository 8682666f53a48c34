//! [`Array`], a strided view of storage, which is all that a kernel knows of a tensor.

mod allocate;
pub(crate) mod storage;
mod view;
mod walk;

use std::ffi::c_void;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use self::storage::{HostBuffer, Storage};
pub(crate) use self::walk::{Axis, Walk};
use crate::base::op::{Op, ensure};
use crate::base::shape::{self, Dims};
use crate::{Device, Element, Layout, MemoryFormat, Result, ScalarType, TensorOptions};

/// Storage with sizes, strides and a dtype. The methods that `Tensor` also has mean the same.
#[derive(Clone)]
pub(crate) struct Array {
    // Unsafe code relies on what `checked` asserts, so every new layout goes through it.
    storage: Arc<Storage>,
    sizes: Dims,
    strides: Dims,
    offset: i64,
    dtype: ScalarType,
}

impl Array {
    #[inline]
    pub(crate) fn sizes(&self) -> &[i64] {
        &self.sizes
    }

    #[inline]
    pub(crate) fn strides(&self) -> &[i64] {
        &self.strides
    }

    #[inline]
    pub(crate) fn numel(&self) -> i64 {
        self.sizes.iter().product()
    }

    #[inline]
    pub(crate) fn storage_offset(&self) -> i64 {
        self.offset
    }

    #[inline]
    pub(crate) fn dtype(&self) -> ScalarType {
        self.dtype
    }

    #[inline]
    pub(crate) fn element_size(&self) -> usize {
        self.dtype.element_size()
    }

    #[inline]
    pub(crate) fn device(&self) -> Device {
        self.storage.device()
    }

    #[inline]
    pub(crate) fn is_cpu(&self) -> bool {
        self.device().is_cpu()
    }

    #[inline]
    pub(crate) fn is_cuda(&self) -> bool {
        self.device().is_cuda()
    }

    pub(crate) fn is_pinned(&self) -> bool {
        self.storage.is_pinned()
    }

    pub(crate) fn options(&self) -> TensorOptions {
        TensorOptions::from(self.dtype).with_device(self.device()).with_layout(Layout::Strided)
    }

    #[inline]
    pub(crate) fn is_contiguous(&self) -> bool {
        shape::is_packed(&self.sizes, &self.strides, (0..self.rank()).rev()) || self.is_empty()
    }

    pub(crate) fn is_contiguous_in(&self, format: MemoryFormat) -> bool {
        match shape::channels_last_order(format, self.rank()) {
            Some(order) => shape::is_packed(&self.sizes, &self.strides, order.iter().copied()),
            None => {
                matches!(format, MemoryFormat::Contiguous | MemoryFormat::Preserve)
                    && self.is_contiguous()
            }
        }
    }

    #[inline]
    pub(crate) fn data_ptr(&self) -> *mut c_void {
        let bytes = (self.offset as usize).wrapping_mul(self.element_size());
        self.storage.as_ptr().wrapping_add(bytes).cast()
    }

    #[inline]
    pub(crate) fn is_alias_of(&self, other: &Array) -> bool {
        Arc::ptr_eq(&self.storage, &other.storage)
    }

    /// An array that starts at the first byte of `storage`. Panics unless that holds all its
    /// elements.
    #[inline]
    pub(crate) fn new(
        storage: Arc<Storage>,
        sizes: Dims,
        strides: Dims,
        dtype: ScalarType,
    ) -> Self {
        Self { storage, sizes, strides, offset: 0, dtype }.checked()
    }

    /// A contiguous array that takes over `values`. Panics if they are too few for `sizes`.
    pub(crate) fn from_vec<T: Element>(values: Vec<T>, sizes: &[i64]) -> Self {
        let len = size_of_val(&*values);
        let storage = Storage::from_host(HostBuffer::from_vec(values), len);
        Self::new(storage, Dims::from_slice(sizes), shape::contiguous_strides(sizes), T::DTYPE)
    }

    /// Another view of the storage. Panics unless every element lies inside it.
    #[inline]
    pub(crate) fn restride(&self, sizes: Dims, strides: Dims, offset: i64) -> Self {
        Self { storage: self.storage.clone(), sizes, strides, offset, dtype: self.dtype }.checked()
    }

    /// Ops refuse a user's bad layout with an error before they get here. This makes a mistake in
    /// one of them a panic, where it would be a read or a write out of bounds.
    #[inline(always)]
    fn checked(self) -> Self {
        let end = shape::extent(&self.sizes, &self.strides, self.offset);
        let bytes = end.and_then(|end| end.checked_mul(self.element_size() as u64));
        assert!(
            bytes.is_some_and(|bytes| bytes <= self.storage.len() as u64),
            "a view does not fit its storage: {self:?}"
        );
        self
    }

    /// The same bytes as integers, for kernels that only move elements. An element of 16 bytes
    /// becomes a last dimension of two.
    #[cfg(feature = "cuda")]
    pub(crate) fn as_bits(&self) -> Self {
        let mut bits = if self.element_size() == 16 { self.view_as_real() } else { self.clone() };
        bits.dtype = crate::base::dispatch::BITS[bits.element_size().ilog2() as usize];
        bits
    }

    /// A complex array's parts, as a last dimension of two.
    pub(crate) fn view_as_real(&self) -> Self {
        let mut real = self.clone();
        real.dtype = self.dtype.to_real();
        real.strides.iter_mut().for_each(|stride| *stride = stride.saturating_mul(2));
        real.offset = real.offset.saturating_mul(2);
        real.sizes.push(2);
        real.strides.push(1);
        real.checked()
    }

    /// Views of a complex array's real and imaginary parts.
    pub(crate) fn parts(&self) -> [Self; 2] {
        let pairs = self.view_as_real();
        [0, 1].map(|part| pairs.entry(self.rank(), part))
    }

    #[inline]
    pub(crate) fn storage(&self) -> &Arc<Storage> {
        &self.storage
    }

    /// Whether the array is all of a storage that no other array shares.
    pub(crate) fn is_sole_owner(&self) -> bool {
        Arc::strong_count(&self.storage) == 1
            && self.is_dense()
            && self.byte_range() == (0..self.storage.len())
    }

    #[inline]
    pub(crate) fn rank(&self) -> usize {
        self.sizes.len()
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        // `contains` is tuned for long slices.
        !self.sizes.iter().all(|&size| size != 0)
    }

    /// The bytes of the storage from the first element to the last.
    #[inline]
    pub(crate) fn byte_range(&self) -> Range<usize> {
        let mut last = 0_i64;
        for (&size, &stride) in self.sizes.iter().zip(self.strides()) {
            if size == 0 {
                return 0..0;
            }
            // This wraps only in an empty tensor, whose strides may be anything.
            last = last.wrapping_add((size - 1).wrapping_mul(stride));
        }
        let size = self.element_size();
        self.offset as usize * size..(self.offset + last + 1) as usize * size
    }

    /// Whether the elements are packed, with the dimensions in any order.
    pub(crate) fn is_dense(&self) -> bool {
        self.is_contiguous()
            || shape::is_packed(&self.sizes, &self.strides, shape::by_stride(&self.strides))
    }

    /// The format that the strides are in, if only roughly. This is ATen's `suggest_memory_format`.
    pub(crate) fn suggested_format(&self) -> MemoryFormat {
        [MemoryFormat::ChannelsLast, MemoryFormat::ChannelsLast3d]
            .into_iter()
            .find(|&format| shape::resembles(&self.sizes, &self.strides, format))
            .unwrap_or(MemoryFormat::Contiguous)
    }

    /// Whether the two arrays may share bytes. Interleaved views count as overlapping.
    #[inline]
    pub(crate) fn overlaps(&self, other: &Array) -> bool {
        self.is_alias_of(other) && {
            let (a, b) = (self.byte_range(), other.byte_range());
            a.start < b.end && b.start < a.end
        }
    }

    /// Whether the two arrays have the same element at every index.
    pub(crate) fn is_same_view(&self, other: &Array) -> bool {
        self.is_alias_of(other)
            && self.element_size() == other.element_size()
            && (self.offset, &self.sizes) == (other.offset, &other.sizes)
            && (0..self.rank()).all(|d| self.sizes[d] == 1 || self.strides[d] == other.strides[d])
    }
}

impl Op {
    #[inline]
    pub(crate) fn check_same_device(self, a: &Array, b: &Array) -> Result<()> {
        let (a, b) = (a.device(), b.device());
        ensure!(self, a == b, Device, "expected tensors on one device, got {a} and {b}");
        Ok(())
    }

    #[inline]
    pub(crate) fn check_same_dtype(self, a: &Array, b: &Array) -> Result<()> {
        let (a, b) = (a.dtype(), b.dtype());
        ensure!(self, a == b, Dtype, "expected tensors of one dtype, got {a} and {b}");
        Ok(())
    }

    /// Refuses a given output that does not have the sizes of the result. Outputs are never resized.
    pub(crate) fn check_result_sizes(self, sizes: &[i64], out: &Array) -> Result<()> {
        let got = out.sizes();
        ensure!(self, got == sizes, Shape, "the result has sizes {sizes:?}, and `out` has {got:?}");
        Ok(())
    }

    /// Refuses a given output that cannot be written, or is not exactly as the result would be.
    pub(crate) fn check_result(
        self,
        out: &Array,
        (sizes, dtype, device): (&[i64], ScalarType, Device),
    ) -> Result<()> {
        self.check_result_sizes(sizes, out)?;
        let (has, place) = (out.dtype(), out.device());
        ensure!(self, has == dtype, Dtype, "the result is {dtype}, and `out` is {has}");
        ensure!(self, place == device, Device, "the result is on {device}, and `out` on {place}");
        self.check_writable(out)
    }

    /// Refuses to write to a tensor, such as an expanded one, whose elements may coincide. Every
    /// op that writes to a user's tensor calls this: threads rely on writing to distinct places.
    #[inline]
    pub(crate) fn check_writable(self, array: &Array) -> Result<()> {
        ensure!(
            self,
            array.is_contiguous() || shape::has_distinct_elements(&array.sizes, &array.strides),
            Overlap,
            "cannot write to a tensor whose elements may share memory (sizes {:?}, strides {:?}); \
             make it contiguous first",
            array.sizes(),
            array.strides()
        );
        Ok(())
    }
}

/// Shows the metadata only, so it never waits for a lock or a device.
impl fmt::Debug for Array {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tensor")
            .field("sizes", &self.sizes)
            .field("strides", &self.strides)
            .field("storage_offset", &self.offset)
            .field("dtype", &self.dtype)
            .field("device", &format_args!("{}", self.device()))
            .finish()
    }
}

#[cfg(test)]
mod tests {
    use smallvec::smallvec;

    use crate::ScalarType;

    #[test]
    #[should_panic(expected = "a view does not fit its storage")]
    fn a_view_past_the_storage_is_never_made() {
        crate::zeros([4], ScalarType::Float).unwrap().array().restride(
            smallvec![2],
            smallvec![3],
            1,
        );
    }
}
