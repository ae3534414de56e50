//! What each runtime's kernels take, as data.

mod gpu;
mod litert;
mod micro;

use std::ops::RangeInclusive;

use litesmith_ir::DType;
use litesmith_tflite::Builtin;

pub use gpu::GPU;
pub use litert::{CURRENT, OLD, PORTABLE};
pub use micro::MICRO;

use crate::quirks::Quirk;

/// The limits of one runtime.
pub struct Table {
    /// What messages call it.
    pub name: &'static str,
    /// Of several rows for one operator, the first counts.
    pub rows: &'static [&'static [Row]],
    /// Limits that are no matter of one dtype or rank.
    pub quirks: &'static [&'static [Quirk]],
    /// Whether it has every operator that a LiteRT of its age has, with a row here or without.
    pub complete: bool,
    /// Whether all sizes must be known beforehand, and none may be 0.
    pub fixed_shapes: bool,
    /// The storage types of the quantized tensors that it computes with.
    pub quantized: DTypes,
    /// The operators whose index operands may be int64.
    pub wide_indices: &'static [Builtin],
}

impl Table {
    pub fn row(&self, operator: Builtin) -> Option<&'static Row> {
        self.rows.iter().copied().flatten().find(|row| row.operators.contains(&operator))
    }
}

/// Operators with the same limits.
pub struct Row {
    pub operators: &'static [Builtin],
    /// The types of data that are not quantized.
    pub dtypes: DTypes,
    /// The ranks of operands and results. In a complete table, a binary operator or a selection minds them only when it
    /// broadcasts.
    pub ranks: RangeInclusive<usize>,
}

/// As the upper end of a range of ranks: no limit.
const ANY: usize = usize::MAX;

#[derive(Clone, Copy)]
pub struct DTypes(u32);

impl DTypes {
    const ALL: Self = Self(u32::MAX);

    const fn of(dtypes: &[DType]) -> Self {
        let (mut bits, mut index) = (0, 0);
        while index < dtypes.len() {
            bits |= 1 << dtypes[index] as u32;
            index += 1;
        }
        Self(bits)
    }

    pub fn contains(self, dtype: DType) -> bool {
        self.0 & (1 << dtype as u32) != 0
    }
}

/// Rows, each written `OPERATOR..: [DTYPE..] ranks;`.
macro_rules! rows {
    ($($($operator:ident)+: [$($dtype:ident)*] $ranks:expr;)*) => {
        &[$(Row {
            operators: &[$(Builtin::$operator),+],
            dtypes: DTypes::of(&[$(DType::$dtype),*]),
            ranks: $ranks,
        }),*]
    };
}
use rows;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_list_of_rows_names_an_operator_twice() {
        for rows in [&CURRENT, &PORTABLE, &OLD, &MICRO, &GPU].iter().flat_map(|table| table.rows) {
            let mut operators: Vec<Builtin> = rows.iter().flat_map(|row| row.operators).copied().collect();
            operators.sort();
            assert_eq!(operators.windows(2).find(|pair| pair[0] == pair[1]), None);
        }
    }

    #[test]
    fn a_newer_runtime_takes_all_that_an_older_one_does() {
        for (older, newer) in [(&OLD, &PORTABLE), (&PORTABLE, &CURRENT)] {
            for (old, new) in Builtin::all().filter_map(|operator| older.row(operator).zip(newer.row(operator))) {
                assert_eq!(old.dtypes.0 & !new.dtypes.0, 0, "{:?}", old.operators);
                assert!(old.ranks.end() <= new.ranks.end(), "{:?}", old.operators);
            }
        }
    }
}
