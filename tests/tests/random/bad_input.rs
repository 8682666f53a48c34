//! Bad arguments are errors that name them, and leave the generator and the GPU usable.

use aten::ErrorKind::{Device as WrongDevice, Dtype, Fault, InvalidArgument, Overlap, Shape};
use aten::ScalarType::{BFloat16, Bool, Byte, ComplexFloat, Float8E5m2, Half, Long};
use aten::{Device, DropoutOptions, ErrorKind, Generator, MultinomialOptions, Result, Tensor};
use aten_tests::{devices, gpu, isolated};

use super::values;

#[track_caller]
fn refused<T: std::fmt::Debug>(result: Result<T>, kind: ErrorKind, words: &str) {
    let error = result.unwrap_err();
    assert!(error.kind() == kind && error.to_string().contains(words), "{error:?}");
}

#[test]
fn parameters_out_of_range() -> Result<()> {
    for device in devices() {
        let (x, g) = (aten::ones([2, 3], device)?, &Generator::new(device));
        let before = g.state()?;
        for bad in [-1.0, f64::NAN] {
            refused(x.normal_with_(0.0, bad, g), InvalidArgument, "normal_: std must");
            refused(aten::normal_with(&x, bad, g), InvalidArgument, "normal: std must");
            refused(x.to(ComplexFloat)?.normal_with_(0.0, bad, g), InvalidArgument, "std must");
        }
        for bad in [-1.0, 0.0, f64::NAN] {
            refused(x.log_normal_with_(0.0, bad, g), InvalidArgument, "log_normal_: std must");
            refused(x.exponential_with_(bad, g), InvalidArgument, "exponential_: lambd must");
            refused(x.cauchy_with_(0.0, bad, g), InvalidArgument, "cauchy_: sigma must");
            refused(x.geometric_with_(bad, g), InvalidArgument, "geometric_: p must");
        }
        for bad in [-0.1, 1.1, f64::NAN] {
            refused(x.bernoulli_with_(bad, g), InvalidArgument, "bernoulli_: p must");
            refused(x.dropout_with(bad, g), InvalidArgument, "dropout: p must");
        }
        refused(x.geometric_with_(1.0, g), InvalidArgument, "p must");
        refused(x.uniform_with_(2.0, 1.0, g), InvalidArgument, "from must be at most to");
        refused(x.uniform_with_(f64::NAN, 1.0, g), InvalidArgument, "from must be finite");
        refused(x.uniform_with_(0.0, 1e39, g), InvalidArgument, "to must be finite");
        refused(x.uniform_with_(-3e38, 3e38, g), InvalidArgument, "to - from");
        refused(x.narrow(0, 0, 0)?.normal_with_(0.0, -1.0, g), InvalidArgument, "std must");
        assert_eq!((g.state()?, values(&x)?), (before, vec![1.0; 6]));
    }
    Ok(())
}

#[test]
fn ranges_that_are_empty_or_too_wide() -> Result<()> {
    for device in devices() {
        let g = &Generator::new(device);
        let randint = |from, to, dtype| aten::randint_with(from..to, [2], (dtype, device), g);
        refused(randint(3, 3, Long), InvalidArgument, "empty: from is 3 and to is 3");
        refused(randint(i64::MAX, i64::MIN, Long), InvalidArgument, "empty");
        refused(randint(-1, 3, Byte), InvalidArgument, "from is -1");
        refused(randint(0, 257, Byte), InvalidArgument, "to - 1 is 256");
        refused(randint(0, 3, Bool), InvalidArgument, "to - 1 is 2");
        refused(randint(0, 70_000, Half), InvalidArgument, "to - 1 is 69999");
        refused(randint(1025, 1027, BFloat16), InvalidArgument, "empty once");
        refused(aten::randint_with(i64::MIN.., [2], (Half, device), g), InvalidArgument, "from is");
        refused(aten::randint_with(..=i64::MAX, [2], (Byte, device), g), InvalidArgument, "to - 1");
        let last = aten::randint_with(i64::MAX..=i64::MAX, [1], device, g)?;
        assert_eq!(last.item::<i64>()?, i64::MAX);
        assert_eq!(values(&aten::randint_with(7..=7, [2], device, g)?)?, [7.0, 7.0]);
        assert_eq!(randint(i64::MIN, i64::MAX, BFloat16)?.numel(), 2);

        refused(aten::randperm_with(-1, device, g), InvalidArgument, "n must");
        refused(aten::randperm_with(257, (Byte, device), g), InvalidArgument, "n is 257");
        refused(aten::randperm_with(2050, (Half, device), g), InvalidArgument, "n is 2050");
    }
    Ok(())
}

