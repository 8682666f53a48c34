//! Checks a launch: all that a kernel's own check leaves undecided.

use std::{
    slice,
    sync::{
        LazyLock, OnceLock,
        atomic::{AtomicU32, AtomicU64, Ordering::SeqCst},
    },
    thread,
    time::Duration,
};

use super::{
    super::{MAX_SHARED_BYTES, memory::POISON},
    Clock, Frames, Op, Party, Sanitizer,
    abi::{self, Access, Query, Range, Visible},
    buffers::Kind,
    frames,
    images::{Contents, Segment},
    meetings::Meetings,
    order::Begun,
    shadow::PAGE,
    shared::{self, dynamic_shared},
};
use crate::backend::KernelCall;

/// How long other streams get to show that a read of unwritten memory was a race with them.
const GRACE: Duration = Duration::from_millis(250);

/// For each of the latest blocks, the low half of its serial number and the time of its last fence.
static FENCES: LazyLock<Box<[AtomicU64]>> =
    LazyLock::new(|| (0..1 << 18).map(|_| AtomicU64::new(0)).collect());

fn fence_of(serial: u64) -> &'static AtomicU64 {
    &FENCES[serial as usize % FENCES.len()]
}

/// What the host threads of a launch share.
pub(in super::super) struct Launch<'a> {
    sanitizer: &'static Sanitizer,
    call: &'a KernelCall,
    begun: Begun,
    /// The first read of memory that nothing had written. A race that it proves to be part of says more.
    unwritten: OnceLock<Query>,
    /// The latest time of any block at the grid's barrier.
    grid_time: AtomicU32,
}

impl<'a> Launch<'a> {
    pub(in super::super) fn new(
        sanitizer: &'static Sanitizer,
        call: &'a KernelCall,
        code: u64,
        clock: &mut Clock,
    ) -> Self {
        let (name, shape) = (call.kernel.info().name.clone(), Some((call.grid, call.block)));
        let begun =
            sanitizer.order.begin(clock, Op { name, shape, code, caller: Frames::default() });
        Self { sanitizer, call, begun, unwritten: OnceLock::new(), grid_time: AtomicU32::new(0) }
    }

    /// Reports a read of unwritten memory, if there was one.
    pub(in super::super) fn finish(&self) {
        if let Some(query) = self.unwritten.get() {
            thread::sleep(GRACE);
            self.sanitizer.report(
                "a read of uninitialised memory",
                &self.begun,
                query,
                "\nnothing has written it",
            );
        }
    }

    /// Whether two accesses need no order. A kernel asks about few such, but another host thread may
    /// have replaced the earlier one since.
    fn may_overlap(&self, earlier: Access, access: Access) -> bool {
        use abi::Kind::{Read, Update, Write};
        let (read, update) = match (earlier.kind(), access.kind()) {
            (Write, _) | (_, Write) => return false,
            (Read, Update) => (earlier, access),
            (Update, Read) => (access, earlier),
            _ => return true,
        };
        // A read that comes first only decides whether the atomic is worth it.
        let op = &self.begun.op;
        earlier.lane() == access.lane()
            && frames::is_not_after(op.place_of(read), op.place_of(update))
    }

    /// Whether a word of the arguments points into these variables of the host's, up to `address`.
    fn is_given(&self, variables: Range, address: u64) -> bool {
        let words = self.call.args.iter().flat_map(|bytes| bytes.as_chunks().0);
        words.map(|&word| u64::from_ne_bytes(word)).any(|pointer| {
            (variables.start..=address).contains(&pointer)
                && self.sanitizer.buffers.lock().nearest(pointer).is_none()
                && !self.sanitizer.lent.read().contains_key(&pointer)
        })
    }
}

/// A write that races with another, unless it leaves the bytes as they were.
struct Overwrite {
    query: Query,
    earlier: Access,
    address: u64,
    before: smallvec::SmallVec<[u8; 16]>,
}

/// One host thread's part of a launch.
#[repr(C)]
pub(in super::super) struct Watch<'a> {
    visible: Visible,
    launch: &'a Launch<'a>,
    meetings: Meetings,
    /// The time of the running block's last fence of any kind.
    fenced: u32,
    /// All of one thread's. They can be judged once another has run.
    overwrites: Vec<Overwrite>,
    /// The shared memory that has been touched, all of which has cells.
    shared: Vec<Range>,
    static_shared_bytes: u64,
    /// Which of the known ranges was replaced last.
    replaced: usize,
}

