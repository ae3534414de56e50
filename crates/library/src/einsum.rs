//! Einstein summation, as transposes and matrix products.

use litesmith_core::Builder;
use litesmith_ir::{CoreOp, Dim, Reduction, Result, Value, bail, ensure, error};

use crate::{apply, build, diagonal_matrix, insert_axes, main_diagonal};

/// The name of an axis in a summation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Label {
    /// An axis under an ellipsis, counted from the last of them.
    Hidden(usize),
    Named(usize),
}

/// A value with a label for each axis.
#[derive(Clone)]
struct Term {
    value: Value,
    labels: Vec<Label>,
}

/// Evaluates an equation such as `...ij,jk->...ik`. Without an arrow, the result has NumPy's implicit axes.
pub fn einsum(b: &mut Builder, equation: &str, operands: &[Value]) -> Result<Value> {
    let ranks = operands.iter().map(|&operand| b.rank(operand)).collect::<Result<Vec<_>>>()?;
    let (inputs, output) =
        parse(equation, &ranks).map_err(|error| error.note(format!("the equation is `{equation}`")))?;
    contract(b, &operands.iter().copied().zip(inputs).collect::<Vec<_>>(), &output)
}

/// Multiplies labelled operands, and sums over the labels that `output` lacks.
pub fn contract(b: &mut Builder, operands: &[(Value, Vec<Label>)], output: &[Label]) -> Result<Value> {
    let mut product: Option<Term> = None;
    for (index, (value, labels)) in operands.iter().enumerate() {
        ensure!(b.rank(*value)? == labels.len(), "{} labels do not fit {}", labels.len(), b.ty(*value));
        let later = operands[index + 1..].iter().flat_map(|(_, labels)| labels);
        let needed: Vec<Label> = output.iter().chain(later).copied().collect();
        let earlier = product.as_ref().map_or(&[][..], |product| &product.labels);
        let term = Term { value: *value, labels: labels.clone() }.keeping(b, &[&needed, earlier].concat())?;
        product = Some(match product {
            Some(product) => multiply(b, product, term, &needed)?,
            None => term,
        });
    }
    product.ok_or_else(|| error!("a summation needs an operand"))?.into_result(b, output)
}

fn parse(equation: &str, ranks: &[usize]) -> Result<(Vec<Vec<Label>>, Vec<Label>)> {
    let equation = equation.replace(' ', "");
    let (left, right) = equation.split_once("->").map_or((&*equation, None), |(left, right)| (left, Some(right)));
    let texts: Vec<&str> = left.split(',').collect();
    ensure!(texts.len() == ranks.len(), "there are {} operands and subscripts for {}", ranks.len(), texts.len());
    let mut inputs = Vec::new();
    let mut most_hidden = 0;
    for (text, &rank) in texts.into_iter().zip(ranks) {
        let hidden = rank.saturating_sub(labels(text, 0)?.len());
        let labels = labels(text, hidden)?;
        ensure!(labels.len() == rank, "`{text}` does not fit an operand of rank {rank}");
        most_hidden = most_hidden.max(hidden);
        inputs.push(labels);
    }
    let all = inputs.concat();
    let output = match right {
        Some(text) => labels(text, most_hidden)?,
        None => {
            let is_single =
                |label| matches!(label, Label::Named(_)) && all.iter().filter(|&&l| l == label).count() == 1;
            let mut singles = only(&all, is_single);
            singles.sort();
            [labels("...", most_hidden)?, singles].concat()
        }
    };
    ensure!(output.iter().all(|label| all.contains(label)), "the result has a subscript that no operand has");
    Ok((inputs, output))
}

/// The labels of some subscripts, in which an ellipsis stands for `hidden` axes.
fn labels(text: &str, hidden: usize) -> Result<Vec<Label>> {
    let (before, after, hidden) =
        text.split_once("...").map_or((text, "", 0), |(before, after)| (before, after, hidden));
    if let Some(stray) = before.chars().chain(after.chars()).find(|c| ".,->".contains(*c)) {
        bail!("`{stray}` is no subscript");
    }
    let named = |letter: char| Label::Named(letter as usize);
    Ok(before.chars().map(named).chain((0..hidden).rev().map(Label::Hidden)).chain(after.chars().map(named)).collect())
}

fn only(labels: &[Label], keep: impl Fn(Label) -> bool) -> Vec<Label> {
    labels.iter().copied().filter(|&label| keep(label)).collect()
}

/// The two places of the first label that stands twice.
fn first_repeat(labels: &[Label]) -> Option<(usize, usize)> {
    (0..labels.len()).find_map(|second| Some((labels[..second].iter().position(|&l| l == labels[second])?, second)))
}

impl Term {
    fn has(&self, label: Label) -> bool {
        self.labels.contains(&label)
    }

    /// The axes with these labels, each of which this term has. A label that stands twice takes its axes in turn.
    fn axes(&self, labels: &[Label]) -> Vec<usize> {
        let mut free: Vec<Option<Label>> = self.labels.iter().copied().map(Some).collect();
        let take = |label: &Label| {
            let axis = free.iter().position(|own| *own == Some(*label))?;
            free[axis] = None;
            Some(axis)
        };
        labels.iter().filter_map(take).collect()
    }

    fn dims(&self, b: &Builder, labels: &[Label]) -> Result<Vec<Dim>> {
        self.axes(labels).into_iter().map(|axis| b.dim(self.value, axis as i64)).collect()
    }

    /// The value with its axes in this order.
    fn arranged(&self, b: &mut Builder, labels: &[Label]) -> Result<Value> {
        b.transpose(self.value, &self.axes(labels))
    }

