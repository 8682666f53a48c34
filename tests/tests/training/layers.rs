//! Initial values, names, results and gradients, from PyTorch's seed.

use aten::{Activation, Device, ErrorKind, Result, ScalarType, Tensor};
use aten_nn::init::{self, Fan, Nonlinearity};
use aten_nn::{
    AttentionConfig, Dropout, Embedding, EmbeddingConfig, GroupNorm, LayerNorm, Linear, Masks,
    Module, MultiheadAttention, NormConfig, RmsNorm, Sequential, Transformer, TransformerConfig,
    TransformerEncoderLayer,
};
use aten_tests::{gpu, isolated};

use super::{assert_recorded, assert_refused, numbers, recorded};

type Fill = fn(&Tensor) -> Result<()>;

#[test]
fn the_fills_draw_pytorchs_values() {
    let fills: [(&str, Fill); 6] = [
        ("trunc_normal", |x| init::trunc_normal_(x, 0.5, 2.0, -1.0, 3.0)),
        ("xavier_uniform", |x| init::xavier_uniform_(x, 2.0)),
        ("xavier_normal", |x| init::xavier_normal_(x, Nonlinearity::Tanh.gain())),
        ("kaiming_uniform", |x| init::kaiming_uniform_(x, Fan::In, Nonlinearity::Relu)),
        ("kaiming_normal", |x| init::kaiming_normal_(x, Fan::Out, Nonlinearity::LeakyRelu(0.2))),
        ("orthogonal", |x| init::orthogonal_(x, 3.0)),
    ];
    isolated(|| -> Result<()> {
        for (name, fill) in fills {
            aten::manual_seed(0)?;
            let tensors = [init::parameter([3, 2, 2])?, init::parameter([6, 3])?];
            tensors.iter().try_for_each(fill)?;
            assert_recorded(name, &numbers(tensors), 2e-6);
        }
        Ok(())
    });
}

#[track_caller]
fn check<M: Module>(
    name: &str,
    make: impl Fn() -> Result<M>,
    run: impl Fn(&M, &Tensor) -> Result<Tensor>,
) -> Result<()> {
    aten::manual_seed(0)?;
    let (module, x) = (make()?, aten::randn([2, 3, 4], Device::CPU)?);
    let names = Vec::from_iter(module.state_dict().into_iter().map(|(name, _)| name));
    assert_eq!(names, recorded::<Vec<String>>(&format!("{name} names")));

    let y = run(&module, &x)?;
    (&y * aten::randn(y.sizes(), Device::CPU))?.sum()?.backward()?;
    module.eval();
    let mut found = vec![y, run(&module, &x)?];
    for tensor in
        module.parameters().into_iter().flat_map(|p| [Some(p.clone()), p.grad()]).flatten()
    {
        found.push(tensor.reshape([-1])?.slice(0, ..2)?);
    }
    assert_recorded(name, &numbers(found), 2e-5);
    Ok(())
}

#[test]
fn the_layers_are_pytorchs_with_their_dropout() {
    isolated(|| -> Result<()> {
        let sequential = || {
            Ok(Sequential::new()
                .with(Linear::new(4, 6)?)
                .with_fn(Tensor::gelu)
                .with(Dropout::new(0.3)?)
                .with(LayerNorm::new_with([6], NormConfig::new().with_bias(false))?)
                .with(GroupNorm::new(1, 3)?)
                .with(RmsNorm::new([3, 6])?)
                .with(Linear::without_bias(6, 2)?))
        };
        check("sequential", sequential, |m, x| m.forward(x))?;
        let embedding = || Embedding::new_with(2, 3, EmbeddingConfig::new().with_padding_idx(0));
        check("embedding", embedding, |m, x| m.forward(x.gt(0)?.to(ScalarType::Long)))?;

        let narrow = AttentionConfig::new().with_dropout(0.2).with_kdim(2).with_vdim(1);
        check(
            "attention",
            || MultiheadAttention::new_with(4, 2, narrow),
            |m, x| {
                m.forward_with(
                    x,
                    &x.slice(2, ..2)?,
                    &x.slice(2, ..1)?,
                    Masks::new().with_mask(&x.index((0, ..2, ..2))?),
                )
            },
        )?;
        let padding = aten::tensor([[false, false, true], [false; 3]], Device::CPU)?;
        let masks = Masks::new().with_padding(&padding).with_causal(true);
        let attention =
            || MultiheadAttention::new_with(4, 2, AttentionConfig::new().with_batch_first(true));
        check("attention weights", attention, |m, x| m.weights(x, x, x, masks))?;

        let small = TransformerConfig::new().with_dim_feedforward(8);
        let modern =
            small.with_activation(Activation::Gelu).with_batch_first(true).with_norm_first(true);
        check(
            "encoder",
            || TransformerEncoderLayer::new_with(4, 2, modern),
            |m, x| m.forward_with(x, masks),
        )?;
        check(
            "transformer",
            || Transformer::new_with(4, 2, [2, 1], small),
            |m, x| m.forward(x, x.slice(0, ..1)),
        )
    });
}

#[test]
fn a_layer_that_is_about_to_be_loaded_draws_nothing() {
    isolated(|| -> Result<()> {
        let generators = [Device::CPU, gpu()].map(aten::default_generator);
        let before = generators.map(|generator| generator.state().unwrap());
        let model = init::with_options((gpu(), ScalarType::Half), || {
            init::skip(|| Transformer::new(8, 2, [1, 1]))
        })?;
        assert!(
            model
                .parameters()
                .iter()
                .all(|p| p.is_cuda() && p.dtype() == ScalarType::Half && p.is_leaf())
        );
        assert_eq!(generators.map(|generator| generator.state().unwrap()), before);
        assert!(Linear::new(1, 1)?.weight.is_cpu());
        Ok(())
    });
}

#[test]
fn a_layers_error_shows_the_line_that_used_it() -> Result<()> {
    let x = aten::ones([2, 3, 5], Device::CPU)?;
    assert_refused(Linear::new(4, 4)?.forward(&x), ErrorKind::Shape, &["weight of sizes [4, 4]"]);
    assert_refused(
        Sequential::new().with(LayerNorm::new([4])?).forward(&x),
        ErrorKind::Shape,
        &["layer_norm"],
    );
    assert_refused(
        Transformer::new(4, 2, [1, 1])?.forward(&x, &x),
        ErrorKind::Shape,
        &["[2, 3, 5]"],
    );
    assert_refused(
        MultiheadAttention::new(5, 2),
        ErrorKind::Shape,
        &["2 heads cannot share a width of 5"],
    );
    let masked =
        MultiheadAttention::new(5, 1)?.forward_with(&x, &x, &x, Masks::new().with_padding(&x));
    assert_refused(masked, ErrorKind::Shape, &["the padding mask has sizes [2, 3, 5], not [3, 2]"]);
    assert_refused(Linear::new(-1, 4), ErrorKind::Shape, &["Linear::new"]);
    assert_refused(Dropout::new(1.5), ErrorKind::InvalidArgument, &["1.5"]);
    Ok(())
}
