//! The fault of a launch whose kernel proves unusable. See Note [Compiling behind the launches].

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use crate::{backend::Command, fault::Witness};

pub(super) struct LateLaunch {
    command: Command,
    /// Where the kernel reports, if it does run.
    own: Option<Arc<dyn Witness>>,
    is_judged: AtomicBool,
}

impl LateLaunch {
    #[cold]
    pub(super) fn witness(command: &Command, own: Option<&Arc<dyn Witness>>) -> Arc<dyn Witness> {
        Arc::new(Self { command: command.clone(), own: own.cloned(), is_judged: false.into() })
    }
}

impl Witness for LateLaunch {
    fn address(&self) -> u64 {
        self.own.as_ref().map_or(0, |own| own.address())
    }

    fn take(&self) -> Option<String> {
        if !self.command.is_waiting()
            && !self.is_judged.swap(true, Relaxed)
            && let Err(why) = self.command.compiled()
        {
            return Some(why.message().into());
        }
        self.own.as_ref()?.take()
    }
}
