//! [`Tensor`] and what it knows of itself.

use std::ffi::c_void;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use crate::op::{Op, ensure};
use crate::shape::{self, Dims};
use crate::storage::Storage;
use crate::{Device, Layout, MemoryFormat, Result, ScalarType, TensorOptions};

/// An n-dimensional array: a strided view of storage that other tensors may share.
///
/// [`Clone`] makes another handle on the same elements, as copying an `at::Tensor` does;
/// [`deep_clone`](Self::deep_clone) copies them. In-place ops take `&self` and show through every
/// view. Any thread may use a tensor at any time: on the CPU an op locks the storage that it uses,
/// and on a GPU it is ordered after the work that it depends on, whatever the stream.
///
/// ```
/// use aten::Tensor;
///
/// let matrix = Tensor::from_slice(&[1.0_f32, 2.0, 3.0, 4.0], [2, 2])?;
/// matrix.select(1, 0)?.mul_(10)?;
/// assert_eq!((&matrix + 1)?.to_vec::<f32>()?, [11.0, 3.0, 31.0, 5.0]);
/// # Ok::<(), aten::Error>(())
/// ```
#[derive(Clone)]
#[doc(alias = "at::Tensor")]
pub struct Tensor {
    // Unsafe code relies on what `checked` asserts, so every new layout goes through it.
    storage: Arc<Storage>,
    sizes: Dims,
    strides: Dims,
    offset: i64,
    dtype: ScalarType,
}

impl Tensor {
    /// The size of each dimension.
    #[inline]
    #[doc(alias = "shape")]
    pub fn sizes(&self) -> &[i64] {
        &self.sizes
    }

    /// The distance, in elements, between neighbours along each dimension.
    #[inline]
    pub fn strides(&self) -> &[i64] {
        &self.strides
    }

    /// The size of dimension `dim`, which counts from the end if negative.
    pub fn size(&self, dim: i64) -> Result<i64> {
        Ok(self.sizes[Op::new("size").axis(self, dim)?])
    }

    /// The stride of dimension `dim`, which counts from the end if negative.
    pub fn stride(&self, dim: i64) -> Result<i64> {
        Ok(self.strides[Op::new("stride").axis(self, dim)?])
    }

    /// The number of dimensions.
    #[inline]
    #[doc(alias = "ndim")]
    pub fn dim(&self) -> i64 {
        self.rank() as i64
    }

    /// The number of elements.
    #[inline]
    pub fn numel(&self) -> i64 {
        self.sizes.iter().product()
    }

    /// The position of the first element in the storage, in elements.
    #[inline]
    pub fn storage_offset(&self) -> i64 {
        self.offset
    }

    /// The type of the elements.
    #[inline]
    #[doc(alias = "scalar_type")]
    pub fn dtype(&self) -> ScalarType {
        self.dtype
    }

    /// The size of one element in bytes.
    #[inline]
    #[doc(alias = "itemsize")]
    pub fn element_size(&self) -> usize {
        self.dtype.element_size()
    }

    /// Where the elements are. A GPU always comes with its index.
    #[inline]
    pub fn device(&self) -> Device {
        self.storage.device()
    }

    /// Whether the elements are in host memory.
    #[inline]
    pub fn is_cpu(&self) -> bool {
        self.device().is_cpu()
    }

    /// Whether the elements are on a GPU.
    #[inline]
    pub fn is_cuda(&self) -> bool {
        self.device().is_cuda()
    }

    /// Whether the elements are in page-locked host memory.
    pub fn is_pinned(&self) -> bool {
        self.storage.is_pinned()
    }

    /// The layout, which is always [`Layout::Strided`].
    pub fn layout(&self) -> Layout {
        Layout::Strided
    }

    /// The dtype, device and layout, for making a similar tensor.
    pub fn options(&self) -> TensorOptions {
        TensorOptions::from(self.dtype).with_device(self.device()).with_layout(self.layout())
    }

    /// Whether the elements are packed in row-major order.
    #[inline]
    pub fn is_contiguous(&self) -> bool {
        shape::is_packed(&self.sizes, &self.strides, (0..self.rank()).rev()) || self.is_empty()
    }

    /// Whether the elements are packed in the order of `format`.
    pub fn is_contiguous_in(&self, format: MemoryFormat) -> bool {
        match shape::channels_last_order(format, self.rank()) {
            Some(order) => shape::is_packed(&self.sizes, &self.strides, order.iter().copied()),
            None => {
                matches!(format, MemoryFormat::Contiguous | MemoryFormat::Preserve)
                    && self.is_contiguous()
            }
        }
    }

