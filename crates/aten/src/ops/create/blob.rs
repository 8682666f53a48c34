//! Tensors on memory that something else owns.

use std::ffi::c_void;
use std::fmt;

use crate::array::storage::Release;
use crate::base::op::{Op, ensure};
use crate::base::shape::{self, Dims};
use crate::{MemoryFormat, Result, Tensor, TensorOptions};

/// The optional arguments of [`from_blob_with`].
#[derive(Default)]
pub struct BlobOptions {
    strides: Option<Dims>,
    deleter: Option<Box<dyn FnOnce() + Send>>,
}

impl BlobOptions {
    /// Packed elements, which the caller keeps alive.
    pub fn new() -> Self {
        Self::default()
    }

    /// The distance, in elements, between neighbours along each dimension.
    #[must_use]
    pub fn with_strides(mut self, strides: impl AsRef<[i64]>) -> Self {
        self.strides = Some(strides.as_ref().into());
        self
    }

    /// What to call, once and on any thread, when no tensor, graph or queued work uses the memory
    /// any more. It is also called if making the tensor fails.
    #[must_use]
    pub fn with_deleter(mut self, deleter: impl FnOnce() + Send + 'static) -> Self {
        self.deleter = Some(Box::new(deleter));
        self
    }
}

impl fmt::Debug for BlobOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BlobOptions").field("strides", &self.strides).finish_non_exhaustive()
    }
}

/// A tensor on the memory at `data`, with no copy. The options give its dtype, its device and its
/// memory format, and cannot ask for pinning.
///
/// # Safety
///
/// - The elements are on that device, and can be read and written for as long as the tensor, a
///   view of it, a graph or queued work uses them.
/// - On the CPU they are initialised, as are any gaps between them, and bools are 0 or 1.
/// - Any other use of the memory, even through another such tensor, does not race with an op on
///   this one, and does not hold a Rust reference while an op writes.
///
/// ```
/// let mut values = [1.0_f32, 2.0];
/// // SAFETY: the array outlives the tensor, and is not used meanwhile.
/// unsafe { aten::from_blob(values.as_mut_ptr().cast(), [2], aten::ScalarType::Float)? }.mul_(2)?;
/// assert_eq!(values, [2.0, 4.0]);
/// # Ok::<(), aten::Error>(())
/// ```
#[track_caller]
pub unsafe fn from_blob(
    data: *mut c_void,
    sizes: impl AsRef<[i64]>,
    options: impl Into<TensorOptions>,
) -> Result<Tensor> {
    // SAFETY: the caller's promise.
    unsafe { from_blob_with(data, sizes, options, BlobOptions::new()) }
}

/// [`from_blob`] with optional arguments.
///
/// # Safety
///
/// As for [`from_blob`].
#[track_caller]
pub unsafe fn from_blob_with(
    data: *mut c_void,
    sizes: impl AsRef<[i64]>,
    options: impl Into<TensorOptions>,
    blob: impl Into<BlobOptions>,
) -> Result<Tensor> {
    let blob = blob.into();
    let (op, sizes, options) = (Op::new("from_blob"), sizes.as_ref(), options.into());
    let release = Release::new(blob.deleter.unwrap_or_else(|| Box::new(|| {})));
    op.check_options(options)?;
    ensure!(op, !options.pinned_memory(), Unsupported, "cannot pin memory from elsewhere");
    shape::checked_numel(op, sizes)?;
    let format = options.memory_format_opt();
    let both = format.is_some() && blob.strides.is_some();
    ensure!(op, !both, InvalidArgument, "got strides and a memory format");
    let strides = match blob.strides {
        Some(strides) => strides,
        None => shape::strides_in(op, sizes, format.unwrap_or(MemoryFormat::Contiguous))?,
    };
    let release = Box::new(move || drop(release));
    // SAFETY: the caller's promise.
    unsafe { op.wrap_foreign(data, sizes, &strides, options.dtype(), options.device(), release) }
        .map(Tensor::from_outside)
}
