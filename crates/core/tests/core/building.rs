use litesmith_core::{Regions, cost};
use litesmith_ir::{Constant, CoreOp, DType, Dim, Tensor};
use litesmith_tensor::Bytes;

use crate::{builder_with, op_names};

#[test]
fn shape_arithmetic_is_seen_through() {
    let (batch, length) = (Dim::fresh(), Dim::fresh());
    let (mut b, _, [x]) = builder_with([&[batch.clone(), length.clone(), 12.into()]]);
    let shape = b.shape_of(x).unwrap();
    let sizes = b.unpack(shape, 0).unwrap();
    let (rows, rest) = (b.mul(sizes[0], sizes[1]).unwrap(), b.int(-1));
    let target = b.pack(&[rows, rest], 0).unwrap();
    let flat = b.emit(CoreOp::Reshape, &[x, target]).unwrap();
    assert_eq!(b.dims(flat).unwrap(), [batch * length, 12.into()]);
    let width = b.index(shape, 0, -1).unwrap();
    assert_eq!(b.known_ints(width), Some(vec![12]));
}

#[test]
fn two_open_sizes_are_not_taken_to_be_equal() {
    let (mut b, _, [x]) = builder_with([&[Dim::fresh(), Dim::fresh()]]);
    let [rows, columns] = b.dims_array(x).unwrap().map(|dim| b.dim_value(&dim).unwrap());
    let (same, different) = (b.equal(rows, rows).unwrap(), b.equal(rows, columns).unwrap());
    assert_eq!((b.known_scalar(same), b.known_scalar(different)), (Some(1.0), None));
}

#[test]
fn moving_and_scaling_a_weight_does_not_read_it() {
    let (mut b, _, []) = builder_with([]);
    let damaged = Constant::stored(DType::F32, vec![64, 32], Bytes::from(vec![0; 8192]), Some((1, "`w`".into())));
    let (weights, factors) = (b.constant(damaged.unwrap()), b.constant(Tensor::vector([2f32; 64])));
    let moved = b.transpose(weights, &[1, 0]).unwrap();
    let scaled = b.mul(moved, factors).unwrap();
    let scaled = [1, 2].into_iter().fold(scaled, |part, count| b.pack(&vec![part; count], 1).unwrap());
    assert!(b.as_constant(scaled).unwrap().values().unwrap_err().0.contains("checksum of `w`"));
    assert!(b.exp(scaled).unwrap_err().message().contains("checksum"));
}

#[test]
fn a_constant_that_would_swell_the_file_is_left_to_run_time() {
    let (mut b, _, []) = builder_with([]);
    let [small, large] = [10, 10_000].map(|size| b.full(DType::F32, &[size.into(), size.into()], 1.0).unwrap());
    assert!(b.as_constant(small).is_some() && b.as_constant(large).is_none());
}

#[test]
fn a_loop_opens_only_the_dimensions_that_change() {
    let batch = Dim::fresh();
    let (mut b, _, [x]) = builder_with([&[batch.clone(), 1.into()]]);
    let count = b.int(3);
    let results = b.for_loop(count, &[x, x], |b, _, v| Ok(vec![b.concat(&[v[0], x], 1)?, b.exp(v[1])?])).unwrap();
    let [rows, columns] = b.dims_array(results[0]).unwrap();
    assert!(rows == batch && !columns.is_known());
    assert_eq!(b.ty(results[1]), b.ty(x));
}

#[test]
fn a_constant_condition_builds_one_branch() {
    let (mut b, block, [x]) = builder_with([&[]]);
    let never = b.constant(Tensor::scalar(false));
    b.if_else(never, |b| Ok(vec![b.exp(x)?]), |b| Ok(vec![b.abs(x)?])).unwrap();
    assert_eq!(op_names(&b, block), ["const", "abs"]);
}

#[test]
fn costs_count_products_and_what_is_alive_at_once() {
    let (mut b, block, [x]) = builder_with([&[Dim::fresh(), 10.into()]]);
    let weights = b.constant(Tensor::zeros(DType::F32, [30, 10]));
    let dense = b.emit(CoreOp::Dense { activation: Default::default() }, &[x, weights]).unwrap();
    let y = b.exp(dense).unwrap();
    b.insert(CoreOp::Yield, &[y], Vec::new(), &[]);
    assert_eq!(cost::multiply_adds(&b, b.producer(dense).unwrap()), 300);
    assert_eq!(cost::peak_activation_bytes(&b, block), 2 * 30 * 4);
}
