//! `hipcc --genco`, which makes a module instead of a program.

use std::{
    ffi::OsString,
    fs,
    io::{self, Write},
    path::Path,
};

use crate::{capi, compile::Source};

/// Compiles one source to a file for `hipModuleLoad`, as hiprtc would.
pub(super) fn compile_module(arguments: &[OsString]) -> io::Result<i32> {
    let (mut inputs, mut output, mut options) = (Vec::new(), None, Vec::new());
    let mut arguments = arguments.iter().map(|argument| argument.to_string_lossy().into_owned());
    while let Some(argument) = arguments.next() {
        match &*argument {
            "--genco" => {}

            "-o" => output = arguments.next(),
            "-D" | "-I" => options.push(argument + &arguments.next().unwrap_or_default()),
            _ if argument.starts_with('-') => options.push(argument),
            _ => inputs.push(argument),
        }
    }
    let ([input], Some(output)) = (&inputs[..], output) else {
        return Err(io::Error::other("--genco takes one source, and `-o FILE`"));
    };
    let about = |file: &str, why: io::Error| io::Error::other(format!("{file}: {why}"));
    let text = fs::read_to_string(input).map_err(|why| about(input, why))?;
    options.insert(0, format!("-I{}", Path::new(input).with_file_name(".").display()));
    let object =
        capi::compile(Source::new(input.clone(), text), options).map_err(io::Error::other)?;
    io::stderr().write_all(object.log().as_bytes())?;
    fs::write(&output, object.bytes()).map_err(|why| about(&output, why))?;
    Ok(0)
}
