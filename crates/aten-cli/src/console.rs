//! Everything that the command prints goes through here, so that no text from a file can steer the
//! terminal, and a closed pipe is no error.

use std::error::Error;
use std::fmt::Display;
use std::io::{self, Write};

use anyhow::{Context, Result};

/// Prints lines on standard output. If their reader has gone, the command still does the rest of its
/// work and ends with its usual status.
pub(crate) fn say(text: impl Display) -> Result<()> {
    match writeln!(io::stdout(), "{}", lines(text)) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write to standard output"),
    }
}

pub(crate) fn warn(text: impl Display) {
    _ = writeln!(io::stderr(), "warning: {}", lines(text));
}

pub(crate) fn report(error: &anyhow::Error) {
    let causes = Vec::from_iter(error.chain().map(cause));
    _ = writeln!(io::stderr(), "error: {}", lines(causes.join(": ")));
}

/// An error without the parts that speak of this program's source: the function that it called, and
/// the line.
pub(crate) fn cause(error: &(dyn Error + 'static)) -> String {
    match error.downcast_ref::<aten::Error>() {
        Some(error) => error.message().to_string(),
        None => error.to_string(),
    }
}

/// A name from a file, on one line and with escapes for the characters that do not show.
pub(crate) fn printable(name: &str) -> String {
    let reorders = |c| matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let mut text = String::new();
    for c in name.chars() {
        if c.is_control() || reorders(c) {
            text.extend(c.escape_default());
        } else {
            text.push(c);
        }
    }
    text
}

fn lines(text: impl Display) -> String {
    Vec::from_iter(text.to_string().split('\n').map(printable)).join("\n")
}

/// The start of a text that may be of any length.
pub(crate) fn abridged(text: &str) -> String {
    match text.char_indices().nth(100) {
        Some((end, _)) => printable(&text[..end]) + "...",
        None => printable(text),
    }
}

/// The first few of some names, and how many more there are.
pub(crate) fn some_of(names: &[impl AsRef<str>]) -> String {
    let (shown, rest) = names.split_at(names.len().min(8));
    let shown = Vec::from_iter(shown.iter().map(|name| abridged(name.as_ref()))).join(", ");
    if rest.is_empty() { shown } else { format!("{shown} and {} more", rest.len()) }
}

/// A count with its noun, such as "1 tensor" or "12,000 elements".
pub(crate) fn counted(count: impl Display, noun: &str) -> String {
    let mut digits = count.to_string();
    let ending = if digits == "1" { "" } else { "s" };
    for at in (1..digits.len()).rev().skip(2).step_by(3) {
        digits.insert(at, ',');
    }
    format!("{digits} {noun}{ending}")
}

pub(crate) fn bytes(count: u128) -> String {
    let units = [("GiB", 30), ("MiB", 20), ("KiB", 10)];
    match units.into_iter().find(|(_, shift)| count >> shift > 0) {
        Some((unit, shift)) => format!("{:.1} {unit}", count as f64 / f64::from(1 << shift)),
        None => format!("{count} B"),
    }
}

/// Prints rows under a heading, in aligned columns. With no rows it prints nothing.
pub(crate) fn table<const N: usize>(
    heading: &str,
    rows: impl IntoIterator<Item = [String; N]>,
) -> Result<()> {
    let rows = Vec::from_iter(rows.into_iter().map(|row| row.map(|cell| printable(&cell))));
    if rows.is_empty() {
        return Ok(());
    }
    // One very long cell does not widen all the rows.
    let width = |column: usize| {
        rows.iter().map(|row| row[column].chars().count()).filter(|&len| len <= 100).max()
    };
    let widths: [usize; N] = std::array::from_fn(|column| width(column).unwrap_or(0));
    let mut text = format!("\n{heading}");
    for row in &rows {
        let cells = row.iter().zip(widths).map(|(cell, width)| format!("  {cell:width$}"));
        text.push('\n');
        text += String::from_iter(cells).trim_end();
    }
    say(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_easy_to_read() {
        let counts = [0, 1, 999, 1000, 123_456, 1_234_567].map(|count| counted(count, "op"));
        assert_eq!(
            counts,
            ["0 ops", "1 op", "999 ops", "1,000 ops", "123,456 ops", "1,234,567 ops"]
        );
        assert_eq!([1023, 1536, 5 << 40].map(bytes), ["1023 B", "1.5 KiB", "5120.0 GiB"]);
    }
}
