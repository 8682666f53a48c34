//! The ops that take one tensor of indices, a mask or counts.

use aten::{Complex, IndexAddOptions, RepeatInterleaveOptions, Result, ScalarType::*, Tensor};
use aten_tests::{devices, isolated_with};
use proptest::prelude::*;

use super::model::{Array, COMPUTE, coordinates, layouts, seeded, shapes, vector};

fn replaced(values: &[i64], dim: usize, value: i64) -> Vec<i64> {
    let mut result = values.to_vec();
    result[dim] = value;
    result
}

/// Writes or adds each element of `source` where `index` sends it along `dim`, in order.
fn scattered(base: &Array, dim: usize, index: &Array, source: &Array, add: bool) -> Array {
    let mut result = base.clone();
    for at in coordinates(&source.sizes) {
        let element = result.at_mut(&replaced(&at, dim, index.at(&at) as i64));
        *element = source.at(&at) + if add { *element } else { 0.0 };
    }
    result
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn entries_follow_the_model(
        sizes in shapes(), layouts in [layouts(), layouts(), layouts()], count in 1..7_i64, seed: u64,
    ) {
        let (dim, dtype) = (seed as usize / 9 % sizes.len(), COMPUTE[1 + seed as usize % 9]);
        let (size, part) = (sizes[dim], replaced(&sizes, dim, count));
        let (base, source) = (Array::random(&sizes, 0..9, seed), Array::random(&part, 0..5, !seed));
        let list = Array::random(&[count], 0..size, seed);
        let along = Array { sizes: replaced(&vec![1; sizes.len()], dim, count), ..list.clone() };
        let picked = Array::new(&part, |at| base.at(&replaced(&at, dim, along.at(&at) as i64)));
        let doubled = Array::new(&part, |at| 2.0 * source.at(&at));
        // Equal indices get equal entries, since a GPU may keep any of them.
        let copied = Array::new(&part, |at| picked.at(&at) + 1.0);

        for device in devices() {
            let x = || base.laid_out(&layouts[0], dtype, device);
            let from = |array: &Array| array.laid_out(&layouts[1], dtype, device);
            let (index, d) = (&list.laid_out(&layouts[2], Long, device), dim as i64);
            picked.assert_equal(&x().index_select(d, &index.to(Int)?)?, "index_select");
            let twice = IndexAddOptions::new().with_alpha(2);
            scattered(&base, dim, &along, &doubled, true)
                .assert_equal(x().index_add_with_(d, index, &from(&source), twice)?, "index_add_");
            scattered(&base, dim, &along, &copied, false)
                .assert_equal(x().index_copy_(d, index, &from(&copied))?, "index_copy_");
            scattered(&base, dim, &along, &Array::new(&part, |_| 11.0), false)
                .assert_equal(&x().index_fill(d, &index.sub(size)?, 11)?, "index_fill");
        }
    }

    #[test]
    fn gather_and_scatter_follow_the_model(
        sizes in shapes(), layouts in [layouts(), layouts(), layouts()], count in 1..7_i64, seed: u64,
    ) {
        let (dim, dtype) = (seed as usize / 9 % sizes.len(), COMPUTE[1 + seed as usize % 9]);
        let corner: Vec<_> = sizes.iter().map(|&size| (size - seed as i64 % 2).clamp(1, size)).collect();
        let part = replaced(&corner, dim, count);
        let base = Array::random(&sizes, 0..9, seed);
        let larger = Array::random(&replaced(&sizes, dim, count + 1), 0..5, !seed);
        let (source, indices) = (Array::new(&part, |at| larger.at(&at)), Array::random(&part, 0..sizes[dim], seed));
        let picked = Array::new(&part, |at| base.at(&replaced(&at, dim, indices.at(&at) as i64)));
        let copied = Array::new(&part, |at| picked.at(&at) + 1.0);

        for device in devices() {
            let x = || base.laid_out(&layouts[0], dtype, device);
            let from = |array: &Array| array.laid_out(&layouts[1], dtype, device);
            let (index, d) = (&indices.laid_out(&layouts[2], Long, device), dim as i64);
            picked.assert_equal(&x().gather(d, index)?, "gather");
            scattered(&base, dim, &indices, &source, true)
                .assert_equal(x().scatter_add_(d, index, &from(&larger))?, "scatter_add_");
            scattered(&base, dim, &indices, &copied, false)
                .assert_equal(x().scatter_(d, index, from(&copied))?, "scatter_");
            scattered(&base, dim, &indices, &Array::new(&part, |_| 11.0), false)
                .assert_equal(&x().scatter(d, index, 11)?, "scatter");
        }
    }

    #[test]
    fn masks_follow_the_model(sizes in shapes(), layout in layouts(), seed: u64) {
        let (array, mask) = (Array::random(&sizes, 0..3, seed), Array::random(&sizes[1..], 0..2, !seed));
        let places: Vec<_> = coordinates(&sizes).filter(|at| array.at(at) != 0.0).collect();
        let matrix = [places.len() as i64, sizes.len() as i64];
        let places = Array::new(&matrix, |at| places[at[0] as usize][at[1] as usize] as f64);
        let picked = coordinates(&sizes).filter(|at| mask.at(&at[1..]) != 0.0);
        let values: Vec<_> = picked.map(|at| array.at(&at)).collect();
        let picked = Array { sizes: vec![values.len() as i64], values };
        for device in devices() {
            let x = array.laid_out(&layout, Float, device);
            places.assert_equal(&x.nonzero()?, "nonzero");
            picked.assert_equal(&x.masked_select(&mask.tensor(Bool, device))?, "masked_select");
        }
    }

    #[test]
    fn repeats_follow_the_model(sizes in shapes(), layout in layouts(), times in 0..3_i64, seed: u64) {
        let dim = seed as usize % sizes.len();
        let (array, counts) = (Array::random(&sizes, 0..99, seed), Array::random(&[sizes[dim]], 0..3, seed));
        let repeated = |count: &dyn Fn(i64) -> i64| {
            let owners: Vec<_> = (0..sizes[dim]).flat_map(|i| vec![i; count(i) as usize]).collect();
            let sizes = replaced(&sizes, dim, owners.len() as i64);
            Array::new(&sizes, |at| array.at(&replaced(&at, dim, owners[at[dim] as usize])))
        };
        let (even, uneven) = (repeated(&|_| times), repeated(&|i| counts.at(&[i]) as i64));
        let along = RepeatInterleaveOptions::new().with_dim(dim as i64);
        for device in devices() {
            let (x, counts) = (array.laid_out(&layout, Short, device), counts.tensor(Int, device));
            even.assert_equal(&x.repeat_interleave_with(times, along)?, "integer");
            even.assert_equal(&x.repeat_interleave_with(vector(&[times], device), along)?, "one count");
            uneven.assert_equal(&x.repeat_interleave_with(&counts, along)?, "counts");
            let stated = along.with_output_size(uneven.sizes[dim]);
            uneven.assert_equal(&x.repeat_interleave_with(&counts, stated)?, "stated");
        }
    }
}

