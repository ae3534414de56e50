//! The TensorFlow front end.
