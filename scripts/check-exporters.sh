#!/usr/bin/env bash
# Runs what ONNX Runtime's own tools write, against ONNX Runtime: small language models from its model builder, and the
# zoo after its optimiser and its quantisers. The files take 4 GB, and go at the end.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/python-env.sh -r bench/requirements.txt
scratch="$(mktemp -d)"
trap 'rm -rf "$scratch"' EXIT

python tests/generators/decoders.py "$scratch/decoders"
ONNX_MODEL_DECODERS="$scratch/decoders" cargo test --workspace --test recorded -- --ignored decoders

python bench/zoo.py "$ONNX_MODEL_CACHE/zoo"
python tests/generators/reprocessed.py "$ONNX_MODEL_CACHE/zoo" "$scratch/zoo"
cargo run --release --package onnx-model-cli -- check "$scratch/zoo"
