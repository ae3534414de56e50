//! Checked access to flatbuffer tables: every offset is compared with the file's size before it is followed.

use std::cell::Cell;
use std::ops::Range;

use litesmith_ir::{Diagnostic, error};

/// What is wrong with a file, as the end of a sentence.
#[derive(Debug)]
pub struct Damage(pub String);

impl From<Damage> for Diagnostic {
    fn from(Damage(cause): Damage) -> Diagnostic {
        error!("the model's file can't be read: {cause}").help("if the file is damaged, copy or convert it again")
    }
}

pub type Checked<T> = Result<T, Damage>;

/// A little-endian number.
pub trait Scalar: Copy {
    const SIZE: usize = size_of::<Self>();

    /// `bytes` holds exactly `SIZE` bytes.
    fn read(bytes: &[u8]) -> Self;
}

macro_rules! scalars {
    ($($number:ty),*) => {
        $(impl Scalar for $number {
            fn read(bytes: &[u8]) -> Self {
                bytes.first_chunk().map_or(0 as Self, |bytes| Self::from_le_bytes(*bytes))
            }
        })*
    };
}

scalars!(u8, u16, u32, u64, i32, i64, f32);

pub struct Flatbuffer<'a> {
    bytes: &'a [u8],
    /// How many more bytes may be copied out. Tables can share their parts, so without a limit a small file could
    /// describe an enormous model.
    allowance: Cell<usize>,
}

impl<'a> Flatbuffer<'a> {
    /// What the decoded form of one table is taken to weigh.
    const TABLE_WEIGHT: usize = 64;

    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, allowance: Cell::new(bytes.len().saturating_mul(16).saturating_add(1 << 20)) }
    }

    pub fn root(&'a self) -> Checked<Table<'a>> {
        self.table(self.follow(0)?)
    }

    /// The range of `length` bytes at `start`, if the file holds it.
    pub fn range(&self, start: usize, length: usize) -> Checked<Range<usize>> {
        match start.checked_add(length) {
            Some(end) if end <= self.bytes.len() => Ok(start..end),
            _ => Err(Damage(format!(
                "it refers to {length} bytes at offset {start}, and is only {} bytes long; it may have been cut off",
                self.bytes.len()
            ))),
        }
    }

    /// The bytes of `range`, which the caller means to copy.
    pub fn take(&self, range: Range<usize>) -> Checked<&'a [u8]> {
        self.spend(range.len())?;
        Ok(&self.bytes[self.range(range.start, range.len())?])
    }

    /// Accounts for a copy of this many bytes.
    pub fn spend(&self, bytes: usize) -> Checked<()> {
        let left = self.allowance.get().checked_sub(bytes);
        self.allowance
            .set(left.ok_or_else(|| Damage("it describes far more than a file of its size can hold".into()))?);
        Ok(())
    }

    fn scalar<T: Scalar>(&self, at: usize) -> Checked<T> {
        Ok(T::read(&self.bytes[self.range(at, T::SIZE)?]))
    }

    fn follow(&self, at: usize) -> Checked<usize> {
        Ok(self.range(at, self.scalar::<u32>(at)? as usize)?.end)
    }

    fn table(&'a self, at: usize) -> Checked<Table<'a>> {
        self.spend(Self::TABLE_WEIGHT)?;
        let broken = || Damage(format!("the table at offset {at} has no valid list of fields"));
        let back = self.scalar::<i32>(at)?;
        let start = usize::try_from(at as i64 - i64::from(back)).map_err(|_| broken())?;
        let vtable = &self.bytes[self.range(start, self.scalar::<u16>(start)?.into())?];
        Ok(Table { file: self, at, slots: vtable.get(4..).ok_or_else(broken)? })
    }
}

#[derive(Clone, Copy)]
pub struct Table<'a> {
    file: &'a Flatbuffer<'a>,
    at: usize,
    slots: &'a [u8],
}

impl<'a> Table<'a> {
    /// Where the field lies in the file, if it is present.
    pub fn position(self, slot: u16) -> Option<usize> {
        let offset = u16::read(self.slots.get(2 * usize::from(slot)..)?);
        (offset != 0).then(|| self.at + usize::from(offset))
    }

    /// Whether any field from `slot` on is present.
    pub fn has_fields_from(self, slot: usize) -> bool {
        self.slots.iter().skip(2 * slot).any(|&byte| byte != 0)
    }

    pub fn scalar<T: Scalar>(self, slot: u16, default: T) -> Checked<T> {
        self.position(slot).map_or(Ok(default), |at| self.file.scalar(at))
    }

    pub fn flag(self, slot: u16) -> Checked<bool> {
        Ok(self.scalar(slot, 0u8)? != 0)
    }

    pub fn table(self, slot: u16) -> Checked<Option<Table<'a>>> {
        self.position(slot).map(|at| self.file.table(self.file.follow(at)?)).transpose()
    }

    /// Where the elements of a vector lie, each of `size` bytes.
    pub fn extent(self, slot: u16, size: usize) -> Checked<Option<Range<usize>>> {
        let Some(at) = self.position(slot) else { return Ok(None) };
        let start = self.file.follow(at)?;
        let count = self.file.scalar::<u32>(start)? as usize;
        self.file.range(start + 4, count.saturating_mul(size)).map(Some)
    }

    pub fn optional_vector<T: Scalar>(self, slot: u16) -> Checked<Option<Vec<T>>> {
        let Some(range) = self.extent(slot, T::SIZE)? else { return Ok(None) };
        Ok(Some(self.file.take(range)?.chunks_exact(T::SIZE).map(T::read).collect()))
    }

    /// An absent vector reads as an empty one.
    pub fn vector<T: Scalar>(self, slot: u16) -> Checked<Vec<T>> {
        Ok(self.optional_vector(slot)?.unwrap_or_default())
    }

    pub fn text(self, slot: u16) -> Checked<String> {
        let range = self.extent(slot, 1)?.unwrap_or_default();
        Ok(String::from_utf8_lossy(self.file.take(range)?).into_owned())
    }

    pub fn texts(self, slot: u16) -> Checked<Vec<String>> {
        let text = |at| {
            let start = self.file.follow(at)?;
            let range = self.file.range(start + 4, self.file.scalar::<u32>(start)? as usize)?;
            Ok(String::from_utf8_lossy(self.file.take(range)?).into_owned())
        };
        self.extent(slot, 4)?.unwrap_or_default().step_by(4).map(text).collect()
    }

    /// Decodes each table of a vector.
    pub fn tables<T>(self, slot: u16, mut decode: impl FnMut(Table<'a>) -> Checked<T>) -> Checked<Vec<T>> {
        let range = self.extent(slot, 4)?.unwrap_or_default();
        range.step_by(4).map(|at| decode(self.file.table(self.file.follow(at)?)?)).collect()
    }
}
