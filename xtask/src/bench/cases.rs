//! What is timed, and each row's targets.

use std::fmt;

use aten::ScalarType::{self, BFloat16, Float};

/// One piece of work. `work.rs` and `peer.py` each say what `op` does with `shape`.
#[derive(Clone)]
pub(super) struct Case {
    pub(super) op: &'static str,
    pub(super) shape: Vec<i64>,
    pub(super) dtype: ScalarType,
    /// The least that the peer's time over ours may be.
    pub(super) ratio: Option<f64>,
    /// What bounds it, and the least share of that bound that it must reach.
    pub(super) limit: Option<(Limit, Option<f64>)>,
    /// Whether it counts towards the geometric mean.
    pub(super) in_mean: bool,
    pub(super) in_chart: bool,
}

#[derive(Clone, Copy)]
pub(super) enum Limit {
    /// The rate of a copy, for work that reads or writes the shape's elements this many times.
    Copy(u8),
    /// The rate of a fill, for work that writes them once.
    Fill,
    /// The rate of a copy, for work that reads this many weights.
    Weights(u32),
    /// The time of launching an empty kernel.
    Launch,
}

impl Case {
    pub(super) fn new(op: &'static str, shape: &[i64], dtype: ScalarType) -> Self {
        let shape = shape.to_vec();
        Self { op, shape, dtype, ratio: None, limit: None, in_mean: false, in_chart: true }
    }

    fn ratio(self, ratio: f64) -> Self {
        Self { ratio: Some(ratio), ..self }
    }

    fn limit(self, limit: Limit, share: Option<f64>) -> Self {
        Self { limit: Some((limit, share)), ..self }
    }

    /// The flags of a row that trains. Its shape is the batch, the context, the layers and the width.
    pub(super) fn flags(&self) -> Vec<String> {
        let (true, &[batch, context, layers, width]) =
            (self.op.starts_with("train"), &self.shape[..])
        else {
            return Vec::new();
        };
        let others = match width {
            768 => "--heads=12 --vocabulary=50304 --dropout=0 --steps=12",
            384 => "--heads=6 --dropout=0.2 --steps=40",
            _ => "--steps=40",
        };
        let autocast = if self.dtype == BFloat16 { "--autocast" } else { "" };
        let graph = match self.op {
            "train_graph" => "--graph",
            "train_compiled" => "--compile",
            _ => "",
        };
        let sizes =
            format!("--batch={batch} --context={context} --layers={layers} --width={width}");
        [&sizes, others, autocast, graph]
            .into_iter()
            .flat_map(str::split_whitespace)
            .map(Into::into)
            .collect()
    }

    pub(super) fn bytes(&self) -> f64 {
        self.shape.iter().product::<i64>() as f64 * self.dtype.element_size() as f64
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shape: Vec<_> = self.shape.iter().map(i64::to_string).collect();
        let dtype = if self.dtype == Float { "f32" } else { "bf16" };
        f.pad(&format!("{} {dtype} {}", self.op, shape.join("×")))
    }
}

/// The ops that memory bounds, with their passes over it.
const STREAMING: [(&str, u8); 11] = [
    ("add", 3),
    ("bias_add", 2),
    ("gelu", 2),
    ("transpose", 2),
    ("permute", 2),
    ("sum", 1),
    ("sum_dim0", 1),
    ("sum_dim1", 1),
    ("argmax", 1),
    ("softmax", 2),
    ("layer_norm", 2),
];

