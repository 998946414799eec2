//! The inputs of a run: recorded, or made up.

use anyhow::{Context, Result, bail, ensure};
use burn::tensor::{Device, TensorData};
use fastrand::Rng;
use onnx_model::Value;
use onnx_model_ir::{Extent, Port, Type};
use onnx_model_ops::Kind;

use crate::arguments::Inputs;
use crate::recorded;

pub type Named = Vec<(String, Value)>;

/// A file may declare any size.
const MOST_MADE_UP: usize = 1 << 28;
/// The open axes that an error lists.
const MOST_NAMED: usize = 16;

pub fn named(ports: &[Port], values: Vec<Value>) -> Named {
    ports.iter().map(|port| port.name.to_owned()).zip(values).collect()
}

impl Inputs {
    /// Made-up ones are the same each time, and on each device.
    pub fn values(&self, ports: &[Port], device: &Device) -> Result<Named> {
        if let Some(folder) = &self.folder {
            return Ok(named(ports, recorded::read_all(folder, "input", ports, device)?));
        }
        for (name, _) in &self.sizes {
            let has_it = |port| (0..extents(port).len()).any(|axis| is_called(port, axis, name));
            ensure!(ports.iter().any(has_it), "no input has an open axis {name:?}; see `inspect`");
        }
        let mut maker =
            Maker { sizes: &self.sizes, rng: Rng::with_seed(0), room: MOST_MADE_UP, device };
        let made_up = |port: &Port| {
            let cause = || format!("cannot make up the input {:?}; give --inputs", port.name);
            maker.value(port).with_context(cause)
        };
        Ok(named(ports, ports.iter().map(made_up).collect::<Result<_>>()?))
    }

    /// What to say when a run fails.
    pub fn blame(&self, ports: &[Port]) -> String {
        if self.folder.is_some() {
            return "the model does not run on these inputs".into();
        }
        let mut guessed = Vec::new();
        for port in ports {
            for (axis, extent) in extents(port).iter().enumerate() {
                let name = match extent {
                    _ if self.sizes.iter().any(|(name, _)| is_called(port, axis, name)) => continue,
                    Extent::Fixed(_) => continue,
                    Extent::Symbolic("") => format!("{}:{axis}", port.name),
                    Extent::Symbolic(name) => name.to_string(),
                };
                if guessed.len() < MOST_NAMED && !guessed.contains(&name) {
                    guessed.push(name);
                }
            }
        }
        let cure = match guessed.is_empty() {
            true => "give other sizes with --dim, or --inputs".to_owned(),
            false => format!(
                "the open axes {guessed:?} got the size 1, so give --dim NAME=SIZE or --inputs"
            ),
        };
        format!("the model does not run on made-up inputs; {cure}")
    }
}

fn extents(port: &Port) -> &[Extent] {
    if let Type::Tensor(_, Some(shape)) = &port.kind { shape } else { &[] }
}

fn is_called(port: &Port, axis: usize, name: &str) -> bool {
    let Extent::Symbolic(symbol) = &extents(port)[axis] else { return false };
    name == *symbol || name == format!("{}:{axis}", port.name)
}

struct Maker<'a> {
    sizes: &'a [(String, usize)],
    rng: Rng,
    /// How many more elements it may make.
    room: usize,
    device: &'a Device,
}

impl Maker<'_> {
    fn value(&mut self, port: &Port) -> Result<Value> {
        let element = match port.kind {
            Type::Tensor(element, Some(_)) => element,
            Type::Optional(_) => return Ok(Value::absent(self.device)),
            _ => bail!("its type is {}", port.kind),
        };
        let size = |(axis, extent): (usize, &Extent)| {
            let given = self.sizes.iter().rfind(|(name, _)| is_called(port, axis, name));
            if let Extent::Fixed(size) = *extent { size } else { given.map_or(1, |it| it.1) }
        };
        let shape = Vec::from_iter(extents(port).iter().enumerate().map(size));
        let count = shape.iter().try_fold(1usize, |count, &size| count.checked_mul(size));
        let count = count.filter(|&count| count <= self.room);
        let count = count.with_context(|| format!("the shape {shape:?} is too large"))?;
        self.room -= count;

        // Zeros and ones are valid as nearly any index, and a mask should hide nothing.
        let (rng, is_mask) = (&mut self.rng, port.name.contains("mask"));
        let data = match element.kind() {
            Kind::Float if is_mask => TensorData::new(vec![1f32; count], shape),
            Kind::Float => {
                TensorData::new((0..count).map(|_| 2.0 * rng.f32() - 1.0).collect(), shape)
            }
            Kind::Int => TensorData::new(
                (0..count).map(|_| i32::from(is_mask || rng.bool())).collect(),
                shape,
            ),
            Kind::Bool => TensorData::new(vec![is_mask; count], shape),
            _ => return Ok(Value::from_strings(vec!["text".into(); count], &shape, self.device)?),
        };
        Ok(Value::from_data(data, self.device)?)
    }
}
