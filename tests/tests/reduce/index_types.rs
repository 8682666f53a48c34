//! Tensors of uint32 indices, and subscripts of `usize`.

use aten::ScalarType::{Long, UInt32, UInt64};
use aten::TensorIndex::{Ellipsis, NewAxis};
use aten::{Device, ErrorKind, Indices, Result, Slice, Tensor, indices};
use aten_tests::{devices, gpu, isolated};

use super::model::vector;

/// Each takes the vector `[10, 11, 12]` and the indices `[2, 0]`, and gives the values beside it.
type Case = (fn(&Tensor, &Tensor) -> Result<Tensor>, &'static [i64]);

const CASES: [Case; 10] = [
    (|x, ids| aten::embedding(&x.unsqueeze(1)?, ids), &[12, 10]),
    (|x, ids| x.index_select(0, ids), &[12, 10]),
    (|x, ids| x.gather(0, ids), &[12, 10]),
    (|x, ids| x.index(ids), &[12, 10]),
    (|x, ids| x.deep_clone()?.index_put_(ids, 7).cloned(), &[7, 11, 7]),
    (|x, ids| x.scatter(0, ids, x), &[11, 11, 10]),
    (|x, ids| x.scatter_add(0, ids, x), &[21, 11, 22]),
    (|x, ids| x.index_copy(0, ids, &x.slice(0, ..2)?), &[11, 11, 10]),
    (|x, ids| x.index_add(0, ids, &x.slice(0, ..2)?), &[21, 11, 22]),
    (|x, ids| x.index_fill(0, ids, 7), &[7, 11, 7]),
];

#[test]
fn every_op_takes_uint32_indices() -> Result<()> {
    for device in devices() {
        let x = vector(&[10_i64, 11, 12], device);
        let spaced = vector(&[2_u32, 9, 0], device).slice(0, Slice::from(..).with_step(2))?;
        for ids in [vector(&[2_u32, 0], device), spaced] {
            for (case, (op, expected)) in CASES.into_iter().enumerate() {
                assert_eq!(op(&x, &ids)?.to_vec::<i64>()?, expected, "case {case} on {device}");
            }
            assert_eq!(x.index(ids.select(0, 0)?)?.item::<i64>()?, 12);
            assert_eq!(x.slice(0, ..2)?.repeat_interleave(&ids)?.to_vec::<i64>()?, [10, 10]);
        }
    }
    Ok(())
}

#[test]
fn uint64_indices_are_refused() -> Result<()> {
    for device in devices() {
        let (x, ids) = (vector(&[10_i64, 11, 12], device), aten::empty([2], (UInt64, device))?);
        for (op, _) in CASES {
            assert_eq!(op(&x, &ids).unwrap_err().kind(), ErrorKind::Dtype);
        }
    }
    Ok(())
}

#[test]
fn a_large_uint32_index_does_not_count_from_the_end() {
    isolated(|| -> Result<()> {
        for device in devices() {
            let (x, ids) = (vector(&[10_i64, 11, 12], device), vector(&[u32::MAX, 0], device));
            for (op, _) in CASES {
                let error = op(&x, &ids).and_then(|result| result.to_vec::<i64>()).unwrap_err();
                let message = error.to_string();
                assert!(message.contains("4294967295 is out of range for size 3"), "{message}");
            }
        }
        Ok(())
    });
}

#[test]
fn uint32_indices_on_the_cpu_subscript_a_tensor_on_the_gpu() -> Result<()> {
    let ids = vector(&[2_i64, 0], Device::CPU).to(UInt32)?;
    assert_eq!(vector(&[10_i64, 11, 12], gpu()).index(&ids)?.to_vec::<i64>()?, [12, 10]);
    Ok(())
}

#[track_caller]
fn check(x: &Tensor, indices: Indices, sizes: &[i64], values: &[i64]) {
    let got = x.index(indices).unwrap();
    assert_eq!((got.sizes(), &*got.to_vec::<i64>().unwrap()), (sizes, values));
}

#[test]
fn the_macro_takes_numbers_and_ranges_of_each_type() -> Result<()> {
    let x = aten::arange(5, Long)?;
    macro_rules! check_type {
        ($($int:ty),+) => {$(
            let (a, b): ($int, $int) = (1, 3);
            check(&x, indices![b], &[], &[3]);
            check(&x, indices![a..b], &[2], &[1, 2]);
            check(&x, indices![a..=b], &[3], &[1, 2, 3]);
            check(&x, indices![b..], &[2], &[3, 4]);
            check(&x, indices![..b], &[3], &[0, 1, 2]);
            check(&x, indices![..=a], &[2], &[0, 1]);
        )+};
    }
    check_type!(usize, u32, i32, i64);
    check(&x, indices![-1], &[], &[4]);
    check(&x, indices![-2..], &[2], &[3, 4]);
    check(&x, indices![-2..=-1], &[2], &[3, 4]);
    check(&x, indices![], &[5], &[0, 1, 2, 3, 4]);
    Ok(())
}

#[test]
fn the_macro_mixes_every_kind_of_item() -> Result<()> {
    let (t, n) = (3_usize, 1_usize);
    for device in devices() {
        let x = aten::arange(36, (Long, device))?.view([2, 3, 2, 3])?;
        let mask = vector(&[true, false, true], device);
        check(&x, indices![.., t - 1, ..n, &mask], &[2, 1, 2], &[12, 14, 30, 32]);
        check(&x, indices![NewAxis, -1, Ellipsis, n, Slice::new(1, -1)], &[1, 3, 1], &[22, 28, 34]);
        x.index_put_(indices![n, t - 1, -1, n..], 0)?;
        check(&x, indices![1, 2, 1], &[3], &[33, 0, 0]);
    }
    Ok(())
}

#[test]
fn a_huge_usize_saturates() -> Result<()> {
    let (x, huge) = (aten::arange(3, Long)?, usize::MAX);
    check(&x, indices![..huge], &[3], &[0, 1, 2]);
    check(&x, indices![1..=huge - 1], &[2], &[1, 2]);
    check(&x, indices![huge..], &[0], &[]);
    assert_eq!(x.index(indices![huge]).unwrap_err().kind(), ErrorKind::Index);
    Ok(())
}
