//! [`LoadOptions`].

use std::sync::Arc;

use aten::{Result, ScalarType};

use crate::Value;
use crate::graph::{UserOp, UserOps};
use crate::overload::short;

/// The optional arguments of [`Program::load_with`](super::Program::load_with). It converts from a dtype.
#[derive(Clone, Debug, Default)]
pub struct LoadOptions {
    pub(super) dtype: Option<ScalarType>,
    pub(super) trainable: bool,
    pub(super) model: Option<String>,
    pub(super) ops: UserOps,
}

impl LoadOptions {
    /// The file's only model, in its own dtypes, with frozen parameters.
    pub fn new() -> Self {
        Self::default()
    }

    /// Runs the program in float16, bfloat16, float32 or float64. The weights, inputs and outputs that had
    /// the dtype of most of its parameters get this one, and each weight is cast as it is read.
    ///
    /// When a float32 program is cast to 16 bits, what its code asks for in float32 stays so until an op
    /// takes it together with a 16-bit tensor.
    #[must_use]
    pub fn with_dtype(mut self, dtype: ScalarType) -> Self {
        self.dtype = Some(dtype);
        self
    }

    /// With `true`, the parameters that required a gradient in PyTorch do so here. By default all are
    /// frozen, so that a call records no history and holds no activations.
    #[must_use]
    #[doc(alias = "requires_grad")]
    pub fn with_trainable(mut self, trainable: bool) -> Self {
        self.trainable = trainable;
        self
    }

    /// Chooses one of the several models of a file that `package_pt2` wrote.
    #[must_use]
    pub fn with_model(mut self, name: impl Into<String>) -> Self {
        self.model = Some(name.into());
        self
    }

    /// Adds an op of your own, or replaces one of ATen's.
    ///
    /// The name is PyTorch's, as `mylib::scale` or `torch.ops.mylib.scale.default`, and the parameters are
    /// those of its schema, in order. `function` gets a value for each, which is [`Value::None`] for one
    /// that a call leaves out, and returns a list if there are several results. It has gradients and can
    /// be captured if the ops that it calls do and can.
    ///
    /// ```
    /// use aten_export::aten::{Error, ErrorKind};
    /// use aten_export::{LoadOptions, Value};
    ///
    /// let options = LoadOptions::new().with_op("mylib::scale", ["x", "factor"], |arguments| {
    ///     match arguments {
    ///         [Value::Tensor(x), Value::Scalar(factor)] => Ok(x.mul(*factor)?.into()),
    ///         _ => Err(Error::new(ErrorKind::InvalidArgument, "expected a tensor and a number")),
    ///     }
    /// });
    /// ```
    #[must_use]
    pub fn with_op(
        mut self,
        name: &str,
        parameters: impl IntoIterator<Item = impl Into<String>>,
        function: impl Fn(&[Value]) -> Result<Value> + Send + Sync + 'static,
    ) -> Self {
        let parameters = parameters.into_iter().map(Into::into).collect();
        let op = UserOp { parameters, function: Arc::new(function) };
        self.ops.insert(short(&name.replace("::", ".")).into(), op);
        self
    }
}

impl From<ScalarType> for LoadOptions {
    fn from(dtype: ScalarType) -> Self {
        Self::new().with_dtype(dtype)
    }
}
