//! Windows, packed sequences and pages, against plain attention with a mask, in float64 on the CPU.

use aten::ScalarType::{self, BFloat16, Bool, Double, Float, Half, Int, Long, UInt32};
use aten::autograd::{self, BackwardOptions};
use aten::cuda::Graph;
use aten::{AttentionOptions, Causal, Device, ErrorKind, Result, Sequences, Tensor};
use aten::{scaled_dot_product_attention_with, varlen_attention, varlen_attention_with};
use aten_tests::{gpu, isolated};

use super::{assert_refused, random, values};

/// Which keys a query sees.
#[derive(Clone, Copy, Debug)]
struct Band(Option<Causal>, Option<[i64; 2]>);

const ALL: Band = Band(None, None);
const UPPER: Band = Band(Some(Causal::UpperLeft), None);
const LOWER: Band = Band(Some(Causal::LowerRight), None);

impl Band {
    fn within(self, before: i64, after: i64) -> Self {
        Self(self.0, Some([before, after]))
    }

    fn options(self) -> AttentionOptions<'static> {
        let options = AttentionOptions::new().with_grouped_heads(true);
        let options = self.0.map_or(options, |causal| options.with_causal(causal));
        self.1.map_or(options, |[before, after]| options.with_window(before, after))
    }

    fn shows(self, [queries, keys]: [i64; 2], query: i64, key: i64) -> bool {
        let ahead = key - query - if self.0 == UPPER.0 { 0 } else { keys - queries };
        let is_near = self.1.is_none_or(|[before, after]| (-before..=after).contains(&ahead));
        is_near && (self.0.is_none() || ahead <= 0)
    }
}

/// Sequences with these numbers of queries and keys. Tensors are `[rows, heads, columns]`.
#[derive(Clone, Copy, Debug)]
struct Case<'a> {
    lengths: &'a [[i64; 2]],
    band: Band,
    /// Of the query, and of the other two.
    heads: [i64; 2],
    widths: [i64; 2],
    dtype: ScalarType,
}

type Function<'a> = &'a dyn Fn(&[Tensor; 3]) -> Result<Tensor>;

impl<'a> Case<'a> {
    fn new(lengths: &'a [[i64; 2]], band: Band, dtype: ScalarType) -> Self {
        Self { lengths, band, heads: [4, 2], widths: [16, 8], dtype }
    }

    fn offsets(self, side: usize) -> Vec<i64> {
        let ends = (0..=self.lengths.len()).map(|count| &self.lengths[..count]);
        ends.map(|lengths| lengths.iter().map(|pair| pair[side]).sum()).collect()
    }

    fn longest(self, side: usize) -> i64 {
        self.lengths.iter().map(|pair| pair[side]).max().unwrap_or(0)
    }

    fn inputs(self, device: Device) -> [Tensor; 3] {
        [(0, 0, 1), (1, 0, 2), (1, 1, 3)].map(|(side, width, seed)| {
            let sizes =
                [self.offsets(side)[self.lengths.len()], self.heads[side], self.widths[width]];
            (random(&sizes, seed, self.dtype, device) * 2.0).unwrap()
        })
    }

    fn by_mask(self, inputs: &[Tensor; 3]) -> Result<Tensor> {
        let (tops, lefts) = (self.offsets(0), self.offsets(1));
        let sizes = [0, 1].map(|side| inputs[side].sizes()[0]);
        let mut mask = vec![false; (sizes[0] * sizes[1]) as usize];
        for (at, &pair @ [queries, keys]) in self.lengths.iter().enumerate() {
            for (query, key) in (0..queries * keys).map(|score| (score / keys, score % keys)) {
                let place = (tops[at] + query) * sizes[1] + lefts[at] + key;
                mask[place as usize] = self.band.shows(pair, query, key);
            }
        }
        plain(
            inputs,
            ALL.options().with_mask(&Tensor::from_slice(&mask, sizes)?.to(inputs[0].device())?),
        )
    }

