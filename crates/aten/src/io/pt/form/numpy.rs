//! NumPy's arrays and scalars, whose elements are in the pickle itself.

use std::borrow::Cow;
use std::io;

use super::Forms;
use crate::io::file::invalid;
use crate::io::pt::Value;
use crate::io::pt::pickle::{Id, Node};
use crate::io::typestr;
use crate::{MAX_RANK, Scalar, ScalarType, cpu};

/// An array of bools or numbers.
pub(in crate::io::pt) struct Array<'a> {
    pub(in crate::io::pt) dtype: ScalarType,
    pub(in crate::io::pt) sizes: Vec<i64>,
    pub(in crate::io::pt) is_fortran: bool,
    /// The elements, little-endian.
    pub(in crate::io::pt) bytes: Cow<'a, [u8]>,
}

impl<'a> Forms<'a> {
    /// The value of a scalar, if the call makes one that is a bool, a number or a string.
    pub(super) fn scalar(&self, name: &str, args: &[Id]) -> io::Result<Option<Value>> {
        let ("numpy._core.multiarray.scalar", &[dtype, bytes]) = (name, args) else {
            return Ok(None);
        };
        if let Some((code, is_big_endian)) = self.element_type(dtype)?
            && code.starts_with('U')
            && let Some(bytes) = self.bytes(bytes)?
        {
            let decode = if is_big_endian { u32::from_be_bytes } else { u32::from_le_bytes };
            let text = bytes.as_chunks().0.iter().map(|&unit| char::from_u32(decode(unit)));
            return Ok(text.collect::<Option<_>>().map(Value::Str));
        }
        let Some(Array { dtype, bytes, .. }) = self.elements(dtype, bytes, Vec::new(), false)?
        else {
            return Ok(None);
        };
        if dtype == ScalarType::Bool {
            return Ok(Some(Value::Bool(bytes[0] != 0)));
        }
        Ok(Some(match cpu::cast::to_scalar(&bytes, dtype) {
            Scalar::UInt(value) => value.into(),
            Scalar::Float(value) => Value::Float(value),
            Scalar::Complex(value) => Value::Complex(value),
            other => Value::Int(other.cast()),
        }))
    }

    /// The array that the call makes, if a tensor can hold it.
    pub(super) fn array(
        &self,
        name: &str,
        args: &[Id],
        state: Option<Id>,
    ) -> io::Result<Option<Array<'a>>> {
        let (sizes, dtype, is_fortran, bytes) = match (name, args, state) {
            ("numpy._core.multiarray._reconstruct", _, Some(state)) => {
                // The state of a subclass, such as a masked array, has other fields.
                let Node::Tuple(state) = self.graph.get(state)? else { return Ok(None) };
                let [_version, sizes, dtype, order, bytes] = state[..] else { return Ok(None) };
                (sizes, dtype, matches!(self.graph.get(order)?, Node::Bool(true)), bytes)
            }
            ("numpy._core.numeric._frombuffer", &[bytes, dtype, sizes, order], _) => {
                (sizes, dtype, self.graph.text(order)? == Some("F"), bytes)
            }
            _ => return Ok(None),
        };
        match self.naturals(sizes)? {
            sizes if sizes.len() > MAX_RANK => Ok(None),
            sizes => self.elements(dtype, bytes, sizes, is_fortran),
        }
    }

    fn elements(
        &self,
        dtype: Id,
        bytes: Id,
        sizes: Vec<i64>,
        is_fortran: bool,
    ) -> io::Result<Option<Array<'a>>> {
        let Some((code, is_big_endian)) = self.element_type(dtype)? else { return Ok(None) };
        let Some((dtype, mut bytes)) = typestr::dtype(code).zip(self.bytes(bytes)?) else {
            return Ok(None);
        };
        let len = sizes.iter().fold(dtype.element_size() as i64, |len, &n| len.saturating_mul(n));
        if len != bytes.len() as i64 {
            let held = bytes.len();
            return Err(invalid(format_args!("an array of {dtype}, {sizes:?}, has {held} bytes")));
        }
        if is_big_endian {
            typestr::swap_bytes(bytes.to_mut(), dtype);
        }
        Ok(Some(Array { dtype, sizes, is_fortran, bytes }))
    }

    /// A dtype's name, such as `f8`, and whether it is big-endian.
    fn element_type(&self, id: Id) -> io::Result<Option<(&'a str, bool)>> {
        let Some((call, "numpy.dtype", &[code, ..])) = self.as_call(id)? else { return Ok(None) };
        let Some(state) = call.state else { return Ok(None) };
        let &[_version, order, ..] = self.graph.items(state)? else { return Ok(None) };
        Ok(self.graph.text(code)?.zip(Some(self.graph.text(order)? == Some(">"))))
    }
}
