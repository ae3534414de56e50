//! Symbolic integers, for dimensions and for the contents of shape tensors.

use std::fmt;
use std::ops::{Add, Mul, Neg, Sub};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

/// Expressions with more parts than this become a fresh symbol, so that no chain of ops can blow one up.
const MAX_COMPLEXITY: usize = 48;

/// An integer that may not be known until the model runs: a polynomial in [`Atom`]s, in canonical form.
///
/// Equal `Dim`s have equal values at run time. Unequal ones may or may not.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Dim {
    Known(i64),
    Symbolic(Arc<[Term]>),
}

/// `coefficient` times the product of `factors`, which are sorted.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Term {
    pub factors: Vec<Atom>,
    pub coefficient: i64,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Atom {
    /// The size of some axis, so never negative.
    Size(u64),
    /// An integer from the data, of which nothing is known.
    Opaque(u64),
    FloorDiv(Dim, Dim),
    Min(Dim, Dim),
    Max(Dim, Dim),
    /// The size that these sizes broadcast to. They are sorted.
    Broadcast(Vec<Dim>),
}

fn next_symbol() -> u64 {
    // Only the order of symbols ever matters, and other threads cannot disturb that.
    static NEXT: AtomicU64 = AtomicU64::new(0);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

impl Atom {
    fn children(&self) -> Vec<&Dim> {
        match self {
            Atom::Size(_) | Atom::Opaque(_) => Vec::new(),
            Atom::FloorDiv(a, b) | Atom::Min(a, b) | Atom::Max(a, b) => vec![a, b],
            Atom::Broadcast(sizes) => sizes.iter().collect(),
        }
    }

    fn is_nonnegative(&self) -> bool {
        match self {
            Atom::Size(_) | Atom::Broadcast(_) => true,
            Atom::Opaque(_) => false,
            Atom::FloorDiv(a, b) | Atom::Min(a, b) => a.is_nonnegative() && b.is_nonnegative(),
            Atom::Max(a, b) => a.is_nonnegative() || b.is_nonnegative(),
        }
    }
}

impl Dim {
    /// A size that is equal to no other.
    pub fn fresh() -> Dim {
        Atom::Size(next_symbol()).into()
    }

    /// An integer of any sign that is equal to no other.
    pub fn opaque() -> Dim {
        Atom::Opaque(next_symbol()).into()
    }

    /// A size as files give it, where a negative one is open.
    pub fn from_signed(size: i64) -> Dim {
        if size < 0 { Dim::fresh() } else { Dim::Known(size) }
    }

    pub fn known(&self) -> Option<i64> {
        if let Dim::Known(value) = self { Some(*value) } else { None }
    }

    pub fn size(&self) -> Option<usize> {
        self.known().and_then(|value| value.try_into().ok())
    }

    pub fn is_known(&self) -> bool {
        matches!(self, Dim::Known(_))
    }

    /// Whether this is known to be `value`.
    pub fn is(&self, value: i64) -> bool {
        self.known() == Some(value)
    }

    /// The terms whose sum this is.
    pub fn terms(&self) -> Vec<Term> {
        match self {
            Dim::Known(0) => Vec::new(),
            Dim::Known(value) => vec![Term { factors: Vec::new(), coefficient: *value }],
            Dim::Symbolic(terms) => terms.to_vec(),
        }
    }

    pub fn as_atom(&self) -> Option<&Atom> {
        match self {
            Dim::Symbolic(terms) if terms.len() == 1 && terms[0].coefficient == 1 && terms[0].factors.len() == 1 => {
                terms[0].factors.first()
            }
            _ => None,
        }
    }

    fn atoms(&self) -> impl Iterator<Item = &Atom> {
        let terms: &[Term] = if let Dim::Symbolic(terms) = self { terms } else { &[] };
        terms.iter().flat_map(|term| &term.factors)
    }

    fn complexity(&self) -> usize {
        self.atoms().map(|atom| 1 + atom.children().into_iter().map(Dim::complexity).sum::<usize>()).sum()
    }

    /// Whether this depends on shapes alone, and not on data.
    pub fn is_shape_derived(&self) -> bool {
        self.atoms()
            .all(|atom| !matches!(atom, Atom::Opaque(_)) && atom.children().into_iter().all(Dim::is_shape_derived))
    }

    /// Whether this is provably at least 0.
    pub fn is_nonnegative(&self) -> bool {
        match self {
            Dim::Known(value) => *value >= 0,
            Dim::Symbolic(terms) => {
                terms.iter().all(|term| term.coefficient > 0) && self.atoms().all(Atom::is_nonnegative)
            }
        }
    }

    /// Whether this is provably at most `other`.
    pub fn is_at_most(&self, other: &Dim) -> bool {
        matches!(self.as_atom(), Some(Atom::Min(a, b)) if a.is_at_most(other) || b.is_at_most(other))
            || (other - self).is_nonnegative()
    }

    /// Whether the two provably differ.
    pub fn differs_from(&self, other: &Dim) -> bool {
        match (self, other) {
            (Dim::Known(a), Dim::Known(b)) => a != b,
            _ => (self + 1).is_at_most(other) || (other + 1).is_at_most(self),
        }
    }

    /// This as a dimension of a tensor. A size that comes from the data gets a symbol of its own.
    pub fn as_size(&self) -> Dim {
        if self.is_shape_derived() { self.clone() } else { Dim::fresh() }
    }

    fn from_terms(mut terms: Vec<Term>) -> Option<Dim> {
        terms.sort();
        let mut merged: Vec<Term> = Vec::with_capacity(terms.len());
        for term in terms {
            match merged.last_mut() {
                Some(last) if last.factors == term.factors => {
                    last.coefficient = last.coefficient.checked_add(term.coefficient)?;
                }
                _ => merged.push(term),
            }
        }
        merged.retain(|term| term.coefficient != 0);
        match merged.as_slice() {
            [] => Some(Dim::Known(0)),
            [only] if only.factors.is_empty() => Some(Dim::Known(only.coefficient)),
            _ => Some(Dim::Symbolic(merged.into())).filter(|dim| dim.complexity() <= MAX_COMPLEXITY),
        }
    }

    fn plus(&self, other: &Dim) -> Option<Dim> {
        match (self, other) {
            (Dim::Known(a), Dim::Known(b)) => a.checked_add(*b).map(Dim::Known),
            _ => Dim::from_terms([self.terms(), other.terms()].concat()),
        }
    }

    fn times(&self, other: &Dim) -> Option<Dim> {
        if let (Dim::Known(a), Dim::Known(b)) = (self, other) {
            return a.checked_mul(*b).map(Dim::Known);
        }
        let mut terms = Vec::new();
        for a in self.terms() {
            for b in other.terms() {
                let mut factors = [a.factors.clone(), b.factors].concat();
                factors.sort();
                terms.push(Term { factors, coefficient: a.coefficient.checked_mul(b.coefficient)? });
            }
        }
        Dim::from_terms(terms)
    }

    pub fn product<'a>(dims: impl IntoIterator<Item = &'a Dim>) -> Dim {
        dims.into_iter().fold(Dim::Known(1), |product, dim| product * dim)
    }

    pub fn sum<'a>(dims: impl IntoIterator<Item = &'a Dim>) -> Dim {
        dims.into_iter().fold(Dim::Known(0), |sum, dim| sum + dim)
    }

    /// The quotient, if the division provably leaves no remainder. A symbolic divisor is taken not to be 0.
    pub fn exact_div(&self, divisor: &Dim) -> Option<Dim> {
        if self == divisor && !divisor.is(0) {
            return Some(Dim::Known(1));
        }
        let [divisor] = <[Term; 1]>::try_from(divisor.terms()).ok()?;
        let divide = |mut term: Term| {
            for factor in &divisor.factors {
                term.factors.remove(term.factors.iter().position(|own| own == factor)?);
            }
            let divisible = term.coefficient.checked_rem(divisor.coefficient)? == 0;
            divisible.then(|| Term { coefficient: term.coefficient / divisor.coefficient, ..term })
        };
        Dim::from_terms(self.terms().into_iter().map(divide).collect::<Option<_>>()?)
    }

    /// The quotient, rounded toward minus infinity.
    pub fn floor_div(&self, divisor: impl Into<Dim>) -> Dim {
        let divisor = divisor.into();
        if let Some(quotient) = self.exact_div(&divisor) {
            return quotient;
        }
        let Some(n) = divisor.known() else { return Atom::FloorDiv(self.clone(), divisor).into() };
        if n <= 0 {
            return n.checked_neg().filter(|&n| n > 0).map_or_else(Dim::opaque, |n| (-self).floor_div(n));
        }
        // Whole multiples of the divisor come out in front, which makes equal quotients look equal.
        let (mut whole, mut rest) = (Vec::new(), Vec::new());
        for Term { factors, coefficient } in self.terms() {
            let moved = if factors.is_empty() || coefficient % n == 0 { coefficient.div_euclid(n) } else { 0 };
            let left = if moved == 0 { coefficient } else { coefficient.rem_euclid(n) };
            whole.push(Term { factors: factors.clone(), coefficient: moved });
            rest.push(Term { factors, coefficient: left });
        }
        match (Dim::from_terms(whole), Dim::from_terms(rest)) {
            (Some(whole), Some(Dim::Known(_))) => whole,
            (Some(whole), Some(rest)) => whole + Dim::from(Atom::FloorDiv(rest, divisor)),
            _ => Dim::opaque(),
        }
    }

    /// The quotient by a positive divisor, rounded up.
    pub fn ceil_div(&self, divisor: impl Into<Dim>) -> Dim {
        let divisor = divisor.into();
        (self + &divisor - 1).floor_div(divisor)
    }

    /// The remainder of [`Dim::floor_div`].
    pub fn floor_mod(&self, divisor: impl Into<Dim>) -> Dim {
        let divisor = divisor.into();
        self - self.floor_div(&divisor) * divisor
    }

    pub fn minimum(&self, other: impl Into<Dim>) -> Dim {
        self.order(other.into()).map_or_else(|(a, b)| Atom::Min(a, b).into(), |(least, _)| least)
    }

    pub fn maximum(&self, other: impl Into<Dim>) -> Dim {
        self.order(other.into()).map_or_else(|(a, b)| Atom::Max(a, b).into(), |(_, greatest)| greatest)
    }

    /// The two in order of value where that is provable, and otherwise in canonical order.
    fn order(&self, other: Dim) -> Result<(Dim, Dim), (Dim, Dim)> {
        let (a, b) = if *self <= other { (self.clone(), other) } else { (other, self.clone()) };
        if (a.is_known() && b.is_known()) || a.is_at_most(&b) {
            Ok((a, b))
        } else if b.is_at_most(&a) {
            Ok((b, a))
        } else {
            Err((a, b))
        }
    }

    /// The size that two sizes broadcast to, or `None` if they cannot.
    pub fn broadcast(&self, other: &Dim) -> Option<Dim> {
        match (self, other) {
            (a, b) if a == b => Some(a.clone()),
            (Dim::Known(1), size) | (size, Dim::Known(1)) => Some(size.clone()),
            (Dim::Known(_), Dim::Known(_)) => None,
            (Dim::Known(size), _) | (_, Dim::Known(size)) => Some(Dim::Known(*size)),
            _ => {
                let members = |dim: &Dim| match dim.as_atom() {
                    Some(Atom::Broadcast(sizes)) => sizes.clone(),
                    _ => vec![dim.clone()],
                };
                let all = [members(self), members(other)].concat();
                // `min(s, n)` is `s` or 1 whenever the two broadcast.
                let is_implied = |size: &&Dim| matches!(size.as_atom(), Some(Atom::Min(Dim::Known(1..), inner)) if all.contains(inner));
                let mut sizes: Vec<Dim> = all.iter().filter(|size| !is_implied(size)).cloned().collect();
                sizes.sort();
                sizes.dedup();
                Some(if sizes.len() == 1 { sizes.remove(0) } else { Dim::from(Atom::Broadcast(sizes)).as_size() })
            }
        }
    }

    /// The better known of two sizes that must be equal, or `None` if they cannot be.
    pub fn unify(&self, other: &Dim) -> Option<Dim> {
        match (self, other) {
            (Dim::Known(a), Dim::Known(b)) => (a == b).then(|| self.clone()),
            _ => Some(if other.complexity() < self.complexity() { other } else { self }.clone()),
        }
    }
}

