//! What every other layer uses: errors, the op in progress, dtypes, sizes and threads.

pub(crate) mod dims;
pub(crate) mod dispatch;
pub(crate) mod error;
pub(crate) mod op;
pub(crate) mod options;
pub(crate) mod parallel;
pub(crate) mod pool;
pub(crate) mod shape;