#[test]
fn tensors_that_do_not_fit() -> Result<()> {
    for device in devices() {
        let (x, g) = (aten::ones([2, 3], device)?, &Generator::new(device));
        let integers = x.to(Long)?;
        refused(aten::rand_with([2], (Long, device), g), Dtype, "int64");
        refused(aten::randn_with([2], (Float8E5m2, device), g), Dtype, "float8_e5m2");
        refused(aten::randint_with(0..2, [2], (ComplexFloat, device), g), Dtype, "complex64");
        refused(aten::randperm_with(2, (Bool, device), g), Dtype, "bool");
        refused(x.to(Bool)?.geometric_with_(0.5, g), Dtype, "bool");
        refused(integers.dropout_with(0.5, g), Dtype, "int64");
        refused(integers.bernoulli_with(g), Dtype, "p must be floating point");
        refused(integers.poisson_with(g), Dtype, "rates must be floating point");
        refused(integers.multinomial_with(1, g), Dtype, "weights must be floating point");
        refused(aten::normal_with(&x, &integers, g), Dtype, "std must be floating point");

        refused(x.expand([4, 2, 3])?.uniform_with_(0.0, 1.0, g), Overlap, "share memory");
        refused(x.bernoulli_with_(x.t()?, g), Shape, "p has sizes [3, 2]");
        refused(aten::normal_with(&x, x.t()?, g), Shape, "broadcast");
        refused(x.unsqueeze(0)?.multinomial_with(1, g), Shape, "1 or 2 dimensions");
        refused(x.narrow(1, 0, 0)?.multinomial_with(1, g), Shape, "not 0");
        refused(x.multinomial_with(0, g), InvalidArgument, "samples must");
        refused(x.multinomial_with(4, g), InvalidArgument, "samples is 4");

        assert_eq!(x.narrow(0, 0, 0)?.multinomial_with(2, g)?.sizes(), [0, 2]);
        assert!(x.dropout_with(0.5, DropoutOptions::from(g).with_train(false))?.is_alias_of(&x));
        assert_eq!(g.state()?, Generator::new(device).state()?);
    }
    Ok(())
}

/// No machine has the memory for these, so an op that allocated first would report that instead.
#[test]
fn arguments_are_checked_before_anything_is_allocated() -> Result<()> {
    const HUGE: i64 = 1 << 50;
    for device in devices() {
        let huge = |dtype| aten::ones([1], (dtype, device))?.expand([HUGE]);
        let (bools, halves, undefined) = (huge(Bool)?, huge(Half)?, &Generator::default());
        refused(aten::rand([HUGE], (Bool, device)), Dtype, "bool");
        refused(aten::randn([HUGE], (Long, device)), Dtype, "int64");
        refused(aten::rand_like(&bools, device), Dtype, "bool");
        refused(aten::randn_like(&halves, Bool), Dtype, "bool");
        refused(aten::randint(0..3, [HUGE], (Bool, device)), InvalidArgument, "to - 1");
        refused(aten::randint_like(&bools, 1..1, device), InvalidArgument, "empty");
        refused(bools.bernoulli(), Dtype, "p must");
        refused(aten::normal(&bools, 1.0), Dtype, "mean must");
        refused(aten::normal(&halves, &bools), Dtype, "std must");
        refused(aten::normal(&halves, -1.0), InvalidArgument, "std must");
        refused(aten::full([HUGE], 300, (Byte, device)), InvalidArgument, "300");
        refused(aten::full_like(&halves, 300, Byte), InvalidArgument, "300");
        for result in [
            aten::rand_with([HUGE], device, undefined),
            aten::randperm_with(HUGE, device, undefined),
            aten::normal_with(&halves, 1.0, undefined),
            halves.bernoulli_with(undefined),
            halves.poisson_with(undefined),
            halves.dropout_with(0.5, undefined),
        ] {
            refused(result, InvalidArgument, "undefined");
        }
    }
    Ok(())
}

