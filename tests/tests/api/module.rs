//! The struct as a Burn `Module`. The names and shapes here are the format of saved weights.

use burn::module::{Module, ModuleMapper, ModuleVisitor, Param};
use burn::store::{BurnpackStore, ModuleSnapshot, SafetensorsStore};
use burn::tensor::{DType, Device, Tensor};
use onnx_model::onnx_model;

use crate::{Linear, floats};

fn scores(net: &Linear) -> Vec<f32> {
    floats(net.forward(Tensor::ones([1, 2], &net.devices()[0])))
}

struct AddOne;

impl ModuleMapper for AddOne {
    fn map_float<const D: usize>(&mut self, param: Param<Tensor<D>>) -> Param<Tensor<D>> {
        param.map(|tensor| tensor + 1.0)
    }
}

const ORIGINAL: [f32; 3] = [11.0, 0.0, 18.0];
const PLUS_ONE: [f32; 3] = [17.0, 0.0, 24.0];

/// Each parameter as `name[shape]`.
#[derive(Default)]
struct Listing(Vec<String>);

impl ModuleVisitor for Listing {
    fn enter_module(&mut self, name: &str, _: &str) {
        self.0.push(name.to_owned());
    }

    fn visit_float<const D: usize>(&mut self, param: &Param<Tensor<D>>) {
        let name = self.0.pop().unwrap();
        self.0.push(format!("{name}{:?}", param.dims()));
    }
}

fn listing(module: &impl Module) -> Vec<String> {
    let mut listing = Listing::default();
    module.visit(&mut listing);
    listing.0
}

#[test]
fn parameters_carry_their_onnx_names_whatever_is_optimised() {
    #[onnx_model("models/linear.onnx", optimize = false)]
    struct Unoptimised;
    #[onnx_model("models/branches.onnx")]
    struct Branches;

    assert_eq!(
        listing(&Linear::default()),
        ["fc.weight[2, 3]", "fc.bias[3]", "onnx_model.scalars"]
    );
    assert_eq!(listing(&Unoptimised::default()), listing(&Linear::default()));
    assert_eq!(listing(&Branches::default()), ["w[2]", "w#2[2, 1]"]);
    assert_eq!(
        Linear::default().to_string(),
        "Linear {\n  fc.weight: [2, 3]\n  fc.bias: [3]\n  params: 9\n}"
    );
}

#[test]
fn a_load_changes_the_result_and_leaves_clones_alone() {
    let mut store = BurnpackStore::from_bytes(None);
    Linear::default().map(&mut AddOne).save_into(&mut store).unwrap();

    let mut net = Linear::default();
    assert_eq!(scores(&net), ORIGINAL);
    let clone = net.clone();
    let loaded =
        net.load_from(&mut BurnpackStore::from_bytes(Some(store.get_bytes().unwrap()))).unwrap();
    assert_eq!(loaded.applied, ["fc.weight", "fc.bias", "onnx_model.scalars"]);
    assert_eq!((scores(&net), scores(&clone)), (PLUS_ONE.into(), ORIGINAL.into()));
}

#[test]
fn safetensors_keep_the_weights_too() {
    let mut store = SafetensorsStore::from_bytes(None);
    Linear::default().map(&mut AddOne).save_into(&mut store).unwrap();
    let mut net = Linear::default();
    net.load_from(&mut SafetensorsStore::from_bytes(Some(store.get_bytes().unwrap()))).unwrap();
    assert_eq!(scores(&net), PLUS_ONE);
}

struct Gradients(burn::tensor::Gradients, Vec<Vec<f32>>);

impl ModuleVisitor for Gradients {
    fn visit_float<const D: usize>(&mut self, param: &Param<Tensor<D>>) {
        self.1.push(floats(param.grad(&self.0).unwrap()));
    }
}

#[test]
fn gradients_reach_the_weights_through_a_fused_call() {
    for net in [Linear::new(&Device::flex().autodiff()), Linear::default().train()] {
        let gradients =
            net.forward(Tensor::from_data([[1.0, 2.0]], &net.devices()[0])).sum().backward();
        let mut found = Gradients(gradients, vec![]);
        net.visit(&mut found);
        assert_eq!(found.1, [vec![2.0, 0.0, 2.0, 4.0, 0.0, 4.0], vec![2.0, 0.0, 2.0]]);

        let trained = net.map(&mut AddOne).valid();
        assert!(!trained.devices()[0].is_autodiff());
        assert_eq!(scores(&trained), PLUS_ONE);
    }
}

#[test]
fn run_rounds_halves_as_forward_does() {
    #[onnx_model("models/halves.onnx")]
    struct Net;

    let (net, device) = (Net::default(), Device::default());
    let full = |number: f32| {
        onnx_model::Value::from(Tensor::<1>::full([70], number, (&device, DType::F16)))
    };
    // The next half after 2048 is 2050.
    let sum = (0..4)
        .fold(full(2048.0), |x, _| net.run([("x", x), ("step", full(0.75))]).unwrap().remove(0).1);
    assert_eq!(floats::<1>(sum.try_into().unwrap()), [2048.0; 70]);
}

#[test]
fn halves_are_halves_outside_the_model() {
    struct Types(Vec<DType>);

    impl ModuleVisitor for Types {
        fn visit_float<const D: usize>(&mut self, param: &Param<Tensor<D>>) {
            self.0.push(param.val().dtype());
        }
    }

    #[onnx_model("cases/passes/halves_packed/model.onnx")]
    struct Halves;

    let run =
        |net: &Halves| net.forward(Tensor::ones([2, 2, 6, 7], (&net.devices()[0], DType::F16))).1;
    let (net, mut types) = (Halves::default().train(), Types(vec![]));
    net.visit(&mut types);
    assert_eq!((types.0, run(&net).dtype()), (vec![DType::F16; 2], DType::F16));

    let mut found = Gradients(run(&net).sum().backward(), vec![]);
    net.visit(&mut found);
    assert!(found.1.iter().all(|gradient| gradient.iter().any(|&slope| slope != 0.0)));

    let mut store = BurnpackStore::from_bytes(None);
    net.save_into(&mut store).unwrap();
    let mut loaded = Halves::default();
    loaded.load_from(&mut BurnpackStore::from_bytes(Some(store.get_bytes().unwrap()))).unwrap();
    assert_eq!(floats(run(&loaded)), floats(run(&Halves::default())));
}
