#!/usr/bin/env bash
# The long forms of the searches that CI runs briefly: scripts/fuzz.sh [files] [graphs] [inputs]
#
#   files   loads and runs a million mutants of our test models, or those of the seeds ONNX_MODEL_FUZZ=FIRST..END
#   graphs  runs 200,000 random graphs against ONNX Runtime
#   inputs  runs the recorded cases without their declared shapes, so that misshapen inputs reach the operators
set -euo pipefail
cd "$(dirname "$0")/.."

optimized=(--package onnx-model-tests --no-default-features --profile fuzz)

files() {
    ONNX_MODEL_FUZZ="${ONNX_MODEL_FUZZ:-0..1000000}" cargo test "${optimized[@]}" --test mutants -- --nocapture
}

graphs() {
    # No recorded case has this name, so none is compiled.
    ONNX_MODEL_ONLY=random_graphs tests/differential/run.sh 0 200000 "${optimized[@]}"
}

inputs() (
    source scripts/python-env.sh --constraint bench/requirements.txt onnx
    relaxed="$ONNX_MODEL_CACHE/relaxed"
    rm -rf "$relaxed"
    python tests/generators/relaxed.py tests/cases "$relaxed/cases"
    python tests/generators/relaxed.py "${ONNX_NODE_TESTS:-../shared/onnx-node-tests}" "$relaxed/onnx"
    ONNX_MODEL_CASES="$relaxed/cases" ONNX_NODE_TESTS="$relaxed/onnx" cargo test --workspace --test recorded
)

[ $# -gt 0 ] || set -- files graphs inputs
for search in "$@"; do
    case "$search" in
        files | graphs | inputs) "$search" ;;
        *) echo "there is no search named $search" >&2 && exit 2 ;;
    esac
    echo "$search: passed"
done
