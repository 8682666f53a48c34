//! Scans, order statistics, searches and histograms.

use aten::ScalarType::{Double, Float, Half, Long};
use aten::autograd::{GradcheckOptions, gradcheck_with};
use aten::cuda::Graph;
use aten::{
    CovOptions, Device, DiffOptions, ErrorKind, GradientOptions, HistogramOptions,
    QuantileInterpolation, Result, SearchOptions, Tensor, TrapezoidOptions,
};
use aten_export::{Overload, Value};
use aten_tests::numbers::{assert_close, assert_refused, noise, random, tensor, values};
use aten_tests::{devices, gpu};

const NAN: f64 = f64::NAN;
const INF: f64 = f64::INFINITY;

fn vector(numbers: &[f64], device: Device) -> Tensor {
    tensor(numbers, &[numbers.len() as i64], Float, device)
}

/// Whole numbers from `-most` to `most`, so that many are equal.
fn whole(count: usize, most: f64) -> Vec<f64> {
    noise(count, 3).iter().map(|x| (x * most).round()).collect()
}

#[test]
fn scans_of_long_and_of_neighbouring_lines_match_a_loop() -> Result<()> {
    // A GPU cuts the first into parts, and gives each line of the second one thread.
    for (length, lines) in [(12_000, 1), (50, 20)] {
        let rising = whole(length * lines, 5.0).into_iter().enumerate();
        let data = Vec::from_iter(rising.map(|(at, x)| x + (at / 500) as f64 - 30.0));
        let (mut best, mut sums) = (Vec::from_iter(0..data.len()), data.clone());
        for at in lines..data.len() {
            if data[at] < data[best[at - lines]] {
                best[at] = best[at - lines];
            }
            sums[at] = (sums[at - lines].exp() + data[at].exp()).ln();
        }
        let greatest = Vec::from_iter(best.iter().map(|&at| data[at]));
        let indices = Vec::from_iter(best.iter().map(|&at| (at / lines) as f64));
        for device in devices() {
            let x = tensor(&data, &[length as i64, lines as i64], Float, device);
            let (high, low) = (x.cummax(0)?, x.neg()?.cummin(0)?);
            assert_eq!(
                [values(&high.0), values(&low.0.neg()?)],
                [greatest.clone(), greatest.clone()]
            );
            assert_eq!([values(&high.1), values(&low.1)], [indices.clone(), indices.clone()]);
            assert_close(&x.logcumsumexp(0)?, &sums, 10.0, (device, length));
        }
    }
    Ok(())
}

#[test]
fn nan_and_the_infinities_take_their_places() -> Result<()> {
    for device in devices() {
        let x = vector(&[-INF, 2.0, NAN, 5.0, NAN, 1.0], device);
        let (greatest, indices) = x.cummax(0)?;
        assert_close(&greatest, &[-INF, 2.0, NAN, NAN, NAN, NAN], 0.0, device);
        assert_eq!(values(&indices), [0.0, 1.0, 2.0, 2.0, 4.0, 4.0]);
        let sums = vector(&[-INF, -INF, 3.0, INF, INF, NAN], device).logcumsumexp(0)?;
        assert_close(&sums, &[-INF, -INF, 3.0, INF, INF, NAN], 0.0, device);
        assert_eq!(values(&x.median_dim(0)?.1), [2.0]);
        assert_eq!(values(&x.nanmedian()?), [1.0]);
        assert_close(&x.quantile(0.5)?, &[NAN], 0.0, device);
        assert_eq!(values(&x.nanquantile(0.5)?), [1.5]);
        assert_close(&x.unique()?, &[-INF, 1.0, 2.0, 5.0, NAN, NAN], 0.0, device);
        assert_eq!(values(&x.sort()?.0.searchsorted(&x)?), [0.0, 2.0, 6.0, 3.0, 6.0, 1.0]);
        assert_eq!(values(&x.isin(&x.repeat([2])?)?), [1.0, 1.0, 0.0, 1.0, 0.0, 1.0]);
        let range = HistogramOptions::new().with_range([0.0, 5.0]);
        assert_eq!(values(&x.histc_with(2, range.clone())?), [2.0, 1.0]);
        assert_eq!(values(&x.histogram_with(2, range)?.0), [2.0, 1.0]);
    }
    Ok(())
}

