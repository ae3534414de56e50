//! Running a model on litesmith's own interpreter.

use std::sync::Arc;
use std::time::Duration;

use litesmith_core::Log;
use litesmith_interp::{Interpreter, Program};
use litesmith_ir::{Module, OpId, error};

use crate::{Array, Message, Model, Result, SignatureInfo, inputs, interface};

/// A model that is ready to be called. Its variables keep their values from call to call.
///
/// ```no_run
/// use litesmith::{Array, Model};
///
/// let mut runner = Model::open("saved_model")?.runner()?;
/// let image = Array::new(&[1, 28, 28, 1], vec![0f32; 784])?;
/// for (name, array) in runner.run(None, [("image", image)])? {
///     println!("{name}: {:?}", array.as_slice::<f32>());
/// }
/// # Ok::<(), litesmith::Error>(())
/// ```
pub struct Runner {
    module: Module,
    interpreter: Interpreter,
    signatures: Vec<SignatureInfo>,
    messages: Vec<Message>,
}

/// What one op has cost.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct OpProfile {
    /// What it does, such as `conv`. The kinds may differ between releases.
    pub kind: &'static str,
    /// The model's name for the node that it comes from, or for its result. Empty if there is none.
    pub name: String,
    pub calls: u64,
    /// Of all its calls together.
    pub time: Duration,
}

impl Model {
    /// Reads the weights, and readies the graph as it was written: nothing is fused or rewritten.
    pub fn runner(&self) -> Result<Runner> {
        let mut log = Log::default();
        let module = self.lowered(&mut log)?;
        let interpreter = Interpreter::new(Arc::new(Program::new(&module)?));
        let messages = log.warnings.into_iter().map(Message).collect();
        Ok(Runner { signatures: interface::signatures(&module)?, module, interpreter, messages })
    }
}

impl Runner {
    pub fn signatures(&self) -> &[SignatureInfo] {
        &self.signatures
    }

    /// The warnings from readying the model.
    pub fn messages(&self) -> &[Message] {
        &self.messages
    }

    /// Calls a signature; without a key, the only one or else `serving_default`. The outputs come in their order.
    ///
    /// Inputs go by name, or as `0`, `1`, ... by position. Float64 and int64 arrays are narrowed where the model takes
    /// less and the values fit. Quantized inputs and outputs are their stored integers.
    pub fn run<K: Into<String>>(
        &mut self,
        signature: Option<&str>,
        inputs: impl IntoIterator<Item = (K, Array)>,
    ) -> Result<Vec<(String, Array)>> {
        let arrays: Vec<_> = inputs.into_iter().map(|(name, array)| (name.into(), array.0)).collect();
        let signature = &self.signatures[self.position_of(signature)?];
        let results = self.interpreter.run(&signature.key, inputs::bind(signature, &arrays)?)?;
        Ok(signature.outputs.iter().map(|output| output.name.clone()).zip(results.into_iter().map(Array)).collect())
    }

    fn position_of(&self, key: Option<&str>) -> Result<usize> {
        let keys: Vec<&str> = self.signatures.iter().map(|signature| signature.key.as_str()).collect();
        let wanted = match (key, keys.as_slice()) {
            (Some(key), _) => &self.module.signature(key)?.key,
            (None, [only]) => *only,
            (None, _) => "serving_default",
        };
        let help = || format!("choose with `--signature`, among `{}`", keys.join("`, `"));
        let position = keys.iter().position(|key| *key == wanted);
        Ok(position.ok_or_else(|| error!("the model has {} signatures, and no default", keys.len()).help(help()))?)
    }

    /// Gives the variables their initial values, and starts the random numbers again.
    pub fn reset(&mut self) {
        self.interpreter.reset();
    }

    /// Times each op from now on, starting from zero.
    pub fn start_profile(&mut self) {
        self.interpreter.start_profile();
    }

    /// The ops that have run since [`Runner::start_profile`].
    pub fn profile(&self) -> Vec<OpProfile> {
        let module = &self.module;
        let name =
            |op: OpId| module.location(op).node_name().or_else(|| Some(module.name(*module.results(op).first()?)?));
        let entries = self.interpreter.profile().map(|(op, cost)| OpProfile {
            kind: module.core_op(op).map_or("", |op| op.name()),
            name: name(op).unwrap_or_default().to_owned(),
            calls: cost.calls,
            time: cost.time,
        });
        entries.collect()
    }
}
