//! [`Function`], the definition of an element-wise op.

#[cfg(feature = "cuda")]
use std::sync::OnceLock;

#[cfg(feature = "cuda")]
use super::complex;
use super::loops::{Loop, Run};
use super::quick::Quick;
use crate::ScalarType;
#[cfg(feature = "cuda")]
use crate::{gpu::Kernels, ir::Callee};

/// How an element-wise op's dtypes follow from the one that its inputs promote to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Signature {
    /// The result has the promoted dtype.
    Arithmetic,
    /// Likewise, but integers and bools become the default floating-point dtype.
    Floating,
    /// Like `Arithmetic`, and it is an error if the second input is an integer zero. The CPU's
    /// scalar function then returns `None`, and the GPU's never sees one.
    Division,
    /// The result is `Bool`.
    Predicate,
    /// The first input is a `Bool` condition. The result has the dtype of the others.
    Selection,
}

impl Signature {
    #[inline]
    pub(super) const fn result_dtype(self, common: ScalarType) -> ScalarType {
        if matches!(self, Self::Predicate) { ScalarType::Bool } else { common }
    }

    /// The dtype that input `index` is converted to before any widening for arithmetic.
    #[inline]
    pub(super) const fn input_dtype(self, index: usize, common: ScalarType) -> ScalarType {
        if matches!(self, Self::Selection) && index == 0 { ScalarType::Bool } else { common }
    }
}

/// The dtypes that arithmetic is done in have the discriminants below this.
const DTYPES: usize = ScalarType::BFloat16 as usize + 1;

/// An element-wise op, to keep in a `static`: the rule for its dtypes, and its scalar function for
/// the CPU and for the GPU.
///
/// ```text
/// static HYPOT: Function = Function::new("hypot", Signature::Floating)
///     .on_cpu(floats!(|a: T, b: T| a.hypot(b)))
///     .on_gpu("(M a, M b) { return ::hypot(a, b); }");
/// ```
///
/// The op takes the dtypes that it has a CPU function for, on both devices. The 16-bit floats are
/// computed as `f32` unless they have their own, and complex32 as complex64. An op that takes complex numbers conjugates its
/// slopes: see Note [Complex gradients].
#[cfg_attr(not(feature = "cuda"), expect(dead_code))]
pub(crate) struct Function {
    name: &'static str,
    pub(super) signature: Signature,
    pub(super) inputs: usize,
    pub(super) parameters: usize,
    pub(super) exact_factor: bool,
    /// By the discriminant of the dtype that arithmetic is done in.
    loops: [Option<Run>; DTYPES],
    pub(super) quick: Quick,
    gpu_helpers: &'static str,
    pub(super) is_fusable: bool,
    gpu_source: &'static str,
    complex_source: Option<&'static str>,
    #[cfg(feature = "cuda")]
    kernels: OnceLock<Kernels>,
}

impl Function {
    /// `name` is that of the function in the GPU's source.
    pub(crate) const fn new(name: &'static str, signature: Signature) -> Self {
        Self {
            name,
            signature,
            inputs: 0,
            parameters: 0,
            exact_factor: false,
            loops: [None; DTYPES],
            quick: Quick::NONE,
            gpu_helpers: "",
            is_fusable: true,
            gpu_source: "",
            complex_source: None,
            #[cfg(feature = "cuda")]
            kernels: OnceLock::new(),
        }
    }

    /// Adds the CPU's function for some dtypes, from [`bools`](super::bools),
    /// [`integers`](super::integers), [`floats`](super::floats), [`cheap_floats`](super::cheap_floats),
    /// [`complexes`](super::complexes) or
    /// [`analytic`](super::analytic). One whose types do not fit the signature fails to compile.
    pub(crate) const fn on_cpu(mut self, mut loops: &[Loop]) -> Self {
        while let [next, rest @ ..] = loops {
            assert!(next.fits(self.signature), "the function's types do not fit the signature");
            let is_narrow = matches!(next.dtype, ScalarType::Half | ScalarType::BFloat16);
            assert!(!is_narrow || next.inputs + next.parameters == 1, "scalars are always wide");
            let alike = self.inputs == next.inputs && self.parameters == next.parameters;
            assert!(self.inputs == 0 || alike, "the functions take different arguments");
            (self.inputs, self.parameters) = (next.inputs, next.parameters);
            self.loops[next.dtype as usize] = Some(next.run);
            if let Some(quick) = next.quick {
                self.quick = quick;
            }
            loops = rest;
        }
        self
    }