    fn packed(
        self,
        [query, key, value]: &[Tensor; 3],
        options: AttentionOptions<'_>,
    ) -> Result<Tensor> {
        let of_queries = indices(&self.offsets(0), Int, query.device());
        let of_keys = indices(&self.offsets(1), Long, query.device());
        let sequences = Sequences::packed(&of_queries, self.longest(0))
            .with_keys(&of_keys, self.longest(1) + 3);
        varlen_attention_with(query, key, value, sequences, options)
    }

    /// Checks the result and its gradients.
    #[track_caller]
    fn check(self, function: Function<'_>, device: Device) -> Result<()> {
        let inputs = self.inputs(device);
        let wanted = with_gradients(&|x| self.by_mask(x), &widened(&inputs), true)?;
        for (got, wanted) in with_gradients(function, &inputs, false)?.iter().zip(&wanted) {
            self.assert_near(got, wanted);
        }
        Ok(())
    }

    #[track_caller]
    fn assert_near(self, got: &Tensor, wanted: &Tensor) {
        assert_eq!((got.sizes(), got.dtype()), (wanted.sizes(), self.dtype), "{self:?}");
        let (got, wanted) = (values(&got.detach()), values(&wanted.detach()));
        let share = match self.dtype {
            BFloat16 => 2e-2,
            Half => 3e-3,
            _ => 1e-5,
        };
        let limit = share * wanted.iter().fold(0.1, |most, value| value.abs().max(most));
        let stray = got.iter().zip(&wanted).position(|(a, b)| a.is_nan() || (a - b).abs() > limit);
        assert_eq!(stray.map(|at| (at, got[at], wanted[at])), None, "{self:?}");
    }

    /// Pools with the keys and values that are seen in pages of `size`, and the table. All else is NaN or -1.
    fn pages(self, inputs: &[Tensor; 3], size: i64, width: i64) -> Result<[Tensor; 3]> {
        let (count, device) = (self.lengths.len() as i64, inputs[0].device());
        let (mut table, mut rows, mut slots) = (vec![-1; (count * width) as usize], vec![], vec![]);
        for ((at, &pair), first) in (0..).zip(self.lengths).zip(self.offsets(1)) {
            for key in (0..pair[1])
                .filter(|&key| (0..pair[0]).any(|query| self.band.shows(pair, query, key)))
            {
                let page = (width - 1 - key / size) * count + at;
                table[(at * width + key / size) as usize] = page;
                rows.push(first + key);
                slots.push(page * size + key % size);
            }
        }
        let pool = |packed: &Tensor| {
            let row = &packed.sizes()[1..];
            let pool = aten::full(
                [&[count * width * size], row].concat(),
                f64::NAN,
                (self.dtype, device),
            )?;
            let seen = packed.index_select(0, &indices(&rows, Long, device))?;
            pool.index_copy_(0, &indices(&slots, Long, device), &seen)?
                .view([&[-1, size], row].concat())
        };
        Ok([
            pool(&inputs[1])?,
            pool(&inputs[2])?,
            indices(&table, Int, device).view([count, width])?,
        ])
    }

    fn key_lengths(self, device: Device) -> Tensor {
        indices(&Vec::from_iter(self.lengths.iter().map(|pair| pair[1])), Int, device)
    }

    #[track_caller]
    fn check_pages(self, size: i64, device: Device) -> Result<()> {
        let inputs = self.inputs(device);
        let [keys, values, table] = self.pages(&inputs, size, self.longest(1) / size + 2)?;
        let (offsets, lengths) =
            (indices(&self.offsets(0), UInt32, device), self.key_lengths(device));
        let sequences = Sequences::packed(&offsets, self.longest(0)).with_pages(&table, &lengths);
        let got =
            varlen_attention_with(&inputs[0], &keys, &values, sequences, self.band.options())?;
        self.assert_near(&got, &self.by_mask(&widened(&inputs))?);
        Ok(())
    }
}

