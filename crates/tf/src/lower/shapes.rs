//! Ops that read shapes, change them, or make a tensor from one.

use litesmith_core::{Builder, Rule, SourceOp, broadcast_dims};
use litesmith_ir::{Attr, CoreOp, DType, Dim, Reduction, Result, Value, ensure, error};
use litesmith_library::{self as library, Expr};

use super::formula::formula;
use super::operands::{as_declared, as_index_list, as_one_index, conjugate, sizes_in, with_indices};

pub(super) const RULES: &[Rule] = &[
    Rule::one("Shape", |b, op| shape(b, op, op.input(0)?)),
    Rule::many("ShapeN", |b, op| op.all_inputs()?.into_iter().map(|x| shape(b, op, x)).collect()),
    Rule::one("Size", size),
    Rule::one("Rank", rank),
    Rule::one("EnsureShape", ensure_shape).limits("open sizes are not checked at run time"),
    Rule::one("Reshape", |b, op| shaped(b, CoreOp::Reshape, op.input(0)?, op.input(1)?)),
    Rule::one("ExpandDims", expand_dims),
    Rule::one("Squeeze", squeeze),
    Rule::one("Transpose", |b, op| with_indices(b, op, CoreOp::Transpose)),
    Rule::one("ConjugateTranspose", |b, op| with_indices(b, op, CoreOp::Transpose).and_then(|x| conjugate(b, x))),
    Rule::one("BroadcastTo", |b, op| shaped(b, CoreOp::BroadcastTo, op.input(0)?, op.input(1)?)),
    Rule::one("Fill", fill),
    Rule::one("Empty", empty),
    Rule::one("OnesLike", ones_like),
    Rule::one("Range", |b, op| b.emit(CoreOp::Range, &op.all_inputs()?)),
    formula!("LinSpace", |_, [start, stop, count]| evenly_spaced(start, stop, &count.to_size())),
    Rule::one("BroadcastArgs", broadcast_shapes),
    Rule::many("BroadcastGradientArgs", broadcast_axes),
    Rule::many("ConcatOffset", concat_offsets),
    Rule::one("InvertPermutation", invert_permutation),
    Rule::one("UnravelIndex", unravel_index).limits("the number of dimensions is known"),
    Rule::one("DataFormatDimMap", map_axes),
    Rule::one("DataFormatVecPermute", permute_by_format),
];

fn shape(b: &mut Builder, op: &SourceOp, x: Value) -> Result<Value> {
    let shape = b.shape_of(x)?;
    as_declared(b, op, shape)
}

fn size(b: &mut Builder, op: &SourceOp) -> Result<Value> {
    let shape = shape(b, op, op.input(0)?)?;
    b.reduce(Reduction::Product, shape, &[0], false)
}

fn rank(b: &mut Builder, op: &SourceOp) -> Result<Value> {
    let shape = b.shape_of(op.input(0)?)?;
    let length = b.shape_of(shape)?;
    b.reshape(length, &[])
}

fn ensure_shape(b: &mut Builder, op: &SourceOp) -> Result<Value> {
    let [x] = op.inputs()?;
    let Some(Attr::Shape(Some(sizes))) = op.find("shape") else { return Ok(x) };
    let stated: Vec<Dim> = sizes.iter().map(|&size| Dim::from_signed(size)).collect();
    let Ok(dims) = b.dims(x) else { return Ok(x) };
    let unified: Option<Vec<Dim>> = dims.iter().zip(&stated).map(|(dim, stated)| dim.unify(stated)).collect();
    let unified = unified.filter(|_| dims.len() == stated.len());
    // A new value carries the sizes, as they need not hold where this op does not run.
    b.reshape(
        x,
        &unified.ok_or_else(|| error!("{} does not have the shape {sizes:?} that the model demands", b.ty(x)))?,
    )
}

fn shaped(b: &mut Builder, core: CoreOp, x: Value, shape: Value) -> Result<Value> {
    let shape = as_index_list(b, shape)?;
    b.emit(core, &[x, shape])
}

fn expand_dims(b: &mut Builder, op: &SourceOp) -> Result<Value> {
    let axis = as_one_index(b, op.input(1)?)?;
    b.emit(CoreOp::ExpandDims, &[op.input(0)?, axis])
}

fn squeeze(b: &mut Builder, op: &SourceOp) -> Result<Value> {
    b.emit(CoreOp::Squeeze { axes: op.get_or("squeeze_dims", Vec::new())? }, &op.all_inputs()?)
}

fn fill(b: &mut Builder, op: &SourceOp) -> Result<Value> {
    let [shape, value] = op.inputs()?;
    let value = b.reshape(value, &[])?;
    shaped(b, CoreOp::BroadcastTo, value, shape)
}

fn empty(b: &mut Builder, op: &SourceOp) -> Result<Value> {
    let zero = b.zero(op.result_dtype(0)?);
    shaped(b, CoreOp::BroadcastTo, zero, op.input(0)?)
}

pub(super) fn filled_like(b: &mut Builder, x: Value, scalar: fn(&mut Builder, DType) -> Value) -> Result<Value> {
    let (value, shape) = (scalar(b, b.dtype(x)), b.shape_of(x)?);
    b.emit(CoreOp::BroadcastTo, &[value, shape])
}

fn ones_like(b: &mut Builder, op: &SourceOp) -> Result<Value> {
    let [x] = op.inputs()?;
    ensure!(b.dtype(x).is_numeric(), "{} has no ones", b.dtype(x));
    filled_like(b, x, |b, dtype| b.scalar(dtype, 1.0))
}

