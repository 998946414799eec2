#!/usr/bin/env bash
# Builds a model of 2.7 GB with `weights = "external"`, writes its weights into the target folder, and checks its
# result and its memory. The weights are deleted afterwards. It needs Linux, and CI leaves it out for its size.
set -euo pipefail
cd "$(dirname "$0")/.."
cargo test --workspace --test serving -- --ignored --nocapture
