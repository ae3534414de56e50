//! Dimensions of convolutions, pooling, matrix products and the like.

use litesmith_ir::{Dim, Padding, ensure};

use super::{Inferred, Operands, broadcast_dims, unify};

/// How many positions a window takes along an axis.
pub fn window_output(size: &Dim, window: &Dim, stride: usize, dilation: usize, padding: Padding) -> Dim {
    match padding {
        Padding::Same => size.ceil_div(stride),
        Padding::Valid => (size - (window - 1) * dilation).maximum(0).ceil_div(stride),
    }
}

/// `[N, positions.., channels]`.
fn windowed(
    x: &[Dim],
    window: &[Dim],
    strides: &[usize],
    dilations: &[usize],
    padding: Padding,
    channels: &Dim,
) -> Inferred {
    ensure!(dilations.len() == strides.len(), "there must be as many dilations as strides");
    ensure!(!strides.contains(&0) && !dilations.contains(&0), "strides and dilations must be positive");
    let mut dims = vec![x[0].clone()];
    for (axis, window) in window.iter().enumerate() {
        ensure!(!window.is(0), "the window is empty");
        let (size, reach) = (&x[axis + 1], (window - 1) * dilations[axis]);
        let fits = padding == Padding::Same || (size - &reach + strides[axis]).known().is_none_or(|slack| slack > 0);
        ensure!(fits, "a window of {} does not fit in a size of {size}", reach + 1);
        dims.push(window_output(size, window, strides[axis], dilations[axis], padding));
    }
    dims.push(channels.clone());
    Ok(dims)
}

fn check_bias(cx: &Operands, index: usize, channels: &Dim) -> Inferred<()> {
    if index < cx.values.len()
        && let Ok(bias) = cx.dims(index)
    {
        unify(&Dim::product(&bias), channels, "the bias and the output channels")?;
    }
    Ok(())
}

fn is_multiple(whole: &Dim, part: &Dim) -> bool {
    whole.known().zip(part.known()).is_none_or(|(whole, part)| whole == part || whole.checked_rem(part) == Some(0))
}

pub(super) fn conv(cx: &Operands, strides: &[usize], dilations: &[usize], padding: Padding) -> Inferred {
    let last = strides.len() + 1;
    let (x, filter) = (cx.dims_of_rank(0, last + 1)?, cx.dims_of_rank(1, last + 1)?);
    ensure!(
        is_multiple(&x[last], &filter[last]),
        "the input has {} channels, and the filter takes {}",
        x[last],
        filter[last]
    );
    check_bias(cx, 2, &filter[0])?;
    windowed(&x, &filter[1..last], strides, dilations, padding, &filter[0])
}

pub(super) fn depthwise(cx: &Operands, strides: &[usize], dilations: &[usize], padding: Padding) -> Inferred {
    let (x, filter) = (cx.dims_of_rank(0, 4)?, cx.dims_of_rank(1, 4)?);
    ensure!(is_multiple(&filter[3], &x[3]), "the input has {} channels, and the filter gives {}", x[3], filter[3]);
    check_bias(cx, 2, &filter[3])?;
    windowed(&x, &filter[1..3], strides, dilations, padding, &filter[3])
}

pub(super) fn transpose_conv(cx: &Operands, strides: &[usize]) -> Inferred {
    let last = strides.len() + 1;
    ensure!(!strides.contains(&0), "strides must be positive");
    let (x, filter) = (cx.dims_of_rank(0, last + 1)?, cx.dims_of_rank(1, last + 1)?);
    unify(&x[last], &filter[last], "the channels of the input and of the filter")?;
    let mut dims: Vec<Dim> = cx.ints_of_length(2, last + 1)?.iter().map(Dim::as_size).collect();
    dims[0] = unify(&x[0], &dims[0], "the batch sizes")?;
    dims[last] = unify(&filter[0], &dims[last], "the output channels")?;
    check_bias(cx, 3, &dims[last])?;
    Ok(dims)
}

pub(super) fn pool(cx: &Operands, window: &[usize; 2], strides: &[usize], padding: Padding) -> Inferred {
    let x = cx.dims_of_rank(0, 4)?;
    windowed(&x, &window.map(Dim::from), strides, &[1, 1], padding, &x[3])
}

pub(super) fn dense(cx: &Operands) -> Inferred {
    let (mut dims, weights) = (cx.dims_of_at_least(0, 1)?, cx.dims_of_rank(1, 2)?);
    let last = dims.len() - 1;
    unify(&dims[last], &weights[1], "the features of the input and of the weights")?;
    check_bias(cx, 2, &weights[0])?;
    dims[last] = weights[0].clone();
    Ok(dims)
}

pub(super) fn matmul(cx: &Operands, transpose_a: bool, transpose_b: bool) -> Inferred {
    let matrices = |index, transposed: bool| -> Inferred<_> {
        let mut batch = cx.dims_of_at_least(index, 2)?;
        let matrix = batch.split_off(batch.len() - 2);
        Ok((batch, matrix[usize::from(transposed)].clone(), matrix[usize::from(!transposed)].clone()))
    };
    let ((a, rows, a_depth), (b, b_depth, columns)) = (matrices(0, transpose_a)?, matrices(1, transpose_b)?);
    unify(&a_depth, &b_depth, "the inner sizes of the matrices")?;
    Ok([broadcast_dims(&a, &b)?, vec![rows, columns]].concat())
}

pub(super) fn resize(cx: &Operands) -> Inferred {
    let mut dims = cx.dims_of_rank(0, 4)?;
    dims[1..3].clone_from_slice(&cx.ints_of_length(1, 2)?);
    Ok(dims)
}

pub(super) fn rfft2d(cx: &Operands) -> Inferred {
    let (mut dims, lengths) = (cx.dims_of_at_least(0, 2)?, cx.ints_of_length(1, 2)?);
    dims.truncate(dims.len() - 2);
    dims.extend([lengths[0].clone(), lengths[1].floor_div(2) + 1]);
    Ok(dims)
}
