//! Launching a kernel on arrays.
//!
//! Note [Kernels trust no contents]
//!
//! A kernel must stay inside its tensors whatever they hold, even one that only the same op's last
//! kernel wrote. Safe code can change an input between two launches from another thread, and can
//! capture an op through hip-rt and then remove or reorder its nodes. Its results may then be
//! wrong, but on the emulated device a stray access would be one of the host's.

use bytemuck::NoUninit;

use super::{Launcher, Note, VECTOR_BYTES, launch_noted};
use crate::array::Array;
use crate::base::op::During;
use crate::cpu::cast::Value;
use crate::{Error, Result, Scalar, ScalarType};

/// A kernel with its grid and arguments, which are given in the order of its parameters.
///
/// A tensor can be on the kernel's device, or pinned. Any error comes from [`run`](Self::run).
#[derive(Debug)]
pub struct Launch<'a> {
    launcher: &'a Launcher,
    raw: hip_rt::Launch<'a>,
    error: Option<Error>,
    pub(super) note: Option<Box<Note>>,
}

impl<'a> Launch<'a> {
    #[inline]
    pub(super) fn new(launcher: &'a Launcher, mut raw: hip_rt::Launch<'a>) -> Self {
        raw.label(launcher.op.label());
        Self { launcher, raw, error: None, note: None }
    }

    /// [`reads`](Self::reads), for an array.
    #[inline]
    pub(crate) fn reading(&mut self, array: impl Into<Option<&'a Array>>) -> &mut Self {
        let address = self.declare(array.into(), false);
        self.arg(address)
    }

    /// [`writes`](Self::writes), for an array.
    #[inline]
    pub(crate) fn writing(&mut self, array: impl Into<Option<&'a Array>>) -> &mut Self {
        let address = self.declare(array.into(), true);
        self.arg(address)
    }

    /// Like [`writing`](Self::writing), for a kernel that sets every element and reads only what is
    /// declared as read. If the array has no gaps, that ends any fault in its old values.
    #[inline]
    pub(crate) fn overwriting(&mut self, array: &'a Array) -> &mut Self {
        let address = self.declare_overwritten(array);
        self.arg(address)
    }

    /// [`overwriting`](Self::overwriting), for an address that the caller passes within a struct.
    #[inline]
    pub(crate) fn declare_overwritten(&mut self, array: &'a Array) -> u64 {
        let address = self.declare(Some(array), true);
        if address != 0 && array.is_dense() {
            self.raw.overwrites();
        }
        address
    }

    /// [`also_reads`](Self::also_reads), for an array.
    #[inline]
    pub(crate) fn also_reading(&mut self, array: impl Into<Option<&'a Array>>) -> &mut Self {
        self.declare(array.into(), false);
        self
    }

    /// [`also_writes`](Self::also_writes), for an array.
    #[inline]
    pub(crate) fn also_writing(&mut self, array: impl Into<Option<&'a Array>>) -> &mut Self {
        self.declare(array.into(), true);
        self
    }

    /// Passes a value.
    #[inline]
    pub fn arg(&mut self, value: impl NoUninit) -> &mut Self {
        self.raw.arg(value);
        self
    }

