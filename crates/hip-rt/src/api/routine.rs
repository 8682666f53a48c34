//! The routines of the vendors' maths libraries, for aten.

use std::{
    fmt,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use super::{Device, Stream};
use crate::{
    backend::{NativePlan, RoutineCall, routine::Routine},
    base::Label,
    error::{Result, ensure},
    memory::{Access, Span},
};

/// A routine that a device's library is ready to run.
#[derive(Clone)]
pub struct Plan {
    native: Arc<dyn NativePlan>,
    device: usize,
    waits: bool,
}

static RUNS: AtomicU64 = AtomicU64::new(0);

impl Plan {
    /// How many runs of any plan the process has queued or captured. It lets a test tell that a library was used.
    pub fn runs() -> u64 {
        RUNS.load(Ordering::Relaxed)
    }

    /// The scratch memory that each run needs.
    pub fn workspace_bytes(&self) -> usize {
        self.native.workspace_bytes()
    }
}

impl fmt::Debug for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Plan(on device {})", self.device)
    }
}

impl Device {
    /// Plans a routine, or finds the plan again. It runs nothing, so it does not disturb a capture.
    ///
    /// # Errors
    ///
    /// `NotSupported` if there is no library for it, or the library refuses it.
    #[doc(hidden)]
    pub fn plan(&self, routine: &Routine) -> Result<Plan> {
        let (device, waits) = (self.index(), matches!(routine, Routine::Dense(_)));
        Ok(Plan { native: self.runtime().raw().plan(device, routine)?, device, waits })
    }
}

impl Stream {
    /// Queues or captures a plan.
    ///
    /// # Errors
    ///
    /// `NotSupported` if the library refuses after all. The operands that it writes then hold any values.
    ///
    /// # Safety
    ///
    /// The operands are those that the routine lists, with its sizes, and those that it writes are
    /// declared so and overlap no other. No other thread uses those of a routine that waits.
    #[doc(hidden)]
    pub unsafe fn run_routine(
        &self,
        plan: &Plan,
        operands: &[Access<'_>],
        workspace: Option<Span<'_>>,
        label: Label,
    ) -> Result<()> {
        let (name, device) = (label.name(), self.device().index());
        ensure!(plan.device == device, InvalidDevice, "{name}: the plan is for another device");
        let has_room = workspace.map_or(0, Span::len) >= plan.workspace_bytes();
        ensure!(has_room, InvalidValue, "{name}: the workspace is too small");
        let call = RoutineCall {
            plan: plan.native.clone(),
            operands: operands.iter().map(|operand| operand.span.address()).collect(),
            workspace: workspace.map_or(0, Span::address),
        };
        let accesses = Vec::from_iter(operands.iter().copied().chain(workspace.map(Access::write)));
        // SAFETY: the caller's promise.
        unsafe {
            self.core().run_routine((self.handle(), device), call, plan.waits, &accesses, label)?;
        }
        RUNS.fetch_add(1, Ordering::Relaxed);
        Ok(())
    }
}
