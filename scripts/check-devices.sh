#!/usr/bin/env bash
# Runs models where `cargo test` does not: scripts/check-devices.sh [wgpu] [cuda] [remote] [no-std] [browser]
#
#   wgpu     the recorded cases and the zoo on the default GPU, and again on a Vulkan device with 32-bit types alone
#            (without a GPU, Debian: mesa-vulkan-drivers)
#   cuda     the same on the first CUDA device
#   remote   the recorded cases through Burn's server, on a loopback port
#   no-std   the digits model on a Cortex-M4 (Debian: qemu-system-arm)
#   browser  the digits page in headless Chromium (Node, and Debian: chromium)
#
# The default is all of them but cuda. ONNX_MODEL_ZOO names a zoo to use in place of four of its models.
# The last two need Rust's standard library for their target, from `rustup target add` or from the toolchain in the
# folder CROSS_TOOLCHAIN. For no-std, its source will do.
set -euo pipefail
cd "$(dirname "$0")/.."
export CARGO_TARGET_DIR="${CARGO_TARGET_DIR:-$PWD/target}/check-devices"
export CARGO_INCREMENTAL=0

# That product is finite only if its factors are taken in order, which neither a GPU nor ONNX Runtime does.
any_gpu=(--skip found_product_over_several_axes)
# A device with f16 rounds to it at every node, as ONNX Runtime's GPU providers do.
with_f16=("${any_gpu[@]}" --skip exactness_halves)

# test_on DEVICE [CARGO_ARGUMENTS]
test_on() {
    ONNX_MODEL_DEVICE="$1" ONNX_MODEL_ONLY="${ONNX_MODEL_ONLY:-cases/}" \
        cargo test --manifest-path tests/devices/Cargo.toml --test devices "${@:2}"
}

# test_zoo_on DEVICE [CARGO_ARGUMENTS]: one test at a time, since some of them count.
test_zoo_on() {
    test_on "$@" -- --nocapture --test-threads 1 zoo:: counts:: kernels:: generation::
}

build_zoo() {
    [ -z "${ONNX_MODEL_ZOO:-}" ] || return 0
    source scripts/python-env.sh -r bench/requirements.txt
    export ONNX_MODEL_ZOO="$ONNX_MODEL_CACHE/device-zoo"
    python bench/zoo.py "$ONNX_MODEL_ZOO" resnet18 minilm minilm_int8 silero_vad
}

use_cross_toolchain() {
    export PATH="${CROSS_TOOLCHAIN:+$CROSS_TOOLCHAIN/bin:}$PATH"
}

wgpu() {
    build_zoo
    test_on gpu -- cases:: faults:: training:: "${with_f16[@]}"
    # Held as an f32, a half that is a signalling NaN becomes a quiet one.
    test_on minimal-gpu -- cases:: faults:: narrowing:: "${any_gpu[@]}" --skip indexing_bit_cast
    # The way that products and convolutions of f32 take on a GPU with TF32.
    ONNX_MODEL_ASSUME_TF32=1 test_on gpu -- cases::layers cases::transformer cases::vision cases::widths
    local status=0
    test_zoo_on gpu || status=$?
    test_zoo_on minimal-gpu || status=$?
    return "$status"
}

cuda() {
    build_zoo
    test_on gpu --features cuda -- cases:: faults:: training:: "${with_f16[@]}"
    test_zoo_on gpu --features cuda
}

remote() {
    test_on remote -- cases:: faults:: remote::
}

no-std() (
    use_cross_toolchain
    if [ ! -d "$(rustc --print target-libdir --target thumbv7em-none-eabihf)" ]; then
        export RUSTC_BOOTSTRAP=1 CARGO_UNSTABLE_BUILD_STD=core,alloc
    fi
    for example in microcontroller no-std; do
        (cd "examples/$example" && cargo run --release)
    done
)

browser() (
    use_cross_toolchain
    cd examples/browser
    npm install --no-package-lock --no-audit --no-fund
    ./build.sh --features burn
    npm test
    ./build.sh
    npm test
)

[ $# -gt 0 ] || set -- remote no-std browser wgpu
for check in "$@"; do
    case "$check" in
        wgpu | cuda | remote | no-std | browser) "$check" ;;
        *) echo "there is no check named $check" >&2 && exit 2 ;;
    esac
    echo "$check: passed"
done
