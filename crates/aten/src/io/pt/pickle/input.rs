//! The operands that follow opcodes.

use std::io::{self, BufRead, Read, Take};
use std::str::FromStr;

use super::{BYTES_PER_STEP, Graph, Node};
use crate::io::file::invalid;

/// The rest of the file or member that a pickle is in.
pub(super) struct Input<'a, 'r>(pub(super) &'a mut Take<&'r mut dyn BufRead>);

impl Input<'_, '_> {
    pub(super) fn array<const N: usize>(&mut self) -> io::Result<[u8; N]> {
        let mut bytes = [0; N];
        self.0.read_exact(&mut bytes).map_err(|error| match error.kind() {
            io::ErrorKind::UnexpectedEof => cut_short(),
            _ => error,
        })?;
        Ok(bytes)
    }

    /// A little-endian number of `N` bytes.
    pub(super) fn unsigned<const N: usize>(&mut self) -> io::Result<u64> {
        Ok(self.array::<N>()?.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte)))
    }

    /// Bytes that follow their count, which takes `N` bytes.
    pub(super) fn counted<const N: usize>(&mut self, graph: &Graph) -> io::Result<Vec<u8>> {
        let len = self.unsigned::<N>()?;
        if len > self.0.limit() {
            return Err(cut_short());
        }
        graph.spend(len as usize / BYTES_PER_STEP)?;
        let mut bytes = vec![0; len as usize];
        self.0.read_exact(&mut bytes)?;
        Ok(bytes)
    }

    /// The bytes up to the next line feed.
    pub(super) fn line(&mut self, graph: &Graph) -> io::Result<Vec<u8>> {
        let mut line = Vec::new();
        loop {
            let len = self.0.by_ref().take(1 << 16).read_until(b'\n', &mut line)?;
            graph.spend(len / BYTES_PER_STEP)?;
            if line.pop_if(|last| *last == b'\n').is_some() {
                return Ok(line);
            }
            if len == 0 {
                return Err(cut_short());
            }
        }
    }

    /// A line that holds a name or a number.
    pub(super) fn word(&mut self, graph: &Graph) -> io::Result<String> {
        Ok(String::from_utf8_lossy(&self.line(graph)?).trim_end_matches('\r').to_owned())
    }

    pub(super) fn parsed<T: FromStr>(&mut self, graph: &Graph) -> io::Result<T> {
        self.word(graph)?.parse().map_err(|_| invalid("the pickle has an invalid number"))
    }
}

fn cut_short() -> io::Error {
    io::Error::new(io::ErrorKind::UnexpectedEof, "the pickle stops before its end")
}

/// A lone surrogate, as Python keeps in a file name that is not UTF-8, becomes U+FFFD.
pub(super) fn text(bytes: Vec<u8>) -> Node {
    let lossy =
        |error: std::string::FromUtf8Error| String::from_utf8_lossy(error.as_bytes()).into();
    Node::Str(String::from_utf8(bytes).map_or_else(lossy, Into::into))
}

/// Python 2's `str`, which served for both text and bytes.
pub(super) fn text_or_bytes(bytes: Vec<u8>) -> Node {
    match String::from_utf8(bytes) {
        Ok(text) => Node::Str(text.into()),
        Err(error) => Node::Bytes(error.into_bytes().into()),
    }
}

/// Text in Latin-1, with `\uXXXX` and `\UXXXXXXXX` for the other characters.
pub(super) fn escaped_text(mut rest: &[u8]) -> io::Result<Node> {
    let mut text = String::new();
    loop {
        let digits = match rest {
            [] => return Ok(Node::Str(text.into())),
            [b'\\', b'u', ..] => 4,
            [b'\\', b'U', ..] => 8,
            [byte, tail @ ..] => {
                text.push(char::from(*byte));
                rest = tail;
                continue;
            }
        };
        let hex = rest.get(2..2 + digits).and_then(|hex| str::from_utf8(hex).ok());
        let code = hex.and_then(|hex| u32::from_str_radix(hex, 16).ok());
        let code = code.ok_or_else(|| invalid("the pickle has an invalid escape"))?;
        text.push(char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER));
        rest = &rest[2 + digits..];
    }
}

/// An integer in little-endian two's complement.
pub(super) fn integer(mut bytes: Vec<u8>) -> Node {
    // A last byte that only repeats the sign adds nothing.
    while let [.., 0..0x80, 0] | [.., 0x80..=0xff, 0xff] = bytes[..] {
        bytes.pop();
    }
    if bytes.len() > size_of::<i64>() {
        return Node::BigInt(bytes.into());
    }
    let sign = bytes.last().map_or(0, |&last| i64::from(last as i8 >> 7));
    Node::Int(bytes.iter().rev().fold(sign, |value, &byte| value << 8 | i64::from(byte)))
}

/// An integer in decimal, as protocols 0 and 1 write those of more than 32 bits, and bools.
pub(super) fn decimal(word: &str, graph: &Graph) -> io::Result<Node> {
    if let "00" | "01" = word {
        return Ok(Node::Bool(word == "01"));
    }
    let word = word.strip_suffix('L').unwrap_or(word);
    let (sign, digits) = word.strip_prefix('-').map_or((1, word), |digits| (-1, digits));
    if digits.is_empty() || !digits.bytes().all(|digit| digit.is_ascii_digit()) {
        return Err(invalid("the pickle has an invalid number"));
    }
    graph.spend(digits.len().saturating_pow(2) / BYTES_PER_STEP)?;
    // A byte holds more than two digits, and one more holds the sign.
    let mut bytes = vec![0; digits.len() / 2 + 2];
    for digit in digits.bytes() {
        let mut carry = sign * i32::from(digit - b'0');
        for byte in &mut bytes {
            carry += 10 * i32::from(*byte);
            (*byte, carry) = (carry as u8, carry >> 8);
        }
    }
    Ok(integer(bytes))
}
