//! One weight in fewer bits, and the nodes that widen it again.

use burn::tensor::f16;
use onnx_model::Element;
use onnx_model_file::Bytes;
use onnx_model_file::proto::{AttributeProto, GraphProto, NodeProto, TensorProto};
use onnx_model_kernels::{BLOCK_OF_4_BITS, Lease, round_to_4_bits};

use crate::arguments::Width;

/// From this opset on, DequantizeLinear takes a scale for each channel.
const PER_AXIS_OPSET: i64 = 13;

/// Where a weight has the channels that each get a scale.
#[derive(Clone, Copy, PartialEq)]
pub enum Channels {
    Axis(usize),
    LastAxis,
    /// The first axis of an embedding. No sum averages its errors out, so it keeps at least 8 bits.
    RowsOfTable,
}

pub struct Weight {
    pub name: String,
    element: Element,
    shape: Vec<usize>,
    raw: Bytes,
    channels: Channels,
    /// NaN if any number is.
    greatest_magnitude: f32,
}

impl Weight {
    /// `raw` holds `f32` or `f16`.
    pub fn new(
        name: &str,
        element: Element,
        shape: Vec<usize>,
        raw: Bytes,
        channels: Channels,
    ) -> Self {
        let mut weight =
            Self { name: name.into(), element, shape, raw, channels, greatest_magnitude: 0.0 };
        weight.greatest_magnitude =
            weight.floats().into_iter().map(f32::abs).max_by(f32::total_cmp).unwrap_or(0.0);
        weight
    }

    fn floats(&self) -> Vec<f32> {
        match self.element {
            Element::F16 => self
                .raw
                .as_chunks()
                .0
                .iter()
                .map(|&bytes| f16::from_le_bytes(bytes).into())
                .collect(),
            _ => self.raw.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect(),
        }
    }

    fn count(&self) -> usize {
        self.shape.iter().product()
    }

    fn can_have(&self, width: Width) -> bool {
        match width {
            Width::Unchanged => true,
            _ if !self.greatest_magnitude.is_finite() => false,
            Width::Int4 => {
                self.channels != Channels::RowsOfTable
                    && self.count().is_multiple_of(BLOCK_OF_4_BITS)
            }
            Width::Int8 => true,
            Width::F16 => {
                self.element != Element::F16 && self.greatest_magnitude <= f16::MAX.into()
            }
        }
    }

    /// The narrowest width that it can have, from `least` on.
    pub fn narrowest(&self, least: Width) -> Width {
        let mut widths = [Width::Int4, Width::Int8, Width::F16].into_iter();
        widths.find(|&width| width >= least && self.can_have(width)).unwrap_or(Width::Unchanged)
    }

    pub fn wider_than(&self, width: Width) -> Width {
        self.narrowest(match width {
            Width::Int4 => Width::Int8,
            Width::Int8 => Width::F16,
            Width::F16 | Width::Unchanged => Width::Unchanged,
        })
    }

    /// About.
    pub fn bytes_as(&self, width: Width) -> usize {
        let bits = match width {
            Width::Int4 => 5,
            Width::Int8 => 8,
            Width::F16 => 16,
            Width::Unchanged => self.element.bits(),
        };
        self.count() * bits / 8
    }

    /// Adds tensors and nodes to `graph`, of which the last gives a value with this weight's name and type.
    pub fn encode(&self, width: Width, opset: i64, prefix: &str, graph: &mut GraphProto) {
        let mut builder = Builder { graph, stem: format!("{prefix}/{}", self.name) };
        let floats = self.floats();
        let (widened, element) = match width {
            Width::Int4 => (self.in_4_bits(&floats, &mut builder), Element::F32),
            Width::Int8 => (self.in_8_bits(&floats, opset, &mut builder), Element::F32),
            _ => {
                let halves =
                    floats.into_iter().flat_map(|float| f16::from_f32(float).to_le_bytes());
                (builder.tensor("halves", Element::F16, &self.shape, halves), Element::F16)
            }
        };
        if element != self.element {
            builder.cast(&widened, self.element);
        }
        graph.node.last_mut().expect("each width takes a node").output = vec![self.name.clone()];
    }

