//! Reading the header of one array.

use std::io::Read;

use npyz::NpyHeader;

use crate::io::file::FileOp;
use crate::io::signature::Signature;
use crate::{ErrorKind, Result};

const MAGIC_LEN: u64 = 6;

/// NumPy's own limit on the length of a header.
const MAX_HEADER: usize = 10_000;

/// Returns the header, and the bytes that it took.
pub(super) fn read(job: FileOp<'_>, source: &mut dyn Read) -> Result<(NpyHeader, u64)> {
    let failed = |error| job.io_error(error);
    let mut bytes = Vec::new();
    source.take(MAGIC_LEN).read_to_end(&mut bytes).map_err(failed)?;
    if Signature::of(&bytes) != Signature::Npy {
        source.take(Signature::LEN).read_to_end(&mut bytes).map_err(failed)?;
        return Err(job.damaged(format_args!("not a .npy file: it is {}", Signature::of(&bytes))));
    }
    let mut take = |len: usize| {
        let mut part = vec![0; len];
        source.read_exact(&mut part).map(|()| part).map_err(failed)
    };
    let version = take(2)?;
    let field = take(if version[0] == 1 { 2 } else { 4 })?;
    let len = field.iter().rev().fold(0, |len, &byte| len << 8 | usize::from(byte));
    if len > MAX_HEADER {
        return Err(job.damaged(format_args!("a header of {len} bytes is more than {MAX_HEADER}")));
    }
    let mut text = take(len)?;
    // Python 2 wrote a long integer as `2L`.
    for at in 1..len {
        if text[at] == b'L' && text[at - 1].is_ascii_digit() {
            text[at] = b' ';
        }
    }
    screen(job, &String::from_utf8_lossy(&text))?;
    bytes.extend([version, field, text].concat());
    match NpyHeader::from_reader(bytes.as_slice()) {
        Ok(header) => Ok((header, bytes.len() as u64)),
        Err(error) => Err(job.damaged(format_args!("invalid header: {error}"))),
    }
}

/// Refuses what npyz cannot safely be given: its parser takes exponential time over nested
/// brackets, and it multiplies sizes with no check. The header of a plain array is one dict whose
/// only sequence is the shape.
fn screen(job: FileOp<'_>, text: &str) -> Result<()> {
    if text.matches(['{', '[', '(']).count() > 2 {
        return Err(job.error(ErrorKind::Unsupported, "arrays of records are not supported"));
    }
    let shape = text.split(['(', '[']).nth(1).and_then(|rest| rest.split([')', ']']).next());
    let sizes = shape.unwrap_or_default().split(',').map(str::trim).filter(|size| !size.is_empty());
    match sizes.map(str::parse).collect::<Result<Vec<usize>, _>>() {
        Ok(sizes) => job.sizes("the array", &sizes).map(drop),
        Err(error) => Err(job.damaged(format_args!("invalid size in the header: {error}"))),
    }
}
