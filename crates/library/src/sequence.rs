//! Scanning, searching, sorting and counting.

use litesmith_ir::{CoreOp, DType, Dim, Result};

use crate::{Expr, dims, while_loop};

/// A table of at most this many entries is searched by comparing with all of them.
const MAX_LINEAR_SEARCH: usize = 32;

/// What a scan combines each element with.
#[derive(Clone, Copy, Debug, Default)]
pub struct Scan {
    pub axis: i64,
    /// Whether an element itself is left out.
    pub exclusive: bool,
    /// Whether it is the elements after it, and not those before.
    pub reverse: bool,
}

impl Scan {
    /// Runs the associative `combine`, whose identity is `neutral`, in a logarithmic number of steps.
    pub fn run<'a>(self, x: Expr<'a>, neutral: f64, combine: fn(Expr<'a>, Expr<'a>) -> Expr<'a>) -> Result<Expr<'a>> {
        let Scan { axis, exclusive, reverse } = self;
        let oriented = |x: Expr<'a>| if reverse { x.reverse(axis) } else { x };
        let (length, x) = (x.dim(axis), oriented(x).delayed(axis, i64::from(exclusive), neutral));
        if let Some(length) = length.known() {
            let distances = (0..62).map(|power| 1i64 << power).take_while(|&distance| distance < length);
            return Ok(oriented(distances.fold(x, |x, distance| combine(x.delayed(axis, distance, neutral), x))));
        }
        let [_, scanned] =
            while_loop([x.scope().int(1), x], &|[distance, _]| distance.less(&length), &|[distance, x]| {
                let earlier = x.gather((x.scope().iota(&length) - distance).maximum(0), axis);
                Ok([distance * 2, x.indices_along(axis).less(distance).select(x, combine(earlier, x))])
            })?;
        Ok(oriented(scanned))
    }
}

/// Where a value goes among those that equal it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Before,
    After,
}

/// The int32 places at which `values[.., M]` would go into the rising `table[.., N]`.
pub fn search_sorted<'a>(table: Expr<'a>, values: Expr<'a>, side: Side) -> Result<Expr<'a>> {
    let precedes = |entry: Expr<'a>, value: Expr<'a>| match side {
        Side::Before => entry.less(value),
        Side::After => !value.less(entry),
    };
    let length = table.dim(-1);
    if length.size().is_some_and(|length| length <= MAX_LINEAR_SEARCH) {
        return Ok(precedes(table.expand(-2), values.expand(-1)).to_int().sum(-1));
    }
    let start = values.to_int().zeros_like();
    let [place, _] =
        while_loop([start, start + &length], &|[low, high]| low.less(high).any_element(), &|[low, high]| {
            let middle = (low + (high - low).floor_div(2)).minimum(&(&length - 1));
            let is_past = precedes(table.gather_each(middle, -1), values);
            Ok([is_past.select(middle + 1, low), is_past.select(high, middle)])
        })?;
    Ok(place)
}

/// The indices that put a vector of signed keys in rising order. Equal keys keep theirs.
pub fn rising_order(keys: Expr) -> Expr {
    (-keys).top(&keys.dim(0))[1]
}

/// How often each id below `count` occurs in a vector, as int32.
pub fn occurrences<'a>(ids: Expr<'a>, count: &Dim) -> Expr<'a> {
    let count = ids.scope().int(count);
    ids.to_int().then(&|b, ids| crate::occurrences(b, ids, count.value()?))
}

/// The sums `[rows, bins]` of the `weights` of the entries in each row and bin. Entries past the last bin are dropped.
pub fn bin_sums<'a>(weights: Expr<'a>, [row, bin]: [Expr<'a>; 2], [rows, bins]: &[Dim; 2]) -> Expr<'a> {
    let ids = bin.is_within(bins).select(row.to_int() * bins + bin.to_int(), -1);
    weights.flatten().segment_sum(ids.flatten(), &(rows * bins)).reshape(&dims![rows, bins])
}

/// The distinct elements of a vector in order of appearance, and the int32 index of each element among them.
pub fn unique(x: Expr) -> [Expr; 2] {
    x.emit_many(CoreOp::Unique { index: DType::I32 }, &[])
}

/// How far apart neighbours along each axis lie in a flattened tensor whose shape is the vector `shape`.
fn strides(shape: Expr) -> Result<Expr> {
    Scan { axis: 0, exclusive: true, reverse: true }.run(shape, 1.0, std::ops::Mul::mul)
}

/// The flat indices of `coordinates[.., rank]`.
pub fn ravel<'a>(coordinates: Expr<'a>, shape: Expr<'a>) -> Result<Expr<'a>> {
    Ok((coordinates * strides(shape.cast_like(coordinates))?).sum(-1))
}

/// The coordinates `[.., rank]` of flat indices.
pub fn unravel<'a>(indices: Expr<'a>, shape: Expr<'a>) -> Result<Expr<'a>> {
    let shape = shape.cast_like(indices).maximum(1);
    Ok(indices.expand(-1).floor_div(strides(shape)?) % shape)
}
