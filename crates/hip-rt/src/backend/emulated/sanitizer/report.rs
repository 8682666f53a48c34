//! Findings, in words.

use std::{
    fs::File,
    io::Write,
    mem::{self, ManuallyDrop},
    os::fd::FromRawFd,
    ptr,
};

use parking_lot::ReentrantMutex;

use super::{
    Frames, Op, Sanitizer,
    abi::{Access, Kind, Query},
    buffers::{self, Buffer},
    order::Begun,
};

/// What the process exits with, as under the compilers' thread sanitizers.
const STATUS: i32 = 66;

/// Stops any other thread that finds something, since naming lines takes a while.
fn go_first() {
    static FIRST: ReentrantMutex<()> = ReentrantMutex::new(());
    mem::forget(FIRST.lock());
}

/// Prints a finding and ends the process.
pub(super) fn fail(what: &str, lines: &str) -> ! {
    go_first();
    let text = format!("hip-rt sanitizer: {what}\n  {}\n", lines.replace('\n', "\n  "));
    // SAFETY: the descriptor is only borrowed. Rust's own handle may be locked, or captured by a test.
    unsafe {
        libc::fflush(ptr::null_mut());
        let _ =
            ManuallyDrop::new(File::from_raw_fd(libc::STDERR_FILENO)).write_all(text.as_bytes());
        libc::_exit(STATUS)
    }
}

pub(super) fn bytes(count: u64) -> String {
    format!("{count} byte{}", if count == 1 { "" } else { "s" })
}

fn verb(kind: Kind) -> &'static str {
    match kind {
        Kind::Read | Kind::Poll => "reads",
        Kind::Write | Kind::Post => "writes",
        Kind::Update => "atomically updates",
    }
}

impl Op {
    /// Says who makes an access, in the block of this index, and where.
    fn describe(&self, block: u64, access: Access, object: &str, place: u64) -> String {
        go_first();
        let (name, verb) = (&self.name, verb(access.kind()));
        match self.shape {
            Some((grid, size)) => {
                let (block, thread) = (grid.index(block), size.index(access.thread() as u64));
                let site = Frames::at(place);
                format!("kernel {name}, block {block}, thread {thread} {verb} {object} at {site}")
            }
            None => {
                let queued = self.caller.site().map(|site| format!(", and was queued at {site}"));
                format!("{name} {verb} {object}{}", queued.unwrap_or_default())
            }
        }
    }
}

impl Buffer {
    fn describe(&self) -> String {
        let size = bytes(self.size);
        let mut text = match &self.kind {
            buffers::Kind::Device => format!("{size} of device memory"),
            buffers::Kind::Pinned => format!("{size} of pinned or managed memory"),
            buffers::Kind::Variable(name) => format!("the variable `{name}`, of {size}"),
            buffers::Kind::Shared { name, site, .. } => {
                format!("the shared variable `{name}`, of {size}, declared at {site}")
            }
            buffers::Kind::DynamicShared => format!("{size} of dynamic shared memory"),
        };
        for (event, frames) in [("allocated", Some(&self.made)), ("freed", self.freed.as_ref())] {
            if let Some(site) = frames.and_then(Frames::site) {
                text += &format!(", {event} at {site}");
            }
        }
        text
    }
}

impl Sanitizer {
    pub(super) fn whereabouts(&self, address: u64) -> String {
        match self.buffers.lock().nearest(address) {
            Some((start, buffer)) => {
                let offset = address.wrapping_sub(start) as i64;
                format!("that is at offset {offset} of {}", buffer.describe())
            }
            None => format!("{address:#x} is not memory that a GPU can reach"),
        }
    }

    /// Reports one access of a command that is running.
    pub(super) fn report(&self, what: &str, begun: &Begun, query: &Query, more: &str) -> ! {
        let Query { address, size, access, place } = *query;
        let object = if size == 0 { "memory".into() } else { bytes(size) };
        let who = begun.op.describe(access.serial() - begun.serial, access, &object, place);
        fail(what, &format!("{who}\n{}{more}", self.whereabouts(address)))
    }

    /// Reports an access that is not all in a buffer.
    pub(super) fn report_stray(&self, begun: &Begun, query: &Query) -> ! {
        let Query { address, size, .. } = *query;
        let what = match self.buffers.lock().nearest(address) {
            Some((start, buffer))
                if buffer.freed.is_some() && address.wrapping_sub(start) < buffer.size =>
            {
                "use after free"
            }
            Some((_, buffer)) if buffer.is_shared() => "out of bounds in shared memory",
            Some(_) => "out of bounds",
            None if address < 1 << 22 => "a null pointer",
            None if address.saturating_add(size) >> 48 != 0 => "a wild pointer",
            None => "a kernel uses a host pointer",
        };
        self.report(what, begun, query, "")
    }

    /// Reports two accesses that nothing orders.
    pub(super) fn report_race(
        &self,
        begun: &Begun,
        query: &Query,
        earlier: Access,
        warp_shift: u32,
    ) -> ! {
        let other = match self.order.find(earlier.serial()) {
            Some((op, block)) => op.describe(block, earlier, "it", op.place_of(earlier)),
            None => format!("an earlier command {} it", verb(earlier.kind())),
        };
        let access = query.access;
        let (what, advice) = if earlier.lane() != access.lane() {
            ("a race between streams", "no event or wait orders the two")
        } else if earlier.serial() != access.serial() {
            ("a race between blocks", "blocks run in any order: use atomics, or another launch")
        } else if (earlier.thread() ^ access.thread()) >> warp_shift != 0 {
            ("a race in a block", "no `__syncthreads` comes between the two")
        } else {
            let advice = "a warp's threads need not run in step, and no `__syncwarp` or \
                          `__syncthreads` comes between the two";
            ("a race in a warp", advice)
        };
        self.report(what, begun, query, &format!("\n{other}\n{advice}"))
    }
}
