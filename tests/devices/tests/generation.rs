//! GroupQueryAttention generates as on the CPU, while its lengths stay on the device. Nothing else
//! may run meanwhile.

use std::sync::Arc;

use burn::tensor::{DType, Device, Distribution, Int, Tensor, TensorData};
use onnx_model::{DynamicModel, State, Value};
use onnx_model_gpu_bench::Counts;
use onnx_model_harness::{Recorded, Tolerance};

use crate::DEVICE;

const BATCH: usize = 3;
/// Of one position in all four caches.
const ROW_BYTES: usize = 4 * BATCH * 32 * size_of::<f32>();

/// A decoder on the device, and the same on the CPU.
#[derive(Clone)]
struct Twins {
    nets: Arc<[DynamicModel; 2]>,
    states: [State; 2],
    /// The fewest columns of a mask.
    width: usize,
}

impl Twins {
    /// With so many rows allocated ahead.
    fn new(room: usize) -> Self {
        Self::of("grouped_decoder", room)
    }

    fn of(case: &str, room: usize) -> Self {
        let path = &format!("{}/../cases/gpu/{case}/model.onnx", env!("CARGO_MANIFEST_DIR"));
        let nets = [&*DEVICE, &Device::flex()].map(|device| {
            let options = DynamicModel::options().state([("past_*", "present_*")]);
            options.load_file(path, device).unwrap()
        });
        let states = nets.each_ref().map(|it| it.state(&[("batch", BATCH), ("P", room)]).unwrap());
        Self { nets: nets.into(), states, width: 0 }
    }

    /// Takes `new` tokens, after which the sequences have these `lengths`.
    fn step(&mut self, new: usize, lengths: [usize; BATCH]) -> Counts {
        let [own, reference] = inputs(new, lengths, self.width);
        let mut found = vec![];
        let counts = Counts::of(&DEVICE, || {
            found = self.nets[0].step(&mut self.states[0], own).unwrap();
        });
        let wanted = self.nets[1].step(&mut self.states[1], reference).unwrap();
        found.iter().zip(&wanted).for_each(|((_, found), (_, wanted))| assert_alike(found, wanted));
        counts
    }

    /// How many rows each of some steps writes, if the first leaves these `lengths`.
    fn generate(&mut self, steps: usize, lengths: [usize; BATCH]) -> Vec<usize> {
        let rows = |step| self.step(1, lengths.map(|it| it + step)).joined_bytes / ROW_BYTES;
        (0..steps).map(rows).collect()
    }

    fn compare_caches(&self) {
        let [own, reference] = self.states.each_ref().map(State::iter);
        own.zip(reference).for_each(|((_, found), (_, wanted))| assert_alike(found, wanted));
    }
}

