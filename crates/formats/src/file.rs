//! Reading a file by mapping it, and writing one so that it appears whole or not at all.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Seek};
use std::path::{Path, PathBuf};

use bytes::Bytes;
use litesmith_ir::{Diagnostic, Result, ensure, error};

use crate::process::{Temporary, note_input, refuse_input};

/// Maps a file that must have contents. A Git LFS pointer is refused here, whatever it stands for.
pub fn map_file(path: &Path) -> Result<Bytes> {
    let name = path.display();
    let failed = |error: io::Error| match error.kind() {
        ErrorKind::NotFound => error!("`{name}` does not exist"),
        _ => error!("cannot read `{name}`: {error}"),
    };
    let metadata = fs::metadata(path).map_err(failed)?;
    let bytes = match metadata.file_type() {
        kind if kind.is_dir() => return Err(error!("`{name}` is a folder, and a file is needed")),
        kind if kind.is_file() && metadata.len() > 0 => File::open(path).and_then(|file| litesmith_tensor::map(&file)),
        _ => fs::read(path).map(Bytes::from),
    };
    let bytes = bytes.map_err(failed)?;
    note_input(path);
    if bytes.is_empty() {
        return Err(error!("`{name}` is empty").help("copy or export it again"));
    }
    if bytes.starts_with(b"version https://git-lfs") {
        return Err(error!("`{name}` is a Git LFS pointer, not the file itself").help("fetch it with `git lfs pull`"));
    }
    Ok(bytes)
}

/// As [`io::copy`], for what is unpacked from a mapped file, which must not all become resident.
pub fn copy_from_mapped(mut from: impl io::Read, to: &mut File) -> io::Result<u64> {
    const PIECE: u64 = 1 << 20;
    let mut total = 0;
    while let copied @ 1.. = io::copy(&mut io::Read::take(&mut from, PIECE), to)? {
        litesmith_tensor::note_read(copied as usize);
        total += copied;
    }
    Ok(total)
}

/// A file that takes its name only on [`Output::commit`]. Until then, an earlier one of that name is untouched.
pub struct Output {
    file: File,
    staged: Temporary,
    path: PathBuf,
    /// Whether `path` is a device or a pipe, which must be written into and not replaced.
    is_special: bool,
}

impl Output {
    pub fn create(path: &Path) -> Result<Output> {
        // Writing through a link keeps the link.
        let target = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
        let existing = fs::metadata(&target).ok();
        if existing.as_ref().is_some_and(fs::Metadata::is_dir) {
            return Err(error!("cannot write `{}`: it is a folder", path.display()).help("name a file"));
        }
        let is_special = existing.as_ref().is_some_and(|existing| !existing.is_file());
        if !is_special {
            refuse_input(&target, path)?;
        }
        let folder = parent_folder(&target)?;
        let folder = if is_special { std::env::temp_dir() } else { folder.to_owned() };
        // Unlike a usual temporary file, this one gets the permissions of any new file.
        let create = |path: &Path| File::options().read(true).write(true).create_new(true).open(path);
        let (staged, file) = Temporary::new(&folder, create).map_err(|error| write_error(path, &error))?;
        if let Some(existing) = existing.filter(|_| !is_special) {
            file.set_permissions(existing.permissions()).map_err(|error| write_error(path, &error))?;
        }
        Ok(Output { file, staged, path: target, is_special })
    }

    /// Writes a whole file at once.
    pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
        let output = Output::create(path)?;
        io::Write::write_all(&mut output.file(), bytes).map_err(|error| output.error(&error))?;
        output.commit()
    }

    pub fn file(&self) -> &File {
        &self.file
    }

    pub fn error(&self, error: &io::Error) -> Diagnostic {
        write_error(&self.path, error)
    }

    pub fn commit(mut self) -> Result<()> {
        let done = if self.is_special {
            self.file.rewind().and_then(|()| io::copy(&mut self.file, &mut File::create(&self.path)?)).map(drop)
        } else {
            self.staged.finish(|staged| {
                let renamed = fs::rename(staged, &self.path);
                let is_gone = renamed.is_ok();
                (renamed, is_gone)
            })
        };
        done.map_err(|error| write_error(&self.path, &error))
    }
}

/// The folder in which a new file or folder would be.
pub(crate) fn parent_folder(path: &Path) -> Result<&Path> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    ensure!(folder.is_dir(), "cannot write `{}`: there is no folder `{}`", path.display(), folder.display());
    Ok(folder)
}

/// Writes at a position, which several threads may do at once.
#[cfg(unix)]
pub fn write_at(file: &File, position: u64, bytes: &[u8]) -> io::Result<()> {
    std::os::unix::fs::FileExt::write_all_at(file, bytes, position)
}

/// Writes at a position, which several threads may do at once.
#[cfg(windows)]
pub fn write_at(file: &File, mut position: u64, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        let written = std::os::windows::fs::FileExt::seek_write(file, bytes, position)?;
        if written == 0 {
            return Err(io::ErrorKind::WriteZero.into());
        }
        (position, bytes) = (position + written as u64, &bytes[written..]);
    }
    Ok(())
}

pub(crate) fn write_error(path: &Path, error: &io::Error) -> Diagnostic {
    error!("cannot write `{}`: {error}", path.display())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_without_contents_are_named_for_what_they_are() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("model");
        let complaint = || map_file(&path).unwrap_err().to_string();
        assert!(complaint().contains("does not exist"));
        fs::write(&path, "").unwrap();
        assert!(complaint().contains("is empty"));
        fs::write(&path, "version https://git-lfs.github.com/spec/v1\n").unwrap();
        assert!(complaint().contains("git lfs pull"));
    }

    #[test]
    fn an_abandoned_output_leaves_the_earlier_file_and_nothing_else() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("model");
        Output::write(&path, b"earlier").unwrap();
        let output = Output::create(&path).unwrap();
        io::Write::write_all(&mut output.file(), b"half").unwrap();
        drop(output);
        assert_eq!(fs::read(&path).unwrap(), b"earlier");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }
}
