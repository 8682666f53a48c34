//! The functions of features that hip-rt lacks, which fail as AMD's do on a device that lacks them.
//! Programs that ask for an attribute first still have to link.

use super::{Status, guard};
use crate::error::error;

/// In C's calling convention a function can leave its arguments alone.
macro_rules! absent {
    ($($feature:literal: $($name:ident)+;)+) => {$($(
        #[unsafe(no_mangle)]
        extern "C" fn $name() -> Status {
            guard(|| Err(error!(NotSupported, "{}: hip-rt has no {}", stringify!($name), $feature)))
        }
    )+)+};
}

absent! {
    "arrays":
        hipMallocArray hipMalloc3DArray hipFreeArray hipArrayCreate hipArray3DCreate hipArrayDestroy
        hipArrayGetInfo hipArrayGetDescriptor hipArray3DGetDescriptor hipMallocMipmappedArray
        hipGetMipmappedArrayLevel hipFreeMipmappedArray hipMipmappedArrayCreate
        hipMipmappedArrayGetLevel hipMipmappedArrayDestroy hipGetChannelDesc hipMemcpyToArray
        hipMemcpyFromArray hipMemcpy2DArrayToArray hipMemcpy2DToArray hipMemcpy2DToArrayAsync
        hipMemcpy2DFromArray hipMemcpy2DFromArrayAsync hipMemcpyHtoA hipMemcpyAtoH hipMemcpyDtoA
        hipMemcpyAtoD hipMemcpyAtoA hipMemcpyHtoAAsync hipMemcpyAtoHAsync;

    "textures or surfaces":
        hipCreateTextureObject hipDestroyTextureObject hipGetTextureObjectResourceDesc
        hipGetTextureObjectResourceViewDesc hipGetTextureObjectTextureDesc hipCreateSurfaceObject
        hipDestroySurfaceObject hipTexObjectCreate hipTexObjectDestroy hipTexObjectGetResourceDesc
        hipTexObjectGetResourceViewDesc hipTexObjectGetTextureDesc;

    "virtual memory":
        hipMemGetAllocationGranularity hipMemAddressReserve hipMemAddressFree hipMemCreate
        hipMemRelease hipMemMap hipMemUnmap hipMemSetAccess hipMemGetAccess
        hipMemRetainAllocationHandle hipMemGetAllocationPropertiesFromHandle
        hipMemExportToShareableHandle hipMemImportFromShareableHandle;

    "sharing with other processes or APIs":
        hipIpcGetMemHandle hipIpcOpenMemHandle hipIpcCloseMemHandle hipIpcGetEventHandle
        hipIpcOpenEventHandle hipMemPoolExportToShareableHandle hipMemPoolImportFromShareableHandle
        hipMemPoolExportPointer hipMemPoolImportPointer hipSignalExternalSemaphoresAsync
        hipWaitExternalSemaphoresAsync;

    "launches over several devices":
        hipLaunchCooperativeKernelMultiDevice hipExtLaunchMultiKernelMultiDevice
        hipModuleLaunchCooperativeKernelMultiDevice;

    "links between devices":
        hipExtGetLinkTypeAndHopCount;
}
