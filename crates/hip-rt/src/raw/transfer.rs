//! Copies and fills by address, and copies of host memory that is not pinned.

use std::collections::VecDeque;

use super::{Core, State};
use crate::{
    backend::{Command, CopyCall, FillCall},
    base::{Label, Place, StreamHandle},
    error::{Error, ErrorCode, Result, ensure, error},
    memory::{Memory, Span},
    work::{Detail, Work, extent},
};

/// Which ends of a copy the caller says are on a device.
#[doc(alias = "hipMemcpyKind")]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum CopyKind {
    /// Neither.
    HostToHost,
    /// The destination.
    HostToDevice,
    /// The source.
    DeviceToHost,
    /// Both.
    DeviceToDevice,
    /// The addresses tell.
    Default,
}

impl TryFrom<i32> for CopyKind {
    type Error = Error;

    fn try_from(value: i32) -> Result<Self> {
        match value {
            0 => Ok(Self::HostToHost),
            1 => Ok(Self::HostToDevice),
            2 => Ok(Self::DeviceToHost),
            3 | 1024 => Ok(Self::DeviceToDevice),
            4 => Ok(Self::Default),
            _ => Err(error!(InvalidMemcpyDirection, "{value} is not a kind of copy")),
        }
    }
}

/// Rows in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pitched {
    /// The first byte of the first row.
    pub address: u64,
    /// Bytes from one row to the next.
    pub pitch: usize,
}

impl State {
    /// Checks rows of `width` bytes against the allocation that they start in, if there is one.
    fn locate(&self, at: Pitched, width: usize, rows: usize) -> Result<Option<Place>> {
        ensure!(at.address != 0, InvalidValue, "the pointer is null");
        let len = extent(at.pitch, width, rows)?;
        let Some(found) = self.allocation_at(at.address) else { return Ok(None) };
        let room = found.len - (at.address - found.address) as usize;
        ensure!(
            len <= room,
            InvalidValue,
            "{len} bytes at {:#x} run past their allocation, which has {room} more",
            at.address
        );
        Ok(Some(found.place))
    }
}

/// Pinned buffers that pageable memory passes through, by the logarithm of their size.
///
/// A driver would do this itself, but it may wait for the stream meanwhile, and with the runtime's
/// lock held that would stall every other thread.
#[derive(Default)]
pub(super) struct Staging {
    idle: [VecDeque<Memory>; Self::LARGEST.ilog2() as usize + 1],
}

impl Staging {
    const SMALLEST: usize = 4 << 10;
    const LARGEST: usize = 4 << 20;

    /// How many buffers of this size may be in flight before the host waits for the oldest.
    fn limit(size: usize) -> usize {
        (4 * Self::LARGEST / size).min(256)
    }
}

impl Core {
    /// Describes a copy of `rows` rows of `width` bytes, and checks it against the allocations.
    ///
    /// # Safety
    ///
    /// Whenever the work runs, both ends are valid and nothing else writes to them or reads `to`.
    #[doc(alias = "hipMemcpy2DAsync", alias = "hipMemcpyPeerAsync")]
    #[track_caller]
    pub unsafe fn copy_work(
        &self,
        to: Pitched,
        from: Pitched,
        width: usize,
        rows: usize,
        kind: CopyKind,
    ) -> Result<Work> {
        let label = Label::new("copy");
        if width == 0 || rows == 0 {
            return Ok(Work::empty());
        }
        let state = self.lock()?;
        let (to_place, from_place) =
            (state.locate(to, width, rows)?, state.locate(from, width, rows)?);
        let known = match kind {
            CopyKind::HostToDevice => to_place.is_some(),
            CopyKind::DeviceToHost => from_place.is_some(),
            CopyKind::DeviceToDevice => to_place.is_some() && from_place.is_some(),
            CopyKind::HostToHost | CopyKind::Default => true,
        };
        ensure!(
            known,
            InvalidValue,
            "the copy is {kind:?}, but its device pointer is in no allocation"
        );
        let on_host = [to_place, from_place]
            .iter()
            .all(|place| place.is_none_or(|place| place == Place::Pinned));
        let copy = CopyCall {
            to: to.address,
            to_pitch: to.pitch,
            from: from.address,
            from_pitch: from.pitch,
            width,
            rows,
            on_host,
        };
        let mut work = Work::new(Some(self.id), Command::Copy(copy), None, &[], label);
        if to_place.is_none() || from_place.is_none() {
            work.detail = Detail::Pageable { upload: matches!(to_place, Some(Place::Device(_))) };
        }
        Ok(work)
    }

    /// Describes a fill of `rows` rows of `width` elements of 1, 2 or 4 bytes.
    ///
    /// # Safety
    ///
    /// Whenever the work runs, the memory is valid and nothing else uses it.
    #[doc(alias = "hipMemset2DAsync", alias = "hipMemsetD32Async")]
    #[track_caller]
    pub unsafe fn fill_work(
        &self,
        to: Pitched,
        value: u32,
        element_size: usize,
        width: usize,
        rows: usize,
    ) -> Result<Work> {
        ensure!(
            matches!(element_size, 1 | 2 | 4),
            InvalidValue,
            "a fill's elements have 1, 2 or 4 bytes, not {element_size}"
        );
        if width == 0 || rows == 0 {
            return Ok(Work::empty());
        }
        let place = self.lock()?.locate(to, width.saturating_mul(element_size), rows)?;
        ensure!(place.is_some(), InvalidValue, "{:#x} is in no allocation", to.address);
        let fill = FillCall { to: to.address, pitch: to.pitch, value, element_size, width, rows };
        Ok(Work::new(Some(self.id), Command::Fill(fill.checked()?), None, &[], Label::new("fill")))
    }

