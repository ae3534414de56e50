//! Tokens. They are read on demand, since what counts as one depends on the place: `2x3xf32` is five.

use std::ops::Range;

use litesmith_ir::{Diagnostic, Location, Result};
use litesmith_tensor::pieces;

use super::Parser;
use crate::numbers::from_hex;

/// A number as it is written. Its type, which comes later, says what it means.
#[derive(Clone, Copy)]
pub enum Literal {
    Integer(i128),
    /// An integer, or the bits of a float.
    Hex(i128),
    Float(f64),
}

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | b'.')
}

impl<'a> Parser<'a> {
    /// The byte that is `ahead` of the cursor, or 0 past the end.
    pub(super) fn byte(&self, ahead: usize) -> u8 {
        self.text.as_bytes().get(self.at + ahead).copied().unwrap_or(0)
    }

    /// Skips spaces and comments, and gives the offset of the next token.
    pub fn offset(&mut self) -> usize {
        loop {
            match self.byte(0) {
                b' ' | b'\t' | b'\n' | b'\r' => self.at += 1,
                b'/' if self.byte(1) == b'/' => {
                    self.at = self.text[self.at..].find('\n').map_or(self.text.len(), |length| self.at + length);
                }
                _ => return self.at,
            }
        }
    }

    /// Goes back to an offset that [`Parser::offset`] gave.
    pub fn rewind(&mut self, offset: usize) {
        self.at = offset;
    }

    pub(super) fn is_at_end(&mut self) -> bool {
        self.offset() == self.text.len()
    }

    /// The first byte of the next token.
    pub fn peek(&mut self) -> u8 {
        self.offset();
        self.byte(0)
    }

    pub fn position(&self, offset: usize) -> Location {
        self.source.location(offset)
    }

    pub fn error_at(&self, offset: usize, message: impl Into<String>) -> Diagnostic {
        self.source.blame(offset, Diagnostic::error(message))
    }

    pub fn error(&mut self, message: impl Into<String>) -> Diagnostic {
        let offset = self.offset();
        self.error_at(offset, message)
    }

    pub fn expected(&mut self, what: &str) -> Diagnostic {
        if self.is_at_end() {
            return self.error_at(self.text.trim_end().len(), format!("expected {what}, but the text ends here"));
        }
        self.error(format!("expected {what}"))
    }

