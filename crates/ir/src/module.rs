use std::ops::{Deref, DerefMut};

use litesmith_tensor::Constant;
use rustc_hash::FxHashMap;

use crate::{Attrs, BlockId, Graph, Location, OpId, Result, Type, error, near_names};

/// A function's body ends in `core.yield`, whatever dialect its other ops have.
#[derive(Clone, Debug)]
pub struct Function {
    pub name: String,
    pub body: BlockId,
    pub attrs: Attrs,
    /// Empty, or one entry for each argument.
    pub argument_attrs: Vec<Attrs>,
    /// Empty, or one entry for each result.
    pub result_attrs: Vec<Attrs>,
    pub location: Location,
}

impl Function {
    pub fn new(name: impl Into<String>, body: BlockId) -> Function {
        let (attrs, location) = (Attrs::default(), Location::Unknown);
        Function { name: name.into(), body, attrs, argument_attrs: Vec::new(), result_attrs: Vec::new(), location }
    }
}

/// A way into the model: a function, with the user's names for its arguments and results, by position.
#[derive(Clone, Debug, PartialEq)]
pub struct Signature {
    pub key: String,
    pub function: String,
    pub inputs: Vec<String>,
    pub outputs: Vec<String>,
}

/// State that lasts from call to call, and that all signatures share.
#[derive(Clone, Debug, PartialEq)]
pub struct Variable {
    pub name: String,
    pub ty: Type,
    pub initial: Option<Constant>,
}

/// A map that never changes, from a vector of distinct keys to a vector of values.
#[derive(Clone, Debug, PartialEq)]
pub struct Table {
    pub name: String,
    pub keys: Constant,
    pub values: Constant,
}

/// A whole model. It dereferences to the [`Graph`] that holds its ops.
#[derive(Clone, Default)]
pub struct Module {
    graph: Graph,
    functions: Vec<Function>,
    function_indices: FxHashMap<String, usize>,
    pub signatures: Vec<Signature>,
    pub variables: Vec<Variable>,
    pub tables: Vec<Table>,
    /// What a format keeps beside its graph, such as metadata. Every pass carries it over.
    pub attrs: Attrs,
    /// The source ops that MLIR text has beside its functions: global tensors, declarations, inner modules.
    pub globals: Option<BlockId>,
    /// How many more elements constant folding may go through, once any have been counted.
    pub folding_room: Option<usize>,
    /// How many ops may be built in all, if this was lowered from a source.
    pub most_ops: Option<usize>,
}

impl Module {
    /// Adds a function, or replaces the one of the same name.
    pub fn add_function(&mut self, function: Function) {
        match self.function_indices.get(&function.name) {
            Some(&index) => self.functions[index] = function,
            None => {
                self.function_indices.insert(function.name.clone(), self.functions.len());
                self.functions.push(function);
            }
        }
    }

    pub fn retain_functions(&mut self, keep: impl FnMut(&Function) -> bool) {
        self.functions.retain(keep);
        self.function_indices = self.functions.iter().enumerate().map(|(i, f)| (f.name.clone(), i)).collect();
    }

    pub fn functions(&self) -> &[Function] {
        &self.functions
    }

    /// The functions, whose names must stay as they are.
    pub fn functions_mut(&mut self) -> &mut [Function] {
        &mut self.functions
    }

    pub fn function(&self, name: &str) -> Result<&Function> {
        let index = self.function_indices.get(name).ok_or_else(|| error!("the model has no function `{name}`"))?;
        Ok(&self.functions[*index])
    }

    pub fn signature(&self, key: &str) -> Result<&Signature> {
        self.signatures.iter().find(|signature| signature.key == key).ok_or_else(|| {
            let keys = near_names(key, self.signatures.iter().map(|signature| signature.key.as_str()));
            error!("the model has no signature `{key}`").help(format!("choose among {keys}"))
        })
    }

    /// The body of a signature's function.
    pub fn entry(&self, signature: &Signature) -> Result<BlockId> {
        Ok(self.function(&signature.function)?.body)
    }

    pub fn variable(&self, name: &str) -> Result<&Variable> {
        self.variables.iter().find(|v| v.name == name).ok_or_else(|| error!("the model has no variable `{name}`"))
    }

    pub fn table(&self, name: &str) -> Result<&Table> {
        self.tables.iter().find(|table| table.name == name).ok_or_else(|| error!("the model has no table `{name}`"))
    }

    /// Every op of every function, in order.
    pub fn all_ops(&self) -> Vec<OpId> {
        self.functions.iter().flat_map(|function| self.walk(function.body)).collect()
    }
}

impl Deref for Module {
    type Target = Graph;

    fn deref(&self) -> &Graph {
        &self.graph
    }
}

impl DerefMut for Module {
    fn deref_mut(&mut self) -> &mut Graph {
        &mut self.graph
    }
}
