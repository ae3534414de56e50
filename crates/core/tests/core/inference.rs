//! Inference against evaluation, on seeded operands that are often invalid.

use fastrand::Rng;
use litesmith_core::eval::evaluate;
use litesmith_ir::{CoreOp, DType, Dim, Reduction, Tensor};

use crate::builder_with;

fn random_op(rng: &mut Rng, rank: usize) -> (CoreOp, Vec<Tensor>) {
    let mut ints = |shape: &[usize], low: i32, high: i32| {
        Tensor::new(shape, (0..shape.iter().product()).map(|_| rng.i32(low..=high)).collect())
    };
    let [begin_mask, end_mask, shrink_mask] = ints(&[3], 0, 7).to_i64s()[..] else { unreachable!() };
    let (begin_mask, end_mask, shrink_mask) = (begin_mask as u64, end_mask as u64, (shrink_mask & !begin_mask) as u64);
    match ints(&[], 0, 9).to_i64s()[0] {
        0 => (CoreOp::Reshape, vec![ints(&[2], -1, 4)]),
        1 => (CoreOp::Transpose, vec![ints(&[rank], 0, rank as i32 - 1)]),
        2 => (CoreOp::Slice, vec![ints(&[rank], 0, 2), ints(&[rank], -1, 2)]),
        3 => (CoreOp::Pad, vec![ints(&[rank, 2], 0, 2)]),
        4 => (CoreOp::Tile, vec![ints(&[rank], 0, 2)]),
        5 => (CoreOp::Split { count: 2 }, vec![ints(&[], -2, 1), ints(&[2], -1, 2)]),
        6 => (CoreOp::Reduce { kind: Reduction::Sum, keep_dims: end_mask > 3 }, vec![ints(&[2], -2, 1)]),
        _ => (
            CoreOp::StridedSlice { begin_mask, end_mask, shrink_mask },
            vec![ints(&[rank], -6, 6), ints(&[rank], -6, 6), ints(&[rank], -3, 3)],
        ),
    }
}

#[test]
fn inferred_shapes_are_those_that_evaluation_gives() {
    let (rng, mut compared) = (&mut Rng::with_seed(1), 0);
    for _ in 0..5000 {
        let shape: Vec<usize> = (0..rng.usize(1..=3)).map(|_| rng.usize(0..=4)).collect();
        let (op, parameters) = random_op(rng, shape.len());
        let x = Tensor::zeros(DType::F32, shape.clone());
        let Ok(results) = evaluate(&op, &std::iter::once(&x).chain(&parameters).collect::<Vec<_>>()) else { continue };
        let is_fixed = rng.bool();
        let dims: Vec<Dim> =
            shape.iter().map(|&size| if is_fixed || rng.bool() { size.into() } else { Dim::fresh() }).collect();
        let (mut b, _, [input]) = builder_with([&dims]);
        let operands: Vec<_> = [input].into_iter().chain(parameters.iter().map(|p| b.constant(p.clone()))).collect();
        let case = format!("{op:?} of {dims:?} with {parameters:?}");
        for (value, result) in b.emit_many(op, &operands).expect(&case).into_iter().zip(results) {
            assert!(b.ty(value).admits(result.shape()), "{case} gives {:?}, not {}", result.shape(), b.ty(value));
            assert!(!is_fixed || x.is_empty() || b.ty(value).shape().is_some(), "{case} is left open");
            compared += 1;
        }
    }
    assert!(compared > 1000);
}

#[test]
fn operands_that_cannot_fit_are_named() {
    let (mut b, _, [x, y]) = builder_with([&[2.into(), 3.into()], &[4.into(), 5.into()]]);
    let error = b.matmul(x, y).unwrap_err().to_string();
    assert!(error.contains("3 against 4") && error.contains("float32[2, 3], float32[4, 5]"), "{error}");
    assert!(b.add(x, y).unwrap_err().message().contains("do not broadcast"));
}
