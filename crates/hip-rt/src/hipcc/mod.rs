//! `hipcc` and `nvcc`: g++, with the kernel syntax rewritten between preprocessing and compiling.
//!
//! g++ reads the command line and does the work, so every option of its own works as ever. It is
//! told to preprocess in a stage of its own and to start each stage through this program, which
//! thereby gets to change what the compiler reads.

mod archive;
mod genco;
mod nvcc;
mod options;

use std::{
    env,
    ffi::OsString,
    fs,
    io::{self, Write},
    panic::catch_unwind,
    path::Path,
    process::Command,
};

use self::{
    genco::compile_module,
    options::{FLAGS, translate},
};
use crate::compile::{SANITIZE, SANITIZER_FLAGS, rewrite_hosted};

/// The first argument when g++ starts a stage.
const STAGE: &str = "--hip-rt-stage";

fn run(command: &mut Command) -> io::Result<i32> {
    let status = command.status().map_err(|why| {
        io::Error::other(format!("cannot run {}: {why}", command.get_program().display()))
    })?;
    Ok(status.code().unwrap_or(1))
}

/// Which compiler this program was installed as.
#[derive(Clone, Copy, PartialEq)]
enum Dialect {
    Hip,
    Cuda,
}

impl Dialect {
    fn of(program: &Path) -> Self {
        if program.ends_with("nvcc") { Self::Cuda } else { Self::Hip }
    }
}

fn drive(this: &Path, dialect: Dialect, mut arguments: Vec<OsString>) -> io::Result<i32> {
    let prefix = this.ancestors().nth(2).unwrap_or(Path::new("/"));
    let (library, mut wrapper) = (prefix.join("lib"), this.as_os_str().to_owned());
    wrapper.push(format!(",{STAGE}"));
    // With a library to link, g++ would take a question such as `-v` for an order to build.
    let has_inputs =
        arguments.iter().any(|argument| !argument.as_encoded_bytes().starts_with(b"-"));
    let mut command = Command::new("g++");
    command.args(FLAGS).arg("-wrapper").arg(wrapper).arg("-isystem").arg(prefix.join("include"));
    command.args(match dialect {
        Dialect::Hip => ["-D__HIPCC__", "-D__HIP_PLATFORM_AMD__"].as_slice(),
        Dialect::Cuda => &["-D__NVCC__"],
    });
    if arguments.extract_if(.., |argument| argument == "--sanitize").count() > 0 {
        // The headers replace the same functions that fortifying does.
        command.args([SANITIZE, "-g1", "-U_FORTIFY_SOURCE"]);
    }
    // The linker searches the archives of a group until it finds no more, so any order will do.
    let groups = has_inputs
        && !arguments.iter().any(|argument| argument.to_string_lossy().contains("--start-group"));
    command.args(groups.then_some("-Wl,--start-group"));
    command.args(translate(arguments.into_iter()));
    command.args(groups.then_some("-Wl,--end-group"));
    if has_inputs {
        command.arg("-L").arg(&library).arg("-lhip_rt");
        command.args(["-Xlinker", "-rpath", "-Xlinker"]).arg(&library);
    }
    run(&mut command)
}

fn stage(dialect: Dialect, program: &OsString, arguments: &mut [OsString]) -> io::Result<i32> {
    if dialect == Dialect::Cuda && nvcc::preprocesses_cuda(arguments) {
        return run(Command::new(program).args(nvcc::FOR_CUDA).args(arguments));
    }
    let rewritten = tempfile::Builder::new().prefix("hipcc-").suffix(".ii").tempfile()?;
    let flag = arguments.iter().position(|argument| argument == "-fpreprocessed");
    let mut checks = Vec::new();
    if let Some(input) = flag.and_then(|at| arguments.get_mut(at + 1))
        && Path::new(program).ends_with("cc1plus")
    {
        // One character for each byte, so that a source in any encoding comes through unharmed.
        let text: String = fs::read(&*input)?.into_iter().map(char::from).collect();
        let (text, is_sanitized) = rewrite_hosted(&text);
        fs::write(&rewritten, text.chars().map(|byte| byte as u8).collect::<Vec<_>>())?;
        *input = rewritten.path().into();
        // Only this stage gets them, so that g++ links no library of its own for them.
        if is_sanitized {
            checks = [&["-O2", "-fno-lto", "-fsanitize=alignment"], SANITIZER_FLAGS].concat();
        }
    }
    run(Command::new(program).args(arguments).args(checks))
}

fn compiler(this: &Path, dialect: Dialect, mut arguments: Vec<OsString>) -> io::Result<i32> {
    let has = |arguments: &[OsString], option| arguments.iter().any(|given| given == option);
    match (&mut arguments[..], dialect) {
        ([first, program, rest @ ..], _) if first == STAGE => stage(dialect, program, rest),
        (all, Dialect::Hip) if has(all, "--genco") => compile_module(all),
        (all, Dialect::Hip) if has(all, archive::OPTION) => {
            archive::make_archive(arguments, |job| drive(this, dialect, job))
        }
        (_, Dialect::Hip) => drive(this, dialect, arguments),
        (all, Dialect::Cuda) if has(all, "--version") || has(all, "-V") => {
            writeln!(io::stdout(), "{}", nvcc::VERSION).map(|()| 0)
        }
        (_, Dialect::Cuda) => match nvcc::translate(arguments)? {
            nvcc::Job::Compile(arguments) => drive(this, dialect, arguments),
            nvcc::Job::Archive { output, objects } => {
                run(Command::new("ar").arg("rcs").arg(output).args(objects))
            }
        },
    }
}

/// All of both compilers, which are here so that neither need be a second copy of the library.
#[unsafe(no_mangle)]
extern "C" fn hipRtCompilerMain() -> i32 {
    let main = || {
        let this = env::current_exe();
        let dialect = this.as_deref().map_or(Dialect::Hip, Dialect::of);
        let outcome =
            this.and_then(|this| compiler(&this, dialect, env::args_os().skip(1).collect()));
        outcome.unwrap_or_else(|why| {
            let name = if dialect == Dialect::Cuda { "nvcc" } else { "hipcc" };
            _ = writeln!(io::stderr(), "{name}: {why}");
            1
        })
    };
    catch_unwind(main).unwrap_or(1)
}
