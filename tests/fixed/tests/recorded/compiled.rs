//! What the tests that `build.rs` writes call.

use std::path::Path;
use std::slice::IterMut;

use onnx_model_fixed::__private::Registers;
use onnx_model_plan::Scalar;

use crate::cases::plan;
use crate::interpreted::{arguments, interpret};

/// Hands out the arguments of `forward`, each as the array that it takes.
pub struct Arrays<'a>(IterMut<'a, Vec<u64>>);

impl<'a> Arrays<'a> {
    pub fn next<T, const N: usize>(&mut self) -> &'a mut [T; N] {
        let words = self.0.next().unwrap();
        assert!(size_of::<[T; N]>() <= size_of_val(&words[..]));
        // SAFETY: the words are aligned and enough, and hold numbers of the type that the plan has for them.
        unsafe { &mut *words.as_mut_ptr().cast() }
    }
}

pub fn check(data_set: &str, forward: fn(Registers, &mut Arrays)) {
    let planned = plan(Path::new(data_set)).unwrap();
    let expected = interpret(&planned);
    for registers in Registers::available() {
        let mut found = Vec::from_iter(
            arguments(&planned).iter().map(|bytes| bytemuck::pod_collect_to_vec::<u8, u64>(bytes)),
        );
        forward(registers, &mut Arrays(found.iter_mut()));
        for (expected, found) in expected.iter().zip(&found[planned.inputs.len()..]) {
            for (at, number) in expected.numbers().enumerate() {
                let own = Scalar::read(expected.element, bytemuck::cast_slice(found), at);
                // The sign of a NaN is left to the CPU.
                let is_same = format!("{own:?}") == format!("{number:?}");
                assert!(is_same, "with {registers:?} at {at}, expected {number:?}, found {own:?}");
            }
        }
    }
}
