//! DLPack, with the other library played by hand. `tests/reference/check_dlpack.py` uses PyTorch.

use std::ffi::c_void;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Barrier};
use std::time::Duration;
use std::{ptr, thread};

use aten::dlpack::{self, ExportOptions, ImportOptions};
use aten::{Device, ErrorKind, Result, ScalarType, Tensor, cuda};
use dlpark::DlpackFlags;
use dlpark::ffi::{
    DLDataType, DLDataTypeCode, DLDevice, DLDeviceType, DLManagedTensorVersioned, DLPackVersion,
    DLTensor,
};

use super::support::{contents, ramp};

/// Another library's tensor, 1 to 6 in sizes (2, 3), which counts the calls of its deleter.
struct Foreign {
    values: [i32; 7],
    dims: [i64; 4],
    deleted: AtomicUsize,
}

impl Foreign {
    fn new() -> Self {
        Self { values: [0, 1, 2, 3, 4, 5, 6], dims: [2, 3, -3, 1], deleted: AtomicUsize::new(0) }
    }

    fn managed(&mut self) -> DLManagedTensorVersioned {
        unsafe extern "C" fn count(managed: *mut DLManagedTensorVersioned) {
            // SAFETY: the context is the counter, which outlives the tensor.
            unsafe { &*(*managed).manager_ctx.cast::<AtomicUsize>() }
                .fetch_add(1, Ordering::SeqCst);
        }
        DLManagedTensorVersioned {
            version: DLPackVersion { major: 1, minor: 0 },
            manager_ctx: (&raw mut self.deleted).cast(),
            deleter: Some(count),
            flags: DlpackFlags::empty(),
            dl_tensor: DLTensor {
                data: self.values.as_mut_ptr().cast(),
                device: DLDevice { device_type: DLDeviceType::CPU, device_id: 0 },
                ndim: 2,
                dtype: DLDataType { code: DLDataTypeCode::INT, bits: 32, lanes: 1 },
                shape: self.dims.as_mut_ptr(),
                strides: ptr::null_mut(),
                byte_offset: 4,
            },
        }
    }
}

/// # Safety
///
/// `managed` came from `export`, and is not used again.
unsafe fn delete(managed: *mut c_void) {
    let managed = managed.cast::<DLManagedTensorVersioned>();
    // SAFETY: the caller's promise.
    unsafe { (*managed).deleter.unwrap()(managed) }
}

#[test]
fn every_dtype_and_layout_crosses_with_no_copy() -> Result<()> {
    for device in aten_tests::devices() {
        for (&dtype, legacy) in ScalarType::ALL.iter().flat_map(|d| [(d, false), (d, true)]) {
            let whole = ramp(dtype).to(device)?;
            for ours in [whole.t()?.narrow(0, 1, 2)?, whole.select(0, 1)?.select(0, 1)?] {
                let lend = ExportOptions::new().with_stream(dlpack::stream(device)?);
                // SAFETY: the pointer is consumed once, and both sides only read.
                let theirs = unsafe {
                    let managed = dlpack::export_with(&ours, lend.with_legacy(legacy))?;
                    dlpack::import_with(managed, ImportOptions::new().with_legacy(legacy))?
                };
                assert_eq!((theirs.data_ptr(), theirs.device()), (ours.data_ptr(), device));
                assert_eq!(
                    (theirs.strides(), contents(&theirs)),
                    (ours.strides(), contents(&ours))
                );
            }
        }
        // SAFETY: there are no elements.
        let empty = unsafe { dlpack::import(dlpack::export(&aten::empty([0, 3], device)?)?)? };
        assert_eq!(empty.sizes(), [0, 3]);
    }
    Ok(())
}

#[test]
fn the_producer_is_told_when_the_last_view_goes() -> Result<()> {
    let mut foreign = Foreign::new();
    let mut managed = foreign.managed();
    // SAFETY: `foreign` and `managed` outlive the tensor.
    let row = unsafe { dlpack::import((&raw mut managed).cast())? }.select(0, 1)?;
    row.neg_()?;
    assert_eq!(foreign.deleted.load(Ordering::SeqCst), 0);
    drop(row);
    assert_eq!(foreign.deleted.into_inner(), 1);
    assert_eq!(foreign.values, [0, 1, 2, 3, -4, -5, -6]);
    Ok(())
}

