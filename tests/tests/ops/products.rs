//! Contractions and distances.

use aten::ErrorKind::{Dtype, InvalidArgument, Shape};
use aten::ScalarType::{Double, Float, Float8E4m3fn, Int};
use aten::autograd::{GradcheckOptions, grad, gradcheck_with};
use aten::cuda::Graph;
use aten::{CdistMode, CdistOptions, Device, NormOptions, Result, ScaledMmOptions, Tensor, einsum};
use aten_export::{Overload, Value};
use aten_tests::numbers::{assert_close, assert_refused, random, tensor, values};
use aten_tests::{devices, gpu};

fn doubles(sizes: &[i64], seed: u64) -> Tensor {
    random(sizes, seed, Double, Device::CPU)
}

/// `einsum` by its definition, for an equation with an output and no ellipsis.
fn by_definition(equation: &str, operands: &[Tensor]) -> Vec<f64> {
    let (inputs, output) = equation.split_once("->").unwrap();
    let terms =
        Vec::from_iter(inputs.split(',').zip(operands).map(|(s, x)| (s, x.sizes(), values(x))));
    let mut sizes = std::collections::BTreeMap::new();
    for (letter, &size) in terms.iter().flat_map(|(letters, sizes, _)| letters.chars().zip(*sizes))
    {
        sizes.entry(letter).and_modify(|known: &mut i64| *known = size.max(*known)).or_insert(size);
    }
    let output_sizes = Vec::from_iter(output.chars().map(|letter| sizes[&letter]));
    let mut sums = vec![0.0; output_sizes.iter().product::<i64>() as usize];
    for mut count in 0..sizes.values().product() {
        let mut index = sizes.clone();
        index.values_mut().for_each(|size| (*size, count) = (count % *size, count / *size));
        let at = |letters: &str, sizes: &[i64]| {
            letters.chars().zip(sizes).fold(0, |at, (l, size)| at * size + index[&l] % size)
                as usize
        };
        let factors = terms.iter().map(|(letters, sizes, values)| values[at(letters, sizes)]);
        sums[at(output, &output_sizes)] += factors.product::<f64>();
    }
    sums
}

#[test]
fn einsum_follows_its_definition() -> Result<()> {
    let cases: [(&str, &[&[i64]]); 6] = [
        ("iji,jk,kll->li", &[&[2, 3, 2], &[3, 4], &[4, 2, 2]]),
        ("bij,bjk,bk->ib", &[&[1, 2, 3], &[4, 1, 2], &[4, 2]]),
        ("a,b,ab,c->ca", &[&[2], &[3], &[2, 3], &[1]]),
        ("ab,cd,bc,de,ea,->", &[&[2, 3], &[2, 3], &[3, 2], &[3, 2], &[2, 2], &[]]),
        ("i,i,i->", &[&[3], &[3], &[3]]),
        ("ab,ef,cd,bc,gh,de,fg,ha,ax,dx->xe", &[&[2_i64, 2] as &[i64]; 10]),
    ];
    for (equation, sizes) in cases {
        for device in devices() {
            let operands =
                sizes.iter().zip(1..).map(|(sizes, seed)| random(sizes, seed, Float, device));
            let operands = Vec::from_iter(operands);
            assert_close(
                &einsum(equation, &operands)?,
                &by_definition(equation, &operands),
                1.0,
                equation,
            );
        }
    }
    Ok(())
}

#[test]
fn ellipses_broadcast_and_an_implicit_output_is_sorted() -> Result<()> {
    let (a, b) = (doubles(&[2, 5, 1, 3], 1), doubles(&[4, 3, 6], 2));
    let operands = [a, b];
    let implicit = einsum("b...j, ...jA", &operands)?;
    assert_eq!(implicit.sizes(), [5, 4, 6, 2]);
    assert_close(&implicit, &by_definition("bxyj,yjA->xyAb", &operands), 1.0, "implicit");
    let summed = einsum("b...j,...jA->A", &operands)?;
    assert_close(&summed, &by_definition("bxyj,yjA->A", &operands), 1.0, "summed");
    Ok(())
}

/// From left to right, each of these would need terabytes.
#[test]
fn operands_are_multiplied_in_a_cheap_order() -> Result<()> {
    let long = aten::ones([1], Double)?.expand([1 << 20])?;
    assert_eq!(einsum("i,j,i,j->", &[&long; 4])?.item::<f64>()?, 2_f64.powi(40));
    assert_eq!(einsum("i,j,k,l,m,i,j,k,l,m->", &[&long; 10])?.item::<f64>()?, 2_f64.powi(100));
    let (column, row) = (long.unsqueeze(1)?, long.unsqueeze(0)?);
    assert_eq!(
        aten::multi_dot(&[&column, &row, &long])?.select(0, 7)?.item::<f64>()?,
        2_f64.powi(20)
    );
    Ok(())
}

#[test]
fn bad_contractions_are_refused() {
    let (x, y) = (doubles(&[2, 3], 1), doubles(&[4], 2));
    for equation in
        ["ij", "i1,k", "i..j,k", "...i...,k", "ij,k->kk", "ij,k->z", "ij,k->i->j", "ié,k"]
    {
        assert_refused(einsum(equation, &[&x, &y]), InvalidArgument, "einsum");
    }
    assert_refused(einsum("", &[&x; 0]), InvalidArgument, "not 0");
    assert_refused(einsum("ijk,l", &[&x, &y]), Shape, "[2, 3]");
    assert_refused(einsum("ii,l", &[&x, &y]), Shape, "[2, 3]");
    assert_refused(einsum("ij,j", &[&x, &y]), Shape, "size of 4 where an earlier one has 3");
    assert_refused(x.tensordot(&x, [0, -2], [0, 1]), InvalidArgument, "distinct");
    assert_refused(x.mm(&y), Shape, "two matrices");
    assert_refused(aten::multi_dot(&[&x, &y, &x]), Shape, "tensor 1");
    assert_refused(x.cdist_with(&x, -1.0), InvalidArgument, "negative");
    assert_refused(x.cdist(&y), Shape, "[2, 3] and [4]");
}

