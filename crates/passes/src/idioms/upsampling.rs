//! Pictures that are enlarged by repeating their rows and columns.

use litesmith_core::Miss::NoMatch;
use litesmith_core::{Builder, Rewrite};
use litesmith_ir::{CoreOp, Dim, Interpolation, OpId, Value};

use crate::edit::{move_like, reshape_to};
use crate::view::*;

pub const REWRITES: &[Rewrite] = &[Rewrite::new("upsample", "reshape", upsample)];

/// With half-pixel centers, no rounding error can pick the wrong neighbour.
const NEAREST: CoreOp =
    CoreOp::Resize { method: Interpolation::Nearest, align_corners: false, half_pixel_centers: true };

/// Repeating new axes behind the height or the width, and merging them in, is a resize to the nearest neighbour.
fn upsample(b: &mut Builder, root: OpId) -> Rewritten {
    let result = b.result(root);
    let wide = reshaped(b, result)?;
    let (CoreOp::Tile | CoreOp::BroadcastTo, &[narrow, _]) = definition(b, wide)? else { return Err(NoMatch) };
    matched(is_float32(b, wide) && b.has_one_use(wide) && rank(b, narrow)? == rank(b, wide)?)?;
    let (from, to, one) = (dims(b, narrow)?, dims(b, wide)?, &Dim::Known(1));
    let grown: Vec<usize> = (0..from.len()).filter(|&axis| from[axis] != to[axis]).collect();
    let factors = match (from.len(), &grown[..]) {
        (5, [2]) => [&to[2], one],
        (5, [3]) => [one, &to[3]],
        (6, [2, 4]) => [&to[2], &to[4]],
        _ => return Err(NoMatch),
    };
    let picture: Vec<Dim> =
        (0..from.len()).filter(|axis| !grown.contains(axis)).map(|axis| from[axis].clone()).collect();
    let [Some(rows @ 1..), Some(columns @ 1..)] = factors.map(Dim::known) else { return Err(NoMatch) };
    let enlarged = [picture[0].clone(), &picture[1] * rows, &picture[2] * columns, picture[3].clone()];
    let without_units = |dims: &[Dim]| dims.iter().filter(|dim| !dim.is(1)).cloned().collect::<Vec<_>>();
    matched(grown.iter().all(|&axis| from[axis].is(1)) && without_units(dims(b, result)?) == without_units(&enlarged))?;

    let (x, factors) = match resized_before(b, narrow, &picture) {
        Ok((x, [first_rows, first_columns])) => (x, [first_rows * rows, first_columns * columns]),
        Err(_) => (reshape_to(b, narrow, &picture)?, [rows, columns]),
    };
    let (shape, factors) = (b.shape_of(x)?, b.ints(&factors));
    let size = b.narrow(shape, 0, 1, 2).and_then(|size| b.mul(size, factors))?;
    let resized = b.emit(NEAREST, &[x, size])?;
    Ok(vec![reshape_to(b, resized, &b.dims(result)?).or_else(|_| move_like(b, resized, result))?])
}

/// What `value` is an enlargement of, apart from its unit axes, and by which whole factors.
fn resized_before(b: &Builder, value: Value, picture: &[Dim]) -> Match<(Value, [i64; 2])> {
    let resized = std::iter::successors(Some(value), |&x| reshaped(b, x).ok()).take(3).last().ok_or(NoMatch)?;
    let [x, _] = made_by(b, resized, &NEAREST)?;
    matched(dims(b, resized)? == picture)?;
    let factor =
        |axis: usize| picture[axis].exact_div(&dims(b, x).ok()?[axis])?.known().filter(|&factor| factor < 1 << 16);
    Ok((x, [factor(1).ok_or(NoMatch)?, factor(2).ok_or(NoMatch)?]))
}
