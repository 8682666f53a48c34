#![doc = include_str!("../README.md")]

mod argument;
mod overload;
mod table;
mod value;

pub use aten;

pub use crate::overload::Overload;
pub use crate::value::Value;