fn check_long_masks() -> Result<()> {
    let array = Array::random(&[3, 50_001], 0..2, 9);
    let places = coordinates(&array.sizes).filter(|at| array.at(at) != 0.0);
    let places: Vec<_> = places.flatten().collect();
    for device in devices() {
        assert!(array.tensor(Bool, device).nonzero()?.to_vec::<i64>()? == places);
    }
    Ok(())
}

#[test]
fn long_masks_follow_the_model() -> Result<()> {
    check_long_masks()
}

#[test]
fn long_masks_follow_the_model_in_warps_of_64() {
    isolated_with(&[("HIP_RT_EMULATED_WARP_SIZE", "64")], check_long_masks);
}

#[test]
fn threads_lose_no_addition() -> Result<()> {
    let (source, indices) =
        (Array::random(&[400, 150], 0..9, 1), Array::random(&[400, 150], 0..3, 2));
    for dim in [0, 1] {
        let base = Array::new(&replaced(&source.sizes, dim, 3), |_| 0.0);
        let expected = scattered(&base, dim, &indices, &source, true);
        for device in devices() {
            let (index, source) = (indices.tensor(Long, device), source.tensor(Short, device));
            let sums = base.tensor(Short, device).scatter_add(dim as i64, &index, &source)?;
            expected.assert_equal(&sums, "scatter_add");
        }
    }
    Ok(())
}

