//! Matrix products on a GPU: our own kernels for one row, else the vendor's BLAS, else tiles
//! or, for a few long sums, parts of those.

use std::io::{self, Write};
use std::sync::{LazyLock, Once, OnceLock};

use bytemuck::NoUninit;
use hip_rt::{BackendKind, Capability, DataType, ErrorCode, Gemm, Matrix, Runtime};

use super::allow_tf32;
use super::padded::{Padding, unpad};
use super::product::{Product, SCALE};
use crate::array::Array;
use crate::base::dispatch::FLOATING;
use crate::base::op::{During, Op};
use crate::base::shape::dims;
use crate::gpu::{
    Divider, GROUP_HEADER, Kernels, Launcher, Offsets, TILE, TILE_HEADER, VECTOR_BYTES, blocks,
    constants,
};
use crate::ir::{Extent, Kind, LONGEST_PRODUCT, Loop};
use crate::iter::Function;
use crate::{Activation, ErrorKind, Result, ScalarType};

static VECTOR: LazyLock<Kernels> = LazyLock::new(|| {
    use Activation::{Gelu, GeluTanh, Relu, Silu};
    let activations = Function::gpu_header(&[Relu, Gelu, GeluTanh, Silu].map(Activation::function));
    Kernels::new("matmul_vector.hip", include_str!("vector.hip"), &["dot_columns", "add_rows"])
        .with_dtypes(FLOATING)
        .with_headers(Vec::leak(vec![GROUP_HEADER, ("activations.h", activations)]))
        .with_constants(constants![
            COLUMNS_THREADS,
            ROWS_THREADS,
            ROWS_WIDTH,
            RELU = Relu,
            GELU = Gelu,
            GELU_TANH = GeluTanh,
            SILU = Silu,
        ])
});

static TILED: Kernels = Kernels::new("matmul_tiled.hip", include_str!("tiled.hip"), &["multiply"])
    .with_dtypes(FLOATING)
    .with_dtypes(&[ScalarType::Long])
    .with_constants(constants![TILE])
    .with_headers(&[GROUP_HEADER, TILE_HEADER]);

static PARTIAL: Kernels =
    Kernels::new("matmul_partial.hip", include_str!("partial.hip"), &["partial_dots", "add_parts"])
        .with_dtypes(FLOATING)
        .with_dtypes(&[ScalarType::Long]);

pub(crate) fn kernels() -> [&'static Kernels; 4] {
    [&VECTOR, &TILED, &PARTIAL, SCALE.kernels()]
}

/// The most threads in a block of `dot_columns`, in one of `add_rows`, and along the latter's x.
const COLUMNS_THREADS: usize = 256;
const ROWS_THREADS: usize = 512;
const ROWS_WIDTH: usize = 32;

/// Bounds on the batches, terms and columns of the vector kernels. Batches and columns must fit the
/// grid. One block sums all the terms of an element, so a longer sum is left to a BLAS.
const LIMITS: [usize; 3] = [1 << 16, 1 << 16, 1 << 22];

/// `Product` in vector.hip.
#[derive(Clone, Copy, NoUninit)]
#[repr(C)]
struct VectorProduct {
    n: i32,
    k: i32,
    x_batch: i64,
    matrix_batch: i64,
    line: i64,
    addend: [i64; 2],
    residual: [i64; 2],
    activation: i64,
}