impl From<Atom> for Dim {
    fn from(atom: Atom) -> Dim {
        let dim = Dim::Symbolic(Arc::new([Term { factors: vec![atom], coefficient: 1 }]));
        if dim.complexity() <= MAX_COMPLEXITY { dim } else { Dim::opaque() }
    }
}

impl From<i64> for Dim {
    fn from(value: i64) -> Dim {
        Dim::Known(value)
    }
}

impl From<i32> for Dim {
    fn from(value: i32) -> Dim {
        Dim::Known(value.into())
    }
}

impl From<usize> for Dim {
    fn from(value: usize) -> Dim {
        value.try_into().map_or_else(|_| Dim::fresh(), Dim::Known)
    }
}

impl From<&Dim> for Dim {
    fn from(dim: &Dim) -> Dim {
        dim.clone()
    }
}

macro_rules! operator {
    ($trait:ident, $method:ident, $compute:expr) => {
        impl<T: Into<Dim>> $trait<T> for &Dim {
            type Output = Dim;

            fn $method(self, other: T) -> Dim {
                $compute(self, &other.into()).unwrap_or_else(Dim::opaque)
            }
        }

        impl<T: Into<Dim>> $trait<T> for Dim {
            type Output = Dim;

            fn $method(self, other: T) -> Dim {
                (&self).$method(other)
            }
        }
    };
}

