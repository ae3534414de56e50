//! CHLO: special functions, and arithmetic that broadcasts by itself.

use litesmith_core::{Builder, Item, Rule, SourceOp, broadcast_dims, constant_from_value};
use litesmith_ir::{Attr, Binary, Result, Unary, Value, bail, ensure};
use litesmith_library::special::{self, Order};
use litesmith_library::{self as library, Expr};

use super::broadcast::{each, place_axes, widen};
use super::elementwise::{REAL, formula, real_formula, unary};
use super::operands::compute;
use super::{bits, find_rule, sort};

pub const SHARED_WITH_MHLO: &[Rule] = &[
    Rule::one("acos", |b, op| real_formula(b, op, special::acos)).limits(REAL),
    Rule::one("acosh", |b, op| real_formula(b, op, special::acosh)).limits(REAL),
    Rule::one("asin", |b, op| real_formula(b, op, special::asin)).limits(REAL),
    Rule::one("asinh", |b, op| real_formula(b, op, special::asinh)).limits(REAL),
    Rule::one("atanh", |b, op| real_formula(b, op, special::atanh)).limits(REAL),
    Rule::one("cosh", |b, op| real_formula(b, op, special::cosh)).limits(REAL),
    Rule::one("sinh", |b, op| real_formula(b, op, special::sinh)).limits(REAL),
    Rule::one("erf", |b, op| unary(b, op, Unary::Erf)),
];

pub const ELEMENTWISE: &[Rule] = &[
    Rule::one("atan", |b, op| real_formula(b, op, special::atan)).limits(REAL),
    Rule::one("tan", |b, op| real_formula(b, op, special::tan)).limits(REAL),
    Rule::one("erfc", |b, op| unary(b, op, Unary::Erfc)),
    Rule::one("erf_inv", |b, op| real_formula(b, op, special::erfinv)),
    Rule::one("lgamma", |b, op| real_formula(b, op, special::lgamma)),
    Rule::one("digamma", |b, op| real_formula(b, op, special::digamma)),
    Rule::one("polygamma", |b, op| of_two(b, op, special::polygamma)),
    Rule::one("zeta", |b, op| of_two(b, op, special::zeta)),
    Rule::one("bessel_i1e", |b, op| real_formula(b, op, |x| special::bessel_i_scaled(Order::One, x))),
    Rule::one("square", |b, op| each(b, op, |b, [x]| b.mul(x, x))),
    Rule::one("conj", |b, op| formula(b, op, conjugate)),
    Rule::one("is_inf", |b, op| each(b, op, |b, [x]| library::is_infinite(b, x))),
    Rule::one("is_pos_inf", |b, op| each(b, op, |b, [x]| b.equal(x, f64::INFINITY))),
    Rule::one("is_neg_inf", |b, op| each(b, op, |b, [x]| b.equal(x, f64::NEG_INFINITY))),
    Rule::one("next_after", |b, op| each(b, op, bits::next_after)),
];

pub const OTHERS: &[Rule] = &[
    Rule::one("constant", constant_from_value),
    Rule::one("constant_like", constant_like),
    Rule::many("top_k", sort::top_k),
    Rule::many(
        "broadcast_add broadcast_and broadcast_atan2 broadcast_compare broadcast_complex broadcast_divide \
         broadcast_maximum broadcast_minimum broadcast_multiply broadcast_next_after broadcast_or broadcast_polygamma \
         broadcast_power broadcast_remainder broadcast_select broadcast_shift_left broadcast_shift_right_arithmetic \
         broadcast_shift_right_logical broadcast_subtract broadcast_xor broadcast_zeta",
        broadcasting,
    ),
];

fn of_two(
    b: &mut Builder,
    op: &SourceOp,
    function: for<'a> fn(Expr<'a>, Expr<'a>) -> Result<Expr<'a>>,
) -> Result<Value> {
    each(b, op, |b, pair: [Value; 2]| compute(b, &pair, op.result_dtype(0)?, &|v| Ok(vec![function(v[0], v[1])?])))
}

pub fn conjugate(z: Expr) -> Expr {
    if z.dtype().is_complex() { z.unary(Unary::Real).binary(Binary::Complex, -z.unary(Unary::Imag)) } else { z }
}

fn constant_like(b: &mut Builder, op: &SourceOp) -> Result<Value> {
    let (dims, dtype) = (b.dims(op.input(0)?)?, op.result_dtype(0)?);
    ensure!(dtype.is_numeric(), "there are no constants of {dtype}");
    let value = match op.find("value") {
        Some(&Attr::Float(number)) => b.scalar(dtype, number),
        Some(&Attr::Int(number)) => b.constant(litesmith_ir::Tensor::from_i64s(dtype, [], &[number])),
        Some(&Attr::Bool(flag)) => b.scalar(dtype, f64::from(flag)),
        _ => bail!("the attribute `value` must be a real number"),
    };
    widen(b, op, value, &dims)
}

/// Lines the operands up, and runs the rule of the op without `broadcast_` in its name.
fn broadcasting(b: &mut Builder, op: &SourceOp) -> Result<Vec<Value>> {
    let name = op.name.trim_start_matches("broadcast_");
    let rule = find_rule(super::ELEMENTWISE, name).ok_or_else(|| op.unsupported())?;
    let mut operands = op.all_inputs()?;
    let rank = operands.iter().try_fold(0, |rank, &x| b.rank(x).map(|own| own.max(rank)))?;
    let (places, mut dims) = (op.optional::<Vec<usize>>("broadcast_dimensions")?, Vec::new());
    for x in &mut operands {
        if let Some(places) = places.as_ref().filter(|places| !places.is_empty())
            && b.rank(*x)? < rank
        {
            *x = place_axes(b, *x, places, rank)?;
        }
        dims = broadcast_dims(&dims, &b.dims(*x)?)?;
    }
    let results = rule.apply_to_tensors(b, &SourceOp { name, items: Item::from_values(&operands), ..*op })?;
    results.into_iter().map(|result| widen(b, op, result, &dims)).collect()
}