impl<'a> Watch<'a> {
    /// `block` is where the kernel finds its sizes.
    pub(in super::super) fn new(
        launch: &'a Launch<'a>,
        warp_size: u32,
        block: (u64, usize),
    ) -> Self {
        let mut known = [Range::default(); 8];
        known[1] = Range { start: block.0, size: block.1 as u64 };
        let visible = Visible {
            pages: launch.sanitizer.shadow.table(),
            ordered: launch.begun.ordered.as_ptr(),
            settled: launch.begun.settled,
            // A grid's barrier orders a launch's own accesses.
            begun: if launch.call.cooperative { u64::MAX } else { launch.begun.who(0) },
            block: 0,
            time: 0,
            grid_met: 0,
            block_met: 0,
            warp_met: [0; 32],
            warp_shift: warp_size.ilog2(),
            listens: false,
            known,
            miss,
            unwritten,
            conflict,
            fence,
            misaligned,
            heap,
            shared: shared::variable,
        };
        let (start, size) = (dynamic_shared() as u64, launch.call.shared_bytes as u64);
        launch.sanitizer.buffers.lock().resize(start, size);
        Self {
            visible,
            launch,
            meetings: Meetings::default(),
            fenced: 0,
            overwrites: Vec::new(),
            shared: Vec::new(),
            static_shared_bytes: 0,
            replaced: 0,
        }
    }

    pub(in super::super) fn begin_block(&mut self, index: u64) {
        self.end_block();
        let visible = &mut self.visible;
        visible.block = self.launch.begun.who(index);
        (visible.time, visible.block_met, visible.warp_met) = (1, 1, [0; 32]);
        (visible.listens, self.fenced) = (false, 0);
        self.meetings.add(1, &Party::Block);
    }

    fn end_block(&mut self) {
        self.judge_overwrites();
        for shared in &self.shared {
            // SAFETY: shared memory is this thread's.
            unsafe { (shared.start as *mut u8).write_bytes(POISON, shared.size as usize) };
        }
    }

    fn tick(&mut self) -> u32 {
        self.visible.time = (self.visible.time + 1).min(u32::MAX - 2);
        // Once the time stands still, every meeting orders all that there is.
        self.visible.time + u32::from(self.visible.time == u32::MAX - 2)
    }

    /// Orders what these threads have done before what they do next.
    pub(in super::super) fn meet(&mut self, party: &Party) {
        self.judge_overwrites();
        let time = self.tick();
        match *party {
            Party::Block => self.visible.block_met = time,
            Party::Lanes { first, whole: true, .. } => {
                self.visible.warp_met[first >> self.visible.warp_shift] = time;
            }
            _ => {}
        }
        self.meetings.add(time, party);
    }

    /// Gives all blocks one time at the grid's barrier. `meet` waits for them, and says whether they came.
    pub(in super::super) fn meet_grid(&mut self, meet: impl Fn() -> bool) -> bool {
        self.judge_overwrites();
        self.launch.grid_time.fetch_max(self.visible.time, SeqCst);
        if !meet() {
            return false;
        }
        self.visible.time = self.launch.grid_time.load(SeqCst);
        self.visible.grid_met = self.tick();
        meet()
    }

    fn judge_overwrites(&mut self) {
        while let Some(Overwrite { query, earlier, address, before }) = self.overwrites.pop() {
            // SAFETY: the bytes are in a buffer that the launch uses.
            if *before != *unsafe { bytes_at(address, before.len() as u64) } {
                self.report_race(&query, earlier);
            }
        }
    }

    fn report_race(&self, query: &Query, earlier: Access) -> ! {
        let Launch { sanitizer, begun, .. } = self.launch;
        sanitizer.report_race(begun, query, earlier, self.visible.warp_shift)
    }

    /// Whether an access came before a fence, and this block has since listened for a signal. That is
    /// how threads hand data on through atomics. Which signal it took is not known.
    fn was_handed_on(&self, earlier: Access, access: Access) -> bool {
        let is_fenced = || match fence_of(earlier.serial()).load(SeqCst) {
            _ if earlier.serial() == access.serial() => earlier.time < self.fenced,
            fence if (fence >> 32) as u32 == earlier.serial() as u32 => earlier.time < fence as u32,
            // A later block has taken its place.
            fence => (fence >> 32) as u32 > earlier.serial() as u32,
        };
        let needs_no_fence = earlier.kind() != abi::Kind::Write
            && access.kind() == abi::Kind::Write
            && earlier.serial() != access.serial()
            && earlier.lane() == access.lane();
        self.visible.listens && (needs_no_fence || is_fenced())
    }

    /// Gives cells to an access that is all in a buffer.
    fn track(&mut self, query: &Query) -> bool {
        let (sanitizer, Query { address, size, .. }) = (self.launch.sanitizer, *query);
        let mut buffers = sanitizer.buffers.lock();
        let Some((start, buffer)) = buffers.holding(address, size) else { return false };
        let shift = (address | size | 16).trailing_zeros();
        for offset in
            ((address - start) / PAGE * PAGE..address + size - start).step_by(PAGE as usize)
        {
            buffer.narrow(&sanitizer.shadow, start, offset, shift);
        }
        if !buffer.is_shared() || self.shared.iter().any(|known| known.start == start) {
            return true;
        }
        self.shared.push(Range { start, size: buffer.size });
        if let Kind::Shared { limit, .. } = buffer.kind {
            self.static_shared_bytes += buffer.size;
            let (own, dynamic) = (self.static_shared_bytes, self.launch.call.shared_bytes as u64);
            let limit = limit.min(MAX_SHARED_BYTES as u64 - dynamic);
            drop(buffers);
            if own > limit {
                let more = format!(
                    "\nthe kernel's shared variables have {own} bytes or more, and may have {limit}"
                );
                sanitizer.report("too much shared memory", &self.launch.begun, query, &more);
            }
        }
        true
    }

