//! Builds ops that have regions.

use litesmith_ir::{Attrs, BlockId, CoreOp, DType, Dim, Result, Type, Value, ensure};

use super::{Builder, Point};

/// Control flow, for a builder or for anything that holds one.
pub trait Regions: Sized {
    fn builder(&mut self) -> &mut Builder;

    /// Builds a block that may use the values in scope here. The caller gives it to an op.
    fn region(
        &mut self,
        arguments: Vec<Type>,
        body: impl FnOnce(&mut Self, &[Value]) -> Result<Vec<Value>>,
    ) -> Result<BlockId> {
        let block = self.builder().new_block(arguments);
        self.extend_region(block, body)
    }

    /// Goes on building a block that no op has yet, and replaces what it hands back.
    fn extend_region(
        &mut self,
        block: BlockId,
        body: impl FnOnce(&mut Self, &[Value]) -> Result<Vec<Value>>,
    ) -> Result<BlockId> {
        let b = self.builder();
        let location = b.location.clone();
        if let Some(end) = b.last_op(block) {
            b.erase(end);
        }
        let arguments = b.arguments(block).to_vec();
        b.enclosing.push(std::mem::replace(&mut b.point, Point { block, before: None }));
        let results = body(self, &arguments);
        let b = self.builder();
        b.location = location;
        match &results {
            Ok(results) => _ = b.insert(CoreOp::Yield, results, Vec::new(), &[]),
            Err(_) => b.erase_block(block),
        }
        b.point = b.enclosing.pop().expect("pushed above");
        results.map(|_| block)
    }

    /// Builds a block that uses its arguments alone, such as a function's body.
    fn isolated_region(
        &mut self,
        arguments: Vec<Type>,
        body: impl FnOnce(&mut Self, &[Value]) -> Result<Vec<Value>>,
    ) -> Result<BlockId> {
        self.region(arguments, |this, arguments| {
            let enclosing = std::mem::take(&mut this.builder().enclosing);
            let results = body(this, arguments);
            this.builder().enclosing = enclosing;
            results
        })
    }

    /// Runs one of two branches. If `condition` is constant, that branch is built in line and the other not at all.
    fn if_else(
        &mut self,
        condition: Value,
        then: impl FnOnce(&mut Self) -> Result<Vec<Value>>,
        otherwise: impl FnOnce(&mut Self) -> Result<Vec<Value>>,
    ) -> Result<Vec<Value>> {
        let condition = self.builder().as_predicate(condition)?;
        if let Some(known) = self.builder().known_scalar(condition) {
            return if known != 0.0 { then(self) } else { otherwise(self) };
        }
        let then = self.region(Vec::new(), |this, _| then(this))?;
        let otherwise = self.region(Vec::new(), |this, _| otherwise(this));
        let b = self.builder();
        let otherwise = otherwise.inspect_err(|_| b.erase_block(then))?;
        b.if_of_regions(condition, then, otherwise)
    }

    /// Runs `body` while `condition` holds. The body is built again, with more open types, whenever it changes a shape.
    ///
    /// Nothing is known of the contents of loop values, so let the closures capture whatever does not change.
    fn while_loop(
        &mut self,
        initial: &[Value],
        condition: impl FnOnce(&mut Self, &[Value]) -> Result<Value>,
        mut body: impl FnMut(&mut Self, &[Value]) -> Result<Vec<Value>>,
    ) -> Result<Vec<Value>> {
        let entering = self.builder().types_of(initial);
        let mut varying = Varying::nothing(&entering);
        let body = loop {
            let types = varying.opened(&entering);
            let block = self.region(types.clone(), &mut body)?;
            let b = self.builder();
            let after = b.types_of(b.yielded(block));
            joined(&types, &after, "the start and the end of the loop's body").inspect_err(|_| b.erase_block(block))?;
            if !varying.learn(&types, &after) {
                break block;
            }
            b.erase_block(block);
        };
        let condition = self.region(varying.opened(&entering), |this, values| {
            let holds = condition(this, values)?;
            Ok(vec![this.builder().as_predicate(holds)?])
        });
        let b = self.builder();
        let condition = condition.inspect_err(|_| b.erase_block(body))?;
        let op = b.insert(CoreOp::While, initial, varying.opened(&entering), &[condition, body]);
        Ok(b.results(op).to_vec())
    }

