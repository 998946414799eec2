//! Reads handwritten digits on a microcontroller, and checks the results against ONNX Runtime's.
//!
//! It prints and exits through semihosting, which QEMU and debug probes provide.
#![no_std]
#![no_main]

extern crate alloc;

use alloc::vec::Vec;
use core::panic::PanicInfo;

use burn::tensor::{Device, Tensor, TensorData};
use cortex_m_semihosting::{debug, hprintln};
use embedded_alloc::LlffHeap;
use onnx_model::onnx_model;

#[onnx_model("../digits/digits.onnx")]
struct Classifier;

/// Each line holds a label and 8 × 8 pixels from 0 to 16.
const UNSEEN: &str = include_str!("../../digits/unseen.csv");

/// ONNX Runtime's scores for the first digit, and the number that it reads correctly.
const FIRST_SCORES: [f32; 10] = [
    -13.3864, -10.3206, 20.3614, -1.3361, -23.5261, -17.0042, -24.8348, -7.5548, -13.3124, -15.2593,
];
const CORRECT: usize = 297;

const HEAP_SIZE: usize = 192 * 1024;

#[global_allocator]
static HEAP: LlffHeap = LlffHeap::empty();

#[cortex_m_rt::entry]
fn main() -> ! {
    // SAFETY: This runs once, before anything is allocated.
    unsafe {
        embedded_alloc::init!(HEAP, HEAP_SIZE);
    }
    let device = Device::flex();
    let classifier = Classifier::new(&device);
    let score = |line| {
        let (label, image) = parse(line, &device);
        (label, classifier.forward(image).into_data().iter().collect::<Vec<f32>>())
    };

    let (_, scores) = score(UNSEEN.lines().next().expect("the file is not empty"));
    let agree =
        scores.iter().zip(FIRST_SCORES).all(|(found, expected)| (found - expected).abs() < 1e-3);
    assert!(agree, "expected the scores {FIRST_SCORES:?}, found {scores:?}");

    let is_correct =
        |(label, scores): &(usize, Vec<f32>)| scores.iter().all(|&score| score <= scores[*label]);
    let correct = UNSEEN.lines().map(score).filter(is_correct).count();
    hprintln!("{} of {} unseen digits are read correctly.", correct, UNSEEN.lines().count());
    assert_eq!(correct, CORRECT);
    exit(debug::EXIT_SUCCESS)
}

fn parse(line: &str, device: &Device) -> (usize, Tensor<4>) {
    let numbers: Vec<u8> =
        line.split(',').map(|number| number.parse().expect("the file holds numbers")).collect();
    let pixels = numbers[1..].iter().map(|&pixel| f32::from(pixel) / 16.0).collect();
    (numbers[0].into(), Tensor::from_data(TensorData::new(pixels, [1, 1, 8, 8]), device))
}

#[panic_handler]
fn panic(info: &PanicInfo) -> ! {
    hprintln!("{}", info);
    exit(debug::EXIT_FAILURE)
}

fn exit(status: debug::ExitStatus) -> ! {
    debug::exit(status);
    // A debugger may let the program go on.
    loop {
        cortex_m::asm::wfi();
    }
}
