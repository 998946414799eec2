//! Gradients against PyTorch's, and the model in the hands of Burn's optimisers.

use burn::module::{Lora, Module, ParamGroup};
use burn::optim::{AdamConfig, GradientsParams, SgdConfig};
use burn::tensor::{Device, Tensor};
use onnx_model::{Value, onnx_model};

use crate::floats;
use crate::gradients::{assert_gradients, by_path};
use crate::recording::{Recording, model_path};

#[onnx_model("models/gradients/convolutional.onnx")]
pub struct Convolutional;

#[onnx_model("models/gradients/attention.onnx")]
pub struct Attention;

#[onnx_model("models/gradients/recurrent.onnx")]
pub struct Recurrent;

#[test]
fn gradients_match_pytorch() {
    let device = Device::flex().autodiff();
    // An input needs no autodiff of its own.
    for inputs in [&device, &Device::flex()] {
        assert_gradients("convolutional", &Convolutional::new(&device), |net, all| {
            net.forward(all.tensor("x", inputs))
        });
        assert_gradients("attention", &Attention::new(&device), |net, all| {
            net.forward(all.tensor("x", inputs))
        });
        assert_gradients("recurrent", &Recurrent::new(&device), |net, all| {
            net.forward(all.tensor("x", inputs))
        });
    }
}

#[test]
fn gradients_match_however_the_model_came_to_train() {
    let (plain, device) = (Device::flex(), Device::flex().autodiff());
    let used = Convolutional::new(&plain);
    let recording = Recording::open("gradients/convolutional");
    recording.assert_matches("y", used.forward(recording.tensor("x", &plain)));
    let saved = used.clone().into_record().into_bytes().unwrap().to_vec();
    for net in [
        used.clone().train(),
        used.to_device(&plain).fork(&plain).train().valid().train(),
        Convolutional::new(&device).fork(&device),
        // This reaches the running statistics too, which must still get no gradient.
        Convolutional::new(&device).freeze().unfreeze(),
        Convolutional::from_file(model_path("gradients/convolutional.onnx"), &device).unwrap(),
        Convolutional::from_bytes(saved, &device).unwrap(),
    ] {
        assert_gradients("convolutional", &net, |net, all| net.forward(all.tensor("x", &device)));
    }
}

/// Otherwise the gradients above would say nothing of fused calls.
#[test]
fn the_recorded_models_are_fused() {
    let cases = [
        (
            "convolutional",
            "batch_norm_into_filters scale_filters conv_pair group_norm_terms instance_norm_terms \
             formula",
        ),
        (
            "attention",
            "rms_norm layer_norm rotate_halves scaled_dot_product repeated_scaled_dot_product",
        ),
    ];
    let missing = cases.map(|(name, functions)| {
        let path = model_path(&format!("gradients/{name}.onnx"));
        // SAFETY: nothing writes the file meanwhile.
        let listing = unsafe { onnx_model_ir::import(&path, &onnx_model_ir::Options::default()) }
            .unwrap()
            .to_string();
        Vec::from_iter(
            functions.split(' ').filter(|function| !listing.contains(&format!(" {function}("))),
        )
    });
    assert_eq!(missing, [[""; 0]; 2]);
}

#[derive(Module, Debug)]
struct Classifier {
    backbone: Convolutional,
    head: burn::nn::Linear,
}

impl Classifier {
    fn new(device: &Device) -> Self {
        Self {
            backbone: Convolutional::new(device),
            head: burn::nn::LinearConfig::new(5, 2).init(device),
        }
    }

    fn loss(&self) -> Tensor<1> {
        let images =
            Recording::open("gradients/convolutional").tensor("x", &self.backbone.devices()[0]);
        (self.head.forward(self.backbone.forward(images)) - 1.0).square().mean()
    }

    /// Takes a few steps, which must lower the loss. Gives the paths of the parameters that
    /// changed.
    fn changed_by_training(self) -> Vec<String> {
        let (mut net, mut optimizer) = (self.clone(), AdamConfig::new().init());
        for _ in 0..3 {
            let gradients = GradientsParams::from_grads(net.loss().backward(), &net);
            net = optimizer.step(1e-4, net, gradients);
        }
        let [before, after] = [&self, &net].map(|net| floats(net.valid().loss())[0]);
        assert!(after < before, "the loss went from {before} to {after}");
        let before = by_path(&self, None);
        let has_changed =
            |(path, after): &(String, Value)| before[path].to_data() != after.to_data();
        by_path(&net, None).into_iter().filter(has_changed).map(|(path, _)| path).collect()
    }
}

