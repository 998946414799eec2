//! Whole suites, through the plan's interpreter.

use std::collections::BTreeMap;
use std::panic::catch_unwind;
use std::path::Path;

use onnx_model_file::case;
use onnx_model_plan::Scalar;

use crate::cases::{Planned, Recorded, folders_with, plan, suites};

/// The inputs, and then room for the outputs.
pub fn arguments(Planned { plan, inputs, .. }: &Planned) -> Vec<Vec<u8>> {
    let outputs = plan
        .outputs
        .iter()
        .map(|it| vec![1; it.shape.iter().product::<usize>() * it.element.bits() / 8]);
    inputs.iter().map(|input| input.bytes.clone()).chain(outputs).collect()
}

pub fn interpret(planned: &Planned) -> Vec<Recorded> {
    let mut arguments = arguments(planned);
    planned.plan.interpret(&mut arguments, &mut []);
    let outputs = planned.plan.outputs.iter().zip(arguments.split_off(planned.inputs.len()));
    outputs
        .map(|(array, bytes)| Recorded {
            element: array.element,
            shape: array.shape.clone(),
            bytes,
        })
        .collect()
}

/// The tolerance for a few nodes, as the other suites have it.
fn agree(found: Scalar, expected: Scalar) -> bool {
    let (Scalar::Float(a), Scalar::Float(b)) = (found, expected) else { return found == expected };
    a == b || a.is_nan() && b.is_nan() || b.is_finite() && (a - b).abs() <= 1e-5 + 1e-3 * b.abs()
}

fn compare(data_set: &Path, planned: &Planned) -> Result<(), String> {
    for (position, (found, array)) in
        interpret(planned).iter().zip(&planned.plan.outputs).enumerate()
    {
        // Strings and maps come as numbers, which the tests of the interface check.
        if array.port.element() != Some(array.element)
            && array.port.kind != onnx_model_ir::Type::Undeclared
        {
            continue;
        }
        let expected = Recorded::read(&case::file(data_set, "output", position))
            .ok_or("an output is no tensor")?;
        if (found.element, &found.shape) != (expected.element, &expected.shape) {
            return Err(format!(
                "output {position}: expected {}{:?}, found {}{:?}",
                expected.element, expected.shape, found.element, found.shape
            ));
        }
        if let Some((at, (a, b))) =
            found.numbers().zip(expected.numbers()).enumerate().find(|(_, (a, b))| !agree(*a, *b))
        {
            return Err(format!("output {position} at {at}: expected {b:?}, found {a:?}"));
        }
    }
    Ok(())
}

/// Gives the number of cases that are taken with all their data sets.
fn check(suite: &Path) -> usize {
    let differing = include_str!("../../../expected-failures.txt");
    let folders = folders_with("model.onnx", suite);
    let mut faults = Vec::new();
    let mut refusals = BTreeMap::<String, usize>::new();
    for folder in &folders {
        let name = folder.file_name().unwrap().to_str().unwrap();
        let mut refusal = differing
            .lines()
            .any(|line| line.split([':', ' ']).next() == Some(name))
            .then(|| "its recording is wrong".to_owned());
        for data_set in folders_with("output_0.pb", folder)
            .iter()
            .filter(|_| refusal.is_none())
            .collect::<Vec<_>>()
        {
            match catch_unwind(|| plan(data_set).map(|planned| compare(data_set, &planned))) {
                Ok(Ok(Ok(()))) => {}
                Ok(Ok(Err(difference))) => {
                    faults.push(format!("{}: {difference}", data_set.display()))
                }
                Ok(Err(cause)) => refusal = Some(cause),
                Err(_) => faults.push(format!("{}: it panics", data_set.display())),
            }
        }
        if let Some(cause) = refusal {
            *refusals.entry(cause.split('"').step_by(2).collect()).or_default() += 1;
        }
    }
    refusals.iter().for_each(|(cause, count)| println!("{count:4} {cause}"));
    let taken = folders.len() - refusals.values().sum::<usize>();
    println!("It takes {taken} of the {} cases in {}.", folders.len(), suite.display());
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    taken
}

#[test]
fn our_cases() {
    assert!(check(&suites()[0]) >= 340);
}

#[test]
fn onnx_tests() {
    suites().iter().skip(1).for_each(|suite| assert!(check(suite) >= 980));
}

#[test]
#[ignore = "run tests/differential/run.sh"]
fn random_graphs() {
    assert!(check(Path::new(&std::env::var("ONNX_MODEL_GRAPHS").unwrap())) > 0);
}
