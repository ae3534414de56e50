//! Rewrites that make a core graph smaller and faster.
//!
//! Every pass takes a module of core ops and leaves one that computes the same: equal shapes, integers and booleans,
//! and floats that are equal up to rounding. None reads a large constant or stores a shared one twice, and each takes
//! time in proportion to the graph. `docs/optimization.md` lists the rewrites and their guards.

mod affine;
mod common;
mod control;
mod dead;
mod edit;
mod fuse;
mod idioms;
mod layout;
mod permutation;
mod shapes;
mod simplify;
mod twins;
mod view;

use litesmith_core::{Log, Rewrite, rewrite};
use litesmith_ir::{Module, Result};

pub use crate::dead::remove_dead_code;
pub use crate::layout::choose_layouts;
pub use crate::shapes::rebuild_shapes;

/// Runs every pass, until nothing changes.
pub fn optimize(module: &mut Module, log: &mut Log) -> Result<()> {
    /// Two or three rounds settle real models. The bound keeps the time linear on any graph.
    const MAX_ROUNDS: usize = 5;
    let earlier_remarks = log.remarks.len();
    tidy(module);
    apply(module, &[fuse::FIRST_REWRITES], log)?;
    // Idioms are found before activations are fused, which could take away a piece of one.
    recognize_idioms(module, log)?;
    for _ in 0..MAX_ROUNDS {
        rebuild_shapes(module)?;
        tidy(module);
        let turned = choose_layouts(module)?;
        // Only what is still declined in the end is worth explaining.
        log.remarks.truncate(earlier_remarks);
        if !apply(module, &[simplify::REWRITES, idioms::REWRITES, fuse::REWRITES], log)? && !turned {
            break;
        }
    }
    rewrite(module, &[simplify::LAST_REWRITES], log)?;
    tidy(module);
    Ok(())
}

/// Merges equal constants, ops and functions, and skips reading variables whose value is at hand.
pub fn merge_duplicates(module: &mut Module) {
    twins::merge_equal_functions(module);
    common::merge_common_subexpressions(module);
}

/// Inlines decided branches, bypasses values that branches and loops leave alone, and moves invariants out of loops.
pub fn simplify_control_flow(module: &mut Module) {
    control::bypass_decided(module);
    remove_dead_code(module);
    control::hoist_loop_invariants(module);
}

/// Removes identities, and merges chains of reshapes, transposes, casts, constants and slices.
pub fn simplify(module: &mut Module, log: &mut Log) -> Result<()> {
    apply(module, &[simplify::REWRITES], log)?;
    rewrite(module, &[simplify::LAST_REWRITES], log).map(drop)
}

/// Simplifies, and recognizes GELU, softmax and other functions that are spelled out.
pub fn recognize_idioms(module: &mut Module, log: &mut Log) -> Result<()> {
    apply(module, &[simplify::REWRITES, idioms::REWRITES], log).map(drop)
}

/// Makes dense layers, and folds scales, shifts, activations, padding and dilation into layers.
pub fn fuse(module: &mut Module, log: &mut Log) -> Result<()> {
    apply(module, &[fuse::REWRITES], log).map(drop)
}

fn apply(module: &mut Module, groups: &[&[&[Rewrite]]], log: &mut Log) -> Result<bool> {
    rewrite(module, &groups.concat(), log)
}

fn tidy(module: &mut Module) {
    simplify_control_flow(module);
    merge_duplicates(module);
}