#[test]
fn an_optimiser_changes_all_that_is_not_frozen() {
    let _generator = crate::GENERATOR.lock();
    let net = Classifier::new(&Device::flex().autodiff());
    let frozen = Classifier { backbone: net.backbone.clone().freeze(), ..net.clone() };
    assert_eq!(frozen.changed_by_training(), ["head.bias", "head.weight"]);

    let stem = ParamGroup::from_predicate("backbone.stem");
    let changed = net.clone().freeze().unfreeze_group(stem).changed_by_training();
    assert_eq!(
        changed,
        ["backbone.stem.weight", "backbone.stem_norm.bias", "backbone.stem_norm.weight"]
    );

    // Freezing the clones has not reached the original.
    let changed = net.changed_by_training();
    assert!(changed.contains(&"backbone.depthwise.weight".to_owned()), "{changed:?}");
    assert!(!changed.iter().any(|path| path.contains("running")), "{changed:?}");
}

#[test]
fn lora_trains_its_adapters_alone() {
    let _generator = crate::GENERATOR.lock();
    let changed = Classifier::new(&Device::flex().autodiff())
        .apply_lora(Lora::new(2, 4.0))
        .changed_by_training();
    assert!(
        changed.iter().any(|path| path.starts_with("backbone.head.weight.lora")),
        "{changed:?}"
    );
    assert!(changed.iter().all(|path| path.contains(".lora")), "{changed:?}");
}

#[test]
fn no_packed_weight_outlives_a_step() {
    fn check<M: Module, const D: usize>(mut net: M, forward: impl Fn(&M) -> Tensor<D>) {
        let mut optimizer = SgdConfig::new().init();
        let mut before = floats(forward(&net));
        for _ in 0..2 {
            let (packed, training) = (net.clone(), net.train());
            let gradients =
                GradientsParams::from_grads(forward(&training).sum().backward(), &training);
            let training = optimizer.step(1e-3, training, gradients);
            net = training.valid();

            // Under autodiff nothing is ever packed.
            let expected = Recording([("y".to_owned(), forward(&training).into_data())].into());
            expected.assert_matches("y", forward(&net));
            let after = floats(forward(&net));
            assert!(
                before
                    .iter()
                    .zip(&after)
                    .any(|(before, after)| (before - after).abs() > 2e-3 * after.abs() + 1e-4)
            );
            assert_eq!(floats(forward(&packed)), before);
            before = after;
        }
    }

    let open = |name| Recording::open(&format!("gradients/{name}"));
    check(Convolutional::default(), |net| {
        net.forward(open("convolutional").tensor("x", &net.devices()[0]))
    });
    check(Attention::default(), |net| {
        net.forward(open("attention").tensor("x", &net.devices()[0]))
    });
    check(Recurrent::default(), |net| {
        net.forward(open("recurrent").tensor("x", &net.devices()[0]))
    });
}

#[test]
fn gradients_reach_the_input_of_a_model_that_does_not_train() {
    let gradient = |net: Attention| {
        let x: Tensor<3> =
            Recording::open("gradients/attention").tensor("x", &Device::flex().autodiff());
        let x = x.require_grad();
        x.grad(&net.forward(x.clone()).sum().backward()).unwrap()
    };
    let expected =
        Recording([("x".to_owned(), gradient(Attention::default().train()).into_data())].into());
    expected.assert_matches("x", gradient(Attention::default().train().freeze()));
    expected.assert_matches("x", gradient(Attention::default()));
}

#[test]
fn burnpack_keeps_the_ids_that_an_optimisers_state_goes_by() {
    use burn::store::ModuleSnapshot;

    let ids = |net: &Recurrent| {
        Vec::from_iter(net.collect(None, None, false).iter().map(|tensor| tensor.param_id))
    };
    let net = Recurrent::default();
    let saved = net.clone().into_record().into_bytes().unwrap();
    assert_eq!(ids(&Recurrent::from_bytes(&saved[..], &Device::flex()).unwrap()), ids(&net));
}
