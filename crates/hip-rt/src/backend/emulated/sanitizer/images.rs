//! The program and its libraries as they are loaded: their memory, and their lines of source.

use std::{
    cell::RefCell,
    collections::BTreeMap,
    env,
    ffi::{CStr, OsStr, c_int, c_void},
    fs,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    process::Command,
    slice,
};

use parking_lot::Mutex;

use super::{
    Sanitizer,
    abi::{Range, Variable},
};
use crate::compile::Object;

/// The sanitized modules, by the files that they were loaded from, which are gone.
static MODULES: Mutex<BTreeMap<PathBuf, Object>> = Mutex::new(BTreeMap::new());

/// While this lives, a module's variables are checked, and its lines can be named.
pub(in super::super) struct Image {
    sanitizer: &'static Sanitizer,
    file: PathBuf,
    variables: &'static [Variable],
}

impl Image {
    /// # Safety
    ///
    /// The two are the ends of the list of variables in the object, which stays loaded while this lives.
    pub(in super::super) unsafe fn new(
        sanitizer: &'static Sanitizer,
        file: &Path,
        object: &Object,
        [first, end]: [u64; 2],
    ) -> Self {
        MODULES.lock().insert(file.into(), object.clone());
        // SAFETY: the caller's promise.
        let variables = unsafe { sanitizer.add_variables(first, end) };
        Self { sanitizer, file: file.into(), variables }
    }
}

impl Drop for Image {
    fn drop(&mut self) {
        MODULES.lock().remove(&self.file);
        let Sanitizer { buffers, shadow, .. } = self.sanitizer;
        self.variables.iter().for_each(|variable| buffers.lock().forget(shadow, variable.address));
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Contents {
    Constants,
    Variables,
    /// The calling thread's own variables.
    ThreadLocals,
}

/// A part of a loaded file.
#[derive(Clone)]
pub(super) struct Segment {
    pub(super) range: Range,
    pub(super) contents: Contents,
    pub(super) file: PathBuf,
    /// What was added to the file's addresses.
    pub(super) base: u64,
}

impl Segment {
    /// Asks the loader, which goes through all the files.
    pub(super) fn search(address: u64) -> Option<Self> {
        type Search = (u64, Option<Segment>);
        unsafe extern "C" fn visit(
            at: *mut libc::dl_phdr_info,
            _: usize,
            search: *mut c_void,
        ) -> c_int {
            // SAFETY: the loader describes a file, and `search` is what it was given.
            let (file, (address, found)) = unsafe { (&*at, &mut *search.cast::<Search>()) };
            // SAFETY: likewise.
            let headers = unsafe { slice::from_raw_parts(file.dlpi_phdr, file.dlpi_phnum.into()) };
            // What is read-only once it is relocated comes after the segment that it is part of.
            let segment = headers.iter().rev().find_map(|header| {
                let start = file.dlpi_addr + header.p_vaddr;
                let (start, contents) = match header.p_type {
                    libc::PT_TLS if !file.dlpi_tls_data.is_null() => {
                        (file.dlpi_tls_data as u64, Contents::ThreadLocals)
                    }
                    libc::PT_LOAD if header.p_flags & libc::PF_W != 0 => {
                        (start, Contents::Variables)
                    }
                    libc::PT_LOAD | libc::PT_GNU_RELRO => (start, Contents::Constants),
                    _ => return None,
                };
                let range = Range { start, size: header.p_memsz };
                range.holds(*address, 1).then_some((range, contents))
            });
            *found = segment.map(|(range, contents)| {
                // SAFETY: every file has a name, though the program's is empty.
                let name = OsStr::from_bytes(unsafe { CStr::from_ptr(file.dlpi_name) }.to_bytes());
                Segment { range, contents, file: name.into(), base: file.dlpi_addr }
            });
            found.is_some().into()
        }
        let mut search: Search = (address, None);
        // SAFETY: the function takes that argument.
        unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut search).cast()) };
        search.1
    }

    /// The segment at an address. It may be one that the thread met before, and has been unloaded.
    pub(super) fn at(address: u64) -> Option<(Range, Contents)> {
        thread_local! {
            static MET: RefCell<BTreeMap<u64, (Range, Contents)>> = const { RefCell::new(BTreeMap::new()) };
        }
        MET.with_borrow_mut(|met| {
            let known = met.range(..=address).next_back().map(|(_, &known)| known);
            known.filter(|(range, _)| range.holds(address, 1)).or_else(|| {
                let Self { range, contents, .. } = Self::search(address)?;
                Some(*met.entry(range.start).insert_entry((range, contents)).get())
            })
        })
    }

    /// The source lines of a return address, from the innermost function that was inlined there.
    pub(super) fn lines(address: u64) -> Option<Vec<String>> {
        let Self { mut file, base, .. } = Self::search(address)?;
        let copy = tempfile::NamedTempFile::new().ok()?;
        if let Some(object) = MODULES.lock().get(&file) {
            fs::write(&copy, object.bytes()).ok()?;
            file = copy.path().into();
        } else if file.as_os_str().is_empty() {
            file = env::current_exe().ok()?;
        }
        let call = format!("{:#x}", address - 1 - base);
        let output = Command::new("addr2line").arg("-ie").arg(file).arg(call).output().ok()?;
        let tidy = |line: &str| {
            let line = line.split(" (discriminator").next().unwrap_or(line);
            line.trim_start_matches("./").to_owned()
        };
        let text = String::from_utf8_lossy(&output.stdout);
        Some(
            text.lines()
                .filter(|line| !line.starts_with("??") && !line.ends_with(":?"))
                .map(tidy)
                .collect(),
        )
    }
}
