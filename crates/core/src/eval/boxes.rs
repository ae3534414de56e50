//! Choosing among overlapping boxes, by the rules of LiteRT's kernels.

use std::collections::BinaryHeap;

use litesmith_ir::{Attrs, Result, ensure};
use litesmith_tensor::{DType, Tensor};

use super::check::{self, WithOptional};

/// Two opposite corners, each as `y, x`.
type Corners = [f32; 4];

fn floats(x: &Tensor) -> Result<Vec<f32>> {
    check::float(x)?;
    Ok(x.cast(DType::F32).into_vec())
}

/// The area of the intersection over that of the union.
fn overlap(a: Corners, b: Corners) -> f32 {
    let ordered = |[y, x, v, u]: Corners| [y.min(v), x.min(u), y.max(v), x.max(u)];
    let area = |[top, left, bottom, right]: Corners| (bottom - top).max(0.0) * (right - left).max(0.0);
    let (a, b) = (ordered(a), ordered(b));
    let shared = area([a[0].max(b[0]), a[1].max(b[1]), a[2].min(b[2]), a[3].min(b[3])]);
    if area(a) <= 0.0 || area(b) <= 0.0 { 0.0 } else { shared / (area(a) + area(b) - shared) }
}

/// A box that waits its turn. The greatest has the best score, and of those the least index.
#[derive(Clone, Copy, PartialEq)]
struct Candidate {
    index: usize,
    score: f32,
    /// How many of the chosen boxes it has been compared with.
    compared: usize,
}

impl Eq for Candidate {}

impl Ord for Candidate {
    fn cmp(&self, other: &Candidate) -> std::cmp::Ordering {
        self.score.total_cmp(&other.score).then(other.index.cmp(&self.index))
    }
}

impl PartialOrd for Candidate {
    fn partial_cmp(&self, other: &Candidate) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

pub fn non_max_suppression(([boxes, scores, most, iou, threshold], sigma): WithOptional<5>) -> Result<Vec<Tensor>> {
    let [count] = check::dims(scores, "the scores")?;
    ensure!(boxes.shape() == [count, 4], "boxes of shape {:?} do not fit {count} scores", boxes.shape());
    let most = check::count(most, "the greatest count")?;
    check::size(DType::I32, &[most])?;
    let scalar = |x: &Tensor| -> Result<f32> { Ok(check::number(x, "a threshold")?.to_f64() as f32) };
    let (iou, threshold, softness) = (scalar(iou)?, scalar(threshold)?, sigma.map_or(Ok(0.0), scalar)?);
    let corners = floats(boxes)?;
    let corners: &[Corners] = corners.as_chunks().0;
    let all = floats(scores)?.into_iter().enumerate().map(|(index, score)| Candidate { index, score, compared: 0 });
    let mut queue: BinaryHeap<Candidate> = all.filter(|candidate| candidate.score > threshold).collect();
    let (wanted, mut chosen) = (most.min(queue.len()), Vec::<Candidate>::new());
    while let Some(candidate) = queue.pop().filter(|_| chosen.len() < wanted) {
        let mut overlaps =
            chosen[candidate.compared..].iter().rev().map(|c| overlap(corners[c.index], corners[candidate.index]));
        let decay = |overlap: f32| if softness > 0.0 { (-0.5 / softness * overlap * overlap).exp() } else { 1.0 };
        let left = overlaps.try_fold(candidate.score, |score, overlap| {
            Some(score * decay(overlap)).filter(|&score| overlap < iou && score > threshold || overlap.is_nan())
        });
        // Even a chosen box goes back, and leaves when it meets itself.
        queue.extend(left.filter(|score| !score.is_nan()).map(|score| Candidate {
            score,
            compared: chosen.len(),
            ..candidate
        }));
        if left == Some(candidate.score) {
            chosen.push(candidate);
        }
    }
    let (mut indices, mut kept): (Vec<i32>, Vec<f32>) = chosen.iter().map(|c| (c.index as i32, c.score)).unzip();
    indices.resize(most, 0);
    kept.resize(most, 0.0);
    let kept = sigma.map(|_| Tensor::vector(kept).cast(scores.dtype()));
    Ok([Some(Tensor::vector(indices)), kept, Some(Tensor::scalar(chosen.len() as i32))].into_iter().flatten().collect())
}

/// One anchor's box, taken for one class.
#[derive(Clone, Copy)]
struct Detection {
    anchor: usize,
    class: usize,
    score: f32,
}

fn best_first(mut detections: Vec<Detection>, most: usize) -> Vec<Detection> {
    detections.sort_by(|a, b| b.score.total_cmp(&a.score));
    detections.truncate(most);
    detections
}

/// A detector's decoded boxes, with what decides among them.
struct Detector {
    boxes: Vec<Corners>,
    /// A row for each anchor, whose last `classes` entries count. Any before them is the background.
    scores: Vec<f32>,
    columns: usize,
    classes: usize,
    least_score: f32,
    most_overlap: f32,
}

impl Detector {
    fn new([encodings, scores, anchors]: [&Tensor; 3], options: &Attrs) -> Result<Detector> {
        let ([batch, count, width], [_, _, columns]) =
            (check::dims(encodings, "the box encodings")?, check::dims(scores, "the scores")?);
        let classes: usize = options.get("num_classes")?;
        let fits = batch == 1 && width >= 4 && scores.shape()[..2] == [1, count] && anchors.shape() == [count, 4];
        let shapes = [encodings, scores, anchors].map(Tensor::shape);
        ensure!(
            fits && (1..=columns).contains(&classes),
            "the shapes {shapes:?} are not one picture's {classes} classes"
        );
        let scales: [f32; 4] =
            [options.get("y_scale")?, options.get("x_scale")?, options.get("h_scale")?, options.get("w_scale")?];
        let decode = |(encoding, anchor): (&[f32], &[f32])| {
            let [y, x, h, w] = [0, 1, 2, 3].map(|i| f64::from(encoding[i]) / f64::from(scales[i]));
            let [at_y, at_x, tall, wide] = [0, 1, 2, 3].map(|i| f64::from(anchor[i]));
            let [y, x, h, w] =
                [y * tall + at_y, x * wide + at_x, 0.5 * h.exp() * tall, 0.5 * w.exp() * wide].map(|v| v as f32);
            [y - h, x - w, y + h, x + w]
        };
        let boxes = floats(encodings)?.chunks(width).zip(floats(anchors)?.chunks(4)).map(decode).collect();
        let (least_score, most_overlap) = (options.get("nms_score_threshold")?, options.get("nms_iou_threshold")?);
        Ok(Detector { boxes, scores: floats(scores)?, columns, classes, least_score, most_overlap })
    }

