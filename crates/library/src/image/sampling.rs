//! Reads pictures at computed coordinates: crops and warps.

use litesmith_ir::{Dim, Interpolation, Result};

use crate::{Expr, dims};

/// Pictures as one list of pixels, with the picture that each sample comes from.
struct Pixels<'a> {
    list: Expr<'a>,
    picture: Expr<'a>,
    height: Dim,
    width: Dim,
}

impl<'a> Pixels<'a> {
    /// `picture` has one index for each entry along the first of the samples' three axes.
    fn new(pictures: Expr<'a>, picture: Expr<'a>) -> Result<Pixels<'a>> {
        let [batch, height, width, channels] = pictures.dims_array()?;
        let list = pictures.reshape(&dims![batch * &height * &width, channels]);
        Ok(Pixels { list, picture: picture.to_int().expand(1).expand(2), height, width })
    }

    /// The pixels at whole float coordinates. Outside the picture it is `fill`, or else the nearest edge.
    fn at(&self, y: Expr<'a>, x: Expr<'a>, fill: Option<Expr<'a>>) -> Expr<'a> {
        // The comparison also keeps NaN from becoming an index.
        let index = |at: Expr<'a>, size: &Dim| at.greater(0.0).select(at.minimum(&(size - 1)), 0.0).to_int();
        let row = self.picture * &self.height + index(y, &self.height);
        let pixels = self.list.gather(row * &self.width + index(x, &self.width), 0).to_float();
        fill.map_or(pixels, |fill| {
            (y.is_within(&self.height) & x.is_within(&self.width)).expand(-1).select(pixels, fill)
        })
    }

    fn sample(&self, y: Expr<'a>, x: Expr<'a>, method: Interpolation, fill: Option<Expr<'a>>) -> Expr<'a> {
        if method == Interpolation::Nearest {
            return self.at(y.round_away(), x.round_away(), fill);
        }
        let between = |at: Expr<'a>, read: &dyn Fn(Expr<'a>) -> Expr<'a>| {
            let (below, above) = (read(at.floor()), read(at.ceil()));
            below + (above - below) * (at - at.floor()).expand(-1)
        };
        between(y, &|y| between(x, &|x| self.at(y, x, fill)))
    }
}

/// Float32 crops `[boxes, size.., channels]`, of which each comes from the picture that `box_pictures` names.
///
/// A box's corners are shares of the picture, with 0 and 1 at the middles of its outer pixels.
pub fn crop_and_resize<'a>(
    pictures: Expr<'a>,
    [boxes, box_pictures]: [Expr<'a>; 2],
    size: &[Dim; 2],
    method: Interpolation,
    fill: f64,
) -> Result<Expr<'a>> {
    let (scope, pixels) = (boxes.scope(), Pixels::new(pictures, box_pictures)?);
    let [top, left, bottom, right] = boxes.split(1);
    let coordinates = |start: Expr<'a>, end: Expr<'a>, inputs: &Dim, outputs: &Dim| {
        let (last, gaps) = (scope.int(inputs - 1).to_float(), scope.int(outputs - 1).to_float());
        let spread = start * last + scope.iota(outputs).to_float() * ((end - start) * last / gaps);
        let at = if outputs.differs_from(&1.into()) {
            spread
        } else {
            gaps.greater(0.0).select(spread, (start + end) * 0.5 * last)
        };
        (at, at.at_least(0.0) & at.at_most(last))
    };
    let (y, has_row) = coordinates(top, bottom, &pixels.height, &size[0]);
    let (x, has_column) = coordinates(left, right, &pixels.width, &size[1]);
    let is_inside = (has_row.expand(2) & has_column.expand(1)).expand(-1);
    Ok(is_inside.select(pixels.sample(y.expand(2), x.expand(1), method, None), fill))
}

/// One float32 crop of `size` from each picture, from the whole `corners[batch, 2]` on, with zeros outside.
pub fn crop_at<'a>(pictures: Expr<'a>, corners: Expr<'a>, size: &[Dim; 2]) -> Result<Expr<'a>> {
    let scope = pictures.scope();
    let pixels = Pixels::new(pictures, scope.iota(pictures.dim(0)))?;
    let [top, left] = corners.to_float().split(1);
    let (y, x) = (top + scope.iota(&size[0]).to_float(), left + scope.iota(&size[1]).to_float());
    Ok(pixels.at(y.expand(2), x.expand(1), Some(scope.float(0.0))))
}

/// What lies beyond a picture's edge.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outside {
    Fill,
    Nearest,
    Reflect,
    Wrap,
}

impl Outside {
    /// The coordinate that stands for `at` on an axis of `size`.
    fn resolve<'a>(self, at: Expr<'a>, size: &Dim) -> Expr<'a> {
        let size = at.scope().int(size).to_float();
        let (below, above) = match self {
            Outside::Fill => return at,
            Outside::Nearest => (at, at),
            Outside::Reflect => {
                let period = size * 2.0;
                let (before, after) = (at + period * (-at / period).floor(), at - period * (at / period).floor());
                let mirrored = after.at_least(size).select(period - after - 1.0, after);
                (before.less(-size).select(before + period, -before - 1.0), mirrored)
            }
            Outside::Wrap => {
                let laps = (at.abs() / (size - 1.0).maximum(1.0)).floor();
                (at + size * (laps + 1.0), at - size * laps)
            }
        };
        at.less(0.0).select(below, at.greater(size - 1.0).select(above, at)).clamp(0.0, size - 1.0)
    }
}

/// Float32 pictures of `size`, through projective maps from output to input.
///
/// Each row of `transforms[1 or batch, 8]` is a 3 by 3 matrix on `(x, y, 1)`, without the last entry, which is 1.
pub fn warp<'a>(
    pictures: Expr<'a>,
    transforms: Expr<'a>,
    size: &[Dim; 2],
    method: Interpolation,
    (outside, fill): (Outside, Expr<'a>),
) -> Result<Expr<'a>> {
    let (scope, fill) = (pictures.scope(), fill.to_float());
    let pixels = Pixels::new(pictures, scope.iota(pictures.dim(0)))?;
    let (row, column) = (scope.iota(&size[0]).to_float().expand(1), scope.iota(&size[1]).to_float());
    let [a, b, c, d, e, f, g, h] = transforms.expand(1).split(2);
    let depth = g * column + h * row + 1.0;
    let x = outside.resolve((a * column + b * row + c) / depth, &pixels.width);
    let y = outside.resolve((d * column + e * row + f) / depth, &pixels.height);
    let samples = pixels.sample(y, x, method, Some(fill).filter(|_| outside == Outside::Fill));
    Ok(depth.equals(0.0).expand(-1).select(fill, samples))
}
