//! Tests of the programs that PyTorch exports. `tests/reference/record_programs.py` writes those in
//! `programs`, each of which uses some part of the format.

mod answers;
mod casts;
mod files;
mod graphs;
mod inputs;
mod models;
mod mutations;
mod overloads;
mod state;
mod support;
