//! The contents of a file, in which weights are not read until the file is written.

use std::path::Path;
use std::sync::{Mutex, PoisonError};

use litesmith_ir::{Diagnostic, Result};
use litesmith_tensor::Constant;
use prost::Message;
use prost::encoding::{WireType, encode_key, encode_varint};

use crate::{Output, write_at};

/// A sequence of bytes and of the elements of numeric constants.
#[derive(Clone, Default)]
pub struct Deferred {
    parts: Vec<Part>,
    size: u64,
}

#[derive(Clone)]
enum Part {
    Bytes(Vec<u8>),
    Elements(Constant),
}

/// Takes bytes and their position, from any thread.
type Sink<'a> = dyn Fn(u64, &[u8]) -> Result<()> + Sync + 'a;

impl Deferred {
    pub fn of_message(message: &impl Message) -> Deferred {
        Deferred::default().with_bytes(&message.encode_to_vec())
    }

    pub fn of_elements(constant: Constant) -> Deferred {
        Deferred { size: byte_count(&constant), parts: vec![Part::Elements(constant)] }
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    pub fn with_bytes(mut self, bytes: &[u8]) -> Deferred {
        self.size = self.size.saturating_add(bytes.len() as u64);
        match self.parts.last_mut() {
            Some(Part::Bytes(last)) => last.extend_from_slice(bytes),
            _ => self.parts.push(Part::Bytes(bytes.to_vec())),
        }
        self
    }

    /// Appends a protobuf field that holds bytes or a message.
    pub fn with_field(self, number: u32, contents: Deferred) -> Deferred {
        let mut header = Vec::new();
        encode_key(number, WireType::LengthDelimited, &mut header);
        encode_varint(contents.size, &mut header);
        self.with_bytes(&header).followed_by(contents)
    }

    pub fn followed_by(self, other: Deferred) -> Deferred {
        other.parts.into_iter().fold(self, |mut all, part| match part {
            Part::Bytes(bytes) => all.with_bytes(&bytes),
            Part::Elements(constant) => {
                all.size = all.size.saturating_add(byte_count(&constant));
                all.parts.push(Part::Elements(constant));
                all
            }
        })
    }

    /// Writes the file whole or not at all.
    pub fn write(&self, path: &Path) -> Result<()> {
        let output = Output::create(path)?;
        self.send(&|position, bytes| write_at(output.file(), position, bytes).map_err(|cause| output.error(&cause)))?;
        output.commit()
    }

    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let all = Mutex::new(vec![0; self.size as usize]);
        self.send(&|position, bytes| {
            all.lock().unwrap_or_else(PoisonError::into_inner)[position as usize..][..bytes.len()]
                .copy_from_slice(bytes);
            Ok(())
        })?;
        Ok(all.into_inner().unwrap_or_else(PoisonError::into_inner))
    }

    /// Hands on every byte once, in no particular order.
    pub(crate) fn send(&self, sink: &Sink) -> Result<()> {
        let mut start = 0;
        for part in &self.parts {
            start += match part {
                Part::Bytes(bytes) => sink(start, bytes).map(|()| bytes.len() as u64)?,
                Part::Elements(constant) => {
                    let width = constant.dtype().size() as u64;
                    constant.for_each_band::<Diagnostic>(1, &|first, band| sink(start + first as u64 * width, band))?;
                    byte_count(constant)
                }
            };
        }
        Ok(())
    }
}

fn byte_count(constant: &Constant) -> u64 {
    (constant.len() as u64).saturating_mul(constant.dtype().size() as u64)
}