#[test]
fn order_statistics_and_searches_agree_with_a_stable_sort() -> Result<()> {
    let data = whole(3001, 40.0);
    let mut order = Vec::from_iter(0..data.len());
    order.sort_by_key(|&at| data[at] as i64);
    let count = |test: &dyn Fn(f64) -> bool| data.iter().filter(|&&x| test(x)).count();
    let asked = Vec::from_iter((-90..90).map(|half| f64::from(half) / 2.0));
    for device in devices() {
        let x = vector(&data, device);
        for k in [1, 100, 3001] {
            assert_eq!(x.kthvalue(k)?.1.item::<i64>()?, order[k as usize - 1] as i64);
        }
        assert_eq!(x.median_dim(0)?.1.item::<i64>()?, order[1500] as i64);
        let commonest = (-40..=40).rev().map(f64::from).max_by_key(|&v| count(&|x| x == v));
        let last = data.iter().rposition(|&x| Some(x) == commonest).unwrap();
        assert_eq!(x.mode()?.1.item::<i64>()?, last as i64);

        let sorter = x.argsort()?;
        for right in [false, true] {
            let options = SearchOptions::new().with_sorter(&sorter).with_right(right);
            let before = asked.iter().map(|&v| count(&|x| x < v || (right && x == v)) as f64);
            let found = x.searchsorted_with(vector(&asked, device), options)?;
            assert_eq!(values(&found), Vec::from_iter(before));
        }
        let counts = (-40..=40).map(|v| count(&|x| x == f64::from(v)) as f64);
        assert_eq!(values(&(&x + 40)?.to(Long)?.bincount()?), Vec::from_iter(counts));
    }
    Ok(())
}

#[test]
fn a_median_is_the_first_nan_of_a_row_that_has_any() -> Result<()> {
    let rows = [3.0, f64::NAN, 1.0, f64::NAN, 4.0, 2.0, 2.0, 9.0, f64::NAN, 0.0, 0.0, 0.0];
    for device in devices() {
        let (medians, indices) = vector(&rows, device).view([3, 4])?.median_dim(1)?;
        assert_eq!(medians.isnan()?.to_vec::<bool>()?, [true, false, true]);
        assert_eq!(indices.to_vec::<i64>()?, [1, 2, 0]);
    }
    Ok(())
}

#[test]
fn many_integers_of_any_range_have_their_distinct_ones() -> Result<()> {
    for device in devices() {
        for (factor, offset) in [(3_i64, 0_i64), (3, -40), (1 << 24, 5), (1 << 40, 0)] {
            let spread = |x: Tensor| (x * factor)? + offset;
            let x = spread((aten::arange(5000, device)? * 37)?.remainder(101)?)?;
            assert!(
                x.view([50, 100])?.unique()?.equal(&spread(aten::arange(101, device)?)?)?,
                "{factor}"
            );
        }
    }
    Ok(())
}

#[test]
fn distinct_rows_are_in_lexicographic_order() -> Result<()> {
    let data = whole(200 * 5, 1.0);
    let mut rows = Vec::from_iter(data.chunks(5));
    rows.sort_by(|a, b| a.partial_cmp(b).unwrap());
    let runs = Vec::from_iter(rows.chunk_by(|a, b| a == b).map(|run| run.len() as f64));
    rows.dedup();
    for device in devices() {
        let (distinct, inverse, counts) = tensor(&data, &[200, 5], Float, device).unique_with(0)?;
        assert_eq!((values(&distinct), values(&counts)), (rows.concat(), runs.clone()));
        assert_eq!(values(&distinct.index_select(0, &inverse)?), data);
    }
    Ok(())
}

