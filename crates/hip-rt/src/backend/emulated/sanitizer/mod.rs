//! Finds kernels' mistakes with memory, and races, as they happen.
//!
//! Note [The sanitizer]
//!
//! g++'s `-fsanitize=thread` puts a call before each load and store. Its own library is left out,
//! since it knows nothing of blocks: `include/hip_rt/emulated/sanitizer` has the functions. They look the
//! address up in the [`shadow`], whose cells tell who last wrote and read it, and settle the common
//! cases themselves. The rest comes to a [`Watch`], which makes cells, excuses a conflict or reports.
//!
//! [`buffers`] keeps allocations, shared ones too, so far apart that a stray access finds no other.
//!
//! Whether one access happened before another never depends on the order in which they ran. In a
//! block, [`meetings`] decide. Between blocks, only a grid's barrier or a fence does. Between
//! commands, the vector clocks of [`order`] follow the streams' waits and the host's.
//!
//! The process has one sanitizer, as it has one address space. The first finding ends it.

mod abi;
mod buffers;
mod frames;
mod images;
mod meetings;
mod order;
mod report;
mod shadow;
mod shared;
mod transfer;
mod watch;

use std::{
    collections::BTreeMap,
    str::FromStr,
    sync::{
        OnceLock,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use parking_lot::{Mutex, RwLock};

use self::{
    abi::Variable,
    buffers::{Buffers, Kind},
    order::Order,
    shadow::Shadow,
};
pub(super) use self::{
    frames::Frames,
    images::Image,
    meetings::Party,
    order::{Clock, Op},
    shared::dynamic_shared,
    watch::{Launch, Watch},
};
use crate::{
    base::{Place, setting},
    error::{Result, error},
};

pub(crate) struct Sanitizer {
    shadow: Shadow,
    buffers: Mutex<Buffers>,
    order: Order,
    /// The host memory that kernels may use: what is registered, and what they took from the heap.
    lent: RwLock<BTreeMap<u64, u64>>,
    /// Whether the program itself was built for the sanitizer, so that its lines can be named.
    in_program: AtomicBool,
    ignored: Ignored,
}

/// The findings that `HIP_RT_SANITIZE_IGNORE` names.
#[derive(Default)]
struct Ignored {
    uninitialised: bool,
    races: bool,
}

impl FromStr for Ignored {
    type Err = &'static str;

    fn from_str(names: &str) -> Result<Self, Self::Err> {
        names.split(',').try_fold(Self::default(), |ignored, name| match name.trim() {
            "uninitialised" | "uninitialized" => Ok(Self { uninitialised: true, ..ignored }),
            "races" => Ok(Self { races: true, ..ignored }),
            _ => Err("expected uninitialised or races, or both with a comma between"),
        })
    }
}

static SANITIZER: OnceLock<Result<Sanitizer>> = OnceLock::new();

impl Sanitizer {
    pub(crate) fn start() -> Result<&'static Self> {
        let new = || {
            let refused = |why| {
                error!(OutOfMemory, "the sanitizer cannot reserve 39 TiB of addresses: {why}")
            };
            Ok(Self {
                ignored: setting("HIP_RT_SANITIZE_IGNORE")?.unwrap_or_default(),
                shadow: Shadow::new().map_err(refused)?,
                buffers: Mutex::new(Buffers::new().map_err(refused)?),
                order: Order::new(),
                lent: RwLock::default(),
                in_program: AtomicBool::new(false),
            })
        };
        SANITIZER.get_or_init(new).as_ref().map_err(Clone::clone)
    }

    /// The sanitizer, if something has started it.
    pub(crate) fn get() -> Option<&'static Self> {
        SANITIZER.get()?.as_ref().ok()
    }

    /// Where the program is calling from, if that can be told.
    pub(super) fn caller(&self) -> Frames {
        if self.in_program.load(Relaxed) { Frames::here() } else { Frames::default() }
    }

    pub(super) fn allocate(&self, place: Place, bytes: usize) -> std::io::Result<u64> {
        let kind = if place == Place::Pinned { Kind::Pinned } else { Kind::Device };
        let made = self.caller();
        self.buffers.lock().allocate(kind, bytes as u64, made)
    }

    /// Gives the buffer's size.
    ///
    /// # Safety
    ///
    /// `address` came from `allocate`, and nothing uses it any more.
    pub(super) unsafe fn free(&self, address: u64) -> usize {
        let freed = self.caller();
        // SAFETY: the caller's promise.
        unsafe { self.buffers.lock().free(&self.shadow, address, freed) as usize }
    }

    /// Starts to check the `__device__` variables of a module or a program.
    ///
    /// # Safety
    ///
    /// The two are the ends of the list in sanitized code, which stays loaded while the result is used.
    unsafe fn add_variables(&self, first: u64, end: u64) -> &'static [Variable] {
        // SAFETY: the caller's promise.
        let variables = unsafe { Variable::list(first, end) };
        for variable in variables.iter().filter(|variable| variable.size != 0) {
            // SAFETY: likewise.
            self.buffers.lock().adopt(variable.address, variable.size, unsafe { variable.name() });
        }
        variables
    }

    /// Lets kernels use some host memory, or with a size of zero no longer.
    pub(crate) fn lend(&self, address: u64, size: u64) {
        match size {
            0 => self.lent.write().remove(&address),
            _ => self.lent.write().insert(address, size),
        };
    }
}

#[cfg(feature = "capi")]
impl Sanitizer {
    /// Starts for a program that was built for it, and gives the start of device memory.
    ///
    /// # Safety
    ///
    /// The two are the ends of the program's list of variables.
    pub(crate) unsafe fn start_in_program(first: u64, end: u64) -> Result<u64> {
        let this = Self::start()?;
        this.in_program.store(true, Relaxed);
        // SAFETY: the caller's promise.
        unsafe { this.add_variables(first, end) };
        Ok(this.buffers.lock().device_memory())
    }

    /// The sanitizer, if the program was built for it.
    pub(crate) fn of_program() -> Option<&'static Self> {
        Self::get().filter(|this| this.in_program.load(Relaxed))
    }

    /// Ends the process, since the host has touched device memory from the instruction at `place`.
    pub(crate) fn report_host_access(&self, address: u64, size: u64, verb: &str, place: u64) -> ! {
        let (whereabouts, site) = (self.whereabouts(address), Frames::at(place));
        report::fail(
            "the host uses a device pointer",
            &format!("the host {verb} {} at {site}\n{whereabouts}", report::bytes(size)),
        )
    }

    /// Ends the process, since the launch that the program is making is wrong.
    pub(crate) fn report_launch(&self, what: &str, why: &str) -> ! {
        report::fail(what, &format!("{why}\nit is launched at {}", Frames::here()))
    }
}
