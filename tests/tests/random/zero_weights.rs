//! `multinomial` does not pick a weight of 0, even where rounding makes PyTorch do so.

use aten::ScalarType::{BFloat16, Double, Float, Half};
use aten::{Device, Generator, MultinomialOptions, Result, Tensor};
use aten_tests::gpu;

fn with_replacement(weights: &Tensor, generator: &Generator) -> Result<Vec<i64>> {
    weights
        .multinomial_with(2, MultinomialOptions::from(generator).with_replacement(true))?
        .to_vec()
}

#[test]
fn a_gpus_draw_that_rounds_to_zero() -> Result<()> {
    for device in [Device::CPU, gpu()] {
        let generator = Generator::with_seed(Device::CUDA, 0);
        for (weights, expected) in [([0.0_f32, 1.0, 0.0], 1), ([0.0, 0.0, 1.0], 2), ([1.0; 3], 0)] {
            generator.set_offset(653_402_648)?;
            let weights = Tensor::from_slice(&weights, [3])?.to(Half)?.to(device)?;
            assert_eq!(with_replacement(&weights, &generator)?[0], expected);
        }
    }
    Ok(())
}

#[test]
fn a_cpus_draw_of_exactly_zero() -> Result<()> {
    let generator = Generator::with_seed(Device::CPU, 0);
    aten::rand_with([1], Float, &generator)?;
    // The twister's words start at byte 24 and take 8 bytes each. One of 0 is drawn as 0.
    let mut state = generator.state()?;
    state[32..64].fill(0);
    generator.set_state(&state)?;
    assert_eq!(aten::rand_with([1], Double, &generator.deep_clone()?)?.item::<f64>()?, 0.0);
    let weights = Tensor::from_slice(&[0.0_f32, 0.0, 1.0], [3])?;
    assert_eq!(with_replacement(&weights, &generator)?, [2, 2]);
    Ok(())
}

#[test]
fn scores_that_round_to_zero() -> Result<()> {
    let least = [(Half, 6e-8), (BFloat16, 9.2e-41), (Float, 1.4e-45), (Double, 5e-324)];
    for (device, owner) in [(Device::CPU, Device::CPU), (Device::CPU, gpu()), (gpu(), gpu())] {
        let generator = Generator::with_seed(owner, 0);
        for (dtype, least) in least {
            let row = Tensor::from_slice(&[0.0, least, 0.0, least], [4])?.to(dtype)?.to(device)?;
            let rows = row.expand([300, 4])?;
            for (weights, samples) in [(&rows, 1), (&rows.contiguous()?, 1), (&rows, 2)] {
                let drawn = weights.multinomial_with(samples, &generator)?.to_vec::<i64>()?;
                assert!(drawn.iter().all(|index| index % 2 == 1), "{weights:?} {samples}");
            }
        }
    }
    Ok(())
}
