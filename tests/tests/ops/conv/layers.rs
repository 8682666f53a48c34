//! The modules, against numbers from PyTorch.

use aten::ScalarType::Float;
use aten::cuda::Graph;
use aten::{Device, ErrorKind, LocalResponseNormOptions, MemoryFormat, PadMode, Result, Tensor};
use aten_nn::init::{self, Fan, Nonlinearity};
use aten_nn::{
    BatchNorm2d, BatchNormConfig, Conv2d, ConvConfig, ConvTranspose2d, InstanceNorm2d,
    LocalResponseNorm, Module, Sequential,
};
use aten_tests::numbers::{assert_close, assert_refused, random, values};
use aten_tests::{devices, gpu, isolated};

fn model() -> Result<Sequential> {
    let reflecting = ConvConfig::new().with_same_padding().with_padding_mode(PadMode::Reflect);
    let enlarging = ConvConfig::new().with_stride([2]).with_padding([1]).with_output_padding([1]);
    let tracking = BatchNormConfig::new().with_affine(true).with_track_running_stats(true);
    let model = Sequential::new()
        .with(Conv2d::new_with(2, 4, [2], reflecting.with_groups(2))?)
        .with(BatchNorm2d::new_with(4, BatchNormConfig::new().with_momentum(None))?)
        .with(ConvTranspose2d::new_with(4, 2, [2, 3], enlarging)?)
        .with(InstanceNorm2d::new_with(2, tracking)?)
        .with(LocalResponseNorm::new_with(2, LocalResponseNormOptions::new().with_alpha(0.5)));
    let last = Conv2d::new_with(2, 1, [5, 6], ConvConfig::new().with_bias(false))?;
    init::kaiming_normal_(&last.weight, Fan::Out, Nonlinearity::Relu)?;
    Ok(model.with(last))
}

#[test]
fn a_model_from_a_seed_gives_pytorchs_numbers_in_either_format() {
    const NAMES: &str = "0.weight 0.bias 1.weight 1.bias 1.running_mean 1.running_var \
        1.num_batches_tracked 2.weight 2.bias 3.weight 3.bias 3.running_mean 3.running_var \
        3.num_batches_tracked 5.weight";
    isolated(|| {
        let formats = [MemoryFormat::Contiguous, MemoryFormat::ChannelsLast];
        for (device, format) in
            devices().into_iter().flat_map(|device| formats.map(|format| (device, format)))
        {
            aten::manual_seed(3)?;
            let model = model()?.to(device)?.to(format)?;
            let (names, state): (Vec<_>, Vec<_>) = model.state_dict().into_iter().unzip();
            assert_eq!(names.join(" "), NAMES);
            assert!(state[7].is_contiguous_in(format));

            let x = aten::arange(36, Float)?.sin()?.view([2, 2, 3, 3])?.to(device)?;
            let y = (model.forward(&x)? + model.forward(&x * &x))?;
            y.sum()?.backward()?;
            model.eval();
            let first = model.parameters()[0].grad().expect("a gradient").select(0, 0)?;
            assert_close(&y, &[-4.2367887, -1.7724414], 5.0, format);
            assert_close(&model.forward(&x)?, &[-0.9947339, -1.1946062], 5.0, format);
            assert_close(&first, &[-2.3096528, 2.5803225, -0.9295641, 0.6912918], 10.0, format);
            assert_close(&state[5], &[0.0681117, 0.1762701, 0.0291131, 0.0404748], 1.0, format);
            assert_close(&state[11], &[0.0259872, 0.0291144], 1.0, format);
            assert_eq!([values(&state[6]), values(&state[13])], [[2.0], [0.0]]);
        }
        Result::<_>::Ok(())
    });
}

#[test]
fn a_graph_replays_a_step_of_training() {
    isolated(|| {
        let x = random(&[2, 2, 3, 3], 1, Float, gpu());
        let eager = model()?.to(gpu())?;
        let captured = eager.deep_clone()?;
        let step = |model: &Sequential| {
            aten::autograd::grad(&[model.forward(&x)?.sum()?], &model.parameters())
        };
        let (graph, got) = Graph::capture(|| step(&captured))?;
        for _ in 0..2 {
            x.add_(0.25)?;
            graph.replay()?;
            let all = |grads: &[Tensor], model: &Sequential| {
                Vec::from_iter(grads.iter().chain(&model.buffers()).map(values))
            };
            assert_eq!(all(&got, &captured), all(&step(&eager)?, &eager));
        }
        Result::<_>::Ok(())
    });
}

#[test]
fn bad_layers_are_refused() -> Result<()> {
    use ErrorKind::{InvalidArgument, Shape};
    let (new, x) = (ConvConfig::new, aten::ones([2, 3, 4], Device::CPU)?);
    assert_refused(Conv2d::new_with(4, 6, [3], new().with_groups(4)), Shape, "4 equal groups");
    assert_refused(Conv2d::new(4, 6, [3, 3, 3]), InvalidArgument, "[3, 3, 3]");
    assert_refused(
        Conv2d::new_with(4, 6, [3], new().with_same_padding().with_stride([2])),
        InvalidArgument,
        "same size",
    );
    let circular = new().with_padding_mode(PadMode::Circular);
    assert_refused(ConvTranspose2d::new_with(4, 6, [3], circular), InvalidArgument, "Circular");
    assert_refused(BatchNorm2d::new(3)?.forward(&x), Shape, "[2, 3, 4]");
    assert_eq!(InstanceNorm2d::new(2)?.forward(&x)?.sizes(), [2, 3, 4]);
    Ok(())
}
