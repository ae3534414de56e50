//! Converts trained models to LiteRT.
