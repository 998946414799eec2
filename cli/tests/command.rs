//! The command, as a script meets it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

const CASE: &str = "cases/layers/formula_broadcasts";

fn tests() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests")
}

/// The exit code, and all that it prints.
fn run(arguments: &[&str]) -> (i32, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_onnx-model"));
    let output = command.current_dir(tests()).args(arguments).output().unwrap();
    (
        output.status.code().unwrap(),
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
    )
}

fn report(arguments: &[&str], code: i32) -> Value {
    let (found, text) = run(&[arguments, &["--json"]].concat());
    assert_eq!(found, code, "{text}");
    serde_json::from_str(&text).unwrap()
}

/// A folder with copies of files.
fn scratch(name: &str, files: &[(&str, &str)]) -> String {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("command").join(name);
    let _ = fs::remove_dir_all(&folder);
    for (from, to) in files {
        fs::create_dir_all(folder.join(to).parent().unwrap()).unwrap();
        fs::copy(tests().join(from), folder.join(to)).unwrap();
    }
    folder.to_str().unwrap().to_owned()
}

/// A copy of [`CASE`] in whose model the Max has become a Min.
fn case_with_a_fault(name: &str) -> String {
    let files = ["model.onnx", "test_data_set_0/input_0.pb", "test_data_set_0/output_0.pb"];
    let sources = files.map(|file| format!("{CASE}/{file}"));
    let folder = scratch(name, &[0, 1, 2].map(|at| (&*sources[at], files[at])));
    let mut model = fs::read(format!("{folder}/model.onnx")).unwrap();
    let at = model.windows(3).position(|name| name == b"Max").unwrap();
    model[at..at + 3].copy_from_slice(b"Min");
    fs::write(format!("{folder}/model.onnx"), model).unwrap();
    folder
}

#[test]
fn inspect_describes_a_model() {
    let found = report(&["inspect", "models/linear.onnx"], 0);
    assert_eq!(found["inputs"], json!([{ "name": "features", "type": "f32[batch, 2]" }]));
    assert_eq!(found["operators"]["MatMul"], 1);
    assert_eq!(found["fusions"][0]["operators"], "MatMul + Add + Relu");
    assert_eq!(
        found["paste"]["forward"],
        "pub fn forward(&self, features: Tensor<2>) -> Tensor<2>"
    );
}

