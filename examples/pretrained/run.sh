#!/usr/bin/env bash
# Fetches the models of the example that the arguments name, builds it and runs it. With `--check`, or with no
# argument, it compares examples with their originals in Python.
set -euo pipefail
here="$(cd "$(dirname "$0")" && pwd)"
source "$here/../../scripts/python-env.sh" --constraint "$here/../../bench/requirements.txt" huggingface_hub
export ONNX_MODEL_EXAMPLES="$ONNX_MODEL_CACHE/examples"

# FOLDER REPOSITORY FILE…
download() {
    for file in "${@:3}"; do
        [ -f "$ONNX_MODEL_EXAMPLES/$1/$file" ] ||
            python -c 'import sys, huggingface_hub as hub; hub.hf_hub_download(*sys.argv[2:], local_dir=sys.argv[1])' \
                "$ONNX_MODEL_EXAMPLES/$1" "$2" "$file"
    done
}

install_pytorch() {
    python -m pip install -r "$here/requirements.txt" | sed '/^Requirement already satisfied/d'
}

export_models() {
    for model in "$@"; do
        if [ ! -d "$ONNX_MODEL_EXAMPLES/$model" ]; then
            install_pytorch
            PYTHONPATH="$here/../../bench" python "$here/export.py" "$ONNX_MODEL_EXAMPLES" "$model"
        fi
    done
}

fetch() {
    case "$1" in
    classify) export_models resnet50 ;;
    detect) export_models detr ;;
    generate) export_models smollm2_int4 smollm2_f32 ;;
    rank) export_models minilm ;;
    speak) download kokoro onnx-community/Kokoro-82M-v1.0-ONNX onnx/model.onnx tokenizer.json voices/af_heart.bin ;;
    transcribe) download whisper Xenova/whisper-tiny onnx/{encoder_model,decoder_model_merged}.onnx tokenizer.json ;;
    *) echo "no example $1; there are ${examples[*]}" && exit 2 ;;
    esac
} >&2

examples=(classify detect generate rank speak transcribe)
run=(cargo run --release --manifest-path "$here/Cargo.toml" --features exported --bin)
if [ "${1:---check}" != --check ]; then
    fetch "$1"
    exec "${run[@]}" "$1" -- "${@:2}"
fi
install_pytorch
(($# < 2)) || examples=("${@:2}")
for example in "${examples[@]}"; do
    fetch "$example"
    [ "$example" != transcribe ] || [ -n "${RECORDING:-}" ] || fetch speak
    python "$here/check.py" "$ONNX_MODEL_EXAMPLES" "$example" "${run[@]}"
done
