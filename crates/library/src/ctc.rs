//! Connectionist temporal classification: decoding `logits[time, batch, classes]` into labels, and their loss.

use litesmith_ir::{Dim, Reduction, Result, ensure};

use crate::sequence::occurrences;
use crate::sparse::Sparse;
use crate::special::log_add_exp;
use crate::{Expr, dims, map_range, repeat, while_loop};

/// Stands for the logarithm of 0. Unlike minus infinity, it can be subtracted from itself.
const NEVER: f64 = -1e30;
/// Fills up a row of labels.
const NO_LABEL: i32 = -1;

/// The labels of `rows[batch, time]` where `is_kept`, without those that repeat the one before if `merge_repeats`.
fn labels<'a>(rows: Expr<'a>, is_kept: Expr<'a>, merge_repeats: bool) -> Sparse<'a> {
    Sparse::compacted(rows, if merge_repeats { is_kept & rows.differs(rows.delayed(1, 1, NO_LABEL)) } else { is_kept })
}

/// The best class of each step that is not `blank`, and each sequence's sum of best logits.
pub fn decode_greedily<'a>(
    logits: Expr<'a>,
    lengths: Expr<'a>,
    blank: &Dim,
    merge_repeats: bool,
) -> (Sparse<'a>, Expr<'a>) {
    let best = logits.argmax(2).transposed();
    let is_step = best.indices_along(1).less(lengths.expand(1));
    let score = is_step.select(logits.max(2).transposed(), 0).sum(1);
    (labels(best, is_step & best.differs(blank), merge_repeats), score)
}

/// The `paths` most likely sequences that a search with `width` prefixes finds, and their logarithmic probabilities
/// `[batch, paths]`. The last class is the blank.
pub fn decode_by_beam<'a>(
    logits: Expr<'a>,
    lengths: Expr<'a>,
    [width, paths]: [usize; 2],
    merge_repeats: bool,
) -> Result<(Vec<Sparse<'a>>, Expr<'a>)> {
    ensure!((1..=width).contains(&paths), "a beam of width {width} cannot give {paths} paths");
    let (scope, [time, batch, _]) = (logits.scope(), logits.dims_array()?);
    let no_labels = scope.int(NO_LABEL).broadcast_to(&dims![width, &time + 1]);
    let only_empty = scope.iota(width).equals(0).select(logits.number(0.0), NEVER);
    let start = [no_labels, only_empty, only_empty.zeros_like() + NEVER, only_empty];
    let best = |[prefixes, .., total]: [Expr<'a>; 4]| [prefixes, total].map(|x| x.narrow(0, 0, paths));

    let log_probabilities = logits.log_softmax().maximum(NEVER);
    let [rows, scores] = map_range(&batch, best(start), &|sequence| {
        let steps = log_probabilities.gather(sequence, 1);
        let step = |time, [prefixes, ending_blank, ending_label, total]: [Expr<'a>; 4]| {
            Beam { prefixes, ending_blank, ending_label, total }.advance(steps.gather(time, 0))
        };
        Ok(best(repeat(&lengths.gather(sequence, 0).to_size(), start, &step)?))
    })?;
    let path = |index: usize| {
        let rows = rows.at(1, index as i64).reverse(1);
        labels(rows, rows.differs(NO_LABEL), merge_repeats)
    };
    Ok(((0..paths).map(path).collect(), scores))
}

/// The prefixes of a search, with the most likely first. Probabilities are logarithms.
struct Beam<'a> {
    /// `[width, time + 1]`, each with its newest label first.
    prefixes: Expr<'a>,
    /// The probability of each prefix's paths that end in a blank.
    ending_blank: Expr<'a>,
    /// The probability of its other paths.
    ending_label: Expr<'a>,
    total: Expr<'a>,
}

impl<'a> Beam<'a> {
    /// The fields of the beam after a step whose classes have the probabilities `step`.
    fn advance(&self, step: Expr<'a>) -> Result<[Expr<'a>; 4]> {
        let (scope, width, label_count) = (step.scope(), self.total.dim(0), step.dim(0) - 1);
        let (newest, is_real) = (self.prefixes.at(1, 0), self.total.greater(NEVER / 2.0));
        let is_newest = newest.expand(1).equals(scope.iota(&label_count));
        let label_steps = step.narrow(0, 0, &label_count);
        let grown = is_newest.select(self.ending_blank.expand(1), self.total.expand(1)) + label_steps;

        // `[child, parent]`. Growing into a prefix that is in the beam adds to that one.
        let older = self.prefixes.dim(1) - 1;
        let is_same = self.prefixes.narrow(1, 1, &older).expand(1).equals(self.prefixes.narrow(1, 0, &older));
        let is_parent =
            is_same.reduce(Reduction::All, &[2], false) & is_real & (is_real & newest.at_least(0)).expand(1);
        let has_parent = is_parent.reduce(Reduction::Any, &[1], false);
        let births = has_parent.select(is_parent.to_int().argmax(1) * &label_count + newest, -1);
        let inherited = has_parent.select(grown.flatten().gather(births.maximum(0), 0), NEVER);
        let is_known = occurrences(births, &(&width * &label_count)).greater(0);
        let grown = is_known.reshape(&grown.dims()?).select(NEVER, grown);

        let ending_blank = self.total + step.at(0, -1);
        let ending_label = log_add_exp(self.ending_label + step.gather(newest.maximum(0), 0), inherited);
        let stayed = log_add_exp(ending_blank, ending_label);
        let grown = pruned(stayed, grown, births)?.expand(1).select(NEVER, grown);

        let [total, chosen] = stayed.concat(&[grown.flatten()], 0).maximum(NEVER).top(&width);
        let (is_new, birth) = (chosen.at_least(&width), (chosen - &width).maximum(0));
        let sources = is_new.select(birth.floor_div(&label_count), chosen);
        let prefixes = self.prefixes.gather(sources, 0);
        let longer = (birth % &label_count).expand(1).concat(&[prefixes.narrow(1, 0, older)], 1);
        let ending_blank = is_new.select(NEVER, ending_blank.gather(sources, 0));
        let ending_label = is_new.select(total, ending_label.gather(sources, 0));
        Ok([is_new.expand(1).select(longer, prefixes), ending_blank, ending_label, total])
    }
}

