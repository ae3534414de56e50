//! Makes core ops, inferring their types and folding them where their operands are constant.

mod arithmetic;
mod control;
mod dims;
mod movement;
mod queries;

use std::ops::{Deref, DerefMut};

pub use arithmetic::Operand;
pub use control::Regions;
use litesmith_ir::{
    BlockId, Constant, CoreOp, DType, Diagnostic, Dim, Element, Location, Module, OpId, Result, Tensor, Type, Value,
    ensure,
};

use crate::fold::fold;
use crate::infer::{MAX_CONTENTS, contents, infer};

/// A place for new ops: in front of `before`, or at the end of `block`.
#[derive(Clone, Copy)]
struct Point {
    block: BlockId,
    before: Option<OpId>,
}

/// Owns a module while ops are added to it, and dereferences to it.
pub struct Builder {
    module: Module,
    point: Point,
    /// Where the regions that are being built will be attached, outermost first.
    enclosing: Vec<Point>,
    /// The location that new ops get.
    pub location: Location,
    warnings: Vec<Diagnostic>,
}

impl Builder {
    /// A builder that points at a scratch block, until it is moved.
    pub fn new(mut module: Module) -> Builder {
        let point = Point { block: module.new_block([]), before: None };
        Builder { module, point, enclosing: Vec::new(), location: Location::Unknown, warnings: Vec::new() }
    }

    /// The module, and the warnings that were given.
    pub fn finish(self) -> (Module, Vec<Diagnostic>) {
        (self.module, self.warnings)
    }

    pub fn insert_at_end(&mut self, block: BlockId) {
        self.point = Point { block, before: None };
    }

    /// New ops go in front of `op`, and get its location.
    pub fn insert_before(&mut self, op: OpId) {
        self.point = Point { block: self.block_of(op).expect("the op is not erased"), before: Some(op) };
        self.location = self.module.location(op).clone();
    }

    pub fn warn(&mut self, warning: Diagnostic) {
        self.warnings.push(warning.at(&self.location));
    }

    /// Adds an op as it is, with no inference and no folding.
    pub fn insert(&mut self, op: CoreOp, operands: &[Value], results: Vec<Type>, regions: &[BlockId]) -> OpId {
        let Point { block, before } = self.point;
        let op = self.module.append(block, op, operands, results, self.location.clone());
        self.module.move_to(op, block, before);
        regions.iter().for_each(|&region| self.module.add_region(op, region));
        op
    }

    /// Adds an op with one result.
    pub fn emit(&mut self, op: CoreOp, operands: &[Value]) -> Result<Value> {
        let name = op.name();
        let results = self.emit_many(op, operands)?;
        ensure!(results.len() == 1, "`core.{name}` has {} results here, and one is expected", results.len());
        Ok(results[0])
    }

    pub fn emit_many(&mut self, op: CoreOp, operands: &[Value]) -> Result<Vec<Value>> {
        self.emit_as(op, operands, &[])
    }

    /// Adds an op whose first results have the given element types. Inference cannot know a quantized result's scale.
    pub fn emit_as(&mut self, op: CoreOp, operands: &[Value], elements: &[Element]) -> Result<Vec<Value>> {
        crate::limits::check_room(&self.module)?;
        let mut types = infer(&self.module, &op, operands)?;
        types.iter().try_for_each(crate::limits::check_rank)?;
        types.iter_mut().zip(elements).for_each(|(ty, element)| ty.element = element.clone());
        if let CoreOp::Const { value } = op {
            return Ok(vec![self.constant_as(value, types.remove(0).element)]);
        }
        if let Some(folded) = fold(&mut self.module, &op, operands, &types)? {
            return Ok(folded.into_iter().map(|value| self.constant(value)).collect());
        }
        let contents = contents(&self.module, &op, operands, &types).unwrap_or_default();
        let known = |(ty, contents): (&Type, &Vec<Dim>)| {
            let values: Vec<i64> = contents.iter().map(Dim::known).collect::<Option<_>>()?;
            Some(Tensor::from_i64s(ty.dtype(), ty.shape()?, &values))
        };
        let constants: Option<Vec<Tensor>> = types.iter().zip(&contents).map(known).collect();
        if let Some(constants) = constants.filter(|constants| !constants.is_empty()) {
            return Ok(constants.into_iter().map(|value| self.constant(value)).collect());
        }
        let op = self.insert(op, operands, types, &[]);
        let results = self.results(op).to_vec();
        for (&result, contents) in results.iter().zip(contents) {
            if matches!(self.dtype(result), DType::I32 | DType::I64) {
                self.module.set_contents(result, Some(contents));
            }
        }
        Ok(results)
    }

