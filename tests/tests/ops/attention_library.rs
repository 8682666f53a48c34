//! Attention that is large enough for cuDNN, against the formula in float32.
//!
//! Deterministic mode keeps to our own kernels, which lets each direction be tried with the other's log-sum-exp.

use aten::Causal::{LowerRight, UpperLeft};
use aten::ScalarType::{BFloat16, Float, Half};
use aten::cuda::{self, Graph};
use aten::{AttentionOptions, Causal, Result, ScalarType, Tensor};
use aten_tests::{gpu, isolated};
use hip_rt::routine::Plan;

#[derive(Clone, Copy, Debug)]
struct Case {
    dtype: ScalarType,
    batch: i64,
    /// Those of the query and the key.
    heads: [i64; 2],
    lengths: [i64; 2],
    /// Those of the key and the value.
    widths: [i64; 2],
    /// Whether the heads lie inside the rows, with gaps, as when one projection makes all three.
    interleaved: bool,
    causal: Option<Causal>,
    /// The earlier keys that a query sees.
    window: Option<i64>,
    /// The sizes of a mask of bools, whose first row hides every key.
    mask: Option<[i64; 4]>,
    /// Whether every score is far below zero.
    low: bool,
}

const PLAIN: Case = Case {
    dtype: BFloat16,
    batch: 2,
    heads: [8, 8],
    lengths: [1024, 1024],
    widths: [64, 64],
    interleaved: false,
    causal: None,
    window: None,
    mask: None,
    low: false,
};

impl Case {
    fn noise(self, heads: i64, rows: i64, width: i64) -> Result<Tensor> {
        let options = (self.dtype, gpu());
        if !self.interleaved {
            return aten::randn([self.batch, heads, rows, width], options);
        }
        aten::randn([self.batch, rows, 3, heads, width], options)?.select(2, 1)?.transpose(1, 2)
    }

    /// The query, the key, the value and the result's gradient.
    fn inputs(self) -> Result<[Tensor; 4]> {
        let noise = |side: usize, columns: usize| {
            self.noise(self.heads[side], self.lengths[side], self.widths[columns])
        };
        let inputs = [noise(0, 0)?, noise(1, 0)?, noise(1, 1)?, noise(0, 1)?];
        if self.low {
            inputs[0].select(3, 0)?.fill_(32)?;
            inputs[1].select(3, 0)?.fill_(-32)?;
        }
        Ok(inputs)
    }

    fn mask(self) -> Result<Option<Tensor>> {
        let Some(sizes) = self.mask else { return Ok(None) };
        let mask = aten::rand(sizes, (Float, gpu()))?.gt(0.3)?;
        mask.view([-1, sizes[3]])?.select(0, 0)?.fill_(false)?;
        Ok(Some(mask))
    }

    fn options(self, mask: Option<&Tensor>) -> AttentionOptions<'_> {
        let options = AttentionOptions::new().with_grouped_heads(true).with_mask(mask);
        let options = self.causal.map_or(options, |causal| options.with_causal(causal));
        self.window.map_or(options, |before| options.with_window(before, 0))
    }

    fn check(self) -> Result<()> {
        aten::manual_seed(1)?;
        let ([query, key, value, grad], mask) = (self.inputs()?, self.mask()?);
        let options = self.options(mask.as_ref());
        let leaves = |dtype: ScalarType| {
            let [query, key, value] =
                [&query, &key, &value].map(|x| x.to(dtype)?.detach().with_requires_grad(true));
            Result::<_>::Ok([query?, key?, value?])
        };
        let with_gradients = |out: Tensor, inputs: &[Tensor; 3]| {
            let loss = (&out * &grad)?.sum()?;
            let gradients = aten::autograd::grad(&[loss], inputs)?;
            Result::<Vec<_>>::Ok([out.detach()].into_iter().chain(gradients).collect())
        };
        let run = |[ours_forward, ours_backward]: [bool; 2]| {
            let inputs @ [query, key, value] = &leaves(self.dtype)?;
            aten::set_deterministic(ours_forward);
            let out = aten::scaled_dot_product_attention_with(query, key, value, options)?;
            aten::set_deterministic(ours_backward);
            with_gradients(out, inputs)
        };

        let wide = leaves(Float)?;
        let formula =
            aten::scaled_dot_product_attention_math(&wide[0], &wide[1], &wide[2], options)?.0;
        let expected = with_gradients(formula, &wide)?;
        let (ours, backward, forward) = (
            runs_of(|| run([true; 2]))?,
            runs_of(|| run([true, false]))?,
            runs_of(|| run([false, true]))?,
        );
        let (graph, both) = Graph::capture(|| runs_of(|| run([false; 2])))?;
        graph.replay()?;
        graph.replay()?;
        let alone = runs_of(|| {
            Ok(vec![aten::scaled_dot_product_attention_with(&query, &key, &value, options)?])
        })?;

        let mut faults = Vec::new();
        for (way, (found, runs), wanted) in [
            ("our kernels", ours, 0),
            ("cuDNN backward", backward, 1),
            ("cuDNN forward", forward, 1),
            ("cuDNN in a graph", both, 2),
            ("cuDNN with no history", alone, 1),
        ] {
            if runs != wanted * u64::from(self.is_for_cudnn()?) {
                faults.push(format!("{way}: cuDNN ran {runs} times"));
            }
            let names = ["result", "query's gradient", "key's gradient", "value's gradient"];
            for ((got, expected), name) in found.iter().zip(&expected).zip(names) {
                // The large first column multiplies the rounding of a sum that should be zero.
                let skipped = i64::from(self.low);
                let [got, expected] =
                    [got, expected].map(|x| x.narrow(3, skipped, x.sizes()[3] - skipped));
                let errors = errors(&got?, &expected?)?;
                let unit = if self.dtype == Half { 1.0 / 1024.0 } else { 1.0 / 128.0 };
                if !(errors[0] < unit && errors[1] < 4.0 * unit) {
                    faults.push(format!("{way}: the {name} is off by {errors:?}"));
                }
            }
        }
        assert!(faults.is_empty(), "{self:?}\n{}", faults.join("\n"));
        Ok(())
    }

    fn is_for_cudnn(self) -> Result<bool> {
        let runtime = cuda::runtime()?;
        let widest = match runtime.device(0)?.properties().compute_capability() {
            _ if runtime.backend() != hip_rt::BackendKind::Nvidia => 0,
            (9, _) => 256,
            (10, _) => 128,
            _ => 0,
        };
        Ok(self.widths.iter().all(|&width| width <= widest))
    }
}

