//! From the numbers of classes to vectors.

use crate::base::op::{composite, ensure};
use crate::{Result, ScalarType, Tensor};

impl Tensor {
    /// For each of these int64 labels, a vector of `classes` int64 zeros with a one at that place.
    ///
    /// With `None`, the last class is the greatest label. Finding that waits for a GPU.
    ///
    /// ```
    /// let labels = aten::tensor([2_i64, 0], aten::Device::CPU)?;
    /// assert_eq!(labels.one_hot(3)?.to_vec::<i64>()?, [0, 0, 1, 1, 0, 0]);
    /// # Ok::<(), aten::Error>(())
    /// ```
    #[track_caller]
    pub fn one_hot(&self, classes: impl Into<Option<i64>>) -> Result<Tensor> {
        let (classes, dtype) = (classes.into(), self.dtype());
        composite("one_hot", |op| {
            ensure!(op, dtype == ScalarType::Long, Dtype, "expected int64 labels, got {dtype}");
            let known = classes.is_some() || !self.is_empty();
            ensure!(op, known, Shape, "no labels give no number of classes");
            let classes = match classes {
                Some(classes) => classes,
                None => self.max()?.item::<i64>()?.max(0).saturating_add(1),
            };
            ensure!(op, classes > 0, InvalidArgument, "expected at least one class, got {classes}");
            let out = crate::zeros([self.sizes(), &[classes]].concat(), self.options())?;
            out.scatter_(-1, &self.unsqueeze(-1)?, 1)?;
            Ok(out)
        })
    }
}