#[test]
fn the_last_write_wins_on_the_cpu() -> Result<()> {
    let (x, index) = (aten::zeros([2], Int)?, Tensor::from_slice(&[1_i64, 0, 1], [3])?);
    let source = Tensor::from_slice(&[7, 8, 9], [3])?;
    assert_eq!(x.scatter(0, &index, &source)?.to_vec::<i32>()?, [8, 9]);
    assert_eq!(x.index_copy(0, &index, &source)?.to_vec::<i32>()?, [8, 9]);
    Ok(())
}

#[test]
fn embedding_keeps_the_shape_of_its_indices() -> Result<()> {
    let (table, ids) = (Array::random(&[50, 24], -99..99, 1), Array::random(&[3, 2], 0..50, 2));
    let expected = Array::new(&[2, 3, 24], |at| table.at(&[ids.at(&[at[1], at[0]]) as i64, at[2]]));
    for device in devices() {
        let (table, ids) = (table.tensor(BFloat16, device), ids.tensor(Long, device).t()?);
        expected.assert_equal(&aten::embedding(&table, &ids)?, "matrix");
        assert_eq!(aten::embedding(&table, &ids.index((0, 0))?)?.sizes(), [24]);
    }
    Ok(())
}

#[test]
fn bools_add_as_or_and_complex_numbers_move() -> Result<()> {
    for device in devices() {
        let (index, flags) = (vector(&[1_i64, 1, 0], device), vector(&[true, true, false], device));
        let sums = aten::zeros([2], (Bool, device))?.index_add(0, &index, &flags)?;
        assert_eq!(sums.to_vec::<bool>()?, [false, true]);
        let [a, b] = [Complex::new(1.0, 2.0), Complex::new(3.0, 4.0)];
        assert_eq!(vector(&[a, b], device).gather(0, &index)?.to_vec::<Complex<f64>>()?, [b, b, a]);
    }
    Ok(())
}

#[test]
fn empty_indices_pick_and_change_nothing() -> Result<()> {
    for device in devices() {
        let (x, none) = (aten::ones([3, 3, 3], device)?, vector::<i64>(&[], device));
        assert_eq!(x.index_select(0, &none)?.sizes(), [0, 3, 3]);
        assert_eq!(x.gather(1, &none)?.sizes(), [0]);
        assert!(x.scatter(0, &none, 5)?.equal(&x)? && x.index_fill(2, &none, 5)?.equal(&x)?);
        assert_eq!(aten::zeros([2, 2], device)?.nonzero()?.sizes(), [0, 2]);
        assert_eq!(none.nonzero()?.sizes(), [0, 1]);
    }
    Ok(())
}

#[test]
fn a_tensor_of_rank_0_counts_as_one_entry() -> Result<()> {
    for device in devices() {
        let (x, zero) = (aten::full([], 2, device)?, vector(&[0_i64], device));
        Array::of(&x).assert_equal(&x.index_select(0, &zero)?, "index_select");
        assert_eq!(x.gather(-1, &zero.expand([2])?)?.to_vec::<i64>()?, [2, 2]);
        assert_eq!(x.index_add(0, &zero, &x)?.to_vec::<i64>()?, [4]);
        assert_eq!(x.nonzero()?.sizes(), [1, 0]);
        assert_eq!(x.repeat_interleave(2)?.to_vec::<i64>()?, [2, 2]);
    }
    Ok(())
}

#[test]
fn arguments_that_share_the_tensors_memory_are_read_first() -> Result<()> {
    for device in devices() {
        let x = vector(&[1_i64, 2, 3, 0], device);
        assert_eq!(x.scatter_(0, &x, &x)?.to_vec::<i64>()?, [0, 1, 2, 3]);
        let (later, earlier) = (x.slice(0, 1..)?, x.slice(0, ..3)?);
        assert_eq!(x.index_add_(0, &later, &earlier)?.to_vec::<i64>()?, [0, 1, 3, 5]);
    }
    Ok(())
}

/// A GPU has a kernel of its own for so many small words.
#[test]
fn many_single_elements_are_gathered() -> Result<()> {
    let table =
        aten::arange(3 * 501, (aten::ScalarType::Int, aten::Device::CPU))?.view([3, 501])?;
    let places = ((aten::arange(90_001, table.device())? * 7)?.remainder(1002)? - 501)?;
    let [on_gpu, expected] = [aten_tests::gpu(), table.device()]
        .map(|device| table.to(device)?.index((.., &places.to(device)?))?.to(table.device()));
    assert!(on_gpu?.equal(&expected?)?);
    Ok(())
}