    /// Copies from or to pageable memory, and returns when that memory is free again.
    ///
    /// # Safety
    ///
    /// The copy's addresses are valid.
    pub(super) unsafe fn copy_pageable(
        &self,
        stream: StreamHandle,
        copy: &CopyCall,
        upload: bool,
        label: Label,
    ) -> Result<()> {
        if upload && copy.rows == 1 {
            // SAFETY: the caller's promise.
            let bytes = unsafe { std::slice::from_raw_parts(copy.from as *const u8, copy.width) };
            let place = Place::Device(self.stream_device(stream)?);
            let to =
                Memory::track(self.home(), place, copy.to, copy.width, Default::default(), drop);
            return self.upload(stream, to.span(), bytes, label);
        }
        self.relaxed(|| {
            // With the stream idle, the driver has nothing to wait for under the lock.
            self.stream_synchronize(stream)?;
            // SAFETY: the caller's promise, and the copy is over before this returns.
            unsafe { self.enqueue(stream, &Command::Copy(*copy), None, &[], None, label)? };
            self.stream_synchronize(stream)
        })
    }

    /// Lends a pinned buffer of `len` bytes, which may still have a copy in flight.
    fn staged<T>(&self, len: usize, use_it: impl FnOnce(Span<'_>) -> Result<T>) -> Result<T> {
        let size = len.next_power_of_two().max(Staging::SMALLEST);
        let class = size.ilog2() as usize;
        let (oldest, others) = {
            let idle = &mut self.staging.lock().idle[class];
            (idle.pop_front(), idle.len())
        };
        let buffer = match oldest {
            Some(oldest) if others + 1 >= Staging::limit(size) || oldest.is_idle() => oldest,
            busy => {
                busy.into_iter().for_each(|busy| self.staging.lock().idle[class].push_front(busy));
                let fresh = Memory::allocate(self, Place::Pinned, size)?;
                fresh.exempt_from_checking();
                fresh
            }
        };
        let result = use_it(buffer.span().slice(..len)?);
        buffer.usage().stains = Default::default();
        self.staging.lock().idle[class].push_back(buffer);
        result
    }

    pub(crate) fn is_capturing(&self, stream: StreamHandle) -> Result<bool> {
        let mut state = self.lock()?;
        let id = state.find_stream(self, stream, ErrorCode::ContextIsDestroyed)?;
        Ok(state.capture_of(id)?.is_some())
    }

    pub(crate) fn copy(
        &self,
        stream: StreamHandle,
        to: Span<'_>,
        from: Span<'_>,
        label: Label,
    ) -> Result<()> {
        self.stream_submit(stream, &Work::copy(to, from)?.with_label(label))
    }

    pub(crate) fn upload(
        &self,
        stream: StreamHandle,
        to: Span<'_>,
        bytes: &[u8],
        label: Label,
    ) -> Result<()> {
        ensure!(
            to.len() == bytes.len(),
            InvalidValue,
            "{}: cannot copy {} bytes into {}",
            label.name(),
            bytes.len(),
            to.len()
        );
        let send = |to: Span<'_>, through: Span<'_>, bytes: &[u8]| {
            through.host_write()?.copy_from_slice(bytes);
            self.copy(stream, to, through, label)
        };
        if self.is_capturing(stream)? {
            // The graph keeps its own copy of the bytes.
            return send(to, Memory::allocate(self, Place::Pinned, bytes.len())?.span(), bytes);
        }
        for (at, chunk) in (0..).step_by(Staging::LARGEST).zip(bytes.chunks(Staging::LARGEST)) {
            self.staged(chunk.len(), |through| {
                send(to.slice(at..at + chunk.len())?, through, chunk)
            })?;
        }
        Ok(())
    }

    pub(crate) fn download(
        &self,
        stream: StreamHandle,
        bytes: &mut [u8],
        from: Span<'_>,
        label: Label,
    ) -> Result<()> {
        let name = label.name();
        ensure!(
            from.len() == bytes.len(),
            InvalidValue,
            "{name}: cannot copy {} bytes into {}",
            from.len(),
            bytes.len()
        );
        ensure!(
            !self.is_capturing(stream)?,
            StreamCaptureUnsupported,
            "{name}: cannot read a value to the host inside a capture, where nothing has run yet"
        );
        for (at, chunk) in (0..).step_by(Staging::LARGEST).zip(bytes.chunks_mut(Staging::LARGEST)) {
            self.staged(chunk.len(), |through| {
                self.copy(stream, through, from.slice(at..at + chunk.len())?, label)?;
                chunk.copy_from_slice(&through.host_read()?);
                Ok(())
            })?;
        }
        Ok(())
    }
}