#[test]
fn inspect_says_whether_sizes_can_be_fixed() {
    let fixed = |arguments: &[&str]| report(&[&["inspect"], arguments].concat(), 0)["fixed"].take();
    assert!(
        fixed(&["models/linear.onnx"])["problem"]
            .as_str()
            .unwrap()
            .contains(r#"dims("batch" = 1)"#)
    );
    let needs = json!({ "weight_bytes": 36, "scratch_bytes": 0, "steps": 1 });
    assert_eq!(fixed(&["models/linear.onnx", "--dim=batch=2"]), needs);
    assert_eq!(fixed(&["models/branches.onnx", "--values=flag=true"])["weight_bytes"], 8);
}

#[test]
fn values_make_an_input_a_constant() {
    let found =
        report(&["bench", "models/branches.onnx", "--runs=1", "--values=flag=true"], 0).to_string();
    assert!(found.contains("Add") && !found.contains("choose"), "{found}");
}

#[test]
fn inspect_suggests_a_state_for_a_cache() {
    let attribute = r#"#[onnx_model("models/cache.onnx", state("past.*" = "present.*"))]"#;
    assert_eq!(report(&["inspect", "models/cache.onnx"], 0)["paste"]["attribute"], attribute);
}

#[test]
fn inspect_lists_what_is_unsupported_and_still_describes_the_model() {
    let found = report(&["inspect", "models/custom.onnx"], 1);
    assert_eq!(found["unsupported_operators"], json!(["com.example::Twice"]));
    assert_eq!(found["inputs"][0]["name"], "x");
    assert!(found["paste"]["attribute"].as_str().unwrap().contains(r#"ops("com.example::Twice""#));
    assert_eq!(report(&["inspect", "models/weights/tuned.bpk"], 1)["imports"], false);
}

#[test]
fn inspect_needs_no_external_data() {
    let folder = scratch("alone", &[("models/external.onnx", "model.onnx")]);
    let found = report(&["inspect", &format!("{folder}/model.onnx")], 0);
    assert!(found["external_data"]["external.data"].as_u64().unwrap() > 0);
}

#[test]
fn a_models_text_cannot_steer_the_terminal() {
    let folder = scratch("text", &[("models/linear.onnx", "model.onnx")]);
    let file = format!("{folder}/model.onnx");
    let mut model = fs::read(&file).unwrap();
    for (old, new) in
        [("features", "\x1b[2J\u{202e}\n"), ("relu", "\u{9b}\r\x07"), ("batch", "\x1b]0;a")]
    {
        while let Some(at) = model.windows(old.len()).position(|it| it == old.as_bytes()) {
            model[at..at + old.len()].copy_from_slice(new.as_bytes());
        }
    }
    fs::write(&file, model).unwrap();
    for verb in [&["inspect"][..], &["bench", "--runs=1"], &["bench", "--dim=no=1"], &["diff"]] {
        for form in [&[&*file][..], &[&file, "--json"]] {
            let (_, text) = run(&[verb, form].concat());
            assert!(
                !text.contains(|c: char| c.is_control() && c != '\n' || c == '\u{202e}'),
                "{text:?}"
            );
        }
    }
    assert_eq!(report(&["inspect", &file], 0)["inputs"][0]["name"], "\x1b[2J\u{202e}\n");
}

#[test]
fn check_passes_recorded_cases_and_reports_a_difference() {
    assert!(
        report(&["check", "cases/control", "cases/fusions"], 0)["passed"].as_u64().unwrap() > 40
    );
    let folder = case_with_a_fault("check");
    let (code, text) = run(&["check", CASE, &folder]);
    assert!(code == 1 && text.contains("test_data_set_0: output \"y\": "), "{text}");
    assert!(text.ends_with("1 passed, 1 failed\n"), "{text}");
    assert_eq!(run(&["check", &folder, "--atol=100"]).0, 0);
}

#[test]
fn bench_times_each_node() {
    let found = report(&["bench", "models/linear.onnx", "--dim", "batch=7", "--runs", "2"], 0);
    assert_eq!(
        (&found["inputs"], &found["runs"]),
        (&json!([["features", "f32[7, 2]"]]), &json!(2))
    );
    assert!(found["median_ms"].as_f64().unwrap() > 0.0);
    let (model, inputs) = (format!("{CASE}/model.onnx"), format!("{CASE}/test_data_set_0"));
    let found = report(&["bench", &model, "--inputs", &inputs, "--runs=1", "--no-optimize"], 0);
    assert_eq!(found["nodes"].as_array().unwrap().len(), 10);
    let mut operators = found["operators"].as_array().unwrap().iter();
    assert_eq!(operators.find(|it| it["name"] == "Mul").unwrap()["calls"], 2.0);
}

#[test]
fn diff_finds_no_departure_of_the_optimised_graph() {
    for case in [CASE, "cases/passes/attention_fused", "cases/control/batch_norm_folded"] {
        let found = report(&["diff", &format!("{case}/model.onnx")], 0);
        assert!(found["values_compared"].as_u64().unwrap() > 0);
    }
}

#[test]
#[ignore = "needs Python with onnx and onnxruntime, as CI has it"]
fn diff_names_the_node_with_a_planted_fault() {
    let folder = case_with_a_fault("diff");
    let [script, recorded, faulty] =
        ["record.py", "recorded", "model.onnx"].map(|it| format!("{folder}/{it}"));
    let original = format!("{CASE}/model.onnx");
    fs::write(&script, run(&["record-script"]).1).unwrap();
    let python =
        Command::new("python").current_dir(tests()).args([&script, &original, &recorded]).status();
    assert!(python.unwrap().success());

    assert_eq!(report(&["diff", &original, "--reference", &recorded], 0)["departures"], json!([]));
    let found = report(&["diff", &faulty, "--reference", &recorded], 1);
    assert_eq!(found["departures"].as_array().unwrap().len(), 1);
    assert_eq!(found["departures"][0]["node"], "d (Min)");
}

#[test]
#[ignore = "needs Python with onnx and onnxruntime, as CI has it"]
fn a_reference_holds_narrow_floats_as_such() {
    let folder = scratch("narrow", &[("models/narrow_floats.onnx", "model.onnx")]);
    let [script, recorded, model] =
        ["record.py", "recorded", "model.onnx"].map(|it| format!("{folder}/{it}"));
    fs::write(&script, run(&["record-script"]).1).unwrap();
    assert!(Command::new("python").args([&script, &model, &recorded]).status().unwrap().success());
    assert_eq!(report(&["diff", &model, "--reference", &recorded], 0)["values_compared"], 4);
}

#[test]
fn a_failed_split_leaves_nothing() {
    let folder = scratch("failed", &[("models/linear.onnx", "model.onnx")]);
    // Both files can be staged, but no file can take the name of a folder.
    let (code, text) =
        run(&["split", &format!("{folder}/model.onnx"), &format!("{folder}/graph.onnx/")]);
    assert_eq!(code, 2, "{text}");
    assert_eq!(fs::read_dir(folder).unwrap().count(), 1);
}

#[test]
fn what_cannot_be_done_exits_with_two() {
    for (arguments, cause) in [
        (&["inspect", "none.onnx"][..], "cannot open"),
        (&["check", "generators"], "there is no model.onnx"),
        (&["bench", "models/custom.onnx"], "unsupported operators"),
        (&["bench", "models/linear.onnx", "--dim=bacth=2"], "no input has an open axis"),
        (
            &["bench", "models/open_width.onnx", "--dim=batch=2"],
            r#"open axes ["width"] got the size 1"#,
        ),
        (&["diff", "models/linear.onnx", "--reference=models"], "input_0.pb"),
        (&["bench"], "Usage"),
    ] {
        let (code, text) = run(arguments);
        assert!(code == 2 && text.contains(cause), "{arguments:?}: {text}");
    }
}

#[test]
fn a_split_model_gives_the_same_results_and_its_graph_imports_alone() {
    let case = "cases/passes/deferred_weights";
    let files = ["input_0", "input_1", "output_0", "output_1", "output_2", "output_3"]
        .map(|name| format!("test_data_set_0/{name}.pb"));
    let sources = files.each_ref().map(|file| format!("{case}/{file}"));
    let folder = scratch("split", &[0, 1, 2, 3, 4, 5].map(|at| (&*sources[at], &*files[at])));
    let (model, graph) = (format!("{case}/model.onnx"), format!("{folder}/model.onnx"));
    assert_eq!(report(&["split", &model, &graph], 0)["weight_bytes"], 10 * 8 * 4);
    report(&["check", &folder], 0);

    let (code, text) = run(&["split", &model, &graph]);
    assert!(code == 2 && text.contains("is there already"), "{text}");

    fs::remove_file(format!("{graph}.data")).unwrap();
    let options = onnx_model_ir::Options { has_external_weights: true, ..Default::default() };
    // SAFETY: nothing writes the file meanwhile.
    unsafe { onnx_model_ir::import(Path::new(&graph), &options) }.unwrap();
}

/// A folder with `models/wide.onnx`, and inputs for it in `inputs`.
fn wide_case(name: &str) -> [String; 3] {
    let folder = scratch(name, &[("models/wide.onnx", "model.onnx")]);
    let [model, inputs] = ["model.onnx", "inputs"].map(|it| format!("{folder}/{it}"));
    // Its output fits its input.
    report(&["run", &model, "--dim=batch=40", "--outputs", &inputs], 0);
    fs::rename(format!("{inputs}/output_0.pb"), format!("{inputs}/input_0.pb")).unwrap();
    [folder, model, inputs]
}

#[test]
fn run_writes_what_check_reads_and_replaces_nothing() {
    let [folder, model, inputs] = wide_case("run");
    let set = format!("{folder}/test_data_set_0");
    let arguments = ["run", &model, "--inputs", &inputs, "--outputs", &set];
    assert_eq!(report(&arguments, 0)["outputs"][0]["value"], "f32[40, 128]");
    fs::copy(format!("{inputs}/input_0.pb"), format!("{set}/input_0.pb")).unwrap();
    report(&["check", &folder, "--rtol=0", "--atol=0"], 0);
    report(&["check", &folder, "--precision=int8"], 0);
    let (code, text) = run(&arguments);
    assert!(code == 2 && text.contains("is there already"), "{text}");
}

#[test]
#[cfg(target_arch = "x86_64")]
fn bench_gives_the_error_and_each_kind_of_layer_rounds() {
    for (model, sizes, kernel) in [
        ("wide", &[][..], "rounded_weights"),
        ("wide_lstm", &["--dim=steps=3"], "rounded_weights"),
        ("wide_lstm", &["--dim=steps=3"], "rounded_recurrence"),
        ("wide_conv", &[], "rounded_weights"),
    ] {
        let model = format!("models/{model}.onnx");
        let bench = |precision| {
            report(&[&["bench", &model, "--runs=1", "--precision", precision], sizes].concat(), 0)
        };
        let found = bench("high");
        assert!(found["nodes"].to_string().contains(kernel), "{model}: {found}");
        let error = found["errors"]["y"].as_f64().unwrap();
        assert!(error > 0.0 && error < 0.01, "{model}: {error}");
        assert!(!bench("highest")["nodes"].to_string().contains("rounded"));
    }
}

#[test]
fn diff_names_the_nodes_that_add_error() {
    let found = report(&["diff", "models/wide.onnx", "--dim=batch=9", "--precision=int4"], 0);
    let nodes = found["nodes"].as_array().unwrap();
    let errors = Vec::from_iter(nodes.iter().map(|node| node["error"].as_f64().unwrap()));
    assert!(errors.len() == 2 && errors[0] >= errors[1], "{found}");
    assert!(errors[0] < found["outputs"][0]["error"].as_f64().unwrap());
}

#[test]
fn quantize_writes_smaller_files_within_their_errors() {
    let [folder, model, inputs] = wide_case("quantize");
    for (width, most_size, errors) in
        [("int4", 0.2, 0.03..0.2), ("int8", 0.28, 1e-3..0.02), ("f16", 0.51, 1e-5..1e-3)]
    {
        let out = format!("{folder}/{width}.onnx");
        let found = report(&["quantize", &model, &out, "--to", width, "--inputs", &inputs], 0);
        let [before, after] = [&model, &out].map(|file| fs::metadata(file).unwrap().len() as f64);
        assert!(after < most_size * before && found["bytes_after"] == after, "{found}");
        assert!(errors.contains(&found["error"].as_f64().unwrap()), "{found}");
    }
    let before = fs::read(&model).unwrap();
    assert_eq!(run(&["quantize", &model, &model]).0, 2);
    assert_eq!(fs::read(&model).unwrap(), before);
}

#[test]
fn quantize_keeps_weights_wider_until_the_budget_holds() {
    let [folder, model, inputs] = wide_case("budget");
    let out = format!("{folder}/small.onnx");
    let found = report(&["quantize", &model, &out, "--inputs", &inputs, "--max-error=0.008"], 0);
    assert!(found["error"].as_f64().unwrap() <= 0.008, "{found}");
    assert_eq!(found["widths"], json!({ "int8": 1, "f16": 1 }));
}

#[test]
#[ignore = "needs Python with onnx and onnxruntime, as CI has it"]
fn onnx_runtime_gives_our_results_for_quantized_files() {
    let [folder, model, _] = wide_case("reference");
    let script = format!("{folder}/record.py");
    fs::write(&script, run(&["record-script"]).1).unwrap();
    for width in ["int4", "int8", "f16"] {
        let [out, recorded] = ["onnx", "recorded"].map(|end| format!("{folder}/{width}.{end}"));
        report(&["quantize", &model, &out, "--to", width], 0);
        assert!(
            Command::new("python").args([&script, &out, &recorded]).status().unwrap().success()
        );
        report(&["diff", &out, "--reference", &recorded], 0);
    }
}
