use aten::ScalarType::{self, BFloat16, Bool, Double, Float, Half, Long};
use aten::{AttentionOptions, Causal, Device, ErrorKind, Result, Tensor, cuda};
use aten::{
    scaled_dot_product_attention as attend, scaled_dot_product_attention_with as attend_with,
};
use aten_tests::{devices, gpu, isolated};

use super::{assert_close, assert_refused, broadcast, noise, random, tensor, values};

/// `group` query heads for each of `shared` heads of keys and values.
#[derive(Clone, Copy, Debug)]
struct Case {
    shared: i64,
    group: i64,
    scale: f64,
    /// L, S, E and V.
    sizes: [i64; 4],
    dtype: ScalarType,
    causal: Option<Causal>,
    mask: Option<ScalarType>,
}

impl Case {
    fn new(sizes: [i64; 4], dtype: ScalarType) -> Self {
        Self { shared: 1, group: 2, scale: 0.7, sizes, dtype, causal: None, mask: None }
    }

    /// With each causal mask, and with each kind of mask tensor.
    fn variants(self) -> [Self; 4] {
        [
            Self { causal: Some(Causal::UpperLeft), ..self },
            Self { causal: Some(Causal::LowerRight), mask: Some(self.dtype), ..self },
            Self { mask: Some(Bool), ..self },
            Self { mask: Some(Float), ..self },
        ]
    }

    #[track_caller]
    fn check(self, device: Device) -> Result<()> {
        let ([l, s, e, v], heads, scale) = (self.sizes, self.group * self.shared, self.scale);
        // Heads are innermost, as they come out of a linear layer.
        let input =
            |sizes: [i64; 3], seed| random(&sizes, seed, self.dtype, device).transpose(0, 1);
        let query = input([l, heads, e], 1)?;
        let (key, value) = (input([s, self.shared, e], 2)?, input([s, self.shared, v], 3)?);
        let mask = self.mask.map(|dtype| {
            // The second query sees nothing.
            let hide = |(at, x): (i64, f64)| match (x < -0.3 || at % l == 1, dtype) {
                (hidden, Bool) => f64::from(!hidden),
                (hidden, _) => {
                    if hidden {
                        f64::NEG_INFINITY
                    } else {
                        x
                    }
                }
            };
            let biases = Vec::from_iter((0..).zip(noise((s * l) as usize, 4)).map(hide));
            tensor(&biases, &[s, l], dtype, device).t().unwrap()
        });
        let mut options = AttentionOptions::new()
            .with_scale(scale)
            .with_mask(mask.as_ref())
            .with_grouped_heads(true);
        if let Some(causal) = self.causal {
            options = options.with_causal(causal);
        }
        let got = attend_with(&query, &key, &value, options)?;
        assert_eq!(got.sizes(), [heads, l, v]);

        let mut biases = mask.map_or(vec![0.0; (l * s) as usize], |mask| values(&mask));
        for (at, bias) in (0..).zip(&mut biases) {
            let hidden = match self.causal {
                Some(Causal::UpperLeft) => at % s > at / s,
                Some(_) => at % s > at / s + s - l,
                None => false,
            };
            let added = if self.mask == Some(Bool) { bias.ln() } else { *bias };
            *bias = if hidden { f64::NEG_INFINITY } else { added };
        }
        assert_close(&got, &model([&query, &key, &value], &biases, scale), 0.5, self);
        Ok(())
    }
}

/// Takes tensors of `[heads, rows, columns]`, and `[L, S]` biases.
fn model(inputs: [&Tensor; 3], biases: &[f64], scale: f64) -> Vec<f64> {
    let [[heads, l, e], _, [shared, s, v]] =
        inputs.map(|t| [0, 1, 2].map(|d| t.sizes()[d] as usize));
    let [query, key, value] = inputs.map(values);
    let mut out = vec![0.0; heads * l * v];
    for (row, out) in out.chunks_mut(v).enumerate() {
        let first = row / l / (heads / shared) * s;
        let dot =
            |j: usize| (0..e).map(|i| query[row * e + i] * key[(first + j) * e + i]).sum::<f64>();
        let weights =
            Vec::from_iter((0..s).map(|j| (dot(j) * scale + biases[row % l * s + j]).exp()));
        let total: f64 = weights.iter().sum();
        for (j, weight) in weights.into_iter().enumerate().filter(|&(_, weight)| weight != 0.0) {
            (0..v).for_each(|i| out[i] += weight / total * value[(first + j) * v + i]);
        }
    }
    out
}

#[test]
fn a_few_queries() -> Result<()> {
    for device in devices() {
        for case in [
            Case { shared: 2, ..Case::new([3, 9, 5, 3], Float) },
            Case::new([15, 4, 8, 8], Double),
            Case::new([2, 300, 64, 64], BFloat16),
            Case::new([2, 20, 132, 260], Float),
        ] {
            case.check(device)?;
            case.variants().into_iter().try_for_each(|case| case.check(device))?;
        }
    }
    Ok(())
}

