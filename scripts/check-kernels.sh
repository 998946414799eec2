#!/usr/bin/env bash
# Runs the kernels' tests where `cargo test` does not: scripts/check-kernels.sh [asan] [aarch64] [wasm]
#
#   asan     under AddressSanitizer, on Linux
#   aarch64  on NEON, under qemu-aarch64, linked by aarch64-linux-gnu-gcc (Debian: qemu-user, gcc-aarch64-linux-gnu)
#   wasm     on wasm SIMD, under Node
#
# The default is all three. The last two need Rust's standard library for their target, from `rustup target add` or
# from the toolchain in the folder CROSS_TOOLCHAIN. ONNX_MODEL_SEEDS caps the cases of each property test.
set -euo pipefail
cd "$(dirname "$0")/.."
export CARGO_TARGET_DIR="${CARGO_TARGET_DIR:-$PWD/target}/check-kernels"
export CARGO_INCREMENTAL=0

# test_on TARGET [CARGO_ARGUMENTS]
test_on() {
    cargo test --package onnx-model-kernels --lib --ignore-rust-version --target "$@"
}

cross_test_on() {
    PATH="${CROSS_TOOLCHAIN:+$CROSS_TOOLCHAIN/bin:}$PATH" test_on "$@"
}

# With `std` there are threads. Without it, each buffer is an allocation of its own, whose end the sanitizer knows.
# A rayon pool that a test's own thread joins is never freed, as rayon's manual says.
asan() {
    mkdir -p "$CARGO_TARGET_DIR"
    echo "leak:rayon_core::registry::Registry" > "$CARGO_TARGET_DIR/known-leaks"
    for features in threads ""; do
        LSAN_OPTIONS="suppressions=$CARGO_TARGET_DIR/known-leaks" RUSTC_BOOTSTRAP=1 RUSTFLAGS="-Zsanitizer=address" \
            test_on "$(rustc --print host-tuple)" --no-default-features --features "$features"
    done
}

aarch64() {
    CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc \
        CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER="qemu-aarch64 -L /usr/aarch64-linux-gnu" \
        cross_test_on aarch64-unknown-linux-gnu
}

# This target has no threads, and cannot print: the tests are silent, and a failed one traps.
wasm() {
    CARGO_TARGET_WASM32_UNKNOWN_UNKNOWN_RUNNER="node $PWD/scripts/run-wasm-tests.mjs" \
        RUSTFLAGS="-Ctarget-feature=+simd128" cross_test_on wasm32-unknown-unknown --no-default-features
}

[ $# -gt 0 ] || set -- asan aarch64 wasm
for check in "$@"; do
    case "$check" in
        asan | aarch64 | wasm) "$check" ;;
        *) echo "there is no check named $check" >&2 && exit 2 ;;
    esac
    echo "$check: passed"
done
