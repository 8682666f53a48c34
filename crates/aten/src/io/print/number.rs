//! The one notation and width that all the printed elements of a tensor share.

use crate::{Complex, Scalar, ScalarType};

/// Past this many decimals, every digit of a float64 is 0 in either notation.
const EXACT_DECIMALS: usize = 1074;

/// How the elements of one tensor are written.
pub(super) enum Cells {
    /// Integers or bools, right-aligned in this width.
    Exact(usize),
    Real(Column),
    Complex(Column, Column),
}

impl Cells {
    pub(super) fn new(values: &[Scalar], dtype: ScalarType, precision: usize) -> Self {
        let parts = values.iter().map(|value| value.cast::<Complex<f64>>());
        let real = || Column::new(parts.clone().map(|value| value.re), precision);
        if dtype.is_complex() {
            Self::Complex(real(), Column::new(parts.clone().map(|value| value.im), precision))
        } else if dtype.is_floating_point() {
            Self::Real(real())
        } else {
            Self::Exact(values.iter().map(|&value| exact(value).len()).max().unwrap_or(1))
        }
    }

    pub(super) fn width(&self) -> usize {
        match self {
            Self::Exact(width) | Self::Real(Column { width, .. }) => *width,
            Self::Complex(re, im) => re.width + im.width + 1,
        }
    }

    pub(super) fn print(&self, value: Scalar) -> String {
        let (width, Complex { re, im }) = (self.width(), value.cast::<Complex<f64>>());
        match self {
            Self::Exact(_) => right_aligned(&exact(value), width),
            Self::Real(column) => right_aligned(&column.print(re), width),
            Self::Complex(real, imaginary) => {
                let (re, im) = (real.print(re), imaginary.print(im));
                let sign = if im.starts_with('-') { "" } else { "+" };
                format!("{}{sign}{im}j", right_aligned(&re, real.width))
            }
        }
    }
}

/// The standard formatter panics at a width or a count of digits that does not fit in 16 bits.
fn right_aligned(text: &str, width: usize) -> String {
    " ".repeat(width.saturating_sub(text.len())) + text
}

/// Splits a count of decimals into those for the standard formatter, and the zeros that follow.
fn split(decimals: usize) -> (usize, String) {
    (decimals.min(EXACT_DECIMALS), "0".repeat(decimals.saturating_sub(EXACT_DECIMALS)))
}

fn exact(value: Scalar) -> String {
    match value {
        Scalar::Bool(true) => "True".into(),
        Scalar::Bool(false) => "False".into(),
        Scalar::UInt(value) => value.to_string(),
        _ => value.cast::<i64>().to_string(),
    }
}

#[derive(Clone, Copy)]
enum Notation {
    /// `12.`
    Whole,
    /// `12.5000`, with this many decimals.
    Fixed(usize),
    /// `1.2500e+01`, with this many decimals.
    Scientific(usize),
}

/// The notation and width for some floats. Zeros, infinities and NaN have no say in either.
pub(super) struct Column {
    notation: Notation,
    width: usize,
}

impl Column {
    fn new(values: impl Iterator<Item = f64>, precision: usize) -> Self {
        let values: Vec<f64> = values.filter(|x| x.is_finite() && *x != 0.0).collect();
        let least = values.iter().fold(f64::INFINITY, |least, x| least.min(x.abs()));
        let most = values.iter().fold(0.0_f64, |most, x| most.max(x.abs()));
        let notation = if most / least > 1e3 || most > 1e8 || least < 1e-4 {
            Notation::Scientific(precision)
        } else if values.iter().all(|x| x.fract() == 0.0) {
            Notation::Whole
        } else {
            Notation::Fixed(precision)
        };
        let column = Self { notation, width: 1 };
        Self { width: values.iter().map(|&x| column.print(x).len()).max().unwrap_or(1), ..column }
    }

    fn print(&self, x: f64) -> String {
        match self.notation {
            _ if x.is_nan() => "nan".into(),
            _ if x.is_infinite() => x.to_string(),
            Notation::Whole => format!("{x:.0}."),
            Notation::Fixed(decimals) => {
                let (decimals, zeros) = split(decimals);
                format!("{x:.decimals$}{zeros}")
            }
            Notation::Scientific(decimals) => {
                let (decimals, zeros) = split(decimals);
                let text = format!("{x:.decimals$e}");
                let (mantissa, exponent) = text.split_once('e').unwrap_or((&text, "0"));
                let (sign, digits) =
                    exponent.strip_prefix('-').map_or(('+', exponent), |d| ('-', d));
                format!("{mantissa}{zeros}e{sign}{digits:0>2}")
            }
        }
    }
}
