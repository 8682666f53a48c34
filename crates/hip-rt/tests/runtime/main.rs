//! The whole public API, on whichever back end is configured: a GPU, or else the emulated device.

mod capture;
mod channel;
#[path = "../common/mod.rs"]
mod common;
mod devices;
mod events;
mod foreign;
mod gemm;
mod graphs;
mod handles;
mod memory;
mod modules;
mod ordering;
mod process;
mod random_calls;
mod stand_in;
mod streams;
mod support;
