//! Locations. Of one with several parts, the IR keeps the first that says something.

use litesmith_ir::{Location, Result};
use rustc_hash::FxHashMap;

use super::Parser;

fn first_known(parts: impl IntoIterator<Item = Location>) -> Location {
    parts.into_iter().find(|part| *part != Location::Unknown).unwrap_or_default()
}

/// TensorFlow writes a node as `fused["Kind:", "name@function"]`.
fn fused(parts: Vec<Location>) -> Location {
    if let [kind, name] = parts.as_slice()
        && let (Some(kind), Some(name)) = (kind.node_name().and_then(|kind| kind.strip_suffix(':')), name.node_name())
    {
        let (name, function) = name.rsplit_once('@').unwrap_or((name, ""));
        return Location::node(name, kind, Some(function).filter(|function| !function.is_empty()));
    }
    first_known(parts)
}

impl Parser<'_> {
    /// `loc(...)`, if that comes next. A node whose kind is not stated has an empty one.
    pub fn location(&mut self) -> Result<Location> {
        if self.eat_word("loc") { self.location_in_parentheses() } else { Ok(Location::Unknown) }
    }

    fn location_in_parentheses(&mut self) -> Result<Location> {
        self.expect("(")?;
        let location = self.nested(Self::location_body)?;
        self.expect(")")?;
        Ok(location)
    }

    fn location_body(&mut self) -> Result<Location> {
        let part = |parser: &mut Self| parser.nested(Self::location_body);
        if self.peek() == b'#' {
            self.location_alias()
        } else if self.peek() == b'"' {
            self.name_or_position()
        } else if self.eat_word("callsite") {
            self.expect("(")?;
            let callee = part(self)?;
            self.expect_word("at")?;
            let caller = part(self)?;
            self.expect(")")?;
            Ok(first_known([callee, caller]))
        } else if self.eat_word("fused") {
            if self.sees("<") {
                self.skip_brackets()?;
            }
            self.list("[]", part).map(fused)
        } else if self.eat_word("unknown") {
            Ok(Location::Unknown)
        } else {
            Err(self.expected("a location"))
        }
    }

    fn name_or_position(&mut self) -> Result<Location> {
        let name = self.text_string()?;
        if !self.eat(":") {
            let inner = if self.sees("(") { self.location_in_parentheses()? } else { Location::Unknown };
            return Ok(if name.is_empty() { inner } else { Location::node(&name, "", None) });
        }
        let line = self.count()? as u32;
        let column = if self.eat(":") { self.count()? as u32 } else { 0 };
        if self.eat_word("to") {
            if !self.sees(":") {
                self.count()?;
            }
            self.expect(":")?;
            self.count()?;
        }
        Ok(Location::Text { file: name.into(), line, column })
    }

    fn location_alias(&mut self) -> Result<Location> {
        let (offset, name) = (self.offset(), self.prefixed_name()?);
        if self.locations.is_none() {
            self.read_location_aliases()?;
        }
        let location = self.locations.as_ref().and_then(|locations| locations.get(name));
        location.cloned().ok_or_else(|| self.error_at(offset, format!("the location `{name}` is not defined")))
    }

    /// In the order of the file, so that a long chain of call sites needs no recursion.
    fn read_location_aliases(&mut self) -> Result<()> {
        self.locations = Some(FxHashMap::default());
        for (offset, line) in self.source.lines() {
            let Some((name, definition)) = line.split_once('=') else { continue };
            if name.trim_start().starts_with('#') && definition.trim_start().starts_with("loc(") {
                let location = self.elsewhere(offset + name.len() + 1, Self::location)?;
                self.locations.get_or_insert_default().insert(name.trim(), location);
            }
        }
        Ok(())
    }
}
