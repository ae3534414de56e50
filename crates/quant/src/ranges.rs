//! Chooses the range of a tensor by the error that it causes, which may clip rare values.

/// Values fall into bins by their sign, their exponent and the first bits of their mantissa.
const SHIFT: u32 = 19;
const BINS: usize = 1 << (32 - SHIFT);
/// At most about this many values of one tensor are counted.
const COUNTED: usize = 1 << 15;

/// An interval that holds 0.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Range {
    pub low: f32,
    pub high: f32,
}

impl Range {
    /// Of the finite values.
    pub fn of(values: &[f32]) -> Range {
        let finite = values.iter().filter(|value| value.is_finite());
        finite.fold(Range::default(), |range, &value| range.union(Range { low: value, high: value }))
    }

    pub fn union(self, other: Range) -> Range {
        Range { low: self.low.min(other.low), high: self.high.max(other.high) }
    }

    pub fn magnitude(self) -> f32 {
        self.high.max(-self.low)
    }
}

#[derive(Clone)]
pub(crate) struct Histogram {
    counts: Vec<u32>,
}

impl Default for Histogram {
    fn default() -> Histogram {
        Histogram { counts: vec![0; BINS] }
    }
}

impl Histogram {
    /// Counts an even share of the values, and those that are far out however rare they are.
    pub fn of(values: &[f32]) -> Histogram {
        let mut histogram = Histogram::default();
        // A prime step does not fall into line with the channels.
        let step = [1, 7, 31, 127].into_iter().find(|step| values.len() / step <= COUNTED).unwrap_or(509);
        let common =
            values.iter().step_by(step).filter(|x| x.is_finite()).fold(0f32, |most, x| most.max(x.abs())) / 2.0;
        let mut count = |x: f32, weight: usize| {
            let bin = &mut histogram.counts[(x.to_bits() >> SHIFT) as usize];
            *bin = bin.saturating_add(weight as u32);
        };
        values.iter().step_by(step).filter(|x| x.abs() <= common).for_each(|&x| count(x, step));
        values.iter().filter(|x| x.abs() > common && x.is_finite()).for_each(|&x| count(x, 1));
        histogram
    }

    pub fn merge(&mut self, other: &Histogram) {
        self.counts.iter_mut().zip(&other.counts).for_each(|(own, other)| *own = own.saturating_add(*other));
    }

    /// The middle of each bin that is not empty, with its count.
    fn bins(&self) -> Vec<(f64, f64)> {
        let middle = |bin: usize| f64::from(f32::from_bits((bin as u32) << SHIFT | 1 << (SHIFT - 1)));
        self.counts
            .iter()
            .enumerate()
            .filter(|(_, count)| **count > 0)
            .map(|(bin, &count)| (middle(bin), count.into()))
            .collect()
    }

    /// A range that holds all that was counted.
    pub fn bounds(&self) -> Range {
        let outer_edge = |(middle, _): (f64, f64)| f32::from_bits((middle as f32).to_bits() | ((1 << SHIFT) - 1));
        Range::of(&self.bins().into_iter().map(outer_edge).filter(|edge| edge.is_normal()).collect::<Vec<_>>())
    }

    /// The part of `whole` whose 256 steps give the least squared error. `whole` may come from more samples than were
    /// counted, so its ends count as values too.
    pub fn best_range(&self, whole: Range) -> Range {
        let mut bins = self.bins();
        bins.retain(|(middle, _)| middle.abs() >= f32::MIN_POSITIVE.into());
        bins.extend([(whole.low.into(), 1.0), (whole.high.into(), 1.0)]);
        let error = |range: Range| {
            let (low, high) = (f64::from(range.low), f64::from(range.high));
            let rounding = ((high - low) / 255.0).powi(2) / 12.0;
            let of_bin = |&(x, count): &(f64, f64)| count * ((x - x.clamp(low, high)).powi(2) + rounding.min(x * x));
            bins.iter().map(of_bin).sum::<f64>()
        };
        let shares = || (0..24).map(|step| 0.93f32.powi(step));
        let best = |candidates: &mut dyn Iterator<Item = Range>| {
            candidates
                .map(|range| (error(range), range))
                .min_by(|a, b| a.0.total_cmp(&b.0))
                .map_or(whole, |best| best.1)
        };
        let capped = best(&mut shares().map(|share| Range { high: whole.high * share, ..whole }));
        best(&mut shares().map(|share| Range { low: whole.low * share, ..capped }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn best(values: &[f32]) -> Range {
        let histogram = Histogram::of(values);
        assert!(histogram.bounds().high >= Range::of(values).high);
        histogram.best_range(Range::of(values))
    }

    #[test]
    fn an_even_spread_is_not_clipped() {
        let values: Vec<f32> = (-500..=1000).map(|i| i as f32).collect();
        assert_eq!(best(&values), Range { low: -500.0, high: 1000.0 });
    }

    #[test]
    fn one_outlier_among_millions_is_clipped() {
        let mut values: Vec<f32> = (0..3_000_000).map(|i| (i % 1000) as f32 / 1000.0).collect();
        values[1] = 10.0;
        assert!((1.0..4.0).contains(&best(&values).high));
    }
}
