#!/usr/bin/env bash
# Exports the models and builds the examples. Then runs the one that the arguments name, or checks all against Python.
set -euo pipefail
root="$(cd "$(dirname "$0")/../.." && pwd)"
source "$root/scripts/python-env.sh" -r "$root/examples/pretrained/requirements.txt"
export ONNX_MODEL_EXAMPLES="$ONNX_MODEL_CACHE/examples"
PYTHONPATH="$root/bench" python "$root/examples/pretrained/export.py" "$ONNX_MODEL_EXAMPLES" >&2

run=(cargo run --release --manifest-path "$root/examples/pretrained/Cargo.toml" --features exported --bin)
if (($#)); then
    exec "${run[@]}" "$1" -- "${@:2}"
fi
exec python "$root/examples/pretrained/check.py" "$ONNX_MODEL_EXAMPLES" "${run[@]}"