/// The GPU's cases, and the target for their geometric mean.
pub(super) fn gpu() -> (Vec<Case>, f64) {
    let large = [1 << 16, 1 << 12];
    let mut cases = Vec::new();
    for op in ["uniform_", "bernoulli_"] {
        cases.push(Case::new(op, &large, Float).limit(Limit::Fill, Some(0.97)));
        cases.push(Case::new(op, &large, BFloat16).limit(Limit::Fill, None).ratio(1.5));
    }
    for dtype in [Float, BFloat16] {
        let in_chart = dtype == BFloat16;
        let case = |op, shape: &[i64]| Case { in_chart, ..Case::new(op, shape, dtype) };
        cases.push(case("normal_", &large).limit(Limit::Fill, None).ratio(1.25));
        cases.push(case("dropout", &large).limit(Limit::Copy(2), None).ratio(1.25));
        for (op, passes) in STREAMING {
            let main = case(op, &large).limit(Limit::Copy(passes), Some(0.85)).ratio(0.97);
            cases.push(Case { in_mean: true, ..main });
            for shape in [[256, 4096], [1 << 19, 100], [1 << 16, 777], [1 << 10, 50_257]] {
                let other = case(op, &shape).limit(Limit::Copy(passes), None).ratio(0.95);
                cases.push(Case { in_chart: false, ..other });
            }
        }
        for op in ["matmul", "linear"] {
            cases.extend([4096, 1].map(|rows| case(op, &[rows, 4096, 4096]).ratio(0.97)));
        }
    }
    for (op, shape, dtype) in [
        ("conv2d_last", &[64, 256, 28, 3][..], BFloat16),
        ("conv2d_last", &[64, 512, 28, 1], BFloat16),
        ("conv2d", &[64, 256, 28, 3], BFloat16),
        ("conv2d", &[64, 256, 28, 3], Float),
        ("depthwise_last", &[64, 192, 28, 7], BFloat16),
        ("depthwise", &[64, 192, 28, 3], Float),
        ("scaled_mm", &[4096, 4096, 4096], BFloat16),
        ("rfft", &[4096, 4096], Float),
        ("solve", &[4096, 8, 8], Float),
        ("solve", &[64, 96, 96], Float),
        ("solve", &[2048, 2048], Float),
        ("eigvalsh", &[1024, 1024], Float),
    ] {
        cases.push(Case { in_chart: false, ..Case::new(op, shape, dtype) });
    }
    cases.extend([
        Case::new("attention", &[16, 1, 2048, 64], BFloat16).ratio(1.0),
        Case::new("attention", &[16, 2048, 2048, 64], BFloat16).ratio(0.85),
        Case::new("multinomial", &[1, 50_257], Float).ratio(4.0),
        Case::new("top50", &[1, 50_257], Float).ratio(4.0),
        Case::new("small_add", &[16], Float).ratio(1.5).limit(Limit::Launch, Some(1.0 / 1.2)),
        Case::new("small_rand", &[16], Float).ratio(1.5).limit(Limit::Launch, Some(1.0 / 1.2)),
        Case::new("small_empty", &[16], Float).ratio(4.0),
        Case::new("small_view", &[16], Float).ratio(3.0),
        Case::new("replay", &[16], Float).ratio(3.0),
        Case::new("train", &[16, 1024, 12, 768], BFloat16).ratio(1.15),
        Case::new("train", &[16, 256, 6, 384], BFloat16).ratio(3.0),
        Case::new("train_graph", &[16, 256, 6, 384], BFloat16).ratio(1.15),
        Case::new("gpt2", &[12, 256], BFloat16).ratio(1.3),
        // PyTorch is compiled and graphed in these. Llama's shape is its width, its layers and its context.
        Case::new("train_compiled", &[16, 1024, 12, 768], BFloat16).ratio(1.05),
        Case::new("train_compiled", &[16, 256, 6, 384], BFloat16).ratio(1.15),
        Case::new("gpt2_compiled", &[12, 256], BFloat16).ratio(2.1),
        Case::new("llama_compiled", &[576, 30, 256], BFloat16).ratio(2.5),
        Case::new("llama_compiled", &[2048, 16, 256], BFloat16)
            .limit(Limit::Weights(1_235_814_400), Some(0.8)),
        // Against transformers, which gives the ids to compare with.
        Case { in_chart: false, ..Case::new("gpt2", &[12, 40], Float) },
    ]);
    (cases, 1.3)
}

/// The CPU's cases, and the target for their geometric mean.
pub(super) fn cpu() -> (Vec<Case>, f64) {
    let large = [1 << 12, 1 << 12];
    let draws = [("uniform_", 5.0), ("normal_", 3.0), ("philox_rand", 8.0), ("philox_randn", 4.0)];
    let draw = |(op, ratio)| Case::new(op, &large, Float).limit(Limit::Fill, None).ratio(ratio);
    let mut cases = draws.map(draw).to_vec();
    let left_out = ["bias_add", "permute", "sum_dim0", "sum_dim1", "argmax"];
    let streaming = STREAMING.into_iter().filter(|(op, _)| !left_out.contains(op));
    for (op, passes) in streaming.chain([("exp", 2)]) {
        cases.extend([[256, 256], large].map(|shape| {
            let case = Case::new(op, &shape, Float).limit(Limit::Copy(passes), None).ratio(0.9);
            Case { in_mean: true, ..case }
        }));
    }
    cases.extend([
        Case::new("matmul", &[1024, 1024, 1024], Float).ratio(0.95),
        Case::new("linear", &[1, 768, 50_257], Float).ratio(0.95),
        Case::new("small_add", &[16], Float).ratio(5.0),
        Case::new("gpt2", &[6, 40], Float).ratio(1.3),
        Case::new("train", &[16, 64, 2, 128], Float).ratio(1.2),
    ]);
    for dtype in [Float, BFloat16] {
        let llama =
            |batch| Case { in_chart: batch == 4, ..Case::new("llama", &[batch, 12], dtype) };
        cases.extend([1, 2, 4, 8, 16].map(|batch| llama(batch).ratio(1.2)));
    }
    (cases, 1.5)
}
