//! Random ops. A [`Value`] is never a generator, so all draw from the default one.

use aten::{
    DropoutOptions, MemoryFormat, MultinomialOptions, Operand, Result, Tensor, TensorOptions,
};

use super::Table;
use crate::Value;

/// An op that fills a tensor in place, and the form that exported programs have for it.
macro_rules! fills {
    ($($name:literal $method:ident ($($parameter:ident $(= $default:expr)?),+);)+) => {
        &[$(
            entry!(
                &[stringify!($method)],
                (this: &Tensor, $($parameter: f64 $(= $default)?,)+ _generator: &Value) =>
                    this.$method($($parameter),+)
            ),
            entry!(
                &[$name],
                (this: &Tensor, $($parameter: f64 $(= $default)?,)+ _generator: &Value) =>
                    blank(this)?.$method($($parameter),+).cloned()
            ),
        )+]
    };
}

pub(super) const TABLE: Table = &[
    fills! {
        "uniform" uniform_ (from = 0, to = 1);
        "normal_functional" normal_ (mean = 0, std = 1);
        "log_normal" log_normal_ (mean = 1, std = 2);
        "exponential" exponential_ (lambd = 1);
        "cauchy" cauchy_ (median = 0, sigma = 1);
        "geometric" geometric_ (p);
    },
    overloads! {
        "rand" "rand.generator" (size: Vec<i64>, _generator: &Value, options: TensorOptions) =>
            aten::rand(size, options);
        "randn" "randn.generator" (size: Vec<i64>, _generator: &Value, options: TensorOptions) =>
            aten::randn(size, options);
        "randperm" "randperm.generator" (n: i64, _generator: &Value, options: TensorOptions) =>
            aten::randperm(n, options);
        "randint" "randint.generator" (
            high: i64, size: Vec<i64>, _generator: &Value, options: TensorOptions,
        ) => aten::randint(0..high, size, options);
        "randint.low" "randint.low_generator" (
            low: i64, high: i64, size: Vec<i64>, _generator: &Value, options: TensorOptions,
        ) => aten::randint(low..high, size, options);
        "rand_like" "rand_like.generator" (this: &Tensor, _generator: &Value, options: TensorOptions) =>
            aten::rand_like(this, options);
        "randn_like" "randn_like.generator" (this: &Tensor, _generator: &Value, options: TensorOptions) =>
            aten::randn_like(this, options);
        "randint_like" "randint_like.generator" (
            this: &Tensor, high: i64, _generator: &Value, options: TensorOptions,
        ) => aten::randint_like(this, 0..high, options);
        "randint_like.low_dtype" "randint_like.low_generator_dtype" (
            this: &Tensor, low: i64, high: i64, _generator: &Value, options: TensorOptions,
        ) => aten::randint_like(this, low..high, options);
        "randint_like.Tensor" "randint_like.Tensor_generator" (
            this: &Tensor, high: &Tensor, _generator: &Value, options: TensorOptions,
        ) => aten::randint_like(this, 0..high.item::<i64>()?, options);
        "random" (this: &Tensor, _generator: &Value) => blank(this)?.random_(..).cloned();
        "random.to" (this: &Tensor, to: i64, _generator: &Value) => blank(this)?.random_(0..to).cloned();
        "random.from" (this: &Tensor, from: i64, to: Option<i64>, _generator: &Value) => match to {
            Some(to) => blank(this)?.random_(from..to).cloned(),
            None => blank(this)?.random_(from..).cloned(),
        };
        "random_" (this: &Tensor, _generator: &Value) => this.random_(..);
        "random_.to" (this: &Tensor, to: i64, _generator: &Value) => this.random_(0..to);
        "random_.from" (this: &Tensor, from: i64, to: Option<i64>, _generator: &Value) => match to {
            Some(to) => this.random_(from..to),
            None => this.random_(from..),
        };

        "normal.Tensor_float" "normal.float_Tensor" "normal.Tensor_Tensor" (
            mean: Operand, std: Operand = 1.0, _generator: &Value,
        ) => aten::normal(mean, std);
        "normal.float_float" (
            mean: f64, std: f64, size: Vec<i64>, _generator: &Value, options: TensorOptions,
        ) => aten::empty(size, options)?.normal_(mean, std).cloned();
        "bernoulli" (this: &Tensor, _generator: &Value) => this.bernoulli();
        "bernoulli.p" (this: &Tensor, p: f64, _generator: &Value) =>
            aten::empty_like(this, MemoryFormat::Contiguous)?.bernoulli_(p).cloned();
        "bernoulli.Tensor" (this: &Tensor, p: &Tensor, _generator: &Value) =>
            blank(this)?.bernoulli_(p).cloned();
        "bernoulli_.float" "bernoulli_.Tensor" (this: &Tensor, p: Operand = 0.5, _generator: &Value) =>
            this.bernoulli_(p);
        "poisson" (this: &Tensor, _generator: &Value) => this.poisson();
        "multinomial" (this: &Tensor, num_samples: i64, replacement: bool = false, _generator: &Value) =>
            this.multinomial_with(num_samples, MultinomialOptions::new().with_replacement(replacement));

        "dropout" (input: &Tensor, p: f64, train: bool) => input.dropout_with(p, training(train));
        "dropout_" (this: &Tensor, p: f64, train: bool) => this.dropout_with_(p, training(train));
        "feature_dropout" (input: &Tensor, p: f64, train: bool) =>
            input.feature_dropout_with(p, training(train));
        "feature_dropout_" (this: &Tensor, p: f64, train: bool) =>
            this.feature_dropout_with_(p, training(train));
        "alpha_dropout" (input: &Tensor, p: f64, train: bool) =>
            input.alpha_dropout_with(p, training(train));
        "alpha_dropout_" (this: &Tensor, p: f64, train: bool) =>
            this.alpha_dropout_with_(p, training(train));
        "feature_alpha_dropout" (input: &Tensor, p: f64, train: bool) =>
            input.feature_alpha_dropout_with(p, training(train));
        "feature_alpha_dropout_" (this: &Tensor, p: f64, train: bool) =>
            this.feature_alpha_dropout_with_(p, training(train));
        "native_dropout" (input: &Tensor, p: f64, train: bool = true) =>
            input.native_dropout_with(p, training(train));
        "native_dropout_backward" (grad_output: &Tensor, mask: &Tensor, scale: f64) =>
            grad_output.mul(mask)?.mul(scale);
    },
];

fn blank(like: &Tensor) -> Result<Tensor> {
    aten::empty_like(like, TensorOptions::new())
}

fn training(train: bool) -> DropoutOptions<'static> {
    DropoutOptions::new().with_train(train)
}
