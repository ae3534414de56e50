//! The sorted table (LevelDB's format) that indexes a checkpoint.

use std::collections::BTreeMap;

use bytes::Bytes;
use litesmith_ir::{Diagnostic, Result, error};
use prost::encoding::{decode_varint, encode_varint};

const MAGIC: [u8; 8] = 0xdb47_7524_8b80_fb57_u64.to_le_bytes();
const MASK_OFFSET: u32 = 0xa282_ead8;
const FOOTER_BYTES: usize = 48;
/// A compression tag and a checksum follow each block.
const TRAILER_BYTES: usize = 5;
/// Snappy's densest element is a 3-byte copy of 64 bytes.
const MAX_SNAPPY_RATIO: usize = 22;

pub fn is_table(file: &[u8]) -> bool {
    file.len() >= FOOTER_BYTES && file.ends_with(&MAGIC)
}

/// The rotation that LevelDB applies to a checksum before storing it.
pub fn mask(checksum: u32) -> u32 {
    checksum.rotate_right(15).wrapping_add(MASK_OFFSET)
}

pub fn unmask(masked: u32) -> u32 {
    masked.wrapping_sub(MASK_OFFSET).rotate_left(15)
}

/// A table of these keys and values, which are sorted by key. They go into one block.
pub fn encode(entries: &[(&[u8], Vec<u8>)]) -> Vec<u8> {
    let mut file = Vec::new();
    let data = write_block(entries, &mut file);
    let last_key = entries.last().map_or(&[][..], |entry| entry.0);
    let mut footer = [write_block(&[], &mut file), write_block(&[(last_key, data)], &mut file)].concat();
    footer.resize(FOOTER_BYTES - MAGIC.len(), 0);
    [file, footer, MAGIC.to_vec()].concat()
}

/// Appends a block without compression, in which every key is whole, and returns its handle.
fn write_block(entries: &[(&[u8], Vec<u8>)], file: &mut Vec<u8>) -> Vec<u8> {
    let (mut block, mut restarts, mut handle) = (Vec::new(), Vec::new(), Vec::new());
    for (key, value) in entries {
        restarts.push(block.len() as u32);
        [0, key.len(), value.len()].into_iter().for_each(|size| encode_varint(size as u64, &mut block));
        block.extend([key, &value[..]].concat());
    }
    restarts.resize(restarts.len().max(1), 0);
    block.extend(restarts.iter().chain([&(restarts.len() as u32)]).flat_map(|number| number.to_le_bytes()));
    [file.len(), block.len()].into_iter().for_each(|number| encode_varint(number as u64, &mut handle));
    block.push(0);
    file.extend(&block);
    file.extend(mask(crc32c::crc32c(&block)).to_le_bytes());
    handle
}

/// Reads every key and value, checking each block's checksum.
pub fn read(file: &Bytes) -> Result<BTreeMap<Vec<u8>, Bytes>> {
    if !is_table(file) {
        return Err(error!("it does not end as a checkpoint index does; it may be cut off"));
    }
    let mut footer = &file[file.len() - FOOTER_BYTES..];
    read_block(file, &mut footer)?;
    let index = read_block(file, &mut footer)?;
    let mut entries = Vec::new();
    for (_, handle) in block_entries(&index).ok_or_else(malformed)? {
        entries.extend(block_entries(&read_block(file, &mut &handle[..])?).ok_or_else(malformed)?);
    }
    Ok(entries.into_iter().collect())
}

fn malformed() -> Diagnostic {
    error!("a block is malformed")
}

pub fn take_size(bytes: &mut &[u8]) -> Option<usize> {
    decode_varint(bytes).ok()?.try_into().ok()
}

/// Takes an offset and a size from `handle`, and returns the contents of the block there.
fn read_block(file: &Bytes, handle: &mut &[u8]) -> Result<Bytes> {
    let (offset, size) = take_size(handle).zip(take_size(handle)).ok_or_else(malformed)?;
    let stored = file.get(offset..).and_then(|rest| rest.get(..size.checked_add(TRAILER_BYTES)?));
    let (checked, checksum) = stored.and_then(<[u8]>::split_last_chunk).ok_or_else(malformed)?;
    // A fuzzer would never get past the checksum.
    if crc32c::crc32c(checked) != unmask(u32::from_le_bytes(*checksum)) && !cfg!(fuzzing) {
        return Err(error!("a block fails its checksum"));
    }
    let contents = file.slice(offset..offset + size);
    match checked[size] {
        0 => Ok(contents),
        1 if snap::raw::decompress_len(&contents).is_ok_and(|length| length / MAX_SNAPPY_RATIO <= size) => {
            snap::raw::Decoder::new().decompress_vec(&contents).map(Bytes::from).map_err(|_| malformed())
        }
        _ => Err(malformed()),
    }
}

/// Each key shares a prefix with the one before. The offsets of whole keys, which end the block, are not needed.
fn block_entries(block: &Bytes) -> Option<Vec<(Vec<u8>, Bytes)>> {
    let (body, restarts) = block.split_last_chunk()?;
    let restart_bytes = (u32::from_le_bytes(*restarts) as usize).checked_mul(4)?;
    let mut rest = &body[..body.len().checked_sub(restart_bytes)?];
    let mut entries: Vec<(Vec<u8>, Bytes)> = Vec::new();
    while !rest.is_empty() {
        let (shared, own, value) = (take_size(&mut rest)?, take_size(&mut rest)?, take_size(&mut rest)?);
        let previous = entries.last().map_or(&[][..], |(key, _)| key);
        let key = [previous.get(..shared)?, rest.split_off(..own)?].concat();
        entries.push((key, block.slice_ref(rest.split_off(..value)?)));
    }
    Some(entries)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Appends a compressed block of `(shared, rest of the key, value)` entries, and returns its handle.
    fn append_block(file: &mut Vec<u8>, entries: &[(u8, &[u8], &[u8])]) -> Vec<u8> {
        let entry = |&(shared, key, value): &(u8, &[u8], &[u8])| {
            [&[shared, key.len() as u8, value.len() as u8], key, value].concat()
        };
        let block: Vec<u8> = entries.iter().flat_map(entry).chain([0, 0, 0, 0, 1, 0, 0, 0]).collect();
        let mut stored = snap::raw::Encoder::new().compress_vec(&block).unwrap();
        let mut handle = Vec::new();
        [file.len(), stored.len()].into_iter().for_each(|number| encode_varint(number as u64, &mut handle));
        stored.push(1);
        file.extend(&stored);
        file.extend(mask(crc32c::crc32c(&stored)).to_le_bytes());
        handle
    }

    #[test]
    fn compressed_blocks_and_shared_prefixes_are_read() {
        let mut file = Vec::new();
        let first = append_block(&mut file, &[(0, b"dense/bias", b"1"), (6, b"kernel", b"2")]);
        let second = append_block(&mut file, &[(0, b"step", b"3")]);
        let mut footer =
            [append_block(&mut file, &[]), append_block(&mut file, &[(0, b"e", &first), (0, b"t", &second)])].concat();
        footer.resize(FOOTER_BYTES - MAGIC.len(), 0);
        let entries = read(&[file, footer, MAGIC.to_vec()].concat().into()).unwrap();
        assert!(entries.keys().eq([&b"dense/bias"[..], b"dense/kernel", b"step"]));
        assert!(entries.values().eq(["1", "2", "3"]));
    }
}
