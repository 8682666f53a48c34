//! Running maxima and minima.

use super::{Cumulate, Running, ScanOptions};
use crate::base::op::{Op, composite};
use crate::{Result, ScalarType, Tensor, arange, r#where, zeros};

impl Tensor {
    /// The greatest element so far along dimension `dim`, and its int64 index. Of equal elements it
    /// takes the latest. From a NaN on, every value is NaN.
    ///
    /// ```
    /// let (values, indices) = aten::Tensor::from_slice(&[2, 1, 5, 5], [4])?.cummax(0)?;
    /// assert_eq!(values.to_vec::<i32>()?, [2, 2, 5, 5]);
    /// assert_eq!(indices.to_vec::<i64>()?, [0, 0, 2, 3]);
    /// # Ok::<(), aten::Error>(())
    /// ```
    #[track_caller]
    pub fn cummax(&self, dim: i64) -> Result<(Tensor, Tensor)> {
        composite("cummax", |op| records(op, self, Running::Greatest, dim))
    }

    /// Like [`cummax`](Self::cummax), for the least element so far.
    #[track_caller]
    pub fn cummin(&self, dim: i64) -> Result<(Tensor, Tensor)> {
        composite("cummin", |op| records(op, self, Running::Least, dim))
    }
}

/// The index of the best element so far is the greatest index so far at which a record was set.
fn records(op: Op, x: &Tensor, running: Running, dim: i64) -> Result<(Tensor, Tensor)> {
    let scan = |running, x: &Tensor| {
        op.call_into(Cumulate { running, dim, options: ScanOptions::new() }, None, x)
    };
    let best = scan(running, x)?;
    if x.numel() <= 1 {
        return Ok((x.deep_clone()?, zeros(x.sizes(), (ScalarType::Long, x.device()))?));
    }
    let is_record = (x.eq(&best)? | x.isnan())?;
    let mut line = vec![1; x.rank() - op.axis(dim, x.rank())?];
    line[0] = x.size(dim)?;
    let positions = arange(line[0], x.device())?.view(line)?;
    let indices = scan(Running::Greatest, &r#where(&is_record, positions, 0)?)?;
    Ok((x.gather(dim, &indices)?, indices))
}
