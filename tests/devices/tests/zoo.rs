//! The models in the folder `ONNX_MODEL_ZOO` against ONNX Runtime's outputs.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use burn::tensor::Device;
use onnx_model::__private::{Attempt, NodeInfo, moved_to};
use onnx_model::{DynamicModel, Element, Value};
use onnx_model_harness::{Case, Load, Recorded, Tolerance};

use crate::DEVICE;

type Observer = Box<dyn Fn(&NodeInfo, &[Attempt], &mut [Value]) + Send + Sync>;

#[test]
fn every_model_matches_onnx_runtime() {
    assert_ne!(onnx_model_bench::models().count(), 0, "set ONNX_MODEL_ZOO");
    let mut failures = Vec::new();
    for (name, case, load) in onnx_model_bench::models() {
        let file = std::fs::read(format!("{}/model.onnx", case.folder)).unwrap();
        let quantizes_as_it_runs = file.windows(15).any(|it| it == b"DynamicQuantize");
        let checked = if quantizes_as_it_runs {
            node_by_node(&case, load)
        } else {
            case.check(load, &DEVICE)
        };
        match checked {
            Ok(()) => println!("{name} matches on {:?}", *DEVICE),
            Err(error) => failures.push(format!("{name}: {error}")),
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

/// In a model that quantises its activations as it runs, one rounding that falls the other way
/// spreads. So the CPU is held against ONNX Runtime, and each node on the device, fed the CPU's
/// values, against the CPU.
fn node_by_node(case: &Case, load: Load) -> Result<(), String> {
    let cpu = Device::flex();
    case.check(load, &cpu)?;
    let run = |set, device: &Device, observer: Observer| {
        let net = DynamicModel::from_file(format!("{}/model.onnx", case.folder), device).unwrap();
        let inputs =
            net.inputs().iter().map(|port| port.name()).zip(case.input_values(set, device));
        net.observed(observer).run(inputs).map_err(|error| error.to_string())
    };
    for set in case.data_sets() {
        let (baseline, departures) =
            (Arc::new(Mutex::new(HashMap::new())), Arc::new(Mutex::new(vec![])));
        let recorded = baseline.clone();
        run(
            set,
            &cpu,
            Box::new(move |node, _, results| {
                recorded
                    .lock()
                    .unwrap()
                    .extend(numbered(node, results).map(|(number, it)| (number, it.clone())));
            }),
        )?;
        let (remaining, found) = (baseline.clone(), departures.clone());
        run(
            set,
            &DEVICE,
            Box::new(move |node, _, results| {
                for (number, result) in numbered(node, results) {
                    let expected = remaining.lock().unwrap().remove(&number).unwrap();
                    let tolerance = if expected.element() == Element::U8 {
                        Tolerance::RoundedCodes
                    } else {
                        Tolerance::Operator
                    };
                    let difference =
                        tolerance.compare(&Recorded::of(result), &Recorded::of(&expected)).err();
                    found
                        .lock()
                        .unwrap()
                        .extend(difference.map(|it| format!("{}: {it}", node.label)));
                    *result = moved_to(&expected, &DEVICE).unwrap();
                }
            }),
        )?;
        assert!(baseline.lock().unwrap().is_empty(), "the device has left nodes out");
        departures.lock().unwrap().first().cloned().map_or(Ok(()), Err)?;
    }
    Ok(())
}

fn numbered<'a>(
    node: &'a NodeInfo,
    results: &'a mut [Value],
) -> impl Iterator<Item = (usize, &'a mut Value)> {
    node.outputs
        .iter()
        .zip(results)
        .filter_map(|(output, result)| Some((output.as_ref()?.0, result)))
}
