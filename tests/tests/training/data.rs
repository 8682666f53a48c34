//! The data loader.

use aten::{Device, Error, ErrorKind, Result, Tensor, cuda};
use aten_nn::State;
use aten_nn::data::{DataLoader, Dataset, DistributedSampler, LoaderConfig};
use aten_tests::{gpu, isolated};

use super::{assert_recorded, numbers};

#[test]
fn the_order_is_pytorchs_with_any_workers_on_any_device() {
    isolated(|| -> Result<()> {
        let plain = LoaderConfig::new().with_batch_size(4);
        let shuffled = plain.with_shuffle(true);
        for (name, config) in [
            ("in order", plain),
            ("shuffled", shuffled),
            ("seeded", shuffled.with_seed(7).with_drop_last(true)),
        ] {
            for (workers, device) in [(0, Device::CPU), (2, Device::CPU), (0, gpu()), (5, gpu())] {
                cuda::set_checking(true)?;
                aten::manual_seed(0)?;
                let loader = DataLoader::new(
                    aten::arange(10, Device::CPU)?,
                    config.with_workers(workers).with_device(device),
                )?;
                let mut batches = loader.epoch()?.collect::<Result<Vec<_>>>()?;
                batches.extend(loader.epoch()?.collect::<Result<Vec<_>>>()?);
                assert!(
                    batches.len() == 2 * loader.len()
                        && batches.iter().all(|batch| batch.device() == device)
                );
                batches.push(aten::rand([1], Device::CPU)?);
                assert_recorded(name, &numbers(batches), 1e-7);
            }
        }
        Ok(())
    });
}

/// Item 2 is an error, and item 5 a panic.
struct Faulty;

impl Dataset for Faulty {
    type Item = (Tensor, i64, String);

    fn len(&self) -> usize {
        8
    }

    fn sample(&self, index: usize, _: u64) -> Result<Self::Item> {
        assert_ne!(index, 5, "the dataset's own bug");
        match index {
            2 => Err(Error::new(ErrorKind::Io, "a damaged file")),
            _ => Ok((aten::ones([2], Device::CPU)?, index as i64, index.to_string())),
        }
    }
}

#[test]
#[should_panic(expected = "the dataset's own bug")]
fn a_workers_error_and_its_panic_arrive_in_their_turn() {
    let loader =
        DataLoader::new(Faulty, LoaderConfig::new().with_batch_size(2).with_workers(3)).unwrap();
    // An epoch that is left early stops its workers.
    drop(loader.epoch().unwrap().next());
    let mut epoch = loader.epoch().unwrap();
    let (ones, indices, names) = epoch.next().unwrap().unwrap();
    assert!(ones.sizes() == [2, 2] && numbers([indices]) == [0.0, 1.0] && names == ["0", "1"]);
    assert_eq!(epoch.next().unwrap().unwrap_err().kind(), ErrorKind::Io);
    epoch.next();
}

#[test]
fn each_rank_gets_the_share_that_pytorchs_sampler_gives() {
    isolated(|| -> Result<()> {
        aten::manual_seed(0)?;
        let mut all = Vec::new();
        for (items, ranks) in [(10, 4), (9, 3), (2, 5)] {
            for (rank, variant) in
                (0..ranks).flat_map(|rank| (0..4).map(move |variant| (rank, variant)))
            {
                let sampler = DistributedSampler::new(rank, ranks).with_seed(7);
                let sampler =
                    sampler.with_shuffle(variant / 2 == 1).with_drop_last(variant % 2 == 1);
                let config = LoaderConfig::new()
                    .with_batch_size(2)
                    .with_sampler(sampler)
                    .with_workers(variant);
                let loader = DataLoader::new(aten::arange(items, Device::CPU)?, config)?;
                all.push(aten::full([], loader.len() as i64, Device::CPU)?);
                // An epoch counts even if it is left early.
                all.extend(loader.epoch()?.take(1).collect::<Result<Vec<_>>>()?);
                all.extend(loader.epoch()?.collect::<Result<Vec<_>>>()?);
            }
        }
        all.push(aten::rand([1], Device::CPU)?);
        assert_recorded("shares", &numbers(all), 1e-7);
        Ok(())
    });
}

#[test]
fn a_job_of_another_size_goes_on_in_the_middle_of_an_epoch() -> Result<()> {
    let config = |rank, ranks, batch| {
        LoaderConfig::new()
            .with_batch_size(batch)
            .with_sampler(DistributedSampler::new(rank, ranks))
    };
    let loader = |config| DataLoader::new(aten::arange(24, Device::CPU)?, config);
    let second_epoch = |loader: &DataLoader<Tensor>, batches| -> Result<Vec<f64>> {
        loader.epoch()?.for_each(drop);
        Ok(numbers(loader.epoch()?.take(batches).collect::<Result<Vec<_>>>()?))
    };
    let (whole, saved) = (second_epoch(&loader(config(0, 1, 1))?, 24)?, loader(config(1, 2, 3))?);
    second_epoch(&saved, 2)?;
    for (ranks, batch, first) in [(3, 2, 12), (1, 6, 12), (4, 2, 8)] {
        for rank in 0..ranks {
            let resumed = loader(config(rank, ranks, batch))?;
            resumed.restore(&saved.to_value()?)?;
            let rest = numbers(resumed.epoch()?.collect::<Result<Vec<_>>>()?);
            assert_eq!(rest, Vec::from_iter(whole[first + rank..].iter().copied().step_by(ranks)));
        }
    }
    let refused = [config(2, 2, 1), config(0, 2, 1).with_shuffle(true)]
        .map(|config| loader(config).unwrap_err().kind());
    assert_eq!(refused, [ErrorKind::InvalidArgument; 2]);
    assert!(loader(LoaderConfig::new())?.check(&saved.to_value()?).is_err());
    Ok(())
}
