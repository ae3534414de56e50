//! Finds the saved value of each variable that a TensorFlow 2 function captures.
//!
//! The SavedModel and its checkpoint each hold a graph of the Python objects. A variable is the same in both when the
//! same attribute names lead to it from the root.

use std::collections::hash_map::Entry;

use bytes::Bytes;
use litesmith_formats::tensorflow::Checkpoint;
use litesmith_formats::tensorflow::proto::*;
use litesmith_ir::{DType, Result};
use rustc_hash::FxHashMap;

use super::reader::{damaged, decode};

const CHECKPOINT_KEY: &str = "_CHECKPOINTABLE_OBJECT_GRAPH";

pub struct ObjectGraph {
    functions: FxHashMap<Bytes, Bytes>,
    /// The checkpoint's key for each object that is a variable.
    keys: FxHashMap<i32, String>,
}

impl ObjectGraph {
    pub fn new(encoded: &Bytes, checkpoint: &Checkpoint) -> Result<ObjectGraph> {
        let saved: SavedObjectGraph = decode(encoded, "the object graph")?;
        let functions = saved.concrete_functions.into_iter().map(|entry| (entry.name, entry.function)).collect();
        let stored = checkpoint.tensor(CHECKPOINT_KEY)?;
        let stored =
            stored.as_tensor().filter(|tensor| tensor.dtype() == DType::String).and_then(|t| t.strings().first());
        let stored = Bytes::from(stored.ok_or_else(|| damaged("the checkpoint has no object graph"))?.clone());
        let stored: TrackableObjectGraph = decode(&stored, "the checkpoint's object graph")?;
        Ok(ObjectGraph { functions, keys: match_objects(&saved.nodes, &stored.nodes)? })
    }

    /// For each of a function's last arguments, the key of the variable that it captures, if it is one.
    pub fn captures(&self, function: &str) -> Result<Vec<Option<&str>>> {
        let Some(encoded) = self.functions.get(function.as_bytes()) else { return Ok(Vec::new()) };
        let function: SavedConcreteFunction = decode(encoded, "a function of the object graph")?;
        Ok(function.bound_inputs.iter().map(|object| self.keys.get(object).map(String::as_str)).collect())
    }
}

fn object<M: prost::Message + Default>(objects: &[Bytes], id: i32) -> Result<M> {
    let encoded = usize::try_from(id).ok().and_then(|index| objects.get(index));
    decode(encoded.ok_or_else(|| damaged("the object graph refers to an object that it lacks"))?, "an object")
}

fn match_objects(saved: &[Bytes], stored: &[Bytes]) -> Result<FxHashMap<i32, String>> {
    let (mut matches, mut keys) = (FxHashMap::default(), FxHashMap::default());
    let mut pending = vec![(0, 0)];
    let mut optimizers = Vec::new();
    while let Some((saved_id, stored_id)) = pending.pop() {
        if let Entry::Vacant(unseen) = matches.entry(saved_id) {
            unseen.insert(stored_id);
            let (ours, theirs): (SavedObject, TrackableObject) = (object(saved, saved_id)?, object(stored, stored_id)?);
            let children: FxHashMap<_, _> =
                theirs.children.iter().map(|child| (&child.local_name, child.node_id)).collect();
            pending.extend(
                ours.children.iter().filter_map(|child| Some((child.node_id, *children.get(&child.local_name)?))),
            );
            let value = theirs.attributes.into_iter().find(|tensor| tensor.name == "VARIABLE_VALUE");
            keys.extend(value.filter(|_| ours.variable.is_some()).map(|value| (saved_id, value.checkpoint_key)));
            optimizers
                .extend((!ours.slot_variables.is_empty()).then_some((ours.slot_variables, theirs.slot_variables)));
        }
        // An optimizer's slot is known by the variable that it serves, so slots come after everything else.
        if pending.is_empty() {
            for (ours, theirs) in optimizers.drain(..) {
                pending.extend(match_slots(&ours, &theirs, |id| matches.get(&id).copied()));
            }
        }
    }
    Ok(keys)
}

fn match_slots(
    ours: &[SlotVariableReference],
    theirs: &[SlotVariableReference],
    counterpart: impl Fn(i32) -> Option<i32>,
) -> Vec<(i32, i32)> {
    let theirs =
        theirs.iter().map(|slot| ((slot.original_variable_node_id, &slot.slot_name), slot.slot_variable_node_id));
    let theirs: FxHashMap<_, _> = theirs.collect();
    let pair = |slot: &SlotVariableReference| {
        let stored = theirs.get(&(counterpart(slot.original_variable_node_id)?, &slot.slot_name))?;
        Some((slot.slot_variable_node_id, *stored))
    };
    ours.iter().filter_map(pair).collect()
}
