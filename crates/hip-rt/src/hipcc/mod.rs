//! `hipcc`: g++, with HIP's syntax rewritten between preprocessing and compiling.
//!
//! g++ reads the command line and does the work, so every option of its own works as ever. It is
//! told to preprocess in a stage of its own and to start each stage through this program, which
//! thereby gets to change what the compiler reads.

mod genco;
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
use crate::compile::rewrite_hosted;

/// The first argument when g++ starts a stage.
const STAGE: &str = "--hip-rt-stage";

fn run(command: &mut Command) -> io::Result<i32> {
    let status = command.status().map_err(|why| {
        io::Error::other(format!("cannot run {}: {why}", command.get_program().display()))
    })?;
    Ok(status.code().unwrap_or(1))
}

fn drive(arguments: Vec<OsString>) -> io::Result<i32> {
    let this = env::current_exe()?;
    let prefix = this.ancestors().nth(2).unwrap_or(Path::new("/"));
    let (library, mut wrapper) = (prefix.join("lib"), this.clone().into_os_string());
    wrapper.push(format!(",{STAGE}"));
    // With a library to link, g++ would take a question such as `-v` for an order to build.
    let has_inputs =
        arguments.iter().any(|argument| !argument.as_encoded_bytes().starts_with(b"-"));
    let mut command = Command::new("g++");
    command.args(FLAGS).arg("-wrapper").arg(wrapper).arg("-isystem").arg(prefix.join("include"));
    command.args(translate(arguments.into_iter()));
    if has_inputs {
        command.arg("-L").arg(&library).arg("-lhip_rt");
        command.args(["-Xlinker", "-rpath", "-Xlinker"]).arg(&library);
    }
    run(&mut command)
}

fn stage(program: &OsString, arguments: &mut [OsString]) -> io::Result<i32> {
    let rewritten = tempfile::Builder::new().prefix("hipcc-").suffix(".ii").tempfile()?;
    let flag = arguments.iter().position(|argument| argument == "-fpreprocessed");
    if let Some(input) = flag.and_then(|at| arguments.get_mut(at + 1))
        && Path::new(program).ends_with("cc1plus")
    {
        // One character for each byte, so that a source in any encoding comes through unharmed.
        let text: String = fs::read(&*input)?.into_iter().map(char::from).collect();
        let bytes: Vec<u8> = rewrite_hosted(&text).chars().map(|byte| byte as u8).collect();
        fs::write(&rewritten, bytes)?;
        *input = rewritten.path().into();
    }
    run(Command::new(program).args(arguments))
}

/// All of `hipcc`, which is here so that it need not be a second copy of the library.
#[unsafe(no_mangle)]
extern "C" fn hipRtCompilerMain() -> i32 {
    let main = || {
        let mut arguments: Vec<_> = env::args_os().skip(1).collect();
        let outcome = match &mut arguments[..] {
            [first, program, rest @ ..] if first == STAGE => stage(program, rest),
            all if all.iter().any(|argument| argument == "--genco") => compile_module(all),
            _ => drive(arguments),
        };
        outcome.unwrap_or_else(|why| {
            _ = writeln!(io::stderr(), "hipcc: {why}");
            1
        })
    };
    catch_unwind(main).unwrap_or(1)
}
