//! Numeric kernels on tensors.
