//! The element-wise iterator: everything about an element-wise op that is not its arithmetic, and
//! the copies, casts and fills that every family of ops needs.

mod apply;
#[cfg(feature = "cuda")]
mod complex;
mod copy;
mod cpu;
#[cfg(feature = "cuda")]
mod describe;
mod function;
#[cfg(feature = "cuda")]
mod gpu;
mod layout;
mod loops;
mod plan;
mod quick;

#[cfg(all(feature = "cuda", feature = "linalg"))]
pub(crate) use self::complex::HEADER as COMPLEX_HEADER;
#[cfg(feature = "cuda")]
pub(crate) use self::copy::KERNELS;
#[cfg(feature = "cuda")]
pub(crate) use self::function::framed;
pub(crate) use self::function::{Function, Signature};
pub(crate) use self::loops::{
    Loop, analytic, bools, complexes, every_type, floats, halves, integers, loops,
};
use self::plan::Constants;
pub(crate) use self::plan::{Arg, OPERANDS, PARAMETERS, Plan, result_type};
pub(crate) use self::quick::cheap_floats;
