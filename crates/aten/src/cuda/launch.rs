//! How a kernel of the user's own is given tensors.

use std::ffi::c_void;

use crate::array::Array;
use crate::base::op::During;
use crate::gpu::{Launch, Launcher};
use crate::{Result, Tensor};

impl<'a> Launch<'a> {
    /// Passes a pointer to the first element of a tensor that the kernel only reads. It is null
    /// for `None`, and for a tensor with no elements.
    #[inline]
    pub fn reads(&mut self, tensor: impl Into<Option<&'a Tensor>>) -> &mut Self {
        self.reading(tensor.into().map(Tensor::array))
    }

    /// Like [`reads`](Self::reads), for a tensor that the kernel writes, and may read too.
    #[inline]
    pub fn writes(&mut self, tensor: impl Into<Option<&'a Tensor>>) -> &mut Self {
        self.writing(self.launcher().written(tensor.into()))
    }

    /// Declares a read without passing a pointer, as for one inside a struct.
    #[inline]
    pub fn also_reads(&mut self, tensor: impl Into<Option<&'a Tensor>>) -> &mut Self {
        self.also_reading(tensor.into().map(Tensor::array))
    }

    /// Declares a write without passing a pointer.
    #[inline]
    pub fn also_writes(&mut self, tensor: impl Into<Option<&'a Tensor>>) -> &mut Self {
        self.also_writing(self.launcher().written(tensor.into()))
    }
}

impl Launcher {
    /// Lends the vendor's own stream, such as a `cudaStream_t`, to another library. Its work is
    /// ordered like an op that reads and writes these tensors, and in a capture it becomes a node.
    ///
    /// ```text
    /// let gpu = Launcher::new("all_reduce", x.device())?;
    /// let (from, to, count) = (x.data_ptr(), sum.data_ptr(), x.numel() as usize);
    /// // SAFETY: both tensors are contiguous, with `count` floats.
    /// let status = unsafe {
    ///     gpu.with_native_stream(&[&sum], &[&x], |stream| {
    ///         ncclAllReduce(from, to, count, NCCL_FLOAT, NCCL_SUM, communicator, stream)
    ///     })?
    /// };
    /// ```
    ///
    /// # Safety
    ///
    /// The work that `enqueue` queues writes only `writes`, and reads only those and `reads`, or
    /// else memory that the caller keeps alive and ordered. No other thread uses the tensors in
    /// conflict with it until this returns, and the stream's handle is not kept.
    pub unsafe fn with_native_stream<T>(
        &self,
        writes: &[&Tensor],
        reads: &[&Tensor],
        enqueue: impl FnOnce(*mut c_void) -> T,
    ) -> Result<T> {
        let writes = writes.iter().filter_map(|&tensor| self.written(Some(tensor)));
        let reads = reads.iter().map(|tensor| tensor.array());
        // SAFETY: the caller's promise.
        unsafe { self.on_native_stream(writes, reads, enqueue) }
    }

    /// Queues a call of a [`Channel`](hip_rt::Channel), whose operands are `writes` and then `reads`. Unlike
    /// work on a [native stream](Self::with_native_stream), it lets a compiled graph move its tensors and run
    /// other nodes beside it.
    ///
    /// # Safety
    ///
    /// As for [`Channel::submit`](hip_rt::Channel::submit).
    #[track_caller]
    pub unsafe fn call_through(
        &self,
        channel: &hip_rt::Channel,
        writes: &[&Tensor],
        reads: &[&Tensor],
        call: impl Fn(*mut c_void, &[*mut c_void]) -> hip_rt::Result<()> + Send + Sync + 'static,
    ) -> Result<()> {
        let writes = writes.iter().filter_map(|&tensor| self.written(Some(tensor)));
        let operands = self.accesses(writes, reads.iter().map(|tensor| tensor.array()))?;
        let (op, stream) = (self.op(), self.stream().as_hip());
        // SAFETY: the caller's promise.
        unsafe { channel.submit(stream, op.label(), &operands, call) }.during(op)
    }

    /// The array of a tensor that the user's own work writes to, which counts as a new version.
    #[inline]
    fn written<'t>(&self, tensor: Option<&'t Tensor>) -> Option<&'t Array> {
        tensor.map(Tensor::array).inspect(|array| array.storage().note_write(self.op()))
    }
}
