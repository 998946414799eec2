//! What a steady run of the zoo asks of the device. Nothing else may run meanwhile.

use onnx_model::Element;
use onnx_model_gpu_bench::Counts;

use crate::DEVICE;

/// What burn-onnx 0.22 launches, and 20 for each layer of the language model.
const MOST_LAUNCHES: [(&str, usize); 6] = [
    ("resnet18", 64),
    ("resnet50", 163),
    ("mobilenetv3", 184),
    ("minilm", 169),
    ("silero_vad", 42),
    ("smollm2_int4", 600),
];

#[test]
fn launches_are_few_and_only_the_fault_flag_crosses() {
    assert_ne!(onnx_model_bench::models().count(), 0, "set ONNX_MODEL_ZOO");
    for (name, case, load) in onnx_model_bench::models() {
        let (model, inputs) = (load(&DEVICE), case.input_values(0, &DEVICE));
        // Autotune is still at work in the second run.
        let [first, _, steady] = [(); 3].map(|()| {
            Counts::of(&DEVICE, || {
                let _outputs = (model.run)(model.named(inputs.clone())).unwrap();
                DEVICE.sync().unwrap();
            })
        });
        println!("{name}: {} launches", steady.all_launches());
        assert!(first.uploads > 0 && steady.all_launches() > 0, "{name} is not counted");
        if let Some((_, most)) = MOST_LAUNCHES.iter().find(|(model, _)| *model == name) {
            assert!(steady.all_launches() <= *most, "{name} takes over {most} launches");
        }
        assert_eq!(steady.uploads, 0, "{name} uploads");
        let takes_indices = inputs.iter().any(|input| input.element() == Element::I64);
        assert!(steady.reads <= usize::from(takes_indices), "{name} reads from the device");
    }
}
