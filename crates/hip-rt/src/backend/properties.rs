//! What a device is and can do.

use crate::{
    base::{BackendKind, Dim3},
    compile::Target,
};

/// Something that only some devices can do. Ask with [`DeviceProperties::supports`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Capability {
    /// A warp multiplies 16 × 16 by 16 × 8 matrices of either 16-bit float in one instruction, as
    /// PTX's `mma.m16n8k16` does from sm_80 on. The emulated device claims this too, so that it
    /// tests such kernels through their portable twins.
    WarpMatrixProducts,
    /// Its BLAS, if it has one, multiplies matrices of bfloat16.
    BlasBFloat16,
    /// Its BLAS, if it has one, can add a bias as it stores a product.
    #[doc(hidden)]
    BlasBias,
}

impl DeviceProperties {
    /// Whether the device can do this.
    ///
    /// ```
    /// use hip_rt::{BackendKind, Capability, Config, Runtime};
    ///
    /// let device = Runtime::new(&Config::new().with_backend(BackendKind::Emulated))?.device(0)?;
    /// assert!(device.properties().supports(Capability::WarpMatrixProducts));
    /// # Ok::<(), hip_rt::Error>(())
    /// ```
    pub fn supports(&self, capability: Capability) -> bool {
        use {BackendKind::*, Capability::*};
        match (capability, self.target.backend()) {
            (WarpMatrixProducts | BlasBFloat16, Nvidia) => self.compute_capability >= (8, 0),
            (WarpMatrixProducts, backend) => backend == Emulated,
            (BlasBFloat16, _) => true,
            (BlasBias, backend) => backend == Nvidia,
        }
    }
}

macro_rules! properties {
    ($($(#[$doc:meta])+ $name:ident: $type:ty,)+) => {
        /// A device's name, size and limits.
        #[doc(alias = "hipDeviceProp_t")]
        #[derive(Clone, Debug)]
        pub struct DeviceProperties {
            pub(crate) name: String,
            pub(crate) target: Target,
            $(pub(crate) $name: $type,)+
        }

        impl DeviceProperties {
            /// The model's name.
            pub fn name(&self) -> &str {
                &self.name
            }

            /// What kernels are compiled for.
            pub fn target(&self) -> &Target {
                &self.target
            }

            $($(#[$doc])+ pub fn $name(&self) -> $type {
                self.$name
            })+
        }
    };
}

properties! {
    /// Bytes of device memory.
    total_memory: usize,
    /// The major and minor version of the architecture.
    compute_capability: (u32, u32),
    /// The number of multiprocessors, which AMD calls compute units.
    multiprocessors: u32,
    /// How many threads one multiprocessor can hold.
    max_threads_per_multiprocessor: u32,
    /// How many threads one block can have.
    max_threads_per_block: u32,
    /// The largest block in each dimension.
    max_block: Dim3,
    /// The largest grid in each dimension.
    max_grid: Dim3,
    /// Threads in a warp: 32 or 64.
    warp_size: u32,
    /// The most shared memory that one block can have, in bytes. A launch that needs more than
    /// the usual 48 KiB gets it without asking.
    max_shared_memory_per_block: usize,
    /// Bytes of level 2 cache.
    l2_cache_size: usize,
    /// The rate of a kernel's `clock64()`, in kHz.
    clock_rate_khz: u32,
    /// The lowest and the highest stream priority. Higher priorities are smaller numbers.
    priority_range: (i32, i32),
}
