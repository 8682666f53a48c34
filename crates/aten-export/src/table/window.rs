//! Windows. Each overload has one more parameter than the last, so one entry serves them all.

use aten::{HammingOptions, KaiserOptions, TensorOptions, WindowOptions};

use super::Table;

fn window(periodic: bool) -> WindowOptions {
    WindowOptions::new().with_periodic(periodic)
}

pub(super) const TABLE: Table = &[overloads! {
    "hann_window" "hann_window.periodic" (
        window_length: i64, periodic: bool = true, options: TensorOptions,
    ) => aten::hann_window_with(window_length, options, window(periodic));
    "bartlett_window" "bartlett_window.periodic" (
        window_length: i64, periodic: bool = true, options: TensorOptions,
    ) => aten::bartlett_window_with(window_length, options, window(periodic));
    "blackman_window" "blackman_window.periodic" (
        window_length: i64, periodic: bool = true, options: TensorOptions,
    ) => aten::blackman_window_with(window_length, options, window(periodic));
    "hamming_window" "hamming_window.periodic" "hamming_window.periodic_alpha"
    "hamming_window.periodic_alpha_beta" (
        window_length: i64, periodic: bool = true, alpha: Option<f64>, beta: Option<f64>,
        options: TensorOptions,
    ) => {
        let how = with!(HammingOptions::from(window(periodic)), with_alpha(alpha), with_beta(beta));
        aten::hamming_window_with(window_length, options, how)
    };
    "kaiser_window" "kaiser_window.periodic" "kaiser_window.beta" (
        window_length: i64, periodic: bool = true, beta: Option<f64>, options: TensorOptions,
    ) => {
        let how = with!(KaiserOptions::from(window(periodic)), with_beta(beta));
        aten::kaiser_window_with(window_length, options, how)
    };
}];
