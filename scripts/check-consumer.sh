#!/usr/bin/env bash
# Runs the digits example as a crate outside the checkout, with onnx-model and burn as its only dependencies:
# once with onnx-model from a git URL, and once from the output of `cargo package`. Both take the last commit.
set -euo pipefail
root="$(cd "$(dirname "$0")/.." && pwd)"
work="$(mktemp -d)"
trap 'rm -rf "$work"' EXIT
export CARGO_TARGET_DIR="${CARGO_TARGET_DIR:-$root/target}"
packages=(onnx-model onnx-model-file onnx-model-ir onnx-model-kernels onnx-model-macro onnx-model-math onnx-model-ops
    onnx-model-plan)

# consume NAME DEPENDENCY [MORE_MANIFEST]
consume() {
    mkdir -p "$work/$1/src"
    cp -r "$work/clone/examples/digits" "$work/$1/"
    cp "$work/clone/examples/digits/"{main.rs,data.rs,unseen.csv} "$work/$1/src/"
    cat > "$work/$1/Cargo.toml" <<MANIFEST
[package]
name = "$1"
edition = "2024"

[dependencies]
burn = { version = "0.22", default-features = false }
onnx-model = $2

[profile.dev]
debug = false

${3:-}
MANIFEST
    cargo test --manifest-path "$work/$1/Cargo.toml"

    # A changed model must rebuild the crate.
    echo "no longer a model" > "$work/$1/digits/digits.onnx"
    { cargo test --manifest-path "$work/$1/Cargo.toml" 2>&1 || true; } | grep "not an ONNX model"
}

git clone --quiet "$root" "$work/clone"
consume from-git "{ git = \"file://$work/clone\" }"

# The command, from a git URL and from a path, and then run outside the checkout.
cargo install --locked --root "$work/by-url" --git "file://$work/clone" onnx-model-cli
cargo install --locked --root "$work/by-path" --path "$work/clone/cli"
for installed in by-url by-path; do
    (cd "$work" && "$installed/bin/onnx-model" bench clone/examples/digits/digits.onnx --runs 1)
done

# Verification would build against a stale copy of an earlier package of the same version.
cargo package --manifest-path "$work/clone/Cargo.toml" --no-verify "${packages[@]/#/--package=}"
version="$(cargo pkgid --manifest-path "$work/clone/Cargo.toml" onnx-model | sed 's/.*@//')"
patches="[patch.crates-io]"
for package in "${packages[@]}"; do
    tar -xmzf "$CARGO_TARGET_DIR/package/$package-$version.crate" -C "$work"
    patches+=$'\n'"$package = { path = \"$work/$package-$version\" }"
done
consume from-package "\"$version\"" "$patches"
