//! From text to a tree of operations.

mod attrs;
mod dense;
mod locations;
mod ops;
mod quantized;
mod scan;
mod types;

use std::ops::Range;

use litesmith_ir::{Location, Result};
use rustc_hash::FxHashMap;

pub use attrs::typed_int;

use crate::syntax::{Block, Operation};
use crate::{MAX_NESTING, Source};

pub struct Parser<'a> {
    source: &'a Source<'a>,
    text: &'a str,
    /// The offset of the next byte, which is always the start of a character.
    at: usize,
    depth: usize,
    /// Where each `#alias` and `!alias` is defined. It is read again at every use.
    aliases: FxHashMap<&'a str, Range<usize>>,
    /// How much more text aliases may expand to. Aliases of aliases can double it with every line.
    expansion_left: usize,
    /// The aliases of locations, which may be used before they are defined. They are all read at the first use.
    locations: Option<FxHashMap<&'a str, Location>>,
    /// Where the blob of each resource starts. They are all found at the first use.
    resources: Option<FxHashMap<String, usize>>,
    /// Whether a bare word may stand for a string, as it may in the attributes of core ops.
    bare_words: bool,
}

impl<'a> Parser<'a> {
    pub fn new(source: &'a Source<'a>) -> Parser<'a> {
        Parser {
            source,
            text: source.text(),
            at: 0,
            depth: 0,
            aliases: FxHashMap::default(),
            expansion_left: (4 << 20) + 32 * source.text().len(),
            locations: None,
            resources: None,
            bare_words: false,
        }
    }

    /// The whole text, as one `builtin.module`.
    pub fn file(mut self) -> Result<Operation> {
        let mut ops = Vec::new();
        while !self.is_at_end() {
            match self.peek() {
                b'#' | b'!' => self.alias_definition()?,
                b'{' => drop(self.metadata()?),
                _ => ops.push(self.operation()?),
            }
        }
        if matches!(ops.as_slice(), [only] if only.name == "builtin.module") {
            return Ok(ops.remove(0));
        }
        Ok(Operation { regions: vec![vec![Block { ops, ..Block::default() }]], ..Operation::new("builtin.module") })
    }

    fn alias_definition(&mut self) -> Result<()> {
        let offset = self.offset();
        let name = self.prefixed_name()?;
        self.expect("=")?;
        let start = self.offset();
        if name.starts_with('!') {
            self.ty()?;
        } else if self.sees_word("loc") {
            self.location()?;
        } else {
            self.attr()?;
        }
        match self.aliases.insert(name, start..self.at) {
            Some(_) => Err(self.error_at(offset, format!("the alias `{name}` is defined twice"))),
            None => Ok(()),
        }
    }

    /// If an alias comes next, reads its definition in its place.
    fn through_alias<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<Option<T>> {
        let offset = self.offset();
        if !matches!(self.peek(), b'#' | b'!') {
            return Ok(None);
        }
        let name = self.prefixed_name()?;
        if name.contains('.') || self.byte(0) == b'<' {
            self.at = offset;
            return Ok(None);
        }
        let definition = self.aliases.get(name).cloned();
        let definition = definition.ok_or_else(|| self.error_at(offset, format!("`{name}` is not defined")))?;
        self.spend(definition.len())?;
        self.elsewhere(definition.start, |parser| parser.nested(read)).map(Some)
    }

    fn spend(&mut self, bytes: usize) -> Result<()> {
        let left = self.expansion_left.checked_sub(bytes);
        self.expansion_left = left.ok_or_else(|| self.error("aliases expand to far more text than the file holds"))?;
        Ok(())
    }

    /// Reads at another offset, and comes back.
    fn elsewhere<T>(&mut self, offset: usize, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let back = std::mem::replace(&mut self.at, offset);
        let result = read(self);
        self.at = back;
        result
    }

    /// Every recursion of the parser goes through here.
    pub fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth >= MAX_NESTING {
            return Err(self.error(format!("this is nested more than {MAX_NESTING} levels deep, which is the limit")));
        }
        self.depth += 1;
        let result = read(self);
        self.depth -= 1;
        result
    }
}
