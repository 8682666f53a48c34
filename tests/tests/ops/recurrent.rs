//! Recurrent networks. The expected numbers are those of the same steps in PyTorch 2.11, on the CPU.

use aten::ErrorKind::{Dtype, InvalidArgument, Shape};
use aten::ScalarType::{BFloat16, Double, Float};
use aten::autograd::{GradcheckOptions, grad, gradcheck_with};
use aten::cuda::Graph;
use aten::{Device, PackOptions, PackedSequence, Result, RnnOptions, RnnWeights, Tensor};
use aten_export::{Overload, Value};
use aten_nn::{Gru, GruCell, Lstm, LstmCell, Module, Rnn, RnnCell, RnnConfig, RnnNonlinearity};
use aten_tests::numbers::{assert_close, assert_refused, random, values};
use aten_tests::{devices, gpu, isolated};

/// Compares `(t.flatten() * torch.arange(t.numel()).cos()).sum()` of each tensor.
#[track_caller]
pub(crate) fn assert_digests(tensors: &[Tensor], expected: &[f64]) {
    let digest = |tensor| (0..).zip(values(tensor)).map(|(at, x)| x * f64::from(at).cos()).sum();
    let found: Vec<f64> = tensors.iter().map(digest).collect();
    let near = |(a, e): (&f64, &f64)| (a - e).abs() < 2e-5 * e.abs().max(1.0);
    assert!(found.len() == expected.len() && found.iter().zip(expected).all(near), "{found:?}");
}

/// The outputs, and then all the parameters' gradients of the sum of their squares.
pub(crate) fn with_gradients(module: &impl Module, outputs: &[Tensor]) -> Result<Vec<Tensor>> {
    let losses: Vec<_> = outputs.iter().map(|y| y.square()?.sum()).collect::<Result<_>>()?;
    let grads = grad(&losses, &module.parameters())?;
    let grads: Vec<_> = grads.iter().map(|grad| grad.flatten(0, -1)).collect::<Result<_>>()?;
    Ok([outputs, &[aten::cat(&grads, 0)?]].concat())
}

/// A module and an input, drawn on the CPU from seed 0.
fn seeded<M: Module>(
    make: impl FnOnce() -> Result<M>,
    sizes: &[i64],
    device: Device,
) -> Result<(M, Tensor)> {
    aten::manual_seed(0)?;
    Ok((make()?.to(device)?, aten::randn(sizes, Float)?.to(device)?))
}

fn layers(count: i64) -> RnnConfig {
    RnnConfig::new().with_num_layers(count)
}

#[test]
fn networks_give_pytorchs_numbers() {
    isolated(|| -> Result<()> {
        let both = layers(2).with_bidirectional(true);
        for device in devices() {
            let config = both.with_proj_size(2).with_batch_first(true);
            let (lstm, x) = seeded(|| Lstm::new_with(3, 4, config), &[2, 5, 3], device)?;
            let (y, (h, c)) = lstm.forward_with(&x, &lstm.forward(&x)?.1)?;
            let expected = [0.189115, -0.423542, 0.386378, 1.945952];
            assert_digests(&with_gradients(&lstm, &[y, h, c])?, &expected);

            let (gru, x) = seeded(|| Gru::new_with(3, 4, both), &[5, 2, 3], device)?;
            let (y, h) = gru.forward_with(&x, &gru.forward(&x)?.1)?;
            assert_digests(&with_gradients(&gru, &[y, h])?, &[-0.182636, 0.093780, 25.012702]);

            let relu = layers(2).with_nonlinearity(RnnNonlinearity::Relu);
            for (config, sizes, expected) in [
                (layers(1).with_bias(false), &[5, 3][..], [-1.590426, 0.937511, 7.782822]),
                (relu, &[5, 2, 3], [0.578445, 0.057310, -7.032907]),
            ] {
                let (rnn, x) = seeded(|| Rnn::new_with(3, 4, config), sizes, device)?;
                let (y, h) = rnn.forward_with(&x, &rnn.forward(&x)?.1)?;
                assert_digests(&with_gradients(&rnn, &[y, h])?, &expected);
            }

            let (lstm, x) = seeded(|| Lstm::new_with(3, 4, both), &[5, 4, 3], device)?;
            let packed = aten::pack_padded_sequence(&x, [2, 4, 1, 2])?;
            let (_, state) = lstm.forward_packed(&packed, None)?;
            let (y, (h, c)) = lstm.forward_packed(&packed, &state)?;
            let options = PackOptions::new().with_padding_value(0.5).with_total_length(5);
            let (y, lengths) = aten::pad_packed_sequence_with(&y, options)?;
            assert_eq!([packed.batch_sizes(), &lengths], [[4, 3, 1, 1], [2, 4, 1, 2]]);
            let expected = [1.620951, 0.152074, -0.041275, 2.529507];
            assert_digests(&with_gradients(&lstm, &[y, h, c])?, &expected);
        }

        let config = layers(3).with_dropout(0.5).with_batch_first(true);
        let (lstm, x) = seeded(|| Lstm::new_with(3, 4, config), &[2, 5, 3], Device::CPU)?;
        let (y, (h, c)) = lstm.forward_with(&x, &lstm.forward(&x)?.1)?;
        let expected = [-0.482575, 0.916588, 1.880182, 4.972921];
        assert_digests(&with_gradients(&lstm, &[y, h, c])?, &expected);
        lstm.eval();
        assert!(lstm.forward(&x)?.0.equal(&lstm.forward(&x)?.0)?);
        Ok(())
    });
}