/// Launches the product with all that follows it, if it is a row times an aligned matrix. `sizes`
/// are those of the result.
pub(super) fn try_fused(
    op: Op,
    product: &Product,
    sizes: &[i64],
    [addend, residual]: [Option<&Array>; 2],
    activation: Option<Activation>,
) -> Result<bool> {
    let Some(Product { c, a: x, b: matrix, alpha, beta }) = product.with_one_row() else {
        return Ok(false);
    };
    let ([batches, k, n], piece) = (dims(matrix.sizes()), VECTOR_BYTES / c.element_size());
    let by_columns = matrix.has_whole_pieces(1) && x.has_whole_pieces(2);
    let by_rows = matrix.has_whole_pieces(2) && x.strides()[2] == 1;
    let fits = [batches, k, n].into_iter().zip(LIMITS).all(|(size, limit)| size < limit);
    if !(by_columns || by_rows) || !fits || !c.dtype().is_floating_point() {
        return Ok(false);
    }

    let gpu = op.launcher(c.device())?;
    let (entry, line, block, columns) = if by_columns {
        let width = (k / piece).div_ceil(4).next_power_of_two().min(COLUMNS_THREADS);
        let height = (128 / width).max(1);
        ("dot_columns", matrix.strides()[2], [width, height], height)
    } else {
        // Narrow enough that nearly every multiprocessor gets a block, and at least 32 bytes wide.
        let wanted = gpu.properties().multiprocessors() as usize * 3 / 4;
        let share = (batches * n / piece / wanted.max(1)).clamp(2, ROWS_WIDTH);
        let width = (1 << share.ilog2()).min((n / piece).next_power_of_two());
        // Where blocks are many, smaller ones share a multiprocessor, and one reads while the other adds up.
        let most =
            if batches * n / piece / width > 4 * wanted { ROWS_THREADS / 2 } else { ROWS_THREADS };
        let height = k.div_ceil(4).next_power_of_two().clamp((64 / width).max(8), most / width);
        ("add_rows", matrix.strides()[1], [width, height], width * piece)
    };
    let by_batch = |term: &Array| op.reshape(&op.expand(term, sizes)?, &[-1, n as i64]);
    let addend = addend.map(by_batch).transpose()?;
    let residual = residual.map(by_batch).transpose()?;
    let strides =
        |term: &Option<Array>| term.as_ref().map_or([0; 2], |t| [0, 1].map(|dim| t.strides()[dim]));
    let arguments = VectorProduct {
        n: n as i32,
        k: k as i32,
        x_batch: x.strides()[0],
        matrix_batch: matrix.strides()[0],
        line,
        addend: strides(&addend),
        residual: strides(&residual),
        activation: activation.map_or(0, |activation| activation as i64),
    };
    let kernel = gpu.kernel(&VECTOR, entry, c.dtype())?;
    let grid = [blocks(n, columns), batches as u32];
    let mut launch = gpu.launch(kernel, grid, block.map(|threads| threads as u32));
    launch
        .writing(&c)
        .reading(&x)
        .reading(&matrix)
        .reading(addend.as_ref())
        .reading(residual.as_ref());
    launch.arg(arguments).scalar(alpha, c.dtype().op_math()).scalar(beta, c.dtype().op_math());
    launch.describe(|| {
        let product = Product { c: c.clone(), a: x.clone(), b: matrix.clone(), alpha, beta };
        let fits = by_columns && k as i64 <= LONGEST_PRODUCT;
        fits.then(|| describe(&product, [addend.as_ref(), residual.as_ref()], activation))
    });
    launch.raw().start_early();
    // SAFETY: the sizes and strides are the tensors' own, and what is read in pieces is aligned.
    unsafe { launch.run() }?;
    Ok(true)
}

/// `dot_columns` as the compiler takes it: a row of the loop for each element of the result.
fn describe(
    product: &Product,
    [addend, residual]: [Option<&Array>; 2],
    activation: Option<Activation>,
) -> Loop {
    let Product { c, a: x, b: matrix, alpha, beta } = product;
    let ([batches, k, n], wide) = ([0, 1, 2].map(|dim| matrix.sizes()[dim]), c.dtype().op_math());
    let mut body = Loop::of_rows(matrix.numel(), k);
    let load = |body: &mut Loop, array: &Array, [term, column, batch]: [i64; 3]| {
        body.load(array, body.position().along([(k, term), (n, column), (batches, batch)]), wide)
    };
    let added =
        |body: &mut Loop, term: &Array| load(body, term, [0, term.strides()[1], term.strides()[0]]);
    let rounded = |body: &mut Loop, value| {
        [c.dtype(), wide].iter().fold(value, |value, &to| body.cast(value, to))
    };
    let weight = load(&mut body, matrix, [1, matrix.strides()[2], matrix.strides()[0]]);
    let factors = [weight, load(&mut body, x, [1, 0, x.strides()[0]])];
    let mut y = body.push(Kind::Dot, wide, &factors);
    if alpha.cast::<f64>() != 1.0 {
        let alpha = body.constant(*alpha, wide);
        y = body.formula("$0 * $1", &[y, alpha]);
    }
    if let Some(addend) = addend {
        let inputs = [y, body.constant(*beta, wide), added(&mut body, addend)];
        y = body.formula("$0 + $1 * $2", &inputs);
    }
    if let Some(activation) = activation {
        let linear = rounded(&mut body, y);
        y = body.push(Kind::Call(activation.function().callee()), wide, &[linear]);
    }
    if residual.is_some() || activation.is_some() {
        let residual =
            residual.map(|term| added(&mut body, term)).unwrap_or_else(|| body.constant(0, wide));
        let inputs = [rounded(&mut body, y), residual];
        y = body.formula("$0 + $1", &inputs);
    }
    body.store(c, body.position().quotient(k), y, Extent::Row);
    body
}

