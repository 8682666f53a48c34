//! Where a program wants its managed memory. It never has to move, so this is only kept, for the
//! program to read back.

use std::{collections::BTreeMap, iter, ops::Range, sync::Arc};

use parking_lot::Mutex;

use super::{
    Address, Status, call, device, managed,
    pointer::{In, Out},
};
use crate::{
    base::StreamHandle,
    error::{Result, ensure, error},
    raw::Core,
    work::Work,
};

/// `hipCpuDeviceId` and `hipInvalidDeviceId`.
const HOST: i32 = -1;
const NOWHERE: i32 = -2;

/// Advice holds for whole pages, counted from the start of the allocation.
const PAGE: usize = 4096;

#[derive(Clone, Copy, Default)]
struct Hints {
    read_mostly: bool,
    coarse: bool,
    preferred: Option<i32>,
    prefetched: Option<i32>,
    /// A bit for the host, and then one for each device.
    accessed_by: u128,
}

/// The hints of one allocation, by the page from which they hold.
#[derive(Clone, Default)]
pub(super) struct Advice(Arc<Mutex<BTreeMap<usize, Hints>>>);

/// Some pages of a managed allocation.
struct Pages(Advice, Range<usize>);

impl Pages {
    fn of(hip: &Core, address: Address, bytes: usize) -> Result<Self> {
        let (found, managed) = managed::containing(hip, address, bytes)?;
        let offset = (address - found.address) as usize;
        Ok(Self(managed.advice, offset / PAGE..(offset + bytes).div_ceil(PAGE)))
    }

    /// Calls `visit` for each run of pages that are alike.
    fn each(self, visit: impl FnMut(&mut Hints)) {
        let Self(Advice(runs), pages) = self;
        let mut runs = runs.lock();
        for edge in [pages.start, pages.end] {
            let hints = runs.range(..=edge).next_back().map(|(_, &hints)| hints);
            runs.insert(edge, hints.unwrap_or_default());
        }
        runs.range_mut(pages).map(|(_, hints)| hints).for_each(visit);
    }
}

fn location(hip: &Core, device: i32) -> Result<i32> {
    if device == HOST { Ok(device) } else { device::find(hip, device).map(|_| device) }
}

#[unsafe(no_mangle)]
extern "C" fn hipMemPrefetchAsync(
    at: Address,
    bytes: usize,
    device: i32,
    on: StreamHandle,
) -> Status {
    call(|hip| {
        let (pages, to) = (Pages::of(hip, at, bytes)?, location(hip, device)?);
        hip.stream_submit(on, &Work::empty())?;
        pages.each(|hints| hints.prefetched = Some(to));
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipMemAdvise(at: Address, bytes: usize, advice: i32, device: i32) -> Status {
    call(|hip| {
        let pages = Pages::of(hip, at, bytes)?;
        match advice {
            1 | 2 => pages.each(|hints| hints.read_mostly = advice == 1),
            3 | 4 => {
                let preferred = (advice == 3).then(|| location(hip, device)).transpose()?;
                pages.each(|hints| hints.preferred = preferred);
            }
            5 | 6 => {
                let bit = 1 << (location(hip, device)? - HOST);
                let set = if advice == 5 { bit } else { 0 };
                pages.each(|hints| hints.accessed_by = hints.accessed_by & !bit | set);
            }
            100 | 101 => pages.each(|hints| hints.coarse = advice == 100),
            _ => return Err(error!(InvalidValue, "{advice} is not a hipMemoryAdvise")),
        }
        Ok(())
    })
}

/// Stores what all the pages have in common.
///
/// # Safety
///
/// `room` is the bytes at `to`.
unsafe fn read(pages: Pages, id: i32, to: &Out<i32>, room: usize) -> Result<()> {
    let mut runs = Vec::new();
    pages.each(|hints| runs.push(*hints));
    let common = |read: fn(&Hints) -> Option<i32>| {
        read(&runs[0]).filter(|&first| runs.iter().all(|run| read(run) == Some(first)))
    };
    let value = match id {
        1 => runs.iter().all(|run| run.read_mostly).into(),
        2 => common(|run| run.preferred).unwrap_or(NOWHERE),
        3 => {
            let whole = room > 0 && room.is_multiple_of(4);
            ensure!(whole, InvalidValue, "{room} bytes are not an array of devices");
            let bits = runs.iter().fold(u128::MAX, |bits, run| bits & run.accessed_by);
            let devices = (0..128).filter(|bit| bits >> bit & 1 != 0).map(|bit| bit + HOST);
            // SAFETY: the caller's promise.
            return unsafe { to.write_all(devices.chain(iter::repeat(NOWHERE)).take(room / 4)) };
        }
        4 => common(|run| run.prefetched).unwrap_or(NOWHERE),
        // Fine, coarse, or some of each.
        100 => common(|run| Some(run.coarse.into())).unwrap_or(2),
        _ => return Err(error!(InvalidValue, "{id} is not a hipMemRangeAttribute")),
    };
    ensure!(room == 4, InvalidValue, "attribute {id} has 4 bytes, not {room}");
    to.fill(|| Ok(value))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hipMemRangeGetAttribute(
    value: Out<i32>,
    room: usize,
    id: i32,
    at: Address,
    bytes: usize,
) -> Status {
    // SAFETY: `room` is the value's.
    call(|hip| unsafe { read(Pages::of(hip, at, bytes)?, id, &value, room) })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hipMemRangeGetAttributes(
    values: In<Out<i32>>,
    rooms: In<usize>,
    ids: In<i32>,
    count: usize,
    at: Address,
    bytes: usize,
) -> Status {
    call(|hip| {
        ensure!(count > 0, InvalidValue, "no attribute is asked for");
        // SAFETY: `count` is the arrays', and each room is its value's.
        unsafe {
            let (values, rooms) = (values.read_all(count)?, rooms.read_all(count)?);
            for ((value, room), id) in values.iter().zip(rooms).zip(ids.read_all(count)?) {
                read(Pages::of(hip, at, bytes)?, id, value, room)?;
            }
        }
        Ok(())
    })
}