#[test]
fn keys_that_are_split_among_blocks() -> Result<()> {
    for device in devices() {
        let case = Case::new([2, 1100, 32, 32], Float);
        case.variants().into_iter().try_for_each(|case| case.check(device))?;
        Case::new([1, 700, 64, 64], BFloat16).check(device)?;
    }
    Ok(())
}

#[test]
fn tiles_of_queries() -> Result<()> {
    for device in devices() {
        for case in [
            Case { shared: 2, ..Case::new([70, 67, 5, 3], Float) },
            Case::new([16, 530, 3, 2], Double),
            Case::new([100, 17, 18, 66], Float),
        ] {
            case.variants().into_iter().try_for_each(|case| case.check(device))?;
        }
        Case::new([17, 20, 12, 12], Half).check(device)?;
        Case::new([17, 20, 12, 264], Half).check(device)?;
    }
    Ok(())
}

#[test]
fn tensor_cores() -> Result<()> {
    for case in [
        Case::new([70, 135, 8, 16], BFloat16),
        Case { shared: 2, ..Case::new([130, 20, 16, 8], Half) },
        Case::new([16, 70, 64, 64], Half),
        Case::new([17, 66, 128, 72], BFloat16),
    ] {
        case.check(gpu())?;
        case.variants().into_iter().try_for_each(|case| case.check(gpu()))?;
    }
    Ok(())
}

#[test]
fn tensor_cores_take_every_width() -> Result<()> {
    for [e, v] in [[1, 1], [20, 7], [80, 80], [100, 33], [192, 128], [8, 250], [256, 256]] {
        let case = Case { group: 1, ..Case::new([18, 70, e, v], BFloat16) };
        Case { causal: Some(Causal::LowerRight), ..case }.check(gpu())?;
    }
    Ok(())
}

/// Blocks take 128 queries once there are more such blocks than multiprocessors.
#[test]
fn tensor_cores_with_many_blocks() -> Result<()> {
    let many = |sizes| Case { group: 134, ..Case::new(sizes, BFloat16) };
    for case in [
        Case { causal: Some(Causal::UpperLeft), ..many([130, 130, 8, 8]) },
        Case { mask: Some(Bool), ..many([65, 5, 40, 8]) },
        Case { causal: Some(Causal::LowerRight), ..many([65, 3, 8, 80]) },
        Case { mask: Some(Float), ..many([65, 3, 104, 8]) },
        // The first heads go one after another, and the last ones together.
        Case { shared: 540, group: 1, ..Case::new([16, 2, 8, 8], BFloat16) },
    ] {
        case.check(gpu())?;
    }
    Ok(())
}

#[test]
fn tensor_cores_take_any_scale() -> Result<()> {
    for scale in [0.0, -0.7] {
        let case = Case { scale, ..Case::new([20, 30, 8, 8], Half) };
        Case { causal: Some(Causal::UpperLeft), ..case }.check(gpu())?;
    }
    // Each score is far from the others, so a query gets one key's value.
    let x = (aten::eye(16, (Half, gpu()))? * 60_000.0)?;
    let value = random(&[16, 8], 1, Half, gpu());
    assert_eq!(values(&attend(&x, &x, &value)?), values(&value));
    Ok(())
}

#[test]
fn a_few_queries_of_grouped_heads() -> Result<()> {
    for case in [
        Case { shared: 2, group: 8, ..Case::new([1, 1100, 16, 8], BFloat16) },
        Case { group: 7, ..Case::new([4, 600, 72, 8], BFloat16) },
        // The second tile of queries begins inside a head.
        Case { group: 5, ..Case::new([15, 230, 8, 8], Half) },
    ] {
        case.check(gpu())?;
        case.variants().into_iter().try_for_each(|case| case.check(gpu()))?;
    }
    Ok(())
}

