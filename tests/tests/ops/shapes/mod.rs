//! Views, copies, joins and factories, and the layers that only move elements.

mod refusals;
mod table;

use aten::ScalarType::{BFloat16, ComplexFloat, Double, Float, Int, Long};
use aten::autograd::{GradcheckOptions, gradcheck_with};
use aten::cuda::Graph;
use aten::{
    CombinationsOptions, Complex, Device, ErrorKind, MemoryFormat, Result, Scalar, Slice, Tensor,
};
use aten_nn::{
    ChannelShuffle, Flatten, Identity, PixelShuffle, PixelUnshuffle, Sequential, Unflatten,
};
use aten_tests::numbers::{assert_close, assert_refused, random, values};
use aten_tests::{devices, gpu};

fn ramp(sizes: &[i64], device: Device) -> Result<Tensor> {
    aten::arange(sizes.iter().product::<i64>(), (Float, device))?.view(sizes)
}

#[test]
fn the_gradient_of_unfold_adds_every_window() -> Result<()> {
    // Windows that are apart, that touch, that overlap in whole rounds and not, and that are few.
    let cases = [(2, 5), (3, 3), (4, 1), (5, 2), (4, 3), (9, 1), (11, i64::MAX), (0, 2)];
    for device in devices() {
        for (size, step) in cases {
            let x = ramp(&[2, 11, 3], device)?.with_requires_grad(true)?;
            let windows = x.unfold(1, size, step)?;
            let weights = random(windows.sizes(), 1, Float, device);
            windows.mul(&weights)?.sum()?.backward()?;
            let mut expected = vec![0.0; 66];
            for (place, weight) in values(&windows.detach()).into_iter().zip(values(&weights)) {
                expected[place as usize] += weight;
            }
            assert_close(&x.grad().unwrap(), &expected, 1.0, (device, size, step));
        }
    }
    Ok(())
}

#[test]
fn the_gradient_of_unfold_is_rounded_once() -> Result<()> {
    let x = aten::zeros([1023], BFloat16)?.with_requires_grad(true)?;
    x.unfold(0, 512, 1)?.sum()?.backward()?;
    // Adding ones in bfloat16 would stop at 256.
    assert_eq!(values(&x.grad().unwrap())[511], 512.0);
    Ok(())
}

#[test]
fn derivatives_hold_to_the_second_order() -> Result<()> {
    let ops: [fn(&Tensor) -> Result<Tensor>; 8] = [
        |x| x.view([-1])?.unfold(0, 5, 2),
        |x| x.t()?.diagonal(-1, 0, 1)?.diag_embed(1, 1, 0),
        |x| x.slice_scatter(&x.narrow(1, 0, 2)?.exp()?, 1, 1..),
        |x| x.slice(1, 1..)?.as_strided_scatter(&x.select(0, 0)?, [3], [2], 0),
        |x| aten::block_diag(&[x, &x.select(0, 1)?]),
        |x| x.view([4, 1, 3])?.pixel_shuffle(2),
        |x| x.select(1, 0)?.combinations(3),
        |x| {
            let y = x.exp()?.deep_clone()?;
            y.diagonal(0, 0, 1)?.mul_(3)?;
            y.unfold(0, 2, 1)?.sum_to_size([3, 1])
        },
    ];
    let x = random(&[4, 3], 2, Double, Device::CPU).with_requires_grad(true)?;
    for op in ops {
        gradcheck_with(|x| op(&x[0])?.square(), &[&x], GradcheckOptions::new().with_order(2))?;
    }
    Ok(())
}

#[test]
fn shuffles_keep_channels_last() -> Result<()> {
    let ops: [fn(&Tensor) -> Result<Tensor>; 3] =
        [|x| x.pixel_shuffle(2), |x| x.pixel_unshuffle(2), |x| x.channel_shuffle(4)];
    for device in devices() {
        let x = ramp(&[2, 8, 4, 6], device)?;
        for op in ops {
            let (plain, last) = (op(&x)?, op(&x.contiguous_in(MemoryFormat::ChannelsLast)?)?);
            assert!(plain.is_contiguous() && last.is_contiguous_in(MemoryFormat::ChannelsLast));
            assert_eq!(values(&plain), values(&last));
        }
        assert!(!x.pixel_shuffle(1)?.is_alias_of(&x));
    }
    Ok(())
}

