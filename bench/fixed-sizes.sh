#!/usr/bin/env bash
# Measures onnx-model-fixed. `bench/fixed-sizes.sh --help` lists the sections, and what each needs.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/python-env.sh -r bench/requirements.txt -r bench/fixed_sizes/requirements.txt
cd bench
exec python -m fixed_sizes.measure --cache "$ONNX_MODEL_CACHE" "$@"
