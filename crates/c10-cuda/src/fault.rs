//! Faults that only a kernel can see, and their way to the host.
//!
//! A kernel reports to a cell in pinned memory, which the host reads with no driver call. A launch
//! that has a cell of its own also has its results guarded: see hip-rt's
//! Note [A fault follows the data].

use std::{
    ffi::CStr,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicU64, Ordering},
    },
};

use hip_rt::{Launch, PinnedBuffer, Witness, raw::StreamHandle};
use parking_lot::Mutex;

use crate::{
    DeviceIndex, Result,
    context::{DeviceState, get_or_make, state},
};

/// The name and text of the header that has `c10::Fault` and `c10::report`, for
/// [`Source::with_header`](hip_rt::compile::Source::with_header).
pub const FAULT_HEADER: (&str, &str) = ("c10/fault.h", include_str!("../include/c10/fault.h"));

/// A `c10::Fault*` that all of a device's kernels can share. It stays valid, and needs no declaring.
///
/// A kernel that calls `c10::report(fault, "index {} is out of range for size {}", index, size)`
/// makes the next wait for that device fail with that message and
/// [`ErrorCode::Assert`](crate::ErrorCode). The device stays usable.
///
/// Nothing tells which launch reported here, so the error goes to whichever thread waits first.
/// Prefer [`fault_cell_for`].
#[inline]
pub fn fault_cell(device: DeviceIndex) -> Result<u64> {
    let device = state(Some(device))?;
    Ok(get_or_make(&device.faults.shared, || Mailbox::new(device))?.address)
}

/// A `c10::Fault*` for this one launch on `device`, to pass as an argument.
///
/// If the kernel calls `c10::report`, then reading what it wrote, or anything computed from that,
/// fails on every thread with [`ErrorCode::Assert`](crate::ErrorCode), and so does the next wait of
/// the thread that launched it. The message names the launch and its line. The device stays usable.
///
/// ```
/// use c10_cuda::hip_rt::{Launch, compile::Source};
/// # c10_cuda::fall_back_to_emulation()?;
///
/// let text = r#"
///     #include "c10/fault.h"
///     extern "C" __global__ void refuse(c10::Fault* fault) { c10::report(fault, "{} is odd", 7); }
/// "#;
/// let (name, header) = c10_cuda::FAULT_HEADER;
/// let source = Source::new("refuse.hip", text).with_header(name, header);
/// let kernel = c10_cuda::device(0)?.compile(&source)?.kernel("refuse")?;
///
/// let (stream, mut launch) = (c10_cuda::default_stream(Some(0))?, Launch::new(&kernel, 1, 1));
/// let cell = c10_cuda::fault_cell_for(0, &mut launch)?;
/// // SAFETY: the kernel touches only its cell.
/// unsafe { stream.as_hip().launch(launch.arg(cell))? };
/// assert!(stream.synchronize().unwrap_err().message().ends_with("7 is odd"));
/// # Ok::<(), c10_cuda::Error>(())
/// ```
pub fn fault_cell_for(device: DeviceIndex, launch: &mut Launch<'_>) -> Result<u64> {
    Ok(launch.witness(|| Ok(Arc::new(Mailbox::new(state(Some(device))?)?)))?.address())
}

/// `c10::Fault`.
#[repr(C)]
struct Cell {
    state: u64,
    values: [i64; 2],
    text: [u8; 232],
}

const FREE: u64 = 0;
const BUSY: u64 = 1;
const READY: u64 = 2;

/// How many cells are allocated at a time.
const BATCH: usize = 1024;

/// A device's cells.
#[derive(Default)]
pub(crate) struct Cells {
    /// See [`fault_cell`].
    shared: OnceLock<Mailbox>,
    /// The runtime takes this lock under its own, so it is never called under this one.
    store: Mutex<Store>,
}

#[derive(Default)]
struct Store {
    buffers: Vec<PinnedBuffer<u8>>,
    /// The addresses of the cells that no launch has.
    free: Vec<u64>,
}

/// The use of one cell.
struct Mailbox {
    address: u64,
    cells: &'static Cells,
}

impl Mailbox {
    fn new(device: &'static DeviceState) -> Result<Self> {
        let (cells, hip) = (&device.faults, &device.hip);
        loop {
            if let Some(address) = cells.store.lock().free.pop() {
                return Ok(Self { address, cells });
            }
            let mut buffer =
                hip.runtime().relaxed(|| hip.alloc_pinned(BATCH * size_of::<Cell>()))?;
            buffer.write()?.fill(0);
            let (start, mut store) = (buffer.memory().address(), cells.store.lock());
            store.free.extend((start..).step_by(size_of::<Cell>()).take(BATCH));
            store.buffers.push(buffer);
        }
    }
}

impl Drop for Mailbox {
    fn drop(&mut self) {
        self.cells.store.lock().free.push(self.address);
    }
}

impl Witness for Mailbox {
    fn address(&self) -> u64 {
        self.address
    }

    fn take(&self) -> Option<String> {
        let cell = self.address as *mut Cell;
        // SAFETY: the buffer is aligned and alive, and kernels change this word atomically too.
        let state = unsafe { AtomicU64::from_ptr(&raw mut (*cell).state) };
        // A failed exchange may write the word back, and is not atomic against the device.
        if state.load(Ordering::Relaxed) != READY {
            return None;
        }
        state.compare_exchange(READY, BUSY, Ordering::Acquire, Ordering::Relaxed).ok()?;
        // SAFETY: nobody writes the report while the state is not `FREE`.
        let (values, text) = unsafe { ((*cell).values, (*cell).text) };
        state.store(FREE, Ordering::Release);
        let text = CStr::from_bytes_until_nul(&text).unwrap_or_default().to_string_lossy();
        let fill = |text: String, value: &i64| text.replacen("{}", &value.to_string(), 1);
        Some(values.iter().fold(text.into_owned(), fill))
    }
}

impl DeviceState {
    /// Fails, once, if a kernel of the calling thread's has reported a fault.
    pub(crate) fn take_fault(&self) -> Result<()> {
        self.take_fault_or_adopt(|_| false)
    }

    /// [`take_fault`](Self::take_fault), which also answers for threads that have ended without
    /// hearing of a fault, on the streams that `adopts` agrees to.
    pub(crate) fn take_fault_or_adopt(&self, adopts: impl Fn(StreamHandle) -> bool) -> Result<()> {
        self.hip.runtime().take_fault(self.index.into(), adopts)?;
        match self.faults.shared.get().and_then(Mailbox::take) {
            Some(fault) => {
                Err(error!(Assert, "earlier work on cuda:{} failed: {fault}", self.index))
            }
            None => Ok(()),
        }
    }

    /// Passes on the answer of a poll, which counts as a wait when it is yes.
    pub(crate) fn fault_if(&self, done: bool) -> Result<bool> {
        if done { self.take_fault().map(|()| true) } else { Ok(false) }
    }
}