fn indices(values: &[i64], dtype: ScalarType, device: Device) -> Tensor {
    Tensor::from_slice(values, [values.len() as i64])
        .unwrap()
        .to(dtype)
        .unwrap()
        .to(device)
        .unwrap()
}

fn widened(inputs: &[Tensor; 3]) -> [Tensor; 3] {
    inputs.each_ref().map(|input| input.to((Double, Device::CPU)).unwrap())
}

fn plain(inputs: &[Tensor; 3], options: AttentionOptions<'_>) -> Result<Tensor> {
    let [query, key, value] = inputs.each_ref().map(|input| input.transpose(0, 1));
    scaled_dot_product_attention_with(&query?, &key?, &value?, options)?.transpose(0, 1)
}

/// The three gradients, and then the result. A pass that `records` is made of plain ops.
fn with_gradients(
    function: Function<'_>,
    inputs: &[Tensor; 3],
    records: bool,
) -> Result<Vec<Tensor>> {
    let leaves = inputs.each_ref().map(|input| input.detach().with_requires_grad(true).unwrap());
    let y = function(&leaves)?;
    let seed = random(y.sizes(), 9, BFloat16, y.device()).to(y.dtype())?;
    let options = BackwardOptions::from(&seed).with_create_graph(records);
    Ok([autograd::grad_with(std::slice::from_ref(&y), &leaves, options)?, vec![y]].concat())
}

#[test]
fn a_window_hides_what_its_mask_would() -> Result<()> {
    for (device, dtype) in [(Device::CPU, Float), (gpu(), Float), (gpu(), BFloat16)] {
        for (lengths, band) in [
            ([200, 200], UPPER.within(70, 0)),
            ([150, 90], ALL.within(5, 40)),
            ([70, 300], LOWER.within(0, 9)),
            ([140, 30], UPPER.within(20, i64::MAX)),
            ([20, 40], ALL.within(i64::MAX, 3)),
            ([3, 1500], ALL.within(1200, 0)),
        ] {
            let case =
                Case { heads: [2, 1], ..Case::new(std::slice::from_ref(&lengths), band, dtype) };
            case.check(&|x| plain(x, band.options()), device)?;
        }
    }
    Ok(())
}

#[test]
fn a_window_and_a_mask_both_apply() -> Result<()> {
    for (device, dtype) in [(Device::CPU, Float), (gpu(), Float), (gpu(), BFloat16)] {
        for lengths @ [queries, keys] in [[80, 333], [7, 1400]] {
            let (case, places) = (
                Case::new(std::slice::from_ref(&lengths), ALL, dtype),
                aten::arange(keys, Device::CPU)?,
            );
            // Padding at both ends, of which the first reaches into the window.
            let shown = (places.gt(keys * 2 / 3)? & places.lt(keys - 3)?)?;
            let near = aten::ones(lengths, Bool)?.triu(keys - queries - keys / 2)?;
            let (inputs, mask) = (case.inputs(device), shown.to(device)?);
            let got = plain(&inputs, ALL.within(keys / 2, keys).options().with_mask(&mask))?;
            case.assert_near(
                &got,
                &plain(&widened(&inputs), ALL.options().with_mask(&(near & shown)?))?,
            );
        }
    }
    Ok(())
}

const MIXED: &[[i64; 2]] = &[[70, 70], [0, 5], [1, 131], [4, 0], [33, 20]];

