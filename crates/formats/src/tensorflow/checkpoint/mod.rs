//! Checkpoints: `PREFIX.index` maps names to ranges of the shards `PREFIX.data-00000-of-00001` and so on.

mod slices;
mod table;
mod write;

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::path::{Path, PathBuf};

use bytes::Bytes;
use litesmith_ir::{Diagnostic, Result, error};
use litesmith_tensor::{Constant, DType, Tensor};
use prost::Message;

use super::proto::{BundleEntryProto, BundleHeaderProto};
use super::tensor::fixed_type;
use crate::map_file;
pub use table::is_table as is_checkpoint_index;
pub use write::write_checkpoint;

pub struct Checkpoint {
    index_path: PathBuf,
    entries: BTreeMap<Vec<u8>, BundleEntryProto>,
    shards: BTreeMap<i32, Shard>,
}

struct Shard {
    path: PathBuf,
    bytes: Bytes,
}

fn with_suffix(prefix: &Path, suffix: &str) -> PathBuf {
    let mut path = prefix.as_os_str().to_owned();
    path.push(suffix);
    path.into()
}

impl Checkpoint {
    pub fn index_path(prefix: &Path) -> PathBuf {
        with_suffix(prefix, ".index")
    }

    /// Reads the index, and checks that every shard is there and long enough. No tensor is read yet.
    pub fn open(prefix: &Path) -> Result<Checkpoint> {
        let index_path = Checkpoint::index_path(prefix);
        let index = map_file(&index_path)?;
        let mut checkpoint = Checkpoint { index_path, entries: BTreeMap::new(), shards: BTreeMap::new() };
        let mut stored = table::read(&index).map_err(|error| checkpoint.damaged(error.message()))?;
        let header = stored.remove(&[][..]).and_then(|bytes| BundleHeaderProto::decode(bytes).ok());
        let header = header.ok_or_else(|| checkpoint.damaged("it has no header"))?;
        if header.endianness != 0 {
            return Err(error!("`{}` was written on a big-endian machine", checkpoint.index_path.display()));
        }
        for (key, bytes) in stored {
            let entry = BundleEntryProto::decode(bytes).map_err(|error| checkpoint.damaged(error))?;
            if let (1.., Entry::Vacant(slot)) = (entry.size, checkpoint.shards.entry(entry.shard_id)) {
                let path = with_suffix(prefix, &format!(".data-{:05}-of-{:05}", entry.shard_id, header.num_shards));
                slot.insert(Shard { bytes: map_file(&path)?, path });
            }
            checkpoint.stored_bytes(&entry)?;
            checkpoint.entries.insert(key, entry);
        }
        Ok(checkpoint)
    }

    fn damaged(&self, reason: impl std::fmt::Display) -> Diagnostic {
        error!("`{}` is damaged: {reason}", self.index_path.display()).help("copy or export the model again")
    }

    #[cfg(fuzzing)]
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.entries.keys().filter_map(|key| std::str::from_utf8(key).ok())
    }

    pub fn contains(&self, name: &str) -> bool {
        self.entries.contains_key(name.as_bytes())
    }

    /// A tensor by name. The checksum of numbers is checked when they are read, and that of strings at once.
    pub fn tensor(&self, name: &str) -> Result<Constant> {
        let entry = self.entries.get(name.as_bytes());
        let entry = entry.ok_or_else(|| error!("`{}` has no tensor `{name}`", self.index_path.display()))?;
        if entry.slices.is_empty() {
            return self.whole(name, entry);
        }
        let gap = || self.damaged(format!("the pieces of `{name}` do not make up the whole"));
        let pieces = entry.slices.iter().map(|slice| {
            let piece = self.whole(name, self.entries.get(&slices::key(name, slice)).ok_or_else(gap)?)?;
            Ok((slice.extent.iter().map(|extent| extent.start).collect(), piece))
        });
        let (_, shape) = fixed_type(entry.dtype, entry.shape.as_ref())?;
        slices::assemble(&shape, pieces.collect::<Result<_>>()?).ok_or_else(gap)
    }

    fn whole(&self, name: &str, entry: &BundleEntryProto) -> Result<Constant> {
        let (dtype, shape) = fixed_type(entry.dtype, entry.shape.as_ref())?;
        let (bytes, checksum) = (self.stored_bytes(entry)?, table::unmask(entry.crc32c));
        let path = self.shards.get(&entry.shard_id).map_or(&self.index_path, |shard| &shard.path);
        let described = format!("`{name}` in `{}`", path.display());
        if dtype == DType::String {
            let strings = checked_strings(&bytes, shape.iter().product(), checksum)
                .ok_or_else(|| error!("the checksum of {described} does not match, so the file is damaged"))?;
            return Ok(Tensor::from_strings(shape, strings).into());
        }
        Constant::stored(dtype, shape, bytes, Some((checksum, described)))
            .ok_or_else(|| self.damaged(format!("the size of `{name}` does not fit its shape")))
    }

    fn stored_bytes(&self, entry: &BundleEntryProto) -> Result<Bytes> {
        let range = usize::try_from(entry.offset).ok().zip(usize::try_from(entry.size).ok());
        let (offset, size) = range.ok_or_else(|| self.damaged("a tensor has a negative size or offset"))?;
        let Some(Shard { path, bytes }) = self.shards.get(&entry.shard_id).filter(|_| size > 0) else {
            return Ok(Bytes::new());
        };
        match offset.checked_add(size) {
            Some(end) if end <= bytes.len() => Ok(bytes.slice(offset..end)),
            _ => Err(error!(
                "`{}` is cut off: it has {} bytes, and its index points past them",
                path.display(),
                bytes.len()
            )),
        }
    }
}

/// Splits `count` varint lengths, then `gap` other bytes, then the strings. Returns what follows the lengths too.
pub(super) fn split_strings(mut bytes: &[u8], count: usize, gap: usize) -> Option<(&[u8], Vec<Vec<u8>>)> {
    let lengths: Vec<usize> = (0..count).map(|_| table::take_size(&mut bytes)).collect::<Option<_>>()?;
    let mut rest = bytes.get(gap..)?;
    let strings = lengths.iter().map(|&length| Some(rest.split_off(..length)?.to_vec())).collect::<Option<_>>()?;
    Some((bytes, strings))
}

/// The checksum covers the lengths as 32-bit numbers, then their own 4-byte checksum and the strings.
fn checked_strings(bytes: &[u8], count: usize, expected: u32) -> Option<Vec<Vec<u8>>> {
    let (tail, strings) = split_strings(bytes, count, 4)?;
    let lengths: Vec<u8> = strings.iter().flat_map(|string| (string.len() as u32).to_le_bytes()).collect();
    (crc32c::crc32c_append(crc32c::crc32c(&lengths), tail) == expected).then_some(strings)
}
