//! Whole layers, as models write them.

use aten::cuda::CompileReport;
use aten::cuda::hip_rt::compile::Target;
use aten::{
    AttentionOptions, AutocastOptions, BatchNormOptions, LayerNormOptions, Result, ScalarType,
    Tensor, autograd,
};

use super::{agrees, floats, ops, randn};

/// A step of decoding, with the norm and the rotation spelt out as transformers has them.
fn decoding() -> Result<CompileReport> {
    let random = |sizes: &[i64], seed| randn(sizes, ScalarType::BFloat16, seed)?.mul(0.2);
    let (x, cache, scale) =
        (random(&[1, 64], 0)?, random(&[2, 1, 2, 8, 16], 1)?, random(&[64], 2)?);
    let (cos, sin, slot) = (random(&[16], 3)?, random(&[16], 4)?, aten::full([1], 5, x.device())?);
    let weights =
        (5..).zip([64, 32, 32, 64, 64, 64, 64]).map(|(seed, rows)| random(&[rows, 64], seed));
    let [q, k, v, out, gate, up, down] = weights.collect::<Result<Vec<_>>>()?.try_into().unwrap();
    let norm = |x: &Tensor| {
        let wide = x.to(ScalarType::Float)?;
        let mean = wide.pow(2)?.mean_with(aten::ReduceOptions::from(-1).with_keepdim(true))?;
        &scale * (wide * (mean + 1e-5)?.rsqrt()?)?.to(x.dtype())?
    };
    let rotate = |x: Tensor| {
        (&x * &cos)? + (aten::cat(&[x.narrow(-1, 8, 8)?.neg()?, x.narrow(-1, 0, 8)?], -1)? * &sin)?
    };
    agrees(2e-2, || {
        let y = norm(&x)?;
        let heads = |weight| y.linear(weight)?.view([1, -1, 1, 16]);
        let (query, keys, values) = (rotate(heads(&q)?)?, cache.select(0, 0)?, cache.select(0, 1)?);
        keys.index_copy_(2, &slot, &rotate(heads(&k)?)?)?;
        let options = AttentionOptions::new().with_grouped_heads(true);
        let mixed = aten::scaled_dot_product_attention_with(&query, &keys, &values, options)?;
        let x = (&x + mixed.view([1, 64])?.linear(&out)?)?;
        let y = norm(&x)?;
        Ok(vec![(x + (y.linear(&gate)?.silu()? * y.linear(&up)?)?.linear(&down)?)?, heads(&v)?])
    })
}

/// A block's normalisation, products and activation under autocast, and their gradients.
fn training() -> Result<CompileReport> {
    let sizes: [&[i64]; 6] = [&[80, 96], &[96], &[96], &[96, 96], &[96], &[96, 96]];
    let leaves = (0..)
        .zip(sizes)
        .map(|(seed, sizes)| (floats(sizes, seed)? * 0.2)?.with_requires_grad(true));
    let leaves @ [x, scale, shift, up, bias, down] = &leaves.collect::<Result<Vec<_>>>()?[..]
    else {
        unreachable!()
    };
    let labels = aten::arange(80, x.device())?;
    agrees(2e-2, || {
        let loss = aten::autocast(AutocastOptions::new(ScalarType::BFloat16), || {
            let y = x.layer_norm_with(
                [96],
                LayerNormOptions::new().with_weight(scale).with_bias(shift),
            )?;
            let y = (y.linear(up)? + bias)?.gelu()?.linear(down)?;
            aten::loss::cross_entropy(&(x + y)?.softmax(1)?.linear(down)?, &labels)
        })?;
        autograd::grad(&[loss], leaves)
    })
}

#[test]
fn a_layer_decodes_a_token_in_five_launches() -> Result<()> {
    let report = decoding()?;
    assert_eq!(report.nodes().len(), 5, "{report}");
    Ok(())
}

#[test]
fn a_norm_s_backward_pass_is_one_kernel_with_the_sums_and_casts_around_it() -> Result<()> {
    let report = training()?;
    let count = |ops: &Vec<&str>, name| ops.iter().filter(|&&op| op == name).count();
    assert!(
        ops(&report).iter().any(|ops| count(ops, "layer_norm") >= 4 && ops.len() > 4),
        "{report}"
    );
    assert!(2 * report.nodes().len() < report.captured_nodes(), "{report}");
    Ok(())
}

#[test]
fn batch_norm_joins_its_activation_and_residual_with_the_same_bits() -> Result<()> {
    let (x, mean, variance) =
        (floats(&[2, 4, 3, 4], 1)?, floats(&[4], 2)?, floats(&[4], 3)?.abs()?);
    let options = BatchNormOptions::new()
        .with_running_stats(&mean, &variance)
        .with_training(false)
        .with_weight(&mean);
    let report = agrees(0.0, || Ok(vec![(x.batch_norm_with(options)? + &x)?.relu()?]))?;
    assert_eq!(report.nodes().len(), 1, "{report}");
    Ok(())
}

fn compiles_for(architecture: &str) -> Result<()> {
    let target: Target = architecture.parse()?;
    for report in [decoding()?, training()?] {
        assert!(!report.modules().is_empty());
        report.modules().iter().try_for_each(|module| module.compile(&target).map(drop))?;
    }
    Ok(())
}

#[test]
#[ignore = "needs NVRTC"]
fn nvrtc_takes_the_generated_kernels() -> Result<()> {
    compiles_for("sm_75")
}

#[test]
#[ignore = "needs ROCm"]
fn rocm_takes_the_generated_kernels() -> Result<()> {
    compiles_for("gfx942")
}
