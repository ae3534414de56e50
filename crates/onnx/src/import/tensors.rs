//! Constants from their messages. Weights stay where they are in the mapped files.

use std::path::Path;

use bytes::Bytes;
use litesmith_ir::{Attr, Attrs, Constant, DType, Element, Result, Tensor, ensure, error};
use litesmith_tensor::element_count;

use super::external::ExternalData;
use crate::data_type;
use crate::proto::{SparseTensorProto, TensorProto};

/// A few bytes can claim any shape, and sparse tensors are spelled out in memory. This is for all together.
const MAX_SPARSE_BYTES: usize = 1 << 28;
/// No file holds more elements, and their bits can be counted without overflow.
const MAX_ELEMENTS: usize = 1 << 40;

/// What the tensors of one model share.
#[derive(Default)]
pub(super) struct Storage {
    external: ExternalData,
    sparse_bytes: usize,
}

impl Storage {
    pub fn beside(model: &Path) -> Storage {
        Storage { external: ExternalData::beside(model), sparse_bytes: 0 }
    }
}

/// The tensor as an attribute. Where no tensor of ours holds its type, that is a record of its type, shape and bytes.
pub(super) fn attr(proto: &TensorProto, storage: &mut Storage) -> Result<Attr> {
    if let Element::Other(_) = data_type::element(proto.data_type.into())? {
        let bytes = stored_bytes(proto, DType::U8, shape(&proto.dims)?.iter().product(), storage)?;
        let record = Attrs::default().with("data_type", i64::from(proto.data_type)).with("dims", proto.dims.clone());
        let bytes = Constant::stored(DType::U8, vec![bytes.len()], bytes, None).expect("any bytes are a vector");
        return Ok(record.with("bytes", bytes).into());
    }
    constant(proto, storage).map(Attr::Tensor)
}

fn constant(proto: &TensorProto, storage: &mut Storage) -> Result<Constant> {
    let (dtype, shape) = (data_type::dtype(proto.data_type.into())?, shape(&proto.dims)?);
    let count: usize = shape.iter().product();
    let misfit = error!("a tensor's values do not fill its shape, {dtype}{shape:?}");
    if dtype == DType::String {
        let strings: Vec<Vec<u8>> = proto.string_data.iter().map(|string| string.to_vec()).collect();
        return (strings.len() == count).then(|| Tensor::from_strings(shape, strings).into()).ok_or(misfit);
    }
    let bytes = stored_bytes(proto, dtype, (count * dtype.bits()).div_ceil(8), storage)?;
    let is_packed = dtype.bits() < 8;
    if is_packed { Constant::packed(dtype, shape, bytes) } else { Constant::stored(dtype, shape, bytes, None) }
        .ok_or(misfit)
}

fn shape(dims: &[i64]) -> Result<Vec<usize>> {
    let sizes: Option<Vec<usize>> = dims.iter().map(|&size| size.try_into().ok()).collect();
    let is_modest = |sizes: &Vec<usize>| {
        let without_zeros: Vec<usize> = sizes.iter().map(|&size| size.max(1)).collect();
        element_count(&without_zeros).is_some_and(|count| count <= MAX_ELEMENTS)
    };
    sizes.filter(is_modest).ok_or_else(|| error!("a tensor's shape is negative or too large"))
}

/// The elements as little-endian bytes, from whichever field holds them.
fn stored_bytes(proto: &TensorProto, dtype: DType, length: usize, storage: &mut Storage) -> Result<Bytes> {
    let joined = |runs: &[Bytes]| if let [only] = runs { only.clone() } else { runs.concat().into() };
    let narrowed = |listed: Tensor, to: DType| Bytes::copy_from_slice(listed.cast(to).bytes());
    Ok(match dtype {
        _ if proto.is_external => storage.external.read(&proto.external_data, length)?,
        _ if !proto.raw_data.is_empty() => proto.raw_data.clone(),
        DType::F32 | DType::C64 => joined(&proto.float_data),
        DType::F64 | DType::C128 => joined(&proto.double_data),
        DType::I64 => narrowed(Tensor::vector(&proto.int64_data[..]), dtype),
        DType::U32 | DType::U64 => narrowed(Tensor::vector(&proto.uint64_data[..]), dtype),
        DType::F16 | DType::BF16 => narrowed(Tensor::vector(&proto.int32_data[..]), DType::U16),
        // Each entry is a byte of several elements.
        _ if dtype.bits() < 8 => narrowed(Tensor::vector(&proto.int32_data[..]), DType::U8),
        _ => narrowed(Tensor::vector(&proto.int32_data[..]), dtype),
    })
}

/// A sparse tensor with its zeros filled in.
pub(super) fn dense_attr(proto: &SparseTensorProto, storage: &mut Storage) -> Result<Attr> {
    let (values, shape) = (constant(&proto.values, storage)?.values()?, shape(&proto.dims)?);
    let (dtype, count) = (values.dtype(), shape.iter().product::<usize>());
    ensure!(dtype.is_numeric(), "a sparse tensor of {dtype} is not supported");
    storage.sparse_bytes += count * dtype.size();
    ensure!(
        storage.sparse_bytes <= MAX_SPARSE_BYTES,
        "with their zeros, the sparse tensors are past the limit of 256 MiB"
    );

    let indices = constant(&proto.indices, storage)?.values()?;
    let bounds = if indices.rank() == 2 { &shape[..] } else { &[count] };
    let (depth, indices) = (bounds.len().max(1), indices.to_i64s());
    ensure!(indices.len() == values.len() * depth, "a sparse tensor does not have an index for each value");
    let mut bytes = vec![0; count * dtype.size()];
    for (coordinates, value) in indices.chunks(depth).zip(values.bytes().chunks(dtype.size())) {
        let step = |flat: usize, (&index, &size): (&i64, &usize)| {
            usize::try_from(index).ok().filter(|&index| index < size).map(|index| flat * size + index)
        };
        let flat = coordinates.iter().zip(bounds).try_fold(0, step);
        let flat = flat.ok_or_else(|| error!("the index {coordinates:?} lies outside its sparse tensor"))?;
        bytes[flat * value.len()..][..value.len()].copy_from_slice(value);
    }
    Ok(Attr::Tensor(Constant::stored(dtype, shape, bytes.into(), None).expect("the bytes were made for the shape")))
}
