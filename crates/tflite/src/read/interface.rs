//! The ways into a model, with a name for every input and output.

use litesmith_ir::Result;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::file::{Damage, Model, Signature, Subgraph};

const DEFAULT_KEY: &str = "serving_default";

/// The model's signatures, with inputs and outputs in the order of their subgraphs. One for the first subgraph comes
/// first, since that is what runs where no signature is named.
pub(super) fn entries(model: &Model) -> Result<Vec<Signature>> {
    let mut keys = Names::default();
    let mut entries = Vec::new();
    for signature in &model.signatures {
        if !keys.0.insert(signature.key.clone()) {
            return Err(Damage(format!("it has two signatures called `{}`", signature.key)).into());
        }
        entries.push(completed(signature, &model.subgraphs[signature.subgraph]));
    }
    let first = match entries.iter().position(|entry| entry.subgraph == 0) {
        Some(position) => entries.remove(position),
        None => {
            completed(&Signature { key: keys.claim(DEFAULT_KEY, "main"), ..Signature::default() }, &model.subgraphs[0])
        }
    };
    entries.insert(0, first);
    Ok(entries)
}

fn completed(signature: &Signature, subgraph: &Subgraph) -> Signature {
    let (inputs, _) = named(&signature.inputs, &subgraph.inputs, subgraph, "input");
    let (mut outputs, unlisted) = named(&signature.outputs, &subgraph.outputs, subgraph, "output");
    outputs.extend(unlisted);
    Signature { key: signature.key.clone(), subgraph: signature.subgraph, inputs, outputs }
}

type Named = Vec<(String, usize)>;

/// Gives each of `tensors` its name in the signature, or else its own. Also returns the entries that are left over.
fn named(entries: &[(String, usize)], tensors: &[usize], subgraph: &Subgraph, role: &str) -> (Named, Named) {
    let mut names = Names::default();
    let mut waiting: FxHashMap<usize, Vec<usize>> = FxHashMap::default();
    entries.iter().enumerate().rev().for_each(|(index, entry)| waiting.entry(entry.1).or_default().push(index));
    let claim = |(name, tensor): &(String, usize)| Some((names.claim(name, role), *tensor));
    let mut entries: Vec<Option<(String, usize)>> = entries.iter().map(claim).collect();
    let name = |(position, &tensor): (usize, &usize)| {
        let listed = waiting.get_mut(&tensor).and_then(Vec::pop).and_then(|index| entries[index].take());
        listed.unwrap_or_else(|| (names.claim(&subgraph.tensors[tensor].name, &format!("{role}_{position}")), tensor))
    };
    let named = tensors.iter().enumerate().map(name).collect();
    (named, entries.into_iter().flatten().collect())
}

#[derive(Default)]
struct Names(FxHashSet<String>);

impl Names {
    /// `wanted` if it is a name and still free, and otherwise something like `fallback`.
    fn claim(&mut self, wanted: &str, fallback: &str) -> String {
        let numbered = (self.0.len()..).map(|number| format!("{fallback}_{number}"));
        let mut candidates = [wanted, fallback].into_iter().map(str::to_owned).chain(numbered);
        candidates.find(|name| !name.is_empty() && self.0.insert(name.clone())).unwrap_or_default()
    }
}
