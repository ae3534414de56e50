//! NumPy's file of one array: a header that is a Python dictionary, and then the elements.

use std::io::{self, Write};
use std::ops::Range;

use bytes::Bytes;
use litesmith_ir::{Result, bail, ensure, error};
use litesmith_tensor::{DType, Tensor, element_count};

pub(crate) const MAGIC: &[u8] = b"\x93NUMPY";

/// The codes of the types with a fixed width. `V2` is how `ml_dtypes` saves bfloat16.
const CODES: [(&str, DType); 15] = [
    ("b1", DType::Bool),
    ("i1", DType::I8),
    ("i2", DType::I16),
    ("i4", DType::I32),
    ("i8", DType::I64),
    ("u1", DType::U8),
    ("u2", DType::U16),
    ("u4", DType::U32),
    ("u8", DType::U64),
    ("f2", DType::F16),
    ("f4", DType::F32),
    ("f8", DType::F64),
    ("c8", DType::C64),
    ("c16", DType::C128),
    ("V2", DType::BF16),
];

/// An array as its file has it. Elements are decoded when they are asked for, so a large one can be read in parts.
#[derive(Clone)]
pub struct StoredArray {
    encoding: Encoding,
    shape: Vec<usize>,
    is_column_major: bool,
    data: Bytes,
}

#[derive(Clone, Copy)]
struct Encoding {
    dtype: DType,
    /// The bytes of one element.
    width: usize,
    is_big_endian: bool,
    /// Whether strings are of 32-bit characters, and not of bytes.
    is_unicode: bool,
}

impl Encoding {
    /// `descr` is a byte order and a code: `<f4`, `|S12`.
    fn parse(descr: &str, what: &str) -> Result<Encoding> {
        let code = descr.trim_start_matches(['<', '>', '|', '=']);
        let length = |letter| code.strip_prefix(letter)?.parse::<u32>().ok().map(|length| length as usize);
        let (dtype, width) = match (CODES.iter().find(|entry| entry.0 == code), length('S'), length('U')) {
            (Some(&(_, dtype)), _, _) => (dtype, dtype.size()),
            (_, Some(length @ 1..), _) => (DType::String, length),
            (_, _, Some(length @ 1..)) => (DType::String, 4 * length),
            _ if code == "O" => {
                let help = "save numbers as an array of one shape, and text with `array.astype(str)`";
                return Err(error!("{what} holds pickled Python objects").help(help));
            }
            _ => bail!("{what} has the dtype `{descr}`, which is neither a number nor a string"),
        };
        Ok(Encoding { dtype, width, is_big_endian: descr.starts_with('>'), is_unicode: code.starts_with('U') })
    }

    /// `data` fills `shape`.
    fn decode(self, shape: &[usize], data: &[u8]) -> Tensor {
        let mut swapped = Vec::new();
        if self.is_big_endian {
            swapped.extend_from_slice(data);
            let word = if self.is_unicode { 4 } else { self.dtype.real().size().max(1) };
            swapped.chunks_mut(word).for_each(<[u8]>::reverse);
        }
        let data = if self.is_big_endian { &swapped } else { data };
        Tensor::from_bytes(self.dtype, shape, data)
            .filter(|_| self.dtype != DType::String)
            .unwrap_or_else(|| Tensor::from_strings(shape, data.chunks(self.width).map(|s| self.string(s)).collect()))
    }

    /// Text becomes UTF-8. As in NumPy, zeros at the end are padding.
    fn string(self, element: &[u8]) -> Vec<u8> {
        let character = |&word| char::from_u32(u32::from_le_bytes(word)).unwrap_or(char::REPLACEMENT_CHARACTER);
        let text = || element.as_chunks().0.iter().map(character).collect::<String>().into_bytes();
        let mut bytes = if self.is_unicode { text() } else { element.to_vec() };
        bytes.truncate(bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1));
        bytes
    }
}

/// The header's text, and where the elements start.
fn split_header(bytes: &[u8]) -> Option<(&[u8], usize)> {
    let (length, rest) = match bytes.strip_prefix(MAGIC)? {
        [1, _, a, b, rest @ ..] => (u32::from_le_bytes([*a, *b, 0, 0]), rest),
        [2 | 3, _, a, b, c, d, rest @ ..] => (u32::from_le_bytes([*a, *b, *c, *d]), rest),
        _ => return None,
    };
    Some((rest.get(..length as usize)?, bytes.len() - rest.len() + length as usize))
}

/// The header from the value of `key` on.
fn value_of<'a>(header: &'a str, key: &str) -> Option<&'a str> {
    Some(header.split_once(&format!("'{key}'"))?.1.trim_start().strip_prefix(':')?.trim_start())
}

fn parse_shape(value: &str) -> Option<Vec<usize>> {
    let sizes = value.strip_prefix('(')?.split_once(')')?.0.split(',').map(str::trim).filter(|size| !size.is_empty());
    // Python 2 wrote `3L`.
    let shape: Vec<usize> = sizes.map(|size| size.trim_end_matches('L').parse().ok()).collect::<Option<_>>()?;
    shape.iter().try_fold(16isize, |product, &size| product.checked_mul(size.max(1).try_into().ok()?))?;
    Some(shape)
}

