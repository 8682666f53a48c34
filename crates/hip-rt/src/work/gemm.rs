//! Matrix products by the vendor's BLAS.

use smallvec::SmallVec;

use crate::{
    backend::{DataType, GemmCall, Operand},
    base::Label,
    error::{Result, ensure, error},
    memory::{Access, Span},
};

/// A matrix, or a batch of them, that begins at the start of a span.
#[derive(Clone, Copy, Debug)]
pub struct Matrix<'a> {
    span: Span<'a>,
    strides: [usize; 2],
    batch_stride: usize,
}

impl<'a> Matrix<'a> {
    /// A matrix with these elements from row to row and from column to column.
    pub fn new(span: impl Into<Span<'a>>, strides: [usize; 2]) -> Self {
        Self { span: span.into(), strides, batch_stride: 0 }
    }

    /// Sets the elements from one matrix of a batch to the next. 0, the default, repeats it.
    #[must_use]
    pub fn with_batch_stride(mut self, stride: usize) -> Self {
        self.batch_stride = stride;
        self
    }

    fn transposed(self) -> Self {
        Self { strides: [self.strides[1], self.strides[0]], ..self }
    }

    /// The distance between columns, if the columns are dense as BLAS wants them.
    fn leading(&self, [rows, columns]: [usize; 2]) -> Option<i32> {
        let leading = if columns <= 1 { rows } else { self.strides[1] };
        ((rows <= 1 || self.strides[0] == 1) && leading >= rows)
            .then(|| leading.max(1).try_into().ok())?
    }

    fn operand(&self, [rows, columns]: [usize; 2]) -> Option<Operand> {
        let plain = self.leading([rows, columns]).map(|leading| (leading, false));
        let (leading, transposed) =
            plain.or_else(|| Some((self.transposed().leading([columns, rows])?, true)))?;
        Some(Operand {
            address: self.span.address(),
            leading,
            transposed,
            batch_stride: self.batch_stride.try_into().ok()?,
        })
    }

    /// Whether each dimension steps over all the inner ones. The extent must not overflow.
    fn has_distinct_elements(&self, batch: usize, [rows, columns]: [usize; 2]) -> bool {
        let mut dims =
            [(self.batch_stride, batch), (self.strides[0], rows), (self.strides[1], columns)];
        dims.sort_unstable();
        let mut dims = dims.into_iter().filter(|&(_, size)| size > 1);
        dims.try_fold(1, |len, (stride, size)| (stride >= len).then(|| len + (size - 1) * stride))
            .is_some()
    }

    /// How many elements lie from the first to the last.
    fn extent(&self, batch: usize, [rows, columns]: [usize; 2]) -> Option<usize> {
        let dims =
            [(batch, self.batch_stride), (rows, self.strides[0]), (columns, self.strides[1])];
        if dims.iter().any(|&(size, _)| size == 0) {
            return Some(0);
        }
        dims.iter().try_fold(1_usize, |len, (size, stride)| {
            len.checked_add((size - 1).checked_mul(*stride)?)
        })
    }
}

/// `c = alpha * a @ b + beta * c`, for `a` of m × k, `b` of k × n and `c` of m × n. `c` must
/// overlap neither of the others, nor itself.
///
/// ```
/// use hip_rt::{Config, DataType, Gemm, Matrix, Runtime};
///
/// let runtime = Runtime::new(&Config::from_env()?.with_emulated_fallback(true))?;
/// let stream = runtime.device(0)?.stream()?;
/// let (x, square) = (stream.to_device(&[1.0_f32, 1.0, 0.0, 1.0])?, stream.alloc::<f32>(4)?);
/// let [a, c] = [&x, &square].map(|buffer| Matrix::new(buffer, [2, 1]));
/// let product = Gemm::new(DataType::F32, [2, 2, 2], a, a, c);
/// assert!(product.is_supported());
/// // The emulated device has no BLAS.
/// if runtime.check_blas().is_ok() {
///     stream.gemm(&product)?;
///     assert_eq!(stream.to_vec(&square)?, [1.0, 2.0, 0.0, 1.0]);
/// }
/// # Ok::<(), hip_rt::Error>(())
/// ```
#[doc(alias = "hipblasGemmStridedBatchedEx", alias = "cublasGemmEx")]
#[derive(Clone, Copy, Debug)]
pub struct Gemm<'a> {
    data_type: DataType,
    sizes: [usize; 3],
    matrices: [Matrix<'a>; 3],
    batch: usize,
    alpha: f64,
    beta: f64,
    tf32: bool,
    bias: Option<Span<'a>>,
    pub(crate) label: Label,
}

impl<'a> Gemm<'a> {
    /// `c = a @ b`, where `sizes` is `[m, n, k]`.
    #[track_caller]
    pub fn new(
        data_type: DataType,
        sizes: [usize; 3],
        a: Matrix<'a>,
        b: Matrix<'a>,
        c: Matrix<'a>,
    ) -> Self {
        Self {
            data_type,
            sizes,
            matrices: [a, b, c],
            batch: 1,
            alpha: 1.0,
            beta: 0.0,
            tf32: false,
            bias: None,
            label: Label::new("gemm"),
        }
    }

