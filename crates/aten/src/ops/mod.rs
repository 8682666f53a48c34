//! The ops, in families. A family has the public functions, the primitives and the kernels of its
//! ops, and uses another family only as a user would. See Note [Primitives and composites].

pub(crate) mod attention;
pub(crate) mod complex;
pub(crate) mod conv;
pub(crate) mod copy;
pub(crate) mod create;
#[cfg(feature = "fft")]
pub mod fft;
pub(crate) mod image;
pub(crate) mod index;
pub mod linalg;
pub mod loss;
pub(crate) mod matmul;
pub(crate) mod normalize;
pub(crate) mod pointwise;
pub(crate) mod pool;
pub(crate) mod random;
pub(crate) mod recurrent;
pub(crate) mod reduce;
pub(crate) mod sort;
pub(crate) mod view;

/// Every GPU kernel that an op can load.
#[cfg(feature = "cuda")]
pub(crate) fn kernels() -> Vec<&'static crate::gpu::Kernels> {
    let mut kernels = crate::iter::KERNELS.to_vec();
    kernels.extend(attention::KERNELS);
    kernels.extend(complex::kernels());
    kernels.extend(conv::KERNELS);
    kernels.extend(copy::KERNELS);
    kernels.extend(create::KERNELS);
    #[cfg(feature = "fft")]
    kernels.push(&fft::WEIGH);
    kernels.extend(image::KERNELS);
    kernels.extend(index::KERNELS);
    #[cfg(feature = "linalg")]
    kernels.push(&linalg::DIRECT);
    kernels.extend(loss::kernels());
    kernels.extend(matmul::kernels());
    kernels.extend(normalize::KERNELS);
    kernels.extend(pointwise::kernels());
    kernels.extend(pool::KERNELS);
    kernels.extend(random::kernels());
    kernels.extend(reduce::KERNELS);
    kernels.extend(sort::KERNELS);
    kernels
}
