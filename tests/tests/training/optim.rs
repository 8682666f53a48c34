//! Optimisers, clipping, schedules and the scaler.

use std::ops::Range;

use aten::cuda::{self, Graph};
use aten::pt::{self, Value};
use aten::{Device, ErrorKind, Generator, Result, ScalarType, Tensor};
use aten_nn::State;
use aten_nn::optim::{
    Adagrad, Adam, AdamW, Algorithm, GradScaler, Muon, MuonScale, Optimizer, RmsProp, ScalerConfig,
    Sgd, clip_grad_norm_, clip_grad_norm_with_, clip_grad_value_,
};
use aten_nn::schedule::{Plateau, PlateauConfig, Schedule, Scheduler};
use aten_tests::{devices, gpu, isolated};

use super::{assert_recorded, assert_refused, numbers};

fn algorithms() -> [(&'static str, Algorithm); 10] {
    let (sgd, rms) =
        (Sgd::new(0.1).with_momentum(0.9), RmsProp::new(0.01).with_alpha(0.9).with_eps(1e-3));
    [
        ("sgd", Sgd::new(0.1).into()),
        (
            "sgd momentum",
            sgd.with_dampening(0.25).with_weight_decay(0.1).with_maximize(true).into(),
        ),
        ("sgd nesterov", sgd.with_nesterov(true).into()),
        (
            "adam",
            Adam::new(0.1).with_betas([0.5, 0.6]).with_weight_decay(0.1).with_amsgrad(true).into(),
        ),
        ("adamw", AdamW::new(0.1).into()),
        ("rmsprop", RmsProp::new(0.01).into()),
        (
            "rmsprop centered",
            rms.with_weight_decay(0.1).with_momentum(0.5).with_centered(true).into(),
        ),
        (
            "adagrad",
            Adagrad::new(0.1)
                .with_lr_decay(0.5)
                .with_weight_decay(0.1)
                .with_initial_accumulator_value(0.25)
                .into(),
        ),
        ("muon", Muon::new(0.02).into()),
        (
            "muon matched",
            Muon::new(0.02).with_nesterov(false).with_adjust_lr_fn(MuonScale::MatchRmsAdamW).into(),
        ),
    ]
}

fn leaves(sizes: &[[i64; 2]], device: Device) -> Result<Vec<Tensor>> {
    let generator = Generator::with_seed(Device::CPU, 0);
    let leaf = |sizes| {
        aten::randn_with(sizes, Device::CPU, &generator)?.to(device)?.with_requires_grad(true)
    };
    sizes.iter().map(leaf).collect()
}

const SIZES: &[[i64; 2]] = &[[2, 3], [4, 2]];

/// As in the recording, the second parameter has no gradient at step 0.
fn descend(optimizer: &Optimizer, steps: Range<usize>) -> Result<Vec<f64>> {
    for step in steps {
        optimizer.zero_grad();
        for parameter in optimizer.parameters().take(step + 1) {
            (parameter * (step + 1))?.sin()?.sum()?.backward()?;
        }
        clip_grad_norm_(optimizer.parameters(), 5.0)?;
        optimizer.step()?;
    }
    Ok(numbers(optimizer.parameters()))
}

#[test]
fn each_takes_pytorchs_steps_and_resumes_from_its_state() -> Result<()> {
    for (device, (name, algorithm)) in
        devices().into_iter().flat_map(|device| algorithms().map(|each| (device, each)))
    {
        let mut parameters = leaves(SIZES, device)?;
        // This one is laid out by columns.
        parameters[1] =
            parameters[1].detach().t()?.contiguous()?.t()?.detach().with_requires_grad(true)?;
        let (first, second) =
            (Optimizer::new(&parameters, algorithm)?, Optimizer::new(&parameters, algorithm)?);
        descend(&first, 0..1)?;
        second.restore(&first.to_value()?)?;
        // Muon's direction has the few digits of bfloat16.
        assert_recorded(
            name,
            &descend(&second, 1..5)?,
            if name.starts_with("muon") { 2e-3 } else { 2e-6 },
        );
    }
    Ok(())
}

#[test]
fn pytorchs_state_dict_loads_with_its_settings() -> Result<()> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, include_bytes!("../../reference/training-adam.pt")).unwrap();
    for device in devices() {
        let saved = pt::load_value(&file, device)?;
        let parameters = saved
            .get("parameters")
            .and_then(Value::items)
            .unwrap()
            .iter()
            .filter_map(Value::as_tensor);
        let parameters =
            parameters.map(|p| p.clone().with_requires_grad(true)).collect::<Result<Vec<_>>>()?;
        let (optimizer, state) =
            (Optimizer::new(&parameters, Adam::new(9.0))?, saved.get("optimizer").unwrap());
        optimizer.restore(state)?;
        assert_recorded("adam resumed", &descend(&optimizer, 5..7)?, 2e-6);

        assert_refused(
            Optimizer::new(&parameters[..1], Adam::new(1.0))?.restore(state),
            ErrorKind::Shape,
            &["has 2 parameters"],
        );
        assert_refused(
            Optimizer::new(parameters.iter().rev(), Adam::new(1.0))?.restore(state),
            ErrorKind::Shape,
            &["`exp_avg` of sizes [2, 3]"],
        );
        assert_refused(
            Optimizer::new(&parameters, Sgd::new(1.0))?.restore(state),
            ErrorKind::Format,
            &["`momentum` is missing"],
        );
    }
    Ok(())
}

