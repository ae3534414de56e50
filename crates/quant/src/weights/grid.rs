//! Finds the steps that trained weights lie on. A batch norm that was folded in has scaled them.

use super::{magnitude, nearest};

/// A step of which each weight is a multiple that int8 holds; one of the sorted `learned` steps where that fits.
pub(super) fn step_of(weights: &[f32], learned: &[f32]) -> Option<f32> {
    let most = magnitude(weights);
    if most == 0.0 {
        return Some(0.0);
    }
    let fits =
        |step: &f32| weights.iter().map(|weight| weight / step).all(|level| (level - nearest(level)).abs() < 2e-3);
    let steps = || (1..=127).rev().map(|level| most / level as f32).filter(fits);
    let as_learned = |step: f32| {
        let near = learned.get(learned.partition_point(|&known| known < step * (1.0 - 1e-5)));
        near.copied().filter(|&known| known <= step * (1.0 + 1e-5))
    };
    steps().find_map(as_learned).or_else(|| steps().next())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_learned_step_is_preferred_and_weights_off_any_step_have_none() {
        assert_eq!(step_of(&[0.5, -2.5, 1.0], &[0.1, 0.25]), Some(0.1));
        assert_eq!(step_of(&[0.5, -63.5], &[0.1]), Some(0.5));
        assert_eq!(step_of(&[1.0, 0.213_7, 0.590_3, 0.871_9], &[0.1]), None);
    }
}
