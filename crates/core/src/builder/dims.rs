//! Computes symbolic integers at run time, from the values that are in scope.

use litesmith_ir::{Atom, CoreOp, DType, Dim, OpId, Result, Value, error};

use super::{Builder, Point};

/// How far back a value is looked for when it would only be a shortcut.
const NEARBY: usize = 64;

impl Builder {
    /// An int32 vector with these contents.
    pub fn dims_vector(&mut self, dims: &[Dim]) -> Result<Value> {
        if let Some(known) = dims.iter().map(Dim::known).collect::<Option<Vec<_>>>() {
            return Ok(self.ints(&known));
        }
        if let Some(same) = self.find_in_scope(NEARBY, &|value| self.ty(value).dims.as_deref() == Some(dims)) {
            return self.shape_of(same);
        }
        let parts = dims.iter().map(|dim| self.dim_value(dim)).collect::<Result<Vec<_>>>()?;
        self.pack(&parts, 0)
    }

    /// An int32 scalar with this value.
    pub fn dim_value(&mut self, dim: &Dim) -> Result<Value> {
        if let Some(known) = dim.known() {
            return Ok(self.int(known));
        }
        let atom = dim.as_atom();
        let is_symbol = matches!(atom, Some(Atom::Size(_) | Atom::Opaque(_)));
        let value = match (self.read_dim(dim, if is_symbol { usize::MAX } else { NEARBY })?, atom) {
            (Some(value), _) => value,
            (None, Some(atom)) => self.compute_atom(atom)?,
            (None, None) => self.compute_terms(dim)?,
        };
        if self.as_constant(value).is_none() {
            self.set_contents(value, Some(vec![dim.clone()]));
        }
        Ok(value)
    }

    /// Takes `dim` from the shape or the contents of some value in scope.
    fn read_dim(&mut self, dim: &Dim, reach: usize) -> Result<Option<Value>> {
        let in_shape = |b: &Builder, value| b.ty(value).dims.as_ref()?.iter().position(|own| own == dim);
        let in_contents = |b: &Builder, value| b.contents(value)?.iter().position(|own| own == dim);
        let holds = |value| in_shape(self, value).or(in_contents(self, value)).is_some();
        let Some(holder) = self.find_in_scope(reach, &holds) else { return Ok(None) };
        let element = match (in_contents(self, holder), in_shape(self, holder)) {
            (Some(_), _) if self.rank(holder)? == 0 => holder,
            (Some(position), _) => {
                let flat = if self.rank(holder)? == 1 { holder } else { self.reshape_fixed(holder, &[-1])? };
                self.index(flat, 0, position as i64)?
            }
            (None, axis) => {
                let shape = self.shape_of(holder)?;
                self.index(shape, 0, axis.unwrap_or(0) as i64)?
            }
        };
        self.cast(element, DType::I32).map(Some)
    }

    fn compute_atom(&mut self, atom: &Atom) -> Result<Value> {
        match atom {
            Atom::Size(_) | Atom::Opaque(_) => Err(error!("a size that this op needs is not available where it runs")
                .help("fix the shapes of the model's inputs, as in `--input NAME=1x224x224x3`")),
            Atom::FloorDiv(a, b) | Atom::Min(a, b) | Atom::Max(a, b) => {
                let (a, b) = (self.dim_value(a)?, self.dim_value(b)?);
                match atom {
                    Atom::Min(..) => self.minimum(a, b),
                    Atom::Max(..) => self.maximum(a, b),
                    _ => self.floor_div(a, b),
                }
            }
            Atom::Broadcast(sizes) => sizes[1..].iter().try_fold(self.dim_value(&sizes[0])?, |so_far, size| {
                let (is_one, size) = (self.equal(so_far, 1)?, self.dim_value(size)?);
                self.select(is_one, size, so_far)
            }),
        }
    }

    fn compute_terms(&mut self, dim: &Dim) -> Result<Value> {
        let mut sum = None;
        for term in dim.terms() {
            let scale = (term.coefficient != 1 || term.factors.is_empty()).then_some(Dim::Known(term.coefficient));
            let mut factors = term.factors.into_iter().map(Dim::from).chain(scale);
            let first = self.dim_value(&factors.next().expect("a term has a factor"))?;
            let product = factors.try_fold(first, |product, factor| {
                let factor = self.dim_value(&factor)?;
                self.mul(product, factor)
            })?;
            sum = Some(sum.map_or(Ok(product), |sum: Value| self.add(sum, product))?);
        }
        Ok(sum.expect("a symbolic integer has a term"))
    }

    /// The places whose earlier values are visible from here, innermost first.
    fn scopes(&self) -> Vec<Point> {
        let mut scopes: Vec<Point> = std::iter::once(self.point).chain(self.enclosing.iter().rev().copied()).collect();
        let sees_outside = |&op: &OpId| matches!(self.core_op(op), Some(CoreOp::If | CoreOp::While));
        while let Some(parent) = self.parent(scopes[scopes.len() - 1].block).filter(sees_outside)
            && let Some(block) = self.block_of(parent)
        {
            scopes.push(Point { block, before: Some(parent) });
        }
        scopes
    }

    /// A value in scope that `fits`: an argument if there is one, or the nearest result within `reach` ops.
    pub fn find_in_scope(&self, reach: usize, fits: &dyn Fn(Value) -> bool) -> Option<Value> {
        let scopes = self.scopes();
        let arguments = scopes.iter().rev().flat_map(|scope| self.arguments(scope.block));
        let earlier = scopes.iter().flat_map(|scope| {
            let last = scope.before.map_or(self.last_op(scope.block), |op| self.previous(op));
            std::iter::successors(last, |&op| self.previous(op))
        });
        arguments.chain(earlier.take(reach).flat_map(|op| self.results(op))).copied().find(|&value| fits(value))
    }
}
