//! Ops that change a picture's size, by interpolating or by trading space for batch or depth.

use litesmith_core::{Builder, Rule, SourceOp};
use litesmith_ir::{CoreOp, Interpolation, Result, Value, ensure};

use super::operands::{as_declared, as_index, channels_last, with_indices};

pub(super) const RULES: &[Rule] = &[
    Rule::one("ResizeBilinear", |b, op| resize(b, op, Interpolation::Bilinear)),
    Rule::one("ResizeNearestNeighbor", |b, op| resize(b, op, Interpolation::Nearest)),
    Rule::one("SpaceToBatchND", |b, op| with_indices(b, op, CoreOp::SpaceToBatch)),
    Rule::one("BatchToSpaceND", |b, op| with_indices(b, op, CoreOp::BatchToSpace)),
    Rule::one("SpaceToBatch", |b, op| with_square_block(b, op, CoreOp::SpaceToBatch)),
    Rule::one("BatchToSpace", |b, op| with_square_block(b, op, CoreOp::BatchToSpace)),
    Rule::one("SpaceToDepth", |b, op| in_any_layout(b, op, CoreOp::SpaceToDepth { block: op.get("block_size")? })),
    Rule::one("DepthToSpace", |b, op| in_any_layout(b, op, CoreOp::DepthToSpace { block: op.get("block_size")? })),
];

fn resize(b: &mut Builder, op: &SourceOp, method: Interpolation) -> Result<Value> {
    let [x, size] = op.inputs()?;
    let (align_corners, half_pixel_centers) =
        (op.get_or("align_corners", false)?, op.get_or("half_pixel_centers", false)?);
    ensure!(!(align_corners && half_pixel_centers), "`align_corners` and `half_pixel_centers` exclude each other");
    // A bilinear result is float32, whatever the picture's type.
    let x = as_declared(b, op, x)?;
    b.emit(CoreOp::Resize { method, align_corners, half_pixel_centers }, &[x, size])
}

fn with_square_block(b: &mut Builder, op: &SourceOp, core: CoreOp) -> Result<Value> {
    let [x, margins] = op.inputs()?;
    let operands = [x, b.ints(&[op.get("block_size")?; 2]), as_index(b, margins)?];
    b.emit(core, &operands)
}

fn in_any_layout(b: &mut Builder, op: &SourceOp, core: CoreOp) -> Result<Value> {
    channels_last(b, op, op.input(0)?, |b, x| b.emit(core, &[x]))
}
