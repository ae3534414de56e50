//! Convolutions, pooling, products and resizing.

use litesmith_core::Builder;
use litesmith_ir::{CoreOp, DType, Dim, Interpolation, Padding, Reduction, Result, Value, ensure, error};
use litesmith_library::{Expr, apply};

use super::Call;
use crate::schema::Builtin as B;
use crate::schema::families::POOLINGS;

pub(super) fn layer(b: &mut Builder, call: &Call) -> Result<Vec<Value>> {
    let padding = if call.text_or("padding", "SAME")? == "SAME" { Padding::Same } else { Padding::Valid };
    let activation = call.activation()?;
    let pair = |sizes: Vec<usize>| [sizes[0], sizes[1]];
    let op = match call.builtin {
        B::CONV_2D => CoreOp::Conv { strides: strides(call, 2)?, dilations: dilations(call, 2)?, padding, activation },
        B::DEPTHWISE_CONV_2D => {
            let (strides, dilations) = (pair(strides(call, 2)?), pair(dilations(call, 2)?));
            CoreOp::DepthwiseConv { strides, dilations, padding, activation }
        }
        B::CONV_3D => {
            let op = CoreOp::Conv { strides: strides(call, 3)?, dilations: dilations(call, 3)?, padding, activation };
            let filter = b.transpose(call.input(1)?, &[4, 0, 1, 2, 3])?;
            return call.emit(b, op, &[vec![call.input(0)?, filter], call.picked(&[2])].concat());
        }
        B::TRANSPOSE_CONV | B::CONV_3D_TRANSPOSE => {
            let axes = if call.builtin == B::TRANSPOSE_CONV { 2 } else { 3 };
            let filter = if axes == 2 { call.input(1)? } else { b.transpose(call.input(1)?, &[3, 0, 1, 2, 4])? };
            let operands = [vec![call.input(2)?, filter, call.input(0)?], call.picked(&[3])].concat();
            return call.emit(
                b,
                CoreOp::TransposeConv { strides: strides(call, axes)?, padding, activation },
                &operands,
            );
        }
        B::FULLY_CONNECTED => return fully_connected(b, call),
        B::BATCH_MATMUL => return batch_matmul(b, call),
        B::RESIZE_BILINEAR | B::RESIZE_NEAREST_NEIGHBOR => CoreOp::Resize {
            method: if call.builtin == B::RESIZE_BILINEAR { Interpolation::Bilinear } else { Interpolation::Nearest },
            align_corners: call.flag("align_corners")?,
            half_pixel_centers: call.flag("half_pixel_centers")?,
        },
        builtin => CoreOp::Pool {
            kind: POOLINGS.kind(builtin).ok_or_else(|| call.misplaced())?,
            window: [call.count("filter_height")?, call.count("filter_width")?],
            strides: pair(strides(call, 2)?),
            padding,
            activation,
        },
    };
    call.emit_plain(b, op)
}

fn strides(call: &Call, axes: usize) -> Result<Vec<usize>> {
    ["stride_d", "stride_h", "stride_w"][3 - axes..].iter().map(|option| call.count(option)).collect()
}

pub(super) fn dilations(call: &Call, axes: usize) -> Result<Vec<usize>> {
    let options = ["dilation_d_factor", "dilation_h_factor", "dilation_w_factor"];
    options[3 - axes..].iter().map(|option| call.count(option)).collect()
}

/// Unless it keeps its axes, the operator takes any input as rows of the weights' width.
fn fully_connected(b: &mut Builder, call: &Call) -> Result<Vec<Value>> {
    let (mut x, mut weights) = (call.input(0)?, call.input(1)?);
    let [_, width] = b.dims_array(weights)?;
    let is_in_rows = matches!(b.ty(x).dims.as_deref(), Some([_, last]) if !last.differs_from(&width));
    if !call.flag("keep_num_dims")? && !is_in_rows {
        let shape = b.dims_vector(&[Dim::Known(-1), width])?;
        x = b.emit(CoreOp::Reshape, &[x, shape])?;
    }
    if call.is_hybrid(b) && !call.flag("asymmetric_quantize_inputs")? {
        (x, weights) = symmetric_operands(b, x, weights)?;
    }
    call.emit(b, CoreOp::Dense { activation: call.activation()? }, &[vec![x, weights], call.picked(&[2])].concat())
}

fn batch_matmul(b: &mut Builder, call: &Call) -> Result<Vec<Value>> {
    let (mut x, mut y) = (call.input(0)?, call.input(1)?);
    let (mut transpose_a, transpose_b) = (call.flag("adj_x")?, call.flag("adj_y")?);
    if call.is_hybrid(b) && !call.flag("asymmetric_quantize_inputs")? {
        if std::mem::take(&mut transpose_a) {
            x = b.move_axis(x, -1, -2)?;
        }
        (x, y) = symmetric_operands(b, x, y)?;
    }
    call.emit(b, CoreOp::MatMul { transpose_a, transpose_b }, &[x, y])
}

/// What is left of each row once a hybrid kernel has quantized it to 8 bits, with or without a zero point.
pub(super) fn rounded_rows(x: Expr, has_zero_point: bool) -> Expr {
    let [below, above] = [-x, x].map(|x| x.reduce(Reduction::Max, &[-1], true).maximum(0.0));
    let scale = if has_zero_point { (below + above) / 255.0 } else { below.maximum(above) / 127.0 };
    let scale = scale.equals(0.0).select(1.0, scale);
    let zero_point = if has_zero_point { (below / scale - 128.0).round_away() } else { x.number(0.0) };
    ((x / scale + zero_point).round_away().clamp(-128.0, 127.0) - zero_point) * scale
}

/// The floats that a hybrid product without a zero point amounts to.
fn symmetric_operands(b: &mut Builder, x: Value, weights: Value) -> Result<(Value, Value)> {
    Ok((apply(b, x, |x| rounded_rows(x, false))?, b.emit(CoreOp::Dequantize, &[weights])?))
}

/// `TFLite_Detection_PostProcess`, which dequantizes its own inputs.
pub(super) fn detection(b: &mut Builder, call: &Call) -> Result<Vec<Value>> {
    let options = call.detection_options().ok_or_else(|| error!("the options of the custom operator are damaged"))?;
    let mut inputs = call.present();
    for input in inputs.iter_mut() {
        if b.ty(*input).is_quantized() {
            *input = b.emit(CoreOp::Dequantize, &[*input])?;
        }
        ensure!(b.dtype(*input) == DType::F32, "detections are computed from floats, not {}", b.ty(*input));
    }
    b.emit_many(CoreOp::DetectionPostProcess { options }, &inputs)
}
