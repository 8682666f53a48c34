//! Checking a condition on the device that holds it.

use crate::array::Array;
use crate::base::op::{Op, ensure};
use crate::tensor::{Derivatives, Primitive};
use crate::{Result, ScalarType, Tensor};

impl Tensor {
    /// Requires that this tensor's one element is not zero, with no wait for a GPU, so it can be
    /// captured. The result is a `Bool` tensor of rank 0 that is true.
    ///
    /// On the CPU a zero is an error at once. On a GPU it is a [fault](crate::ErrorKind::Fault) with the
    /// first 200 bytes of `message`, which the next wait reports, as does any read of something
    /// that was computed from the result.
    #[track_caller]
    #[doc(alias = "_assert_async")]
    pub fn assert_async(&self, message: &str) -> Result<Tensor> {
        Op::new("assert_async").call(Assert(message), self)
    }
}

struct Assert<'m>(&'m str);

impl Primitive for Assert<'_> {
    type Inputs<'a> = &'a Array;
    type Output = Array;

    fn run(&self, op: Op, condition: Self::Inputs<'_>) -> Result<Array> {
        let sizes = condition.sizes();
        ensure!(op, condition.numel() == 1, Shape, "expected one element, got sizes {sizes:?}");
        let holds = op.cast(condition, ScalarType::Bool)?;
        let out = op.empty(&[], ScalarType::Bool, holds.device())?;
        if holds.is_cpu() {
            ensure!(op, op.item(&holds)?.cast::<bool>(), InvalidArgument, "{}", self.0);
            op.fill(&out, true.into())?;
        } else {
            on_gpu!(op, launch(op, &out, &holds, self.0))?;
        }
        Ok(out)
    }

    fn derive(&self, d: &mut Derivatives<'_>) {
        d.constant();
    }
}

#[cfg(feature = "cuda")]
const MESSAGE_BYTES: usize = 200;

#[cfg(feature = "cuda")]
pub(super) static ASSERT: crate::gpu::Kernels =
    crate::gpu::Kernels::new("assert.hip", include_str!("assert.hip"), &["check"])
        .with_constants(crate::gpu::constants![MESSAGE_BYTES]);

#[cfg(feature = "cuda")]
fn launch(op: Op, out: &Array, holds: &Array, message: &str) -> Result<()> {
    let mut text = [0; MESSAGE_BYTES];
    let length = (0..=MESSAGE_BYTES).rfind(|&end| message.is_char_boundary(end)).unwrap_or(0);
    text[..length].copy_from_slice(&message.as_bytes()[..length]);
    let gpu = op.launcher(out.device())?;
    let kernel = gpu.kernel(&ASSERT, "check", ScalarType::Bool)?;
    // SAFETY: both tensors have one bool, and the text has the size of the kernel's `Message`.
    unsafe { gpu.launch(kernel, 1, 1).writing(out).reading(holds).arg_bytes(&text).fault().run() }
}
