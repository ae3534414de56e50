//! Data types, tensors and lazy constants.
