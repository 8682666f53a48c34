//! The multiprocessors that a stream may use. The emulated device only records them.

use std::collections::BTreeMap;

use parking_lot::Mutex;

use super::{
    Status, call, device,
    pointer::{In, Out},
};
use crate::{
    base::StreamHandle,
    error::{Result, ensure},
    raw::Core,
};

/// Of the streams that may use only some.
static MASKS: Mutex<BTreeMap<StreamHandle, Vec<u32>>> = Mutex::new(BTreeMap::new());

pub(super) fn forget(stream: StreamHandle) {
    MASKS.lock().remove(&stream);
}

/// A bit for each multiprocessor of a device.
fn all(hip: &Core, device: usize) -> Result<Vec<u32>> {
    device::only_emulated(hip, "CU masks")?;
    let count = hip.device_properties(device)?.multiprocessors();
    Ok((0..count).step_by(32).map(|first| u32::MAX >> (32 - (count - first).min(32))).collect())
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hipExtStreamCreateWithCUMask(
    stream: Out<StreamHandle>,
    words: u32,
    given: In<u32>,
) -> Status {
    let make = |hip: &Core| {
        ensure!(words > 0, InvalidValue, "the mask is empty");
        // SAFETY: `words` is the array's.
        let mut given = unsafe { given.read_all(words as usize) }?.into_iter();
        let mut mask = all(hip, hip.device())?;
        mask.iter_mut().for_each(|word| *word &= given.next().unwrap_or(0));
        let stream = hip.stream_create(0, 0)?;
        // As on AMD, a mask that leaves nothing counts as none.
        if mask.iter().any(|&word| word != 0) {
            MASKS.lock().insert(stream, mask);
        }
        Ok(stream)
    };
    call(|hip| stream.fill(|| make(hip)))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hipExtStreamGetCUMask(
    stream: StreamHandle,
    room: u32,
    out: Out<u32>,
) -> Status {
    call(|hip| {
        let all = all(hip, hip.stream_device(stream)?)?;
        let words = all.len();
        ensure!(room as usize >= words, InvalidValue, "the mask has {words} words, not {room}");
        // SAFETY: `room` is the array's.
        unsafe { out.write_all(MASKS.lock().get(&stream).cloned().unwrap_or(all)) }
    })
}
