use crate::{BlockId, CoreOp, Module, OpId, Result, Use, Value, ensure};

/// Checks the structure: values are in scope where core ops use them, use lists are true, and blocks end properly.
pub fn verify(module: &Module) -> Result<()> {
    let mut in_scope = vec![false; module.value_capacity()];
    for function in module.functions() {
        verify_block(module, function.body, &mut in_scope).map_err(|error| error.at(&function.location))?;
    }
    for signature in &module.signatures {
        let body = module.entry(signature)?;
        let fits = signature.inputs.len() == module.arguments(body).len()
            && signature.outputs.len() == module.yielded(body).len();
        ensure!(fits, "the signature `{}` does not name each argument and result of its function", signature.key);
    }
    Ok(())
}

fn verify_block(module: &Module, block: BlockId, in_scope: &mut [bool]) -> Result<()> {
    let mark = |values: &[Value], in_scope: &mut [bool], on| values.iter().for_each(|v| in_scope[v.index()] = on);
    mark(module.arguments(block), in_scope, true);
    // A source op's region may be a graph with cycles, as TensorFlow 1's loops are.
    if module.parent(block).is_some_and(|parent| module.core_op(parent).is_none()) {
        module.ops(block).for_each(|op| mark(module.results(op), in_scope, true));
    } else {
        let ends = module.last_op(block).is_some_and(|op| module.core_op(op) == Some(&CoreOp::Yield));
        ensure!(ends, "a block does not end by handing back its results");
    }
    for op in module.ops(block) {
        verify_op(module, op, in_scope).map_err(|error| error.at(module.location(op)))?;
        mark(module.results(op), in_scope, true);
    }
    mark(module.arguments(block), in_scope, false);
    module.ops(block).for_each(|op| mark(module.results(op), in_scope, false));
    Ok(())
}

fn verify_op(module: &Module, op: OpId, in_scope: &mut [bool]) -> Result<()> {
    let name = || module.kind(op).full_name();
    for (index, operand) in module.operands(op).iter().enumerate() {
        ensure!(in_scope[operand.index()], "operand {index} of `{}` is not defined before it", name());
    }
    for &result in module.results(op) {
        let is_true = |&Use { op, index }: &Use| module.operands(op).get(index) == Some(&result);
        ensure!(module.uses(result).iter().all(is_true), "the uses of `{}` are out of date", name());
    }
    if let Some(core) = module.core_op(op) {
        let regions = match core {
            CoreOp::If | CoreOp::While => 2,
            CoreOp::Composite { .. } => 1,
            CoreOp::Opaque { .. } => module.regions(op).len(),
            _ => 0,
        };
        ensure!(module.regions(op).len() == regions, "`{}` takes {regions} regions", name());
        ensure!(*core != CoreOp::Yield || module.next(op).is_none(), "ops follow the end of a block");
    }
    module.regions(op).iter().try_for_each(|&region| verify_block(module, region, in_scope))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{DType, Function, Location, Type, Unary};

    /// `f(x) = exp(abs(x))`, and its two ops.
    fn chain() -> (Module, BlockId, [OpId; 2]) {
        let mut module = Module::default();
        let ty = Type::scalar(DType::F32);
        let body = module.new_block([ty.clone()]);
        let mut value = module.arguments(body)[0];
        let ops = [Unary::Abs, Unary::Exp].map(|kind| {
            let op = module.append(body, CoreOp::unary(kind), &[value], vec![ty.clone()], Location::Unknown);
            value = module.result(op);
            op
        });
        module.append(body, CoreOp::Yield, &[value], Vec::new(), Location::Unknown);
        module.add_function(Function::new("f", body));
        (module, body, ops)
    }

    #[test]
    fn an_op_can_be_bypassed_and_erased() {
        let (mut module, body, [abs, exp]) = chain();
        let (x, result) = (module.arguments(body)[0], module.result(abs));
        module.replace_uses(result, x);
        assert!(module.is_dead(abs));
        module.erase(abs);
        assert_eq!(verify(&module), Ok(()));
        assert_eq!(module.uses(x), [Use { op: exp, index: 0 }]);
    }

    #[test]
    fn a_use_before_the_definition_is_found() {
        let (mut module, body, [abs, exp]) = chain();
        module.move_to(exp, body, Some(abs));
        assert_eq!(verify(&module).unwrap_err().message(), "operand 0 of `core.exp` is not defined before it");
    }
}
