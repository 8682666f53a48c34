//! Loss functions.

use aten::loss::{self, BinaryOptions, ClassOptions, HuberOptions, KlOptions, Reduction};

use super::super::call::{Arg, Call};
use super::Table;

/// Entries for functions of a prediction, a target and options.
macro_rules! losses {
    (|$c:ident| $($name:literal => $function:ident($options:expr)),+ $(,)?) => {
        entries! { |$c| $($name => loss::$function($c.this(), $c[1].tensor(), $options)?.contiguous()?),+ }
    };
}

pub(super) const TABLE: Table = &[losses! { |c|
    "cross_entropy" => cross_entropy_with(classes(c)),
    "nll_loss" => nll_loss_with(classes(c)),
    "mse_loss" => mse_loss_with(reduction(c)),
    "l1_loss" => l1_loss_with(reduction(c)),
    "huber_loss" => huber_loss_with(
        with!(c, HuberOptions::from(reduction(c)), "delta" => with_delta(Arg::float))
    ),
    "binary_cross_entropy" => binary_cross_entropy_with(binary(c)),
    "binary_cross_entropy_with_logits" => binary_cross_entropy_with_logits_with(binary(c)),
    "kl_div" => kl_div_with(
        with!(c, KlOptions::from(reduction(c)), "log_target" => with_log_target(Arg::flag))
    ),
}];

fn reduction(c: &Call) -> Reduction {
    match c["reduction"].given().map(Arg::name) {
        Some("none") => Reduction::None,
        Some("sum") => Reduction::Sum,
        Some("batchmean") => Reduction::BatchMean,
        _ => Reduction::Mean,
    }
}

fn classes(c: &Call) -> ClassOptions<'_> {
    with!(c, ClassOptions::from(reduction(c)),
        "weight" => with_weight(Arg::tensor),
        "ignore_index" => with_ignore_index(Arg::int),
        "label_smoothing" => with_label_smoothing(Arg::float),
    )
}

fn binary(c: &Call) -> BinaryOptions<'_> {
    with!(c, BinaryOptions::from(reduction(c)),
        "weight" => with_weight(Arg::tensor),
        "pos_weight" => with_pos_weight(Arg::tensor),
    )
}
