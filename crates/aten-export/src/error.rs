//! Errors, whose messages often quote a file's text.

use std::fmt::Display;
use std::path::Path;

use aten::{Error, ErrorKind, Result};

/// Returns an error of a kind, with a formatted message.
macro_rules! bail {
    ($kind:ident, $($message:tt)+) => {
        return Err($crate::error::error(aten::ErrorKind::$kind, format_args!($($message)+)))
    };
}

pub(crate) use bail;

#[cold]
pub(crate) fn error(kind: ErrorKind, message: impl Display) -> Error {
    Error::new(kind, printable(&message.to_string()))
}

/// The error for a file that contradicts its format or itself.
#[cold]
pub(crate) fn damaged(cause: impl Display) -> Error {
    let advice = "download or export it again";
    error(ErrorKind::Format, format_args!("it is damaged: {cause}; {advice}"))
}

/// The text with what would act on a terminal spelt out.
pub(crate) fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for letter in text.chars() {
        match letter {
            '\n' => shown.push(letter),
            '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {
                shown.extend(letter.escape_default());
            }
            _ if letter.is_control() => shown.extend(letter.escape_default()),
            _ => shown.push(letter),
        }
    }
    shown
}

/// The first few of many names, for a message.
pub(crate) fn listed<T: Display>(names: impl IntoIterator<Item = T>) -> String {
    let mut names = names.into_iter();
    let shown = Vec::from_iter(names.by_ref().take(20).map(|name| format!("`{name}`"))).join(", ");
    match names.count() {
        0 if shown.is_empty() => "none".into(),
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

/// Runs the body of the public function `name`, whose errors get its name and its caller's line.
#[track_caller]
pub(crate) fn during<T>(name: &'static str, body: impl FnOnce() -> Result<T>) -> Result<T> {
    match body() {
        Ok(value) => Ok(value),
        Err(error) => Err(error.during(name)),
    }
}

/// Like [`during`], for a function whose errors also name a file.
#[track_caller]
pub(crate) fn in_file<T>(
    name: &'static str,
    path: &Path,
    body: impl FnOnce() -> Result<T>,
) -> Result<T> {
    let named =
        |cause: Error| error(cause.kind(), format_args!("{}: {}", path.display(), cause.message()));
    during(name, || body().map_err(named))
}
