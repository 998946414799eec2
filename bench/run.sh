#!/usr/bin/env bash
# Builds the zoo, checks our outputs and times us beside ONNX Runtime. `bench/run.sh --help` lists the options.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/python-env.sh -r bench/requirements.txt
exec python bench/run.py --zoo "$ONNX_MODEL_CACHE/zoo" "$@"
