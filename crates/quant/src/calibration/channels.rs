//! The extremes and the mean of a tensor, for each index along its last axis.

/// Means are summed as integers in this unit, so that their order does not matter.
const MEAN_UNIT: f32 = 1.0 / (1 << 20) as f32;
const MAX_CHANNELS: usize = 1 << 14;

/// Values that are not finite take no part.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Channels {
    pub min: Vec<f32>,
    pub max: Vec<f32>,
    pub mean_sums: Vec<i64>,
    /// How many tensors were seen.
    pub count: i64,
}

impl Channels {
    /// A tensor whose last axis has no fixed `width`, or a huge one, counts as one channel.
    pub fn of(values: &[f32], width: Option<usize>) -> Channels {
        let width = width.filter(|&width| width <= MAX_CHANNELS).unwrap_or(1);
        // Narrow rows are taken several at a time, so that the loop is worth vectorizing.
        let lanes = width * 64usize.div_ceil(width);
        let (mut min, mut max, mut sum) = (vec![f32::MAX; lanes], vec![f32::MIN; lanes], vec![0f32; lanes]);
        for row in values.chunks(lanes) {
            for (((&x, min), max), sum) in row.iter().zip(&mut min).zip(&mut max).zip(&mut sum) {
                let x = if x.abs() <= f32::MAX { x } else { 0.0 };
                (*min, *max, *sum) = (if x < *min { x } else { *min }, if x > *max { x } else { *max }, *sum + x);
            }
        }
        let folded = |lanes: &[f32], join: fn(f32, f32) -> f32| -> Vec<f32> {
            (0..width)
                .map(|channel| lanes[channel..].iter().step_by(width).copied().reduce(join).unwrap_or(0.0) + 0.0)
                .collect()
        };
        let rows = (values.len() / width).max(1) as f32;
        let mean_sums =
            folded(&sum, |a, b| a + b).iter().map(|sum| ((sum / rows).clamp(-1e6, 1e6) / MEAN_UNIT) as i64).collect();
        Channels { min: folded(&min, f32::min), max: folded(&max, f32::max), mean_sums, count: 1 }
    }

    pub fn merge(&mut self, other: &Channels) {
        if self.min.len() != other.min.len() {
            return self.clone_from(other);
        }
        self.min.iter_mut().zip(&other.min).for_each(|(own, other)| *own = own.min(*other));
        self.max.iter_mut().zip(&other.max).for_each(|(own, other)| *own = own.max(*other));
        self.mean_sums.iter_mut().zip(&other.mean_sums).for_each(|(own, other)| *own = own.wrapping_add(*other));
        self.count = self.count.saturating_add(other.count);
    }

    pub fn width(&self) -> usize {
        self.min.len()
    }

    pub fn extremes(&self) -> (f32, f32) {
        (self.min.iter().copied().fold(0.0, f32::min), self.max.iter().copied().fold(0.0, f32::max))
    }

    pub fn magnitudes(&self) -> Vec<f32> {
        self.min.iter().zip(&self.max).map(|(min, max)| min.abs().max(max.abs())).collect()
    }

    pub fn means(&self) -> Vec<f32> {
        self.mean_sums.iter().map(|&sum| sum as f32 * MEAN_UNIT / self.count.max(1) as f32).collect()
    }

    /// The statistics after each channel is multiplied by its positive factor.
    pub fn scaled(&self, factors: &[f32]) -> Channels {
        let scale = |values: &[f32]| values.iter().zip(factors).map(|(value, factor)| value * factor).collect();
        let mean_sums =
            self.mean_sums.iter().zip(factors).map(|(&sum, &factor)| (sum as f64 * f64::from(factor)) as i64);
        Channels { min: scale(&self.min), max: scale(&self.max), mean_sums: mean_sums.collect(), count: self.count }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn channels_are_kept_apart_and_merge_in_any_order() {
        let (a, b) = (Channels::of(&[1.0, -2.0, 3.0, -4.0], Some(2)), Channels::of(&[8.0, f32::NAN], Some(2)));
        let (mut first, mut second) = (a.clone(), b.clone());
        first.merge(&b);
        second.merge(&a);
        assert_eq!(first, second);
        assert_eq!(
            (first.extremes(), first.magnitudes(), first.means()),
            ((-4.0, 8.0), vec![8.0, 4.0], vec![5.0, -1.5])
        );
    }
}