    /// The range around an access that kernels may use, though it has no cells.
    fn permit(&mut self, address: u64, size: u64) -> Option<Range> {
        let sanitizer = self.launch.sanitizer;
        let lent = sanitizer
            .lent
            .read()
            .range(..=address)
            .next_back()
            .map(|(&start, &size)| Range { start, size });
        if let Some(lent) = lent.filter(|lent| lent.holds(address, size)) {
            return Some(lent);
        }
        if sanitizer.buffers.lock().nearest(address).is_some() {
            return None;
        }
        match Segment::at(address)? {
            (range, Contents::Variables) if self.launch.is_given(range, address) => None,
            // The rest of the segment may hold variables that have cells.
            (_, Contents::Variables) => Some(Range { start: address / PAGE * PAGE, size: PAGE }),
            (range, Contents::ThreadLocals) if self.visible.known[0].size == 0 => {
                self.visible.known[0] = range;
                Some(range)
            }
            (range, _) => Some(range),
        }
    }
}

impl Drop for Watch<'_> {
    /// The next launch has to touch its shared memory anew, and so tells how much it has.
    fn drop(&mut self) {
        self.end_block();
        let Sanitizer { buffers, shadow, .. } = self.launch.sanitizer;
        for &Range { start, .. } in &self.shared {
            buffers.lock().holding(start, 1).expect("it is this thread's").1.clear(shadow, start);
        }
    }
}

/// # Safety
///
/// The bytes are mapped.
unsafe fn bytes_at<'a>(address: u64, size: u64) -> &'a [u8] {
    // SAFETY: the caller's promise.
    unsafe { slice::from_raw_parts(address as *const u8, size as usize) }
}

extern "C" fn miss(watch: &mut Watch<'_>, query: &Query) -> bool {
    if watch.track(query) {
        return true;
    }
    let Some(range) = watch.permit(query.address, query.size) else {
        // A stray address often comes from an index that was never written.
        watch.launch.finish();
        watch.launch.sanitizer.report_stray(&watch.launch.begun, query)
    };
    watch.replaced = (watch.replaced + 1) % 6;
    watch.visible.known[2 + watch.replaced] = range;
    false
}

/// Code that is not sanitized writes memory too, and a struct has padding. So the bytes have the last word.
extern "C" fn unwritten(watch: &mut Watch<'_>, query: &Query, cell: u64, _: u64) {
    // SAFETY: the access's first page is in a buffer, and so is mapped to its end.
    let bytes = || unsafe { bytes_at(query.address, query.size.min(PAGE - query.address % PAGE)) };
    let is_wanted = cell == query.address && !watch.launch.sanitizer.ignored.uninitialised;
    if is_wanted && bytes().iter().all(|&byte| byte == POISON) {
        watch.launch.unwritten.get_or_init(|| *query);
    }
}

unsafe extern "C" fn conflict(
    watch: &mut Watch<'_>,
    query: &Query,
    address: u64,
    size: u64,
    earlier: *const Access,
) {
    // SAFETY: it is in a cell.
    let (earlier, access) = (unsafe { earlier.read_volatile() }, query.access);
    let has_met = earlier.serial() == access.serial()
        && watch.meetings.lead(earlier.thread(), earlier.time, access.thread());
    let is_ignored = watch.launch.sanitizer.ignored.races;
    if is_ignored
        || has_met
        || watch.was_handed_on(earlier, access)
        || watch.launch.may_overlap(earlier, access)
    {
        return;
    }
    if watch.overwrites.last().is_some_and(|last| last.query.access.thread() != access.thread()) {
        watch.judge_overwrites();
    }
    let both_write = earlier.kind() == abi::Kind::Write && access.kind() == abi::Kind::Write;
    if !both_write || earlier.lane() != access.lane() {
        watch.report_race(query, earlier);
    }
    // SAFETY: a cell's bytes are in a buffer.
    let before = unsafe { bytes_at(address, size) }.into();
    watch.overwrites.push(Overwrite { query: *query, earlier, address, before });
}

extern "C" fn fence(watch: &mut Watch<'_>, beyond_block: bool) {
    watch.fenced = watch.tick();
    if beyond_block {
        let serial = Access::by(watch.visible.block, abi::Kind::Read).serial();
        fence_of(serial).store(serial << 32 | u64::from(watch.fenced), SeqCst);
    }
}

extern "C" fn misaligned(watch: &mut Watch<'_>, query: &Query) {
    watch.launch.sanitizer.report("a misaligned address", &watch.launch.begun, query, "")
}

extern "C" fn heap(address: u64, size: u64) {
    Sanitizer::get().expect("a kernel is being watched").lend(address, size);
}
