//! Copies. Each of HIP's forms becomes the general one, which is also what a node reports.

use smallvec::{SmallVec, smallvec};

use super::{Address, Status, address, call, device, hosted, volume::Volume};
use crate::{
    base::StreamHandle,
    error::{Result, ensure},
    raw::{CopyKind, Core, Pitched},
    work::Work,
};

const ON_HOST: i32 = 0;
const TO_DEVICE: i32 = 1;
const TO_HOST: i32 = 2;
const ON_DEVICE: i32 = 3;

/// `hipMemcpy3DParms`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct CopyParams {
    pub(super) from: End,
    pub(super) to: End,
    /// Bytes in a row, rows in a slice, and slices.
    pub(super) extent: [usize; 3],
    pub(super) kind: i32,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct End {
    pub(super) array: Address,
    pub(super) position: [usize; 3],
    pub(super) volume: Volume,
}

impl End {
    fn check(&self, hip: &Core, extent: [usize; 3]) -> Result<()> {
        let ([x, y, z], [width, height, depth]) = (self.position, extent);
        let Volume { address, pitch, .. } = self.volume;
        ensure!(self.array == 0, InvalidValue, "there are no arrays to copy from or to");
        ensure!(address != 0, InvalidValue, "an end of the copy is null");
        if [height, depth, y, z] != [1, 1, 0, 0] {
            let fits = x.saturating_add(width) <= pitch;
            ensure!(
                width <= pitch,
                InvalidPitchValue,
                "rows of {width} bytes do not fit a pitch of {pitch}"
            );
            ensure!(
                fits,
                InvalidValue,
                "{width} bytes from byte {x} do not fit a pitch of {pitch}"
            );
        }
        // The core checks plain rows itself.
        if [depth, x, y, z] == [1, 0, 0, 0] {
            return Ok(());
        }
        self.volume.check_box(hip, self.position, extent)
    }

    /// The first row of the copy.
    fn rows(&self, hip: &Core, extent: [usize; 3]) -> Result<Pitched> {
        self.check(hip, extent)?;
        Ok(Pitched { address: self.volume.at(self.position)?, pitch: self.volume.pitch })
    }

    fn later(mut self, slices: usize) -> Self {
        self.position[2] += slices;
        self
    }
}

/// The tag of a copy.
pub(super) struct Copied {
    pub(super) params: CopyParams,
    /// The kind that was named, and the devices that the source and the destination are on.
    pub(super) direction: (CopyKind, [Option<usize>; 2]),
}

impl CopyParams {
    /// Each end is an address and a pitch.
    fn rows(
        to: (Address, usize),
        from: (Address, usize),
        width: usize,
        height: usize,
        kind: i32,
    ) -> Self {
        let end = |(address, pitch)| End {
            array: 0,
            position: [0; 3],
            volume: Volume { address, pitch, width, height },
        };
        Self { from: end(from), to: end(to), extent: [width, height, 1], kind }
    }

    pub(super) fn linear(to: Address, from: Address, bytes: usize, kind: i32) -> Self {
        Self::rows((to, bytes), (from, bytes), bytes, 1, kind)
    }

    /// A copy to a `__device__` variable, from `offset` on.
    pub(super) fn onto_symbol(
        hip: &Core,
        symbol: Address,
        from: Address,
        (bytes, offset): (usize, usize),
        kind: i32,
    ) -> Result<Self> {
        ensure!(
            !matches!(kind, ON_HOST | TO_HOST),
            InvalidMemcpyDirection,
            "a symbol is on the device"
        );
        Ok(Self::linear(hosted::within(hip, symbol, offset, bytes)?, from, bytes, kind))
    }

    /// A copy of a `__device__` variable, from `offset` on.
    pub(super) fn of_symbol(
        hip: &Core,
        to: Address,
        symbol: Address,
        (bytes, offset): (usize, usize),
        kind: i32,
    ) -> Result<Self> {
        ensure!(
            !matches!(kind, ON_HOST | TO_DEVICE),
            InvalidMemcpyDirection,
            "a symbol is on the device"
        );
        Ok(Self::linear(to, hosted::within(hip, symbol, offset, bytes)?, bytes, kind))
    }

    /// One copy if the rows at both ends are evenly spaced, and else one for each slice.
    fn pieces(self, hip: &Core) -> Result<SmallVec<[Work; 1]>> {
        if self.extent.contains(&0) {
            return CopyKind::try_from(self.kind).map(|_| smallvec![Work::empty()]);
        }
        let [width, height, depth] = self.extent;
        let ends = [self.from, self.to];
        if depth == 1 || ends.iter().all(|end| end.volume.height == height) {
            return Ok(smallvec![self.even(hip)?]);
        }
        ends.iter().try_for_each(|end| end.check(hip, self.extent))?;
        let slice = |z| Self {
            from: self.from.later(z),
            to: self.to.later(z),
            extent: [width, height, 1],
            ..self
        };
        (0..depth).map(|z| slice(z).even(hip)).collect()
    }

    /// A copy of some bytes, in rows that are evenly spaced.
    fn even(self, hip: &Core) -> Result<Work> {
        let (kind, [width, height, depth]) = (CopyKind::try_from(self.kind)?, self.extent);
        let (to, from) = (self.to.rows(hip, self.extent)?, self.from.rows(hip, self.extent)?);
        // SAFETY: the addresses are a C caller's, whom HIP has keep them valid and free of races.
        let work = unsafe { hip.copy_work(to, from, width, height.saturating_mul(depth), kind) }?;
        let direction =
            (kind, [address::device(hip, from.address)?, address::device(hip, to.address)?]);
        Ok(work.with_tag(Copied { params: self, direction }))
    }

