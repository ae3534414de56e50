//! The graph: operations, types, attributes, locations and diagnostics.
