//! A seeded program under construction, and the choices that its motifs make.

use fastrand::Rng;
use litesmith_core::{Builder, Regions};
use litesmith_ir::{DType, Dim, Function, Module, Result, Signature, Tensor, Type, Value, Variable, ensure};

use crate::{arithmetic, layers, movement, state};

/// Builds a few ops on a float32 value, or fails because it has the wrong shape for them.
pub type Motif = fn(&mut Program, Value) -> Result<Value>;

/// Keeps the interpreter quick.
const MAX_ELEMENTS: usize = 600;

pub const VARIABLE: &str = "memory";

pub struct Program {
    pub b: Builder,
    pub rng: Rng,
    /// The float32 values in scope.
    pub pool: Vec<Value>,
    /// Values that are handed back too, which is what the guards about other uses are for.
    pub exposed: Vec<Value>,
    pub depth: usize,
}

impl Regions for Program {
    fn builder(&mut self) -> &mut Builder {
        &mut self.b
    }
}

pub fn generate(seed: u64) -> Module {
    let mut module = Module::default();
    let initial = Some(Tensor::scalar(0.5f32).into());
    module.variables.push(Variable { name: VARIABLE.into(), ty: Type::scalar(DType::F32), initial });
    let (b, rng) = (Builder::new(module), Rng::with_seed(seed));
    let mut p = Program { b, rng, pool: Vec::new(), exposed: Vec::new(), depth: 0 };

    let (rank, openness) = (p.pick(&[1, 2, 3, 3, 4, 4, 4, 4]), p.pick(&[0.0, 0.0, 0.25, 0.5]));
    let mut dim = |axis| if axis + 1 < rank && p.chance(openness) { Dim::fresh() } else { p.rng.usize(1..=5).into() };
    let ty = Type::new(DType::F32, (0..rank).map(&mut dim).collect::<Vec<_>>());
    let body = p.isolated_region(vec![ty; 2], |p, inputs| {
        p.pool = inputs.to_vec();
        let steps = p.rng.usize(2..10);
        let last = p.grow(inputs[0], steps);
        Ok([std::mem::take(&mut p.exposed), vec![last]].concat())
    });
    let (mut module, body) = (p.b.finish().0, body.unwrap());
    let names = |count: usize| (0..count).map(|index| index.to_string()).collect();
    let (inputs, outputs) = (names(2), names(module.yielded(body).len()));
    module.add_function(Function::new("main", body));
    module.signatures.push(Signature { key: "main".into(), function: "main".into(), inputs, outputs });
    module
}

impl Program {
    /// Applies some motifs, mostly each to the result of the one before.
    pub fn grow(&mut self, mut x: Value, steps: usize) -> Value {
        for _ in 0..steps {
            let family = self.pick(&[
                arithmetic::MOTIFS,
                arithmetic::MOTIFS,
                layers::MOTIFS,
                movement::MOTIFS,
                movement::MOTIFS,
                state::MOTIFS,
            ]);
            let input = if self.chance(0.1) { self.pick(&self.pool.clone()) } else { x };
            let (mark, pooled, exposed) = (self.b.op_capacity(), self.pool.len(), self.exposed.len());
            match self.pick(family)(self, input).ok().filter(|&result| self.is_modest(result)) {
                Some(result) => {
                    x = self.perhaps_exposed(result);
                    self.pool.push(x);
                }
                None => {
                    self.b.ops_since(mark).into_iter().rev().for_each(|op| self.b.erase(op));
                    self.pool.truncate(pooled);
                    self.exposed.truncate(exposed);
                }
            }
        }
        x
    }

    fn is_modest(&self, value: Value) -> bool {
        let dims = self.b.ty(value).dims.as_deref();
        let count = |dims: &[Dim]| dims.iter().map(|dim| dim.size().unwrap_or(4)).product::<usize>();
        dims.is_some_and(|dims| dims.len() <= 5 && (1..=MAX_ELEMENTS).contains(&count(dims)))
    }

    pub fn perhaps_exposed(&mut self, value: Value) -> Value {
        if self.depth == 0 && self.chance(0.08) {
            self.exposed.push(value);
        }
        value
    }

    pub fn chance(&mut self, probability: f64) -> bool {
        self.rng.f64() < probability
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    /// Mostly `number`, and sometimes one that a rewrite must tell from it.
    pub fn about(&mut self, number: f64) -> f64 {
        if self.chance(0.1) { number * 1.05 } else { number }
    }

    pub fn axis(&mut self, x: Value) -> Result<i64> {
        let rank = self.b.rank(x)? as i64;
        ensure!(rank > 0, "a scalar has no axis");
        Ok(self.rng.i64(0..rank))
    }

    pub fn permutation(&mut self, x: Value) -> Result<Vec<usize>> {
        let mut permutation: Vec<usize> = (0..self.b.rank(x)?).collect();
        self.rng.shuffle(&mut permutation);
        Ok(permutation)
    }

    /// Numbers of either sign, away from zero.
    pub fn weights(&mut self, shape: &[usize]) -> Value {
        let sign = self.pick(&[0.0, 0.5, 0.5]);
        let mut number = |_| (0.3 + self.rng.f32()) * if self.chance(sign) { -1.0 } else { 1.0 };
        let values = (0..shape.iter().product()).map(&mut number).collect();
        self.b.constant(Tensor::new(shape, values))
    }

    /// A constant that broadcasts against `x`, and now and then widens it.
    pub fn constant_for(&mut self, x: Value) -> Result<Value> {
        let dims = self.b.dims(x)?;
        let (rank, by_channel) = (self.rng.usize(..=dims.len()), self.chance(0.6));
        let mut shape = Vec::new();
        for (axis, dim) in dims.iter().enumerate().skip(dims.len() - rank) {
            let varies = if by_channel { axis + 1 == dims.len() } else { self.chance(0.5) };
            shape.push(if dim.is(1) && self.chance(0.1) { 2 } else { dim.size().filter(|_| varies).unwrap_or(1) });
        }
        if rank == dims.len() && self.chance(0.15) {
            shape.insert(0, 1);
        }
        if self.chance(0.15) {
            let number = self.pick(&[1f32, 1.0, -1.0, 2.0]);
            return Ok(self.b.constant(Tensor::scalar(number).broadcast_to(&shape)));
        }
        Ok(self.weights(&shape))
    }

    /// Some value of the shape of `x`, which may be `x`.
    pub fn peer(&mut self, x: Value) -> Value {
        let is_peer = |value: &Value| self.b.ty(*value) == self.b.ty(x);
        let peers: Vec<Value> = self.pool.iter().copied().filter(is_peer).chain([x]).collect();
        self.pick(&peers)
    }

    /// Mostly `x`, and sometimes a value that a rewrite must tell from it.
    pub fn lookalike(&mut self, x: Value) -> Value {
        if self.chance(0.1) { self.peer(x) } else { x }
    }
}
