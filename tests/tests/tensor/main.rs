//! Factories, views, copies and element-wise ops, on the CPU and the GPU.

mod bad_input;
mod casts;
mod custom;
mod factories;
mod functions;
mod huge;
mod layouts;
mod rearranging;
mod semantics;
mod soundness;
mod support;
mod transfers;
mod views;
