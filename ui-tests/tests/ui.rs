//! The macro's errors, word for word, and its expansion. `TRYBUILD=overwrite` and
//! `INSTA_UPDATE=always` renew them.

use onnx_model::onnx_model;

#[onnx_model("$MODELS/linear.onnx")]
struct Fused;

#[onnx_model("$MODELS/linear.onnx", optimize = false)]
struct Unfused;

#[onnx_model("$MODELS/branches.onnx")]
struct Branches;

#[onnx_model("$MODELS/boundary.onnx")]
struct Boundary;

#[test]
fn compile_errors() {
    trybuild::TestCases::new().compile_fail("fail/*.rs");
}

#[test]
fn expansions() {
    for file in [
        "Fused.linear.rs",
        "Fused.linear.txt",
        "Unfused.linear.txt",
        "Branches.branches.rs",
        "Boundary.boundary.rs",
    ] {
        let dump = std::fs::read_to_string(format!("{}/{file}", env!("ONNX_MODEL_DUMP"))).unwrap();
        // The path's length decides where its line breaks, so all of the line goes.
        let (start, end) = (dump.find("files: "), dump.find("tensors: "));
        let portable = start.zip(end).map_or(dump.clone(), |(start, end)| {
            format!("{}files: …, {}", &dump[..start], &dump[end..])
        });
        insta::assert_snapshot!(file, portable);
    }
}