    /// Runs `body(index, values)` for each int32 `index` from 0 up to the scalar `count`.
    fn for_loop(
        &mut self,
        count: Value,
        initial: &[Value],
        mut body: impl FnMut(&mut Self, Value, &[Value]) -> Result<Vec<Value>>,
    ) -> Result<Vec<Value>> {
        let count = self.builder().cast(count, DType::I32)?;
        let initial = [&[self.builder().int(0)], initial].concat();
        let results = self.while_loop(
            &initial,
            |this, values| this.builder().less(values[0], count),
            |this, values| Ok([vec![this.builder().add(values[0], 1)?], body(this, values[0], &values[1..])?].concat()),
        )?;
        Ok(results[1..].to_vec())
    }

    fn composite(
        &mut self,
        name: &str,
        attrs: Attrs,
        operands: &[Value],
        body: impl FnOnce(&mut Self, &[Value]) -> Result<Vec<Value>>,
    ) -> Result<Vec<Value>> {
        let arguments = self.builder().types_of(operands);
        let body = self.isolated_region(arguments, body)?;
        let b = self.builder();
        let types = b.types_of(b.yielded(body));
        let op = b.insert(CoreOp::Composite { name: name.to_owned(), attrs }, operands, types, &[body]);
        Ok(b.results(op).to_vec())
    }
}

impl Regions for Builder {
    fn builder(&mut self) -> &mut Builder {
        self
    }
}

impl Builder {
    pub fn types_of(&self, values: &[Value]) -> Vec<Type> {
        values.iter().map(|&value| self.ty(value).clone()).collect()
    }

    /// Adds an `if` whose branches are built already. `condition` is a boolean scalar.
    pub fn if_of_regions(&mut self, condition: Value, then: BlockId, otherwise: BlockId) -> Result<Vec<Value>> {
        let [first, second] = [then, otherwise].map(|branch| self.types_of(self.yielded(branch)));
        let op =
            self.insert(CoreOp::If, &[condition], joined(&first, &second, "the two branches")?, &[then, otherwise]);
        Ok(self.results(op).to_vec())
    }

    fn as_predicate(&mut self, value: Value) -> Result<Value> {
        let ty = self.ty(value);
        let is_one_boolean = ty.dtype() == DType::Bool && ty.element_count().is_none_or(|count| count == 1);
        ensure!(is_one_boolean, "a condition must be one boolean, not {ty}");
        self.reshape(value, &[])
    }
}

/// The types that admit both `first` and `second`.
fn joined(first: &[Type], second: &[Type], what: &str) -> Result<Vec<Type>> {
    ensure!(first.len() == second.len(), "{what} have {} and {} values", first.len(), second.len());
    let join = |(a, b): (&Type, &Type)| {
        ensure!(a.dtype() == b.dtype(), "{what} disagree: {a} against {b}");
        let either = |(a, b): (&Dim, &Dim)| if a == b { a.clone() } else { Dim::fresh() };
        let dims = a.dims.as_ref().zip(b.dims.as_ref()).filter(|(a, b)| a.len() == b.len());
        Ok(Type { element: a.element.clone(), dims: dims.map(|(a, b)| a.iter().zip(b).map(either).collect()) })
    };
    first.iter().zip(second).map(join).collect()
}

/// For each value of a loop, which of its dimensions change between rounds; `None` if its rank does.
struct Varying(Vec<Option<Vec<bool>>>);

impl Varying {
    fn nothing(types: &[Type]) -> Varying {
        Varying(types.iter().map(|ty| ty.rank().map(|rank| vec![false; rank])).collect())
    }

    /// The types on entry, with a new symbol for all that varies.
    fn opened(&self, entering: &[Type]) -> Vec<Type> {
        let open = |(dim, &varies): (&Dim, &bool)| if varies { Dim::fresh() } else { dim.clone() };
        let open_type = |(ty, varying): (&Type, &Option<Vec<bool>>)| Type {
            element: ty.element.clone(),
            dims: ty
                .dims
                .as_ref()
                .zip(varying.as_ref())
                .map(|(dims, varying)| dims.iter().zip(varying).map(open).collect()),
        };
        entering.iter().zip(&self.0).map(open_type).collect()
    }

    /// Notes what one round changed, and says whether any of it is news.
    fn learn(&mut self, before: &[Type], after: &[Type]) -> bool {
        let known = self.0.clone();
        for (varying, (before, after)) in self.0.iter_mut().zip(before.iter().zip(after)) {
            match (varying.as_mut(), &before.dims, &after.dims) {
                (Some(varying), Some(before), Some(after)) if before.len() == after.len() => {
                    (0..varying.len()).for_each(|axis| varying[axis] |= before[axis] != after[axis]);
                }
                _ => *varying = None,
            }
        }
        known != self.0
    }
}
