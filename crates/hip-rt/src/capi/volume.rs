//! Memory in three dimensions: allocating, filling and copying it.

use super::{
    Address, Status, call,
    copy::{Copied, CopyParams, End},
    fill::FillParams,
    memory::{allocate, pitch_for},
    pointer::{In, Out},
};
use crate::{
    base::StreamHandle,
    error::{Result, ensure, error},
    raw::Core,
    work::Work,
};

/// `hipExtent`: bytes in a row, rows in a slice, and slices.
#[derive(Clone, Copy)]
#[repr(C)]
struct Extent([usize; 3]);

/// `hipPitchedPtr`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Volume {
    pub(super) address: Address,
    pub(super) pitch: usize,
    pub(super) width: usize,
    /// Rows from one slice to the next.
    pub(super) height: usize,
}

impl Volume {
    /// The address of a byte in a row in a slice.
    pub(super) fn at(&self, [x, y, z]: [usize; 3]) -> Result<Address> {
        let row = z.saturating_mul(self.height).saturating_add(y);
        let offset = row.saturating_mul(self.pitch).saturating_add(x);
        let address = self.address.checked_add(offset as u64);
        address.ok_or_else(|| error!(InvalidValue, "the position is too large"))
    }

    /// Checks that a box with some bytes in it ends in the allocation where the volume starts.
    pub(super) fn check_box(&self, hip: &Core, corner: [usize; 3], size: [usize; 3]) -> Result<()> {
        let ([_, y, _], [_, height, depth]) = (corner, size);
        ensure!(
            depth == 1 || y.saturating_add(height) <= self.height,
            InvalidValue,
            "{height} rows from row {y} do not fit a slice of {}",
            self.height
        );
        let last = self.at([0, 1, 2].map(|axis| corner[axis].saturating_add(size[axis] - 1)))?;
        let Some(found) = hip.allocation_info(self.address)? else { return Ok(()) };
        ensure!(
            last - found.address < found.len as u64,
            InvalidValue,
            "the extent {size:?} at {corner:?} runs past its allocation of {} bytes",
            found.len
        );
        Ok(())
    }

    /// One fill if the rows are evenly spaced, and else one for each slice.
    fn fills(&self, hip: &Core, value: i32, Extent(size): Extent) -> Result<Vec<Work>> {
        let [width, height, depth] = size;
        if size.contains(&0) {
            return Ok(vec![Work::empty()]);
        }
        let pitch = self.pitch;
        ensure!(
            width <= pitch,
            InvalidValue,
            "rows of {width} bytes do not fit a pitch of {pitch}"
        );
        self.check_box(hip, [0; 3], size)?;
        let (rows, count) =
            if height == self.height { (height.saturating_mul(depth), 1) } else { (height, depth) };
        let fill =
            |z| FillParams::new(self.at([0, 0, z])?, pitch, value as u8, width, rows).work(hip);
        (0..count).map(fill).collect()
    }
}

#[unsafe(no_mangle)]
extern "C" fn hipMalloc3D(volume: Out<Volume>, Extent([width, height, depth]): Extent) -> Status {
    let make = |hip: &Core| {
        let pitch = pitch_for(width);
        let address = hip.malloc(pitch.saturating_mul(height).saturating_mul(depth))?;
        Ok(Volume { address, pitch, width, height })
    };
    volume.offer(Volume { address: 0, pitch: 0, width, height });
    call(|hip| volume.fill(|| make(hip)))
}

