//! The graph: operations, types, attributes, locations and diagnostics.
//!
//! This crate holds data alone. What an operation means is in `litesmith-core`.

mod attr;
mod core_op;
mod diagnostic;
mod dim;
mod graph;
mod kinds;
mod module;
mod spelling;
mod types;
mod verify;

pub use attr::{Attr, Attrs, FromAttr};
pub use core_op::{CoreOp, Effect};
pub use diagnostic::{Diagnostic, Location, Result, Severity, near_names};
pub use dim::{Atom, Dim, Term};
pub use graph::{BlockId, Graph, OpId, OpKind, SourceKind, Use, Value};
pub use kinds::*;
pub use litesmith_tensor::{Constant, DType, Tensor};
pub use module::{Function, Module, Signature, Table, Variable};
pub use spelling::Spelling;
pub use types::{Element, Granularity, Quantization, Type};
pub use verify::verify;
