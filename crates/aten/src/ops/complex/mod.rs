//! The ops that take complex numbers apart and put them together. Arithmetic on them is with that on
//! real numbers.
//!
//! Note [Complex gradients]
//!
//! As in PyTorch, the gradient of a real loss `L` for `z = x + iy` is `∂L/∂x + i ∂L/∂y`, which is the
//! direction in which `L` rises fastest. So an analytic function's formula multiplies the gradient by
//! the *conjugate* of its slope. `conj` gives a real tensor back as it is, so one formula serves both.
//! The backward pass gives a real input the real part of a complex gradient.

mod parts;
mod phase;

pub use self::parts::complex;
pub use self::phase::polar;

#[cfg(feature = "cuda")]
pub(super) fn kernels() -> [&'static crate::gpu::Kernels; 2] {
    [&phase::CONJ, &phase::ANGLE].map(|op| op.function.kernels())
}
