//! The members of a `.keras`, zipped or not. Those of a zip are checked against their sizes and checksums.

use std::fs::File;
use std::io::{self, Cursor, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Component, Path, PathBuf};

use bytes::Bytes;
use crc32fast::Hasher;
use litesmith_formats::{copy_from_mapped, map_file};
use litesmith_ir::{Result, ensure, error};
use rayon::prelude::*;
use zip::{CompressionMethod, ZipArchive};

/// What one core checks at a time.
const PIECE: usize = 8 << 20;
/// What it holds of that, which fits its cache.
const BUFFER: usize = 128 << 10;

pub enum Archive {
    Folder(PathBuf),
    Zip { index: ZipArchive<Cursor<Bytes>>, bytes: Bytes, path: Option<PathBuf> },
}

/// The name of a zip's first member, which a file still has when its end is lost.
pub fn first_name(bytes: &[u8]) -> Option<&[u8]> {
    let header = bytes.strip_prefix(b"PK\x03\x04")?;
    let length = u16::from_le_bytes(*header.get(22..)?.first_chunk()?);
    header.get(26..26 + usize::from(length))
}

impl Archive {
    /// `path` is the file that `bytes` map.
    pub fn zip(bytes: &Bytes, path: Option<&Path>) -> Result<Archive> {
        let index = ZipArchive::new(Cursor::new(bytes.clone())).map_err(|cause| error!("{cause}"))?;
        Ok(Archive::Zip { index, bytes: bytes.clone(), path: path.filter(|path| path.is_file()).map(Path::to_owned) })
    }

    pub fn has(&self, name: &str) -> bool {
        match self {
            Archive::Folder(folder) => folder.join(name).is_file(),
            Archive::Zip { index, .. } => index.index_for_name(name).is_some(),
        }
    }

    /// A member's contents. They stay mapped unless they are compressed.
    pub fn read(&self, name: &str) -> Result<Bytes> {
        let stays_inside = Path::new(name).components().all(|part| matches!(part, Component::Normal(_)));
        ensure!(stays_inside, "it names the file `{name}`, which is outside the model");
        ensure!(self.has(name), "it lacks `{name}`");
        match self {
            Archive::Folder(folder) => map_file(&folder.join(name)),
            Archive::Zip { index, bytes, path } => member(&mut index.clone(), name, bytes, path.as_deref())
                .map_err(|cause| error!("`{name}` cannot be read: {cause}")),
        }
    }
}

fn member(index: &mut ZipArchive<Cursor<Bytes>>, name: &str, whole: &Bytes, path: Option<&Path>) -> io::Result<Bytes> {
    let wrong_size = || io::Error::other("it does not have the size that it states");
    let member = index.by_name(name)?;
    let size = member.size();
    if member.compression() != CompressionMethod::Stored {
        let mut unpacked = tempfile::tempfile()?;
        // One byte more reaches the end, where the checksum is compared, and yet bounds what understates its size.
        return match copy_from_mapped(member.take(size.saturating_add(1)), &mut unpacked)? {
            copied if copied != size => Err(wrong_size()),
            0 => Ok(Bytes::new()),
            _ => litesmith_tensor::map(&unpacked),
        };
    }
    let (start, end) = (member.data_start(), member.data_start().saturating_add(size));
    if end > whole.len() as u64 || size != member.compressed_size() {
        return Err(wrong_size());
    }
    let range = start as usize..end as usize;
    let checksum = match path {
        Some(path) => checksum_in_file(path, range.clone())?,
        None => crc32fast::hash(&whole[range.clone()]),
    };
    if checksum == member.crc32() {
        Ok(whole.slice(range))
    } else {
        Err(io::Error::other("its checksum does not match"))
    }
}

/// Reads the file instead of its mapping, whose pages would all stay resident.
fn checksum_in_file(path: &Path, range: Range<usize>) -> io::Result<u32> {
    let piece = |start: usize| {
        let (mut file, mut buffer, mut hasher) = (File::open(path)?, vec![0; BUFFER], Hasher::new());
        file.seek(SeekFrom::Start(start as u64))?;
        let end = range.end.min(start + PIECE);
        for at in (start..end).step_by(BUFFER) {
            let part = &mut buffer[..BUFFER.min(end - at)];
            file.read_exact(part)?;
            hasher.update(part);
        }
        Ok(hasher)
    };
    let pieces = range.clone().into_par_iter().step_by(PIECE).map(piece).collect::<io::Result<Vec<Hasher>>>()?;
    let mut whole = Hasher::new();
    pieces.iter().for_each(|piece| whole.combine(piece));
    Ok(whole.finalize())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_checksums_of_pieces_add_up() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let mut bytes = vec![7; PIECE + BUFFER + 100];
        bytes[PIECE + 50] = 9;
        std::fs::write(&file, &bytes).unwrap();
        for range in [0..0, 3..10, 5..bytes.len() - 1] {
            assert_eq!(checksum_in_file(file.path(), range.clone()).unwrap(), crc32fast::hash(&bytes[range]));
        }
    }

    #[test]
    fn a_folder_gives_nothing_from_outside() {
        let archive = Archive::Folder(std::env::temp_dir());
        for name in ["../shard.h5", "/shard.h5"] {
            assert!(archive.read(name).unwrap_err().message().contains("outside the model"));
        }
    }
}
