//! The functions for arrays, which fail as AMD's do on a device with no image support. Programs that
//! ask for that attribute first still have to link.

use super::{Status, guard};
use crate::error::error;

/// In C's calling convention a function can leave its arguments alone.
macro_rules! unsupported {
    ($($name:ident)+) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name() -> Status {
            guard(|| Err(error!(NotSupported, "{}: hip-rt has no arrays", stringify!($name))))
        }
    )+};
}

unsupported! {
    hipMallocArray hipMalloc3DArray hipFreeArray hipArrayCreate hipArray3DCreate hipArrayDestroy
    hipArrayGetInfo hipArrayGetDescriptor hipArray3DGetDescriptor
    hipMallocMipmappedArray hipGetMipmappedArrayLevel hipFreeMipmappedArray
    hipMemcpy2DToArray hipMemcpy2DToArrayAsync hipMemcpy2DFromArray hipMemcpy2DFromArrayAsync
    hipMemcpyHtoA hipMemcpyAtoH
}
