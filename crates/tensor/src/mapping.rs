use std::fs::File;
use std::io;

use bytes::Bytes;

/// Maps a whole file for reading.
pub fn map(file: &File) -> io::Result<Bytes> {
    // SAFETY: the mapping is read-only, and litesmith replaces its outputs by renaming, so it never changes a mapped
    // file. As with every tool that maps its input, another process must not rewrite the file meanwhile.
    let mapping = unsafe { memmap2::Mmap::map(file)? };
    Ok(Bytes::from_owner(mapping))
}
