//! A model's own functions. Their nodes may take attributes from the call, so such a call gets a copy of its own.

use litesmith_ir::{Attr, Attrs, Function, Result, ensure};
use rustc_hash::FxHashMap;

use super::graph::{Body, Frame, plain_domain};
use super::{Importer, MAIN, attrs};
use crate::conventions::{CALLEE, unknown_type};
use crate::proto::{FunctionProto, NodeProto};

/// Calls are inlined, and functions that each call the next twice would double in size at every step.
const MAX_INLINED_OPS: usize = 1 << 20;

/// Domain, name and overload.
type Key<'a> = [&'a str; 3];

pub(super) struct Functions<'a> {
    defined: FxHashMap<Key<'a>, &'a FunctionProto>,
    /// The one copy that serves all calls without attributes: its name, and its size with its own calls inlined.
    shared: FxHashMap<Key<'a>, (String, usize)>,
    /// The ops that the calls so far stand for.
    inlined_ops: usize,
}

impl<'a> Functions<'a> {
    pub fn new(functions: &'a [FunctionProto]) -> Functions<'a> {
        let defined = functions.iter().map(|function| (key(function), function)).collect();
        Functions { defined, shared: FxHashMap::default(), inlined_ops: 0 }
    }

    pub fn called_by(&self, node: &'a NodeProto) -> Option<&'a FunctionProto> {
        self.defined.get(&[plain_domain(&node.domain), &node.op_type, &node.overload]).copied()
    }

    fn count(&mut self, ops: usize) -> Result<()> {
        self.inlined_ops += ops;
        ensure!(
            self.inlined_ops <= MAX_INLINED_OPS,
            "the model's functions expand past the limit of {MAX_INLINED_OPS} ops"
        );
        Ok(())
    }
}

fn key(function: &FunctionProto) -> Key<'_> {
    [plain_domain(&function.domain), &function.name, &function.overload]
}

impl<'a> Importer<'a> {
    /// The attributes of the op that calls `function` with the attributes `passed`.
    pub(super) fn call(&mut self, caller: &Frame<'a>, function: &'a FunctionProto, passed: Attrs) -> Result<Attrs> {
        if !passed.is_empty() {
            let name = self.instantiate(caller, function, passed.clone())?;
            return Ok(Attrs::default().with(CALLEE, Attr::symbol(name)).with("attributes", passed));
        }
        let name = match self.functions.shared.get(&key(function)).cloned() {
            Some((name, size)) => self.functions.count(size).map(|()| name)?,
            None => {
                let before = self.functions.inlined_ops;
                let name = self.instantiate(caller, function, passed)?;
                self.functions.shared.insert(key(function), (name.clone(), self.functions.inlined_ops - before));
                name
            }
        };
        Ok(Attrs::default().with(CALLEE, Attr::symbol(name)))
    }

    /// Adds a copy of the function to the module, and gives its name there.
    fn instantiate(&mut self, caller: &Frame<'a>, function: &'a FunctionProto, mut bound: Attrs) -> Result<String> {
        for default in &function.attribute_proto {
            if bound.find(&default.name).is_none() {
                bound.set(&default.name, attrs::value(default, &mut self.storage)?);
            }
        }
        let body = Body {
            inputs: function.input.iter().map(|name| (name.as_str(), unknown_type())).collect(),
            nodes: &function.node,
            outputs: function.output.iter().map(String::as_str).collect(),
            ..Body::default()
        };
        let body = self.block(&mut caller.called(&function.name, &function.opset_import, bound), body)?;
        self.functions.count(self.module.walk(body).len())?;

        let mut name = key(function).into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(".");
        while name == MAIN || self.module.function(&name).is_ok() {
            name = format!("{name}.{}", self.module.functions().len());
        }
        let attrs = attrs::annotations(&[("doc", &function.doc_string)], &function.metadata_props);
        self.module.add_function(Function { attrs, ..Function::new(name.clone(), body) });
        Ok(name)
    }
}
