//! Conjugates, angles and directions.

use std::f64::consts::PI;

use super::parts::{complex, of_parts};
use crate::base::op::{Op, composite, ensure};
use crate::iter::{Function, Signature, complexes, floats};
use crate::tensor::Elementwise;
use crate::tensor::Precision::FullOnCpu;
use crate::{Result, Tensor, r#where};

pub(super) static CONJ: Elementwise = Function::new("conj", Signature::Arithmetic)
    .on_cpu(complexes!(|z: T| z.conj()))
    .on_gpu("(M z) { return z.conj(); }")
    .with_derivatives(|d| d.of(0, [], |grad, []| grad.conj()));

/// The angle of a real number.
pub(super) static ANGLE: Elementwise = Function::new("angle", Signature::Floating)
    .on_cpu(floats!(|x: T| if x.is_nan() { x } else { T::from(x < 0.0) * PI as T }))
    .on_gpu("(M x) { return x != x ? x : x < 0 ? M(M_PI) : 0; }")
    .with_derivatives(|d| d.zero(0));

impl Tensor {
    /// The complex conjugate of each element. A complex tensor is copied, where PyTorch gives a view
    /// with a flag, and any other is returned as it is.
    #[inline]
    #[track_caller]
    #[doc(alias = "conj_physical")]
    pub fn conj(&self) -> Result<Tensor> {
        match self.dtype().is_complex() {
            true => CONJ.call(Op::new("conj"), None, [self.input()]),
            false => Ok(self.clone()),
        }
    }

    /// [`conj`](Self::conj) in place.
    #[track_caller]
    #[doc(alias = "conj_physical_")]
    pub fn conj_(&self) -> Result<&Self> {
        if self.dtype().is_complex() {
            CONJ.call(Op::new("conj_"), Some(self), [self.input()])?;
        }
        Ok(self)
    }

    /// The [conjugate](Self::conj), with the last two dimensions swapped. That of a real tensor is a
    /// view. A vector is refused.
    #[track_caller]
    #[doc(alias = "mH", alias = "H", alias = "matrix_H")]
    pub fn adjoint(&self) -> Result<Tensor> {
        composite("adjoint", |op| {
            let sizes = self.sizes();
            ensure!(op, sizes.len() != 1, Shape, "expected matrices, got sizes {sizes:?}");
            self.conj()?.transpose(if sizes.is_empty() { 0 } else { -2 }, -1)
        })
    }

    /// The angle of each element in the complex plane, from -π to π. That of a negative real number
    /// is π.
    #[track_caller]
    #[doc(alias = "arg", alias = "phase")]
    pub fn angle(&self) -> Result<Tensor> {
        composite("angle", |op| match self.dtype().is_complex() {
            true => self.imag()?.atan2(self.real()?),
            false => ANGLE.call(op, None, [self.input()]),
        })
    }

    /// Each element over its magnitude, or zero for zero. For a real tensor this is
    /// [`sign`](Self::sign).
    #[track_caller]
    pub fn sgn(&self) -> Result<Tensor> {
        composite("sgn", |_| {
            if !self.dtype().is_complex() {
                return self.sign();
            }
            let magnitude = self.abs()?;
            self / r#where(&magnitude.eq(0)?, f64::INFINITY, &magnitude)
        })
    }
}

/// The complex numbers with these magnitudes and angles, which broadcast and have one dtype.
#[track_caller]
pub fn polar(abs: &Tensor, angle: &Tensor) -> Result<Tensor> {
    let op = Op::new("polar");
    let (abs, angle) = (&*FullOnCpu.cast(op, abs)?, &*FullOnCpu.cast(op, angle)?);
    op.composite(|| {
        op.check_same_dtype(abs.array(), angle.array())?;
        of_parts(op, abs.dtype())?;
        complex(&(abs * angle.cos())?, &(abs * angle.sin())?)
    })
}
