//! Removes the stores, and the nodes, whose results nothing can see.

use rustc_hash::FxHashSet;

use crate::compile::program::{Program, Role, is_temporary};

/// A check of indices stays, since its fault is seen even if its result is not.
pub(in crate::compile) fn remove(program: &mut Program) {
    let mut read = FxHashSet::default();
    for step in program.steps.iter_mut().rev() {
        let is_needed = |base: u64| !is_temporary(base) || read.contains(&base);
        if step
            .loops
            .iter()
            .flat_map(|body| &body.stores)
            .any(|store| !is_needed(store.element.base))
        {
            let mut loops = std::mem::take(&mut step.loops);
            loops.retain_mut(|body| {
                body.stores.retain(|store| is_needed(store.element.base));
                body.prune();
                !body.values.is_empty()
            });
            step.rewrite(loops);
        } else if let (Role::Closed(_), Some(work)) = (step.role, &step.work)
            && !work.may_fault()
            && !step.uses().iter().any(|own| own.writes && is_needed(own.base))
        {
            step.work = None;
        }
        // A kernel with no loops may also read what it writes.
        let reads = step.uses().into_iter().filter(|own| !own.writes || step.loops.is_empty());
        read.extend(reads.map(|own| own.base));
    }
    program.tidy();
}