    /// The address of the first element, on the tensor's device, for foreign code.
    ///
    /// Nothing locks or orders what is done through it. On a GPU, declare such work with
    /// `cuda::Launcher`, or at least call [`record_stream`](Self::record_stream).
    #[inline]
    pub fn data_ptr(&self) -> *mut c_void {
        let bytes = (self.offset as usize).wrapping_mul(self.element_size());
        self.storage.as_ptr().wrapping_add(bytes).cast()
    }

    /// Whether the two tensors are views of one storage.
    #[inline]
    pub fn is_alias_of(&self, other: &Tensor) -> bool {
        Arc::ptr_eq(&self.storage, &other.storage)
    }
}

impl Tensor {
    /// A tensor that starts at the first byte of `storage`. Panics unless that holds all its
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

    /// Another view of the storage. Panics unless every element lies inside it.
    #[inline]
    pub(crate) fn restride(&self, sizes: Dims, strides: Dims, offset: i64) -> Self {
        Self { storage: self.storage.clone(), sizes, strides, offset, dtype: self.dtype }.checked()
    }

    /// Ops refuse a user's bad layout with an error before they get here. This makes a mistake in
    /// one of them a panic, where it would be a read or a write out of bounds.
    #[inline]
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
        bits.dtype = crate::dispatch::BITS[bits.element_size().ilog2() as usize];
        bits
    }

    /// A complex tensor's parts, as a last dimension of two.
    pub(crate) fn view_as_real(&self) -> Self {
        let mut real = self.clone();
        real.dtype = self.dtype.to_real();
        real.strides.iter_mut().for_each(|stride| *stride = stride.saturating_mul(2));
        real.offset = real.offset.saturating_mul(2);
        real.sizes.push(2);
        real.strides.push(1);
        real.checked()
    }

    #[inline]
    pub(crate) fn storage(&self) -> &Storage {
        &self.storage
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

    /// Whether the two tensors may share bytes. Interleaved views count as overlapping.
    #[inline]
    pub(crate) fn overlaps(&self, other: &Tensor) -> bool {
        self.is_alias_of(other) && {
            let (a, b) = (self.byte_range(), other.byte_range());
            a.start < b.end && b.start < a.end
        }
    }

    /// Whether the two tensors have the same element at every index.
    pub(crate) fn is_same_view(&self, other: &Tensor) -> bool {
        self.is_alias_of(other)
            && (self.offset, &self.sizes) == (other.offset, &other.sizes)
            && (0..self.rank()).all(|d| self.sizes[d] == 1 || self.strides[d] == other.strides[d])
    }

    /// Whether each dimension steps over all the inner ones, so that no two elements coincide.
    fn has_distinct_elements(&self) -> bool {
        let mut extent = 1;
        shape::by_stride(&self.strides).into_iter().filter(|&dim| self.sizes[dim] > 1).all(|dim| {
            let clear = self.strides[dim] >= extent;
            extent += (self.sizes[dim] - 1) * self.strides[dim];
            clear
        })
    }
}

impl Op {
    /// Refuses to write to a tensor, such as an expanded one, whose elements may coincide. Every
    /// op that writes to a user's tensor calls this: threads rely on writing to distinct places.
    #[inline]
    pub(crate) fn check_writable(self, tensor: &Tensor) -> Result<()> {
        ensure!(
            self,
            tensor.is_contiguous() || tensor.has_distinct_elements(),
            Overlap,
            "cannot write to a tensor whose elements may share memory (sizes {:?}, strides {:?}); \
             make it contiguous first",
            tensor.sizes(),
            tensor.strides()
        );
        Ok(())
    }
}

/// Shows the metadata only, so it never waits for a lock or a device.
impl fmt::Debug for Tensor {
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

impl AsRef<Tensor> for Tensor {
    fn as_ref(&self) -> &Tensor {
        self
    }
}

#[cfg(test)]
mod tests {
    use smallvec::smallvec;

    use crate::ScalarType;

    #[test]
    #[should_panic(expected = "a view does not fit its storage")]
    fn a_view_past_the_storage_is_never_made() {
        crate::zeros([4], ScalarType::Float).unwrap().restride(smallvec![2], smallvec![3], 1);
    }
}