#[test]
fn a_refused_tensor_is_still_deleted() {
    type Change = fn(&mut DLManagedTensorVersioned);
    let changes: [(Change, &str); 8] = [
        (|m| m.version.major = 2, "DLPack 2"),
        (|m| m.dl_tensor.dtype.lanes = 4, "4 lanes"),
        (|m| m.dl_tensor.device.device_type = DLDeviceType::METAL, "DLPack type 8"),
        (|m| m.dl_tensor.ndim = -1, "rank -1"),
        (|m| m.dl_tensor.shape = ptr::null_mut(), "null"),
        (|m| m.dl_tensor.strides = m.dl_tensor.shape.wrapping_add(2), "negative"),
        (|m| m.dl_tensor.shape = m.dl_tensor.shape.wrapping_add(2), "negative"),
        (|m| m.dl_tensor.byte_offset = 2, "multiple of 4"),
    ];
    for (change, cause) in changes {
        let mut foreign = Foreign::new();
        let mut managed = foreign.managed();
        change(&mut managed);
        // SAFETY: whatever the struct points to is there.
        let error = unsafe { dlpack::import((&raw mut managed).cast()) }.unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
        assert_eq!(foreign.deleted.into_inner(), 1, "{cause}");
    }
}

#[test]
fn a_device_crosses_only_as_its_own_type() -> Result<()> {
    let ours = ramp(ScalarType::Int).to(aten_tests::gpu())?;
    let own = match c10_cuda::runtime()?.backend() {
        hip_rt::BackendKind::Nvidia => DLDeviceType::CUDA,
        hip_rt::BackendKind::Amd => DLDeviceType::ROCM,
        _ => DLDeviceType::EXTDEV,
    };
    for claimed in [DLDeviceType::CUDA, DLDeviceType::ROCM, DLDeviceType::EXTDEV] {
        // SAFETY: the pointer is consumed once, and nothing uses the elements.
        let (exported, imported) = unsafe {
            let managed = dlpack::export(&ours)?;
            let device = &mut (*managed.cast::<DLManagedTensorVersioned>()).dl_tensor.device;
            (std::mem::replace(&mut device.device_type, claimed), dlpack::import(managed))
        };
        assert_eq!(exported, own);
        let refusal = imported.err().map(|error| error.kind());
        assert_eq!(refusal, (claimed != own).then_some(ErrorKind::Device));
    }
    Ok(())
}

#[test]
fn a_wrong_stream_or_a_capture_is_refused() -> Result<()> {
    let [host, gpu] = aten_tests::devices().map(|d| ramp(ScalarType::Float).to(d).unwrap());
    let refusal = |tensor: &Tensor, stream: i64| {
        // SAFETY: nothing is exported.
        unsafe { dlpack::export_with(tensor, ExportOptions::new().with_stream(stream)) }
            .unwrap_err()
            .kind()
    };
    assert_eq!(dlpack::stream(Device::CPU)?, None);
    assert_eq!(refusal(&host, 1), ErrorKind::InvalidArgument);
    assert_eq!(refusal(&gpu, -2), ErrorKind::InvalidArgument);
    assert_eq!(refusal(&gpu, 2), ErrorKind::Unsupported);
    let (_, kind) = cuda::Graph::capture(|| gpu.neg().map(|y| refusal(&y, 1)))?;
    assert_eq!(kind, ErrorKind::Capture);
    Ok(())
}

