#!/usr/bin/env bash
# Runs random graphs through the macro, with and without `optimize`: run.sh FIRST_SEED COUNT
# The cases stay in target/differential, for a look at a failure.
set -euo pipefail
cd "$(dirname "$0")/../.."
source scripts/python-env.sh --constraint bench/requirements.txt numpy onnx onnxruntime
export ONNX_MODEL_CASES="$PWD/target/differential" ONNX_MODEL_ONLY=cases/
rm -rf "$ONNX_MODEL_CASES"
python tests/differential/generate.py "$ONNX_MODEL_CASES" "$1" "$2"
cargo test --workspace --test recorded -- --quiet
