//! The scalar functions that reductions, scatters and sorts carry.
//!
//! A body is recognized by its spelling. One that is not is lowered on whole tensors in place of its scalars, which
//! applies it to all elements at once.

use std::collections::HashSet;

use litesmith_core::{Lowering, SourceOp, broadcast_dims};
use litesmith_ir::{BlockId, Constant, DType, Module, OpId, Reduction, Result, Value, ensure, error};

use super::{is_elementwise, name_of};

/// No body that we recognize has more ops than this, even with the shared ones written out.
const MAX_SPELLED_OPS: usize = 64;

#[derive(Clone, Copy)]
pub struct Body<'a> {
    pub module: &'a Module,
    pub block: BlockId,
}

impl<'a> Body<'a> {
    pub fn of(op: &SourceOp<'a>, index: usize) -> Result<Body<'a>> {
        Ok(Body { module: op.module, block: op.region(index)? })
    }

    pub fn results(&self) -> &'a [Value] {
        self.module.yielded(self.block)
    }

    /// The types of the first `count` of twice as many arguments, which are also those of the results.
    pub fn accumulators(&self, count: usize) -> Result<Vec<DType>> {
        let arguments = self.module.arguments(self.block);
        let fits = count > 0 && arguments.len() == 2 * count && self.results().len() == count;
        ensure!(fits, "the body must take {} values and give {count}", 2 * count);
        Ok(arguments[..count].iter().map(|&argument| self.module.ty(argument).dtype()).collect())
    }

    /// How a value is computed, as in `select(GT(0,1),0,1)`. `argument` spells the arguments, by their index.
    pub fn spell_with(&self, value: Value, argument: &dyn Fn(usize) -> Option<usize>) -> Option<String> {
        self.spell_within(value, argument, &mut { MAX_SPELLED_OPS })
    }

    pub fn spell(&self, value: Value) -> Option<String> {
        self.spell_with(value, &Some)
    }

    fn spell_within(
        &self,
        value: Value,
        argument: &dyn Fn(usize) -> Option<usize>,
        budget: &mut usize,
    ) -> Option<String> {
        let module = self.module;
        *budget = budget.checked_sub(1)?;
        if let Some(index) = module.arguments(self.block).iter().position(|&own| own == value) {
            return Some(argument(index)?.to_string());
        }
        let Some(op) = module.producer(value).filter(|&op| module.block_of(op) == Some(self.block)) else {
            return Some(format!("outer{}", value.index()));
        };
        let name = operator(module, op)?;
        let operands = module.operands(op).iter().map(|&operand| self.spell_within(operand, argument, budget));
        let mut operands: Vec<String> = operands.collect::<Option<_>>()?;
        if matches!(name.as_str(), "add" | "multiply" | "maximum" | "minimum" | "and" | "or" | "EQ" | "NE") {
            operands.sort();
        }
        Some(format!("{name}({})", operands.join(",")))
    }

    /// The plain reduction that one result is of its own two arguments.
    pub fn reduction(&self, index: usize) -> Option<Reduction> {
        let &result = self.results().get(index)?;
        let own = [index, index + self.results().len()];
        let spelling = self.spell_with(result, &|argument| own.iter().position(|&own| own == argument))?;
        let is_boolean = self.module.ty(result).dtype() == DType::Bool;
        Some(match (spelling.strip_suffix("(0,1)")?, is_boolean) {
            ("add" | "maximum" | "or", true) => Reduction::Any,
            ("multiply" | "minimum" | "and", true) => Reduction::All,
            ("add", _) => Reduction::Sum,
            ("multiply", _) => Reduction::Product,
            ("maximum", _) => Reduction::Max,
            ("minimum", _) => Reduction::Min,
            _ => return None,
        })
    }

    /// The plain reduction of each result, if all are such.
    pub fn reductions(&self) -> Option<Vec<Reduction>> {
        (0..self.results().len()).map(|index| self.reduction(index)).collect()
    }

    /// Applies the body at each place of `arguments`, which broadcast together.
    pub fn apply(&self, cx: &mut Lowering, arguments: &[Value]) -> Result<Vec<Value>> {
        self.ensure_elementwise()?;
        let dims = arguments.iter().try_fold(Vec::new(), |dims, &x| broadcast_dims(&dims, &cx.dims(x)?))?;
        let results = cx.copy_block(self.block, arguments)?;
        results.into_iter().map(|result| cx.broadcast_to(result, &dims)).collect()
    }

    /// As [`Body::apply`], for a body that answers a question.
    pub fn test(&self, cx: &mut Lowering, arguments: &[Value]) -> Result<Value> {
        match self.apply(cx, arguments)?[..] {
            [answer] if cx.dtype(answer) == DType::Bool => Ok(answer),
            _ => Err(error!("the body must give one boolean")),
        }
    }

    fn ensure_elementwise(&self) -> Result<()> {
        let module = self.module;
        let (mut pending, mut seen) = (vec![self.block], HashSet::new());
        while let Some(block) = pending.pop() {
            for op in module.ops(block) {
                let Some(kind) = module.source_op(op) else { continue };
                let is_neutral =
                    |name| matches!(name, "constant" | "return" | "reshape" | "broadcast_in_dim" | "composite");
                let is_fit = name_of(module, op)
                    .map_or(matches!(kind.name.as_str(), "func.call" | "arith.constant"), |name| {
                        is_neutral(name) || is_elementwise(name)
                    });
                let mut values = module.operands(op).iter().chain(module.results(op));
                if !is_fit || values.any(|&value| module.ty(value).rank() != Some(0)) {
                    return Err(error!(
                        "this op's body must be elementwise ops on scalars, and it has `{}`",
                        kind.name
                    ));
                }
                for name in kind.attrs.iter().flat_map(|(_, attr)| attr.symbols()).filter(|&name| seen.insert(name)) {
                    pending.push(module.function(name)?.body);
                }
            }
        }
        Ok(())
    }
}

/// A name that tells an op with one result from all that compute something else.
pub fn operator(module: &Module, op: OpId) -> Option<String> {
    let (kind, &[result], []) = (module.source_op(op)?, module.results(op), module.regions(op)) else { return None };
    let (attrs, dtype) = (&kind.attrs, module.ty(result).dtype());
    Some(match name_of(module, op).unwrap_or(&kind.name) {
        "compare" => {
            let is_total = attrs.text_or("compare_type", "").ok()? == "TOTALORDER";
            attrs.get::<String>("comparison_direction").ok()? + if is_total { ".total" } else { "" }
        }
        "constant" => {
            let value = attrs.get::<Constant>("value").ok().filter(|value| value.len() == 1 && dtype.is_numeric())?;
            format!("{dtype}{:?}", value.values().ok()?.bytes())
        }
        name @ ("convert" | "bitcast_convert") => format!("{name}.{dtype}"),
        name if attrs.is_empty() => name.to_owned(),
        name => format!("{name}{attrs:?}"),
    })
}
