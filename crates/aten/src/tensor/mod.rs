//! [`Tensor`], the handle that users hold, and the one path from it to a kernel.

mod autocast;
mod call;
mod elementwise;
mod handle;
pub(crate) mod history;
mod lend;
mod mode;
mod operand;

use std::any::Any;
use std::ffi::c_void;
use std::{fmt, ptr};

pub(crate) use self::autocast::Precision;
pub use self::autocast::{AutocastOptions, autocast, autocast_dtype};
pub(crate) use self::call::{Lower, Out, Primitive};
pub(crate) use self::elementwise::Elementwise;
use self::handle::Handle;
use self::history::Tracking;
pub(crate) use self::history::{Derivatives, Keep, RESULT};
pub use self::lend::{Elements, ElementsMut};
pub(crate) use self::mode::Mode;
pub use self::mode::{
    detect_anomaly, enable_grad, inference_mode, is_grad_enabled, no_grad, set_grad_enabled,
};
pub(crate) use self::operand::Input;
pub use self::operand::{IntoOperand, Operand};
use crate::array::Array;
use crate::base::op::{Op, bail};
use crate::{Device, Layout, MemoryFormat, Result, ScalarType, TensorOptions};

/// An n-dimensional array: a strided view of storage that other tensors may share.
///
/// [`Clone`] makes another handle on the same elements and gradient, as copying an `at::Tensor` does;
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
pub struct Tensor(Handle);

/// What the clones of a tensor share.
struct Inner {
    array: Array,
    tracking: Tracking,
}

impl Tensor {
    /// The size of each dimension.
    #[inline]
    pub fn sizes(&self) -> &[i64] {
        self.array().sizes()
    }

    /// The sizes as an array, for taking them apart. It is an error unless there are `N`.
    ///
    /// ```
    /// let x = aten::zeros([8, 128, 64], aten::Device::CPU)?;
    /// let [batch, time, width] = x.shape()?;
    /// assert_eq!(x.view([batch * time, width])?.sizes(), [1024, 64]);
    /// # Ok::<(), aten::Error>(())
    /// ```
    #[track_caller]
    pub fn shape<const N: usize>(&self) -> Result<[i64; N]> {
        let (op, sizes) = (Op::new("shape"), self.sizes());
        match sizes.try_into() {
            Ok(sizes) => Ok(sizes),
            Err(_) => bail!(op, Shape, "expected {N} dimensions, got sizes {sizes:?}"),
        }
    }

    /// The distance, in elements, between neighbours along each dimension.
    #[inline]
    pub fn strides(&self) -> &[i64] {
        self.array().strides()
    }

    /// The size of dimension `dim`, which counts from the end if negative.
    #[track_caller]
    pub fn size(&self, dim: i64) -> Result<i64> {
        Ok(self.sizes()[Op::new("size").axis(dim, self.rank())?])
    }

    /// The stride of dimension `dim`, which counts from the end if negative.
    #[track_caller]
    pub fn stride(&self, dim: i64) -> Result<i64> {
        Ok(self.strides()[Op::new("stride").axis(dim, self.rank())?])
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
        self.array().numel()
    }

    /// The position of the first element in the storage, in elements.
    #[inline]
    pub fn storage_offset(&self) -> i64 {
        self.array().storage_offset()
    }

    /// The type of the elements.
    #[inline]
    #[doc(alias = "scalar_type")]
    pub fn dtype(&self) -> ScalarType {
        self.array().dtype()
    }

    /// The size of one element in bytes.
    #[inline]
    #[doc(alias = "itemsize")]
    pub fn element_size(&self) -> usize {
        self.array().element_size()
    }

    /// Where the elements are. A GPU always comes with its index.
    #[inline]
    pub fn device(&self) -> Device {
        self.array().device()
    }

    /// Whether the elements are in host memory.
    #[inline]
    pub fn is_cpu(&self) -> bool {
        self.array().is_cpu()
    }

    /// Whether the elements are on a GPU.
    #[inline]
    pub fn is_cuda(&self) -> bool {
        self.array().is_cuda()
    }

    /// Whether the elements are in page-locked host memory.
    pub fn is_pinned(&self) -> bool {
        self.array().is_pinned()
    }

    /// The layout, which is always [`Layout::Strided`].
    pub fn layout(&self) -> Layout {
        Layout::Strided
    }

    /// The dtype, device and layout, for making a similar tensor.
    pub fn options(&self) -> TensorOptions {
        self.array().options()
    }

