//! Files that several front ends share: protobufs, checkpoints, arrays and safe output.
