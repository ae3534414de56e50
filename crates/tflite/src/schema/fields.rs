//! The vocabulary in which options tables are described.

/// How a field is stored.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Kind {
    Flag,
    Int,
    Long,
    Float,
    /// One byte that picks from these names.
    Choice(&'static [&'static str]),
    /// The index of a subgraph.
    Subgraph,
    Text,
    Bytes,
    Flags,
    Ints,
    Longs,
    Floats,
    Subgraphs,
}

impl Kind {
    pub fn is_subgraph(self) -> bool {
        matches!(self, Kind::Subgraph | Kind::Subgraphs)
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Field {
    pub name: &'static str,
    pub kind: Kind,
    /// What an absent scalar stands for.
    pub default: i8,
}

impl Field {
    pub(super) const fn or(self, default: i8) -> Self {
        Self { default, ..self }
    }
}

/// The schema's first union of options ran out of tags, so an operator has a second.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Union {
    First,
    Second,
}

#[derive(Debug)]
pub(crate) struct OptionsTable {
    pub union: Union,
    /// Zero where the operator has no table.
    pub tag: u8,
    pub fields: &'static [Field],
}

pub(super) const fn first(tag: u8, fields: &'static [Field]) -> OptionsTable {
    OptionsTable { union: Union::First, tag, fields }
}

pub(super) const fn second(tag: u8, fields: &'static [Field]) -> OptionsTable {
    OptionsTable { union: Union::Second, tag, fields }
}

pub(super) const fn choice(name: &'static str, names: &'static [&'static str]) -> Field {
    Field { name, kind: Kind::Choice(names), default: 0 }
}

macro_rules! constructors {
    ($($function:ident: $kind:ident),*) => {
        $(pub(super) const fn $function(name: &'static str) -> Field {
            Field { name, kind: Kind::$kind, default: 0 }
        })*
    };
}

constructors! {
    flag: Flag, int: Int, long: Long, float: Float, subgraph: Subgraph, text: Text, bytes: Bytes,
    flags: Flags, ints: Ints, longs: Longs, floats: Floats, subgraphs: Subgraphs
}