operator!(Add, add, Dim::plus);
operator!(Mul, mul, Dim::times);
operator!(Sub, sub, |a: &Dim, b: &Dim| a.plus(&b.times(&Dim::Known(-1))?));

impl Neg for &Dim {
    type Output = Dim;

    fn neg(self) -> Dim {
        self * -1
    }
}

impl fmt::Display for Dim {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Dim::Known(value) => write!(f, "{value}"),
            Dim::Symbolic(_) => f.write_str("?"),
        }
    }
}

impl fmt::Debug for Dim {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Dim::Symbolic(terms) = self else { return write!(f, "{self}") };
        for (index, term) in terms.iter().enumerate() {
            write!(f, "{}{}", if index > 0 { " + " } else { "" }, term.coefficient)?;
            term.factors.iter().try_for_each(|factor| write!(f, "*{factor:?}"))?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equal_polynomials_compare_equal() {
        let (b, s) = (Dim::fresh(), Dim::fresh());
        assert_eq!((&b + 1) * &s - &s, &s * &b);
        assert_eq!((&b * &s * 384).exact_div(&(&b * 12)), Some(&s * 32));
        assert_eq!((&s * 2 + 1).floor_div(2), s);
        assert_eq!((&s + 3).floor_div(2), s.ceil_div(2) + 1);
        assert_ne!(b, s);
    }

    #[test]
    fn known_division_rounds_down() {
        for (a, b, quotient) in [(7, 2, 3), (-7, 2, -4), (7, -2, -4), (-7, -2, 3), (1, 5, 0), (-1, 5, -1)] {
            assert_eq!(Dim::from(a).floor_div(b), Dim::Known(quotient));
        }
        assert!(!Dim::from(1).floor_div(0).is_known());
    }

    #[test]
    fn only_what_is_provable_is_claimed() {
        let s = Dim::fresh();
        assert_eq!(s.maximum(0), s);
        assert!(!(&s - 1).is_nonnegative() && !Dim::opaque().is_nonnegative());
        assert!(s.differs_from(&Dim::Known(-1)) && !s.differs_from(&Dim::Known(0)));
        assert!(!(Dim::Known(i64::MAX) + 1i64).is_known());
    }

    #[test]
    fn broadcasting_is_a_set_union() {
        let (a, b) = (Dim::fresh(), Dim::fresh());
        let both = a.broadcast(&b).unwrap();
        assert!(both != a && both != b);
        assert_eq!(both.broadcast(&a), b.broadcast(&a));
        assert_eq!(a.broadcast(&a.minimum(512)), Some(a));
        assert_eq!(Dim::Known(2).broadcast(&Dim::Known(3)), None);
    }

    #[test]
    fn long_chains_stay_small() {
        let grown = (0..1000).fold(Dim::fresh(), |dim, _| (&dim * &dim + 1).floor_div(3));
        assert!(grown.complexity() <= MAX_COMPLEXITY);
    }
}