#[test]
fn generators_that_do_not_fit() -> Result<()> {
    let x = aten::ones([4], gpu())?;
    for (generator, kind, words) in [
        (Generator::new(Device::CPU), WrongDevice, "the generator is for cpu"),
        (Generator::new(Device::cuda(1)), WrongDevice, "the generator is for cuda:1"),
        (Generator::default(), InvalidArgument, "the generator is undefined"),
    ] {
        refused(x.uniform_with_(0.0, 1.0, &generator), kind, words);
        refused(x.dropout_with(0.5, &generator), kind, words);
        refused(x.bernoulli_with(&generator), kind, words);
        refused(x.poisson_with(&generator), kind, words);
        refused(x.multinomial_with(1, &generator), kind, words);
        refused(aten::normal_with(&x, &x, &generator), kind, words);
        refused(aten::randperm_with(4, gpu(), &generator), kind, words);
    }
    Ok(())
}

#[test]
fn bad_elements_are_reported_once_and_the_device_carries_on() {
    isolated(|| -> Result<()> {
        for (device, owner) in [(Device::CPU, Device::CPU), (Device::CPU, gpu()), (gpu(), gpu())] {
            let g = &Generator::new(owner);
            let kind = if device.is_cpu() { InvalidArgument } else { Fault };
            let check = |result: Result<Tensor>, words: &str| {
                refused(result.and_then(|x| values(&x)), kind, words);
                assert_eq!(
                    aten::rand_with([2], device, g).and_then(|x| values(&x)).unwrap().len(),
                    2
                );
            };
            // Long rows take the GPU's other path for one sample.
            for columns in [3, 5000] {
                let ending_in = |rest: f64, last: f64| {
                    let x = aten::full([2, columns], 0.5, device)?;
                    x.select(0, 1)?.fill_(rest)?.select(0, -1)?.fill_(last)?;
                    Ok::<_, aten::Error>(x)
                };
                for (samples, replacement) in [(1, false), (2, false), (2, true)] {
                    let how = MultinomialOptions::from(g).with_replacement(replacement);
                    for bad in [-0.25, f64::NAN, f64::INFINITY] {
                        check(
                            ending_in(0.5, bad)?.multinomial_with(samples, how),
                            "weights must be finite",
                        );
                    }
                    check(
                        ending_in(0.0, 0.0)?.multinomial_with(samples, how),
                        "row 1 are all zero",
                    );
                }
                let replace = MultinomialOptions::from(g).with_replacement(true);
                check(ending_in(3e38, 3e38)?.multinomial_with(2, replace), "row 1 overflows");
                for bad in [-0.25, f64::NAN] {
                    check(ending_in(0.5, bad)?.bernoulli_with(g), "p must be from 0 to 1");
                    check(ending_in(0.5, bad)?.poisson_with(g), "rates must be finite");
                    check(
                        aten::normal_with(0.0, ending_in(0.5, bad)?, g),
                        "std must be at least 0",
                    );
                }
                check(ending_in(0.5, 1.5)?.bernoulli_with(g), "p must be from 0 to 1");
                check(ending_in(0.5, f64::INFINITY)?.poisson_with(g), "rates must be finite");
            }
        }
        Ok(())
    });
}
