//! NVRTC and hiprtc, which have one interface under two prefixes.

use std::{
    ffi::{CStr, CString, c_char, c_int, c_void},
    path::PathBuf,
    ptr,
};

use super::{
    Source, Target,
    compiler::{Compiler, refused},
    identity::identify,
    object::Output,
};
use crate::{
    error::{Result, error},
    library::Library,
};

type Program = *mut c_void;
type Text = *const c_char;
type Status = c_int;

/// The two functions that copy something out of a program: its size, then its bytes.
type Getter = (
    unsafe extern "C" fn(Program, *mut usize) -> Status,
    unsafe extern "C" fn(Program, *mut u8) -> Status,
);

/// How a library compiles for one target.
pub(super) struct Setup {
    pub(super) description: String,
    /// The files whose code does the compiling.
    pub(super) files: Vec<PathBuf>,
    /// The flag that names the architecture.
    pub(super) architecture: String,
    pub(super) flags: &'static [&'static str],
}

/// The major and minor version that a library reports.
pub(super) fn version(library: &Library, prefix: &str) -> Result<(c_int, c_int)> {
    let (mut major, mut minor) = (0, 0);
    // SAFETY: the type is that of the function in both vendors' headers.
    unsafe {
        let get: unsafe extern "C" fn(*mut c_int, *mut c_int) -> Status =
            library.function(&format!("{prefix}Version"))?;
        get(&raw mut major, &raw mut minor);
    }
    Ok((major, minor))
}

pub(super) struct Rtc {
    setup: Setup,
    identity: [u8; 32],
    create:
        unsafe extern "C" fn(*mut Program, Text, Text, c_int, *const Text, *const Text) -> Status,
    destroy: unsafe extern "C" fn(*mut Program) -> Status,
    add_instance: unsafe extern "C" fn(Program, Text) -> Status,
    compile: unsafe extern "C" fn(Program, c_int, *const Text) -> Status,
    lowered_name: unsafe extern "C" fn(Program, Text, *mut Text) -> Status,
    error_string: unsafe extern "C" fn(Status) -> Text,
    log: Getter,
    code: Getter,
}

impl Rtc {
    /// `code` is the end of the name of the function that gives the compiled code.
    pub(super) fn bind(library: &Library, prefix: &str, code: &str, setup: Setup) -> Result<Self> {
        let name = |name: &str| format!("{prefix}{name}");
        // SAFETY: each type is that of the function in both vendors' headers.
        unsafe {
            let getter = |what: &str| -> Result<Getter> {
                let bytes = name(&format!("Get{what}"));
                Ok((library.function(&format!("{bytes}Size"))?, library.function(&bytes)?))
            };
            Ok(Self {
                identity: identify(setup.architecture.as_bytes(), &setup.files),
                setup,
                create: library.function(&name("CreateProgram"))?,
                destroy: library.function(&name("DestroyProgram"))?,
                add_instance: library.function(&name("AddNameExpression"))?,
                compile: library.function(&name("CompileProgram"))?,
                lowered_name: library.function(&name("GetLoweredName"))?,
                error_string: library.function(&name("GetErrorString"))?,
                log: getter("ProgramLog")?,
                code: getter(code)?,
            })
        }
    }

    fn check(&self, status: Status) -> Result<()> {
        if status == 0 {
            return Ok(());
        }
        // SAFETY: the library gives a static string for any status.
        let why = unsafe { CStr::from_ptr((self.error_string)(status)) }.to_string_lossy();
        Err(error!(Unknown, "{} failed with {why}", self.description()))
    }

    /// # Safety
    ///
    /// `program` is live.
    unsafe fn get(&self, program: Program, (size_of, copy): Getter) -> Result<Vec<u8>> {
        let mut size = 0;
        // SAFETY: the program is live.
        self.check(unsafe { size_of(program, &mut size) })?;
        let mut bytes = vec![0; size];
        if size > 0 {
            // SAFETY: the buffer has the size that the library asked for.
            self.check(unsafe { copy(program, bytes.as_mut_ptr()) })?;
        }
        Ok(bytes)
    }

    /// # Safety
    ///
    /// `program` is live, and has not been compiled.
    unsafe fn build(&self, program: Program, source: &Source, target: &Target) -> Result<Output> {
        let instances = Texts::new(source.instances.iter().map(|instance| &**instance));
        for &instance in &instances.pointers {
            // SAFETY: the program is live, and the text outlives it.
            self.check(unsafe { (self.add_instance)(program, instance) })?;
        }
        let ours = self.setup.flags.iter().copied().chain([&*self.setup.architecture]);
        let users = source.flags.iter().map(|flag| &**flag);
        let standard = (!users.clone().any(|flag| flag.contains("-std="))).then_some("-std=c++17");
        let flags = Texts::new(ours.chain(standard).chain(users));
        // SAFETY: the program is live, and the array has as many texts as we say.
        let status = unsafe { (self.compile)(program, flags.count(), flags.pointers.as_ptr()) };
        // SAFETY: the program is live.
        let log = unsafe { self.get(program, self.log) }?;
        let log = String::from_utf8_lossy(&log).trim_end_matches('\0').to_owned();
        if let Err(why) = self.check(status) {
            return Err(refused(source, target, if log.is_empty() { why.message() } else { &log }));
        }
        let mut lowered = Vec::new();
        for (name, &instance) in source.instances.iter().zip(&instances.pointers) {
            let mut symbol = ptr::null();
            // SAFETY: the program is compiled, and owns the symbol, which we copy.
            let symbol = unsafe {
                self.check((self.lowered_name)(program, instance, &mut symbol))?;
                CStr::from_ptr(symbol).to_string_lossy().into_owned()
            };
            lowered.push((name.to_string(), symbol));
        }
        // SAFETY: the program is live.
        Ok(Output { bytes: unsafe { self.get(program, self.code) }?, log, lowered })
    }
}

impl Compiler for Rtc {
    fn description(&self) -> &str {
        &self.setup.description
    }

    fn identity(&self) -> &[u8; 32] {
        &self.identity
    }

    fn compile(&self, source: &Source, target: &Target) -> Result<Output> {
        let headers = source.all_headers();
        let (paths, texts) =
            (Texts::new(headers.keys().copied()), Texts::new(headers.values().copied()));
        let main = Texts::new([&*source.main_file(), "source.hip"].into_iter());
        let mut program = ptr::null_mut();
        // SAFETY: the arrays have as many texts as we say, and the program lives until `destroy`.
        unsafe {
            let (text, name) = (main.pointers[0], main.pointers[1]);
            let (count, texts, paths) =
                (paths.count(), texts.pointers.as_ptr(), paths.pointers.as_ptr());
            self.check((self.create)(&mut program, text, name, count, texts, paths))?;
            let output = self.build(program, source, target);
            (self.destroy)(&mut program);
            output
        }
    }
}

/// An array of C strings.
struct Texts {
    pointers: Vec<Text>,
    _owned: Vec<CString>,
}

impl Texts {
    fn new<'a>(texts: impl Iterator<Item = &'a str>) -> Self {
        let owned: Vec<_> = texts
            .map(|text| CString::new(text).expect("a checked source has no zero byte"))
            .collect();
        Self { pointers: owned.iter().map(|text| text.as_ptr()).collect(), _owned: owned }
    }

    fn count(&self) -> c_int {
        c_int::try_from(self.pointers.len()).unwrap_or(c_int::MAX)
    }
}
