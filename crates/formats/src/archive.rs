//! Unpacks the archives in which model hubs serve a model: `.zip`, `.tar`, `.tar.gz` and `.gz`.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::{Component, Path, PathBuf};

use flate2::read::MultiGzDecoder;
use litesmith_ir::{Result, error};

use crate::{Temporary, copy_from_mapped};

const MAX_FILES: usize = 100_000;
/// An archive may unpack to this many bytes, plus [`MAX_RATIO`] times its own size.
const FREE_BYTES: u64 = 256 << 20;
const MAX_RATIO: u64 = 100;
const GZIP: &[u8] = b"\x1f\x8b";
const ZIP: &[u8] = b"PK\x03\x04";
const TAR_HEADER: usize = 512;

pub fn is_archive(bytes: &[u8]) -> bool {
    bytes.starts_with(GZIP) || bytes.starts_with(ZIP) || is_tar(bytes)
}

fn is_tar(bytes: &[u8]) -> bool {
    bytes.get(257..262) == Some(b"ustar")
}

/// The plain files of an archive, in a temporary folder. Links, and the notes that macOS adds, are left out.
pub struct Unpacked {
    folder: Temporary,
    pub files: Vec<PathBuf>,
    room: u64,
}

impl Unpacked {
    pub fn new(bytes: &[u8], name: &Path) -> Result<Unpacked> {
        let failed = |cause: io::Error| {
            error!("`{}` can't be unpacked: {cause}", name.display())
                .help("download it again, or unpack it yourself and name the model inside; TMPDIR says where it goes")
        };
        let folder = Temporary::folder(&std::env::temp_dir()).map_err(failed)?;
        let mut unpacked = Unpacked { folder, files: Vec::new(), room: FREE_BYTES + MAX_RATIO * bytes.len() as u64 };
        let done = match bytes {
            _ if bytes.starts_with(ZIP) => unpacked.zip(bytes),
            _ if bytes.starts_with(GZIP) => unpacked.stream(&mut MultiGzDecoder::new(bytes)),
            _ => unpacked.stream(&mut { bytes }),
        };
        done.map_err(failed)?;
        unpacked.files.sort();
        Ok(unpacked)
    }

    /// What the paths in [`Unpacked::files`] are relative to.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    fn zip(&mut self, bytes: &[u8]) -> io::Result<()> {
        let mut archive = zip::ZipArchive::new(Cursor::new(bytes))?;
        for index in 0..archive.len() {
            let mut entry = archive.by_index(index)?;
            // Some tools on Windows write its separator.
            let path = entry.name().replace('\\', "/");
            if entry.is_file() {
                self.add(Path::new(&path), &mut entry)?;
            }
        }
        Ok(())
    }

    /// A tar archive, or one file.
    fn stream(&mut self, stream: &mut dyn Read) -> io::Result<()> {
        let mut start = Vec::new();
        stream.take(TAR_HEADER as u64).read_to_end(&mut start)?;
        // What is passed over counts too, and a header's own extensions are held in memory.
        let mut stream = BufReader::new(start.chain(stream).take(self.room + 1));
        if !is_tar(&start) {
            return self.add(Path::new("model"), &mut stream);
        }
        for entry in tar::Archive::new(&mut stream).entries()? {
            let mut entry = entry?;
            if entry.header().entry_type().is_file() {
                let (path, size) = (entry.path()?.into_owned(), entry.size());
                let room = self.room;
                self.add(&path, &mut entry)?;
                if room - self.room < size && is_wanted(&path) {
                    return Err(io::Error::other(format!("`{}` in it is cut off", path.display())));
                }
            }
        }
        // A gzip stream's checksum is at its end.
        while let count @ 1.. = stream.fill_buf()?.len() {
            stream.consume(count);
        }
        Ok(())
    }

    fn add(&mut self, path: &Path, contents: &mut dyn Read) -> io::Result<()> {
        let refusal = |cause: String| Err(io::Error::other(cause));
        if !path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
            return refusal(format!("`{}` in it leads out of its folder", path.display()));
        }
        if !is_wanted(path) {
            return Ok(());
        }
        if self.files.len() == MAX_FILES {
            return refusal(format!("it has more files than the limit of {MAX_FILES}"));
        }
        let relative: PathBuf = path.components().filter(|part| *part != Component::CurDir).collect();
        let place = self.folder().join(&relative);
        place.parent().map_or(Ok(()), fs::create_dir_all)?;
        let size = copy_from_mapped(contents.take(self.room + 1), &mut File::create(place)?)?;
        if size > self.room {
            return refusal(format!("it holds more than the limit of 256 MiB plus {MAX_RATIO} times its own size"));
        }
        self.room -= size;
        self.files.push(relative);
        Ok(())
    }
}

fn is_wanted(path: &Path) -> bool {
    !path.iter().any(|part| part == "__MACOSX" || part == ".DS_Store" || part.as_encoded_bytes().starts_with(b"._"))
}