/// For the device, and for the CPU.
fn inputs(new: usize, lengths: [usize; BATCH], width: usize) -> [[(&'static str, Value); 2]; 2] {
    let (cpu, total) = (Device::flex(), lengths.into_iter().fold(width, usize::max));
    let x = Tensor::<3>::random([BATCH, new, 128], Distribution::Default, &cpu);
    let mask = lengths.iter().flat_map(|&length| (0..total).map(move |at| i32::from(at < length)));
    let mask = TensorData::new(mask.collect(), [BATCH, total]);
    [&*DEVICE, &cpu].map(|device| {
        let mask = Tensor::<2, Int>::from_data(mask.clone(), (device, DType::I32));
        [("x", x.clone().to_device(device).into()), ("mask", mask.into())]
    })
}

fn assert_alike(found: &Value, wanted: &Value) {
    Tolerance::Operator.compare(&Recorded::of(found), &Recorded::of(wanted)).unwrap();
}

#[test]
fn a_ragged_batch_grows_in_place_and_only_the_fault_flag_crosses() {
    let mut twins = Twins::new(0);
    twins.step(3, [3, 1, 2]);
    // A step writes the rows of the one before it.
    assert_eq!(twins.generate(9, [4, 2, 3]), [0, 4, 1, 1, 1, 1, 9, 1, 1]);
    let counts = twins.step(1, [13, 11, 12]);
    assert_eq!((counts.uploads, counts.reads), (0, 1));
    twins.compare_caches();
}

#[test]
fn a_cache_that_is_allocated_ahead_is_written_in_place() {
    let mut twins = Twins::new(9);
    twins.step(4, [4, 1, 2]);
    assert_eq!(twins.generate(4, [5, 2, 3]), [9, 1, 1, 1]);
    twins.compare_caches();
}

#[test]
fn a_mask_of_fixed_width_may_be_wider_than_the_rotary_tables() {
    let mut twins = Twins { width: 330, ..Twins::new(330) };
    assert_eq!(twins.generate(4, [1, 317, 100]), [0, 330, 1, 1]);
    twins.compare_caches();
    let [beyond, _] = inputs(1, [5, 321, 104], 330);
    let error = twins.nets[0].step(&mut twins.states[0], beyond).unwrap_err().to_string();
    assert!(error.ends_with("an index is out of range for an axis of size 320"), "{error}");
}

#[test]
fn a_cache_that_another_layer_reads_grows_in_place() {
    let mut twins = Twins::of("borrowed_cache", 0);
    twins.step(4, [4; BATCH]);
    // This model has half as many caches.
    let rows = |length| 2 * twins.step(1, [length; BATCH]).joined_bytes / ROW_BYTES;
    assert_eq!(Vec::from_iter((5..9).map(rows)), [5, 1, 1, 1]);
    twins.compare_caches();
}

#[test]
fn steps_may_come_from_any_thread() {
    let mut twins = Twins::new(0);
    twins.step(8, [8; BATCH]);
    let on_new_thread = |length| {
        let step = || twins.step(1, [length; BATCH]).joined_bytes / ROW_BYTES;
        std::thread::scope(|scope| scope.spawn(step).join().unwrap())
    };
    assert_eq!(Vec::from_iter((9..14).map(on_new_thread)), [0, 9, 1, 1, 1]);
    twins.compare_caches();
}

#[test]
fn going_back_in_a_sequence_leaves_clones_and_borrowed_tensors_as_they_were() {
    let mut twins = Twins::new(0);
    twins.step(6, [6; BATCH]);
    twins.generate(2, [7; BATCH]);
    let mut fork = twins.clone();
    twins.generate(3, [9, 2, 5]);
    let view = |state: &State| {
        let cache = Tensor::<4>::try_from(state.get("past_k0").unwrap().clone()).unwrap();
        Value::from(cache.swap_dims(0, 1))
    };
    let [found, wanted] = twins.states.each_ref().map(view);
    twins.generate(2, [1, 4, 3]);
    assert_alike(&found, &wanted);
    fork.generate(2, [9; BATCH]);
    twins.compare_caches();
    fork.compare_caches();
}

#[test]
fn long_prompts_and_chunks_take_burns_products() {
    let run = |steps: [(usize, [usize; BATCH]); 2]| {
        let mut twins = Twins::new(0);
        let counts = steps.map(|(new, lengths)| twins.step(new, lengths));
        twins.compare_caches();
        counts.map(|it| (it.launches.contains_key("Attend"), it.reads))
    };
    // Autotune reads too, in the first two runs.
    let steady = |steps| [steps; 3].map(run)[2];
    assert_eq!(steady([(220, [220, 7, 0]), (1, [221, 8, 1])]), [(false, 1), (true, 1)]);
    assert_eq!(steady([(150, [150; BATCH]), (160, [310; BATCH])]), [(true, 1), (false, 1)]);
}

#[test]
fn a_length_out_of_range_fails_each_time_and_leaves_the_state() {
    let mut twins = Twins::new(0);
    twins.step(4, [4; BATCH]);
    twins.generate(2, [5; BATCH]);
    let [too_short, _] = inputs(2, [8, 1, 8], 0);
    let mut too_long = too_short.clone();
    too_long[1].1 = Tensor::<2, Int>::full([BATCH, 8], 1000, (&*DEVICE, DType::I32)).into();
    for inputs in [too_short.clone(), too_short, too_long] {
        let error = twins.nets[0].step(&mut twins.states[0], inputs).unwrap_err().to_string();
        let cause = "expected 3 sequences of 2 to 8 tokens, found other lengths";
        assert!(error.contains("GroupQueryAttention") && error.ends_with(cause), "{error}");
    }
    twins.generate(2, [7; BATCH]);
    twins.compare_caches();
}

#[test]
fn a_chunk_with_padding_after_a_past_fails() {
    let mut twins = Twins::new(0);
    twins.step(20, [20; BATCH]);
    let [padded, _] = inputs(12, [32, 22, 32], 0);
    let error = twins.nets[0].step(&mut twins.states[0], padded).unwrap_err().to_string();
    assert!(error.contains("only if no sequence has padding"), "{error}");
    twins.step(12, [32; BATCH]);
    twins.compare_caches();
}

#[test]
fn a_cache_of_halves_is_written_in_place() {
    let path = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../cases/transformer/ms_group_query_halves/model.onnx"
    );
    let keys = Tensor::<3>::random([2, 6, 32], Distribution::Default, &Device::flex());
    let generate = |device: &Device| {
        let net =
            DynamicModel::options().state([("past", "keys")]).load_file(path, device).unwrap();
        let mut state = net.state(&[("B", 2), ("P", 0)]).unwrap();
        let counts = Counts::of(&DEVICE, || {
            for at in 0..6 {
                let ints = |ints: [i32; 2]| Tensor::<1, Int>::from_data(ints, (device, DType::I32));
                let inputs = [
                    ("q", Value::from(Tensor::<3>::zeros([2, 1, 64], device))),
                    ("k", keys.clone().narrow(1, at, 1).to_device(device).into()),
                    ("last", ints([at as i32, at as i32 / 2]).into()),
                    ("total", Value::from_vec(vec![at as i32 + 1], &[], device).unwrap()),
                    ("positions", ints([0; 2]).reshape([2, 1]).into()),
                    ("extra", Tensor::<4>::zeros([1, 4, 1, at + 1], device).into()),
                ];
                net.step(&mut state, inputs).unwrap();
            }
        });
        (state.get("past").unwrap().clone(), counts)
    };
    let [(found, counts), (wanted, _)] = [&*DEVICE, &Device::flex()].map(generate);
    assert_alike(&found, &wanted);
    assert_eq!(counts.launches["WriteRows"], 2);
}