/// Launches the product with its addend, if that is a row which the BLAS can add as it stores.
pub(super) fn try_with_bias(op: Op, product: &Product, addend: &Array) -> Result<bool> {
    let gpu = op.launcher(addend.device())?;
    let is_row = addend.sizes() == &product.c.sizes()[2..] && addend.is_contiguous();
    let can_add = gpu.properties().supports(Capability::BlasBias)
        && addend.dtype().is_reduced_floating_point();
    Ok(is_row
        && can_add
        && product.beta.cast::<f64>() == 1.0
        && Padding::of(product).is_none()
        && try_blas(&gpu, product, Some(addend))?)
}

pub(super) fn multiply(op: Op, product: &Product) -> Result<()> {
    match Padding::of(product).map(|padding| padding.apply(op, product)) {
        Some(Ok(padded)) => {
            multiply_as_laid_out(op, &padded).and_then(|()| unpad(op, &padded, product))
        }
        Some(Err(error)) if error.kind() != ErrorKind::OutOfMemory => Err(error),
        _ => multiply_as_laid_out(op, product),
    }
}

fn multiply_as_laid_out(op: Op, product: &Product) -> Result<()> {
    let Product { c, a, b, alpha, beta } = product;
    let gpu = op.launcher(c.device())?;
    let ([batches, m, k], [_, _, n]) = (dims(a.sizes()), dims(b.sizes()));
    // A BLAS may add all the terms of so few results in one run, which loses digits.
    let is_long = k >= 1 << 16 && m * n <= 32;
    if !is_long && try_blas(&gpu, product, None)? {
        return Ok(());
    }
    // A tile would be mostly padding, or would leave all the terms to one block.
    if (k >= 1 << 10 && m.min(n) <= 4) || (k >= 1 << 16 && m * n <= TILE * TILE) {
        return in_parts(&gpu, product);
    }
    let strides = |matrix: &Array| [0, 1, 2].map(|dim| matrix.strides()[dim]);
    let grid = blocks(batches * m.div_ceil(TILE) * n.div_ceil(TILE), 1);
    let mut launch =
        gpu.launch(gpu.kernel(&TILED, "multiply", c.dtype())?, grid, [TILE as u32 / 4; 2]);
    launch.writing(c).reading(a).arg(strides(a)).reading(b).arg(strides(b));
    launch.arg(batches).arg(m).arg(n).arg(k);
    launch.scalar(*alpha, c.dtype().op_math()).scalar(*beta, c.dtype().op_math());
    // SAFETY: the sizes and strides are the tensors' own.
    unsafe { launch.run() }
}

/// Cuts each element's sum into parts, which further launches add up. That gives every thread work, and
/// keeps a long sum from outgrowing its terms, as one of float32 ones does at 2^24.
fn in_parts(gpu: &Launcher, Product { c, a, b, alpha, beta }: &Product) -> Result<()> {
    /// The terms in a part, unless that would make more than `MOST_PARTS` in all.
    const TERMS: i64 = 256;
    const MOST_PARTS: i64 = 1 << 24;
    let (op, wide, k) = (gpu.op(), c.dtype().op_math(), a.sizes()[2]);
    let parts = (k / TERMS).min(MOST_PARTS / c.numel()).max(1);
    let allocate = |parts| op.empty(&[c.sizes(), &[parts]].concat(), wide, c.device());
    let mut out = allocate(parts)?;
    let (of_a, of_b) = (a.strides(), b.strides());
    let elements = Offsets::of(c.sizes(), [&[of_a[0], of_a[1], 0], &[of_b[0], 0, of_b[2]]]);
    let kernel = gpu.kernel(&PARTIAL, "partial_dots", c.dtype())?;
    // SAFETY: the sizes and strides are the tensors' own, and `out` has `parts` for each element.
    unsafe {
        gpu.launch(kernel, blocks(out.numel() as usize, 256), 256)
            .writing(&out)
            .arg(out.numel())
            .arg(Divider::new(parts as u64))
            .reading(c)
            .reading(a)
            .arg(of_a[2])
            .reading(b)
            .arg(of_b[1])
            .arg(k)
            .arg(elements)
            .scalar(*alpha, wide)
            .scalar(*beta, wide)
            .run()?;
    }
    let kernel = gpu.kernel(&PARTIAL, "add_parts", c.dtype())?;
    while let parts @ 2.. = out.sizes()[3] {
        let fewer = (parts + TERMS - 1) / TERMS;
        let sums = allocate(fewer)?;
        let mut launch = gpu.launch(kernel, blocks(sums.numel() as usize, 256), 256);
        launch.writing(&sums).arg(sums.numel()).arg(Divider::new(fewer as u64));
        // SAFETY: both arrays are contiguous, with `fewer` and `parts` for each element.
        unsafe { launch.reading(&out).arg(parts).run()? };
        drop(launch);
        out = sums;
    }
    op.copy(c, &out.entry(3, 0))
}

