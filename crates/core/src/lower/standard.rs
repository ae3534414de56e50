//! The calls and constants of MLIR's own dialects, which the text of every format may have.

use litesmith_ir::{Attr, Result, Type, Value, bail, ensure};

use super::{Dialect, Rule, SourceOp};
use crate::Builder;

const fn dialect(prefix: &'static str, rules: &'static [&'static [Rule]]) -> Dialect {
    Dialect { prefix, rules, fallback: |_, op| Err(op.unsupported()), is_pure: |_, _| false, prepare: |_| Ok(()) }
}

pub const FUNC: Dialect = dialect(
    "func",
    &[&[Rule::structural("call", |cx, op| cx.call(&op.get::<String>("callee")?, &op.items)).transparent()]],
);

pub const ARITH: Dialect = dialect("arith", &[&[Rule::one("constant", constant_from_value)]]);

/// Lowers an op whose result is its attribute `value`. The result's type says whether those are quantized numbers.
pub fn constant_from_value(b: &mut Builder, op: &SourceOp) -> Result<Value> {
    let ty = op.result_type(0)?;
    let mut value = match op.find("value") {
        Some(Attr::Tensor(value)) => value.clone(),
        Some(Attr::Other(text)) if text.starts_with("dense_resource") => {
            bail!("the text leaves out this constant's values")
        }
        _ => bail!("a constant of the type {ty} is not supported in this form"),
    };
    // MLIR stores unsigned quantized numbers in integers without a sign.
    if ty.is_quantized() && value.dtype().is_integer() && value.dtype().bits() == ty.dtype().bits() {
        value = value.cast(ty.dtype());
    }
    ensure!(value.dtype() == ty.dtype() && ty.admits(value.shape()), "the value is {}, not {ty}", Type::of(&value));
    Ok(b.constant_as(value, ty.element))
}
