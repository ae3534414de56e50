//! The Object Detection API's marker for LiteRT's own post-processing operator.

use litesmith_core::{Builder, Rule};
use litesmith_ir::{Attrs, CoreOp, Diagnostic, Result, Value, ensure};

pub(super) const RULES: &[Rule] =
    &[Rule::many("TFLite_Detection_PostProcess", |b, op| post_process(b, op.attrs, &op.all_inputs()?))
        .limits("becomes the custom operator of that name, which stock runtimes have; a batch of one")];

/// Gives the boxes, the classes, the scores and their count.
pub(super) fn post_process(b: &mut Builder, marked: &Attrs, operands: &[Value]) -> Result<Vec<Value>> {
    ensure!(operands.len() == 3, "the detection marker takes boxes, scores and anchors, not {} values", operands.len());
    let options = options(marked).map_err(|error| error.note("it is an option of TFLite_Detection_PostProcess"))?;
    b.emit_many(CoreOp::DetectionPostProcess { options }, operands)
}

fn options(marked: &Attrs) -> Result<Attrs, Diagnostic> {
    let mut options = Attrs::default()
        .with("detections_per_class", marked.get_or("detections_per_class", 100usize)?)
        .with("use_regular_nms", marked.get_or("use_regular_nms", false)?);
    for name in ["max_detections", "max_classes_per_detection", "num_classes"] {
        options.set(name, marked.get::<usize>(name)?);
    }
    for name in ["nms_score_threshold", "nms_iou_threshold", "y_scale", "x_scale", "h_scale", "w_scale"] {
        options.set(name, marked.get::<f32>(name)?);
    }
    Ok(options)
}
