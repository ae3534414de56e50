//! Rewrites that make a core graph smaller and faster.