    /// The work of one node.
    pub(super) fn work(self, hip: &Core) -> Result<Work> {
        let mut pieces = self.pieces(hip)?;
        ensure!(
            pieces.len() == 1,
            NotSupported,
            "a node that copies several slices must take all their rows"
        );
        Ok(pieces.remove(0))
    }

    pub(super) fn now(self, hip: &Core) -> Result<()> {
        self.pieces(hip)?.iter().try_for_each(|piece| hip.run_synchronously(piece))
    }

    pub(super) fn on(self, hip: &Core, stream: StreamHandle) -> Result<()> {
        self.pieces(hip)?.iter().try_for_each(|piece| hip.stream_submit(stream, piece))?;
        // With both vendors, a copy that is said to stay on the host is over when its call returns.
        if self.kind == ON_HOST && !hip.is_capturing(stream)? {
            hip.relaxed(|| hip.stream_synchronize(stream))?;
        }
        Ok(())
    }
}

#[unsafe(no_mangle)]
extern "C" fn hipMemcpy(to: Address, from: Address, bytes: usize, kind: i32) -> Status {
    call(|hip| CopyParams::linear(to, from, bytes, kind).now(hip))
}

#[unsafe(no_mangle)]
extern "C" fn hipMemcpyAsync(
    to: Address,
    from: Address,
    bytes: usize,
    kind: i32,
    stream: StreamHandle,
) -> Status {
    call(|hip| CopyParams::linear(to, from, bytes, kind).on(hip, stream))
}

#[unsafe(no_mangle)]
extern "C" fn hipMemcpyWithStream(
    to: Address,
    from: Address,
    bytes: usize,
    kind: i32,
    stream: StreamHandle,
) -> Status {
    call(|hip| {
        // A capture refuses the query as it would the wait, and then nothing has been queued.
        hip.stream_query(stream)?;
        CopyParams::linear(to, from, bytes, kind).on(hip, stream)?;
        hip.stream_synchronize(stream)
    })
}

macro_rules! with_direction {
    ($($now:ident, $later:ident: $kind:expr;)+) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $now(to: Address, from: Address, bytes: usize) -> Status {
            hipMemcpy(to, from, bytes, $kind)
        }

        #[unsafe(no_mangle)]
        extern "C" fn $later(to: Address, from: Address, bytes: usize, on: StreamHandle) -> Status {
            hipMemcpyAsync(to, from, bytes, $kind, on)
        }
    )+};
}

with_direction! {
    hipMemcpyHtoD, hipMemcpyHtoDAsync: TO_DEVICE;
    hipMemcpyDtoH, hipMemcpyDtoHAsync: TO_HOST;
    hipMemcpyDtoD, hipMemcpyDtoDAsync: ON_DEVICE;
}

#[unsafe(no_mangle)]
extern "C" fn hipMemcpy2D(
    to: Address,
    to_pitch: usize,
    from: Address,
    from_pitch: usize,
    width: usize,
    height: usize,
    kind: i32,
) -> Status {
    call(|hip| CopyParams::rows((to, to_pitch), (from, from_pitch), width, height, kind).now(hip))
}

#[unsafe(no_mangle)]
extern "C" fn hipMemcpy2DAsync(
    to: Address,
    to_pitch: usize,
    from: Address,
    from_pitch: usize,
    width: usize,
    height: usize,
    kind: i32,
    stream: StreamHandle,
) -> Status {
    let copy = CopyParams::rows((to, to_pitch), (from, from_pitch), width, height, kind);
    call(|hip| copy.on(hip, stream))
}

#[unsafe(no_mangle)]
extern "C" fn hipMemcpyPeer(
    to: Address,
    to_device: i32,
    from: Address,
    from_device: i32,
    bytes: usize,
) -> Status {
    call(|hip| {
        device::find(hip, to_device).and(device::find(hip, from_device))?;
        CopyParams::linear(to, from, bytes, ON_DEVICE).now(hip)
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipMemcpyPeerAsync(
    to: Address,
    to_device: i32,
    from: Address,
    from_device: i32,
    bytes: usize,
    stream: StreamHandle,
) -> Status {
    call(|hip| {
        device::find(hip, to_device).and(device::find(hip, from_device))?;
        CopyParams::linear(to, from, bytes, ON_DEVICE).on(hip, stream)
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipMemcpyToSymbol(
    symbol: Address,
    from: Address,
    bytes: usize,
    offset: usize,
    kind: i32,
) -> Status {
    call(|hip| CopyParams::onto_symbol(hip, symbol, from, (bytes, offset), kind)?.now(hip))
}

#[unsafe(no_mangle)]
extern "C" fn hipMemcpyToSymbolAsync(
    symbol: Address,
    from: Address,
    bytes: usize,
    offset: usize,
    kind: i32,
    stream: StreamHandle,
) -> Status {
    call(|hip| CopyParams::onto_symbol(hip, symbol, from, (bytes, offset), kind)?.on(hip, stream))
}

#[unsafe(no_mangle)]
extern "C" fn hipMemcpyFromSymbol(
    to: Address,
    symbol: Address,
    bytes: usize,
    offset: usize,
    kind: i32,
) -> Status {
    call(|hip| CopyParams::of_symbol(hip, to, symbol, (bytes, offset), kind)?.now(hip))
}

#[unsafe(no_mangle)]
extern "C" fn hipMemcpyFromSymbolAsync(
    to: Address,
    symbol: Address,
    bytes: usize,
    offset: usize,
    kind: i32,
    stream: StreamHandle,
) -> Status {
    call(|hip| CopyParams::of_symbol(hip, to, symbol, (bytes, offset), kind)?.on(hip, stream))
}
