//! Padding, resizing, sampling and patches.

use aten::{Error, ErrorKind, PadMode, PadOptions, Result, Scalar, Tensor};

use super::Table;

fn invalid<T>(message: String) -> Result<T> {
    Err(Error::new(ErrorKind::InvalidArgument, message))
}

/// A list whose length the overload's name fixes.
fn exactly<T: std::fmt::Debug>(count: usize, list: Vec<T>) -> Result<Vec<T>> {
    if list.len() == count {
        Ok(list)
    } else {
        invalid(format!("expected {count} values, got {list:?}"))
    }
}

pub(super) fn pad_mode(name: &str) -> Result<PadMode> {
    match name {
        "constant" => Ok(PadMode::Constant),
        "reflect" => Ok(PadMode::Reflect),
        "replicate" => Ok(PadMode::Replicate),
        "circular" => Ok(PadMode::Circular),
        _ => invalid(format!("there is no mode of padding {name:?}")),
    }
}

macro_rules! paddings {
    ($($name:literal $mode:ident $widths:literal)+) => {
        overloads! {$(
            $name (this: &Tensor, padding: Vec<i64>) =>
                this.pad_with(exactly($widths, padding)?, PadMode::$mode);
        )+}
    };
}

pub(super) const TABLE: Table = &[
    paddings! {
        "reflection_pad1d" Reflect 2 "reflection_pad2d" Reflect 4 "reflection_pad3d" Reflect 6
        "replication_pad1d" Replicate 2 "replication_pad2d" Replicate 4 "replication_pad3d" Replicate 6
    },
    overloads! {
        "pad" (this: &Tensor, pad: Vec<i64>, mode: &str = "constant", value: Scalar = 0) =>
            this.pad_with(pad, PadOptions::from(pad_mode(mode)?).with_value(value));
        "_pad_circular" (this: &Tensor, pad: Vec<i64>) => this.pad_with(pad, PadMode::Circular);
    },
];