#[test]
fn packed_sequences_see_only_themselves() -> Result<()> {
    for (device, dtype) in [(Device::CPU, Float), (gpu(), Float), (gpu(), BFloat16)] {
        for (lengths, band) in [
            (MIXED, UPPER),
            (MIXED, LOWER.within(40, 0)),
            (MIXED, ALL),
            (&[[2, 9], [1, 1100]], LOWER),
            (&[[2, 0], [1, 0]], ALL),
        ] {
            let case = Case::new(lengths, band, dtype);
            case.check(&|x| case.packed(x, band.options()), device)?;
        }
        let none = Case::new(&[], ALL, dtype);
        assert_eq!(none.packed(&none.inputs(device), ALL.options())?.sizes(), [0, 4, 8]);
    }
    Ok(())
}

#[test]
fn packed_sequences_on_tensor_cores() -> Result<()> {
    let many = [&[[140, 140]], &[[2, 3]; 128][..]].concat();
    for case in [
        Case { widths: [5, 3], ..Case::new(MIXED, LOWER, BFloat16) },
        Case {
            widths: [128, 72],
            heads: [2, 1],
            ..Case::new(&[[20, 70], [3, 3]], LOWER, BFloat16)
        },
        // Blocks take 128 rows, and search for their sequences.
        Case { heads: [4, 1], ..Case::new(&many, UPPER, BFloat16) },
        Case { heads: [4, 1], widths: [128, 8], ..Case::new(&many, ALL.within(9, 9), BFloat16) },
    ] {
        case.check(&|x| case.packed(x, case.band.options()), gpu())?;
    }
    Ok(())
}

/// A problem takes them in float32 only if it has many scores, of which a window hides most.
#[test]
fn float32_on_tensor_cores() -> Result<()> {
    for widths in [[6, 5], [72, 96]] {
        let case = Case {
            widths,
            heads: [2, 1],
            ..Case::new(&[[200, 210], [3, 9]], LOWER.within(5, 0), Float)
        };
        case.check(&|x| case.packed(x, case.band.options()), gpu())?;
    }
    Case::new(&[[17, 1000], [2, 9]], LOWER.within(30, 0), Float).check_pages(16, gpu())
}

#[test]
#[ignore = "needs a GPU's speed"]
fn float32_on_tensor_cores_of_every_shape() {
    isolated(|| -> Result<()> {
        for widths in [[32, 32], [64, 40], [80, 80], [128, 128], [250, 256]] {
            for (heads, lengths) in
                [([2, 1], &[[300, 2000], [70, 9]][..]), ([16, 4], &[[900, 900], [333, 333]])]
            {
                let case = Case { widths, heads, ..Case::new(lengths, LOWER, Float) };
                case.check(&|x| case.packed(x, LOWER.options()), gpu())?;
                case.check(&|x| case.by_mask(x), gpu())?;
                case.check_pages(16, gpu())?;
            }
        }
        let case = Case { widths: [64, 64], ..Case::new(&[[300, 333], [70, 90]], LOWER, Float) };
        let dropped = |x: &[Tensor; 3]| {
            aten::manual_seed(3).and_then(|()| case.packed(x, LOWER.options().with_dropout(0.3)))
        };
        let [fused, stepwise] =
            [false, true].map(|records| with_gradients(&dropped, &case.inputs(gpu()), records));
        fused?.iter().zip(&stepwise?).for_each(|(got, wanted)| case.assert_near(got, wanted));
        Ok(())
    });
}

#[test]
fn packed_sequences_drop_the_same_weights_in_a_recorded_pass() {
    isolated(|| -> Result<()> {
        for dtype in [Float, BFloat16] {
            let case = Case::new(MIXED, LOWER, dtype);
            let dropped = |x: &[Tensor; 3]| {
                aten::manual_seed(3)
                    .and_then(|()| case.packed(x, LOWER.options().with_dropout(0.3)))
            };
            let [fused, stepwise] =
                [false, true].map(|records| with_gradients(&dropped, &case.inputs(gpu()), records));
            let (fused, stepwise) = (fused?, stepwise?);
            fused.iter().zip(&stepwise).for_each(|(got, wanted)| case.assert_near(got, wanted));
            assert!(stepwise[0].requires_grad());
            assert_ne!(
                values(&fused[3].detach()),
                values(&case.packed(&case.inputs(gpu()), LOWER.options())?)
            );
        }
        Ok(())
    });
}

