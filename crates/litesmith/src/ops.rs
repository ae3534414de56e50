//! The source ops that convert, read from the tables of rules that convert them.

use serde::Serialize;

use crate::format::DIALECTS;

/// A source op that has a lowering.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[non_exhaustive]
pub struct OpInfo {
    /// What the op's full name starts with, before the dot: `tf`.
    pub dialect: &'static str,
    pub name: &'static str,
    /// What this op needs or lacks, beyond the limits that hold for all ops.
    pub limits: Option<&'static str>,
}

/// Every source op that converts, sorted by dialect and name.
pub fn supported_ops() -> Vec<OpInfo> {
    let of_all_dialects = DIALECTS.iter().flat_map(|dialect| {
        dialect.ops().map(|(name, rule)| {
            let limits = Some(rule.limits).filter(|limits| !limits.is_empty());
            OpInfo { dialect: dialect.prefix, name, limits }
        })
    });
    let mut ops: Vec<OpInfo> = of_all_dialects.collect();
    ops.sort();
    ops
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_op_has_two_rules() {
        for pair in supported_ops().windows(2) {
            assert_ne!((pair[0].dialect, pair[0].name), (pair[1].dialect, pair[1].name));
        }
    }
}
