//! Rare operations written in core operations, for all front ends.
