//! Checking mode: before each call, the ranks compare what they are about to do.
//!
//! Each rank sends each of its partners in the call a note of what it gives that one and takes from it. The notes
//! have one length and go from rank to rank, so they meet whichever calls the two are making.

use std::hash::{DefaultHasher, Hash, Hasher};

use aten::{Result, ScalarType, Tensor};

use super::ProcessGroup;
use crate::base::{Site, ensure};
use crate::engine::{Ends, Part, Pattern};

/// The bytes of a note: two hashes, and then as much of a description as fits.
const NOTE: usize = 1024;
const HASH: usize = size_of::<u64>();

/// What a call does with one partner. A collective gives and takes its whole signature.
pub(super) struct Terms {
    pub(super) peer: usize,
    pub(super) gives: String,
    pub(super) takes: String,
}

impl Terms {
    fn note(&self, Site { name, location }: Site) -> Vec<u8> {
        let what = match (&*self.gives, &*self.takes) {
            (gives, "") => format!("sending {gives}"),
            ("", takes) => format!("receiving {takes}"),
            (gives, takes) if gives == takes => gives.into(),
            (gives, takes) => format!("sending {gives}, receiving {takes}"),
        };
        let hashes = [&self.gives, &self.takes].map(|text| {
            let mut hasher = DefaultHasher::new();
            text.hash(&mut hasher);
            hasher.finish().to_le_bytes()
        });
        let mut note =
            [hashes.as_flattened(), format!("`{name}` ({what}) at {location}").as_bytes()].concat();
        note.resize(NOTE, 0);
        note
    }
}

fn description(note: &[u8]) -> String {
    String::from_utf8_lossy(&note[2 * HASH..]).trim_end_matches('\0').to_owned()
}

impl ProcessGroup {
    /// In checking mode, waits for the partners, and fails unless their calls fit this one.
    pub(super) fn compare(&self, site: Site, terms: impl FnOnce() -> Vec<Terms>) -> Result<()> {
        if !self.0.is_checking {
            return Ok(());
        }
        let terms = Vec::from_iter(terms().into_iter().filter(|terms| terms.peer != self.rank()));
        let ours = Vec::from_iter(terms.iter().flat_map(|terms| terms.note(site)));
        let sizes = [ours.len() as i64];
        let (sent, received) =
            (Tensor::from_slice(&ours, sizes)?, aten::empty(sizes, ScalarType::Byte)?);
        let part = |(at, terms): (usize, &Terms)| Part {
            peer: terms.peer,
            bytes: at * NOTE..(at + 1) * NOTE,
        };
        let parts = Vec::from_iter(terms.iter().enumerate().map(part));
        let pattern = Pattern::Exchange { sends: parts.clone(), receives: parts };
        self.carry(site, pattern, Ends { input: Some(&sent), output: Some(&received) })?;

        let theirs = received.to_vec::<u8>()?;
        for (terms, (ours, theirs)) in terms.iter().zip(ours.chunks(NOTE).zip(theirs.chunks(NOTE)))
        {
            ensure!(
                ours[..HASH] == theirs[HASH..2 * HASH] && ours[HASH..2 * HASH] == theirs[..HASH],
                Distributed,
                "the ranks' calls differ: rank {} called {}, and rank {} called {}",
                self.rank(),
                description(ours),
                terms.peer,
                description(theirs)
            );
        }
        Ok(())
    }
}
