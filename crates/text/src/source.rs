//! The text that is being read, and places in it.

use std::sync::Arc;

use litesmith_ir::{Diagnostic, Location, Result, error};

/// MLIR text, with the name that errors call it by.
pub struct Source<'a> {
    name: Arc<str>,
    text: &'a str,
    /// How many lines of the file come before this text.
    skipped_lines: usize,
    line_starts: Vec<usize>,
}

impl<'a> Source<'a> {
    pub fn new(name: &str, text: &'a str) -> Source<'a> {
        Source::part(name.into(), text.strip_prefix('\u{feff}').unwrap_or(text), 0)
    }

    /// Fails unless the bytes are UTF-8.
    pub fn from_bytes(name: &str, bytes: &'a [u8]) -> Result<Source<'a>> {
        let text = str::from_utf8(bytes).map_err(|error| {
            let valid = String::from_utf8_lossy(&bytes[..error.valid_up_to()]);
            error!("this is not UTF-8 text").at(&Source::new(name, &valid).location(valid.len()))
        })?;
        Ok(Source::new(name, text))
    }

    fn part(name: Arc<str>, text: &'a str, skipped_lines: usize) -> Source<'a> {
        let line_starts = std::iter::once(0).chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect();
        Source { name, text, skipped_lines, line_starts }
    }

    pub fn text(&self) -> &'a str {
        self.text
    }

    /// The parts between lines of `// -----`. They keep the line numbers of the whole.
    pub fn split(&self) -> Vec<Source<'a>> {
        let mut parts = Vec::new();
        let (mut start, mut first_line) = (0, 0);
        for (number, (at, line)) in self.lines().enumerate() {
            if line.trim() == "// -----" {
                parts.push(Source::part(self.name.clone(), &self.text[start..at], self.skipped_lines + first_line));
                (start, first_line) = (at + line.len(), number + 1);
            }
        }
        parts.push(Source::part(self.name.clone(), &self.text[start..], self.skipped_lines + first_line));
        parts
    }

    /// Each line with its ending, and the offset at which it starts.
    pub(crate) fn lines(&self) -> impl Iterator<Item = (usize, &'a str)> + '_ {
        self.line_starts.iter().copied().zip(self.text.split_inclusive('\n'))
    }

    pub(crate) fn location(&self, offset: usize) -> Location {
        let line = self.line_starts.partition_point(|&start| start <= offset);
        let column = offset - self.line_starts[line - 1] + 1;
        Location::Text { file: self.name.clone(), line: (self.skipped_lines + line) as u32, column: column as u32 }
    }

    pub(crate) fn blame(&self, offset: usize, error: Diagnostic) -> Diagnostic {
        self.with_excerpt(error.at(&self.location(offset)))
    }

    /// Adds the source line to a diagnostic that points into this text.
    pub fn with_excerpt(&self, diagnostic: Diagnostic) -> Diagnostic {
        match self.excerpt(diagnostic.location()) {
            Some(excerpt) => diagnostic.excerpt(excerpt),
            None => diagnostic,
        }
    }

    fn excerpt(&self, location: &Location) -> Option<String> {
        /// A line of weights may be megabytes long.
        const CONTEXT: usize = 80;
        let Location::Text { file, line, column } = location else { return None };
        let index = (*line as usize).checked_sub(self.skipped_lines + 1).filter(|_| *file == self.name)?;
        let line = self.text[*self.line_starts.get(index)?..].lines().next().unwrap_or("");
        let column = line.floor_char_boundary((*column as usize).saturating_sub(1));
        let start = line.floor_char_boundary(column.saturating_sub(CONTEXT));
        let end = line.floor_char_boundary(column + CONTEXT);
        let dots = |is_cut| if is_cut { "..." } else { "" };
        let before = format!("{}{}", dots(start > 0), &line[start..column]);
        let shown = format!("{before}{}{}", &line[column..end], dots(end < line.len())).replace('\t', " ");
        Some(format!("{shown}\n{}^", " ".repeat(before.chars().count())))
    }
}
