#!/usr/bin/env bash
# Fetches Silero VAD, and prints when there is speech in a WAV file of 16 kHz: run.sh FILE
set -euo pipefail
here="$(cd "$(dirname "$0")" && pwd)"
source "$here/../../scripts/python-env.sh" --constraint "$here/../../bench/requirements.txt" --no-deps silero-vad
SILERO_VAD="$(python -c 'from importlib.metadata import distribution as d; print(d("silero-vad").locate_file("silero_vad"))')"
export SILERO_VAD
exec cargo run --release --manifest-path "$here/Cargo.toml" -- "$@"
