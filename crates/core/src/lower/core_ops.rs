//! Core ops lower to themselves, which infers their types and folds them again.

use litesmith_ir::{BlockId, CoreOp, Element, OpId, Result, Type, Value, ensure};

use super::{Item, Lowering};
use crate::Regions;

impl Lowering<'_> {
    pub(super) fn copy_core_op(&mut self, id: OpId, op: &CoreOp, operands: &[Value]) -> Result<Vec<Value>> {
        let source = self.source;
        let declared: Vec<Type> =
            source.results(id).iter().map(|&result| source.ty(result).with_fresh_dims()).collect();
        let results = match (op, source.regions(id), operands) {
            (CoreOp::If, &[then, otherwise], &[condition]) => {
                self.if_else(condition, |cx| cx.copy_block(then, &[]), |cx| cx.copy_block(otherwise, &[]))?
            }
            (CoreOp::While, &[condition, body], _) => self.while_loop(
                operands,
                |cx, values| {
                    let results = cx.copy_block(condition, values)?;
                    ensure!(results.len() == 1, "a loop's condition must give one value");
                    Ok(results[0])
                },
                |cx, values| cx.copy_block(body, values),
            )?,
            (CoreOp::Composite { name, attrs }, &[body], _) => {
                self.composite(name, attrs.clone(), operands, |cx, arguments| cx.copy_block(body, arguments))?
            }
            (CoreOp::Opaque { .. }, regions, _) => {
                let regions = regions.iter().map(|&region| self.copy_isolated(region)).collect::<Result<Vec<_>>>()?;
                let op = self.insert(op.clone(), operands, declared, &regions);
                return Ok(self.results(op).to_vec());
            }
            _ => {
                let is_quantized = |ty: &Type| ty.is_quantized();
                let has_scales = declared.iter().chain(&self.types_of(operands)).any(is_quantized);
                let elements: Vec<Element> =
                    declared.iter().filter(|_| has_scales).map(|ty| ty.element.clone()).collect();
                self.emit_as(op.clone(), operands, &elements)?
            }
        };
        ensure!(results.len() == declared.len(), "`core.{}` has {} results", op.name(), results.len());
        for (&result, declared) in results.iter().zip(&declared) {
            ensure!(self.dtype(result) == declared.dtype(), "the result is {}, not {declared}", self.ty(result));
            self.keep_known_dims(result, declared);
        }
        Ok(results)
    }

    /// A front end may have known more than inference does.
    fn keep_known_dims(&mut self, result: Value, declared: &Type) {
        let Some(declared) = &declared.dims else { return };
        let inferred = self.ty(result).dims.as_ref().filter(|dims| dims.len() == declared.len()).unwrap_or(declared);
        let dims: Vec<_> =
            declared.iter().zip(inferred).map(|(d, i)| if d.is_known() { d } else { i }.clone()).collect();
        self.assume_dims(result, &dims);
    }

    /// Lowers a block that takes and gives tensors alone, in line.
    pub fn copy_block(&mut self, block: BlockId, arguments: &[Value]) -> Result<Vec<Value>> {
        Item::tensors(&self.lower_block(block, &Item::from_values(arguments))?)
    }

    /// Lowers a block that uses no outer values into a new one, with the argument types that it declares.
    pub fn copy_isolated(&mut self, block: BlockId) -> Result<BlockId> {
        let source = self.source;
        let types = source.arguments(block).iter().map(|&argument| source.ty(argument).clone()).collect();
        self.isolated_region(types, |cx, arguments| cx.copy_block(block, arguments))
    }
}
