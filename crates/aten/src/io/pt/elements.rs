//! Reading storages, and making the tensors on them.

use std::collections::{BTreeMap, HashMap};
use std::io::Read;
use std::path::Path;

use super::container::Storages;
use super::view::{Source, View};
use crate::base::shape;
use crate::io::file::{FileOp, byte_len};
use crate::io::{archive, typestr};
use crate::{Device, ErrorKind, Result, ScalarType, Tensor};

/// The bytes that separating a file's tensors may copy are this many, and so many more for each
/// byte of the file. Without a limit, a few expanded or repeated tensors could fill any memory.
const BASE_COPY: u64 = 256 << 20;
const COPY_PER_BYTE: u64 = 16;

/// The storages of one file, on their way to a device.
pub(super) struct Elements<'a> {
    job: FileOp<'a>,
    storages: Storages,
    device: Device,
    /// The storages that tensors share, which are on the device.
    shared: HashMap<Source, Tensor>,
}

impl<'a> Elements<'a> {
    pub(super) fn new(job: FileOp<'a>, storages: Storages, device: Device) -> Self {
        Self { job, storages, device, shared: HashMap::new() }
    }

    /// The tensor as it was saved, with its strides and on the storage that it shared.
    pub(super) fn shared(&mut self, view: &View) -> Result<Tensor> {
        if !self.shared.contains_key(&view.source) {
            let host = read(self.job, &mut self.storages, &view.source)?;
            self.shared.insert(view.source.clone(), self.job.send(&host, self.device)?);
        }
        place(self.job, view, &self.shared[&view.source])
    }

    /// Each tensor contiguous on a storage of its own, as far as the limit on copies allows. Host
    /// memory holds one of the file's storages at a time.
    pub(super) fn separate(
        mut self,
        views: BTreeMap<String, View>,
        file_len: u64,
    ) -> Result<BTreeMap<String, Tensor>> {
        let (op, device) = (self.job.op, self.device);
        let mut allowance = file_len.saturating_mul(COPY_PER_BYTE).saturating_add(BASE_COPY);
        let mut views = Vec::from_iter(views);
        // Keys are numbers, so this is the order of the file.
        views.sort_by(|(_, a), (_, b)| order(&a.source).cmp(&order(&b.source)));

        let mut tensors = BTreeMap::new();
        for group in views.chunk_by(|(_, a), (_, b)| a.source == b.source) {
            let (mut host, mut uploaded) = (None, None);
            for (index, (name, view)) in group.iter().enumerate() {
                let path = format!("{}[{name}]", self.job.path.display());
                let job = FileOp { op, path: Path::new(&path) };
                let host = match &mut host {
                    Some(host) => host,
                    None => host.insert(read(job, &mut self.storages, &view.source)?),
                };
                let tensor = place(job, view, host)?;
                let is_sole_user = index + 1 == group.len() && uploaded.is_none();
                let is_whole = tensor.is_contiguous() && tensor.numel() == host.numel();
                let tensor = if is_sole_user && is_whole {
                    let strides = shape::contiguous_strides(&view.sizes);
                    job.send(&host.as_strided(&view.sizes, strides, 0)?, device)?
                } else if let Some(rest) = allowance.checked_sub(byte_len(&tensor)) {
                    allowance = rest;
                    let packed = op.composite(|| {
                        crate::empty(tensor.sizes(), tensor.options())?.copy_(&tensor).cloned()
                    });
                    job.send(&packed?, device)?
                } else {
                    let uploaded = match &mut uploaded {
                        Some(uploaded) => uploaded,
                        None => uploaded.insert(job.send(host, device)?),
                    };
                    place(job, view, uploaded)?
                };
                tensors.insert(name.clone(), tensor);
            }
        }
        Ok(tensors)
    }
}

fn order(source: &Source) -> impl Ord {
    (source.key.len(), &source.key, source.dtype as u8, source.is_neg, source.is_conj)
}

/// A whole storage, as a CPU tensor of rank 1.
fn read(job: FileOp<'_>, storages: &mut Storages, source: &Source) -> Result<Tensor> {
    let (dtype, is_big_endian) = (source.dtype, storages.is_big_endian());
    if source.is_neg && (dtype == ScalarType::Bool || dtype.is_float8()) {
        return Err(job.error(ErrorKind::Unsupported, format_args!("cannot negate {dtype}")));
    }
    let (mut stored, len) = storages.bytes(&source.key).map_err(|error| job.io_error(error))?;
    job.read_elements(&[(len / dtype.element_size() as u64) as i64], dtype, |bytes| {
        stored.read_exact(bytes)?;
        if is_big_endian {
            typestr::swap_bytes(bytes, dtype);
        }
        if source.is_neg || source.is_conj {
            resolve(bytes, source);
        }
        archive::finish(stored)
    })
}

/// Applies a storage's lazy negation and conjugation to its little-endian elements.
fn resolve(elements: &mut [u8], source: &Source) {
    let real = source.dtype.to_real();
    for (index, number) in elements.chunks_exact_mut(real.element_size()).enumerate() {
        let is_imaginary = source.dtype.is_complex() && index % 2 == 1;
        if source.is_neg == (source.is_conj && is_imaginary) {
            continue;
        }
        if real.is_floating_point() {
            number[number.len() - 1] ^= 0x80;
        } else {
            let mut carry = true;
            for byte in number {
                (*byte, carry) = (!*byte).overflowing_add(carry.into());
            }
        }
    }
}

/// The view of a storage, if it lies inside it.
fn place(job: FileOp<'_>, view: &View, storage: &Tensor) -> Result<Tensor> {
    let sizes: Vec<usize> = view.sizes.iter().map(|&size| size as usize).collect();
    let (sizes, View { strides, offset, .. }) = (job.sizes("a tensor", &sizes)?, view);
    let (mut tame, len) = (strides.clone(), storage.numel());
    // A stride or an offset that reaches no element can be anything, even too large to work with.
    tame.iter_mut().zip(&sizes).for_each(|(stride, &size)| {
        *stride = if size == 1 { (*stride).min(len.max(1)) } else { *stride };
    });
    let placed = match sizes.contains(&0) {
        true => storage.as_strided(&sizes, shape::contiguous_strides(&sizes), 0),
        false => storage.as_strided(&sizes, tame, *offset),
    };
    placed.map_err(|_| {
        job.damaged(format_args!(
            "a tensor of sizes {sizes:?}, strides {strides:?} and offset {offset} does not fit its \
             storage of {len} elements"
        ))
    })
}
