//! Applies a selection to a module that was read whole.

use litesmith_ir::{BlockId, Diagnostic, Dim, Module, Result, Signature, Type, Value, ensure, error, near_names};

use super::{Input, Selection};

impl Selection {
    /// Keeps the chosen signatures, fixes shapes, and cuts at the named tensors.
    pub(crate) fn cut(&self, mut module: Module) -> Result<Module> {
        ensure!(self.tags.is_empty(), "`--tags` chooses a graph of a SavedModel, and this model is none");
        if !self.signatures.is_empty() {
            self.signatures.iter().try_for_each(|key| module.signature(key).map(drop))?;
            module.signatures.retain(|signature| self.signatures.contains(&signature.key));
        }
        let mut signatures = module.signatures.clone();
        for input in &self.inputs {
            let mut is_found = false;
            for signature in &mut signatures {
                is_found |= feed(&mut module, signature, input)?;
            }
            if !is_found {
                return Err(unknown_tensor(&module, &signatures, &input.name));
            }
        }
        if !self.outputs.is_empty() {
            signatures.iter_mut().try_for_each(|signature| fetch(&mut module, signature, &self.outputs))?;
        }
        let is_cut = !self.outputs.is_empty() || signatures != module.signatures;
        if is_cut {
            signatures.iter_mut().try_for_each(|signature| self.drop_unneeded(&mut module, signature))?;
        }
        module.signatures = signatures;
        Ok(module)
    }

    /// As [`Selection::cut`], where a tensor may also go by the node that its location names.
    pub(crate) fn cut_at_nodes(&self, mut module: Module) -> Result<Module> {
        if !self.inputs.is_empty() || !self.outputs.is_empty() {
            name_results(&mut module);
        }
        self.cut(module)
    }

    /// Removes the ops, and then the inputs, that a cut has left without a purpose.
    fn drop_unneeded(&self, module: &mut Module, signature: &mut Signature) -> Result<()> {
        let mut function = module.function(&signature.function)?.clone();
        for op in module.ops(function.body).collect::<Vec<_>>().into_iter().rev() {
            let results = module.results(op);
            if !results.is_empty() && results.iter().all(|&result| module.uses(result).is_empty()) {
                module.erase(op);
            }
        }
        for position in (0..signature.inputs.len()).rev() {
            let name = &signature.inputs[position];
            let is_named =
                self.inputs.iter().any(|input| input.name == *name) || self.values.iter().any(|v| v.0 == *name);
            if !is_named && module.uses(module.arguments(function.body)[position]).is_empty() {
                module.remove_argument(function.body, position);
                signature.inputs.remove(position);
            }
        }
        (function.argument_attrs, function.result_attrs) = Default::default();
        module.add_function(function);
        Ok(())
    }
}

fn name_results(module: &mut Module) {
    for op in module.all_ops() {
        let Some(node) = module.location(op).node_name().map(str::to_owned) else { continue };
        for (index, result) in module.results(op).to_vec().into_iter().enumerate() {
            if module.name(result).is_none() {
                module.set_name(result, format!("{node}:{index}"));
            }
        }
    }
}

/// Every tensor of a signature that has a name, the interface first.
fn named_values<'a>(
    module: &'a Module,
    signature: &'a Signature,
    body: BlockId,
) -> impl Iterator<Item = (&'a str, Value)> {
    let interface =
        signature.inputs.iter().zip(module.arguments(body)).chain(signature.outputs.iter().zip(module.yielded(body)));
    let inner = module.arguments(body).iter().chain(module.ops(body).flat_map(|op| module.results(op)));
    let interface = interface.map(|(name, &value)| (name.as_str(), value));
    interface.chain(inner.filter_map(|&value| Some((&**module.name(value)?, value))))
}

fn find(module: &Module, signature: &Signature, name: &str) -> Result<Option<Value>> {
    let is_named =
        |own: &str| own == name || name.strip_suffix(":0") == Some(own) || own.strip_suffix(":0") == Some(name);
    Ok(named_values(module, signature, module.entry(signature)?).find(|(own, _)| is_named(own)).map(|(_, value)| value))
}

fn unknown_tensor(module: &Module, signatures: &[Signature], name: &str) -> Diagnostic {
    let bodies = signatures.iter().filter_map(|signature| Some((signature, module.entry(signature).ok()?)));
    let mut names: Vec<&str> =
        bodies.flat_map(|(s, body)| named_values(module, s, body)).map(|(name, _)| name).collect();
    names.sort_unstable();
    names.dedup();
    error!("the model has no tensor `{name}`").help(format!("the nearest are {}", near_names(name, names)))
}

/// Makes the named tensor an input of the given shape. Says whether this signature has it.
fn feed(module: &mut Module, signature: &mut Signature, input: &Input) -> Result<bool> {
    let Some(mut value) = find(module, signature, &input.name)? else { return Ok(false) };
    if module.producer(value).is_some() {
        let (body, ty) = (module.entry(signature)?, module.ty(value).with_fresh_dims());
        let argument = module.add_argument(body, ty);
        module.set_name(argument, input.name.as_str());
        module.replace_uses(value, argument);
        signature.inputs.push(input.name.clone());
        value = argument;
    }
    if let Some(shape) = &input.shape {
        let ty = shaped(module.ty(value), shape, &input.name)?;
        module.set_type(value, ty);
    }
    Ok(true)
}

fn shaped(declared: &Type, shape: &[Option<usize>], name: &str) -> Result<Type> {
    let asked =
        declared.with_dims(shape.iter().map(|size| size.map_or_else(Dim::fresh, Dim::from)).collect::<Vec<_>>());
    let (Some(own), Some(given)) = (&declared.dims, &asked.dims) else { return Ok(asked) };
    let dims: Option<Vec<Dim>> = own.iter().zip(given).map(|(own, given)| own.unify(given)).collect();
    let dims = dims.filter(|_| own.len() == given.len());
    Ok(declared.with_dims(dims.ok_or_else(|| error!("the input `{name}` is {declared}, and cannot be {asked}"))?))
}

fn fetch(module: &mut Module, signature: &mut Signature, names: &[String]) -> Result<()> {
    let value = |name: &String| {
        find(module, signature, name)?.ok_or_else(|| unknown_tensor(module, std::slice::from_ref(signature), name))
    };
    let values = names.iter().map(value).collect::<Result<Vec<_>>>()?;
    let end = module.last_op(module.entry(signature)?).ok_or_else(|| error!("the function has no body"))?;
    module.set_operands(end, &values);
    signature.outputs = names.to_vec();
    Ok(())
}
