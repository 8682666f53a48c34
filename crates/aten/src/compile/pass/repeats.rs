//! Removes a node that computes a temporary again from the same inputs.

use hip_rt::{Memory, Result};
use rustc_hash::FxHashMap;

use super::users::Users;
use crate::compile::program::{Program, Role, is_temporary};

/// A result of more bytes is not kept for a repeat that comes this many steps after its last use. Activation
/// checkpointing repeats work just to save that memory.
const LARGE: usize = 1 << 20;
const NEAR: usize = 8;

pub(in crate::compile) fn remove(program: &mut Program) -> Result<()> {
    let users = Users::of(program);
    let Program { steps, regions, .. } = program;
    let last_use = |base: u64| users.since(base, 0).next_back().unwrap_or(0);
    let (mut homes, mut known) =
        (FxHashMap::default(), FxHashMap::<_, (Vec<Memory>, usize)>::default());
    let mut last_barrier = None;
    for (at, step) in steps.iter_mut().enumerate() {
        step.relocate(&homes);
        last_barrier = if step.is_barrier() { Some(at) } else { last_barrier };
        let (Role::Loops | Role::Closed(_), Some(work)) = (step.role, &step.work) else { continue };
        let spans = |writes| work.spans().filter(move |own| own.1 == writes && !own.0.is_empty());
        let results = Vec::from_iter(spans(true).map(|(span, _)| span.memory().clone()));
        let is_own = |result: &Memory| {
            is_temporary(result.address()) && users.writers(result.address()).len() <= 1
        };
        if !results.iter().all(is_own) {
            continue;
        }
        let numbered = |word: u64| {
            let offsets = results
                .iter()
                .map(|result| (word.wrapping_sub(result.address()), result.len() as u64));
            let found = (0..).zip(offsets).find(|(_, (offset, len))| offset <= len);
            found.map_or(word, |(number, (offset, _))| !(number << 48 | offset))
        };
        let Some(fingerprint) = work.fingerprint(&numbered)? else { continue };
        let version = |address| users.writers(regions.of(address)).range(..at).next_back().copied();
        let versions = Vec::from_iter(spans(false).map(|(span, _)| version(span.address())));
        let key =
            (fingerprint, versions, last_barrier, Vec::from_iter(results.iter().map(Memory::len)));
        let until = results.iter().map(|result| last_use(result.address())).max().unwrap_or(at);
        match known.get_mut(&key) {
            Some((first, end))
                if *end + NEAR >= at || first.iter().all(|result| result.len() <= LARGE) =>
            {
                homes.extend(results.iter().map(Memory::address).zip(first.iter().cloned()));
                *end = until.max(*end);
                step.rewrite(Vec::new());
            }
            _ => _ = known.insert(key, (results, until)),
        }
    }
    program.tidy();
    Ok(())
}