    /// Whether the elements are packed in row-major order.
    #[inline]
    pub fn is_contiguous(&self) -> bool {
        self.array().is_contiguous()
    }

    /// Whether the elements are packed in the order of `format`.
    pub fn is_contiguous_in(&self, format: MemoryFormat) -> bool {
        self.array().is_contiguous_in(format)
    }

    /// The address of the first element, on the tensor's device, for foreign code.
    ///
    /// Nothing locks or orders what is done through it. On a GPU, declare such work with
    /// `cuda::Launcher`, or at least call [`record_stream`](Self::record_stream).
    #[inline]
    pub fn data_ptr(&self) -> *mut c_void {
        #[cfg(feature = "cuda")]
        if let Some(allocation) = self.array().storage().allocation() {
            // This keeps a compiled graph from moving it. It is 0 only with no bytes, or no memory for them.
            if allocation.address() == 0 && !allocation.is_empty() {
                return std::ptr::null_mut();
            }
            // Foreign code may share a stream with us, and count on its order.
            _ = c10_cuda::runtime().map(hip_rt::Runtime::expect_foreign_work);
        }
        self.array().data_ptr()
    }

    /// Whether the two tensors are views of one storage.
    #[inline]
    pub fn is_alias_of(&self, other: &Tensor) -> bool {
        self.array().is_alias_of(other.array())
    }

    /// A number that the clones of this handle share, and that no other living tensor has, as Python's
    /// `id` is. A view has one of its own.
    #[inline]
    pub fn id(&self) -> usize {
        ptr::from_ref::<Inner>(&self.0).addr()
    }

    /// Attaches a value of your own to this handle and its clones, in place of any of the same type. It is what
    /// setting an attribute on a parameter does in Python. No view or result of the tensor has it.
    ///
    /// ```
    /// #[derive(Clone)]
    /// struct NoDecay;
    ///
    /// let bias = aten::zeros([4], aten::Device::CPU)?;
    /// bias.set_tag(NoDecay);
    /// assert!(bias.clone().tag::<NoDecay>().is_some() && bias.detach().tag::<NoDecay>().is_none());
    /// # Ok::<(), aten::Error>(())
    /// ```
    pub fn set_tag<T: Any + Clone + Send + Sync>(&self, tag: T) {
        let mut tags = self.0.tracking.state().tags.lock();
        let _replaced = tags.iter().position(|old| old.is::<T>()).map(|at| tags.swap_remove(at));
        tags.push(Box::new(tag));
        drop(tags);
    }

    /// A clone of the [attached](Self::set_tag) value of this type, if there is one.
    pub fn tag<T: Any + Clone>(&self) -> Option<T> {
        let tracking = Some(&self.0.tracking).filter(|tracking| tracking.has_state())?;
        tracking.state().tags.lock().iter().find_map(|tag| tag.downcast_ref().cloned())
    }

    /// A number that grows with each write to the storage, through any view and by any op, user's
    /// kernel or replay. While it stays the same, what was computed from the tensor is up to date.
    ///
    /// ```
    /// let x = aten::zeros([2, 2], aten::Device::CPU)?;
    /// let before = x.version();
    /// x.select(0, 1)?.add_(1)?;
    /// assert!(x.version() > before);
    /// # Ok::<(), aten::Error>(())
    /// ```
    #[inline]
    #[doc(alias = "_version")]
    pub fn version(&self) -> u64 {
        self.array().storage().version()
    }
}

impl Tensor {
    /// A tensor with no history. Apart from [`Op::call`] and autograd, this is for elements that no op
    /// made: those of a `Vec`, a file or another library.
    #[inline]
    pub(crate) fn from_outside(array: Array) -> Self {
        Self(Handle::new(Inner { array, tracking: Tracking::default() }))
    }

    /// The array behind the handle, for questions about its layout and for handing its elements to
    /// the outside. An op reaches the elements only through [`Op::call`].
    #[inline]
    pub(crate) fn array(&self) -> &Array {
        &self.0.array
    }

    #[inline]
    pub(crate) fn rank(&self) -> usize {
        self.array().rank()
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.array().is_empty()
    }
}

/// Shows the metadata only, so it never waits for a lock or a device.
impl fmt::Debug for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.array().fmt(f)
    }
}

impl AsRef<Tensor> for Tensor {
    fn as_ref(&self) -> &Tensor {
        self
    }
}
