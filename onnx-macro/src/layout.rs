//! Which bytes of a model's files go into the binary, and where they then lie.

use std::ops::Range;

use onnx_model_ir::{Data, Model, Span};

/// Tensors this close together are embedded with what lies between them, such as their names.
const MAX_GAP: usize = 256;

/// The part of one file that is embedded.
pub enum Kept {
    All,
    /// In ascending order and apart from each other, each with its offset among the kept bytes.
    Ranges(Vec<(Range<usize>, usize)>),
}

impl Kept {
    /// For each of the model's files. Structs that embed a file whole share it, so one is taken apart
    /// only where `outputs(…)` has cut off a good part of it.
    pub fn of_files(model: &Model) -> Vec<Self> {
        let mut needed = vec![Vec::new(); model.files.len()];
        let constants = model.values.ids().filter_map(|id| model.values.constant(id));
        for part in constants.flat_map(|constant| constant.tensor.parts()) {
            if let Data::File(span, _) = part.data {
                needed[span.file].push(span.offset..span.offset + span.len);
            }
        }
        let kept = |(file, ranges): (&std::path::PathBuf, _)| {
            let size = file.metadata().map_or(0, |metadata| metadata.len());
            let some = Self::joined(ranges);
            let saves = !model.origin.dropped.is_empty() && some.len(size) < size / 8 * 7;
            if saves { some } else { Self::All }
        };
        model.files.iter().zip(needed).map(kept).collect()
    }

    fn joined(mut ranges: Vec<Range<usize>>) -> Self {
        ranges.sort_unstable_by_key(|range| range.start);
        let mut joined: Vec<(Range<usize>, usize)> = Vec::new();
        for range in ranges {
            match joined.last_mut() {
                Some((last, _)) if range.start <= last.end + MAX_GAP => {
                    last.end = last.end.max(range.end)
                }
                last => {
                    let offset = last.map_or(0, |(last, offset)| *offset + last.len());
                    joined.push((range, offset));
                }
            }
        }
        Self::Ranges(joined)
    }

    /// Of a file of `size` bytes.
    pub fn len(&self, size: u64) -> u64 {
        match self {
            Self::All => size,
            Self::Ranges(ranges) => ranges.iter().map(|(range, _)| range.len() as u64).sum(),
        }
    }

    /// Where one of the model's tensors lies among the kept bytes.
    pub fn locate(&self, span: Span) -> Span {
        let Self::Ranges(ranges) = self else { return span };
        let (range, offset) =
            &ranges[ranges.partition_point(|(it, _)| it.start <= span.offset) - 1];
        Span { offset: offset + (span.offset - range.start), ..span }
    }
}
