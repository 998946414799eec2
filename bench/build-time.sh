#!/usr/bin/env bash
# Measures what a model costs its user's build. `bench/build-time.sh --help` lists the options.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/python-env.sh -r bench/requirements.txt
cd bench
exec python -m build_time.measure --cache "$ONNX_MODEL_CACHE" "$@"
