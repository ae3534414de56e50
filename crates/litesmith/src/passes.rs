//! The passes that `litesmith opt` runs by name.

use litesmith_core::Log;
use litesmith_ir::{Attrs, Module, Result};

pub(crate) struct Pass {
    pub name: &'static str,
    pub summary: &'static str,
    /// Gets the options of `--pass NAME=OPTION=VALUE` as strings.
    pub run: fn(&mut Module, &Attrs, &mut Log) -> Result<()>,
}

pub(crate) const PASSES: &[Pass] = &[Pass {
    name: "lower",
    summary: "turns source ops into core ops, inlines calls, infers shapes and folds constants",
    run: |module, _, log| crate::format::lower(module, log).map(|lowered| *module = lowered),
}];
