#!/usr/bin/env bash
# The long forms of two searches that CI runs briefly: scripts/fuzz.sh [files] [inputs]
#
#   files   loads and runs a million mutants of our test models, or those of the seeds ONNX_MODEL_FUZZ=FIRST..END
#   inputs  runs the recorded cases without their declared shapes, so that misshapen inputs reach the operators
set -euo pipefail
cd "$(dirname "$0")/.."

files() {
    ONNX_MODEL_FUZZ="${ONNX_MODEL_FUZZ:-0..1000000}" \
        cargo test --package onnx-model-tests --no-default-features --profile fuzz --test mutants -- --nocapture
}

inputs() (
    source scripts/python-env.sh --constraint bench/requirements.txt onnx
    relaxed="$ONNX_MODEL_CACHE/relaxed"
    rm -rf "$relaxed"
    python tests/generators/relaxed.py tests/cases "$relaxed/cases"
    python tests/generators/relaxed.py "${ONNX_NODE_TESTS:-../shared/onnx-node-tests}" "$relaxed/onnx"
    ONNX_MODEL_CASES="$relaxed/cases" ONNX_NODE_TESTS="$relaxed/onnx" cargo test --workspace --test recorded
)

[ $# -gt 0 ] || set -- files inputs
for search in "$@"; do
    case "$search" in
        files | inputs) "$search" ;;
        *) echo "there is no search named $search" >&2 && exit 2 ;;
    esac
    echo "$search: passed"
done