    pub fn constant(&mut self, value: impl Into<Constant>) -> Value {
        let value = value.into();
        let element = value.dtype().into();
        self.constant_as(value, element)
    }

    /// A constant whose stored numbers may be quantized.
    pub fn constant_as(&mut self, mut value: Constant, element: Element) -> Value {
        let mut contents = None;
        // Small constants are read now, so that they compare by value. A damaged one fails when it is next read.
        if value.len() <= MAX_CONTENTS
            && let Ok(tensor) = value.values()
        {
            if matches!(element, Element::Data(DType::I32 | DType::I64)) {
                contents = Some(tensor.to_i64s().into_iter().map(Dim::Known).collect());
            }
            value = tensor.into();
        }
        let ty = Type::fixed(element, value.shape());
        let op = self.insert(CoreOp::Const { value }, &[], vec![ty], &[]);
        let result = self.result(op);
        self.module.set_contents(result, contents);
        result
    }

    /// A scalar of a numeric type. Any other type gives its zero, which arithmetic then refuses.
    pub fn scalar(&mut self, dtype: DType, value: f64) -> Value {
        if dtype.is_numeric() { self.constant(Tensor::from_f64s(dtype, [], &[value])) } else { self.zero(dtype) }
    }

    /// A scalar zero, false or empty string.
    pub fn zero(&mut self, dtype: DType) -> Value {
        self.constant(Tensor::zeros(dtype, []))
    }

    /// An int32 scalar, or int64 if it does not fit.
    pub fn int(&mut self, value: i64) -> Value {
        self.indices(&[], &[value])
    }

    /// An int32 vector, or int64 if it does not fit.
    pub fn ints(&mut self, values: &[i64]) -> Value {
        self.indices(&[values.len()], values)
    }

    /// An int32 vector of axes or sizes.
    pub fn usizes(&mut self, values: &[usize]) -> Value {
        self.ints(&values.iter().map(|&value| value as i64).collect::<Vec<_>>())
    }

    /// An int32 tensor, or int64 if it does not fit.
    pub fn indices(&mut self, shape: &[usize], values: &[i64]) -> Value {
        let fits = values.iter().all(|&value| i32::try_from(value).is_ok());
        self.constant(Tensor::from_i64s(if fits { DType::I32 } else { DType::I64 }, shape, values))
    }

    /// Records dimensions that inference could not see. They must hold whenever `value` is computed.
    pub fn assume_dims(&mut self, value: Value, dims: &[Dim]) -> Value {
        let better = |(inferred, assumed): (&Dim, &Dim)| {
            if inferred.is_known() || !assumed.is_shape_derived() { inferred.clone() } else { assumed.clone() }
        };
        let dims: Vec<Dim> = match &self.ty(value).dims {
            Some(inferred) if inferred.len() == dims.len() => inferred.iter().zip(dims).map(better).collect(),
            Some(_) => return value,
            None => dims.iter().map(Dim::as_size).collect(),
        };
        let ty = self.ty(value).with_dims(dims);
        self.module.set_type(value, ty);
        value
    }
}

impl Deref for Builder {
    type Target = Module;

    fn deref(&self) -> &Module {
        &self.module
    }
}

impl DerefMut for Builder {
    fn deref_mut(&mut self) -> &mut Module {
        &mut self.module
    }
}
