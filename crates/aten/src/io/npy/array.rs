//! One array, in a file of its own or in an archive.

use std::io::{Read, Write};

use npyz::{DType, Endianness, Order, TypeChar, WriteOptions, WriterBuilder};

use super::header;
use crate::base::shape::Dims;
use crate::io::file::FileOp;
use crate::io::typestr;
use crate::{Device, ErrorKind, Result, ScalarType, Tensor};

/// Whether the array at the start of `source` holds strings, and so no numbers.
pub(super) fn is_text(job: FileOp<'_>, source: &mut dyn Read) -> Result<bool> {
    let DType::Plain(stored) = header::read(job, source)?.0.dtype() else { return Ok(false) };
    Ok(matches!(stored.type_char(), TypeChar::ByteStr | TypeChar::UnicodeStr))
}

/// Reads the array at the start of `source`, which has `len` bytes.
pub(super) fn read(
    job: FileOp<'_>,
    source: &mut dyn Read,
    len: u64,
    device: Device,
) -> Result<Tensor> {
    let (header, header_len) = header::read(job, source)?;
    let Some((dtype, is_big_endian)) = element_type(&header.dtype()) else {
        let cause = format_args!("arrays of {} are not supported", header.dtype().descr());
        return Err(job.error(ErrorKind::Unsupported, cause));
    };
    let described = u128::from(header.len()) * dtype.element_size() as u128;
    let held = len.saturating_sub(header_len);
    if described > held.into() {
        return Err(job.damaged(format_args!(
            "truncated or damaged: the header describes {described} bytes of data, but the file \
             holds {held}"
        )));
    }

    let is_fortran = header.order() == Order::Fortran;
    let mut sizes: Dims = header.shape().iter().map(|&size| size as i64).collect();
    if is_fortran {
        sizes.reverse();
    }
    let host = job.read_elements(&sizes, dtype, |bytes| {
        source.read_exact(bytes)?;
        if is_big_endian {
            typestr::swap_bytes(bytes, dtype);
        }
        Ok(())
    })?;
    let tensor = job.send(&host, device)?;
    Ok(if is_fortran { reversed(&tensor) } else { tensor })
}

pub(super) fn write(job: FileOp<'_>, tensor: &Tensor, out: &mut dyn Write) -> Result<()> {
    let dtype = tensor.dtype();
    let Some((name, _)) = typestr::DTYPES.iter().find(|(_, known)| *known == dtype) else {
        return Err(
            job.error(ErrorKind::Dtype, format_args!("NumPy has no {dtype}; cast it first"))
        );
    };
    let byte_order = if dtype.element_size() == 1 { '|' } else { '<' };
    let descr = format!("{byte_order}{name}").parse().expect("the table has NumPy's names");
    let (order, stored) = match reversed(tensor) {
        columns if columns.is_contiguous() && !tensor.is_contiguous() => (Order::Fortran, columns),
        _ => (Order::C, tensor.clone()),
    };
    let shape: Vec<u64> = tensor.sizes().iter().map(|&size| size as u64).collect();
    let header = WriteOptions::new_header_only().dtype(DType::Plain(descr)).order(order);
    let out = header.shape(&shape).writer(out).write_header_only();
    job.write_elements(&stored, out.map_err(|error| job.io_error(error))?)
}

/// The dtype, and whether it is stored big-endian.
fn element_type(stored: &DType) -> Option<(ScalarType, bool)> {
    let DType::Plain(stored) = stored else { return None };
    let name = format!("{}{}", stored.type_char().to_str(), stored.size_field());
    Some((typestr::dtype(&name)?, stored.endianness() == Endianness::Big))
}

/// The view with the dimensions in the opposite order.
fn reversed(tensor: &Tensor) -> Tensor {
    let order: Dims = (0..tensor.dim()).rev().collect();
    tensor.permute(order).expect("that is an order of its dimensions")
}
