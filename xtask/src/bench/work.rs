//! Our side of each case, through the public API. `peer.py` has the same in PyTorch.

use std::hint::black_box;

use anyhow::{Result, bail};
use aten::{
    AttentionOptions, Causal, ConvOptions, Device, LayerNormOptions, LinearOptions, MemoryFormat,
    ScalarType, Tensor, cuda,
};
use hip_rt::{Launch, compile::Source};

use super::{
    cases::Case,
    timing::{self, Measurement},
};

/// One call. In-place ops return nothing, and leave their result in the first input.
type Work = Box<dyn Fn() -> aten::Result<Option<Tensor>>>;

fn prepare(case: &Case, device: Device) -> Result<(Tensor, Work)> {
    let (shape, options) = (case.shape.clone(), (case.dtype, device));
    let randn = |shape: &[i64]| aten::randn(shape, options);
    let x = match (case.op, &shape[..]) {
        ("matmul" | "linear", &[m, k, _]) => randn(&[m, k])?,
        ("attention", &[heads, queries, _, width]) => randn(&[1, heads, queries, width])?,
        ("permute", &[rows, width]) => randn(&[rows / 256, 16, 16, width])?,
        (
            "conv2d" | "conv2d_last" | "depthwise" | "depthwise_last",
            &[batch, channels, side, _],
        ) => randn(&[batch, channels, side, side])?,
        ("scaled_mm", &[m, k, _]) => randn(&[m, k])?,
        ("multinomial", _) => aten::rand(&shape[..], options)?,
        _ => randn(&shape)?,
    };
    let (first, width) = (x.clone(), *shape.last().expect("no shape is empty"));
    macro_rules! work {
        ($($name:ident = $value:expr;)* => $result:expr) => {{
            $(let $name = $value;)*
            Box::new(move || $result.map(Some)) as Work
        }};
    }
    macro_rules! in_place {
        ($result:expr) => {
            Box::new(move || $result.map(|_| None)) as Work
        };
    }
    let philox = || aten::Generator::new(Device::cuda(0));
    let work = match case.op {
        "copy" => {
            let y = randn(&shape)?;
            in_place!(x.copy_(&y))
        }
        "fill" => in_place!(x.fill_(1.5)),
        "uniform_" => in_place!(x.uniform_(0.0, 1.0)),
        "normal_" => in_place!(x.normal_(0.0, 1.0)),
        "bernoulli_" => in_place!(x.bernoulli_(0.3)),
        "dropout" => work!(=> x.dropout(0.1)),
        "philox_rand" => work!(g = philox(); => aten::rand_with(&shape[..], options, &g)),
        "philox_randn" => work!(g = philox(); => aten::randn_with(&shape[..], options, &g)),
        "add" | "small_add" => work!(y = randn(&shape)?; => x.add(&y)),
        "bias_add" => work!(bias = randn(&[width])?; => x.add(&bias)),
        "exp" => work!(=> x.exp()),
        "gelu" => work!(=> x.gelu()),
        "transpose" => work!(view = x.t()?; => view.contiguous()),
        "permute" => work!(view = x.permute([0, 2, 1, 3])?; => view.contiguous()),
        "sum" => work!(=> x.sum()),
        "sum_dim0" => work!(=> x.sum_with(0)),
        "sum_dim1" => work!(=> x.sum_with(1)),
        "argmax" => work!(=> x.argmax_with(1)),
        "softmax" => work!(=> x.softmax(1)),
        "layer_norm" => work!(weight = randn(&[width])?; bias = randn(&[width])?; => {
            x.layer_norm_with([width], LayerNormOptions::new().with_weight(&weight).with_bias(&bias))
        }),
        "matmul" => work!(y = randn(&shape[1..])?; => x.matmul(&y)),
        "linear" => work!(weight = randn(&[width, shape[1]])?; bias = randn(&[width])?; => {
            x.linear_with(&weight, LinearOptions::new().with_bias(&bias))
        }),
        "attention" => {
            let keys = [1, shape[0], shape[2], width];
            work!(k = randn(&keys)?; v = randn(&keys)?; => {
                let causal = AttentionOptions::new().with_causal(Causal::LowerRight);
                aten::scaled_dot_product_attention_with(&x, &k, &v, causal)
            })
        }
        "conv2d" | "conv2d_last" | "depthwise" | "depthwise_last" => {
            let groups = if case.op.starts_with("depthwise") { shape[1] } else { 1 };
            let is_last = case.op.ends_with("last");
            let format =
                if is_last { MemoryFormat::ChannelsLast } else { MemoryFormat::Contiguous };
            work! {
                x = x.to(format)?;
                weight = randn(&[shape[1], shape[1] / groups, width, width])?.to(format)?;
                bias = randn(&shape[1..2])?;
                => {
                    let options = ConvOptions::new().with_padding([width / 2]).with_groups(groups);
                    x.conv2d_with(&weight, options.with_bias(&bias))
                }
            }
        }
        "scaled_mm" => work! {
            x = x.to(ScalarType::Float8E4m3fn)?;
            y = randn(&[width, shape[1]])?.to(ScalarType::Float8E4m3fn)?.t()?;
            scale = aten::ones([], (ScalarType::Float, device))?;
            dtype = case.dtype;
            => x.scaled_mm_with(&y, &scale, &scale, dtype)
        },
        "rfft" => work!(=> aten::fft::rfft(&x)?.view_as_real()),
        "solve" => work! {
            a = (&x + (aten::eye(width, options)? * width)?)?;
            => aten::linalg::solve(&a, &x)
        },
        "eigvalsh" => work!(=> aten::linalg::eigvalsh(&x)),
        "multinomial" => work!(=> x.multinomial(1)),
        "top50" => work!(=> x.topk(50).map(|(_, indices)| indices)),
        "small_rand" => work!(=> aten::rand([width], options)),
        "small_empty" => work!(=> aten::empty([width], options)),
        "small_view" => work!(=> x.view([4, width / 4])),
        "replay" => {
            let (graph, ()) = cuda::Graph::capture(|| x.uniform_(0.0, 1.0).map(drop))?;
            in_place!(graph.replay())
        }
        other => bail!("there is no op {other}"),
    };
    Ok((first, work))
}