#[test]
fn each_batch_and_head_has_its_own_part_of_a_cache() -> Result<()> {
    const KEYS: i64 = 700;
    let random = |sizes: [i64; 4], seed| random(&sizes, seed, BFloat16, gpu());
    let (key, value) = (random([4, 2, KEYS, 8], 1), random([4, 2, KEYS, 8], 2));
    for (queries, mask_heads) in [(1, 1), (2, 8), (20, 1)] {
        let query = random([4, 8, queries, 8], 3);
        let shown = [0..300, 290..KEYS, 0..0, 0..KEYS];
        let is_shown = |at: i64| {
            let (batch, head) = (at / KEYS / mask_heads, at / KEYS % mask_heads);
            shown[batch as usize].contains(&(at % KEYS + 50 * head))
        };
        let biases = (0..4 * mask_heads * KEYS).map(|at| f64::from(is_shown(at)).ln());
        let mask = tensor(&Vec::from_iter(biases), &[4, mask_heads, 1, KEYS], Float, gpu());
        let options = AttentionOptions::new().with_grouped_heads(true).with_scale(1.0);
        let got = attend_with(&query, &key, &value, options.with_mask(&mask))?;
        for (batch, head) in (0..4).flat_map(|batch| (0..8).map(move |head| (batch, head))) {
            let part = |x: &Tensor| x.select(0, batch)?.narrow(0, head * x.sizes()[1] / 8, 1);
            let biases = broadcast(&part(&mask)?, &[1, queries, KEYS]);
            let expected = model([&part(&query)?, &part(&key)?, &part(&value)?], &biases, 1.0);
            assert_close(&part(&got)?, &expected, 0.5, (queries, batch, head));
        }
    }
    Ok(())
}

#[test]
fn batches_broadcast_and_the_scale_follows_the_width() -> Result<()> {
    for (device, l) in devices().into_iter().flat_map(|device| [(device, 2), (device, 16)]) {
        let random = |sizes: &[i64], seed| random(sizes, seed, Float, device);
        let (query, key) = (random(&[2, 1, 3, l, 4], 1), random(&[2, 1, 4, 5], 2).transpose(2, 3)?);
        let (value, mask) = (random(&[5, 6], 3), random(&[2, 1, 1, 1, 5], 4));
        let got = attend_with(&query, &key, &value, AttentionOptions::new().with_mask(&mask))?;
        let scores = ((query.matmul(&key.transpose(2, 3)?)? * 0.5)? + &mask)?;
        assert_eq!(got.sizes(), [2, 2, 3, l, 6]);
        assert_close(&got, &values(&scores.softmax(-1)?.matmul(&value)?), 1.0, l);
    }
    Ok(())
}

#[test]
fn empty_sizes_and_nan() -> Result<()> {
    for device in devices() {
        let random = |sizes: &[i64]| random(sizes, 1, Float, device);
        assert_eq!(
            values(&attend(&random(&[2, 3]), &random(&[0, 3]), &random(&[0, 2]))?),
            [0.0; 4]
        );
        assert_eq!(attend(&random(&[0, 3]), &random(&[4, 3]), &random(&[4, 2]))?.sizes(), [0, 2]);
        let value = tensor(&[1.0, 3.0], &[2, 1], Float, device);
        assert_eq!(values(&attend(&random(&[1, 0]), &random(&[2, 0]), &value)?), [2.0]);

        let key = tensor(&[0.0, f64::NAN], &[2, 1], Float, device);
        for l in [2, 16] {
            let options = AttentionOptions::new().with_causal(Causal::UpperLeft);
            let got = values(&attend_with(&random(&[l, 1]), &key, &value, options)?);
            assert!(got[0] == 1.0 && got[1..].iter().all(|x| x.is_nan()), "{got:?}");
        }
    }
    Ok(())
}

#[test]
fn memory_does_not_grow_with_the_square_of_the_length() {
    isolated(|| -> Result<()> {
        let (x, seen) = (random(&[1024, 4], 1, Float, gpu()), aten::ones([1024], (Bool, gpu()))?);
        let got = attend_with(
            &x,
            &x,
            &x.narrow(0, 0, 1)?.expand([1024, 4])?,
            AttentionOptions::new().with_mask(&seen),
        )?;
        assert_close(&got, &broadcast(&x.narrow(0, 0, 1)?, &[1024, 4]), 1.0, "equal values");
        assert!(cuda::memory_stats(None)?.allocated_bytes.peak < 1024 * 1024 / 8);
        Ok(())
    });
}

#[test]
fn misfits_are_refused() -> Result<()> {
    use ErrorKind::{Dtype, Shape};

    let ones = |sizes: &[i64], dtype| aten::ones(sizes, dtype).unwrap();
    let (query, key, options) =
        (ones(&[4, 2, 8], Float), ones(&[3, 5, 8], Float), AttentionOptions::new());
    assert_refused(attend(&query, &key, &key), Shape, "do not broadcast");
    let grouped = options.with_grouped_heads(true);
    assert_refused(attend_with(&query, &key, &key, grouped), Shape, "4 query heads cannot share 3");
    assert_refused(attend(&query, &key, &query), Shape, "got [4, 2, 8], [3, 5, 8] and [4, 2, 8]");
    assert_refused(attend(&query, &query, &query.to(Half)?), Dtype, "one dtype");
    for (mask, kind) in [(ones(&[2, 3], Bool), Shape), (ones(&[2, 2], Long), Dtype)] {
        assert_refused(
            attend_with(&query, &query, &query, options.with_mask(&mask)),
            kind,
            "a mask of",
        );
    }
    Ok(())
}
