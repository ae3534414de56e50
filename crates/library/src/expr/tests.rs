use litesmith_core::Regions;
use litesmith_ir::{Type, ensure};

use super::*;
use crate::linalg::inverse;
use crate::special::erf;

fn folded(values: &[f32], shape: &[usize], formula: Formula) -> Result<Vec<f64>> {
    let mut b = Builder::new(Module::default());
    let x = b.constant(Tensor::new(shape, values.to_vec()));
    let result = build(&mut b, &[x], formula)?[0];
    Ok(b.constant_tensor(result, "result")?.to_f64s())
}

/// The names of the ops that `formula` of a float32 tensor of `dims` becomes, and the dimensions of its result.
fn emitted(dims: &[Dim], formula: Formula) -> (Vec<&'static str>, Vec<Dim>) {
    let mut b = Builder::new(Module::default());
    let block = b.region(vec![Type::new(DType::F32, dims)], |b, arguments| build(b, arguments, formula)).unwrap();
    let ops = std::iter::successors(b.last_op(block), |&op| b.previous(op));
    (ops.filter_map(|op| Some(b.core_op(op)?.name())).collect(), b.dims(b.yielded(block)[0]).unwrap())
}

#[test]
fn numbers_take_the_type_beside_them() {
    let formula: Formula = &|x| Ok(vec![x[0].greater(0).select(7, 1.0 - x[0].to_int() * 2) % 4]);
    assert_eq!(folded(&[2.5, -2.5], &[2], formula).unwrap(), [3.0, 1.0]);
}

#[test]
fn a_formula_of_constants_folds() {
    let values = folded(&[0.5, -3.0], &[2], &|x| Ok(vec![erf(x[0])])).unwrap();
    assert!((values[0] - libm::erf(0.5)).abs() < 2e-7 && (values[1] - libm::erf(-3.0)).abs() < 2e-7);
    assert_eq!(folded(&[0.0, 2.0, 4.0, 0.0], &[2, 2], &|x| Ok(vec![inverse(x[0])?])).unwrap(), [0.0, 0.25, 0.5, 0.0]);
}

#[test]
fn the_first_error_is_the_one_that_comes_out() {
    let alone = folded(&[1.0], &[1], &|x| Ok(vec![x[0].sum(3)])).unwrap_err();
    let followed = folded(&[1.0], &[1], &|x| {
        let [looped] = while_loop([x[0].sum(3).sqrt()], &|[y]| y.less(1), &|[y]| Ok([y + 1]))?;
        ensure!(looped.dim(0).is(1), "a later complaint");
        Ok(vec![looped])
    });
    assert_eq!(followed.unwrap_err(), alone);
}

#[test]
fn an_error_in_a_loop_comes_out() {
    let formula: Formula = &|x| Ok(while_loop([x[0]], &|[y]| y.less(1), &|[y]| Ok([inverse(y)?]))?.to_vec());
    assert!(folded(&[1.0, 2.0], &[1, 2], formula).unwrap_err().message().contains("square matrices, not 1 by 2"));
}

#[test]
fn only_a_short_repetition_is_written_out() {
    let formula: Formula = &|x| Ok(repeat(&x[0].dim(0), [x[0]], &|_, [y]| Ok([y.sin()]))?.to_vec());
    let count = |dim: Dim, name: &str| emitted(&[dim], formula).0.iter().filter(|&&op| op == name).count();
    assert_eq!((count(3.into(), "sin"), count(3.into(), "while")), (3, 0));
    assert_eq!((count(30.into(), "while"), count(Dim::fresh(), "while")), (1, 1));
}

#[test]
fn a_size_from_the_data_is_one_symbol_wherever_it_is_used() {
    let (_, dims) = emitted(&[], &|x| {
        let size = x[0].to_size();
        Ok(vec![x[0].scope().iota(&size).expand(1) + x[0].scope().iota(&size)])
    });
    assert!(dims[0] == dims[1] && !dims[0].is_known());
}
