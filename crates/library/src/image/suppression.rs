//! Non-max suppression: picks boxes by falling score, and drops those that overlap an earlier pick.

use litesmith_ir::{CoreOp, Dim, Reduction, Result};

use crate::{Expr, dims, map_range, while_loop};

/// Scalars that say what is picked.
#[derive(Clone, Copy)]
pub struct Limits<'a> {
    /// The most boxes to pick.
    pub count: Expr<'a>,
    /// A box is dropped if its overlap with a pick is above this.
    pub overlap: Expr<'a>,
    /// Only boxes whose score is above this take part.
    pub score: Expr<'a>,
}

/// The picked boxes, in order. Of two with equal scores, the earlier comes first.
pub struct Selection<'a> {
    pub indices: Expr<'a>,
    pub scores: Expr<'a>,
}

/// Suppresses by intersection over union.
pub fn suppress<'a>(boxes: Expr<'a>, scores: Expr<'a>, limits: Limits<'a>) -> Result<Selection<'a>> {
    // LiteRT's kernel takes equal scores in no useful order, so it is given ranks, far below any real score.
    let ([count], lowest) = (scores.dims_array()?, scores.number(f32::MIN.into()));
    let [sorted, order] = scores.greater(limits.score).select(scores, lowest).top(&count);
    let ranks = sorted.minimum((scores.scope().iota(&count).cast_like(scores) + 1.0) * -(2f64.powi(100)));
    let limits = Limits { score: lowest, ..limits };
    let [places, picked] = run_kernel(without_empty(boxes, limits.overlap).gather(order, 0), ranks, limits);
    let indices = order.gather(places.narrow(0, 0, picked.to_count()), 0);
    Ok(Selection { indices, scores: scores.gather(indices, 0) })
}

/// Replaces each box that can suppress nothing by one that is far from all others.
///
/// LiteRT's kernel counts on a pick to suppress itself, and would pick such a box again and again.
fn without_empty<'a>(boxes: Expr<'a>, overlap: Expr<'a>) -> Expr<'a> {
    let [start, end] = boxes.split(-1);
    let mut is_harmless = (end - start).reduce(Reduction::Product, &[-1], true).equals(0.0);
    if overlap.known_scalar().is_none_or(|overlap| overlap >= 1.0) {
        is_harmless = is_harmless | overlap.at_least(1.0);
    }
    let top = (boxes.scope().iota(boxes.dim(-2)).to_float() + 1.0) * 2f64.powi(60);
    let left = top.zeros_like();
    is_harmless.select(top.stack(&[left, top + 2f64.powi(60), left + 1.0], 1), boxes.to_float())
}

/// The padded indices of the picks, and their count.
fn run_kernel<'a>(boxes: Expr<'a>, scores: Expr<'a>, limits: Limits<'a>) -> [Expr<'a>; 2] {
    // LiteRT's kernel drops a box whose overlap equals the limit, so the limit is raised by a hair.
    let overlap =
        (limits.overlap.to_float() * (1.0 + f64::from(f32::EPSILON))).clamp(f64::from(f32::MIN_POSITIVE), 1.0);
    let count = limits.count.to_int().minimum(&scores.dim(0));
    boxes.emit_many(CoreOp::NonMaxSuppression, &[scores, count, overlap, limits.score])
}

/// Soft suppression: where `sigma` is positive, an overlap lowers a score and drops nothing.
pub fn suppress_softly<'a>(
    boxes: Expr<'a>,
    scores: Expr<'a>,
    limits: Limits<'a>,
    sigma: Expr<'a>,
) -> Result<Selection<'a>> {
    if sigma.known_scalar() == Some(0.0) {
        return suppress(boxes, scores, limits);
    }
    let [first, second] = with_spare(boxes, 0, 0.0).split(1);
    let (low, high) = (first.minimum(second), first.maximum(second));
    let area = |sides: Expr<'a>| sides.maximum(0.0).reduce(Reduction::Product, &[1], false);
    let areas = area(high - low);
    pick_greedily(scores, limits, &|pick, scores| {
        let shared = area(high.minimum(high.gather(pick, 0)) - low.maximum(low.gather(pick, 0)));
        let overlap = shared.greater(0.0).select(shared / (areas + areas.gather(pick, 0) - shared), 0.0);
        let hard = overlap.greater(limits.overlap).select(f64::NEG_INFINITY, scores);
        sigma.greater(0.0).select(scores * (-0.5 / sigma * overlap.square()).exp(), hard)
    })
}

