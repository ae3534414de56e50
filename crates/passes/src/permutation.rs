//! Permutations of axes. Axis `i` of a transposed tensor is axis `permutation[i]` of the original.

use litesmith_core::Builder;
use litesmith_ir::{CoreOp, Dim, Result, Value};

use crate::edit::emit_move;
use crate::view::transposed;

pub fn permute<T: Clone>(items: &[T], permutation: &[usize]) -> Vec<T> {
    permutation.iter().map(|&axis| items[axis].clone()).collect()
}

/// The indices that would sort the items. For a permutation, that is its inverse.
pub fn invert(items: &[usize]) -> Vec<usize> {
    let mut order: Vec<usize> = (0..items.len()).collect();
    order.sort_by_key(|&index| items[index]);
    order
}

/// Whether transposing a tensor of these dimensions leaves its elements where they are.
pub fn moves_nothing(dims: &[Dim], permutation: &[usize]) -> bool {
    permutation.iter().filter(|&&axis| !dims[axis].is(1)).is_sorted()
}

/// Transposes `x`, or what `x` is a transpose of.
pub fn transpose(b: &mut Builder, x: Value, permutation: &[usize]) -> Result<Value> {
    let (x, permutation) = match transposed(b, x) {
        Ok((inner, first)) => (inner, permute(&first, permutation)),
        Err(_) => (x, permutation.to_vec()),
    };
    if permutation.is_sorted() {
        return Ok(x);
    }
    let permutation = b.usizes(&permutation);
    emit_move(b, CoreOp::Transpose, &[x, permutation])
}

/// Turns "transpose, then reshape to `to`" into "reshape, then transpose": gives the dimensions in between and the new
/// permutation. That works when the axes that the reshape merges were neighbours before the transpose too.
pub fn reshape_first(from: &[Dim], permutation: &[usize], to: &[Dim]) -> Option<(Vec<Dim>, Vec<usize>)> {
    if from.iter().chain(to).any(|dim| dim.is(0)) {
        return None;
    }
    let mut sources = permutation.iter().copied().filter(|&axis| !from[axis].is(1)).peekable();
    let mut targets = (0..to.len()).peekable();
    // For each axis of the result: the first axis of the original that its group is made of.
    let mut origins = Vec::new();
    while let Some(first) = sources.next() {
        let (mut last, mut given, mut taken) = (first, from[first].clone(), Dim::Known(1));
        while given != taken {
            if taken.exact_div(&given).is_none() {
                taken = taken * &to[targets.next()?];
                origins.push(first);
            } else {
                last = sources.next_if(|&next| next > last && from[last + 1..next].iter().all(|dim| dim.is(1)))?;
                given = given * &from[last];
            }
        }
    }
    if !targets.all(|axis| to[axis].is(1)) {
        return None;
    }
    origins.resize(to.len(), from.len());
    let order = invert(&origins);
    Some((permute(to, &order), invert(&order)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fixed(sizes: &[i64]) -> Vec<Dim> {
        sizes.iter().copied().map(Dim::Known).collect()
    }

    #[test]
    fn a_reshape_passes_a_transpose_that_keeps_its_groups_together() {
        let passed = reshape_first(&fixed(&[2, 3, 4, 10]), &[0, 3, 1, 2], &fixed(&[2, 2, 5, 12]));
        assert_eq!(passed, Some((fixed(&[2, 12, 2, 5]), vec![0, 2, 3, 1])));
        assert_eq!(reshape_first(&fixed(&[2, 3, 4, 10]), &[0, 3, 1, 2], &fixed(&[2, 30, 4])), None);
    }
}
