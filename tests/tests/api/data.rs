//! A `Value` to and from vectors, slices and arrays.

use burn::tensor::{Device, Int, Tensor, f16};
use ndarray::{Array, Array3, ArrayD, s};
use onnx_model::{Element, Pixels, Value};

#[test]
fn a_vector_comes_back_and_keeps_its_memory() {
    let numbers = vec![0.5_f32; 600];
    let address = numbers.as_ptr();
    let value = Value::from_vec(numbers, &[20, 30], &Device::default()).unwrap();
    assert_eq!(value.as_slice::<f32>().map(<[_]>::as_ptr), Some(address));
    assert_eq!(value.to_shaped_vec(), Ok((vec![0.5_f32; 600], vec![20, 30])));
}

#[test]
fn each_type_and_size_comes_back() {
    macro_rules! check {
        ($($number:expr => $type:ty, $element:ident);*) => {$(
            for shape in [&[][..], &[0, 3], &[2], &[10, 10]] {
                let numbers: Vec<$type> = vec![$number; shape.iter().product()];
                let value = Value::from_slice(&numbers, shape, &Device::default()).unwrap();
                assert_eq!(value.element(), Element::$element);
                assert_eq!(value.to_array::<$type>().unwrap(), ArrayD::<$type>::from_elem(shape, $number));
                assert_eq!(value.to_shaped_vec(), Ok((numbers, shape.to_vec())));
            }
        )*};
    }
    check!(true => bool, Bool; 200 => u8, U8; -3 => i32, I32; i64::MIN => i64, I64);
    check!(u64::MAX => u64, U64; f16::from_f32(1.5) => f16, F16; 0.1 => f32, F32; 0.1 => f64, F64);
}

#[test]
fn misfits_are_errors() {
    let device = Device::default();
    let short = Value::from_slice(&[1_i64; 3], &[2, 2], &device).unwrap_err();
    assert_eq!(short.to_string(), "3 elements do not fill the shape [2, 2]");
    let ints = Value::from_slice(&[1_i32; 100], &[100], &device).unwrap();
    assert_eq!(ints.to_vec::<f32>().unwrap_err().to_string(), "expected f32, found i32");
    assert!(ints.as_slice::<u32>().is_none() && ints.to_array::<f32>().is_err());
    assert!(Value::from_texts(["a"], &device).to_vec::<u8>().is_err());
}

fn numbered() -> Array3<i64> {
    (0..600).collect::<Array<_, _>>().into_shape_with_order((4, 10, 15)).unwrap()
}

#[test]
fn an_array_without_gaps_is_never_copied() {
    for axes in [[0, 1, 2], [2, 1, 0], [1, 2, 0]] {
        let array = numbered().permuted_axes(axes);
        let address = array.as_ptr();
        let value = Value::from_array(array, &Device::default()).unwrap();
        let (back, expected) = (value.to_array::<i64>().unwrap(), numbered().permuted_axes(axes));
        assert_eq!(back.as_ptr(), address);
        assert_eq!(value.to_vec(), Ok(expected.iter().copied().collect::<Vec<_>>()));
        assert_eq!(back, expected.into_dyn());
    }
}

#[test]
fn slices_and_reversed_axes_keep_their_order() {
    for part in [s![1..3, .., ..], s![.., ..;2, 1..], s![..;-1, .., ..;-1]] {
        let value = Value::from_array(numbered().slice_move(part), &Device::default()).unwrap();
        assert_eq!(value.to_array::<i64>().unwrap(), numbered().slice(part).into_dyn());
    }
    let tensor: Tensor<3, Int> =
        Value::from_array(numbered(), &Device::default()).unwrap().try_into().unwrap();
    let value = Value::from(tensor.narrow(1, 2, 5).flip([2]));
    assert_eq!(value.to_array::<i64>().unwrap(), numbered().slice(s![.., 2..7, ..;-1]).into_dyn());
}

#[test]
fn pixels_lose_their_padding_and_their_alpha() {
    let bytes = [0, 51, 9, 102, 153, 9, 7, 204, 255, 9, 0, 0, 9];
    let frame = Pixels { bytes: &bytes, width: 2, height: 2, pixel_stride: 3, row_stride: 7 };
    let convert = |frame| Value::from_pixels(frame, &[0.0, 0.2], &[0.2, 0.1], &Device::flex());
    let (numbers, shape) = convert(frame).unwrap().to_shaped_vec::<f32>().unwrap();
    assert_eq!(shape, [1, 2, 2, 2]);
    let expected = [0.0, 2.0, 4.0, 0.0, 0.0, 4.0, 8.0, -2.0];
    assert!(numbers.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-5), "{numbers:?}");
    for (wrong, cause) in [
        (Pixels { height: 3, ..frame }, "3 rows need 20 bytes, but there are 13"),
        (Pixels { row_stride: 5, ..frame }, "rows of 6 bytes cannot be 5 apart"),
        (Pixels { pixel_stride: 1, ..frame }, "do not fit pixels of 1 bytes"),
    ] {
        assert!(convert(wrong).unwrap_err().to_string().contains(cause));
    }
}