/// Which prefixes do not get to grow.
///
/// TensorFlow grows the prefixes one by one, in a beam that drops its worst entry as it goes. A prefix is forgotten if
/// it has been dropped by the time that its parent grows into it. `births` gives that time, as an index into `grown`.
fn pruned<'a>(stayed: Expr<'a>, grown: Expr<'a>, births: Expr<'a>) -> Result<Expr<'a>> {
    let (scope, [width, labels]) = (stayed.scope(), grown.dims_array()?);
    let is_earlier = scope.iota(&width * &labels).less(births.expand(1));
    let rivals =
        (is_earlier & grown.flatten().greater(stayed.expand(1))).to_int().reshape_last(1, &grown.dims()?).sum(2);
    let ahead = stayed.greater(stayed.expand(1)).to_int().sum(1);
    let is_after_parent = births.less(scope.iota(&width) * &labels);
    // Each answer depends on those for better prefixes alone, so the rounds settle.
    let [_, is_pruned] =
        while_loop([scope.int(1).equals(1), births.less(-1)], &|[has_changed, _]| has_changed, &|[_, before]| {
            let after = is_after_parent & (ahead + before.select(0, rivals).sum(1)).at_least(&width);
            Ok([after.differs(before).any_element(), after])
        })?;
    Ok(is_pruned)
}

/// The negative logarithmic probability of each row of `labels[batch, N]`, and its gradient for the logits.
///
/// The last class is the blank, and a row ends at its first negative label. With `merge_repeats`, a label may last for
/// several steps. Where no path gives the labels, the loss is infinite.
pub fn loss<'a>(logits: Expr<'a>, lengths: Expr<'a>, labels: Expr<'a>, merge_repeats: bool) -> Result<[Expr<'a>; 2]> {
    let (scope, [time, batch, classes]) = (logits.scope(), logits.dims_array()?);
    // The states are the labels, with a blank before, between and after them.
    let (blank, slots) = (&classes - 1, labels.pad(1, dims![0, 1], NO_LABEL));
    let state = scope.iota(labels.dim(1) * 2 + 1);
    let is_label = (state % 2).equals(1);
    let class = is_label.select(slots.gather(state.floor_div(2), 1).maximum(0), &blank);
    let last = labels.at_least(0).to_int().sum_keeping(1) * 2;
    let cost = |is_allowed: Expr<'a>| is_allowed.select(logits.number(0.0), NEVER);
    let (stay, skip) = match merge_repeats {
        true => (logits.number(0.0), cost(is_label & class.differs(class.delayed(1, 2, NO_LABEL)))),
        false => (cost(!is_label), cost(is_label)),
    };
    let log_probabilities = logits.log_softmax().maximum(NEVER);
    let emitted = log_probabilities.transpose(&[1, 2, 0]).gather_each(class, 1).move_axis(2, 0);
    let is_step = scope.iota(&time).expand(1).less(lengths).expand(2);
    let sum = |a, b, c| log_add_exp(log_add_exp(a, b), c).maximum(NEVER);

    let start = cost(state.equals(0)).broadcast_to(&dims![&batch, state.dim(0)]);
    let [end, forward] = repeat(&time, [start, emitted], &|t, [before, history]| {
        let now = sum(before + stay, before.delayed(1, 1, NEVER), before.delayed(1, 2, NEVER) + skip);
        let now = is_step.gather(t, 0).select(now + emitted.gather(t, 0), before);
        Ok([now, history.with_entry(t, now)])
    })?;
    let finish = cost(state.equals(last) | state.equals(last - 1));
    let [_, backward] = repeat(&time, [finish, emitted], &|round, [after, history]| {
        let t = -round + &(&time - 1);
        let (onward, advanced) = (after + emitted.gather(t, 0), |x: Expr<'a>, by: i32| {
            x.pad(1, dims![0, by], NEVER).narrow(1, by, x.dim(1))
        });
        let before = sum(onward + stay, advanced(onward, 1), advanced(onward + skip, 2));
        Ok([is_step.gather(t, 0).select(before, after), history.with_entry(t, after)])
    })?;

    let best = (end + finish).max(1);
    let total = best + (end + finish - best.expand(1)).exp().sum(1).log();
    let is_possible = total.greater(NEVER / 2.0);
    let visits = is_possible.expand(1).select((forward + backward - total.expand(1)).exp(), 0);
    let by_class = visits.move_axis(0, 1).matmul(class.expand(2).equals(scope.iota(&classes)).cast_like(logits));
    let gradient = is_step.select(log_probabilities.exp() - by_class.move_axis(1, 0), 0);
    Ok([is_possible.select(-total, f64::INFINITY), gradient])
}
