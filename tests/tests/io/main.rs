//! Files, printing, DLPack, and the recorded calls of every op.

mod dlpack;
mod npy;
mod ops;
mod paths;
mod print;
mod pt;
mod pt_forms;
mod pt_limits;
mod pt_values;
mod round_trips;
mod safetensors;
mod support;
