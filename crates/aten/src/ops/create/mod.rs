//! Factories: new tensors from sizes, from a rule, or from elements that are elsewhere.

mod blob;
mod filled;
mod host;
mod indices;
#[cfg(feature = "ndarray")]
mod ndarray;
mod nested;
mod one_hot;
mod sequence;
mod spaced;
mod window;

pub use self::blob::{BlobOptions, from_blob, from_blob_with};
pub use self::filled::{
    empty, empty_like, empty_permuted, empty_strided, full, full_like, ones, ones_like, zeros,
    zeros_like,
};
pub use self::indices::{CombinationsOptions, tril_indices, triu_indices};
pub use self::nested::{Nested, tensor};
pub use self::sequence::{ArangeOptions, EyeOptions, arange, arange_with, eye, eye_with};
pub use self::spaced::{LogspaceOptions, linspace, logspace, logspace_with};
pub use self::window::{
    HammingOptions, KaiserOptions, WindowOptions, bartlett_window, bartlett_window_with,
    blackman_window, blackman_window_with, hamming_window, hamming_window_with, hann_window,
    hann_window_with, kaiser_window, kaiser_window_with,
};

#[cfg(feature = "cuda")]
pub(super) static KERNELS: &[&crate::gpu::Kernels] = &[&sequence::SEQUENCE];
