//! Places in the program, as the user's lines of source.

use std::{
    collections::BTreeMap,
    ffi::c_int,
    fmt,
    path::{self, Path},
};

use parking_lot::Mutex;

use super::images::Segment;

/// Return addresses, from the innermost. They show as the lines that are the user's.
#[derive(Clone, Default)]
pub(in super::super) struct Frames(Box<[u64]>);

impl Frames {
    pub(super) fn at(place: u64) -> Self {
        Self([place].into())
    }

    pub(super) fn here() -> Self {
        let mut frames = [0_u64; 48];
        // SAFETY: there is room for that many addresses.
        let count = unsafe { libc::backtrace(frames.as_mut_ptr().cast(), frames.len() as c_int) };
        Self(frames[..count as usize].into())
    }

    /// The innermost of the user's lines, in the first file that is not hip-rt.
    pub(super) fn site(&self) -> Option<String> {
        let own = own_file().map(|own| own.base);
        let files = self
            .0
            .iter()
            .map(|&address| (address, Segment::search(address).map(|found| found.base)));
        let outside: Vec<_> = files.filter(|&(_, file)| file != own).collect();
        let (innermost, caller) = *outside.first()?;
        let callers = outside.iter().filter(|&&(_, file)| file == caller);
        let lines =
            callers.map(|&(address, _)| users_lines(address)).find(|lines| !lines.is_empty());
        let lines = lines.or_else(|| Segment::lines(innermost))?;
        (!lines.is_empty()).then(|| lines.join(", called from "))
    }
}

/// The file that hip-rt itself is in.
fn own_file() -> Option<Segment> {
    Segment::search(own_file as fn() -> _ as usize as u64)
}

/// The lines of a return address that are in neither our headers nor the system's, from the innermost.
fn users_lines(address: u64) -> Vec<String> {
    let library = own_file().and_then(|own| path::absolute(own.file).ok());
    let headers = library.and_then(|file| Some(file.parent()?.parent()?.join("include")));
    let is_ours = |line: &str| {
        let in_module = ["hip_rt/", "hip/detail/"].iter().any(|start| line.starts_with(start));
        let installed = headers.as_ref().is_some_and(|ours| Path::new(line).starts_with(ours));
        in_module || installed || line.contains("/include/hip_rt/")
    };
    let is_systems =
        |line: &str| ["/usr/include/", "/usr/lib/"].iter().any(|start| line.starts_with(start));
    let mut lines = Segment::lines(address).unwrap_or_default();
    lines.retain(|line| !is_ours(line) && !is_systems(line));
    lines.dedup();
    lines
}

/// Whether one instruction is in the source before another, or on its line.
pub(super) fn is_not_after(first: u64, second: u64) -> bool {
    static KNOWN: Mutex<BTreeMap<[u64; 2], bool>> = Mutex::new(BTreeMap::new());
    let numbers = |address| -> Vec<u32> {
        let lines = users_lines(address);
        lines.iter().rev().filter_map(|line| line.rsplit_once(':')?.1.parse().ok()).collect()
    };
    *KNOWN.lock().entry([first, second]).or_insert_with(|| numbers(first) <= numbers(second))
}

impl fmt::Display for Frames {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let unknown = "an unknown line (`addr2line` and debug information give it)";
        f.write_str(self.site().as_deref().unwrap_or(unknown))
    }
}
