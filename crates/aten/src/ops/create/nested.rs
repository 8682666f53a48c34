//! Tensors from numbers in nested arrays, slices and `Vec`s.

use crate::base::op::{During, Op, bail, composite};
use crate::base::shape::{self, Dims};
use crate::cpu::cast::Value;
use crate::{Complex, Device, Result, Scalar, ScalarType, Tensor, TensorOptions, bf16, cpu, f16};

/// A tensor of a number, or of nested arrays, slices or `Vec`s of numbers.
///
/// As in `torch.tensor`, integers of any type give `Long`, floats of any type the default dtype, and
/// bools `Bool`, unless the options have a dtype. [`Tensor::from_slice`] keeps the Rust type instead.
/// A number that the dtype cannot hold is an error, and so are lists of unequal lengths.
///
/// ```
/// use aten::{Device, ScalarType};
///
/// let ids = aten::tensor([[1, 2], [3, 4]], Device::CPU)?;
/// assert_eq!((ids.sizes(), ids.dtype()), (&[2, 2][..], ScalarType::Long));
/// assert_eq!(aten::tensor(vec![0.5, 1.5], ScalarType::Double)?.to_vec::<f64>()?, [0.5, 1.5]);
/// # Ok::<(), aten::Error>(())
/// ```
#[track_caller]
pub fn tensor<N: Nested>(values: N, options: impl Into<TensorOptions>) -> Result<Tensor> {
    let options = options.into();
    composite("tensor", |op| {
        let dtype = options.dtype_opt().unwrap_or_else(N::dtype);
        let mut sizes = Dims::new();
        N::measure(Some(&values), &mut |size| sizes.push(size as i64));
        let count = shape::checked_numel(op, &sizes)?;
        check_lengths(op, &values, &sizes)?;

        let array = op.empty(&sizes, dtype, Device::CPU)?;
        let mut bytes = op.reserve(count as usize * dtype.element_size())?;
        let mut unfit = None;
        values.for_each(&mut |number| {
            // As in PyTorch, a number that is too large for a floating-point dtype becomes infinite.
            if !(dtype.is_floating_point() && !number.is_complex() || number.fits(dtype)) {
                unfit.get_or_insert(number);
            }
            let words = Value::new(number, dtype).words();
            bytes.extend_from_slice(&bytemuck::bytes_of(&words)[..dtype.element_size()]);
        });
        if let Some(number) = unfit {
            return Err(c10_core::Error::Overflow(number, dtype)).during(op);
        }
        cpu::borrow(op, [&array], [None; 0], |[out], []| match dtype {
            ScalarType::Bool => {
                out.slice().iter_mut().zip(&bytes).for_each(|(to, &byte)| *to = byte != 0);
            }
            _ => out.bytes().copy_from_slice(&bytes),
        })?;
        let place = |options| Tensor::from_outside(array).to(options);
        Tensor::made_with(op, options.with_dtype(dtype), place)
    })
}

fn check_lengths(op: Op, values: &impl Nested, sizes: &[i64]) -> Result<()> {
    let mut place = Vec::new();
    let Some(len) = values.find_ragged(sizes, &mut place) else { return Ok(()) };
    let expected = sizes[place.len()];
    bail!(op, Shape, "the list at {place:?} has {len} items, and the first has {expected}")
}

/// A number, or an array, slice or `Vec` of these: what [`tensor`] takes.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be the values of a tensor",
    label = "expected a number or a `bool`, or nested arrays, slices or `Vec`s of them",
    note = "`aten::stack` joins tensors"
)]
pub trait Nested: sealed::Nested {}

#[diagnostic::do_not_recommend]
impl<N: sealed::Nested + ?Sized> Nested for N {}

mod sealed {
    use crate::{Scalar, ScalarType};

    pub trait Nested {
        /// The dtype that these numbers give.
        fn dtype() -> ScalarType;

        /// Gives the length of the first list at each depth, or what its type says where there is none.
        fn measure(this: Option<&Self>, size: &mut impl FnMut(usize));

        /// The length of the first list that does not have its size, with its indices in `place`.
        fn find_ragged(&self, sizes: &[i64], place: &mut Vec<usize>) -> Option<usize>;

        fn for_each(&self, visit: &mut impl FnMut(Scalar));
    }
}

macro_rules! numbers {
    ($dtype:expr => $($type:ty),+) => {$(
        impl sealed::Nested for $type {
            fn dtype() -> ScalarType {
                $dtype
            }

            fn measure(_: Option<&Self>, _: &mut impl FnMut(usize)) {}

            fn find_ragged(&self, _: &[i64], _: &mut Vec<usize>) -> Option<usize> {
                None
            }

            fn for_each(&self, visit: &mut impl FnMut(Scalar)) {
                visit((*self).into());
            }
        }
    )+};
}

numbers!(ScalarType::Bool => bool);
numbers!(ScalarType::Long => u8, u16, u32, u64, usize, i8, i16, i32, i64, isize);
numbers!(crate::default_dtype() => f16, bf16, f32, f64);
numbers!(crate::default_complex_dtype() => Complex<f32>, Complex<f64>);

macro_rules! lists {
    ($([$($generics:tt)*] $type:ty, $unseen:expr;)+) => {$(
        impl<N: sealed::Nested, $($generics)*> sealed::Nested for $type {
            fn dtype() -> ScalarType {
                N::dtype()
            }

            fn measure(this: Option<&Self>, size: &mut impl FnMut(usize)) {
                size(this.map_or($unseen, |list| list.len()));
                N::measure(this.and_then(|list| list.first()), size);
            }

            fn find_ragged(&self, sizes: &[i64], place: &mut Vec<usize>) -> Option<usize> {
                if self.len() as i64 != sizes[0] {
                    return Some(self.len());
                }
                self.iter().enumerate().find_map(|(index, item)| {
                    place.push(index);
                    item.find_ragged(&sizes[1..], place).or_else(|| place.pop().and(None))
                })
            }

            fn for_each(&self, visit: &mut impl FnMut(Scalar)) {
                self.iter().for_each(|item| item.for_each(visit));
            }
        }
    )+};
}

lists! {
    [] [N], 0;
    [] Vec<N>, 0;
    [const LEN: usize] [N; LEN], LEN;
}

impl<N: sealed::Nested + ?Sized> sealed::Nested for &N {
    fn dtype() -> ScalarType {
        N::dtype()
    }

    fn measure(this: Option<&Self>, size: &mut impl FnMut(usize)) {
        N::measure(this.copied(), size);
    }

    fn find_ragged(&self, sizes: &[i64], place: &mut Vec<usize>) -> Option<usize> {
        N::find_ragged(self, sizes, place)
    }

    fn for_each(&self, visit: &mut impl FnMut(Scalar)) {
        N::for_each(self, visit);
    }
}
