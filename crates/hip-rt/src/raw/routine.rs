//! Planning and running the routines of the vendors' maths libraries.

use std::{mem, sync::Arc};

use rustc_hash::FxHashMap;

use super::Core;
use crate::{
    backend::{Command, NativePlan, RoutineCall, routine::Routine},
    base::{Label, StreamHandle},
    error::{Result, ensure, error},
    memory::Access,
};

/// How many plans and refusals a device remembers. A graph keeps its own plans.
const KEPT: usize = 4096;

pub(super) type Plans = FxHashMap<Routine, Result<Arc<dyn NativePlan>>>;

impl Core {
    /// Any failure is `NotSupported`, since the caller has another way.
    pub(crate) fn plan(&self, device: usize, routine: &Routine) -> Result<Arc<dyn NativePlan>> {
        self.process.check()?;
        if let Some(known) = self.plans.lock().get(&device).and_then(|plans| plans.get(routine)) {
            return known.clone();
        }
        let plan = self.backend.plan(device, routine);
        let plan = plan.map_err(|why| error!(NotSupported, "{}", why.message()));
        let mut all = self.plans.lock();
        let plans = all.entry(device).or_default();
        let old = (plans.len() == KEPT).then(|| mem::take(plans));
        let plan = plans.entry(*routine).or_insert(plan).clone();
        drop(all);
        if let Some(old) = old {
            self.lock()?.retire_on(device, old);
        }
        plan
    }

    /// # Safety
    ///
    /// As for [`Stream::run_routine`](crate::Stream::run_routine).
    pub(crate) unsafe fn run_routine(
        &self,
        (stream, device): (StreamHandle, usize),
        call: RoutineCall,
        waits: bool,
        accesses: &[Access<'_>],
        label: Label,
    ) -> Result<()> {
        accesses.iter().try_for_each(|access| access.check_device(device, label))?;
        let is_captured = self.is_capturing(stream)?;
        // SAFETY: the caller's promise.
        unsafe {
            if waits {
                ensure!(!is_captured, NotSupported, "a routine that waits cannot be captured");
                // It must not hold the core's lock meanwhile.
                return self
                    .run_foreign(stream, accesses, None, label, |on| call.plan.queue(on, &call))?;
            }
            if is_captured {
                // At instantiation a refusal would be too late for the caller to take another way.
                let mut trial = call.clone();
                let _memory = self.stand_in(device, accesses, trial.addresses_mut())?;
                call.plan.rehearse(&trial)?;
            }
            self.enqueue(stream, &Command::Routine(call), Some(device), accesses, None, label)
        }
    }
}