#[test]
fn cells_give_pytorchs_numbers() {
    isolated(|| -> Result<()> {
        for device in devices() {
            let (cell, x) = seeded(|| RnnCell::new(3, 4), &[2, 3], device)?;
            let h = cell.forward(&x, &cell.forward(&x, None)?)?;
            assert_digests(&with_gradients(&cell, &[h])?, &[-0.571578, 4.639632]);
            let (cell, x) = seeded(|| GruCell::new(3, 4), &[3], device)?;
            let h = cell.forward(&x, &cell.forward(&x, None)?)?;
            assert_digests(&with_gradients(&cell, &[h])?, &[-0.170324, 3.644729]);
            let (cell, x) = seeded(|| LstmCell::new(3, 4), &[2, 3], device)?;
            let (h, c) = cell.forward(&x, &cell.forward(&x, None)?)?;
            assert_digests(&with_gradients(&cell, &[h, c])?, &[0.037576, -0.019575, 0.146624]);
        }
        Ok(())
    });
}

#[test]
fn parameters_have_pytorchs_names() -> Result<()> {
    let names =
        |dict: Vec<(String, Tensor)>| Vec::from_iter(dict.into_iter().map(|(name, _)| name));
    let fields = ["weight_ih", "weight_hh", "bias_ih", "bias_hh", "weight_hr"];
    assert_eq!(names(GruCell::new(3, 4)?.state_dict()), fields[..4]);
    let lstm = Lstm::new_with(3, 4, layers(2).with_bidirectional(true).with_proj_size(2))?;
    let cells = ["l0", "l0_reverse", "l1", "l1_reverse"];
    let expected = cells.map(|cell| fields.map(|field| format!("{field}_{cell}")));
    assert_eq!(names(lstm.state_dict()), expected.concat());
    Ok(())
}

#[test]
fn the_overloads_agree_with_the_modules() -> Result<()> {
    let call = |name, arguments: Vec<Value>| {
        let results = Overload::find(name).unwrap().call(arguments, [])?.flatten();
        aten::Result::<_>::Ok(Vec::from_iter(results.iter().filter_map(Value::as_tensor).cloned()))
    };
    let lstm = Lstm::new_with(3, 4, layers(2).with_bidirectional(true).with_proj_size(2))?;
    let x = random(&[3, 2, 3], 1, Float, Device::CPU);
    let (_, state) = lstm.forward(&x)?;
    let rest: [Value; 7] = [
        [&state.0, &state.1].into(),
        lstm.parameters().into(),
        true.into(),
        2.into(),
        0.5.into(),
        false.into(),
        true.into(),
    ];
    let found = call("lstm.input", [&[(&x).into()], &rest[..], &[false.into()]].concat())?;
    assert!(found[0].equal(&lstm.forward_with(&x, &state)?.0)?);

    let lengths = Tensor::from_slice(&[3_i64, 1], [2])?;
    let packed = call("_pack_padded_sequence", vec![(&x).into(), lengths.into(), false.into()])?;
    let sizes = Value::from(&packed[1]);
    let found = call("lstm.data", [&[(&packed[0]).into(), sizes.clone()], &rest[..]].concat())?;
    let padding = vec![(&found[0]).into(), sizes, false.into(), 0.into(), (-1).into()];
    let (expected, _) = lstm.forward_packed(&aten::pack_padded_sequence(&x, [3, 1])?, &state)?;
    assert!(
        call("_pad_packed_sequence", padding)?[0]
            .equal(&aten::pad_packed_sequence(&expected)?.0)?
    );
    Ok(())
}