#[test]
fn narrow_integers_widen_only_in_a_plain_sum() -> Result<()> {
    for device in devices() {
        let x = tensor(&[1.0, 2.0, 3.0, 4.0], &[2, 2], Int, device);
        assert_eq!(einsum("ij,jk", &[&x, &x])?.to_vec::<i32>()?, [7, 10, 15, 22]);
        assert_eq!(einsum("ij,jk->k", &[&x, &x])?.to_vec::<i64>()?, [22, 32]);
    }
    Ok(())
}

#[test]
fn cdist_works_in_blocks() -> Result<()> {
    // The first has several blocks of rows, and the second several of matrices.
    for [batch, m, n, width] in [[1, 70, 90, 100], [5, 40, 50, 60]] {
        let [x, y] =
            [m, n].map(|rows| doubles(&[batch, rows, width], rows as u64).with_requires_grad(true));
        let (x, y, weights) = (x?, y?, doubles(&[batch, m, n], 3));
        let plain = (x.unsqueeze(2)? - y.unsqueeze(1))?.vector_norm_with(NormOptions::from(3))?;
        let expected = grad(&[(&plain * &weights)?.sum()?], &[&x, &y])?;
        for mode in [CdistMode::Direct, CdistMode::Product] {
            let found = x.cdist_with(&y, CdistOptions::new().with_mode(mode))?;
            assert_close(&found, &values(&plain), 1.0, mode);
            for (got, expected) in
                grad(&[(found * &weights)?.sum()?], &[&x, &y])?.iter().zip(&expected)
            {
                assert_close(got, &values(expected), 1.0, mode);
            }
        }
    }
    Ok(())
}

#[test]
fn distances_have_second_derivatives() -> Result<()> {
    let inputs = [
        doubles(&[3, 2], 1).with_requires_grad(true)?,
        doubles(&[2, 2, 2], 2).with_requires_grad(true)?,
    ];
    let twice = || GradcheckOptions::new().with_order(2);
    for options in [CdistOptions::new().with_mode(CdistMode::Product), 2.0.into(), 1.5.into()] {
        gradcheck_with(|x| x[0].cdist_with(&x[1], options), &inputs, twice())?;
    }
    gradcheck_with(|x| x[0].pdist(), &inputs[..1], twice())
}

#[test]
fn core_overloads_are_captured() -> Result<()> {
    let x = aten::zeros([3, 2], (Float, gpu()))?;
    let call = |name: &str, arguments: Vec<Value>| -> Result<Tensor> {
        Ok(Overload::find(name).unwrap().call(arguments, [])?.as_tensor().unwrap().clone())
    };
    let (graph, [all, pairs, squares]) = Graph::capture(|| {
        let all = call("_cdist_forward", vec![(&x).into(), (&x).into(), 2.0.into(), Value::None])?;
        Ok([all, call("_pdist_forward", vec![(&x).into()])?, einsum("ij,ij->i", &[&x, &x])?])
    })?;
    x.copy_(&tensor(&[0.0, 0.0, 3.0, 4.0, 3.0, 0.0], &[3, 2], Float, gpu()))?;
    graph.replay()?;
    assert_eq!(values(&all), [0.0, 5.0, 3.0, 5.0, 0.0, 4.0, 3.0, 4.0, 0.0]);
    assert_eq!(values(&pairs), [5.0, 3.0, 4.0]);
    assert_eq!(values(&squares), [0.0, 25.0, 9.0]);
    Ok(())
}

#[test]
fn scaled_products_scale_rows_and_columns_and_saturate() -> Result<()> {
    for device in devices() {
        let floats = |values: &[f64], sizes: &[i64]| tensor(values, sizes, Float, device);
        let x = tensor(&[1.0, 2.0, 3.0, 4.0], &[2, 2], Float8E4m3fn, device);
        let (rows, columns) = (floats(&[1.0, 0.5], &[2, 1]), floats(&[2.0, 10.0], &[1, 2]));
        let bias = floats(&[0.25, 0.0], &[2]);
        let found =
            x.scaled_mm_with(&x, &rows, &columns, ScaledMmOptions::from(Float).with_bias(&bias))?;
        assert_eq!(values(&found), [14.25, 100.0, 15.25, 110.0]);
        let narrow = x.scaled_mm(&x, &floats(&[32.0], &[]), &floats(&[1.0], &[1]))?;
        assert_eq!(
            (narrow.dtype(), values(&narrow)),
            (Float8E4m3fn, vec![224.0, 320.0, 448.0, 448.0])
        );
        assert_refused(x.scaled_mm(&x, &columns, &rows), Shape, "[2, 1]");
        assert_refused(found.scaled_mm(&x, &rows, &columns), Dtype, "8-bit");
    }
    Ok(())
}

#[test]
fn autocast_lowers_contractions() -> Result<()> {
    let (x, narrow) = (aten::ones([2, 2], Float)?, aten::ScalarType::BFloat16);
    let row = x.select(0, 0)?;
    let results = aten::autocast(narrow, || {
        Ok([
            einsum("ij,jk", &[&x, &x])?,
            aten::multi_dot(&[&x; 3])?,
            row.addmv(&x, &row)?,
            x.cdist(&x)?,
        ])
    })?;
    assert_eq!(results.map(|result| result.dtype()), [narrow, narrow, narrow, Float]);
    Ok(())
}