#[test]
fn many_long_tensors_of_several_dtypes_get_the_same_step_on_each_device() -> Result<()> {
    let sizes = Vec::from_iter((0..70).map(|rows| [rows, 2]).chain([[3, 100_001]]));
    let [on_cpu, on_gpu] = devices().map(|device| {
        let mut parameters = leaves(&sizes, device)?;
        parameters[3] = parameters[3].detach().to(ScalarType::Double)?.with_requires_grad(true)?;
        let optimizer = Optimizer::new(&parameters, AdamW::new(0.1))?;
        parameters.iter().try_for_each(|p| p.set_grad((p.detach() + 9)?))?;
        let norm = clip_grad_norm_(&parameters, 1.0)?;
        optimizer.step()?;
        Result::<_>::Ok(numbers(parameters.iter().chain([&(norm / 1e4)?])))
    });
    assert!(on_cpu?.iter().zip(on_gpu?).all(|(a, b)| (a - b).abs() < 1e-6));
    Ok(())
}

#[test]
fn gradients_are_clipped_by_other_norms_and_by_value() -> Result<()> {
    for device in devices() {
        let x = aten::zeros([2], device)?;
        x.set_grad(aten::tensor([3.0, -4.0], device)?)?;
        assert_eq!(clip_grad_norm_([&x, &x], 9.0)?.item::<f32>()?, 5.0);
        assert_eq!(clip_grad_norm_with_([&x], 2.0, f64::INFINITY)?.item::<f32>()?, 4.0);
        clip_grad_value_([&x], 1.75)?;
        assert!(x.grad().unwrap().allclose(&aten::tensor([1.5, -1.75], device)?)?);
    }
    Ok(())
}

#[test]
fn the_schedules_are_pytorchs() -> Result<()> {
    let optimizer = || Optimizer::new(leaves(SIZES, Device::CPU)?, Sgd::new(0.5));
    for (name, schedule) in [
        ("step", Schedule::step(3, 0.5)),
        ("multi_step", Schedule::multi_step([2, 7], 0.1)),
        ("exponential", Schedule::exponential(0.9)),
        ("constant", Schedule::constant(0.25, 4)),
        ("polynomial", Schedule::polynomial(8, 2.0)),
        ("restarts", Schedule::cosine_restarts(2, 2, 0.1)),
        ("one_cycle", Schedule::one_cycle(13, 0.3)),
        ("sequence", Schedule::linear(0.1, 1.0, 3).then(3, Schedule::cosine(6, 0.1))),
    ] {
        let optimizer = optimizer()?;
        let scheduler = Scheduler::new(&optimizer, schedule)?;
        let rates = (0..12).map(|_| (optimizer.groups()[0].lr(), scheduler.step().unwrap()).0);
        assert_recorded(name, &Vec::from_iter(rates), 1e-12);
    }
    let optimizer = optimizer()?;
    let plateau =
        Plateau::new_with(&optimizer, PlateauConfig::new().with_patience(1).with_cooldown(1));
    let rates = [3, 2, 2, 2, 2, 2, 2, 1, 1]
        .map(|value| plateau.step(value.into()).map(|()| optimizer.groups()[0].lr()).unwrap());
    assert_recorded("plateau", &rates, 1e-12);
    Ok(())
}

