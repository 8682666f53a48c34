//! `hipcc --emit-static-lib`, which makes an archive instead of a program.

use std::{ffi::OsString, fs, io, path::Path, process::Command};

use super::{options::NAMING_FILES, run};

/// The option that asks for an archive.
pub(super) const OPTION: &str = "--emit-static-lib";

const SOURCES: &[&str] = &["hip", "cu", "cpp", "cxx", "cc", "c"];

/// Gives each source to `compile`, and archives the results with the objects of the command line.
pub(super) fn make_archive(
    arguments: Vec<OsString>,
    compile: impl Fn(Vec<OsString>) -> io::Result<i32>,
) -> io::Result<i32> {
    let (mut sources, mut objects, mut options) = (Vec::new(), Vec::new(), Vec::new());
    let (mut arguments, mut output) = (arguments.into_iter(), None);
    while let Some(argument) = arguments.next() {
        let text = argument.to_string_lossy().into_owned();
        let extension = text.rsplit_once('.').filter(|_| !text.starts_with('-')).map(|end| end.1);
        match (&*text, extension) {
            (OPTION, _) => {}
            ("-o", _) => output = arguments.next(),
            (option, _) if NAMING_FILES.contains(&option) => {
                options.extend([argument].into_iter().chain(arguments.next()));
            }
            (_, Some("o")) => objects.push(argument),
            (_, Some(extension)) if SOURCES.contains(&extension) => sources.push(argument),
            _ => options.push(argument),
        }
    }
    let Some(output) = output.filter(|_| sources.len() + objects.len() > 0) else {
        return Err(io::Error::other(format!("{OPTION} takes sources or objects, and `-o FILE`")));
    };
    let folder = tempfile::tempdir()?;
    for (number, source) in sources.into_iter().enumerate() {
        let stem = Path::new(&source).file_stem().unwrap_or_default().display();
        let object = OsString::from(folder.path().join(format!("{stem}-{number}.o")));
        let job = ["-c".into(), source, "-o".into(), object.clone()];
        match compile([&options[..], &job].concat())? {
            0 => objects.push(object),
            status => return Ok(status),
        }
    }
    // `ar` would keep the members of an older archive.
    match fs::remove_file(&output) {
        Err(why) if why.kind() != io::ErrorKind::NotFound => Err(why),
        _ => run(Command::new("ar").arg("qcs").arg(output).args(objects)),
    }
}
