//! Non-max suppression in all its forms.

use litesmith_core::{Rule, SourceOp};
use litesmith_ir::Result;
use litesmith_library::Expr;
use litesmith_library::image::{self, Limits};

use super::formula::formula;

pub(super) const RULES: &[Rule] = &[
    formula!("NonMaxSuppression", |op, [boxes, scores, count]| {
        let overlap = scores.number(op.get_or("iou_threshold", 0.5)?);
        image::suppress(boxes, scores, Limits { count, overlap, score: scores.number(f32::MIN.into()) })?.indices
    }),
    formula!("NonMaxSuppressionV2", |_, [boxes, scores, count, overlap]| {
        image::suppress(boxes, scores, Limits { count, overlap, score: scores.number(f32::MIN.into()) })?.indices
    }),
    formula!("NonMaxSuppressionV3 NonMaxSuppressionV4", |op, [boxes, scores, count, overlap, score]| {
        let indices = image::suppress(boxes, scores, Limits { count, overlap, score })?.indices;
        with_count(op, &[indices], count)?
    }),
    formula!("NonMaxSuppressionV5", |op, [boxes, scores, count, overlap, score, sigma]| {
        let picks = image::suppress_softly(boxes, scores, Limits { count, overlap, score }, sigma)?;
        with_count(op, &[picks.indices, picks.scores], count)?
    }),
    formula!("NonMaxSuppressionWithOverlaps", |_, [overlaps, scores, count, overlap, score]| {
        image::suppress_by_overlaps(overlaps, scores, Limits { count, overlap, score })?.indices
    }),
    formula!("CombinedNonMaxSuppression", |op, [boxes, scores, count, total, overlap, score]| {
        let mut total = total.to_size();
        if op.get_or("pad_per_class", false)? {
            total = total.minimum(count.to_size() * scores.dim(2));
        }
        let boxes_and_rest = image::suppress_by_class(boxes, scores, Limits { count, overlap, score }, &total)?;
        let [boxes, scores, classes, counts] = boxes_and_rest;
        [if op.get_or("clip_boxes", true)? { boxes.clamp(0, 1) } else { boxes }, scores, classes, counts]
    }),
];

/// The vectors of picks, padded if the op asks for it, and then their true length.
fn with_count<'a>(op: &SourceOp, vectors: &[Expr<'a>], most: Expr<'a>) -> Result<Vec<Expr<'a>>> {
    let (length, mut results) = (vectors[0].dim(0), vectors.to_vec());
    if op.get_or("pad_to_max_output_size", false)? {
        let (most, scope) = (most.to_size(), most.scope());
        // One zero is put behind the picks, and read for all the rest. That keeps the padded length known.
        let places = scope.iota(&most).minimum(&length);
        results
            .iter_mut()
            .for_each(|vector| *vector = vector.pad(0, litesmith_library::dims![0, 1], 0).gather(places, 0));
    }
    results.push(most.scope().int(length));
    Ok(results)
}