#[test]
fn the_scaler_skips_an_overflow_with_no_wait_so_a_graph_can_too() -> Result<()> {
    for device in devices() {
        let (x, slope) =
            (aten::zeros([2], device)?.with_requires_grad(true)?, aten::ones([2], device)?);
        let optimizer = Optimizer::new([&x], Sgd::new(1.0).with_momentum(0.5).with_dampening(0.5))?;
        let scaler = GradScaler::new_with(
            device,
            ScalerConfig::new().with_init_scale(8.0).with_growth_interval(2),
        )?;
        let step = || {
            optimizer.zero_grad();
            scaler.scale(&(&x * &slope)?.sum()?)?.backward()?;
            scaler.step(&optimizer).and_then(|()| scaler.update())
        };
        let graph = device.is_cuda().then(|| Graph::capture(step)).transpose()?;
        let mut seen = Vec::new();
        for (value, lr) in [(f64::INFINITY, 1.0), (1.0, 1.0), (1.0, 2.0), (f64::NAN, 1.0)] {
            slope.select(0, 1)?.fill_(value)?;
            optimizer.set_lr(lr)?;
            graph.as_ref().map_or_else(step, |(graph, ())| graph.replay())?;
            seen.extend(numbers([&x.select(0, 0)?, scaler.factor()]));
        }
        assert_eq!(seen, [0.0, 4.0, -1.0, 4.0, -3.0, 8.0, -3.0, 4.0]);
    }
    Ok(())
}

#[test]
fn a_step_that_runs_out_of_memory_leaves_the_parameters_whole() {
    isolated(|| -> Result<()> {
        let parameters = leaves(&[[4, 4], [1024, 1024]], gpu())?;
        let optimizer = Optimizer::new(&parameters[..1], AdamW::new(0.1))?
            .with_group(&parameters[1..], Muon::new(0.1))?;
        parameters.iter().try_for_each(|p| p.set_grad(p.detach().deep_clone()?))?;
        let before = numbers(&parameters);
        cuda::empty_cache()?;
        cuda::set_memory_limit(None, Some(0))?;
        assert_refused(optimizer.step(), ErrorKind::OutOfMemory, &["step"]);
        assert_eq!(numbers(&parameters), before);
        assert!(optimizer.to_value()?.get("state").and_then(Value::entries).unwrap().is_empty());
        Ok(())
    });
}

#[test]
fn what_cannot_be_trained_is_refused() -> Result<()> {
    let (x, sgd) = (&leaves(SIZES, Device::CPU)?[0], Sgd::new(0.1));
    assert_refused(
        Optimizer::new([x, x], sgd),
        ErrorKind::InvalidArgument,
        &["parameter 1 already"],
    );
    assert_refused(Optimizer::new([x.exp()?], sgd), ErrorKind::Autograd, &["is not a leaf"]);
    assert_refused(
        Optimizer::new([x.detach().slice(1, ..2)?], sgd),
        ErrorKind::Shape,
        &["has gaps"],
    );
    assert_refused(
        Optimizer::new([x.detach().view([6])?], Muon::new(0.1)),
        ErrorKind::Shape,
        &["only matrices"],
    );
    assert_refused(
        Optimizer::new([x], Sgd::new(f64::NAN)),
        ErrorKind::InvalidArgument,
        &["cannot be NaN"],
    );
    assert_refused(
        Optimizer::new([x], sgd.with_momentum(-1.0)),
        ErrorKind::InvalidArgument,
        &["momentum"],
    );
    assert_refused(
        Optimizer::new([x], Adam::new(0.1).with_betas([0.9, 1.0])),
        ErrorKind::InvalidArgument,
        &["betas"],
    );
    Ok(())
}
