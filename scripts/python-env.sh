# Sourced with pip's arguments: enters the project's Python environment, and installs them there.
# The environment and the zoo are large, so they live outside the checkout.
ONNX_MODEL_CACHE="${ONNX_MODEL_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/onnx-model}"
[ -d "$ONNX_MODEL_CACHE/venv" ] || python3 -m venv "$ONNX_MODEL_CACHE/venv"
source "$ONNX_MODEL_CACHE/venv/bin/activate"
python -m pip install --quiet "$@"
