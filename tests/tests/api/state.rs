//! The option `state`.

use burn::backend::flex::Flex;
use burn::tensor::{Device, Int, Tensor};
use onnx_model::{Error, State, onnx_model};

use crate::floats;

/// Returns the sum of all keys so far. Its other state adds up 1, 10 or 100 at each step.
#[onnx_model("models/cache.onnx", state("past.*" = "present.*"))]
struct Net;

const SIZES: &[(&str, usize)] = &[("batch", 2), ("past", 0), ("past.total:0", 1)];

/// Adds a key that is `value` in the first head and twice that in the second, and returns the first
/// head's sum.
fn step(net: &Net, state: &mut State, value: f32, pick: i64) -> Result<f32, Error> {
    let device = Device::default();
    let heads = Tensor::<1>::from_floats([value, 2.0 * value], &device).reshape([1, 2, 1, 1]);
    let sums = floats(net.step(
        state,
        heads.expand([2, 2, 1, 40]),
        Tensor::<1, Int>::from_ints([pick], &device),
    )?);
    assert_eq!(sums, [[sums[0]; 40], [2.0 * sums[0]; 40]].repeat(2).concat());
    Ok(sums[0])
}

fn tensor<const D: usize>(state: &State, name: &str) -> Tensor<D> {
    state.get(name).unwrap().clone().try_into().unwrap()
}

#[test]
fn steps_feed_outputs_back() {
    let (net, mut sum) = (Net::default(), 0.0);
    let mut state = net.state(SIZES).unwrap();
    assert_eq!(format!("{state:?}"), r#"{"past.key": f32[2, 2, 0, 40], "past.total": f32[1]}"#);
    for value in (1..=20_u8).map(f32::from) {
        sum += value;
        assert_eq!(step(&net, &mut state, value, 1), Ok(sum));
    }
    assert_eq!(state.get("past.key").unwrap().shape(), [2, 2, 20, 40]);
    assert_eq!(floats::<1>(tensor(&state, "past.total")), [200.0]);
}

#[test]
fn the_cache_grows_in_place() {
    let net = Net::default();
    let mut state = net.state(SIZES).unwrap();
    let address_after_step = |_| {
        step(&net, &mut state, 1.0, 0).unwrap();
        let keys = tensor::<4>(&state, "past.key").try_into_primitive::<Flex>().unwrap();
        keys.bytes().as_ptr().addr()
    };
    let mut addresses: Vec<_> = (0..100).map(address_after_step).collect();
    addresses.dedup();
    assert!(addresses.len() <= 7, "the cache lay at {} places", addresses.len());
}

#[test]
fn clones_go_their_own_ways() {
    let net = Net::default();
    let mut first = net.state(SIZES).unwrap();
    for _ in 0..3 {
        step(&net, &mut first, 1.0, 0).unwrap();
    }
    let (mut second, mut third) = (first.clone(), first.clone());
    assert_eq!(step(&net, &mut first, 10.0, 0), Ok(13.0));
    std::thread::scope(|scope| {
        _ = scope.spawn(|| assert_eq!(step(&net, &mut second, 100.0, 0), Ok(103.0)));
    });
    // As its last owner, Burn changes this tensor in place.
    let keys: Tensor<4> = tensor(&first, "past.key");
    drop(first);
    assert_eq!(floats(keys.add_scalar(1.0))[0], 2.0);
    assert_eq!(step(&net, &mut third, 0.0, 0), Ok(3.0));
    assert_eq!(step(&net, &mut second, 0.0, 0), Ok(103.0));
}

#[test]
fn a_failed_step_leaves_the_state() {
    let net = Net::default();
    let mut state = net.state(SIZES).unwrap();
    for _ in 0..3 {
        step(&net, &mut state, 1.0, 0).unwrap();
    }
    assert!(
        step(&net, &mut state, 50.0, 7).unwrap_err().to_string().starts_with("node pick (Gather)")
    );
    assert_eq!(step(&net, &mut state, 1.0, 2), Ok(4.0));
    assert_eq!(floats::<1>(tensor(&state, "past.total")), [103.0]);
}

#[test]
fn tensors_are_replaced_by_name() {
    let (net, device) = (Net::default(), Device::default());
    let mut state = net.state(SIZES).unwrap();
    for value in [1.0, 2.0, 4.0, 8.0] {
        step(&net, &mut state, value, 0).unwrap();
    }
    state.set("past.key", tensor::<4>(&state, "past.key").narrow(2, 1, 2)).unwrap();
    assert_eq!(step(&net, &mut state, 16.0, 0), Ok(22.0));

    let mut refusal =
        |name| state.set(name, Tensor::<2>::ones([1, 1], &device)).unwrap_err().to_string();
    assert_eq!(refusal("past.total"), "input \"past.total\": expected shape [?], found [1, 1]");
    assert!(refusal("key").starts_with("the state has no tensor \"key\""));
}

#[test]
fn wrong_sizes_are_named() {
    let refusal = |sizes: &[(&str, usize)]| Net::default().state(sizes).unwrap_err().to_string();
    assert_eq!(refusal(&SIZES[1..]), "\"past.key\" needs a size for \"batch\"");
    assert_eq!(refusal(&SIZES[..2]), "\"past.total\" needs a size for \"past.total:0\"");
    assert_eq!(
        refusal(&[("bacth", 1)]),
        r#"no input has a dimension "bacth"; those with names are ["batch", "new", "past"], and any can be given as "input:axis""#
    );
    assert_eq!(
        refusal(&[("batch", 1), ("past.key:1", 3)]),
        "axis 1 of \"past.key\" cannot have both the sizes 2 and 3"
    );
}

#[test]
fn another_models_state_is_refused() {
    #[onnx_model("models/cache.onnx", state("past.key" = "present.key"))]
    struct Other;

    let mut state = Other::default().state(SIZES).unwrap();
    assert!(
        step(&Net::default(), &mut state, 1.0, 0)
            .unwrap_err()
            .to_string()
            .ends_with("is another model's")
    );
}

/// `[steps, 2, 4]`, with ones in the first row of the batch and twos in the second.
fn two_rows(steps: usize) -> Tensor<3> {
    Tensor::<1>::from_floats([1.0, 2.0], &Device::default())
        .reshape([1, 2, 1])
        .expand([steps, 2, 4])
}

#[test]
fn the_batch_of_a_time_major_state_is_its_second_axis() {
    #[onnx_model("models/time_major.onnx", outputs("present": 3, "next"), state("past" = "present", "sum" = "next"))]
    struct TimeMajor;

    let net = TimeMajor::default();
    let mut state = net.state(&[("T", 0), ("N", 2)]).unwrap();
    net.step(&mut state, two_rows(3)).unwrap();
    state.select([1]).unwrap();
    assert_eq!(floats::<3>(tensor(&state, "past")), [2.0; 12]);
    assert_eq!(floats::<2>(tensor(&state, "sum")), [2.0; 4]);
}

#[test]
fn an_axis_that_grows_is_not_the_batch_whatever_its_name() {
    #[onnx_model("models/opaque_axes.onnx", state("past" = "present"))]
    struct Opaque;

    let net = Opaque::default();
    for past in [0, 1, 2] {
        let mut state = net.state(&[("a", past), ("b", 2)]).unwrap();
        net.step(&mut state, two_rows(3)).unwrap();
        state.select([1]).unwrap();
        assert_eq!(state.get("past").unwrap().shape(), [past + 3, 1, 4]);
    }
}
