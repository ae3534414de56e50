//! The text that is being read, and places in it.

use std::sync::Arc;

use litesmith_ir::{Diagnostic, Location, Result, error};
use litesmith_tensor::{Bytes, note_read, pieces};

/// MLIR text, with the name that errors call it by.
pub struct Source<'a> {
    name: Arc<str>,
    text: &'a str,
    /// How many lines of the file come before this text.
    skipped_lines: usize,
    line_starts: Vec<usize>,
    /// The owner of the text, if constants may stay in it.
    file: Option<&'a Bytes>,
}

impl<'a> Source<'a> {
    pub fn new(name: &str, text: &'a str) -> Source<'a> {
        Source::part(name.into(), text.strip_prefix('\u{feff}').unwrap_or(text), 0)
    }

    /// Fails unless the bytes are UTF-8.
    pub fn from_bytes(name: &str, bytes: &'a Bytes) -> Result<Source<'a>> {
        let text = valid_start(bytes);
        let source = Source { file: Some(bytes), ..Source::new(name, text) };
        if text.len() < bytes.len() {
            return Err(error!("this is not UTF-8 text").at(&source.location(source.text.len())));
        }
        Ok(source)
    }

    /// A part of the text that outlives this source.
    pub(crate) fn share(&self, part: &str) -> Option<Bytes> {
        self.file.map(|file| file.slice_ref(part.as_bytes()))
    }

    fn part(name: Arc<str>, text: &'a str, skipped_lines: usize) -> Source<'a> {
        let (mut line_starts, mut start) = (vec![0], 0);
        for piece in pieces(text.as_bytes()) {
            line_starts.extend(memchr::memchr_iter(b'\n', piece).map(|at| start + at + 1));
            start += piece.len();
        }
        Source { name, text, skipped_lines, line_starts, file: None }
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
        let ends = self.line_starts[1..].iter().copied().chain([self.text.len()]);
        let ranges = self.line_starts.iter().copied().zip(ends).filter(|(start, end)| start < end);
        ranges.map(|(start, end)| (start, &self.text[start..end]))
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

/// The bytes up to the first that is not UTF-8. They are checked in pieces, so that they are never all resident.
fn valid_start(bytes: &[u8]) -> &str {
    const PIECE: usize = 1 << 20;
    let mut end = 0;
    loop {
        let piece = &bytes[end..bytes.len().min(end + PIECE)];
        note_read(piece.len());
        match str::from_utf8(piece).map_or_else(|error| error.valid_up_to(), str::len) {
            // SAFETY: up to `end`, the bytes are a sequence of parts that are each UTF-8.
            0 => return unsafe { str::from_utf8_unchecked(&bytes[..end]) },
            length => end += length,
        }
    }
}
