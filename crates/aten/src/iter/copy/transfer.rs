//! Copies between devices.
//!
//! Only packed bytes cross over. A cast, a broadcast or a change of layout happens on a GPU, before
//! or after, where it is fast and does not hold up the host.

use std::slice;

use crate::array::Array;
use crate::array::{Axis, Walk};
use crate::base::op::{During, Op, ensure};
use crate::cpu::Locks;
use crate::{MemoryFormat, Result, ScalarType, TensorOptions};

/// Copies `source` to `out`, a valid destination on another device.
pub(crate) fn copy(op: Op, out: &Array, source: &Array, non_blocking: bool) -> Result<()> {
    if out.is_empty() {
        return Ok(());
    }
    let host = [out, source].into_iter().find(|tensor| tensor.is_cpu());
    let waits = host.is_some_and(|host| match host.is_pinned() {
        true => !non_blocking,
        false => out.is_cpu(),
    });
    if waits {
        let gpu = op.launcher(if out.is_cpu() { source.device() } else { out.device() })?;
        ensure!(
            op,
            !gpu.stream().is_capturing().during(op)?,
            Capture,
            "the host cannot wait for a copy inside a capture, where nothing has run yet; do this \
             after the replay, or use a non-blocking copy with pinned memory"
        );
    }

    if out.is_cuda() {
        if has_same_bytes(out, source) {
            return send(op, out, source, waits);
        }
        // What an expansion repeats crosses once.
        let mut distinct = source.clone();
        for dim in (0..source.rank()).filter(|&dim| source.strides()[dim] == 0) {
            distinct = distinct.part(dim, 0, 1, 1);
        }
        if !distinct.is_dense() {
            distinct = op.deep_clone(&distinct, MemoryFormat::Preserve)?;
        }
        let staged = op.empty_like(&distinct, out.device().into())?;
        send(op, &staged, &distinct, waits)?;
        return op.copy(out, &staged);
    }

    if !out.is_dense() {
        let staged = op.empty_like(out, TensorOptions::new())?;
        copy(op, &staged, source, false)?;
        return op.copy(out, &staged);
    }
    if has_same_bytes(out, source) {
        return send(op, out, source, waits);
    }
    let staged = op.empty_like(out, source.device().into())?;
    op.copy(&staged, source)?;
    send(op, out, &staged, waits)
}

/// Whether both tensors are packed, with the same elements in the same order.
fn has_same_bytes(a: &Array, b: &Array) -> bool {
    (a.dtype(), a.sizes()) == (b.dtype(), b.sizes())
        && (0..a.rank()).all(|d| a.sizes()[d] == 1 || a.strides()[d] == b.strides()[d])
        && a.is_dense()
}

/// Copies between two tensors that have the same bytes.
fn send(op: Op, out: &Array, source: &Array, waits: bool) -> Result<()> {
    let gpu = op.launcher(if out.is_cuda() { out.device() } else { source.device() })?;
    let (stream, len) = (gpu.stream(), out.byte_range().len());
    let is_pageable = |tensor: &Array| tensor.storage().allocation().is_none();
    // See Note [Valid bools].
    let is_host_bool = out.is_cpu() && out.dtype() == ScalarType::Bool;
    if is_pageable(out) {
        let locks = Locks::new(op, &[out], &[])?;
        // SAFETY: these are the tensor's bytes, which are locked for writing. Bools are made valid
        // before the lock is let go.
        let bytes = unsafe { slice::from_raw_parts_mut(locks.first(out), len) };
        let result = stream.download(op.label(), bytes, gpu.span(source)?).during(op);
        if is_host_bool {
            bytes.iter_mut().for_each(|byte| *byte = (*byte != 0).into());
        }
        return result;
    }
    let labelled = stream.as_hip().labelled(op.label());
    if is_pageable(source) {
        let locks = Locks::new(op, &[], &[Some(source)])?;
        // SAFETY: these are the tensor's bytes, which are locked for reading.
        let bytes = unsafe { slice::from_raw_parts(locks.first(source), len) };
        return labelled.upload(gpu.span(out)?, bytes).during(op);
    }
    {
        // The runtime refuses pinned memory that a CPU op has borrowed, so wait for that op.
        let _guard = match (out.is_cpu(), source.is_cpu()) {
            (false, false) => None,
            (writes, _) => Some(if writes { out } else { source }.storage().exclude(writes)),
        };
        if is_host_bool {
            let bytes = Walk::new([Axis { size: len, steps: [1, 1, 0, 0] }]);
            super::gpu::cast_any(op, out, &source.as_bits(), &bytes)?;
        } else {
            labelled.copy(gpu.span(out)?, gpu.span(source)?).during(op)?;
        }
    }
    if waits { stream.finish_op().during(op) } else { Ok(()) }
}
