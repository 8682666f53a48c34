//! hiprtc, which compiles for the current device whatever its back end.

use std::{
    collections::BTreeMap,
    ffi::{CString, c_char},
    panic::{AssertUnwindSafe, catch_unwind},
    path,
    sync::Arc,
};

use parking_lot::Mutex;

use super::{
    error::c_string,
    pointer::{In, Out, Text},
    runtime,
};
use crate::{
    base::{BackendKind, Id},
    compile::{Object, Source},
    error::Error,
};

/// The values of `hiprtcResult` that can come about, other than success.
#[derive(Clone, Copy)]
enum Failure {
    InvalidInput = 3,
    InvalidProgram = 4,
    Compilation = 6,
    NameAfterCompilation = 8,
    NameBeforeCompilation = 9,
    UnknownName = 10,
    Internal = 11,
}

impl From<Error> for Failure {
    fn from(_: Error) -> Self {
        Self::InvalidInput
    }
}

type Result<T> = std::result::Result<T, Failure>;

struct Program {
    source: Source,
    log: String,
    object: Option<Object>,
    /// The symbols that the caller has pointers to.
    symbols: BTreeMap<String, CString>,
}

static PROGRAMS: Mutex<BTreeMap<u64, Arc<Mutex<Program>>>> = Mutex::new(BTreeMap::new());

fn guard(body: impl FnOnce() -> Result<()>) -> i32 {
    let outcome = catch_unwind(AssertUnwindSafe(body)).unwrap_or(Err(Failure::Internal));
    outcome.map_or_else(|failure| failure as i32, |()| 0)
}

fn with(program: u64, body: impl FnOnce(&mut Program) -> Result<()>) -> i32 {
    guard(|| {
        let program = PROGRAMS.lock().get(&program).cloned().ok_or(Failure::InvalidProgram)?;
        body(&mut program.lock())
    })
}

/// # Safety
///
/// `count` is the length that the C caller gave for the array.
unsafe fn texts(array: In<Text>, count: i32) -> Result<Vec<String>> {
    let count = usize::try_from(count).map_err(|_| Failure::InvalidInput)?;
    // SAFETY: the caller's promise.
    unsafe { array.read_all(count) }?.into_iter().map(|text| Ok(text.read()?)).collect()
}

/// Compiles for the current device, with options as hiprtc takes them.
pub(crate) fn compile(mut source: Source, options: Vec<String>) -> crate::error::Result<Object> {
    let hip = runtime()?;
    let target = hip.device_properties(hip.device())?.target();
    let mut options = options.into_iter();
    while let Some(mut option) = options.next() {
        if matches!(&*option, "-D" | "-I") {
            option.extend(options.next());
        }
        let starts = |prefix| option.starts_with(prefix);
        if option == "--sanitize" {
            source = source.with_sanitizer();
        } else if let Some(define) = option.strip_prefix("-D") {
            let (name, value) = define.split_once('=').unwrap_or((define, "1"));
            source = source.with_define(name.to_owned(), value.to_owned());
        } else if let Some(Ok(folder)) = option.strip_prefix("-I").map(path::absolute) {
            // The host's compiler runs in a folder of its own.
            source = source.with_flag(format!("-I{}", folder.display()));
        } else if !(starts("--offload-arch=")
                || starts("--gpu-architecture=")
                // NVRTC always optimises, and refuses to be told so.
                || starts("-O") && target.backend() == BackendKind::Nvidia)
        {
            source = source.with_flag(option);
        }
    }
    hip.source_to_compile(&source).compile(target)
}

impl Program {
    fn code(&self) -> Result<&[u8]> {
        self.object.as_ref().map(Object::bytes).ok_or(Failure::InvalidProgram)
    }
}

#[unsafe(no_mangle)]
extern "C" fn hiprtcGetErrorString(result: i32) -> *const c_char {
    let name = match result {
        0 => c"HIPRTC_SUCCESS",
        1 => c"HIPRTC_ERROR_OUT_OF_MEMORY",
        2 => c"HIPRTC_ERROR_PROGRAM_CREATION_FAILURE",
        3 => c"HIPRTC_ERROR_INVALID_INPUT",
        4 => c"HIPRTC_ERROR_INVALID_PROGRAM",
        5 => c"HIPRTC_ERROR_INVALID_OPTION",
        6 => c"HIPRTC_ERROR_COMPILATION",
        7 => c"HIPRTC_ERROR_BUILTIN_OPERATION_FAILURE",
        8 => c"HIPRTC_ERROR_NO_NAME_EXPRESSIONS_AFTER_COMPILATION",
        9 => c"HIPRTC_ERROR_NO_LOWERED_NAMES_BEFORE_COMPILATION",
        10 => c"HIPRTC_ERROR_NAME_EXPRESSION_NOT_VALID",
        11 => c"HIPRTC_ERROR_INTERNAL_ERROR",
        100 => c"HIPRTC_ERROR_LINKING",
        _ => c"not a hiprtcResult",
    };
    name.as_ptr()
}