#[test]
fn float16_does_not_overflow_or_underflow_on_the_way() -> Result<()> {
    let half = |numbers: &[f64]| vector(numbers, Device::CPU).to(Half);
    assert_eq!(values(&half(&[6e4, NAN, 6e4])?.nanmean()?), [6e4]);
    assert_eq!(values(&half(&[0.0, 0.0])?.normalize_with(0)?), [0.0, 0.0]);
    assert_eq!(values(&half(&[6e4, 6e4])?.trapezoid()?), [6e4]);
    assert_eq!(values(&half(&[0.0, 2e4, 4e4, 6e4])?.histc(4)?), [1.0; 4]);
    Ok(())
}

#[test]
fn gradients_are_right_to_the_second_order() -> Result<()> {
    type Function = fn(&Tensor, &Tensor) -> Result<Tensor>;
    let functions: [Function; 11] = [
        |x, _| x.logcumsumexp(0),
        |x, _| x.cummax(1)?.0.square(),
        |x, _| x.median()?.square(),
        |x, _| x.nanmean_with(1)?.square(),
        |x, _| x.normalize(),
        |x, _| x.renorm(3.0, 0, 0.8),
        |x, _| x.corrcoef(),
        |x, w| x.cov_with(CovOptions::new().with_aweights(w)),
        |x, w| x.quantile_with(w, 1),
        |x, w| x.cumulative_trapezoid_with(TrapezoidOptions::new().with_x(w)),
        |x, w| {
            let options = GradientOptions::from(1).with_coordinates(&[w]).with_edge_order(2);
            Ok(x.gradient_with(options)?.remove(0))
        },
    ];
    let x = random(&[3, 4], 1, Double, Device::CPU).with_requires_grad(true)?;
    let w = tensor(&[0.1, 0.4, 0.6, 0.9], &[4], Double, Device::CPU).with_requires_grad(true)?;
    let twice = GradcheckOptions::new().with_order(2);
    for (number, function) in functions.iter().enumerate() {
        let checked = gradcheck_with(|x| function(&x[0], &x[1]), &[&x, &w], twice);
        assert!(checked.is_ok(), "function {number}: {checked:?}");
    }
    Ok(())
}

#[test]
fn ops_whose_sizes_are_known_can_be_captured() -> Result<()> {
    let all = |x: &Tensor| -> Result<Vec<Tensor>> {
        let weights = x.select(0, 0)?.abs()?;
        Ok(vec![
            x.cummax(1)?.1,
            x.median()?,
            x.nanmedian_dim(1)?.0,
            x.mode()?.0,
            x.quantile_with(&weights, QuantileInterpolation::Midpoint)?,
            x.cov_with(CovOptions::new().with_aweights(&weights))?,
            x.gradient_with(1)?.remove(0),
            x.isin(x)?,
            x.histc(4)?,
            x.histogram(4)?.0,
            weights.sort()?.0.searchsorted(0.5)?,
        ])
    };
    let x = random(&[3, 6], 1, Float, gpu());
    let (graph, results) = Graph::capture(|| all(&x))?;
    let next = random(&[3, 6], 2, Float, Device::CPU);
    x.copy_(&next)?;
    graph.replay()?;
    for (number, (got, expected)) in results.iter().zip(all(&next)?).enumerate() {
        assert_close(got, &values(&expected), 1.0, number);
    }
    Ok(())
}

#[test]
fn bad_values_are_an_error_on_the_cpu_and_a_fault_on_a_gpu() {
    // A fault would also reach the next wait of the thread, which no other test may share.
    aten_tests::isolated(|| {
        for (device, kind) in
            devices().into_iter().zip([ErrorKind::InvalidArgument, ErrorKind::Fault])
        {
            let (x, bad) = (vector(&[1.0, 2.0], device), vector(&[0.5, -INF], device));
            let refused = |result: Result<Tensor>, message| {
                assert_refused(result.and_then(|y| y.to_vec::<f32>()), kind, message);
            };
            refused(x.quantile(&bad), "q must be from 0 to 1");
            refused(x.cov_with(CovOptions::new().with_aweights(&bad)), "cannot be negative");
            refused(bad.histc(3), "not finite");
            refused(bad.histogram(3).map(|(counts, _)| counts), "not finite");
        }
    });
}

