use std::fs::File;
use std::io;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use bytes::Bytes;
use memmap2::Mmap;

/// The files that are mapped, so that any slice can be traced to its mapping.
static MAPPINGS: Mutex<Vec<Weak<Mmap>>> = Mutex::new(Vec::new());

/// Advice on fewer bytes than this costs more than it saves.
const WORTH_ADVICE: usize = 256 << 10;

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

/// The mapping that holds many `bytes`, and where in it they start.
fn locate(bytes: &[u8]) -> Option<(Arc<Mmap>, usize)> {
    if bytes.len() < WORTH_ADVICE {
        return None;
    }
    let mappings = MAPPINGS.lock().unwrap_or_else(PoisonError::into_inner);
    let mapping = mappings.iter().filter_map(Weak::upgrade).find(|it| it.as_ptr_range().contains(&bytes.as_ptr()))?;
    let offset = bytes.as_ptr().addr() - mapping.as_ptr().addr();
    Some((mapping, offset))
}

/// Stops mapped bytes from counting as resident. They stay readable.
pub(crate) fn release(bytes: &[u8]) {
    #[cfg(unix)]
    if let Some((mapping, offset)) = locate(bytes) {
        // SAFETY: the mapping is shared and read-only, so a page that is dropped comes back from the file unchanged.
        let advised =
            unsafe { mapping.unchecked_advise_range(memmap2::UncheckedAdvice::DontNeed, offset, bytes.len()) };
        // It is only advice.
        drop(advised);
    }
}
