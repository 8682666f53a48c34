//! Matrix products, softmax, the norms, attention and sorting, against plain loops in float64.
//! The sizes are chosen to reach every kernel, and both sides of each limit between kernels.

mod attention;
mod matmul;
mod rows;
mod sequences;
mod sort;

use aten_tests::numbers::{
    FLOATS, assert_close, assert_refused, broadcast, noise, random, tensor, values,
};
