//! candle's side of the benchmark. Like `peer.py`, it answers each line of JSON with a measurement.
//!
//! The inputs come from aten-philox, so they are the ones that the other two sides draw.

mod gpt2;
#[path = "../../src/bench/timing.rs"]
mod timing;

use std::{hint::black_box, io, path::PathBuf};

use anyhow::{Result, bail};
use candle_core::{DType, Device, Tensor};
use candle_nn::{Linear, Module, ops};
use philox::{Distribution, Generator};
use serde::Deserialize;

use crate::timing::Measurement;

#[derive(Deserialize)]
struct Request {
    op: String,
    shape: Vec<usize>,
    model: PathBuf,
}

type Work = Box<dyn Fn() -> candle_core::Result<Tensor>>;

fn prepare(op: &str, shape: Vec<usize>) -> Result<Work> {
    let generator = Generator::with_seed(philox::Device::CPU, 0);
    let randn = |shape: &[usize]| -> Result<Tensor> {
        let mut values = vec![0.0_f32; shape.iter().product()];
        generator.sampler().fill(Distribution::Normal { mean: 0.0, std: 1.0 }, &mut values)?;
        Ok(Tensor::from_vec(values, shape, &Device::Cpu)?)
    };
    let (x, width) = (randn(&shape[..shape.len().min(2)])?, shape[shape.len() - 1]);
    macro_rules! work {
        ($($name:ident = $value:expr;)* => $result:expr) => {{
            $(let $name = $value;)*
            Box::new(move || $result) as Work
        }};
    }
    Ok(match op {
        "uniform_" | "philox_rand" => work!(=> x.rand_like(0.0, 1.0)),
        "normal_" | "philox_randn" => work!(=> x.randn_like(0.0, 1.0)),
        "add" | "small_add" => work!(y = randn(&shape)?; => x.add(&y)),
        "exp" => work!(=> x.exp()),
        "gelu" => work!(=> x.gelu_erf()),
        "transpose" => work!(view = x.t()?; => view.contiguous()),
        "sum" => work!(=> x.sum_all()),
        "softmax" => work!(=> ops::softmax_last_dim(&x)),
        "layer_norm" => work!(weight = randn(&[width])?; bias = randn(&[width])?; => {
            ops::layer_norm(&x, &weight, &bias, 1e-5)
        }),
        "matmul" => work!(y = randn(&shape[1..])?; => x.matmul(&y)),
        "linear" => work!(
            layer = Linear::new(randn(&[width, shape[1]])?, Some(randn(&[width])?));
            => layer.forward(&x)
        ),
        other => bail!("there is no op {other}"),
    })
}

fn measure(Request { op, shape, model }: Request) -> Result<Measurement> {
    if op == "gpt2" {
        return gpt2::measure(&model, shape[0], shape[1]);
    }
    let work = prepare(&op, shape)?;
    let result: Vec<f64> = work()?.flatten_all()?.to_dtype(DType::F64)?.to_vec1()?;
    // Its draws are from a generator of its own.
    let is_draw = op.ends_with('_') || op.starts_with("philox");
    let sample = (!is_draw).then(|| timing::places(result.len()).map(|at| result[at]).collect());
    drop(result);
    let micros = timing::Pace::STEADY.median(|| Ok(black_box(work()).map(drop)?), || Ok(()))?;
    Ok(Measurement { micros, sample })
}

fn main() -> Result<()> {
    println!("\"candle 0.11.1\"");
    for line in io::stdin().lines() {
        println!("{}", serde_json::to_string(&measure(serde_json::from_str(&line?)?)?)?);
    }
    Ok(())
}
