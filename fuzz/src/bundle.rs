//! Several files as one input, with no sizes or checksums for a mutation to break.

use std::io::{Cursor, Write};
use std::path::{Component, Path};

use tempfile::TempDir;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

/// Before each file. Its name follows, on a line of its own. `fuzz/seeds.py` writes the same.
const MARK: &[u8] = b"\n--file--";

pub struct Bundle<'a>(Vec<(&'a str, &'a [u8])>);

impl<'a> Bundle<'a> {
    /// `None` for an input that is one plain file.
    pub fn of(input: &'a [u8]) -> Option<Bundle<'a>> {
        let mut rest = input.strip_prefix(MARK)?;
        let mut files = Vec::new();
        while let Some(end) = memchr::memmem::find(rest, MARK) {
            files.extend(named(&rest[..end]));
            rest = &rest[end + MARK.len()..];
        }
        files.extend(named(rest));
        Some(Bundle(files))
    }

    pub fn to_folder(&self) -> TempDir {
        let folder = TempDir::new().expect("the temporary folder is writable");
        for (name, contents) in &self.0 {
            let path = folder.path().join(name);
            // A name that the file system refuses only leaves a file missing.
            let _ = path.parent().map(std::fs::create_dir_all);
            let _ = std::fs::write(path, contents);
        }
        folder
    }

    pub fn to_zip(&self) -> Vec<u8> {
        let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
        let options = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
        for (name, contents) in &self.0 {
            if zip.start_file(name, options).is_ok() {
                zip.write_all(contents).expect("it is written to memory");
            }
        }
        zip.finish().expect("it is written to memory").into_inner()
    }
}

/// Leaves out a file whose name would lead out of the folder.
fn named(part: &[u8]) -> Option<(&str, &[u8])> {
    let end = memchr::memchr(b'\n', part).filter(|&end| (1..256).contains(&end))?;
    let name = std::str::from_utf8(&part[..end]).ok()?;
    let stays_inside = Path::new(name).components().all(|part| matches!(part, Component::Normal(_)));
    stays_inside.then_some((name, &part[end + 1..]))
}
