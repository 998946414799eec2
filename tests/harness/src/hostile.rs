//! Spoils a recorded input in the ways that callers and their data do.

use onnx_model::Element;

use crate::recorded::{Elements, Recorded};

const INTS: [i128; 7] = [-1, 0, 1, 33, 1 << 40, i64::MAX as i128, i64::MIN as i128];
const FLOATS: [f64; 6] = [f64::NAN, f64::INFINITY, -1e30, 1e30, 0.0, -1.0];

/// Sizes, scales, indices and bounds come in tensors up to this size.
const SMALL: usize = 64;

impl Recorded {
    /// With an axis longer, of size one or empty, with an axis more or fewer, or with an item
    /// fewer.
    pub(crate) fn misshapen(&self) -> Vec<Self> {
        let (element, shape, elements) = match self {
            Self::Tensor(element, shape, elements) if !shape.contains(&0) => {
                (*element, shape, elements)
            }
            Self::Sequence(items) => {
                return vec![Self::Sequence(items.iter().skip(1).cloned().collect())];
            }
            _ => return vec![],
        };
        let resized = |axis: usize, size| [&shape[..axis], &[size], &shape[axis + 1..]].concat();
        let sizes = (0..shape.len())
            .flat_map(|axis| [shape[axis] + 1, 1, 0].map(|size| resized(axis, size)));
        let ranks = [vec![], shape.iter().skip(1).copied().collect(), [&[2], &shape[..]].concat()];
        let filled = |shape: Vec<usize>| {
            let count = shape.iter().product();
            let elements = match elements {
                Elements::Floats(all) => {
                    Elements::Floats(all.iter().copied().cycle().take(count).collect())
                }
                Elements::Ints(all) => {
                    Elements::Ints(all.iter().copied().cycle().take(count).collect())
                }
                Elements::Strings(all) => {
                    Elements::Strings(all.iter().cloned().cycle().take(count).collect())
                }
            };
            Self::Tensor(element, shape, elements)
        };
        sizes.chain(ranks).filter(|other| other != shape).map(filled).collect()
    }

    /// With an awkward number in the first or the last place.
    pub(crate) fn with_awkward_numbers(&self) -> Vec<Self> {
        let Self::Tensor(element, shape, elements) = self else { return vec![] };
        let spoiled = match elements {
            Elements::Floats(all) => {
                let awkward = if all.len() <= SMALL { &FLOATS[..] } else { &FLOATS[..2] };
                Vec::from_iter(at_either_end(all, awkward).map(Elements::Floats))
            }
            Elements::Ints(all) => {
                let (least, most) = range(*element);
                let mut awkward = INTS.map(|int| int.clamp(least, most)).to_vec();
                awkward.dedup();
                at_either_end(all, &awkward).map(Elements::Ints).collect()
            }
            Elements::Strings(_) => vec![],
        };
        spoiled
            .into_iter()
            .map(|elements| Self::Tensor(*element, shape.clone(), elements))
            .collect()
    }
}

fn at_either_end<T: Copy>(all: &[T], numbers: &[T]) -> impl Iterator<Item = Vec<T>> {
    let ends = (0..all.len()).filter(|&at| at == 0 || at == all.len() - 1);
    ends.flat_map(move |at| {
        numbers.iter().map(move |&number| [&all[..at], &[number], &all[at + 1..]].concat())
    })
}

fn range(element: Element) -> (i128, i128) {
    let name = element.to_string();
    let bits: u32 = name[1..].parse().unwrap_or(1);
    if name.starts_with('i') {
        (-1 << (bits - 1), (1 << (bits - 1)) - 1)
    } else {
        (0, (1 << bits) - 1)
    }
}
