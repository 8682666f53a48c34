//! The routines of the vendors' maths libraries, as plain data.
//!
//! Every operand is aligned to 16 bytes, and packed unless it has strides. No size is zero. Each kind lists
//! its operands in the order in which a run takes them.

/// One piece of work for a library, with all that is known before the addresses are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "each variant has its type's")]
pub enum Routine {
    Convolution(Convolution),
    Fourier(Fourier),
    ScaledProduct(ScaledProduct),
    Dense(Dense),
    Attention(Attention),
}

/// The type of an operand's elements. The values are those of `cudaDataType`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "the names say it")]
pub enum Number {
    F32 = 0,
    F64 = 1,
    F16 = 2,
    ComplexF32 = 4,
    ComplexF64 = 5,
    BF16 = 14,
    F8E4m3 = 28,
    F8E5m2 = 29,
}

/// Scaled dot-product attention on operands of `[batch, heads, rows, columns]`, whose rows are contiguous.
///
/// The operands are the query, the key, the value and the result, then those that the [`Pass`] adds, and
/// then any mask.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Attention {
    /// A float of 16 bits.
    pub number: Number,
    /// What is computed.
    pub pass: Pass,
    /// The samples.
    pub batch: i64,
    /// Those of the query, and those of the key and the value, which divide them.
    pub heads: [i64; 2],
    /// The queries and the keys.
    pub lengths: [i64; 2],
    /// The columns of the key and of the value.
    pub widths: [i64; 2],
    /// The elements between samples, heads and rows, which are positive multiples of 8. They are those of the
    /// query, the key, the value and the result, and then of the four gradients if the pass has them.
    pub strides: [[i64; 3]; 8],
    /// The same for a mask that is added to the scores. They may be any, and are 0 where it is broadcast.
    pub mask: Option<[i64; 3]>,
    /// Query `i` sees no key after `i + diagonal`.
    pub diagonal: Option<i64>,
    /// It sees only this many keys, which end with that one.
    pub window: Option<i64>,
    /// The float32 factor of the scores.
    pub scale_bits: u32,
}

/// What an [`Attention`] computes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Pass {
    /// Writes the result.
    Forward,
    /// Also writes a float32 for each query: the logarithm of the sum of the exponentials of its scores.
    ForwardWithLogsumexp,
    /// Reads those two, of which the second must be finite, and the result's gradient. It writes the gradients
    /// of the query, the key and the value, whose last bits may differ from run to run.
    Backward,
}

impl Pass {
    /// How many operands it has without a mask.
    pub(crate) fn operands(self) -> usize {
        match self {
            Self::Forward => 4,
            Self::ForwardWithLogsumexp => 5,
            Self::Backward => 9,
        }
    }
}

/// Computes one of the input, the weight and the output of a convolution from the other two.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Convolution {
    /// A float of at least 16 bits.
    pub number: Number,
    /// The operand that is written.
    pub result: Side,
    /// The samples.
    pub batch: i64,
    /// The groups of channels.
    pub groups: i64,
    /// The channels of one group in the input and in the output.
    pub channels: [i64; 2],
    /// Depth, height and width.
    pub axes: [Axis; 3],
    /// Whether the channels are innermost in all three operands.
    pub channels_last: bool,
    /// Whether it adds to what the result holds.
    pub adds: bool,
    /// Whether float32 may be rounded to TF32.
    pub tf32: bool,
    /// Whether every run must give the same bits.
    pub deterministic: bool,
}

/// The operands of a [`Convolution`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "the names say it")]
pub enum Side {
    Input,
    Weight,
    Output,
}

/// One dimension of space. The output has as many positions as fit in the padded input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "the names say it")]
pub struct Axis {
    pub input: i64,
    pub output: i64,
    pub kernel: i64,
    pub stride: i64,
    pub dilation: i64,
    pub padding: [i64; 2],
}

/// Unscaled Fourier transforms, from an input to an output.
///
/// One from real numbers is forward, and gives the first half of the last dimension. One to real numbers
/// is inverse, wants the half of a spectrum that is truly symmetric, and overwrites it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Fourier {
    /// Those of the input and the output.
    pub numbers: [Number; 2],
    /// The points in each dimension, from the outermost. Zeros follow the last.
    pub lengths: [i64; 3],
    /// The number of transforms.
    pub batch: i64,
    /// The direction.
    pub inverse: bool,
}

/// The product of `m` × `k` by the transpose of `n` × `k`, both of 8-bit floats, by rows. The operands are
/// those two, the result, their two float32 scales, and any bias, which has the result's type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ScaledProduct {
    /// Those of the three matrices.
    pub numbers: [Number; 3],
    /// `m`, `n` and `k`.
    pub sizes: [i64; 3],
    /// Whether each row of the two matrices has a scale of its own.
    pub scales_rows: bool,
    /// Whether there is a bias for each column.
    pub has_bias: bool,
}

/// LAPACK's work on a batch of matrices of float64 or of its complex numbers, by columns. The first
/// operand is those matrices, which are overwritten, and the second is an int32 `info` for each.
///
/// A run waits for the device, and cannot be captured.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Dense {
    /// What is done to each matrix.
    pub job: Job,
    /// Whether the numbers are complex.
    pub is_complex: bool,
    /// The rows and the columns.
    pub sizes: [i32; 2],
    /// The number of matrices.
    pub batch: i64,
}

/// A [`Dense`] routine, and its further operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "the fields are LAPACK's")]
pub enum Job {
    /// `trsm` from the left. It reads the triangles, and leaves `info` alone.
    Triangular { upper: bool, unit: bool },
    /// `getrf`, which writes the int32 pivots.
    Lu,
    /// `potrf` of the lower triangle.
    Cholesky,
    /// `geqrf`, which writes the factors of the reflectors.
    Qr,
    /// `syevd` of the lower triangle, which writes the real values.
    Eigh { vectors: bool },
    /// Writes the real singular values, and then as many left and right vectors. Even without `vectors`
    /// it needs room for them.
    Svd { vectors: bool },
}
