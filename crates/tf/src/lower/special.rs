//! Inverse trigonometric, hyperbolic and special functions.

use litesmith_core::Rule;
use litesmith_ir::Unary;
use litesmith_library::special::{self, Order};

use super::formula::{formula, real};

const REAL: &str = "real numbers";

pub(super) const RULES: &[Rule] = &[
    formula!("Tan", |_, [x]| special::tan(real(x)?)).limits(REAL),
    formula!("Asin", |_, [x]| special::asin(real(x)?)).limits(REAL),
    formula!("Acos", |_, [x]| special::acos(real(x)?)).limits(REAL),
    formula!("Atan", |_, [x]| special::atan(real(x)?)).limits(REAL),
    formula!("Sinh", |_, [x]| special::sinh(real(x)?)).limits(REAL),
    formula!("Cosh", |_, [x]| special::cosh(real(x)?)).limits(REAL),
    formula!("Asinh", |_, [x]| special::asinh(real(x)?)).limits(REAL),
    formula!("Acosh", |_, [x]| special::acosh(real(x)?)).limits(REAL),
    formula!("Atanh", |_, [x]| special::atanh(real(x)?)).limits(REAL),
    formula!("Log1p", |_, [x]| special::log1p(real(x)?)).limits(REAL),
    formula!("Expm1", |_, [x]| special::expm1(real(x)?)).limits(REAL),
    formula!("Xlogy", |_, [x, y]| real(x)?.equals(0).select(0, x * y.log())).limits(REAL),
    formula!("Xlog1py", |_, [x, y]| real(x)?.equals(0).select(0, x * special::log1p(y))).limits(REAL),
    formula!("Xdivy", |_, [x, y]| real(x)?.equals(0).select(0, x / y)).limits(REAL),
    // These two stay whole, so that a GELU is still recognized.
    Rule::one("Erf", |b, op| b.unary(Unary::Erf, op.input(0)?)),
    Rule::one("Erfc", |b, op| b.unary(Unary::Erfc, op.input(0)?)),
    formula!("Erfinv", |_, [x]| special::erfinv(x)),
    formula!("Ndtri", |_, [x]| special::ndtri(x)),
    formula!("Lgamma", |_, [x]| special::lgamma(x)),
    formula!("Digamma", |_, [x]| special::digamma(x)),
    formula!("Polygamma", |_, [n, x]| special::polygamma(n, x)?),
    formula!("Zeta", |_, [s, q]| special::zeta(s, q)?),
    formula!("Igamma", |_, [a, x]| special::igamma(a, x)?),
    formula!("Igammac", |_, [a, x]| special::igammac(a, x)?),
    formula!("Betainc", |_, [a, b, x]| special::betainc(a, b, x)?),
    formula!("BesselI0 BesselI1", |op, [x]| special::bessel_i(order(op.name), x)),
    formula!("BesselI0e BesselI1e", |op, [x]| special::bessel_i_scaled(order(op.name), x)),
    formula!("BesselK0 BesselK1", |op, [x]| special::bessel_k(order(op.name), x)),
    formula!("BesselK0e BesselK1e", |op, [x]| special::bessel_k_scaled(order(op.name), x)),
    formula!("BesselJ0 BesselJ1", |op, [x]| special::bessel_j(order(op.name), x)),
    formula!("BesselY0 BesselY1", |op, [x]| special::bessel_y(order(op.name), x)),
    formula!("Dawsn", |_, [x]| special::dawson(x)),
    formula!("Expint", |_, [x]| special::exponential_integral(x)),
    formula!("FresnelCos", |_, [x]| special::fresnel_cos(x)),
    formula!("FresnelSin", |_, [x]| special::fresnel_sin(x)),
    formula!("Spence", |_, [x]| special::spence(x)),
];

fn order(name: &str) -> Order {
    if name.contains('1') { Order::One } else { Order::Zero }
}
