//! [`Sequential`], layers of any types in a row.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use aten::{Result, Tensor};

use super::{Forward, Input};
use crate::{Module, Visit, Walk, WalkMut};

/// Applies its layers in turn. They are named by their positions, and functions have one too.
///
/// ```
/// use aten::Tensor;
/// use aten_nn::{Linear, Module, Sequential};
///
/// let mlp = Sequential::new().with(Linear::new(4, 8)?).with_fn(Tensor::relu).with(Linear::new(8, 2)?);
/// assert_eq!(mlp.forward(aten::ones([4], aten::Device::CPU))?.sizes(), [2]);
/// assert_eq!(mlp.named_parameters()[2].0, "2.weight");
/// # Ok::<(), aten::Error>(())
/// ```
#[derive(Default, Module)]
pub struct Sequential(Vec<Box<dyn Step>>);

trait Step: Forward + Any + Send + Sync {
    fn boxed_clone(&self) -> Box<dyn Step>;
}

impl<T: Forward + Clone + Send + Sync + 'static> Step for T {
    fn boxed_clone(&self) -> Box<dyn Step> {
        Box::new(self.clone())
    }
}

impl Sequential {
    /// No layers.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a layer at the end.
    #[must_use]
    pub fn with(mut self, layer: impl Forward + Clone + Send + Sync + 'static) -> Self {
        self.0.push(Box::new(layer));
        self
    }

    /// Adds a function with no parameters, such as an activation.
    #[must_use]
    pub fn with_fn(
        self,
        function: impl Fn(&Tensor) -> Result<Tensor> + Send + Sync + 'static,
    ) -> Self {
        self.with(Function(Arc::new(function)))
    }

    /// The layer at this position, if it is of type `T`.
    pub fn get<T: Any>(&self, position: usize) -> Option<&T> {
        <dyn Any>::downcast_ref(&**self.0.get(position)?)
    }

    /// The layers in order.
    pub fn layers(&self) -> impl ExactSizeIterator<Item = &dyn Forward> {
        self.0.iter().map(|layer| -> &dyn Forward { &**layer })
    }

    /// Passes `x` through every layer.
    #[track_caller]
    pub fn forward(&self, x: impl Input) -> Result<Tensor> {
        let mut x = x.into_tensor()?;
        for layer in &self.0 {
            x = layer.forward(&x)?;
        }
        Ok(x)
    }
}

impl<T: Forward + Clone + Send + Sync + 'static> FromIterator<T> for Sequential {
    fn from_iter<I: IntoIterator<Item = T>>(layers: I) -> Self {
        layers.into_iter().fold(Self::new(), Self::with)
    }
}

impl Clone for Sequential {
    fn clone(&self) -> Self {
        Self(self.0.iter().map(|layer| (**layer).boxed_clone()).collect())
    }
}

impl fmt::Debug for Sequential {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sequential").field("layers", &self.0.len()).finish_non_exhaustive()
    }
}

type Map = dyn Fn(&Tensor) -> Result<Tensor> + Send + Sync;

#[derive(Clone)]
struct Function(Arc<Map>);

impl Visit for Function {
    fn visit(&self, _: &mut Walk) {}

    fn visit_mut(&mut self, _: &mut WalkMut<'_>) {}
}

impl Module for Function {}

impl Forward for Function {
    fn forward(&self, x: &Tensor) -> Result<Tensor> {
        (self.0)(x)
    }
}
