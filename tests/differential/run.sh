#!/usr/bin/env bash
# Runs random graphs in the interpreter, with and without `optimize`: run.sh FIRST_SEED COUNT [CARGO_ARGUMENT…]
# Those that fail stay in target/differential.
set -euo pipefail
cd "$(dirname "$0")/../.."
source scripts/python-env.sh --constraint bench/requirements.txt numpy onnx onnxruntime
rm -rf target/differential
cargo_arguments=("${@:3}")
status=0
for ((first = $1, end = $1 + $2, batch = 5000; first < end; first += batch)); do
    export ONNX_MODEL_GRAPHS="$PWD/target/differential/$first"
    python tests/differential/generate.py "$ONNX_MODEL_GRAPHS" "$first" $((end - first < batch ? end - first : batch))
    python tests/generators/encoders.py "$ONNX_MODEL_GRAPHS" "$first" $(((end - first < batch ? end - first : batch) / 5))
    # Cargo runs those of onnx-model-fixed first, as it must: the others remove each graph that passes.
    cargo test --quiet "${cargo_arguments[@]:---workspace}" --test recorded -- --ignored random_graphs || status=1
done
exit $status
