//! The tokens of the protobuf text format.

use litesmith_ir::{Diagnostic, Result, error};

pub struct Lexer<'a> {
    text: &'a [u8],
    position: usize,
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        Self { text: text.strip_prefix(b"\xef\xbb\xbf").unwrap_or(text), position: 0 }
    }

    pub fn error(&self, message: impl std::fmt::Display) -> Diagnostic {
        let before = &self.text[..self.position];
        let line = before.iter().filter(|&&byte| byte == b'\n').count() + 1;
        let column = before.iter().rev().take_while(|&&byte| byte != b'\n').count() + 1;
        error!("line {line}, column {column}: {message}")
    }

    pub fn expected(&mut self, what: &str) -> Diagnostic {
        match self.peek() {
            Some(byte) => self.error(format!("expected {what}, found `{}`", byte.escape_ascii())),
            None => self.error(format!("expected {what}, but the file ends; it may be cut off")),
        }
    }

    /// The next byte that is neither space nor comment.
    pub fn peek(&mut self) -> Option<u8> {
        loop {
            self.take_while(usize::MAX, |byte| byte.is_ascii_whitespace());
            match self.text.get(self.position) {
                Some(b'#') => self.take_while(usize::MAX, |byte| byte != b'\n'),
                next => return next.copied(),
            };
        }
    }

    pub fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == Some(byte);
        self.position += usize::from(found);
        found
    }

    /// A name or a number.
    pub fn word(&mut self, what: &str) -> Result<&'a str> {
        self.peek();
        let word = self.take_while(usize::MAX, |byte| byte.is_ascii_alphanumeric() || b"_.+-".contains(&byte));
        str::from_utf8(word).ok().filter(|word| !word.is_empty()).ok_or_else(|| self.expected(what))
    }

    /// The name of an extension or the type of an `Any`, after its opening bracket.
    pub fn bracketed_name(&mut self) -> Result<&'a [u8]> {
        let name = self.take_while(usize::MAX, |byte| byte != b']' && byte != b'\n');
        if self.eat(b']') { Ok(name.trim_ascii()) } else { Err(self.expected("`]`")) }
    }

    pub fn at_string(&mut self) -> bool {
        matches!(self.peek(), Some(b'"' | b'\''))
    }

    /// Appends a string's bytes. Adjacent literals are one string.
    pub fn string(&mut self, out: &mut Vec<u8>) -> Result<()> {
        if !self.at_string() {
            return Err(self.expected("a string"));
        }
        while let Some(quote @ (b'"' | b'\'')) = self.peek() {
            self.position += 1;
            loop {
                out.extend_from_slice(self.take_while(usize::MAX, |byte| ![quote, b'\\', b'\n'].contains(&byte)));
                match self.take_while(1, |byte| byte != b'\n') {
                    [b'\\'] => self.escape(out)?,
                    [] => return Err(self.error("the string is not closed")),
                    _ => break,
                }
            }
        }
        Ok(())
    }

    fn escape(&mut self, out: &mut Vec<u8>) -> Result<()> {
        let byte = match self.digits(3, 8) {
            Some(octal) => u8::try_from(octal).ok(),
            None => match self.take_while(1, |_| true) {
                [b'x' | b'X'] => self.digits(2, 16).map(|hex| hex as u8),
                [b'u'] => return self.code_point(4, out),
                [b'U'] => return self.code_point(8, out),
                [b'a'] => Some(7),
                [b'b'] => Some(8),
                [b't'] => Some(9),
                [b'n'] => Some(10),
                [b'v'] => Some(11),
                [b'f'] => Some(12),
                [b'r'] => Some(13),
                [literal @ (b'\\' | b'\'' | b'"' | b'?')] => Some(*literal),
                _ => None,
            },
        };
        out.push(byte.ok_or_else(|| self.error("invalid escape in a string"))?);
        Ok(())
    }

    fn code_point(&mut self, digits: usize, out: &mut Vec<u8>) -> Result<()> {
        let character = self.digits(digits, 16).and_then(char::from_u32);
        let character = character.ok_or_else(|| self.error("invalid Unicode escape in a string"))?;
        out.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
        Ok(())
    }

    fn digits(&mut self, limit: usize, radix: u32) -> Option<u32> {
        let digits = self.take_while(limit, |byte| char::from(byte).is_digit(radix));
        digits.iter().filter_map(|&byte| char::from(byte).to_digit(radix)).reduce(|sum, digit| sum * radix + digit)
    }

    fn take_while(&mut self, limit: usize, keep: impl Fn(u8) -> bool) -> &'a [u8] {
        let rest = &self.text[self.position..];
        let length = rest.iter().take(limit).take_while(|&&byte| keep(byte)).count();
        self.position += length;
        &rest[..length]
    }
}
