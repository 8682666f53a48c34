//! Checking a tensor's value with no wait for it.

use crate::array::Array;
use crate::base::op::{Op, composite, ensure};
#[cfg(feature = "cuda")]
use crate::gpu::Kernels;
use crate::tensor::{Derivatives, Primitive};
use crate::{Result, ScalarType, Tensor};

#[cfg(feature = "cuda")]
pub(super) static ASSERT: Kernels =
    Kernels::new("assert.hip", include_str!("assert.hip"), &["require"])
        .with_dtypes(&[ScalarType::Bool]);

impl Tensor {
    /// Fails with `message` if the tensor's one element is zero.
    ///
    /// For a GPU tensor this does not wait, so it can be captured. It is the thread's next wait that
    /// fails, with the first 127 bytes of the message, and the device stays usable.
    #[track_caller]
    #[doc(alias = "_assert_async")]
    pub fn assert_async(&self, message: &str) -> Result<()> {
        composite("assert_async", |op| {
            let sizes = self.sizes();
            ensure!(op, self.numel() == 1, Shape, "expected one element, got sizes {sizes:?}");
            op.call(Require(message), &self.to(ScalarType::Bool)?)
        })
    }
}

/// Fails with this message unless a single bool is true.
struct Require<'a>(&'a str);

impl Primitive for Require<'_> {
    type Inputs<'a> = &'a Array;
    type Output = ();

    fn run(&self, op: Op, flag: Self::Inputs<'_>) -> Result<()> {
        if flag.is_cuda() {
            return on_gpu!(op, self.on_gpu(op, flag));
        }
        ensure!(op, op.item(flag)?.cast::<bool>(), InvalidArgument, "{}", self.0);
        Ok(())
    }

    fn derive(&self, d: &mut Derivatives<'_>) {
        d.constant();
    }
}

#[cfg(feature = "cuda")]
impl Require<'_> {
    fn on_gpu(&self, op: Op, flag: &Array) -> Result<()> {
        let text: [u8; 128] = std::array::from_fn(|at| self.0.bytes().nth(at).unwrap_or(0));
        let gpu = op.launcher(flag.device())?;
        let kernel = gpu.kernel(&ASSERT, "require", flag.dtype())?;
        let mut launch = gpu.launch(kernel, 1, 1);
        // SAFETY: the tensor has one element, and the kernel reads no other.
        unsafe { launch.reading(flag).arg_bytes(&text).fault().run() }
    }
}
