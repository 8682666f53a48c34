//! hipcc's command line, in the terms of g++.

use std::ffi::OsString;

/// What g++ always gets.
pub(super) const FLAGS: &[&str] = &[
    "-no-integrated-cpp",
    "-pthread",
    // As with AMD's hipcc, code is optimised unless a later option says otherwise.
    "-O2",
    "-D__HIP_RT_HIPCC__",
    // GPU compilers bear with what these allow, and know `#pragma unroll`.
    "-fno-strict-aliasing",
    "-fwrapv",
    "-Wno-unknown-pragmas",
];

/// The starts of options about code for GPUs, of which there is none.
const IGNORED: &[&str] = &[
    "--offload-arch=",
    "--amdgpu-target=",
    "--rocm-path=",
    "--hip-path=",
    "--hip-link",
    "-fgpu-rdc",
    "-fno-gpu-rdc",
    "-munsafe-fp-atomics",
    "-lamdhip64",
    "-lhiprtc",
    "--rtlib=",
    "-unwindlib=",
    "--cuda-host-only",
];

/// Options whose next argument looks like a source and is not one.
pub(super) const NAMING_FILES: &[&str] = &["-o", "-include", "-imacros", "-MF", "-MT", "-MQ"];

/// Turns hipcc's arguments into those of g++.
pub(super) fn translate(mut arguments: impl Iterator<Item = OsString>) -> Vec<OsString> {
    let (mut translated, mut language) = (Vec::new(), String::from("none"));
    while let Some(argument) = arguments.next() {
        let text = argument.to_string_lossy().into_owned();
        let extension = text.rsplit_once('.').filter(|_| !text.starts_with('-')).map(|end| end.1);
        if let Some(named) = text.strip_prefix("-x") {
            let named = if named.is_empty() { arguments.next() } else { Some(named.into()) };
            language = match &*named.unwrap_or_default().to_string_lossy() {
                "hip" | "cu" => "c++".into(),
                other => other.into(),
            };
            translated.extend(["-x".into(), (&language).into()]);
        } else if NAMING_FILES.contains(&&*text) {
            translated.push(argument);
            translated.extend(arguments.next());
        } else if let (Some(kind @ ("hip" | "cu" | "c")), "none") = (extension, &*language) {
            let kind = if kind == "c" { "-xc" } else { "-xc++" };
            translated.extend([kind.into(), argument, "-xnone".into()]);
        } else if text.starts_with("-std=") && (text.ends_with("++11") || text.ends_with("++14")) {
            // The kernel language needs it.
            translated.push(format!("{}17", &text[..text.len() - 2]).into());
        } else if !IGNORED.iter().any(|start| text.starts_with(start)) {
            translated.push(argument);
        }
    }
    translated
}