#[test]
fn pages_give_what_packed_keys_would() -> Result<()> {
    for (device, dtype) in [(Device::CPU, Float), (gpu(), Float), (gpu(), BFloat16)] {
        for (lengths, band, size) in [
            (&[[20, 70], [0, 5], [1, 131], [4, 0], [9, 3]][..], LOWER, 16),
            (&[[18, 150], [2, 60]], LOWER.within(30, 0), 7),
            (&[[3, 40], [5, 2]], UPPER, 1),
            (&[[1, 2100], [1, 1], [1, 300]], ALL, 256),
        ] {
            Case::new(lengths, band, dtype).check_pages(size, device)?;
        }
    }
    for widths in [[128, 128], [256, 136], [12, 4]] {
        Case { widths, ..Case::new(&[[16, 140], [1, 9]], LOWER, BFloat16) }
            .check_pages(16, gpu())?;
    }
    Ok(())
}

#[test]
fn one_graph_serves_every_step() -> Result<()> {
    const STEPS: [&[[i64; 2]]; 3] =
        [&[[16, 16], [1, 3]], &[[1, 17], [16, 150]], &[[10, 0], [7, 157]]];
    for dtype in [Float, BFloat16] {
        let state = |case: Case<'_>| -> Result<_> {
            let inputs = case.inputs(gpu());
            let ([keys, values, table], offsets) =
                (case.pages(&inputs, 16, 10)?, indices(&case.offsets(0), Int, gpu()));
            Ok([inputs[0].clone(), keys, values, offsets, table, case.key_lengths(gpu())])
        };
        let buffers @ [query, keys, values, offsets, table, lengths] =
            &state(Case::new(STEPS[0], LOWER, dtype))?;
        let sequences = Sequences::packed(offsets, 16).with_pages(table, lengths);
        let (graph, got) = Graph::capture(|| {
            varlen_attention_with(query, keys, values, sequences, LOWER.options())
        })?;
        for case in STEPS.map(|lengths| Case::new(lengths, LOWER, dtype)) {
            for (buffer, now) in buffers.iter().zip(state(case)?) {
                buffer.copy_(&now)?;
            }
            graph.replay()?;
            case.assert_near(&got, &case.by_mask(&widened(&case.inputs(gpu())))?);
        }
    }
    Ok(())
}

#[test]
fn wrong_offsets_lengths_and_pages_are_reported() -> Result<()> {
    const FAR: i64 = 1 << 32;
    // The kernels for a few queries, for tiles of them, and for tensor cores, whose blocks search if they are many.
    for (device, dtype, longest, heads) in [
        (Device::CPU, Float, 16, 1),
        (gpu(), Float, 15, 1),
        (gpu(), Float, 16, 1),
        (gpu(), BFloat16, 16, 1),
        (gpu(), BFloat16, 16, 16),
    ] {
        let (x, pool) =
            (random(&[20, 1, 8], 1, dtype, device), random(&[3, 4, 1, 8], 2, dtype, device));
        let query = x.expand([20, heads, 8])?;
        let long = |values: &[i64]| indices(values, Long, device);
        let fails = |keys: &Tensor, sequences: Sequences<'_>, kind, message: &str| {
            let result =
                varlen_attention(&query, keys, keys, sequences).and_then(|y| y.to(Device::CPU));
            assert_refused(result, if device.is_cpu() { kind } else { ErrorKind::Fault }, message);
        };
        let (right, invalid) = (long(&[0, 10, 20]), ErrorKind::InvalidArgument);
        let sequences = Sequences::packed(&right, longest);
        for wrong in [
            [1, 10, 20],
            [0, 10, 19],
            [0, 10, 21],
            [0, -1, 20],
            [0, FAR + 10, 20],
            [i64::MIN, i64::MAX, 20],
        ] {
            let wrong = long(&wrong);
            fails(
                &x,
                Sequences::packed(&wrong, longest).with_keys(&right, 10),
                invalid,
                "the queries' offsets must rise",
            );
            fails(&x, sequences.with_keys(&wrong, 20), invalid, "the keys' offsets must rise");
        }
        let uneven = long(&[0, 17, 20]);
        fails(
            &x,
            Sequences::packed(&uneven, longest),
            invalid,
            "a sequence has 17 queries, and the longest was given as 1",
        );
        fails(
            &x,
            sequences.with_keys(&uneven, 11),
            invalid,
            "a sequence has 17 keys, and the longest was given as 11",
        );

        let table = |page| long(&[0, 1, 2, page]).view([2, 2]);
        for length in [-1, 9, FAR] {
            let message = format!("a sequence cannot have {length} keys in pages that hold 8");
            fails(&pool, sequences.with_pages(&table(0)?, &long(&[8, length])), invalid, &message);
        }
        for page in [-1, 3, FAR] {
            let message = format!("page {page} is out of range for 3 pages");
            fails(
                &pool,
                sequences.with_pages(&table(page)?, &long(&[8, 5])),
                ErrorKind::Index,
                &message,
            );
        }
    }
    Ok(())
}

