//! Mapped files, of which only a bounded part is resident at any time.

use std::fs::File;
use std::io;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use bytes::Bytes;
use memmap2::Mmap;

static MAPPINGS: Mutex<Vec<Weak<Mmap>>> = Mutex::new(Vec::new());
/// The bytes that have been read, of all mappings together.
static READ: AtomicUsize = AtomicUsize::new(0);

/// The pages are released each time that this much has been read.
const MOST_RESIDENT: usize = 32 << 20;
/// The system maps the neighbours of a page along with it.
const LEAST_READ: usize = 64 << 10;
const PIECE: usize = 1 << 20;

struct Shared(Arc<Mmap>);

impl AsRef<[u8]> for Shared {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

/// Maps a whole file for reading.
pub fn map(file: &File) -> io::Result<Bytes> {
    // SAFETY: the mapping is read-only, and litesmith replaces its outputs by renaming, so it never changes a mapped
    // file. As with every tool that maps its input, another process must not rewrite the file meanwhile.
    let mapping = Arc::new(unsafe { Mmap::map(file)? });
    let mut mappings = MAPPINGS.lock().unwrap_or_else(PoisonError::into_inner);
    mappings.retain(|mapping| mapping.strong_count() > 0);
    mappings.push(Arc::downgrade(&mapping));
    Ok(Bytes::from_owner(Shared(mapping)))
}

/// Whoever reads much of a mapped file, or at many places, says so here. The bytes stay readable.
pub fn note_read(length: usize) {
    let length = length.clamp(LEAST_READ, MOST_RESIDENT);
    if READ.fetch_add(length, Ordering::Relaxed) % MOST_RESIDENT + length >= MOST_RESIDENT {
        release_all();
    }
}

/// The bytes in pieces, each noted as read, for a pass over a whole file.
pub fn pieces(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.chunks(PIECE).enumerate().map(|(index, piece)| {
        // A search that ends in the first piece has read next to nothing.
        if index > 0 {
            note_read(PIECE);
        }
        piece
    })
}

fn release_all() {
    #[cfg(unix)]
    for mapping in MAPPINGS.lock().unwrap_or_else(PoisonError::into_inner).iter().filter_map(Weak::upgrade) {
        // SAFETY: the mapping is shared and read-only, so a page that is dropped comes back from the file unchanged.
        let advised = unsafe { mapping.unchecked_advise(memmap2::UncheckedAdvice::DontNeed) };
        // It is only advice.
        drop(advised);
    }
}
