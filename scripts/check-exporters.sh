#!/usr/bin/env bash
# Runs what ONNX Runtime's own tools write, against ONNX Runtime: small language models from its model builder, and the
# zoo after its optimiser and its quantisers. The files take 2 GB, and go at the end.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/python-env.sh -r bench/requirements.txt
scratch="$(mktemp -d)"
trap 'rm -rf "$scratch"' EXIT

python tests/generators/decoders.py "$scratch/decoders"
ONNX_MODEL_DECODERS="$scratch/decoders" cargo test --workspace --test recorded -- --ignored decoders

python bench/zoo.py "$ONNX_MODEL_CACHE/zoo"
python tests/generators/reprocessed.py "$ONNX_MODEL_CACHE/zoo" "$scratch/zoo"
cargo build --release --package onnx-model-cli
command="${CARGO_TARGET_DIR:-target}/release/onnx-model"
for case in "$scratch"/zoo/*; do
    "$command" check "$case" && continue
    # Quantised activations spread a single rounding, so such a model is judged node by node.
    [[ "$case" == *_dynamic || "$case" == *_static ]]
    for data in "$case"/test_data_set_*; do
        rm -rf "$scratch/nodes"
        python cli/record.py "$case/model.onnx" "$scratch/nodes" --inputs "$data"
        "$command" diff "$case/model.onnx" --reference "$scratch/nodes"
    done
done
