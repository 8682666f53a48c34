//! The data loader.

use aten::{Device, Error, ErrorKind, Result, Tensor, cuda};
use aten_nn::data::{DataLoader, Dataset, LoaderConfig};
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
