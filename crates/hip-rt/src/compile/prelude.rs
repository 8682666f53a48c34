//! The headers that come with every source.

/// The one that includes the others.
pub(super) const ROOT: &str = "hip_rt/prelude.h";

macro_rules! headers {
    ($($path:literal),+ $(,)?) => {
        &[$(($path, include_str!(concat!("../../include/", $path)))),+]
    };
}

pub(super) const HEADERS: &[(&str, &str)] = headers![
    "hip_rt/prelude.h",
    "hip_rt/basics.h",
    "hip_rt/float16.h",
    "hip_rt/indices.h",
    "hip_rt/saturate.h",
    "hip_rt/vector_math.h",
    "hip_rt/amd.h",
    "hip_rt/nvidia.h",
    "hip_rt/emulated/atomics.h",
    "hip_rt/emulated/block.h",
    "hip_rt/emulated/device.h",
    "hip_rt/emulated/intrinsics.h",
    "hip_rt/emulated/math.h",
    "hip_rt/emulated/module.h",
    "hip_rt/emulated/vectors.h",
    "hip_rt/emulated/warp.h",
];

/// What a source may include on the emulated device alone. For a GPU they are the vendor's to give.
pub(super) const EMULATED_ONLY: &[(&str, &str)] = headers![
    "hip/hip_cooperative_groups.h",
    "hip/detail/groups/algorithms.h",
    "hip/detail/groups/group.h",
    "hip/detail/groups/partition.h",
    "hip/detail/groups/tile.h",
];

/// What a sanitized source has too.
pub(super) const SANITIZER: &[(&str, &str)] = headers![
    "hip_rt/emulated/sanitizer/check.h",
    "hip_rt/emulated/sanitizer/hooks.h",
    "hip_rt/emulated/sanitizer/shadow.h",
    "hip_rt/emulated/sanitizer/source.h",
];

/// HIP's headers, which are empty here: the prelude has declared what kernels use of them.
pub(super) const STAND_INS: &[&str] = &["hip/hip_runtime.h", "hip/hip_fp16.h", "hip/hip_bf16.h"];