#[test]
fn misfits_are_refused() -> Result<()> {
    use ErrorKind::{Autograd, Dtype, InvalidArgument, Shape};

    let ones = |sizes: &[i64], dtype| aten::ones(sizes, dtype).unwrap();
    let (x, pool, offsets) = (
        ones(&[4, 4, 8], Float),
        ones(&[3, 2, 4, 8], Float),
        indices(&[0, 1, 4], Int, Device::CPU),
    );
    let (table, lengths, floats) = (ones(&[2, 1], Int), ones(&[2], Int), ones(&[3], Float));
    let packed = Sequences::packed(&offsets, 3);
    let paged = packed.with_pages(&table, &lengths);
    for (keys, sequences, kind, message) in [
        (&pool, packed, Shape, "a key [S, G, E]"),
        (&x, paged, Shape, "a key [pages, page size, G, E]"),
        (&ones(&[4, 3, 8], Float), packed, Shape, "4 query heads cannot share 3"),
        (&x, Sequences::packed(&floats, 3), Dtype, "of int32 or int64, got float32"),
        (
            &x,
            Sequences::packed(&offsets, 1),
            InvalidArgument,
            "2 sequences of at most 1 cannot have 4 queries",
        ),
        (&x, packed.with_keys(&lengths, 4), Shape, "expected offsets [3] for the keys, got [2]"),
        (&pool, packed.with_pages(&table, &offsets), Shape, "lengths [2], got [2, 1] and [3]"),
        (
            &ones(&[3, 2, 4, 8], Float).with_requires_grad(true)?,
            paged,
            Autograd,
            "pages are for inference",
        ),
    ] {
        assert_refused(varlen_attention(&x, keys, keys, sequences), kind, message);
    }
    let options = AttentionOptions::new();
    assert_refused(
        varlen_attention_with(&x, &x, &x, packed, options.with_mask(&floats)),
        InvalidArgument,
        "no mask",
    );
    assert_refused(
        varlen_attention_with(&x, &pool, &pool, paged, options.with_dropout(0.1)),
        InvalidArgument,
        "no dropout",
    );
    let backwards = scaled_dot_product_attention_with(&x, &x, &x, options.with_window(-1, 0));
    assert_refused(backwards, InvalidArgument, "a window cannot have -1 keys before");
    let elsewhere = offsets.to(gpu())?;
    assert_refused(
        varlen_attention(&x, &x, &x, Sequences::packed(&elsewhere, 3)),
        ErrorKind::Device,
        "cuda",
    );
    Ok(())
}
