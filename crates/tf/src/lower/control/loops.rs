//! A loop's body is lowered until the form of each of its values stands still.
//!
//! TensorFlow passes everything that a body uses around the loop. What the body hands back unchanged is taken out, so
//! that weights stay constants and variables stay known.

use litesmith_core::{Item, Lowering, Regions};
use litesmith_ir::{Module, Result, Value, ensure, error};

use super::carried::{Carried, Packed, is_same};
use super::{Body, truth};

/// A form changes a few times at most, but a change can pass from value to value.
const MAX_ROUNDS: usize = 64;

/// What one run of the body was given, and what it gave.
struct Round {
    before: Vec<Item>,
    after: Vec<Item>,
}

pub(super) fn repeat(cx: &mut Lowering, [condition, body]: [Body; 2], initial: &[Item]) -> Result<Vec<Item>> {
    let unchanged = passed_through(cx.source, &body)?;
    ensure!(
        unchanged.len() == initial.len(),
        "the loop has {} values, and its body gives {}",
        initial.len(),
        unchanged.len()
    );
    let first_form = |(item, unchanged): (&Item, bool)| match (item, item.as_handle::<crate::lower::lists::List>()) {
        (Item::Tensor(_), _) if !unchanged => Ok(Carried::Tensor),
        (_, Some(list)) if !unchanged => list.layout(cx).map(Carried::List),
        _ => Ok(Carried::Fixed(item.clone())),
    };
    let mut forms = initial.iter().zip(unchanged).map(first_form).collect::<Result<Vec<_>>>()?;
    let mut may_fix = true;
    for _ in 0..MAX_ROUNDS {
        let mut misfit = None;
        // The errors of a round stand only if it taught nothing else, as they may have come from the old forms.
        let outcome = cx.attempt(|cx| {
            let built = build(cx, [&condition, &body], &forms, initial, &mut misfit);
            let Some(round) = &misfit else { return Some(built.map(Some)) };
            match learn(cx, &mut forms, initial, round, std::mem::take(&mut may_fix)) {
                Ok(true) => None,
                Ok(false) => Some(Ok(None)),
                Err(error) => Some(Err(error)),
            }
        });
        if let Some(results) = outcome.transpose()?.flatten() {
            return Ok(results);
        }
    }
    Err(error!("the forms of this loop's lists do not settle"))
}

/// For each value, whether the body visibly hands it back as it came.
fn passed_through(source: &Module, body: &Body) -> Result<Vec<bool>> {
    let block = match body {
        Body::Function(name) => source.function(name)?.body,
        Body::Region(block) => *block,
    };
    let is_identity = |op| source.source_op(op).is_some_and(|kind| kind.name == "tf.Identity");
    let copied =
        |&value: &Value| source.operands(source.producer(value).filter(|&op| is_identity(op))?).first().copied();
    let origins = source.yielded(block).iter().map(|&result| std::iter::successors(Some(result), copied).last());
    Ok(origins.enumerate().map(|(index, origin)| origin.as_ref() == source.arguments(block).get(index)).collect())
}

/// Builds the loop with its values in these forms. If they do not suit the body, it fails and leaves `misfit` set.
fn build(
    cx: &mut Lowering,
    [condition, body]: [&Body; 2],
    forms: &[Carried],
    initial: &[Item],
    misfit: &mut Option<Round>,
) -> Result<Vec<Item>> {
    let packed = Packed::new(cx, forms, initial)?;
    let holds = |cx: &mut Lowering, values: &[Value]| match &condition.run(cx, &packed.unpack(values))?[..] {
        [holds] => truth(cx, holds.tensor()?),
        _ => Err(error!("a loop's condition must give one value")),
    };
    let results = cx.while_loop(&packed.values(), holds, |cx, values| {
        let before = packed.unpack(values);
        let after = body.run(cx, &before)?;
        ensure!(after.len() == before.len(), "the loop's body gives {} values for {}", after.len(), before.len());
        if forms.iter().zip(&after).any(|(form, item)| !form.admits(cx, item)) {
            *misfit = Some(Round { before, after });
            return Err(error!("a value of this loop changes its form"));
        }
        Ok(Packed::new(cx, forms, &after)?.values())
    })?;
    Ok(packed.unpack(&results))
}

/// Changes the forms to suit a round. If there is nothing to learn, it gives up the values that failed, and says so
/// with `false`.
fn learn(cx: &mut Lowering, forms: &mut [Carried], initial: &[Item], round: &Round, may_fix: bool) -> Result<bool> {
    let mut has_learned = false;
    for (index, form) in forms.iter_mut().enumerate() {
        let (before, after) = (&round.before[index], &round.after[index]);
        if may_fix && !matches!(form, Carried::Fixed(_)) && is_same(before, after) {
            (*form, has_learned) = (Carried::Fixed(initial[index].clone()), true);
        } else if !form.admits(cx, after) && !matches!(after, Item::Failed) {
            (*form, has_learned) = (form.widened(cx, after)?, true);
        }
    }
    if has_learned {
        return Ok(true);
    }
    for (form, _) in forms.iter_mut().zip(&round.after).filter(|(_, after)| matches!(after, Item::Failed)) {
        *form = Carried::Fixed(Item::Failed);
    }
    Ok(false)
}