    /// The value with the `leading` axes as they are, and then one axis for each group.
    fn grouped(&self, b: &mut Builder, leading: &[Label], groups: &[&[Label]]) -> Result<Value> {
        let arranged = self.arranged(b, &[leading, &groups.concat()].concat())?;
        let mut dims = self.dims(b, leading)?;
        for group in groups {
            dims.push(Dim::product(&self.dims(b, group)?));
        }
        b.reshape(arranged, &dims)
    }

    /// Takes the diagonal for each repeated label, and sums over the labels that are not `needed`.
    fn keeping(mut self, b: &mut Builder, needed: &[Label]) -> Result<Term> {
        while let Some((first, second)) = first_repeat(&self.labels) {
            let mut labels = self.labels.clone();
            labels.remove(second);
            let label = labels.remove(first);
            let matrices = self.arranged(b, &[&labels[..], &[label, label]].concat())?;
            labels.push(label);
            self = Term { value: apply(b, matrices, main_diagonal)?, labels };
        }
        let summed = self.axes(&only(&self.labels, |label| !needed.contains(&label)));
        if summed.is_empty() {
            return Ok(self);
        }
        let summed: Vec<i64> = summed.into_iter().map(|axis| axis as i64).collect();
        let value = b.reduce(Reduction::Sum, self.value, &summed, false)?;
        Ok(Term { value, labels: only(&self.labels, |label| needed.contains(&label)) })
    }

    /// Orders the axes as `output`, where a repeated label spreads its axis over a diagonal.
    fn into_result(mut self, b: &mut Builder, output: &[Label]) -> Result<Value> {
        for (place, &label) in output.iter().enumerate() {
            ensure!(self.has(label), "the result has an axis that no operand has");
            if output[..place].contains(&label) {
                let axis = self.axes(&[label])[0];
                let diagonals = b.move_axis(self.value, axis as i64, -1)?;
                self.value = build(b, &[diagonals], &|x| Ok(vec![diagonal_matrix(x[0])?]))?[0];
                self.labels.remove(axis);
                self.labels.extend([label, label]);
            }
        }
        self.arranged(b, output)
    }
}

/// Multiplies two terms, and sums over the labels that they share and that are not `needed`.
fn multiply(b: &mut Builder, left: Term, right: Term, needed: &[Label]) -> Result<Term> {
    // Weights belong on the right. Failing that, the result's first free axis decides, which can save a transpose.
    let leads =
        needed.iter().find(|&&label| left.has(label) != right.has(label)).is_some_and(|&label| right.has(label));
    let is_constant = |term: &Term| b.as_constant(term.value).is_some();
    let (left, right) =
        if !is_constant(&right) && (leads || is_constant(&left)) { (right, left) } else { (left, right) };

    let batch = only(&left.labels, |label| right.has(label) && needed.contains(&label));
    let summed = only(&left.labels, |label| right.has(label) && !needed.contains(&label));
    let (rows, columns) =
        (only(&left.labels, |label| !right.has(label)), only(&right.labels, |label| !left.has(label)));
    let labels = [&batch[..], &rows, &columns].concat();
    if summed.is_empty() {
        let x = left.arranged(b, &[&batch[..], &rows].concat())?;
        let y = right.arranged(b, &[&batch[..], &columns].concat())?;
        let x = insert_axes(b, x, batch.len() + rows.len(), columns.len())?;
        let y = if batch.is_empty() { y } else { insert_axes(b, y, batch.len(), rows.len())? };
        return Ok(Term { value: b.mul(x, y)?, labels });
    }
    for (x, y) in left.dims(b, &summed)?.iter().zip(&right.dims(b, &summed)?) {
        ensure!(!x.differs_from(y), "an axis that is summed has size {x} in one operand and {y} in the other");
    }
    // One matrix on the right serves any number of leading axes on the left, so those need no reshaping.
    let x = match batch.is_empty() && !rows.is_empty() {
        true => left.grouped(b, &rows, &[&summed])?,
        false => left.grouped(b, &batch, &[&rows, &summed])?,
    };
    let transpose_b = right.labels.last().is_some_and(|label| summed.contains(label));
    let y = right.grouped(b, &batch, &if transpose_b { [&columns[..], &summed] } else { [&summed[..], &columns] })?;
    let product = b.emit(CoreOp::MatMul { transpose_a: false, transpose_b }, &[x, y])?;
    let dims = [&b.dims(product)?[..batch.len()], &left.dims(b, &rows)?, &right.dims(b, &columns)?].concat();
    Ok(Term { value: b.reshape(product, &dims)?, labels })
}

#[cfg(test)]
mod tests {
    use super::Label::{Hidden, Named};
    use super::*;

    #[test]
    fn ellipses_line_up_at_their_last_axis() {
        let (i, j) = (Named('i' as usize), Named('j' as usize));
        let (inputs, output) = parse("...i, j... -> j...i", &[3, 2]).unwrap();
        assert_eq!(inputs, [vec![Hidden(1), Hidden(0), i], vec![j, Hidden(0)]]);
        assert_eq!(output, [j, Hidden(1), Hidden(0), i]);
    }

    #[test]
    fn the_implicit_result_has_the_single_letters_in_order() {
        assert_eq!(parse("...kj,ji", &[3, 2]).unwrap().1, parse("...kj,ji->...ik", &[3, 2]).unwrap().1);
    }

    #[test]
    fn equations_that_do_not_fit_are_refused() {
        let message = |equation| parse(equation, &[2, 2]).unwrap_err().message().to_owned();
        assert_eq!(message("ij->i"), "there are 2 operands and subscripts for 1");
        assert_eq!(message("ijk,k->i"), "`ijk` does not fit an operand of rank 2");
        assert_eq!(message("i..,jk->i"), "`.` is no subscript");
        assert_eq!(message("ij,jk->iz"), "the result has a subscript that no operand has");
    }
}
