//! What comes before and after a vision model.

use super::prelude::*;

pub const RULES: &[Rule] = &[
    rule(Onnx::ImageDecoder, 20, image_decoder)
        .limits("No JPEG 2000.")
        .needs_feature("image", cfg!(feature = "image")),
    rule(Onnx::NonMaxSuppression, 10, non_max_suppression),
];

fn image_decoder(node: &mut Reader) -> Result<Lowered> {
    let (stream, format) = (node.input(0)?, node.variant("pixel_format")?);
    let channels = if format == PixelFormat::Grayscale { 1i64 } else { 3 };
    let output = Fact::new(Element::U8, vec![Dim::UNKNOWN, Dim::UNKNOWN, channels.into()]);
    ImageDecoder { stream, format }.returns(output)
}

fn non_max_suppression(node: &mut Reader) -> Result<Lowered> {
    let ([boxes, scores], centred) = (node.inputs()?, node.int("center_point_box", 0)?);
    ensure!(
        matches!(centred, 0 | 1),
        "attribute \"center_point_box\": expected 0 or 1, found {centred}"
    );
    let [most, iou_threshold, score_threshold] =
        [2, 3, 4].map(|position| node.optional_input(position));
    NonMaxSuppression {
        boxes,
        scores,
        most_per_class: most,
        iou_threshold,
        score_threshold,
        centred: centred == 1,
    }
    .returns(Fact::new(Element::I64, vec![Dim::UNKNOWN, 3i64.into()]))
}
