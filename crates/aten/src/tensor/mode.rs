//! The settings of one thread that change what an op does.

use std::cell::Cell;

use crate::ScalarType;

#[derive(Clone, Copy)]
pub(crate) struct Mode {
    /// Whether ops record history, unless `inference` forbids it.
    pub(crate) grad: bool,
    pub(crate) inference: bool,
    pub(crate) anomaly: bool,
    /// Whether the thread is inside a checkpoint. See Note [Checkpoints].
    pub(crate) checkpointing: bool,
    /// The dtype that products are computed in on the CPU, and on a GPU.
    pub(crate) autocast: [Option<ScalarType>; 2],
}

thread_local! {
    static MODE: Cell<Mode> = const {
        Cell::new(Mode {
            grad: true,
            inference: false,
            anomaly: false,
            checkpointing: false,
            autocast: [None; 2],
        })
    };
}

impl Mode {
    #[inline]
    pub(crate) fn get() -> Self {
        MODE.get()
    }

    #[inline]
    pub(crate) fn records(self) -> bool {
        self.grad && !self.inference
    }

    /// Runs `work` in this mode, and then restores the one before, after a panic too.
    #[inline]
    pub(crate) fn scope<T>(self, work: impl FnOnce() -> T) -> T {
        struct Restore(Mode);

        impl Drop for Restore {
            #[inline]
            fn drop(&mut self) {
                MODE.set(self.0);
            }
        }

        let _restore = Restore(MODE.replace(self));
        work()
    }
}

/// Runs `work` without recording history on this thread. Its results need no gradient, and it may
/// change leaves in place, as an optimiser does.
///
/// ```
/// let w = aten::ones([2], aten::Device::CPU)?.with_requires_grad(true)?;
/// assert!(w.mul_(2).is_err());
/// aten::no_grad(|| w.mul_(2))?;
/// # Ok::<(), aten::Error>(())
/// ```
#[doc(alias = "NoGradGuard")]
pub fn no_grad<T>(work: impl FnOnce() -> T) -> T {
    Mode { grad: false, ..Mode::get() }.scope(work)
}

/// Runs `work` with history recorded, even inside [`no_grad`].
pub fn enable_grad<T>(work: impl FnOnce() -> T) -> T {
    Mode { grad: true, ..Mode::get() }.scope(work)
}

/// Like [`no_grad`], and [`enable_grad`] has no effect inside it. Unlike in PyTorch, its results are
/// ordinary tensors, which training may use later.
#[doc(alias = "InferenceMode")]
pub fn inference_mode<T>(work: impl FnOnce() -> T) -> T {
    Mode { inference: true, ..Mode::get() }.scope(work)
}

/// Turns the recording of history on or off for this thread. Inside a scope such as [`no_grad`], the
/// setting ends with the scope.
pub fn set_grad_enabled(enabled: bool) {
    MODE.set(Mode { grad: enabled, ..Mode::get() });
}

/// Whether this thread's ops record history.
#[inline]
pub fn is_grad_enabled() -> bool {
    Mode::get().records()
}

/// Runs `work` with every gradient of its backward passes checked for NaN. The error for one names
/// the op and the line of the forward pass that it comes from.
///
/// Each check waits for the GPU, so this is for debugging, and is an error inside a capture.
#[doc(alias = "set_detect_anomaly")]
pub fn detect_anomaly<T>(work: impl FnOnce() -> T) -> T {
    Mode { anomaly: true, ..Mode::get() }.scope(work)
}