    /// Passes one argument, given as its bytes.
    #[inline]
    pub fn arg_bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.raw.arg_bytes(bytes);
        self
    }

    /// Passes a number, cast to `dtype`.
    pub fn scalar(&mut self, value: impl Into<Scalar>, dtype: ScalarType) -> &mut Self {
        let words = Value::new(value.into(), dtype).words();
        self.arg_bytes(&bytemuck::bytes_of(&words)[..dtype.element_size()])
    }

    /// Passes a `c10::Fault*`, for bad input that only the device sees. The device stays usable.
    ///
    /// If the kernel calls `c10::report`, its message becomes an error that names the op and its
    /// caller's line. Every read of the tensors that the launch writes, or of anything computed from
    /// them, fails with it, and so does the calling thread's next wait. If the op's name ends in `_`
    /// it counts as in place, and its tensors can be read again once that thread has had the error.
    pub fn fault(&mut self) -> &mut Self {
        let address = self.fault_cell();
        self.arg(address)
    }

    /// [`fault`](Self::fault), for an address that the caller passes within a struct.
    pub(crate) fn fault_cell(&mut self) -> u64 {
        let cell = c10_cuda::fault_cell_for(self.launcher.stream.device_index(), &mut self.raw);
        cell.unwrap_or_else(|error| {
            self.fail(error);
            0
        })
    }

    /// Gives each block this many bytes of `extern __shared__` memory.
    #[inline]
    pub fn shared_memory(&mut self, bytes: usize) -> &mut Self {
        self.raw.shared_memory(bytes);
        self
    }

    /// Queues the kernel, after checking the grid and the number and sizes of its arguments.
    ///
    /// # Safety
    ///
    /// The arguments have the kernel's types. It writes only the tensors that were declared as
    /// written, and reads only the declared ones, whatever values they hold. It stores only 0 or 1
    /// in a pinned `Bool` tensor.
    ///
    /// A built-in op may let its kernel [start early](hip_rt::Launch::start_early). Each thread of
    /// such a kernel calls `aten::await_previous_kernel` before it touches memory or returns.
    #[inline]
    pub unsafe fn run(&mut self) -> Result<()> {
        let Launcher { op, stream, is_built_in } = self.launcher;
        if let Some(error) = &mut self.error {
            let again = op.error(error.kind(), "the launch has failed already");
            return Err(std::mem::replace(error, again)).during(*op);
        }
        let plain = || if *is_built_in { Note::Closed } else { Note::Users };
        let note = || self.note.as_deref().map_or_else(plain, Note::clone);
        // SAFETY: the caller's promise.
        unsafe { launch_noted(stream, &self.raw, note) }.during(*op)
    }

    #[inline]
    pub(crate) fn launcher(&self) -> &'a Launcher {
        self.launcher
    }

    #[inline]
    pub(crate) fn raw(&mut self) -> &mut hip_rt::Launch<'a> {
        &mut self.raw
    }

    /// Makes [`run`](Self::run) fail. The first error wins.
    #[cold]
    pub(crate) fn fail(&mut self, error: impl Into<Error>) -> &mut Self {
        self.error.get_or_insert(error.into());
        self
    }

    /// Returns the address of the first element.
    fn declare(&mut self, array: Option<&'a Array>, writes: bool) -> u64 {
        let Some(array) = array.filter(|array| !array.is_empty()) else { return 0 };
        match self.launcher.span(array) {
            Ok(span) => {
                _ = if writes { self.raw.also_writes(span) } else { self.raw.also_reads(span) };
                span.address()
            }
            Err(error) => {
                self.fail(error);
                0
            }
        }
    }
}

/// The blocks that cover `items`, but few enough for any device: the kernel loops over the grid.
#[inline]
pub(crate) fn blocks(items: usize, per_block: usize) -> u32 {
    items.div_ceil(per_block).clamp(1, (1 << 22) - 1) as u32
}

impl Array {
    /// The address of the first element.
    #[inline]
    pub(crate) fn address(&self) -> u64 {
        self.data_ptr().addr() as u64
    }

    #[inline]
    pub(crate) fn is_aligned(&self, bytes: usize) -> bool {
        self.address().is_multiple_of(bytes as u64)
    }

    /// Whether a kernel can read the array in aligned pieces, as wide as a load, along `dim`.
    pub(crate) fn has_whole_pieces(&self, dim: usize) -> bool {
        let piece = (VECTOR_BYTES / self.element_size()) as i64;
        let mut axes = self.sizes().iter().zip(self.strides()).enumerate();
        self.is_aligned(VECTOR_BYTES)
            && axes.all(|(axis, (&size, &stride))| match axis == dim {
                true => stride == 1 && size % piece == 0,
                false => size == 1 || stride % piece == 0,
            })
    }
}
