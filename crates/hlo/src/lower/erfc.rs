//! An exported artifact has no CHLO, so `erfc` stands there as 63 ops. Finding it again lets the exact GELU fuse.

use litesmith_core::Builder;
use litesmith_ir::{DType, Value};

/// Cephes's coefficients, the highest first: of `erf` below 1, and of `erfc` below 2 and beyond.
#[allow(clippy::approx_constant, reason = "it must equal the fitted number that JAX writes")]
const NEAR: [f32; 7] = [7.8538615e-05, -0.00080101937, 0.0051883277, -0.026853813, 0.112835854, -0.37612626, 1.1283791];
const MIDDLE: [f32; 9] =
    [0.0232682, -0.13870394, 0.36874247, -0.5824733, 0.62100047, -0.49445152, 0.340488, -0.2741127, 0.56382596];
const FAR: [f32; 8] = [-10.477664, 12.9772, -7.4955187, 2.921019, -1.0152652, 0.42184633, -0.28207675, 0.5641895];
const LEAST_EXPONENT: f32 = -88.722_84;

#[derive(Clone)]
enum Pattern {
    Argument,
    Number(f32),
    /// A core op by its name.
    Op(&'static str, Vec<Pattern>),
}

use Pattern::{Argument, Number, Op};

impl Pattern {
    fn matches(&self, b: &Builder, value: Value, argument: Value) -> bool {
        match self {
            Argument => value == argument,
            Number(number) => b.known_scalar(value) == Some((*number).into()),
            Op(name, patterns) => b
                .definition(value)
                .is_some_and(|(op, operands)| op.name() == *name && all_match(b, patterns, operands, argument)),
        }
    }
}

fn all_match(b: &Builder, patterns: &[Pattern], values: &[Value], argument: Value) -> bool {
    patterns.len() == values.len()
        && patterns.iter().zip(values).all(|(pattern, &value)| pattern.matches(b, value, argument))
}

fn horner(x: &Pattern, coefficients: &[f32]) -> Pattern {
    let step = |sum, &next: &f32| Op("add", vec![Op("mul", vec![sum, x.clone()]), Number(next)]);
    coefficients[1..].iter().fold(Number(coefficients[0]), step)
}

/// The operands of the selection that the expansion ends in.
fn expansion() -> [Pattern; 3] {
    let is_below = |x: &Pattern, bound| Op("less", vec![x.clone(), Number(bound)]);
    let reciprocal = |x: &Pattern| Op("div", vec![Number(1.0), x.clone()]);
    let (size, square) = (Op("abs", vec![Argument]), Op("mul", vec![Argument, Argument]));
    let (exponent, inverse) = (Op("neg", vec![square.clone()]), reciprocal(&square));
    let near = Op("sub", vec![Number(1.0), Op("mul", vec![Argument, horner(&square, &NEAR)])]);
    let series = Op("select", vec![is_below(&size, 2.0), horner(&inverse, &MIDDLE), horner(&inverse, &FAR)]);
    let decay = Op("mul", vec![Op("exp", vec![exponent.clone()]), reciprocal(&size)]);
    let tail = Op("select", vec![is_below(&exponent, LEAST_EXPONENT), Number(0.0), Op("mul", vec![decay, series])]);
    let far = Op("select", vec![is_below(&Argument, 0.0), Op("sub", vec![Number(2.0), tail.clone()]), tail]);
    [is_below(&size, 1.0), near, far]
}

/// The `x` of which a selection with these operands is `erfc(x)`.
pub fn expanded_argument(b: &Builder, operands: [Value; 3]) -> Option<Value> {
    let first_operand = |value: Value, name: &str| {
        b.definition(value).filter(|(op, _)| op.name() == name).and_then(|(_, operands)| operands.first().copied())
    };
    let x = first_operand(first_operand(operands[0], "less")?, "abs")?;
    (b.dtype(x) == DType::F32 && all_match(b, &expansion(), &operands, x)).then_some(x)
}