#[test]
fn second_derivatives_are_right() -> Result<()> {
    for gates in [3, 4] {
        let sizes: [&[i64]; 5] = [&[3, 1], &[1, 2, 1], &[gates, 1], &[gates, 1], &[gates]];
        let inputs = Vec::from_iter((1..).zip(sizes).map(|(seed, sizes)| {
            random(sizes, seed, Double, Device::CPU).requires_grad_(true).unwrap().clone()
        }));
        let run = |t: &[Tensor]| {
            let weights = [RnnWeights::new(&t[2], &t[3]).with_biases(None, &t[4])];
            let options = RnnOptions::new().with_batch_sizes(&[2, 1]);
            Ok(match gates {
                3 => aten::gru_with(&t[0], &t[1], &weights, options)?.0,
                _ => aten::lstm_with(&t[0], (&t[1], &t[1]), &weights, options)?.0,
            })
        };
        gradcheck_with(run, &inputs, GradcheckOptions::new().with_order(2))?;
    }
    Ok(())
}

#[test]
fn a_network_is_captured_and_follows_autocast() -> Result<()> {
    let (lstm, x) = (Lstm::new(3, 4)?.to(gpu())?, random(&[3, 2, 3], 1, Float, gpu()));
    let run = || {
        let packed = lstm.forward_packed(&aten::pack_padded_sequence(&x, [3, 2])?, None)?.0;
        with_gradients(&lstm, &[aten::pad_packed_sequence(&packed)?.0])
    };
    let (graph, replayed) = Graph::capture(run)?;
    x.neg_()?;
    graph.replay()?;
    assert!(replayed.iter().zip(&run()?).all(|(a, b)| values(a) == values(b)));

    let (lstm, x) = (lstm.to(Device::CPU)?, x.to(Device::CPU)?);
    let (narrow, _) = aten::autocast(BFloat16, || lstm.forward(&x))?;
    assert_eq!(narrow.dtype(), BFloat16);
    assert_close(&narrow, &values(&lstm.forward(&x)?.0), 1.0, "autocast");
    Ok(())
}

#[test]
fn bad_input_is_refused() -> Result<()> {
    let (gru, zeros) = (Gru::new(3, 4)?, |sizes: &[i64]| aten::zeros(sizes, Float).unwrap());
    let x = zeros(&[5, 2, 3]);
    assert_refused(
        gru.forward(zeros(&[5, 2, 7])),
        Shape,
        "weight_ih of sizes [12, 7], got [12, 3]",
    );
    assert_refused(gru.forward(zeros(&[0, 2, 3])), Shape, "has no steps");
    assert_refused(gru.forward(x.to(Double)), Dtype, "");
    assert_refused(gru.forward_with(&x, &zeros(&[1, 1, 4])), Shape, "[2, 4], got [1, 4]");
    assert_refused(gru.forward_with(&x, &zeros(&[2, 2, 4])), Shape, "[1, batch, width]");
    assert_eq!(gru.forward(zeros(&[1 << 40, 0, 3]))?.0.sizes(), [1 << 40, 0, 4]);
    assert_refused(aten::gru(&x, &x, &[]), InvalidArgument, "0 cells");
    assert_refused(
        Gru::new_with(3, 4, layers(1).with_proj_size(2)),
        InvalidArgument,
        "only an LSTM",
    );
    assert_refused(Lstm::new_with(3, 4, layers(1).with_proj_size(4)), Shape, "width 4 to 4");
    assert_refused(aten::pack_padded_sequence(&x, [6, 1]), InvalidArgument, "one is 6");
    assert_refused(aten::pack_padded_sequence(&x, [1]), Shape, "1 sequences");
    assert_refused(PackedSequence::new(x.clone(), [2, 3]), InvalidArgument, "descend");
    assert_refused(PackedSequence::new(x, [3, 3]), Shape, "5 rows");
    Ok(())
}
