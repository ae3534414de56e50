use litesmith_core::{Log, Miss, Rewrite, require, rewrite};
use litesmith_ir::{CoreOp, Function, Result, Unary, error, verify};

use crate::{builder_with, op_names};

/// The ops that are left of a chain of unary ops, and the remarks.
fn rewritten(chain: &[Unary], rule: Rewrite) -> Result<(Vec<&'static str>, Vec<String>)> {
    let (mut b, body, [x]) = builder_with([&[]]);
    let y = chain.iter().try_fold(x, |x, &kind| b.unary(kind, x))?;
    b.insert(CoreOp::Yield, &[y], Vec::new(), &[]);
    let (mut module, _) = b.finish();
    module.add_function(Function::new("f", body));
    let mut log = Log { explain: true, ..Log::default() };
    rewrite(&mut module, &[&[rule]], &mut log)?;
    verify(&module)?;
    Ok((op_names(&module, body), log.remarks.iter().map(|remark| remark.message().to_owned()).collect()))
}

#[test]
fn a_rewrite_repeats_until_it_is_done_and_a_miss_leaves_nothing_behind() {
    let cancel = Rewrite::new("cancel", "neg", |b, root| {
        let x = b.operands(root)[0];
        b.exp(x)?;
        let (op, operands) = b.definition(x).ok_or(Miss::NoMatch)?;
        require(*op == CoreOp::unary(Unary::Neg), "another op is between")?;
        Ok(operands.to_vec())
    });
    let chain = [&[Unary::Abs][..], &[Unary::Neg; 5]].concat();
    assert_eq!(
        rewritten(&chain, cancel),
        Ok((vec!["abs", "neg", "yield"], vec!["cancel: another op is between".into()]))
    );
}

#[test]
fn all_refusals_are_reported_together() {
    let refuse = Rewrite::new("refuse", "unary", |_, _| Err(Miss::Refused(error!("no"))));
    assert_eq!(rewritten(&[Unary::Abs, Unary::Exp], refuse).unwrap_err().iter().count(), 2);
}

#[test]
fn a_rewrite_that_never_ends_is_stopped() {
    let again = Rewrite::new("again", "abs", |b, root| {
        let x = b.operands(root)[0];
        Ok(vec![b.abs(x)?])
    });
    assert!(rewritten(&[Unary::Abs], again).unwrap_err().message().contains("does not come to an end"));
}

#[test]
fn neither_the_builder_nor_a_rewrite_goes_past_the_limit_on_ops() {
    let (mut b, body, [x]) = builder_with([&[]]);
    b.most_ops = Some(10);
    let error = (0..20).try_fold(x, |x, _| b.exp(x)).unwrap_err();
    assert!(error.message().contains("past the limit of 10 ops"));
    b.insert(CoreOp::Yield, &[x], Vec::new(), &[]);
    let (mut module, _) = b.finish();
    module.add_function(Function::new("f", body));
    assert_eq!(rewrite(&mut module, &[], &mut Log::default()), Err(error));
}
