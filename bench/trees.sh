#!/usr/bin/env bash
# Times tree ensembles beside ONNX Runtime, their own libraries and lleaves. `bench/trees.sh --help` lists the options.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/python-env.sh --constraint bench/requirements.txt -r bench/tabular-requirements.txt
cd bench
exec python -m trees.measure --cache "$ONNX_MODEL_CACHE" "$@"
