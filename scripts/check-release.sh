#!/usr/bin/env bash
# Checks the last commit before it is published: scripts/check-release.sh LAST_RELEASE
#
# LAST_RELEASE is a git revision. It needs cargo-deny.
set -euo pipefail
root="$(cd "$(dirname "$0")/.." && pwd)"
release="${1:?name the revision of the last release}"
work="$(mktemp -d)"
trap 'rm -rf "$work"' EXIT
export CARGO_TARGET_DIR="${CARGO_TARGET_DIR:-$root/target}"
git clone --quiet "$root" "$work"
release="$(git -C "$root" rev-parse "$release")"
cd "$work"

cargo deny --manifest-path runtime-support/Cargo.toml check licenses sources

# That release's program and its saved weights, against this code.
git checkout --quiet "$release" -- tests/tests/api/promises.rs tests/models
cp tests/tests/api/promises.rs tests/tests/last_release.rs
ONNX_MODEL_ONLY=none cargo test --workspace --test last_release