/// As in HIP, this numbers the interface and not the release.
#[unsafe(no_mangle)]
extern "C" fn hiprtcVersion(major: Out<i32>, minor: Out<i32>) -> i32 {
    guard(|| Ok(major.fill(|| Ok(9)).and(minor.fill(|| Ok(0)))?))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hiprtcCreateProgram(
    program: Out<u64>,
    text: Text,
    name: Text,
    count: i32,
    headers: In<Text>,
    paths: In<Text>,
) -> i32 {
    guard(|| {
        program.check().map_err(|_| Failure::InvalidProgram)?;
        let name = name.read().unwrap_or_else(|_| "source.hip".into());
        let mut source = Source::new(name, text.read()?);
        // SAFETY: `count` is the arrays'.
        let (paths, headers) = unsafe { (texts(paths, count)?, texts(headers, count)?) };
        // A caller that is itself hip-rt sends the prelude, which every source has anyway.
        for (path, header) in paths.into_iter().zip(headers) {
            if !path.starts_with("hip_rt/") {
                source = source.with_header(path, header);
            }
        }
        let new = Program { source, log: String::new(), object: None, symbols: BTreeMap::new() };
        let id = Id::next().0;
        PROGRAMS.lock().insert(id, Arc::new(Mutex::new(new)));
        program.offer(id);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hiprtcDestroyProgram(program: Out<u64>) -> i32 {
    guard(|| {
        PROGRAMS.lock().remove(&program.input().read()?).ok_or(Failure::InvalidProgram)?;
        program.offer(0);
        Ok(())
    })
}

/// An expression may name a kernel or take its address.
fn instance(expression: Text) -> Result<String> {
    let name = expression.read()?.trim().trim_start_matches('&').to_owned();
    if name.is_empty() { Err(Failure::InvalidInput) } else { Ok(name) }
}

#[unsafe(no_mangle)]
extern "C" fn hiprtcAddNameExpression(program: u64, expression: Text) -> i32 {
    with(program, |program| {
        if program.object.is_some() {
            return Err(Failure::NameAfterCompilation);
        }
        program.source = program.source.clone().with_instance(instance(expression)?);
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hiprtcCompileProgram(program: u64, count: i32, options: In<Text>) -> i32 {
    with(program, |program| {
        // SAFETY: `count` is the array's.
        let outcome = compile(program.source.clone(), unsafe { texts(options, count) }?);
        program.log = outcome.as_ref().map_or_else(Error::message, Object::log).to_owned();
        program.object = outcome.ok();
        program.code().map(drop).map_err(|_| Failure::Compilation)
    })
}

#[unsafe(no_mangle)]
extern "C" fn hiprtcGetLoweredName(program: u64, expression: Text, to: Out<*const c_char>) -> i32 {
    with(program, |Program { object, symbols, .. }| {
        let object = object.as_ref().ok_or(Failure::NameBeforeCompilation)?;
        let symbol = object.lowered_name(&instance(expression)?).ok_or(Failure::UnknownName)?;
        let kept = symbols.entry(symbol.to_owned()).or_insert_with(|| c_string(symbol));
        Ok(to.fill(|| Ok(kept.as_ptr()))?)
    })
}

/// The size counts the final zero, but as in HIP an empty log has none.
#[unsafe(no_mangle)]
extern "C" fn hiprtcGetProgramLogSize(program: u64, size: Out<usize>) -> i32 {
    with(program, |Program { log, .. }| {
        Ok(size.fill(|| Ok(log.len() + usize::from(!log.is_empty())))?)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hiprtcGetProgramLog(program: u64, to: Out<u8>) -> i32 {
    with(program, |Program { log, .. }| {
        let end = (!log.is_empty()).then_some(0);
        // SAFETY: the C caller has room for the size that it was told.
        Ok(unsafe { to.write_all(log.bytes().chain(end)) }?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn hiprtcGetCodeSize(program: u64, size: Out<usize>) -> i32 {
    with(program, |program| {
        let len = program.code()?.len();
        Ok(size.fill(|| Ok(len))?)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hiprtcGetCode(program: u64, to: Out<u8>) -> i32 {
    // SAFETY: the C caller has room for the size that it was told.
    with(program, |program| Ok(unsafe { to.write_all(program.code()?.iter().copied()) }?))
}