impl StoredArray {
    /// `what` names the array in an error.
    pub(crate) fn parse(bytes: &Bytes, what: &str) -> Result<StoredArray> {
        let damaged = || error!("{what} is not a NumPy array, or its header is damaged");
        let (header, start) = split_header(bytes).ok_or_else(damaged)?;
        let header = String::from_utf8_lossy(header).replace('"', "'");
        let descr = value_of(&header, "descr").ok_or_else(damaged)?;
        ensure!(!descr.starts_with('['), "{what} holds records with named fields, and not plain numbers or strings");
        let encoding = Encoding::parse(descr.split('\'').nth(1).ok_or_else(damaged)?, what)?;
        let shape = value_of(&header, "shape").and_then(parse_shape).ok_or_else(damaged)?;
        let is_column_major = value_of(&header, "fortran_order").ok_or_else(damaged)?.starts_with("True");
        let size = element_count(&shape).and_then(|count| count.checked_mul(encoding.width));
        let Some(size) = size.filter(|&size| size <= bytes.len() - start) else {
            bail!("{what} is cut off: {} bytes do not fill the shape {shape:?}", bytes.len() - start);
        };
        Ok(StoredArray { encoding, shape, is_column_major, data: bytes.slice(start..start + size) })
    }

    pub fn dtype(&self) -> DType {
        self.encoding.dtype
    }

    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    pub fn to_tensor(&self) -> Tensor {
        self.decode(&self.shape, &self.data)
    }

    /// `array[rows]`, which must be within the first axis.
    pub fn rows(&self, rows: Range<usize>) -> Tensor {
        let shape = [&[rows.len()], &self.shape[1..]].concat();
        // In column-major order the first axis is the innermost, so the rows are a run in each column.
        let columns = if self.is_column_major { self.shape[1..].iter().product() } else { 1 };
        let column = self.data.len() / columns.max(1);
        let row = column / self.shape[0].max(1);
        let runs = self.data.chunks(column.max(1)).map(|column| &column[rows.start * row..rows.end * row]);
        self.decode(&shape, &runs.collect::<Vec<_>>().concat())
    }

    fn decode(&self, shape: &[usize], data: &[u8]) -> Tensor {
        if !self.is_column_major {
            return self.encoding.decode(shape, data);
        }
        let (axes, reversed): (Vec<usize>, Vec<usize>) = shape.iter().copied().enumerate().rev().unzip();
        self.encoding.decode(&reversed, data).permuted(&axes)
    }
}

/// Writes a tensor. A type that NumPy lacks is widened to one that holds its values.
pub(crate) fn write(tensor: &Tensor, out: &mut dyn Write) -> io::Result<()> {
    let tensor = tensor.cast(match tensor.dtype() {
        DType::BF16 => DType::F32,
        DType::I2 | DType::I4 => DType::I8,
        DType::U2 | DType::U4 => DType::U8,
        other => other,
    });
    let width = string_width(&tensor);
    let code = CODES.iter().find(|entry| entry.1 == tensor.dtype()).map_or(format!("S{width}"), |entry| entry.0.into());
    let sizes: String = tensor.shape().iter().map(|size| format!("{size},")).collect();
    let header = format!("{{'descr': '<{code}', 'fortran_order': False, 'shape': ({sizes}), }}");
    // With the ten bytes before it, the header fills a multiple of 64.
    let length = (header.len() + 11).next_multiple_of(64) - 10;
    let stated = u16::try_from(length).map_err(|_| io::Error::other("an array has too many axes"))?;
    out.write_all(&[MAGIC, &[1, 0], &stated.to_le_bytes()].concat())?;
    writeln!(out, "{header:padded$}", padded = length - 1)?;
    out.write_all(tensor.bytes())?;
    tensor.strings().iter().try_for_each(|string| out.write_all(&[string, &vec![0; width - string.len()][..]].concat()))
}

/// Strings are padded to the longest.
pub(crate) fn string_width(tensor: &Tensor) -> usize {
    tensor.strings().iter().map(Vec::len).max().unwrap_or(0).max(1)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(header: &str, data: &[u8]) -> Result<StoredArray> {
        StoredArray::parse(&[MAGIC, &[1, 0, header.len() as u8, 0], header.as_bytes(), data].concat().into(), "it")
    }

    #[test]
    fn rows_are_read_from_either_order() {
        let data = [0, 1, 0, 2, 0, 3, 0, 4, 0, 5, 0, 6];
        let array =
            |order| parse(&format!("{{'descr':'>i2','fortran_order':{order},'shape':(3L,2L)}}"), &data).unwrap();
        assert_eq!(array("False").rows(1..3), Tensor::new([2, 2], vec![3i16, 4, 5, 6]));
        assert_eq!(array("True").rows(1..3), Tensor::new([2, 2], vec![2i16, 5, 3, 6]));
        assert_eq!(array("True").to_tensor(), Tensor::new([3, 2], vec![1i16, 4, 2, 5, 3, 6]));
    }

    #[test]
    fn what_is_written_is_read_back_and_no_shorter_file_is() {
        let strings = Tensor::from_strings([2], vec![b"a".to_vec(), b"b\0c".to_vec()]);
        for tensor in [Tensor::scalar(1.5f32), Tensor::zeros(DType::Bool, [2, 0]), strings] {
            let mut bytes = Vec::new();
            write(&tensor, &mut bytes).unwrap();
            let bytes = Bytes::from(bytes);
            assert_eq!(StoredArray::parse(&bytes, "it").unwrap().to_tensor(), tensor);
            assert!((0..bytes.len()).all(|length| StoredArray::parse(&bytes.slice(..length), "it").is_err()));
        }
    }

    #[test]
    fn a_shape_that_overflows_is_refused() {
        for shape in ["4611686018427387904,4", "0,4611686018427387904,4", "-1"] {
            assert!(parse(&format!("{{'descr':'<f4','fortran_order':False,'shape':({shape})}}"), &[]).is_err());
        }
    }
}
