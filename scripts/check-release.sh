#!/usr/bin/env bash
# Runs a release's program, which names its whole API and opens its saved weights, against this code:
# scripts/check-release.sh [REVISION]
set -euo pipefail
cd "$(dirname "$0")/.."
release="${1:-c8ae9b5}"
[ "$(git rev-parse --is-shallow-repository)" = false ] || git fetch --quiet --unshallow

git diff --stat --exit-code --no-renames --diff-filter=DM "$release" -- tests/models ||
    { echo "these files of the release must stay as they are" >&2 && exit 1; }

program=tests/tests/last_release.rs
trap 'rm -f "$program"' EXIT
git show "$release:tests/tests/api/promises.rs" >"$program"
cargo test --workspace --test last_release
