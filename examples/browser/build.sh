#!/usr/bin/env bash
# Builds the model into page/wasm/, after which page/ is a static site. Arguments go to Cargo.
set -euo pipefail
cd "$(dirname "$0")"
export CARGO_TARGET_DIR="${CARGO_TARGET_DIR:-$PWD/target}"

cargo build --release "$@"

# The tool must have the library's version.
version="$(cargo pkgid wasm-bindgen | sed 's/.*@//')"
cargo install wasm-bindgen-cli --version "$version" --bin wasm-bindgen --no-default-features --debug \
    --root "$CARGO_TARGET_DIR/tools"
"$CARGO_TARGET_DIR/tools/bin/wasm-bindgen" --target web --no-typescript --remove-name-section --out-dir page/wasm \
    "$CARGO_TARGET_DIR/wasm32-unknown-unknown/release/digits_browser.wasm"

wasm=page/wasm/digits_browser_bg.wasm
echo "$wasm has $(wc -c < $wasm) bytes, or $(gzip -9 < $wasm | wc -c) with gzip"