    /// Sets the GPU's function: its parameters and its body, in C++. `M` is the type that arithmetic
    /// is done in, and `Wrapping<M>` is one in which integers wrap around.
    ///
    /// Write `::fma` wherever an inexact product feeds a sum. The C++ compiler would otherwise choose whether
    /// to round the product, and may choose one way for the eager kernel and the other for a fused one.
    pub(crate) const fn on_gpu(mut self, source: &'static str) -> Self {
        self.gpu_source = source;
        self
    }

    /// Sets the GPU's function for complex numbers, where the one for real numbers will not do. That
    /// often does, since `complex.h` gives `M` the same operators and functions.
    pub(crate) const fn on_gpu_if_complex(mut self, source: &'static str) -> Self {
        self.complex_source = Some(source);
        self
    }

    /// Adds C++ functions for the GPU's to call. Each starts with `FUNCTION`, which declares `M`.
    pub(crate) const fn with_gpu_helpers(mut self, source: &'static str) -> Self {
        self.gpu_helpers = source;
        self
    }

    /// Adds helpers that leave their many sums of products to the C++ compiler. Another kernel might round
    /// them otherwise, so a compiled graph keeps the eager one.
    pub(crate) const fn with_gpu_series(mut self, source: &'static str) -> Self {
        self.is_fusable = false;
        self.with_gpu_helpers(source)
    }

    /// Takes a second input that is a CPU tensor of rank 0 in full precision, as PyTorch does for
    /// products and quotients. Promotion would round it to the 16-bit float of the first.
    pub(crate) const fn with_exact_factor(mut self) -> Self {
        self.exact_factor = true;
        self
    }

    /// The dtype that the CPU's loop takes values of `dtype` in.
    #[inline]
    pub(super) fn computed(&self, dtype: ScalarType) -> ScalarType {
        if self.loop_for(dtype).is_some() { dtype } else { dtype.op_math() }
    }

    #[inline]
    pub(super) fn loop_for(&self, dtype: ScalarType) -> Option<Run> {
        *self.loops.get(dtype as usize)?
    }
}

#[cfg(feature = "cuda")]
impl Function {
    /// A header that defines these functions under their names, in the namespace `aten::scalar`.
    /// It is meant for a `static`, and is never freed.
    pub(crate) fn gpu_header(functions: &[&Self]) -> &'static str {
        framed(&String::from_iter(functions.iter().map(|one| one.callee().definition()))).leak()
    }

    /// The GPU's function for real numbers.
    pub(crate) fn callee(&self) -> Callee {
        let (name, helpers, source) = (self.name, self.gpu_helpers, self.gpu_source);
        Callee { name, helpers, source, is_predicate: self.signature == Signature::Predicate }
    }

    /// The GPU's kernels for this function.
    #[inline]
    pub(crate) fn kernels(&self) -> &Kernels {
        self.kernels.get_or_init(|| {
            let text = |text: String| &*text.leak();
            let defines = &*Box::leak(Box::new([
                ("OP", self.name),
                ("SIGNATURE", text(format!("{:?}", self.signature))),
                ("INPUTS", text(self.inputs.to_string())),
                ("PARAMETERS", text(self.parameters.to_string())),
            ]));
            let headers = Box::leak(Box::new([("function.h", Self::gpu_header(&[self]))]));
            let mut dtypes = crate::base::dispatch::COMPUTE.to_vec();
            dtypes.retain(|dtype| self.loop_for(dtype.op_math()).is_some());
            let mut kernels = match dtypes.is_empty() {
                true => Kernels::none(),
                false => super::gpu::kernels(defines).with_headers(headers).with_dtypes(&dtypes),
            };
            kernels.complex = self.loop_for(ScalarType::ComplexFloat).map(|_| {
                let source = self.complex_source.unwrap_or(self.gpu_source);
                let definition = Callee { source, ..self.callee() }.definition();
                let headers = [("function.h", text(framed(&definition))), complex::HEADER];
                &*Box::leak(Box::new(
                    complex::kernels(defines).with_headers(Box::leak(Box::new(headers))),
                ))
            });
            kernels
        })
    }
}

/// The header with these definitions.
#[cfg(feature = "cuda")]
pub(crate) fn framed(definitions: &str) -> String {
    include_str!("function.h").replace("DEFINITIONS\n", definitions)
}
