//! [`Op`], the identity of the public call in progress.
//!
//! Note [One Op per call]
//!
//! A public function is `#[track_caller]` and starts with `Op::new("name")`, or is the body of a
//! [`composite`]. The name and the line label every error and every launch of the call, so messages,
//! race reports and graphs show what the user wrote. Inside a composite, `Op::new` gives the
//! composite's own `Op`, which is why a composite can be written with the public ops.

use std::cell::Cell;
use std::fmt;
use std::panic::Location;

use super::dispatch::FLOATING;
use super::error::{Error, ErrorKind, Result};
use crate::{Scalar, ScalarType};

/// An op's name and the line that called it. See Note [One Op per call].
#[derive(Clone, Copy)]
pub(crate) struct Op {
    name: &'static str,
    location: &'static Location<'static>,
}

thread_local! {
    /// The outermost composite that this thread is inside.
    static COMPOSITE: Cell<Option<Op>> = const { Cell::new(None) };
}

/// Runs an op that is made of other ops. See [`Op::composite`].
#[inline]
#[track_caller]
pub(crate) fn composite<T>(name: &'static str, body: impl FnOnce(Op) -> Result<T>) -> Result<T> {
    let op = Op::new(name);
    op.composite(|| body(op))
}

impl Op {
    #[inline]
    #[track_caller]
    pub(crate) fn new(name: &'static str) -> Self {
        let location = Location::caller();
        COMPOSITE.get().unwrap_or(Self { name, location })
    }

    #[cfg(feature = "cuda")]
    pub(crate) fn labelled(label: hip_rt::Label) -> Self {
        Self { name: label.name(), location: label.location() }
    }

    /// Runs other ops as a part of this one. Their errors and launches get its name and its line.
    #[inline]
    pub(crate) fn composite<T>(self, body: impl FnOnce() -> Result<T>) -> Result<T> {
        struct Restore(Option<Op>);

        impl Drop for Restore {
            #[inline]
            fn drop(&mut self) {
                COMPOSITE.set(self.0);
            }
        }

        let _restore = Restore(COMPOSITE.replace(Some(self)));
        body().during(self)
    }

    /// Whether the ops that this thread calls now are parts of another.
    #[inline]
    pub(crate) fn is_inside_composite() -> bool {
        COMPOSITE.get().is_some()
    }

    pub(crate) fn name(self) -> &'static str {
        self.name
    }

    #[inline]
    pub(crate) fn location(self) -> &'static Location<'static> {
        self.location
    }

    #[cfg(feature = "cuda")]
    #[inline]
    pub(crate) fn label(self) -> hip_rt::Label {
        hip_rt::Label::at(self.name, self.location)
    }

    #[cold]
    pub(crate) fn error(self, kind: ErrorKind, message: impl fmt::Display) -> Error {
        Error::new(kind, message.to_string()).in_op(self.name, self.location)
    }

    /// The error for a dtype that the op has no kernel for.
    #[cold]
    pub(crate) fn unsupported(self, dtype: ScalarType) -> Error {
        self.error(ErrorKind::Dtype, format_args!("not implemented for {dtype} tensors"))
    }

    /// Resolves a dimension that may count from the end. As in ATen, a tensor of rank 0 takes 0
    /// and -1, so the result is not always an index into its sizes.
    #[inline]
    pub(crate) fn wrap_dim(self, dim: i64, rank: usize) -> Result<usize> {
        let bound = rank.max(1) as i64;
        ensure!(
            self,
            (-bound..bound).contains(&dim),
            Index,
            "dimension {dim} is out of range: expected {} to {}",
            -bound,
            bound - 1
        );
        Ok(if dim < 0 { dim + bound } else { dim } as usize)
    }

    /// Resolves a dimension that a tensor of `rank` must really have.
    #[inline]
    pub(crate) fn axis(self, dim: i64, rank: usize) -> Result<usize> {
        ensure!(self, rank > 0, Index, "a tensor of rank 0 has no dimension {dim}");
        self.wrap_dim(dim, rank)
    }

    /// Refuses any dtype but the floating-point ones that ops compute on.
    #[inline]
    pub(crate) fn check_floating(self, dtype: ScalarType) -> Result<()> {
        if FLOATING.contains(&dtype) { Ok(()) } else { Err(self.unsupported(dtype)) }
    }

    /// Refuses a number that `dtype` cannot hold.
    pub(crate) fn check_fits(self, value: Scalar, dtype: ScalarType) -> Result<()> {
        let fits = value.fits(dtype);
        fits.then_some(()).ok_or(c10_core::Error::Overflow(value, dtype)).during(self)
    }

    /// An empty `Vec` with room for `len` items, where `len` is up to the user.
    pub(crate) fn reserve<T>(self, len: usize) -> Result<Vec<T>> {
        let mut items = Vec::new();
        let reserved = items.try_reserve_exact(len).is_ok();
        ensure!(self, reserved, OutOfMemory, "cannot allocate host memory for {len} items");
        Ok(items)
    }
}

/// Turns a lower layer's failure into the failure of an op.
pub(crate) trait During<T> {
    fn during(self, op: Op) -> Result<T>;
}

impl<T, E: Into<Error>> During<T> for Result<T, E> {
    #[inline]
    fn during(self, op: Op) -> Result<T> {
        self.map_err(|error| error.into().in_op(op.name, op.location))
    }
}

/// `bail!(op, Kind, "format", ..)` returns that op's error.
macro_rules! bail {
    ($op:expr, $kind:ident, $($message:tt)+) => {
        return Err($op.error($crate::ErrorKind::$kind, format_args!($($message)+)))
    };
}

/// `ensure!(op, condition, Kind, "format", ..)` returns that op's error unless the condition holds.
macro_rules! ensure {
    ($op:expr, $condition:expr, $kind:ident, $($message:tt)+) => {
        match $condition {
            true => {}
            false => $crate::base::op::bail!($op, $kind, $($message)+),
        }
    };
}

pub(crate) use {bail, ensure};