    fn in_8_bits(&self, floats: &[f32], opset: i64, builder: &mut Builder) -> String {
        let axis = match self.channels {
            Channels::Axis(axis) => axis,
            Channels::LastAxis => self.shape.len() - 1,
            Channels::RowsOfTable => 0,
        };
        let inner: usize = self.shape[axis + 1..].iter().product();
        let runs = || floats.chunks(inner).zip((0..self.shape[axis]).cycle());
        let mut scales = vec![f32::MIN_POSITIVE; self.shape[axis]];
        for (run, channel) in runs() {
            scales[channel] =
                run.iter().fold(scales[channel], |scale, float| scale.max(float.abs() / 127.0));
        }
        let scales = &scales;
        let codes = runs().flat_map(|(run, channel)| {
            run.iter().map(move |float| ((float / scales[channel]).round() as i8).cast_unsigned())
        });
        let codes = builder.tensor("codes", Element::I8, &self.shape, codes);
        if opset >= PER_AXIS_OPSET {
            let zeros = builder.tensor(
                "zero_points",
                Element::I8,
                &[scales.len()],
                scales.iter().map(|_| 0),
            );
            let scales = builder.floats("scales", &[scales.len()], scales);
            return builder.node(
                "DequantizeLinear",
                &[&codes, &scales, &zeros],
                Some(("axis", axis as i64)),
            );
        }
        let shape = [&[scales.len()], &vec![1; self.shape.len() - 1 - axis][..]].concat();
        let scales = builder.floats("scales", &shape, scales);
        let codes = builder.cast(&codes, Element::F32);
        builder.node("Mul", &[&codes, &scales], None)
    }

    /// ONNX has a type of 4 bits only from opset 21 on, so arithmetic takes the bytes apart.
    fn in_4_bits(&self, floats: &[f32], builder: &mut Builder) -> String {
        let (codes, scales) = round_to_4_bits(floats, &Lease::standalone().context())
            .expect("the weights are finite");
        let codes =
            builder.tensor("codes", Element::U8, &[scales.len(), BLOCK_OF_4_BITS / 2, 1], codes);
        let scales = builder.floats("scales", &[scales.len(), 1, 1], &scales);
        let sixteen = builder.floats("sixteen", &[], &[16.0]);
        let middle = builder.floats("middle", &[], &[8.0]);
        let sizes = self.shape.iter().flat_map(|&size| (size as i64).to_le_bytes());
        let shape = builder.tensor("shape", Element::I64, &[self.shape.len()], sizes);

        let bytes = builder.cast(&codes, Element::F32);
        let sixteenths = builder.node("Div", &[&bytes, &sixteen], None);
        let high = builder.node("Floor", &[&sixteenths], None);
        let upper_part = builder.node("Mul", &[&high, &sixteen], None);
        let low = builder.node("Sub", &[&bytes, &upper_part], None);
        let pairs = builder.node("Concat", &[&low, &high], Some(("axis", 2)));
        let centred = builder.node("Sub", &[&pairs, &middle], None);
        let scaled = builder.node("Mul", &[&centred, &scales], None);
        builder.node("Reshape", &[&scaled, &shape], None)
    }
}

/// Each method gives the name of what it has added.
struct Builder<'a> {
    graph: &'a mut GraphProto,
    stem: String,
}

impl Builder<'_> {
    fn tensor(
        &mut self,
        part: &str,
        element: Element,
        shape: &[usize],
        bytes: impl IntoIterator<Item = u8>,
    ) -> String {
        let name = format!("{}/{part}", self.stem);
        self.graph.initializer.push(TensorProto {
            name: name.clone(),
            dims: shape.iter().map(|&size| size as i64).collect(),
            data_type: element as i32,
            raw_data: bytes.into_iter().collect(),
            ..TensorProto::default()
        });
        name
    }

    fn floats(&mut self, part: &str, shape: &[usize], floats: &[f32]) -> String {
        self.tensor(part, Element::F32, shape, floats.iter().flat_map(|float| float.to_le_bytes()))
    }

    fn cast(&mut self, input: &str, to: Element) -> String {
        self.node("Cast", &[input], Some(("to", to as i64)))
    }

    fn node(&mut self, operator: &str, inputs: &[&str], attribute: Option<(&str, i64)>) -> String {
        const INT: i32 = 2;
        let name = format!("{}/{}", self.stem, self.graph.node.len());
        let attribute = attribute.map(|(name, int)| AttributeProto {
            name: name.into(),
            i: Some(int),
            kind: INT,
            ..AttributeProto::default()
        });
        self.graph.node.push(NodeProto {
            name: name.clone(),
            op_type: operator.into(),
            input: inputs.iter().map(|&input| input.into()).collect(),
            output: vec![name.clone()],
            attribute: attribute.into_iter().collect(),
            ..NodeProto::default()
        });
        name
    }
}
