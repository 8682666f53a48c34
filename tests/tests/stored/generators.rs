//! Generator states.

use std::{fs, path::Path};

use anyhow::Result;
use aten::{Device, Generator, ScalarType};

use crate::{Files, assert_writes, files};

const V1: Files = files!("v1": "cpu-fresh.state", "cpu-used.state", "cuda.state");

const SEED: u64 = 0xfedc_ba98_7654_3210;

/// The generators whose states are stored, in the order of the files.
fn generators() -> Result<[Generator; 3]> {
    let [fresh, used] = [(); 2].map(|()| Generator::with_seed(Device::CPU, SEED));
    // This passes a twist of the engine, and leaves the second normal of a pair unused.
    aten::rand_with([700], ScalarType::Float, &used)?;
    aten::randn_with([1], ScalarType::Double, &used)?;
    let cuda = Generator::with_seed(aten_tests::gpu(), SEED);
    cuda.set_offset((1 << 40) + 12)?;
    Ok([fresh, used, cuda])
}

fn write(folder: &Path) -> Result<()> {
    for ((name, _), generator) in V1.iter().zip(generators()?) {
        fs::write(folder.join(name), generator.state()?)?;
    }
    Ok(())
}

fn next_draws(generator: &Generator) -> Result<[Vec<f64>; 2]> {
    let options = (ScalarType::Double, generator.device()?);
    let normal = aten::randn_with([3], options, generator)?;
    Ok([normal.to_vec()?, aten::rand_with([1000], options, generator)?.to_vec()?])
}

#[test]
fn states_of_version_1_go_on_where_they_stopped() -> Result<()> {
    for (&(name, state), original) in V1.iter().zip(generators()?) {
        let restored = Generator::new(original.device()?);
        restored.set_state(state)?;
        assert_eq!(restored.current_seed()?, SEED, "{name}");
        assert_eq!(next_draws(&restored)?, next_draws(&original)?, "{name}");
    }
    Ok(())
}

#[test]
fn states_are_written_in_version_1() {
    assert_writes(V1, write);
}