#[unsafe(no_mangle)]
extern "C" fn hipMemAllocPitch(
    pointer: Out<Address>,
    pitch: Out<usize>,
    width: usize,
    height: usize,
    element_size: u32,
) -> Status {
    allocate(&pointer, |hip| {
        let known = matches!(element_size, 4 | 8 | 16);
        ensure!(known, InvalidValue, "an element has 4, 8 or 16 bytes, not {element_size}");
        ensure!(width > 0 && height > 0, InvalidValue, "{height} rows of {width} bytes are empty");
        pitch.fill(|| Ok(pitch_for(width)))?;
        hip.malloc(pitch_for(width).saturating_mul(height))
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipMemset3D(to: Volume, value: i32, extent: Extent) -> Status {
    call(|hip| {
        to.fills(hip, value, extent)?.iter().try_for_each(|fill| hip.run_synchronously(fill))
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipMemset3DAsync(to: Volume, value: i32, extent: Extent, on: StreamHandle) -> Status {
    call(|hip| {
        to.fills(hip, value, extent)?.iter().try_for_each(|fill| hip.stream_submit(on, fill))
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipMemcpy3D(params: In<CopyParams>) -> Status {
    call(|hip| params.read()?.now(hip))
}

#[unsafe(no_mangle)]
extern "C" fn hipMemcpy3DAsync(params: In<CopyParams>, stream: StreamHandle) -> Status {
    call(|hip| params.read()?.on(hip, stream))
}

/// Where one end of a driver's copy is.
#[derive(Clone, Copy)]
#[repr(C)]
struct Located {
    /// A `hipMemoryType`, which says which of the three below counts.
    kind: i32,
    host: Address,
    device: Address,
    array: Address,
    pitch: usize,
}

impl Located {
    /// The end, and whether it is said to be on a device.
    fn end(self, position: [usize; 3], height: usize) -> Result<(End, bool)> {
        let address = match self.kind {
            1 => self.host,
            2 | 11 => self.device,
            kind => return Err(error!(InvalidValue, "cannot copy memory of type {kind}")),
        };
        let volume = Volume { address, pitch: self.pitch, width: self.pitch, height };
        Ok((End { array: 0, position, volume }, self.kind == 2))
    }
}

fn between(from: (End, bool), to: (End, bool), extent: [usize; 3]) -> Result<CopyParams> {
    // These forms have another code for a short pitch than the rest.
    let ([width, height, depth], pitch) = (extent, from.0.volume.pitch.min(to.0.volume.pitch));
    let fits = width <= pitch || height.saturating_mul(depth) <= 1;
    ensure!(fits, InvalidValue, "rows of {width} bytes do not fit a pitch of {pitch}");
    let kind = match (from.1, to.1) {
        (false, true) => 1,
        (true, false) => 2,
        (true, true) => 3,
        (false, false) => 4,
    };
    Ok(CopyParams { from: from.0, to: to.0, extent, kind })
}

/// `hip_Memcpy2D`.
#[derive(Clone, Copy)]
#[repr(C)]
struct DriverRows {
    from_position: [usize; 2],
    from: Located,
    to_position: [usize; 2],
    to: Located,
    extent: [usize; 2],
}

impl DriverRows {
    fn params(self) -> Result<CopyParams> {
        let [width, height] = self.extent;
        let end = |end: Located, [x, y]: [usize; 2]| end.end([x, y, 0], height);
        let (from, to) = (end(self.from, self.from_position)?, end(self.to, self.to_position)?);
        between(from, to, [width, height, 1])
    }
}

/// `HIP_MEMCPY3D`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct DriverSlices {
    from: DriverEnd,
    to: DriverEnd,
    extent: [usize; 3],
}

#[derive(Clone, Copy)]
#[repr(C)]
struct DriverEnd {
    position: [usize; 3],
    level_of_detail: usize,
    located: Located,
    height: usize,
}

impl DriverSlices {
    pub(super) fn of(copied: &Copied) -> Self {
        let end = |End { position, volume, .. }, on_device| {
            let Volume { address, pitch, height, .. } = volume;
            let (kind, host, device) = if on_device { (2, 0, address) } else { (1, address, 0) };
            let located = Located { kind, host, device, array: 0, pitch };
            DriverEnd { position, level_of_detail: 0, located, height }
        };
        let (CopyParams { from, to, extent, .. }, (_, places)) = (copied.params, copied.direction);
        Self { from: end(from, places[0].is_some()), to: end(to, places[1].is_some()), extent }
    }

    pub(super) fn params(self) -> Result<CopyParams> {
        let height = self.extent[1];
        let end = |end: DriverEnd| {
            // With no height, a slice has just the rows that are copied.
            end.located.end(end.position, if end.height == 0 { height } else { end.height })
        };
        between(end(self.from)?, end(self.to)?, self.extent)
    }
}

#[unsafe(no_mangle)]
extern "C" fn hipMemcpyParam2D(rows: In<DriverRows>) -> Status {
    call(|hip| rows.read()?.params()?.now(hip))
}

#[unsafe(no_mangle)]
extern "C" fn hipDrvMemcpy2DUnaligned(rows: In<DriverRows>) -> Status {
    hipMemcpyParam2D(rows)
}

#[unsafe(no_mangle)]
extern "C" fn hipMemcpyParam2DAsync(rows: In<DriverRows>, stream: StreamHandle) -> Status {
    call(|hip| rows.read()?.params()?.on(hip, stream))
}

#[unsafe(no_mangle)]
extern "C" fn hipDrvMemcpy3D(slices: In<DriverSlices>) -> Status {
    call(|hip| slices.read()?.params()?.now(hip))
}

#[unsafe(no_mangle)]
extern "C" fn hipDrvMemcpy3DAsync(slices: In<DriverSlices>, stream: StreamHandle) -> Status {
    call(|hip| slices.read()?.params()?.on(hip, stream))
}
