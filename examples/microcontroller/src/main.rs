//! Reads handwritten digits on a microcontroller that has no heap.
//!
//! It prints and exits through semihosting, which QEMU and debug probes provide.
#![no_std]
#![no_main]

use cortex_m_semihosting::debug::{EXIT_FAILURE, EXIT_SUCCESS, exit};
use cortex_m_semihosting::hio::hstdout;
use onnx_model_fixed::onnx_model;

#[onnx_model("../digits/digits.onnx", dims(batch = 1))]
struct Classifier;

/// Each line holds a label and 8 × 8 pixels from 0 to 16.
const UNSEEN: &[u8] = include_bytes!("../../digits/unseen.csv");
/// How many of them ONNX Runtime reads correctly.
const CORRECT: usize = 297;

fn is_correct(classifier: &mut Classifier, line: &[u8]) -> bool {
    let number = |digits: &[u8]| digits.iter().fold(0, |number, digit| 10 * number + digit % 16);
    let mut numbers = line.split(|&byte| byte == b',').map(number);
    let label = numbers.next().unwrap_or(0);
    let pixels = core::array::from_fn(|_| f32::from(numbers.next().unwrap_or(0)) / 16.0);

    let mut scores = [0.0; 10];
    classifier.forward(&pixels, &mut scores);
    scores.get(usize::from(label)).is_some_and(|own| scores.iter().all(|score| score <= own))
}

#[cortex_m_rt::entry]
fn main() -> ! {
    // The attribute turns this into a reference that only `main` has.
    static mut CLASSIFIER: Classifier = Classifier::new();

    let lines = UNSEEN.trim_ascii().split(|&byte| byte == b'\n');
    let agrees = lines.filter(|line| is_correct(CLASSIFIER, line.trim_ascii())).count() == CORRECT;
    let verdict = if agrees {
        "It reads as many digits as ONNX Runtime.\n"
    } else {
        "It differs from ONNX Runtime.\n"
    };
    let is_printed = hstdout().and_then(|mut out| out.write_all(verdict.as_bytes())).is_ok();
    exit(if agrees && is_printed { EXIT_SUCCESS } else { EXIT_FAILURE });
    // A debugger may let the program go on.
    loop {
        cortex_m::asm::wfi();
    }
}

/// No such function exists, so a release build links only if nothing in it can panic.
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    unsafe extern "C" {
        safe fn this_program_can_panic() -> !;
    }
    this_program_can_panic()
}