/// Runs a case. Both sides draw their inputs from one seed, so they are the same.
pub(super) fn measure(case: &Case, device: Device) -> Result<Measurement> {
    aten::manual_seed(0)?;
    let (first, work) = prepare(case, device)?;
    aten::manual_seed(1)?;
    let sample = Some(sample(&work()?.unwrap_or(first))?);
    Ok(Measurement { sample, micros: median(device, || Ok(black_box(work()).map(drop)?))? })
}

/// The values of a result that the sides compare.
pub(super) fn sample(result: &Tensor) -> Result<Vec<f64>> {
    let at = Vec::from_iter(timing::places(result.numel() as usize).map(|at| at as i64));
    let at = Tensor::from_slice(&at, [at.len() as i64])?.to(result.device())?;
    Ok(result.reshape([-1])?.index_select(0, &at)?.to(ScalarType::Double)?.to_vec()?)
}

/// The time of launching a kernel that does nothing and declares nothing.
pub(super) fn bare_launch() -> Result<f64> {
    let stream = cuda::current_stream(None)?;
    let source = Source::new("nothing.hip", r#"extern "C" __global__ void nothing() {}"#);
    let kernel = stream.as_hip().device().compile(&source)?.kernel("nothing")?;
    let launch = Launch::new(&kernel, 1, 32);
    // SAFETY: the kernel touches nothing.
    median(Device::CUDA, || Ok(unsafe { stream.as_hip().launch(&launch) }?))
}

/// Waits until the device is done.
pub(super) fn finish(device: Device) -> Result<()> {
    Ok(if device.is_cuda() { cuda::synchronize(device.index()) } else { Ok(()) }?)
}

fn median(device: Device, call: impl Fn() -> Result<()>) -> Result<f64> {
    timing::Pace::STEADY.median(call, || finish(device))
}
