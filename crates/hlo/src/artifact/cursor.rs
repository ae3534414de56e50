//! The primitives of MLIR's bytecode.

use std::ops::Range;

use litesmith_ir::{Diagnostic, Result, error};

pub fn damaged(what: impl std::fmt::Display) -> Diagnostic {
    error!("the StableHLO artifact is damaged: {what}").help("copy or export the model again")
}

/// The entry of a table that the file refers to. `what` names the table's entries.
pub fn entry<'t, T>(table: &'t [T], index: usize, what: &str) -> Result<&'t T> {
    table.get(index).ok_or_else(|| damaged(format!("it refers to {what} {index}, and has {}", table.len())))
}

/// Reads a part of the file, and never past that part's end.
#[derive(Clone, Copy, Default)]
pub struct Cursor<'a> {
    /// The file up to the end of the part, so that positions count from the file's start.
    bytes: &'a [u8],
    position: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Cursor { bytes, position: 0 }
    }

    pub fn range(&self) -> Range<usize> {
        self.position..self.bytes.len()
    }

    pub fn rest(&self) -> &'a [u8] {
        &self.bytes[self.range()]
    }

    pub fn is_empty(&self) -> bool {
        self.rest().is_empty()
    }

    /// Splits off the next `length` bytes.
    pub fn part(&mut self, length: usize) -> Result<Cursor<'a>> {
        let (start, left) = (self.position, self.rest().len());
        if length > left {
            return Err(damaged(format!("{length} bytes should follow offset {start}, and only {left} do")));
        }
        self.position += length;
        Ok(Cursor { bytes: &self.bytes[..self.position], position: start })
    }

    /// Bytes after their length.
    pub fn blob(&mut self) -> Result<Cursor<'a>> {
        let length = self.index()?;
        self.part(length)
    }

    pub fn byte(&mut self) -> Result<u8> {
        Ok(self.part(1)?.rest()[0])
    }

    /// Text up to a zero byte.
    pub fn terminated_text(&mut self) -> Result<String> {
        let length = self.rest().iter().take_while(|&&byte| byte != 0).count();
        Ok(String::from_utf8_lossy(&self.part(length + 1)?.rest()[..length]).into_owned())
    }

    /// The zeros at the low end of the first byte count the bytes that follow it.
    pub fn unsigned(&mut self) -> Result<u64> {
        let first = self.byte()?;
        let following = first.trailing_zeros() as usize;
        let high = self.part(following)?.rest().iter().rev().fold(0, |high, &byte| high << 8 | u64::from(byte));
        Ok(if first == 0 { high } else { (high << 8 | u64::from(first)) >> (following + 1) })
    }

    pub fn signed(&mut self) -> Result<i64> {
        let zigzag = self.unsigned()?;
        Ok((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
    }

    pub fn index(&mut self) -> Result<usize> {
        Ok(self.unsigned()?.try_into().unwrap_or(usize::MAX))
    }

    /// A number whose lowest bit is a flag.
    pub fn flagged(&mut self) -> Result<(usize, bool)> {
        let both = self.index()?;
        Ok((both >> 1, both & 1 == 1))
    }

    /// The number of things that follow, each of which takes a byte at least.
    pub fn count(&mut self) -> Result<usize> {
        let count = self.index()?;
        self.clone().part(count).map(|_| count)
    }

    /// Things after their number.
    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        (0..self.count()?).map(|_| item(self)).collect()
    }

    /// The bits of a number of this width, which is at most 64.
    pub fn bits(&mut self, width: usize) -> Result<u64> {
        if width <= 8 { self.byte().map(u64::from) } else { self.signed().map(|bits| bits as u64) }
    }

    /// A section's id, and its contents.
    pub fn section(&mut self) -> Result<(u8, Cursor<'a>)> {
        const IS_ALIGNED: u8 = 0x80;
        let (id, length) = (self.byte()?, self.index()?);
        if id & IS_ALIGNED != 0 {
            let alignment = self.index()?;
            let start = self.position.checked_next_multiple_of(alignment);
            self.part(start.ok_or_else(|| damaged("a section has no valid alignment"))? - self.position)?;
        }
        Ok((id & !IS_ALIGNED, self.part(length)?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_of_each_length_are_read() {
        assert_eq!(Cursor::new(&[0xff]).unsigned(), Ok(127));
        assert_eq!(Cursor::new(&[0x02, 0x02]).unsigned(), Ok(128));
        assert_eq!(Cursor::new(&[0x80, 255, 255, 255, 255, 255, 255, 255]).unsigned(), Ok((1 << 56) - 1));
        assert_eq!(Cursor::new(&[0, 255, 255, 255, 255, 255, 255, 255, 255]).signed(), Ok(i64::MIN));
        assert_eq!(Cursor::new(&[0x0b]).signed(), Ok(-3));
    }

    #[test]
    fn nothing_is_read_past_the_end_of_a_part() {
        let mut part = Cursor::new(&[0x02, 0x02]).part(1).unwrap();
        assert!(part.unsigned().is_err());
        assert!(Cursor::new(&[0x07, 1, 1]).count().is_err());
        assert!(Cursor::new(b"no end").terminated_text().is_err());
    }
}
