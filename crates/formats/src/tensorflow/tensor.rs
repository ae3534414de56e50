//! Shapes and constants from their messages.

use litesmith_ir::{Result, ensure, error};
use litesmith_tensor::{Constant, DType, Tensor, element_count};

use super::checkpoint::split_strings;
use super::data_type;
use super::proto::{ShapeDim, TensorProto, TensorShapeProto};

/// A few listed values can stand for a tensor of any size. This is the most that may be spelled out in memory.
const MAX_REPEATED_STRINGS: usize = 1 << 22;
/// TensorFlow's own limit on the elements of a tensor that it reads.
const MAX_ELEMENTS: usize = 1 << 40;

impl TensorShapeProto {
    /// The reverse of [`TensorShapeProto::sizes`].
    pub fn new(sizes: Option<&[i64]>) -> TensorShapeProto {
        let dim = sizes.unwrap_or_default().iter().map(|&size| ShapeDim { size, name: String::new() }).collect();
        TensorShapeProto { dim, unknown_rank: sizes.is_none() }
    }

    pub fn fixed(shape: &[usize]) -> TensorShapeProto {
        TensorShapeProto::new(Some(&Vec::from_iter(shape.iter().map(|&size| size as i64))))
    }

    /// The sizes, with -1 for an open one, or `None` for any rank.
    pub fn sizes(&self) -> Option<Vec<i64>> {
        (!self.unknown_rank).then(|| self.dim.iter().map(|dim| dim.size.max(-1)).collect())
    }
}

/// The type and shape of a stored tensor.
pub(super) fn fixed_type(code: i32, shape: Option<&TensorShapeProto>) -> Result<(DType, Vec<usize>)> {
    let dtype = data_type::dtype(code).filter(|dtype| dtype.is_numeric() || *dtype == DType::String);
    let dtype = dtype.ok_or_else(|| error!("values of type DT_{} cannot be read", data_type::name(code)))?;
    let dims = shape.map_or(&[][..], |shape| &shape.dim);
    let sizes: Option<Vec<usize>> = dims.iter().map(|dim| dim.size.try_into().ok()).collect();
    let sizes = sizes.filter(|sizes| element_count(sizes).is_some_and(|count| count <= MAX_ELEMENTS));
    Ok((dtype, sizes.ok_or_else(|| error!("a tensor's shape is negative or too large"))?))
}

impl TensorProto {
    /// A tensor with its values in the list for their type. A single value fills the shape.
    pub fn listing(values: &Tensor, shape: &[usize]) -> TensorProto {
        let (dtype, tensor_shape) = (values.dtype(), Some(TensorShapeProto::fixed(shape)));
        let mut proto = TensorProto { dtype: data_type::code(dtype), tensor_shape, ..TensorProto::default() };
        let bits_as = |part: DType| {
            let parts = Tensor::from_bytes(part, [values.bytes().len() / part.size()], values.bytes());
            parts.expect("an element is a whole number of parts")
        };
        match dtype {
            DType::String => proto.string_val = values.strings().iter().cloned().map(Into::into).collect(),
            DType::F32 => proto.float_val = values.as_slice().to_vec(),
            DType::F64 => proto.double_val = values.as_slice().to_vec(),
            DType::I64 => proto.int64_val = values.as_slice().to_vec(),
            DType::U32 => proto.uint32_val = values.as_slice().to_vec(),
            DType::U64 => proto.uint64_val = values.as_slice().to_vec(),
            DType::Bool => proto.bool_val = values.as_slice().to_vec(),
            DType::F16 | DType::BF16 => proto.half_val = bits_as(DType::U16).cast(DType::I32).into_vec(),
            DType::C64 => proto.scomplex_val = bits_as(DType::F32).into_vec(),
            DType::C128 => proto.dcomplex_val = bits_as(DType::F64).into_vec(),
            _ => proto.int_val = values.cast(DType::I32).into_vec(),
        }
        proto
    }

