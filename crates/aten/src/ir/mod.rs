//! The compiler's intermediate form: what a launch does, as loops of loads, values and stores.
//!
//! An op states this beside its launch, and only in a capture that is going to be compiled. It names
//! memory by address and holds no array, so it keeps nothing alive.

mod body;
mod footprint;
mod index;
mod value;

pub(crate) use self::body::{Extent, LONGEST_PRODUCT, LONGEST_ROW, Loop, Store};
pub(crate) use self::footprint::{Cut, Footprint, Found};
pub(crate) use self::index::{Index, Variable};
pub(crate) use self::value::{Callee, Combine, Element, Id, Kind, Use, Value};
