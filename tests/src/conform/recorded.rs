//! Tensors as a recording holds them. `tests/reference/ops/case.py` describes the fields.

use anyhow::{Result, anyhow, bail};
use aten::{Complex, Element, Scalar, ScalarType, Tensor};
use serde::de::Error;
use serde::{Deserialize, Deserializer};

#[derive(Deserialize)]
pub(super) struct Input {
    #[serde(deserialize_with = "dtype")]
    pub(super) dtype: ScalarType,
    pub(super) sizes: Vec<i64>,
    pub(super) strides: Vec<i64>,
    pub(super) offset: i64,
    data: Hex,
    #[serde(default)]
    pub(super) host: bool,
    #[serde(default)]
    pub(super) constant: bool,
    pub(super) storage_of: Option<usize>,
}

#[derive(Deserialize)]
pub(super) struct Expected {
    #[serde(deserialize_with = "dtype")]
    pub(super) dtype: ScalarType,
    pub(super) sizes: Vec<i64>,
    pub(super) strides: Vec<i64>,
    pub(super) offset: Option<i64>,
    pub(super) step: Option<usize>,
    pub(super) sha256: Option<Hex>,
    pub(super) data: Hex,
    pub(super) precise: Option<Hex>,
    pub(super) tolerance: Option<[f64; 2]>,
}

pub(super) struct Hex(pub(super) Vec<u8>);

impl Input {
    /// The bytes of the whole storage. A long one picks its elements from `data` by a hash.
    pub(super) fn storage(&self) -> Vec<u8> {
        let last: i64 = self.sizes.iter().zip(&self.strides).map(|(n, step)| (n - 1) * step).sum();
        let len = (self.offset + if self.sizes.contains(&0) { 0 } else { last + 1 }) as usize;
        let pool: Vec<_> = self.data.0.chunks(self.dtype.element_size()).collect();
        if len <= pool.len() {
            return self.data.0.clone();
        }
        let pick = |i: usize| pool[((i * 2_654_435_761 % (1 << 31)).pow(2) >> 24) % pool.len()];
        (0..len).map(pick).collect::<Vec<_>>().concat()
    }
}

fn dtype<'de, D: Deserializer<'de>>(from: D) -> Result<ScalarType, D::Error> {
    String::deserialize(from)?.parse().map_err(D::Error::custom)
}

impl<'de> Deserialize<'de> for Hex {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let text = String::deserialize(from)?;
        let byte = |at| u8::from_str_radix(text.get(at..at + 2)?, 16).ok();
        let bytes: Option<_> = (0..text.len()).step_by(2).map(byte).collect();
        bytes.map(Self).ok_or_else(|| D::Error::custom("expected pairs of hexadecimal digits"))
    }
}

/// Calls `$function::<T>(..)` with the element type of `$dtype`.
macro_rules! with_element {
    ($dtype:expr, $function:ident($arg:expr)) => {
        with_element!($dtype, $function($arg):
            bool, u8, u16, u32, u64, i8, i16, i32, i64, aten::f16, aten::bf16, f32, f64,
            Complex<aten::f16>, Complex<f32>, Complex<f64>, aten::Float8E4m3fn,
            aten::Float8E4m3fnuz, aten::Float8E5m2, aten::Float8E5m2fnuz, aten::Float8E8m0fnu)
    };
    ($dtype:expr, $function:ident($arg:expr): $($element:ty),+) => {
        match $dtype {
            $(<$element>::DTYPE => $function::<$element>($arg),)+
            other => bail!("no element type for {other}"),
        }
    };
}

fn elements<T: Element>(bytes: &[u8]) -> Result<Vec<T>> {
    let read = bytes.chunks(size_of::<T>()).map(bytemuck::checked::try_pod_read_unaligned);
    read.collect::<Result<_, _>>().map_err(|error| anyhow!("invalid {}: {error}", T::DTYPE))
}

/// A CPU tensor of rank 1 with these bytes.
pub fn from_bytes(bytes: &[u8], dtype: ScalarType) -> Result<Tensor> {
    fn typed<T: Element>(bytes: &[u8]) -> Result<Tensor> {
        Ok(Tensor::from_vec(elements::<T>(bytes)?, [(bytes.len() / size_of::<T>()) as i64])?)
    }
    with_element!(dtype, typed(bytes))
}

/// The bytes of a tensor's elements, in row-major order.
pub fn to_bytes(tensor: &Tensor) -> Result<Vec<u8>> {
    fn typed<T: Element>(tensor: &Tensor) -> Result<Vec<u8>> {
        Ok(bytemuck::cast_slice(&tensor.to_vec::<T>()?).to_vec())
    }
    with_element!(tensor.dtype(), typed(tensor))
}

pub(super) fn to_scalars(bytes: &[u8], dtype: ScalarType) -> Result<Vec<Scalar>> {
    fn typed<T: Element>(bytes: &[u8]) -> Result<Vec<Scalar>> {
        Ok(elements::<T>(bytes)?.into_iter().map(T::to_scalar).collect())
    }
    with_element!(dtype, typed(bytes))
}
