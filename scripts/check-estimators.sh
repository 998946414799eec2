#!/usr/bin/env bash
# Runs what the converters of scikit-learn, XGBoost, LightGBM and CatBoost write, against ONNX Runtime.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/python-env.sh --constraint bench/requirements.txt -r bench/tabular-requirements.txt
scratch="$(mktemp -d)"
trap 'rm -rf "$scratch"' EXIT

python tests/generators/estimators.py "$scratch" "$@"
cargo run --release --package onnx-model-cli -- check "$scratch"/*