fn try_blas(gpu: &Launcher, product: &Product, bias: Option<&Array>) -> Result<bool> {
    let (op, Product { c, a, b, alpha, beta }) = (gpu.op(), product);
    let data_type = match c.dtype() {
        ScalarType::Half => DataType::F16,
        ScalarType::BFloat16 if gpu.properties().supports(Capability::BlasBFloat16) => {
            DataType::BF16
        }
        ScalarType::Float => DataType::F32,
        ScalarType::Double => DataType::F64,
        _ => return Ok(false),
    };
    if !has_blas(gpu.stream().as_hip().runtime()) {
        return Ok(false);
    }
    let dense = |tensor: &Array| {
        let ([_, rows, columns], [_, row, column]) = (dims(tensor.sizes()), dims(tensor.strides()));
        let by_rows = (column == 1 || columns == 1) && (row >= columns || rows == 1);
        let by_columns = (row == 1 || rows == 1) && (column >= rows || columns == 1);
        if by_rows || by_columns { Ok(tensor.clone()) } else { op.contiguous(tensor) }
    };
    let (a, b) = (dense(a)?, dense(b)?);
    let ([batches, m, k], [_, _, n]) = (dims(a.sizes()), dims(b.sizes()));
    let (a, b, c) = (matrix(gpu, &a)?, matrix(gpu, &b)?, matrix(gpu, c)?);
    let gemm = Gemm::new(data_type, [m, n, k], a, b, c)
        .with_batch(batches)
        .with_scale(alpha.cast(), beta.cast())
        .with_tf32(allow_tf32())
        .with_label(op.label());
    let gemm = match bias {
        Some(bias) => gemm.with_scale(alpha.cast(), 0.0).with_bias(gpu.span(bias)?),
        None => gemm,
    };
    if !gemm.is_supported() {
        return Ok(false);
    }
    match gpu.stream().as_hip().gemm(&gemm) {
        // The library has no kernel for this product, and has queued nothing.
        Err(refusal) if refusal.code() == ErrorCode::NotSupported => {
            if bias.is_none() {
                warn_of_slowness("some matrix products", &refusal);
            }
            Ok(false)
        }
        queued => queued.map(|()| true).during(op),
    }
}

/// Warns once, since the only other sign would be the speed.
fn warn_of_slowness(what: &str, why: &hip_rt::Error) {
    static WARNED: Once = Once::new();
    WARNED.call_once(|| _ = writeln!(io::stderr(), "aten: {what} will be slow, as {why}"));
}

fn has_blas(runtime: &Runtime) -> bool {
    static FOUND: OnceLock<bool> = OnceLock::new();
    let warn = |why: &hip_rt::Error| {
        if runtime.backend() != BackendKind::Emulated {
            warn_of_slowness("matrix products", why);
        }
    };
    *FOUND.get_or_init(|| runtime.check_blas().inspect_err(warn).is_ok())
}

fn matrix<'a>(gpu: &'a Launcher, tensor: &'a Array) -> Result<Matrix<'a>> {
    let [batch, row, column] = dims(tensor.strides());
    Ok(Matrix::new(gpu.span(tensor)?, [row, column]).with_batch_stride(batch))
}
