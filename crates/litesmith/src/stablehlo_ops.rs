//! Whether a converted model has LiteRT's `STABLEHLO_*` operators.

use std::borrow::Cow;
use std::str::FromStr;

use litesmith_ir::{Module, Result, error};

use crate::Error;

/// What to do about the `STABLEHLO_*` operators, whose kernels few runtimes have. It parses from `keep`, `lower` or
/// `emit`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum StableHloOps {
    /// Those of a `.tflite` stay, and no others are written.
    #[default]
    Keep,
    /// Those of a `.tflite` become ordinary operators.
    Lower,
    /// StableHLO's `gather`, `pad` and `reduce_window` are written as such, where LiteRT's kernels can run them.
    Emit,
}

impl FromStr for StableHloOps {
    type Err = Error;

    fn from_str(name: &str) -> Result<StableHloOps, Error> {
        match name {
            "keep" => Ok(StableHloOps::Keep),
            "lower" => Ok(StableHloOps::Lower),
            "emit" => Ok(StableHloOps::Emit),
            _ => Err(error!("choose among `keep`, `lower` and `emit`").into()),
        }
    }
}

impl StableHloOps {
    /// The source ops to lower. They are borrowed if there is nothing to change.
    pub(crate) fn applied_to(self, module: &Module) -> Result<Cow<'_, Module>> {
        let mut module = Cow::Borrowed(module);
        match self {
            StableHloOps::Lower if litesmith_hlo::has_litert_ops(&module) => {
                litesmith_hlo::from_litert_ops(module.to_mut())?;
            }
            StableHloOps::Emit => litesmith_hlo::to_litert_ops(module.to_mut()),
            _ => {}
        }
        Ok(module)
    }
}