#[test]
fn the_consumers_stream_waits_for_a_producer_on_any_stream() {
    aten_tests::isolated(|| -> Result<()> {
        let ours = ramp(ScalarType::Float).to(aten_tests::gpu())?;
        let (producer, consumer) = (cuda::Stream::new()?, cuda::Stream::new()?);
        let number = consumer.scope(|| dlpack::stream(ours.device()))?;
        ours.neg_()?.neg()?.to_vec::<f32>()?;

        let gate = Arc::new(Barrier::new(2));
        let inside = gate.clone();
        producer.as_hip().host_function(move || _ = inside.wait())?;
        producer.scope(|| ours.neg_().map(drop))?;
        // SAFETY: only the consumer uses the elements from here on, on its stream.
        let managed =
            unsafe { dlpack::export_with(&ours, ExportOptions::new().with_stream(number))? };
        // SAFETY: as above.
        let theirs = consumer.scope(|| unsafe { dlpack::import(managed) })?;
        // The import has put any other stream behind the hand-over too.
        let seen = theirs.neg()?;
        let was_ahead = cuda::current_stream(None)?.query()?;
        gate.wait();
        assert!(!was_ahead);
        assert_eq!(seen.to_vec::<f32>()?, [0.0, -1.0, -2.0, -3.0, -4.0, -5.0]);
        Ok(())
    });
}

#[test]
fn a_block_is_reused_only_after_the_deleter_and_the_consumers_work() {
    aten_tests::isolated(|| -> Result<()> {
        let gpu = aten_tests::gpu();
        let consumer = cuda::Stream::new()?;
        let lend = ExportOptions::new().with_stream(consumer.scope(|| dlpack::stream(gpu))?);
        let filled = |value: f32| aten::full([1 << 12], value, gpu);
        let seen = filled(0.0)?;
        for deleted_in_a_capture in [false, true] {
            let ours = filled(1.0)?;
            let address = ours.data_ptr();
            // SAFETY: the consumer reads on its stream, before it calls the deleter.
            let (managed, theirs) = unsafe {
                (dlpack::export_with(&ours, lend)?, aten::from_blob(address, [1 << 12], gpu)?)
            };
            drop(ours);
            let other = filled(2.0)?;
            assert_ne!(other.data_ptr(), address);

            // Not a barrier: a driver may wait for the whole device in the calls that follow.
            consumer.as_hip().host_function(|| thread::sleep(Duration::from_millis(200)))?;
            consumer.scope(|| seen.copy_(&theirs).map(drop))?;
            let finish = || -> Result<()> {
                // SAFETY: this is the one call.
                unsafe { delete(managed) };
                Ok(())
            };
            let graph = match deleted_in_a_capture {
                true => Some(cuda::Graph::capture(finish)?),
                false => finish().map(|()| None)?,
            };
            // A fill that took the block without waiting would get ahead of the consumer's copy.
            let successors = [filled(3.0)?, filled(3.0)?, filled(3.0)?];
            assert_eq!(seen.to_vec::<f32>()?, [1.0; 1 << 12]);
            drop((graph, successors));
        }
        Ok(())
    });
}

#[test]
fn the_consumers_stream_may_go_before_the_deleter() {
    aten_tests::isolated(|| -> Result<()> {
        let gpu = aten_tests::gpu();
        let filled = |value: f32| aten::full([1 << 12], value, gpu);
        let (ours, seen) = (filled(1.0)?, filled(0.0)?);
        let (first, second) = (cuda::Stream::new()?, cuda::Stream::new()?);
        let lend = ExportOptions::new().with_stream(first.scope(|| dlpack::stream(gpu))?);
        // SAFETY: the consumer reads only once the elements are ready, and before the deleter.
        let (managed, theirs) = unsafe {
            (dlpack::export_with(&ours, lend)?, aten::from_blob(ours.data_ptr(), [1 << 12], gpu)?)
        };
        first.synchronize()?;
        drop((ours, first));
        // This lets the runtime destroy the driver's stream.
        cuda::synchronize(None)?;

        second.as_hip().host_function(|| thread::sleep(Duration::from_millis(200)))?;
        second.scope(|| seen.copy_(&theirs).map(drop))?;
        // SAFETY: this is the one call.
        unsafe { delete(managed) };
        assert!(second.query()?);
        let _successors = [filled(3.0)?, filled(3.0)?, filled(3.0)?];
        assert_eq!(seen.to_vec::<f32>()?, [1.0; 1 << 12]);
        Ok(())
    });
}
