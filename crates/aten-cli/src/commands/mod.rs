//! One module for each subcommand, with its flags.

pub(crate) mod bench;
pub(crate) mod convert;
pub(crate) mod diff;
pub(crate) mod doctor;
pub(crate) mod inspect;
pub(crate) mod run;

/// Parses a flag that is a finite number, and not negative.
fn amount(text: &str) -> Result<f64, &'static str> {
    let number = text.parse().ok().filter(|number| (0.0..f64::INFINITY).contains(number));
    number.ok_or("expected a number that is not negative")
}
