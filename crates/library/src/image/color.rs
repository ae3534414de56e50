//! Colour spaces. Hue, saturation and value all run from 0 to 1.

use litesmith_ir::{Reduction, Result, Tensor};

use crate::Expr;

pub fn rgb_to_hsv(rgb: Expr) -> Result<Expr> {
    let [hue, range, value] = hue_range_value(rgb)?;
    Ok(hue.stack(&[value.greater(0.0).select(range / value, 0.0), value], -1))
}

/// The hue, the distance between the greatest and the least channel, and the greatest.
fn hue_range_value(rgb: Expr) -> Result<[Expr; 3]> {
    let [red, green, blue] = rgb.unstack_array(-1)?;
    let value = rgb.max(-1);
    let range = value - rgb.reduce(Reduction::Min, &[-1], false);
    let from_green_or_blue = green.equals(value).select((blue - red) / range + 2.0, (red - green) / range + 4.0);
    let hue =
        range.greater(0.0).select(red.equals(value).select((green - blue) / range, from_green_or_blue) / 6.0, 0.0);
    Ok([hue.less(0.0).select(hue + 1.0, hue), range, value])
}

pub fn hsv_to_rgb(hsv: Expr) -> Result<Expr> {
    let [hue, saturation, value] = hsv.unstack_array(-1)?;
    Ok(from_hue_range_value(hue, saturation * value, value))
}

fn from_hue_range_value<'a>(hue: Expr<'a>, range: Expr<'a>, value: Expr<'a>) -> Expr<'a> {
    let channels = |numbers: [f64; 3]| hue.scope().constant(Tensor::vector(numbers)).cast_like(hue);
    // Green and blue peak at their own hues. Red is least at the hue opposite its own.
    let distance = (hue.expand(-1) * 6.0 - channels([3.0, 2.0, 4.0])).abs();
    let shortfall = (distance * channels([-1.0, 1.0, 1.0]) + channels([2.0, -1.0, -1.0])).clamp(0.0, 1.0);
    value.expand(-1) - shortfall * range.expand(-1)
}

/// Turns the hue of RGB colours by `turn`, and multiplies their saturation by `factor` if there is one.
pub fn map_hsv<'a>(rgb: Expr<'a>, turn: Option<Expr<'a>>, factor: Option<Expr<'a>>) -> Result<Expr<'a>> {
    let [hue, range, value] = hue_range_value(rgb)?;
    let range = factor.map_or(range, |factor| (range * factor).minimum(value).maximum(0.0));
    Ok(from_hue_range_value(turn.map_or(hue, |turn| (hue + turn) % 1.0), range, value))
}

/// Multiplies each pixel's distance from its channel's mean.
pub fn adjust_contrast<'a>(pictures: Expr<'a>, factor: Expr<'a>) -> Expr<'a> {
    let mean = pictures.reduce(Reduction::Mean, &[-3, -2], true);
    (pictures - mean) * factor + mean
}