    /// The tensor's values. Raw contents stay where they are.
    pub fn to_constant(&self) -> Result<Constant> {
        let (dtype, shape) = fixed_type(self.dtype, self.tensor_shape.as_ref())?;
        let count: usize = shape.iter().product();
        let misfit = || error!("a tensor's values do not fill its shape, {dtype}{shape:?}");
        if dtype == DType::String && !self.tensor_content.is_empty() {
            let (_, strings) = split_strings(&self.tensor_content, count, 0).ok_or_else(misfit)?;
            return Ok(Tensor::from_strings(shape, strings).into());
        }
        let last_length = self.string_val.last().map_or(1, |last| last.len().max(1));
        let repeated = count.saturating_sub(self.string_val.len()).saturating_mul(last_length);
        ensure!(
            dtype != DType::String || repeated <= MAX_REPEATED_STRINGS,
            "a string is repeated past the limit of 4 MiB"
        );
        if !self.tensor_content.is_empty() {
            return Constant::stored(dtype, shape.clone(), self.tensor_content.clone(), None).ok_or_else(misfit);
        }
        let listed = self.listed_values(dtype).ok_or_else(misfit)?;
        Ok(match listed.len() {
            given if given == count => listed.reshaped(shape).into(),
            given if given > count => return Err(misfit()),
            0 => Constant::splat(&Tensor::zeros(dtype, []), shape),
            1 => Constant::splat(&listed, shape),
            given => {
                let rest = Constant::splat(&listed.sliced(&[given - 1], &[1]), [count - given]);
                Constant::concat(&[listed.into(), rest], 0).reshaped(shape)
            }
        })
    }

    /// The list that holds values of `dtype`, as a vector.
    fn listed_values(&self, dtype: DType) -> Option<Tensor> {
        let from_bits = |bits: Tensor| Tensor::from_bytes(dtype, [bits.bytes().len() / dtype.size()], bits.bytes());
        match dtype {
            DType::String => {
                let strings = self.string_val.iter().map(|string| string.to_vec()).collect();
                Some(Tensor::from_strings([self.string_val.len()], strings))
            }
            DType::F32 => Some(Tensor::vector(&self.float_val[..])),
            DType::F64 => Some(Tensor::vector(&self.double_val[..])),
            DType::I64 => Some(Tensor::vector(&self.int64_val[..])),
            DType::U32 => Some(Tensor::vector(&self.uint32_val[..])),
            DType::U64 => Some(Tensor::vector(&self.uint64_val[..])),
            DType::Bool => Some(Tensor::vector(&self.bool_val[..])),
            DType::F16 | DType::BF16 => from_bits(Tensor::vector(&self.half_val[..]).cast(DType::U16)),
            DType::C64 => from_bits(Tensor::vector(&self.scomplex_val[..])),
            DType::C128 => from_bits(Tensor::vector(&self.dcomplex_val[..])),
            _ => Some(Tensor::vector(&self.int_val[..]).cast(dtype)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn proto(dtype: &str, sizes: &[i64]) -> TensorProto {
        let tensor_shape = Some(TensorShapeProto::new(Some(sizes)));
        TensorProto { dtype: data_type::from_name(dtype).unwrap(), tensor_shape, ..TensorProto::default() }
    }

    fn numbers(proto: TensorProto) -> Vec<f64> {
        proto.to_constant().unwrap().values().unwrap().to_f64s()
    }

    #[test]
    fn the_last_listed_value_repeats() {
        assert_eq!(numbers(proto("DT_FLOAT", &[2])), [0.0, 0.0]);
        assert_eq!(numbers(TensorProto { int_val: vec![-3], ..proto("DT_INT8", &[2]) }), [-3.0, -3.0]);
        let halves = TensorProto { half_val: vec![0x3c00, 0xc000], ..proto("DT_HALF", &[2, 2]) };
        assert_eq!(numbers(halves), [1.0, -2.0, -2.0, -2.0]);
        let strings = |string_val| TensorProto { string_val, ..proto("DT_STRING", &[3]) }.to_constant().unwrap();
        assert_eq!(strings(vec![]).values().unwrap().strings(), [b""; 3]);
        assert_eq!(strings(vec!["a".into(), "b".into()]).values().unwrap().strings(), [b"a", b"b", b"b"]);
    }

    #[test]
    fn listed_values_of_every_type_read_back() {
        use DType::*;
        for dtype in [Bool, I8, U16, I32, U32, I64, U64, F16, BF16, F32, F64, C64, C128] {
            let values = Tensor::from_f64s(dtype, [2], &[0.0, 3.0]);
            assert_eq!(TensorProto::listing(&values, &[2]).to_constant().unwrap().values(), Ok(values));
        }
    }

    #[test]
    fn values_that_do_not_fit_are_refused() {
        for bad in [
            TensorProto { float_val: vec![1.0; 3], ..proto("DT_FLOAT", &[2]) },
            TensorProto { tensor_content: vec![0; 7].into(), ..proto("DT_FLOAT", &[2]) },
            TensorProto { scomplex_val: vec![1.0; 3], ..proto("DT_COMPLEX64", &[2]) },
            proto("DT_FLOAT", &[-1]),
            proto("DT_FLOAT", &[1 << 40, 1 << 40]),
            proto("DT_STRING", &[1 << 32]),
            proto("DT_RESOURCE", &[]),
        ] {
            assert!(bad.to_constant().is_err(), "{bad:?}");
        }
    }
}
