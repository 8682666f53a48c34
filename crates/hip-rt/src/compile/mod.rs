//! Compiles HIP C++ for a device, with no need for the device itself.
//!
//! A [`Source`] becomes an [`Object`] for a [`Target`], by way of NVRTC, hiprtc or the host's C++
//! compiler. One text serves all three, since a prelude gives each the same kernel language.
//! Objects are kept on disk, and a [`Cache`] of them can be shipped to a machine with no compiler.
//!
//! ```
//! use hip_rt::compile::{Source, Target};
//!
//! let text = r#"extern "C" __global__ void fill(T* out) { out[threadIdx.x] = 1; }"#;
//! let object = Source::new("fill.hip", text).with_define("T", "float").compile(&Target::EMULATED)?;
//! assert!(!object.bytes().is_empty());
//! # Ok::<(), hip_rt::Error>(())
//! ```

mod cache;
mod comgr;
mod compiler;
mod hiprtc;
mod host;
mod identity;
mod key;
mod nvrtc;
mod object;
mod prelude;
mod rewrite;
mod rtc;
mod source;
mod target;
mod tokens;

pub use cache::Cache;
#[cfg(feature = "capi")]
pub(crate) use host::{SANITIZE, SANITIZER_FLAGS};
pub use object::Object;
pub(crate) use rewrite::KERNEL_PREFIX;
#[cfg(feature = "capi")]
pub(crate) use rewrite::hosted::rewrite as rewrite_hosted;
pub use source::Source;
pub(crate) use source::{Found, Job};
pub use target::Target;
