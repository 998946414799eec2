//! Scores payments with a scikit-learn pipeline. `fit.py` wrote the model.

use std::collections::BTreeMap;

use burn::tensor::{Device, Tensor, TensorData};
use onnx_model::{Error, Value, onnx_model};

#[onnx_model("pipeline/fraud.onnx")]
struct Pipeline;

struct Payment {
    amount: Option<f32>,
    channel: &'static str,
}

/// Each payment's label, and its probability of being a fraud.
fn judge(pipeline: &Pipeline, payments: &[Payment]) -> Result<Vec<(String, f32)>, Error> {
    let device = Device::default();
    let amounts = payments.iter().map(|payment| payment.amount.unwrap_or(f32::NAN)).collect();
    let amounts = Tensor::from_data(TensorData::new(amounts, [payments.len(), 1]), &device);
    let channels = Value::from_column(payments.iter().map(|payment| payment.channel), &device);

    let (labels, scores) = pipeline.try_forward(amounts, channels)?;
    let scores: Vec<BTreeMap<String, f32>> = scores.try_into()?;
    let labels = labels.as_strings().into_iter().flatten().cloned();
    Ok(labels.zip(scores.iter().map(|scores| scores["fraud"])).collect())
}

const PAYMENTS: [Payment; 3] = [
    Payment { amount: Some(900.0), channel: "web" },
    Payment { amount: Some(20.0), channel: "shop" },
    Payment { amount: None, channel: "post" },
];

fn main() -> Result<(), Error> {
    for (label, risk) in judge(&Pipeline::default(), &PAYMENTS)? {
        println!("{label}: {risk:.3}");
    }
    Ok(())
}

#[test]
fn it_agrees_with_scikit_learn() {
    let expected = [("fraud", 0.880_174_4), ("honest", 0.026_587_53), ("honest", 0.040_089_59)];
    let found = judge(&Pipeline::default(), &PAYMENTS).unwrap();
    assert_eq!(found.len(), expected.len());
    for ((label, risk), (wanted, wanted_risk)) in found.into_iter().zip(expected) {
        assert!(label == wanted && (risk - wanted_risk).abs() < 1e-6, "{label}: {risk}");
    }
}
