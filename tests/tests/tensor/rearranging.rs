//! Ops that move elements, against where each element should come from.

use aten::ScalarType::*;
use aten::{MAX_RANK, Result, Tensor};
use aten_tests::devices;
use proptest::collection::vec;
use proptest::sample::select;

use super::support::{for_all, indices, ramp, values, vector};

/// Requires each element of `result` to be that of `x` at the index that `source` makes of its own,
/// or zero if that is outside `x`.
fn assert_moved(result: &Tensor, sizes: &[i64], x: &Tensor, source: impl Fn(&mut Vec<i64>)) {
    let all = values(x);
    let expected = indices(sizes).into_iter().map(|mut index| {
        source(&mut index);
        let mut places = index.iter().zip(x.sizes());
        let flat = places.try_fold(0, |flat, (&i, &n)| (0..n).contains(&i).then_some(flat * n + i));
        flat.map_or(0.0, |flat| all[flat as usize])
    });
    assert_eq!((result.sizes(), result.dtype()), (sizes, x.dtype()));
    assert!(values(result).into_iter().eq(expected));
}

#[test]
fn each_op_takes_every_element_from_the_right_place() {
    let size = select(&[1_i64, 2, 3, 5, 16, 18][..]);
    let dtypes = select(&[Byte, Half, Float, ComplexDouble][..]);
    let cases = (vec(size, 2..4), dtypes, 0..9_usize, -4..5_i64, 0..3_i64);
    for device in devices() {
        for_all(40, &cases, |(sizes, dtype, pick, n, m)| {
            let (rank, dim) = (sizes.len(), pick % sizes.len());
            let x = ramp(&sizes, dtype, device).transpose((pick / 3 % rank) as i64, -1)?;
            let (sizes, d, last) = (x.sizes(), dim as i64, rank - 1);
            let size = sizes[dim];
            let resized = |dim: usize, size| [&sizes[..dim], &[size], &sizes[dim + 1..]].concat();

            let flipped = x.flip([d])?;
            assert_moved(&flipped, sizes, &x, |i| i[dim] = size - 1 - i[dim]);
            assert_moved(&x.roll([n], [d])?, sizes, &x, |i| i[dim] = (i[dim] - n).rem_euclid(size));
            let mirrored = aten::cat(&[&x, &flipped], d)?;
            assert_moved(&mirrored, &resized(dim, 2 * size), &x, |i| {
                i[dim] = i[dim].min(2 * size - 1 - i[dim]);
            });

            let mut repeats = vec![1; rank + 1];
            (repeats[0], repeats[dim + 1]) = (2, m);
            assert_moved(
                &x.repeat(repeats)?,
                &[vec![2], resized(dim, m * size)].concat(),
                &x,
                |i| {
                    i.remove(0);
                    i[dim] %= size;
                },
            );
            let before = n.max(-sizes[last]);
            let padded = x.constant_pad_nd([before, m], 0)?;
            assert_moved(&padded, &resized(last, sizes[last] + before + m), &x, |i| {
                i[last] -= before
            });

            let keep = |side: i64| {
                move |i: &mut Vec<i64>| {
                    i[0] -= 99 * i64::from((i[last] - i[last - 1] - n) * side < 0)
                }
            };
            assert_moved(&x.tril(n)?, sizes, &x, keep(-1));
            assert_moved(&x.triu(n)?, sizes, &x, keep(1));
            assert_moved(x.deep_clone()?.tril_(n)?, sizes, &x, keep(-1));
            assert_moved(x.deep_clone()?.triu_(n)?, sizes, &x, keep(1));
            Ok(())
        });
    }
}

#[test]
fn triangles_of_rows_that_start_anywhere_in_a_vector() -> Result<()> {
    for dtype in [Byte, Half, Double] {
        for (start, sizes) in [(0, [2, 9, 48]), (0, [2, 40, 37]), (1, [1, 40, 48])] {
            let triangles = |device| {
                let flat = (ramp(&[start + sizes.iter().product::<i64>()], dtype, device) + 1)?;
                let x = flat.slice(0, start..)?.view(sizes)?;
                let copies = [values(&x.tril(5)?), values(&x.triu(-3)?)];
                x.triu_(-20)?;
                x.transpose(1, 2)?.triu_(-17)?;
                x.slice(2, 1..30)?.tril_(9)?;
                Result::<_>::Ok((copies, values(&flat)))
            };
            let [host, gpu] = devices().map(triangles);
            assert!(gpu? == host?, "{dtype} of {sizes:?} from {start}");
        }
    }
    Ok(())
}

#[test]
fn extreme_arguments_are_taken_at_their_word() -> Result<()> {
    for device in devices() {
        let x = aten::arange(4, device)?.view([2, 2])?;
        for (result, expected) in [
            (x.tril(i64::MAX), [0, 1, 2, 3]),
            (x.tril(i64::MIN), [0; 4]),
            (x.triu(i64::MAX), [0; 4]),
            (x.roll([i64::MAX], []), [1, 2, 3, 0]),
            (x.roll([i64::MIN, 1], [0, 1]), [1, 0, 3, 2]),
            (x.flip([]), [0, 1, 2, 3]),
            (x.flip([0, 1]), [3, 2, 1, 0]),
        ] {
            assert_eq!(result?.to_vec::<i64>()?, expected);
        }
    }
    Ok(())
}

#[test]
fn repeating_may_take_more_loops_than_a_tensor_has_dimensions() -> Result<()> {
    const RANK: usize = MAX_RANK / 2 + 1;
    for device in devices() {
        let x = ramp(&[2; RANK], Byte, device);
        let tiled = (0..RANK as i64).try_fold(x.clone(), |x, dim| aten::cat(&[&x, &x], dim))?;
        assert!(x.repeat([2; RANK])?.to_vec::<u8>()? == tiled.to_vec::<u8>()?);
    }
    Ok(())
}

#[test]
fn many_parts_of_every_alignment_are_joined() -> Result<()> {
    for device in devices() {
        let x = ramp(&[3, 2485], Byte, device);
        let parts = x.split_with_sizes(Vec::from_iter(0..=70), 1)?;
        assert!(values(&aten::cat(&parts, 1)?) == values(&x));
    }
    Ok(())
}

#[test]
fn joining_promotes_and_passes_over_an_empty_vector() -> Result<()> {
    for device in devices() {
        let (ints, nothing) = (ramp(&[1, 2], Int, device), vector::<f64>(&[], device));
        let joined = aten::cat(&[&nothing, &ints, &ramp(&[1, 1], Half, device)], -1)?;
        assert_eq!((joined.dtype(), values(&joined)), (Double, vec![0.0, 1.0, 0.0]));
        assert_eq!(aten::stack(&[&ints, &ints], -1)?.to_vec::<i32>()?, [0, 0, 1, 1]);
        let image = aten::ones([2, 4, 5, 3], device)?.permute([0, 3, 1, 2])?;
        assert_eq!(aten::stack(&[&image, &image], 0)?.strides(), [120, 60, 1, 15, 3]);
        assert_eq!(aten::stack(&[image.select(2, 0)?], 2)?.strides(), [15, 5, 5, 1]);
    }
    Ok(())
}
