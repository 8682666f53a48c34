//! Reductions, scans and indexing, against naive models, on the CPU and the GPU.

mod accumulation;
mod bad_input;
mod graphs;
mod huge;
mod index_types;
mod lookups;
mod magnitudes;
mod model;
mod outputs;
mod reductions;
mod repeatable;
mod scans;
mod special_values;
mod subscripts;
