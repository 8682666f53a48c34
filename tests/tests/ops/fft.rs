//! The `fft` family.
