//! Variables and tables, and the initializers that fill them before any signature runs.

mod optimizers;
mod tables;
mod variables;
mod vocabulary;

use litesmith_core::{Builder, Item, Lowering, Regions, Rule, SourceOp};
use litesmith_ir::{Constant, CoreOp, Result, Value, error};

use crate::conventions::{FILES, INITIALIZERS, resource_name};
pub(super) use variables::dereference;

pub(super) const VARIABLE_RULES: &[Rule] = variables::RULES;
pub(super) const OPTIMIZER_RULES: &[Rule] = optimizers::RULES;
pub(super) const TABLE_RULES: &[Rule] = tables::RULES;

/// While this is set, a write to a variable or a table says what it starts with.
#[derive(Default)]
struct Initializing(bool);

/// Runs the initializers at conversion. What they cannot compute is an error only for a signature that needs it.
pub(super) fn prepare(cx: &mut Lowering) -> Result<()> {
    variables::adopt(cx);
    cx.attrs.remove(FILES);
    cx.attrs.remove(INITIALIZERS);
    cx.state::<Initializing>().0 = true;
    for initializer in cx.source.attrs.get_or::<Vec<String>>(INITIALIZERS, Vec::new())? {
        let scratch = cx.isolated_region(Vec::new(), |cx, _| cx.call(&initializer, &[]).map(|_| Vec::new()))?;
        cx.erase_block(scratch);
    }
    cx.state::<Initializing>().0 = false;
    Ok(())
}

fn name_of_resource(cx: &Lowering, op: &SourceOp) -> String {
    resource_name(op.attrs, cx.location.node_name().unwrap_or_default())
}

/// The value that an initializer computed. A large fill is not folded, so it is recognized here.
fn constant_of(b: &Builder, item: &Item) -> Result<Constant> {
    let splat = |value: Value| match b.definition(value)? {
        (CoreOp::BroadcastTo, &[scalar, _]) => {
            let scalar = b.as_constant(scalar)?.as_tensor().filter(|tensor| tensor.len() == 1)?;
            Some(Constant::splat(scalar, b.ty(value).shape()?))
        }
        _ => None,
    };
    let constant = item.tensor().ok().and_then(|value| b.as_constant(value).cloned().or_else(|| splat(value)));
    constant.ok_or_else(|| error!("its value is not known at conversion").at(&b.location))
}
