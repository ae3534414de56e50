//! Fits a core graph to the operators of a target runtime.
