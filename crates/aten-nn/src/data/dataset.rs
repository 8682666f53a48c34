//! Items, and joining them into batches.

use std::sync::Arc;

use aten::{Result, Tensor};

use crate::base::ensure;

/// Items that can be read in any order, from any thread.
///
/// A tensor is one, whose items are the entries of its first dimension. So are a `Vec` of items, and a tuple
/// of datasets, which is as long as its shortest.
#[doc(alias = "TensorDataset")]
pub trait Dataset: Send + Sync + 'static {
    /// One item.
    type Item: Collate;

    /// The number of items.
    fn len(&self) -> usize;

    /// Whether there are none.
    fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The item at `index`. Whatever is random about it should follow from `seed`, which differs for each item
    /// and epoch. Then it is the same with any number of workers, and after a resumption.
    #[doc(alias = "__getitem__")]
    fn sample(&self, index: usize, seed: u64) -> Result<Self::Item>;
}

/// An item that a list of its kind makes a batch of. Tensors are stacked, numbers become a tensor, and
/// strings stay a list. Tuples are joined part by part.
///
/// For items that need padding, implement this on a type of your own.
#[doc(alias = "collate_fn", alias = "default_collate")]
pub trait Collate: Sized {
    /// Several items.
    type Batch: Send + 'static;

    /// Joins items, of which there is at least one. Each tensor of the batch goes through `place`, which takes
    /// it to the loader's device.
    fn collate(
        items: Vec<Self>,
        place: &mut dyn FnMut(Tensor) -> Result<Tensor>,
    ) -> Result<Self::Batch>;
}

impl Collate for Tensor {
    type Batch = Tensor;

    fn collate(
        items: Vec<Self>,
        place: &mut dyn FnMut(Tensor) -> Result<Tensor>,
    ) -> Result<Tensor> {
        place(aten::stack(&items, 0)?)
    }
}

impl Collate for String {
    type Batch = Vec<String>;

    fn collate(
        items: Vec<Self>,
        _: &mut dyn FnMut(Tensor) -> Result<Tensor>,
    ) -> Result<Self::Batch> {
        Ok(items)
    }
}

macro_rules! numbers {
    ($($type:ty),+) => {$(
        impl Collate for $type {
            type Batch = Tensor;

            fn collate(items: Vec<Self>, place: &mut dyn FnMut(Tensor) -> Result<Tensor>) -> Result<Tensor> {
                let count = items.len() as i64;
                place(Tensor::from_vec(items, [count])?)
            }
        }
    )+};
}

numbers!(bool, u8, u32, i32, i64, f32, f64);

impl Dataset for Tensor {
    type Item = Tensor;

    fn len(&self) -> usize {
        self.sizes().first().map_or(0, |&size| size as usize)
    }

    fn sample(&self, index: usize, _: u64) -> Result<Tensor> {
        self.select(0, index as i64)
    }
}

impl<T: Collate + Clone + Send + Sync + 'static> Dataset for Vec<T> {
    type Item = T;

    fn len(&self) -> usize {
        Vec::len(self)
    }

    fn sample(&self, index: usize, _: u64) -> Result<T> {
        ensure!(
            index < self.len(),
            Index,
            "index {index} is out of range for {} items",
            self.len()
        );
        Ok(self[index].clone())
    }
}

impl<D: Dataset + ?Sized> Dataset for Arc<D> {
    type Item = D::Item;

    fn len(&self) -> usize {
        D::len(self)
    }

    fn sample(&self, index: usize, seed: u64) -> Result<D::Item> {
        D::sample(self, index, seed)
    }
}

macro_rules! tuple {
    ($($at:tt: $Part:ident),+) => {
        impl<$($Part: Collate),+> Collate for ($($Part,)+) {
            type Batch = ($($Part::Batch,)+);

            fn collate(items: Vec<Self>, place: &mut dyn FnMut(Tensor) -> Result<Tensor>) -> Result<Self::Batch> {
                let lists: ($(Vec<$Part>,)+) = items.into_iter().collect();
                Ok(($($Part::collate(lists.$at, place)?,)+))
            }
        }

        impl<$($Part: Dataset),+> Dataset for ($($Part,)+) {
            type Item = ($($Part::Item,)+);

            fn len(&self) -> usize {
                usize::MAX$(.min(self.$at.len()))+
            }

            fn sample(&self, index: usize, seed: u64) -> Result<Self::Item> {
                Ok(($(self.$at.sample(index, seed)?,)+))
            }
        }
    };
}

tuple!(0: A, 1: B);
tuple!(0: A, 1: B, 2: C);
tuple!(0: A, 1: B, 2: C, 3: D);
