//! The zip archive of labels and vocabularies that LiteRT's metadata tools append to a model.
//!
//! A zip's offsets count from the start of the whole file, so one that moves must be rewritten.

use std::io::{self, Cursor, Seek, SeekFrom, Write};

use zip::result::ZipResult;
use zip::{ZipArchive, ZipWriter};

const END_SIGNATURE: &[u8] = b"PK\x05\x06";
/// The record that ends an archive has this size, and its last two bytes give that of the comment after it.
const END_SIZE: usize = 22;

/// The archive at the end of `file`, if one ends there and after `start`, as a zip file of its own.
pub(crate) fn appended_archive(file: &[u8], start: usize) -> ZipResult<Option<Vec<u8>>> {
    // Left to itself, the zip reader would search through all the weights.
    let tail = &file[file.len().saturating_sub(END_SIZE + usize::from(u16::MAX)).max(start)..];
    let mut records = tail.windows(END_SIZE).rev().enumerate();
    let found = records.any(|(comment, record)| {
        record.starts_with(END_SIGNATURE) && record.ends_with(&(comment as u16).to_le_bytes())
    });
    found.then(|| relocate_archive(file, 0)).transpose()
}

/// Rewrites the archive that ends `bytes` so that it can be put at `position` in a file. Nothing is recompressed.
pub(crate) fn relocate_archive(bytes: &[u8], position: u64) -> ZipResult<Vec<u8>> {
    let mut archive = ZipArchive::new(Cursor::new(bytes))?;
    let mut writer = ZipWriter::new(Displaced { position, bytes: Cursor::new(Vec::new()) });
    writer.set_raw_comment(archive.comment().into());
    let mut left = bytes.len() as u64;
    for index in 0..archive.len() {
        let entry = archive.by_index_raw(index)?;
        left = left.checked_sub(entry.compressed_size()).ok_or_else(|| io::Error::other("its entries overlap"))?;
        writer.raw_copy_file(entry)?;
    }
    Ok(writer.finish()?.bytes.into_inner())
}

/// Bytes in memory that claim to start at `position`.
struct Displaced {
    position: u64,
    bytes: Cursor<Vec<u8>>,
}

impl Write for Displaced {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.bytes.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Seek for Displaced {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let to = match to {
            SeekFrom::Start(at) => SeekFrom::Start(at.checked_sub(self.position).ok_or(io::ErrorKind::InvalidInput)?),
            relative => relative,
        };
        Ok(self.position + self.bytes.seek(to)?)
    }
}