fn evenly_spaced<'a>(start: Expr<'a>, stop: Expr<'a>, count: &Dim) -> Expr<'a> {
    let (places, gaps) = (start.scope().iota(count), (count - 1).maximum(1));
    places.equals(&gaps).select(stop, start + places.cast_like(start) * ((stop - start) / &gaps))
}

/// Two shapes, the shorter with ones in front.
fn aligned(b: &mut Builder, shapes: [Value; 2]) -> Result<[Value; 2]> {
    let shapes = [as_index_list(b, shapes[0])?, as_index_list(b, shapes[1])?];
    let (length, one) = (b.dim(shapes[0], 0)?.maximum(b.dim(shapes[1], 0)?), b.scalar(b.dtype(shapes[0]), 1.0));
    let mut lengthened = |shape| b.pad(shape, &[[&length - b.dim(shape, 0)?, 0.into()]], Some(one));
    Ok([lengthened(shapes[0])?, lengthened(shapes[1])?])
}

fn broadcast_shapes(b: &mut Builder, op: &SourceOp) -> Result<Value> {
    let [x, y] = op.inputs()?;
    if let (Some(x), Some(y)) = (sizes_in(b, x), sizes_in(b, y)) {
        let shape = b.dims_vector(&broadcast_dims(&x, &y)?)?;
        return as_declared(b, op, shape);
    }
    let [x, y] = aligned(b, [x, y])?;
    let is_one = b.equal(x, 1)?;
    b.select(is_one, y, x)
}

/// For each of two shapes, the axes that it is broadcast along: those of size 1, unless the shapes are the same.
fn broadcast_axes(b: &mut Builder, op: &SourceOp) -> Result<Vec<Value>> {
    let shapes = op.inputs()?;
    let [x, y] = aligned(b, shapes)?;
    let (x_length, y_length) = (b.dim(shapes[0], 0)?, b.dim(shapes[1], 0)?);
    let mut differs = b.scalar(DType::Bool, 1.0);
    if !x_length.differs_from(&y_length) {
        let (x_length, y_length) = (b.dim_value(&x_length)?, b.dim_value(&y_length)?);
        let (sizes_differ, lengths_differ) = (b.not_equal(x, y)?, b.not_equal(x_length, y_length)?);
        let any_size_differs = b.reduce(Reduction::Any, sizes_differ, &[0], false)?;
        differs = b.or(any_size_differs, lengths_differ)?;
    }
    let axes_of = |shape| {
        if b.known_scalar(differs) == Some(0.0) {
            let none = b.ints(&[]);
            return as_declared(b, op, none);
        }
        let is_one = b.equal(shape, 1)?;
        let is_spread = b.and(is_one, differs)?;
        let places = b.emit(CoreOp::Where, &[is_spread])?;
        let places = b.squeeze(places, &[1])?;
        as_declared(b, op, places)
    };
    [x, y].into_iter().map(axes_of).collect()
}

fn concat_offsets(b: &mut Builder, op: &SourceOp) -> Result<Vec<Value>> {
    let (axis, first) = (op.input(0)?, op.input(1)?);
    let rank = b.dim(first, 0)?;
    let (axes, rank) = (b.iota(&rank)?, b.dim_value(&rank)?);
    let axis = b.floor_mod(axis, rank)?;
    let (is_joined, mut offset) = (b.equal(axes, axis)?, filled_like(b, first, Builder::zero)?);
    let advance = |shape| {
        let step = b.select(is_joined, shape, 0)?;
        let next = b.add(offset, step)?;
        Ok(std::mem::replace(&mut offset, next))
    };
    op.all_inputs()?.into_iter().skip(1).map(advance).collect()
}

fn invert_permutation(b: &mut Builder, op: &SourceOp) -> Result<Value> {
    let [permutation] = op.inputs()?;
    let count = b.dim_value(&b.dim(permutation, 0)?)?;
    let inverse = library::last_occurrences(b, permutation, count)?;
    as_declared(b, op, inverse)
}

fn unravel_index(b: &mut Builder, op: &SourceOp) -> Result<Value> {
    let [mut rest, shape] = op.inputs()?;
    let mut coordinates = Vec::new();
    for size in b.unpack(shape, 0)?.into_iter().rev() {
        coordinates.push(b.floor_mod(rest, size)?);
        rest = b.floor_div(rest, size)?;
    }
    coordinates.reverse();
    b.pack(&coordinates, 0)
}

fn formats(op: &SourceOp) -> Result<[String; 2]> {
    Ok([op.text_or("src_format", "NHWC")?, op.text_or("dst_format", "NCHW")?])
}

/// Where each letter of `letters` stands in `format`.
fn places_in(b: &mut Builder, format: &str, letters: &str) -> Result<Value> {
    let places: Option<Vec<usize>> = letters.chars().map(|letter| format.find(letter)).collect();
    Ok(b.usizes(&places.ok_or_else(|| error!("`{letters}` and `{format}` do not name the same axes"))?))
}

fn map_axes(b: &mut Builder, op: &SourceOp) -> Result<Value> {
    let [from, to] = formats(op)?;
    let (places, axes) = (places_in(b, &to, &from)?, b.floor_mod(op.input(0)?, from.len() as i64)?);
    let mapped = b.gather(places, axes, 0)?;
    as_declared(b, op, mapped)
}

fn permute_by_format(b: &mut Builder, op: &SourceOp) -> Result<Value> {
    let ([x], [mut from, mut to]) = (op.inputs()?, formats(op)?);
    if b.known_dim(x, 0, "number of entries")? + 2 == from.len() {
        [from, to] = [from, to].map(|format| format.replace(['N', 'C'], ""));
    }
    let places = places_in(b, &from, &to)?;
    b.gather(x, places, 0)
}
