//! Connectionist temporal classification.

use litesmith_core::{Rule, SourceOp};
use litesmith_ir::{Dim, Result};
use litesmith_library::sparse::Sparse;
use litesmith_library::{Expr, ctc, dims, id_limit};

use super::formula::formula;
use super::sparse::by_part;

pub(super) const RULES: &[Rule] = &[
    formula!("CTCGreedyDecoder", |op, [logits, lengths]| {
        let blank = Dim::from(op.get_or("blank_index", -1i64)?);
        let blank = if blank.is_nonnegative() { blank } else { logits.dim(2) + blank };
        let (labels, score) = ctc::decode_greedily(logits, lengths, &blank, op.get_or("merge_repeated", false)?);
        [labels.indices, labels.values, labels.shape, -score.expand(1)]
    }),
    formula!("CTCBeamSearchDecoder", |op, [logits, lengths]| {
        let counts = [op.get("beam_width")?, op.result_count() / 3];
        let (paths, scores) = ctc::decode_by_beam(logits, lengths, counts, op.get_or("merge_repeated", true)?)?;
        [by_part(&paths), vec![scores]].concat()
    }),
    formula!("CTCLoss", |op, [logits, indices, values, lengths]| loss(op, logits, [indices, values], lengths)?),
];

fn loss<'a>(
    op: &SourceOp,
    logits: Expr<'a>,
    [indices, values]: [Expr<'a>; 2],
    lengths: Expr<'a>,
) -> Result<[Expr<'a>; 2]> {
    let shape = logits.scope().ints(&dims![logits.dim(1), indices.at(1, 1).then(&id_limit).to_size()]);
    let given = Sparse { indices, values, shape }.to_dense(values.number(-1.0))?;
    // The blank, or anything above it, ends a row too.
    let mut is_label = given.is_within(&(logits.dim(2) - 1));
    if op.get_or("preprocess_collapse_repeated", false)? {
        is_label = is_label & given.differs(given.delayed(1, 1, -1));
    }
    let labels = Sparse { shape, ..Sparse::compacted(given, is_label) }.to_dense(values.number(-1.0))?;
    let [loss, gradient] = ctc::loss(logits, lengths, labels, op.get_or("ctc_merge_repeated", true)?)?;
    let is_skipped = lengths.equals(0) | is_label.to_int().sum(1).greater(lengths);
    Ok([is_skipped.select(0, loss), is_skipped.expand(1).select(0, gradient)])
}
