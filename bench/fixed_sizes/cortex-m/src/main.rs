//! Runs the keyword spotter both ways, checks the scores, and prints how many instructions each took.
#![no_std]
#![no_main]

use cortex_m::peripheral::SYST;
use cortex_m::peripheral::syst::SystClkSource;
use cortex_m_semihosting::{debug, hprintln};

#[onnx_model_fixed::onnx_model("$ONNX_MODEL_SMALL/keyword_spotter/model.onnx")]
struct Spotter;

unsafe extern "C" {
    safe fn model(x: &[f32; 490], y: &mut [f32; 12]);
}

/// With `-icount shift=0` an instruction takes a nanosecond, and the board's clock has 25 MHz.
const INSTRUCTIONS_PER_TICK: u32 = 40;

macro_rules! floats {
    ($file:literal) => {{
        let (words, _) =
            include_bytes!(concat!(env!("ONNX_MODEL_SMALL"), "/keyword_spotter/", $file))
                .as_chunks();
        core::array::from_fn(|at| f32::from_le_bytes(words[at]))
    }};
}

#[inline(never)]
fn run_fixed(spotter: &mut Spotter, x: &[f32; 490], y: &mut [f32; 12]) {
    spotter.forward(x, y);
}

fn measure(name: &str, run: impl FnOnce(&[f32; 490], &mut [f32; 12])) {
    let x = core::hint::black_box(floats!("input"));
    let mut y = [0.0; 12];
    let start = SYST::get_current();
    run(&x, &mut y);
    let ticks = start.wrapping_sub(SYST::get_current()) & 0xff_ffff;
    hprintln!("{} {}", name, ticks * INSTRUCTIONS_PER_TICK);

    // The scores are bytes, and a tie in an earlier layer may move one by a step.
    let expected: [f32; 12] = floats!("output");
    assert!(
        y.iter().zip(expected).all(|(found, expected)| (found - expected).abs() < 1.5 / 255.0),
        "{y:?}"
    );
}

#[cortex_m_rt::entry]
fn main() -> ! {
    static mut SPOTTER: Spotter = Spotter::new();

    let mut timer = cortex_m::Peripherals::take().unwrap().SYST;
    timer.set_clock_source(SystClkSource::Core);
    timer.set_reload(0xff_ffff);
    timer.enable_counter();
    measure("onnx-model-fixed", |x, y| run_fixed(SPOTTER, x, y));
    measure("emx-onnx-cgen", |x, y| model(x, y));
    debug::exit(debug::EXIT_SUCCESS);
    unreachable!()
}

#[panic_handler]
fn panic(info: &core::panic::PanicInfo) -> ! {
    hprintln!("{}", info);
    loop {
        debug::exit(debug::EXIT_FAILURE);
    }
}