    fn detection(&self, anchor: usize, class: usize) -> Detection {
        Detection { anchor, class, score: self.scores[(anchor + 1) * self.columns - self.classes + class] }
    }

    fn best_classes(&self, anchor: usize, most: usize) -> Vec<Detection> {
        best_first((0..self.classes).map(|class| self.detection(anchor, class)).collect(), most)
    }

    /// Takes one detection for each anchor, and keeps the best of those that overlap.
    fn suppress(&self, detection: &dyn Fn(usize) -> Detection, most: usize) -> Vec<Detection> {
        let likely = (0..self.boxes.len()).map(detection).filter(|found| found.score >= self.least_score);
        let mut kept = Vec::<Detection>::new();
        for next in best_first(likely.collect(), usize::MAX) {
            let hides =
                |other: &Detection| overlap(self.boxes[other.anchor], self.boxes[next.anchor]) > self.most_overlap;
            if kept.len() < most && !kept.iter().any(hides) {
                kept.push(next);
            }
        }
        kept
    }
}

pub fn detection_post_process(inputs: [&Tensor; 3], options: &Attrs) -> Result<Vec<Tensor>> {
    let detector = Detector::new(inputs, options)?;
    let (most, per_box): (usize, usize) =
        (options.get("max_detections")?, options.get_or("max_classes_per_detection", 1)?);
    ensure!(per_box > 0, "`max_classes_per_detection` cannot be 0");
    check::size(DType::F32, &[most, per_box, 4])?;
    // Each entry is a detection with its place in the results.
    let (count, placed): (usize, Vec<(usize, Detection)>) = if options.get_or("use_regular_nms", false)? {
        let per_class = options.get_or("detections_per_class", 100)?.min(most);
        let of_class = |class| detector.suppress(&|anchor| detector.detection(anchor, class), per_class);
        let kept = best_first((0..detector.classes).flat_map(of_class).collect(), most);
        (kept.len(), kept.into_iter().enumerate().collect())
    } else {
        let kept = detector.suppress(&|anchor| detector.best_classes(anchor, 1)[0], most);
        let classes =
            |(i, found): (usize, &Detection)| (i * per_box..).zip(detector.best_classes(found.anchor, per_box));
        (kept.len(), kept.iter().enumerate().flat_map(classes).collect())
    };
    let room = most * per_box;
    let (mut boxes, mut classes, mut scores) = (vec![[0.0; 4]; room], vec![0.0; room], vec![0.0; room]);
    for (place, found) in placed {
        (boxes[place], classes[place], scores[place]) = (detector.boxes[found.anchor], found.class as f32, found.score);
    }
    Ok(vec![
        Tensor::new([1, room, 4], boxes.into_flattened()),
        Tensor::new([1, room], classes),
        Tensor::new([1, room], scores),
        Tensor::vector([count as f32]),
    ])
}
