//! The view of a diagonal.

use crate::array::Array;
use crate::base::op::{Op, ensure};
use crate::tensor::history::{Place, Window};
use crate::tensor::{Derivatives, Primitive};
use crate::{Result, Tensor};

impl Tensor {
    /// A view of a diagonal of the matrices whose rows are along `dim1` and whose columns are along
    /// `dim2`. It takes the place of those two as the last dimension. Diagonal 0 is the main one, and
    /// positive ones are above it.
    ///
    /// ```
    /// let x = aten::arange(9, aten::Device::CPU)?.view([3, 3])?;
    /// assert_eq!(x.diagonal(1, 0, 1)?.to_vec::<i64>()?, [1, 5]);
    /// # Ok::<(), aten::Error>(())
    /// ```
    #[track_caller]
    #[doc(alias = "linalg_diagonal")]
    pub fn diagonal(&self, offset: i64, dim1: i64, dim2: i64) -> Result<Tensor> {
        let op = Op::new("diagonal");
        let dims = [op.wrap_dim(dim1, self.rank())?, op.wrap_dim(dim2, self.rank())?];
        ensure!(
            op,
            dims[0] != dims[1],
            Index,
            "{dim1} and {dim2} are the same dimension of sizes {:?}",
            self.sizes()
        );
        op.call_view(Diagonal { offset, dims }, self)
    }
}

/// Diagonal `offset` of two dimensions, which exist and differ.
struct Diagonal {
    offset: i64,
    dims: [usize; 2],
}

impl Diagonal {
    fn of(&self, Place { mut sizes, mut strides, mut offset }: Place) -> Place {
        let [rows, columns] = self.dims;
        let (down, along) = (self.offset.saturating_neg().max(0), self.offset.max(0));
        let length = (sizes[rows] - down).min(sizes[columns] - along).max(0);
        // These saturate only where no element is reached through them.
        if length > 0 {
            let start = down.saturating_mul(strides[rows]) + along.saturating_mul(strides[columns]);
            offset = offset.saturating_add(start);
        }
        let stride = strides[rows].saturating_add(strides[columns]);
        for dim in [rows.max(columns), rows.min(columns)] {
            sizes.remove(dim);
            strides.remove(dim);
        }
        sizes.push(length);
        strides.push(stride);
        Place { sizes, strides, offset }
    }
}

impl Primitive for Diagonal {
    type Inputs<'a> = &'a Array;
    type Output = Array;

    fn run(&self, _: Op, input: Self::Inputs<'_>) -> Result<Array> {
        let (sizes, strides) = (input.sizes().into(), input.strides().into());
        let part = self.of(Place { sizes, strides, offset: input.storage_offset() });
        Ok(input.restride(part.sizes, part.strides, part.offset))
    }

    fn derive(&self, d: &mut Derivatives<'_>) {
        let Some(whole) = d.tensor(0).map(Place::packed) else { return };
        let window = Window { part: self.of(whole.clone()), whole };
        d.of(0, [], move |grad, []| Ok(window.around(grad)));
    }
}
