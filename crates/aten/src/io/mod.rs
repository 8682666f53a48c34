//! Ways in and out: files, printing and DLPack.

#[cfg(any(feature = "npy", feature = "pt"))]
mod archive;
#[cfg(feature = "dlpack")]
pub mod dlpack;
mod draft;
mod file;
#[cfg(feature = "npy")]
pub mod npy;
mod print;
#[cfg(feature = "pt")]
pub mod pt;
pub mod safetensors;
mod shards;
mod signature;
#[cfg(any(feature = "npy", feature = "pt"))]
mod typestr;
