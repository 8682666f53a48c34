//! A matrix product as a back end gets it.

/// The element type of a product. The 16-bit types accumulate in 32 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DataType {
    /// IEEE half precision.
    F16,
    /// bfloat16.
    BF16,
    /// Single precision.
    F32,
    /// Double precision.
    F64,
}

impl DataType {
    pub(crate) fn size(self) -> usize {
        match self {
            Self::F16 | Self::BF16 => 2,
            Self::F32 => 4,
            Self::F64 => 8,
        }
    }
}

/// A product as a column-major BLAS takes it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct GemmCall {
    pub(crate) data_type: DataType,
    /// m, n and k.
    pub(crate) sizes: [i32; 3],
    /// a, b and c, which is never transposed.
    pub(crate) operands: [Operand; 3],
    pub(crate) batch: i32,
    pub(crate) alpha: f64,
    pub(crate) beta: f64,
    pub(crate) tf32: bool,
    /// The address of m elements to add to each column.
    pub(crate) bias: Option<u64>,
}

pub(crate) type GemmShape = (DataType, [i32; 3], [Operand; 3], i32, [bool; 2], bool, Option<u64>);

impl GemmCall {
    /// All that a library could refuse it for: the call, with only the alignments of its addresses.
    pub(crate) fn shape(&self) -> GemmShape {
        let low = |address: u64| address % 256;
        let operands = self.operands.map(|of| Operand { address: low(of.address), ..of });
        let zeros = [self.alpha == 0.0, self.beta == 0.0];
        (self.data_type, self.sizes, operands, self.batch, zeros, self.tf32, self.bias.map(low))
    }

    pub(crate) fn addresses_mut(&mut self) -> impl Iterator<Item = &mut u64> {
        self.operands.iter_mut().map(|operand| &mut operand.address).chain(&mut self.bias)
    }

    /// `alpha` and `beta`, each in the type that the product accumulates in.
    pub(crate) fn scales(&self) -> [[u64; 1]; 2] {
        let bits = |scale: f64| {
            if self.data_type == DataType::F64 {
                scale.to_bits()
            } else {
                (scale as f32).to_bits().into()
            }
        };
        [[bits(self.alpha)], [bits(self.beta)]]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Operand {
    pub(crate) address: u64,
    pub(crate) leading: i32,
    pub(crate) transposed: bool,
    pub(crate) batch_stride: i64,
}