/// Suppresses by a given matrix of `overlaps[candidate, pick]`.
pub fn suppress_by_overlaps<'a>(overlaps: Expr<'a>, scores: Expr<'a>, limits: Limits<'a>) -> Result<Selection<'a>> {
    let overlaps = with_spare(with_spare(overlaps, 0, 0.0), 1, 0.0);
    let lowered = |pick, scores| overlaps.gather(pick, 1).greater(limits.overlap).select(f64::NEG_INFINITY, scores);
    pick_greedily(scores, limits, &lowered)
}

/// Adds one box's entry to an axis that may be empty, on which LiteRT could not prepare a loop.
fn with_spare(x: Expr, axis: i64, value: f64) -> Expr {
    x.pad(axis, dims![0, 1], value)
}

/// The loop behind what LiteRT's kernel cannot do. `lowered` gives the scores, with a spare one, after a pick.
fn pick_greedily<'a>(
    scores: Expr<'a>,
    limits: Limits<'a>,
    lowered: &dyn Fn(Expr<'a>, Expr<'a>) -> Expr<'a>,
) -> Result<Selection<'a>> {
    let slots = scores.scope().iota(limits.count.to_size().minimum(scores.dim(0)) + 1);
    let scores = with_spare(scores, 0, f64::NEG_INFINITY);
    let boxes = scores.indices_along(0);
    let no_scores = slots.zeros_like().cast_like(scores);
    let [count, _, _, indices, picked_scores] = while_loop(
        [slots.number(0.0), scores, scores.greater(limits.score), slots.zeros_like(), no_scores],
        &|[count, _, is_alive, ..]| count.less(limits.count.to_int()) & is_alive.any_element(),
        &|[count, current, is_alive, indices, picked_scores]| {
            // Scaling raises a negative score, but does not move it forward in the queue.
            let pick = is_alive.select(current.minimum(scores), f64::NEG_INFINITY).argmax(0);
            let (is_slot, next) = (slots.equals(count), lowered(pick, current));
            Ok([
                count + 1,
                next,
                is_alive & boxes.differs(pick) & next.greater(limits.score),
                is_slot.select(pick, indices),
                is_slot.select(current.gather(pick, 0), picked_scores),
            ])
        },
    )?;
    let count = count.to_count();
    Ok(Selection { indices: indices.narrow(0, 0, &count), scores: picked_scores.narrow(0, 0, &count) })
}

/// Suppresses within each class of each picture, and keeps each picture's best `total`.
///
/// It takes `boxes[batch, N, 1 or classes, 4]` and `scores[batch, N, classes]`, and gives the boxes, scores and classes
/// of the picks, padded with zeros, and their counts. Equal scores come in no fixed order.
pub fn suppress_by_class<'a>(
    boxes: Expr<'a>,
    scores: Expr<'a>,
    limits: Limits<'a>,
    total: &Dim,
) -> Result<[Expr<'a>; 4]> {
    let (boxes, scores) = match scores.dim(1).size() {
        Some(1..) => (boxes, scores),
        _ => (with_spare(boxes, 1, 0.0), with_spare(scores, 1, f64::NEG_INFINITY)),
    };
    let (scope, [batch, anchors, classes]) = (scores.scope(), scores.dims_array()?);
    let [_, _, box_sets, _] = boxes.dims_array()?;
    let per_class = limits.count.to_size().minimum(&anchors);
    let boxes = boxes.transpose(&[0, 2, 1, 3]);
    let candidates = without_empty(boxes.reshape(&dims![&batch * &box_sets, &anchors, 4]), limits.overlap);
    let scores = scores.transposed().reshape(&dims![&batch * &classes, &anchors]);

    let slots = scope.iota(&per_class);
    let [indices, counts] = map_range(&(&batch * &classes), [slots, scope.int(0)], &|job| {
        let set = job.floor_div(&classes) * &box_sets + job % &box_sets;
        let limits = Limits { count: scope.int(&per_class), ..limits };
        Ok(run_kernel(candidates.gather(set, 0), scores.gather(job, 0), limits))
    })?;

    let by_picture = dims![&batch, &classes * &per_class];
    let picked_scores = slots.less(counts.expand(1)).select(scores.gather_each(indices, 1), f64::NEG_INFINITY);
    let [best_scores, best] = picked_scores.reshape(&by_picture).top(&total.minimum(&by_picture[1]));
    let best_classes = best.floor_div(&per_class);
    let rows = best_classes % &box_sets * &anchors + indices.reshape(&by_picture).gather_each(best, 1);
    let best_boxes = boxes.reshape(&dims![&batch, &box_sets * &anchors, 4]).gather_each(rows, 1);

    let is_valid = best_scores.greater(f64::NEG_INFINITY);
    let padded = |x: Expr<'a>| is_valid.aligned_with(x).select(x, 0.0).fit(1, total, 0);
    Ok([padded(best_boxes), padded(best_scores), padded(best_classes.to_float()), is_valid.to_int().sum(1)])
}
