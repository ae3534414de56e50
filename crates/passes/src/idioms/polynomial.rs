//! Arithmetic on two chosen values, multiplied out. All spellings of a formula give the same polynomial.

use litesmith_ir::{Activation, Binary, CoreOp, Graph, Unary, Value};

use crate::view::{is_close, scalar};

/// How many ops deep a formula may be.
const DEPTH: usize = 6;

/// `self.0[j][i]` is the coefficient of `x^i * t^j`. No formula of ours needs higher powers.
#[derive(Clone, Copy, Default)]
pub struct Polynomial(pub [[f64; 4]; 2]);

impl Polynomial {
    fn term(coefficient: f64, x: usize, t: usize) -> Polynomial {
        let mut polynomial = Polynomial::default();
        polynomial.0[t][x] = coefficient;
        polynomial
    }

    fn terms(&self) -> impl Iterator<Item = (f64, usize, usize)> {
        let all = (0..2).flat_map(|t| (0..4).map(move |x| (x, t))).map(|(x, t)| (self.0[t][x], x, t));
        all.filter(|term| term.0 != 0.0)
    }

    fn plus(mut self, other: Polynomial) -> Polynomial {
        other.terms().for_each(|(coefficient, x, t)| self.0[t][x] += coefficient);
        self
    }

    fn scaled(self, factor: f64) -> Polynomial {
        Polynomial(self.0.map(|row| row.map(|coefficient| coefficient * factor)))
    }

    fn times(self, other: Polynomial) -> Option<Polynomial> {
        let mut product = Polynomial::default();
        for (a, xa, ta) in self.terms() {
            for (b, xb, tb) in other.terms() {
                *product.0.get_mut(ta + tb)?.get_mut(xa + xb)? += a * b;
            }
        }
        Some(product)
    }

    /// Whether every coefficient is close to that of `other`.
    pub fn is_close_to(&self, other: &Polynomial) -> bool {
        self.0.as_flattened().iter().zip(other.0.as_flattened()).all(|(&found, &wanted)| is_close(found, wanted))
    }

    /// The number by which `other` must be multiplied to give this.
    pub fn ratio_to(&self, other: &Polynomial) -> Option<f64> {
        let (coefficient, x, t) = other.terms().next()?;
        let ratio = self.0[t][x] / coefficient;
        (ratio.is_normal() && self.is_close_to(&other.scaled(ratio))).then_some(ratio)
    }
}

/// The two values that a polynomial is in.
pub struct Variables<'a> {
    pub graph: &'a Graph,
    pub x: Value,
    pub t: Value,
}

impl Variables<'_> {
    pub fn expand(&self, value: Value) -> Option<Polynomial> {
        self.expand_within(value, DEPTH)
    }

    /// Expands what an op computes before its activation.
    pub fn expand_unactivated(&self, value: Value) -> Option<Polynomial> {
        self.expand_op(value, DEPTH)
    }

    fn expand_within(&self, value: Value, depth: usize) -> Option<Polynomial> {
        if value == self.x || value == self.t {
            Some(Polynomial::term(1.0, usize::from(value == self.x), usize::from(value == self.t)))
        } else if let Some(number) = scalar(self.graph, value) {
            Some(Polynomial::term(number, 0, 0))
        } else {
            arithmetic_operands(self.graph, value)?;
            self.expand_op(value, depth.checked_sub(1)?)
        }
    }

    fn expand_op(&self, value: Value, depth: usize) -> Option<Polynomial> {
        let (op, operands) = self.graph.definition(value)?;
        let first = self.expand_within(operands[0], depth)?;
        let second = || self.expand_within(operands[1], depth);
        match op {
            CoreOp::Unary { kind: Unary::Neg } => Some(first.scaled(-1.0)),
            CoreOp::Unary { kind: Unary::Square } => first.times(first),
            CoreOp::Binary { kind, .. } => match kind {
                Binary::Add => Some(first.plus(second()?)),
                Binary::Sub => Some(first.plus(second()?.scaled(-1.0))),
                Binary::Mul => first.times(second()?),
                Binary::Div => Some(first.scaled(scalar(self.graph, operands[1])?.recip())),
                Binary::Pow if scalar(self.graph, operands[1]) == Some(3.0) => first.times(first)?.times(first),
                _ => None,
            },
            _ => None,
        }
    }
}

fn arithmetic_operands(graph: &Graph, value: Value) -> Option<&[Value]> {
    use Binary::*;
    match graph.definition(value)? {
        (CoreOp::Unary { kind: Unary::Neg | Unary::Square }, operands)
        | (CoreOp::Binary { kind: Add | Sub | Mul | Div | Pow, activation: Activation::None }, operands) => {
            Some(operands)
        }
        _ => None,
    }
}

/// The values from which arithmetic alone leads to `values`, nearest first, without the constants.
pub fn ingredients(graph: &Graph, values: &[Value]) -> Vec<Value> {
    const MOST: usize = 12;
    let is_variable = |value: &&Value| graph.as_constant(**value).is_none();
    let mut found: Vec<Value> = values.iter().filter(is_variable).copied().collect();
    let mut next = 0;
    while next < found.len() && found.len() < MOST {
        for &operand in arithmetic_operands(graph, found[next]).unwrap_or_default().iter().filter(is_variable) {
            if !found.contains(&operand) {
                found.push(operand);
            }
        }
        next += 1;
    }
    found
}
