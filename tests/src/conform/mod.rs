//! Replays answers that were recorded from PyTorch and from NVIDIA's driver.

pub mod capture;
mod compare;
pub mod opinfo;
pub mod ops;
pub mod random;
mod recorded;
mod replay;

use std::fmt;

use anyhow::{Context, Result, bail};
use aten::DeviceType;

/// Replays a recording of any kind, which its first line tells.
pub fn run(text: &str, device: Option<DeviceType>) -> Result<Tally> {
    let text = text.trim_start_matches('\u{feff}').trim_start();
    let first = text.lines().next().context("the recording is empty")?;
    let first: serde_json::Value = serde_json::from_str(first).context("line 1 is not JSON")?;
    match ["calls", "recording", "device"].map(|key| first.get(key).is_some()) {
        [true, ..] => capture::run(text, device),
        [_, true, _] if first["recording"] == "opinfo" => opinfo::run(text, device),
        [_, true, _] => ops::run(text, device),
        [.., true] => random::run(text, device),
        _ => bail!("this is not a recording of capture scripts, ops or random numbers"),
    }
}

/// How the cases of one recording came out.
#[derive(Debug, Default)]
pub struct Tally {
    /// The number that match bit for bit.
    pub exact: usize,
    /// Those that are within the recording's tolerance.
    pub close: Vec<String>,
    /// The rest, each with what differs.
    pub wrong: Vec<String>,
    /// In a recording of `op_db`: each entry that needs what we do not offer, with what that is.
    pub missing: Vec<(String, String)>,
    /// In a recording of `op_db`: how many entries pass, and how many there are.
    pub entries: Option<(usize, usize)>,
}

impl Tally {
    /// Counts an exact case.
    pub fn exact(&mut self) {
        self.exact += 1;
    }

    /// Counts a close case.
    pub fn close(&mut self, what: impl fmt::Display) {
        self.close.push(what.to_string());
    }

    /// Counts a wrong case.
    pub fn wrong(&mut self, what: impl fmt::Display) {
        self.wrong.push(what.to_string());
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (entry, lacks) in &self.missing {
            writeln!(f, "missing: {entry}: {lacks}")?;
        }
        if let Some((passed, all)) = self.entries {
            writeln!(f, "{passed} of {all} entries pass")?;
        }
        write!(f, "{} exact, {} close, {} wrong", self.exact, self.close.len(), self.wrong.len())
    }
}
