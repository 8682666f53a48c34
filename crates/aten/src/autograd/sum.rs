//! Adding up the gradients that reach one tensor.

use super::streams::Maker;
use super::window;
use crate::base::op::{Op, ensure};
use crate::base::shape::{self, Dims};
use crate::tensor::history::{Gradient, Place, Shape};
use crate::{ReduceOptions, Result, ScalarType, Tensor, TensorOptions, is_grad_enabled};

/// The gradient of one result of a node, so far.
#[derive(Default)]
pub(super) struct Sum {
    total: Option<Tensor>,
    /// Whether any gradient has arrived, if only one of zero.
    is_defined: bool,
    maker: Maker,
}

impl Sum {
    pub(super) fn add(&mut self, op: Op, gradient: Gradient, shape: &Shape) -> Result<()> {
        self.is_defined = true;
        self.maker.pass_to_current(op, shape.device, self.total.as_ref())?;
        // No op computes on the 8-bit floats.
        let wide =
            shape.dtype.is_float8().then(|| Shape { dtype: ScalarType::Float, ..shape.clone() });
        let shape = wide.as_ref().unwrap_or(shape);
        self.total = Some(match gradient {
            Gradient::Zero => return Ok(()),
            Gradient::Whole(term) => plus(self.total.take(), conform(op, term, shape)?)?,
            Gradient::Within { values, window } => {
                let total = self.total.take();
                match (shape.dtype.is_complex(), values.dtype().is_complex()) {
                    (true, false) => {
                        let total = total.map(|total| total.view_as_real()).transpose()?;
                        window::add(total, &values, &window)?.into_complex()?
                    }
                    (false, true) => window::add(total, &values.view_as_real()?, &window)?,
                    _ => window::add(total, &values.to((shape.dtype, shape.device))?, &window)?,
                }
            }
        });
        Ok(())
    }

    pub(super) fn so_far(&self) -> (&Maker, Option<&Tensor>) {
        (&self.maker, self.total.as_ref())
    }

    pub(super) fn finish(self, shape: &Shape) -> Result<Option<Tensor>> {
        match self.total {
            None if self.is_defined => {
                crate::zeros(&shape.sizes, (shape.dtype, shape.device)).map(Some)
            }
            total => total.map(|total| total.to(shape.dtype)).transpose(),
        }
    }
}

/// Undoes the broadcast, the cast and the move that an op made of an input with this shape.
fn conform(op: Op, mut gradient: Tensor, Shape { sizes, dtype, device }: &Shape) -> Result<Tensor> {
    if gradient.dtype().is_float8() {
        gradient = gradient.to(ScalarType::Float)?;
    }
    let got = gradient.sizes();
    if got != &sizes[..] {
        let fits = shape::broadcasts_to(sizes, got);
        ensure!(op, fits, Shape, "got a gradient of sizes {got:?} for an input of sizes {sizes:?}");
        let lead = got.len() - sizes.len();
        let repeated = (0..got.len()).filter(|&dim| dim < lead || sizes[dim - lead] != got[dim]);
        let dims = Dims::from_iter(repeated.map(|dim| dim as i64));
        gradient = gradient.sum_with(ReduceOptions::from(&dims[..]))?.view(sizes)?;
    }
    gradient.to((*dtype, *device))
}

/// The sum, in the memory of a term if nothing else uses that.
pub(super) fn plus(total: Option<Tensor>, term: Tensor) -> Result<Tensor> {
    let Some(total) = total else { return Ok(term) };
    match (own(total), own(term)) {
        (Ok(sum), Ok(other) | Err(other)) | (Err(other), Ok(sum)) => sum.add_(other).cloned(),
        (Err(total), Err(term)) => total + term,
    }
}

/// The gradient, as `Ok` if it may be changed in place.
pub(super) fn own(gradient: Tensor) -> Result<Tensor, Tensor> {
    if is_grad_enabled() {
        return Err(gradient);
    }
    // A view holds its base, which would count as another user.
    let alone = gradient.detach();
    drop(gradient);
    if alone.array().is_sole_owner() { Ok(alone) } else { Err(alone) }
}

/// Adds to a tensor's `grad`, which is its own, and is laid out as it is.
pub(super) fn keep(tensor: &Tensor, gradient: Tensor) -> Result<()> {
    let mut slot = tensor.grad_slot().lock();
    *slot = Some(match (&*slot, own(gradient)) {
        (Some(old), Ok(new) | Err(new)) if is_grad_enabled() => (old + new)?,
        (Some(old), Ok(new) | Err(new)) => old.add_(new)?.clone(),
        (None, Ok(new)) if window::lies_as(&new, &Place::packed(tensor)) => new,
        (None, Ok(new) | Err(new)) => {
            crate::empty_like(tensor, TensorOptions::new())?.copy_(&new)?.clone()
        }
    });
    Ok(())
}
