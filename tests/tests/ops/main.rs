//! What a recording of PyTorch's op tests does not reach: large sizes, other dtypes and layouts, captures,
//! higher orders, bad input, and the modules of aten-nn that wrap these ops.

mod attention_library;
mod complex;
mod conv;
mod cpu_kernels;
mod fft;
mod functions;
mod image;
mod libraries;
mod linalg;
mod losses;
mod pool;
mod products;
mod recorded;
mod recurrent;
mod sampling;
mod shapes;
mod statistics;