    /// Computes this many products, with the matrices' batch strides.
    #[must_use]
    pub fn with_batch(mut self, count: usize) -> Self {
        self.batch = count;
        self
    }

    /// Sets `alpha` and `beta`. With a `beta` of 0, `c` is not read.
    #[must_use]
    pub fn with_scale(mut self, alpha: f64, beta: f64) -> Self {
        (self.alpha, self.beta) = (alpha, beta);
        self
    }

    /// Lets a single-precision product round its inputs to TF32, where that is faster.
    #[must_use]
    pub fn with_tf32(mut self, tf32: bool) -> Self {
        self.tf32 = tf32;
        self
    }

    /// Adds n elements to each row, where the device has `Capability::BlasBias`. `is_supported`
    /// then wants one product of 16-bit floats, with all in pieces of 16 bytes and `c` row-major.
    #[doc(hidden)]
    #[must_use]
    pub fn with_bias(mut self, bias: Span<'a>) -> Self {
        self.bias = Some(bias);
        self
    }

    /// Names the product.
    #[must_use]
    pub fn with_label(mut self, label: Label) -> Self {
        self.label = label;
        self
    }

    /// Whether a BLAS can take these sizes and strides: each matrix needs dense rows or dense
    /// columns that do not overlap, and sizes and strides that fit 31 bits.
    pub fn is_supported(&self) -> bool {
        self.call().is_some()
    }

    fn call(&self) -> Option<GemmCall> {
        let ([m, n, k], [a, b, c]) = (self.sizes, self.matrices);
        // A row-major product is the column-major product of the transposes, in reverse.
        let ([m, n], [a, b, c]) = match c.leading([m, n]) {
            Some(_) => ([m, n], [a, b, c]),
            None => ([n, m], [b, a, c].map(Matrix::transposed)),
        };
        c.leading([m, n])?;
        let int = |size: usize| i32::try_from(size).ok();
        let call = GemmCall {
            data_type: self.data_type,
            sizes: [int(m)?, int(n)?, int(k)?],
            operands: [a.operand([m, k])?, b.operand([k, n])?, c.operand([m, n])?],
            batch: int(self.batch)?,
            alpha: self.alpha,
            beta: self.beta,
            tf32: self.tf32,
            bias: self.bias.map(Span::address),
        };
        self.bias.is_none_or(|bias| self.can_add(bias, &call)).then_some(call)
    }

    /// These are the products for which cuBLASLt has fast kernels.
    fn can_add(&self, bias: Span<'_>, call: &GemmCall) -> bool {
        let ([m, n, k], is_aligned) = (self.sizes, |address: u64| address.is_multiple_of(16));
        (self.data_type.size(), self.batch, self.matrices[2].strides[1]) == (2, 1, 1)
            && [m, n, k].iter().all(|size| (2..1 << 20).contains(size))
            && (n % 8, k % 8, bias.len()) == (0, 0, 2 * n)
            && is_aligned(bias.address())
            && call.operands.iter().all(|of| is_aligned(of.address) && of.leading % 8 == 0)
    }

    pub(crate) fn accesses(&self) -> SmallVec<[Access<'a>; 4]> {
        let [a, b, c] = self.matrices;
        let reads = [a.span, b.span].into_iter().chain(self.bias).map(Access::read);
        [Access::write(c.span)].into_iter().chain(reads).collect()
    }

    /// The call, unless there is nothing to compute, and the device that it is for.
    pub(crate) fn check(&self) -> Result<(Option<GemmCall>, usize)> {
        let (name, size, [m, n, k]) = (self.label.name(), self.data_type.size(), self.sizes);
        let addresses = |matrix: &Matrix, which: &str, shape| -> Result<_> {
            let (start, bytes) = (matrix.span.address(), matrix.span.len());
            let len = matrix.extent(self.batch, shape).filter(|&len| len <= bytes / size);
            let len = len.ok_or_else(|| {
                error!(InvalidValue, "{name}: matrix {which} runs past its {bytes} bytes")
            })?;
            let aligned = start.is_multiple_of(size as u64);
            ensure!(aligned, InvalidValue, "{name}: matrix {which} is not aligned to its elements");
            Ok(start..start + (len * size) as u64)
        };
        let a = addresses(&self.matrices[0], "a", [m, k])?;
        let b = addresses(&self.matrices[1], "b", [k, n])?;
        let c = addresses(&self.matrices[2], "c", [m, n])?;
        let device = self.matrices[2].span.memory().place().device();
        let device =
            device.ok_or_else(|| error!(InvalidValue, "{name}: matrix c is not on a device"))?;
        self.accesses().iter().try_for_each(|access| access.check_device(device, self.label))?;
        if m == 0 || n == 0 || self.batch == 0 {
            return Ok((None, device));
        }
        let call = self.call().ok_or_else(|| {
            error!(InvalidValue, "{name}: a BLAS cannot take these sizes and strides")
        })?;
        let mut inputs = [a, b].into_iter().chain(self.bias.map(Span::range));
        let apart = inputs.all(|input| input.start.max(c.start) >= input.end.min(c.end));
        ensure!(
            apart && self.matrices[2].has_distinct_elements(self.batch, [m, n]),
            InvalidValue,
            "{name}: matrix c overlaps a, b or itself"
        );
        Ok((Some(call), device))
    }
}