#[test]
fn bad_arguments_are_refused() -> Result<()> {
    use ErrorKind::{Dtype, Index, InvalidArgument, Shape};

    let x = random(&[2, 3], 1, Float, Device::CPU);
    let integers = |numbers: &[i64]| Tensor::from_slice(numbers, [numbers.len() as i64]);
    assert_refused(x.kthvalue(i64::MIN), InvalidArgument, "size 3");
    assert_refused(x.slice(1, ..0)?.mode(), Shape, "[2, 0]");
    assert_refused(x.median_dim(2), Index, "dimension 2");
    assert_refused(x.quantile(NAN), InvalidArgument, "from 0 to 1");
    assert_refused(x.searchsorted(x.t()), Shape, "[3, 2]");
    assert_refused(x.slice(1, ..0)?.unique_with(0), Shape, "are empty");
    assert_refused(x.bincount(), Dtype, "float32");
    assert_refused(integers(&[1, -2])?.bincount(), InvalidArgument, "-2");
    assert_refused(x.histogramdd([2, 2]), Shape, "[2, 3]");
    assert_refused(x.histogram(0), InvalidArgument, "at least one bin");
    assert_refused(x.renorm(0.0, 0, 1.0), InvalidArgument, "positive");
    for huge in
        [integers(&[i64::MAX])?.bincount(), x.histc(i64::MAX), x.histogram(i64::MAX).map(|h| h.0)]
    {
        assert!(huge.is_err());
    }
    assert_eq!(x.diff_with(DiffOptions::new().with_order(i64::MAX))?.sizes(), [2, 0]);
    Ok(())
}

#[test]
fn overloads_that_no_recorded_sample_calls() -> Result<()> {
    let x = || Value::from(vector(&[1.0, 3.0, 3.0], Device::CPU));
    let points = || Value::from(tensor(&[0.0, 0.0, 1.0, 1.0], &[2, 2], Float, Device::CPU));
    let cases: [(&str, Vec<Value>, &[f64]); 12] = [
        ("cumsum_", vec![x(), 0.into()], &[1.0, 4.0, 7.0]),
        ("cumprod_", vec![x(), 0.into()], &[1.0, 3.0, 9.0]),
        ("renorm_", vec![points(), 1.into(), 0.into(), 1.into()], &[0.0, 0.0, 0.5, 0.5]),
        ("norm.Scalar", vec![x(), 1.into()], &[7.0]),
        ("norm.ScalarOpt_dim", vec![points(), 1.into(), [1].into()], &[0.0, 2.0]),
        ("bucketize.Scalar", vec![2.5.into(), x()], &[1.0]),
        ("isin.Tensor_Scalar", vec![x(), 3.into()], &[0.0, 1.0, 1.0]),
        ("isin.Scalar_Tensor", vec![3.into(), x()], &[1.0]),
        ("_unique", vec![x()], &[1.0, 3.0]),
        ("unique_dim_consecutive", vec![x(), 0.into()], &[1.0, 3.0]),
        ("gradient.array", vec![x(), [0].into()], &[2.0, 1.0, 0.0]),
        ("histogramdd.int_bins", vec![points(), 2.into()], &[1.0, 0.0, 0.0, 1.0]),
    ];
    for (name, arguments, expected) in cases {
        let results = Overload::find(name).unwrap().call(arguments, [])?.flatten();
        assert_close(results[0].as_tensor().unwrap(), expected, 1.0, name);
    }
    let assert = Overload::find("_assert_async.msg").unwrap();
    let zero = Value::from(vector(&[0.0], Device::CPU));
    assert_refused(
        assert.call([zero, "too small".into()], []),
        ErrorKind::InvalidArgument,
        "too small",
    );
    Ok(())
}
