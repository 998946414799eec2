//! Times a model in rten.

#[path = "../../serve.rs"]
mod serve;

use rten::{Model, Value};

fn main() {
    let model = Model::load_file(serve::folder().join("model.onnx")).unwrap();
    let value = |input: &serve::Input| match input.floats() {
        Some(floats) => Value::from_shape(input.shape(), floats).unwrap(),
        None => Value::from_shape(input.shape(), input.ints().collect::<Vec<_>>()).unwrap(),
    };
    let inputs: Vec<_> = serve::inputs(&serve::folder()).iter().map(value).collect();
    serve::serve(|| {
        let feed =
            model.input_ids().iter().zip(&inputs).map(|(&id, input)| (id, input.into())).collect();
        model.run(feed, model.output_ids(), None).unwrap();
    });
}
