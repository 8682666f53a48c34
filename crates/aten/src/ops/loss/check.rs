//! Checks of what tensors hold, which do not wait for a GPU.

use crate::array::Array;
use crate::base::op::{Op, ensure};
use crate::tensor::{Derivatives, Primitive};
use crate::{Result, Tensor};

/// Defines each rule with the end of its message, and a kernel that reports it.
macro_rules! rules {
    ($($rule:ident $message:literal,)+) => {
        #[derive(Clone, Copy, Debug)]
        pub(super) enum Rule {
            $($rule,)+
        }

        const MESSAGES: &[&str] = &[$($message),+];

        #[cfg(feature = "cuda")]
        const ENTRIES: &[&str] = &[$(stringify!($rule)),+];

        #[cfg(feature = "cuda")]
        pub(super) static KERNELS: crate::gpu::Kernels = crate::gpu::Kernels::new(
            "rules.hip",
            concat!(
                "#include \"aten/common.h\"\n#include \"c10/fault.h\"\n",
                $(
                    "extern \"C\" __global__ void ", stringify!($rule), "(const int64_t* strays, c10::Fault* fault) {\n",
                    "  if (*strays > 0) c10::report(fault, \"{} ", $message, "\", *strays);\n}\n",
                )+
            ),
            ENTRIES,
        );
    };
}

rules! {
    Chances "inputs are not from 0 to 1",
    Variances "variances are negative",
    Labels "labels are neither a class nor -1",
    Lengths "lengths do not fit the inputs or the targets",
}

impl Rule {
    /// A copy of `values`, which is an error if any of the bools `strays` is set. A GPU reports that at the
    /// next synchronisation.
    pub(super) fn check(self, op: Op, values: &Tensor, strays: &Tensor) -> Result<Tensor> {
        op.call(self, (values, &strays.count_nonzero()?))
    }
}

impl Primitive for Rule {
    type Inputs<'a> = (&'a Array, &'a Array);
    type Output = Array;

    fn run(&self, op: Op, (values, strays): Self::Inputs<'_>) -> Result<Array> {
        let out = op.deep_clone(values, crate::MemoryFormat::Preserve)?;
        if out.is_cpu() {
            let strays = op.item(strays)?.cast::<i64>();
            ensure!(op, strays == 0, InvalidArgument, "{strays} {}", MESSAGES[*self as usize]);
            return Ok(out);
        }
        on_gpu!(op, {
            let gpu = op.launcher(out.device())?;
            let kernel = gpu.kernel(&KERNELS, ENTRIES[*self as usize], strays.dtype())?;
            // SAFETY: the kernel reads one int64.
            unsafe { gpu.launch(kernel, 1, 1).reading(strays).also_writing(&out).fault().run()? };
            Ok(out)
        })
    }

    fn derive(&self, d: &mut Derivatives<'_>) {
        d.same(0);
    }
}
