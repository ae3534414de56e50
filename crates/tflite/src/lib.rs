//! Reads and writes LiteRT flatbuffers.
