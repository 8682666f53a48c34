//! Windows, packed sequences and pages, against plain attention with a mask, in float64 on the CPU.

mod case;

use aten::ScalarType::{BFloat16, Bool, Float, Int, Long};
use aten::cuda::Graph;
use aten::{AttentionOptions, Device, ErrorKind, Result, Sequences, Tensor};
use aten::{scaled_dot_product_attention_with, varlen_attention, varlen_attention_with};
use aten_tests::{gpu, isolated};

use self::case::{ALL, Case, LOWER, UPPER, indices, plain, widened, with_gradients};
use super::{assert_refused, random, values};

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
