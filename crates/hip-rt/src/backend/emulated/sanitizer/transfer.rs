//! Checks copies and fills, which count as one thread each.

use super::{
    Clock, Frames, Op, Sanitizer,
    abi::{Access, Cell, DISTANCE, Kind, OTHER, Query, SERIAL_SHIFT},
    order::Begun,
    shadow::{self, PAGE, Page},
};
use crate::backend::{Command, CopyCall, FillCall};

impl Sanitizer {
    /// Checks a command that is about to run, unless it is a kernel.
    pub(in super::super) fn check(&self, command: &Command, clock: &mut Clock, caller: Frames) {
        match command {
            Command::Copy(call) => self.copy(call, clock, caller),
            Command::Fill(call) => self.fill(call, clock, caller),
            &Command::Free(address) => self.condemn(address, clock, caller),
            // It may tell any thread of the host how far its stream has come.
            Command::Host(_) => self.show_host(clock),
            _ => {}
        }
    }

    fn begin_transfer(&self, name: &str, clock: &mut Clock, caller: Frames) -> Begun {
        self.order.begin(clock, Op { name: name.into(), shape: None, code: 0, caller })
    }

    fn copy(&self, call: &CopyCall, clock: &mut Clock, caller: Frames) {
        let begun = self.begin_transfer("a copy", clock, caller);
        for row in 0..call.rows {
            self.touch(&begun, Kind::Read, call.from + (row * call.from_pitch) as u64, call.width);
            self.touch(&begun, Kind::Write, call.to + (row * call.to_pitch) as u64, call.width);
        }
    }

    fn fill(&self, call: &FillCall, clock: &mut Clock, caller: Frames) {
        let begun = self.begin_transfer("a fill", clock, caller);
        for row in 0..call.rows {
            let to = call.to + (row * call.pitch) as u64;
            self.touch(&begun, Kind::Write, to, call.width * call.element_size);
        }
    }

    /// Frees a buffer in the order of a stream, though its memory goes only later.
    fn condemn(&self, address: u64, clock: &mut Clock, caller: Frames) {
        let begun = self.begin_transfer("a free", clock, caller.clone());
        let Some(size) = self.buffers.lock().holding(address, 1).map(|(_, found)| found.size)
        else {
            return;
        };
        self.touch(&begun, Kind::Write, address, size as usize);
        if let Some((start, buffer)) = self.buffers.lock().holding(address, size) {
            buffer.freed = Some(caller);
            buffer.hide(&self.shadow, start);
        }
    }

    fn touch(&self, begun: &Begun, kind: Kind, address: u64, size: usize) {
        let (size, access) = (size as u64, Access::by(begun.who(0), kind));
        let query = Query { address, size, access, place: 0 };
        let (mut at, end) = (address, address + size);
        while at < end {
            let (first, from) = (at / PAGE * PAGE, at % PAGE);
            let mut buffers = self.buffers.lock();
            let Some((start, buffer)) = buffers.holding(address, size) else {
                let is_host_memory = !buffers.spans(address);
                drop(buffers);
                if is_host_memory {
                    return;
                }
                self.report_stray(begun, &query)
            };
            let to = PAGE.min(end - first);
            // A buffer's last cell may reach past its end.
            let edge = if first + to == start + buffer.size { PAGE } else { to };
            let shift = (from | edge | PAGE).trailing_zeros();
            let page = buffer.narrow(&self.shadow, start, first - start, shift);
            drop(buffers);
            let cells = (from >> page.shift()) as usize..to.div_ceil(1 << page.shift()) as usize;
            // SAFETY: the bytes are in the page, and the core keeps a buffer while a command uses it.
            let stamped = unsafe { stamp(page, cells, access, begun, self.ignored.races) };
            if let Err((index, earlier)) = stamped {
                let address = first + ((index as u64) << page.shift());
                self.report_race(begun, &Query { address, size: 0, ..query }, earlier, 0);
            }
            at = first + to;
        }
    }
}

/// Records an access in some cells, or finds one with an access that races with it.
///
/// # Safety
///
/// The page has these cells.
unsafe fn stamp(
    page: Page,
    range: std::ops::Range<usize>,
    access: Access,
    begun: &Begun,
    ignores_races: bool,
) -> Result<(), (usize, Access)> {
    let (cells, writes) = (page.cells(), access.kind() == Kind::Write);
    let second =
        |index| cells.wrapping_add(index).wrapping_byte_add(OTHER as usize).cast::<Access>();
    let races = |earlier: Access| {
        !ignores_races
            && earlier.who >= begun.ordered[earlier.lane()]
            && earlier.serial() != access.serial()
    };
    // SAFETY: the caller's promise. A cell has a second read if its first has a distance.
    unsafe {
        // A command that follows all others can race with none.
        let is_alone = begun.settled >> SERIAL_SHIFT == begun.serial;
        for index in if writes && is_alone { 0..0 } else { range.clone() } {
            let Cell { write, read } = *cells.add(index);
            let other = if read.who & DISTANCE == 0 { Access::NONE } else { *second(index) };
            let clashes = |earlier: Access| {
                races(earlier) && (writes || matches!(earlier.kind(), Kind::Write | Kind::Update))
            };
            if let Some(earlier) =
                [write, read, other].into_iter().find(|&earlier| clashes(earlier))
            {
                return Err((index, earlier));
            }
            if writes {
                continue;
            }
            if races(read) {
                *second(index) = access;
                (*cells.add(index)).read.who |= DISTANCE;
            } else {
                let distance = if races(other) { DISTANCE } else { 0 };
                (*cells.add(index)).read = Access { who: access.who | distance, ..access };
            }
        }
        if writes {
            let cell = Cell { write: access, read: Access::NONE };
            shadow::fill(cells.add(range.start), range.len(), cell);
        }
    }
    Ok(())
}
