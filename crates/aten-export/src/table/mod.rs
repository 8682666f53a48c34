//! The table from ATen's overloads to our ops, with a file for each family.
//!
//! An entry declares the parameters of ATen's schema, in its order and under its names, with `this` for
//! `self`. `argument.rs` has the types that they can have. A parameter that is named `options` stands for
//! the keywords of a factory. Most entries only adapt arguments and results. The few
//! that aten's users would have no use for are formulas of its public ops.

/// Entries of the form `"name.overload" .. (parameter: Type = default, ..) => result;`.
macro_rules! overloads {
    ($($($name:literal)+ ($($parameters:tt)*) => $body:expr;)+) => {
        &[$(entry!(&[$($name),+], ($($parameters)*) => $body)),+]
    };
}

/// Entries for methods of `Tensor` that have ATen's names and parameters:
/// `["overload", ..] (parameter: Type, ..): method ..`.
macro_rules! methods {
    ($overloads:tt $parameters:tt: $($method:ident)+) => {
        &[$(methods!(@one $method $overloads $parameters)),+]
    };
    (@one $method:ident [$($overload:literal),+] ($($name:ident: $type:ty $(= $default:expr)?),*)) => {
        entry!(
            &[$(concat!(stringify!($method), ".", $overload)),+],
            (this: &aten::Tensor $(, $name: $type $(= $default)?)*) => this.$method($($name),*)
        )
    };
}

macro_rules! entry {
    ($names:expr, ($($name:ident: $type:ty $(= $default:expr)?),* $(,)?) => $body:expr) => {
        $crate::table::Entry {
            names: $names,
            parameters: &[$(stringify!($name)),*],
            run: |values| {
                let mut values = values.iter();
                $(
                    let default = entry!(@default $($default)?);
                    let $name: $type =
                        $crate::argument::read(values.next(), stringify!($name), default)?;
                )*
                let result: aten::Result<_> = $body;
                result.map($crate::Value::from)
            },
        }
    };
    (@default) => { None };
    (@default $default:expr) => { Some((|| $default.into()) as fn() -> _) };
}

/// `$options` with each `setter(argument)` whose argument is `Some`.
macro_rules! with {
    ($options:expr, $($setter:ident($argument:expr)),+ $(,)?) => {{
        let mut options = $options;
        $(if let Some(argument) = $argument {
            options = options.$setter(argument);
        })+
        options
    }};
}

mod attention;
mod complex;
mod conv;
mod copy;
mod create;
mod encoder;
#[cfg(feature = "fft")]
mod fft;
mod grouped;
mod image;
mod index;
#[cfg(feature = "linalg")]
mod linalg;
mod loss;
mod matmul;
mod normalize;
mod pointwise;
mod pool;
mod prims;
mod quantize;
mod random;
mod recurrent;
mod reduce;
mod sort;
mod special;
mod view;
mod vision;
mod window;

use crate::Value;

/// One function, which may serve several overloads.
#[derive(Debug)]
pub(crate) struct Entry {
    pub(crate) names: &'static [&'static str],
    pub(crate) parameters: &'static [&'static str],
    pub(crate) run: fn(&[Value]) -> aten::Result<Value>,
}

type Table = &'static [&'static [Entry]];

/// A list of integers that needs no allocation, for the entries that are called most.
type Ints = smallvec::SmallVec<[i64; 6]>;

const TABLES: &[Table] = &[
    attention::TABLE,
    complex::TABLE,
    conv::TABLE,
    copy::TABLE,
    create::TABLE,
    encoder::TABLE,
    #[cfg(feature = "fft")]
    fft::TABLE,
    grouped::TABLE,
    image::TABLE,
    index::TABLE,
    #[cfg(feature = "linalg")]
    linalg::TABLE,
    loss::TABLE,
    matmul::TABLE,
    normalize::TABLE,
    pointwise::TABLE,
    pool::TABLE,
    prims::TABLE,
    quantize::TABLE,
    random::TABLE,
    recurrent::TABLE,
    reduce::TABLE,
    sort::TABLE,
    special::TABLE,
    view::TABLE,
    vision::TABLE,
    window::TABLE,
];

pub(crate) fn entries() -> impl Iterator<Item = &'static Entry> {
    TABLES.iter().copied().flatten().copied().flatten()
}