/// What `work` gives, and how often it ran a library's routine.
fn runs_of<T>(work: impl FnOnce() -> Result<T>) -> Result<(T, u64)> {
    let before = Plan::runs();
    Ok((work()?, Plan::runs() - before))
}

/// The norm of the difference and its greatest element, each over that of `expected`.
fn errors(got: &Tensor, expected: &Tensor) -> Result<[f64; 2]> {
    let measure = |x: &Tensor| {
        Result::<_>::Ok([(x * x)?.sum()?.item::<f64>()?.sqrt(), x.abs()?.max()?.item::<f64>()?])
    };
    let (error, size) = (measure(&(got.to(Float)? - expected)?)?, measure(expected)?);
    Ok([error[0] / size[0], error[1] / size[1]])
}

macro_rules! cases {
    ($($name:ident: {$($field:ident: $value:expr),*})*) => {$(
        #[test]
        #[ignore = "needs a GPU's speed"]
        fn $name() {
            isolated(|| Case { $($field: $value,)* ..PLAIN }.check());
        }
    )*};
}

cases! {
    causal_heads_of_one_projection: { causal: Some(UpperLeft), interleaved: true }
    patches_of_an_image: { dtype: Half, batch: 32, lengths: [197, 197], widths: [80, 80] }
    grouped_heads: { batch: 1, heads: [16, 4], widths: [128, 128], causal: Some(UpperLeft) }
    wide_heads_with_one_key: { heads: [8, 1], lengths: [640, 640], widths: [256, 256] }
    narrower_values: { lengths: [777, 512], widths: [192, 128], causal: Some(UpperLeft) }
    queries_after_a_cache: { lengths: [700, 1500], causal: Some(LowerRight) }
    a_window: { batch: 4, lengths: [1280, 1280], causal: Some(UpperLeft), window: Some(300) }
    a_later_window: { lengths: [1000, 1100], causal: Some(LowerRight), window: Some(600) }
    a_mask_of_keys: { batch: 32, lengths: [197, 197], mask: Some([32, 1, 1, 197]) }
    a_mask_of_pairs: { dtype: Half, mask: Some([1, 8, 1024, 1024]), causal: Some(UpperLeft) }
    low_scores_and_half_a_tile: { lengths: [1088, 1088], mask: Some([2, 1, 1088, 1088]), low: true }
}

/// See Note [Plans are earned].
#[test]
#[ignore = "needs a GPU's speed"]
fn changing_lengths_stop_compiling() {
    isolated(|| {
        let mut used = Vec::new();
        for length in [1024, 1025, 1026, 1027, 1028, 1029, 1024] {
            let [query, key, value, _] = Case { lengths: [length; 2], ..PLAIN }.inputs()?;
            used.push(runs_of(|| aten::scaled_dot_product_attention(&query, &key, &value))?.1 == 1);
        }
        let is_used = PLAIN.is_for_cudnn()?;
        assert_eq!(used, [is_used, is_used, is_used, is_used, false, false, is_used]);
        Result::<_>::Ok(())
    });
}
