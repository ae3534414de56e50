//! Checks declared types against inference, in place. Text needs it, since it cannot say that two `?` are equal.

use litesmith_ir::{BlockId, CoreOp, DType, Dim, Module, OpId, Result, Type, Value, ensure, error};

use crate::infer::{MAX_CONTENTS, contents, infer};

/// Gives the results of core ops what the builder would have known of them. No op is added, folded or removed.
pub fn refine_types(module: &mut Module) -> Result<()> {
    for op in module.all_ops() {
        if let Some(kind) = module.core_op(op).cloned() {
            refine_op(module, op, kind).map_err(|error| error.at(module.location(op)))?;
        }
    }
    Ok(())
}

fn refine_op(module: &mut Module, op: OpId, kind: CoreOp) -> Result<()> {
    let (operands, results) = (module.operands(op).to_vec(), module.results(op).to_vec());
    match (&kind, module.regions(op)) {
        (CoreOp::Yield | CoreOp::Opaque { .. }, _) => Ok(()),
        (CoreOp::If, &[then, otherwise]) => {
            check_condition(module, &operands)?;
            [then, otherwise].iter().try_for_each(|&branch| check_region(module, branch, &[], &results))
        }
        (CoreOp::While, &[condition, body]) => {
            check_fit(module, "the loop's results", &results, &operands)?;
            check_fit(module, "the condition's arguments", module.arguments(condition), &operands)?;
            check_condition(module, module.yielded(condition))?;
            check_region(module, body, &operands, &results)
        }
        (CoreOp::Composite { .. }, &[body]) => check_region(module, body, &operands, &results),
        _ => refine_results(module, op, kind, &operands),
    }
}

fn refine_results(module: &mut Module, op: OpId, kind: CoreOp, operands: &[Value]) -> Result<()> {
    let results = module.results(op).to_vec();
    let inferred = infer(module, &kind, operands)?;
    ensure!(inferred.len() == results.len(), "`core.{}` has {} results here", kind.name(), inferred.len());
    let mut types = Vec::new();
    for (&result, inferred) in results.iter().zip(&inferred) {
        let declared = module.ty(result);
        // Inference cannot know how a result is quantized.
        let inferred =
            if declared.is_quantized() { inferred.with_element(declared.element.clone()) } else { inferred.clone() };
        types.push(merged(declared, &inferred).ok_or_else(|| error!("the result is {inferred}, not {declared}"))?);
    }
    let contents = match &kind {
        CoreOp::Const { value } if value.len() <= MAX_CONTENTS => {
            let tensor = value.values()?;
            let elements = tensor.to_i64s().into_iter().map(Dim::Known).collect();
            *module.kind_mut(op) = CoreOp::Const { value: tensor.into() }.into();
            vec![elements]
        }
        _ => contents(module, &kind, operands, &types).unwrap_or_default(),
    };
    let mut contents = contents.into_iter();
    for (result, ty) in results.into_iter().zip(types) {
        let is_index = matches!(ty.dtype(), DType::I32 | DType::I64) && !ty.is_quantized();
        module.set_contents(result, contents.next().filter(|_| is_index));
        module.set_type(result, ty);
    }
    Ok(())
}

/// The declared element and known sizes, with the inferred symbols. `None` if the two contradict each other.
fn merged(declared: &Type, inferred: &Type) -> Option<Type> {
    let dims = match (&declared.dims, &inferred.dims) {
        (Some(declared), Some(inferred)) if declared.len() == inferred.len() => {
            let merge =
                |(own, found): (&Dim, &Dim)| if own.is_known() { own.unify(found) } else { Some(found.clone()) };
            Some(declared.iter().zip(inferred).map(merge).collect::<Option<_>>()?)
        }
        (Some(_), Some(_)) => return None,
        (declared, inferred) => declared.clone().or(inferred.clone()),
    };
    (declared.dtype() == inferred.dtype()).then(|| Type { element: declared.element.clone(), dims })
}

fn check_fit(module: &Module, what: &str, found: &[Value], wanted: &[Value]) -> Result<()> {
    ensure!(found.len() == wanted.len(), "{what} are {} values, and should be {}", found.len(), wanted.len());
    found.iter().zip(wanted).try_for_each(|(&found, &wanted)| {
        let (found, wanted) = (module.ty(found), module.ty(wanted));
        merged(found, wanted).map(drop).ok_or_else(|| error!("{what} have {found} where {wanted} belongs"))
    })
}

fn check_region(module: &Module, region: BlockId, arguments: &[Value], results: &[Value]) -> Result<()> {
    check_fit(module, "the region's arguments", module.arguments(region), arguments)?;
    check_fit(module, "the region's results", module.yielded(region), results)
}

fn check_condition(module: &Module, values: &[Value]) -> Result<()> {
    let is_boolean =
        matches!(values, &[value] if module.ty(value).dtype() == DType::Bool && module.ty(value).admits(&[]));
    ensure!(is_boolean, "a condition must be one boolean scalar");
    Ok(())
}
