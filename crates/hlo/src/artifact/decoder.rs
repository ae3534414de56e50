//! Follows references into the tables of attributes and types, within limits. Locations are read here too.

use litesmith_ir::{Location, Result, ensure};
use litesmith_tensor::Bytes;
use litesmith_text::MAX_NESTING;

use super::container::{Container, Entry};
use super::cursor::{Cursor, damaged, entry};
use super::types::AnyType;

/// The codes of MLIR's own attributes.
pub mod builtin {
    pub const ARRAY: u64 = 0;
    pub const DICTIONARY: u64 = 1;
    pub const STRING: u64 = 2;
    pub const UNIT: u64 = 7;
    pub const CALL_SITE: u64 = 10;
    pub const POSITION: u64 = 11;
    pub const FUSED: u64 = 12;
    pub const FUSED_WITH_METADATA: u64 = 13;
    pub const NAMED: u64 = 14;
    pub const SPAN: u64 = 22;
}

pub struct Decoder<'a> {
    pub file: &'a Bytes,
    pub container: &'a Container<'a>,
    pub types: Vec<Option<AnyType>>,
    locations: Vec<Option<Location>>,
    depth: usize,
    /// How many more bytes may be made. Entries share their parts, so a small file could describe an enormous one.
    allowance: usize,
}

impl<'a> Decoder<'a> {
    /// What the decoded form of one entry is taken to weigh.
    const ENTRY_WEIGHT: usize = 32;

    pub fn new(file: &'a Bytes, container: &'a Container<'a>) -> Self {
        let for_ops = container.ops.rest().len().saturating_mul(1024);
        Decoder {
            file,
            container,
            types: vec![None; container.types.len()],
            locations: vec![None; container.attrs.len()],
            depth: 0,
            allowance: for_ops.saturating_add(file.len().saturating_mul(16)).saturating_add(1 << 24),
        }
    }

    pub fn spend(&mut self, bytes: usize) -> Result<()> {
        let left = self.allowance.checked_sub(bytes);
        self.allowance = left.ok_or_else(|| damaged("it describes far more than a file of its size can hold"))?;
        Ok(())
    }

    /// Decodes an entry that may refer to others.
    pub fn nested<T>(&mut self, decode: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        ensure!(self.depth < MAX_NESTING, "the artifact's attributes or types are nested more than {MAX_NESTING} deep");
        self.spend(Self::ENTRY_WEIGHT)?;
        self.depth += 1;
        let decoded = decode(self);
        self.depth -= 1;
        decoded
    }

    pub fn string(&mut self, input: &mut Cursor) -> Result<Vec<u8>> {
        let string = *entry(&self.container.strings, input.index()?, "string")?;
        self.spend(string.len()).map(|()| string.to_vec())
    }

    /// Of a location with several parts, the first that says something. One that cannot be read is unknown.
    pub fn location(&mut self, index: usize) -> Location {
        let Some(slot) = self.locations.get_mut(index) else { return Location::Unknown };
        if let Some(known) = slot {
            return known.clone();
        }
        // This ends a cycle.
        *slot = Some(Location::Unknown);
        let entry = self.container.attrs[index];
        let location = self.nested(|this| this.decode_location(entry)).unwrap_or_default();
        self.locations[index].insert(location).clone()
    }

    fn decode_location(&mut self, Entry { dialect, is_encoded, mut data }: Entry) -> Result<Location> {
        ensure!(dialect == "builtin" && is_encoded, "this is no location");
        let parts = match data.unsigned()? {
            builtin::CALL_SITE => vec![data.index()?, data.index()?],
            builtin::FUSED | builtin::FUSED_WITH_METADATA => data.list(Cursor::index)?,
            builtin::NAMED => match self.name(&mut data)? {
                // A name that ends in a colon is the kind of the op, and the real one is inside.
                name if name.is_empty() || name.ends_with(':') => vec![data.index()?],
                name => return Ok(Location::node(&name, "", None)),
            },
            code @ (builtin::POSITION | builtin::SPAN) => {
                let file = self.name(&mut data)?.into();
                let count = if code == builtin::SPAN { data.index()? } else { 2 };
                let line = data.unsigned()? as u32;
                return Ok(Location::Text { file, line, column: if count > 1 { data.unsigned()? as u32 } else { 0 } });
            }
            _ => Vec::new(),
        };
        Ok(parts
            .into_iter()
            .map(|part| self.location(part))
            .find(|part| *part != Location::Unknown)
            .unwrap_or_default())
    }
}
