//! Handing GPU memory from one library's stream to another's.
//!
//! Note [Hand-over]
//!
//! The runtime cannot see the other library's work, but it knows the stream that it is on. So each
//! crossing is declared as an empty piece of foreign work that writes the tensor on that stream.
//! The usual ordering does the rest: the write waits for earlier uses on any stream, and later
//! uses, or the block's next owner, wait for the write and so for all that was queued ahead of it.
//!
//! A consumer may destroy its stream as soon as the call that names it returns. So only the default
//! stream is kept until the deleter. For any other, the deleter cannot ask what is still queued on
//! it, and waits for the whole device.

use std::ptr;

use c10_cuda::Stream;
use dlpark::ffi::{DLDevice, DLDeviceType};
use hip_rt::{Access, BackendKind};
use parking_lot::Mutex;

use crate::base::op::{During, Op, bail, ensure};
use crate::{Device, Result, Tensor};

/// The DLPack type of the GPUs that the runtime drives. The emulated device's memory is no GPU's,
/// and the host cannot use it without waiting for its streams, so it has the type for extensions.
fn device_type(op: Op) -> Result<DLDeviceType> {
    Ok(match c10_cuda::runtime().during(op)?.backend() {
        BackendKind::Nvidia => DLDeviceType::CUDA,
        BackendKind::Amd => DLDeviceType::ROCM,
        _ => DLDeviceType::EXTDEV,
    })
}

pub(super) fn describe(op: Op, device: Device) -> Result<DLDevice> {
    Ok(DLDevice { device_type: device_type(op)?, device_id: device.index().unwrap_or(0).into() })
}

pub(super) fn find(op: Op, device: DLDevice) -> Result<Device> {
    let DLDevice { device_type: theirs, device_id } = device;
    let theirs = if theirs == DLDeviceType::CUDAMANAGED { DLDeviceType::CUDA } else { theirs };
    let is_gpu = matches!(theirs, DLDeviceType::CUDA | DLDeviceType::ROCM | DLDeviceType::EXTDEV);
    match device_id.try_into() {
        Ok(index) if is_gpu && theirs == device_type(op)? => Ok(Device::cuda(index)),
        _ => bail!(op, Device, "device {device_id} of DLPack type {} is not available", theirs.0),
    }
}

/// The current stream, which must not be capturing: a graph cannot order another library's work.
fn current_stream(op: Op, device: Device) -> Result<Stream> {
    let stream = c10_cuda::current_stream(device.index()).during(op)?;
    let is_eager = stream.capture().during(op)?.is_none();
    ensure!(op, is_eager, Capture, "cannot hand a tensor over while a graph is being captured");
    Ok(stream)
}

pub(super) fn stream_number(op: Op, device: Device) -> Result<i64> {
    let stream = current_stream(op, device)?;
    // SAFETY: nothing is queued, and only the handle's number is kept.
    let handle =
        unsafe { stream.as_hip().with_native(op.label(), &[], <*mut _>::expose_provenance) };
    Ok(match handle.during(op)? {
        0 if device_type(op)? != DLDeviceType::ROCM => 1,
        handle => handle as i64,
    })
}

/// Where a consumer's work may still be queued when it calls the deleter.
pub(super) enum Consumer {
    OnDefaultStream(Stream),
    Elsewhere,
}

/// Makes the consumer's stream wait for the tensor, unless it does the ordering itself.
///
/// # Safety
///
/// `number` names a live stream on the tensor's device.
pub(super) unsafe fn hand_over(
    op: Op,
    tensor: &Tensor,
    number: Option<i64>,
) -> Result<Option<Consumer>> {
    let (ours, index) = (current_stream(op, tensor.device())?, tensor.device().index());
    match number {
        Some(-1) => Ok(None),
        Some(2) => bail!(op, Unsupported, "the per-thread default stream is not supported"),
        Some(number @ ..-1) => bail!(op, InvalidArgument, "{number} is not a stream"),
        None | Some(0 | 1) => {
            let theirs = c10_cuda::default_stream(index).during(op)?;
            order(op, tensor, &ours, &theirs)?;
            Ok(Some(Consumer::OnDefaultStream(theirs)))
        }
        Some(number) => {
            let handle = ptr::with_exposed_provenance_mut(number as usize);
            // SAFETY: the stream is live by the caller's promise, and is dropped within this call.
            let theirs = unsafe { Stream::external(handle, index) }.during(op)?;
            order(op, tensor, &ours, &theirs)?;
            Ok(Some(Consumer::Elsewhere))
        }
    }
}

fn order(op: Op, tensor: &Tensor, ours: &Stream, theirs: &Stream) -> Result<()> {
    // Checking mode adds no wait of its own, and the protocol promises this one.
    if theirs != ours {
        theirs.wait_stream(ours).during(op)?;
    }
    declare_write(op, Some(tensor), theirs)
}

/// Accounts for the work that the consumer has queued. A deleter cannot report a failure.
pub(super) fn take_back(tensor: &Tensor, consumer: &Consumer) {
    let Consumer::OnDefaultStream(theirs) = consumer else { return wait_for_device(tensor) };
    let op = Op::new("dlpack deleter");
    // The write is refused on a thread that is capturing. The memory is then still protected, by
    // `record_stream`. That can fail only if the device is lost, and with it the consumer's work.
    if declare_write(op, Some(tensor), theirs).is_err() {
        _ = declare_write(op, None, theirs);
    }
    tensor.array().storage().allocation().inspect(|block| block.record_stream(theirs));
}

/// Where the wait is refused, as in a host function, the tensor is kept until a later one succeeds.
fn wait_for_device(tensor: &Tensor) {
    static KEPT: Mutex<Vec<Tensor>> = Mutex::new(Vec::new());
    let is_here = |other: &mut Tensor| other.device() == tensor.device();
    let mut waiting = Vec::from_iter(KEPT.lock().extract_if(.., is_here));
    waiting.push(tensor.clone());
    let device = c10_cuda::device(tensor.device().index().unwrap_or(0));
    if !device.is_ok_and(|device| device.wait_idle_with_foreign().is_ok()) {
        KEPT.lock().extend(waiting);
    }
}

/// Accounts for the producer's work, which the current stream has been made to wait for.
pub(super) fn receive(op: Op, tensor: &Tensor) -> Result<()> {
    declare_write(op, Some(tensor), &current_stream(op, tensor.device())?)
}

/// See Note [Hand-over].
fn declare_write(op: Op, tensor: Option<&Tensor>, stream: &Stream) -> Result<()> {
    let span = tensor
        .and_then(|t| Some(t.array().storage().allocation()?.span(stream, t.array().byte_range())));
    let write = span.transpose().during(op)?.map(Access::write);
    // SAFETY: nothing is queued.
    unsafe { stream.as_hip().with_native(op.label(), write.as_slice(), |_| ()) }.during(op)
}