#[test]
fn the_indices_of_a_triangle_are_those_of_its_mask() -> Result<()> {
    for (rows, columns) in [(0, 3), (3, 0), (1, 1), (3, 5), (5, 3)] {
        let ones = aten::ones([rows, columns], Long)?;
        for diagonal in (-6..=6).chain([i64::MIN, i64::MAX]) {
            let lower = aten::tril_indices(rows, columns, diagonal, Int)?;
            assert_eq!(values(&lower), values(&ones.tril(diagonal)?.nonzero()?.t()?));
            let upper = aten::triu_indices(rows, columns, diagonal, Long)?;
            assert_eq!(values(&upper), values(&ones.triu(diagonal)?.nonzero()?.t()?));
        }
    }
    let far = 1 << 60;
    assert_eq!(aten::tril_indices(far, far, 1 - far, Long)?.to_vec::<i64>()?, [far - 1, 0]);
    assert_eq!(aten::triu_indices(far, far, far - 1, Long)?.to_vec::<i64>()?, [0, far - 1]);
    Ok(())
}

#[test]
fn combinations_need_no_grid_of_all_tuples() -> Result<()> {
    let all_but_one = aten::arange(30, Long)?.combinations(29)?;
    let totals = all_but_one.sum_with(1)?.to_vec::<i64>()?;
    assert_eq!(totals, Vec::from_iter((0..30).rev().map(|left_out| 435 - left_out)));
    let again = CombinationsOptions::new().with_replacement(true);
    let triples = aten::arange(2, Long)?.combinations_with(3, again)?;
    assert_eq!(triples.to_vec::<i64>()?, [0, 0, 0, 0, 0, 1, 0, 1, 1, 1, 1, 1]);
    Ok(())
}

#[test]
fn positions_unravel_as_in_pytorch() -> Result<()> {
    let places = aten::tensor([6, -1, 100], Int)?.unravel_index([2, 4])?;
    assert_eq!(places[0].to_vec::<i64>()?, [1, 1, 1]);
    assert_eq!(places[1].to_vec::<i64>()?, [2, 3, 0]);
    Ok(())
}

#[test]
fn linspace_takes_complex_ends() -> Result<()> {
    for device in devices() {
        let numbers = aten::linspace(1, Scalar::Complex(Complex::new(0.0, 3.0)), 3, device)?;
        assert_eq!(numbers.dtype(), ComplexFloat);
        assert_eq!(values(&numbers.view_dtype(Float)?), [1.0, 0.0, 0.5, 1.5, 0.0, 3.0]);
    }
    Ok(())
}

#[test]
fn ops_that_make_indices_can_be_captured() -> Result<()> {
    let work = |labels: &Tensor| -> Result<[Tensor; 5]> {
        Ok([
            labels.one_hot(4)?,
            labels.combinations(2)?,
            labels.diag(1)?,
            aten::triu_indices(3, 4, 1, labels.device())?,
            aten::logspace(0, 3, 4, labels.device())?,
        ])
    };
    let (labels, next) = (aten::zeros([3], (Long, gpu()))?, aten::tensor([3, 0, 2], Long)?);
    let (graph, results) = Graph::capture(|| work(&labels))?;
    labels.copy_(&next)?;
    graph.replay()?;
    for (got, expected) in results.iter().zip(work(&next)?) {
        assert_eq!(values(got), values(&expected));
    }
    Ok(())
}

#[test]
fn windows_that_overlap_can_be_filled() -> Result<()> {
    for device in devices() {
        let x = aten::zeros([2, 8], (Float, device))?;
        x.slice(1, Slice::from(1..).with_step(2))?.unfold(1, 2, 1)?.narrow(1, 0, 2)?.fill_(1)?;
        assert_eq!(values(&x), [0.0, 1.0, 0.0, 1.0, 0.0, 1.0, 0.0, 0.0].repeat(2));
        let tangled = x.as_strided([4, 3], [2, 3], 0)?;
        assert_refused(tangled.zero_(), ErrorKind::Overlap, "may share memory");
    }
    Ok(())
}

#[test]
fn the_layers_move_elements_as_pytorchs_do() -> Result<()> {
    let model = Sequential::new()
        .with(Unflatten::new(1, [4, 1, -1]))
        .with(ChannelShuffle::new(2))
        .with(PixelShuffle::new(2))
        .with(Identity::new());
    let images = model.forward(ramp(&[1, 8], Device::CPU)?)?;
    assert_eq!(images.sizes(), [1, 1, 2, 4]);
    assert_eq!(values(&images), [0.0, 4.0, 1.0, 5.0, 2.0, 6.0, 3.0, 7.0]);
    let rows = Flatten::default().forward(PixelUnshuffle::new(2).forward(images))?;
    assert_eq!(rows.sizes(), [1, 8]);
    assert_eq!(values(&rows), [0.0, 1.0, 4.0, 5.0, 2.0, 3.0, 6.0, 7.0]);
    Ok(())
}
