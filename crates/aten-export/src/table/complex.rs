//! The parts of complex numbers.

use aten::{Error, ErrorKind, MemoryFormat, ScalarType, Tensor, TensorOptions};

use super::Table;

pub(super) const TABLE: Table = &[
    methods!(["default"] (): view_as_real view_as_complex real imag isreal conj adjoint angle sgn),
    overloads! {
        "complex" (real: &Tensor, imag: &Tensor) => aten::complex(real, imag);
        "polar" (abs: &Tensor, angle: &Tensor) => aten::polar(abs, angle);
        "_conj" "_conj_copy" "conj_physical" "_conj_physical" (this: &Tensor) => this.conj();
        "conj_physical_" (this: &Tensor) => this.conj_();
        "_neg_view" "_neg_view_copy" (this: &Tensor) => this.neg();
        "resolve_conj" "resolve_neg" (this: &Tensor) => Ok(this);
        "sgn_" (this: &Tensor) => this.deep_clone()?.sgn().and_then(|sign| this.copy_(&sign));
        "view_as_real_copy" (this: &Tensor) => this.view_as_real()?.deep_clone();
        "view_as_complex_copy" (this: &Tensor) => this.view_as_complex()?.deep_clone();
        "mH" (this: &Tensor) => this.adjoint();
        "matrix_H" (this: &Tensor) => match this.sizes() {
            [] | [_, _] => this.adjoint(),
            sizes => Err(Error::new(ErrorKind::Shape, format!("expected a matrix, got sizes {sizes:?}"))),
        };
        "chalf" (this: &Tensor, memory_format: MemoryFormat = MemoryFormat::Preserve) =>
            this.to(TensorOptions::from(ScalarType::ComplexHalf).with_memory_format(memory_format));
    },
];
