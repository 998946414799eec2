//! Compiles the peer's C for speed, and links the mathematics that it calls.

use std::path::Path;
use std::process::Command;

const CPU: [&str; 4] = ["-mcpu=cortex-m4", "-mthumb", "-mfloat-abi=hard", "-mfpu=fpv4-sp-d16"];

fn main() {
    let source = Path::new(env!("ONNX_MODEL_SMALL")).join("keyword_spotter/model.c");
    println!("cargo::rerun-if-changed={}", source.display());
    cc::Build::new().file(source).flags(CPU).opt_level(3).warnings(false).compile("peer");

    let found = Command::new("arm-none-eabi-gcc").args(CPU).arg("-print-file-name=libm.a").output();
    let library = String::from_utf8(found.unwrap().stdout).unwrap();
    println!("cargo::rustc-link-search={}", Path::new(library.trim()).parent().unwrap().display());
    println!("cargo::rustc-link-lib=m");
    println!("cargo::rustc-link-lib=c");
}
