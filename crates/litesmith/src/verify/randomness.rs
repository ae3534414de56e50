//! Which values depend on a random op, and so cannot be compared.

use litesmith_ir::{Effect, Module, Value};
use rustc_hash::FxHashSet;

pub(super) fn random_values(module: &Module) -> FxHashSet<Value> {
    let ops = module.all_ops();
    let (mut values, mut variables) = (FxHashSet::default(), FxHashSet::default());
    // A second round is needed only where randomness flows backward, through a variable or a loop.
    loop {
        let known = values.len() + variables.len();
        for &op in &ops {
            let effects = module.effects(op);
            let used = [module.operands(op), &module.captures(module.regions(op))].concat();
            let is_source = |effect: &Effect| match effect {
                Effect::Reads(name) => variables.contains(name),
                other => *other == Effect::Random,
            };
            if effects.iter().any(is_source) || used.iter().any(|value| values.contains(value)) {
                values.extend(module.results(op));
                values.extend(module.regions(op).iter().flat_map(|&region| module.arguments(region)));
                variables.extend(
                    effects.iter().filter_map(|e| if let Effect::Writes(name) = e { Some(*name) } else { None }),
                );
            }
        }
        if values.len() + variables.len() == known {
            return values;
        }
    }
}
