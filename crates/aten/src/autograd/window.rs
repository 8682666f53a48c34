//! The gradients of views, which go by the places of elements. See Note [Views and history].

use super::sum::{own, plus};
use crate::tensor::history::{Place, Window};
use crate::{Result, ScalarType, Tensor, TensorOptions};

/// Whether the tensor has the strides of `place`, wherever they matter.
pub(super) fn lies_as(tensor: &Tensor, place: &Place) -> bool {
    let mut dims = place.sizes.iter().zip(place.strides.iter().zip(tensor.strides()));
    dims.all(|(&size, (wanted, got))| size <= 1 || wanted == got)
}

/// Adds `values`, the gradient of a window's part, to the gradient of its whole.
pub(super) fn add(total: Option<Tensor>, values: &Tensor, window: &Window) -> Result<Tensor> {
    let Window { whole, part } = window;
    if values.is_empty() || whole.sizes.contains(&0) {
        return total.map_or_else(|| crate::zeros(&whole.sizes, values.options()), Ok);
    }
    let is_inside = whole.offset <= part.offset && part.end() <= whole.end();
    if !(is_inside && whole.is_dense() && part.has_distinct_elements()) {
        return plus(total, scatter(values, window)?);
    }
    let is_first = total.is_none();
    let total = arrange(total, whole, values.options())?;
    let inside = view(&total, part, whole.offset)?;
    if is_first { inside.copy_(values) } else { inside.add_(values) }?;
    Ok(total)
}

/// Splits the gradient of a window's whole into that of the rest, and that of the part, of `dtype`.
pub(super) fn split(gradient: Tensor, window: &Window, dtype: ScalarType) -> Result<[Tensor; 2]> {
    if gradient.dtype().is_complex() == dtype.is_complex() {
        return cut_out(gradient, window);
    }
    if dtype.is_complex() {
        let [rest, inside] = cut_out(gradient, window)?;
        return Ok([rest, inside.into_complex()?]);
    }
    let [rest, inside] = cut_out(gradient.view_as_real()?, window)?;
    Ok([rest.into_complex()?, inside])
}

/// [`split`], for a gradient in the units of the window.
fn cut_out(gradient: Tensor, Window { whole, part }: &Window) -> Result<[Tensor; 2]> {
    let options = gradient.options();
    if part.sizes.contains(&0) {
        return Ok([gradient, crate::empty(&part.sizes, options)?]);
    }
    let rest = arrange(Some(gradient), whole, options)?;
    let hole = view(&rest, part, whole.offset)?;
    let inside = hole.deep_clone()?;
    hole.zero_()?;
    Ok([rest, inside])
}

/// The gradient, or zeros, with the strides of `whole`, in storage that may be changed.
fn arrange(gradient: Option<Tensor>, whole: &Place, options: TensorOptions) -> Result<Tensor> {
    let source = match gradient.map(own) {
        Some(Ok(gradient)) if lies_as(&gradient, whole) => return Ok(gradient),
        Some(Ok(gradient) | Err(gradient)) => Some(gradient),
        None => None,
    };
    let storage = crate::empty([whole.end() - whole.offset], options)?;
    if source.is_none() || !whole.is_dense() {
        storage.zero_()?;
    }
    let arranged = view(&storage, whole, whole.offset)?.detach();
    source.map_or(Ok(&arranged), |source| arranged.copy_(&source)).cloned()
}

/// The elements at `place`, in a storage that starts at the position `start`.
fn view(tensor: &Tensor, place: &Place, start: i64) -> Result<Tensor> {
    tensor.as_strided(&place.sizes, &place.strides, place.offset - start)
}

/// The gradient of the whole for any two places. Elements that coincide share their gradient evenly.
fn scatter(values: &Tensor, Window { whole, part }: &Window) -> Result<Tensor> {
    let start = whole.offset.min(part.offset);
    let length = whole.end().max(part.end()) - start;
    let positions = crate::arange(length, (ScalarType::Long, values.device()))?;
    let add_up = |place: &Place, terms: &Tensor| {
        let index = view(&positions, place, start)?.reshape([-1])?;
        let zeros = crate::zeros([length], terms.options())?;
        zeros.index_add_(0, &index, &terms.reshape([-1])?).cloned()
    };
    let mut sums = add_up(part, values)?;
    if !whole.has_distinct_elements() {
        let counts = add_up(whole, &crate::ones(&whole.sizes, positions.options())?)?;
        sums = (sums / counts.clamp_min(1))?;
    }
    view(&sums, whole, start)
}
