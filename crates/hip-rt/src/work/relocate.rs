//! Work on memory that has no place yet, for a library that plans a graph's memory after its capture.
//!
//! Note [Placeholders]
//!
//! A placeholder is tracked memory at an address that no real memory can have. Work that declares
//! one can be captured, and must be relocated before it runs. A kernel's arguments are only bytes
//! here, so relocating replaces each of their words that points into a declared placeholder. The
//! addresses start at a random number that no user's code sees, so no other word is mistaken for one.

use std::{
    hash::{BuildHasher, RandomState},
    ops::Range,
    sync::{Arc, LazyLock},
};

use super::Work;
use crate::{
    backend::Command,
    error::Result,
    memory::{Memory, Span},
};

/// The high bits of every placeholder's address.
const MARK: u64 = 0xB7 << 56;

impl Memory {
    /// The addresses that placeholders may have. They start at a multiple of 4096.
    #[doc(hidden)]
    pub fn placeholder_addresses() -> Range<u64> {
        static START: LazyLock<u64> =
            LazyLock::new(|| MARK | RandomState::new().hash_one(()) >> 21 << 12);
        *START..*START + (1 << 54)
    }

    /// See Note [Placeholders].
    #[doc(hidden)]
    pub fn is_placeholder(&self) -> bool {
        self.address() >= MARK
    }
}

impl Command {
    /// Replaces each word that may be an address.
    pub(crate) fn relocate(&mut self, moved: &dyn Fn(u64) -> u64) {
        let change = |address: &mut u64| *address = moved(*address);
        match self {
            Self::Kernel(call) => call.args.words_mut().iter_mut().for_each(change),
            Self::Copy(copy) => [&mut copy.to, &mut copy.from].into_iter().for_each(change),
            Self::Fill(fill) => change(&mut fill.to),
            Self::Gemm(call) => call.addresses_mut().for_each(change),
            Self::Routine(call) => call.addresses_mut().for_each(change),
            _ => {}
        }
    }
}

#[doc(hidden)]
impl Work {
    /// Each span that it declares, and whether it writes there.
    pub fn spans(&self) -> impl Iterator<Item = (Span<'_>, bool)> {
        self.held.iter().map(|held| (held.borrow().span, held.writes))
    }

    /// Whether it is a call of the BLAS or of another maths library.
    pub fn is_library_call(&self) -> bool {
        matches!(self.command, Command::Gemm(_) | Command::Routine(_))
    }

    /// Whether it is a call of a [`Channel`](crate::Channel), which may take long and leaves the device nearly idle.
    pub fn is_channel_call(&self) -> bool {
        matches!(self.command, Command::Routine(_)) && self.witness.is_some()
    }

    /// Whether it has a place to report a fault.
    pub fn may_fault(&self) -> bool {
        self.witness.is_some()
    }

    /// Moves its use of each placeholder that `home` knows to the start of that span.
    ///
    /// # Safety
    ///
    /// Each span is as long as its placeholder, on its device and aligned to 256 bytes. No two of
    /// them overlap, unless the work allows that.
    pub unsafe fn relocate<'a>(&mut self, home: impl Fn(&Memory) -> Option<Span<'a>>) {
        let mut moves = Vec::new();
        for held in self.held.iter_mut().filter(|held| held.memory.is_placeholder()) {
            let Some(to) = home(&held.memory) else { continue };
            let from = held.memory.span().range();
            let moved = |address: u64| address - from.start + to.address();
            held.range = moved(held.range.start)..moved(held.range.end);
            held.memory = to.memory().clone();
            moves.push((from.start..=from.end, to.address()));
        }
        if !moves.is_empty() {
            self.command.relocate(&|word| {
                let found = moves.iter().find(|(from, _)| from.contains(&word));
                found.map_or(word, |(from, to)| word - from.start() + to)
            });
        }
    }

    /// Bytes that are equal for two launches or library calls which do the same, once `renamed` has
    /// been applied to their addresses. It waits for a kernel that is being compiled.
    pub fn fingerprint(&self, renamed: &dyn Fn(u64) -> u64) -> Result<Option<Vec<u8>>> {
        let mut command = self.command.compiled()?.into_owned();
        command.relocate(renamed);
        Ok(match command {
            Command::Kernel(call) => {
                let kernel = Arc::as_ptr(&call.kernel).addr();
                let head = format!("{kernel} {} {} {}", call.grid, call.block, call.shared_bytes);
                Some(head.bytes().chain(call.args.iter().flatten().copied()).collect())
            }
            Command::Gemm(call) => Some(format!("{call:?}").into()),
            Command::Routine(call) => {
                let plan = Arc::as_ptr(&call.plan).addr();
                Some(format!("{plan} {:?} {}", call.operands, call.workspace).into())
            }
            _ => None,
        })
    }
}