    pub(super) fn take_while(&mut self, wanted: impl Fn(u8) -> bool) -> &'a str {
        let start = self.at;
        while wanted(self.byte(0)) {
            self.at += 1;
        }
        &self.text[start..self.at]
    }

    /// Whether this punctuation comes next.
    pub fn sees(&mut self, token: &str) -> bool {
        let offset = self.offset();
        self.text.as_bytes()[offset..].starts_with(token.as_bytes())
    }

    pub fn eat(&mut self, token: &str) -> bool {
        let found = self.sees(token);
        self.at += if found { token.len() } else { 0 };
        found
    }

    pub fn expect(&mut self, token: &str) -> Result<()> {
        if self.eat(token) { Ok(()) } else { Err(self.expected(&format!("`{token}`"))) }
    }

    pub fn sees_word(&mut self, word: &str) -> bool {
        self.sees(word) && !is_word_byte(self.byte(word.len()))
    }

    pub fn eat_word(&mut self, word: &str) -> bool {
        self.sees_word(word) && self.eat(word)
    }

    pub fn expect_word(&mut self, word: &str) -> Result<()> {
        if self.eat_word(word) { Ok(()) } else { Err(self.expected(&format!("`{word}`"))) }
    }

    pub fn optional_word(&mut self) -> Option<&'a str> {
        let first = self.peek();
        (first.is_ascii_alphabetic() || first == b'_').then(|| self.take_while(is_word_byte))
    }

    pub fn word(&mut self) -> Result<&'a str> {
        self.optional_word().ok_or_else(|| self.expected("a name"))
    }

    /// A name with the `%`, `^`, `#` or `!` that the caller has seen.
    pub(super) fn prefixed_name(&mut self) -> Result<&'a str> {
        let start = self.offset();
        self.at += 1;
        if self.take_while(|byte| is_word_byte(byte) || byte == b'-').is_empty() {
            return Err(self.expected("a name"));
        }
        // In `!alias->`, the dash starts the arrow.
        if self.text[..self.at].ends_with('-') && self.byte(0) == b'>' {
            self.at -= 1;
        }
        Ok(&self.text[start..self.at])
    }

    /// A bare or a quoted name.
    pub fn key(&mut self) -> Result<String> {
        if self.peek() == b'"' { self.text_string() } else { self.word().map(str::to_owned) }
    }

    pub fn symbol(&mut self) -> Result<String> {
        self.expect("@")?;
        self.key()
    }

    /// What stands between the quotes, with its escapes.
    pub(super) fn raw_string(&mut self) -> Result<&'a str> {
        let start = self.offset();
        if !self.eat("\"") {
            return Err(self.expected("a string"));
        }
        while let Some(end) = self.quote_in_line() {
            self.at = end + 1;
            let inside = &self.text[start + 1..end];
            if (inside.len() - inside.trim_end_matches('\\').len()).is_multiple_of(2) {
                return Ok(inside);
            }
        }
        Err(self.error_at(start, "this string does not end on its line"))
    }

    /// The offset of the next quote, unless the line ends first.
    fn quote_in_line(&self) -> Option<usize> {
        let mut start = self.at;
        for piece in pieces(&self.text.as_bytes()[start..]) {
            match memchr::memchr2(b'"', b'\n', piece) {
                Some(at) => return (piece[at] == b'"').then_some(start + at),
                None => start += piece.len(),
            }
        }
        None
    }

    pub fn string(&mut self) -> Result<Vec<u8>> {
        let start = self.offset();
        let mut rest = self.raw_string()?.as_bytes();
        let mut bytes = Vec::with_capacity(rest.len());
        while !rest.is_empty() {
            let (byte, length) = match rest {
                [b'\\', b'n', ..] => (Some(b'\n'), 2),
                [b'\\', b't', ..] => (Some(b'\t'), 2),
                [b'\\', byte @ (b'"' | b'\\'), ..] => (Some(*byte), 2),
                [b'\\', ..] => (rest.get(1..3).and_then(from_hex).map(|bytes| bytes[0]), 3),
                _ => (Some(rest[0]), 1),
            };
            bytes.push(byte.ok_or_else(|| self.error_at(start, "this string has an unknown escape"))?);
            rest = &rest[length..];
        }
        Ok(bytes)
    }

    pub fn text_string(&mut self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.string()?).into_owned())
    }

    pub(super) fn literal(&mut self) -> Result<Literal> {
        let start = self.offset();
        let sign = if self.eat("-") { -1 } else { 1 };
        if !self.peek().is_ascii_digit() {
            return Err(self.expected("a number"));
        }
        let digits = self.at;
        let literal = if self.eat("0x") {
            let value = i128::from_str_radix(self.take_while(|byte| byte.is_ascii_hexdigit()), 16);
            value.ok().map(|value| Literal::Hex(sign * value))
        } else if self.skip_decimal() {
            self.text[digits..self.at]
                .parse()
                .ok()
                .map(|value: f64| Literal::Float(if sign < 0 { -value } else { value }))
        } else {
            self.text[digits..self.at].parse().ok().map(|value: i128| Literal::Integer(sign * value))
        };
        literal.ok_or_else(|| self.error_at(start, "this number is malformed or too large"))
    }

    /// Skips a decimal number, and says whether it has a fraction or an exponent.
    fn skip_decimal(&mut self) -> bool {
        self.take_while(|byte| byte.is_ascii_digit());
        let whole = self.at;
        if self.byte(0) == b'.' {
            self.at += 1;
            self.take_while(|byte| byte.is_ascii_digit());
        }
        let marker = if matches!(self.byte(1), b'+' | b'-') { 2 } else { 1 };
        if matches!(self.byte(0), b'e' | b'E') && self.byte(marker).is_ascii_digit() {
            self.at += marker;
            self.take_while(|byte| byte.is_ascii_digit());
        }
        self.at > whole
    }

    pub fn integer(&mut self) -> Result<i64> {
        let start = self.offset();
        let value = match self.literal()? {
            Literal::Integer(value) | Literal::Hex(value) => value.try_into().ok(),
            Literal::Float(_) => None,
        };
        value.ok_or_else(|| self.error_at(start, "expected an integer of at most 64 bits"))
    }

    /// An integer that is not negative, and small enough to count things with.
    pub fn count(&mut self) -> Result<usize> {
        let start = self.offset();
        let count = u32::try_from(self.integer()?).map_err(|_| self.error_at(start, "this count is out of range"))?;
        Ok(count as usize)
    }

    pub fn float(&mut self) -> Result<f64> {
        Ok(match self.literal()? {
            Literal::Integer(value) => value as f64,
            Literal::Hex(bits) => f64::from_bits(bits as u64),
            Literal::Float(value) => value,
        })
    }

    /// One or more items, with commas between them.
    pub fn separated<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Any number of items between two brackets, such as `"[]"`.
    pub fn list<T>(&mut self, brackets: &str, item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let (open, close) = brackets.split_at(1);
        self.expect(open)?;
        let items = if self.sees(close) { Vec::new() } else { self.separated(item)? };
        if self.eat(close) { Ok(items) } else { Err(self.expected(&format!("`,` or `{close}`"))) }
    }

    /// Skips from an opening bracket to the one that matches it.
    pub(super) fn skip_brackets(&mut self) -> Result<()> {
        let start = self.offset();
        let mut closers = Vec::new();
        if !b"<([{".contains(&self.byte(0)) {
            return Err(self.expected("an opening bracket"));
        }
        while !self.is_at_end() {
            match self.byte(0) {
                b'"' => self.at = self.raw_string().map(|_| self.at - 1)?,
                b'-' if self.byte(1) == b'>' => self.at += 1,
                // Inside parentheses, `<=` and `>=` compare.
                b'<' | b'>' if self.byte(1) == b'=' && closers.last() == Some(&b')') => {}
                b'<' => closers.push(b'>'),
                b'(' => closers.push(b')'),
                b'[' => closers.push(b']'),
                b'{' => closers.push(b'}'),
                byte @ (b'>' | b')' | b']' | b'}') if closers.pop() != Some(byte) => {
                    return Err(self.error("this bracket does not match the one that is open"));
                }
                _ => {}
            }
            self.at = self.text.ceil_char_boundary(self.at + 1);
            if closers.is_empty() {
                return Ok(());
            }
        }
        Err(self.error_at(start, "this bracket is never closed"))
    }

    /// Text that we keep without understanding it: on one line, without comments, and with aliases written out.
    pub(super) fn verbatim(&mut self, range: Range<usize>) -> Result<String> {
        self.elsewhere(range.start, |parser| {
            let mut text = String::new();
            while parser.at < range.end {
                let start = parser.at;
                if parser.offset() > start {
                    text.push(' ');
                    continue;
                }
                match parser.byte(0) {
                    b'"' => drop(parser.raw_string()?),
                    b'#' | b'!' if is_word_byte(parser.byte(1)) => drop(parser.prefixed_name()?),
                    _ => parser.at = parser.text.ceil_char_boundary(start + 1),
                }
                let token = &parser.text[start..parser.at];
                match parser.aliases.get(token).filter(|_| parser.byte(0) != b'<').cloned() {
                    Some(definition) => {
                        parser.spend(definition.len())?;
                        text += &parser.nested(|parser| parser.verbatim(definition))?;
                    }
                    None => text += token,
                }
            }
            Ok(text)
        })
    }

    /// The text from an opening bracket to the one that matches it.
    pub fn bracketed_text(&mut self) -> Result<String> {
        let start = self.offset();
        self.skip_brackets()?;
        self.verbatim(start..self.at)
    }

    /// Skips the `<...>` of a name that has been read, and gives all the text from `start`.
    pub(super) fn rest_verbatim(&mut self, start: usize) -> Result<String> {
        if self.byte(0) == b'<' {
            self.skip_brackets()?;
        }
        self.verbatim(start..self.at)
    }
}
