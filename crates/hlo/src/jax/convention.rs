//! JAX's calling convention: before its arrays, `main` takes the index of a platform, and then a token for each effect.

use litesmith_ir::{Attrs, Constant, Function, Location, Module, OpKind, Result, Tensor, ensure, error};

use crate::artifact::is_token;

const NEWEST_VERSION: i64 = 10;

pub fn check_version(version: i64) -> Result<()> {
    if version <= NEWEST_VERSION {
        return Ok(());
    }
    Err(error!("the model has version {version} of JAX's calling convention, and the newest known is {NEWEST_VERSION}")
        .help(format!("update litesmith, or export with JAX_EXPORT_CALLING_CONVENTION_VERSION={NEWEST_VERSION}")))
}

/// Makes a function take and return arrays alone. Of several platforms it gets the CPU, or else the first.
pub fn keep_arrays(module: &mut Module, name: &str, platforms: &[String]) -> Result<Function> {
    let mut function = module.function(name)?.clone();
    if platforms.len() > 1 {
        let first = module.arguments(function.body).first().map(|&first| module.ty(first));
        let dtype = first.filter(|ty| ty.rank() == Some(0) && ty.dtype().is_integer()).map(|ty| ty.dtype());
        let dtype = dtype.ok_or_else(|| error!("the model is for several platforms, and takes no index of one"))?;
        let index = platforms.iter().position(|platform| platform.eq_ignore_ascii_case("cpu")).unwrap_or(0);
        let value = Constant::from(Tensor::from_i64s(dtype, [], &[index as i64]));
        supply_first(
            module,
            &mut function,
            OpKind::source("stablehlo.constant", Attrs::default().with("value", value)),
        );
    }
    while module.arguments(function.body).first().is_some_and(|&first| is_token(module.ty(first))) {
        supply_first(module, &mut function, OpKind::source("stablehlo.create_token", Attrs::default()));
    }
    let results = module.yielded(function.body).to_vec();
    let token_count = results.iter().take_while(|&&result| is_token(module.ty(result))).count();
    ensure!(token_count == 0 || token_count < results.len(), "the model has effects, and no results");
    module.last_op(function.body).into_iter().for_each(|end| module.set_operands(end, &results[token_count..]));
    function.result_attrs.drain(..token_count.min(function.result_attrs.len()));
    module.add_function(function.clone());
    Ok(function)
}

/// Replaces the first argument with the result of a new op.
fn supply_first(module: &mut Module, function: &mut Function, kind: OpKind) {
    let (argument, start) = (module.arguments(function.body)[0], module.ops(function.body).next());
    let types = vec![module.ty(argument).clone()];
    let op = module.append(function.body, kind, &[], types, Location::Unknown);
    module.move_to(op, function.body, start);
    let supplied = module.result(op);
    module.replace_uses(argument, supplied);
    module.remove_argument(function.body, 0);
    function.argument_attrs.drain(..function.argument_attrs.len().min(1));
}
