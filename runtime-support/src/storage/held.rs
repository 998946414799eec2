//! The Burn types that hold ONNX's element types.

use burn::tensor::{DType, Device};

use super::backend::{has_dtype, is_flex};
use crate::prelude::*;

pub fn element_of(dtype: DType) -> Element {
    match dtype {
        DType::F64 => Element::F64,
        DType::F16 => Element::F16,
        DType::BF16 => Element::Bf16,
        DType::F32 | DType::Flex32 | DType::QFloat(_) => Element::F32,
        DType::I64 => Element::I64,
        DType::I32 => Element::I32,
        DType::I16 => Element::I16,
        DType::I8 => Element::I8,
        DType::U64 => Element::U64,
        DType::U32 => Element::U32,
        DType::U16 => Element::U16,
        DType::U8 => Element::U8,
        DType::Bool(_) => Element::Bool,
    }
}

impl Held for Element {}

/// For [`Element`], whose own crate knows no Burn.
pub trait Held: Copy + Into<Element> {
    /// The Burn type that holds this one on a device that has them all.
    fn dtype(self) -> Result<DType> {
        use Element::*;
        Ok(match self.into() {
            F64 => DType::F64,
            F16 => DType::F16,
            Bf16 => DType::BF16,
            I64 => DType::I64,
            I32 => DType::I32,
            I16 => DType::I16,
            I8 | I4 | I2 => DType::I8,
            U64 => DType::U64,
            U32 => DType::U32,
            U16 => DType::U16,
            U8 | U4 | U2 => DType::U8,
            Bool => DType::Bool(burn::tensor::BoolStore::Native),
            String => bail!("expected numbers, found strings"),
            _ => DType::F32,
        })
    }

    /// The bytes that the CPU's tensors have for an element. Halves and narrower floats are `f32` there.
    fn size_on_cpu(self) -> usize {
        self.into().widened().bits().div_ceil(8)
    }

    /// Whether `device` computes with the [`dtype`](Self::dtype) of this type of numbers.
    fn is_on(self, device: &Device) -> bool {
        self.dtype().is_ok_and(|dtype| has_dtype(device, dtype))
    }

    /// Whether this is a 16-bit float that `device` holds as `f32` inside a model, so that it is
    /// rounded only at a Cast and on its way out. A CPU computes in `f32` anyway, and some GPUs
    /// have nothing else.
    fn is_widened_on(self, device: &Device) -> bool {
        self.is_half() && (is_flex(device) || !self.is_on(device))
    }

    fn is_half(self) -> bool {
        matches!(self.into(), Element::F16 | Element::Bf16)
    }

    /// The type in which numbers of this one go to `device`, so that none is rounded on the way.
    fn uploaded_to(self, device: &Device) -> Element {
        if self.is_widened_on(device) { Element::F32 } else { self.into() }
    }

    /// Whether no type of `device` holds all the numbers of this one.
    fn is_too_wide_for(self, device: &Device) -> bool {
        self.into().bits() == 64 && !self.is_on(device)
    }

    /// This type, or its 32-bit form where it is too wide for `device`.
    fn narrowed_on(self, device: &Device) -> Element {
        match self.into() {
            own if !self.is_too_wide_for(device) => own,
            Element::F64 => Element::F32,
            Element::U64 => Element::U32,
            _ => Element::I32,
        }
    }

    /// The Burn type that holds this one on `device`: one of 32 bits where the device lacks the
    /// type itself.
    fn dtype_on(self, device: &Device) -> Result<DType> {
        Ok(match self.narrowed_on(device).dtype()? {
            DType::Bool(_) => device.settings().bool_dtype.into(),
            _ if self.is_widened_on(device) => DType::F32,
            DType::I16 | DType::I8 | DType::U16 | DType::U8 if !self.is_on(device) => DType::I32,
            dtype => dtype,
        })
    }

    /// Whether this is an integer type that `device` holds in a wider one, where it would not wrap
    /// around.
    fn has_spare_bits_on(self, device: &Device) -> bool {
        self.into().kind() == Kind::Int
            && self.dtype_on(device).is_ok_and(|dtype| dtype.size() * 8 > self.into().bits())
    }
}
