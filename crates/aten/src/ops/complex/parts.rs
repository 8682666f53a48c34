//! Real and imaginary parts.

use crate::array::Array;
use crate::base::op::{Op, bail, composite, ensure};
use crate::base::shape::{self, Dims};
use crate::tensor::{Derivatives, Precision, Primitive};
use crate::{Result, ScalarType, Tensor};

impl Tensor {
    /// A view of a complex tensor with a last dimension of two: the real and the imaginary part.
    #[track_caller]
    pub fn view_as_real(&self) -> Result<Tensor> {
        Op::new("view_as_real").call_view(ViewAsReal, self)
    }

    /// A view of the pairs in the last dimension as complex numbers. That dimension has size 2 and
    /// stride 1, and the other strides and the storage offset are even.
    ///
    /// ```
    /// use aten::Complex;
    ///
    /// let z = aten::Tensor::from_slice(&[1.0_f32, 2.0], [1, 2])?.view_as_complex()?;
    /// assert_eq!((&z * &z)?.to_vec::<Complex<f32>>()?, [Complex::new(-3.0, 4.0)]);
    /// # Ok::<(), aten::Error>(())
    /// ```
    #[track_caller]
    pub fn view_as_complex(&self) -> Result<Tensor> {
        let op = Op::new("view_as_complex");
        op.call_view(ViewAsComplex, &*Precision::FullOnCpu.cast(op, self)?)
    }

    /// A view of the real parts. A tensor that is not complex is its own.
    #[track_caller]
    pub fn real(&self) -> Result<Tensor> {
        if !self.dtype().is_complex() {
            return Ok(self.clone());
        }
        composite("real", |_| self.view_as_real()?.select(-1, 0))
    }

    /// A view of the imaginary parts of a complex tensor.
    #[track_caller]
    pub fn imag(&self) -> Result<Tensor> {
        composite("imag", |_| self.view_as_real()?.select(-1, 1))
    }

    /// Whether each element has no imaginary part, as a `Bool` tensor.
    #[track_caller]
    pub fn isreal(&self) -> Result<Tensor> {
        composite("isreal", |_| match self.dtype().is_complex() {
            true => self.imag()?.eq(0),
            false => crate::ones_like(self, ScalarType::Bool),
        })
    }

    /// [`view_as_complex`](Self::view_as_complex), of a copy if the layout allows no view.
    pub(crate) fn into_complex(self) -> Result<Tensor> {
        match has_pairs(self.array()) {
            true => self.view_as_complex(),
            false => complex(&self.select(-1, 0)?, &self.select(-1, 1)?),
        }
    }
}

/// The complex numbers with these parts, which broadcast. Both are float16, float32 or float64.
#[track_caller]
pub fn complex(real: &Tensor, imag: &Tensor) -> Result<Tensor> {
    Op::new("complex").call(Join, (real, imag))
}

/// The complex dtype whose parts are `dtype`.
pub(super) fn of_parts(op: Op, dtype: ScalarType) -> Result<ScalarType> {
    match dtype.to_complex().filter(|complex| complex.to_real() == dtype) {
        Some(complex) => Ok(complex),
        None => bail!(op, Dtype, "expected parts of float16, float32 or float64, got {dtype}"),
    }
}

/// Whether the last dimension holds pairs that lie where complex elements would.
fn has_pairs(array: &Array) -> bool {
    let ([sizes @ .., 2], [strides @ .., 1]) = (array.sizes(), array.strides()) else {
        return false;
    };
    array.storage_offset() % 2 == 0
        && sizes.iter().zip(strides).all(|(&size, &stride)| size == 1 || stride % 2 == 0)
}

struct ViewAsReal;

impl Primitive for ViewAsReal {
    type Inputs<'a> = &'a Array;
    type Output = Array;

    fn run(&self, op: Op, input: Self::Inputs<'_>) -> Result<Array> {
        let dtype = input.dtype();
        ensure!(op, dtype.is_complex(), Dtype, "expected a complex tensor, got one of {dtype}");
        shape::checked_numel(op, &Dims::from_iter(input.sizes().iter().copied().chain([2])))?;
        Ok(input.view_as_real())
    }

    fn derive(&self, d: &mut Derivatives<'_>) {
        d.of(0, [], |grad, []| grad.clone().into_complex());
    }
}

struct ViewAsComplex;

impl Primitive for ViewAsComplex {
    type Inputs<'a> = &'a Array;
    type Output = Array;

    fn run(&self, op: Op, input: Self::Inputs<'_>) -> Result<Array> {
        let dtype = of_parts(op, input.dtype())?;
        let (sizes, strides, offset) = (input.sizes(), input.strides(), input.storage_offset());
        ensure!(
            op,
            has_pairs(input),
            Shape,
            "expected a last dimension of size 2 and stride 1, and even strides and offset otherwise, \
             got sizes {sizes:?}, strides {strides:?} and offset {offset}"
        );
        let rank = input.rank() - 1;
        let strides = strides[..rank].iter().map(|stride| stride / 2).collect();
        op.reinterpret(input, dtype, (sizes[..rank].into(), strides, offset / 2))
    }

    fn derive(&self, d: &mut Derivatives<'_>) {
        d.of(0, [], |grad, []| grad.view_as_real());
    }
}

/// A new tensor with these real and imaginary parts.
struct Join;

impl Primitive for Join {
    type Inputs<'a> = (&'a Array, &'a Array);
    type Output = Array;

    fn run(&self, op: Op, (real, imag): Self::Inputs<'_>) -> Result<Array> {
        op.check_same_device(real, imag)?;
        op.check_same_dtype(real, imag)?;
        let sizes = shape::broadcast(op, real.sizes(), imag.sizes())?;
        let out = op.empty(&sizes, of_parts(op, real.dtype())?, real.device())?;
        let [to_real, to_imag] = out.parts();
        op.copy(&to_real, real)?;
        op.copy(&to_imag, imag)?;
        Ok(out)
    }

    fn derive(&self, d: &mut Derivatives<'_>) {
        d.of(0, [], |grad, []| grad.real());
        d.of(1, [], |grad, []| grad.imag());
    }
}
